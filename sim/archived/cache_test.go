package archived_test

import (
	"context"
	"crypto/sha512"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

const (
	segmentRows = 1000 // which take about 140 KB
	smallCache  = 100_000
)

// addSegments gives the store some that no merge joins, and returns their rows. Each has an account of its own.
func (s store) addSegments(count int) (all []rig.Event) {
	s.Helper()
	for range count {
		first := int(s.Last()) + 1
		events := rig.EventsOf(fmt.Sprint("account ", first), first, segmentRows)
		for i := range events {
			events[i].Note = new(fmt.Sprintf("%x", sha512.Sum512(fmt.Append(nil, first+i))))
		}
		s.Write(events)
		s.Seal()
		s.exec(fmt.Sprintf("ALTER STREAM events ADD COLUMN added%d BIGINT", first))
		all = append(all, events...)
	}
	return all
}

func (s store) exec(sql string) {
	s.Helper()
	rig.Need(s.DB.Exec(s.Ctx, sql))(s)
}

func (s store) setCache(bytes int64) {
	s.Helper()
	s.OK(s.DB.SetArchive(s.Ctx, leat.Archive{Cache: bytes}))
	s.sync()
}

// addEvicted gives the store rows that are only in its archive.
func (s store) addEvicted() []rig.Event {
	s.Helper()
	events := s.addSegments(4)
	s.setCache(smallCache)
	rig.Same(s, "the rows are evicted", s.status().RemoteBytes > 4*smallCache, true)
	return events
}

func withEvicted(t *testing.T, test func(s store, events []rig.Event)) {
	t.Helper()
	withArchive(t, func(s store) { test(s, s.addEvicted()) })
}

// outsideBubble returns a store for a test whose SQL is fed rows. DuckDB's threads fetch those, and are in no bubble.
func outsideBubble(t *testing.T) store {
	t.Helper()
	t.Parallel()
	return attach(rig.New(t, t.TempDir()))
}

func (s store) diskBytes() (bytes int64) {
	paths, _ := filepath.Glob(filepath.Join(s.Dir, "segments", "*"))
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}

func (s store) tryScan(ctx context.Context) error { return rig.ErrorOf(rig.Gather(s.Events.Scan(ctx))) }

func (s store) trySum(where string) ([]int64, error) {
	return leat.Select[int64](s.Ctx, s.DB, "SELECT sum(n)::BIGINT FROM events "+where)
}

func sumTo(n int) []int64 { return []int64{int64(n * (n + 1) / 2)} }

// countFetches counts, from now on, the requests for Parquet files.
func (s store) countFetches() *atomic.Int64 {
	count := new(atomic.Int64)
	s.bucket.fail(func(q request) error {
		if q.method == "get" && strings.HasSuffix(q.key, ".parquet") {
			count.Add(1)
		}
		return q.do()
	})
	return count
}

// evictedObjects returns the bucket's Parquet files that the disk lacks.
func (s store) evictedObjects() (paths []string) {
	for _, path := range s.bucket.objects("files") {
		if strings.HasSuffix(path, ".parquet") && !rig.Exists(filepath.Join(s.Dir, "segments", filepath.Base(path))) {
			paths = append(paths, path)
		}
	}
	return paths
}

// flip changes a bit in the middle of a file, or changes it back.
func (s store) flip(path string) {
	s.Helper()
	data := rig.Need(os.ReadFile(path))(s)
	data[len(data)/2] ^= 1
	s.OK(os.WriteFile(path, data, 0o600))
}

func (s store) checkWholeWithoutBucket(events []rig.Event) {
	s.Helper()
	s.bucket.fail(down)
	s.Reopen()
	rig.Same(s, "the rows without the bucket", s.Scan(), events)
	s.bucket.mend()
}

func TestEveryKindOfReadWorksOnEvictedFilesWithinTheCache(t *testing.T) {
	s := outsideBubble(t)
	events := s.addEvicted()
	rig.Same(s, "a scan", s.Scan(), events)
	rig.Same(s, "a lookup", s.Scan(leat.Key("account 1001")), events[1000:2000])
	rig.Same(s, "a replay", rig.RowsIn(s.Follow(leat.FromStart()).Replay()), events)
	s.Write(events[:1], leat.SkipExisting())
	rig.Same(s, "the head after a repeated row", s.Last(), uint64(len(events)))

	s.Write(rig.EventsOf("recent", len(events)+1, 1))
	var queries sync.WaitGroup
	for range 4 {
		queries.Go(func() {
			if sum, err := s.trySum(""); err != nil || sum[0] != sumTo(len(events) + 1)[0] {
				s.Errorf("the sum is %v, with the error %v", sum, err)
			}
		})
	}
	queries.Wait()
	selected := rig.Need(leat.Select[rig.Event](s.Ctx, s.DB, "SELECT account, n, note FROM events"))(s)
	rig.Same(s, "SQL's rows, in order", selected, s.Scan())
	const twice = "WITH e AS NOT MATERIALIZED (SELECT _leat_seq AS seq, n FROM events) " +
		"SELECT count(*) FROM e AS a, e AS b WHERE a.seq = b.n"
	rig.Same(s, "a join", rig.Need(leat.Select[int](s.Ctx, s.DB, twice))(s), []int{len(events) + 1})
	count := rig.Need(leat.Select[int](s.Ctx, s.DB, "SELECT count(*) FROM events"))(s)
	rig.Same(s, "a count", count, []int{len(events) + 1})

	s.exec("CREATE MATERIALIZED VIEW totals AS SELECT sum(n)::BIGINT AS total FROM events")
	total := rig.Need(leat.Select[int64](s.Ctx, s.DB, "SELECT total FROM totals"))(s)
	rig.Same(s, "a view", total, sumTo(len(events)+1))
	s.sync()
	rig.Same(s, "the disk is within the cache", s.diskBytes() <= smallCache, true)
	rig.Same(s, "the local bytes", s.status().LocalBytes, s.diskBytes())
	rig.Same(s, "the description", s.Describe().RemoteBytes, s.status().RemoteBytes)
}

func TestSQLIsFedEveryTypeAsItWouldReadIt(t *testing.T) {
	s := outsideBubble(t)
	s.exec(`CREATE STREAM kinds (id UUID NOT NULL, doc JSON, tags TEXT[], price DECIMAL(20,2), at_time TIMESTAMPTZ,
		raw BLOB, pair STRUCT(a BIGINT, b TEXT), lookup MAP(TEXT, DOUBLE), yes BOOLEAN) IDENTITY (id)`)
	s.exec(`INSERT INTO kinds SELECT md5(i::TEXT)::UUID, json_object('long enough a name', i),
		CASE WHEN i % 3 > 0 THEN [repeat('x', i % 40), NULL] END, i / 4, to_timestamp(i), encode(md5(i::TEXT)),
		CASE WHEN i % 5 > 0 THEN {a: i, b: repeat('y', i % 30)} END, MAP {'key': i / 2}, i % 2 = 0
		FROM range(5000) AS r(i)`)
	s.Seal()
	const query = "SELECT concat_ws('|', id, doc, tags, price, at_time, raw, pair, lookup, yes, " +
		"_leat_seq, _leat_ts, _leat_id) FROM kinds"
	want := rig.Need(leat.Select[string](s.Ctx, s.DB, query))(s)
	s.setCache(1)
	rig.Same(s, "the bytes on the disk", s.diskBytes(), 0)
	rig.Same(s, "the rows", rig.Need(leat.Select[string](s.Ctx, s.DB, query))(s), want)
}

func TestAReadFetchesOnlyWhatItNeeds(t *testing.T) {
	s := outsideBubble(t)
	events := s.addEvicted()
	s.Reopen()
	fetches := s.countFetches()
	rig.Same(s, "an unknown key", len(s.Scan(leat.Key("nobody"))), 0)
	rig.Need(leat.Select[int](s.Ctx, s.DB, "SELECT count(*) FROM events WHERE n > 1000000"))(s)
	s.Write(rig.EventsOf("new", len(events)+1, 1))
	rig.Same(s, "fetches for an unknown key, a pruned query and a write", fetches.Load(), 0)
	rig.Same(s, "one segment's sum", rig.Need(s.trySum("WHERE n <= 1000"))(s), sumTo(1000))
	rig.Same(s, "its fetches", fetches.Load(), 1)
	rig.Same(s, "its rows again", s.Scan(leat.Key("account 1")), events[:1000])
	rig.Same(s, "the fetches after that", fetches.Load(), 1)
}

func TestAFileThatSQLNeedsComesBackInPlaceOfAnother(t *testing.T) {
	withArchive(t, func(s store) {
		const cache = 400_000
		s.addSegments(4)
		s.setCache(cache)
		for range 2 {
			rig.Same(s, "the sum", rig.Need(s.trySum("WHERE n <= 1000"))(s), sumTo(1000))
			rig.Same(s, "the disk is within the cache", s.diskBytes() <= cache, true)
			s.bucket.fail(down)
			s.Reopen()
		}
	})
}

func TestAnOutageIsUnavailableAndPasses(t *testing.T) {
	withEvicted(t, func(s store, events []rig.Event) {
		away := s.bucket.dir + ".away"
		for _, begin := range []func(){
			func() { s.bucket.fail(down) },
			func() { s.bucket.mend(); s.OK(os.Rename(s.bucket.dir, away)) },
		} {
			begin()
			requests := s.bucket.requests.Load()
			s.Reopen()
			rig.Settle()
			rig.Same(s, "the requests of an opening", s.bucket.requests.Load(), requests)
			s.Refused(s.tryScan(s.Ctx), leat.ErrUnavailable, s.bucket.url())
			s.Refused(rig.ErrorOf(s.DB.Backup(s.Ctx, s.TempDir())), leat.ErrUnavailable)
			rig.Same(s, "the problems", s.problems(), nil)
		}
		s.OK(os.Rename(away, s.bucket.dir))
		rig.Same(s, "the rows afterwards", s.Scan(), events)
	})
}

func TestACallerIsNotGivenTheFailureOfAnEarlierFetch(t *testing.T) {
	for name, call := range map[string]func(store, context.Context) error{
		"ranges":    store.tryScan,
		"downloads": func(s store, ctx context.Context) error { return s.DB.StopArchive(ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			withEvicted(t, func(s store, _ []rig.Event) {
				lastAttempts := time.Now().Add(200 * time.Millisecond)
				s.bucket.fail(func(request) error {
					if time.Now().After(lastAttempts) {
						time.Sleep(time.Second) // on the bubble's clock
					}
					return errDown
				})
				ctx, cancel := context.WithTimeout(s.Ctx, 500*time.Millisecond)
				defer cancel()
				s.Refused(call(s, ctx), context.DeadlineExceeded)
				s.bucket.mend()
				s.OK(call(s, s.Ctx))
			})
		})
	}
}

func TestAnOutageInTheMiddleOfAQueryIsNoShortAnswer(t *testing.T) {
	s := outsideBubble(t)
	events := s.addEvicted()
	last := filepath.Base(s.evictedObjects()[3])
	s.bucket.fail(func(q request) error {
		if strings.HasSuffix(q.key, last) {
			return errDown
		}
		return q.do()
	})
	s.Refused(rig.ErrorOf(s.trySum("")), leat.ErrUnavailable, s.bucket.url())
	s.Refused(rig.ErrorOf(leat.Select[int](s.Ctx, s.DB, "SELECT n FROM events")), leat.ErrUnavailable)
	s.Refused(rig.ErrorOf(s.DB.Exec(s.Ctx, "CREATE STREAM copied AS SELECT n FROM events")), leat.ErrUnavailable)
	s.Refused(rig.ErrorOf(s.DB.Exec(s.Ctx, "INSERT INTO events (account, n) SELECT 'x', n FROM events")),
		leat.ErrUnavailable)
	s.exec("CREATE MATERIALIZED VIEW totals AS SELECT sum(n)::BIGINT AS total FROM events")
	s.Refused(rig.ErrorOf(leat.Select[int](s.Ctx, s.DB, "SELECT total FROM totals")), leat.ErrUnavailable)
	s.Refused(rig.ErrorOf(s.DB.Exec(s.Ctx, "ERASE FROM events WHERE n % 1000 = 7")), leat.ErrUnavailable)
	s.bucket.mend()
	rig.Same(s, "the sum afterwards", rig.Need(s.trySum(""))(s), sumTo(len(events)))
}

func TestAViewAndATransformGoOnAfterAnOutage(t *testing.T) {
	withEvicted(t, func(s store, events []rig.Event) {
		s.setCache(100 * smallCache) // so that SQL brings the files back, and is fed nothing
		s.bucket.fail(down)
		s.exec("CREATE MATERIALIZED VIEW totals AS SELECT account, count(*) AS c FROM events GROUP BY account")
		s.exec("CREATE STREAM copied (n BIGINT)")
		s.exec("CREATE TRANSFORM copier INTO copied AS SELECT n FROM events")
		time.Sleep(time.Minute) // on the bubble's clock
		s.Refused(rig.ErrorOf(leat.Select[int](s.Ctx, s.DB, "SELECT count(*) FROM copied")), leat.ErrUnavailable)
		s.bucket.mend()
		time.Sleep(time.Minute)
		const query = "SELECT count(*) FROM copied UNION ALL SELECT sum(c)::BIGINT FROM totals"
		rig.Same(s, "the counts", rig.Need(leat.Select[int](s.Ctx, s.DB, query))(s), []int{len(events), len(events)})
		rig.Same(s, "the problems", s.problems(), nil)
	})
}

func TestASilentBucketHoldsUpNeitherACancellationNorAClose(t *testing.T) {
	withEvicted(t, func(s store, _ []rig.Event) {
		s.bucket.fail(silent)
		began := time.Now()
		ctx, cancel := context.WithTimeout(s.Ctx, time.Second)
		defer cancel()
		s.Refused(s.tryScan(ctx), context.DeadlineExceeded)
		s.Reopen()
		rig.Same(s, "they were quick", time.Since(began) < 3*time.Second, true)
		s.Refused(s.tryScan(s.Ctx), leat.ErrUnavailable, "does not answer")
	})
}

func TestABadFetchIsNotKept(t *testing.T) {
	s := outsideBubble(t)
	events := s.addEvicted()
	path := s.evictedObjects()[0]
	s.flip(path)
	s.Refused(s.tryScan(s.Ctx), leat.ErrCorrupt, "archive's copy")
	s.Refused(rig.ErrorOf(s.trySum("")), leat.ErrCorrupt)
	s.Refused(s.DB.StopArchive(s.Ctx), leat.ErrCorrupt, "keeps its archive")
	s.flip(path)
	rig.Same(s, "the rows once it is mended", s.Scan(), events)
}

func TestTheLastWholeCopyIsNeverEvicted(t *testing.T) {
	withArchive(t, func(s store) {
		events := s.addSegments(2)
		s.sync()
		parquet := rig.Need(filepath.Glob(filepath.Join(s.bucket.dir, "files", "*.parquet")))(s)
		s.flip(parquet[0])
		s.OK(os.Remove(parquet[1]))
		s.setCache(1)
		rig.Same(s, "the bytes on the disk", s.diskBytes(), 0)

		s.bucket.fail(down)
		s.exec("CREATE STREAM other AS SELECT 1 AS n")
		s.OK(s.DB.Seal(s.Ctx, "other"))
		time.Sleep(time.Minute)
		rig.Same(s, "what is not shipped stays", s.diskBytes() > 0, true)
		s.bucket.mend()
		rig.Same(s, "the rows", s.Scan(), events)
	})
}

func TestAStoreThatLeavesItsArchiveKeepsItsRows(t *testing.T) {
	t.Run("off", func(t *testing.T) {
		withEvicted(t, func(s store, events []rig.Event) {
			s.bucket.fail(down)
			s.Refused(s.DB.StopArchive(s.Ctx), leat.ErrUnavailable, "keeps its archive")
			rig.Same(s, "the cache", s.status().Cache, smallCache)
			s.bucket.mend()
			s.OK(s.DB.StopArchive(s.Ctx))
			s.checkWholeWithoutBucket(events)
		})
	})
	t.Run("no cache", func(t *testing.T) {
		withEvicted(t, func(s store, events []rig.Event) {
			s.bucket.fail(down)
			s.OK(s.DB.SetArchive(s.Ctx, leat.Archive{Cache: messages.NoCacheLimit}))
			s.Reopen()
			s.bucket.mend()
			s.sync()
			rig.Same(s, "the origin", s.status().Origin, "")
			s.checkWholeWithoutBucket(events)
		})
	})
	t.Run("another archive", func(t *testing.T) {
		withEvicted(t, func(s store, events []rig.Event) {
			old, next := s.bucket, newService(s.Rig)
			old.fail(down)
			s.OK(s.DB.SetArchive(s.Ctx, leat.Archive{URL: next.url()}))
			s.Refused(s.DB.SyncArchive(s.Ctx), leat.ErrUnavailable)
			s.Reopen()
			rig.Same(s, "the origin", s.status().Origin, old.url())
			old.mend()
			s.sync()
			rig.Same(s, "the origin afterwards", s.status().Origin, "")
			rig.Same(s, "the disk is within the cache", s.diskBytes() <= smallCache, true)
			s.checkWholeWithoutBucket(events)
		})
	})
	t.Run("taken over", func(t *testing.T) {
		withEvicted(t, func(s store, events []rig.Event) {
			next := s.restore()
			s.OK(next.DB.TakeOverArchive(s.Ctx, leat.Archive{URL: s.bucket.url(), Cache: smallCache}))
			next.sync()
			rig.Same(s, "the new owner's origin", next.status().Origin, "")
			rig.Same(s, "its disk is within the cache", next.diskBytes() <= smallCache, true)
			rig.Same(s, "its rows", next.Scan(), events)
			s.Refused(s.DB.SyncArchive(s.Ctx), leat.ErrConflict)
			s.checkWholeWithoutBucket(events)
		})
	})
}

func TestAnIdleStoreThatHasLostItsArchiveEvictsNothing(t *testing.T) {
	s := outsideBubble(t)
	events := s.addSegments(4)
	s.setCache(400_000)
	s.OK(s.restore().DB.TakeOverArchive(s.Ctx, leat.Archive{URL: s.bucket.url()}))
	rig.Same(s, "the sum", rig.Need(s.trySum("WHERE n <= 1000"))(s), sumTo(1000))
	rig.Same(s, "the state", s.status().State, messages.ArchiveFenced)
	s.Refused(s.DB.SyncArchive(s.Ctx), leat.ErrConflict)
	s.checkWholeWithoutBucket(events)
}

func TestALongReadKeepsItsFilesInTheArchive(t *testing.T) {
	withEvicted(t, func(s store, events []rig.Event) {
		s.OK(s.DB.SetArchive(s.Ctx, leat.Archive{Window: time.Second}))
		snapshot := rig.Need(s.DB.Snapshot(s.Ctx))(s)
		evicted := s.evictedObjects()
		s.Recreate()
		time.Sleep(10 * time.Second)
		s.sync()
		rig.Same(s, "the window has moved", time.Since(s.status().Earliest) <= 10*time.Second, true)
		rows := rig.Need(snapshot.Scan(s.Ctx, "events", leat.Columns("account", "n", "note")))(s)
		rig.Same(s, "the snapshot's rows", rig.Need(leat.Collect[rig.Event](rows))(s), events)
		s.OK(snapshot.Close())
		time.Sleep(2 * time.Minute)
		rig.Same(s, "its file is still there", rig.Exists(evicted[0]), false)
	})
}

func TestErasuresAndMergesReadEvictedFiles(t *testing.T) {
	s := outsideBubble(t)
	events := s.addEvicted()
	s.exec("ERASE FROM events WHERE n = 1")
	rig.Same(s, "the rows", s.Scan(), events[1:])
	rig.Same(s, "holders in the store", s.holders(s.Dir, *events[0].Note), nil)
	rig.Same(s, "holders in the bucket", s.holders(s.bucket.dir, *events[0].Note), nil)

	s.setCache(1)
	s.exec("CREATE TABLE stock (id BIGINT PRIMARY KEY, n BIGINT)")
	for i := range 3 {
		s.exec(fmt.Sprintf("INSERT INTO stock VALUES (%d, 0); UPDATE stock SET n = n + 1", i))
		s.OK(s.DB.Seal(s.Ctx, "stock"))
		s.sync()
		rig.Same(s, "the bytes on the disk", s.status().LocalBytes, 0)
		s.Reopen()
	}
	stock := rig.Need(leat.Select[int](s.Ctx, s.DB, "SELECT n FROM stock ORDER BY id"))(s)
	rig.Same(s, "a table", stock, []int{3, 2, 1})
}
