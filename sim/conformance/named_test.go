package conformance_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// writeEach commits an event to each account in turn, and returns the commits' cursors.
func writeEach(r *rig.Rig, accounts ...string) (cursors []leat.Cursor) {
	r.Helper()
	for _, account := range accounts {
		cursors = append(cursors, r.Write(rig.EventsOf(account, int(r.Last())+1, 1)).Cursor)
	}
	return cursors
}

// visit holds a named subscription until it has caught up, and returns the numbers that it was given.
func visit(r *rig.Rig, name string, options ...leat.ReadOption) ([]uint64, error) {
	var commits []leat.Commit[rig.Event]
	for commit, err := range r.Events.Subscribe(r.Ctx, append(options, leat.Named(name))...) {
		if err != nil || commit.Marker == leat.CaughtUp {
			return seqsIn(commits), err
		}
		commits = append(commits, commit)
	}
	panic("the subscription ended without an error")
}

func isGiven(r *rig.Rig, name string, want []uint64, options ...leat.ReadOption) {
	r.Helper()
	rig.Same(r, "the numbers given to "+name, rig.Need(visit(r, name, options...))(r), want)
}

// isAt checks a derived relation's position and lag, and returns why it has stalled.
func isAt(r *rig.Rig, name string, position, lag uint64) string {
	r.Helper()
	d := rig.Need(r.DB.Describe(r.Ctx, name))(r).Derived
	rig.Same(r, "the position and lag of "+name, []uint64{d.Position, d.Lag}, []uint64{position, lag})
	return d.Stalled
}

func TestANamedSubscriptionRedeliversWhatIsNotAcknowledged(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		cursors := writeEach(r, "a", "b", "a")
		isGiven(r, "mail", []uint64{1, 2, 3}, leat.FromStart())
		isGiven(r, "mail", []uint64{1, 2, 3})
		r.OK(r.DB.Ack(r.Ctx, "mail", cursors[0]))
		r.OK(r.DB.Ack(r.Ctx, "MAIL", cursors[0]))
		r.Reopen()
		writeEach(r, "b")
		isAt(r, "mail", 1, 3)
		rig.Same(r, "the stream's dependents", r.Describe().Dependents, []messages.Derived{
			{Name: "mail", Kind: messages.Subscription, Sources: []string{"events"}, Position: 1, Lag: 3},
		})
		isGiven(r, "mail", []uint64{2, 3, 4}, leat.FromStart())
		isGiven(r, "mail", []uint64{2, 3, 4}, leat.After("ignored"))
	})
}

func TestANewNameBeginsAtItsStart(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		first := r.Write(rig.EventsOf("a", 1, 1))
		time.Sleep(time.Second)
		second := r.Write(rig.EventsOf("a", 2, 3))
		starts := map[string][]leat.ReadOption{
			"now":    nil,
			"start":  {leat.FromStart()},
			"inside": {leat.FromSeq(3)},
			"time":   {leat.Since(second.Time)},
			"cursor": {leat.After(first.Cursor)},
		}
		for name, start := range starts {
			rig.Need(visit(r, name, start...))(r)
		}
		r.Reopen()
		writeEach(r, "a")
		for name, first := range map[string]int{"now": 5, "start": 1, "inside": 3, "time": 2, "cursor": 2} {
			isGiven(r, name, []uint64{1, 2, 3, 4, 5}[first-1:])
		}

		// Only the first holder's "now" is the call to Subscribe.
		steps := r.Events.Subscribe(r.Ctx, leat.Named("call"))
		writeEach(r, "a")
		rig.Same(r, "a commit between the call and the loop", seqsIn(rig.NewFollower(r, steps).Replay()), []uint64{6})
	})
}

func TestAcknowledgementsOutOfOrderPassNoUnacknowledgedCommit(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		cursors := writeEach(r, "a", "a", "a", "a", "a")
		r.Follow(leat.Named("mail"), leat.FromStart()).Replay()
		for _, step := range []struct{ commit, position uint64 }{{3, 0}, {2, 0}, {5, 0}, {1, 3}, {2, 3}} {
			r.OK(r.DB.Ack(r.Ctx, "mail", cursors[step.commit-1]))
			isAt(r, "mail", step.position, 5-step.position)
		}
		r.Reopen()
		r.Refused(r.DB.Ack(r.Ctx, "mail", cursors[4]), leat.ErrConflict, "not delivered")
		isGiven(r, "mail", []uint64{4, 5})
	})
}

func TestAckThroughPassesAllBeforeAndNeverGoesBack(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		isGiven(r, "mail", nil)
		cursors := writeEach(r, "a", "a", "a", "a")
		r.OK(r.DB.AckThrough(r.Ctx, "mail", cursors[1]))
		r.OK(r.DB.AckThrough(r.Ctx, "mail", cursors[1]))
		for range 2 {
			refusal := r.Refused(r.DB.AckThrough(r.Ctx, "mail", cursors[0]), leat.ErrConflict, "cannot move back")
			rig.Same(r, "the place in the refusal", refusal.Actual, 2)
			r.Reopen()
		}
		isAt(r, "mail", 2, 2)
		isGiven(r, "mail", []uint64{3, 4})
		r.OK(r.DB.Ack(r.Ctx, "mail", cursors[3]))
		r.OK(r.DB.AckThrough(r.Ctx, "mail", cursors[2]))
		isAt(r, "mail", 4, 0)
	})
}

func TestAckThroughMayBeRepeatedAfterCommitsThatDoNotMatch(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		holder := r.FollowLive(leat.Named("mail"), leat.Key("a"))
		cursors := writeEach(r, "a", "b", "b")
		holder.Through(3)
		r.OK(r.DB.AckThrough(r.Ctx, "mail", cursors[0]))
		isAt(r, "mail", 3, 0)
		r.OK(r.DB.AckThrough(r.Ctx, "mail", cursors[0]))
		r.Reopen()
		r.OK(r.DB.AckThrough(r.Ctx, "mail", cursors[0]))
	})
}

func TestANamedSubscriptionKeepsItsKeysAndFilters(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		writeEach(r, "a", "b", "c")
		a, b := leat.Key("a"), leat.Key("b")
		early, unnoted := leat.Where("n", "<", 9), leat.Where("note", "is null")
		isGiven(r, "mail", []uint64{1, 2}, leat.FromStart(), a, b, early, unnoted)
		isGiven(r, "all", []uint64{1, 2, 3}, leat.FromStart())
		r.Reopen()
		const stored = `key in ("a"), ("b") and "n" < 9 and "note" is null`
		rig.Same(r, "the selection", rig.Need(r.DB.Describe(r.Ctx, "mail"))(r).Derived.Selection, stored)
		for _, other := range [][]leat.ReadOption{
			nil,
			{a, b},
			{a, early, unnoted},
			{a, b, leat.Where("n", "<", 2), unnoted},
			{a, b, leat.Where("n", ">", 9), unnoted},
		} {
			r.Refused(rig.ErrorOf(visit(r, "mail", other...)), leat.ErrExists, stored)
		}
		r.Refused(rig.ErrorOf(visit(r, "all", b)), leat.ErrExists, "none")
		isGiven(r, "mail", []uint64{1, 2}, unnoted, b, leat.Where("N", "<", int8(9)), a, b)
		isGiven(r, "all", []uint64{1, 2, 3})

		r.Alter(messages.DropColumn{Name: "note"})
		r.Alter(addColumn("note", messages.KindText))
		r.Refused(rig.ErrorOf(visit(r, "mail", a, b, early, unnoted)), leat.ErrExists)
	})
}

func TestANamedSubscriptionHasOneHolder(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		ctx, cancel := context.WithCancel(r.Ctx)
		holder := rig.NewFollower(r, r.Events.Subscribe(ctx, leat.Named("mail")))
		holder.Replay()
		r.Refused(rig.ErrorOf(visit(r, "MAIL")), leat.ErrConflict, "holder")
		writeEach(r, "a")
		rig.Same(r, "what the holder gets", seqsIn(holder.Through(1)), []uint64{1})
		cancel()
		r.Refused(holder.End(), context.Canceled)
		for range 50 { // a holder that has left its loop is gone at once
			isGiven(r, "mail", []uint64{1})
		}
	})
}

func TestANamedSubscriptionPassesCommitsThatDoNotMatch(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		writeEach(r, "b")
		holder := r.FollowLive(leat.Named("mail"), leat.FromStart(), leat.Key("a"))
		isAt(r, "mail", 1, 0)
		cursors := writeEach(r, "a", "b", "b")
		rig.Same(r, "numbers", seqsIn(holder.Through(4)), []uint64{2})
		synctest.Wait()
		isAt(r, "mail", 1, 3)
		r.OK(r.DB.Ack(r.Ctx, "mail", cursors[0]))
		isAt(r, "mail", 4, 0)
		writeEach(r, "b")
		holder.Through(5)
		synctest.Wait()
		r.Reopen()
		isAt(r, "mail", 5, 0)
	})
}

func TestABulkCommitNeedsItsAcknowledgementThoughItsLastPartMatchesNothing(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		rows := append(rig.EventsOf("a", 1, 1), rig.EventsOf("b", 2, 100_000)...)
		receipt := rig.Need(r.Events.Ingest(r.Ctx, rig.Each(rows)))(r)
		options := []leat.ReadOption{leat.FromStart(), leat.Key("a")}
		isGiven(r, "mail", []uint64{1}, options...)
		synctest.Wait()
		isGiven(r, "mail", []uint64{1}, options...)
		r.OK(r.DB.Ack(r.Ctx, "mail", receipt.Cursor))
		isGiven(r, "mail", nil, options...)
	}, leat.WithLimits(leat.Limits{Commit: 64 << 10}))
}

func TestDroppingEndsANamedSubscriptionAndFreesItsName(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		cursors := writeEach(r, "a")
		holder := r.FollowLive(leat.Named("mail"))
		r.OK(r.DB.Drop(r.Ctx, "mail"))
		r.Refused(holder.End(), leat.ErrDropped)
		r.Refused(r.DB.Ack(r.Ctx, "mail", cursors[0]), leat.ErrNotFound)

		holder = r.Follow(leat.Named("mail"), leat.FromStart())
		rig.Same(r, "numbers", seqsIn(holder.Replay()), []uint64{1})
		r.Recreate()
		r.Refused(holder.End(), leat.ErrDropped)
		r.Refused(rig.ErrorOf(r.DB.Describe(r.Ctx, "mail")), leat.ErrNotFound)
		isGiven(r, "mail", nil, leat.FromStart())
		r.Refused(r.DB.AckThrough(r.Ctx, "mail", cursors[0]), leat.ErrDropped)
	})
}

func TestANamedSubscriptionBehindATrimSaysSoUntilItIsMovedOn(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		isGiven(r, "mail", nil)
		cursors := writeEach(r, "a", "a", "a")
		rig.Need(r.DB.Alter(r.Ctx, "events", messages.Trim{Before: 3}))(r)
		r.Refused(rig.ErrorOf(visit(r, "mail")), leat.ErrTrimmed)
		r.Refused(rig.ErrorOf(visit(r, "mail", leat.FromStart())), leat.ErrTrimmed)
		isAt(r, "mail", 0, 3)
		r.OK(r.DB.AckThrough(r.Ctx, "mail", cursors[1]))
		isGiven(r, "mail", []uint64{3})
	})
}

func TestACommitCanBeAcknowledgedAfterItIsTrimmed(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		cursors := writeEach(r, "a", "a", "a")
		r.Follow(leat.Named("mail"), leat.FromStart()).Replay()
		rig.Need(r.DB.Alter(r.Ctx, "events", messages.Trim{Before: 3}))(r)
		for _, cursor := range cursors {
			r.OK(r.DB.Ack(r.Ctx, "mail", cursor))
		}
		isAt(r, "mail", 3, 0)
	})
}

func TestABadCursorOrNameMovesNoSubscription(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		own := writeEach(r, "a")[0]
		isGiven(r, "mail", []uint64{1}, leat.FromStart())
		others := rig.Need(leat.Declare[rig.Event](r.Ctx, r.DB, "others"))(r)
		for cursor, code := range map[leat.Cursor]error{
			"": leat.ErrInvalid, "made up": leat.ErrInvalid, own[:len(own)-1]: leat.ErrInvalid,
			rig.Need(others.Append(r.Ctx, rig.EventsOf("a", 1, 1)))(r).Cursor: leat.ErrInvalid,
			writeEach(rig.New(r.T, r.TempDir()), "a")[0]:                      leat.ErrDiverged,
		} {
			r.Refused(r.DB.Ack(r.Ctx, "mail", cursor), code)
			r.Refused(r.DB.AckThrough(r.Ctx, "mail", cursor), code)
		}
		isAt(r, "mail", 0, 1)

		r.Refused(r.DB.Ack(r.Ctx, "post", own), leat.ErrNotFound)
		r.Refused(r.DB.Ack(r.Ctx, "events", own), leat.ErrInvalid, "not a subscription")
		r.Refused(rig.ErrorOf(visit(r, "others")), leat.ErrExists)
		r.Refused(rig.ErrorOf(visit(r, "")), leat.ErrInvalid)
		r.Refused(rig.ErrorOf(visit(r, "_leat_mail")), leat.ErrInvalid)
		r.Refused(rig.ErrorOf(visit(r, "post", leat.Where("nothing", "=", 1))), leat.ErrInvalid)
		r.Refused(rig.ErrorOf(visit(r, "post", leat.FromSeq(9))), leat.ErrAhead)
		r.Refused(subscribeTo(r, "others", leat.Named("mail")).End(), leat.ErrExists, "another relation")
		r.Refused(rig.ErrorOf(r.DB.Describe(r.Ctx, "post")), leat.ErrNotFound)
	})
}

func TestAnActorHoldsANamedSubscriptionUntilItStops(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		cursors := writeEach(r, "a", "a")
		request := &messages.Subscribe{ID: 1, Relation: r.Events.Target(), Name: "mail"}
		request.From.Beginning = true
		caughtUp := func(step leat.Commit[rig.Event]) bool { return step.Marker == leat.CaughtUp }
		first, second := newClient(r), newClient(r)

		refused := *request
		refused.Columns = []string{"nothing"}
		first.send(&refused)
		r.Refused(take[messages.Failed](first, 1).Err, leat.ErrInvalid)
		r.Refused(rig.ErrorOf(r.DB.Describe(r.Ctx, "mail")), leat.ErrNotFound)

		first.send(request)
		rig.Same(r, "rows", first.rowsUntil(1, caughtUp), rig.EventsOf("a", 1, 2))
		second.send(request)
		r.Refused(take[messages.Failed](second, 1).Err, leat.ErrConflict)
		first.send(&messages.Ack{ID: 2, Subscription: "mail", Cursor: cursors[0]})
		take[messages.Done](first, 2)

		r.DB.ActorSystem().Root.Stop(first.pid)
		synctest.Wait()
		second.send(request)
		rig.Same(r, "the next holder's rows", second.rowsUntil(1, caughtUp), rig.EventsOf("a", 2, 1))
	})
}

func TestTheCatalogStreamTellsOfAlterationsAndOfDerivedRelations(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.OK(leat.DeclareTransform(r.Ctx, r.Local, "copy", "events", "copies", copyEvent))
		r.OK(leat.DeclareTransform(r.Ctx, r.Local, "copy", "events", "copies", copyEvent))
		isGiven(r, "mail", nil)
		r.OK(r.DB.Ack(r.Ctx, "mail", rig.Need(r.Events.Describe(r.Ctx))(r).Cursor))
		r.OK(r.DB.DeclareIndex(r.Ctx, "by_n", "events", "n"))
		writeEach(r, "a", "a")
		changes := []messages.Alteration{
			addColumn("extra", messages.KindText), messages.DropColumn{Name: "extra"},
			messages.Trim{Before: 2}, messages.Retire{}, messages.Revive{}, messages.Retain{For: time.Hour},
		}
		for _, change := range changes {
			rig.Need(r.DB.Alter(r.Ctx, "events", change))(r)
		}
		r.Refused(r.DB.Drop(r.Ctx, "events"), leat.ErrInvalid, "CASCADE")
		r.OK(r.DB.Drop(r.Ctx, "events", leat.Cascade()))

		catalog := rig.Need(leat.Use[catalogRow](r.Ctx, r.DB, "leat_catalog"))(r)
		var told []string
		for _, row := range rig.Need(rig.Gather(catalog.Scan(r.Ctx)))(r) {
			told = append(told, row.Action+" "+row.Kind+" "+row.Name)
		}
		rig.Same(r, "the catalog", told, []string{
			"create stream events", "create stream copies",
			"create transform copy", "create subscription mail", "create index by_n",
			"alter stream events", "alter stream events", // the trim, which comes next, is not told
			"retire stream events", "revive stream events", "alter stream events",
			"drop transform copy", "drop subscription mail", "drop index by_n", "drop stream events",
		})
	})
}
