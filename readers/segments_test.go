//go:build cgo

package readers_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/leatdb/leat"
)

// bulkRows are nine rows that together are large enough to go straight to a file.
const bulkRows = "repeat('x', 1000000) FROM range(9) r(i)"

func segmentFiles(t *testing.T, dir string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "segments", "*.parquet"))
	if len(files) == 0 {
		t.Fatalf("there are no segments: %v", err)
	}
	return files
}

func TestSQLGivesWhatAScanDoesWhereverRowsAre(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (file_row_number INTEGER NOT NULL, filename TEXT, file_index BIGINT, pad TEXT)
		IDENTITY (file_row_number)`)
	const bulk = "INSERT INTO s SELECT 100 + i, i, 7, " + bulkRows
	const small = "INSERT INTO s (file_row_number, filename) VALUES (50, '1'), (51, '2')"
	for _, step := range []string{
		small, small, "seal", bulk, bulk, small, bulk, small, "ALTER STREAM s TRIM BEFORE 3", "seal",
		"ALTER STREAM s DROP COLUMN filename", "ALTER STREAM s ADD COLUMN filename TEXT", small, "seal", small,
		"ALTER STREAM s TRIM BEFORE 25", "ALTER STREAM s TRIM BEFORE 40", small,
	} {
		if step == "seal" {
			seal(t, db)
		} else {
			exec(t, db, step)
		}
		if step == "ALTER STREAM s DROP COLUMN filename" {
			continue
		}
		for _, columns := range [][]string{
			{"file_row_number", "filename", "file_index", "_leat_id"},
			{"_leat_seq", "_leat_commit", "_leat_ts", "file_row_number"},
		} {
			rows, err := db.Scan(t.Context(), "s", leat.Columns(columns...))
			if err != nil {
				t.Fatal(err)
			}
			want, err := render(rows.Batches())
			if err != nil {
				t.Fatal(err)
			}
			expect(t, db, "SELECT "+strings.Join(columns, ", ")+" FROM s", strings.Join(columns, " ")+": "+want)
		}
	}
}

func TestAStoresDirectoryMayHaveAnyName(t *testing.T) {
	t.Parallel()
	names := []string{"it's", "x=1", "a[1]", "{a,b} $1 %s é"}
	if runtime.GOOS == "linux" {
		names = append(names, "a*", "a?", `a\b`, `a\[1]`, "a\xff")
	}
	for _, name := range names {
		parent := t.TempDir()
		db := openIn(t, filepath.Join(parent, name), twoStreams)
		seal(t, db)
		// The copy has the same files, in a directory that the name matches as a pattern.
		if _, err := db.Backup(t.Context(), filepath.Join(parent, "a1")); err != nil {
			t.Fatal(err)
		}
		expect(t, db, "SELECT _leat_seq, * FROM plain", "_leat_seq x: 1 7")
	}
}

func TestSQLCannotNameASegment(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := openIn(t, dir, twoStreams)
	seal(t, db)
	files := segmentFiles(t, dir)
	for _, sql := range []string{
		"FROM read_parquet('%s')", "FROM parquet_metadata('%s')", "COPY a TO '%s.parquet'",
		"FROM a AT (VERSION => (SELECT count(*) FROM read_blob('%s')))",
	} {
		refused(t, db, fmt.Sprintf(sql, files[0]), leat.ErrInvalid, "not allowed")
	}
	for _, sql := range []string{
		"FROM '%s'", `WITH "%s" AS (SELECT 1) FROM recurring."%[1]s"`, `WITH "%s" AS (FROM "%[1]s") FROM "%[1]s"`,
	} {
		refused(t, db, fmt.Sprintf(sql, files[0]), leat.ErrNotFound, "no relation")
	}
	if after := segmentFiles(t, dir); len(after) != len(files) {
		t.Errorf("the segments were %v, and are %v", files, after)
	}
}

func TestADamagedSegmentIsCorrupt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := openIn(t, dir, `CREATE STREAM s (word TEXT); CREATE STREAM other (n INTEGER);
		INSERT INTO s VALUES ('stored')`)
	seal(t, db)
	expect(t, db, "FROM s", "word: stored")
	file := segmentFiles(t, dir)[0]
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for _, damaged := range [][]byte{
		bytes.ReplaceAll(data, []byte("stored"), []byte("stowed")), data[:len(data)/2], nil,
	} {
		if err := os.Remove(file); err != nil {
			t.Fatal(err)
		}
		if damaged != nil {
			if err := os.WriteFile(file, damaged, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		refused(t, db, "FROM s", leat.ErrCorrupt, filepath.Base(file))
		expect(t, db, "FROM other", "n: ")
	}
}

func TestAnInsertMayExceedTheCommitLimit(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (n BIGINT, pad TEXT)", leat.WithLimits(leat.Limits{Row: 1 << 20, Commit: 1 << 20}))
	exec(t, db, "INSERT INTO s SELECT i, repeat('x', 100) FROM range(30000) r(i)")
	exec(t, db, "INSERT INTO s SELECT i, "+bulkRows)
	refused(t, db, "INSERT INTO s SELECT if(i < 199999, '1', 'bad'), repeat('x', 100) FROM range(200000) r(i)",
		leat.ErrInvalid, "bad")
	expect(t, db, "SELECT _leat_commit AS last, count(*) AS n FROM s GROUP BY 1 ORDER BY 1",
		"last n: 30000 30000; 30009 9")
}
