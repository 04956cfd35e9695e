//go:build cgo

package readers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
)

// fileParts returns queries for the demanded rows of some segments. DuckDB must bind each query and run
// a pipeline for it, so consecutive files that can be read alike share one, unless copied rows come between.
func (d demand) fileParts(segments []*extent.Segment, copied []part) []part {
	needsStamps := slices.ContainsFunc(d.columns, func(c messages.Column) bool {
		return slices.Contains(sqlcolumns.Stamps, c.Name)
	})
	hasBlanks := slices.ContainsFunc(segments, withBlanks)
	shareQuery := func(a, b *extent.Segment) bool {
		alike := a.Version == b.Version && (a.Bulk == b.Bulk || !needsStamps && !hasBlanks)
		between := func(p part) bool { return a.First < p.from && p.from < b.First }
		return alike && d.takesAll(a) && d.takesAll(b) && !slices.ContainsFunc(copied, between)
	}
	var parts []part
	for len(segments) > 0 {
		end := 1
		for end < len(segments) && shareQuery(segments[end-1], segments[end]) {
			end++
		}
		parts = append(parts, part{segments[0].First, d.filesSQL(segments[:end])})
		segments = segments[end:]
	}
	return parts
}

// withBlanks reports whether a file has rows that stand for erased ones. Their sequence number there is 0.
func withBlanks(s *extent.Segment) bool { return s.Blanks > 0 }

func (d demand) takesAll(s *extent.Segment) bool { return overlap(d.span, spanOf(s)) == spanOf(s) }

// filesSQL reads files that have the same columns. It names those by position, so that a user's
// names cannot hide DuckDB's file_index or file_row_number.
func (d demand) filesSQL(group []*extent.Segment) string {
	first := group[0]
	paths := make([]string, len(group))
	for i, s := range group {
		paths[i] = d.relation.Extents().Path(s)
	}
	aliases := make([]string, first.Version.Schema.Len())
	for i := range aliases {
		aliases[i] = fmt.Sprint("c", i)
	}
	selected := sqlcolumns.Select(d.columns, func(c messages.Column) string {
		return sqlcolumns.Cast(d.fileValue(group, c.Name), c.Type)
	})
	query := fmt.Sprintf("%s FROM %s AS f(%s)", selected, duck.ReadParquet(paths), strings.Join(aliases, ", "))
	var conditions []string
	if slices.ContainsFunc(group, withBlanks) {
		conditions = append(conditions, "f."+messages.SeqColumn+" > 0")
	}
	if !d.takesAll(first) {
		span := overlap(d.span, spanOf(first))
		firstRow, lastRow := span.From-first.First, span.Through-first.First
		conditions = append(conditions, fmt.Sprintf("f.file_row_number BETWEEN %d AND %d", firstRow, lastRow))
	}
	if conditions != nil {
		query += " WHERE " + strings.Join(conditions, " AND ")
	}
	return query
}

// fileValue returns the expression for a column. A bulk commit's files lack the sequence
// number, the commit and the time, so those are worked out from what the journal knows of each file.
func (d demand) fileValue(group []*extent.Segment, name string) string {
	first := group[0]
	column, _ := d.relation.Column(name) // the demand's columns were found by name
	position := first.Version.Position(column.ID)
	switch {
	case position >= 0:
		return fmt.Sprint("f.c", position)
	case column.ID > 0: // it was added after the file was written
		return sqlcolumns.Constant(column.Type, column.Fill)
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
