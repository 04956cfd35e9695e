package archived_test

import (
	"encoding/base64"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestACommitIsShippedWithinASecondAndThenNothingIsSent(t *testing.T) {
	withArchive(t, func(s store) {
		s.add("a")
		last := s.Write(rig.EventsOf("b", 1, 1)).Time
		time.Sleep(time.Second)
		rig.Same(s, "the last commit shipped", s.status().Shipped, last)
		rig.Same(s, "the spool", s.holders(filepath.Join(s.Dir, archive.FolderName), "\x02b"), nil)

		time.Sleep(5 * time.Minute) // for the Iceberg table
		before := s.bucket.requests.Load()
		time.Sleep(30 * time.Minute)
		s.Options = []leat.Option{leat.WithArchive(leat.Archive{URL: s.bucket.url()})}
		s.Reopen()
		s.Scan()
		rig.Same(s, "the state after an opening", s.status().State, messages.ArchiveShipped)
		s.OK(s.Close())
		rig.Same(s, "the requests of an idle store", s.bucket.requests.Load()-before, 0)
	})
}

func TestACloseShipsWhatIsLeft(t *testing.T) {
	withArchive(t, func(s store) {
		s.add("a")
		s.Write(rig.EventsOf("b", 1, 1))
		want := s.Scan()
		s.OK(s.Close())
		rig.Same(s, "the rows", s.restore().Scan(), want)
	})
}

func TestAnOutageLosesNoMomentEvenAcrossARestart(t *testing.T) {
	withArchive(t, func(s store) {
		s.bucket.fail(down)
		var moments []time.Time
		for range 3 { // each seal merges away the file of the one before
			moments = append(moments, s.add("a"))
			s.Seal()
			moments = append(moments, s.add("b"))
			s.Reopen()
		}
		s.Refused(s.DB.SyncArchive(s.Ctx), leat.ErrUnavailable, "down")
		status := s.status()
		if status.State != messages.ArchiveFailing || status.Lag < 6*time.Second || status.BacklogBytes == 0 {
			s.Errorf("in an outage the status is %+v", status)
		}
		rig.Same(s, "the problems", s.problems(), []messages.ProblemKind{messages.ProblemArchiveFailing})

		s.bucket.mend()
		time.Sleep(6 * time.Second)
		rig.Same(s, "the state", s.status().State, messages.ArchiveShipped)
		rig.Same(s, "the problems afterwards", s.problems(), nil)
		s.checkRestores(moments...)
		rig.Same(s, "the files that are left", len(s.Files()), 2)
	})
}

func TestOnlyOneCloseWaitsLongForASilentBucket(t *testing.T) {
	withArchive(t, func(s store) {
		s.bucket.fail(silent)
		var waits []time.Duration
		for range 2 {
			s.add("a")
			began := time.Now()
			s.Reopen()
			waits = append(waits, time.Since(began))
		}
		rig.Same(s, "the waits", waits, []time.Duration{5 * time.Second, time.Second / 4})
		s.bucket.mend()
		s.Reopen()
		s.sync()
		s.checkRestores()
	})
}

func TestALostReplyOrALateWriteShipsEachEntryOnce(t *testing.T) {
	withArchive(t, func(s store) {
		var writes atomic.Int64
		late := make(chan request, 1)
		s.bucket.fail(func(q request) error {
			if !q.writes("log/") {
				return q.do()
			}
			select {
			case earlier := <-late: // it lands just before the one that was to replace it
				s.OK(earlier.do())
				return q.do()
			default:
			}
			if writes.Add(1)%2 == 0 {
				late <- q
			} else {
				s.OK(q.do())
			}
			return errDown
		})
		var moments []time.Time
		for range 4 {
			moments = append(moments, s.add("a"), s.Write(rig.EventsOf("b", len(moments), 1)).Time)
		}
		s.sync()
		s.checkRestores(moments...)
	})
}

func TestALostBacklogLeavesAGapThatARestoreNames(t *testing.T) {
	withArchive(t, func(s store) {
		before := s.add("a")
		s.sync()
		s.bucket.fail(down)
		lost := s.add("b")
		s.add("c")
		s.OK(s.Close())
		for _, name := range []string{"spool-*", "place"} {
			for _, path := range rig.Need(filepath.Glob(filepath.Join(s.Dir, archive.FolderName, name)))(s) {
				s.OK(os.Truncate(path, 30))
			}
		}
		s.bucket.mend()
		s.Open()
		s.sync()
		resumed := time.Now().UTC()
		after := s.add("d")
		s.sync()
		s.Refused(s.tryRestore(leat.AsOf(lost)), leat.ErrTrimmed,
			before.Format(time.RFC3339Nano), resumed.Format(time.RFC3339Nano))
		s.checkRestores(before, resumed, after)
	})
}

func TestADamagedFileIsNeverShipped(t *testing.T) {
	withArchive(t, func(s store) {
		s.add("a")
		s.sync()
		want := s.Scan()
		s.bucket.fail(down)
		s.Seal()
		path := s.Files()[1]
		whole := rig.Need(os.ReadFile(path))(s)
		s.OK(os.WriteFile(path, make([]byte, len(whole)), 0o600))
		s.bucket.mend()
		s.Refused(s.DB.SyncArchive(s.Ctx), leat.ErrCorrupt, filepath.Base(path))
		rig.Same(s, "the rows in the archive", s.restore().Scan(), want)
		s.OK(os.WriteFile(path, whole, 0o600))
		s.sync()
		s.checkRestores()
	})
}

func TestABadSettingChangesNothing(t *testing.T) {
	withArchive(t, func(s store) {
		set := func(a leat.Archive) error { return s.DB.SetArchive(s.Ctx, a) }
		s.Refused(set(leat.Archive{URL: "/a/path"}), leat.ErrInvalid)
		s.Refused(set(leat.Archive{URL: "file://" + filepath.ToSlash(s.Dir) + "/inside"}), leat.ErrInvalid, "inside")
		s.Refused(set(leat.Archive{Window: time.Millisecond}), leat.ErrInvalid)
		s.Refused(set(leat.Archive{Cache: -2}), leat.ErrInvalid)

		other := newService(s.Rig)
		other.fail(down)
		s.Refused(set(leat.Archive{URL: other.url()}), leat.ErrUnavailable)
		other.fail(func(q request) error {
			_ = q.do() // as a service does that ignores conditions
			return nil
		})
		s.Refused(set(leat.Archive{URL: other.url()}), leat.ErrUnsupported, "conditional")
		other.mend()
		s.OK(os.Mkdir(filepath.Join(other.dir, "files"), 0o700))
		s.OK(os.WriteFile(filepath.Join(other.dir, "files", "mine"), nil, 0o600))
		s.Refused(set(leat.Archive{URL: other.url()}), leat.ErrConflict, "empty")

		s.OK(set(leat.Archive{Cache: 1 << 30}))
		s.Reopen()
		status := s.status()
		rig.Same(s, "the setting", leat.Archive{URL: status.URL, Window: status.Window, Cache: status.Cache},
			leat.Archive{URL: s.bucket.url(), Window: messages.DefaultWindow, Cache: 1 << 30})
	})
}

func TestTheArchiveIsSetAndTurnedOffEachWay(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		s := store{r, newService(r)}
		r.Refused(r.DB.SyncArchive(r.Ctx), leat.ErrInvalid, "no archive")
		r.OK(r.DB.SetArchive(r.Ctx, leat.Archive{URL: s.bucket.url(), Window: time.Hour}))
		rig.Same(r, "the window", s.status().Window, time.Hour)
		r.OK(r.DB.StopArchive(r.Ctx))
		rig.Same(r, "the status when it is off", rig.Need(r.DB.Status(r.Ctx))(r).Archive, nil)
	})
}

func TestALargeMergeDoesNotHoldUpTheLog(t *testing.T) {
	withArchive(t, func(s store) {
		random := rand.NewChaCha8([32]byte{})
		fill := func(account string) {
			noise := make([]byte, 5<<20)
			_, _ = random.Read(noise)
			note := base64.StdEncoding.EncodeToString(noise)
			s.Write([]rig.Event{{Account: account, Note: &note}})
		}
		fill("a")
		s.Seal()
		s.sync()
		fill("b")
		var uploads atomic.Int64
		merging, resume := make(chan struct{}), make(chan struct{})
		s.bucket.fail(func(q request) error {
			if q.writes("files/") && q.size > 8<<20 && uploads.Add(1) == 1 {
				close(merging)
				<-resume
			}
			return q.do()
		})
		sealed := make(chan error)
		go func() { sealed <- s.DB.Seal(s.Ctx) }()
		<-merging
		s.add("c")
		s.sync()
		close(resume)
		s.OK(<-sealed)
		s.sync()
		s.checkRestores()
	})
}
