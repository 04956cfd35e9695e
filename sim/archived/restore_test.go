package archived_test

import (
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestARestoreHasAllThatWasSynced(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("before", 1, 3))
		r.Seal()
		s := attach(r)
		bulk := r.Ingest(rig.EventsOf("a", 1, rig.BulkRows), leat.Producer("p", 1))
		r.Seal()
		last := r.Write(rig.EventsOf("b", 1, 2))
		s.sync()
		rig.Settle()
		status := s.status()
		rig.Same(r, "the status", status, messages.ArchiveStatus{
			LocalBytes: s.diskBytes(),
			URL:        s.bucket.url(), Window: messages.DefaultWindow, State: messages.ArchiveShipped,
			Earliest: status.Earliest, Shipped: last.Time,
		})

		restored := s.restore()
		rig.Same(r, "the rows", restored.Scan(), r.Scan())
		rig.Same(r, "what follows a cursor", rig.RowsIn(restored.Follow(leat.After(bulk.Cursor)).Replay()),
			rig.EventsOf("b", 1, 2))
		repeat := restored.Ingest(rig.EventsOf("a", 1, rig.BulkRows), leat.Producer("p", 1))
		rig.Same(r, "a repeat is known", repeat.Duplicate, true)
		restored.sync()
		rig.Same(r, "the new store's archive", rig.Need(restored.DB.Status(r.Ctx))(r).Archive, nil)
	}, rig.SmallCommits)
}

func TestEachCommitOfAGroupCanBeRestoredExactly(t *testing.T) {
	withArchive(t, func(s store) {
		moments := make([]time.Time, 8)
		var writers sync.WaitGroup
		for i := range moments {
			writers.Go(func() { moments[i] = s.Write(rig.EventsOf("a", 2*i, 2)).Time })
		}
		writers.Wait()
		s.Seal()
		s.sync()
		s.checkRestores(moments...)
	})
}

func TestARestoreUndoesADropAndATrim(t *testing.T) {
	withArchive(t, func(s store) {
		s.add("a")
		s.Seal()
		s.add("b")
		want := s.Scan()
		time.Sleep(time.Second)
		beforeTrim := time.Now()
		time.Sleep(time.Second)
		s.Alter(messages.Trim{Before: 3})
		s.Seal()
		s.OK(s.DB.Drop(s.Ctx, "events"))
		dropped := time.Now()
		s.sync()
		rig.Same(s, "the rows before the trim", s.restore(leat.AsOf(beforeTrim)).Scan(), want)
		rig.Same(s, "the last row before the drop", s.restore(leat.AsOf(dropped.Add(-time.Microsecond))).Last(), 2)
		rig.Same(s, "the last row after it", s.restore(leat.AsOf(dropped)).Last(), 0)
	})
}

func TestARestoreRefusesAMomentThatItCannotGive(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		early := store{Rig: r}.add("a")
		time.Sleep(time.Second)
		s := attach(r)
		s.Refused(s.tryRestore(leat.AsOf(early)), leat.ErrTrimmed, s.status().Earliest.Format(time.RFC3339Nano))
		s.Refused(s.tryRestore(leat.AsOf(time.Now().Add(time.Hour))), leat.ErrAhead)
		s.Refused(leat.Restore(r.Ctx, newService(r).url(), r.TempDir()), leat.ErrNotFound)
		s.Refused(leat.Restore(r.Ctx, r.Dir, r.TempDir(), leat.AsOf(early)), leat.ErrInvalid)
		s.checkRestores(s.status().Earliest)
	})
}

func TestADamagedArchiveGivesTheRightRowsOrAnError(t *testing.T) {
	withArchive(t, func(s store) {
		first := s.add("a")
		s.sync()
		s.add("b")
		s.Seal()
		s.sync()
		s.add("c")
		s.sync()
		paths := slices.Concat(s.bucket.objects("log"), s.bucket.objects("bases"), s.bucket.objects("files"))
		refused := 0
		for _, path := range paths {
			whole := rig.Need(os.ReadFile(path))(s)
			flipped := slices.Clone(whole)
			flipped[len(whole)-1] ^= 1
			for _, damaged := range [][]byte{flipped, whole[:20]} {
				s.OK(os.WriteFile(path, damaged, 0o600))
				dir := s.TempDir()
				var restored *rig.Rig
				err := leat.Restore(s.Ctx, s.bucket.url(), dir)
				if err == nil {
					restored = rig.New(s.T, dir)
					err = restored.DB.SyncArchive(s.Ctx)
				}
				if err != nil {
					s.Refused(err, leat.ErrCorrupt)
					refused++
				} else {
					rig.Same(s, "the rows without "+path, restored.Scan(), s.Scan())
				}
			}
			s.OK(os.WriteFile(path, whole, 0o600))
		}
		rig.Same(s, "most objects are needed", refused > len(paths), true)

		s.OK(os.WriteFile(s.bucket.objects("log")[0], nil, 0o600))
		s.Refused(s.tryRestore(), leat.ErrCorrupt, "can still be restored")
		rig.Same(s, "the rows before a damaged link", s.restore(leat.AsOf(first)).Scan(), s.Scan()[:1])
	})
}
