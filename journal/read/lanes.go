package read

import (
	"slices"

	"github.com/leatdb/leat/identity/keys"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
)

// This file has the reads of declared and shared subscriptions.

// Restore undoes [Selector.Stored].
func Restore(e *catalog.Entry, stored *catalog.Selection) (*Selector, error) {
	s := &Selector{keysGiven: len(stored.Keys) > 0}
	for _, key := range stored.Keys {
		s.keys = append(s.keys, string(key))
	}
	for _, f := range stored.Filters {
		column, cells := f.In(e)
		if f.Column > 0 && e.Version().Position(f.Column) < 0 {
			return nil, messages.ErrSchemaChanged.Errorf("the column %q was dropped", column.Name)
		}
		s.filters = append(s.filters, filter{column: column, operator: f.Operator, cells: cells})
	}
	s.chooseAccess(e)
	return s, nil
}

// Steps returns the matching changes after one sequence number and through another, and how far it has read. It stops
// at about a [Weight] of budget, even inside a commit, or after a bounded amount of work.
func Steps(r Relation, s *Selector, after, through uint64, budget int) ([]messages.Commit, uint64, error) {
	set := r.Extents()
	if after < set.Trimmed.Last {
		return nil, 0, set.ErrTrimmed()
	}
	rows := newReader(set, s, after+1, through)
	rows.bytes = max(budget, 1)
	var steps []messages.Commit
	for weight, work := 0, 0; !rows.done() && weight < rows.bytes && work < workPerPage; {
		work += rows.work()
		run, err := rows.step()
		if err != nil {
			return nil, 0, err
		}
		if run != nil {
			had := len(steps)
			steps = AppendSteps(steps, run, r.Cursors())
			weight += Weight(steps[had:])
		}
	}
	return steps, rows.position(), nil
}

// orderingKey returns the columns by which a version's changes are kept in order, or nil. That is the routing key,
// unless an update can change it, as one row's changes would then overtake each other.
func orderingKey(v *catalog.Version) *keys.Columns {
	if slices.Contains(v.Indexes, catalog.ByOldKey) && v.RowKey != nil {
		return v.RowKey
	}
	return v.Key
}

// LaneOf returns the [catalog.Lane.Key] of a row of a version, which has a sequence number.
func LaneOf(v *catalog.Version, rows *messages.Batch, row int, seq uint64) uint64 {
	key := orderingKey(v)
	if key == nil {
		return seq
	}
	var scratch [64]byte
	return catalog.HashKey(key.AppendRow(scratch[:0], rows, row))
}

// InLane narrows a selector, and the end of a read, as far as it can without leaving out a change of one lane.
func (s *Selector) InLane(e *catalog.Entry, key, through uint64) (*Selector, uint64) {
	switch v := e.Version(); orderingKey(v) {
	case nil:
		return s, min(through, key)
	case v.Key:
		narrowed := *s
		narrowed.lookup = extent.NewLookup(e.KeyIndex(), []uint64{key})
		return &narrowed, through
	}
	return s, through
}
