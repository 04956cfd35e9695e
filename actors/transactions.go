package actors

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/messages"
)

// expiryChecks is how many times in its longest life an open transaction is looked at. One timer serves them all,
// and counting its ticks is proof against a clock that jumps.
const expiryChecks = 20

// transactions is those that are open.
type transactions struct {
	env *run.Env

	mu      sync.Mutex
	open    map[uint64]*transaction // by the serial of their call
	ticks   int
	ticking bool

	committed, conflicts atomic.Uint64
}

// transaction is one that is open.
type transaction struct {
	*commit.Open
	call  *run.Call // that began it, and lasts as long as it does
	began int       // a count of ticks
	// refusal is set while it is being rolled back. It stays among the open ones until its call has failed, so that
	// its requests are told why either way. The mutex of those guards this.
	refusal error
}

func (ts *transactions) begin(c *run.Call, streams *commit.Streams) error {
	if err := c.Track(); err != nil {
		return err
	}
	before := ts.env.Journal.State() // no later than the transaction's own
	open, moment := streams.Begin()
	c.KeepsGuarded(before)
	t := &transaction{Open: open, call: c}
	ts.mu.Lock()
	ts.open[c.Serial()], t.began = t, ts.ticks
	mustTick := !ts.ticking
	ts.ticking = true
	ts.mu.Unlock()
	rollBackIfEnded := func() {
		if cause := c.Ended(); cause != nil {
			ts.rollBack(t, cause)
		}
	}
	defer rollBackIfEnded()
	defer c.OnWake(rollBackIfEnded)
	defer c.Reply(&messages.SnapshotOpened{ID: c.ID, Snapshot: c.Serial(), Moment: moment.Time()})
	if mustTick {
		ts.tickLater()
	}
	return nil
}

// find returns the transaction that has a number, or nil.
func (ts *transactions) find(number uint64) *transaction {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return ts.open[number]
}

// take is find for the one who will commit it.
func (ts *transactions) take(number uint64) (*transaction, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.open[number]
	if t == nil {
		return nil, commit.ErrEnded
	}
	if t.refusal != nil {
		return nil, t.refusal
	}
	delete(ts.open, number)
	return t, nil
}

// rollBack ends a transaction and fails its call, unless it has been taken.
func (ts *transactions) rollBack(t *transaction, cause error) {
	number, refusal := t.call.Serial(), error(commit.ErrEnded)
	if coded, ok := errors.AsType[*messages.Error](cause); ok && coded.Rerun {
		refusal = cause
	}
	ts.mu.Lock()
	first := ts.open[number] == t && t.refusal == nil
	if first {
		t.refusal = refusal
	}
	ts.mu.Unlock()
	if first {
		defer ts.forget(number)
		defer t.call.Fail(cause)
		t.End(refusal)
	}
}

func (ts *transactions) forget(number uint64) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	delete(ts.open, number)
}

func (ts *transactions) count() (open int) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.open {
		if t.refusal == nil {
			open++
		}
	}
	return open
}

// ended counts the outcome of a commit.
func (ts *transactions) ended(err error) {
	if err == nil {
		ts.committed.Add(1)
	} else if errors.Is(err, messages.ErrConflict) {
		ts.conflicts.Add(1)
	}
}

func (ts *transactions) tickLater() {
	ts.env.Clock.AfterFunc(ts.env.Limits.TransactionTime/expiryChecks, ts.tick)
}

func (ts *transactions) tick() {
	ts.mu.Lock()
	ts.ticks++
	var expired []*run.Call
	for _, number := range slices.Sorted(maps.Keys(ts.open)) {
		if t := ts.open[number]; ts.ticks-t.began > expiryChecks {
			expired = append(expired, t.call)
		}
	}
	again := len(ts.open) > 0
	ts.ticking = again
	ts.mu.Unlock()
	if again {
		ts.tickLater()
	}
	for _, c := range expired {
		c.End(messages.ErrTooLarge.Errorf(
			"the transaction was open for longer than the limit of %v, and is rolled back",
			ts.env.Limits.TransactionTime))
	}
}

// transact stores some writes at one moment, after those of an open transaction if it names one.
func (s *Store) transact(ctx context.Context, c *run.Call, r *messages.Transact) error {
	t := s.streams.NewTransaction(c)
	t.OnEnd(s.transactions.ended)
	if r.Transaction != 0 {
		open, err := s.transactions.take(r.Transaction)
		if err != nil {
			return err
		}
		err = open.Commit(t, r.Writes)
		open.call.Finish(&messages.Done{ID: open.call.ID})
		if err != nil {
			s.transactions.ended(err)
			return err
		}
	}
	var acks []messages.Ack
	for _, w := range r.Writes {
		switch w := w.(type) {
		case *messages.Append:
		case *messages.Ack:
			if w == nil {
				return errNilWrite
			}
			acks = append(acks, *w)
		default:
			return errNilWrite
		}
	}
	if err := t.Add(r.Writes...); err != nil {
		return err
	}
	if err := t.Admit(ctx); err != nil {
		return err
	}
	defer t.Send() // even after a panic, since only its end releases what it has claimed
	for i := range acks {
		s.ackWithin(t, &acks[i])
	}
	return nil
}

var errNilWrite = messages.ErrInvalid.Errorf("one of the transaction's writes is nil")

// serveWithin serves a read or a statement of an open transaction. Beginning one waits for no view or
// transform, as that would slow every writer. So a read waits for those that it names, if they are behind.
func (s *Store) serveWithin(
	ctx context.Context, c *run.Call, t *transaction, request messages.Request, traits call.Traits,
) (err error) {
	c.Within = t
	if c.State, err = t.Pin(); err != nil {
		return err
	}
	if len(c.State.Maintained()) == 0 || traits.Relation == nil && traits.SQL == nil {
		return s.dispatch(ctx, c, request)
	}
	wanted := s.wantedBy(traits)
	behind := s.maintainers.Behind(c.State, wanted)
	if t.IsFresh(behind) {
		return s.dispatch(ctx, c, request)
	}
	kept, began := copyOfRead(request), c.State
	c.State = nil
	defer began.Unpin()
	return s.maintainers.AfterCut(c, wanted, func() (err error) {
		cut := c.State
		c.State = nil
		defer cut.Unpin()
		if err := t.Refresh(cut, behind); err != nil {
			return err
		}
		if c.State, err = t.Pin(); err != nil {
			return err
		}
		return s.dispatch(ctx, c, kept)
	})
}

// appendWithin makes a write of an open transaction.
func (s *Store) appendWithin(c *run.Call, r *messages.Append) error {
	t := s.transactions.find(r.Transaction)
	if t == nil {
		return commit.ErrEnded
	}
	return t.Append(c, r)
}
