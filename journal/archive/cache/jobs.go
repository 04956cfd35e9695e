package cache

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/leatdb/leat/messages"
)

// Runtime is how a cache starts goroutines and waits. The simulator has its own.
type Runtime interface {
	// Go starts a goroutine, with a context under which it can wait. It must not wait for it.
	Go(func(context.Context))
	// Wait returns once done is closed, or ctx has ended.
	Wait(ctx context.Context, done <-chan struct{})
	// After calls f after some time, unless stop is called first.
	After(ctx context.Context, d time.Duration, f func()) (stop func() bool)
}

type goRuntime struct{ running sync.WaitGroup }

func (r *goRuntime) Go(f func(context.Context)) { r.running.Go(func() { f(context.Background()) }) }

func (*goRuntime) Wait(ctx context.Context, done <-chan struct{}) {
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (*goRuntime) After(_ context.Context, d time.Duration, f func()) func() bool {
	return time.AfterFunc(d, f).Stop
}

// job is work on a goroutine, which any number of readers may wait for. The cache's lock guards it until it is done.
type job struct {
	began   uint64 // in ticks
	done    chan struct{}
	err     error
	cancel  func() // nil until it has begun
	stopped bool
}

var errClosed = messages.ErrClosed.Errorf("the store is closing")

func (j *job) stop() {
	j.stopped = true
	if j.cancel != nil {
		j.cancel()
	}
}

// start begins a job. The caller holds the lock, as end does when it is told the outcome. A closed cache calls neither.
func (c *Files) start(work func(context.Context) error, end func(error)) *job {
	j := &job{began: c.tick(), done: make(chan struct{})}
	if c.closed {
		j.err = errClosed
		close(j.done)
		return j
	}
	c.jobs[j] = struct{}{}
	c.config.Runtime.Go(func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		c.mu.Lock()
		j.cancel = cancel
		if j.stopped {
			cancel()
		}
		c.mu.Unlock()
		err := guarded(ctx, work)

		c.mu.Lock()
		defer c.mu.Unlock()
		if err != nil && j.stopped {
			err = errClosed
		}
		j.err = err
		delete(c.jobs, j)
		end(err)
		close(j.done)
	})
	return j
}

// guarded makes an error of a panic, since the goroutine has no supervisor.
func guarded(ctx context.Context, work func(context.Context) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = messages.ErrUnavailable.Errorf("fetching from the archive panicked: %v", cause)
		}
	}()
	if err := ctx.Err(); err != nil {
		return err
	}
	return work(ctx)
}

// await returns a job's error, or that of ctx if that ends first.
func (c *Files) await(ctx context.Context, j *job) error {
	endless := ctx.Done() == nil
	if endless {
		c.mu.Lock()
		ctx = c.reads
		c.mu.Unlock()
	}
	if !isClosed(j.done) {
		c.config.Runtime.Wait(ctx, j.done)
	}
	switch {
	case isClosed(j.done):
		return j.err
	case endless:
		return errClosed
	}
	return cmp.Or(ctx.Err(), error(errClosed))
}

// awaitSince is await for a caller that asked at a tick. The failure of a job that began earlier may have a cause that
// is over, so the work is then done once more. again is called under the lock, and returns nil if there is no need.
func (c *Files) awaitSince(ctx context.Context, asked uint64, j *job, again func() *job) error {
	err := c.await(ctx, j)
	if !isClosed(j.done) || j.err == nil || j.began > asked {
		return err
	}
	c.mu.Lock()
	j = again()
	c.mu.Unlock()
	if j == nil {
		return nil
	}
	return c.await(ctx, j)
}

// now returns the last tick.
func (c *Files) now() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ticks
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func (c *Files) sleep(ctx context.Context, d time.Duration) {
	over := make(chan struct{})
	stop := c.config.Runtime.After(ctx, d, func() { close(over) })
	defer stop()
	c.config.Runtime.Wait(ctx, over)
}
