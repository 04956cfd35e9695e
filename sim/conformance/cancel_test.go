package conformance_test

import (
	"context"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestAnEndedContextDoesNothing(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		before := rig.Need(r.DB.Relations(r.Ctx))(r)
		ctx, cancel := context.WithCancel(r.Ctx)
		cancel()
		for _, err := range []error{
			rig.ErrorOf(r.Events.Append(ctx, rig.EventsOf("a", 1, 1))),
			rig.ErrorOf(r.DB.Ingest(ctx, "events", sourceOf(nil, rig.EventsOf("a", 1, 1)))),
			rig.ErrorOf(leat.Declare[tick](ctx, r.DB, "ticks")),
			r.DB.Drop(ctx, "events"),
			rig.ErrorOf(r.Events.Get(ctx, "a", 1)),
			rig.ErrorOf(r.DB.Scan(ctx, "events")),
			rig.ErrorOf(r.DB.Snapshot(ctx)),
			rig.ErrorOf(rig.Gather(r.Events.Subscribe(ctx))),
			rig.ErrorOf(rig.Gather(r.Events.Subscribe(ctx, leat.FromStart()))),
		} {
			rig.Same(r, "error", err, context.Canceled)
		}
		r.Reopen()
		rig.Same(r, "relations", rig.Need(r.DB.Relations(r.Ctx))(r), before)
	})
}

func TestGivingUpOnAnAcceptedWriteIsOutcomeUnknownAndSafeToRepeat(t *testing.T) {
	withActors(t, func(r *rig.Rig) {
		resume := stall(r)
		ctx, cancel := context.WithTimeout(r.Ctx, time.Second)
		defer cancel()
		err := rig.ErrorOf(r.Events.Append(ctx, rig.EventsOf("a", 1, 1), leat.Producer("p", 1)))
		r.Refused(err, leat.ErrOutcomeUnknown)
		r.Refused(err, context.DeadlineExceeded)
		resume()
		rig.Same(r, "duplicate", r.Write(rig.EventsOf("a", 1, 1), leat.Producer("p", 1)).Duplicate, true)
		rig.Same(r, "rows", r.Scan(), rig.EventsOf("a", 1, 1))
	})
}

func TestCancellingAnIngestGivesItsTrueOutcome(t *testing.T) {
	withActors(t, func(r *rig.Rig) {
		resume, stuck := stall(r), make(chan error)
		ctx, cancel := context.WithCancel(r.Ctx)
		ingest := func(account string, end func() error) <-chan error {
			return meanwhile(func() error {
				return rig.ErrorOf(r.DB.Ingest(ctx, "events", sourceOf(end, rig.EventsOf(account, 1, 1))))
			})
		}
		reading, accepted := ingest("reading", func() error { return <-stuck }), ingest("accepted", nil)
		cancel()
		rig.Same(r, "the error while the source is stuck", <-reading, context.Canceled)
		close(stuck)
		resume()
		r.OK(<-accepted)
		r.Reopen()
		rig.Same(r, "rows", r.Scan(), rig.EventsOf("accepted", 1, 1))
	})
}

func TestAReadEndsWithItsContextsError(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Fill(48)
		ctx, cancel := context.WithTimeout(r.Ctx, time.Second)
		defer cancel()
		rows, snapshot := rig.Need(r.DB.Scan(ctx, "events"))(r), rig.Need(r.DB.Snapshot(ctx))(r)
		replaying := rig.NewFollower(r, r.Events.Subscribe(ctx, leat.FromStart()))
		live := rig.NewFollower(r, r.Events.Subscribe(ctx))
		replaying.Next()
		live.Replay()

		rig.Same(r, "the waiting subscriber's error", live.End(), context.DeadlineExceeded)
		rig.Same(r, "the replaying subscriber's error", replaying.End(), context.DeadlineExceeded)
		rig.Same(r, "the scan's error", rig.ErrorOf(leat.Collect[rig.Event](rows)), context.DeadlineExceeded)
		described := rig.Need(snapshot.Describe(r.Ctx, "events"))(r)
		rig.Same(r, "rows in a snapshot, which outlives it", described.Last, r.Last())
	})
}
