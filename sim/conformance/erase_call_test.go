package conformance_test

import (
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestEraseTakesKeysAndFiltersAndTellsSubscribers(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("planted-key", 1, 3))
		r.Write(rig.EventsOf("b", 1, 3))
		follower := r.FollowLive()
		rig.Same(r, "what files have", inFiles(r, "planted-key"), []string{"planted-key"})

		rig.Same(r, "the count", rig.Need(r.DB.Erase(r.Ctx, "events", leat.Key("planted-key")))(r), 3)
		rig.Same(r, "what files have", inFiles(r, "planted-key"), nil)
		rig.Same(r, "the marker's numbers", follower.Next().Erased, []messages.Span{{First: 1, Last: 3}})
		rig.Same(r, "the count of a repeat", rig.Need(r.DB.Erase(r.Ctx, "events", leat.Key("planted-key")))(r), 0)
		rig.Need(r.DB.Erase(r.Ctx, "events", leat.Key("b"), leat.Where("n", ">", 2)))(r)
		rig.Same(r, "the rows", r.Scan(), rig.EventsOf("b", 1, 2))
		rig.Same(r, "the count that is described", r.Describe().Erased, 4)

		r.Refused(rig.ErrorOf(r.DB.Erase(r.Ctx, "events")), leat.ErrInvalid, "a key or a filter")
		r.Refused(rig.ErrorOf(r.DB.Erase(r.Ctx, "events", leat.Key("b"), leat.FromSeq(5))), leat.ErrInvalid)
		r.Refused(rig.ErrorOf(r.DB.Erase(r.Ctx, "leat_catalog", leat.Key("events"))), leat.ErrInvalid)
		rig.Same(r, "the rows", r.Scan(), rig.EventsOf("b", 1, 2))
	})
}

func TestAnErasureLeavesATimersOtherRowsToFire(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		later := leat.At(time.Now().Add(time.Minute))
		r.Write(append(rig.EventsOf("planted-key", 1, 2), rig.EventsOf("b", 1, 2)...), later, leat.Timer("mixed"))
		r.Write(rig.EventsOf("planted-key", 3, 1), later, leat.Timer("whole"))
		r.Write(rig.EventsOf("planted-key", 4, 1), later, leat.Timer("replaced"))
		r.Write(rig.EventsOf("b", 3, 1), later, leat.Timer("replaced"))
		rig.Need(r.DB.Erase(r.Ctx, "events", leat.Key("planted-key")))(r)
		rig.Same(r, "what files have", inFiles(r, "planted-key"), nil)
		time.Sleep(2 * time.Minute)
		rig.Same(r, "the rows", r.Scan(), rig.EventsOf("b", 1, 3))
		holds[timerRow](r, "leat_timers", nil)
	})
}

func TestACacheForgetsErasedRows(t *testing.T) {
	type person struct {
		Name string `leat:",primary"`
	}
	rig.Local(t, func(r *rig.Rig) {
		people := rig.Need(leat.DeclareTable[person](r.Ctx, r.DB, "people"))(r)
		rig.Need(people.Insert(r.Ctx, []person{{"ann"}}))(r)
		cache := rig.Need(people.Cache(r.Ctx, 10))(r)
		defer cache.Close()
		for _, want := range []bool{true, false} {
			_, found, err := cache.Get(r.Ctx, "ann")
			r.OK(err)
			rig.Same(r, "whether the row is found", found, want)
			rig.Need(r.DB.Erase(r.Ctx, "people", leat.Key("ann")))(r)
			r.OK(cache.Sync(r.Ctx))
		}
	})
}

// remark is a command and an event. The state of its entity is the texts so far.
type remark struct{ Text, Later string }

func diaries() entity.Behavior[[]string, remark, remark] {
	return entity.Behavior[[]string, remark, remark]{
		Stream: "diaries", SnapshotEvery: 2, KeepState: true,
		Events: map[string]remark{"remark": {}}, Commands: map[string]remark{"remark": {}},
		Apply: func(texts []string, e remark) []string { return append(texts, e.Text) },
		DecideWith: func(d *entity.Decision[remark], _ []string, c remark) ([]remark, error) {
			if c.Later != "" {
				d.SetTimer(c.Text, d.Now.Add(time.Second*time.Duration(len(c.Text))), remark{Text: c.Later})
			}
			return []remark{{Text: c.Text}}, nil
		},
	}
}

func TestAnErasedEntityIsInNoFileAndBeginsAgainInEveryHolder(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		var holders [3]*entity.Entities[[]string, remark]
		for i := range holders {
			holders[i] = rig.Need(entity.Start(r.Ctx, r.DB, diaries()))(r)
			defer holders[i].Stop()
		}
		const key = "planted-key"
		rig.Need(holders[0].Do(r.Ctx, "bob", remark{Text: "kept"}))(r)
		rig.Need(holders[0].Do(r.Ctx, key, remark{Text: "x", Later: "planted-fired"}))(r)
		time.Sleep(2 * time.Second)
		r.Seal()
		rig.Need(holders[1].Do(r.Ctx, key, remark{Text: "planted-event", Later: "planted-pending"}))(r)
		rig.Same(r, "the texts", len(rig.Need(holders[2].Read(r.Ctx, key))(r)), 3)
		planted := []string{key, "planted-fired", "planted-event", "planted-pending"}
		rig.Same(r, "what files have", inFiles(r, planted...), planted)

		r.Refused(rig.ErrorOf(r.DB.Erase(r.Ctx, "diaries", leat.Where("number", "=", 1))), leat.ErrInvalid, "whole")
		r.OK(holders[0].Erase(r.Ctx, key))
		rig.Same(r, "what files have", inFiles(r, planted...), nil)
		rig.Same(r, "the state in another holder", rig.Need(holders[1].Read(r.Ctx, key))(r), nil)
		rig.Same(r, "the state", rig.Need(holders[0].Do(r.Ctx, key, remark{Text: "new"}))(r), []string{"new"})
		time.Sleep(20 * time.Second)
		rig.Same(r, "the state in a stale holder", rig.Need(holders[2].Read(r.Ctx, key))(r), []string{"new"})
		rig.Same(r, "another's state", rig.Need(holders[2].Read(r.Ctx, "bob"))(r), []string{"kept"})
	})
}
