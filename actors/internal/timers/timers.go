// Package timers commits the writes that are scheduled, once they are due.
//
// A timer is a row of the table leat_timers, and so needs no storage of its own. One actor keeps those rows in order
// of time. It fires each with a transaction that makes the write and deletes the row, provided that the row is
// unchanged. That condition is what makes a timer fire exactly once, whatever this actor forgets or repeats.
package timers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

const (
	// maxFiring is how many timers are on their way to the disk at once.
	maxFiring = 256
	// longestWait bounds how late a jump of the clock can make a timer, since a wait does not follow the clock.
	longestWait = time.Second
)

// CureFailed says what to do about timers whose writes were refused.
const CureFailed = "read the column error of leat_timers, and then schedule the timer again or delete it"

var cannotFire = run.Trouble{Kind: messages.ProblemTimersLate}

// Timers leads to the actor. Its methods are safe for any goroutine, and do not block.
type Timers struct {
	actors   *run.Registry
	caughtUp chan struct{}
	tally    tally
}

// Start fires the timers that a store has. The actor starts only once there has been one.
func Start(env *run.Env, streams *commit.Streams) *Timers {
	t := &Timers{caughtUp: make(chan struct{})}
	caughtUp := sync.OnceFunc(func() { close(t.caughtUp) })
	t.actors = run.NewRegistry(env, func(_ uint64, _ *atomic.Bool) *run.Ref {
		return env.Spawn("timers", func(self *run.Ref, _ bool) run.Behavior {
			return &actor{timers: t, env: env, streams: streams, self: self, caughtUp: caughtUp}
		})
	})
	if env.Journal.State().Relation(catalog.TimersGeneration).Head() == 0 {
		caughtUp()
	}
	return t
}

// Changed says that leat_timers may have changed.
func (t *Timers) Changed(state *journal.State) { t.tell(state, run.Wake{}) }

func (t *Timers) tell(state *journal.State, message any) {
	if state.Relation(catalog.TimersGeneration).Head() > 0 {
		t.actors.Send(catalog.TimersGeneration, message)
	}
}

// CaughtUp is closed once the timers that were overdue when the store opened have fired.
func (t *Timers) CaughtUp() <-chan struct{} { return t.caughtUp }

// Stop ends the actor.
func (t *Timers) Stop() { t.actors.RemoveAll() }

// pending is a timer that has yet to fire.
type pending struct {
	due timeline.Moment
	seq uint64 // of its row; those that are due together fire in the order of their scheduling
	key string // of its row
}

func earlier(a, b pending) bool { return a.due < b.due || a.due == b.due && a.seq < b.seq }

// To the actor.
type (
	// fired is the outcome of firing a timer, or of amending its row.
	fired struct {
		life     *actor
		due      commit.Due
		err      error
		givingUp bool
		renaming bool // it is the outcome of giving the row its relation's new name
	}
	// alarm ends a wait.
	alarm struct {
		life   *actor
		number int
	}
)

// actor is one life of the actor. It may block while it reads the table.
type actor struct {
	timers   *Timers
	env      *run.Env
	streams  *commit.Streams
	self     *run.Ref
	caughtUp func()

	// queue has the timers of rows, and may also have some that have since been replaced. It is nil until it is read.
	queue  *btree.BTreeG[pending]
	rows   *table.Rows
	firing int
	// misnamed has the rows that show an earlier name of their relation, in the order of their scheduling.
	misnamed []pending

	alarms   int             // how many it has set; only the last counts
	alarmFor timeline.Moment // the timer that it is waiting for, or 0
	resting  bool            // after a failure, until the alarm
}

func (a *actor) Start() { a.self.Wake() }

func (a *actor) Receive(message any) {
	switch m := message.(type) {
	case fired:
		if m.life == a {
			a.firing--
			a.settle(m)
		}
	case alarm:
		if m.life == a && m.number == a.alarms {
			a.alarmFor, a.resting = 0, false
		}
	case renamed:
		a.queue = nil
	case run.Quit:
		a.self.Stop()
		return
	}
	if !a.env.Hold() {
		return
	}
	defer a.env.Release()
	state := a.env.Journal.Pin()
	defer state.Unpin()
	err := a.timers.CatchUp(state)
	if a.resting {
		return
	}
	if err := cmp.Or(a.env.Journal.Stopped(), err, a.work(state)); err != nil {
		a.rest(err)
	}
}

func (a *actor) work(state *journal.State) error {
	timers := state.Relation(catalog.TimersGeneration)
	if err := a.follow(state, timers); err != nil {
		return err
	}
	now := timeline.MomentOf(a.env.Clock.Now())
	for a.firing < maxFiring {
		next, found := a.queue.Min()
		if !found {
			break
		}
		row, _ := a.rows.Get(next.key)
		if row.Seq == next.seq && next.due > now {
			a.waitFor(next.due, now)
			break
		}
		a.queue.Delete(next)
		if row.Seq == next.seq {
			if err := a.fire(timers.Version(), row); err != nil {
				return err
			}
		}
	}
	if a.firing == 0 {
		a.caughtUp()
	}
	return a.correctNames(state, timers.Version())
}

// follow brings the queue up to date with the table.
func (a *actor) follow(state *journal.State, timers *journal.Relation) error {
	rows, err := timers.Table().Current()
	if err != nil {
		return err
	}
	before, version := a.rows, timers.Version()
	a.rows = rows
	const slack = 1024
	overgrown := a.queue != nil && a.queue.Len() > 2*rows.Len()+slack
	if a.queue == nil || before.Seq() < timers.Trimmed.Last || overgrown {
		a.queue = btree.NewBTreeGOptions(earlier, btree.Options{NoLocks: true})
		a.misnamed = nil
		rows.Ascend("", func(key string, row table.Row) bool {
			a.enqueue(state, version, key, row)
			return true
		})
		slices.SortFunc(a.misnamed, func(a, b pending) int { return cmp.Compare(a.seq, b.seq) })
		return nil
	}
	changed, err := changedKeys(timers, before)
	for _, key := range changed {
		if row, exists := rows.Get(key); exists && row.Seq > before.Seq() {
			a.enqueue(state, version, key, row)
		}
	}
	return err
}

// enqueue adds a row's timer, unless its write has been refused.
func (a *actor) enqueue(state *journal.State, version *catalog.Version, key string, row table.Row) {
	if due, refused := catalog.TimerDue(row.As(version)); !refused {
		a.queue.Set(pending{due: due, seq: row.Seq, key: key})
	}
	if isMisnamed(state, version, row) {
		a.misnamed = append(a.misnamed, pending{seq: row.Seq, key: key})
	}
}

func decode(version *catalog.Version, row table.Row) (commit.Due, error) {
	decoded, err := messages.Decode[catalog.Timer](catalog.TrustedBatch(version.Schema, row.As(version)))
	if err != nil {
		return commit.Due{}, err
	}
	return commit.Due{Timer: decoded[0], Seq: row.Seq}, nil
}

func (a *actor) fire(version *catalog.Version, row table.Row) error {
	due, err := decode(version, row)
	if err != nil {
		return err
	}
	a.ask(fired{due: due}, func(c *run.Call) error {
		c.ContinueTrace(a.env.Traces.At(row.Commit.Time))
		return a.streams.Fire(c, due)
	})
	return nil
}

// ask starts a request, whose outcome comes back in a message.
func (a *actor) ask(outcome fired, begin func(*run.Call) error) {
	c := a.env.NewInternalCall(call.OnLast(func(reply messages.Reply) {
		outcome.life, outcome.err = a, call.Failure(context.Background(), reply)
		a.self.Send(outcome)
	}))
	c.Writer, c.NeverWaits = messages.Timers, true
	a.firing++
	c.Open(func() error { return begin(c) })
}

func (a *actor) settle(m fired) {
	is := func(code error) bool { return errors.Is(m.err, code) }
	passing := []error{messages.ErrUnavailable, messages.ErrOutcomeUnknown, messages.ErrOverloaded, messages.ErrClosed}
	switch {
	case m.err == nil:
		a.env.Resolve(cannotFire)
	case is(table.ErrStale):
		a.env.Reach("timer replaced while it fired")
	case m.givingUp || slices.ContainsFunc(passing, is):
		a.rest(m.err)
	case m.renaming: // the row has no room for a longer name, and its timer fires all the same
	default:
		a.env.Reach("timer's write refused")
		// Its name is left out, since that is often made of a key.
		cause := fmt.Sprintf("its write to %q met %s", m.due.Relation, run.WithoutValues(m.err))
		a.env.LogProblem(run.Trouble{Kind: messages.ProblemTimersFailed}, cause, CureFailed)
		a.ask(fired{due: m.due, givingUp: true}, func(c *run.Call) error { return a.streams.GiveUp(c, m.due, m.err) })
	}
}

// rest has it start afresh after a while.
func (a *actor) rest(cause error) {
	a.queue = nil
	a.caughtUp()
	if a.resting || a.env.Closing() {
		return
	}
	a.resting = true
	if a.env.Journal.Stopped() != nil { // nothing more is written until the store is reopened
		a.alarms++
		return
	}
	a.env.Report(cannotFire, run.WithoutValues(cause), "remove the cause; they then fire by themselves")
	a.setAlarm(min(a.env.Tuning.RetryAfter, longestWait))
}

func (a *actor) waitFor(due, now timeline.Moment) {
	if a.alarmFor == 0 || due < a.alarmFor {
		a.alarmFor = due
		a.setAlarm(min(due.Time().Sub(now.Time()), longestWait))
	}
}

func (a *actor) setAlarm(after time.Duration) {
	a.alarms++
	ring := alarm{a, a.alarms}
	a.env.Clock.AfterFunc(after, func() { a.self.Send(ring) })
}

func (a *actor) Abandon(message any) {
	if _, quitting := message.(run.Quit); quitting {
		a.self.Stop()
	}
}
