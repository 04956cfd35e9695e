package entity

import (
	"container/list"
	"errors"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/tracing"
	"github.com/leatdb/leat/messages"
)

// shared is what a parent shares with its children. It does not change once there are any.
type shared[S, C, E any] struct {
	*kind[S, C, E]
	store     *actor.PID
	tracer    *tracing.Tracer // the store's, or nil
	timers    Timers
	now       func() time.Time
	relations // zero until they are declared
}

// job is a request and the way to answer it.
type job[S, C any] struct {
	Do[C]
	read   bool
	probe  bool            // it has no key, and only waits for the relations to be declared and filled
	saves  bool            // it is a read that is answered once a snapshot covers every event
	fills  bool            // it is a read for the table of states
	due    *dueRow         // the timer's command that it is
	erase  *messages.Erase // the request, if it is to erase the entity
	trace  string          // the traceparent of its sender
	sender *actor.PID
	waiter chan<- *Reply[S] // set in place of a sender; it has room for the reply
}

// check refuses a request that could not be stored as it is, whether or not it causes events.
func (j *job[S, C]) check() error {
	switch {
	case j.Key == "":
		return messages.ErrInvalid.Errorf("the request has no key")
	case !utf8.ValidString(j.Key):
		return messages.ErrInvalid.Errorf("the key %q is not valid UTF-8", j.Key)
	case !utf8.ValidString(j.Once):
		return messages.ErrInvalid.Errorf("the Once name %q is not valid UTF-8", j.Once)
	}
	for name, value := range j.Metadata {
		if !utf8.ValidString(name) || !utf8.ValidString(value) {
			return messages.ErrInvalid.Errorf("the metadata %q is not valid UTF-8", name)
		}
	}
	return nil
}

// slot is the parent's record of a key in use.
type slot[S, C any] struct {
	key    string
	child  *actor.PID
	held   []*job[S, C] // unanswered, in order; the child, if there is one, is working on the first
	wanted bool         // it has had a job that was not only to fill its row or to take a snapshot

	idle      *list.Element // set if none is held
	idleSince uint64        // the parent's count of idle checks when it became idle
}

type (
	// finished is a child's answer to the job that it has.
	finished[S any] Reply[S]
	// idleCheck tells the parent to stop the children that have been idle since before the last such check.
	idleCheck struct{}
	// drain has the parent refuse further requests, and stop once it has answered the rest.
	drain struct{}
	// redeclare has the parent try again to declare the relations, though no request is waiting for them.
	redeclare struct{}
)

// parent holds every unanswered request, and gives each child one at a time. So a child
// that it stops has none, and a request that comes later finds no child and starts another.
type parent[S, C, E any] struct {
	*shared[S, C, E]
	slots   map[string]*slot[S, C]
	idle    list.List // of slots, the longest idle first
	stopped func()

	keeper *actor.PID // nil after it has failed to declare the relations
	filled *filled
	probe  *job[S, C]

	redeclaring    bool
	checkScheduled bool
	idleChecks     uint64
	closing        bool
}

func (p *parent[S, C, E]) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *actor.Started, redeclare:
		p.redeclaring = false
		p.declare(ctx)
	case *Do[C]:
		if m == nil {
			m = new(Do[C])
		}
		p.accept(ctx, &job[S, C]{Do: *m, sender: ctx.Sender(), trace: call.TraceParentOf(ctx.MessageHeader())})
	case *Read:
		if m == nil {
			m = new(Read)
		}
		p.accept(ctx, &job[S, C]{Do: Do[C]{ID: m.ID, Key: m.Key}, read: true, sender: ctx.Sender()})
	case *job[S, C]:
		p.accept(ctx, m)
	case *finished[S]:
		p.finish(ctx, (*Reply[S])(m))
	case declared:
		p.declared(ctx, m)
	case filled:
		p.filled = &m
		p.answerProbe(ctx, m.err)
	case idleCheck:
		p.stopIdle(ctx)
	case drain:
		p.closing = true
	case *actor.Stopping, *actor.Restarting:
		p.closing = true
		p.failAll(ctx, errStopped())
		return
	case *actor.Stopped:
		p.stopped()
		return
	case *actor.Terminated, *actor.DeadLetterResponse, actor.AutoRespond:
		return
	default:
		p.answer(ctx, &job[S, C]{sender: ctx.Sender()}, &Reply[S]{
			Err: messages.ErrUnsupported.Errorf("the entities of %q take a %T or a %T, and not a %T",
				p.Stream, new(Do[C]), new(Read), m),
		})
	}
	if p.closing && p.idle.Len() == len(p.slots) && p.slots != nil {
		p.slots = nil
		p.idle.Init()
		ctx.Poison(ctx.Self())
	}
}

func errStopped() error { return messages.ErrClosed.Errorf("the entities are stopped") }

func (p *parent[S, C, E]) accept(ctx actor.Context, j *job[S, C]) {
	s := p.slots[j.Key]
	invalid := j.check()
	switch {
	case p.closing:
		p.answer(ctx, j, &Reply[S]{Err: errStopped()})
		return
	case j.probe && p.filled != nil:
		p.answer(ctx, j, &Reply[S]{Err: p.filled.err})
		return
	case j.probe:
		p.probe = j
		p.declare(ctx)
		return
	case invalid != nil:
		p.answer(ctx, j, &Reply[S]{Err: invalid})
		return
	case s == nil:
		s = &slot[S, C]{key: j.Key}
		p.slots[j.Key] = s
	case len(s.held) >= p.MaxHeld && !j.fills && j.due == nil: // the keeper bounds its own jobs
		p.answer(ctx, j, &Reply[S]{Err: messages.ErrOverloaded.Errorf(
			"%q has %d requests waiting: nothing was written, so send it again later", j.Key, len(s.held))})
		return
	case s.idle != nil:
		p.idle.Remove(s.idle)
		s.idle = nil
	}
	s.held, s.wanted = append(s.held, j), s.wanted || !j.fills && !j.saves
	if p.events.Name == "" {
		p.declare(ctx)
	} else if len(s.held) == 1 {
		p.dispatch(ctx, s)
	}
}

// declare starts the keeper, unless there is one.
func (p *parent[S, C, E]) declare(ctx actor.Context) {
	if p.keeper == nil {
		own := *p.shared
		p.keeper = ctx.Spawn(actor.PropsFromProducer(func() actor.Actor { return &keeper[S, C, E]{shared: own} }))
	}
}

// declared starts the requests that waited for the relations, or fails them. The next one then tries again.
func (p *parent[S, C, E]) declared(ctx actor.Context, m declared) {
	switch {
	case p.keeper == nil || !p.keeper.Equal(ctx.Sender()) || p.events.Name != "": // one of the two has restarted
	case m.err != nil:
		ctx.Stop(p.keeper)
		p.keeper = nil
		p.failAll(ctx, m.err)
		hasOwnWork := len(p.Commands) > 0 || p.KeepState
		if hasOwnWork && mayPass(m.err) && !errors.Is(m.err, messages.ErrClosed) && !p.redeclaring {
			p.redeclaring = true
			p.timers.After(retryPause, ctx.Self(), redeclare{})
		}
	default:
		p.relations = m.relations
		for _, key := range slices.Sorted(maps.Keys(p.slots)) {
			p.dispatch(ctx, p.slots[key])
		}
	}
}

func (p *parent[S, C, E]) answerProbe(ctx actor.Context, err error) {
	if p.probe != nil {
		p.answer(ctx, p.probe, &Reply[S]{Err: err})
		p.probe = nil
	}
}

func (p *parent[S, C, E]) dispatch(ctx actor.Context, s *slot[S, C]) {
	if s.child == nil {
		newChild := func() actor.Actor { return &child[S, C, E]{shared: p.shared, key: s.key, owner: p.owner} }
		s.child = ctx.Spawn(actor.PropsFromProducer(newChild))
	}
	ctx.Send(s.child, s.held[0])
}

func (p *parent[S, C, E]) finish(ctx actor.Context, reply *Reply[S]) {
	s := p.slots[reply.Key]
	if s == nil || s.child == nil || !s.child.Equal(ctx.Sender()) {
		return // The job was already answered, when the parent stopped or restarted.
	}
	s.wanted = s.wanted && s.held[0].erase == nil
	p.answer(ctx, s.held[0], reply)
	s.held[0] = nil
	s.held = s.held[1:]
	if len(s.held) > 0 {
		p.dispatch(ctx, s)
		return
	}
	if !s.wanted { // or such jobs would bring every entity into memory
		delete(p.slots, s.key)
		ctx.Stop(s.child)
		return
	}
	s.held = nil
	s.idle = p.idle.PushBack(s)
	s.idleSince = p.idleChecks
	p.scheduleIdleCheck(ctx)
}

func (p *parent[S, C, E]) answer(ctx actor.Context, j *job[S, C], reply *Reply[S]) {
	reply.ID, reply.Key = j.ID, j.Key
	if j.waiter != nil {
		j.waiter <- reply
	} else if j.sender != nil {
		ctx.Send(j.sender, reply)
	}
}

// failAll answers all that is held. It goes in order of key, so that a simulation repeats.
func (p *parent[S, C, E]) failAll(ctx actor.Context, cause error) {
	p.answerProbe(ctx, cause)
	for _, key := range slices.Sorted(maps.Keys(p.slots)) {
		s := p.slots[key]
		for i, j := range s.held {
			err := cause
			if i == 0 && s.child != nil && !j.read {
				err = messages.ErrOutcomeUnknown.Errorf(
					"the entities were stopped during the command, which may be stored")
			}
			p.answer(ctx, j, &Reply[S]{Err: err})
		}
	}
	clear(p.slots)
	p.idle.Init()
}

func (p *parent[S, C, E]) scheduleIdleCheck(ctx actor.Context) {
	if !p.checkScheduled && p.idle.Len() > 0 {
		p.checkScheduled = true
		p.timers.After(p.IdleAfter, ctx.Self(), idleCheck{})
	}
}

func (p *parent[S, C, E]) stopIdle(ctx actor.Context) {
	for p.idle.Len() > 0 && p.idle.Front().Value.(*slot[S, C]).idleSince < p.idleChecks {
		s := p.idle.Remove(p.idle.Front()).(*slot[S, C])
		delete(p.slots, s.key)
		ctx.Stop(s.child)
	}
	p.idleChecks++
	p.checkScheduled = false
	p.scheduleIdleCheck(ctx)
}
