package conformance_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

var addedNote = messages.AddColumn{Column: messages.Column{Name: "note", Type: messages.Type{Kind: messages.KindText}}}

func TestAListOfRelationsIsAReadOfThemAll(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		b := newBank(r)
		for _, change := range []func(){
			func() { r.Write(rig.EventsOf("a", 1, 1)) },
			func() { rig.Need(leat.Declare[rig.Event](r.Ctx, r.DB, "other"))(r) },
		} {
			tx := b.begin()
			rig.Need(tx.Relations(r.Ctx))(r)
			r.OK(tx.Write(r.Ctx, b.balances.Upserting([]balance{{"a", 1}})))
			change()
			b.overtaken(tx)
		}
		tx := b.begin()
		rig.Need(tx.Relations(r.Ctx))(r)
		r.OK(tx.Write(r.Ctx, b.balances.Upserting([]balance{{"a", 1}})))
		rig.Need(tx.Commit(r.Ctx))(r)
	})
}

func TestTransactRunsAgainForAColumnThatWasAddedMeanwhile(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		newBank(r)
		runs := 0
		r.OK(r.DB.Transact(r.Ctx, func(tx *leat.Tx) error {
			runs++
			if runs == 1 {
				rig.Need(r.DB.Alter(r.Ctx, "balances", addedNote))(r)
			}
			row := messages.JSON([]byte(`{"account":"c","cents":1,"note":"new"}`))
			return rig.ErrorOf(tx.Append(r.Ctx, "balances", row))
		}))
		rig.Same(r, "the runs", runs, 2)
	})
}

func TestTransactRunsAgainWhenItsConnectionBreaksInARead(t *testing.T) {
	rig.EachClient(t, func(r *rig.Rig) {
		want, runs := r.Fill(50), 0
		r.OK(r.DB.Transact(r.Ctx, func(tx *leat.Tx) error {
			runs++
			got := 0
			for _, err := range rig.Need(leat.Use[rig.Event](r.Ctx, r.DB, "events"))(r).In(tx).Scan(r.Ctx) {
				if err != nil {
					return err
				}
				got++
				if runs == 1 && got == 1 {
					r.Restart()
				}
			}
			rig.Same(r, "the rows", got, len(want))
			return nil
		}))
		rig.Same(r, "the runs", runs, 2)
	})
}

func TestAnOpenTransactionThatSetsATimerIsSafeToRepeat(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		b, due := newBank(r), time.Now().Add(time.Hour)
		schedule := func(account string) (leat.Receipt, error) {
			tx := b.begin()
			r.OK(tx.Write(r.Ctx, b.events.Appending(rig.EventsOf(account, 1, 1), leat.At(due), leat.Producer("p", 1))))
			return tx.Commit(r.Ctx)
		}
		for _, repeat := range []bool{false, true} {
			rig.Same(r, "whether it is a repeat", rig.Need(schedule("a"))(r).Duplicate, repeat)
		}
		r.Refused(rig.ErrorOf(schedule("b")), leat.ErrConflict)
		rig.Same(r, "the timers", len(rig.Need(rowsOf[timerRow](r, "leat_timers"))(r)), 1)
	})
}

func TestNoTimerIsSetForARetiredRelation(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		b := newBank(r)
		rig.Need(r.DB.Alter(r.Ctx, "events", messages.Retire{}))(r)
		later := b.events.Appending(rig.EventsOf("a", 1, 1), leat.At(time.Now().Add(time.Hour)))
		r.Refused(rig.ErrorOf(r.DB.Commit(r.Ctx, later)), leat.ErrRetired)
		r.Refused(b.begin().Write(r.Ctx, later), leat.ErrRetired)
	})
}

func TestClosingRollsAnOpenTransactionBack(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		b := newBank(r)
		tx := b.begin()
		r.OK(tx.Write(r.Ctx, b.events.Appending(rig.EventsOf("a", 1, 1))))
		r.Reopen()
		r.Refused(rig.ErrorOf(tx.Commit(r.Ctx)), leat.ErrClosed)
		rig.Same(r, "the events", r.Last(), 0)
	})
}

func TestABackupHasItsPendingTimersAfterTheirHistoryIsGone(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		due, dir := time.Now().Add(2*time.Minute), filepath.Join(r.TempDir(), "backup")
		r.Write(rig.EventsOf("a", 1, 1), leat.At(due))
		rig.Need(r.DB.Alter(r.Ctx, "leat_timers", messages.Trim{Before: 2}))(r)
		r.OK(r.DB.Seal(r.Ctx, "leat_timers"))
		r.Write(rig.EventsOf("a", 2, 1), leat.At(due))
		rig.Need(r.DB.Backup(r.Ctx, dir))(r)
		rig.Same(r, "the damage", rig.Need(leat.Verify(r.Ctx, dir))(r).Damage, nil)

		restored := rig.New(r.T, dir)
		rig.Same(r, "the events before they are due", restored.Last(), 0)
		time.Sleep(3 * time.Minute)
		rig.Same(r, "the events", restored.Scan(), rig.EventsOf("a", 1, 2))
	})
}
