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
	"github.com/leatdb/leat/readers/internal/copies"
	"github.com/leatdb/leat/readers/internal/duck"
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
	scoped    bool      // the selection is also a token's, and so no other row may reach DuckDB
	own       *read.Own // what the statement's transaction has written to the relation
}

// part is a query for some consecutive rows of a demand, in order.
type part struct {
	from uint64 // the first row's sequence number, which orders it among the other parts
	sql  string
}

// Resolve turns a reference to a relation into SQL for its rows in the session's
// state. Nothing else decides where rows come from.
func (s *session) Resolve(ctx context.Context, reference rewrite.Reference) (rewrite.Source, error) {
	if reference.Information {
		return s.information(ctx, reference.Name)
	}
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
	d.selection, d.scoped = s.state.Scope().Rows(relation)
	d.selection.Filters = append(d.selection.Filters, s.filters(ctx, projection.Schema(), reference.Terms)...)
	d.selector, err = read.Select(relation.Entry, d.selection)
	if err != nil || s.within == nil {
		return d, err
	}
	d.own, err = s.within.Read(relation, d.selector)
	if reference.At != nil { // the past has none of them
		d.own = nil
	}
	return d, err
}

// findRows uses an index if that is worth it, and otherwise scans.
func (s *session) findRows(ctx context.Context, d demand) ([]part, *access, error) {
	if d.scoped {
		return s.scanScoped(ctx, d)
	}
	parts, how, err := s.lookUp(ctx, d)
	switch {
	case err != nil, how != nil:
		return parts, how, err
	case d.relation.HasRows():
		parts, how, err = s.scanCurrent(ctx, d)
	default:
		parts, how, err = s.scanStream(ctx, d)
	}
	if err != nil || d.own == nil {
		return parts, how, err
	}
	own, err := s.scanOwn(ctx, d)
	return append(parts, own...), how, err
}

// scanScoped hands DuckDB only the rows that a token may read. A filter in SQL would not do, since DuckDB may
// evaluate the user's expressions before it, and quote a value in an error.
func (s *session) scanScoped(ctx context.Context, d demand) ([]part, *access, error) {
	how := &access{Plan: cmp.Or(lookupName(d.selector), "scan")}
	if size(d.span) == 0 && d.own == nil {
		return nil, how, nil
	}
	scan, err := d.scan()
	if err != nil {
		return nil, nil, err
	}
	defer scan.Close()
	var all copies.Rows
	for page, err := range pages(scan) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, nil, err
		}
		for from := 0; from < page.Len(); from += duck.MaxAppendRows {
			rows, err := s.copies.Found(ctx, d.relation, page.Slice(from, min(from+duck.MaxAppendRows, page.Len())))
			if err != nil {
				return nil, nil, err
			}
			all = all.Through(rows)
		}
		how.Rows += int64(page.Len())
	}
	if how.Rows == 0 {
		return nil, how, nil
	}
	return []part{{sql: all.SQL(d.columns)}}, how, nil
}

// scanOwn hands DuckDB the rows that the statement's transaction has written, which no shared copy may have.
func (s *session) scanOwn(ctx context.Context, d demand) (parts []part, err error) {
	scan, err := d.scan()
	if err != nil {
		return nil, err
	}
	next := d.relation.Head() + 1
	scan.Narrow(next, d.span.Through)
	for page, err := range pages(scan) {
		if err != nil {
			return nil, err
		}
		for from := 0; from < page.Len(); from += duck.MaxAppendRows {
			rows, err := s.copies.Found(ctx, d.relation, page.Slice(from, min(from+duck.MaxAppendRows, page.Len())))
			if err != nil {
				return nil, err
			}
			parts = append(parts, part{next + uint64(len(parts)), rows.SQL(d.columns)})
		}
	}
	return parts, nil
}

// scan starts to read the demand's rows without DuckDB, with the columns that a copy of found rows has.
func (d demand) scan() (*read.Scan, error) {
	spec := read.ScanSpec{From: d.span.From, Through: d.span.Through, Selection: d.selection}
	spec.Columns = sqlcolumns.Own(d.relation)
	if len(d.columns) > len(spec.Columns) {
		spec.Columns = sqlcolumns.All(d.relation)
	}
	scan, err := read.NewScan(d.relation, spec)
	if err == nil {
		scan.Include(d.own)
	}
	return scan, err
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
	if d.own != nil {
		replaced, err := d.own.Replaced(d.relation.Table())
		if err != nil {
			return nil, nil, err
		}
		rows = rows.Without(replaced)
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

	var wanted, files []*extent.Segment
	for _, segment := range d.relation.Extents().Segments() {
		span := overlap(d.span, spanOf(segment))
		if size(span) == 0 || d.selector.Skips(segment) {
			how.Skipped++
			continue
		}
		how.Files++
		how.Rows += size(span)
		wanted = append(wanted, segment)
	}
	onDisk, err := s.hold(ctx, d, wanted)
	if err != nil {
		return nil, nil, err
	}
	var fed []timeline.Span
	for i, segment := range wanted {
		span := overlap(d.span, spanOf(segment))
		switch {
		case !onDisk[i]:
			fed = withSpan(fed, span)
		case s.db.ReadsFile(segment.Version.Schema) && !d.relation.Extents().HoldsErased(segment):
			files = append(files, segment)
			err = segment.Reader.Check(ctx)
		default:
			err = addCopy(span, true)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	s.files = append(s.files, files...)
	for _, span := range fed {
		fedPart, err := s.feed(d, span)
		if err != nil {
			return nil, nil, err
		}
		copied = append(copied, fedPart)
	}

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
