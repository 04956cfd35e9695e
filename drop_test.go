package leat_test

import (
	"encoding/json"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// failure returns the rows that are left of a subscription, and the error that ends it.
func (f follower[T]) failure() (rows []T, err error) {
	for err == nil {
		var step leat.Commit[T]
		var more bool
		if step, err, more = f.pull(); !more {
			f.t.Fatal("the subscription ended without an error")
		}
		rows = append(rows, rowsIn([]leat.Commit[T]{step})...)
	}
	return rows, err
}

func TestDroppingEndsOldSubscribersAndRefusesTheirCursors(t *testing.T) {
	withRig(t, func(r *rig) {
		old, behind, unmatched := r.events, r.followLive(), r.followLive(leat.Key("new"))
		want := r.fill(32)
		live, notBegun := r.followLive(), r.follow()
		last := r.write(eventsOf("last", 1, 1))
		byName := r.db.Subscribe(r.ctx, "events")

		r.recreate()
		same(r, "the new generation's first number", r.write(eventsOf("new", 1, 300)).First, 1)
		same(r, "the step before the drop", live.next().Cursor, last.Cursor)
		for _, f := range []follower[event]{live, behind, unmatched, notBegun} {
			rows, err := f.failure()
			r.refused(err, leat.ErrDropped, `"events"`)
			same(r, "rows before the end", rows, want[:len(rows)])
		}
		r.refused(errorOf(gather(byName)), leat.ErrDropped)
		r.refused(errorOf(old.Append(r.ctx, eventsOf("a", 1, 1))), leat.ErrDropped)
		r.refused(errorOf(old.Get(r.ctx, "new", 1)), leat.ErrDropped)
		r.refused(errorOf(old.Describe(r.ctx)), leat.ErrDropped)
		r.refused(errorOf(gather(old.Scan(r.ctx))), leat.ErrDropped)
		r.refused(errorOf(gather(old.Subscribe(r.ctx, leat.FromStart()))), leat.ErrDropped)
		for range 2 {
			r.readRefused(leat.After(last.Cursor), leat.ErrDropped)
			same(r, "the new generation's rows", r.scan(), eventsOf("new", 1, 300))
			r.reopen()
		}
	})
}

func TestDroppingUnderWritersAnswersEachAndLeaksNoRow(t *testing.T) {
	withRig(t, func(r *rig) {
		for range 5 {
			old, live := r.events, r.followLive()
			var acknowledged sync.Map
			var writers sync.WaitGroup
			for i := range 8 {
				writers.Go(func() {
					for n := i; ; n += 8 {
						terms := []leat.WriteOption{leat.SkipExisting(), leat.IfKeySeq("never", 0)}[:i%3]
						if _, err := old.Append(r.ctx, eventsOf("a", n, 1), terms...); err != nil {
							same(r, err.Error(), errors.Is(err, leat.ErrDropped), true)
							return
						}
						acknowledged.Store(int64(n), true)
					}
				})
			}
			rows := rowsIn(live.through(20))
			r.recreate()
			writers.Wait()
			rest, err := live.failure()
			r.refused(err, leat.ErrDropped)
			for _, row := range append(rows, rest...) {
				_, found := acknowledged.LoadAndDelete(row.N)
				same(r, "a delivered row was acknowledged", found, true)
			}
			same(r, "rows in the new generation", r.last(), 0)
		}
	})
}

func TestADroppedNameIsNotFound(t *testing.T) {
	withRig(t, func(r *rig) {
		r.ok(r.db.Drop(r.ctx, "EVENTS"))
		r.refused(r.db.Drop(r.ctx, "events"), leat.ErrNotFound, `"events"`)
		r.refused(errorOf(r.db.Describe(r.ctx, "events")), leat.ErrNotFound)
		same(r, "relations", need(r.db.Relations(r.ctx))(r), nil)
	})
}

type catalogRow struct {
	Name, Action, Kind string
	Generation         uint64
	Definition         json.RawMessage
}

func TestTheCatalogStreamTellsOfCreatesAndDropsByName(t *testing.T) {
	withRig(t, func(r *rig) {
		catalog := need(leat.Use[catalogRow](r.ctx, r.db, "leat_catalog"))(r)
		listen := func() follower[catalogRow] {
			return newFollower(r, catalog.Subscribe(r.ctx, leat.FromStart(), leat.Key("events")))
		}
		live := listen()
		commits := live.replay()
		synctest.Wait()
		first := need(r.events.Describe(r.ctx))(r)
		r.ok(declaring[event](r, "events"))
		r.ok(declaring[tick](r, "ticks"))
		r.recreate()
		second := need(r.events.Describe(r.ctx))(r)

		commits = append(commits, live.through(4)...)
		same(r, "numbers", seqsIn(commits), []uint64{1, 3, 4})
		definition := need(json.Marshal(first.Definition))(r)
		same(r, "rows", rowsIn(commits), []catalogRow{
			{"events", "create", "stream", first.Generation, definition},
			{"events", "drop", "stream", first.Generation, definition},
			{"events", "create", "stream", second.Generation, definition},
		})
		if second.Generation == first.Generation || !second.Created.Equal(commits[2].Time) {
			r.Errorf("created at %v as %+v", commits[2].Time, second)
		}
		r.reopen()
		catalog = need(leat.Use[catalogRow](r.ctx, r.db, "leat_catalog"))(r)
		same(r, "replay", listen().replay(), commits)
	})
}

func TestTheCatalogStreamIsReadOnly(t *testing.T) {
	withRig(t, func(r *rig) {
		rows := messages.Structs([]catalogRow{{"x", "create", "stream", 9, json.RawMessage("{}")}})
		r.refused(errorOf(r.db.Append(r.ctx, "leat_catalog", rows)), leat.ErrInvalid, "read-only")
		r.refused(errorOf(r.db.Ingest(r.ctx, "leat_catalog", sourceOf(nil))), leat.ErrInvalid, "read-only")
		r.refused(r.db.Drop(r.ctx, "LEAT_CATALOG"), leat.ErrInvalid, "read-only")
		r.refused(declaring[tick](r, "leat_catalog"), leat.ErrInvalid, "read-only")
		same(r, "changes", need(r.db.Describe(r.ctx, "leat_catalog"))(r).Last, 1)
	})
}

func TestTheCatalogStreamsKeyMatchesANameInAnyCase(t *testing.T) {
	withRig(t, func(r *rig) {
		r.ok(declaring[tick](r, "Ticks"))
		r.ok(r.db.Drop(r.ctx, "ticks"))
		r.ok(declaring[tick](r, "ticks"))
		catalog := need(leat.Use[catalogRow](r.ctx, r.db, "leat_catalog"))(r)
		same(r, "numbers", seqsIn(newFollower(r, catalog.Subscribe(r.ctx, leat.FromStart(), leat.Key("TICKS"))).replay()), []uint64{2, 3, 4})
	})
}

func TestADropThatFindsItsRelationGoneMeanwhileFailsOnlyWithoutIfExists(t *testing.T) {
	withActors(t, func(r *rig) {
		for _, ifExists := range []bool{true, false} {
			r.ok(r.db.DeclareIndex(r.ctx, "by_account", "events", "account"))
			index := messages.Target{Name: "by_account"}
			resume, c := r.stallAt(&messages.Alter{Relation: index, Change: messages.Revive{}}), r.newClient()
			c.send(&messages.Drop{ID: 1, Relation: index, IfExists: ifExists})
			same(r, "replies while the index's actor is held up", len(c.posted()), 0)
			r.recreate()

			resume()
			if ifExists {
				take[messages.Done](c, 1)
			} else {
				r.refused(take[messages.Failed](c, 1).Err, leat.ErrDropped)
			}
		}
	})
}
