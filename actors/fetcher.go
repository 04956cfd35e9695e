package actors

import (
	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// fetch asks what storage holds for a parked write, and carries the answer back.
type fetch struct {
	write      *write // for the stream alone to touch
	asker      *sequencer
	replyTo    *ref
	name       string
	keys       []string
	ids        []identity.ID
	needsState bool
	plan       func(*journal.Relation) error

	last  []uint64 // of each of keys
	held  map[identity.ID]bool
	state *table.Rows
	err   error
}

func newFetch(w *write, s *stream) *fetch {
	f := &fetch{write: w, asker: s.sequencer, replyTo: s.self, name: w.name, plan: w.plan, needsState: w.needsState}
	for _, condition := range w.ifKeys {
		f.keys = append(f.keys, condition.key)
	}
	if w.skip {
		f.ids = w.ids
	}
	return f
}

// fetcher is the actor that reads storage for a stream, so that the stream need not.
type fetcher struct {
	store      *Store
	self       *ref
	generation uint64
}

func (*fetcher) start() {}

func (a *fetcher) receive(message any) {
	switch m := message.(type) {
	case *fetch:
		m.err = a.lookUp(m)
		m.replyTo.send(m)
	case quit:
		a.self.stop()
	}
}

func (a *fetcher) lookUp(f *fetch) (err error) {
	if !a.store.holdEvenIfClosing() { // the write was answered by a stream that restarted
		return errClosed()
	}
	defer a.store.release()
	state := a.store.journal.Pin()
	defer state.Unpin()
	relation := state.Relation(a.generation)
	switch stopped := a.store.journal.Stopped(); {
	case stopped != nil:
		return stopped
	case relation == nil:
		return catalog.ErrDropped(f.name)
	case f.plan != nil:
		return f.plan(relation)
	}
	f.last = make([]uint64, len(f.keys))
	for i, key := range f.keys {
		if f.last[i], err = read.LastSeq(relation.Extents(), key); err != nil {
			return err
		}
	}
	if f.needsState {
		if f.state, err = relation.Table().RowsAt(relation.Head()); err != nil {
			return err
		}
	}
	if len(f.ids) > 0 {
		f.held, err = read.Holds(relation.Extents(), f.ids)
	}
	return err
}

func (a *fetcher) abandon(message any) {
	switch m := message.(type) {
	case *fetch:
		m.replyTo.send(&fetch{write: m.write, asker: m.asker, err: messages.ErrUnavailable.Errorf(
			"looking up the write's keys failed: nothing was written, so send it again")})
	case quit:
		a.self.stop()
	}
}
