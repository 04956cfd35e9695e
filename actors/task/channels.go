package task

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// Wait receives from a channel, whether or not ctx ends.
func Wait[T any](ctx context.Context, from <-chan T) T {
	if s := SchedulerOf(ctx); s != nil {
		value, _ := poll(s, from, nil, nil)
		return value
	}
	return <-from
}

// Receive receives from a channel, or reports false if ctx ends first.
func Receive[T any](ctx context.Context, from <-chan T) (value T, ok bool) {
	return ReceiveUnless(ctx, from, nil)
}

// ReceiveUnless is [Receive] that also reports false if stop is closed first.
func ReceiveUnless[T any](ctx context.Context, from <-chan T, stop <-chan struct{}) (value T, ok bool) {
	if s := SchedulerOf(ctx); s != nil {
		return poll(s, from, ctx.Done(), stop)
	}
	select {
	case value = <-from:
		return value, true
	case <-ctx.Done():
	case <-stop:
	}
	return value, false
}

func poll[T any](s Scheduler, from <-chan T, done, stop <-chan struct{}) (value T, ok bool) {
	s.Until(func() bool {
		select {
		case value = <-from:
			ok = true
		default:
		}
		return ok || closed(done) || closed(stop)
	})
	return value, ok
}

func closed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// Send sends on a channel, or reports false if ctx ends first.
func Send[T any](ctx context.Context, to chan<- T, value T) bool {
	if s := SchedulerOf(ctx); s != nil {
		sent := false
		s.Until(func() bool {
			select {
			case to <- value:
				sent = true
			default:
			}
			return sent || ctx.Err() != nil
		})
		return sent
	}
	select {
	case to <- value:
		return true
	case <-ctx.Done():
		return false
	}
}

// Acquire is [semaphore.Weighted.Acquire].
func Acquire(ctx context.Context, from *semaphore.Weighted, n int64) (err error) {
	s := SchedulerOf(ctx)
	if s == nil {
		return from.Acquire(ctx, n)
	}
	s.Until(func() bool {
		err = ctx.Err()
		return err != nil || from.TryAcquire(n)
	})
	return err
}
