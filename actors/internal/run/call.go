package run

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// ErrCancelled is the cause with which a call ends when its consumer cancels it.
var ErrCancelled = errors.New("cancelled")

var errInterrupted = messages.ErrOutcomeUnknown.Errorf(
	"an actor of the store failed while it was passing the request on")

// Call is a request in progress, as the store sees it. Once open, it holds the store open until it is finished.
type Call struct {
	ID     uint64
	Origin *call.Origin
	// Writer is the sending actor, whose writes stay in order. It is empty for a caller that waits for each.
	Writer string
	// NeverWaits is set if its sender cannot wait for room in the write queue.
	NeverWaits bool
	// NoUserCode is set if the store made the request itself, or it was decoded from bytes. A panic is then the
	// store's own, and may come after a write has been passed on.
	NoUserCode bool
	// State, if set, is pinned until the call is finished.
	State *journal.State
	// Only is set for a read that needs no other relation of State.
	Only *journal.Relation
	// Within is set for a read of an open transaction.
	Within plan.Transaction
	// Gauge is what its server shows of it to other goroutines, if anything.
	Gauge atomic.Value
	// OnFinish, if set before anybody else has the call, is given the final reply before its consumer is.
	OnFinish func(messages.Reply)

	env    *Env
	sink   call.Sink
	serial atomic.Uint64
	queue  *semaphore.Weighted
	share  int64 // of queue

	finished  atomic.Bool
	ending    atomic.Pointer[error] // why it should end early
	wake      atomic.Pointer[func()]
	unhandled atomic.Int64 // the weight of replies that the consumer has not handled
	starved   atomic.Bool
	kept      atomic.Pointer[kept]
	unpinOnly func() // set once the pin of State has been narrowed to Only
}

// NewCall returns a call that is not open yet.
func (e *Env) NewCall(id uint64, origin *call.Origin, sink call.Sink) *Call {
	return &Call{env: e, ID: id, Origin: origin, sink: sink}
}

// NewInternalCall returns one that the store makes of itself.
func (e *Env) NewInternalCall(sink call.Sink) *Call {
	return &Call{env: e, Origin: call.Local, sink: sink, NoUserCode: true}
}

// ContinueTrace makes what an internal call commits a part of a trace, unless traceParent is empty.
func (c *Call) ContinueTrace(traceParent string) {
	if traceParent != "" {
		origin := *c.Origin
		origin.TraceParent = traceParent
		c.Origin = &origin
	}
}

// Open opens the call, and has begin start its work. The call fails if that does, or panics.
func (c *Call) Open(begin func() error) {
	if !c.env.Hold() {
		c.finished.Store(true)
		c.sink.Deliver(&messages.Failed{ID: c.ID, Err: ErrClosed()}, true)
		return
	}
	returned := false
	defer func() {
		switch {
		case returned:
		case c.NoUserCode:
			c.Fail(errInterrupted)
		default: // the user's rows or values panicked, on the user's goroutine
			c.Fail(messages.ErrInvalid.Errorf("the request panicked while it was being read"))
		}
	}()
	if err := begin(); err != nil {
		c.Fail(err)
	}
	returned = true
}

// Continue does the next part of the call's work on some actor's goroutine. The call fails if that does, or panics.
func (c *Call) Continue(work func() error) {
	err := error(errInterrupted)
	defer func() {
		if err != nil {
			c.Fail(err)
		}
	}()
	err = work()
}

// Then has begin start a request of the store's own on the call's behalf, and next go on from its reply.
func (c *Call) Then(begin func(inner *Call) error, next func(messages.Reply) error) {
	inner := c.env.NewInternalCall(call.OnLast(func(reply messages.Reply) {
		if err := call.Failure(context.Background(), reply); err != nil {
			c.Fail(err)
		} else {
			c.Continue(func() error { return next(reply) })
		}
	}))
	inner.Open(func() error { return begin(inner) })
}

// Retry has begin serve a stand-in for the call, and again for as long as that fails with an error.
func (c *Call) Retry(on error, begin func(attempt *Call) error) {
	attempt := c.env.NewInternalCall(call.OnLast(func(reply messages.Reply) {
		if failed, ok := reply.(*messages.Failed); !ok || !errors.Is(failed.Err, on) {
			c.Finish(reply)
			return
		}
		c.Continue(func() error {
			c.env.Reach("definition prepared again after a race")
			c.Retry(on, begin)
			return nil
		})
	}))
	attempt.ID, attempt.Origin, attempt.Writer = c.ID, c.Origin, c.Writer
	c.PassEndTo(attempt)
	attempt.Open(func() error { return begin(attempt) })
}

// PassEndTo has another call be asked to end when this one is.
func (c *Call) PassEndTo(other *Call) {
	passOn := func() {
		if cause := c.Ended(); cause != nil {
			other.End(cause)
		}
	}
	c.OnWake(passOn)
	passOn()
}

// SwapSink has the call's replies go to another sink, and returns the one that it had. Nobody may be serving it yet.
func (c *Call) SwapSink(sink call.Sink) call.Sink {
	c.sink, sink = sink, c.sink
	return sink
}

// BeforeAnswer has before decide when the final reply is sent. The call must have no other reply.
func (c *Call) BeforeAnswer(before func(answer func())) {
	sink := c.sink
	c.sink = call.OnLast(func(reply messages.Reply) {
		before(func() { sink.Deliver(reply, true) })
	})
}

// Admit takes a share of a queue until the call is finished. It waits for room if it may, for as long as ctx lasts.
func (c *Call) Admit(ctx context.Context, queue *semaphore.Weighted, share int64) error {
	if !queue.TryAcquire(share) {
		c.env.Reach("write queue full")
		if c.NeverWaits {
			return messages.ErrOverloaded.Errorf("the store has %d bytes of writes queued: "+
				"nothing was written, so send it again later", c.env.Limits.Queue)
		}
		if task.Acquire(ctx, queue, share) != nil {
			return ErrCancelled
		}
	}
	c.queue, c.share = queue, share
	c.env.queued.Add(share)
	return nil
}

// Finish sends the final reply, unless one was sent.
func (c *Call) Finish(reply messages.Reply) {
	if !c.finished.CompareAndSwap(false, true) {
		return
	}
	defer c.env.Release()
	if c.State != nil {
		defer c.State.Unpin()
	}
	if c.unpinOnly != nil {
		defer c.unpinOnly()
	}
	if c.queue != nil {
		c.queue.Release(c.share)
		c.env.queued.Add(-c.share)
	}
	if c.OnFinish != nil {
		c.OnFinish(reply)
	}
	if c.Serial() > 0 {
		c.Untrack()
	}
	c.sink.Deliver(reply, true)
}

// Fail finishes the call with an error. One that has no code is unavailable.
func (c *Call) Fail(err error) {
	if errors.Is(err, ErrCancelled) {
		c.Finish(&messages.Done{ID: c.ID, Cancelled: true})
		return
	}
	c.Finish(&messages.Failed{ID: c.ID, Err: messages.ErrUnavailable.Wrap(err)})
}

// Finished reports whether the final reply has been sent.
func (c *Call) Finished() bool { return c.finished.Load() }

// Reply sends a reply that is not the last, and spends its credit.
func (c *Call) Reply(reply messages.Reply) {
	c.unhandled.Add(int64(call.Weight(reply)))
	c.sink.Deliver(c.env.Traces.Mark(reply), false)
}

// SpendAllCredit has the call start with none.
func (c *Call) SpendAllCredit() { c.unhandled.Store(c.window()) }

func (c *Call) window() int64 { return int64(c.env.Tuning.WindowBytes) }

// HasCredit reports whether more may be sent. If not, the call is woken once it may.
func (c *Call) HasCredit() bool {
	if c.unhandled.Load() < c.window() {
		return true
	}
	c.starved.Store(true)
	// The consumer may have returned credit just before it could see that.
	return c.unhandled.Load() <= c.window()/2 && c.starved.CompareAndSwap(true, false)
}

// Handled implements [call.Flow].
func (c *Call) Handled(weight int) {
	if c.unhandled.Add(-int64(weight)) <= c.window()/2 && c.starved.CompareAndSwap(true, false) {
		c.wakeServer()
	}
}

// Cancel implements [call.Flow].
func (c *Call) Cancel() { c.End(ErrCancelled) }

// End asks whoever serves the call to finish it with a cause.
func (c *Call) End(cause error) {
	if c.ending.CompareAndSwap(nil, &cause) {
		c.wakeServer()
	}
}

// Ended returns the cause given to End, or nil.
func (c *Call) Ended() error {
	if cause := c.ending.Load(); cause != nil {
		return *cause
	}
	return nil
}

// OnWake sets what is called, from any goroutine, when the call gains credit or should
// end. Whoever sets it checks Ended afterwards.
func (c *Call) OnWake(wake func()) { c.wake.Store(&wake) }

func (c *Call) wakeServer() {
	if wake := c.wake.Load(); wake != nil {
		(*wake)()
	}
}

// Own notes a read in the call's transaction, if it has one, and returns what that has written to the relation.
func (c *Call) Own(r *journal.Relation, selector *read.Selector) (*read.Own, error) {
	if c.Within == nil {
		return nil, nil
	}
	return c.Within.Read(r, selector)
}

// PinNow returns the call's state, which is this moment's unless it has one already.
func (c *Call) PinNow() *journal.State {
	if c.State == nil {
		c.State = c.env.Journal.Pin()
	}
	return c.State
}
