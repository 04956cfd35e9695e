package conformance_test

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func seqsIn[T any](commits []leat.Commit[T]) (seqs []uint64) {
	for _, commit := range commits {
		for _, change := range commit.Changes {
			seqs = append(seqs, change.Seq)
		}
	}
	return seqs
}

func TestEveryStartBeginsWhereItSays(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		empty, rows := rig.Need(r.Events.Describe(r.Ctx))(r).Cursor, rig.EventsOf("a", 1, 7)
		var receipts []leat.Receipt
		for commit := range slices.Chunk(rows[:6], 2) {
			time.Sleep(time.Second) // the bubble's clock, so that the commits are apart
			receipts = append(receipts, r.Write(commit))
		}
		time.Sleep(time.Second)
		longAgo := time.Date(-300_000, 1, 1, 0, 0, 0, 0, time.UTC)
		starts := []struct {
			name  string
			start leat.ReadOption
			first int
		}{
			{"the start", leat.FromStart(), 1},
			{"number 0", leat.FromSeq(0), 1},
			{"a commit's first number", leat.FromSeq(3), 3},
			{"a number inside a commit", leat.FromSeq(4), 4},
			{"the next number", leat.FromSeq(7), 7},
			{"the zero time", leat.Since(time.Time{}), 1},
			{"a time too early to count in microseconds", leat.Since(longAgo), 1},
			{"a commit's time", leat.Since(receipts[1].Time.In(time.FixedZone("", 3600))), 3},
			{"just after a commit's time", leat.Since(receipts[1].Time.Add(time.Nanosecond)), 5},
			{"the present time", leat.Since(time.Now()), 7},
			{"the empty stream's cursor", leat.After(empty), 1},
			{"a receipt's cursor", leat.After(receipts[0].Cursor), 3},
			{"the head's cursor", leat.After(receipts[2].Cursor), 7},
		}
		var live []rig.Follower[rig.Event]
		for _, s := range starts {
			f := r.Follow(s.start)
			rig.Same(r, "replay from "+s.name, rig.RowsIn(f.Replay()), rows[s.first-1:6])
			rig.Same(r, "scan from "+s.name, r.Scan(s.start), rows[s.first-1:6])
			live = append(live, f)
		}
		live = append(live, r.FollowLive())
		last := r.Write(rows[6:])
		for _, f := range live {
			rig.Same(r, "the live step", f.Next(), leat.Commit[rig.Event]{
				Changes: []leat.Change[rig.Event]{{Seq: 7, Op: messages.Insert, Row: rows[6]}},
				Last:    7, Time: last.Time, Cursor: last.Cursor,
			})
		}
	})
}

// This needs the real clock, which moves on while a commit that has its time is being synced.
func TestAStartAtATimeLeavesOutAnEarlierCommitThatWasStillInFlight(t *testing.T) {
	t.Parallel()
	r := rig.New(t, t.TempDir())
	var writer sync.WaitGroup
	var stop atomic.Bool
	defer writer.Wait()
	defer stop.Store(true)
	writer.Go(func() {
		for !stop.Load() {
			rig.Same(r, "error", r.TryWrite(rig.EventsOf("a", 1, 1)), nil)
		}
	})
	for range 30 {
		since := time.Now()
		for step, err := range r.Events.Subscribe(r.Ctx, leat.Since(since)) {
			r.OK(err)
			if step.Marker == "" {
				if step.Time.Before(since) {
					r.Fatalf("a start at %v gave a commit of %v", since, step.Time)
				}
				break
			}
		}
	}
}

func TestNowIsWhenSubscribeIsCalledAndNotWhenTheLoopBegins(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("before", 1, 1))
		steps := r.Events.Subscribe(r.Ctx)
		r.Write(rig.EventsOf("after", 1, 1))
		rig.Same(r, "rows", rig.RowsIn(rig.NewFollower(r, steps).Replay()), rig.EventsOf("after", 1, 1))
	})
}

func TestEveryFilterPicksTheSameLiveReplayedAndScanned(t *testing.T) {
	type options = []leat.ReadOption
	selections := []struct {
		options options
		want    []uint64
	}{
		{nil, []uint64{1, 2, 3, 4, 5, 6}},
		{options{leat.Key("a")}, []uint64{1, 3, 6}},
		{options{leat.Key("c"), leat.Key("b"), leat.Key("c")}, []uint64{2, 4}},
		{options{leat.Key("")}, []uint64{5}},
		{options{leat.Key("A")}, nil},
		{options{leat.Where("n", "=", 2)}, []uint64{3, 4}},
		{options{leat.Where("n", "!=", 2)}, []uint64{1, 2, 5, 6}},
		{options{leat.Where("n", "<", 2)}, []uint64{1, 2}},
		{options{leat.Where("n", "<=", 2)}, []uint64{1, 2, 3, 4}},
		{options{leat.Where("N", ">", 2)}, []uint64{5, 6}},
		{options{leat.Where("n", ">=", 256)}, []uint64{5, 6}},
		{options{leat.Where("n", "=", int64(1<<53))}, nil},
		{options{leat.Where("n", "in", 256, -1, 256, 9)}, []uint64{1, 5}},
		{options{leat.Where("n", "in")}, nil},
		{options{leat.Where("note", "is null")}, []uint64{2, 4, 6}},
		{options{leat.Where("note", "is not null")}, []uint64{1, 3, 5}},
		{options{leat.Where("note", "=", "")}, []uint64{3}},
		{options{leat.Where("note", "!=", "x")}, []uint64{3, 5}},
		{options{leat.Where("account", "in", "b", "a"), leat.Where("n", "in", 1, 2)}, []uint64{2, 3}},
		{options{leat.Where("account", "=", "a"), leat.Where("account", "=", "b")}, nil},
		{options{leat.Key("a"), leat.Where("n", ">", 0)}, []uint64{3, 6}},
		{options{leat.Key("a"), leat.Where("account", "=", "c"), leat.Where("n", "=", 2)}, nil},
		{options{leat.Where("_leat_seq", "in", 2, 5)}, []uint64{2, 5}},
		{options{leat.Where("_leat_commit", "=", 3)}, []uint64{1, 2, 3}},
	}
	rig.EachWay(t, func(r *rig.Rig) {
		var live []rig.Follower[rig.Event]
		for _, s := range selections {
			live = append(live, r.FollowLive(s.options...))
		}
		r.Write([]rig.Event{
			{Account: "a", N: -1, Note: new("x")}, {Account: "b", N: 1}, {Account: "a", N: 2, Note: new("")},
		})
		r.Write([]rig.Event{{Account: "c", N: 2}})
		r.Write([]rig.Event{{Account: "", N: 256, Note: new("y")}, {Account: "a", N: 1<<53 + 1}})
		var delivered [][]leat.Commit[rig.Event]
		for _, f := range live {
			delivered = append(delivered, f.Through(6))
		}
		r.Reopen()
		for i, s := range selections {
			name := fmt.Sprint("selection ", i)
			rig.Same(r, name+", live", seqsIn(delivered[i]), s.want)
			rig.Same(r, name+", replayed", r.Follow(append(s.options, leat.FromStart())...).Replay(), delivered[i])
			var scan []leat.ScanOption
			for _, option := range s.options {
				scan = append(scan, option)
			}
			rig.Same(r, name+", scanned", r.Scan(scan...), rig.RowsIn(delivered[i]))
		}
	})
}

func TestCaughtUpComesOnceEvenAfterFallingBehind(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		head := r.Write(rig.EventsOf("b", 1, 2))
		f := r.Follow(leat.FromStart())
		rig.Same(r, "the replayed commit", f.Next().Last, 2)
		caughtUp := leat.Commit[rig.Event]{Marker: leat.CaughtUp, Last: 2, Time: head.Time, Cursor: head.Cursor}
		rig.Same(r, "the marker", f.Next(), caughtUp)

		take := func(want []rig.Event) {
			last := r.Last()
			rig.Same(r, "rows", rig.RowsIn(f.Until(func(step leat.Commit[rig.Event]) bool {
				rig.Same(r, "marker", step.Marker, "")
				return step.Last == last
			})), want)
			synctest.Wait()
		}
		take(r.Fill(40))
		take(r.Fill(1))
	})
}

func TestProgressMovesTheCursorWithoutAStepForEachCommit(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		f := r.FollowLive(leat.Key("quiet"))
		var last leat.Receipt
		for range 2 {
			for n := range 20 { // during which the bubble's clock stands still
				last = r.Write(rig.EventsOf("busy", n, 1))
			}
			want := leat.Commit[rig.Event]{Marker: leat.Progress, Last: last.Last, Time: last.Time, Cursor: last.Cursor}
			rig.Same(r, "the step", f.Next(), want)
		}
		r.Write(rig.EventsOf("quiet", 1, 1))
		rig.Same(r, "the next step's number", f.Next().Last, 41)
		rig.Same(r, "numbers after the progress", seqsIn(r.Follow(leat.After(last.Cursor)).Replay()), []uint64{41})
	})
}

func TestAReadThatCannotBeServedIsRefused(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 2))
		readRefused(r, leat.FromSeq(4), leat.ErrAhead, "2")
		readRefused(r, leat.FromSeq(math.MaxUint64), leat.ErrAhead)
		readRefused(r, leat.Since(time.Now().Add(time.Minute)), leat.ErrAhead, "future")
		readRefused(r, leat.Key(), leat.ErrInvalid, "account")
		readRefused(r, leat.Key("a", 1), leat.ErrInvalid, "account")
		readRefused(r, leat.Key(nil), leat.ErrInvalid, "account")
		readRefused(r, leat.Where("colour", "=", 1), leat.ErrInvalid, `"colour"`)
		readRefused(r, leat.Where("n", "like", 1), leat.ErrInvalid, `"like"`)
		readRefused(r, leat.Where("n", "=", "two"), leat.ErrInvalid, `"n"`)
		readRefused(r, leat.Where("n", "=", 1, 2), leat.ErrInvalid, "got 2")
		readRefused(r, leat.Where("note", "=", nil), leat.ErrInvalid, "is null")
		r.Refused(r.Follow(leat.FromStart(), leat.FromSeq(1)).End(), leat.ErrInvalid, "one start")
		r.Refused(rig.ErrorOf(rig.Gather(r.DB.Subscribe(r.Ctx, "absent"))), leat.ErrNotFound, `"absent"`)
		_, err := rig.Gather(r.DB.Subscribe(r.Ctx, "absent", leat.FromStart()))
		r.Refused(err, leat.ErrNotFound, `"absent"`)
	})
}

// readRefused checks that a subscription and a scan both refuse an option.
func readRefused(r *rig.Rig, option leat.ReadOption, code error, words ...string) {
	r.Helper()
	r.Refused(r.Follow(option).End(), code, words...)
	r.Refused(rig.ErrorOf(r.DB.Scan(r.Ctx, "events", option)), code, words...)
}
