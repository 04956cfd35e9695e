package conformance_test

import (
	"sync"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestAScanEndsWithAWholeCommit(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		rows := rig.EventsOf("a", 1, 6)
		r.Write(rows[:2])
		r.Write(rows[2:5])
		r.Write(rows[5:])
		for through, want := range []int{0, 0, 2, 2, 2, 5, 6, 6} {
			rig.Same(r, "rows", r.Scan(leat.Through(uint64(through))), rows[:want])
		}
		rig.Same(r, "a range", r.Scan(leat.FromSeq(3), leat.Through(5)), rows[2:5])
		rig.Same(r, "a range that ends before it starts", r.Scan(leat.FromSeq(6), leat.Through(2)), nil)
	})
}

func TestAScanGivesTheColumnsAskedForEvenWithNoRows(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		columns := leat.Columns("_leat_ts", "N", "_LEAT_SEQ", "_leat_commit")
		empty := rig.Need(r.DB.Scan(r.Ctx, "events", columns))(r)
		rig.Same(r, "columns", empty.Columns(), []string{"_leat_ts", "n", "_leat_seq", "_leat_commit"})
		rig.Same(r, "there is a row", empty.Next(), false)
		r.Refused(rig.ErrorOf(r.DB.Scan(r.Ctx, "events", leat.Columns("colour"))), leat.ErrInvalid, `"colour"`)

		first, second := r.Write(rig.EventsOf("a", 10, 2)), r.Write(rig.EventsOf("b", 20, 1))
		type stamped struct {
			at             time.Time
			n, seq, commit int
		}
		var got []stamped
		rows := rig.Need(r.DB.Scan(r.Ctx, "events", columns))(r)
		r.Refused(rows.Scan(), leat.ErrInvalid, "Next")
		for rows.Next() {
			var s stamped
			r.OK(rows.Scan(&s.at, &s.n, &s.seq, &s.commit))
			got = append(got, s)
		}
		r.OK(rows.Err())
		rig.Same(r, "rows", got, []stamped{{first.Time, 10, 1, 2}, {first.Time, 11, 2, 2}, {second.Time, 20, 3, 3}})
		rig.Same(r, "rows by time", r.Scan(leat.Where("_leat_ts", ">", first.Time)), rig.EventsOf("b", 20, 1))
	})
}

func TestALongScanKeepsItsMomentThroughWritesAndADrop(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		want := r.Fill(48)
		rows := rig.Need(r.DB.Scan(r.Ctx, "events"))(r)
		rows.Next()
		rig.Same(r, "the first row's number", rows.Row()["n"], any(int64(1)))
		r.Write(rig.EventsOf("later", 1, 1))
		r.Recreate()
		r.Write(rig.EventsOf("new", 1, 1))
		rig.Same(r, "the other rows", rig.Need(leat.Collect[rig.Event](rows))(r), want[1:])
	})
}

func TestASnapshotPinsOneMomentUntilItIsClosed(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		want := rig.EventsOf("a", 1, 2)
		last := r.Write(want)
		relations := rig.Need(r.DB.Relations(r.Ctx))(r)
		snapshot := rig.Need(r.DB.Snapshot(r.Ctx))(r)
		later := r.Write(want)
		r.Recreate()
		r.OK(declaring[tick](r, "ticks"))

		rig.Same(r, "moment", snapshot.Moment(), last.Time)
		rig.Same(r, "cursor", rig.Need(snapshot.Cursor(r.Ctx, "events"))(r), last.Cursor)
		rig.Same(r, "relations", rig.Need(snapshot.Relations(r.Ctx))(r), relations)
		rig.Same(r, "rows found", rig.Need(snapshot.Get(r.Ctx, "events", leat.Row{"account": "a", "n": 1}))(r).Len(), 1)
		r.Refused(rig.ErrorOf(snapshot.Scan(r.Ctx, "ticks")), leat.ErrNotFound)
		r.Refused(rig.ErrorOf(snapshot.Scan(r.Ctx, "events", leat.After(later.Cursor))), leat.ErrAhead)

		begun := rig.Need(snapshot.Scan(r.Ctx, "events"))(r)
		r.OK(snapshot.Close())
		r.OK(snapshot.Close())
		rig.Same(r, "rows", rig.Need(leat.Collect[rig.Event](begun))(r), want)
		r.Refused(rig.ErrorOf(snapshot.Scan(r.Ctx, "events")), leat.ErrClosed, "snapshot")
		r.Refused(rig.ErrorOf(snapshot.Cursor(r.Ctx, "events")), leat.ErrClosed, "snapshot")
	})
}

func TestFollowingOnFromASnapshotHasNoGapAndNoDuplicate(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		const commits, size = 60, 3
		want, ticks := rig.EventsOf("a", 1, commits*size), rig.Need(leat.Declare[tick](r.Ctx, r.DB, "ticks"))(r)
		pace := r.FollowLive()
		var writer sync.WaitGroup
		defer writer.Wait()
		writer.Go(func() {
			for i := range commits {
				rig.Same(r, "error", r.TryWrite(want[i*size:][:size]), nil)
				rig.Same(r, "error", rig.ErrorOf(ticks.Append(r.Ctx, []tick{{1}})), nil)
			}
		})
		var snapshots []*leat.Snapshot
		for range commits {
			pace.Next()
			snapshots = append(snapshots, rig.Need(r.DB.Snapshot(r.Ctx))(r))
		}
		for i, snapshot := range snapshots {
			rows := rig.Need(leat.Collect[rig.Event](rig.Need(snapshot.Scan(r.Ctx, "events"))(r)))(r)
			ticked := int(rig.Need(snapshot.Describe(r.Ctx, "ticks"))(r).Last)
			if held := len(rows) / size; len(rows)%size != 0 || held <= i || ticked != held && ticked != held-1 {
				r.Errorf("the snapshot after commit %d has %d rows and %d ticks", i+1, len(rows), ticked)
			}
			rest := r.Follow(leat.After(rig.Need(snapshot.Cursor(r.Ctx, "events"))(r))).Through(commits * size)
			rig.Same(r, "rows", append(rows, rig.RowsIn(rest)...), want)
		}
	})
}

func TestAReadAfterAnAcknowledgementIncludesThatCommit(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		atOnce(8, func(i int) {
			for n := 10 * i; n < 10*i+10; n++ {
				rig.Same(r, "error", r.TryWrite(rig.EventsOf("a", n, 1)), nil)
				found, err := r.Events.Get(r.Ctx, "a", n)
				rig.Same(r, "error", err, nil)
				rig.Same(r, "rows", found, rig.EventsOf("a", n, 1))
			}
		})
	})
}
