package leat_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// writeEach commits an event to each account in turn, and returns the commits' cursors.
func (r *rig) writeEach(accounts ...string) (cursors []leat.Cursor) {
	r.Helper()
	for _, account := range accounts {
		cursors = append(cursors, r.write(eventsOf(account, int(r.last())+1, 1)).Cursor)
	}
	return cursors
}

// visit holds a named subscription until it has caught up, and returns the numbers that it was given.
func (r *rig) visit(name string, options ...leat.ReadOption) ([]uint64, error) {
	var commits []leat.Commit[event]
	for commit, err := range r.events.Subscribe(r.ctx, append(options, leat.Named(name))...) {
		if err != nil || commit.Marker == leat.CaughtUp {
			return seqsIn(commits), err
		}
		commits = append(commits, commit)
	}
	panic("the subscription ended without an error")
}

func (r *rig) isGiven(name string, want []uint64, options ...leat.ReadOption) {
	r.Helper()
	same(r, "the numbers given to "+name, need(r.visit(name, options...))(r), want)
}

// isAt checks a derived relation's position and lag, and returns why it has stalled.
func (r *rig) isAt(name string, position, lag uint64) string {
	r.Helper()
	d := need(r.db.Describe(r.ctx, name))(r).Derived
	same(r, "the position and lag of "+name, []uint64{d.Position, d.Lag}, []uint64{position, lag})
	return d.Stalled
}

func TestANamedSubscriptionRedeliversWhatIsNotAcknowledged(t *testing.T) {
	withRig(t, func(r *rig) {
		cursors := r.writeEach("a", "b", "a")
		r.isGiven("mail", []uint64{1, 2, 3}, leat.FromStart())
		r.isGiven("mail", []uint64{1, 2, 3})
		r.ok(r.db.Ack(r.ctx, "mail", cursors[0]))
		r.ok(r.db.Ack(r.ctx, "MAIL", cursors[0]))
		r.reopen()
		r.writeEach("b")
		r.isAt("mail", 1, 3)
		same(r, "the stream's dependents", need(r.events.Describe(r.ctx))(r).Dependents,
			[]messages.Derived{{Name: "mail", Kind: messages.Subscription, Sources: []string{"events"}, Position: 1, Lag: 3}})
		r.isGiven("mail", []uint64{2, 3, 4}, leat.FromStart())
		r.isGiven("mail", []uint64{2, 3, 4}, leat.After("ignored"))
	})
}

func TestANewNameBeginsAtItsStart(t *testing.T) {
	withRig(t, func(r *rig) {
		first := r.write(eventsOf("a", 1, 1))
		time.Sleep(time.Second)
		second := r.write(eventsOf("a", 2, 3))
		starts := map[string][]leat.ReadOption{
			"now": nil, "start": {leat.FromStart()}, "inside": {leat.FromSeq(3)}, "time": {leat.Since(second.Time)}, "cursor": {leat.After(first.Cursor)},
		}
		for name, start := range starts {
			need(r.visit(name, start...))(r)
		}
		r.reopen()
		r.writeEach("a")
		for name, first := range map[string]int{"now": 5, "start": 1, "inside": 3, "time": 2, "cursor": 2} {
			r.isGiven(name, []uint64{1, 2, 3, 4, 5}[first-1:])
		}

		// Only the first holder's "now" is the call to Subscribe.
		steps := r.events.Subscribe(r.ctx, leat.Named("call"))
		r.writeEach("a")
		same(r, "a commit between the call and the loop", seqsIn(newFollower(r, steps).replay()), []uint64{6})
	})
}

func TestAcknowledgementsOutOfOrderPassNoUnacknowledgedCommit(t *testing.T) {
	withRig(t, func(r *rig) {
		cursors := r.writeEach("a", "a", "a", "a", "a")
		r.follow(leat.Named("mail"), leat.FromStart()).replay()
		for _, step := range []struct{ commit, position uint64 }{{3, 0}, {2, 0}, {5, 0}, {1, 3}, {2, 3}} {
			r.ok(r.db.Ack(r.ctx, "mail", cursors[step.commit-1]))
			r.isAt("mail", step.position, 5-step.position)
		}
		r.reopen()
		r.refused(r.db.Ack(r.ctx, "mail", cursors[4]), leat.ErrConflict, "not delivered")
		r.isGiven("mail", []uint64{4, 5})
	})
}

func TestAckThroughPassesAllBeforeAndNeverGoesBack(t *testing.T) {
	withRig(t, func(r *rig) {
		r.isGiven("mail", nil)
		cursors := r.writeEach("a", "a", "a", "a")
		r.ok(r.db.AckThrough(r.ctx, "mail", cursors[1]))
		r.ok(r.db.AckThrough(r.ctx, "mail", cursors[1]))
		for range 2 {
			refusal := r.refused(r.db.AckThrough(r.ctx, "mail", cursors[0]), leat.ErrConflict, "cannot move back")
			same(r, "the place in the refusal", refusal.Actual, 2)
			r.reopen()
		}
		r.isAt("mail", 2, 2)
		r.isGiven("mail", []uint64{3, 4})
		r.ok(r.db.Ack(r.ctx, "mail", cursors[3]))
		r.ok(r.db.AckThrough(r.ctx, "mail", cursors[2]))
		r.isAt("mail", 4, 0)
	})
}

func TestAckThroughMayBeRepeatedAfterCommitsThatDoNotMatch(t *testing.T) {
	withRig(t, func(r *rig) {
		holder := r.followLive(leat.Named("mail"), leat.Key("a"))
		cursors := r.writeEach("a", "b", "b")
		holder.through(3)
		r.ok(r.db.AckThrough(r.ctx, "mail", cursors[0]))
		r.isAt("mail", 3, 0)
		r.ok(r.db.AckThrough(r.ctx, "mail", cursors[0]))
		r.reopen()
		r.ok(r.db.AckThrough(r.ctx, "mail", cursors[0]))
	})
}

func TestANamedSubscriptionKeepsItsKeysAndFilters(t *testing.T) {
	withRig(t, func(r *rig) {
		r.writeEach("a", "b", "c")
		a, b, early, unnoted := leat.Key("a"), leat.Key("b"), leat.Where("n", "<", 9), leat.Where("note", "is null")
		r.isGiven("mail", []uint64{1, 2}, leat.FromStart(), a, b, early, unnoted)
		r.isGiven("all", []uint64{1, 2, 3}, leat.FromStart())
		r.reopen()
		const stored = `key in ("a"), ("b") and "n" < 9 and "note" is null`
		same(r, "the selection", need(r.db.Describe(r.ctx, "mail"))(r).Derived.Selection, stored)
		for _, other := range [][]leat.ReadOption{
			nil, {a, b}, {a, early, unnoted}, {a, b, leat.Where("n", "<", 2), unnoted}, {a, b, leat.Where("n", ">", 9), unnoted},
		} {
			r.refused(errorOf(r.visit("mail", other...)), leat.ErrExists, stored)
		}
		r.refused(errorOf(r.visit("all", b)), leat.ErrExists, "none")
		r.isGiven("mail", []uint64{1, 2}, unnoted, b, leat.Where("N", "<", int8(9)), a, b)
		r.isGiven("all", []uint64{1, 2, 3})

		r.alter(messages.DropColumn{Name: "note"})
		r.alter(addColumn("note", messages.KindText))
		r.refused(errorOf(r.visit("mail", a, b, early, unnoted)), leat.ErrExists)
	})
}

func TestANamedSubscriptionHasOneHolder(t *testing.T) {
	withRig(t, func(r *rig) {
		ctx, cancel := context.WithCancel(r.ctx)
		holder := newFollower(r, r.events.Subscribe(ctx, leat.Named("mail")))
		holder.replay()
		r.refused(errorOf(r.visit("MAIL")), leat.ErrConflict, "holder")
		r.writeEach("a")
		same(r, "what the holder gets", seqsIn(holder.through(1)), []uint64{1})
		cancel()
		r.refused(holder.end(), context.Canceled)
		for range 50 { // a holder that has left its loop is gone at once
			r.isGiven("mail", []uint64{1})
		}
	})
}

func TestANamedSubscriptionPassesCommitsThatDoNotMatch(t *testing.T) {
	withRig(t, func(r *rig) {
		r.writeEach("b")
		holder := r.followLive(leat.Named("mail"), leat.FromStart(), leat.Key("a"))
		r.isAt("mail", 1, 0)
		cursors := r.writeEach("a", "b", "b")
		same(r, "numbers", seqsIn(holder.through(4)), []uint64{2})
		synctest.Wait()
		r.isAt("mail", 1, 3)
		r.ok(r.db.Ack(r.ctx, "mail", cursors[0]))
		r.isAt("mail", 4, 0)
		r.writeEach("b")
		holder.through(5)
		synctest.Wait()
		r.reopen()
		r.isAt("mail", 5, 0)
	})
}

func TestABulkCommitNeedsItsAcknowledgementThoughItsLastPartMatchesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		rows := append(eventsOf("a", 1, 1), eventsOf("b", 2, 100_000)...)
		receipt := need(r.events.Ingest(r.ctx, each(rows)))(r)
		options := []leat.ReadOption{leat.FromStart(), leat.Key("a")}
		r.isGiven("mail", []uint64{1}, options...)
		synctest.Wait()
		r.isGiven("mail", []uint64{1}, options...)
		r.ok(r.db.Ack(r.ctx, "mail", receipt.Cursor))
		r.isGiven("mail", nil, options...)
	}, leat.WithLimits(leat.Limits{Commit: 64 << 10}))
}

func TestDroppingEndsANamedSubscriptionAndFreesItsName(t *testing.T) {
	withRig(t, func(r *rig) {
		cursors := r.writeEach("a")
		holder := r.followLive(leat.Named("mail"))
		r.ok(r.db.Drop(r.ctx, "mail"))
		r.refused(holder.end(), leat.ErrDropped)
		r.refused(r.db.Ack(r.ctx, "mail", cursors[0]), leat.ErrNotFound)

		holder = r.follow(leat.Named("mail"), leat.FromStart())
		same(r, "numbers", seqsIn(holder.replay()), []uint64{1})
		r.recreate()
		r.refused(holder.end(), leat.ErrDropped)
		r.refused(errorOf(r.db.Describe(r.ctx, "mail")), leat.ErrNotFound)
		r.isGiven("mail", nil, leat.FromStart())
		r.refused(r.db.AckThrough(r.ctx, "mail", cursors[0]), leat.ErrDropped)
	})
}

func TestANamedSubscriptionBehindATrimSaysSoUntilItIsMovedOn(t *testing.T) {
	withRig(t, func(r *rig) {
		r.isGiven("mail", nil)
		cursors := r.writeEach("a", "a", "a")
		need(r.db.Alter(r.ctx, "events", messages.Trim{Before: 3}))(r)
		r.refused(errorOf(r.visit("mail")), leat.ErrTrimmed)
		r.refused(errorOf(r.visit("mail", leat.FromStart())), leat.ErrTrimmed)
		r.isAt("mail", 0, 3)
		r.ok(r.db.AckThrough(r.ctx, "mail", cursors[1]))
		r.isGiven("mail", []uint64{3})
	})
}

func TestACommitCanBeAcknowledgedAfterItIsTrimmed(t *testing.T) {
	withRig(t, func(r *rig) {
		cursors := r.writeEach("a", "a", "a")
		r.follow(leat.Named("mail"), leat.FromStart()).replay()
		need(r.db.Alter(r.ctx, "events", messages.Trim{Before: 3}))(r)
		for _, cursor := range cursors {
			r.ok(r.db.Ack(r.ctx, "mail", cursor))
		}
		r.isAt("mail", 3, 0)
	})
}

func TestABadCursorOrNameMovesNoSubscription(t *testing.T) {
	withRig(t, func(r *rig) {
		own := r.writeEach("a")[0]
		r.isGiven("mail", []uint64{1}, leat.FromStart())
		others := need(leat.Declare[event](r.ctx, r.db, "others"))(r)
		for cursor, code := range map[leat.Cursor]error{
			"": leat.ErrInvalid, "made up": leat.ErrInvalid, own[:len(own)-1]: leat.ErrInvalid,
			need(others.Append(r.ctx, eventsOf("a", 1, 1)))(r).Cursor: leat.ErrInvalid,
			newRig(r.T, r.TempDir()).writeEach("a")[0]:                leat.ErrDiverged,
		} {
			r.refused(r.db.Ack(r.ctx, "mail", cursor), code)
			r.refused(r.db.AckThrough(r.ctx, "mail", cursor), code)
		}
		r.isAt("mail", 0, 1)

		r.refused(r.db.Ack(r.ctx, "post", own), leat.ErrNotFound)
		r.refused(r.db.Ack(r.ctx, "events", own), leat.ErrInvalid, "not a subscription")
		r.refused(errorOf(r.visit("others")), leat.ErrExists)
		r.refused(errorOf(r.visit("")), leat.ErrInvalid)
		r.refused(errorOf(r.visit("_leat_mail")), leat.ErrInvalid)
		r.refused(errorOf(r.visit("post", leat.Where("nothing", "=", 1))), leat.ErrInvalid)
		r.refused(errorOf(r.visit("post", leat.FromSeq(9))), leat.ErrAhead)
		r.refused(newFollower(r, others.Subscribe(r.ctx, leat.Named("mail"))).end(), leat.ErrExists, "another relation")
		r.refused(errorOf(r.db.Describe(r.ctx, "post")), leat.ErrNotFound)
	})
}

func TestAnActorHoldsANamedSubscriptionUntilItStops(t *testing.T) {
	withRig(t, func(r *rig) {
		cursors := r.writeEach("a", "a")
		request := &messages.Subscribe{ID: 1, Relation: r.events.Target(), Name: "mail", From: messages.Start{Beginning: true}}
		caughtUp := func(step leat.Commit[event]) bool { return step.Marker == leat.CaughtUp }
		first, second := r.newClient(), r.newClient()

		refused := *request
		refused.Columns = []string{"nothing"}
		first.send(&refused)
		r.refused(take[messages.Failed](first, 1).Err, leat.ErrInvalid)
		r.refused(errorOf(r.db.Describe(r.ctx, "mail")), leat.ErrNotFound)

		first.send(request)
		same(r, "rows", first.rowsUntil(1, caughtUp), eventsOf("a", 1, 2))
		second.send(request)
		r.refused(take[messages.Failed](second, 1).Err, leat.ErrConflict)
		first.send(&messages.Ack{ID: 2, Subscription: "mail", Cursor: cursors[0]})
		take[messages.Done](first, 2)

		r.db.ActorSystem().Root.Stop(first.pid)
		synctest.Wait()
		second.send(request)
		same(r, "the next holder's rows", second.rowsUntil(1, caughtUp), eventsOf("a", 2, 1))
	})
}

func TestTheCatalogStreamTellsOfAlterationsAndOfDerivedRelations(t *testing.T) {
	withRig(t, func(r *rig) {
		r.ok(leat.DeclareTransform(r.ctx, r.local, "copy", "events", "copies", copyEvent))
		r.ok(leat.DeclareTransform(r.ctx, r.local, "copy", "events", "copies", copyEvent))
		r.isGiven("mail", nil)
		r.ok(r.db.Ack(r.ctx, "mail", need(r.events.Describe(r.ctx))(r).Cursor))
		r.ok(r.db.DeclareIndex(r.ctx, "by_n", "events", "n"))
		r.writeEach("a", "a")
		changes := []messages.Alteration{
			messages.AddColumn{Column: messages.Column{Name: "extra", Type: messages.Type{Kind: messages.KindText}}}, messages.DropColumn{Name: "extra"},
			messages.Trim{Before: 2}, messages.Retire{}, messages.Revive{}, messages.Retain{For: time.Hour},
		}
		for _, change := range changes {
			need(r.db.Alter(r.ctx, "events", change))(r)
		}
		r.refused(r.db.Drop(r.ctx, "events"), leat.ErrInvalid, "CASCADE")
		r.ok(r.db.Drop(r.ctx, "events", leat.Cascade()))

		var told []string
		for _, row := range need(gather(need(leat.Use[catalogRow](r.ctx, r.db, "leat_catalog"))(r).Scan(r.ctx)))(r) {
			told = append(told, row.Action+" "+row.Kind+" "+row.Name)
		}
		same(r, "the catalog", told, slices.Concat(
			[]string{"create stream events", "create stream copies", "create transform copy", "create subscription mail", "create index by_n"},
			[]string{"alter stream events", "alter stream events", "retire stream events", "revive stream events", "alter stream events"}, // no trim
			[]string{"drop transform copy", "drop subscription mail", "drop index by_n", "drop stream events"}))
	})
}
