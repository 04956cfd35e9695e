package work

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// This file is the part of a dispatcher that deals with workers and their leases.

const (
	// ticksPerLease is how often in its time a lease is looked at. One timer serves them all, and counting its ticks
	// is proof against a clock that jumps.
	ticksPerLease = 16
	// longestRest is where the wait between attempts stops doubling.
	longestRest = time.Hour
)

// worker is a [messages.Work] in progress.
type worker struct {
	call        *run.Call
	name        string
	concurrency int
	answersAll  bool
	projection  *read.Projection // nil if its rows have whatever columns the relation had
	version     *catalog.Version // in which that was found

	held     []*lease
	isFree   bool // it is in the dispatcher's queue
	gone     bool
	resigned bool
}

// view returns a change with the worker's columns.
func (w *worker) view(c *change) (messages.Commit, error) {
	step := c.step
	if w.projection == nil || w.projection.Keeps(c.version) {
		return step, nil
	}
	if c.version.Number > w.version.Number {
		if err := read.CheckMigration(w.projection, nil, w.version, c.version); err != nil {
			return step, err
		}
	}
	err := w.projection.Step(c.version, &step)
	return step, err
}

func (d *dispatcher) join(w *worker, own *journal.Relation) error {
	d.workers = append(d.workers, w)
	d.leases.capacity.Add(int64(w.concurrency))
	w.call.OnWake(func() { d.self.Send(woken{w}) })
	w.call.Reply(&messages.Leased{ID: w.call.ID, Worker: w.name, AckWait: own.Derived.Declared.AckWait})
	return d.check(w)
}

// check removes a worker that has ended.
func (d *dispatcher) check(w *worker) error {
	if cause := w.call.Ended(); cause != nil && !w.gone {
		defer w.call.Fail(cause)
		return d.remove(w)
	}
	d.offer(w)
	return nil
}

// offer queues a worker for a job, if it has room.
func (d *dispatcher) offer(w *worker) {
	if !w.isFree && !w.gone && len(w.held) < w.concurrency {
		w.isFree, d.free = true, append(d.free, w)
	}
}

func (d *dispatcher) remove(w *worker) error {
	w.gone = true
	isIt := func(other *worker) bool { return other == w }
	d.workers, d.free = slices.DeleteFunc(d.workers, isIt), slices.DeleteFunc(d.free, isIt)
	d.leases.capacity.Add(-int64(w.concurrency))
	d.storeIsDue = true
	for _, l := range slices.Clone(w.held) {
		d.letGo(l)
		if err := d.reclaim(l); err != nil {
			return err
		}
	}
	return nil
}

// reclaim ends a lease whose worker is gone, unless that has ended or is claimed.
func (d *dispatcher) reclaim(l *lease) error {
	switch {
	case !d.leases.end(l):
		return nil
	case l.job != nil || l.worker.resigned:
		d.backlog.takeBack(l.lane)
		d.storeIsDue = true
		return nil
	}
	d.env.Reach("worker ended with a lease")
	l.lane.lost = true
	return d.failed(l.lane, "the worker stopped, or lost its connection, during the last attempt", nil)
}

func (d *dispatcher) resign(c *run.Call, name string) error {
	i := slices.IndexFunc(d.workers, func(w *worker) bool { return w.name == name })
	if i < 0 {
		answer(c)
		return nil
	}
	w := d.workers[i]
	w.resigned = true
	defer answer(w.call)
	if err := d.remove(w); err != nil {
		return err
	}
	if d.backlog != nil && d.backlog.changed {
		d.answers = append(d.answers, c)
	} else {
		answer(c)
	}
	return nil
}

// leaseAll gives changes to the workers that have room, in turn.
func (d *dispatcher) leaseAll() error {
	b := d.backlog
	for len(d.free) > 0 {
		w := d.free[0]
		if !w.call.HasCredit() {
			w.isFree, d.free = false, d.free[1:]
			continue
		}
		next, err := b.peek()
		switch {
		case err != nil:
			return err
		case next == nil && b.mustYield():
			d.self.Wake()
			return nil
		case next == nil:
			d.watch()
			return nil
		}
		w.isFree, d.free = false, d.free[1:]
		step, err := w.view(next.first())
		if err != nil {
			w.call.End(err)
			continue
		}
		b.begin()
		l := &lease{name: messages.Lease(d.newName()), finish: b.finishing(next), backlog: b, lane: next, worker: w}
		l.job = &messages.Job{Lease: l.name, Attempt: next.Attempts, Change: step}
		d.leases.add(l)
		d.held[l.name], w.held, d.leased = l, append(w.held, l), append(d.leased, l)
		d.offer(w)
	}
	return nil
}

// deliver sends workers the jobs whose attempts are now on disk.
func (d *dispatcher) deliver(m stored) error {
	if m.err != nil {
		return m.err
	}
	for i, first := range m.leases {
		w := first.worker
		if first.job == nil || w.gone {
			continue
		}
		reply := &messages.Leased{ID: w.call.ID, Worker: w.name, AckWait: d.options().AckWait}
		for _, l := range m.leases[i:] {
			if l.worker == w {
				reply.Jobs = append(reply.Jobs, *l.job)
				l.job, l.since = nil, d.ticks
			}
			if len(reply.Jobs) == len(w.held) {
				break
			}
		}
		w.call.Reply(reply)
	}
	d.tickLater()
	return nil
}

func (d *dispatcher) options() *messages.SubscriptionOptions { return d.backlog.own.Derived.Declared }

// letGo has a lease stop counting towards its worker's concurrency.
func (d *dispatcher) letGo(l *lease) {
	delete(d.held, l.name)
	w := l.worker
	w.held = slices.DeleteFunc(w.held, func(other *lease) bool { return other == l })
	d.offer(w)
}

// ended is told of a lease that has ended in some other way than by an answer.
func (d *dispatcher) ended(l *lease) {
	if !l.worker.answersAll || l.answered || l.job != nil {
		d.letGo(l)
	}
}

// answered ends the lease that a call answers. If that had ended, it fails the call and returns nil.
func (d *dispatcher) answered(c *run.Call, name messages.Lease) *lease {
	l := d.held[name]
	if l == nil || l.job != nil {
		c.Fail(errLeaseEnded())
		return nil
	}
	if d.leases.end(l) {
		d.letGo(l)
		return l
	}
	// If a transaction has claimed it, it must stay to be looked after in case that fails.
	l.answered = true
	if !d.leases.has(name) {
		d.letGo(l)
	}
	c.Fail(errLeaseEnded())
	return nil
}

func (d *dispatcher) acknowledge(c *run.Call, name messages.Lease) error {
	if l := d.answered(c, name); l != nil {
		d.backlog.finish(l.lane, false)
		d.answers = append(d.answers, c)
	}
	return nil
}

func (d *dispatcher) refuse(c *run.Call, name messages.Lease, reason string) error {
	l := d.answered(c, name)
	if l == nil {
		return nil
	}
	l.lane.lost = false
	return d.failed(l.lane, reason, c)
}

func (d *dispatcher) extend(c *run.Call, name messages.Lease) error {
	if l := d.held[name]; l != nil && d.leases.has(name) {
		l.since = d.ticks
		answer(c)
	} else {
		c.Fail(errLeaseEnded())
	}
	return nil
}

func (d *dispatcher) transacted(m transacted) error {
	switch l := m.lease; {
	case l.backlog != d.backlog:
	case m.stored:
		d.backlog.finish(l.lane, true)
		d.ended(l)
	case l.worker.gone:
		return d.reclaim(l)
	}
	return nil
}

func (d *dispatcher) tickLater() {
	if !d.ticking && d.leases.count() > 0 {
		d.ticking = true
		d.env.Clock.AfterFunc(d.options().AckWait/ticksPerLease+1, func() { d.self.Send(tick{d}) })
	}
}

// expire ends the leases whose time has run out.
func (d *dispatcher) expire() error {
	d.ticks++
	d.ticking = false
	if d.backlog == nil {
		return nil
	}
	var expired []*lease
	for _, w := range d.workers {
		for _, l := range w.held {
			if l.job == nil && d.ticks-l.since > ticksPerLease && d.leases.end(l) {
				expired = append(expired, l)
			}
		}
	}
	for _, l := range expired {
		d.env.Reach("lease ran out")
		d.ended(l)
		l.lane.lost = false
		reason := fmt.Sprintf("the worker did not answer in %v", d.options().AckWait)
		if err := d.failed(l.lane, reason, nil); err != nil {
			return err
		}
	}
	d.tickLater()
	return nil
}

// failed has a lane wait after an attempt or, if that was its last, parks its change. It answers refusal, if set.
func (d *dispatcher) failed(l *lane, reason string, refusal *run.Call) error {
	l.reason = reason
	options := d.options()
	if l.Attempts >= options.MaxAttempts {
		return d.park(l, refusal)
	}
	wait := options.RetryAfter
	for i := 1; i < l.Attempts && wait < longestRest; i++ {
		wait = min(2*wait, longestRest)
	}
	d.rest(l, wait)
	answer(refusal)
	return nil
}

func (d *dispatcher) rest(l *lane, wait time.Duration) {
	b := d.backlog
	b.rest(l)
	d.env.Clock.AfterFunc(wait, func() { d.self.Send(rested{backlog: b, lane: l}) })
}

func (d *dispatcher) tryAgain(l *lane) error {
	if l.Attempts >= d.options().MaxAttempts {
		return d.park(l, nil)
	}
	d.backlog.reopen(l)
	return nil
}

func (d *dispatcher) parked(m parked) {
	switch {
	case m.err == nil:
		d.backlog.finish(m.lane, true)
	case errors.Is(m.err, messages.ErrClosed), d.env.Journal.Stopped() != nil: // the next opening parks it
	default:
		d.env.Logger.Error("leat: cannot park a change, and will try again",
			"subscription", d.backlog.own.Name, "error", m.err)
		d.rest(m.lane, d.env.Tuning.RetryAfter)
	}
}
