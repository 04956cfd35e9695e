// Package work hands a shared subscription's changes to the workers that compete for them.
//
//	relation ─► backlog ─► dispatcher ─► committer ─► dispatcher ─► worker
//	                          ▲  counts the attempt      delivers      │
//	                          └────────────── answers ◄────────────────┘
//
// Each shared subscription has one dispatcher. Its backlog keeps a lane for each key that has changes to do, and does
// no writing. An attempt is on disk before its worker hears of it, in the sync of the acknowledgement that made room
// for it. Leases are only in memory, so a restart ends them all.
//
// Start with backlog.go, and then dispatcher.go.
package work

import (
	"cmp"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// Config is what dispatchers need of a store.
type Config struct {
	Committer *commit.Committer
	Streams   *commit.Streams
	Routers   *deliver.Routers
	Views     deliver.Writers
	Epoch     uint64 // random, so that no lease or worker of another opening has a name of this one's
}

// Dispatchers leads to that of each shared subscription. Its methods are safe for any goroutine, and do not block.
type Dispatchers struct {
	Config
	env    *run.Env
	actors *run.Registry
	names  atomic.Uint64

	mu     sync.Mutex
	shared map[uint64]*leases // by generation
}

// NewDispatchers returns dispatchers that start when they are first needed.
func NewDispatchers(env *run.Env, config Config) *Dispatchers {
	all := &Dispatchers{Config: config, env: env, shared: map[uint64]*leases{}}
	all.actors = run.NewRegistry(env, all.spawn)
	return all
}

func (all *Dispatchers) spawn(generation uint64, _ *atomic.Bool) *run.Ref {
	valid := &leases{valid: map[messages.Lease]*lease{}}
	all.mu.Lock()
	all.shared[generation] = valid
	all.mu.Unlock()
	return all.env.Spawn("dispatcher", func(self *run.Ref, _ bool) run.Behavior {
		return &dispatcher{
			Dispatchers: all, self: self, generation: generation, leases: valid,
			watcher: all.Routers.NewWatcher(self), held: map[messages.Lease]*lease{},
		}
	})
}

// leasesOf returns those of a subscription, or nil if it has had no worker.
func (all *Dispatchers) leasesOf(generation uint64) *leases {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.shared[generation]
}

func (all *Dispatchers) newName() string {
	return strconv.FormatUint(all.Epoch, 36) + "-" + strconv.FormatUint(all.names.Add(1), 36)
}

// Dropped ends the dispatcher of a subscription that is gone, and its workers.
func (all *Dispatchers) Dropped(gone *journal.Relation) {
	if !gone.IsShared() {
		return
	}
	all.actors.Remove(gone.Generation())
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.shared, gone.Generation())
}

// Stop ends them all.
func (all *Dispatchers) Stop() { all.actors.RemoveAll() }

// Describe adds to a relation's description what only dispatchers know.
func (all *Dispatchers) Describe(state *journal.State, described *messages.Relation) {
	note := func(d *messages.Derived) {
		if d == nil || d.Work == nil {
			return
		}
		own, err := find(state, d.Name)
		if err != nil {
			return
		}
		if valid := all.leasesOf(own.Generation()); valid != nil {
			d.Work.InFlight, d.Work.Workers = valid.count(), uint64(valid.capacity.Load())
		}
	}
	note(described.Derived)
	for i := range described.Dependents {
		note(&described.Dependents[i])
	}
}

// find returns the shared subscription that has a name.
func find(state *journal.State, name string) (*journal.Relation, error) {
	own, err := state.Lookup(messages.Target{Name: name})
	if err == nil && !own.IsShared() {
		return nil, messages.ErrInvalid.Errorf("the %s %q takes no workers: "+
			"they need a subscription that is created with shared = true", own.Kind, own.Name)
	}
	return own, err
}

// Work adds a worker.
func (all *Dispatchers) Work(c *run.Call, r *messages.Work) error {
	if r.Concurrency < 0 || r.Concurrency > messages.MaxConcurrency {
		return messages.ErrInvalid.Errorf(
			"a worker's concurrency is from 1 to %d, and not %d", messages.MaxConcurrency, r.Concurrency)
	}
	state := all.env.Journal.State()
	own, err := find(state, r.Subscription)
	if err != nil {
		return err
	}
	source := state.Relation(own.Derived.Sources[0])
	w := &worker{
		call: c, name: all.newName(), concurrency: cmp.Or(r.Concurrency, 1), answersAll: r.AnswersAll,
		version: source.Version(),
	}
	if len(r.Columns) > 0 {
		if w.projection, err = read.Project(source.Entry, r.Columns); err != nil {
			return err
		}
	}
	if err := cmp.Or(all.env.Journal.Stopped(), c.Track()); err != nil {
		return err
	}
	return all.send(own, w)
}

func (all *Dispatchers) send(own *journal.Relation, message any) error {
	if !all.actors.Send(own.Generation(), message) {
		return catalog.ErrDropped(own.Name)
	}
	return nil
}

// ask passes a call to the dispatcher of the subscription that has a name.
func (all *Dispatchers) ask(name string, r *request) error {
	own, err := find(all.env.Journal.State(), name)
	if err != nil {
		return err
	}
	return all.send(own, r)
}

// Ack marks a job's change as done, and answers once that is stored.
func (all *Dispatchers) Ack(c *run.Call, r *messages.Ack) error {
	if err := checkAck(r); err != nil {
		return err
	}
	lease := r.Lease
	return all.ask(r.Subscription, &request{c, func(d *dispatcher) error { return d.acknowledge(c, lease) }})
}

func checkAck(r *messages.Ack) error {
	if r.Cursor != "" || r.Through {
		return messages.ErrInvalid.Errorf("an acknowledgement has a lease or a cursor, and not both")
	}
	return nil
}

// Refuse ends an attempt as failed.
func (all *Dispatchers) Refuse(c *run.Call, r *messages.Refuse) error {
	lease, reason := r.Lease, r.Reason[:min(len(r.Reason), messages.MaxReasonBytes)]
	return all.ask(r.Subscription, &request{c, func(d *dispatcher) error { return d.refuse(c, lease, reason) }})
}

// Extend starts a lease's time afresh.
func (all *Dispatchers) Extend(c *run.Call, r *messages.Extend) error {
	lease := r.Lease
	return all.ask(r.Subscription, &request{c, func(d *dispatcher) error { return d.extend(c, lease) }})
}

// Resign ends a worker, and takes its attempts back.
func (all *Dispatchers) Resign(c *run.Call, r *messages.Resign) error {
	name := r.Worker
	return all.ask(r.Subscription, &request{c, func(d *dispatcher) error { return d.resign(c, name) }})
}

// Reset has store submit a reset of a subscription, at a time when nothing else of it is on its way to the disk.
func (all *Dispatchers) Reset(c *run.Call, own *journal.Relation, store func()) error {
	return all.send(own, &request{c, func(d *dispatcher) error {
		d.unload()
		d.resets = append(d.resets, reset{c, store})
		return nil
	}})
}

// Changed has a subscription's dispatcher, if that is running, look at what is stored again.
func (all *Dispatchers) Changed(generation uint64) { all.actors.SendIfRunning(generation, run.Wake{}) }

// AckWithin makes an acknowledgement a part of a transaction. Its lease stays with its worker until that has ended.
func (all *Dispatchers) AckWithin(t *commit.Transaction, r *messages.Ack) error {
	own, err := find(all.env.Journal.State(), r.Subscription)
	if err := cmp.Or(err, checkAck(r)); err != nil {
		return err
	}
	valid := all.leasesOf(own.Generation())
	l := valid.claim(r.Lease)
	if l == nil {
		return errLeaseEnded()
	}
	t.Acknowledge(l.finish)
	t.OnEnd(func(err error) {
		valid.release(l, err == nil)
		all.actors.SendIfRunning(own.Generation(), transacted{lease: l, stored: err == nil})
	})
	return nil
}
