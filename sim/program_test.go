package sim_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/sim"
)

type counter struct {
	Name string `leat:",primary"`
	N    int64
}

// computer is the world or a node.
type computer interface {
	Go(sim.Program) *sim.Task
	Do(sim.Program) error
}

// eachComputer explores a scenario whose programs run beside the store, and then on a node.
func eachComputer(t *testing.T, seeds int, scenario func(*sim.World, computer) error) {
	t.Run("embedded", func(t *testing.T) {
		explore(t, seeds, func(w *sim.World) error { return scenario(w, w) })
	})
	t.Run("node", func(t *testing.T) {
		explore(t, seeds, func(w *sim.World) error { return scenario(w, w.NewReliableNode()) })
	})
}

// count has four goroutines each add one to a counter three times, and checks the total.
func count(add func(context.Context, *leat.DB, *leat.Table[counter]) error) sim.Program {
	return func(ctx context.Context, db *leat.DB) error {
		counters, err := leat.DeclareTable[counter](ctx, db, "counters")
		if err != nil {
			return err
		}
		task.All(ctx, 4, func(int) {
			for range 3 {
				failure := add(ctx, db, counters)
				err = errors.Join(err, failure)
			}
		})
		if err != nil {
			return err
		}
		var total counter
		err = db.Transact(ctx, func(tx *leat.Tx) (err error) {
			total, _, err = counters.In(tx).Get(ctx, "a")
			return err
		})
		if err == nil && total.N != 12 {
			return fmt.Errorf("the total is %d", total.N)
		}
		return err
	}
}

func readThenWrite(ctx context.Context, _ *leat.DB, counters *leat.Table[counter]) error {
	row, _, err := counters.Get(ctx, "a")
	if err == nil {
		_, err = counters.Upsert(ctx, []counter{{"a", row.N + 1}})
	}
	return err
}

func inTransaction(ctx context.Context, db *leat.DB, counters *leat.Table[counter]) error {
	return db.Transact(ctx, func(tx *leat.Tx) error { return readThenWrite(ctx, db, counters.In(tx)) })
}

func failsWith(t *testing.T, text string, scenario sim.Scenario) {
	t.Helper()
	failure, _ := errors.AsType[*sim.Failure](sim.Explore(10, scenario))
	if failure == nil || !strings.Contains(failure.Err.Error(), text) {
		t.Errorf("the failure should say %q, and is %v", text, failure)
	}
}

func TestALostUpdateIsFoundAndATransactionHasNone(t *testing.T) {
	failsWith(t, "the total is", func(w *sim.World) error { return w.Do(count(readThenWrite)) })
	explore(t, 10, func(w *sim.World) error { return w.Do(count(inTransaction)) })
}

func TestATransactionRunsAgainWhereverItsConnectionBreaks(t *testing.T) {
	explore(t, 20, func(w *sim.World) error {
		err := w.NewNode().Do(count(inTransaction))
		if err != nil && strings.Contains(err.Error(), "could not be reached") { // for a whole minute
			return nil
		}
		return err
	})
}

// traceOf returns every step of a scenario that succeeds.
func traceOf(t *testing.T, seed uint64, scenario sim.Scenario) []string {
	t.Helper()
	finished := errors.New("finished")
	err := sim.Replay(seed, func(w *sim.World) error {
		if err := scenario(w); err != nil {
			return err
		}
		return finished
	})
	failure, _ := errors.AsType[*sim.Failure](err)
	if !errors.Is(err, finished) {
		t.Fatal(err)
	}
	return failure.Trace
}

// repeats checks that a scenario takes the same steps on any number of cores, and leaves no goroutine.
func repeats(t *testing.T, seeds uint64, scenario sim.Scenario) {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	before := runtime.NumGoroutine()
	for seed := range seeds {
		runtime.GOMAXPROCS(1)
		first := traceOf(t, seed, scenario)
		runtime.GOMAXPROCS(8)
		if !slices.Equal(first, traceOf(t, seed, scenario)) {
			t.Errorf("seed %d took other steps the second time", seed)
		}
	}
	// A goroutine's last act is to say that it has ended, so it may be counted for a moment more.
	for deadline := time.Now().Add(10 * time.Second); runtime.NumGoroutine() > before; runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatalf("%d goroutines are left", runtime.NumGoroutine()-before)
		}
	}
}

func TestASeedRepeatsProgramsThatCrashAndLeavesNoGoroutine(t *testing.T) {
	busy := func(w *sim.World) sim.Program {
		return func(ctx context.Context, db *leat.DB) error {
			counters, err := leat.DeclareTable[counter](ctx, db, "counters")
			if err != nil {
				return err
			}
			cache, err := counters.Cache(ctx, 10)
			if err != nil {
				return err
			}
			defer cache.Close()
			task.All(ctx, 3, func(int) {
				for range 5 {
					hurried, cancel := task.WithTimeout(ctx, time.Duration(w.Rand().IntN(9000))*time.Microsecond)
					w.Logf("%v", inTransaction(hurried, db, counters))
					cancel()
					row, _, err := cache.Get(ctx, "a")
					w.Logf("%v %v", row, err)
				}
			})
			shared := leat.SubscriptionOptions{Shared: true}
			if err := db.DeclareSubscription(ctx, "workers", "counters", shared, leat.FromStart()); err != nil {
				return err
			}
			return leat.Work(ctx, db, "workers", 3, func(ctx context.Context, job *leat.Job[counter]) error {
				w.Logf("%v, attempt %d", job.Row, job.Attempt)
				return task.Sleep(ctx, time.Duration(w.Rand().IntN(40))*time.Second)
			})
		}
	}
	repeats(t, 5, func(w *sim.World) error {
		w.Boot(func() { w.Go(busy(w)) })
		w.NewNode().Go(busy(w))
		w.CrashEvery(500)
		w.Advance(time.Minute)
		return nil
	})
}

func TestACrashEndsAProgramWhereItWaitsAndClosesItsStore(t *testing.T) {
	explore(t, 3, func(w *sim.World) error {
		var log []string
		var first *leat.DB
		w.Boot(func() {
			w.Go(func(ctx context.Context, db *leat.DB) error {
				if first == nil {
					first = db
				}
				log = append(log, "started")
				defer func() { log = append(log, fmt.Sprint("unwound ", recover())) }()
				err := task.Sleep(ctx, time.Minute)
				log = append(log, "woke")
				return err
			})
		})
		w.Settle()
		w.Crash()
		w.Advance(time.Hour)
		if want := []string{"started", "unwound <nil>", "started", "woke", "unwound <nil>"}; !slices.Equal(log, want) {
			return fmt.Errorf("the log is %q", log)
		}
		err := w.Do(func(ctx context.Context, _ *leat.DB) error {
			_, err := first.Relations(ctx)
			return err
		})
		if !errors.Is(err, leat.ErrClosed) {
			return fmt.Errorf("the store of the first process says %w", err)
		}
		w.CrashInNextCommit()
		if err := w.Do(count(inTransaction)); !errors.Is(err, leat.ErrOutcomeUnknown) {
			return fmt.Errorf("a program that crashed ends with %w", err)
		}
		return nil
	})
}

func TestTimersTimeOutsAndCancellingFollowSimulatedTime(t *testing.T) {
	eachComputer(t, 1, func(w *sim.World, c computer) error {
		var heard []string
		follow := func(ctx context.Context, db *leat.DB, events *leat.Stream[event]) error {
			for commit, err := range events.Subscribe(ctx, leat.FromStart()) {
				if err != nil {
					return err
				}
				for _, change := range commit.Changes {
					heard = append(heard, fmt.Sprint(change.Row.N, " at ", task.Now(ctx).Hour()))
				}
			}
			return db.Close()
		}
		program := func(ctx context.Context, db *leat.DB) error {
			events, err := leat.Declare[event](ctx, db, "events")
			if err != nil {
				return err
			}
			for _, n := range []int64{1, 3} {
				due := task.Now(ctx).Add(time.Duration(n) * time.Hour)
				if _, err := events.Append(ctx, []event{{n}}, leat.At(due)); err != nil {
					return err
				}
			}
			limited, cancel := task.WithTimeout(ctx, 2*time.Hour)
			defer cancel()
			child, cancelChild := context.WithCancel(context.WithValue(limited, event{}, 1))
			defer cancelChild()
			if err := follow(child, db, events); !errors.Is(err, context.DeadlineExceeded) {
				return fmt.Errorf("the time-out gives %w", err)
			}
			heard = append(heard, fmt.Sprint("time-out at ", task.Now(ctx).Hour()))
			return follow(ctx, db, events)
		}
		running := c.Go(program)
		w.Advance(4 * time.Hour)
		running.Cancel()
		if !running.Wait() || !slices.Equal(heard, []string{"1 at 1", "time-out at 2", "1 at 2", "3 at 3"}) {
			return fmt.Errorf("the program heard %q", heard)
		}
		return nil
	})
}

func TestAProgramThatMisbehavesFailsItsScenario(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	for text, program := range map[string]func(context.Context, *sim.World) error{
		"a program failed: no good": func(context.Context, *sim.World) error { return errors.New("no good") },
		"panicked: no good":         func(context.Context, *sim.World) error { panic("no good") },
		"only the scenario may":     func(_ context.Context, w *sim.World) error { w.Crash(); return nil },
		"ended its goroutine":       func(context.Context, *sim.World) error { runtime.Goexit(); return nil },
		"has not ended": func(ctx context.Context, _ *sim.World) error {
			return task.Wait(ctx, make(chan error))
		},
		"a goroutine of the real runtime": func(ctx context.Context, _ *sim.World) error {
			panicked := make(chan error)
			go func() {
				defer func() { panicked <- fmt.Errorf("%v", recover()) }()
				_ = task.Sleep(ctx, time.Second)
			}()
			return <-panicked
		},
		"[chan receive]:": func(ctx context.Context, w *sim.World) error {
			w.SetPatience(200 * time.Millisecond)
			err := task.Sleep(ctx, time.Second)
			<-release
			return err
		},
	} {
		failsWith(t, text, func(w *sim.World) error {
			w.Go(func(ctx context.Context, _ *leat.DB) error { return program(ctx, w) }).Wait()
			return nil
		})
	}
}

func TestAnIngestsSourceMayWaitForTheStore(t *testing.T) {
	eachComputer(t, 3, func(_ *sim.World, c computer) error {
		return c.Do(func(ctx context.Context, db *leat.DB) error {
			events, err := leat.Declare[event](ctx, db, "events")
			if err != nil {
				return err
			}
			if _, err := events.Append(ctx, []event{{1}, {2}}); err != nil {
				return err
			}
			receipt, err := events.Ingest(ctx, events.Scan(ctx))
			if err == nil && receipt.Last != 4 {
				return fmt.Errorf("the receipt is %+v", receipt)
			}
			return err
		})
	})
}

func TestATransactionRunsAgainIfItsReadIsCutShort(t *testing.T) {
	explore(t, 5, func(w *sim.World) error {
		node := w.NewReliableNode()
		return node.Do(func(ctx context.Context, db *leat.DB) error {
			events, err := leat.Declare[event](ctx, db, "events")
			for i := 0; i < 10 && err == nil; i++ {
				_, err = events.Append(ctx, make([]event, 200))
			}
			if err != nil {
				return err
			}
			cutOnce := sync.OnceFunc(func() { node.Partition(20 * time.Second) })
			return db.Transact(ctx, func(tx *leat.Tx) error {
				for _, err := range events.In(tx).Scan(ctx) {
					if err != nil {
						return err
					}
					cutOnce()
				}
				return nil
			})
		})
	})
}
