// Package runtest lets a test run some of a store's actors on a journal, and stand in for the rest.
package runtest

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/messages"
)

// patience is how long a test waits for what must happen.
const patience = time.Minute

// Rig is a journal with the empty stream "logs", and an environment on it.
type Rig struct {
	*journaltest.Store
	Env *run.Env
	// AfterIdle, if set, is called once the test has ended and nothing holds the rig open, before the journal closes.
	AfterIdle func()
	t         testing.TB
}

// New returns a rig. When its test ends, it shuts down and waits until nothing holds it open.
func New(t testing.TB) *Rig {
	r := &Rig{Store: journaltest.New(t), t: t}
	logger := slog.New(slog.DiscardHandler)
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return logger }))
	runtime := run.Runtime{System: system, Clock: run.WallClock{}, Logger: logger}
	idle := make(chan struct{})
	tuning, limits := run.DefaultTuning(), messages.Limits{}.OrDefaults()
	r.Env = run.NewEnv(runtime, r.Journal, &tuning, limits, func() { close(idle) })
	t.Cleanup(func() {
		r.Env.Shutdown(func() {})
		Receive(t, idle)
		if r.AfterIdle != nil {
			r.AfterIdle()
		}
		r.Env.Close()
	})
	return r
}

// Receive returns a channel's next value, which must come.
func Receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

// Request is a call, and the replies to it.
type Request struct {
	*run.Call
	Replies chan messages.Reply
	t       testing.TB
}

// Deliver implements [call.Sink].
func (r *Request) Deliver(reply messages.Reply, _ bool) { r.Replies <- reply }

// Open opens a call, and has begin start its work.
func (r *Rig) Open(begin func(*run.Call) error) *Request {
	request := &Request{Replies: make(chan messages.Reply, 1024), t: r.t}
	request.Call = r.Env.NewCall(1, call.Local, request)
	request.Open(func() error { return begin(request.Call) })
	return request
}

// Expect returns a request's next reply, which must have a type.
func Expect[T messages.Reply](r *Request) T {
	r.t.Helper()
	reply := Receive(r.t, r.Replies)
	typed, ok := reply.(T)
	if !ok {
		r.t.Fatalf("got %T %+v, want a %T", reply, reply, typed)
	}
	return typed
}

// ExpectFailure checks that a request's next reply is a failure with a code.
func (r *Request) ExpectFailure(code messages.Code) {
	r.t.Helper()
	if err := Expect[*messages.Failed](r).Err; err.Code != code {
		r.t.Fatalf("got %v, want %s", err, code)
	}
}

// Steps returns those of a request's deliveries, up to and with the first for which last is true.
func (r *Request) Steps(last func(messages.Commit) bool) (steps []messages.Commit) {
	r.t.Helper()
	for !slices.ContainsFunc(steps, last) {
		delivery := Expect[*messages.Delivery](r)
		r.Handled(call.Weight(delivery))
		steps = append(steps, delivery.Commits...)
	}
	return steps
}

// Is returns a test for a marker, or with "" for a step that has rows.
func Is(marker messages.Marker) func(messages.Commit) bool {
	return func(step messages.Commit) bool { return step.Marker == marker }
}

// Lines returns some rows for "logs", of one session.
func Lines(session string, numbers ...int32) (lines []journaltest.Line) {
	for _, number := range numbers {
		lines = append(lines, journaltest.Line{Session: session, Number: number})
	}
	return lines
}
