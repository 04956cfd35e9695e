package actors

import (
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/compact"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// submission is an op on its way to the disk. One with no op is a barrier, which is
// settled once all before it are.
type submission struct {
	op    op.Op
	edits []table.Edit // the rows of the tables that op writes, as they are after it
	bytes int
	owner *ref
	// done, if set, is called by the committer in place of telling an owner. It must not block.
	done   func(journal.Result, error)
	urgent bool // it is the sealer's, and goes before writes, which may be waiting for it

	ticket   op.Ticket
	accepted time.Time // of a commit, while the store is observed

	// Set by the committer, and read by the owner once it is told.
	place  int // of op in its entry
	result journal.Result
	err    error
}

// submit hands the committer an op that needs no order among a stream's writes, unless the store has closed.
func (s *Store) submit(op op.Op, done func(journal.Result, error), edits ...table.Edit) bool {
	if !s.holdEvenIfClosing() {
		return false
	}
	s.committer.send(&submission{op: op, edits: edits, done: func(result journal.Result, err error) {
		defer s.release()
		done(result, err)
	}})
	return true
}

// submitFor is submit on behalf of a call, which it answers.
func (s *Store) submitFor(c *call, op op.Op, answer func(journal.Result) messages.Reply) {
	s.submit(op, func(result journal.Result, err error) {
		if err != nil {
			c.fail(err)
		} else {
			c.finish(answer(result))
		}
	})
}

// settled tells an owner, in order, of submissions that are durable or have failed.
type settled []*submission

// flush is sent by the committer to itself. Whatever was in its mailbox by then comes
// first and joins the group, which is how commits are grouped with no timer.
type flush struct{}

// answered is sent by the committer to itself with the size of a group, before that is settled. So it comes
// after what arrived during the commit, and before any writer that comes back.
type answered int

// committer is the one actor that writes the journal.
type committer struct {
	store    *Store
	self     *ref
	queue    []*submission
	flushing bool // a flush is in the mailbox

	expected int // the last group, and what arrived during it
	gathered int // the queue's length when it last grew
	idle     int // yields since then

	group   []*submission // taken from the queue, and not yet settled
	applied bool          // group has its results
	ops     []op.Op
	edits   []journal.Edited
	dropped []*journal.Relation // by the group

	latencies []time.Duration
}

func (*committer) start() {}

func (c *committer) receive(message any) {
	switch m := message.(type) {
	case *submission:
		c.queue = append(c.queue, m)
		if m.urgent {
			c.queue = slices.Insert(c.queue[:len(c.queue)-1], 0, m)
		}
	case answered:
		c.expected = int(m) + len(c.queue)
	case flush:
		c.flushing = false
		if !c.gathering() {
			c.commit()
		}
	case quit:
		c.close()
		return
	}
	if !c.flushing && c.busy() {
		c.flushing = true
		c.self.send(flush{})
	}
}

// gathering reports whether to let more commits join the group. The writers that the last one
// answered are likely on their way back, and would otherwise split into groups that take turns at
// the disk. It only yields, and only while they keep coming, so a lone writer never waits.
func (c *committer) gathering() bool {
	c.idle++
	if len(c.queue) > c.gathered {
		c.gathered, c.idle = len(c.queue), 0
	}
	if len(c.queue) < min(c.expected, mostGathered) && c.idle < c.store.Tuning.GatherYields {
		runtime.Gosched()
		return true
	}
	c.gathered, c.idle = 0, 0
	return false
}

// mostGathered is a group so large that its sync no longer matters.
const mostGathered = 256

func (c *committer) busy() bool { return c.takes(0, c.throttled()) || c.store.journal.SweepDue() }

func (c *committer) takes(i int, throttled bool) bool {
	return i < len(c.queue) && (c.queue[i].urgent || !throttled)
}

// throttled reports whether writes must wait for the sealer, to keep the tails' memory bounded.
// Once sealing has failed, the writes that were numbered go on, and streams refuse new ones.
func (c *committer) throttled() bool {
	s := c.store
	return s.tailsFull() && s.nudges.failure.Load() == nil && s.journal.Stopped() == nil && !s.Closing()
}

// add puts a submission's operation in the entry that is being made.
func (c *committer) add(s *submission) {
	if s.op == nil {
		return
	}
	if len(c.ops) == 0 && !c.store.journal.State().InEpoch(c.store.Epoch) {
		c.ops = append(c.ops, &op.BeginEpoch{ID: c.store.Epoch})
	}
	s.place = len(c.ops)
	for _, edit := range s.edits {
		c.edits = append(c.edits, journal.Edited{Op: s.place, Edit: edit})
	}
	if s.ticket.Number != 0 {
		c.ops = append(c.ops, &op.Ticketed{Op: s.op, Ticket: s.ticket})
	} else {
		c.ops = append(c.ops, s.op)
	}
}

func (c *committer) commit() {
	n, throttled := 0, c.throttled()
	for bytes := 0; c.takes(n, throttled) && (n == 0 || bytes+c.queue[n].bytes <= c.store.Tuning.GroupBytes); n++ {
		bytes += c.queue[n].bytes
		c.add(c.queue[n])
	}
	c.group, c.queue, c.applied = c.queue[:n:n], c.queue[n:], false
	switch {
	case len(c.queue) == 0:
		c.queue = nil
	case throttled:
		c.store.reached("writes wait for the sealer")
	default:
		c.store.reached("group cut at its byte cap")
	}

	before := c.store.journal.State()
	var applied journal.Applied
	var err error
	if len(c.ops) > 0 {
		applied, err = c.store.Log.Append(op.Entry{Now: timeline.MomentOf(c.store.Clock.Now()), Ops: c.ops}, c.edits)
	} else {
		err = c.store.journal.Sweep()
	}
	if errors.Is(err, messages.ErrOutcomeUnknown) {
		c.store.Logger.Error("leat: storage failed, and the store has stopped writing", "error", err)
	}
	for _, s := range c.group {
		s.err = err
		if err == nil && s.op != nil {
			s.result = applied.Results[s.place]
			s.err = s.result.Refusal
		}
	}
	clear(c.edits)
	c.edits = c.edits[:0]
	clear(c.ops)
	c.ops, c.applied, c.dropped = c.ops[:0], true, applied.Dropped

	c.observe()
	c.self.send(answered(len(c.group)))
	c.store.relations.advanced(applied.Touched)
	c.settle()
	if applied.DerivedChanged {
		c.store.crew.muster()
	}
	c.tellSealer(before, applied)
}

// tellSealer goes by what was touched, as one op may write many relations: a view's groups, or the catalog.
func (c *committer) tellSealer(before *journal.State, applied journal.Applied) {
	s, state, due := c.store, c.store.journal.State(), applied.Reshaped
	refilled := func(r *journal.Relation) bool { // an empty one has no retention timer
		was := before.Relation(r.Generation())
		return r.First() <= r.Head() && (was == nil || was.Head() < r.First())
	}
	for _, generation := range applied.Touched {
		if r := state.Relation(generation); r != nil && (compact.Overgrown(r, s.Tuning.Sizes) || r.Retention > 0 && refilled(r)) {
			due = with(due, generation)
		}
	}
	if len(due) > 0 || state.TailWeight() >= s.Tuning.TailBytes {
		s.nudge(due...)
	}
}

// settle tells each owner of its part of the group. Doing so twice is harmless.
func (c *committer) settle() {
	if len(c.group) == 0 {
		return
	}
	for rest := c.group; len(rest) > 0; {
		s, n := rest[0], 1
		if done := s.done; s.owner != nil {
			for n < len(rest) && rest[n].owner == s.owner {
				n++
			}
			s.owner.send(settled(rest[:n:n]))
		} else if s.done = nil; done != nil {
			done(s.result, s.err)
		}
		rest = rest[n:]
	}
	for _, gone := range c.dropped {
		c.store.relations.remove(gone.Generation(), gone)
		c.store.ledgers.drop(gone)
	}
	c.group, c.dropped = nil, nil
}

// close runs once nothing holds the store open.
func (c *committer) close() {
	s := c.store
	for s.journal.MakeAllDue(); c.busy(); s.journal.MakeAllDue() {
		c.commit()
	}
	for _, generation := range s.relations.generations() {
		s.relations.remove(generation, nil)
	}
	s.catalog.stop()
	s.sealer.stop()
	for _, maintainer := range s.crew.refs(nil) {
		maintainer.stop()
	}
	c.self.stop()
	if s.SQL != nil {
		s.closeErr = s.SQL.Close()
	}
	s.closeErr = errors.Join(s.closeErr, s.journal.Close())
	s.workers.stop()
	close(s.closed)
}

// abandon stops the journal, as an I/O error would: what the committer held is in
// doubt, and streams have numbered later commits on top of it.
func (c *committer) abandon(message any) {
	s := c.store
	s.Log.Stop(errors.New("the committer panicked"))
	if !c.applied {
		for _, lost := range c.group {
			lost.err = messages.ErrOutcomeUnknown.Errorf("the committer failed during the commit, which may or may not be stored")
		}
	}
	c.settle()
	if m, ok := message.(*submission); ok && !slices.Contains(c.queue, m) {
		c.queue = append(c.queue, m)
	}
	c.group, c.queue, c.ops, c.edits = c.queue, nil, nil, nil
	for _, refused := range c.group {
		refused.err = s.journal.Stopped()
	}
	c.settle()
	for _, generation := range s.relations.generations() {
		s.relations.toRouter(generation, advance{})
	}
	s.nudge()
	s.crew.muster()
	if _, closing := message.(quit); closing {
		c.close()
	}
}
