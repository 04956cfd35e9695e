package entity

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/messages"
)

// retryPause is how long work that no caller waits for rests after a failure that may pass.
const retryPause = time.Second

// To the parent, from its keeper.
type (
	// declared says that the relations exist, or why they do not.
	declared struct {
		relations
		err error
	}
	// filled says that the table of states, if there is one, has every entity's, or why it does not.
	filled struct{ err error }
)

// keeper is the actor that does what no request asks for. It declares the relations (declare.go), and then fills the
// table of states (states.go), hands timers' commands to their entities (due.go), and has those that hold retention
// back take snapshots (retention.go).
type keeper[S, C, E any] struct {
	shared[S, C, E] // its own copy, as it sets the relations
	ctx             actor.Context

	lastID  uint64
	replies map[uint64]func(messages.Reply) // for each request to the store, and each pause
	answers map[uint64]func(*Reply[S])      // for each job
}

func (k *keeper[S, C, E]) Receive(ctx actor.Context) {
	k.ctx = ctx
	switch m := ctx.Message().(type) {
	case *actor.Started:
		k.replies, k.answers = map[uint64]func(messages.Reply){}, map[uint64]func(*Reply[S]){}
		k.declare()
	case messages.Reply:
		k.take(m)
	case resume:
		k.take(&messages.Done{ID: m.id})
	case *actor.DeadLetterResponse:
		for _, id := range slices.Sorted(maps.Keys(k.replies)) {
			k.take(undelivered(id))
		}
	case *Reply[S]:
		if then := k.answers[m.ID]; then != nil {
			delete(k.answers, m.ID)
			then(m)
		}
	}
}

func (k *keeper[S, C, E]) nextID() uint64 {
	k.lastID++
	return k.lastID
}

func (k *keeper[S, C, E]) ask(request messages.Request, then func(messages.Reply)) {
	k.replies[request.RequestID()] = then
	k.ctx.Request(k.store, request)
}

func (k *keeper[S, C, E]) take(reply messages.Reply) {
	then := k.replies[reply.RequestID()]
	switch reply.(type) {
	case *messages.Page, *messages.Delivery:
	default:
		delete(k.replies, reply.RequestID())
	}
	if then != nil {
		then(reply)
	}
}

func (k *keeper[S, C, E]) cancel(id uint64) {
	delete(k.replies, id)
	k.ctx.Request(k.store, &messages.Cancel{ID: id})
}

// write makes one, and sends it again for as long as the store is overloaded.
func (k *keeper[S, C, E]) write(request *messages.Append, done func(error)) {
	numbered := *request
	numbered.ID = k.nextID()
	k.ask(&numbered, func(reply messages.Reply) {
		switch failed, ok := reply.(*messages.Failed); {
		case !ok:
			done(nil)
		case failed.Err.Code == messages.ErrOverloaded:
			k.after(longestPause, func() { k.write(request, done) })
		default:
			done(failed.Err)
		}
	})
}

// scan is [child.scan] for the keeper, which has many requests at once.
func (k *keeper[S, C, E]) scan(request *messages.Scan, visit func(*messages.Batch) error, done func(error)) {
	request.ID = k.nextID()
	k.ask(request, scanning(visit, func() { k.cancel(request.ID) }, done))
}

// submit gives an entity a job, in turn with its other requests.
func (k *keeper[S, C, E]) submit(j *job[S, C], then func(*Reply[S])) {
	j.ID, j.sender = k.nextID(), k.ctx.Self()
	k.answers[j.ID] = then
	k.ctx.Send(k.ctx.Parent(), j)
}

// after calls a function once a pause has passed, unless the store is found to be closed meanwhile.
func (k *keeper[S, C, E]) after(pause time.Duration, then func()) {
	id := k.nextID()
	k.replies[id] = func(reply messages.Reply) {
		if _, resumed := reply.(*messages.Done); resumed {
			then()
		}
	}
	k.timers.After(pause, k.ctx.Self(), resume{id})
}

// retry calls a function after a pause, unless its failure was that the store or the entities are closed.
func (k *keeper[S, C, E]) retry(failure error, again func()) {
	if !errors.Is(failure, messages.ErrClosed) {
		k.after(retryPause, again)
	}
}

// warn logs a failure that no caller is told of, unless that is the closing of the store.
func (k *keeper[S, C, E]) warn(what string, cause error) {
	if !errors.Is(cause, messages.ErrClosed) {
		k.ctx.Logger().Warn("leat: "+what, "stream", k.Stream, "cause", cause)
	}
}
