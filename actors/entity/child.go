package entity

import (
	"encoding/json"
	"runtime/debug"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/tracing"
	"github.com/leatdb/leat/messages"
)

// position is an entity after some of its events. Its contents never change, and the user's
// functions get copies of the state, so one that fails half way leaves no trace.
type position struct {
	state  json.RawMessage // nil before any event
	seq    uint64
	number int64
	named  []namedCommand // the latest, up to onceKept of them
}

// resume ends a pause.
type resume struct{ id uint64 }

// child is the actor of one key. It has at most one job, and one request to the store.
type child[S, C, E any] struct {
	*shared[S, C, E]
	key string
	ctx actor.Context

	at        position // it is all on disk, though another holder of the entity may have got further
	recovered bool
	snapshots snapshotMark
	owner     messages.Owner // of the stream, as far as it knows
	indexed   bool           // the index of names has been asked for

	job     *job[S, C]
	span    *tracing.Span // of the job, if that is a command and there is a tracer
	digest  string        // of the job's command, if it has a Once
	current bool          // at was the entity's latest position at some moment since the job came
	writing bool          // the job's events may be stored

	id   uint64               // of the request to the store
	then func(messages.Reply) // takes its replies; nil if there is none
}

func (c *child[S, C, E]) Receive(ctx actor.Context) {
	c.ctx = ctx
	defer c.failOnPanic()
	switch m := ctx.Message().(type) {
	case *job[S, C]:
		c.begin(m)
	case messages.Reply:
		c.take(m)
	case *actor.DeadLetterResponse:
		c.take(undelivered(c.id))
	case resume:
		c.take(&messages.Done{ID: m.id})
	default:
		return
	}
	if c.job == nil || c.then != nil {
		return
	}
	switch {
	case c.job.erase != nil:
		c.erase()
	case !c.recovered:
		c.catchUp(nil)
	case c.job.read:
		c.answerWithState(false)
	case c.job.Once != "":
		c.checkName()
	default:
		c.decide()
	}
}

// begin takes a job. Its command's digest is made now, because Decide could change the command.
func (c *child[S, C, E]) begin(j *job[S, C]) {
	c.job = j
	c.current = false
	var err error
	switch {
	case j.due != nil:
		j.Command, err = c.commandOf(j.due.dueCommand)
	case j.Once != "":
		c.digest, err = digestOf(j.Command)
	}
	if c.tracer != nil && !j.read && j.erase == nil {
		c.span = c.tracer.Command(j.trace, c.Stream, j.Command)
		j.trace = c.span.TraceParent
	}
	if err != nil {
		c.fail(err)
	}
}

// failOnPanic turns a panic in the user's code into the job's error.
func (c *child[S, C, E]) failOnPanic() {
	cause := recover()
	if cause == nil {
		return
	}
	c.ctx.Logger().Error("leat: an entity panicked",
		"stream", c.Stream, "cause", cause, "stack", string(debug.Stack()))
	code := messages.ErrInvalid
	if c.writing {
		code = messages.ErrOutcomeUnknown
	}
	c.fail(code.Errorf("the entity %q panicked: %v", c.key, cause))
}

func (c *child[S, C, E]) ask(request messages.Request, then func(messages.Reply)) {
	c.then = then
	if c.job == nil || c.job.trace == "" {
		c.ctx.Request(c.store, request)
		return
	}
	envelope := &actor.MessageEnvelope{Message: request, Sender: c.ctx.Self()}
	envelope.SetHeader(call.TraceHeader, c.job.trace)
	c.ctx.Send(c.store, envelope)
}

func (c *child[S, C, E]) nextID() uint64 {
	c.id++
	return c.id
}

func (c *child[S, C, E]) take(reply messages.Reply) {
	then := c.then
	if then == nil || reply.RequestID() != c.id {
		return
	}
	if _, more := reply.(*messages.Page); !more {
		c.then = nil
	}
	then(reply)
}

// cancel ends the request to the store, if there is one.
func (c *child[S, C, E]) cancel() {
	if c.then != nil {
		c.ask(&messages.Cancel{ID: c.id}, nil)
	}
}

// scan gives each page of a scan to visit, until that fails, and then calls done.
func (c *child[S, C, E]) scan(request *messages.Scan, visit func(*messages.Batch) error, done func(error)) {
	request.ID = c.nextID()
	c.ask(request, scanning(visit, c.cancel, done))
}

// scanning returns what takes the replies to a scan.
func scanning(visit func(*messages.Batch) error, cancel func(), done func(error)) func(messages.Reply) {
	return func(reply messages.Reply) {
		switch r := reply.(type) {
		case *messages.Page:
			if err := visit(r.Rows); err != nil {
				cancel()
				done(err)
			}
		case *messages.Done:
			done(nil)
		default:
			done(failure(reply))
		}
	}
}

// failure returns the error of a reply that is not the one hoped for.
func failure(reply messages.Reply) *messages.Error {
	if failed, ok := reply.(*messages.Failed); ok {
		return failed.Err
	}
	return messages.ErrUnavailable.Errorf("the store answered with an unexpected %T", reply)
}

func (c *child[S, C, E]) fail(err error) { c.finish(&finished[S]{Err: err}) }

func (c *child[S, C, E]) finish(reply *finished[S]) {
	c.cancel()
	if c.job == nil {
		return
	}
	if c.job.saves && reply.Err == nil && c.snapshots.covers < c.at.seq {
		c.snapshotThenFinish(reply)
		return
	}
	if c.job.fills {
		reply.at = new(c.at)
	}
	if c.span != nil {
		c.span.End(reply.Err)
		c.span = nil
	}
	c.job = nil
	c.writing = false
	reply.Key = c.key
	succeeded := reply.Err == nil
	c.ctx.Request(c.ctx.Parent(), reply)
	if succeeded {
		c.snapshotIfDue()
	}
}

func (c *child[S, C, E]) stateAt(at position) (state S, err error) {
	if at.state == nil && c.Initial != nil {
		at.state, err = encode(c.Initial(c.key))
	}
	if at.state != nil {
		if err := json.Unmarshal(at.state, &state); err != nil {
			return state, messages.ErrInvalid.Errorf("a %T cannot be read back from its JSON: %w", state, err)
		}
	}
	return state, err
}

// answer ends a job that stores nothing. Such a job makes no conditional append, which would show whether another
// holder has got further. So unless the position is known to be current, the entity catches up first.
func (c *child[S, C, E]) answer(reply *finished[S]) {
	if c.current {
		c.finish(reply)
	} else {
		c.catchUp(reply)
	}
}

func (c *child[S, C, E]) answerWithState(duplicate bool) {
	state, err := c.stateAt(c.at)
	if err != nil {
		c.answer(&finished[S]{Err: err})
		return
	}
	c.answer(&finished[S]{State: state, Seq: c.at.seq, Duplicate: duplicate})
}

func (c *child[S, C, E]) fold(state S, at *position, row eventRow) (S, error) {
	event, err := c.Event(row.Record)
	if err != nil {
		return state, err
	}
	at.number = row.Number
	at.remember(row)
	return c.Apply(state, event), nil
}
