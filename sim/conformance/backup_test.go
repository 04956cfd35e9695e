package conformance_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func restoreFrom(r *rig.Rig, backup string) *rig.Rig {
	r.Helper()
	dir := r.TempDir()
	r.OK(leat.Restore(r.Ctx, backup, dir))
	return rig.New(r.T, dir)
}

func TestABackupIsOneMomentOfAStoreThatIsBeingWritten(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		within, backup := r.Ingest(rig.EventsOf("a", 1, rig.BulkRows), leat.Producer("p", 1)), r.TempDir()
		var writers sync.WaitGroup
		underWay := make(chan struct{})
		writers.Go(func() {
			for i := range 30 {
				if err := r.TryWrite(rig.EventsOf("a", rig.BulkRows+1+2*i, 2)); err != nil {
					r.Error(err)
				}
				if i == 5 {
					close(underWay)
				}
				rig.Same(r, "a seal's error", r.DB.Seal(r.Ctx), nil)
			}
		})
		<-underWay
		moment := rig.Need(r.DB.Backup(r.Ctx, backup))(r)
		writers.Wait()
		later := r.Write(rig.EventsOf("b", 1, 1))

		copied := restoreFrom(r, backup)
		rig.Same(r, "the rows", copied.Scan(), r.Scan(leat.Where("_leat_ts", "<=", moment)))
		rig.Same(r, "it has what was acknowledged before", copied.Last() >= rig.BulkRows+12, true)
		following := copied.Follow(leat.After(within.Cursor)).Replay()
		rig.Same(r, "what follows a cursor", rig.RowsIn(following), copied.Scan()[rig.BulkRows:])
		repeat := copied.Ingest(rig.EventsOf("a", 1, rig.BulkRows), leat.Producer("p", 1))
		rig.Same(r, "the producer's mark", repeat.Cursor, within.Cursor)
		r.Refused(copied.Follow(leat.After(later.Cursor)).End(), leat.ErrDiverged)
		copied.Write(rig.EventsOf("c", 1, 100))
		r.Refused(copied.Follow(leat.After(later.Cursor)).End(), leat.ErrDiverged)
	}, rig.SmallCommits)
}

func TestARestoreCarriesTheLifecycleOver(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("gone", 1, 2))
		r.Write(rig.EventsOf("a", 1, 2))
		r.Alter(messages.Trim{Before: 3})
		r.Seal()
		r.Alter(addColumn("stars", messages.KindInteger))
		want, backup := r.Alter(messages.Retire{}), r.TempDir()
		rig.Need(r.DB.Backup(r.Ctx, backup))(r)
		copied := restoreFrom(r, backup)
		rig.Same(r, "the stream", copied.Describe(), want)
		rig.Same(r, "a trimmed key's number", rig.Need(copied.Events.LastSeq(r.Ctx, "gone"))(r), 2)
	})
}

func TestNeitherBackupNorRestoreOverwrites(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		backup, taken := r.TempDir(), r.TempDir()
		r.OK(os.WriteFile(filepath.Join(taken, "mine"), nil, 0o600))
		rig.Need(r.DB.Backup(r.Ctx, backup))(r)
		r.Refused(rig.ErrorOf(r.DB.Backup(r.Ctx, taken)), leat.ErrExists)
		for _, dir := range []string{taken, backup} {
			r.Refused(leat.Restore(r.Ctx, backup, dir), leat.ErrExists)
		}
		r.Refused(leat.Restore(r.Ctx, backup, r.Dir), leat.ErrExists)
		rig.Same(r, "the files there", len(rig.Need(os.ReadDir(taken))(r)), 1)
	})
}
