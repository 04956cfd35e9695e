package read

import (
	"bytes"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/messages"
)

// All reports whether the selector matches every row.
func (s *Selector) All() bool { return s.keys == nil && len(s.filters) == 0 }

// Apply returns the rows of a run that match, or nil.
func (s *Selector) Apply(run *extent.Run) *extent.Run {
	if s.All() {
		return run
	}
	if olds, updates := run.Olds(); olds != nil {
		return s.applyToChanges(run, olds, updates)
	}
	return run.Pick(s.matching(run))
}

// Among is Apply for some rising rows, which have one of the values of the selector's route.
func (s *Selector) Among(run *extent.Run, rows []int) *extent.Run {
	if run.HasChanges() {
		return s.Apply(run.Pick(rows))
	}
	return run.Pick(s.passing(run, rows))
}

// applyToChanges returns the changes of a run as the selector's part of the table sees them:
// an update that takes a row into it is an insert, and one that takes a row out is a delete.
func (s *Selector) applyToChanges(run, olds *extent.Run, updates []int) *extent.Run {
	after, before := s.matching(run), s.matching(olds)
	for i, update := range before {
		before[i] = updates[update]
	}
	rows := slices.Concat(after, before)
	slices.Sort(rows)
	rows = slices.Compact(rows)
	picked := run.Pick(rows)
	if picked == nil {
		return nil
	}
	var data []byte
	crossed := false
	for _, i := range rows {
		op, row, old := run.Change(i)
		_, matches := slices.BinarySearch(after, i)
		_, matched := slices.BinarySearch(before, i)
		switch {
		case op != messages.Update, matches && matched:
		case matches:
			op, old, crossed = messages.Insert, nil, true
		default:
			op, row, old, crossed = messages.Delete, old, nil, true
		}
		data = catalog.AppendChange(data, op, row, old)
		if run.Version.Keyless {
			data = catalog.AppendEnded(data, run.Version.Ended(run.Rows, i))
		}
	}
	if !crossed {
		return picked
	}
	seen := *picked
	seen.Rows = catalog.TrustedBatch(run.Rows.Schema(), data)
	return &seen
}

func (s *Selector) matching(run *extent.Run) []int {
	rows := make([]int, 0, run.Rows.Len())
	var key []byte
	for row := range run.Rows.Len() {
		if s.keys != nil {
			key = run.Version.Key.AppendRow(key[:0], run.Rows, row)
			if !s.hasKey(key) {
				continue
			}
		}
		rows = append(rows, row)
	}
	return s.passing(run, rows)
}

func (s *Selector) hasKey(key []byte) bool {
	if len(s.keys) == 1 {
		return s.keys[0] == string(key)
	}
	_, found := slices.BinarySearch(s.keys, string(key))
	return found
}

// passing keeps, in place, the rows that pass every filter. It does not look at keys.
func (s *Selector) passing(run *extent.Run, rows []int) []int {
	var scratch [8]byte
	for i := range s.filters {
		f := s.filters[i].in(run.Version)
		id := f.column.ID
		if id == catalog.IDColumn && len(rows) == run.Rows.Len() { // fewer are hashed one by one
			run = run.Identified()
		}
		conformer := f.column.In(run.Version)
		rows = slices.DeleteFunc(rows, func(row int) bool {
			return !f.passes(conformer.Cell(run.Cell(row, id, conformer.Position, &scratch)))
		})
	}
	return rows
}

// in returns the filter with the type that its column has in a version, if that is wider.
func (f *filter) in(v *catalog.Version) *filter {
	position := v.Position(f.column.ID)
	if position < 0 || v.Columns()[position].Widenings() <= f.column.Widenings() {
		return f
	}
	wider := &filter{column: v.Column(position), operator: f.operator}
	wider.cells, _ = wider.column.Recast(f.cells, f.column.Widenings(), wider.column.Widenings())
	return wider
}

func (f *filter) passes(cell []byte) bool {
	switch {
	case f.operator == messages.IsNull:
		return cell == nil
	case cell == nil:
		return false
	case f.operator == messages.IsNotNull:
		return true
	case f.operator == messages.In:
		_, found := slices.BinarySearchFunc(f.cells, cell, f.column.Type.Compare)
		return found
	}
	order := f.column.Type.Compare(cell, f.cells[0])
	switch f.operator {
	case messages.Equal:
		return order == 0
	case messages.NotEqual:
		return order != 0
	case messages.Less:
		return order < 0
	case messages.LessOrEqual:
		return order <= 0
	case messages.Greater:
		return order > 0
	default:
		return order >= 0
	}
}

// Skips reports whether a segment's bounds show that none of its rows match.
func (s *Selector) Skips(in *extent.Segment) bool {
	if in.Version.Stored != in.Version.Schema { // it has changes, and an update's old row may be outside the bounds
		return false
	}
	for i := range s.filters {
		f := s.filters[i].in(in.Version)
		if f.column.ID != catalog.IDColumn && !f.mayPass(f.boundsIn(in), in.File.Rows) {
			return true
		}
	}
	return false
}

// boundsIn returns what encloses a segment's cells of the filter's column, as that is now.
func (f *filter) boundsIn(in *extent.Segment) segment.Bounds {
	b, conformer := in.Bounds(f.column.ID), f.column.In(in.Version)
	b.Min = bytes.Clone(conformer.Cell(b.Min))
	b.Max = conformer.Cell(b.Max)
	if conformer.Position < 0 && f.column.Fill != nil {
		b.Nulls = 0
	}
	return b
}

// mayPass reports whether any of so many cells within bounds could pass.
func (f *filter) mayPass(b segment.Bounds, cells int) bool {
	if f.operator == messages.IsNull {
		return b.Nulls > 0
	}
	if b.Nulls == cells {
		return false
	}
	compare := f.column.Type.Compare
	switch f.operator {
	case messages.Equal, messages.In:
		return slices.ContainsFunc(f.cells, func(cell []byte) bool {
			return (b.Min == nil || compare(cell, b.Min) >= 0) && (b.Max == nil || compare(cell, b.Max) <= 0)
		})
	case messages.Less, messages.LessOrEqual:
		return b.Min == nil || f.passes(b.Min)
	case messages.Greater, messages.GreaterOrEqual:
		return b.Max == nil || f.passes(b.Max)
	case messages.NotEqual:
		return b.Min == nil || b.Max == nil || f.passes(b.Min) || f.passes(b.Max)
	}
	return true
}
