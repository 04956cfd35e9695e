package conformance_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestARetiredStreamIsReadAndRevived(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 2), leat.Producer("p", 1))
		r.Alter(messages.Retire{})
		r.Reopen()
		live := r.FollowLive()
		r.Refused(r.TryWrite(rig.EventsOf("a", 3, 1)), leat.ErrRetired)
		rig.Same(r, "a producer's repeat", r.Write(rig.EventsOf("a", 1, 2), leat.Producer("p", 1)).Duplicate, true)
		rig.Same(r, "the rows", r.Scan(), rig.EventsOf("a", 1, 2))
		rig.Same(r, "retired after a revival", r.Alter(messages.Revive{}).Retired, false)
		rig.Same(r, "the next number", r.Write(rig.EventsOf("a", 3, 1)).First, 3)
		rig.Same(r, "the live rows", rig.RowsIn(live.Through(3)), rig.EventsOf("a", 3, 1))
	})
}

func TestTrimmingDropsWholeCommitsAndKeepsEachKeysNumber(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		first := r.Write(rig.EventsOf("gone", 1, 2), leat.Producer("p", 1))
		second := r.Write(rig.EventsOf("a", 1, 2))
		r.Write(rig.EventsOf("a", 3, 3))
		r.Refused(rig.ErrorOf(r.DB.Alter(r.Ctx, "events", messages.Trim{Before: 9})), leat.ErrAhead)
		rig.Same(r, "the first number held", r.Alter(messages.Trim{Before: 7}).First, 5)
		for _, then := range []func(){r.Reopen, r.Seal, r.Reopen, func() {}} {
			rig.Same(r, "a scan", r.Scan(), rig.EventsOf("a", 3, 3))
			rig.Same(r, "a lookup", rig.Need(r.Events.Get(r.Ctx, "gone", 1))(r), nil)
			replayed := r.Follow(leat.After(second.Cursor)).Replay()
			rig.Same(r, "a replay from the cut", rig.RowsIn(replayed), rig.EventsOf("a", 3, 3))
			tooEarly := []leat.ReadOption{leat.After(first.Cursor), leat.FromSeq(4), leat.Since(second.Time)}
			for _, start := range tooEarly {
				r.Refused(r.Follow(start).End(), leat.ErrTrimmed)
				r.Refused(rig.ErrorOf(rig.Gather(r.Events.Scan(r.Ctx, start))), leat.ErrTrimmed)
			}
			rig.Same(r, "a trimmed key's number", rig.Need(r.Events.LastSeq(r.Ctx, "gone"))(r), 2)
			conflict := r.Refused(r.TryWrite(rig.EventsOf("gone", 1, 1), leat.IfKeySeq("gone", 0)), leat.ErrConflict)
			rig.Same(r, "its conflict", conflict.Actual, 2)
			repeat := r.Write(rig.EventsOf("gone", 1, 2), leat.Producer("p", 1))
			rig.Same(r, "a producer's repeat", repeat.Cursor, first.Cursor)
			then()
		}
		path := rig.Need(r.DB.Files(r.Ctx, "events"))(r)[0]
		r.Alter(messages.Trim{Before: 8})
		rig.Settle()
		rig.Same(r, "a wholly trimmed file stays", rig.Exists(path), false)
		r.Reopen()
		next := r.Write(rig.EventsOf("a", 6, 1), leat.IfKeySeq("a", 7), leat.IfKeySeq("gone", 2))
		rig.Same(r, "the next number", next.First, 8)
	})
}

func TestASubscriberThatATrimOvertakesIsTold(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		events, slow := r.Fill(64), r.Follow(leat.FromStart())
		got := rig.RowsIn(slow.Through(1))
		synctest.Wait()
		r.Alter(messages.Trim{Before: r.Last() + 1})
		for {
			step, err, _ := slow.Pull()
			if err != nil || step.Marker == leat.CaughtUp {
				r.Refused(err, leat.ErrTrimmed)
				break
			}
			got = append(got, rig.RowsIn([]leat.Commit[rig.Event]{step})...)
		}
		rig.Same(r, "what it got first", got, events[:len(got)])
	})
}

func TestRetentionTrimsCommitsAsTheyAge(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		after := func(minutes time.Duration) []rig.Event {
			time.Sleep(minutes * time.Minute) // on the bubble's clock
			rig.Settle()
			return r.Scan()
		}
		r.Alter(messages.Retain{For: 10 * time.Minute})
		r.Write(rig.EventsOf("a", 1, 1))
		r.Seal()
		rig.Same(r, "young rows", after(6), rig.EventsOf("a", 1, 1))
		r.Write(rig.EventsOf("a", 2, 1))
		rig.Same(r, "once the first has aged", after(6), rig.EventsOf("a", 2, 1))
		r.Reopen()
		rig.Same(r, "once both have", after(6), nil)
		r.Write(rig.EventsOf("a", 3, 1))
		rig.Same(r, "a row written to the emptied stream", after(12), nil)
		r.Write(rig.EventsOf("a", 4, 1))
		r.Alter(messages.Retain{})
		rig.Same(r, "with no retention", after(20), rig.EventsOf("a", 4, 1))
	})
}
