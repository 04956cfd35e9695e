package actors

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// Sink takes the replies to a request, in order, from one goroutine at a time.
type Sink interface {
	// Deliver does not block. last is set on the final reply.
	Deliver(reply messages.Reply, last bool)
}

// Flow is the consumer's hold on a request in progress.
type Flow interface {
	// Handled returns the credit of replies that the consumer is done with: the sum of
	// their [Weight]. A request that is out of credit sends nothing but its final reply.
	Handled(weight int)
	// Cancel ends the request early, if it is of a kind that can be. A final reply still comes.
	Cancel()
}

// Weight returns the credit that a reply uses.
func Weight(reply messages.Reply) int {
	const overhead = 256
	switch r := reply.(type) {
	case *messages.Delivery:
		return read.Weight(r.Commits)
	case *messages.Page:
		return overhead + len(r.Rows.Bytes())
	}
	return 0
}

// errCancelled is the cause with which a call ends when its consumer cancels it.
var errCancelled = errors.New("cancelled")

// call is a request in progress. It holds the store open until it is finished.
type call struct {
	store    *Store
	id       uint64
	sink     Sink
	origin   *Origin        // nil in the store's own process
	writer   string         // the sending actor, whose writes stay in order; empty for a caller that waits
	hurried  bool           // its sender cannot wait for room in the write queue
	internal bool           // the store makes it of itself, on an actor's goroutine
	admitted int64          // bytes of the write queue
	serial   uint64         // if tracked
	state    *journal.State // if pinned
	finished atomic.Bool

	gauge atomic.Pointer[gauge] // of a subscription

	ending atomic.Pointer[error] // why the call should end early
	wake   atomic.Pointer[func()]

	unhandled atomic.Int64
	starved   atomic.Bool
}

// finish sends the final reply, unless one was sent.
func (c *call) finish(reply messages.Reply) {
	if !c.finished.CompareAndSwap(false, true) {
		return
	}
	defer c.store.release()
	if c.state != nil {
		defer c.state.Unpin()
	}
	if c.admitted > 0 {
		c.store.queue.Release(c.admitted)
	}
	if c.serial > 0 {
		c.store.untrack(c)
	}
	c.sink.Deliver(reply, true)
}

func (c *call) fail(err error) {
	if errors.Is(err, errCancelled) {
		c.finish(&messages.Done{ID: c.id, Cancelled: true})
		return
	}
	c.finish(&messages.Failed{ID: c.id, Err: messages.ErrUnavailable.Wrap(err)})
}

// goOn does the next part of a call's work on the goroutine of some actor, and sees that the
// call is answered even if that panics.
func (c *call) goOn(work func() error) {
	err := error(errInterrupted)
	defer func() {
		if err != nil {
			c.fail(err)
		}
	}()
	err = work()
}

var errInterrupted = messages.ErrOutcomeUnknown.Errorf("an actor of the store failed while it was passing the request on")

// reply sends a reply that is not the last, and spends its credit.
func (c *call) reply(reply messages.Reply) {
	c.unhandled.Add(int64(Weight(reply)))
	c.sink.Deliver(reply, false)
}

// hasCredit reports whether more may be sent. If not, the call is woken once it may.
func (c *call) hasCredit() bool {
	window := int64(c.store.Tuning.WindowBytes)
	if c.unhandled.Load() < window {
		return true
	}
	c.starved.Store(true)
	return c.unhandled.Load() <= window/2 && c.starved.CompareAndSwap(true, false)
}

func (c *call) Handled(weight int) {
	if c.unhandled.Add(-int64(weight)) <= int64(c.store.Tuning.WindowBytes)/2 && c.starved.CompareAndSwap(true, false) {
		c.rouse()
	}
}

func (c *call) Cancel() { c.end(errCancelled) }

// end asks whoever serves the call to finish it with a cause.
func (c *call) end(cause error) {
	if c.ending.CompareAndSwap(nil, &cause) {
		c.rouse()
	}
}

// ended returns the cause given to end, or nil.
func (c *call) ended() error {
	if cause := c.ending.Load(); cause != nil {
		return *cause
	}
	return nil
}

// onWake sets what is called, from any goroutine, when the call gains credit or should
// end. Whoever sets it checks ended afterwards.
func (c *call) onWake(wake func()) { c.wake.Store(&wake) }

func (c *call) rouse() {
	if wake := c.wake.Load(); wake != nil {
		(*wake)()
	}
}

// Sender is a store, or a way to reach one.
type Sender interface {
	Send(ctx context.Context, request messages.Request, sink Sink) Flow
}

// sinkFunc is given a request's final reply.
type sinkFunc func(messages.Reply)

func (f sinkFunc) Deliver(reply messages.Reply, last bool) {
	if last {
		f(reply)
	}
}

type lastReply chan messages.Reply

func (ch lastReply) Deliver(reply messages.Reply, last bool) {
	if last {
		ch <- reply
	}
}

// Ask sends a request that has one reply, and waits for that. [messages.Failed] is an error.
func Ask(ctx context.Context, to Sender, request messages.Request) (messages.Reply, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	replies := make(lastReply, 1)
	flow := to.Send(ctx, request, replies)
	var reply messages.Reply
	select {
	case reply = <-replies:
	case <-ctx.Done():
		flow.Cancel()
		select {
		case reply = <-replies:
		default:
			return nil, messages.ErrOutcomeUnknown.Errorf("gave up waiting for a request that may still be carried out: %w", ctx.Err())
		}
	}
	return reply, Failure(ctx, reply)
}

// Failure returns the error that a final reply stands for, or nil. ctx is the request's.
func Failure(ctx context.Context, reply messages.Reply) error {
	switch r := reply.(type) {
	case *messages.Failed:
		return r.Err
	case *messages.Done:
		if r.Cancelled && ctx.Err() != nil {
			return ctx.Err()
		} else if r.Cancelled {
			return context.Canceled
		}
	}
	return nil
}
