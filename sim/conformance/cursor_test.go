package conformance_test

import (
	"os"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestAMadeUpCursorIsInvalid(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		good := r.Write(rig.EventsOf("a", 1, 1)).Cursor
		madeUp := []leat.Cursor{
			"42", "1AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA", "\xff\x00",
			good + "A", good + "\n", leat.Cursor(strings.Repeat("1", 1<<16)),
		}
		for i := range len(good) {
			madeUp = append(madeUp, good[:i], good[:i]+leat.Cursor(rune(good[i]^1))+good[i+1:])
		}
		for _, cursor := range madeUp {
			readRefused(r, leat.After(cursor), leat.ErrInvalid, "cursor")
		}
	})
}

func TestACursorBelongsToOneRelationOfOneStore(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 2))
		other := rig.Need(leat.Declare[rig.Event](r.Ctx, r.DB, "other"))(r)
		elsewhere := rig.Need(other.Append(r.Ctx, rig.EventsOf("a", 1, 1)))(r)
		readRefused(r, leat.After(elsewhere.Cursor), leat.ErrInvalid, "another relation")
		twin := rig.New(r.T, r.TempDir()).Write(rig.EventsOf("a", 1, 2))
		readRefused(r, leat.After(twin.Cursor), leat.ErrDiverged, "another store")
	})
}

func TestCopiesOfAStoreShareCursorsOnlyUpToWhereTheyParted(t *testing.T) {
	for name, closed := range map[string]bool{"copied while closed": true, "copied while idle": false} {
		t.Run(name, func(t *testing.T) {
			rig.EachWay(t, func(r *rig.Rig) {
				r.Alone("a copy of a node's directory takes no writes")
				shared, dir := r.Write(rig.EventsOf("a", 1, 1)), t.TempDir()
				if closed {
					r.OK(r.Close())
				}
				r.OK(os.CopyFS(dir, os.DirFS(r.Dir)))
				if closed {
					r.Open()
				}
				ours := r.Write(rig.EventsOf("ours", 1, 1))
				copied := rig.New(r.T, dir)
				readRefused(copied, leat.After(ours.Cursor), leat.ErrDiverged)

				theirs := copied.Write(rig.EventsOf("theirs", 1, 1))
				rig.Same(r, "number and time in the copy", []any{theirs.Last, theirs.Time}, []any{ours.Last, ours.Time})
				for range 2 {
					readRefused(copied, leat.After(ours.Cursor), leat.ErrDiverged)
					readRefused(r, leat.After(theirs.Cursor), leat.ErrDiverged)
					rig.Same(r, "our rows", r.Scan(leat.After(shared.Cursor)), rig.EventsOf("ours", 1, 1))
					rig.Same(r, "their rows", copied.Scan(leat.After(shared.Cursor)), rig.EventsOf("theirs", 1, 1))
					r.Reopen()
					copied.Reopen()
				}
			})
		})
	}
}
