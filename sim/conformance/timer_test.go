package conformance_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

type timerRow struct {
	Name, Relation string
	Error          *string
}

func TestAScheduledWriteIsCommittedWhenDueAndNotBefore(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		due := time.Now().Add(300 * time.Millisecond)
		follower := r.FollowLive()
		rig.Same(r, "the receipt", r.Write(rig.EventsOf("a", 2, 1), leat.At(due.Add(time.Millisecond))), leat.Receipt{})
		r.Write(rig.EventsOf("a", 1, 1), leat.At(due))
		commits := follower.Through(2)
		rig.Same(r, "the rows", rig.RowsIn(commits), rig.EventsOf("a", 1, 2))
		if commits[0].Time.Before(due) {
			t.Errorf("it was committed at %v, before %v", commits[0].Time, due)
		}
		holds[timerRow](r, "leat_timers", nil)
	})
}

func TestATimerIsReplacedByNameAndCancelled(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		soon := leat.At(time.Now().Add(time.Minute))
		r.Write(rig.EventsOf("a", 1, 1), soon, leat.Timer("kept"))
		r.Write(rig.EventsOf("a", 2, 1), leat.At(time.Now().Add(2*time.Minute)), leat.Timer("kept"))
		r.Write(rig.EventsOf("a", 3, 1), soon, leat.Timer("cancelled"))
		rig.Need(r.DB.Commit(r.Ctx, leat.Cancelling("cancelled"), leat.Cancelling("unknown")))(r)
		time.Sleep(90 * time.Second)
		holds(r, "leat_timers", []timerRow{{Name: "kept", Relation: "events"}})
		r.OK(r.Close())
		time.Sleep(time.Minute)
		r.Open() // which waits for what is overdue
		rig.Same(r, "the rows", r.Scan(), rig.EventsOf("a", 2, 1))
		r.Reopen()
		rig.Same(r, "the rows", r.Scan(), rig.EventsOf("a", 2, 1))
	})
}

func TestAScheduledWriteIsCheckedAtOnceAndSafeToRepeat(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		later := leat.At(time.Now().Add(time.Hour))
		r.Refused(rig.ErrorOf(r.DB.Append(r.Ctx, "events", messages.JSON([]byte(`{"n":1}`)), later)), leat.ErrInvalid)
		r.Refused(r.TryWrite(nil, leat.Timer("timeless")), leat.ErrInvalid, "timeless")
		r.Refused(rig.ErrorOf(r.DB.Append(r.Ctx, "leat_timers", messages.JSON(nil))), leat.ErrInvalid, "schedule")
		r.Refused(r.DB.Drop(r.Ctx, "leat_timers"), leat.ErrInvalid)
		for _, repeat := range []bool{false, true} {
			receipt := r.Write(rig.EventsOf("a", 1, 1), later, leat.Producer("p", 1))
			rig.Same(r, "whether it is a repeat", receipt.Duplicate, repeat)
		}
		rig.Same(r, "the timers", len(rig.Need(rowsOf[timerRow](r, "leat_timers"))(r)), 1)
	})
}

func TestATimerWhoseWriteIsRefusedStaysWithItsError(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		b, soon := newBank(r), leat.At(time.Now().Add(time.Minute))
		rig.Need(b.balances.Insert(r.Ctx, []balance{{"c", 1}}, soon, leat.Timer("clash")))(r)
		rig.Need(b.balances.Upsert(r.Ctx, []balance{{"a", 2}}, soon))(r)
		r.Write(rig.EventsOf("a", 1, 1), soon, leat.Timer("guarded"), leat.IfKeySeq("a", 0))
		r.Write(rig.EventsOf("a", 2, 1))
		rig.Need(b.balances.Insert(r.Ctx, []balance{{"c", 3}}))(r)
		added := messages.Column{Name: "note", Type: messages.Type{Kind: messages.KindText}}
		rig.Need(r.DB.Alter(r.Ctx, "balances", messages.AddColumn{Column: added}))(r)
		time.Sleep(2 * time.Minute)
		r.Seal()
		r.Reopen()
		holds(r, "balances", []balance{{"b", 100}, {"c", 3}, {"a", 2}})
		stayed := rig.Need(rowsOf[timerRow](r, "leat_timers"))(r)
		for _, timer := range stayed {
			if timer.Error == nil || !strings.HasPrefix(*timer.Error, "conflict") {
				t.Errorf("the timer %q has the error %v", timer.Name, timer.Error)
			}
		}
		rig.Same(r, "the timers that stayed, and the events", [2]int{len(stayed), int(r.Last())}, [2]int{2, 1})
	})
}

func TestATimerOfATransactionExistsOnlyIfThatCommits(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		b := newBank(r)
		for _, account := range []string{"rolled back", "committed"} {
			tx := b.begin()
			r.OK(tx.Write(r.Ctx, b.events.Appending(rig.EventsOf(account, 1, 1), leat.At(time.Now()))))
			time.Sleep(time.Second)
			if account == "committed" {
				rig.Need(tx.Commit(r.Ctx))(r)
			}
			tx.Rollback()
		}
		time.Sleep(time.Second)
		rig.Same(r, "the rows", r.Scan(), rig.EventsOf("committed", 1, 1))
	})
}

func TestATimerShowsItsRelationsNewName(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		const timers = 300 // which is more than are amended at once
		due := leat.At(time.Now().Add(time.Minute))
		for n := range timers {
			r.Write(rig.EventsOf("a", n, 1), due)
		}
		r.Alter(messages.RenameTo{Name: "other"})
		rig.Settle()
		rows := rig.Need(rowsOf[timerRow](r, "leat_timers"))(r)
		rows = slices.DeleteFunc(rows, func(row timerRow) bool { return row.Relation != "other" })
		rig.Same(r, "the timers with the new name", len(rows), timers)

		rig.Need(r.DB.Alter(r.Ctx, "other", messages.RenameTo{Name: "events"}))(r)
		r.Reopen()
		time.Sleep(2 * time.Minute) // on the bubble's clock
		rig.Same(r, "the rows", r.Scan(), rig.EventsOf("a", 0, timers))
	})
}
