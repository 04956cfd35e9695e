package work

import (
	"errors"
	"slices"

	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
)

// To a dispatcher. It ignores those that are about a backlog which it no longer has.
type (
	// request is a call, and how to serve it. An error from serve is the dispatcher's, and ends its workers too.
	request struct {
		call  *run.Call
		serve func(*dispatcher) error
	}
	// woken says that a worker has ended, or has credit again.
	woken struct{ worker *worker }
	// settled says that all which was on its way to the disk before it is there.
	settled struct {
		life *dispatcher
		err  error
	}
	// stored says that the attempts of some leases are counted.
	stored struct {
		backlog *backlog
		leases  []*lease
		err     error
	}
	// transacted says that a transaction which claimed a lease has ended.
	transacted struct {
		lease  *lease
		stored bool
	}
	// parked is the outcome of parking a lane's first change.
	parked struct {
		backlog *backlog
		lane    *lane
		err     error
	}
	// rested ends a lane's wait after a failure.
	rested struct {
		backlog *backlog
		lane    *lane
	}
	storeDue struct{ life *dispatcher }
	tick     struct{ life *dispatcher }
)

// reset is a call that is waiting to reset the subscription.
type reset struct {
	call  *run.Call
	store func()
}

// dispatcher is one life of the actor. It may block while it reads storage.
type dispatcher struct {
	*Dispatchers
	self       *run.Ref
	generation uint64
	leases     *leases
	watcher    *deliver.Watcher
	watching   bool

	backlog  *backlog // nil until it is loaded
	settling bool     // it is waiting for [settled], and will load then
	resets   []reset

	workers []*worker
	free    []*worker                 // those with room for a job, longest waiting first
	held    map[messages.Lease]*lease // those that count towards a worker's concurrency

	// These wait for the next operation.
	leased  []*lease
	answers []*run.Call

	storeIsDue, storeTimer bool
	ticks                  int
	ticking                bool
}

func (*dispatcher) Start() {}

func (d *dispatcher) Receive(message any) {
	if _, quitting := message.(run.Quit); quitting {
		d.Abandon(message)
		return
	}
	if !d.env.HoldEvenIfClosing() { // then it has no call to answer
		return
	}
	defer d.env.Release()
	state := d.env.Journal.Pin()
	defer state.Unpin()
	own := state.Relation(d.generation)
	if own == nil {
		d.failAll(errDropped(), message)
		return
	}
	if d.backlog != nil {
		d.backlog.beginTurn(state, own)
	}
	err := d.handle(message, state, own)
	if err == nil {
		err = d.act()
	}
	if errors.Is(err, messages.ErrTrimmed) {
		err = catalog.ErrBehindTrim(own.Name)
	}
	if err != nil {
		d.failAll(err, message)
	}
	if d.backlog != nil {
		d.backlog.endTurn()
	}
}

func errDropped() error { return messages.ErrDropped.Errorf("the subscription was dropped") }

func (d *dispatcher) handle(message any, state *journal.State, own *journal.Relation) error {
	switch m := message.(type) {
	case *request:
		return m.serve(d)
	case *worker:
		return d.join(m, own)
	case woken:
		return d.check(m.worker)
	case settled:
		if m.life == d {
			return d.load(state, own, m.err)
		}
	case stored:
		if m.backlog == d.backlog {
			return d.deliver(m)
		}
	case transacted:
		return d.transacted(m)
	case parked:
		if m.backlog == d.backlog {
			d.parked(m)
		}
	case rested:
		if m.backlog == d.backlog {
			return d.tryAgain(m.lane)
		}
	case tick:
		if m.life == d {
			return d.expire()
		}
	case storeDue:
		if m.life == d {
			d.storeIsDue, d.storeTimer = true, false
		}
	case *deliver.Watch:
		d.watcher.Heard(m)
	}
	return nil
}

// act does whatever can be done now.
func (d *dispatcher) act() error {
	if d.backlog == nil {
		d.settle()
		return nil
	}
	if !d.env.Closing() {
		if err := d.leaseAll(); err != nil {
			return err
		}
	}
	d.store()
	return nil
}

// settle sends a barrier through the committer, after any resets, once no transaction is writing. What is stored
// then stays as it is until this life changes it.
func (d *dispatcher) settle() {
	if d.settling || len(d.workers)+len(d.resets) == 0 || d.leases.writing.Load() > 0 {
		return
	}
	for len(d.resets) > 0 {
		d.resets[0].store()
		d.resets = d.resets[1:]
	}
	d.settling = true
	d.Committer.Reload(d.generation, func(err error) { d.self.Send(settled{life: d, err: err}) })
}

func (d *dispatcher) load(state *journal.State, own *journal.Relation, failure error) error {
	d.settling = false
	if failure != nil || len(d.resets) > 0 {
		return failure
	}
	b, attempted, err := newBacklog(d.env, state, own)
	if err != nil {
		return err
	}
	d.backlog = b
	for _, l := range attempted {
		l.lost = true
		if err := d.failed(l, "the store stopped during the last attempt, or just after it", nil); err != nil {
			return err
		}
	}
	return nil
}

// unload forgets the backlog, and so ends every lease.
func (d *dispatcher) unload() {
	d.leases.endAll()
	for _, w := range d.workers {
		for _, l := range slices.Clone(w.held) {
			d.ended(l)
		}
	}
	d.backlog, d.leased = nil, nil
}

// store submits what has changed. If nobody is waiting for that, it is left for a while, to share a later sync.
func (d *dispatcher) store() {
	b, leased, answers := d.backlog, d.leased, d.answers
	switch {
	case len(leased)+len(answers) > 0, b.changed && d.storeIsDue:
	case b.changed && !d.storeTimer:
		d.storeTimer = true
		d.env.Clock.AfterFunc(d.env.Tuning.ProgressEvery, func() { d.self.Send(storeDue{d}) })
		return
	default:
		d.storeIsDue = false
		return
	}
	d.Committer.Submit(b.edits(), func(_ journal.Result, err error) {
		for _, c := range answers {
			if err != nil {
				defer c.Fail(err)
			} else {
				defer answer(c)
			}
		}
		if len(leased) > 0 || err != nil {
			d.self.Send(stored{backlog: b, leases: leased, err: err})
		}
	})
	d.leased, d.answers, d.storeIsDue = nil, nil, false
}

// watch asks to be woken by the relation's next commit.
func (d *dispatcher) watch() {
	if !d.watching || d.watcher.Changed {
		d.watching = true
		d.watcher.Watch([]*journal.Relation{d.backlog.source}, nil)
	}
}

// failAll answers every call that it holds, and that of a message, and forgets the backlog.
func (d *dispatcher) failAll(err error, message any) {
	calls := d.answers
	for _, w := range d.workers {
		calls, w.gone = append(calls, w.call), true
	}
	for _, r := range d.resets {
		calls = append(calls, r.call)
	}
	switch m := message.(type) {
	case *request:
		calls = append(calls, m.call)
	case *worker:
		calls = append(calls, m.call)
	}
	for _, c := range calls {
		defer c.Fail(err)
	}
	d.leases.endAll()
	d.leases.capacity.Store(0)
	clear(d.held)
	d.backlog, d.workers, d.free, d.resets, d.leased, d.answers = nil, nil, nil, nil, nil, nil
	d.watching = false
	d.watcher.Stop()
}

func (d *dispatcher) Abandon(message any) {
	if _, quitting := message.(run.Quit); quitting {
		defer d.self.Stop()
		d.failAll(errDropped(), nil)
		return
	}
	inDoubt := messages.ErrOutcomeUnknown.Errorf("the subscription's dispatcher failed while it served the request")
	if r, ok := message.(*request); ok {
		r.call.Fail(inDoubt)
	}
	for _, r := range d.resets {
		r.call.Fail(inDoubt)
	}
	d.failAll(messages.ErrUnavailable.Errorf("the subscription's dispatcher failed: ask for work again"), message)
}
