package run_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/internal/run/runtest"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

func TestACallHasOneFinalReplyWhateverBecomesOfIt(t *testing.T) {
	rig := runtest.New(t)
	twice := rig.Open(func(c *run.Call) error {
		c.Finish(new(messages.Done))
		return errors.New("too late")
	})
	runtest.Expect[*messages.Done](twice)
	if len(twice.Replies) > 0 {
		t.Errorf("a second final reply came: %v", <-twice.Replies)
	}
	rig.Open(func(*run.Call) error { return errors.New("no code") }).ExpectFailure(messages.ErrUnavailable)
	rig.Open(func(c *run.Call) error {
		return c.Read(func(context.Context) (run.Output, error) { panic("in a reader") })
	}).ExpectFailure(messages.ErrUnavailable)
}

func TestAPanicIsBlamedOnlyOnARequestThatHasTheUsersCode(t *testing.T) {
	rig := runtest.New(t)
	for noUserCode, want := range map[bool]messages.Code{false: messages.ErrInvalid, true: messages.ErrOutcomeUnknown} {
		var got error
		sink := call.OnLast(func(reply messages.Reply) { got = call.Failure(t.Context(), reply) })
		c := rig.Env.NewCall(1, call.Local, sink)
		c.NoUserCode = noUserCode
		func() {
			defer func() { _ = recover() }()
			c.Open(func() error { panic("part way") })
		}()
		if !errors.Is(got, want) {
			t.Errorf("with NoUserCode %v the call ends with %v, want %s", noUserCode, got, want)
		}
	}
}

func TestAShutdownEndsReadsAndRefusesNewCalls(t *testing.T) {
	rig := runtest.New(t)
	started := make(chan struct{})
	reading := rig.Open(func(c *run.Call) error {
		return c.Read(func(ctx context.Context) (run.Output, error) {
			close(started)
			<-ctx.Done()
			return run.Output{}, ctx.Err()
		})
	})
	runtest.Receive(t, started)
	rig.Env.Shutdown(func() {})
	reading.ExpectFailure(messages.ErrClosed)
	rig.Open(func(*run.Call) error { return errors.New("it began") }).ExpectFailure(messages.ErrClosed)
}

func TestAShutdownThatAPanicCutsShortIsDoneAgain(t *testing.T) {
	rig := runtest.New(t)
	rig.Env.Hold()
	defer rig.Env.Release()
	func() {
		defer func() { _ = recover() }()
		rig.Env.Shutdown(func() { panic("part way") })
	}()
	times := 0
	for range 2 {
		rig.Env.Shutdown(func() { times++ })
	}
	if times != 1 {
		t.Errorf("the rest of it ran %d times, want once", times)
	}
}

func TestRetryGoesOnOnlyAfterItsOwnError(t *testing.T) {
	again, attempts := messages.ErrConflict.Errorf("again"), 0
	runtest.New(t).Open(func(c *run.Call) error {
		c.Retry(again, func(*run.Call) error {
			attempts++
			if attempts < 3 {
				return again
			}
			return messages.ErrInvalid.Errorf("for good")
		})
		return nil
	}).ExpectFailure(messages.ErrInvalid)
	if attempts != 3 {
		t.Errorf("it made %d attempts, want 3", attempts)
	}
}

func TestACallIsWokenOnceHalfOfItsCreditIsBack(t *testing.T) {
	rig := runtest.New(t)
	c, wakes, window := rig.Env.NewCall(1, call.Local, nil), 0, rig.Env.Tuning.WindowBytes
	c.OnWake(func() { wakes++ })
	c.SpendAllCredit()
	if c.HasCredit() {
		t.Fatal("it has credit after spending all")
	}
	for quarter, want := range []int{0, 1, 1} {
		c.Handled(window / 4)
		if wakes != want {
			t.Errorf("after %d quarters it was woken %d times, want %d", quarter+1, wakes, want)
		}
	}
}

// echo reports what it is given, and panics on "panic".
type echo struct{ heard chan<- string }

func (e echo) Start()              { e.heard <- "start" }
func (e echo) Abandon(message any) { e.heard <- fmt.Sprint("abandon ", message) }

func (e echo) Receive(message any) {
	if message == "panic" {
		panic("as asked")
	}
	e.heard <- fmt.Sprint(message)
}

func TestAnActorAbandonsItsWorkAndRestartsHoweverOftenItPanics(t *testing.T) {
	heard := make(chan string, 100)
	env := runtest.New(t).Env
	env.System.Root.WithSpawnMiddleware(func(next actor.SpawnFunc) actor.SpawnFunc { return next }) // as a caller's may
	ref := env.Spawn("echo", func(*run.Ref, bool) run.Behavior { return echo{heard} })
	defer ref.Stop()
	want := []string{"start"}
	for range 20 {
		ref.Send("panic")
		want = append(want, "abandon panic", "start")
	}
	ref.Send("hello")
	for _, want := range append(want, "hello") {
		if got := runtest.Receive(t, heard); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestARegistryStartsNoActorForADroppedGeneration(t *testing.T) {
	rig, heard := runtest.New(t), make(chan string, 100)
	registry := run.NewRegistry(rig.Env, func(uint64, *atomic.Bool) *run.Ref {
		return rig.Env.Spawn("echo", func(*run.Ref, bool) run.Behavior { return echo{heard} })
	})
	generation := rig.Relation("logs").Generation()
	if registry.SendIfRunning(generation, "early") || !registry.Send(generation, "first") {
		t.Fatal("only Send should start an actor")
	}
	rig.Do(&op.Drop{Generation: generation})
	registry.Remove(generation, "last")
	if registry.Send(generation, "late") {
		t.Error("it took a message for a dropped generation")
	}
	for _, want := range []string{"start", "first", "last", fmt.Sprint(run.Quit{})} {
		if got := runtest.Receive(t, heard); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}
