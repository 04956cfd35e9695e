package actors

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// reads serves the requests that need only a state of the store. Those that read storage get a reader actor.
type reads struct {
	env      *run.Env
	describe func(*journal.State, *journal.Relation) messages.Relation

	mu        sync.Mutex
	snapshots map[uint64]*journal.State // by the serial of their call
}

// copyOfRead returns a copy of a read that has to wait, as its sender may use its own again.
func copyOfRead(request messages.Request) messages.Request {
	switch r := request.(type) {
	case *messages.Scan:
		kept := *r
		kept.Columns, kept.Keys, kept.Filters = slices.Clone(r.Columns), slices.Clone(r.Keys), slices.Clone(r.Filters)
		return &kept
	case *messages.Get:
		kept := *r
		kept.Match = maps.Clone(r.Match)
		return &kept
	case *messages.ReadLastSeq:
		return new(*r)
	case *messages.Query:
		kept := *r
		kept.Params = slices.Clone(r.Params)
		return &kept
	}
	return request // nothing of it is read later
}

// stateOf returns the moment that a read sees, pinned until its call ends. It is taken before
// the send returns, so it includes every commit that was acknowledged before the read began.
func (rs *reads) stateOf(c *run.Call, snapshot uint64) (*journal.State, error) {
	if c.State != nil || snapshot == 0 {
		return c.PinNow(), nil
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	c.State = rs.snapshots[snapshot]
	if c.State == nil {
		return nil, messages.ErrClosed.Errorf("the snapshot or the transaction is closed, or an erasure has ended it")
	}
	c.State.PinAgain()
	return c.State, nil
}

func (rs *reads) find(c *run.Call, snapshot uint64, target messages.Target) (*journal.Relation, error) {
	state, err := rs.stateOf(c, snapshot)
	if err != nil {
		return nil, err
	}
	return state.Find(target)
}

func (rs *reads) openSnapshot(c *run.Call) error {
	if err := c.Track(); err != nil {
		return err
	}
	state := c.PinNow()
	rs.mu.Lock()
	rs.snapshots[c.Serial()] = state
	rs.mu.Unlock()
	c.Reply(&messages.SnapshotOpened{ID: c.ID, Snapshot: c.Serial(), Moment: state.Moment().Time()})
	closeIfEnded := func() {
		if cause := c.Ended(); cause != nil {
			rs.mu.Lock()
			delete(rs.snapshots, c.Serial())
			rs.mu.Unlock()
			c.Fail(cause)
		}
	}
	c.OnWake(closeIfEnded)
	c.Keeps(state)
	closeIfEnded()
	return nil
}

func (rs *reads) openSnapshots() int {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return len(rs.snapshots)
}

func (rs *reads) describeOne(c *run.Call, r *messages.Describe) error {
	state, err := rs.stateOf(c, r.Snapshot)
	if err != nil {
		return err
	}
	relation, err := state.Lookup(r.Relation)
	if err != nil {
		return err
	}
	described := rs.describe(state, relation)
	if !relation.NameOnly() {
		if _, err := c.Own(relation, new(read.Selector)); err != nil { // any commit would change the description
			return err
		}
	}
	for i := 0; r.Files && i < described.Segments; i++ {
		described.Files = append(described.Files, state.Location(relation.Extents().Segments()[i]))
	}
	c.Finish(&messages.Described{ID: c.ID, Relation: described})
	return nil
}

func (rs *reads) list(c *run.Call, r *messages.List) error {
	state, err := rs.stateOf(c, r.Snapshot)
	if err != nil {
		return err
	}
	if t, within := c.Within.(*transaction); within {
		if err := t.ReadDescriptions(state); err != nil {
			return err
		}
	}
	listed := &messages.Listed{ID: c.ID}
	for relation := range state.Listed() {
		listed.Relations = append(listed.Relations, rs.describe(state, relation))
	}
	c.Finish(listed)
	return nil
}

func (rs *reads) mark(c *run.Call, r *messages.ReadMark) error {
	relation, err := rs.find(c, 0, r.Relation)
	if err != nil {
		return err
	}
	mark := relation.Mark(r.Producer)
	last, _ := mark.Find(mark.Counter())
	c.Finish(&messages.Marked{ID: c.ID, Counter: last.Counter, Receipt: last.Receipt(relation.Cursors())})
	return nil
}

func (rs *reads) lastSeq(c *run.Call, r *messages.ReadLastSeq) error {
	relation, err := rs.find(c, r.Snapshot, r.Relation)
	if err != nil {
		return err
	}
	key, err := relation.EncodeKey(r.Key)
	if err != nil {
		return err
	}
	own, err := c.Own(relation, read.KeySelector(relation.Entry, key))
	if err != nil {
		return err
	}
	return c.Read(func(context.Context) (run.Output, error) {
		seq, err := read.LastSeq(relation.Extents(), key)
		seq = max(seq, own.LastSeq(key))
		return run.Output{Last: &messages.LastSeq{ID: c.ID, Seq: seq}}, err
	})
}
