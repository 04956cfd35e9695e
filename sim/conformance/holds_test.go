package conformance_test

import (
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func tryTrim(r *rig.Rig, before uint64) error {
	return rig.ErrorOf(r.DB.Alter(r.Ctx, "events", messages.Trim{Before: before}))
}

func TestADeclaredSubscriptionHoldsWhatItHasNotAcknowledged(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.OK(r.DB.DeclareSubscription(r.Ctx, "mail", "events", leat.SubscriptionOptions{}))
		r.OK(r.DB.DeclareSubscription(r.Ctx, "idle", "events", leat.SubscriptionOptions{HoldsNoHistory: true}))
		cursors := writeEach(r, "a", "a", "a")
		r.OK(r.DB.AckThrough(r.Ctx, "mail", cursors[0]))
		r.Refused(tryTrim(r, 3), leat.ErrConflict, "mail", "FORCE")

		r.Alter(messages.Retain{For: time.Minute})
		time.Sleep(3 * time.Minute)
		rig.Same(r, "the first number held", r.Describe().First, 2)
		rig.Same(r, "the holds", r.Describe().Holds,
			[]messages.Hold{{Kind: messages.Subscription, Name: "mail", From: 2, Overdue: 2}})

		r.OK(r.DB.AckThrough(r.Ctx, "mail", cursors[2]))
		time.Sleep(time.Minute)
		rig.Same(r, "the first number held", r.Describe().First, 4)
		rig.Same(r, "how many hold it", len(r.Describe().Holds), 0)
	})
}

func TestASharedSubscriptionHoldsFromItsOldestChangeThatIsNotDone(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		share(r, "events", leat.SubscriptionOptions{})
		writeEach(r, "a", "b")
		c := hire[rig.Event](r, 1)
		c.next(1, 1).ack()
		second := c.next(2, 1)
		r.Refused(tryTrim(r, 3), leat.ErrConflict, "mail", "from 2")
		r.OK(tryTrim(r, 2))
		second.ack()
		c.idle(time.Minute)
		r.OK(tryTrim(r, 3))
	})
}

func TestALiveSubscriptionDoesNotHoldWhatItsFilterLeavesOut(t *testing.T) {
	for name, follow := range map[string]func(*rig.Rig){
		"shared": func(r *rig.Rig) {
			share(r, "events", leat.SubscriptionOptions{}, leat.Key("b"))
			hire[rig.Event](r, 1).idle(time.Second)
		},
		"with a holder": func(r *rig.Rig) {
			r.OK(r.DB.DeclareSubscription(r.Ctx, "mail", "events", leat.SubscriptionOptions{}, leat.Key("b")))
			r.Follow(leat.Named("mail")).Replay()
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Local(t, func(r *rig.Rig) {
				follow(r)
				writeEach(r, "a", "a")
				r.Alter(messages.Retain{For: time.Minute})
				time.Sleep(3 * time.Minute)
				rig.Same(r, "the first number held", r.Describe().First, 3)
			})
		})
	}
}

func TestTheAdviceToATrimmedSubscriptionWorks(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.OK(r.DB.DeclareSubscription(r.Ctx, "mail", "events", leat.SubscriptionOptions{}))
		writeEach(r, "a", "a", "a")
		r.Alter(messages.Trim{Before: 2, Force: true})
		r.Refused(rig.ErrorOf(visit(r, "mail")), leat.ErrTrimmed, "RESET TO 0")
		r.OK(tryTrim(r, 3)) // it holds nothing now
		alterMail(r, messages.ResetTo{Seq: 0})
		isGiven(r, "mail", []uint64{3})
	})
}

func TestALeaseTooShortToBeHeardOfIsRefused(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		options := leat.SubscriptionOptions{Shared: true, AckWait: time.Millisecond}
		r.Refused(r.DB.DeclareSubscription(r.Ctx, "mail", "events", options), leat.ErrInvalid, "at least 10ms")
	})
}

func TestRetentionBySizeKeepsTheNewestRows(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		write := func() {
			for range 10 {
				r.Write(rig.EventsOf("a", 1, 10))
			}
		}
		isCutTo := func(limit int64, first uint64) {
			r.Helper()
			rig.Same(r, "the limit", r.Alter(messages.Retain{Bytes: limit}).RetentionBytes, limit)
			time.Sleep(3 * time.Second)
			rig.Same(r, "the first number held", r.Describe().First, first)
		}
		write()
		r.Seal()
		sealed := r.Describe().Bytes
		write()
		all := r.Describe().Bytes
		isCutTo(all, 1)
		isCutTo(all-sealed*55/100, 51)
		isCutTo((all-sealed)/4, 171)
		r.Reopen()
		write()
		time.Sleep(3 * time.Second)
		rig.Same(r, "the first number held", r.Describe().First, 271)
		isCutTo(1, 291) // the newest commit always stays
	})
}
