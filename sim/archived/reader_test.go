package archived_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// reader syncs the archive, and returns a rig that reads it.
func (s store) reader(options ...leat.Option) store {
	s.Helper()
	s.sync()
	r := *s.Rig
	r.DB = rig.Need(leat.Dial(s.Ctx, s.bucket.url(), options...))(s)
	s.Cleanup(func() { r.OK(r.DB.Close()) })
	r.Events = rig.Need(leat.Use[rig.Event](s.Ctx, r.DB, "events"))(s)
	return store{&r, s.bucket}
}

// share syncs the archive, and waits until every read of it must show that.
func (s store) share() {
	s.Helper()
	s.sync()
	time.Sleep(2*time.Second + time.Millisecond) // on the bubble's clock
}

func (s store) run(sql string) {
	s.Helper()
	rig.Need(s.DB.Exec(s.Ctx, sql))(s)
}

// filesDir has a reader fetch its first segment, and returns the directory which that is in.
func (s store) filesDir() string {
	s.Helper()
	s.run("SELECT * FROM events")
	name := path.Base(rig.Need(s.DB.Files(s.Ctx, "events"))(s)[0])
	found := rig.Need(filepath.Glob(filepath.Join(os.TempDir(), "leat-reader-*", "segments", name)))(s)
	if len(found) != 1 {
		s.Fatalf("the copies of %s are %q", name, found)
	}
	return filepath.Dir(filepath.Dir(found[0]))
}

func TestReaderHasTheStoresRowsAndOnlyListsAndGets(t *testing.T) {
	withArchive(t, func(s store) {
		s.Fill(5)
		s.Seal()
		s.add("a")
		r := s.reader()
		want := s.Scan()
		rig.Same(s, "the Iceberg table", r.Describe().Iceberg, s.Describe().Iceberg)
		s.OK(s.Close())
		s.bucket.fail(func(q request) error {
			if q.method != "get" && q.method != "list" && q.method != "stat" {
				t.Errorf("the reader made a %s of %s", q.method, q.key)
			}
			return q.do()
		})
		rig.Same(s, "the rows", r.Scan(), want)
		rig.Same(s, "the rows in SQL", rig.Need(leat.Select[rig.Event](s.Ctx, r.DB,
			"SELECT * FROM events ORDER BY _leat_seq"))(s), want)

		dir := r.filesDir()
		rig.Same(s, "the directory is there", rig.Exists(dir), true)
		s.OK(r.DB.Close())
		rig.Same(s, "the directory is there after the close", rig.Exists(dir), false)
	})
}

func TestReaderRefusesAllThatWouldStoreAnything(t *testing.T) {
	withArchive(t, func(s store) {
		s.add("a")
		s.run("CREATE TABLE t (k INTEGER PRIMARY KEY, v INTEGER); INSERT INTO t VALUES (1, 1)")
		r := s.reader()
		refused := func(err error) {
			t.Helper()
			r.Refused(err, leat.ErrUnsupported, "read-only")
		}
		for _, sql := range []string{
			"INSERT INTO t VALUES (2, 2)", "INSERT INTO t SELECT 3, 3", "UPDATE t SET v = 2",
			"INSERT INTO t VALUES (1, 2) ON CONFLICT DO UPDATE SET v = 2", "DROP TABLE t", "ALTER TABLE t ADD w TEXT",
			"CREATE STREAM u (a TEXT)", "CREATE STREAM u AS SELECT 1 AS a", "CREATE VIEW u AS SELECT k FROM t",
			"CREATE MATERIALIZED VIEW u AS SELECT k FROM t", "ERASE FROM t WHERE k = 1",
			"BEGIN; INSERT INTO t VALUES (2, 2); COMMIT", "BEGIN; DELETE FROM t; COMMIT", "DELETE FROM t WHERE k = 9",
		} {
			t.Log(sql)
			refused(rig.ErrorOf(r.DB.Exec(r.Ctx, sql)))
		}
		refused(r.TryWrite(rig.EventsOf("b", 1, 1)))
		refused(r.TryWrite(rig.EventsOf("b", 1, 1), leat.At(time.Now().Add(time.Hour))))
		refused(r.Follow(leat.Named("mine")).End())
		refused(r.DB.Seal(r.Ctx))
		refused(r.DB.StopArchive(r.Ctx))
		refused(rig.ErrorOf(r.DB.Backup(r.Ctx, r.TempDir())))
		r.run("BEGIN; SELECT * FROM t; COMMIT")
		rig.Same(s, "the rows", r.Scan(), s.Scan())
	})
}

func TestReaderFiresNoTimer(t *testing.T) {
	withArchive(t, func(s store) {
		s.Write(rig.EventsOf("a", 1, 1), leat.At(time.Now().Add(time.Minute)))
		r := s.reader()
		s.OK(s.Close())
		time.Sleep(2 * time.Minute)
		rig.Same(s, "the rows", len(r.Scan()), 0)
	})
}

func TestReaderAsksOnlyWhileItIsUsed(t *testing.T) {
	withArchive(t, func(s store) {
		s.add("a")
		requestsOf := func(work func()) int64 {
			before := s.bucket.requests.Load()
			work()
			return s.bucket.requests.Load() - before
		}
		r := s.reader()
		s.OK(s.Close())
		rig.Same(s, "the requests of a read", requestsOf(func() { r.Scan() }), 0)
		rig.Same(s, "the requests of an idle minute", requestsOf(func() { time.Sleep(time.Minute) }), 0)
		rig.Same(s, "the requests of a later read", requestsOf(func() { r.Scan() }), 2)
		for _, err := range r.Events.Subscribe(r.Ctx) {
			s.OK(err)
			got := requestsOf(func() { time.Sleep(time.Minute + time.Second/2) })
			rig.Same(s, "the requests of a minute's following", got, 120)
			break
		}
		time.Sleep(time.Second)
		rig.Same(s, "the requests of the minute after", requestsOf(func() { time.Sleep(time.Minute) }), 0)
	})
}

func TestReadersCursorsAreTheStores(t *testing.T) {
	withArchive(t, func(s store) {
		s.Fill(3)
		r := s.reader()
		onStore, onReader := s.Follow(leat.FromStart()), r.Follow(leat.FromStart())
		for i := range 20 {
			s.add("a")
			if i%7 == 0 {
				s.Seal()
			}
		}
		want, got := onStore.Through(s.Last()), onReader.Through(s.Last())
		rig.Same(s, "the rows", rig.RowsIn(got), s.Scan())
		for i := range want {
			rig.Same(s, fmt.Sprint("cursor ", i), got[i].Cursor, want[i].Cursor)
		}

		s.Reopen() // so that the next cursor is of an epoch which the reader does not know
		unshipped := s.Write(rig.EventsOf("b", 1, 1)).Cursor
		s.Write(rig.EventsOf("b", 2, 1))
		rig.Same(s, "the rows after a new cursor",
			rig.RowsIn(r.Follow(leat.After(unshipped)).Through(s.Last())), rig.EventsOf("b", 2, 1))

		s.bucket.fail(writesDown)
		s.Reopen()
		r.Refused(r.Follow(leat.After(s.Write(rig.EventsOf("b", 3, 1)).Cursor)).End(), leat.ErrAhead, "try again")
	})
}

func writesDown(q request) error {
	if q.writes("") {
		return errDown
	}
	return q.do()
}

func TestReaderGoesOnAcrossAGap(t *testing.T) {
	withArchive(t, func(s store) {
		s.add("a")
		r := s.reader()
		f := r.Follow(leat.FromStart())
		got := f.Replay()
		s.OK(s.DB.StopArchive(s.Ctx))
		s.add("a")
		s.Seal()
		s.OK(s.DB.TakeOverArchive(s.Ctx, leat.Archive{URL: s.bucket.url()}))
		s.sync()
		s.add("a")
		rig.Same(s, "the rows", rig.RowsIn(append(got, f.Through(3)...)), s.Scan())
	})
}

func TestErasureReachesAReadersSubscribersAndFiles(t *testing.T) {
	withArchive(t, func(s store) {
		s.add("a")
		s.add("a secret name")
		s.Seal()
		r := s.reader()
		f := r.FollowLive(leat.FromStart())
		dir := r.filesDir()
		rig.Same(s, "the reader has fetched the rows", len(s.holders(dir, "secret")) > 0, true)

		rig.Need(s.DB.Erase(s.Ctx, "events", leat.Key("a secret name")))(s)
		s.add("b")
		markers := 0
		got := f.Until(func(step leat.Commit[rig.Event]) bool {
			if step.Marker == messages.Erased {
				markers++
			}
			return step.Last == s.Last()
		})
		rig.Same(s, "the markers", markers, 1)
		rig.Same(s, "the later rows", rig.RowsIn(got), s.Scan(leat.Key("b")))
		rig.Same(s, "the rows", r.Scan(), s.Scan())
		rig.Same(s, "the old directory is there", rig.Exists(dir), false)
		rig.Same(s, "the files with the rows", s.holders(r.filesDir(), "secret"), nil)
	})
}

func TestTakeOverEndsOnlyTheSubscribersThatAreOnTheOtherBranch(t *testing.T) {
	withArchive(t, func(s store) {
		s.add("a")
		r := s.reader()
		s.run("CREATE STREAM quiet (a TEXT); INSERT INTO quiet VALUES ('x')")
		fork := time.Now().Add(time.Second / 2)
		s.share()
		type row struct{ A string }
		quiet := rig.NewFollower(s, rig.Need(leat.Use[row](s.Ctx, r.DB, "quiet"))(s).Subscribe(s.Ctx))
		quiet.Replay()
		busy := r.FollowLive()
		s.add("lost")
		busy.Through(2)

		heir := s.restore(leat.AsOf(fork))
		s.OK(heir.DB.TakeOverArchive(s.Ctx, leat.Archive{URL: s.bucket.url()}))
		heir.sync()
		_, err := busy.Failure()
		r.Refused(err, leat.ErrDiverged)
		heir.run("INSERT INTO quiet VALUES ('y')")
		rig.Same(s, "the rows of the other", rig.RowsIn(quiet.Through(2)), []row{{"y"}})
		rig.Same(s, "the rows", r.Scan(), heir.Scan())
	})
}

func TestReaderCatchesUpAfterASleep(t *testing.T) {
	for name, window := range map[string]time.Duration{"links kept": time.Hour, "links collected": time.Second} {
		t.Run(name, func(t *testing.T) {
			withArchive(t, func(s store) {
				s.OK(s.DB.SetArchive(s.Ctx, leat.Archive{Window: window}))
				s.add("a")
				s.Seal()
				r := s.reader()
				dir := r.filesDir()
				for range 20 {
					s.add("a")
				}
				s.Seal()
				s.share()
				rig.Same(s, "the rows", r.Scan(), s.Scan())
				rig.Same(s, "it has reloaded", r.filesDir() != dir, window == time.Second)
			})
		})
	}
}

func TestReaderOutOfContactSaysSo(t *testing.T) {
	for name, failure := range map[string]fault{"down": down, "silent": silentFor(20 * time.Second)} {
		t.Run(name, func(t *testing.T) {
			withArchive(t, func(s store) {
				s.add("a")
				r := s.reader(leat.WithPatience(3 * time.Second))
				f := r.FollowLive()
				live := rig.NewFollower(s, leat.Watch[rig.Event](s.Ctx, r.DB, "STREAM SELECT * FROM events"))
				live.Replay()
				rig.Same(s, "the state", r.status().State, messages.ArchiveFollowing)

				s.bucket.fail(failure)
				f.Told(leat.Stalled, "not been up to date")
				live.Told(leat.Stalled, "not been up to date")
				r.Refused(rig.ErrorOf(r.DB.Exec(r.Ctx, "SELECT * FROM events")), leat.ErrUnavailable)
				if status := r.status(); status.State != messages.ArchiveFailing || status.Lag < 5*time.Second {
					t.Errorf("the status is %+v", status)
				}
				rig.Same(s, "the problems", r.problems(), []messages.ProblemKind{messages.ProblemArchiveFailing})

				s.bucket.mend()
				f.UntilResumed()
				live.UntilResumed()
				s.add("b")
				rig.Same(s, "the later rows", rig.RowsIn(f.Through(2)), s.Scan(leat.Key("b")))
				rig.Same(s, "the problems afterwards", r.problems(), nil)
			})
		})
	}
}

func silentFor(d time.Duration) fault {
	return func(q request) error {
		select {
		case <-q.ctx.Done():
		case <-time.After(d):
		}
		return errDown
	}
}

func TestReaderThatCannotFetchAFileGivesNoShortAnswer(t *testing.T) {
	withArchive(t, func(s store) {
		s.add("a")
		s.Seal()
		s.add("a")
		r := s.reader()
		s.bucket.fail(down)
		r.Refused(rig.ErrorOf(r.DB.Exec(r.Ctx, "SELECT * FROM events")), leat.ErrUnavailable)
		r.Refused(rig.ErrorOf(leat.Dial(r.Ctx, s.bucket.url())), leat.ErrUnavailable)
		s.bucket.mend()
	})
}

func TestLiveQueryThatResumesFromBeforeAnErasureStartsAfresh(t *testing.T) {
	withArchive(t, func(s store) {
		const sql = "STREAM SELECT * FROM events"
		s.add("a")
		s.add("secret")
		var cursor leat.Cursor
		rig.NewFollower(s, leat.Watch[rig.Event](s.Ctx, s.DB, sql)).Until(func(step leat.Commit[rig.Event]) bool {
			cursor = step.Cursor
			return step.Marker == leat.CaughtUp
		})
		rig.Need(s.DB.Erase(s.Ctx, "events", leat.Key("secret")))(s)
		for _, db := range []*leat.DB{s.DB, s.reader().DB} {
			f := rig.NewFollower(s, leat.Watch[rig.Event](s.Ctx, db, sql, leat.After(cursor)))
			rig.Same(s, "the first marker", f.Next().Marker, leat.Reset)
			rig.Same(s, "the result", rig.RowsIn(f.Replay()), s.Scan())
		}
	})
}
