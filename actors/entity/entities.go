package entity

import (
	"context"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/actors/tracing"
	"github.com/leatdb/leat/messages"
)

// Store is where entities run and keep their events. A *leat.DB is one.
type Store interface {
	PID() *actor.PID
	ActorSystem() *actor.ActorSystem
}

// Entities is the running entities of one [Behavior]. Its methods are safe for any
// goroutine. They block, so an actor sends messages to [Entities.PID] instead.
type Entities[S, C any] struct {
	started context.Context // without its end; it says how to wait
	root    *actor.RootContext
	pid     *actor.PID
	stopped chan struct{}

	store    Store
	stream   string
	commands storedTypes[C]
	traced   bool // the store has a tracer
}

// Start runs a behavior's entities, and returns once their relations exist and, with KeepState, each
// entity's row is current. ctx bounds the call only.
func Start[S, C, E any](ctx context.Context, store Store, behavior Behavior[S, C, E]) (*Entities[S, C], error) {
	k, err := behavior.checked()
	if err != nil {
		return nil, err
	}
	e := &Entities[S, C]{started: context.WithoutCancel(ctx), root: store.ActorSystem().Root, commands: k.commands}
	e.stopped, e.store, e.stream = make(chan struct{}), store, behavior.Stream
	e.traced = store.PID() != nil && tracing.Of(call.HostAt(store.ActorSystem(), store.PID())) != nil
	props, err := k.props(store.PID(), taskTimers{e.started, store.ActorSystem()}, func() { close(e.stopped) })
	if err != nil {
		return nil, err
	}
	e.pid = e.root.Spawn(props)
	if _, err := e.ask(ctx, &job[S, C]{probe: true, read: true}); err != nil {
		e.root.Stop(e.pid)
		return nil, err
	}
	return e, nil
}

// PID returns the actor that [Behavior.Props] describes.
func (e *Entities[S, C]) PID() *actor.PID { return e.pid }

// Option is an option of [Entities.Do].
type Option func(*options)

type options struct {
	once     string
	metadata map[string]string
}

// Once names a command, which makes it safe to repeat. If the entity holds events of a command
// with that name, nothing is stored: the same command succeeds, and another is
// [messages.ErrConflict]. An empty name is no name.
//
// Two commands are the same if they have one type and equal values, at any depth. Metadata is
// not compared, nor is a field that is a context.Context or is tagged `leat:"-"`. A command
// that holds a function or a channel elsewhere cannot be compared, and is refused.
func Once(name string) Option { return func(o *options) { o.once = name } }

// Metadata stores a value, such as a correlation id, with each of the command's events.
func Metadata(name, value string) Option {
	return func(o *options) {
		if o.metadata == nil {
			o.metadata = map[string]string{}
		}
		o.metadata[name] = value
	}
}

// Do has an entity carry out a command, and returns its state once the events are on disk.
// An error is Decide's own or a [messages.Error]. Nothing was stored, unless it is
// [messages.ErrOutcomeUnknown], as it is if ctx ends while the command waits.
func (e *Entities[S, C]) Do(ctx context.Context, key string, command C, with ...Option) (S, error) {
	return e.do(ctx, commandJob[S](key, command, with))
}

func commandJob[S, C any](key string, command C, with []Option) *job[S, C] {
	var o options
	for _, option := range with {
		option(&o)
	}
	return &job[S, C]{Do: Do[C]{Key: key, Command: command, Once: o.once, Metadata: o.metadata}}
}

func (e *Entities[S, C]) do(ctx context.Context, j *job[S, C]) (S, error) {
	if e.traced {
		j.trace = tracing.ParentOf(ctx)
	}
	return e.ask(ctx, j)
}

// Read returns an entity's state, which includes every command answered before the call,
// by any holder. An entity with no events has its initial state.
func (e *Entities[S, C]) Read(ctx context.Context, key string) (S, error) {
	return e.ask(ctx, &job[S, C]{Do: Do[C]{Key: key}, read: true})
}

func (e *Entities[S, C]) ask(ctx context.Context, j *job[S, C]) (none S, _ error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	return e.await(ctx, j, e.begin(j))
}

// begin sends a job, and returns where its reply will come.
func (e *Entities[S, C]) begin(j *job[S, C]) chan *Reply[S] {
	replies := make(chan *Reply[S], 1)
	j.waiter = replies
	e.send(j)
	return replies
}

func (e *Entities[S, C]) await(ctx context.Context, j *job[S, C], replies chan *Reply[S]) (none S, _ error) {
	if reply, answered := task.ReceiveUnless(ctx, replies, e.stopped); answered {
		return reply.State, reply.Err
	}
	var err error
	select {
	case <-e.stopped: // all that the parent took is answered by now
		err = errStopped()
	default:
		err = ctx.Err()
		if !j.read {
			err = messages.ErrOutcomeUnknown.Errorf(
				"gave up waiting for a command that may still be carried out: %w", err)
		}
	}
	select {
	case reply := <-replies:
		return reply.State, reply.Err
	default:
		return none, err
	}
}

// send makes no dead letter, which would be logged with its command.
func (e *Entities[S, C]) send(message any) {
	if process, alive := e.root.ActorSystem().ProcessRegistry.Get(e.pid); alive {
		process.SendUserMessage(e.pid, message)
	}
}

// Stop answers the requests that were made before it, refuses later ones as closed, and
// waits for the actors to end. It may be called again.
func (e *Entities[S, C]) Stop() {
	e.send(drain{})
	task.Wait(e.started, e.stopped)
}
