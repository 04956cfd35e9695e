package work

import (
	"slices"

	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// This file is the part of a dispatcher that takes workers on, gives them jobs and lets them go.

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
	if c.entry != nil {
		if err := read.CheckCleared(c.entry, w.projection, nil, c.version); err != nil {
			return step, err
		}
		if remaining := read.Remaining(c.entry, c.version); remaining != nil && w.projection == nil {
			err := remaining.Step(c.version, &step)
			return step, err
		}
	}
	if w.projection == nil || w.projection.Keeps(c.version) {
		return step, nil
	}
	if c.version.Number > w.version.Number {
		if err := read.CheckMigration(w.projection, nil, w.version, c.version); err != nil {
			return step, err
		}
	}
	err := w.projection.For(c.version).Step(c.version, &step)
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
	if d.backlog != nil { // even if nothing has changed, as its last acknowledgement may not be on disk yet
		d.answers = append(d.answers, c)
	} else {
		answer(c)
	}
	return nil
}

// leaseAll gives changes to the workers that have room, in turn.
func (d *dispatcher) leaseAll() error {
	b := d.backlog
	if len(d.free) > 0 && d.Views.ShowsErased(b.source) {
		return deliver.AwaitRebuild(d.env, d.self)
	}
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
