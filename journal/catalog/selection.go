package catalog

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

// Selection is a named subscription's keys and filters. The place of a subscription passes the
// rows that it does not select, so it would mean nothing under another selection.
type Selection struct {
	Keys    [][]byte `json:"keys,omitempty"` // encoded and sorted
	Filters []Filter `json:"filters,omitempty"`
}

// Filter is one comparison of a [Selection], with its values as sorted cells.
type Filter struct {
	Column   ColumnID          `json:"column"`
	Operator messages.Operator `json:"operator"`
	Cells    [][]byte          `json:"cells,omitempty"`
	// Widenings says which of the column's types the cells are in. That is the first which holds them all.
	Widenings int `json:"widenings,omitempty"`
}

// NewFilter returns the filter that compares a column with some of its cells.
func NewFilter(column *Column, operator messages.Operator, cells [][]byte) Filter {
	for widenings := 0; ; widenings++ {
		if narrow, fit := column.Recast(cells, column.Widenings(), widenings); fit {
			return Filter{Column: column.ID, Operator: operator, Cells: narrow, Widenings: widenings}
		}
	}
}

// In returns the filter's column as a relation has it or last had it, and its cells in that column's type.
func (f *Filter) In(e *Entry) (Column, [][]byte) {
	column := e.ColumnByID(f.Column)
	cells, _ := column.Recast(f.Cells, f.Widenings, column.Widenings())
	return column, cells
}

func compareFilters(a, b Filter) int {
	return cmp.Or(
		cmp.Compare(a.Column, b.Column),
		cmp.Compare(a.Operator, b.Operator),
		cmp.Compare(a.Widenings, b.Widenings),
		slices.CompareFunc(a.Cells, b.Cells, bytes.Compare))
}

func sameFilter(a, b Filter) bool { return compareFilters(a, b) == 0 }

// NewSelection returns a selection in the one form that does not depend on the order or the repetition of its parts.
func NewSelection(sortedKeys [][]byte, filters []Filter) *Selection {
	s := &Selection{Keys: sortedKeys}
	for _, f := range filters {
		f.Cells = slices.CompactFunc(slices.Clone(f.Cells), bytes.Equal)
		if f.Operator == messages.In && len(f.Cells) == 1 {
			f.Operator = messages.Equal
		}
		s.Filters = append(s.Filters, f)
	}
	slices.SortFunc(s.Filters, compareFilters)
	s.Filters = slices.CompactFunc(s.Filters, sameFilter)
	return s
}

// Equal reports whether two selections are the same.
func (s *Selection) Equal(other *Selection) bool {
	return slices.EqualFunc(s.Keys, other.Keys, bytes.Equal) && slices.EqualFunc(s.Filters, other.Filters, sameFilter)
}

// Describe returns the selection in words, or "" if it takes every row.
func (s *Selection) Describe(source *Entry) string {
	var parts []string
	if len(s.Keys) > 0 {
		parts = append(parts, "key in "+listSome(s.Keys, source.Version().Key.Format))
	}
	for _, f := range s.Filters {
		column, cells := f.In(source)
		part := messages.QuoteName(column.Name) + " " + string(f.Operator)
		if f.Operator == messages.In {
			part += " [" + listSome(cells, column.Type.Format) + "]"
		} else if len(cells) > 0 {
			part += " " + column.Type.Format(cells[0])
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " and ")
}

// listSome returns the first few values as text.
func listSome(values [][]byte, format func([]byte) string) string {
	const most = 10
	var texts []string
	for _, value := range values[:min(len(values), most)] {
		texts = append(texts, format(value))
	}
	if len(values) > most {
		texts = append(texts, "…")
	}
	return strings.Join(texts, ", ")
}

// ColumnByID returns a system column, or one that the relation has or once had.
func (e *Entry) ColumnByID(id ColumnID) Column {
	for _, v := range slices.Backward(e.versions) {
		if i := v.Position(id); i >= 0 {
			return v.Column(i)
		}
	}
	if i := slices.IndexFunc(systemColumns, func(c Column) bool { return c.ID == id }); i >= 0 {
		return systemColumns[i]
	}
	return Column{}
}
