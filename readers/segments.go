//go:build cgo

package readers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
)

// fileParts returns queries for the needed rows of some segments. Each costs DuckDB a
// call to bind and a pipeline to run, so neighbours of one shape share one, unless copied rows come between.
func (n need) fileParts(segments []*extent.Segment, copied []part) []part {
	stamped := slices.ContainsFunc(n.columns, func(c messages.Column) bool { return slices.Contains(stampColumns, c.Name) })
	together := func(a, b *extent.Segment) bool {
		parted := slices.ContainsFunc(copied, func(p part) bool { return a.First < p.from && p.from < b.First })
		return !parted && a.Version == b.Version && (a.Bulk == b.Bulk || !stamped) && n.takesAll(a) && n.takesAll(b)
	}
	var parts []part
	for len(segments) > 0 {
		end := 1
		for end < len(segments) && together(segments[end-1], segments[end]) {
			end++
		}
		parts, segments = append(parts, part{segments[0].First, n.filesSQL(segments[:end])}), segments[end:]
	}
	return parts
}

func (n need) takesAll(s *extent.Segment) bool { return overlap(n.span, spanOf(s)) == spanOf(s) }

// filesSQL reads files of one shape. Their columns go by number, so that a user's
// cannot hide DuckDB's file_index or file_row_number.
func (n need) filesSQL(group []*extent.Segment) string {
	first := group[0]
	paths, aliases := make([]string, len(group)), make([]string, first.Version.Schema.Len())
	for i, s := range group {
		paths[i] = n.relation.Extents().Path(s)
	}
	for i := range aliases {
		aliases[i] = fmt.Sprint("c", i)
	}
	selected := n.selectSQL(func(c messages.Column) string { return cast(n.fileValue(group, c.Name), c.Type) })
	query := fmt.Sprintf("%s FROM %s AS f(%s)", selected, duck.ReadParquet(paths), strings.Join(aliases, ", "))
	if !n.takesAll(first) {
		span := overlap(n.span, spanOf(first))
		query += fmt.Sprintf(" WHERE f.file_row_number BETWEEN %d AND %d", span.From-first.First, span.Through-first.First)
	}
	return query
}

// fileValue returns the expression for a column. A bulk commit's files have no stamps.
func (n need) fileValue(group []*extent.Segment, name string) string {
	first := group[0]
	switch position := n.relation.Position(name, first.Version); {
	case position >= 0:
		return fmt.Sprint("f.c", position)
	case n.relation.Schema().Index(name) >= 0:
		return "NULL"
	case !first.Bulk || name == messages.IDColumn:
		return "f." + name
	case name == messages.SeqColumn:
		return perFile(group, func(s *extent.Segment) int64 { return int64(s.First) }) + " + f.file_row_number"
	case name == messages.CommitColumn:
		return perFile(group, func(s *extent.Segment) int64 { return int64(s.End.Last) })
	}
	return "make_timestamptz(" + perFile(group, func(s *extent.Segment) int64 { return int64(s.End.Time) }) + ")"
}

// perFile returns an expression for a number that depends on the row's file.
func perFile(group []*extent.Segment, number func(*extent.Segment) int64) string {
	numbers := make([]string, len(group))
	for i, s := range group {
		numbers[i] = fmt.Sprint(number(s))
	}
	if len(group) == 1 {
		return numbers[0]
	}
	return "([" + strings.Join(numbers, ", ") + "]::BIGINT[])[f.file_index::BIGINT + 1]"
}
