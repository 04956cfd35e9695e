package entity

import (
	"encoding/json"
	"runtime/debug"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/messages"
)

// The pause before an append that was refused as overloaded is sent again doubles between these.
const (
	firstPause   = time.Millisecond
	longestPause = 250 * time.Millisecond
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
	indexed   bool // the index of names has been asked for

	job     *job[S, C]
	digest  string // of the job's command, if it has a Once
	current bool   // at was the entity's latest position at some moment since the job came
	writing bool   // the job's events may be stored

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
	if j.Once == "" {
		return
	}
	var err error
	if c.digest, err = digestOf(j.Command); err != nil {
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
	c.ctx.Request(c.store, request)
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
	c.ask(request, func(reply messages.Reply) {
		switch r := reply.(type) {
		case *messages.Page:
			if err := visit(r.Rows); err != nil {
				c.cancel()
				done(err)
			}
		case *messages.Done:
			done(nil)
		default:
			done(failure(reply))
		}
	})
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

// eventsAt returns what the job's command causes at a position.
func (c *child[S, C, E]) eventsAt(at position) ([]E, error) {
	state, err := c.stateAt(at)
	if err != nil {
		return nil, err
	}
	return c.Decide(state, c.job.Command)
}

func (c *child[S, C, E]) decide() {
	events, err := c.eventsAt(c.at)
	switch {
	case err != nil:
		c.answer(&finished[S]{Err: err})
	case len(events) == 0:
		c.answerWithState(false)
	default:
		c.commit(events)
	}
}

// commit applies the events before it stores them, and as they will be read back, so that
// none is stored from which the entity could not recover.
func (c *child[S, C, E]) commit(events []E) {
	state, err := c.stateAt(c.at)
	if err != nil {
		c.fail(err)
		return
	}
	next := c.at
	records := make([]eventRow, len(events))
	for i, event := range events {
		row := &records[i]
		if row.Record, err = c.record(event); err != nil {
			c.fail(err)
			return
		}
		row.Entity, row.Number, row.Metadata = c.key, next.number+1, c.job.Metadata
		if c.job.Once != "" {
			row.Once, row.OnceDigest = new(c.job.Once), new(c.digest)
		}
		if state, err = c.fold(state, &next, *row); err != nil {
			c.fail(err)
			return
		}
	}
	if next.state, err = encode(state); err != nil {
		c.fail(err)
		return
	}
	c.append(records, state, next, firstPause)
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

// append repeats a write only after a refusal. One whose outcome is unknown is reported
// as that: if it turns up later, the next append's condition fails.
func (c *child[S, C, E]) append(records []eventRow, state S, next position, pause time.Duration) {
	terms := messages.Terms{IfKeys: []messages.KeySeq{{Key: messages.Key{c.key}, Seq: c.at.seq}}}
	c.writing = true
	request := &messages.Append{ID: c.nextID(), Relation: c.events, Rows: messages.Structs(records), Terms: terms}
	c.ask(request, func(reply messages.Reply) {
		if appended, ok := reply.(*messages.Appended); ok {
			next.seq = appended.Receipt.Last
			c.at = next
			c.finish(&finished[S]{State: state, Seq: next.seq})
			return
		}
		c.writing = false
		switch err := failure(reply); err.Code {
		case messages.ErrConflict:
			c.catchUp(nil)
		case messages.ErrOverloaded:
			c.then = func(messages.Reply) { c.append(records, state, next, min(2*pause, longestPause)) }
			c.timers.After(pause, c.ctx.Self(), resume{c.nextID()})
		default:
			c.fail(err)
		}
	})
}
