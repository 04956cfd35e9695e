package leat_test

import (
	"fmt"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// ratedEvent is event with one more column.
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
	withRig(t, func(r *rig) {
		old := r.followLive()
		r.write(eventsOf("a", 1, 1))
		r.seal()
		r.refused(errorOf(leat.Declare[ratedEvent](r.ctx, r.db, "events")), leat.ErrInvalid, "stars")
		rated := need(leat.Migrate[ratedEvent](r.ctx, r.db, "events"))(r)
		need(rated.Append(r.ctx, []ratedEvent{{"a", 2, nil, 5}}))(r)
		r.write(eventsOf("a", 3, 1))
		same(r, "the old subscriber's rows", rowsIn(old.through(3)), eventsOf("a", 1, 3))
		want := []ratedEvent{{"a", 1, nil, 0}, {"a", 2, nil, 5}, {"a", 3, nil, 0}}
		same(r, "the new replay", rowsIn(newFollower(r, rated.Subscribe(r.ctx, leat.FromStart())).replay()), want)
		r.seal()
		r.reopen() // which declares the old struct
		same(r, "the old scan", r.scan(), eventsOf("a", 1, 3))
		rated = need(leat.Migrate[ratedEvent](r.ctx, r.db, "events"))(r)
		same(r, "the new scan", need(gather(rated.Scan(r.ctx)))(r), want)
		same(r, "a lookup of an old row", need(rated.Get(r.ctx, "a", 1))(r), want[:1])
		same(r, "a filter on the new column", need(gather(rated.Scan(r.ctx, leat.Where("stars", "is null"))))(r), []ratedEvent{want[0], want[2]})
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
	withRig(t, func(r *rig) {
		before := r.describe()
		r.refused(errorOf(leat.Migrate[reordered](r.ctx, r.db, "events")), leat.ErrInvalid, "identity")
		r.refused(errorOf(leat.Migrate[unidentified](r.ctx, r.db, "events")), leat.ErrInvalid, "identity")
		r.refused(errorOf(leat.Migrate[rekeyed](r.ctx, r.db, "events")), leat.ErrInvalid, "key")
		r.refused(errorOf(leat.Migrate[narrowed](r.ctx, r.db, "events")), leat.ErrInvalid, "BIGINT", "INTEGER")
		r.refused(errorOf(r.db.Alter(r.ctx, "events", messages.DropColumn{Name: "N"})), leat.ErrInvalid, "identity")
		r.refused(errorOf(r.db.Alter(r.ctx, "events", addColumn("NOTE", messages.KindText))), leat.ErrExists)
		r.refused(errorOf(r.db.Alter(r.ctx, "events", addColumn("_leat_x", messages.KindText))), leat.ErrInvalid, "_leat_")
		r.refused(errorOf(r.db.Alter(r.ctx, "leat_catalog", messages.Retire{})), leat.ErrInvalid)
		same(r, "the stream", r.describe(), before)
	})
}

func TestAReusedColumnNameStartsEmpty(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write([]event{{"a", 1, new("sealed")}})
		r.seal()
		r.write([]event{{"a", 2, new("recent")}})
		live := r.followLive()
		r.alter(messages.DropColumn{Name: "note"})
		r.refused(live.end(), leat.ErrSchemaChanged)
		r.alter(addColumn("Note", messages.KindText))
		r.write([]event{{"a", 3, new("recent")}})
		want := append(eventsOf("a", 1, 2), event{"a", 3, new("recent")})
		for range 2 {
			same(r, "a scan", r.scan(), want)
			same(r, "a filter", r.scan(leat.Where("note", "in", "sealed", "recent")), want[2:])
			same(r, "a lookup", need(r.events.Get(r.ctx, "a", 1))(r), want[:1])
			same(r, "a typed replay", rowsIn(r.follow(leat.FromStart()).replay()), want)
			r.seal()
			r.reopen()
		}
	})
}

func TestASubscriberGetsEachSchemaBeforeItsRows(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write(eventsOf("a", 1, 1))
		r.alter(addColumn("stars", messages.KindInteger))
		r.write(eventsOf("a", 2, 1))
		r.seal()
		r.alter(messages.DropColumn{Name: "stars"})
		r.write(eventsOf("a", 3, 1))
		var steps []string
		for step, err := range r.db.Subscribe(r.ctx, "events", leat.FromStart(), leat.Key("a")) {
			if need(step, err)(r).Marker == leat.CaughtUp {
				break
			}
			steps = append(steps, fmt.Sprint(step.Marker, step.Schema.Len()))
		}
		same(r, "each step's marker and number of columns", steps, []string{"schema3", "3", "schema4", "4", "schema3", "3"})
	})
}

func TestASubscriptionGetsTheCommitsBeforeADropThatCameBeforeItsLoop(t *testing.T) {
	for name, commits := range map[string]int{"none": 0, "two": 2} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.write(eventsOf("a", 1, 1))
				f := r.follow()
				for n := range commits {
					r.write(eventsOf("a", 2+n, 1))
				}
				r.alter(messages.DropColumn{Name: "note"})
				r.alter(addColumn("stars", messages.KindInteger))
				for n := range commits {
					same(r, "a commit", rowsIn([]leat.Commit[event]{f.next()}), eventsOf("a", 2+n, 1))
				}
				r.refused(f.end(), leat.ErrSchemaChanged, "was dropped")
				r.refused(r.follow(leat.FromStart()).end(), leat.ErrInvalid, "no column")
			})
		})
	}
}

func TestAWriteOfAColumnThatIsDroppedMeanwhileIsRefused(t *testing.T) {
	withRig(t, func(r *rig) {
		bulk := eventsOf("a", 1, bulkRows)
		bulk[0].Note = new("mine")
		drop := func() error { return errorOf(r.db.Alter(r.ctx, "events", messages.DropColumn{Name: "note"})) }
		r.refused(errorOf(r.ingestAround(bulk, drop)), leat.ErrSchemaChanged)
		same(r, "the files left", r.files(), nil)
	}, smallCommits)
}

func TestABulkCommitOutlivesAnAddedColumn(t *testing.T) {
	withRig(t, func(r *rig) {
		bulk := eventsOf("a", 1, bulkRows)
		need(r.ingestAround(bulk, func() error { return errorOf(leat.Migrate[ratedEvent](r.ctx, r.db, "events")) }))(r)
		r.reopen()
		same(r, "the replay", rowsIn(r.follow(leat.FromStart()).replay()), bulk)
	}, smallCommits)
}
