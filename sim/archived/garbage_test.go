package archived_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

const secret = "Qx7-Zebulon"

func (s store) setWindow(window time.Duration) {
	s.Helper()
	s.OK(s.DB.SetArchive(s.Ctx, leat.Archive{Window: window}))
}

// checkOnlyListedFiles fails unless the archive has just the files that the store has.
func (s store) checkOnlyListedFiles() {
	s.Helper()
	names := func(paths []string) (names []string) {
		for _, path := range paths {
			names = append(names, filepath.Base(path))
		}
		return names
	}
	want := names(s.Files())
	rig.Same(s, "the archive's files", names(s.bucket.objects("files")), want)
}

func TestWhatWasTrimmedAgesOutOfAnIdleStoresArchive(t *testing.T) {
	withArchive(t, func(s store) {
		s.setWindow(time.Minute)
		s.OK(os.MkdirAll(filepath.Join(s.bucket.dir, "files"), 0o700))
		s.OK(os.WriteFile(filepath.Join(s.bucket.dir, "files", "0123456789abcdef-000001.parquet"), nil, 0o600))
		note := secret
		written := s.Write([]rig.Event{{Account: "a", Note: &note}}).Time
		s.Seal()
		s.add("b")
		s.Alter(messages.Trim{Before: 2})
		s.Seal()
		time.Sleep(time.Minute - 2*time.Second)
		rig.Same(s, "the trimmed row, inside the window", len(s.restore(leat.AsOf(written)).Scan()), 1)
		rig.Same(s, "the archive has it", len(s.holders(s.bucket.dir, secret)) > 0, true)

		time.Sleep(2 * time.Minute)
		rig.Same(s, "what has it afterwards", s.holders(s.bucket.dir, secret), nil)
		s.checkOnlyListedFiles()
		rig.Same(s, "the links and bases", len(s.bucket.objects("log"))+len(s.bucket.objects("bases")), 3)
		s.Refused(s.tryRestore(leat.AsOf(written)), leat.ErrTrimmed)
		s.checkRestores()
		requests := s.bucket.requests.Load()
		time.Sleep(30 * time.Minute)
		rig.Same(s, "the requests once all is done", s.bucket.requests.Load()-requests, 0)
	})
}

func TestEveryMomentInTheWindowOutlivesGarbageAndFaults(t *testing.T) {
	withArchive(t, func(s store) {
		const window = 7
		s.setWindow(window * time.Second)
		var requests atomic.Int64
		s.bucket.fail(func(q request) error {
			err := q.do()
			if requests.Add(1)%37 == 0 && q.method != "get" {
				return errDown
			}
			return err
		})
		var moments []time.Time
		for i := range 30 {
			moments = append(moments, s.add("a"))
			if i%3 == 0 {
				s.Seal()
			}
			if i%10 == 9 {
				s.Reopen()
			}
		}
		s.bucket.mend()
		s.sync()
		s.Refused(s.tryRestore(leat.AsOf(moments[0])), leat.ErrTrimmed)
		s.checkRestores(moments[len(moments)-window:]...)
	})
}

func TestAFormerOwnerDeletesNothingOfTheNextOnes(t *testing.T) {
	withArchive(t, func(s store) {
		s.setWindow(time.Second)
		paused, resume := make(chan struct{}), make(chan struct{})
		var once atomic.Bool
		s.bucket.fail(func(q request) error {
			if q.method == "list" && q.key == "files/" && once.CompareAndSwap(false, true) {
				close(paused)
				<-resume
			}
			return q.do()
		})
		s.add("a")
		<-paused
		next := s.restore()
		next.Seal()
		next.OK(next.DB.TakeOverArchive(s.Ctx, leat.Archive{URL: s.bucket.url(), Window: time.Hour}))
		next.sync()
		close(resume)
		rig.Settle()
		next.checkOnlyListedFiles()
		s.checkFenced()
		next.checkRestores()
	})
}

func TestAnErasureReachesTheArchiveBeforeItReturns(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		s := attach(r)
		s.add(secret)
		s.Seal()
		before := s.add(secret)
		s.add("kept")
		s.sync()
		rig.Same(s, "the archive has the rows", len(s.holders(s.bucket.dir, secret)) > 0, true)
		rig.Same(s, "the rows erased", rig.Need(s.DB.Erase(s.Ctx, "events", leat.Key(secret)))(s), 2)
		rig.Same(s, "what has them", append(s.holders(s.bucket.dir, secret), s.holders(s.Dir, secret)...), nil)
		s.checkOnlyListedFiles()
		s.Refused(s.tryRestore(leat.AsOf(before)), leat.ErrTrimmed)
		after := s.add("later")
		s.sync()
		s.checkRestores(after)
	})
}

func TestAnErasureReachesRowsThatOnlyTheArchiveHas(t *testing.T) {
	withArchive(t, func(s store) {
		s.add(secret)
		s.Recreate()
		s.Seal()
		s.sync()
		rig.Same(s, "the archive has the row", len(s.holders(s.bucket.dir, secret)) > 0, true)
		rig.Same(s, "the rows erased", rig.Need(s.DB.Erase(s.Ctx, "events", leat.Key(secret)))(s), 0)
		rig.Same(s, "what has it", s.holders(s.bucket.dir, secret), nil)
	})
}

func TestAnErasureInAnOutageGoesOnAcrossARestart(t *testing.T) {
	for name, outage := range map[string]fault{
		"down": down,
		"no deletions": func(q request) error {
			if q.method == "delete" && !strings.HasPrefix(q.key, "log/") {
				return errDown
			}
			return q.do()
		},
	} {
		t.Run(name, func(t *testing.T) {
			withArchive(t, func(s store) {
				s.add(secret)
				s.sync()
				s.bucket.fail(outage)
				s.Seal()
				s.add(secret)
				s.add("kept")
				s.Refused(rig.ErrorOf(s.DB.Erase(s.Ctx, "events", leat.Key(secret))), leat.ErrOutcomeUnknown, "archive")
				rig.Same(s, "what has the rows locally", s.holders(s.Dir, secret), nil)
				s.Reopen()
				rig.Same(s, "the status says so", s.status().Erasing, true)

				s.bucket.mend()
				time.Sleep(15 * time.Second)
				rig.Same(s, "what has them in the end", s.holders(s.bucket.dir, secret), nil)
				rig.Same(s, "the status in the end", s.status().Erasing, false)
				s.checkRestores()
			})
		})
	}
}

func TestAWriteThatLandsAfterAnErasureIsDeleted(t *testing.T) {
	withArchive(t, func(s store) {
		late := make(chan request, 1)
		s.bucket.fail(func(q request) error {
			if !q.writes("log/") {
				return q.do()
			}
			s.bucket.mend()
			late <- q
			return errDown
		})
		s.add(secret)
		delayed := <-late
		for range 2 { // so that the write's number is free again
			rig.Need(s.DB.Erase(s.Ctx, "events", leat.Key(secret)))(s)
		}
		s.OK(delayed.do())
		rig.Same(s, "the objects with the row once it has landed", len(s.holders(s.bucket.dir, secret)), 1)
		s.checkRestores()
		s.Reopen()
		time.Sleep(time.Minute + time.Second)
		rig.Same(s, "what has it a minute later", s.holders(s.bucket.dir, secret), nil)
	})
}

func TestTheLogIsKeptUntilALaterBaseIsWhole(t *testing.T) {
	withArchive(t, func(s store) {
		s.setWindow(7 * time.Second)
		s.add("a")
		time.Sleep(3 * time.Second)
		bases := s.bucket.objects("bases")
		latest := bases[len(bases)-1]
		s.OK(os.Truncate(latest, rig.Need(os.Stat(latest))(s).Size()-1))
		time.Sleep(20 * time.Second)
		s.checkRestores()
		s.add("b")
		time.Sleep(20 * time.Second)
		rig.Same(s, "the bases in the end", len(s.bucket.objects("bases")), 1)
		s.checkRestores()
	})
}
