package conformance_test

import (
	"context"
	"errors"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// crew is a [leat.Work] on "mail" whose jobs the test answers by hand.
type crew[T any] struct {
	*rig.Rig
	jobs   chan heldJob[T]
	cancel context.CancelFunc
	ended  chan error
}

type heldJob[T any] struct {
	*leat.Job[T]
	answer chan<- error
}

func (j heldJob[T]) ack() { j.end(nil) }

func (j heldJob[T]) refuse(reason string) { j.end(errors.New(reason)) }

func (j heldJob[T]) end(err error) {
	j.answer <- err
	synctest.Wait()
}

// share declares "mail" on all of a relation.
func share(r *rig.Rig, relation string, options leat.SubscriptionOptions, selection ...leat.ReadOption) {
	r.Helper()
	options.Shared, options.Start.Beginning = true, true
	r.OK(r.DB.DeclareSubscription(r.Ctx, "mail", relation, options, selection...))
}

func hire[T any](r *rig.Rig, concurrency int) *crew[T] {
	ctx, cancel := context.WithCancel(r.Ctx)
	r.Cleanup(cancel)
	c := &crew[T]{Rig: r, jobs: make(chan heldJob[T], 100), cancel: cancel, ended: make(chan error, 1)}
	db := r.DB
	go func() {
		c.ended <- leat.Work(ctx, db, "mail", concurrency, func(ctx context.Context, job *leat.Job[T]) error {
			answer := make(chan error, 1)
			c.jobs <- heldJob[T]{job, answer}
			select {
			case err := <-answer:
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	synctest.Wait()
	return c
}

// next waits for a job, which must be a certain attempt at a certain change.
func (c *crew[T]) next(seq uint64, attempt int) heldJob[T] {
	c.Helper()
	select {
	case job := <-c.jobs:
		if job.Seq != seq || job.Attempt != attempt {
			c.Fatalf("got attempt %d at the change %d, want attempt %d at %d", job.Attempt, job.Seq, attempt, seq)
		}
		return job
	case err := <-c.ended:
		c.Fatalf("the work ended before the change %d: %v", seq, err)
	}
	panic("unreachable")
}

// idle checks that no job comes for some time.
func (c *crew[T]) idle(d time.Duration) {
	c.Helper()
	select {
	case job := <-c.jobs:
		c.Fatalf("got attempt %d at the change %d, want no job", job.Attempt, job.Seq)
	case <-time.After(d):
	}
}

func (c *crew[T]) stop() {
	c.Helper()
	c.cancel()
	c.Refused(<-c.ended, context.Canceled)
}

func mailStatus(r *rig.Rig) messages.WorkStatus {
	r.Helper()
	return *rig.Need(r.DB.Describe(r.Ctx, "mail"))(r).Derived.Work
}

func alterMail(r *rig.Rig, change messages.Alteration) {
	r.Helper()
	rig.Need(r.DB.Alter(r.Ctx, "mail", change))(r)
}

type parkedChange struct {
	Seq      int64
	Op       string
	Row      rig.Event `leat:",type=JSON"`
	Attempts int64
	Error    string
}

func parkedMail(r *rig.Rig) []parkedChange {
	r.Helper()
	rows := rig.Need(r.DB.Scan(r.Ctx, "mail_parked"))(r)
	return rig.Need(rig.Gather(leat.All[parkedChange](rows)))(r)
}
