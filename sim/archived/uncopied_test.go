package archived_test

import (
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// plant stores some text under a key, and returns where a test can see it.
func (s store) plant(in *service, key, text string) (path string) {
	s.Helper()
	s.OK(in.folder.Put(s.Ctx, key, io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))))
	return filepath.Join(in.dir, key)
}

func TestASmallRestoredStoreNeverNeedsItsOrigin(t *testing.T) {
	withArchive(t, func(s store) {
		events := s.addSegments(2)
		s.sync()
		dir := s.TempDir()
		s.OK(leat.Restore(s.Ctx, s.bucket.url(), dir, leat.OnUncopied(func(bytes int64, _ time.Time) {
			s.Errorf("%d bytes were not copied", bytes)
		})))
		path := s.bucket.objects("files")[0]
		s.plant(s.bucket, "files/"+filepath.Base(path), strings.Repeat("x", len(rig.Need(os.ReadFile(path))(s))))
		s.Refused(s.tryRestore(), leat.ErrCorrupt, "--copy none")
		s.OK(s.tryRestore(leat.CopyUpTo(0)))
		s.bucket.fail(down)
		rig.Same(s, "the rows", rig.New(s.T, dir).Scan(), events)
	})
}

// logOfOpening opens the store in a directory, does some work, closes it, and returns what it logged.
func (s store) logOfOpening(dir string, work func(*leat.DB)) string {
	s.Helper()
	var log strings.Builder
	db := rig.Need(leat.Open(s.Ctx, dir, leat.WithLogger(slog.New(slog.NewTextHandler(&log, nil)))))(s)
	work(db)
	s.OK(db.Close())
	return log.String()
}

func TestALargeRestoredStoreIsToldWhatIsLeftAndByWhen(t *testing.T) {
	withArchive(t, func(s store) {
		s.addSegments(2)
		size, early := s.diskBytes(), s.add("a")
		s.add("b")
		s.sync()
		time.Sleep(time.Minute)
		var dir string
		var deadline time.Time
		restore := func(options ...leat.RestoreOption) {
			dir = s.TempDir()
			told := leat.OnUncopied(func(bytes int64, until time.Time) {
				rig.Same(s, "the bytes left", bytes, size)
				deadline = until
			})
			s.OK(leat.Restore(s.Ctx, s.bucket.url(), dir, append(options, leat.CopyUpTo(size-1), told)...))
		}
		restore()
		rig.Same(s, "the time for the last state", time.Until(deadline).Round(time.Second), messages.DefaultWindow)
		restore(leat.AsOf(early))
		rig.Same(s, "the time for an earlier one", deadline.Sub(early), messages.DefaultWindow)

		s.bucket.fail(down)
		warning := "bytes=" + strconv.FormatInt(size, 10) + " deadline=" + deadline.UTC().Format(time.RFC3339)
		log := s.logOfOpening(dir, func(*leat.DB) {})
		rig.Same(s, "a close warns: "+log, strings.Contains(log, warning), true)
		own := leat.Archive{URL: newService(s.Rig).url(), Cache: smallCache}
		log = s.logOfOpening(dir, func(db *leat.DB) { s.OK(db.SetArchive(s.Ctx, own)) })
		rig.Same(s, "it does with a cache too: "+log, strings.Contains(log, warning), true)
		s.bucket.mend()
		log = s.logOfOpening(dir, func(db *leat.DB) { s.OK(db.SyncArchive(s.Ctx)) })
		rig.Same(s, "it does after a sync: "+log, strings.Contains(log, "deadline"), false)
	})
}

func TestAStoreThatHasLostFilesDoesNotFenceTheOwnerOff(t *testing.T) {
	withArchive(t, func(s store) {
		s.addSegments(1)
		s.sync()
		dir := s.TempDir()
		s.OK(leat.Restore(s.Ctx, s.bucket.url(), dir, leat.CopyUpTo(0)))
		s.Recreate()
		s.setWindow(time.Second)
		time.Sleep(time.Minute)
		s.sync()
		err := rig.New(s.T, dir).DB.TakeOverArchive(s.Ctx, leat.Archive{URL: s.bucket.url()})
		s.Refused(err, leat.ErrCorrupt, "cannot take an archive over")
		s.add("a")
		s.sync()
	})
}

func TestOtherIcebergTablesAreNeverTakenForGarbage(t *testing.T) {
	withArchive(t, func(s store) {
		const key = "iceberg/2026-01/sales.parquet"
		used := newService(s.Rig)
		s.plant(used, key, "not ours")
		s.Refused(s.DB.SetArchive(s.Ctx, leat.Archive{URL: used.url()}), leat.ErrConflict, "iceberg/")

		path := s.plant(s.bucket, key, "not ours")
		s.setWindow(time.Second)
		s.add("a")
		time.Sleep(time.Minute)
		s.sync()
		rig.Same(s, "the window has moved", time.Since(s.status().Earliest) < time.Minute+time.Second, true)
		rig.Same(s, "the other table is there", rig.Exists(path), true)
	})
}
