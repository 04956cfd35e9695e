package task_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/sim"
)

// bothWays checks that some code succeeds on the real runtime and in the simulator.
func bothWays(t *testing.T, code func(context.Context) error) {
	t.Helper()
	if err := code(t.Context()); err != nil {
		t.Errorf("on the real runtime: %v", err)
	}
	err := sim.Explore(5, func(w *sim.World) error {
		return w.Do(func(ctx context.Context, _ *leat.DB) error { return code(ctx) })
	})
	if err != nil {
		t.Error(err)
	}
}

func TestValuesPassThroughAFullChannelInOrder(t *testing.T) {
	bothWays(t, func(ctx context.Context) error {
		numbers := make(chan int, 1)
		var got []int
		task.All(ctx, 2, func(role int) {
			for n := range 4 {
				if role == 0 {
					task.Send(ctx, numbers, n)
				} else {
					got = append(got, task.Wait(ctx, numbers))
				}
			}
		})
		if !slices.Equal(got, []int{0, 1, 2, 3}) {
			return fmt.Errorf("got %v", got)
		}
		return nil
	})
}

func TestATimeOutEndsEveryKindOfWait(t *testing.T) {
	bothWays(t, func(parent context.Context) error {
		ctx, cancel := task.WithTimeout(parent, time.Millisecond)
		defer cancel()
		called := make(chan struct{})
		task.AfterFunc(ctx, func() { close(called) })
		slept := task.Sleep(ctx, time.Hour)
		acquired := task.Acquire(ctx, semaphore.NewWeighted(0), 1)
		_, received := task.Receive(ctx, make(chan int))
		sent := task.Send(ctx, make(chan int), 1)
		task.Wait(ctx, called)
		timedOut := errors.Is(slept, context.DeadlineExceeded) && errors.Is(acquired, context.DeadlineExceeded)
		if !timedOut || received || sent {
			return errors.Join(fmt.Errorf("received: %v, sent: %v", received, sent), slept, acquired)
		}
		return nil
	})
}

func TestATimeOutEndsWithItsParentAndItsCause(t *testing.T) {
	bothWays(t, func(ctx context.Context) error {
		cause := errors.New("closing time")
		parent, end := context.WithCancelCause(ctx)
		child, cancel := task.WithTimeout(parent, time.Hour)
		defer cancel()
		end(cause)
		task.Wait(child, child.Done())
		if !errors.Is(child.Err(), context.Canceled) || !errors.Is(context.Cause(child), cause) {
			return fmt.Errorf("it ended with %w, because of %w", child.Err(), context.Cause(child))
		}
		return nil
	})
}
