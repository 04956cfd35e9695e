package main

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/journal/archive/bucket"
	_ "github.com/leatdb/leat/journal/archive/s3"
)

// withS3 returns a case that needs the service on loopback which .ci/with-s3 starts. It gives the client that
// service's keys and endpoint, in place of any that the environment has.
func withS3(run func(*bench)) func(*bench) {
	return func(b *bench) {
		endpoint := os.Getenv("LEAT_TEST_S3")
		if endpoint == "" {
			b.note("%s is skipped: LEAT_TEST_S3 is not set, so run it under .ci/with-s3", b.name)
			return
		}
		for _, variable := range os.Environ() {
			if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
				check(os.Unsetenv(name))
			}
		}
		absent := filepath.Join(b.tempDir(), "absent")
		for name, value := range map[string]string{
			"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": "us-east-1",
			"AWS_ACCESS_KEY_ID": "leat-test-key", "AWS_SECRET_ACCESS_KEY": "leat-test-secret",
			"AWS_CONFIG_FILE": absent, "AWS_SHARED_CREDENTIALS_FILE": absent,
			"AWS_EC2_METADATA_DISABLED": "true", "AWS_EC2_METADATA_SERVICE_ENDPOINT": endpoint + "/metadata",
		} {
			check(os.Setenv(name, value))
		}
		run(b)
	}
}

// prefix returns a new place for an archive, which is emptied at the end of the case.
func (b *bench) prefix() string {
	url := "s3://leat-test/bench-" + strings.ToLower(rand.Text())
	b.cleanup(func() {
		objects := must(bucket.Open(url))
		for object, err := range objects.List(b.ctx, "") {
			if err != nil || objects.Delete(b.ctx, object.Key) != nil {
				return
			}
		}
	})
	return url
}

func (b *bench) archived(dir string) *leat.DB {
	url := b.prefix()
	db := b.openAt(dir)
	check(db.SetArchive(b.ctx, leat.Archive{URL: url}))
	return db
}

// appendArchived ends each turn with a sync, so that no shipping is left for the other side's turn. What that
// takes is noted: if it grows with the turn, the archive is not keeping up.
func appendArchived(w workload, turn time.Duration) func(*bench) {
	return withS3(func(b *bench) {
		on, off := b.leat(b.archived(b.tempDir()), 1), b.leat(b.open(), 1)
		var longestSync time.Duration
		writing := func(name string, l *leatLog) side {
			timed := w.lasting(l, turn)
			return side{name, func() float64 {
				figure := timed.turn()
				began := time.Now()
				l.renew()
				if l == on {
					check(l.db.SyncArchive(b.ctx))
					longestSync = max(longestSync, time.Since(began))
				}
				return figure
			}}
		}
		b.compare(rowsPerSecond, 5, writing("leat", on), writing("no-archive", off))
		b.note("the longest sync after a turn took %v", longestSync.Round(time.Millisecond))
	})
}

// sealedHistory writes and seals so many rows, in sessions that are spread over all of them.
func (b *bench) sealedHistory(db *leat.DB, rows int) *leatLog {
	l := b.leat(db, 1)
	sessionLog{rows, true}.each(func(rows []row) { l.append(0, rows) })
	check(db.Seal(b.ctx))
	check(db.SyncArchive(b.ctx))
	return l
}

// coldReplay gives each turn a store that has just been opened. One has evicted nine tenths of its history. Another is
// restored within its time, and so copies its history to the disk while it is replayed.
func coldReplay(b *bench) {
	rows, dir, whole := b.rows/2, b.tempDir(), b.tempDir()
	db := b.sealedHistory(b.archived(dir), rows).db
	url := must(db.Status(b.ctx)).Archive.URL
	must(db.Backup(b.ctx, whole))
	check(db.SetArchive(b.ctx, leat.Archive{URL: url, Cache: sizeOf(filepath.Join(dir, "segments")) / 10}))
	check(db.SyncArchive(b.ctx))
	check(db.Close())
	replaying := func(name string, prepare func(*bench) string) side {
		return side{name, func() float64 {
			own := &bench{ctx: b.ctx, options: b.options}
			defer own.release()
			began := time.Now()
			own.replayOnce(own.leat(own.openAt(prepare(own)), 1), rows)
			return float64(rows) / time.Since(began).Seconds()
		}}
	}
	restored := replaying("leat", func(own *bench) string {
		dir := own.tempDir()
		check(leat.Restore(b.ctx, url, dir, leat.CopyUpTo(0)))
		return dir
	})
	local := replaying("local", func(*bench) string { return whole })
	b.compare(rowsPerSecond, 3, replaying("leat", func(*bench) string { return dir }), local)
	b.compare(rowsPerSecond, 3, restored, local)
}

// scanBeyondCache looks at the size of the local files every few milliseconds, while SQL reads every row.
func scanBeyondCache(b *bench) {
	dir := b.tempDir()
	db := b.sealedHistory(b.archived(dir), b.rows).db
	segments := filepath.Join(dir, "segments")
	cache := sizeOf(segments) / 10
	scan := func() float64 {
		const query = "SELECT count(*) AS n, sum(line)::BIGINT AS lines, max(body) AS body FROM rows"
		type totals struct {
			N, Lines int64
			Body     string
		}
		began := time.Now()
		got := must(leat.Select[totals](b.ctx, db, query))[0]
		expect("the rows", int(got.N), b.rows)
		expect("the sum of the lines", int(got.Lines), b.rows*(sessionLines-1)/2)
		return float64(time.Since(began).Microseconds()) / 1000
	}
	scan()
	local := scan()

	check(db.SetArchive(b.ctx, leat.Archive{Cache: cache}))
	check(db.SyncArchive(b.ctx))
	var peak int64
	var cached float64
	scanned := make(chan error, 1)
	go func() { scanned <- attempt(func() { cached = scan() }) }()
	for len(scanned) == 0 {
		peak = max(peak, sizeOf(segments))
		time.Sleep(2 * time.Millisecond)
	}
	check(<-scanned)
	b.against(milliseconds, "local", cached, local)
	if peak == 0 {
		b.note("the scan put no file on the disk, whose cache is %d bytes", cache)
		return
	}
	b.against(unit{"MB at the peak", true}, "the-cache", float64(peak)/1e6, float64(cache)/1e6)
}

// sizeOf returns that of the files under a directory, any of which may go meanwhile.
func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
		if entry == nil || entry.IsDir() {
			return nil
		}
		if info, _ := entry.Info(); info != nil {
			size += info.Size()
		}
		return nil
	})
	return size
}
