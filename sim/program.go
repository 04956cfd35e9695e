package sim

import (
	"context"
	"errors"
	"fmt"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

// Program is ordinary blocking code. Each time that it waits, the seed decides who runs next.
//
// It must give ctx, or a context made from it, to every call. It starts goroutines, sleeps, reads the clock and sets
// time-outs with package [github.com/leatdb/leat/actors/task], and holds no mutex across a call that waits.
// A crash ends it where it waits, as [runtime.Goexit] would. db, and all that was made with it, ends then too.
type Program func(ctx context.Context, db *leat.DB) error

// Task is a program that has been started.
type Task struct {
	world     *World
	routine   *machine.Routine
	cancel    context.CancelFunc // nil until its first step
	cancelled bool
	returned  bool
}

// Go starts a program beside the store. An error from it fails the scenario. To start it
// again after each crash, call Go in [World.Boot].
func (w *World) Go(program Program) *Task { return w.launch(w.machine.Go, w.Store(), program) }

// Do runs a program beside the store, as [Task.Wait] does, and returns its error. A crash meanwhile is
// outcome_unknown.
func (w *World) Do(program Program) error { return do(w.Go, program) }

// Go starts a program on the node, as [World.Go] does. Its db behaves as one from leat.Connect.
func (n *Node) Go(program Program) *Task { return n.world.launch(n.node.Go, n.Store(), program) }

// Do is [World.Do] on the node.
func (n *Node) Do(program Program) error { return do(n.Go, program) }

func (w *World) launch(start func(func(context.Context)) *machine.Routine, store *actor.PID, program Program) *Task {
	t := &Task{world: w}
	t.routine = start(func(ctx context.Context) {
		ctx, t.cancel = context.WithCancel(ctx)
		if t.cancelled {
			t.cancel()
		}
		db, err := leat.Attach(w.machine.System, store)
		if err == nil {
			err = program(ctx, db)
		}
		t.returned = true
		if obeyed := t.cancelled && errors.Is(err, context.Canceled); err != nil && !obeyed {
			w.Fail(fmt.Errorf("a program failed: %w", err))
		}
	})
	return t
}

func do(start func(Program) *Task, program Program) (err error) {
	t := start(func(ctx context.Context, db *leat.DB) error {
		err = program(ctx, db)
		return nil
	})
	if !t.Wait() {
		return messages.ErrOutcomeUnknown.Errorf("the process crashed or stopped before the program returned")
	}
	return err
}

// Cancel ends the program's context. It may then return [context.Canceled].
func (t *Task) Cancel() {
	t.cancelled = true
	if t.cancel != nil {
		t.cancel()
	}
}

// Wait runs the world until the program ends, and lets time pass whenever all in it are waiting. It reports
// false if the program was ended by a crash, or the scenario has failed. One that would never end fails it.
func (t *Task) Wait() bool {
	m := t.world.machine
	for steps := 0; !t.routine.Ended() && m.Failure() == nil; steps++ {
		if steps == maxSteps || !t.world.step() && !m.Clock.Idle() {
			m.Fail(fmt.Errorf("a program has not ended after %d steps and %v. It is at:\n%s",
				steps, m.Clock.Elapsed(), t.routine.Stack()))
		}
	}
	return t.returned && m.Failure() == nil
}
