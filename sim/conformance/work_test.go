package conformance_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestOtherKeysGoOnAroundASlowOneWithALongBacklog(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		share(r, "events", leat.SubscriptionOptions{})
		backlog := r.Fill(12) // more than a lane keeps in memory
		r.OK(r.DB.Seal(r.Ctx, "events"))
		last := r.Write(rig.EventsOf("b", 1, 2)).Last
		c := hire[rig.Event](r, 2)
		got := map[string]heldJob[rig.Event]{}
		for range 2 {
			job := <-c.jobs
			got[job.Row.Account] = job
		}
		want := messages.WorkStatus{Pending: last, InFlight: 2, Workers: 2}
		rig.Same(r, "the status", mailStatus(r), want)
		got["b"].ack()
		c.next(last, 1).ack()
		c.idle(time.Second)

		got["a"].ack()
		for i, event := range backlog[1:] {
			job := c.next(uint64(i+2), 1)
			rig.Same(r, "the row", job.Row, event)
			job.ack()
		}
		c.stop()
		r.Reopen()
		derived := rig.Need(r.DB.Describe(r.Ctx, "mail"))(r).Derived
		rig.Same(r, "the position", derived.Position, last)
		rig.Same(r, "the status", *derived.Work, messages.WorkStatus{})
	})
}

func TestARefusedChangeComesAgainLaterAndIsThenParked(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		share(r, "events", leat.SubscriptionOptions{MaxAttempts: 3})
		events := rig.EventsOf("a", 1, 2)
		r.Write(events)
		c := hire[rig.Event](r, 2)
		c.next(1, 1).refuse("no")
		c.idle(999 * time.Millisecond)
		c.next(1, 2).refuse("no")
		c.idle(1999 * time.Millisecond)
		c.stop()

		r.Reopen()
		c = hire[rig.Event](r, 2)
		c.next(1, 3).refuse("no such \xff mailbox")
		second := c.next(2, 1)
		rig.Same(r, "what is parked", parkedMail(r),
			[]parkedChange{{1, "insert", events[0], 3, "no such \uFFFD mailbox"}})
		rig.Same(r, "the count", mailStatus(r).Parked, 1)

		alterMail(r, messages.RetryParked{})
		c.idle(time.Second) // its key is busy
		second.ack()
		c.next(1, 1).ack()
		c.idle(time.Minute)
		rig.Same(r, "the status", mailStatus(r), messages.WorkStatus{Workers: 2})
	})
}

func TestAParkedChangeCanBeRetriedAfterATrim(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		share(r, "events", leat.SubscriptionOptions{MaxAttempts: 1})
		event := rig.Event{Account: "<a>", N: 1 << 60, Note: new("é")}
		r.Write([]rig.Event{event})
		c := hire[rig.Event](r, 1)
		c.next(1, 1).refuse("no")
		rig.Need(r.DB.Alter(r.Ctx, "events", messages.Trim{Before: 2}))(r)
		alterMail(r, messages.RetryParked{})
		rig.Same(r, "the row", c.next(1, 1).Row, event)
	})
}

func TestALeaseThatRunsOutPassesToAnotherAndStoresNothing(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		b := newBank(r)
		share(r, "events", leat.SubscriptionOptions{AckWait: 10 * time.Second})
		r.Write(rig.EventsOf("a", 1, 1))
		first := hire[rig.Event](r, 1)
		slow := first.next(1, 1)
		second := hire[rig.Event](r, 1)
		second.idle(9 * time.Second)
		r.OK(slow.Extend(r.Ctx))
		second.idle(10 * time.Second)
		fast := second.next(1, 2) // and not the first, whose handler is still busy

		r.Refused(slow.Extend(r.Ctx), leat.ErrConflict)
		_, err := r.DB.Commit(r.Ctx, b.balances.Updating([]balance{{"a", 1}}), slow.Acking())
		rig.Same(r, "whether to run it again", r.Refused(err, leat.ErrConflict, "lease").Rerun, false)

		_, err = r.DB.Commit(r.Ctx, b.balances.Inserting([]balance{{"b", 2}}), fast.Acking())
		r.Refused(err, leat.ErrConflict, "b")
		writes := []leat.Write{b.balances.Updating([]balance{{"b", 3}}, leat.Producer("p", 1)), fast.Acking()}
		rig.Need(r.DB.Commit(r.Ctx, writes...))(r)
		rig.Same(r, "whether a repeat is a duplicate", rig.Need(r.DB.Commit(r.Ctx, writes...))(r).Duplicate, true)
		r.Refused(rig.ErrorOf(r.DB.Commit(r.Ctx, fast.Acking())), leat.ErrConflict)
		slow.ack()
		fast.ack()
		second.idle(time.Minute)
		holds(r, "balances", []balance{{"a", 100}, {"b", 3}})
		rig.Same(r, "the status", mailStatus(r), messages.WorkStatus{Workers: 2})
	})
}

func TestCompetingWorkersHaveEachEffectOnceAndInOrder(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		b := newBank(r)
		share(r, "events", leat.SubscriptionOptions{MaxAttempts: 20})
		const keys, each = 6, 8
		for n := range each {
			var events []rig.Event
			for key := range keys {
				events = append(events, rig.Event{Account: fmt.Sprint(key), N: int64(n)})
			}
			r.Write(events)
		}
		ctx, cancel := context.WithCancel(r.Ctx)
		handle := func(ctx context.Context, job *leat.Job[rig.Event]) error {
			if job.Seq%7 == 0 && job.Attempt == 1 {
				panic("once")
			}
			if job.Seq == 20 && job.Attempt == 1 && r.Server != nil {
				r.Server.Cut()
			}
			return r.DB.Transact(ctx, func(tx *leat.Tx) error {
				row, _, err := b.balances.In(tx).Get(ctx, job.Row.Account)
				if err != nil {
					return err
				}
				next := balance{job.Row.Account, 10*row.Cents + job.Row.N}
				return tx.Write(ctx, b.balances.Upserting([]balance{next}), job.Acking())
			})
		}
		var workers sync.WaitGroup
		for range 2 {
			workers.Go(func() { _ = leat.Work(ctx, r.DB, "mail", 2, handle) })
		}
		for mailStatus(r).Pending > 0 {
			time.Sleep(time.Second)
		}
		cancel()
		workers.Wait()
		for key := range keys {
			row, _, err := b.balances.Get(r.Ctx, fmt.Sprint(key))
			r.OK(err)
			rig.Same(r, "the digits of a key's changes", row.Cents, 1234567)
		}
	})
}

func TestStoppingUsesNoAttemptButLosingTheConnectionDoes(t *testing.T) {
	rig.EachClient(t, func(r *rig.Rig) {
		share(r, "events", leat.SubscriptionOptions{})
		r.Write(rig.EventsOf("a", 1, 1))
		c := hire[rig.Event](r, 1)
		c.next(1, 1)
		c.stop()

		c = hire[rig.Event](r, 1)
		job := c.next(1, 1)
		r.Restart()
		job.ack()
		c.next(1, 2).ack()
		rig.Same(r, "what is pending", mailStatus(r).Pending, 0)
	})
}

func TestAChangeThatStopsTheStoreIsParkedAndNotThoseBesideIt(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		share(r, "events", leat.SubscriptionOptions{MaxAttempts: 2})
		r.Write([]rig.Event{{Account: "a"}, {Account: "b"}, {Account: "c"}})
		rig.Same(r, "the jobs", len(hire[rig.Event](r, 3).jobs), 3)
		r.Reopen()

		c := hire[rig.Event](r, 3)
		deadly := <-c.jobs
		c.idle(10 * time.Second)
		r.Reopen()

		c = hire[rig.Event](r, 3)
		(<-c.jobs).ack()
		(<-c.jobs).ack()
		parked := parkedMail(r)
		if len(parked) != 1 || parked[0].Row != deadly.Row {
			r.Errorf("%+v is parked, want %+v", parked, deadly.Row)
		}
	})
}

func TestWorkersGetATablesChangesInOrderOfItsPrimaryKey(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		b := newBank(r)
		share(r, "balances", leat.SubscriptionOptions{}, leat.Where("cents", "<", 100))
		for _, cents := range []int64{50, 40, 100} {
			rig.Need(b.balances.Update(r.Ctx, []balance{{"a", cents}}))(r)
		}
		c := hire[balance](r, 3)
		for _, want := range []leat.Change[balance]{
			{Seq: 3, Op: leat.Insert, Row: balance{"a", 50}},
			{Seq: 4, Op: leat.Update, Row: balance{"a", 40}, Old: &balance{"a", 50}},
			{Seq: 5, Op: leat.Delete, Row: balance{"a", 40}},
		} {
			job := c.next(want.Seq, 1)
			rig.Same(r, "the change", job.Change, want)
			c.idle(time.Second)
			job.ack()
		}
		_, err := r.DB.Alter(r.Ctx, "balances", messages.DropColumn{Name: "cents"})
		r.Refused(err, leat.ErrInvalid, "mail")
	})
}

func TestAResetEndsLeasesAndMendsATrimmedSubscription(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		share(r, "events", leat.SubscriptionOptions{})
		for n := range 3 {
			r.Write(rig.EventsOf("a", n, 1))
		}
		c := hire[rig.Event](r, 1)
		job := c.next(1, 1)
		alterMail(r, messages.ResetTo{Seq: 3})
		r.Refused(rig.ErrorOf(r.DB.Commit(r.Ctx, job.Acking())), leat.ErrConflict)
		job.ack()
		c.next(3, 1).ack()
		c.stop()

		alterMail(r, messages.ResetTo{})
		r.Alter(messages.Trim{Before: 2, Force: true})
		r.Refused(<-hire[rig.Event](r, 2).ended, leat.ErrTrimmed, "RESET TO 0")
		if rig.Need(r.DB.Describe(r.Ctx, "mail"))(r).Derived.Stalled == "" {
			r.Error("the description does not say that it cannot go on")
		}
		r.Refused(rig.ErrorOf(r.DB.Alter(r.Ctx, "mail", messages.ResetTo{Seq: 1})), leat.ErrTrimmed)
		r.Refused(rig.ErrorOf(r.DB.Alter(r.Ctx, "mail", messages.ResetTo{Seq: 5})), leat.ErrAhead)
		alterMail(r, messages.ResetTo{})
		hire[rig.Event](r, 1).next(2, 1)
	})
}

func TestASharedSubscriptionIsDeclaredAndDroppedWithCare(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		declare := func(options leat.SubscriptionOptions, selection ...leat.ReadOption) error {
			return r.DB.DeclareSubscription(r.Ctx, "mail", "events", options, selection...)
		}
		r.Refused(declare(leat.SubscriptionOptions{MaxAttempts: 2}), leat.ErrInvalid, "shared")
		r.Refused(declare(leat.SubscriptionOptions{Shared: true, AckWait: -1}), leat.ErrInvalid, "negative")
		share(r, "events", leat.SubscriptionOptions{})
		share(r, "events", leat.SubscriptionOptions{MaxAttempts: 1})
		want := leat.SubscriptionOptions{
			Shared: true, AckWait: 30 * time.Second, MaxAttempts: 1, RetryAfter: time.Second,
		}
		rig.Same(r, "the options", *rig.Need(r.DB.Describe(r.Ctx, "mail"))(r).Derived.Options, want)
		r.Refused(declare(leat.SubscriptionOptions{}), leat.ErrExists)
		r.Refused(declare(want, leat.Key("a")), leat.ErrExists)
		r.Refused(r.Follow(leat.Named("mail")).End(), leat.ErrInvalid, "shared")
		r.Refused(<-hire[rig.Event](r, 0).ended, leat.ErrInvalid, "concurrency")
		r.Refused(<-hire[balance](r, 1).ended, leat.ErrInvalid, "cents")

		r.Write(rig.EventsOf("a", 1, 1))
		c := hire[rig.Event](r, 2)
		c.next(1, 1).refuse("no")
		r.Refused(r.DB.Drop(r.Ctx, "mail_parked"), leat.ErrInvalid, "drop the subscription")
		r.Refused(rig.ErrorOf(r.DB.Alter(r.Ctx, "mail_parked", messages.Retire{})), leat.ErrInvalid)
		r.OK(r.DB.Drop(r.Ctx, "mail"))
		r.Refused(<-c.ended, leat.ErrDropped)
		share(r, "events", want)
		rig.Same(r, "the rows that are still parked", len(parkedMail(r)), 1)
		rig.Same(r, "the status", mailStatus(r), messages.WorkStatus{Pending: 1})
	})
}

func TestADeclaredSubscriptionKeepsItsSelectionAndCanBeReset(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.OK(r.DB.DeclareSubscription(r.Ctx, "mail", "events", leat.SubscriptionOptions{}, leat.Key("a")))
		r.Write(rig.EventsOf("b", 1, 1))
		receipt := r.Write(rig.EventsOf("a", 1, 1))
		holder := r.Follow(leat.Named("mail"))
		rig.Same(r, "the rows", rig.RowsIn(holder.Replay()), rig.EventsOf("a", 1, 1))
		r.OK(r.DB.Ack(r.Ctx, "mail", receipt.Cursor))
		alterMail(r, messages.ResetTo{Seq: 1})
		r.Refused(holder.End(), leat.ErrConflict, "reset")
		rig.Same(r, "the rows", rig.RowsIn(r.Follow(leat.Named("mail")).Replay()), rig.EventsOf("a", 1, 1))
		r.Refused(<-hire[rig.Event](r, 1).ended, leat.ErrInvalid, "shared = true")
	})
}

func TestATransactionAcknowledgesANamedSubscriptionOnceAndInOrder(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		b := newBank(r)
		var acks []leat.Write
		for n := range 4 {
			acks = append(acks, leat.Acking("mail", r.Write(rig.EventsOf("a", n, 1)).Cursor))
		}
		r.Follow(leat.Named("mail"), leat.FromStart()).Replay()
		commit := func(cents int64, acks ...leat.Write) error {
			writes := []leat.Write{b.balances.Updating([]balance{{"b", cents}})}
			return rig.ErrorOf(r.DB.Commit(r.Ctx, append(writes, acks...)...))
		}
		r.Refused(commit(1, acks[1]), leat.ErrConflict, "earlier")
		r.Refused(rig.ErrorOf(r.DB.Commit(r.Ctx, acks[0], b.balances.Updating([]balance{{"c", 1}}))), leat.ErrNotFound)
		r.OK(commit(2, acks[0]))
		r.OK(commit(3, acks[1], acks[2]))
		r.Refused(commit(4, acks[2]), leat.ErrConflict, "already")
		r.Reopen()
		holds(r, "balances", []balance{{"a", 100}, {"b", 3}})
		rig.Same(r, "the rest", rig.RowsIn(r.Follow(leat.Named("mail")).Replay()), rig.EventsOf("a", 3, 1))
	})
}

func TestABackupKeepsWhatIsLeftToDoButNoLease(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		share(r, "events", leat.SubscriptionOptions{})
		r.Write(rig.EventsOf("a", 1, 2))
		c := hire[rig.Event](r, 1)
		c.next(1, 1).ack()
		job := c.next(2, 1)
		dir := r.TempDir()
		rig.Need(r.DB.Backup(r.Ctx, dir))(r)
		rig.Same(r, "the damage", rig.Need(leat.Verify(r.Ctx, dir))(r).Damage, nil)

		copied := rig.New(r.T, dir)
		hire[rig.Event](copied, 1).next(2, 2)
		r.Refused(rig.ErrorOf(copied.DB.Commit(r.Ctx, job.Acking())), leat.ErrConflict)
	})
}

func TestAWorkerKeepsItsColumnsAcrossMigrations(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		share(r, "events", leat.SubscriptionOptions{})
		c := hire[rig.Event](r, 1)
		added := messages.Column{Name: "extra", Type: messages.Type{Kind: messages.KindText}}
		rig.Need(r.DB.Alter(r.Ctx, "events", messages.AddColumn{Column: added}))(r)
		r.Write(rig.EventsOf("a", 1, 1))
		c.next(1, 1).ack()

		rig.Need(r.DB.Alter(r.Ctx, "events", messages.DropColumn{Name: "note"}))(r)
		rig.Need(r.DB.Append(r.Ctx, "events", messages.JSON([]byte(`{"account": "a", "n": 2}`))))(r)
		r.Refused(<-c.ended, leat.ErrSchemaChanged, "note")
		job := hire[leat.Row](r, 1).next(2, 1)
		rig.Same(r, "the row", job.Row, leat.Row{"account": "a", "n": int64(2), "extra": nil})
	})
}

func TestWorkReturnsOnlyOnceItsAcknowledgementsAreStored(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		share(r, "events", leat.SubscriptionOptions{})
		for round := range 20 {
			r.Write(rig.EventsOf("a", round, 1))
			ctx, cancel := context.WithCancel(r.Ctx)
			err := leat.Work(ctx, r.DB, "mail", 1, func(context.Context, *leat.Job[rig.Event]) error {
				go cancel() // so that the acknowledgement is often on its way by then
				return nil
			})
			rig.Same(r, "why it stopped", err.Error(), context.Canceled.Error())
			rig.Same(r, "what is pending", mailStatus(r).Pending, 0)
		}
	})
}
