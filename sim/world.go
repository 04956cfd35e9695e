package sim

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
	"github.com/leatdb/leat/readers"
	"github.com/leatdb/leat/readers/statement"
	"github.com/leatdb/leat/sim/internal/machine"
)

// World is one process, with an empty store, on a simulated machine. Nothing happens in
// it but during a call that runs it: [World.Run], [World.Settle], [World.Advance], [World.Ask], [World.Do] and
// [Task.Wait]. Those, and [World.Crash], are for the scenario. The rest are for programs and actors too.
//
// Its actors must not block, start goroutines, or use the real clock, as Proto.Actor's
// futures and receive timeouts do. Give them [World.Now] and [World.After] instead.
type World struct {
	machine *machine.Machine
	boot    []func()
	booting bool
	nodes   []*machine.Node
}

func newWorld(seed uint64, trace *machine.Trace) *World {
	m := machine.New(seed, trace)
	m.Odds = map[machine.Fault]float64{}
	m.NewSQL = func() plan.SQL { return readers.NewSQL(readers.Options{Simulated: true}) }
	m.Reads = statement.Reads
	return &World{machine: m}
}

// end stops all computers, so that they leave no goroutine behind.
func (w *World) end() {
	for _, node := range w.nodes {
		node.Vanish()
	}
	w.machine.Crash()
}

// Store returns the store's PID, which changes with each crash.
func (w *World) Store() *actor.PID { return w.machine.Store.PID() }

// Rand returns the seed's randomness.
func (w *World) Rand() *rand.Rand { return w.machine.Rand }

// Logf adds a line to the trace.
func (w *World) Logf(format string, args ...any) { w.machine.Trace.Logf(format, args...) }

// Fail fails the scenario, and stops the world. It is how an actor reports a broken invariant.
func (w *World) Fail(err error) { w.machine.Fail(err) }

// Boot calls start now, and again after each crash. It is the application's main: start the
// programs and actors in it.
func (w *World) Boot(start func()) {
	w.boot = append(w.boot, start)
	w.start(w.boot[len(w.boot)-1:])
}

// start runs boot functions. If the process crashes meanwhile, it begins again with them all.
func (w *World) start(functions []func()) {
	w.booting = true
	defer func() { w.booting = false }()
	for i := 0; i < len(functions) && w.machine.Failure() == nil; i++ {
		functions[i]()
		if w.machine.Down() {
			w.openStore()
			functions, i = w.boot, -1 // the loop starts again
		}
	}
}

// AllowPanics leaves a panic in one of your actors to its supervisor. Otherwise it fails the scenario.
func (w *World) AllowPanics() { w.machine.MayPanic = true }

// Spawn starts an actor, which lasts until it stops or the process crashes. All
// that it spawns is simulated too.
func (w *World) Spawn(props *actor.Props) *actor.PID { return w.machine.Spawn(props) }

// Send puts a message in an actor's mailbox.
func (w *World) Send(to *actor.PID, message any) { w.machine.System.Root.Send(to, message) }

// Run takes up to so many steps, and reports whether more could be taken. In a step, an actor handles a message
// or a program runs until it waits. It is for stopping part way, to crash or to send more.
func (w *World) Run(steps int) bool {
	for ; steps > 0; steps-- {
		if !w.step() {
			return false
		}
	}
	return w.machine.Busy()
}

// mustBeScenario refuses a call that would run the world from inside one of its own steps.
func (w *World) mustBeScenario() {
	if w.machine.InRoutine() {
		panic("sim: only the scenario may run or crash the world: a program waits with task.Sleep")
	}
}

func (w *World) step() bool {
	w.mustBeScenario()
	stepped := w.machine.Step()
	if w.machine.Down() {
		w.reboot()
	}
	return stepped
}

// maxSteps is how many steps it takes to decide that actors will never be idle.
const maxSteps = 1_000_000

// Settle runs the world until all in it are waiting. It waits for no timer.
func (w *World) Settle() {
	if w.Run(maxSteps) {
		w.Fail(fmt.Errorf("the world is still busy after %d steps", maxSteps))
	}
}

// Now returns the time of day.
func (w *World) Now() time.Time { return w.machine.Clock.Now() }

// After sends a message once some time has passed, unless the process crashes first.
func (w *World) After(d time.Duration, to *actor.PID, message any) {
	w.machine.Clock.AfterFunc(d, func() { w.Send(to, message) })
}

// Advance lets time pass, and settles the actors after each timer. It takes no real time to wait.
func (w *World) Advance(d time.Duration) {
	clock := w.machine.Clock
	end := clock.Elapsed() + d
	for w.machine.Failure() == nil {
		w.Settle()
		left := max(end-clock.Elapsed(), 0)
		wait, due := clock.Next()
		if !due || wait > left || left == 0 {
			clock.Pass(left)
			w.Settle()
			return
		}
		clock.Pass(wait)
	}
}

// ShiftClock moves the time of day, forward or back, and no timer.
func (w *World) ShiftClock(by time.Duration) { w.machine.Clock.Shift(by) }

// Crash ends the process now, with its programs, actors, messages and timers, and boots another.
// A fault that was asked for and has not struck is called off.
func (w *World) Crash() {
	w.mustBeScenario()
	w.machine.Trace.Logf("crash")
	w.machine.Crash()
	w.machine.Disarm()
	w.reboot()
}

// CrashEvery has the process crash by itself about once in so many steps, and in some of its commits as well.
// With 0 it no longer does.
func (w *World) CrashEvery(steps int) {
	const stepsPerCommit = 20 // roughly, so that both kinds of crash are common
	odds := 0.0
	if steps > 0 {
		odds = 1 / float64(steps)
	}
	w.machine.Odds[machine.CrashAnywhere] = odds
	w.machine.Odds[machine.CrashInSync] = min(odds*stepsPerCommit, 0.5)
}

// CrashInNextCommit makes the process crash while the next commit is being written.
// The seed decides whether that commit survives.
func (w *World) CrashInNextCommit() { w.machine.Arm(machine.CrashInSync) }

// FailNextCommit makes the disk fail the next commit, which is then outcome_unknown. The
// seed decides whether it survives. The store refuses all writes until the next crash.
func (w *World) FailNextCommit() { w.machine.Arm(machine.FailedSync) }

func (w *World) reboot() {
	if !w.booting {
		w.openStore()
		w.start(w.boot)
	}
}

func (w *World) openStore() {
	m := w.machine
	m.Boot(messages.Limits{})
	if m.Failure() == nil {
		m.AfterCrash(m.Store.Shutdown) // so that a handle which was kept cannot read the past
	}
}

// Ask sends the store a request, and runs the world until its last reply, which it returns
// with the rows of any pages. [messages.Failed] is an error, and a crash meanwhile is
// outcome_unknown. Subscriptions and snapshots last, and so need an actor.
func (w *World) Ask(request messages.Request) (messages.Reply, *messages.Batch, error) {
	switch request.(type) {
	case *messages.Subscribe, *messages.OpenSnapshot, *messages.Cancel:
		err := messages.ErrInvalid.Errorf("a %T has no last reply to wait for: send it from an actor", request)
		return nil, nil, err
	}
	var pages []*messages.Batch
	var last messages.Reply
	store := w.Store()
	w.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		switch m := ctx.Message().(type) {
		case *actor.Started:
			ctx.Request(store, request)
		case *messages.Page:
			pages = append(pages, m.Rows)
		case messages.Reply:
			last = m
			ctx.Stop(ctx.Self())
		}
	}))
	for n := 0; last == nil; n++ {
		if n == maxSteps || !w.step() || last == nil && w.Store() != store {
			err := messages.ErrOutcomeUnknown.Errorf("the process crashed or stopped before the store answered")
			return nil, nil, err
		}
	}
	if failed, ok := last.(*messages.Failed); ok {
		return nil, nil, failed.Err
	}
	if pages == nil {
		return last, nil, nil
	}
	return last, rows.Concat(pages...), nil
}

// Declare creates the stream whose rows are the struct T or, if it exists, checks that it fits T.
func Declare[T any](w *World, name string) error {
	definition, err := messages.DefinitionOf[T](name)
	if err != nil {
		return err
	}
	reply, _, err := w.Ask(&messages.Create{Definition: definition, IfAbsent: true})
	if err != nil {
		return err
	}
	return definition.Fits(reply.(*messages.Described).Relation.Definition)
}

// Rows returns all of a stream's rows, in order.
func Rows[T any](w *World, name string) ([]T, error) {
	_, rows, err := w.Ask(&messages.Scan{Relation: messages.Target{Name: name}})
	if err != nil {
		return nil, err
	}
	return messages.Decode[T](rows)
}
