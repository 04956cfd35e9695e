package leat_test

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
	withRig(t, func(r *rig) {
		empty, rows := need(r.events.Describe(r.ctx))(r).Cursor, eventsOf("a", 1, 7)
		var receipts []leat.Receipt
		for commit := range slices.Chunk(rows[:6], 2) {
			time.Sleep(time.Second) // the bubble's clock, so that the commits are apart
			receipts = append(receipts, r.write(commit))
		}
		time.Sleep(time.Second)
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
			{"a time too early to count in microseconds", leat.Since(time.Date(-300_000, 1, 1, 0, 0, 0, 0, time.UTC)), 1},
			{"a commit's time", leat.Since(receipts[1].Time.In(time.FixedZone("", 3600))), 3},
			{"just after a commit's time", leat.Since(receipts[1].Time.Add(time.Nanosecond)), 5},
			{"the present time", leat.Since(time.Now()), 7},
			{"the empty stream's cursor", leat.After(empty), 1},
			{"a receipt's cursor", leat.After(receipts[0].Cursor), 3},
			{"the head's cursor", leat.After(receipts[2].Cursor), 7},
		}
		var live []follower[event]
		for _, s := range starts {
			f := r.follow(s.start)
			same(r, "replay from "+s.name, rowsIn(f.replay()), rows[s.first-1:6])
			same(r, "scan from "+s.name, r.scan(s.start), rows[s.first-1:6])
			live = append(live, f)
		}
		live = append(live, r.followLive())
		last := r.write(rows[6:])
		for _, f := range live {
			same(r, "the live step", f.next(), leat.Commit[event]{
				Changes: []leat.Change[event]{{Seq: 7, Op: messages.Insert, Row: rows[6]}}, Last: 7, Time: last.Time, Cursor: last.Cursor,
			})
		}
	})
}

// This needs the real clock, which moves on while a commit that has its time is being synced.
func TestAStartAtATimeLeavesOutAnEarlierCommitThatWasStillInFlight(t *testing.T) {
	t.Parallel()
	r := newRig(t, t.TempDir())
	var writer sync.WaitGroup
	var stop atomic.Bool
	defer writer.Wait()
	defer stop.Store(true)
	writer.Go(func() {
		for !stop.Load() {
			same(r, "error", r.tryWrite(eventsOf("a", 1, 1)), nil)
		}
	})
	for range 30 {
		since := time.Now()
		for step, err := range r.events.Subscribe(r.ctx, leat.Since(since)) {
			r.ok(err)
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
	withRig(t, func(r *rig) {
		r.write(eventsOf("before", 1, 1))
		steps := r.events.Subscribe(r.ctx)
		r.write(eventsOf("after", 1, 1))
		same(r, "rows", rowsIn(newFollower(r, steps).replay()), eventsOf("after", 1, 1))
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
	withRig(t, func(r *rig) {
		var live []follower[event]
		for _, s := range selections {
			live = append(live, r.followLive(s.options...))
		}
		r.write([]event{{"a", -1, new("x")}, {"b", 1, nil}, {"a", 2, new("")}})
		r.write([]event{{"c", 2, nil}})
		r.write([]event{{"", 256, new("y")}, {"a", 1<<53 + 1, nil}})
		var delivered [][]leat.Commit[event]
		for _, f := range live {
			delivered = append(delivered, f.through(6))
		}
		r.reopen()
		for i, s := range selections {
			name := fmt.Sprint("selection ", i)
			same(r, name+", live", seqsIn(delivered[i]), s.want)
			same(r, name+", replayed", r.follow(append(s.options, leat.FromStart())...).replay(), delivered[i])
			var scan []leat.ScanOption
			for _, option := range s.options {
				scan = append(scan, option)
			}
			same(r, name+", scanned", r.scan(scan...), rowsIn(delivered[i]))
		}
	})
}

func TestCaughtUpComesOnceEvenAfterFallingBehind(t *testing.T) {
	withRig(t, func(r *rig) {
		head := r.write(eventsOf("b", 1, 2))
		f := r.follow(leat.FromStart())
		same(r, "the replayed commit", f.next().Last, 2)
		same(r, "the marker", f.next(), leat.Commit[event]{Marker: leat.CaughtUp, Last: 2, Time: head.Time, Cursor: head.Cursor})

		take := func(want []event) {
			last := r.last()
			same(r, "rows", rowsIn(f.until(func(step leat.Commit[event]) bool {
				same(r, "marker", step.Marker, "")
				return step.Last == last
			})), want)
			synctest.Wait()
		}
		take(r.fill(40))
		take(r.fill(1))
	})
}

func TestProgressMovesTheCursorWithoutAStepForEachCommit(t *testing.T) {
	withRig(t, func(r *rig) {
		f := r.followLive(leat.Key("quiet"))
		var last leat.Receipt
		for range 2 {
			for n := range 20 { // during which the bubble's clock stands still
				last = r.write(eventsOf("busy", n, 1))
			}
			same(r, "the step", f.next(), leat.Commit[event]{Marker: leat.Progress, Last: last.Last, Time: last.Time, Cursor: last.Cursor})
		}
		r.write(eventsOf("quiet", 1, 1))
		same(r, "the next step's number", f.next().Last, 41)
		same(r, "numbers after the progress", seqsIn(r.follow(leat.After(last.Cursor)).replay()), []uint64{41})
	})
}

func TestAReadThatCannotBeServedIsRefused(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write(eventsOf("a", 1, 2))
		r.readRefused(leat.FromSeq(4), leat.ErrAhead, "2")
		r.readRefused(leat.FromSeq(math.MaxUint64), leat.ErrAhead)
		r.readRefused(leat.Since(time.Now().Add(time.Minute)), leat.ErrAhead, "future")
		r.readRefused(leat.Key(), leat.ErrInvalid, "account")
		r.readRefused(leat.Key("a", 1), leat.ErrInvalid, "account")
		r.readRefused(leat.Key(nil), leat.ErrInvalid, "account")
		r.readRefused(leat.Where("colour", "=", 1), leat.ErrInvalid, `"colour"`)
		r.readRefused(leat.Where("n", "like", 1), leat.ErrInvalid, `"like"`)
		r.readRefused(leat.Where("n", "=", "two"), leat.ErrInvalid, `"n"`)
		r.readRefused(leat.Where("n", "=", 1, 2), leat.ErrInvalid, "got 2")
		r.readRefused(leat.Where("note", "=", nil), leat.ErrInvalid, "is null")
		r.refused(r.follow(leat.FromStart(), leat.FromSeq(1)).end(), leat.ErrInvalid, "one start")
		r.refused(errorOf(gather(r.db.Subscribe(r.ctx, "absent"))), leat.ErrNotFound, `"absent"`)
		r.refused(errorOf(gather(r.db.Subscribe(r.ctx, "absent", leat.FromStart()))), leat.ErrNotFound, `"absent"`)
	})
}

// readRefused checks that a subscription and a scan both refuse an option.
func (r *rig) readRefused(option leat.ReadOption, code error, words ...string) {
	r.Helper()
	r.refused(r.follow(option).end(), code, words...)
	r.refused(errorOf(r.db.Scan(r.ctx, "events", option)), code, words...)
}
