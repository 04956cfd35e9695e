package conformance_test

import (
	"fmt"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// ratedEvent is rig.Event with one more column.
type ratedEvent struct {
	Account string `leat:"account,key,identity"`
	N       int64  `leat:"n,identity"`
	Note    *string
	Stars   int32 `leat:"stars,null"`
}

func addColumn(name string, kind messages.Kind) messages.AddColumn {
	return messages.AddColumn{Column: messages.Column{Name: name, Type: messages.Type{Kind: kind}}}
}

func TestOldAndNewProgramsShareAMigratedStream(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		old := r.FollowLive()
		r.Write(rig.EventsOf("a", 1, 1))
		r.Seal()
		r.Refused(rig.ErrorOf(leat.Declare[ratedEvent](r.Ctx, r.DB, "events")), leat.ErrInvalid, "stars")
		rated := rig.Need(leat.Migrate[ratedEvent](r.Ctx, r.DB, "events"))(r)
		rig.Need(rated.Append(r.Ctx, []ratedEvent{{"a", 2, nil, 5}}))(r)
		r.Write(rig.EventsOf("a", 3, 1))
		rig.Same(r, "the old subscriber's rows", rig.RowsIn(old.Through(3)), rig.EventsOf("a", 1, 3))
		want := []ratedEvent{{"a", 1, nil, 0}, {"a", 2, nil, 5}, {"a", 3, nil, 0}}
		replayed := rig.NewFollower(r, rated.Subscribe(r.Ctx, leat.FromStart())).Replay()
		rig.Same(r, "the new replay", rig.RowsIn(replayed), want)
		r.Seal()
		r.Reopen() // which declares the old struct
		rig.Same(r, "the old scan", r.Scan(), rig.EventsOf("a", 1, 3))
		rated = rig.Need(leat.Migrate[ratedEvent](r.Ctx, r.DB, "events"))(r)
		rig.Same(r, "the new scan", rig.Need(rig.Gather(rated.Scan(r.Ctx)))(r), want)
		rig.Same(r, "a lookup of an old row", rig.Need(rated.Get(r.Ctx, "a", 1))(r), want[:1])
		unrated := rig.Need(rig.Gather(rated.Scan(r.Ctx, leat.Where("stars", "is null"))))(r)
		rig.Same(r, "a filter on the new column", unrated, []ratedEvent{want[0], want[2]})
	})
}

func TestAMigrationKeepsKeysAndTypes(t *testing.T) {
	type reordered struct {
		N       int64  `leat:"n,identity"`
		Account string `leat:"account,key,identity"`
	}
	type rekeyed struct {
		Account string `leat:"account,identity"`
		N       int64  `leat:"n,key,identity"`
	}
	type narrowed struct {
		Account string `leat:"account,key,identity"`
		N       int32  `leat:"n,identity"`
	}
	type unidentified struct {
		Account string `leat:"account,key"`
		N       int64  `leat:"n"`
	}
	rig.EachWay(t, func(r *rig.Rig) {
		before := r.Describe()
		r.Refused(rig.ErrorOf(leat.Migrate[reordered](r.Ctx, r.DB, "events")), leat.ErrInvalid, "identity")
		r.Refused(rig.ErrorOf(leat.Migrate[unidentified](r.Ctx, r.DB, "events")), leat.ErrInvalid, "identity")
		r.Refused(rig.ErrorOf(leat.Migrate[rekeyed](r.Ctx, r.DB, "events")), leat.ErrInvalid, "key")
		r.Refused(rig.ErrorOf(leat.Migrate[narrowed](r.Ctx, r.DB, "events")), leat.ErrInvalid, "BIGINT", "INTEGER")
		r.Refused(rig.ErrorOf(r.DB.Alter(r.Ctx, "events", messages.DropColumn{Name: "N"})), leat.ErrInvalid, "identity")
		r.Refused(rig.ErrorOf(r.DB.Alter(r.Ctx, "events", addColumn("NOTE", messages.KindText))), leat.ErrExists)
		reserved := addColumn("_leat_x", messages.KindText)
		r.Refused(rig.ErrorOf(r.DB.Alter(r.Ctx, "events", reserved)), leat.ErrInvalid, "_leat_")
		r.Refused(rig.ErrorOf(r.DB.Alter(r.Ctx, "leat_catalog", messages.Retire{})), leat.ErrInvalid)
		rig.Same(r, "the stream", r.Describe(), before)
	})
}

func TestAReusedColumnNameStartsEmpty(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write([]rig.Event{{Account: "a", N: 1, Note: new("sealed")}})
		r.Seal()
		r.Write([]rig.Event{{Account: "a", N: 2, Note: new("recent")}})
		live := r.FollowLive()
		r.Alter(messages.DropColumn{Name: "note"})
		r.Refused(live.End(), leat.ErrSchemaChanged)
		r.Alter(addColumn("Note", messages.KindText))
		r.Write([]rig.Event{{Account: "a", N: 3, Note: new("recent")}})
		want := append(rig.EventsOf("a", 1, 2), rig.Event{Account: "a", N: 3, Note: new("recent")})
		for range 2 {
			rig.Same(r, "a scan", r.Scan(), want)
			rig.Same(r, "a filter", r.Scan(leat.Where("note", "in", "sealed", "recent")), want[2:])
			rig.Same(r, "a lookup", rig.Need(r.Events.Get(r.Ctx, "a", 1))(r), want[:1])
			rig.Same(r, "a typed replay", rig.RowsIn(r.Follow(leat.FromStart()).Replay()), want)
			r.Seal()
			r.Reopen()
		}
	})
}

func TestASubscriberGetsEachSchemaBeforeItsRows(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 1))
		r.Alter(addColumn("stars", messages.KindInteger))
		r.Write(rig.EventsOf("a", 2, 1))
		r.Seal()
		r.Alter(messages.DropColumn{Name: "stars"})
		r.Write(rig.EventsOf("a", 3, 1))
		var steps []string
		for step, err := range r.DB.Subscribe(r.Ctx, "events", leat.FromStart(), leat.Key("a")) {
			if rig.Need(step, err)(r).Marker == leat.CaughtUp {
				break
			}
			steps = append(steps, fmt.Sprint(step.Marker, step.Schema.Len()))
		}
		want := []string{"schema3", "3", "schema4", "4", "schema3", "3"}
		rig.Same(r, "each step's marker and number of columns", steps, want)
	})
}

func TestASubscriptionGetsTheCommitsBeforeADropThatCameBeforeItsLoop(t *testing.T) {
	for name, commits := range map[string]int{"none": 0, "two": 2} {
		t.Run(name, func(t *testing.T) {
			rig.EachWay(t, func(r *rig.Rig) {
				r.Write(rig.EventsOf("a", 1, 1))
				f := r.Follow()
				for n := range commits {
					r.Write(rig.EventsOf("a", 2+n, 1))
				}
				r.Alter(messages.DropColumn{Name: "note"})
				r.Alter(addColumn("stars", messages.KindInteger))
				for n := range commits {
					rig.Same(r, "a commit", rig.RowsIn([]leat.Commit[rig.Event]{f.Next()}), rig.EventsOf("a", 2+n, 1))
				}
				r.Refused(f.End(), leat.ErrSchemaChanged, "was dropped")
				r.Refused(r.Follow(leat.FromStart()).End(), leat.ErrInvalid, "no column")
			})
		})
	}
}

func TestAWriteOfAColumnThatIsDroppedMeanwhileIsRefused(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		bulk := rig.EventsOf("a", 1, rig.BulkRows)
		bulk[0].Note = new("mine")
		drop := func() error { return rig.ErrorOf(r.DB.Alter(r.Ctx, "events", messages.DropColumn{Name: "note"})) }
		r.Refused(rig.ErrorOf(ingestAround(r, bulk, drop)), leat.ErrSchemaChanged)
		rig.Same(r, "the files left", r.Files(), nil)
	}, rig.SmallCommits)
}

func TestABulkCommitOutlivesAnAddedColumn(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		bulk := rig.EventsOf("a", 1, rig.BulkRows)
		migrate := func() error { return rig.ErrorOf(leat.Migrate[ratedEvent](r.Ctx, r.DB, "events")) }
		rig.Need(ingestAround(r, bulk, migrate))(r)
		r.Reopen()
		rig.Same(r, "the replay", rig.RowsIn(r.Follow(leat.FromStart()).Replay()), bulk)
	}, rig.SmallCommits)
}
