package read

import (
	"slices"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// Past these, a footprint is the whole relation.
const (
	maxFootprintRows      = 1 << 20
	maxFootprintSelectors = 4096
)

// Footprint is what a transaction has read of one relation. It may cover more than was read, and never less.
type Footprint struct {
	entry   *catalog.Entry
	through uint64 // none of it changes up to this sequence number

	whole     bool
	rows      map[string]uint64 // by row key, the number of a table's row, or 0 if it had none
	selectors []*Selector
	free      map[freeValue]struct{} // that no row of a table had
	holders   bool                   // it depends on a stream's rows that have unique values, which only a trim changes
}

// freeValue is a value in a unique index.
type freeValue struct {
	index *catalog.Index
	value string
}

// NewFootprint returns an empty one for a relation as it is being read.
func NewFootprint(set *extent.Set) *Footprint {
	return &Footprint{entry: set.Entry, through: set.Head.Last}
}

// Through returns the sequence number after which it may have changed.
func (f *Footprint) Through() uint64 { return f.through }

// AddAll adds every row, and every row to come.
func (f *Footprint) AddAll() { f.whole, f.rows, f.selectors, f.free = true, nil, nil, nil }

// AddRow adds the row that a key has among the table's stored rows, or that it has none.
func (f *Footprint) AddRow(stored *table.Rows, key string) {
	if f.whole || len(f.rows) >= maxFootprintRows {
		f.AddAll()
		return
	}
	if f.rows == nil {
		f.rows = map[string]uint64{}
	}
	row, _ := stored.Get(key)
	f.rows[key] = row.Seq
}

// AddFree adds that none of a table's stored rows has a value in a unique index.
func (f *Footprint) AddFree(x *catalog.Index, value []byte) {
	if f.whole || len(f.free) >= maxFootprintRows {
		f.AddAll()
		return
	}
	if f.free == nil {
		f.free = map[freeValue]struct{}{}
	}
	f.free[freeValue{x, string(value)}] = struct{}{}
}

// AddHolders adds that a stream's rows keep their unique values.
func (f *Footprint) AddHolders() { f.holders = true }

// Add adds the rows that a selector matches, or would match.
func (f *Footprint) Add(s *Selector) {
	// A commit that is on its way has no time yet, and an attribute table's changes are not whole rows.
	untestable := func(on filter) bool {
		isSystem := on.column.ID < 0 && on.column.ID != catalog.IDColumn
		return isSystem || f.entry.Kind == messages.AttributeTable
	}
	if slices.ContainsFunc(s.filters, untestable) {
		s = KeySelector(f.entry, s.keys...)
	}
	if f.whole || s.All() || len(f.selectors) >= maxFootprintSelectors {
		f.AddAll()
		return
	}
	f.selectors = append(f.selectors, s)
}

// AddIdentities adds a stream's rows that have some identity keys.
func (f *Footprint) AddIdentities(ids []identity.ID) {
	values := make([]any, len(ids))
	for i, id := range ids {
		values[i] = id
	}
	among := messages.Filter{Column: messages.IDColumn, Operator: messages.In, Values: values}
	s, err := Select(f.entry, messages.Selection{Filters: []messages.Filter{among}})
	if err != nil {
		f.AddAll()
		return
	}
	f.Add(s)
}

// NeedsRows reports whether [Footprint.Changed] needs the table's current rows.
func (f *Footprint) NeedsRows() bool { return len(f.rows)+len(f.free) > 0 }

// Changed reports whether any of it may differ in the relation as it is now, followed by some commits that are on
// their way. rows are a table's after those. It reads no storage, so it reports true for changes that are in files.
func (f *Footprint) Changed(now *extent.Set, pending []*extent.Run, rows *table.Rows) bool {
	if f.reshaped(now) || f.whole && (now.Head.Last > f.through || len(pending) > 0) {
		return true
	}
	for key, seq := range f.rows {
		if row, _ := rows.Get(key); row.Seq != seq {
			return true
		}
	}
	for free := range f.free {
		if _, taken := rows.Holder(now.Entry, free.index, []byte(free.value)); taken {
			return true
		}
	}
	if len(f.selectors) == 0 {
		return false
	}
	stored, inMemory := now.RunsAfter(f.through)
	return !inMemory || slices.ContainsFunc(stored, f.matches) || slices.ContainsFunc(pending, f.matches)
}

// NeedsRuns reports whether [Footprint.Changed] looks at the commits that are on their way.
func (f *Footprint) NeedsRuns() bool { return f.whole || len(f.selectors) > 0 }

// reshaped reports whether the relation has other columns or unique indexes, has had an erasure or, if it is a stream
// that was read, has lost rows.
func (f *Footprint) reshaped(now *extent.Set) bool {
	trimmed := !now.HasRows() && now.First() != f.entry.First() && (f.NeedsRuns() || f.holders)
	return trimmed || now.Erased != f.entry.Erased || now.Version() != f.entry.Version() || !now.SameUnique(f.entry)
}

func (f *Footprint) matches(run *extent.Run) bool {
	return slices.ContainsFunc(f.selectors, func(s *Selector) bool { return s.Apply(run) != nil })
}

// FarBehind reports whether so much has been written since that [Footprint.CatchUp] should come first.
func (f *Footprint) FarBehind(now *extent.Set) bool {
	const mostTests = 4096 // of a row by a selector, in a stream's actor
	if len(f.selectors) == 0 {
		return false
	}
	_, inMemory := now.RunsAfter(f.through)
	return !inMemory || (now.Head.Last-f.through)*uint64(len(f.selectors)) > mostTests
}

// CatchUp reads the relation's changes up to its head, and reports whether they leave the footprint as it was.
func (f *Footprint) CatchUp(now *extent.Set) (unchanged bool, err error) {
	if len(f.selectors) == 0 {
		return true, nil
	}
	if f.reshaped(now) || now.Trimmed.Last > f.through {
		return false, nil
	}
	for _, s := range f.selectors {
		for r := newReader(now, s, f.through+1, now.Head.Last); !r.done(); {
			if run, err := r.step(); run != nil || err != nil {
				return false, err
			}
		}
	}
	f.through = now.Head.Last
	return true, nil
}
