// Package commit is the path of every change, from a request to the disk.
//
//	writer ─► stream ─► committer ─► one entry of the log for all that is waiting
//	            ▲           │
//	            └─ Settled ◄┘
//
// Each relation has a stream, which orders and numbers its writes, and a fetcher, which reads storage so
// that the stream need not. One definer creates and drops relations, and one committer writes the log.
//
// Start with write.go, and follow a write through stream.go, sequencer.go and committer.go.
package commit

import (
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Submission is an op on its way to the disk. One with no op is a barrier, which is settled once all before it are.
type Submission struct {
	Op     op.Op
	Owner  *run.Ref // is sent [Settled]
	Urgent bool     // it is the sealer's, and goes before writes, which may be waiting for it

	// The committer sets these, and the owner reads them once it is told.
	Result journal.Result
	Err    error

	edits    []table.Edit  // the rows of the tables that Op writes, as they are after it
	within   []*Submission // of a transaction, the parts that their streams are waiting to hear of
	bytes    int
	ticket   op.Ticket
	trace    string                      // the traceparent of its request
	accepted time.Time                   // of a commit, if the store is timed
	done     func(journal.Result, error) // if set, it is called in place of telling an owner
	place    int                         // of Op in its entry
	leftOut  error                       // why it is in no entry
	turns    []*run.Call                 // of an erasure, its turns in the other streams
	reloads  uint64                      // see [Committer.Reload]
}

// Settled tells an owner, in order, of submissions that are durable or have failed.
type Settled []*Submission

// Sweeper deletes the stored records that no state needs any more.
type Sweeper interface {
	SweepDue() bool
	Sweep() error
	MakeAllDue()
	Scrub() (done bool, err error)
	Wasteful() bool
}

// Room says whether memory can take more rows.
type Room interface {
	// MustWait reports whether writes that have been numbered must wait. The committer is woken when they need not.
	MustWait() bool
	// CheckRoom refuses a new write for which there is no room, and will be none.
	CheckRoom() error
}

// Listener is told, on the committer's goroutine, what has become of the store. It must not block.
type Listener interface {
	// Published comes first after each entry, before its writers are answered.
	Published(touched []uint64)
	Dropped(gone *journal.Relation)
	// Committed comes last after each entry.
	Committed(before *journal.State, applied journal.Applied)
	// Stopped says that the committer has panicked, and that some of the calls above may have been missed.
	Stopped()
	// Drained says that the store is closing, and that nothing more will be written.
	Drained()
}

// Storage is what a committer writes to.
type Storage struct {
	Log     journal.Log
	Sweeper Sweeper
	Shared  SharedLog // if set, it takes the place of both
	Epoch   uint64    // random; it names what this opening of the store writes
	// Spread is set with Shared. It calls done, from any goroutine, once a majority has an op's files, or never will.
	Spread func(o op.Op, done func())
}

// Committer leads to the one actor that writes the log. Its methods are safe for any goroutine, and do not block.
type Committer struct {
	env      *run.Env
	storage  Storage
	room     Room
	listener Listener
	actor    *run.Ref
	timings  timings
	// latestTime is the latest moment that a default has been given.
	latestTime atomic.Int64
}

// NewCommitter returns a committer that takes nothing until it is started.
func NewCommitter(env *run.Env, storage Storage) *Committer {
	if storage.Shared != nil {
		storage.Sweeper = noSweeper{}
	}
	return &Committer{timings: newTimings(), env: env, storage: storage}
}

// Start starts the actor.
func (c *Committer) Start(room Room, listener Listener) {
	c.room, c.listener = room, listener
	c.actor = c.env.Spawn("committer", func(self *run.Ref, _ bool) run.Behavior {
		return &committer{Committer: c, self: self}
	})
}

// Send hands over a submission that has an owner.
func (c *Committer) Send(s *Submission) { c.actor.Send(s) }

// Submit hands over an op that needs no order among a stream's writes. done, which must not block, is given
// the outcome. If the store has closed, it reports false and done is not called.
func (c *Committer) Submit(o op.Op, done func(journal.Result, error), edits ...table.Edit) bool {
	if !c.env.HoldEvenIfClosing() {
		return false
	}
	c.Send(&Submission{Op: o, edits: edits, done: func(result journal.Result, err error) {
		defer c.env.Release()
		done(result, err)
	}})
	return true
}

// SubmitFor is Submit on behalf of an open call, which it answers.
func (c *Committer) SubmitFor(open *run.Call, o op.Op, answer func(journal.Result) messages.Reply) {
	c.Submit(o, func(result journal.Result, err error) {
		if err != nil {
			open.Fail(err)
		} else {
			open.Finish(answer(result))
		}
	})
}

// Wake has it look again at the writes that are waiting for room, and at what there is to sweep.
func (c *Committer) Wake() { c.actor.Wake() }

// Drain has it write what is left and stop. Nothing may be holding the store open.
func (c *Committer) Drain() { c.actor.Send(run.Quit{}) }

// The committer sends these to itself.
type (
	// flush begins a commit. Whatever was in the mailbox by then comes first and joins the group,
	// which is how commits are grouped with no timer.
	flush struct{}
	// answered carries the last group's size. It is queued before that group's writers are answered, so
	// none of them is counted both there and in the queue.
	answered int
)

// mostGathered is a group so large that its sync no longer matters.
const mostGathered = 256

// committer is one life of the actor.
type committer struct {
	*Committer
	self     *run.Ref
	queue    []*Submission
	flushing bool // a flush is in the mailbox

	expected int // the size of the last group, and of what arrived during it
	gathered int // the queue's length when it last grew
	yields   int // since then

	group   []*Submission // taken from the queue, and not yet settled
	applied bool          // group has its results
	ops     []op.Op
	edits   []journal.Edited
	dropped []*journal.Relation // by the group

	proposed *proposal // the group's entry, while a cluster decides on it
	waiters  []*waiter // see spread.go
	quitting bool      // it drains once that is decided
	linger   linger

	scrubs    scrubs
	outOfStep map[uint64]bool // see outofstep.go
}

func (*committer) Start() {}

func (c *committer) Receive(message any) {
	switch m := message.(type) {
	case *Submission:
		c.accept(m)
	case *waiter:
		c.spread(m)
	case scrubMessage:
		m.handle(c)
	case answered:
		c.expected = int(m) + len(c.queue)
		c.beginLingering()
	case flush:
		c.flushing = false
		if c.proposed == nil && !c.lingers() && !c.gathering() {
			c.commit()
		}
	case *proposal:
		c.decided(m)
	case lingered:
		c.endLingering(m)
	case run.Quit:
		c.quitting = true
	}
	if c.quitting {
		c.drain()
	} else if !c.flushing && c.busy() && !c.lingers() {
		c.flushing = true
		c.self.Send(flush{})
	}
}

// gathering reports whether to let more commits join the group. The writers that the last one
// answered are likely on their way back, and would otherwise split into groups that take turns at
// the disk. It only yields, and only while they keep coming, so a lone writer never waits.
func (c *committer) gathering() bool {
	c.yields++
	if len(c.queue) > c.gathered {
		c.gathered, c.yields = len(c.queue), 0
	}
	if len(c.queue) < min(c.expected, mostGathered) && c.yields < c.env.Tuning.GatherYields {
		runtime.Gosched()
		return true
	}
	c.gathered, c.yields = 0, 0
	return false
}

func (c *committer) busy() bool {
	return c.proposed == nil && (c.mayTake(0, c.room.MustWait()) || c.storage.Sweeper.SweepDue())
}

func (c *committer) mayTake(i int, writesWait bool) bool {
	return i < len(c.queue) && (c.queue[i].Urgent || !writesWait)
}

// commit makes one entry of what is waiting, appends it to the log, and tells everyone.
func (c *committer) commit() {
	c.takeGroup()
	before := c.env.Journal.State()
	if c.storage.Shared != nil && len(c.ops) > 0 {
		c.propose(before)
	} else {
		c.announce(before, c.store())
	}
}

// announce tells everyone of a group that has its outcomes.
func (c *committer) announce(before *journal.State, applied journal.Applied) {
	c.timings.observe(c.group, &c.env.Runtime)
	c.self.Send(answered(len(c.group)))
	c.listener.Published(applied.Touched)
	c.settle()
	c.listener.Committed(before, applied)
	c.planScrub(len(applied.Dropped) > 0)
}

func (c *committer) takeGroup() {
	writesWait := c.room.MustWait()
	n, bytes := 0, 0
	for ; c.mayTake(n, writesWait); n++ {
		bytes += c.queue[n].bytes
		if n > 0 && bytes > c.env.Tuning.GroupBytes {
			break
		}
		c.add(c.queue[n])
	}
	c.group, c.queue, c.applied = c.queue[:n:n], c.queue[n:], false
	switch {
	case len(c.queue) == 0:
		c.queue = nil
	case writesWait:
		c.env.Reach("writes wait for the sealer")
	default:
		c.env.Reach("group cut at its byte cap")
	}
}

// add puts a submission's op in the entry that is being made.
func (c *committer) add(s *Submission) {
	s.leftOut = s.checkTurns()
	if len(c.outOfStep) > 0 && c.isOutOfStep(s) {
		s.leftOut = errOutOfStep
	}
	if s.leftOut != nil || s.Op == nil {
		return
	}
	if len(c.ops) == 0 && !c.env.Journal.State().InEpoch(c.storage.Epoch) {
		c.ops = append(c.ops, &op.BeginEpoch{ID: c.storage.Epoch})
	}
	s.place = len(c.ops)
	for _, edit := range s.edits {
		c.edits = append(c.edits, journal.Edited{Op: s.place, Edit: edit})
	}
	if s.ticket.Number != 0 {
		c.ops = append(c.ops, &op.Ticketed{Op: s.Op, Ticket: s.ticket})
	} else {
		c.ops = append(c.ops, s.Op)
	}
}

// store appends the entry to the log, and gives each of the group its outcome. With no ops it only sweeps.
func (c *committer) store() (applied journal.Applied) {
	defer c.expectTraces()()
	var err error
	if len(c.ops) > 0 {
		applied, err = c.storage.Log.Append(c.entry(), c.edits)
	} else {
		err = c.storage.Sweeper.Sweep()
	}
	if errors.Is(err, messages.ErrOutcomeUnknown) {
		c.env.Report(run.Trouble{Kind: messages.ProblemStopped}, run.WithoutValues(err), run.CureStopped)
	}
	if errors.Is(err, disk.ErrFull) {
		c.env.Reach("entry refused by a full disk")
		c.env.ReportFull()
		c.scrubs.owed = true // which also takes up sweeping again
		c.noteRefused()
	}
	c.giveOutcomes(applied, err)
	return applied
}

func (c *committer) entry() op.Entry {
	return op.Entry{Now: max(timeline.MomentOf(c.env.Clock.Now()), timeline.Moment(c.latestTime.Load())), Ops: c.ops}
}

// expectTraces has readers of the group's commits wait for their traces, until added is called.
func (c *committer) expectTraces() (added func()) {
	if slices.ContainsFunc(c.group, func(s *Submission) bool { return s.trace != "" }) {
		return c.env.Traces.Expect(c.env.Journal.State().Moment())
	}
	return func() {}
}

func (c *committer) giveOutcomes(applied journal.Applied, err error) {
	for _, s := range c.group {
		s.Err = err
		if s.leftOut != nil {
			s.Err = s.leftOut
		} else if err == nil && s.Op != nil {
			s.Result = applied.Results[s.place]
			s.Err = s.Result.Refusal
			if s.trace != "" && s.Result.Moment != 0 {
				c.env.Traces.Add(s.Result.Moment, s.trace)
			}
		}
	}
	clear(c.edits)
	clear(c.ops)
	c.edits, c.ops = c.edits[:0], c.ops[:0]
	c.applied, c.dropped = true, applied.Dropped
}

// settle tells each owner of its part of the group. Doing so twice is harmless.
func (c *committer) settle() {
	for rest := c.group; len(rest) > 0; {
		s, n := rest[0], 1
		if s.Owner != nil {
			for n < len(rest) && rest[n].Owner == s.Owner {
				n++
			}
			s.Owner.Send(Settled(rest[:n:n]))
		} else if done := s.done; done != nil {
			s.settleParts()
			s.done = nil
			done(s.Result, s.Err)
		}
		rest = rest[n:]
	}
	for _, gone := range c.dropped {
		c.listener.Dropped(gone)
	}
	c.group, c.dropped = nil, nil
}

// settleParts tells a transaction's streams. Each is told once, since it reads what is set here.
func (s *Submission) settleParts() {
	for len(s.within) > 0 {
		told := s.within[:1:1]
		s.within, told[0].Err = s.within[1:], s.Err
		told[0].Owner.Send(Settled(told))
	}
}

func (c *committer) drain() {
	c.storage.Sweeper.MakeAllDue()
	for c.busy() {
		c.commit()
		c.storage.Sweeper.MakeAllDue()
	}
	if c.proposed != nil || len(c.waiters) > 0 {
		return
	}
	c.quitting = false
	c.scrubBeforeClosing()
	c.self.Stop()
	c.listener.Drained()
}

// Abandon stops the log, as an I/O error would: what the committer held is in doubt, and streams have
// numbered later commits on top of it.
func (c *committer) Abandon(message any) {
	stopped := c.stopLog(errors.New("the committer panicked"))
	if !c.applied {
		for _, lost := range c.group {
			lost.Err = messages.ErrOutcomeUnknown.Errorf(
				"the committer failed during the commit, which may or may not be stored")
		}
	}
	c.settle()
	for _, w := range c.waiters {
		if !slices.Contains(c.queue, w.Submission) {
			c.queue = append(c.queue, w.Submission)
		}
	}
	c.waiters = nil
	if m, ok := message.(*Submission); ok && !slices.Contains(c.queue, m) {
		c.queue = append(c.queue, m)
	}
	c.group, c.queue, c.ops, c.edits = c.queue, nil, nil, nil
	for _, refused := range c.group {
		refused.Err = stopped
	}
	c.settle()
	c.abandonScrubs()
	c.listener.Stopped()
	if _, closing := message.(run.Quit); closing || c.quitting {
		c.drain()
	}
}
