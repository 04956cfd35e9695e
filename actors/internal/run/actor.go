// Package run is what a store's actors run on: supervision, the calls that they serve, and closing.
//
// Two promises rest on it. Every actor answers all that it holds when it panics, and then starts
// afresh. Every call that is opened gets exactly one final reply, and the store stays open until then.
//
// It uses none of Proto.Actor's futures, timeouts or default supervisor: they read the wall clock,
// and the supervisor gives up after ten restarts.
package run

import (
	"log/slog"
	"runtime/debug"

	"github.com/asynkron/protoactor-go/actor"
)

// Behavior is one life of an actor.
type Behavior interface {
	Start()
	Receive(message any)
	// Abandon is called after a panic, with the message that was being handled. It
	// answers everything that this life holds.
	Abandon(message any)
}

// Wake tells an actor to look at its work again, and carry on if it can.
type Wake struct{}

// Quit asks an actor to stop once it has handled the messages before this one.
type Quit struct{}

// Ref is one of the store's actors. It goes straight to the mailbox, so a message to
// an actor that has stopped is dropped, and never logged with its rows as a dead letter.
type Ref struct {
	pid     *actor.PID
	process actor.Process
}

// Send does not block.
func (r *Ref) Send(message any) { r.process.SendUserMessage(r.pid, message) }

// Wake sends [Wake].
func (r *Ref) Wake() { r.Send(Wake{}) }

// Stop overtakes the messages that are queued.
func (r *Ref) Stop() { r.process.Stop(r.pid) }

// WakeAll wakes every one, even if a send panics.
func WakeAll(refs []*Ref) {
	if len(refs) > 0 {
		defer WakeAll(refs[1:])
		refs[0].Wake()
	}
}

// Spawn starts an actor. After each panic it gets a new life from produce.
func (e *Env) Spawn(role string, produce func(self *Ref, restarted bool) Behavior) *Ref {
	self, lives := new(Ref), 0
	producer := func() actor.Actor {
		lives++
		return &life{behavior: produce(self, lives > 1), role: role, logger: e.Logger}
	}
	onInit := func(ctx actor.Context) {
		self.pid = ctx.Self()
		self.process, _ = e.System.ProcessRegistry.Get(self.pid)
	}
	// Proto.Actor loses the guardian of actor.WithGuardian in a system whose root has spawn middleware.
	guarded := func(s *actor.ActorSystem, id string, props *actor.Props, _ actor.SpawnerContext) (*actor.PID, error) {
		return actor.DefaultSpawner(s, id, props, s.Root.Copy().WithGuardian(alwaysRestart{}))
	}
	props := actor.PropsFromProducer(producer, actor.WithSpawnFunc(guarded), actor.WithOnInit(onInit))
	if e.Mailbox != nil {
		props.Configure(actor.WithMailbox(func() actor.Mailbox { return e.Mailbox(role) }))
	} else {
		props.Configure(actor.WithDispatcher(e.workers))
	}
	e.System.Root.SpawnPrefix(props, "leat-"+role)
	return self
}

type life struct {
	behavior Behavior
	role     string
	logger   *slog.Logger
	panicked any // the message during which it did
}

func (l *life) Receive(ctx actor.Context) {
	message := ctx.Message()
	defer func() {
		if cause := recover(); cause != nil {
			l.panicked = message
			l.logger.Error("leat: an actor panicked, and restarts", "role", l.role, "cause", cause, "stack", stack{})
			panic(cause)
		}
	}()
	switch message.(type) {
	case *actor.Started:
		l.behavior.Start()
	case *actor.Restarting:
		l.behavior.Abandon(l.panicked)
	case *actor.Stopping, *actor.Stopped:
	default:
		l.behavior.Receive(message)
	}
}

// stack costs nothing unless it is logged.
type stack struct{}

func (stack) LogValue() slog.Value { return slog.StringValue(string(debug.Stack())) }

type alwaysRestart struct{}

func (alwaysRestart) HandleFailure(
	_ *actor.ActorSystem, supervisor actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, _, _ any,
) {
	supervisor.RestartChildren(child)
}
