package archived_test

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func (s store) checkFenced() {
	s.Helper()
	s.Refused(s.DB.SyncArchive(s.Ctx), leat.ErrConflict, "fenced off", "--take-over")
	rig.Same(s, "the state", s.status().State, messages.ArchiveFenced)
	rig.Same(s, "the problems", s.problems(), []messages.ProblemKind{messages.ProblemArchiveFenced})
}

func (s store) takeOver() {
	s.Helper()
	time.Sleep(time.Second)
	s.OK(s.DB.TakeOverArchive(s.Ctx, leat.Archive{URL: s.bucket.url()}))
	s.sync()
}

func TestACopiedDirectoryIsFencedOffBeforeItSendsAnything(t *testing.T) {
	withArchive(t, func(s store) {
		s.add("a")
		s.OK(s.Close())
		before := s.bucket.requests.Load()
		copied := store{rig.New(s.T, s.copyOf(s.Dir), leat.WithArchive(leat.Archive{URL: s.bucket.url()})), s.bucket}
		copied.add("copy")
		copied.checkFenced()
		rig.Same(s, "the copy's requests", s.bucket.requests.Load()-before, 0)
		s.Refused(copied.DB.SetArchive(s.Ctx, leat.Archive{URL: s.bucket.url()}), leat.ErrConflict, "--take-over")

		s.Open()
		s.add("b")
		s.sync()
		s.checkRestores()

		copied = attach(copied.Rig)
		rig.Same(s, "the problems with an archive of its own", copied.problems(), nil)
		copied.checkRestores()
	})
}

func TestATakeOverFencesTheOwnerAndKeepsItsMoments(t *testing.T) {
	withArchive(t, func(s store) {
		s.setWindow(30 * 24 * time.Hour)
		good, bad := s.add("a"), s.add("bad")
		s.Seal()
		s.sync()
		abandoned := s.Scan()
		restored := s.restore(leat.AsOf(good))
		s.Refused(restored.DB.SetArchive(s.Ctx, leat.Archive{URL: s.bucket.url()}), leat.ErrConflict, "--take-over")
		restored.takeOver()
		rig.Same(s, "the new owner's window", restored.status().Window, 30*24*time.Hour)
		later := restored.add("b")
		restored.sync()

		s.add("too late")
		s.checkFenced()
		s.Reopen()
		rig.Same(s, "the state after an opening", s.status().State, messages.ArchiveFenced)
		restored.checkRestores(good, later)
		rig.Same(s, "the abandoned rows", s.restore(leat.AsOf(bad.Add(time.Millisecond))).Scan(), abandoned)
	})
}

func TestAnotherStoresArchiveCannotBeTaken(t *testing.T) {
	withArchive(t, func(s store) {
		other := rig.New(s.T, s.TempDir())
		s.Refused(other.DB.TakeOverArchive(s.Ctx, leat.Archive{URL: s.bucket.url()}), leat.ErrConflict, "another store")
		s.sync()
	})
}

func TestAPausedOwnerDoesNotTakeACollectedNumberForSuccess(t *testing.T) {
	withArchive(t, func(s store) {
		shipped := s.add("a")
		s.sync()
		paused, resume := make(chan struct{}), make(chan struct{})
		var once atomic.Bool
		s.bucket.fail(func(q request) error {
			if q.writes("log/") && once.CompareAndSwap(false, true) {
				close(paused)
				<-resume
			}
			return q.do()
		})
		s.add("lost")
		<-paused
		next := s.restore()
		next.takeOver()
		rig.Need(next.DB.Erase(s.Ctx, "events", leat.Key("nobody")))(s) // which collects all earlier links
		close(resume)
		s.checkFenced()
		rig.Same(s, "the last commit shipped", s.status().Shipped, shipped)
		next.add("b")
		next.sync()
		next.checkRestores()
	})
}

func TestAStoreThatWasPutBackDoesNotOverwriteItsArchive(t *testing.T) {
	withArchive(t, func(s store) {
		s.add("a")
		s.OK(s.Close())
		records := filepath.Join(s.Dir, disk.RecordsFile)
		earlier := rig.Need(os.ReadFile(records))(s)
		s.Open()
		s.add("b")
		want := s.Scan()
		s.OK(s.Close())
		s.OK(os.WriteFile(records, earlier, 0o600))
		s.Open()
		s.add("c")
		s.checkFenced()
		rig.Same(s, "the rows in the archive", s.restore().Scan(), want)
	})
}

func TestAStoreCanLeaveItsArchiveAndComeBack(t *testing.T) {
	withArchive(t, func(s store) {
		before := s.add("a")
		s.OK(s.DB.StopArchive(s.Ctx))
		requests := s.bucket.requests.Load()
		off := s.add("b")
		s.add("c")
		s.Reopen()
		rig.Same(s, "the requests while it is off", s.bucket.requests.Load()-requests, 0)
		s.OK(s.DB.SetArchive(s.Ctx, leat.Archive{URL: s.bucket.url()}))
		after := s.add("d")
		s.sync()
		s.checkRestores(before, after)
		s.Refused(s.tryRestore(leat.AsOf(off)), leat.ErrTrimmed)
	})
}

func TestAnArchiveThatHasVanishedIsNotReportedAsShipped(t *testing.T) {
	withArchive(t, func(s store) {
		s.add("a")
		s.Seal()
		s.sync()
		for _, folder := range []string{"log", "bases", "files"} {
			s.OK(os.RemoveAll(filepath.Join(s.bucket.dir, folder)))
		}
		s.add("b")
		time.Sleep(time.Second)
		s.Refused(s.DB.SyncArchive(s.Ctx), leat.ErrCorrupt, "--take-over")
		s.takeOver()
		s.checkRestores()
	})
}
