package commit

import (
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// This file keeps a stream's identities and unique values from being stored twice. Storage says which it has, and the
// sequencer remembers those of the commits that storage may not have shown. A table's editor does the same for it.

// uniqueness is what it takes to hold a write to a stream's unique indexes.
type uniqueness struct {
	values *read.Values          // of the write's rows; nil if there is nothing to check
	stored map[read.Value]uint64 // the holders that storage had when it was asked
	kept   map[read.Value]int    // the row that has each value, among those that the write stores
}

// findValues has a write checked against the unique indexes that its relation has.
func (w *write) findValues(stored *catalog.Entry) {
	w.unique.values = read.ValuesOf(stored, w.version, w.rows)
}

func (q *sequencer) rememberValues(w *write) {
	if q.values.last == nil || w.Op == nil {
		return
	}
	for value, row := range w.unique.kept {
		q.values.last[value] = w.commit.First + uint64(row)
	}
}

// holderOf is for [read.Values.FirstTaken].
func (q *sequencer) holderOf(w *write) func(read.Value) (uint64, bool) {
	return func(value read.Value) (uint64, bool) {
		_, own := w.unique.kept[value]
		seq := max(q.values.last[value], w.unique.stored[value])
		return seq, own || seq > 0
	}
}

// handleExisting deals with the rows whose identity or unique value is stored, or pending, or earlier in the same
// write. It takes out those that are to be skipped. Of the others, one with a unique value refuses the write.
func (q *sequencer) handleExisting(w *write) error {
	var ids, keptIDs []identity.ID
	if w.skip != nil {
		ids = w.skip.ids
	}
	count, values, holder := w.rows.Len(), w.unique.values, q.holderOf(w)
	keptRows, seen := make([]int, 0, count), make(map[identity.ID]bool, len(ids))
	w.unique.kept = map[read.Value]int{}
	for row := range count {
		clash, taken := values.FirstTaken(row, holder)
		exists := taken || ids != nil && (q.ids.last[ids[row]] > 0 || w.skip.stored[ids[row]] || seen[ids[row]])
		switch {
		case exists && w.skip.covers(row):
			continue
		case taken && w.part != nil && row < w.part.accepted: // so the value was free in the transaction's view
			return errChanged(w.name)
		case taken:
			q.reach("unique value taken")
			return values.Refusal(clash, 0)
		}
		for _, value := range values.Of(row) {
			w.unique.kept[value] = len(keptRows)
		}
		keptRows = append(keptRows, row)
		if ids != nil {
			keptIDs, seen[ids[row]] = append(keptIDs, ids[row]), true
		}
	}
	if len(keptRows) < count {
		w.rows, w.skip.ids = rows.Pick(w.rows, keptRows), keptIDs
		w.commit.Skipped += uint64(count - len(keptRows))
	}
	return nil
}

// uniqueIndex is the creation of one. It begins in the definer, and is then an exclusive change of the stream of the
// relation that it is on, so that no write comes between its check of the rows and its commit.
type uniqueIndex struct {
	op       *op.Derive
	journal  run.Journal
	answered func()
}

func (d *definer) createUniqueIndex(n *naming, create *op.Derive) error {
	on := d.env.Journal.State().Relation(create.Derivation.Sources[0])
	if on == nil {
		return messages.ErrDropped.Errorf("the relation that %q would be on was dropped", n.name)
	}
	d.delegate(n, on, &uniqueIndex{op: create, journal: d.env.Journal, answered: d.answerer(n)})
	return nil
}

func (c *uniqueIndex) decide(stored *journal.Relation, s *Submission) error {
	err := stored.CheckUniqueIndex(c.op.Definition.Name, c.op.Derivation.Columns)
	if err == nil {
		s.Op = c.op
	}
	return err
}

func (*uniqueIndex) discard(bool) {}

func (c *uniqueIndex) answer(open *run.Call, s *Submission, err error) {
	describeResult(open, c.journal, s, err)
	c.answered()
}
