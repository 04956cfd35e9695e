//go:build cgo

package readers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/rewrite"
)

// need is the rows that one reference to a relation asks for.
type need struct {
	relation *journal.Relation
	columns  []messages.Column // the relation's own, and then the system columns that are named
	span     timeline.Span
	// The query drops the rows that these do not select, so they may be left out.
	selection messages.Selection
	selector  *read.Selector
}

// part is a query for some adjacent ones of those rows, in order.
type part struct {
	from uint64
	sql  string
}

// source turns a reference to a relation into SQL for its rows at the session's
// moment. Nothing else decides where rows come from.
func (s *session) source(ctx context.Context, reference rewrite.Reference) (rewrite.Source, error) {
	relation, err := s.state.Find(messages.Target{Name: reference.Name})
	if err != nil {
		return rewrite.Source{}, err
	}
	source := columnsFor(relation, reference)
	n, err := s.needOf(ctx, relation, slices.Concat(source.Columns, source.System), reference)
	if err != nil {
		return source, err
	}
	parts, plan, err := s.lookUp(ctx, n)
	if err == nil && plan == nil {
		parts, plan, err = s.scan(ctx, n)
	}
	if err != nil {
		return source, err
	}
	plan.Relation = relation.Name
	if !slices.Contains(s.reads, *plan) {
		s.reads = append(s.reads, *plan)
	}
	source.SQL = n.union(parts)
	return source, nil
}

// columnsFor returns a source that lacks only its SQL.
func columnsFor(relation *journal.Relation, reference rewrite.Reference) rewrite.Source {
	source := rewrite.Source{Columns: ownColumns(relation), Relation: relation.Name, Identity: identityTypes(relation)}
	for _, name := range systemColumns(relation.Definition()) {
		if slices.Contains(reference.System, name) {
			source.System = append(source.System, name)
		}
	}
	return source
}

// identityTypes spells the types of a relation's identity, in order.
func identityTypes(relation *journal.Relation) string {
	var types []string
	for _, name := range relation.Definition().Identity {
		types = append(types, relation.Schema().Column(relation.Schema().Index(name)).Type.String())
	}
	return strings.Join(types, ", ")
}

func (s *session) needOf(ctx context.Context, relation *journal.Relation, names []string, reference rewrite.Reference) (need, error) {
	projection, err := read.Project(relation.Entry, names)
	if err != nil {
		return need{}, err
	}
	n := need{relation: relation, columns: projection.Schema().Columns(), span: timeline.Span{From: relation.First(), Through: relation.Head()}}
	if relation.HasRows() { // trimming keeps current rows, however old
		n.span.From = 1
	}
	if reference.At != nil {
		if n.span.Through, err = s.lastAt(ctx, relation, *reference.At); err != nil {
			return n, err
		}
	}
	n.selection.Filters = s.filters(ctx, projection.Schema(), reference.Terms)
	n.selector, err = read.Select(relation.Entry, n.selection)
	return n, err
}

// scan reads sealed rows from their files, and the rest from copies.
func (s *session) scan(ctx context.Context, n need) ([]part, *access, error) {
	if n.relation.HasRows() {
		return s.scanCurrent(ctx, n)
	}
	plan := &access{Plan: "scan"}
	var parts []part
	copied := func(span timeline.Span, sealed bool) error {
		t := s.hold(n.relation, contents{from: span.From, system: true, sealed: sealed})
		if err := t.extend(ctx, s.Conn, n.relation, span.Through, s.cache.budget/4); err != nil {
			return err
		}
		parts = append(parts, part{span.From, t.spanSQL(n, span)})
		return nil
	}
	var files []*extent.Segment
	for _, segment := range n.relation.Extents().Segments() {
		span := overlap(n.span, spanOf(segment))
		if size(span) == 0 || n.selector.Skips(segment) {
			plan.Skipped++
			continue
		}
		var err error
		plan.Files, plan.Rows = plan.Files+1, plan.Rows+size(span)
		if s.cache.db.ReadsFile(segment.Version.Schema) {
			files, err = append(files, segment), segment.Reader.Check(ctx)
		} else {
			err = copied(span, true)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	s.files = append(s.files, files...)
	for _, span := range n.relation.Extents().Unsealed() {
		span = overlap(n.span, span)
		if size(span) == 0 {
			continue
		}
		plan.Rows += size(span)
		if err := copied(span, false); err != nil {
			return nil, nil, err
		}
	}
	return append(parts, n.fileParts(files, parts)...), plan, nil
}

// union returns the query for all the parts, in sequence order.
func (n need) union(parts []part) string {
	if len(parts) == 0 {
		return n.selectSQL(func(c messages.Column) string { return cast("NULL", c.Type) }) + " WHERE false"
	}
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.from, b.from) })
	return balanced(parts)
}

// balanced nests the parts by halves, since a chain of them would soon be deeper than DuckDB allows.
func balanced(parts []part) string {
	if half := len(parts) / 2; half > 0 {
		return "(" + balanced(parts[:half]) + ") UNION ALL (" + balanced(parts[half:]) + ")"
	}
	return parts[0].sql
}

// selectSQL returns the select list that gives each column a value and its name.
func (n need) selectSQL(value func(messages.Column) string) string {
	items := make([]string, len(n.columns))
	for i, c := range n.columns {
		items[i] = value(c) + " AS " + messages.QuoteName(c.Name)
	}
	return "SELECT " + strings.Join(items, ", ")
}

func cast(value string, t messages.Type) string {
	return fmt.Sprintf("CAST(%s AS %s)", value, duck.TypeSQL(t))
}

func spanOf(s *extent.Segment) timeline.Span { return timeline.Span{From: s.First, Through: s.Last()} }

func overlap(a, b timeline.Span) timeline.Span {
	return timeline.Span{From: max(a.From, b.From), Through: min(a.Through, b.Through)}
}

func size(s timeline.Span) int64 { return max(0, int64(s.Through)-int64(s.From)+1) }

// ownColumns returns the names of those that * gives.
func ownColumns(relation *journal.Relation) []string {
	names := make([]string, relation.Schema().Len())
	for i := range names {
		names[i] = relation.Schema().Column(i).Name
	}
	return names
}

// stampColumns are the system columns that every relation has.
var stampColumns = []string{messages.SeqColumn, messages.CommitColumn, messages.TimeColumn}

// systemColumns returns those that a relation has.
func systemColumns(definition messages.Definition) []string {
	if len(definition.Identity) > 0 {
		return append(slices.Clip(stampColumns), messages.IDColumn)
	}
	return stampColumns
}

// allColumns returns the names of a relation's own columns, and then of its system columns.
func allColumns(relation *journal.Relation) []string {
	return append(ownColumns(relation), systemColumns(relation.Definition())...)
}
