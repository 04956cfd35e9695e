package sim

import (
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/leatdb/leat/sim/internal/machine"
)

// Scenario drives one world, and returns an error if an invariant does not hold. All
// its state must start afresh with each call, and all its randomness come from [World.Rand].
type Scenario func(*World) error

// Explore runs a scenario with each seed from 1 through seeds. It returns the first
// [Failure], or nil.
func Explore(seeds int, scenario Scenario) error {
	if seeds < 1 {
		return fmt.Errorf("sim: %d seeds would test nothing", seeds)
	}
	for seed := range uint64(seeds) {
		if err := Replay(seed+1, scenario); err != nil {
			return err
		}
	}
	return nil
}

// Replay runs a scenario with one seed. It returns a [Failure], or nil.
func Replay(seed uint64, scenario Scenario) error {
	trace := &machine.Trace{Verbose: true}
	w := newWorld(seed, trace)
	defer w.end() // even if the scenario ends its goroutine
	w.reboot()
	if w.machine.Failure() == nil {
		w.play(scenario)
	}
	w.end()
	if err := w.machine.Failure(); err != nil {
		return &Failure{Seed: seed, Err: err, Trace: trace.Lines}
	}
	return nil
}

func (w *World) play(scenario Scenario) {
	defer func() {
		if cause := recover(); cause != nil {
			w.machine.Fail(fmt.Errorf("the scenario panicked: %v\n%s", cause, debug.Stack()))
		}
	}()
	if err := scenario(w); err != nil {
		w.machine.Fail(err)
	}
	w.Settle() // so that a check in an actor is not passed over
}

// Failure is a seed with which a scenario fails.
type Failure struct {
	Seed  uint64
	Err   error
	Trace []string // each step, fault and [World.Logf], in order
}

// shownSteps is how much of the trace is in a failure's text.
const shownSteps = 40

// Error gives the cause, how to repeat it, and the end of the trace.
func (f *Failure) Error() string {
	return fmt.Sprintf("seed %d: %v\nsim.Replay(%d, scenario) repeats it. The last steps were:\n%s",
		f.Seed, f.Err, f.Seed, strings.Join(f.Trace[max(len(f.Trace)-shownSteps, 0):], "\n"))
}

// Unwrap returns the cause.
func (f *Failure) Unwrap() error { return f.Err }
