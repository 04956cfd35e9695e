package entity

import (
	"context"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/actors/tracing"
	"github.com/leatdb/leat/messages"
)

// Do asks an entity to carry out a command. Send a pointer to one, and do not change it
// afterwards. It is answered by a *[Reply].
type Do[C any] struct {
	ID      uint64 // comes back in the reply
	Key     string
	Command C
	// Once, if set, makes the command safe to repeat: see [Once].
	Once string
	// Metadata is stored with each of the command's events.
	Metadata map[string]string
}

// Read asks for an entity's state, in turn with its commands. Send a pointer to one. It
// is answered by a *[Reply].
type Read struct {
	ID  uint64 // comes back in the reply
	Key string
}

// Reply answers a [Do] or a [Read].
type Reply[S any] struct {
	ID  uint64
	Key string
	// Err is Decide's own error, or a [messages.Error]. Unless it is
	// [messages.ErrOutcomeUnknown], nothing was stored. The fields below are then zero.
	Err error

	State     S      // after the command; the receiver's own copy
	Seq       uint64 // the sequence number of the entity's last event, or 0 if it has none
	Duplicate bool   // this command was stored before under its Once, and nothing was now

	at    *position // of a job that fills the table of states
	saved bool      // a job that asked for a snapshot had to store one
}

// Timers is how entities wait, so that a simulation can control time. A *sim.World is one.
// If it also has the method Now() time.Time, that gives each [Decision] its time.
type Timers interface {
	// After sends a message once some time has passed.
	After(d time.Duration, to *actor.PID, message any)
}

// taskTimers is the clock of a context, which is the real one outside the simulator.
type taskTimers struct {
	ctx    context.Context
	system *actor.ActorSystem
}

func (w taskTimers) Now() time.Time { return task.Now(w.ctx) }

func (w taskTimers) After(d time.Duration, to *actor.PID, message any) {
	task.After(w.ctx, d, func() {
		if process, alive := w.system.ProcessRegistry.Get(to); alive {
			process.SendUserMessage(to, message)
		}
	})
}

// Props returns the actor that takes a *[Do] or a *[Read] for any key, and keeps a child
// for each key in use. store is a store's PID. With nil timers it uses the real clock.
//
// When it is stopped, each command in progress is answered as outcome_unknown, and each
// that it holds as closed.
func (b Behavior[S, C, E]) Props(store *actor.PID, timers Timers) (*actor.Props, error) {
	k, err := b.checked()
	if err != nil {
		return nil, err
	}
	return k.props(store, timers, func() {})
}

func (k *kind[S, C, E]) props(store *actor.PID, timers Timers, stopped func()) (*actor.Props, error) {
	if store == nil {
		return nil, messages.ErrInvalid.Errorf("the store's PID is nil")
	}
	return actor.PropsFromProducerWithActorSystem(func(system *actor.ActorSystem) actor.Actor {
		p := &parent[S, C, E]{
			shared:  &shared[S, C, E]{kind: k, store: store, timers: timers, now: time.Now},
			slots:   map[string]*slot[S, C]{},
			stopped: stopped,
		}
		p.tracer = tracing.Of(call.HostAt(system, store))
		if timers == nil {
			p.timers = taskTimers{context.Background(), system}
		}
		if clock, ok := p.timers.(interface{ Now() time.Time }); ok {
			p.now = clock.Now
		}
		return p
	}), nil
}

// undelivered stands for the reply of a store that is no longer there.
func undelivered(id uint64) *messages.Failed {
	return &messages.Failed{ID: id, Err: messages.ErrClosed.Errorf("the store is closed")}
}
