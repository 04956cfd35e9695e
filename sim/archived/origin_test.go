package archived_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// restoreInOutage returns a restored store that has not been able to copy anything yet.
func (s store) restoreInOutage() store {
	s.Helper()
	s.sync()
	dir := s.TempDir()
	s.OK(leat.Restore(s.Ctx, s.bucket.url(), dir, leat.CopyUpTo(0)))
	s.bucket.fail(down)
	return store{rig.New(s.T, dir), s.bucket}
}

func TestARestoredStoreOpensAtOnceAndCopiesItsHistory(t *testing.T) {
	withArchive(t, func(s store) {
		events := s.addSegments(2)
		restored := s.restoreInOutage()
		status := restored.status()
		rig.Same(s, "the bytes on its disk", restored.diskBytes(), 0)
		rig.Same(s, "what is left", status.RemoteBytes, s.diskBytes())
		rig.Same(s, "the origin", status.Origin, s.bucket.url())
		s.Refused(restored.tryScan(s.Ctx), leat.ErrUnavailable)
		s.Refused(restored.DB.SyncArchive(s.Ctx), leat.ErrUnavailable)
		time.Sleep(time.Minute) // on the bubble's clock
		rig.Same(s, "the problems", restored.problems(), []messages.ProblemKind{messages.ProblemArchiveFailing})

		s.bucket.fail(func(q request) error {
			if q.writes("") || q.method == "delete" {
				s.Errorf("the origin was sent a %s", q.method)
			}
			return q.do()
		})
		rig.Same(s, "the rows", restored.Scan(), events)
		time.Sleep(time.Minute)
		rig.Same(s, "the status afterwards", rig.Need(restored.DB.Status(s.Ctx))(s).Archive, nil)
		rig.Same(s, "the problems afterwards", restored.problems(), nil)
		restored.sync()
		restored.checkWholeWithoutBucket(events)
	})
}

func TestARestoredStoreWithAnArchiveOfItsOwnStopsNeedingItsOrigin(t *testing.T) {
	test := func(s store, cache int64) {
		events := s.addSegments(2)
		restored, own := s.restoreInOutage(), newService(s.Rig)
		s.OK(restored.DB.SetArchive(s.Ctx, leat.Archive{URL: own.url(), Cache: cache}))
		s.bucket.mend()
		restored.sync()
		rig.Same(s, "the origin", restored.status().Origin, "")
		rig.Same(s, "it has every file", restored.status().RemoteBytes == 0, cache == messages.NoCacheLimit)
		restored.checkWholeWithoutBucket(events)
		s.bucket.fail(down)
		rig.Same(s, "the rows in its own archive", store{s.Rig, own}.restore().Scan(), events)
	}
	t.Run("no cache", func(t *testing.T) { withArchive(t, func(s store) { test(s, messages.NoCacheLimit) }) })
	t.Run("a cache", func(t *testing.T) { withArchive(t, func(s store) { test(s, smallCache) }) })
}

func TestBackupVerifyAndSalvageReachEvictedFiles(t *testing.T) {
	withEvicted(t, func(s store, events []rig.Event) {
		backup, salvaged := s.TempDir(), s.TempDir()
		rig.Need(s.DB.Backup(s.Ctx, backup))(s)
		s.OK(s.Close())
		rig.Same(s, "the report", rig.Need(leat.Verify(s.Ctx, s.Dir))(s), rig.Need(leat.Verify(s.Ctx, backup))(s))
		rig.Same(s, "the losses", len(rig.Need(leat.Salvage(s.Ctx, s.Dir, salvaged))(s).Damage), 0)

		s.bucket.fail(down)
		s.Refused(rig.ErrorOf(leat.Verify(s.Ctx, s.Dir)), leat.ErrUnavailable)
		s.Refused(rig.ErrorOf(leat.Salvage(s.Ctx, s.Dir, s.TempDir())), leat.ErrUnavailable)
		rig.Same(s, "the backup's rows", rig.New(s.T, backup).Scan(), events)
		rig.Same(s, "the salvaged rows", rig.New(s.T, salvaged).Scan(), events)

		s.bucket.mend()
		s.flip(s.evictedObjects()[0])
		s.Refused(rig.ErrorOf(leat.Verify(s.Ctx, s.Dir)), leat.ErrCorrupt)
		whole := s.copyOf(backup)
		rig.Same(s, "the files mended", len(rig.Need(leat.Repair(s.Ctx, whole, s.Dir))(s).Mended), 1)
		s.Open()
		s.sync()
		rig.Need(leat.Verify(s.Ctx, s.bucket.url()))(s)
	})
}

func TestVerifyFindsDamageInAnyObjectOfAnArchive(t *testing.T) {
	withArchive(t, func(s store) {
		for _, account := range []string{"a", "b"} { // the second seal replaces the first's files
			s.add(account)
			s.Seal()
			s.sync()
		}
		time.Sleep(25 * time.Hour) // a second base falls due
		s.Ctx = s.Context()
		s.add("c")
		s.sync()
		report := rig.Need(leat.Verify(s.Ctx, s.bucket.url()))(s)
		rig.Same(s, "the rows", report.Relations[len(report.Relations)-1].Rows, 3)
		rig.Same(s, "the bases", len(s.bucket.objects("bases")), 2)
		links := s.bucket.objects("log")
		links = links[:len(links)-2] // no restore reads the claim, or the jump to the first base
		for _, path := range slices.Concat(links, s.bucket.objects("bases"), s.bucket.objects("files")) {
			s.flip(path)
			report, err := leat.Verify(s.Ctx, s.bucket.url())
			s.Refused(err, leat.ErrCorrupt)
			rig.Same(s, "damage is listed for "+path, len(report.Damage) > 0, true)
			s.flip(path)
		}
		s.Refused(rig.ErrorOf(leat.Verify(s.Ctx, newService(s.Rig).url())), leat.ErrNotFound)
		s.bucket.fail(down)
		s.Refused(rig.ErrorOf(leat.Verify(s.Ctx, s.bucket.url())), leat.ErrUnavailable)
	})
}

func TestRepairTakesFilesFromAnArchive(t *testing.T) {
	withArchive(t, func(s store) {
		events := s.addSegments(2)
		s.sync()
		paths := rig.Need(filepath.Glob(filepath.Join(s.Dir, "segments", "*.parquet")))(s)
		s.OK(s.Close())
		s.flip(paths[0])
		s.OK(os.Remove(paths[1]))
		s.bucket.fail(down)
		s.Refused(rig.ErrorOf(leat.Repair(s.Ctx, s.bucket.url(), s.Dir)), leat.ErrUnavailable)
		s.bucket.mend()
		rig.Same(s, "the files mended", len(rig.Need(leat.Repair(s.Ctx, s.bucket.url(), s.Dir))(s).Mended), 2)
		s.Open()
		rig.Same(s, "the rows", s.Scan(), events)
	})
}
