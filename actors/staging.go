package actors

import (
	"math"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/compact"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// staging gathers the rows of a write that has no limit. A small one ends as an ordinary
// commit. A large one goes to segments as it comes. A table's changes are not known yet, so its rows go to a spool.
type staging struct {
	store    *Store
	relation *journal.Relation // as it was at the start
	blank    bool              // the relation is to be created with the write
	write    *write
	builder  *messages.Builder
	staged   int // rows that have left the builder
}

func (s *Store) newStaging(relation *journal.Relation, w *write) *staging {
	return &staging{store: s, relation: relation, write: w, builder: messages.NewBuilder(w.version.Schema, messages.Limits{Row: s.Limits.Row, Commit: math.MaxInt32})}
}

// add takes more rows, with no I/O, and reports whether it is time to flush.
func (g *staging) add(rows messages.Rows) (bool, error) {
	if rows == nil {
		return false, nil
	}
	if err := rows.AppendTo(g.builder); err != nil {
		refusal := *messages.ErrInvalid.Wrap(err)
		if refusal.Row > 0 {
			refusal.Row += g.staged
		}
		return false, &refusal
	}
	return int64(g.builder.Size()) > g.store.bulkAbove(), nil
}

// withStored calls do with the relation as it is now.
func (g *staging) withStored(do func(*journal.Relation) error) error {
	if g.blank {
		return do(g.relation)
	}
	state := g.store.journal.Pin()
	defer state.Unpin()
	if stored := state.Relation(g.relation.Generation()); stored != nil {
		return do(stored)
	}
	return catalog.ErrDropped(g.relation.Name)
}

func (g *staging) flush() error {
	w, rows := g.write, g.builder.Batch()
	if int64(len(rows.Bytes())) > g.store.bulkAbove() { // so there is likely as much to come
		g.builder.Grow(rows.Len(), len(rows.Bytes()))
	}
	g.staged += rows.Len()
	w.digest(rows)
	if w.edit != nil {
		if w.edit.spool == nil {
			w.edit.spool = g.relation.Extents().Files.NewSpool(w.version.Schema, g.store.Tuning.Sizes)
		}
		return w.edit.spool.Add(rows)
	}
	if w.bulk == nil {
		w.bulk, w.skip = compact.NewBulk(g.relation.Extents(), g.store.Tuning.Sizes, w.skip), false
	}
	return g.withStored(func(stored *journal.Relation) error { return w.bulk.Add(rows, stored.Extents()) })
}

// finish does all that can be done before the relation's other writers are held up.
func (g *staging) finish() error {
	w, store := g.write, g.store
	if g.staged == 0 {
		w.setRows(g.builder.Batch())
		return nil
	}
	if err := g.flush(); err != nil {
		return err
	}
	if w.edit != nil && g.blank {
		w.decided = true
		return store.planBulk(w, g.relation)
	}
	w.plan = func(stored *journal.Relation) error { return store.planBulk(w, stored) }
	if w.edit != nil {
		return nil
	}
	if err := w.bulk.Finish(); err != nil {
		return err
	}
	store.reached("bulk commit")
	if w.commit.Claim.Producer == "" { // else it may be a repeat, which no migration should refuse
		if err := g.withStored(func(stored *journal.Relation) error { return store.updateBulk(w, stored) }); err != nil {
			return err
		}
	}
	w.setFiles(store.Limits.Commit)
	return nil
}

func (g *staging) discard() { g.write.discard(false) }

func (s *Store) updateBulk(w *write, stored *journal.Relation) error {
	rewritten, err := w.bulk.Update(stored.Extents())
	if rewritten {
		s.reached("bulk commit written again")
	}
	return err
}

// planBulk decides a bulk commit, with its stream held.
func (s *Store) planBulk(w *write, stored *journal.Relation) (err error) {
	defer w.discard(true) // only the spool, even if a stream that has restarted no longer holds the write
	for i := range w.ifKeys {
		if w.ifKeys[i].stored, err = read.LastSeq(stored.Extents(), w.ifKeys[i].key); err != nil {
			return err
		}
	}
	q := newSequencer(stored.Head(), 0, s.reached)
	if repeat, err := q.check(w, stored); repeat || err != nil {
		return err
	}
	if w.edit != nil {
		err = s.planEdit(w, stored)
	} else if err = s.updateBulk(w, stored); err == nil {
		w.setFiles(s.Limits.Commit)
	}
	if err == nil {
		q.number(w, stored)
	}
	return err
}
