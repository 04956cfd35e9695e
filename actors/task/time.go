package task

import (
	"context"
	"time"
)

// Now returns the time of day.
func Now(ctx context.Context) time.Time {
	if s := SchedulerOf(ctx); s != nil {
		return s.Now()
	}
	return time.Now()
}

// After is [time.AfterFunc] for an f that does not block. It takes no notice of the end of ctx.
func After(ctx context.Context, d time.Duration, f func()) (stop func() bool) {
	if s := SchedulerOf(ctx); s != nil {
		return s.After(d, f)
	}
	return time.AfterFunc(d, f).Stop
}

// Sleep waits for some time, or returns the error of ctx if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	over := make(chan struct{})
	stop := After(ctx, d, func() { close(over) })
	defer stop()
	if _, slept := Receive(ctx, over); !slept {
		return ctx.Err()
	}
	return nil
}

// WithTimeout is [context.WithTimeout].
func WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	s := SchedulerOf(parent)
	if s == nil {
		return context.WithTimeout(parent, d)
	}
	t := &timeout{Context: parent, deadline: s.Now().Add(d), done: make(chan struct{})}
	if earlier, has := parent.Deadline(); has && earlier.Before(t.deadline) {
		t.deadline = earlier
	}
	ctx, cancel := context.WithCancel(t)
	if err := parent.Err(); err != nil {
		t.end(err)
	} else if d <= 0 {
		t.end(context.DeadlineExceeded)
	}
	stopTimer := s.After(d, func() { t.end(context.DeadlineExceeded) })
	unwatch := AfterFunc(parent, func() { t.end(parent.Err()) })
	return ctx, func() {
		stopTimer()
		unwatch()
		cancel()
	}
}

// timeout is a context that a scheduler ends. It has one child, a standard context, through which its error reaches
// all further descendants with no goroutine.
type timeout struct {
	context.Context
	deadline time.Time
	done     chan struct{}
	err      error
	endChild func()
}

func (t *timeout) Deadline() (time.Time, bool) { return t.deadline, true }

func (t *timeout) Done() <-chan struct{} { return t.done }

func (t *timeout) Err() error { return t.err }

// AfterFunc is how package context attaches the child.
func (t *timeout) AfterFunc(f func()) (stop func() bool) {
	t.endChild = f
	return func() bool { return t.err == nil }
}

func (t *timeout) end(err error) {
	if t.err == nil {
		t.err = err
		close(t.done)
		t.endChild()
	}
}
