//go:build cgo

package duck

import (
	"context"
	"time"

	"github.com/leatdb/leat/messages"
)

// DuckDB does not look for an interrupt inside a function, or through much of its planning. A caller
// whose context has ended does not wait for that. The calls run on, and the connection is closed after them.

// interruptGrace is how long a caller waits for an interrupt to work, as it nearly always does.
const interruptGrace = 4 * interruptEvery

// abandoned is a connection's calls that nobody waits for.
type abandoned struct {
	returned <-chan struct{}
	cleanups []func() // what must wait until they have returned
}

var errAbandoned = messages.ErrUnavailable.Errorf("DuckDB is still busy with a statement that was cancelled")

// guardOrAbandon is [Conn.guard], but returns soon after ctx ends whatever DuckDB does. After an
// error the calls may still be running, so the caller must leave what they use to [Conn.whenIdle].
func (c *Conn) guardOrAbandon(ctx context.Context, calls func() error) error {
	if c.abandoned != nil || ctx.Done() == nil {
		return c.guard(ctx, calls)
	}
	var err error
	var panicked any
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		defer func() { panicked = recover() }()
		err = c.interruptible(ctx, calls)
	}()
	select {
	case <-returned:
	case <-ctx.Done():
		select {
		case <-returned:
		case <-time.After(interruptGrace):
			c.abandoned = &abandoned{returned: returned}
			return ctx.Err()
		}
	}
	if panicked != nil {
		panic(panicked) // on the caller's goroutine, whose actor has a supervisor
	}
	return err
}

// whenIdle runs a cleanup now or, if calls were abandoned, once they have returned.
func (c *Conn) whenIdle(cleanup func()) {
	if c.abandoned == nil {
		cleanup()
		return
	}
	c.abandoned.cleanups = append(c.abandoned.cleanups, cleanup)
}

// closeWhenIdle closes a connection that has abandoned calls. [DB.Close] waits for that.
func (c *Conn) closeWhenIdle() {
	c.db.closing.Go(func() {
		<-c.abandoned.returned
		for _, cleanup := range c.abandoned.cleanups {
			cleanup()
		}
		c.close()
	})
}
