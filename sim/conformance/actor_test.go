package conformance_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// countRunning counts the store's actors that have a role, once it has nothing left to do.
func countRunning(r *rig.Rig, role string) (count int) {
	synctest.Wait()
	serving := r.Local
	if r.Cluster != nil {
		serving = r.DB
	}
	for _, processes := range serving.ActorSystem().ProcessRegistry.LocalPIDs.LocalPIDs {
		for _, id := range processes.Keys() {
			if strings.HasPrefix(id, "leat-"+role) {
				count++
			}
		}
	}
	return count
}

func askByFuture(r *rig.Rig, request any) any {
	r.Helper()
	return rig.Need(r.DB.ActorSystem().Root.RequestFuture(r.DB.PID(), request, time.Minute).Result())(r)
}

func TestAnActorsAppendsAreCommittedAndAnsweredInOrder(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		want := rig.EventsOf("a", 0, 200)
		r.Write(want[:1])
		c := newClient(r)
		for id := uint64(1); id < 200; id++ {
			request := appendRequest(r, id, want[id:id+1])
			// Some wait for storage, and must not be overtaken by those that need not.
			request.Terms = []messages.Terms{
				{}, {SkipExisting: true}, {IfSeq: &id}, {IfKeys: []messages.KeySeq{{Key: messages.Key{"a"}, Seq: id}}},
			}[id%4]
			c.send(request)
		}
		for id := uint64(1); id < 200; id++ {
			rig.Same(r, "number", take[messages.Appended](c, id).Receipt.Last, id+1)
		}
		rig.Same(r, "rows", r.Scan(), want)
	})
}

func TestAnActorIsAnsweredWithItsRequestsID(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		c, target := newClient(r), messages.Target{Name: "mine"}
		c.send(&messages.Create{ID: 1, Definition: rig.Need(messages.DefinitionOf[rig.Event]("mine"))(r)})
		rig.Same(r, "name", take[messages.Described](c, 1).Relation.Name, "mine")
		source, terms := sourceOf(nil, rig.EventsOf("a", 1, 2)), messages.Terms{Producer: "p", Counter: 1}
		c.send(&messages.Ingest{ID: 2, Relation: target, Source: source, Terms: terms})
		receipt := take[messages.Appended](c, 2).Receipt
		c.send(&messages.ReadMark{ID: 3, Relation: target, Producer: "p"})
		rig.Same(r, "mark", *take[messages.Marked](c, 3), messages.Marked{ID: 3, Counter: 1, Receipt: receipt})
		c.send(&messages.Get{ID: 4, Relation: target, Match: leat.Row{"account": "a", "n": 2}})
		page := take[messages.Page](c, 4)
		rig.Same(r, "rows", rig.Need(messages.Decode[rig.Event](page.Rows))(r), rig.EventsOf("a", 2, 1))
		take[messages.Done](c, 4)
		c.send(&messages.Drop{ID: 5, Relation: target})
		take[messages.Done](c, 5)
		c.send(&messages.Describe{ID: 6, Relation: target})
		r.Refused(take[messages.Failed](c, 6).Err, leat.ErrNotFound)
		c.send(&messages.Drop{ID: 7, Relation: target, IfExists: true})
		take[messages.Done](c, 7)
		c.send(&messages.List{ID: 8})
		rig.Same(r, "relations", len(take[messages.Listed](c, 8).Relations), 1)
		c.send(messages.List{ID: 9})
		r.Refused(take[messages.Failed](c, 0).Err, leat.ErrUnsupported, "pointers")
		c.send((*messages.List)(nil))
		r.Refused(take[messages.Failed](c, 0).Err, leat.ErrInvalid, "nil")
	})
}

func TestAnActorsScanWaitsForItToHandleThePages(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		want, c := r.Fill(64), newClient(r)
		c.send(&messages.Scan{ID: 1, Relation: r.Events.Target()})
		c.isHeldBack()
		var rows []rig.Event
		for len(rows) < len(want) {
			rows = append(rows, rig.Need(messages.Decode[rig.Event](take[messages.Page](c, 1).Rows))(r)...)
		}
		rig.Same(r, "rows", rows, want)
		rig.Same(r, "the end", *take[messages.Done](c, 1), messages.Done{ID: 1})
	})
}

func TestCancelEndsOnlyTheSendersRequestWithThatID(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		c, other := newClient(r), newClient(r)
		subscribe := func(c *client, id uint64) {
			c.send(&messages.Subscribe{ID: id, Relation: r.Events.Target()})
			c.catchUp(id)
		}
		subscribe(c, 1)
		subscribe(c, 2)
		subscribe(other, 1)
		for _, id := range []uint64{1, 1, 99} {
			c.send(&messages.Cancel{ID: id})
		}
		rig.Same(r, "the end", *take[messages.Done](c, 1), messages.Done{ID: 1, Cancelled: true})

		sent := len(c.posted())
		r.Write(rig.EventsOf("a", 1, 1))
		rig.Same(r, "the number delivered", take[messages.Delivery](c, 2).Commits[0].Last, 1)
		rig.Same(r, "the number delivered to another", take[messages.Delivery](other, 1).Commits[0].Last, 1)
		rig.Same(r, "replies", len(c.posted()), sent+1)

		subscribe(c, 1) // the ID is free again, unlike the next
		c.send(&messages.Subscribe{ID: 2, Relation: r.Events.Target()})
		r.Refused(take[messages.Failed](c, 2).Err, leat.ErrInvalid, "used again")
	})
}

func TestAnActorThatStopsIsUnsubscribedAndLosesItsSnapshots(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		c := newClient(r)
		c.send(&messages.Subscribe{ID: 1, Relation: r.Events.Target()})
		c.catchUp(1)
		c.send(&messages.OpenSnapshot{ID: 2})
		list := &messages.List{Snapshot: take[messages.SnapshotOpened](c, 2).Snapshot}
		rig.Same(r, "relations", len(askByFuture(r, list).(*messages.Listed).Relations), 1)
		rig.Same(r, "subscribers", countRunning(r, "subscriber"), 1)

		r.DB.ActorSystem().Root.Stop(c.pid)
		rig.Same(r, "subscribers after the stop", countRunning(r, "subscriber"), 0)
		r.Refused(askByFuture(r, list).(*messages.Failed).Err, leat.ErrClosed, "snapshot")
	})
}

func TestAnActorThatRestartsStaysSubscribed(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		handled := make(chan uint64)
		root := r.DB.ActorSystem().Root
		pid := root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
			if delivery, ok := ctx.Message().(*messages.Delivery); ok && delivery.Commits[0].Marker == "" {
				handled <- delivery.Commits[0].Last
				panic("the handler broke")
			}
		}))
		root.RequestWithCustomSender(r.DB.PID(), &messages.Subscribe{Relation: r.Events.Target()}, pid)
		for range 3 {
			rig.Same(r, "number", r.Write(rig.EventsOf("a", 1, 1)).Last, <-handled)
		}
	})
}

func TestLeavingALoopEndsItsActor(t *testing.T) {
	withActors(t, func(r *rig.Rig) {
		r.Fill(48)
		for _, err := range r.Events.Subscribe(r.Ctx, leat.FromStart()) {
			r.OK(err)
			rig.Same(r, "subscribers", countRunning(r, "subscriber"), 1)
			break
		}
		for _, err := range r.Events.Scan(r.Ctx) {
			r.OK(err)
			rig.Same(r, "readers", countRunning(r, "reader"), 1)
			break
		}
		rig.Same(r, "subscribers and readers left", countRunning(r, "subscriber")+countRunning(r, "reader"), 0)
		r.OK(r.Close())
		rig.Same(r, "actors left after Close", countRunning(r, ""), 0)
	})
}

func TestAFutureTakesOneWholeReplyAndLeavesNothingOpen(t *testing.T) {
	withActors(t, func(r *rig.Rig) {
		want, target := r.Fill(48), r.Events.Target()
		appended := askByFuture(r, appendRequest(r, 1, rig.EventsOf("b", 1, 1))).(*messages.Appended)
		rig.Same(r, "number", appended.Receipt.First, uint64(len(want)+1))
		refused := askByFuture(r, appendRequest(r, 2, rig.EventsOf("\xff", 1, 1))).(*messages.Failed)
		r.Refused(refused.Err, leat.ErrInvalid)
		get := &messages.Get{Relation: target, Match: leat.Row{"account": "a", "n": 2}}
		found := askByFuture(r, get).(*messages.Page)
		rig.Same(r, "rows", rig.Need(messages.Decode[rig.Event](found.Rows))(r), want[1:2])

		scanned := askByFuture(r, &messages.Scan{Relation: target}).(*messages.Page)
		rig.Same(r, "rows of all pages", scanned.Rows.Len(), len(want)+1)
		delivery := askByFuture(r, &messages.Subscribe{Relation: target}).(*messages.Delivery)
		rig.Same(r, "marker", delivery.Commits[0].Marker, messages.SchemaMarker)
		snapshot := askByFuture(r, &messages.OpenSnapshot{}).(*messages.SnapshotOpened).Snapshot
		rig.Same(r, "subscribers and readers left", countRunning(r, "subscriber")+countRunning(r, "reader"), 0)
		failed, _ := askByFuture(r, &messages.List{Snapshot: snapshot}).(*messages.Failed)
		if failed == nil || failed.Err.Code != leat.ErrClosed {
			r.Errorf("a snapshot that nobody can cancel is open: %+v", failed)
		}
	})
}

func TestAResultTooLargeForAFutureIsRefused(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Fill(8)
		failed := askByFuture(r, &messages.Scan{Relation: r.Events.Target()}).(*messages.Failed)
		r.Refused(failed.Err, leat.ErrTooLarge, "from an actor")
	}, leat.WithLimits(leat.Limits{Commit: 400 << 10}))
}

func TestARequestWithNoSenderIsCarriedOutAndLeavesNothingOpen(t *testing.T) {
	withActors(t, func(r *rig.Rig) {
		root, want := r.DB.ActorSystem().Root, rig.EventsOf("a", 1, 20)
		for row := range slices.Chunk(want, 1) {
			root.Send(r.DB.PID(), appendRequest(r, 0, row))
		}
		root.Send(r.DB.PID(), &messages.Subscribe{Relation: r.Events.Target()})
		rig.Same(r, "subscribers", countRunning(r, "subscriber"), 0)
		rig.Same(r, "rows", r.Scan(), want)
	})
}

func TestStoresShareAnActorSystemAndLeaveItRunning(t *testing.T) {
	withActors(t, func(r *rig.Rig) {
		second := rig.New(r.T, r.TempDir(), r.Options...)
		r.Write(rig.EventsOf("first", 1, 1))
		r.OK(r.Close())
		c := newClient(second)
		c.send(appendRequest(second, 1, rig.EventsOf("second", 1, 1)))
		take[messages.Appended](c, 1)
		rig.Same(r, "rows", second.Scan(), rig.EventsOf("second", 1, 1))
	})
}
