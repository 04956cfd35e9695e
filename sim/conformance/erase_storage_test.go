//go:build cgo

package conformance_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// eraseGone erases the events of the account "gone".
func eraseGone(r *rig.Rig) {
	r.Helper()
	rig.Need(r.DB.Exec(r.Ctx, "ERASE FROM events WHERE account = $1", "gone"))(r)
}

func nextErased[T any](f rig.Follower[T]) leat.Commit[T] {
	for {
		if step := f.Next(); step.Marker == leat.Erased {
			return step
		}
	}
}

func TestEverySubscriberIsToldOfAnErasureInOrder(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		rig.Need(leat.Declare[rig.Event](r.Ctx, r.DB, "others"))(r)
		whole := r.Write(rig.EventsOf("gone", 1, 2))
		r.Seal()
		r.Write(slices.Concat(rig.EventsOf("a", 1, 1), rig.EventsOf("gone", 3, 1)))
		live, keyed := r.FollowLive(), r.FollowLive(leat.Key("a"))
		several := r.FollowLive(leat.Also("others"))
		eraseGone(r)
		after := r.Write(rig.EventsOf("a", 2, 1))

		check := func(f rig.Follower[rig.Event]) leat.Cursor {
			marker := nextErased(f)
			rig.Same(r, "the numbers", marker.Erased, []messages.Span{{First: 1, Last: 2}, {First: 4, Last: 4}})
			rig.Same(r, "what follows", rig.RowsIn(f.Through(after.Last)), rig.EventsOf("a", 2, 1))
			return marker.Cursor
		}
		check(keyed)
		check(several)
		cursor := check(live)
		r.Reopen()
		check(r.Follow(leat.After(whole.Cursor)))
		rig.Same(r, "the step after the marker", r.Follow(leat.After(cursor)).Next().Last, after.Last)
		rig.Same(r, "a replay", rig.RowsIn(r.Follow(leat.FromStart()).Replay()), rig.EventsOf("a", 1, 2))
	})
}

func TestTheMarkerOfScatteredRowsComesInParts(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		const pairs = 5000
		var events []rig.Event
		for n := range int64(pairs) {
			events = append(events, rig.Event{Account: "gone", N: n}, rig.Event{Account: "a", N: n})
		}
		cursor := r.Write(events).Cursor
		eraseGone(r)
		f := r.Follow(leat.After(cursor))
		first, last := f.Next(), f.Next()
		rig.Same(r, "the spans", len(first.Erased)+len(last.Erased), pairs)
		rig.Same(r, "which is the end", []bool{first.More, first.Cursor == "", last.More, last.Cursor == ""},
			[]bool{true, true, false, false})
	})
}

func TestANamedSubscriptionIsToldOfAnErasureUntilItAcknowledgesALaterCommit(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("gone", 1, 1))
		r.OK(r.DB.Ack(r.Ctx, "copy", r.Follow(leat.Named("copy"), leat.FromStart()).Replay()[0].Cursor))
		eraseGone(r)
		synctest.Wait()
		r.Reopen()
		f := r.Follow(leat.Named("copy"))
		rig.Same(r, "the first step", f.Next().Erased, []messages.Span{{First: 1, Last: 1}})
		later := r.Write(rig.EventsOf("a", 1, 1))
		f.Through(later.Last)
		r.OK(r.DB.Ack(r.Ctx, "copy", later.Cursor))
		r.Reopen()
		rig.Same(r, "the first step", r.Follow(leat.Named("copy")).Next().Marker, leat.CaughtUp)
	})
}

func TestWorkersAreNotGivenErasedChangesNorAreThoseParked(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		share(r, "events", leat.SubscriptionOptions{MaxAttempts: 1})
		r.Write(rig.EventsOf("gone", 1, 3))
		c := hire[rig.Event](r, 2)
		inFlight := c.next(1, 1)
		eraseGone(r)
		inFlight.refuse("no")
		c.idle(time.Minute)
		c.next(r.Write(rig.EventsOf("gone", 1, 1)).Last, 1).ack()
		c.idle(time.Minute)
		rig.Same(r, "the status", mailStatus(r), messages.WorkStatus{Workers: 2})
	})
}

func TestAnErasureEndsTheReadsThatCouldSeeItsRows(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		others := rig.Need(leat.Declare[rig.Event](r.Ctx, r.DB, "others"))(r)
		events := r.Fill(48) // more than a reader is sent ahead
		rig.Need(others.Append(r.Ctx, events))(r)
		r.Write(rig.EventsOf("gone", 1, 1))
		r.OK(r.DB.Seal(r.Ctx, "others"))
		snapshot, tx := rig.Need(r.DB.Snapshot(r.Ctx))(r), rig.Need(r.DB.Begin(r.Ctx))(r)
		defer tx.Rollback()
		scan, unrelated := rig.Need(r.DB.Scan(r.Ctx, "events"))(r), rig.Need(r.DB.Scan(r.Ctx, "others"))(r)
		synctest.Wait()
		eraseGone(r)
		synctest.Wait()

		r.Refused(rig.ErrorOf(snapshot.Scan(r.Ctx, "events")), leat.ErrClosed, "erasure")
		refusal := r.Refused(rig.ErrorOf(tx.Scan(r.Ctx, "events")), leat.ErrConflict, "erased")
		rig.Same(r, "whether to run it again", refusal.Rerun, true)
		r.Refused(rig.ErrorOf(leat.Collect[rig.Event](scan)), leat.ErrConflict, "erased")
		rig.Same(r, "the other scan's rows", len(rig.Need(leat.Collect[rig.Event](unrelated))(r)), len(events))
		r.OK(snapshot.Close())
	})
}

func TestAnErasedKeyAndItsIdentitiesAreNewAgain(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		r.Alter(messages.Trim{Before: r.Write(rig.EventsOf("gone", 1, 1)).Last + 1})
		r.Seal() // which leaves the key in a residue
		events := rig.EventsOf("gone", 2, 2)
		first := r.Write(events, leat.Producer("p", 1), leat.IfKeySeq("gone", 1))
		eraseGone(r)
		rig.Same(r, "a blank's key", rig.Need(r.Events.LastSeq(r.Ctx, ""))(r), 0)
		repeat := r.Write(events, leat.Producer("p", 1))
		rig.Same(r, "a repeat of the erased write", repeat.Duplicate && repeat.Last == first.Last, true)
		rig.Same(r, "the rows stored", r.Write(events, leat.SkipExisting(), leat.IfKeySeq("gone", 0)).Rows(), 2)
	})
}

func TestBlanksOfEveryTypeAreInNoQueryAndAreNoDamage(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		const columns = `(k TEXT NOT NULL, b BOOLEAN NOT NULL, h HUGEINT NOT NULL, d DECIMAL(9,2) NOT NULL,
			u UUID NOT NULL, j JSON NOT NULL, l INTEGER[] NOT NULL, s STRUCT(x TEXT, y DATE) NOT NULL,
			m MAP(TEXT, DOUBLE) NOT NULL, i INTERVAL NOT NULL, t TIMESTAMPTZ NOT NULL, n BLOB)`
		const values = ` SELECT k, true, 1, 1.5, uuid(), '{}', [1], {'x': k, 'y': DATE '2020-01-01'}, MAP {k: 1.0},
			INTERVAL 1 DAY, now(), NULL FROM (VALUES ('a'), ('gone'), ('b')) v(k)`
		for name, kind := range map[string]string{"s": "STREAM", "t": "TABLE"} {
			rig.Need(r.DB.Exec(r.Ctx, "CREATE "+kind+" "+name+columns+"; INSERT INTO "+name+values+
				"; ERASE FROM "+name+" WHERE k = 'gone'"))(r)
			left := rig.Need(leat.Select[string](r.Ctx, r.DB, "SELECT k || _leat_seq FROM "+name+" ORDER BY k"))(r)
			rig.Same(r, "the rows", left, []string{"a1", "b3"})
		}
		backup := filepath.Join(t.TempDir(), "backup")
		rig.Need(r.DB.Backup(r.Ctx, backup))(r)
		for _, checked := range rig.Need(leat.Verify(r.Ctx, backup))(r).Relations {
			if checked.Relation == "s" || checked.Relation == "t" {
				rig.Same(r, "the rows, and the erased ones", []uint64{checked.Rows, checked.Erased}, []uint64{2, 1})
			}
		}
	})
}

func TestAnErasureRewritesOnlyItsOwnSegmentsAndRemovesItsFilesThatWereSetAside(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		others := rig.Need(leat.Declare[rig.Event](r.Ctx, r.DB, "others"))(r)
		rig.Need(others.Append(r.Ctx, rig.EventsOf("b", 1, 1)))(r)
		r.OK(r.DB.Seal(r.Ctx, "others"))
		r.Write(rig.EventsOf("a", 1, 1))
		r.Alter(messages.AddColumn{Column: messages.Column{Name: "x", Type: messages.Type{Kind: messages.KindText}}})
		r.Write(rig.EventsOf("gone", 1, 1)) // in a segment of its own, since it has other columns
		r.Seal()
		before, aside := rig.Need(r.DB.Files(r.Ctx, "events"))(r), filepath.Join(r.Dir, "set-aside")
		r.OK(os.Mkdir(aside, 0o700))
		setAside := func(file string) string {
			path := filepath.Join(aside, filepath.Base(file))
			r.OK(os.WriteFile(path, rig.Need(os.ReadFile(file))(r), 0o600))
			return path
		}
		own, foreign := setAside(before[1]), setAside(rig.Need(r.DB.Files(r.Ctx, "others"))(r)[0])
		eraseGone(r)
		remain := []bool{rig.Exists(before[0]), rig.Exists(before[1]), rig.Exists(own), rig.Exists(foreign)}
		rig.Same(r, "which files remain", remain, []bool{true, false, false, true})
	})
}
