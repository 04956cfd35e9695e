package leat_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

func TestARetiredStreamIsReadAndRevived(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write(eventsOf("a", 1, 2), leat.Producer("p", 1))
		r.alter(messages.Retire{})
		r.reopen()
		live := r.followLive()
		r.refused(r.tryWrite(eventsOf("a", 3, 1)), leat.ErrRetired)
		same(r, "a producer's repeat", r.write(eventsOf("a", 1, 2), leat.Producer("p", 1)).Duplicate, true)
		same(r, "the rows", r.scan(), eventsOf("a", 1, 2))
		same(r, "retired after a revival", r.alter(messages.Revive{}).Retired, false)
		same(r, "the next number", r.write(eventsOf("a", 3, 1)).First, 3)
		same(r, "the live rows", rowsIn(live.through(3)), eventsOf("a", 3, 1))
	})
}

func TestTrimmingDropsWholeCommitsAndKeepsEachKeysNumber(t *testing.T) {
	withRig(t, func(r *rig) {
		first := r.write(eventsOf("gone", 1, 2), leat.Producer("p", 1))
		second := r.write(eventsOf("a", 1, 2))
		r.write(eventsOf("a", 3, 3))
		r.refused(errorOf(r.db.Alter(r.ctx, "events", messages.Trim{Before: 9})), leat.ErrAhead)
		same(r, "the first number held", r.alter(messages.Trim{Before: 7}).First, 5)
		for _, then := range []func(){r.reopen, r.seal, r.reopen, func() {}} {
			same(r, "a scan", r.scan(), eventsOf("a", 3, 3))
			same(r, "a lookup", need(r.events.Get(r.ctx, "gone", 1))(r), nil)
			same(r, "a replay from the cut", rowsIn(r.follow(leat.After(second.Cursor)).replay()), eventsOf("a", 3, 3))
			for _, start := range []leat.ReadOption{leat.After(first.Cursor), leat.FromSeq(4), leat.Since(second.Time)} {
				r.refused(r.follow(start).end(), leat.ErrTrimmed)
				r.refused(errorOf(gather(r.events.Scan(r.ctx, start))), leat.ErrTrimmed)
			}
			same(r, "a trimmed key's number", need(r.events.LastSeq(r.ctx, "gone"))(r), 2)
			same(r, "its conflict", r.refused(r.tryWrite(eventsOf("gone", 1, 1), leat.IfKeySeq("gone", 0)), leat.ErrConflict).Actual, 2)
			same(r, "a producer's repeat", r.write(eventsOf("gone", 1, 2), leat.Producer("p", 1)).Cursor, first.Cursor)
			then()
		}
		path := need(r.db.Files(r.ctx, "events"))(r)[0]
		r.alter(messages.Trim{Before: 8})
		settle()
		same(r, "a wholly trimmed file stays", exists(path), false)
		r.reopen()
		same(r, "the next number", r.write(eventsOf("a", 6, 1), leat.IfKeySeq("a", 7), leat.IfKeySeq("gone", 2)).First, 8)
	})
}

func TestASubscriberThatATrimOvertakesIsTold(t *testing.T) {
	withRig(t, func(r *rig) {
		events, slow := r.fill(64), r.follow(leat.FromStart())
		got := rowsIn(slow.through(1))
		synctest.Wait()
		r.alter(messages.Trim{Before: r.last() + 1})
		for {
			step, err, _ := slow.pull()
			if err != nil || step.Marker == leat.CaughtUp {
				r.refused(err, leat.ErrTrimmed)
				break
			}
			got = append(got, rowsIn([]leat.Commit[event]{step})...)
		}
		same(r, "what it got first", got, events[:len(got)])
	})
}

func TestRetentionTrimsCommitsAsTheyAge(t *testing.T) {
	withRig(t, func(r *rig) {
		after := func(minutes time.Duration) []event {
			time.Sleep(minutes * time.Minute) // on the bubble's clock
			settle()
			return r.scan()
		}
		r.alter(messages.Retain{For: 10 * time.Minute})
		r.write(eventsOf("a", 1, 1))
		r.seal()
		same(r, "young rows", after(6), eventsOf("a", 1, 1))
		r.write(eventsOf("a", 2, 1))
		same(r, "once the first has aged", after(6), eventsOf("a", 2, 1))
		r.reopen()
		same(r, "once both have", after(6), nil)
		r.write(eventsOf("a", 3, 1))
		same(r, "a row written to the emptied stream", after(12), nil)
		r.write(eventsOf("a", 4, 1))
		r.alter(messages.Retain{})
		same(r, "with no retention", after(20), eventsOf("a", 4, 1))
	})
}
