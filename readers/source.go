//go:build cgo

package readers

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
)

// demand is the rows and columns that one reference to a relation asks for.
type demand struct {
	relation *journal.Relation
	columns  []messages.Column // the relation's own, and then the system columns that are named
	span     timeline.Span
	// The query drops the rows that these do not select, so they may be left out.
	selection messages.Selection
	selector  *read.Selector
}

// part is a query for some consecutive rows of a demand, in order.
type part struct {
	from uint64 // the first row's sequence number, which orders it among the other parts
	sql  string
}

// Resolve turns a reference to a relation into SQL for its rows in the session's
// state. Nothing else decides where rows come from.
func (s *session) Resolve(ctx context.Context, reference rewrite.Reference) (rewrite.Source, error) {
	relation, err := s.state.Find(messages.Target{Name: reference.Name})
	if err != nil {
		return rewrite.Source{}, err
	}
	source := sqlcolumns.Source(relation, reference)
	source.View = sqlcolumns.View(s.state, relation)
	d, err := s.demandOf(ctx, relation, slices.Concat(source.Columns, source.System), reference)
	if err != nil {
		return source, err
	}
	parts, how, err := s.findRows(ctx, d)
	if err != nil {
		return source, err
	}
	how.Relation = relation.Name
	if !slices.Contains(s.reads, *how) {
		s.reads = append(s.reads, *how)
	}
	source.SQL = d.union(parts)
	return source, nil
}

func (s *session) demandOf(
	ctx context.Context, relation *journal.Relation, columns []string, reference rewrite.Reference,
) (demand, error) {
	projection, err := read.Project(relation.Entry, columns)
	if err != nil {
		return demand{}, err
	}
	d := demand{
		relation: relation,
		columns:  projection.Schema().Columns(),
		span:     timeline.Span{From: relation.First(), Through: relation.Head()},
	}
	if relation.HasRows() { // trimming keeps current rows, however old
		d.span.From = 1
	}
	if reference.At != nil {
		d.span.Through, err = s.lastAt(ctx, relation, *reference.At)
		if err != nil {
			return d, err
		}
	}
	d.selection.Filters = s.filters(ctx, projection.Schema(), reference.Terms)
	d.selector, err = read.Select(relation.Entry, d.selection)
	return d, err
}

// findRows uses an index if that is worth it, and otherwise scans.
func (s *session) findRows(ctx context.Context, d demand) ([]part, *access, error) {
	parts, how, err := s.lookUp(ctx, d)
	switch {
	case err != nil, how != nil:
		return parts, how, err
	case d.relation.HasRows():
		return s.scanCurrent(ctx, d)
	}
	return s.scanStream(ctx, d)
}

// scanCurrent reads the current rows of a table or a view from a copy.
func (s *session) scanCurrent(ctx context.Context, d demand) ([]part, *access, error) {
	how := &access{Plan: "scan"}
	if d.span.Through == 0 {
		return nil, how, nil
	}
	rows, err := s.copies.Current(ctx, d.relation, d.span.Through)
	if err != nil {
		return nil, nil, err
	}
	query := rows.SQL(d.columns)
	if s.explaining {
		count, err := s.All(ctx, "SELECT count(*) FROM ("+query+")", nil)
		if err != nil {
			return nil, nil, err
		}
		how.Rows = int64(binary.LittleEndian.Uint64(count.Cell(0, 0)))
	}
	return []part{{sql: query}}, how, nil
}

// scanStream reads a stream's sealed rows from their files, and the rest from copies.
func (s *session) scanStream(ctx context.Context, d demand) ([]part, *access, error) {
	how := &access{Plan: "scan"}
	var copied []part
	addCopy := func(span timeline.Span, sealed bool) error {
		rows, err := s.copies.Span(ctx, d.relation, span, sealed)
		if err != nil {
			return err
		}
		copied = append(copied, part{span.From, rows.SQL(d.columns)})
		return nil
	}

	var files []*extent.Segment
	for _, segment := range d.relation.Extents().Segments() {
		span := overlap(d.span, spanOf(segment))
		if size(span) == 0 || d.selector.Skips(segment) {
			how.Skipped++
			continue
		}
		how.Files++
		how.Rows += size(span)
		var err error
		if s.db.ReadsFile(segment.Version.Schema) {
			files = append(files, segment)
			err = segment.Reader.Check(ctx)
		} else {
			err = addCopy(span, true)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	s.files = append(s.files, files...)

	for _, unsealed := range d.relation.Extents().Unsealed() {
		span := overlap(d.span, unsealed)
		if size(span) == 0 {
			continue
		}
		how.Rows += size(span)
		if err := addCopy(span, false); err != nil {
			return nil, nil, err
		}
	}
	return append(copied, d.fileParts(files, copied)...), how, nil
}

// union returns the query for all the parts, in sequence order.
func (d demand) union(parts []part) string {
	if len(parts) == 0 {
		return sqlcolumns.NoRows(d.columns)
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

func spanOf(s *extent.Segment) timeline.Span { return timeline.Span{From: s.First, Through: s.Last()} }

func overlap(a, b timeline.Span) timeline.Span {
	return timeline.Span{From: max(a.From, b.From), Through: min(a.Through, b.Through)}
}

func size(s timeline.Span) int64 { return max(0, int64(s.Through)-int64(s.From)+1) }
