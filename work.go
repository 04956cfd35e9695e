package leat

import (
	"context"
	"time"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
)

// SubscriptionOptions are those of [DB.DeclareSubscription].
type SubscriptionOptions = messages.SubscriptionOptions

// DeclareSubscription makes a subscription to the rows of a relation that [Key] and [Where] select, from now unless
// a start is given. If it is shared, [Work] handles its changes. If not, a subscriber holds it with [Named].
//
// One that exists keeps its place, and takes these options. If its relation, its selection or whether it is shared
// differs, the error is [ErrExists].
func (db *DB) DeclareSubscription(
	ctx context.Context, name, relation string, options SubscriptionOptions, selection ...ReadOption,
) error {
	if options.Start != (messages.Start{}) {
		selection = append([]ReadOption{starting(options.Start)}, selection...)
	}
	reading, err := readingOf(selection)
	if err != nil {
		return err
	}
	options.Start = reading.From
	_, err = blocking.Ask[messages.Described](ctx, db.to, &messages.CreateSubscription{
		Name: name, Relation: messages.Target{Name: relation},
		Selection: reading.Selection, Options: options, Amend: true,
	})
	return err
}

// Job is one attempt at one change of a shared subscription.
type Job[T any] struct {
	Change[T]
	Attempt int             // from 1
	AckWait time.Duration   // the time that it has, and that Extend gives it again
	Step    messages.Commit // the change before it was decoded, with the time of its commit

	to           call.Sender
	subscription string
	lease        messages.Lease
	transacted   bool
}

// Extend starts the job's time afresh. If that has run out already, the error is [ErrConflict].
func (j *Job[T]) Extend(ctx context.Context) error {
	_, err := blocking.Ask[messages.Done](ctx, j.to, &messages.Extend{Subscription: j.subscription, Lease: j.lease})
	return err
}

// Acking returns the job's acknowledgement, for [DB.Commit] or [Tx.Write]. What is committed with it is stored exactly
// once: if the job's time has run out, the commit is [ErrConflict]. After Acking, only that commit acknowledges it.
func (j *Job[T]) Acking() Write {
	j.transacted = true
	return &messages.Ack{Subscription: j.subscription, Lease: j.lease}
}

// Work handles the changes of a shared subscription, some number at a time, in competition with its other workers.
// One key's changes come one at a time, and in order. Returning nil acknowledges a change. An error, a panic or
// running out of time brings it again after a wait, until it has used up its attempts and is parked.
//
// When ctx ends, Work waits for the handlers, and returns the error of ctx. A handler that fails from then on uses
// up no attempt. Work carries on through broken connections, and returns early only if the subscription cannot go on.
func Work[T any](
	ctx context.Context, db *DB, name string, concurrency int, handle func(ctx context.Context, job *Job[T]) error,
) error {
	if handle == nil {
		return ErrInvalid.Errorf("the handler for %q is nil", name)
	}
	columns, err := messages.ColumnsOf[T]()
	if err != nil {
		return err
	}
	request := messages.Work{Subscription: name, Concurrency: concurrency, Columns: columns}
	decoding := func(ctx context.Context, given messages.Job, ackWait time.Duration) (bool, error) {
		commit, err := DecodeCommit[T](given.Change)
		if err != nil {
			return false, err
		}
		job := &Job[T]{
			Change: commit.Changes[0], Attempt: given.Attempt, AckWait: ackWait, Step: given.Change,
			to: db.to, subscription: name, lease: given.Lease,
		}
		err = handle(ctx, job)
		return job.transacted, err
	}
	return blocking.Work(ctx, db.to, request, db.traceJobs(name, decoding))
}
