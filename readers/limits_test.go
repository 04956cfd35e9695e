//go:build cgo

package readers_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

const endless = "FROM range(1000000000000000) r(i)"

// This test and the next are not parallel, so that their statements are running when the deadlines pass.
func TestCancellationStopsAStatement(t *testing.T) {
	db := open(t, twoStreams)
	for _, sql := range []string{
		"SELECT sum(hash(i)) " + endless,
		"WITH RECURSIVE r (n) AS (SELECT 1::BIGINT UNION ALL SELECT n + 1 FROM r) SELECT max(n) FROM r",
		"INSERT INTO plain SELECT max(levenshtein(repeat('a', 300), lpad(i::TEXT, 300, 'b'))) " + endless,
		"INSERT INTO plain SELECT max(hash(i)) % 7 " + endless,
		"INSERT INTO plain SELECT 1 " + endless + " WHERE hash(i) % 1000 = 0",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		if _, err := db.Exec(ctx, sql); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v, want the deadline's error", sql, err)
		}
		cancel()
		expect(t, db, "FROM plain", "x: 7")
	}
}

// The deadline passes while DuckDB is inside the function, so the drop and the close meet a query that still runs.
func TestAStoreOutlivesAStatementThatCannotBeInterrupted(t *testing.T) {
	db := open(t, twoStreams)
	expect(t, db, "FROM plain", "x: 7")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	const slow = "INSERT INTO plain SELECT levenshtein(repeat('a', 20000 + x), repeat('b', 20000)) FROM plain"
	_, err := db.Exec(ctx, slow)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the deadline's error", err)
	}
	expect(t, db, "FROM plain", "x: 7")
	exec(t, db, "DROP STREAM plain")
	expect(t, db, "SELECT count(*) AS n FROM a", "n: 3")
}

func TestAnUnreadResultHoldsNothingUp(t *testing.T) {
	t.Parallel()
	db := open(t, twoStreams)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cancelled, err := db.Query(ctx, "SELECT (FROM plain), i "+endless)
	if err != nil {
		t.Fatal(err)
	}
	abandoned, err := db.Query(t.Context(), "SELECT (FROM plain), i "+endless)
	if err != nil {
		t.Fatal(err)
	}
	exec(t, db, "INSERT INTO plain VALUES (8)")
	expect(t, db, "FROM plain", "x: 7; 8")
	cancel()
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	for rows, want := range map[*leat.Rows]error{cancelled: context.Canceled, abandoned: leat.ErrClosed} {
		for rows.Next() {
			continue
		}
		if !errors.Is(rows.Err(), want) {
			t.Errorf("got %v, want %v", rows.Err(), want)
		}
	}
}

func TestAnErrorPartWayIsNotAShortAnswer(t *testing.T) {
	t.Parallel()
	refused(t, open(t, ""), "SELECT if(i = 999999, error('late'), i) FROM range(1000000) r(i)", leat.ErrInvalid, "late")
}

func TestPastTheMemoryLimitSQLSpillsOrIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := openIn(t, dir, "CREATE STREAM s (n BIGINT, body TEXT)", leat.WithLimits(leat.Limits{SQLMemory: 32 << 20}))
	for range 8 { // each is too small to go straight to a file
		exec(t, db, "INSERT INTO s SELECT i, repeat(md5(i::TEXT), 32) FROM range(4500) r(i)")
	}
	refused(t, db, "SELECT len(list(i)) "+endless, leat.ErrTooLarge, "memory limit")
	exec(t, db, "INSERT INTO s VALUES (0, 'x')")
	expect(t, db, "SELECT sum(length(body)) AS bytes FROM s", "bytes: 36864001")
	spill := filepath.Join(dir, "leat.spill")
	if spilledBytes(dir) == 0 {
		t.Error("nothing was spilled")
	}
	expectPrivate(t, spill)
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(spill); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the spilled files outlast the store: %v", err)
	}
}

// spilledBytes goes by size, since DuckDB keeps an empty file in the folder for as long as it runs.
func spilledBytes(dir string) (bytes int64) {
	names, _ := filepath.Glob(filepath.Join(dir, "leat.spill", "*")) // the pattern is valid
	for _, name := range names {
		if file, err := os.Stat(name); err == nil {
			bytes += file.Size()
		}
	}
	return bytes
}

// expectPrivate checks that a folder, and on Linux each file in it, is for its owner alone.
func expectPrivate(t *testing.T, dir string) {
	t.Helper()
	err := filepath.Walk(dir, func(path string, info os.FileInfo, err error) error {
		if err != nil {
			return err
		}
		checked := runtime.GOOS == "linux" || info.IsDir() && runtime.GOOS != "windows"
		if checked && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestAStreamOfLongValuesNeedNotFitInMemory(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (n INTEGER, body TEXT)", leat.WithLimits(leat.Limits{SQLMemory: 32 << 20}))
	type row struct {
		N    int32
		Body string
	}
	rows, body := make([]row, 100), strings.Repeat("x", 500_000)
	for i := range rows {
		rows[i] = row{int32(i), body}
	}
	if _, err := db.Append(t.Context(), "s", messages.Structs(rows)); err != nil {
		t.Fatal(err)
	}
	expect(t, db, "SELECT count(*) AS rows, sum(n) AS total FROM s", "rows total: 100 4950")
	expect(t, db, "SELECT length(body) AS bytes FROM s WHERE n = 77", "bytes: 500000")
}

// The copies of these streams do not fit in the cache together, so each query evicts another's.
func TestQueriesAreRightWhileCopiesAreEvicted(t *testing.T) {
	t.Parallel()
	db := open(t, "", leat.WithLimits(leat.Limits{SQLMemory: 32 << 20}))
	const streams = 4
	for i := range streams {
		exec(t, db, fmt.Sprintf(`CREATE STREAM s%d (body TEXT);
			INSERT INTO s%[1]d SELECT repeat('%[1]d', 1000) FROM range(6000)`, i))
	}
	var readers sync.WaitGroup
	for reader := range 2 {
		readers.Go(func() {
			for turn := range 2 * streams {
				i := (turn + reader) % streams
				expect(t, db, fmt.Sprintf("SELECT count(*) AS n FROM s%d WHERE body = repeat('%[1]d', 1000)", i),
					"n: 6000")
			}
		})
	}
	readers.Wait()
}

func TestOversizedQueriesAreRefused(t *testing.T) {
	t.Parallel()
	db := open(t, "")
	refused(t, db, "SELECT '"+strings.Repeat("x", 16<<20)+"'", leat.ErrTooLarge, "limit")
	for _, depth := range []int{900, 5000} { // past the limit of DuckDB's binder, and of its parser
		refused(t, db, "SELECT 1"+strings.Repeat("+1", depth), leat.ErrTooLarge, "nests too deeply")
	}
	refused(t, db, "SELECT "+strings.Repeat("[", 40)+"1"+strings.Repeat("]", 40)+" AS deep", leat.ErrTooLarge, "32")
}
