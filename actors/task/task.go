// Package task is how blocking code waits, sleeps and starts goroutines, so that package sim can run it unchanged.
//
// Each function takes a context. Outside a simulation it is the plain channel operation, go statement or timer that
// it is named for. Inside one, the context has a [Scheduler]: one goroutine runs at a time, and the seed says which.
//
// Code that waits here must hold no mutex meanwhile. Its channels must have a buffer or only ever be closed, because a
// scheduler polls them. context.WithCancel, WithValue and WithoutCancel need no replacement.
package task

import (
	"context"
	"sync/atomic"
	"time"
)

// Scheduler stands in for the Go runtime and the clock of one process. Only a simulator needs it.
type Scheduler interface {
	// Until lets others run until ready reports true, after which it does not call ready again.
	// If the process ends meanwhile, so does the calling goroutine.
	Until(ready func() bool)
	// When calls f once ready reports true, unless stop is called first. Neither may block.
	When(ready func() bool, f func()) (stop func() bool)
	// Go starts a goroutine.
	Go(f func())
	// Now returns the time of day.
	Now() time.Time
	// After calls f after d, unless stop is called first. f may not block.
	After(d time.Duration, f func()) (stop func() bool)
}

type schedulerKey struct{}

// With returns a context under which all waiting is done by a scheduler.
func With(ctx context.Context, s Scheduler) context.Context {
	return context.WithValue(ctx, schedulerKey{}, s)
}

// SchedulerOf returns that of a context, or nil.
func SchedulerOf(ctx context.Context) Scheduler {
	s, _ := ctx.Value(schedulerKey{}).(Scheduler)
	return s
}

// Go starts a goroutine.
func Go(ctx context.Context, f func()) {
	if s := SchedulerOf(ctx); s != nil {
		s.Go(f)
		return
	}
	go f()
}

// All runs each of n calls of f on a goroutine of its own, and waits for them all.
func All(ctx context.Context, n int, f func(i int)) {
	if n < 1 {
		return
	}
	var ended atomic.Int64
	done := make(chan struct{})
	for i := range n {
		Go(ctx, func() {
			defer func() {
				if ended.Add(1) == int64(n) {
					close(done)
				}
			}()
			f(i)
		})
	}
	Wait(ctx, done)
}

// AfterFunc is [context.AfterFunc] for an f that does not block.
func AfterFunc(ctx context.Context, f func()) (stop func() bool) {
	if s := SchedulerOf(ctx); s != nil {
		return s.When(func() bool { return ctx.Err() != nil }, f)
	}
	return context.AfterFunc(ctx, f)
}
