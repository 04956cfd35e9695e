package conformance_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestCloseWaitsForEveryAcceptedWrite(t *testing.T) {
	withActors(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 1))
		resume, c := stall(r), newClient(r)
		c.send(appendRequest(r, 1, rig.EventsOf("a", 2, 1)))
		ingest := meanwhile(func() error {
			return rig.ErrorOf(r.DB.Ingest(r.Ctx, "events", sourceOf(nil, rig.EventsOf("a", 3, 1))))
		})
		guarded := meanwhile(func() error {
			return r.TryWrite(rig.EventsOf("a", 4, 1), leat.IfKeySeq("b", 0), leat.SkipExisting())
		})
		closed := meanwhile(r.DB.Close)
		rig.Same(r, "calls that have returned", len(ingest)+len(guarded)+len(closed), 0)
		r.Refused(r.TryWrite(rig.EventsOf("late", 1, 1)), leat.ErrClosed)

		resume()
		r.OK(errors.Join(<-closed, <-ingest, <-guarded))
		rig.Same(r, "the actor's number", take[messages.Appended](c, 1).Receipt.Last, 2)
		r.Open()
		rig.Same(r, "rows", r.Scan(), rig.EventsOf("a", 1, 4))
	})
}

func TestClosingUnderWritersStoresExactlyWhatWasAcknowledged(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		var acknowledged [16]int
		for range 5 {
			live, target := r.FollowLive(), r.Last()+40
			var writers sync.WaitGroup
			for i := range acknowledged {
				writers.Go(func() {
					for ; ; acknowledged[i]++ {
						if err := r.TryWrite(rig.EventsOf(string(rune('a'+i)), acknowledged[i], 1)); err != nil {
							rig.Same(r, err.Error(), errors.Is(err, leat.ErrClosed), true)
							return
						}
					}
				})
			}
			live.Through(target)
			atOnce(2, func(int) { rig.Same(r, "closing", r.Close(), nil) })
			writers.Wait()
			r.Open()
			for i, count := range acknowledged {
				account := string(rune('a' + i))
				rig.Same(r, "rows", r.Scan(leat.Key(account)), rig.EventsOf(account, 0, count))
			}
		}
	}, leat.WithLimits(leat.Limits{Queue: 4 << 10})) // so that some wait for the queue
}

// The bubble also fails this test, like any other, if a goroutine outlives Close.
func TestCloseEndsAllElseWithClosed(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		behind := r.FollowLive()
		r.Fill(48)
		live, c := r.FollowLive(), newClient(r)
		c.send(&messages.Subscribe{ID: 1, Relation: r.Events.Target()})
		c.catchUp(1)
		rows, snapshot := rig.Need(r.DB.Scan(r.Ctx, "events"))(r), rig.Need(r.DB.Snapshot(r.Ctx))(r)
		stuck := make(chan error)
		defer close(stuck)
		ingest := meanwhile(func() error {
			source := sourceOf(func() error { return <-stuck }, rig.EventsOf("b", 1, 1))
			return rig.ErrorOf(r.DB.Ingest(r.Ctx, "events", source))
		})

		r.OK(r.Close())
		for _, err := range []error{
			// These began before the close.
			live.End(),
			rig.ErrorOf(behind.Failure()),
			take[messages.Failed](c, 1).Err,
			rig.ErrorOf(leat.Collect[rig.Event](rows)),
			<-ingest,
			rig.ErrorOf(snapshot.Scan(r.Ctx, "events")),
			// These begin after it.
			r.Follow().End(),
			r.Follow(leat.FromStart()).End(),
			r.TryWrite(nil),
			rig.ErrorOf(r.Events.Get(r.Ctx, "a", 1)),
			rig.ErrorOf(r.DB.Relations(r.Ctx)),
			rig.ErrorOf(r.DB.Snapshot(r.Ctx)),
			declaring[tick](r, "ticks"),
			r.DB.Drop(r.Ctx, "events"),
		} {
			r.Refused(err, leat.ErrClosed)
		}
		c.send(appendRequest(r, 2, nil))
		r.Refused(take[messages.Failed](c, 2).Err, leat.ErrClosed)
		r.OK(snapshot.Close())
		r.Open()
		rig.Same(r, "the ingest's rows", r.Scan(leat.Key("b")), nil)
	})
}
