// Package call is how a request reaches a store, and how its replies come back.
//
// A [Sender] takes a request and a [Sink]. The store is one, and so is a network client, so all that is built
// on a sender works with either. [Ask] makes a blocking call of one, and a [Process] gives one a PID.
//
// It is part of the engine, and is not offered to users.
package call

import (
	"cmp"
	"context"

	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// Sender is a store, or a way to reach one.
type Sender interface {
	// Send starts a request, whose replies go to sink, perhaps before Send returns.
	Send(ctx context.Context, request messages.Request, sink Sink) Flow
}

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
	case *messages.Leased:
		weight := 0
		for i := range r.Jobs {
			weight += overhead + len(r.Jobs[i].Change.Rows.Bytes()) + len(r.Jobs[i].Change.Old.Bytes())
		}
		return weight
	}
	return 0
}

// OnLast is a sink that is given only a request's final reply.
type OnLast func(messages.Reply)

// Deliver implements [Sink].
func (f OnLast) Deliver(reply messages.Reply, last bool) {
	if last {
		f(reply)
	}
}

// LastReply is a sink that passes on a request's final reply. It needs room for one.
type LastReply chan messages.Reply

// Deliver implements [Sink].
func (ch LastReply) Deliver(reply messages.Reply, last bool) {
	if last {
		ch <- reply
	}
}

// Ask sends a request that has one reply, and waits for that. [messages.Failed] is an error.
func Ask(ctx context.Context, to Sender, request messages.Request) (messages.Reply, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	replies := make(LastReply, 1)
	flow := to.Send(ctx, request, replies)
	if reply, ok := task.Receive(ctx, replies); ok {
		return reply, Failure(ctx, reply)
	}
	flow.Cancel()
	select {
	case reply := <-replies:
		return reply, Failure(ctx, reply)
	default:
		return nil, messages.ErrOutcomeUnknown.Errorf(
			"gave up waiting for a request that may still be carried out: %w", ctx.Err())
	}
}

// Failure returns the error that a final reply stands for, or nil. ctx is the request's.
func Failure(ctx context.Context, reply messages.Reply) error {
	switch r := reply.(type) {
	case *messages.Failed:
		return r.Err
	case *messages.Done:
		if r.Cancelled {
			return cmp.Or(ctx.Err(), context.Canceled)
		}
	}
	return nil
}
