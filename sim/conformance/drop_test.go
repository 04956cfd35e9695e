package conformance_test

import (
	"encoding/json"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestDroppingEndsOldSubscribersAndRefusesTheirCursors(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		old, behind, unmatched := r.Events, r.FollowLive(), r.FollowLive(leat.Key("new"))
		want := r.Fill(32)
		live, notBegun := r.FollowLive(), r.Follow()
		last := r.Write(rig.EventsOf("last", 1, 1))
		byName := r.DB.Subscribe(r.Ctx, "events")

		r.Recreate()
		rig.Same(r, "the new generation's first number", r.Write(rig.EventsOf("new", 1, 300)).First, 1)
		rig.Same(r, "the step before the drop", live.Next().Cursor, last.Cursor)
		for _, f := range []rig.Follower[rig.Event]{live, behind, unmatched, notBegun} {
			rows, err := f.Failure()
			r.Refused(err, leat.ErrDropped, `"events"`)
			rig.Same(r, "rows before the end", rows, want[:len(rows)])
		}
		r.Refused(rig.ErrorOf(rig.Gather(byName)), leat.ErrDropped)
		r.Refused(rig.ErrorOf(old.Append(r.Ctx, rig.EventsOf("a", 1, 1))), leat.ErrDropped)
		r.Refused(rig.ErrorOf(old.Get(r.Ctx, "new", 1)), leat.ErrDropped)
		r.Refused(rig.ErrorOf(old.Describe(r.Ctx)), leat.ErrDropped)
		r.Refused(rig.ErrorOf(rig.Gather(old.Scan(r.Ctx))), leat.ErrDropped)
		r.Refused(rig.ErrorOf(rig.Gather(old.Subscribe(r.Ctx, leat.FromStart()))), leat.ErrDropped)
		for range 2 {
			readRefused(r, leat.After(last.Cursor), leat.ErrDropped)
			rig.Same(r, "the new generation's rows", r.Scan(), rig.EventsOf("new", 1, 300))
			r.Reopen()
		}
	})
}

func TestDroppingUnderWritersAnswersEachAndLeaksNoRow(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		for range 5 {
			old, live := r.Events, r.FollowLive()
			var acknowledged sync.Map
			var writers sync.WaitGroup
			for i := range 8 {
				writers.Go(func() {
					for n := i; ; n += 8 {
						terms := []leat.WriteOption{leat.SkipExisting(), leat.IfKeySeq("never", 0)}[:i%3]
						if _, err := old.Append(r.Ctx, rig.EventsOf("a", n, 1), terms...); err != nil {
							rig.Same(r, err.Error(), errors.Is(err, leat.ErrDropped), true)
							return
						}
						acknowledged.Store(int64(n), true)
					}
				})
			}
			rows := rig.RowsIn(live.Through(20))
			r.Recreate()
			writers.Wait()
			rest, err := live.Failure()
			r.Refused(err, leat.ErrDropped)
			for _, row := range append(rows, rest...) {
				_, found := acknowledged.LoadAndDelete(row.N)
				rig.Same(r, "a delivered row was acknowledged", found, true)
			}
			rig.Same(r, "rows in the new generation", r.Last(), 0)
		}
	})
}

func TestADroppedNameIsNotFound(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.OK(r.DB.Drop(r.Ctx, "EVENTS"))
		r.Refused(r.DB.Drop(r.Ctx, "events"), leat.ErrNotFound, `"events"`)
		r.Refused(rig.ErrorOf(r.DB.Describe(r.Ctx, "events")), leat.ErrNotFound)
		rig.Same(r, "relations", rig.Need(r.DB.Relations(r.Ctx))(r), nil)
	})
}

type catalogRow struct {
	Name, Action, Kind string
	Generation         uint64
	Definition         json.RawMessage
}

func TestTheCatalogStreamTellsOfCreatesAndDropsByName(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		catalog := rig.Need(leat.Use[catalogRow](r.Ctx, r.DB, "leat_catalog"))(r)
		listen := func() rig.Follower[catalogRow] {
			return rig.NewFollower(r, catalog.Subscribe(r.Ctx, leat.FromStart(), leat.Key("events")))
		}
		live := listen()
		commits := live.Replay()
		synctest.Wait()
		first := rig.Need(r.Events.Describe(r.Ctx))(r)
		r.OK(declaring[rig.Event](r, "events"))
		r.OK(declaring[tick](r, "ticks"))
		r.Recreate()
		second := rig.Need(r.Events.Describe(r.Ctx))(r)

		commits = append(commits, live.Through(4)...)
		rig.Same(r, "numbers", seqsIn(commits), []uint64{1, 3, 4})
		definition := rig.Need(json.Marshal(first.Definition))(r)
		rig.Same(r, "rows", rig.RowsIn(commits), []catalogRow{
			{"events", "create", "stream", first.Generation, definition},
			{"events", "drop", "stream", first.Generation, definition},
			{"events", "create", "stream", second.Generation, definition},
		})
		if second.Generation == first.Generation || !second.Created.Equal(commits[2].Time) {
			r.Errorf("created at %v as %+v", commits[2].Time, second)
		}
		r.Reopen()
		catalog = rig.Need(leat.Use[catalogRow](r.Ctx, r.DB, "leat_catalog"))(r)
		rig.Same(r, "replay", listen().Replay(), commits)
	})
}

func TestTheCatalogStreamIsReadOnly(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		rows := messages.Structs([]catalogRow{{"x", "create", "stream", 9, json.RawMessage("{}")}})
		r.Refused(rig.ErrorOf(r.DB.Append(r.Ctx, "leat_catalog", rows)), leat.ErrInvalid, "read-only")
		r.Refused(rig.ErrorOf(r.DB.Ingest(r.Ctx, "leat_catalog", sourceOf(nil))), leat.ErrInvalid, "read-only")
		r.Refused(r.DB.Drop(r.Ctx, "LEAT_CATALOG"), leat.ErrInvalid, "read-only")
		r.Refused(declaring[tick](r, "leat_catalog"), leat.ErrInvalid, "read-only")
		rig.Same(r, "changes", rig.Need(r.DB.Describe(r.Ctx, "leat_catalog"))(r).Last, 1)
	})
}

func TestTheCatalogStreamsKeyMatchesANameInAnyCase(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.OK(declaring[tick](r, "Ticks"))
		r.OK(r.DB.Drop(r.Ctx, "ticks"))
		r.OK(declaring[tick](r, "ticks"))
		catalog := rig.Need(leat.Use[catalogRow](r.Ctx, r.DB, "leat_catalog"))(r)
		replayed := rig.NewFollower(r, catalog.Subscribe(r.Ctx, leat.FromStart(), leat.Key("TICKS"))).Replay()
		rig.Same(r, "numbers", seqsIn(replayed), []uint64{2, 3, 4})
	})
}

func TestADropThatFindsItsRelationGoneMeanwhileFailsOnlyWithoutIfExists(t *testing.T) {
	withActors(t, func(r *rig.Rig) {
		for _, ifExists := range []bool{true, false} {
			r.OK(r.DB.DeclareIndex(r.Ctx, "by_account", "events", "account"))
			index := messages.Target{Name: "by_account"}
			resume, c := stallAt(r, &messages.Alter{Relation: index, Change: messages.Revive{}}), newClient(r)
			c.send(&messages.Drop{ID: 1, Relation: index, IfExists: ifExists})
			rig.Same(r, "replies while the index's actor is held up", len(c.posted()), 0)
			r.Recreate()

			resume()
			if ifExists {
				take[messages.Done](c, 1)
			} else {
				r.Refused(take[messages.Failed](c, 1).Err, leat.ErrDropped)
			}
		}
	})
}
