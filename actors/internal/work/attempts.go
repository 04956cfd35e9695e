package work

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/messages"
)

// This file is the part of a dispatcher that ends attempts: by an answer, by a transaction, or when time runs out.

const (
	// ticksPerLease is how often in its time a lease is looked at. One timer serves them all, and counting its ticks
	// is proof against a clock that jumps.
	ticksPerLease = 16
	// longestRest is where the wait between attempts stops doubling.
	longestRest = time.Hour
)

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
	cannotPark := run.Trouble{Kind: messages.ProblemParked, Generation: d.generation}
	refusal, coded := errors.AsType[*messages.Error](m.err)
	switch {
	case m.err == nil:
		d.env.Resolve(cannotPark)
		d.backlog.finish(m.lane, true)
	case coded && refusal.Rerun: // see [erasedSince]
		d.env.Reach("parking overtaken by an erasure")
		d.rest(m.lane, 0)
	case errors.Is(m.err, messages.ErrClosed), d.env.Journal.Stopped() != nil: // the next opening parks it
	default:
		d.env.Report(cannotPark, "it has used up its attempts, but cannot be stored yet: "+run.WithoutValues(m.err),
			"remove the cause; it is then parked by itself")
		d.rest(m.lane, d.env.Tuning.RetryAfter)
	}
}
