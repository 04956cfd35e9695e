//go:build cgo

package leat_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/leatdb/leat"
)

// rootPage returns the page at which the last transaction's tree begins.
func rootPage(files map[string][]byte) int {
	const rootAt, transactionAt = 32, 64
	meta, other := files["leat.db"], files["leat.db"][os.Getpagesize():]
	if binary.NativeEndian.Uint64(other[transactionAt:]) > binary.NativeEndian.Uint64(meta[transactionAt:]) {
		meta = other
	}
	return int(binary.NativeEndian.Uint64(meta[rootAt:]))
}

func withoutPage(files map[string][]byte, page int) map[string][]byte {
	files = maps.Clone(files)
	files["leat.db"] = slices.Clone(files["leat.db"])
	clear(files["leat.db"][page*os.Getpagesize():][:os.Getpagesize()])
	return files
}

// spoil changes two bytes after each place where leat.db has some text, which is more than a salvage mends.
func spoil(t *testing.T, files map[string][]byte, text string) {
	parts := bytes.SplitAfter(files["leat.db"], []byte(text))
	if len(parts) < 2 {
		t.Fatalf("leat.db has no %q", text)
	}
	for _, part := range parts[1:] {
		part[0], part[1] = ^part[0], ^part[1]
	}
}

// runOn runs statements on the store in dir, sealing it for the word SEAL, and returns its files.
func runOn(t *testing.T, dir string, statements ...string) map[string][]byte {
	db := or(leat.Open(t.Context(), dir))
	for _, sql := range statements {
		if sql == "SEAL" {
			or(0, db.Seal(t.Context()))
		} else {
			or(db.Exec(t.Context(), sql))
		}
	}
	or(0, db.Close())
	return readStore(dir)
}

func wantTexts(t *testing.T, db *leat.DB, sql string, want ...string) {
	t.Helper()
	if got, err := leat.Select[string](t.Context(), db, sql); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s gives %q (%v), and not %q", sql, got, err, want)
	}
}

func TestSalvageKeepsNoRowThatALostChangeMayHaveEndedAndSparesTheUntouched(t *testing.T) {
	ctx, dir, backup := t.Context(), t.TempDir(), t.TempDir()
	db := or(leat.Open(ctx, dir))
	exec := func(sql string) leat.Cursor { return or(db.Exec(ctx, sql)).Cursor }
	exec(`CREATE TABLE admins (name TEXT PRIMARY KEY); CREATE TABLE towns (name TEXT PRIMARY KEY);
		CREATE STREAM audit (line TEXT)`)
	towns, audit := exec("INSERT INTO towns VALUES ('Leek')"), exec("INSERT INTO audit VALUES ('before')")
	admins := exec("INSERT INTO admins VALUES ('ann'), ('bob')")
	exec(`BEGIN; DELETE FROM admins WHERE name = 'bob'; INSERT INTO admins VALUES ('spoilt row');
		INSERT INTO audit VALUES ('bob is out'); COMMIT`)
	or(db.Backup(ctx, backup))
	or(0, db.Close())
	files := readStore(dir)
	spoil(t, files, "spoilt")

	db, report := salvageFiles(t, files)
	wantTexts(t, db, "SELECT name FROM admins")
	wantTexts(t, db, "SELECT name FROM admins_doubtful ORDER BY 1", "ann", "bob")
	wantTexts(t, db, "SELECT name FROM towns", "Leek")
	wantTexts(t, db, "SELECT line FROM audit ORDER BY _leat_seq", "before", "bob is out")
	if reportCovers(report, "audit", 1, true) || !reportCovers(report, "audit", 2, true) {
		t.Error("the second line of audit, and only that, is half of a transaction")
	}
	if err := errors.Join(resume(t, db, "towns", towns), resume(t, db, "audit", audit)); err != nil {
		t.Errorf("the cursor of a relation that lost nothing gives %v", err)
	}
	if err := resume(t, db, "admins", admins); !errors.Is(err, leat.ErrDiverged) {
		t.Errorf("a cursor across the loss gives %v", err)
	}
	if err := resume(t, db, "admins", or(db.Describe(ctx, "admins")).Cursor); err != nil {
		t.Errorf("the new store's own cursor gives %v", err)
	}
	if _, err := db.Backup(ctx, backup); !errors.Is(err, leat.ErrExists) {
		t.Errorf("a backup over the only copy of the lost rows gives %v", err)
	}
}

func TestSalvageLeavesOutATransformWhoseProgressIsOutOfDate(t *testing.T) {
	const progress = "p\x00\x00\x00\x00\x00\x00\x00\x04"
	dir := t.TempDir()
	stored := func(sql string) (files map[string][]byte, record []byte) {
		db := or(leat.Open(t.Context(), dir))
		or(db.Exec(t.Context(), sql))
		or(leat.Select[int64](t.Context(), db, "SELECT count(*) FROM copies")) // which waits for the transform
		or(0, db.Close())
		files = readStore(dir)
		for _, after := range bytes.Split(files["leat.db"], []byte(progress))[1:] {
			var value json.RawMessage
			if json.NewDecoder(bytes.NewReader(after)).Decode(&value) != nil {
				continue
			}
			// Free pages have earlier ones, which are shorter or have lower numbers.
			found := after[:len(value)+8]
			if cmp.Or(cmp.Compare(len(found), len(record)), bytes.Compare(found, record)) > 0 {
				record = found
			}
		}
		return files, record
	}
	_, old := stored(`CREATE STREAM s (k TEXT); CREATE STREAM copies (k TEXT);
		CREATE TRANSFORM copier INTO copies AS SELECT k FROM s;
		CREATE STREAM other (k TEXT); INSERT INTO other VALUES ('spoilt row'); INSERT INTO s VALUES ('a')`)
	files, last := stored("INSERT INTO s VALUES ('b')")
	if len(old) != len(last) || bytes.Equal(old, last) {
		t.Fatalf("%q cannot take the place of %q", old, last)
	}
	files["leat.db"] = bytes.ReplaceAll(files["leat.db"], last, old)
	spoil(t, files, "spoilt")
	db, report := salvageFiles(t, files)
	wantTexts(t, db, "SELECT k FROM copies ORDER BY 1", "a", "b")
	if !reportHas(report, "copier", "left out") {
		t.Error("the transform is not listed")
	}
}

func TestSalvageFindsTheLeavesOfABackupThatHasLostItsOnlyRoot(t *testing.T) {
	ctx, dir, backup := t.Context(), t.TempDir(), t.TempDir()
	runOn(t, dir, "CREATE STREAM a (n BIGINT) KEY (n); INSERT INTO a SELECT * FROM range(1000)",
		"INSERT INTO a SELECT * FROM range(200)")
	db := or(leat.Open(ctx, dir))
	or(db.Backup(ctx, backup))
	or(0, db.Close())
	files := readStore(backup)
	db, _ = salvageFiles(t, withoutPage(files, rootPage(files)))
	wantTexts(t, db, "SELECT count(*)::TEXT FROM a", "1200")
}

func TestSalvageJoinsTheSegmentsOfAMigratedStream(t *testing.T) {
	files := runOn(t, t.TempDir(),
		"CREATE STREAM s (old TEXT, gone TEXT, n INTEGER); INSERT INTO s VALUES ('a', 'x', 1)",
		"ALTER STREAM s RENAME COLUMN old TO k; ALTER STREAM s DROP COLUMN gone; INSERT INTO s VALUES ('b', 2)",
		"ALTER STREAM s ADD COLUMN gone TEXT; ALTER STREAM s ALTER COLUMN n TYPE BIGINT",
		"INSERT INTO s VALUES ('c', 3000000000, 'new')", "SEAL")
	delete(files, "leat.db")
	db, report := salvageFiles(t, files)
	wantTexts(t, db, "SELECT concat_ws(' ', _leat_seq, k, n, gone) FROM s ORDER BY 1",
		"1 a 1", "2 b 2", "3 c 3000000000 new")
	if reportCovers(report, "s", 3, false) || !reportHas(report, "s", `"gone" was added after row 2`) {
		t.Error("the report is wrong")
	}
}

func TestSalvageBringsNoErasedRowBackWithALostCatalogEntry(t *testing.T) {
	const entry, erasure = `{"name":"people","kind":"stream","versions`, "h\x00\x00\x00\x00\x00\x00\x00\x02"
	for name, c := range map[string]struct {
		migration string
		spoilt    []string
		want      []string
	}{
		"the entry":                {"SEAL", []string{entry}, []string{"after", "other"}},
		"a migrated one":           {"ALTER STREAM people ADD COLUMN n INTEGER", []string{entry}, []string{"other"}},
		"and the erasure's record": {"SEAL", []string{entry, erasure}, []string{"after"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			before := runOn(t, dir, "CREATE STREAM people (who TEXT); INSERT INTO people VALUES ('secret'), ('other')",
				"SEAL", c.migration)
			files := runOn(t, dir, "ERASE FROM people WHERE who = 'secret'",
				"INSERT INTO people (who) VALUES ('after')")
			before["leat.db"] = files["leat.db"] // so the segment is as it was before the erasure got to it
			for _, text := range c.spoilt {
				spoil(t, before, text)
			}
			db, _ := salvageFiles(t, before)
			wantTexts(t, db, "SELECT who FROM people ORDER BY 1", c.want...)
		})
	}
}

func TestSalvageTakesATrimFromAnOldCopyOfALostCatalogEntry(t *testing.T) {
	files := runOn(t, t.TempDir(), "CREATE STREAM s (k TEXT); INSERT INTO s VALUES ('old')",
		"INSERT INTO s VALUES ('b'), ('c'), ('d')", "SEAL", "ALTER STREAM s TRIM BEFORE 2", "ALTER STREAM s RETIRE")
	spoil(t, files, `"retired":`)
	db, report := salvageFiles(t, files)
	wantTexts(t, db, "SELECT k FROM s ORDER BY 1", "b", "c", "d")
	if !slices.ContainsFunc(report.Damage, func(d leat.Damage) bool { return strings.Contains(d.Problem, "entry") }) {
		t.Error("the entry was not lost")
	}
}

func TestSalvageBuildsAgainAViewThatHasLostAChange(t *testing.T) {
	dir := t.TempDir()
	db := or(leat.Open(t.Context(), dir))
	or(db.Exec(t.Context(), `CREATE STREAM s (k TEXT);
		CREATE MATERIALIZED VIEW loud AS SELECT upper(k) AS k, count(*) AS n FROM s GROUP BY 1`))
	for _, k := range []string{"first", "spoilt row", "last"} {
		or(db.Exec(t.Context(), "INSERT INTO s VALUES (?)", k))
		wantTexts(t, db, "SELECT n::TEXT FROM loud WHERE k = upper('"+k+"')", "1") // which waits for the view
	}
	or(0, db.Close())
	files := readStore(dir)
	spoil(t, files, "SPOILT")
	db, report := salvageFiles(t, files)
	wantTexts(t, db, "SELECT k FROM loud ORDER BY 1", "FIRST", "LAST", "SPOILT ROW")
	if !reportHas(report, "loud", "built again") {
		t.Error("the view is not listed")
	}
}

func TestSalvageSetsApartTheRowsOfAViewThatLosesTheEffectOfTrimmedOnes(t *testing.T) {
	for name, spoilt := range map[string]string{
		"a row of its source":        "spoilt",
		"its source's catalog entry": `{"name":"visits","kind":"stream","versions`,
	} {
		t.Run(name, func(t *testing.T) {
			files := runOn(t, t.TempDir(), `CREATE STREAM visits (who TEXT);
				CREATE MATERIALIZED VIEW visited WITH (keep_trimmed = true) AS SELECT count(*) AS n FROM visits;
				INSERT INTO visits VALUES ('a'), ('b')`, "INSERT INTO visits VALUES ('c')",
				"ALTER STREAM visits TRIM BEFORE 3", "SEAL", "INSERT INTO visits VALUES ('spoilt row')",
				"CREATE TABLE waited AS FROM visited")
			spoil(t, files, spoilt)
			db, report := salvageFiles(t, files)
			if !reportHas(report, "visited", "loses the effect") {
				t.Error("the loss is not listed")
			}
			wantTexts(t, db, "SELECT n::TEXT FROM visited_doubtful", "4")
		})
	}
}

func TestSalvageSaysWhichRowsAreLostAndWhichOnlyMayBe(t *testing.T) {
	files := runOn(t, t.TempDir(), "CREATE STREAM s (k TEXT); INSERT INTO s VALUES ('a')",
		"INSERT INTO s VALUES ('spoilt row')", "INSERT INTO s VALUES ('c')", "INSERT INTO s VALUES ('spoilt too')")
	spoil(t, files, "spoilt")
	_, report := salvageFiles(t, files)
	for _, want := range []string{
		`leat.db, in "s" at sequence number 2: lost (committed between `,
		`leat.db, in "s" from sequence number 5: there may have been rows, which would be lost (committed at `,
	} {
		begins := func(d leat.Damage) bool { return strings.HasPrefix(d.String(), want) }
		if !slices.ContainsFunc(report.Damage, begins) {
			t.Errorf("no line begins with %q", want)
		}
	}
}

func TestSalvageDoesNotTellACursorThatItsLostRelationWasDropped(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	runOn(t, dir, "CREATE STREAM s (k TEXT); ALTER STREAM s ADD COLUMN n INTEGER; INSERT INTO s VALUES ('a', 1)",
		"SEAL")
	db := or(leat.Open(ctx, dir))
	cursor := or(db.Describe(ctx, "s")).Cursor
	or(0, db.Close())
	files := readStore(dir)
	spoil(t, files, `{"name":"s","kind":"stream","versions`)
	db, _ = salvageFiles(t, files)
	if err := resume(t, db, "s", cursor); !errors.Is(err, leat.ErrDiverged) {
		t.Errorf("a cursor from before the salvage gives %v", err)
	}
	cursor = or(db.Describe(ctx, "s")).Cursor
	or(db.Exec(ctx, "DROP STREAM s; CREATE STREAM s (k TEXT)"))
	if err := resume(t, db, "s", cursor); !errors.Is(err, leat.ErrDropped) {
		t.Errorf("a cursor from before a real drop gives %v", err)
	}
}
