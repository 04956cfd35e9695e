package sim_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim"
)

type event struct{ N int64 }

func appendOf(e event) *messages.Append {
	return &messages.Append{Relation: messages.Target{Name: "events"}, Rows: messages.Structs([]event{e})}
}

func write(w *sim.World, n int64) error {
	_, _, err := w.Ask(appendOf(event{n}))
	return err
}

func explore(t *testing.T, seeds int, scenario sim.Scenario) {
	t.Helper()
	if err := sim.Explore(seeds, scenario); err != nil {
		t.Fatal(err)
	}
}

func TestACommitInDoubtIsKeptUnderSomeSeedsAndLostUnderOthers(t *testing.T) {
	for name, arm := range map[string]func(*sim.World){
		"crash":   (*sim.World).CrashInNextCommit,
		"failure": (*sim.World).FailNextCommit,
	} {
		counts := map[int]int{}
		explore(t, 20, func(w *sim.World) error {
			if err := errors.Join(sim.Declare[event](w, "events"), write(w, 1)); err != nil {
				return err
			}
			arm(w)
			if err := write(w, 2); !errors.Is(err, messages.ErrOutcomeUnknown) {
				return fmt.Errorf("the write ends with %w", err)
			}
			w.Crash()
			rows, err := sim.Rows[event](w, "events")
			counts[len(rows)]++
			return err
		})
		if counts[1] == 0 || counts[2] == 0 || len(counts) != 2 {
			t.Errorf("after a %s, seeds by the rows left: %v", name, counts)
		}
	}
}

func TestACrashWhileBootingStartsTheApplicationOnce(t *testing.T) {
	explore(t, 10, func(w *sim.World) error {
		started := 0
		w.CrashInNextCommit()
		w.Boot(func() {
			_ = sim.Declare[event](w, "events") // the first is cut short
			w.Spawn(actor.PropsFromFunc(func(actor.Context) { started++ }))
		})
		w.FailNextCommit()
		w.Settle()
		if started != 1 {
			return fmt.Errorf("%d actors started", started)
		}
		w.Crash()
		return write(w, 1)
	})
}

func TestTimersFollowElapsedTimeAndDieInACrash(t *testing.T) {
	explore(t, 3, func(w *sim.World) error {
		var heard []string
		var listener *actor.PID
		boots, began := 0, w.Now()
		w.Boot(func() {
			boots++
			listener = w.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
				if text, ok := ctx.Message().(string); ok {
					heard = append(heard, fmt.Sprint(text, " at ", w.Now().Sub(began).Round(time.Minute)))
				}
			}))
		})
		w.After(2*time.Hour, listener, "second")
		w.After(time.Hour, listener, "first")
		w.After(4*time.Hour, listener, "never")
		w.Advance(90 * time.Minute)
		w.ShiftClock(-24 * time.Hour)
		w.Advance(time.Hour)
		w.Crash()
		w.Advance(100 * time.Hour)
		if want := []string{"first at 1h0m0s", "second at -22h0m0s"}; !slices.Equal(heard, want) || boots != 2 {
			return fmt.Errorf("heard %q in %d boots, want %q in 2", heard, boots, want)
		}
		return nil
	})
}

func TestDescendantsRunUnderTheSeed(t *testing.T) {
	order := func(seed uint64) (started string) {
		var family func(name string) *actor.Props
		family = func(name string) *actor.Props {
			return actor.PropsFromFunc(func(ctx actor.Context) {
				if _, ok := ctx.Message().(*actor.Started); ok {
					started += name + " "
					if len(name) < 3 {
						ctx.Spawn(family(name + "a"))
						ctx.Spawn(family(name + "b"))
					}
				}
			})
		}
		scenario := func(w *sim.World) error {
			w.Spawn(family("r"))
			w.Settle()
			return nil
		}
		if err := sim.Replay(seed, scenario); err != nil {
			t.Fatal(err)
		}
		return started
	}
	orders := map[string]bool{}
	for seed := range uint64(10) {
		first := order(seed)
		if again := order(seed); first != again || len(strings.Fields(first)) != 7 {
			t.Fatalf("seed %d starts %q, and then %q", seed, first, again)
		}
		orders[first] = true
	}
	if len(orders) < 3 {
		t.Errorf("ten seeds give only the orders %v", orders)
	}
}

func TestWhatAScenarioDoesWrongIsAFailure(t *testing.T) {
	for want, scenario := range map[string]sim.Scenario{
		"still busy": func(w *sim.World) error {
			w.Spawn(actor.PropsFromFunc(func(ctx actor.Context) { ctx.Send(ctx.Self(), 1) }))
			w.Settle()
			return nil
		},
		"panicked: in an actor": func(w *sim.World) error {
			w.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
				if _, ok := ctx.Message().(*actor.Started); ok {
					ctx.ActorSystem().Root.Spawn(actor.PropsFromFunc(func(actor.Context) { panic("in an actor") }))
				}
			}))
			return nil
		},
		"is declared as": func(w *sim.World) error {
			return errors.Join(sim.Declare[event](w, "events"), sim.Declare[struct{ N string }](w, "events"))
		},
		"panicked: oops": func(*sim.World) error { panic("oops") },
		"from an actor": func(w *sim.World) error {
			_, _, err := w.Ask(&messages.Subscribe{})
			return err
		},
	} {
		failure, ok := errors.AsType[*sim.Failure](sim.Explore(1, scenario))
		if !ok || !strings.Contains(failure.Err.Error(), want) {
			t.Errorf("got %v, want %q", failure, want)
		}
	}
}

func TestAnAllowedPanicIsLeftToTheSupervisor(t *testing.T) {
	explore(t, 3, func(w *sim.World) error {
		starts := 0
		w.AllowPanics()
		w.Send(w.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
			switch ctx.Message().(type) {
			case *actor.Started:
				starts++
			case string:
				panic("in an actor")
			}
		})), "fail")
		w.Settle()
		if starts != 2 {
			return fmt.Errorf("the actor started %d times", starts)
		}
		return nil
	})
}
