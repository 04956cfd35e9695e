package conformance_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestReopeningKeepsRowsNumbersMarksAndCursors(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		first := r.Write(rig.EventsOf("a", 1, 2), leat.Producer("p", 1))
		r.Write(rig.EventsOf("b", 1, 3))
		commits, relation := r.Follow(leat.FromStart()).Replay(), rig.Need(r.Events.Describe(r.Ctx))(r)

		r.Reopen()
		rig.Same(r, "relation", rig.Need(r.Events.Describe(r.Ctx))(r), relation)
		rig.Same(r, "commits", r.Follow(leat.FromStart()).Replay(), commits)
		rig.Same(r, "lookup", rig.Need(r.Events.Get(r.Ctx, "b", 2))(r), rig.EventsOf("b", 2, 1))
		repeat := first
		repeat.Duplicate = true
		rig.Same(r, "repeat", r.Write(rig.EventsOf("a", 1, 2), leat.Producer("p", 1)), repeat)
		next := r.Write(rig.EventsOf("a", 2, 2),
			leat.Producer("p", 2), leat.IfSeq(5), leat.IfKeySeq("a", 2), leat.SkipExisting())
		rig.Same(r, "first, last and skipped", []uint64{next.First, next.Last, next.Skipped}, []uint64{6, 6, 1})

		r.Reopen()
		r.Reopen()
		after := r.Follow(leat.After(first.Cursor)).Replay()
		want := slices.Concat(rig.EventsOf("b", 1, 3), rig.EventsOf("a", 3, 1))
		rig.Same(r, "rows after the first cursor", rig.RowsIn(after), want)
		cursors := []leat.Cursor{after[0].Cursor, after[1].Cursor}
		rig.Same(r, "cursors", cursors, []leat.Cursor{relation.Cursor, next.Cursor})
	})
}

func TestCommitTimesIncreaseWhenTheClockGoesBack(t *testing.T) {
	r := rig.New(t, t.TempDir())
	previous := r.Write(rig.EventsOf("a", 1, 1)).Time
	r.OK(r.Close())

	// A bubble's clock stands still, in the year 2000.
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, r.Dir)
		other := rig.Need(leat.Declare[rig.Event](r.Ctx, r.DB, "other"))(r)
		for _, stream := range []*leat.Stream[rig.Event]{r.Events, other, r.Events, other} {
			at := rig.Need(stream.Append(r.Ctx, rig.EventsOf("a", 2, 1)))(r).Time
			if !at.After(previous) || at != at.UTC() {
				r.Errorf("a commit at %v follows one at %v", at, previous)
			}
			previous = at
		}
	})
}

func TestALockedDirectoryIsRefusedUntilItsOwnerCloses(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Refused(rig.ErrorOf(leat.Open(r.Ctx, r.Dir)), leat.ErrLocked, r.Dir)
		r.Write(rig.EventsOf("a", 1, 1))
		r.Reopen()
		rig.Same(r, "rows", r.Scan(), rig.EventsOf("a", 1, 1))
	})
}

func TestARefusedOpenCreatesNothing(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		parent := r.TempDir()
		dir := filepath.Join(parent, "absent")
		cancelled, cancel := context.WithCancel(r.Ctx)
		cancel()
		r.Refused(rig.ErrorOf(leat.Open(r.Ctx, dir, leat.MustExist())), leat.ErrNotFound, dir)
		r.Refused(rig.ErrorOf(leat.Open(r.Ctx, parent, leat.MustExist())), leat.ErrNotFound)
		negative := leat.WithLimits(leat.Limits{Row: -1})
		r.Refused(rig.ErrorOf(leat.Open(r.Ctx, dir, negative)), leat.ErrInvalid, "negative")
		r.Refused(rig.ErrorOf(leat.Open(r.Ctx, "")), leat.ErrInvalid, "directory")
		r.Refused(rig.ErrorOf(leat.Open(cancelled, dir)), context.Canceled)
		rig.Same(r, "files", rig.Need(os.ReadDir(parent))(r), nil)
	})
}
