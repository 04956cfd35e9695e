package derive

import (
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// Nothing says which of a view's changes came from a source's erased rows. So a view that is behind an erasure is
// built afresh, and that pass erases all that it has stored but the inserts of rows that are still in its result.
// Its progress says that it is behind, so this also happens after a crash, and then to the views that read it.
//
// A view that cannot be built, because it or one of its sources has stalled, is emptied instead.

// behindErasure reports whether r is a view with a source that has been erased from since the view last read it.
func behindErasure(r *journal.Relation, state *journal.State) bool {
	if r.Kind != messages.View || !erasedSince(r.Derived.Sources, r.Progress().Covered, state) {
		return false
	}
	// One that has outlived its source's rows cannot be built again, so the erasure was told to leave it.
	return !r.Outlives(state.Relation(r.Derived.Sources[0]))
}

func erasedSince(sources []uint64, covered []catalog.Cover, state *journal.State) bool {
	for i, cover := range covered {
		if source := state.Relation(sources[i]); source != nil && cover.Last < source.Extents().LastErasure() {
			return true
		}
	}
	return false
}

// HoldingErased returns one of the wanted views that may still have something of an erased row, or nil.
func (all *Maintainers) HoldingErased(wanted Wanted) *journal.Relation {
	state := all.env.Journal.State()
	for _, generation := range state.Maintained() {
		if r := state.Relation(generation); wanted(state, r) && all.holdsErased(r, state) {
			return r
		}
	}
	return nil
}

func (all *Maintainers) holdsErased(r *journal.Relation, state *journal.State) bool {
	if !behindErasure(r, state) {
		return false
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	record := all.records[r.Generation()]
	return record == nil || record.emptiedIn != r.Progress().Round
}

// ShowsErased reports whether a relation is a view whose history, as the caller has it, may have something of an
// erased row. Whoever replays it must then look again after a while.
func (all *Maintainers) ShowsErased(r *journal.Relation) bool {
	if r.Kind != messages.View {
		return false
	}
	if all.followsErased(r.Generation(), all.env.Journal.State()) {
		return true
	}
	now := all.env.Journal.State().Relation(r.Generation())
	return now != nil && now.Erased != r.Erased
}

// followsErased reports whether a view holds erased rows, or reads one that does.
func (all *Maintainers) followsErased(generation uint64, state *journal.State) bool {
	r := state.Relation(generation)
	if r == nil || r.Kind != messages.View {
		return false
	}
	return all.holdsErased(r, state) ||
		slices.ContainsFunc(r.Derived.Sources, func(source uint64) bool { return all.followsErased(source, state) })
}

// mustEmpty reports whether the view holds erased rows, and cannot be built without them.
func (m *maintainer) mustEmpty(own *journal.Relation) bool {
	return m.all.holdsErased(own, m.env.Journal.State()) && m.all.StallOf(m.generation) != "" &&
		!m.resting && m.env.Journal.Stopped() == nil
}

// empty gives up the work in hand, and erases all that the view has stored.
func (m *maintainer) empty() {
	m.env.Reach("stalled view emptied by an erasure")
	m.startOver()
	if !m.env.Hold() {
		return
	}
	defer m.env.Release()
	now := m.env.Journal.Pin()
	defer now.Unpin()
	own, erase := now.Relation(m.generation), new(op.Erase)
	if own == nil {
		return
	}
	for _, r := range []*journal.Relation{own, now.Relation(own.Derived.Target)} {
		if _, err := eraseAllBut(erase, now, r, timeline.Numbers{}); err != nil {
			m.retryLater(own, err)
			return
		}
	}
	p := &pass{submitted: true}
	m.pass = p
	m.all.submitErasure(own, timeline.Numbers{}, erase, func(err error) {
		if err != nil {
			m.self.Send(committed{p, messages.ErrUnavailable.Errorf("%v", err)})
			return
		}
		m.all.noteEmptied(own)
		m.self.Send(committed{pass: p})
		m.all.CatalogChanged() // the views that read this one are stalled too, and so watch nothing
	})
}

func (all *Maintainers) noteEmptied(own *journal.Relation) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if r := all.records[own.Generation()]; r != nil {
		r.emptiedIn = own.Progress().Round
	}
}

// eraseAllBut has an erasure take all that a relation has stored but for some changes, and reports whether it has
// needed a part for that.
func eraseAllBut(erase *op.Erase, state *journal.State, r *journal.Relation, kept timeline.Numbers) (bool, error) {
	var seqs []uint64
	note := func(_ []byte, seq uint64) {
		if !kept.Has(seq) {
			seqs = append(seqs, seq)
		}
	}
	err := read.EachStored(r, 0, func(run *extent.Run) error {
		for row := range run.Rows.Len() {
			note(nil, run.Seq(row))
		}
		return nil
	})
	if err == nil {
		err = read.EachResidue(r.Extents(), note)
	}
	part, needed := state.Erasure(r, timeline.NumbersOf(seqs...))
	if needed {
		erase.Parts = append(erase.Parts, part)
	}
	return needed, err
}

// submitErasing is submit for a view that is behind an erasure, and has been given its whole result.
func (o *viewOutput) submitErasing(progress catalog.Progress, done func(error)) error {
	o.all.env.Reach("view built afresh after an erasure")
	o.rows, o.states = table.NewViewRows(o.own.Entry), table.NewViewRows(o.groups.Entry)
	if err := o.rows.Become(o.result); err != nil {
		return err
	}
	o.noteTouched()
	o.saveGroups()
	advance := &op.Advance{Generation: o.own.Generation(), Progress: progress}
	erase := &op.Erase{Then: []op.Op{advance}}
	kept, err := o.renew(erase, advance, o.own, o.rows.Take())
	if err != nil {
		return err
	}
	if _, err := o.renew(erase, advance, o.groups, o.states.Take()); err != nil {
		return err
	}
	settle := o.giveUpFiles()
	o.all.submitErasure(o.own, kept, erase, func(err error) {
		settle(err)
		done(err)
	})
	return nil
}

// renew adds what leaves a relation with the rows of some inserts, and with no other in its history. It returns the
// numbers of the changes that stay.
func (o *viewOutput) renew(
	erase *op.Erase, advance *op.Advance, r *journal.Relation, inserts *messages.Batch,
) (kept timeline.Numbers, err error) {
	held, err := insertedRows(r)
	if err != nil {
		return kept, err
	}
	var staying []uint64
	var lacking []int
	for i := range inserts.Len() {
		_, row, _ := r.Version().SplitChange(rows.Encoded(inserts, i))
		if seqs := held[string(row)]; len(seqs) > 0 {
			staying, held[string(row)] = append(staying, seqs[0]), seqs[1:]
		} else {
			lacking = append(lacking, i)
		}
	}
	kept = timeline.NumbersOf(staying...)
	erases, err := eraseAllBut(erase, o.all.env.Journal.State(), r, kept)
	if err != nil || len(lacking) == 0 {
		return kept, err
	}
	added, err := o.appendOf(r, rows.Pick(inserts, lacking))
	if err != nil {
		return kept, err
	}
	if erases {
		added.First++ // the erasure takes a number
	}
	advance.Commits = append(advance.Commits, added)
	return kept, nil
}

// insertedRows returns the numbers of the current rows, by their values. It leaves out those that an update made,
// since that is stored with the row which it replaced.
func insertedRows(r *journal.Relation) (map[string][]uint64, error) {
	current, err := r.Table().Current()
	if err != nil {
		return nil, err
	}
	set := r.Extents()
	var updates []uint64
	err = set.Each(timeline.Span{From: set.Reclaimed + 1, Through: r.Head()}, func(run *extent.Run) error {
		if olds, _ := run.Olds(); olds != nil {
			updates = append(updates, olds.Seqs...)
		}
		return nil
	})
	inserted := map[string][]uint64{}
	current.Ascend("", func(_ string, row table.Row) bool {
		if _, updated := slices.BinarySearch(updates, row.Seq); !updated {
			values := string(row.As(r.Version()))
			inserted[values] = append(inserted[values], row.Seq)
		}
		return true
	})
	return inserted, err
}
