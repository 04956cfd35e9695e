package blocking

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/messages"
)

const (
	// rejoinAfter is a worker's pause after a failure that may pass.
	rejoinAfter = 100 * time.Millisecond
	// partingTime is how long a worker that is stopping waits for a store to take its last word.
	partingTime = 5 * time.Second
)

// Handler does a job. If it reports that it has put the acknowledgement in a transaction, no other is sent.
type Handler func(ctx context.Context, job messages.Job, ackWait time.Duration) (transacted bool, err error)

// Work runs a handler on the jobs of a shared subscription, until ctx ends or the subscription cannot go on. It
// returns once every call of the handler has.
func Work(ctx context.Context, to call.Sender, request messages.Work, handle Handler) error {
	count := request.Concurrency
	if count < 1 || count > messages.MaxConcurrency {
		return messages.ErrInvalid.Errorf(
			"a worker's concurrency is from 1 to %d, and not %d", messages.MaxConcurrency, count)
	}
	// Each goroutine is a worker of its own, so no job waits here for a handler while its lease runs.
	request.Concurrency, request.AnswersAll = 1, true
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	task.All(ctx, count, func(int) {
		w := worker{to: to, request: request, handle: handle}
		stop(w.run(working))
	})
	if err := ctx.Err(); err != nil {
		return err
	}
	return context.Cause(working)
}

// worker does one job at a time.
type worker struct {
	to      call.Sender
	request messages.Work
	handle  Handler
	replies *Replies
	ackWait time.Duration
	name    string // the store's for it, or "" if its request has had no reply
	// rejoined is set after a broken connection, as the next job may then have had to wait for an earlier one.
	rejoined bool
}

func (w *worker) run(ctx context.Context) error {
	for {
		err := w.serve(ctx)
		if w.name == "" || !errors.Is(err, messages.ErrUnavailable) {
			return err
		}
		if err := task.Sleep(ctx, rejoinAfter); err != nil {
			return err
		}
	}
}

// serve does the jobs of one request.
func (w *worker) serve(ctx context.Context) error {
	// The request outlasts ctx, as cancelling it would fail an attempt that may yet succeed, or was never begun.
	w.name, w.replies = "", Begin(context.WithoutCancel(ctx), w.to, &w.request)
	defer w.replies.Close()
	for w.replies.await(ctx) {
		leased, err := As[messages.Leased](w.replies.Next())
		if err != nil {
			return err
		}
		w.rejoined = w.rejoined || w.name != "" && w.name != leased.Worker
		w.name, w.ackWait = leased.Worker, leased.AckWait
		for _, job := range leased.Jobs {
			if answer := w.do(ctx, job); answer != nil {
				w.tell(ctx, answer)
			}
		}
	}
	if w.name != "" {
		w.tell(ctx, &messages.Resign{Subscription: w.request.Subscription, Worker: w.name})
	}
	return ctx.Err()
}

// do returns the answer to a job, or nil if that is to be handed back.
func (w *worker) do(ctx context.Context, job messages.Job) messages.Request {
	name := w.request.Subscription
	refusal := &messages.Refuse{Subscription: name, Lease: job.Lease}
	if w.rejoined && ctx.Err() == nil {
		w.rejoined = false
		if _, err := call.Ask(ctx, w.to, &messages.Extend{Subscription: name, Lease: job.Lease}); err != nil {
			refusal.Reason = err.Error()
			return refusal
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	transacted, err := w.call(ctx, job)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil
	case err != nil:
		refusal.Reason = err.Error()
	case transacted: // The lease has ended with the transaction, unless that was not stored.
		refusal.Reason = "the handler returned no error, but its acknowledgement was not committed"
	default:
		return &messages.Ack{Subscription: name, Lease: job.Lease}
	}
	return refusal
}

func (w *worker) call(ctx context.Context, job messages.Job) (transacted bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the handler panicked: %v", cause)
		}
	}()
	return w.handle(ctx, job, w.ackWait)
}

// tell sends a request that is safe to repeat until the store has had it. A failure needs no report: a conflict
// means that the change is done or will come again, and any other ends the worker's own request too.
func (w *worker) tell(ctx context.Context, request messages.Request) {
	for ctx.Err() == nil {
		_, err := call.Ask(ctx, w.to, request)
		if !mayPass(err) || w.replies.ending() != nil {
			return
		}
		_ = task.Sleep(ctx, rejoinAfter) // the loop sees the end of ctx
	}
	parting, cancel := task.WithTimeout(context.WithoutCancel(ctx), partingTime)
	defer cancel()
	_, _ = call.Ask(parting, w.to, request)
}

func mayPass(err error) bool {
	_, coded := errors.AsType[*messages.Error](err)
	return err != nil && !coded || errors.Is(err, messages.ErrUnavailable) ||
		errors.Is(err, messages.ErrOutcomeUnknown) || errors.Is(err, messages.ErrOverloaded)
}

// await waits until Next need not, or reports false if ctx ends first.
func (r *Replies) await(ctx context.Context) bool {
	if r.taken > 0 {
		r.request.Handled(r.taken)
		r.taken = 0
	}
	for {
		r.mu.Lock()
		ready := len(r.waiting) > 0 || r.final != nil
		r.mu.Unlock()
		if ready {
			return true
		}
		if _, arrived := task.Receive(ctx, r.arrived); !arrived {
			return false
		}
	}
}
