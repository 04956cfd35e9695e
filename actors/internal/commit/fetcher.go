package commit

import (
	"sync/atomic"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// fetch asks what storage holds for a parked write, and carries the answer back.
type fetch struct {
	write   *write // for the stream alone to touch
	asker   *sequencer
	replyTo *run.Ref
	name    string

	keys      []string
	ids       []identity.ID
	values    *read.Values
	needsRows bool

	lastSeqs  []uint64 // of each of keys
	storedIDs map[identity.ID]bool
	holders   map[read.Value]uint64
	rows      *table.Rows
	err       error
}

func newFetch(w *write) *fetch {
	f := &fetch{write: w, name: w.name, values: w.unique.values, needsRows: w.lookup.needsRows}
	for _, condition := range w.conditions.keys {
		f.keys = append(f.keys, condition.key)
	}
	if w.skip != nil {
		f.ids = w.skip.ids
	}
	return f
}

func (f *fetch) lookUp(stored *journal.Relation) (err error) {
	f.lastSeqs = make([]uint64, len(f.keys))
	for i, key := range f.keys {
		if f.lastSeqs[i], err = read.LastSeq(stored.Extents(), key); err != nil {
			return err
		}
	}
	if f.needsRows {
		if f.rows, err = stored.Table().RowsAt(stored.Head()); err != nil {
			return err
		}
		f.rows.Index(stored.Entry)
	}
	if f.holders, err = f.values.Holders(stored.Extents()); err != nil {
		return err
	}
	if len(f.ids) > 0 {
		f.storedIDs, err = read.Holds(stored.Extents(), f.ids)
	}
	return err
}

// giveResults tells the write what storage holds of its keys, identities and unique values.
func (f *fetch) giveResults() {
	f.write.unique.stored = f.holders
	if f.write.skip != nil {
		f.write.skip.stored = f.storedIDs
	}
	for i, seq := range f.lastSeqs {
		f.write.conditions.keys[i].stored = seq
	}
}

// decision asks that an exclusive change be decided, and carries the outcome back.
type decision struct {
	of      *exclusive
	replyTo *run.Ref
	err     error
}

// fetcher is the actor that reads storage for a stream, so that the stream need not.
type fetcher struct {
	env        *run.Env
	self       *run.Ref
	generation uint64
}

func (s *Streams) spawnFetcher(generation uint64, _ *atomic.Bool) *run.Ref {
	return s.env.Spawn("fetcher", func(self *run.Ref, _ bool) run.Behavior {
		return &fetcher{env: s.env, self: self, generation: generation}
	})
}

func (*fetcher) Start() {}

func (a *fetcher) Receive(message any) {
	switch m := message.(type) {
	case *fetch:
		m.err = a.withStored(m.name, m.lookUp)
		m.replyTo.Send(m)
	case *verification:
		err := a.withStored(m.name, func(*journal.Relation) error { return m.checks.testSlow() })
		m.replyTo.Send(verified{m, err})
	case *decision:
		m.err = a.withStored(m.of.name, func(stored *journal.Relation) error {
			return m.of.change.decide(stored, &m.of.Submission)
		})
		m.replyTo.Send(m)
	case run.Quit:
		a.self.Stop()
	}
}

func (a *fetcher) withStored(name string, do func(*journal.Relation) error) error {
	if !a.env.HoldEvenIfClosing() { // the write was answered by a stream that restarted
		return run.ErrClosed()
	}
	defer a.env.Release()
	state := a.env.Journal.Pin()
	defer state.Unpin()
	if err := a.env.Journal.Stopped(); err != nil {
		return err
	}
	stored := state.Relation(a.generation)
	if stored == nil {
		return catalog.ErrDropped(name)
	}
	return do(stored)
}

func (a *fetcher) Abandon(message any) {
	err := messages.ErrUnavailable.Errorf("looking up the write's keys failed: nothing was written, so send it again")
	switch m := message.(type) {
	case *fetch:
		m.replyTo.Send(&fetch{write: m.write, asker: m.asker, err: err})
	case *verification:
		m.replyTo.Send(verified{m, err})
	case *decision:
		m.replyTo.Send(&decision{of: m.of, err: err})
	case run.Quit:
		a.self.Stop()
	}
}
