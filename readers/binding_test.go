//go:build cgo

package readers_test

import (
	"archive/zip"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

func TestATransformKeepsItsMeaningWhenItsSourceGainsItsAlias(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := openIn(t, dir, `CREATE STREAM pay (cents INT); INSERT INTO pay VALUES (1500), (300);
		CREATE TRANSFORM t INTO big AS SELECT cents // 100 AS euros FROM pay WHERE euros >= 10;
		ALTER STREAM pay ADD COLUMN euros INT; INSERT INTO pay VALUES (2000, NULL), (100, 99)`)
	expect(t, db, "FROM big", "euros: 15; 20")
	db = reopen(t, db, dir)
	exec(t, db, "INSERT INTO pay VALUES (3000, 1)")
	expect(t, db, "FROM big", "euros: 15; 20; 30")
}

// shop has an order of each customer, and a note on each that no query needs.
const shop = `CREATE TABLE o (id INT PRIMARY KEY, note TEXT, cid INT, n INT);
	CREATE TABLE c (cid INT PRIMARY KEY, status TEXT);
	INSERT INTO o VALUES (1, 'x', 1, 10), (2, 'y', 2, 20); INSERT INTO c VALUES (1, 'gold'), (2, 'new');`

// keepsMeaning checks that a view and a live query of each query are, after a migration of o and
// a write to it, what the query gives in a store that had the write and no migration.
func keepsMeaning(t *testing.T, migration string, queries ...string) {
	const write = "INSERT INTO o (id, cid, n) VALUES (3, 1, 30)"
	dir := t.TempDir()
	db, unmigrated := openIn(t, dir, shop), open(t, shop+write)
	followers := make([]*follower, len(queries))
	for i, query := range queries {
		exec(t, db, fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS %s", i, query))
		followers[i] = follow(t, db, query)
	}
	exec(t, db, migration)
	written := exec(t, db, write)
	for i, f := range followers {
		f.until(func(step messages.Commit) bool { return step.Cursor != "" && !step.Time.Before(written.Time) })
		if err := f.agrees(t.Context(), unmigrated, queries[i]); err != nil {
			t.Errorf("%s: %v", queries[i], err)
		}
	}
	db = reopen(t, db, dir)
	for i, query := range queries {
		exec(t, db, fmt.Sprintf("ALTER MATERIALIZED VIEW v%d RESUME", i))
		want, err := answer(t, unmigrated, "FROM ("+query+") ORDER BY ALL")
		if err != nil {
			t.Fatal(err)
		}
		expect(t, db, fmt.Sprintf("FROM v%d ORDER BY ALL", i), want)
	}
}

func TestAnAddedColumnChangesNoQuery(t *testing.T) {
	t.Parallel()
	keepsMeaning(t, `ALTER TABLE o ADD status TEXT; ALTER TABLE o ADD twice INT; ALTER TABLE o ADD o INT;
		UPDATE o SET twice = 1, o = 2`,
		"SELECT o.*, c.status FROM o JOIN c USING (cid)",
		"SELECT id, status FROM o JOIN c USING (cid)",
		"FROM o NATURAL JOIN c",
		"FROM o",
		"SELECT COLUMNS('.*t.*') FROM o",
		"SELECT o AS whole FROM o",
		"SELECT #6 AS sixth FROM o, c",
		"SELECT n * 2 AS twice FROM o WHERE twice > 20",
		"SELECT DISTINCT n * 2 AS twice FROM o WHERE twice > 20",
		"SELECT cid * 2 AS twice, count(*) AS k FROM o GROUP BY twice",
		"SELECT cid, (SELECT count(*) FROM o WHERE status = 'gold') AS k FROM c",
		"FROM o UNION ALL SELECT cid, status, 0, 0 FROM c",
		"PIVOT o ON cid IN (1, 2) USING sum(n)",
	)
}

func TestDroppingAColumnThatAQueryDoesNotNeedChangesNothing(t *testing.T) {
	t.Parallel()
	keepsMeaning(t, "ALTER TABLE o DROP note; ALTER TABLE o ADD note INT",
		"SELECT id, n FROM o WHERE n + 1 > 11",
		"SELECT * EXCLUDE (note) FROM o",
		"SELECT * EXCLUDE (note) REPLACE (n + 1 AS n) FROM o",
		"SELECT COLUMNS('.*id') FROM o",
		"SELECT #4 AS fourth FROM o",
		"SELECT d FROM o AS renamed(a, b, c, d)",
		"SELECT cid, sum(n) AS note FROM o GROUP BY cid",
		"SELECT n FROM (FROM o) ORDER BY cid, n LIMIT 2",
		"SELECT n FROM (FROM o UNION ALL FROM o) ORDER BY n LIMIT 3",
		"WITH every AS (FROM o) SELECT a.n FROM every a JOIN every b USING (cid)",
		"SELECT status FROM c WHERE EXISTS (FROM o WHERE o.cid = c.cid AND n > 20)",
		"PIVOT o ON cid USING sum(n) GROUP BY id",
	)
}

func TestADroppedColumnNeverResolvesToAnother(t *testing.T) {
	t.Parallel()
	queries := []string{
		"SELECT status FROM o",
		"FROM o",
		"SELECT o AS whole FROM o",
		"SELECT COLUMNS('id|status') FROM o",
		"SELECT #2 AS second FROM o",
		"SELECT id::TEXT AS status FROM o WHERE status > ''",
		"SELECT id::TEXT AS status, count(*) AS k FROM o GROUP BY id, status",
		"SELECT count(status) AS k FROM o",
		"SELECT cid FROM c WHERE EXISTS (FROM o WHERE status = 'gold')",
		"SELECT id FROM o NATURAL JOIN c",
		"SELECT count(*) AS k FROM (SELECT DISTINCT * FROM o)",
		"SELECT o.* EXCLUDE (cid), c.cid FROM o JOIN c USING (cid)",
		"SELECT id, rank() OVER (ORDER BY status) AS r FROM o",
		"SELECT id FROM o ORDER BY status LIMIT 1",
		"PIVOT o ON cid IN (1, 2) USING sum(id)",
	}
	const drop = "ALTER TABLE o DROP status"
	for _, migration := range []string{drop, drop + "; ALTER TABLE o ADD status TEXT"} {
		dir := t.TempDir()
		db := openIn(t, dir, `CREATE TABLE o (id INT PRIMARY KEY, status TEXT, cid INT);
			CREATE TABLE c (cid INT PRIMARY KEY, status TEXT); INSERT INTO c VALUES (1, 'gold')`)
		followers := make([]*follower, len(queries))
		for i, query := range queries {
			exec(t, db, fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS %s", i, query))
			followers[i] = follow(t, db, query)
		}
		exec(t, db, migration)
		for i, f := range followers {
			if err := f.ending(); !errors.Is(err, leat.ErrSchemaChanged) || !strings.Contains(err.Error(), `"status"`) {
				t.Errorf("%s ends with %v", queries[i], err)
			}
		}
		db = reopen(t, db, dir)
		for i := range queries {
			exec(t, db, fmt.Sprintf("ALTER MATERIALIZED VIEW v%d RESUME", i))
			refused(t, db, fmt.Sprint("FROM v", i), leat.ErrStalled, `"status" of "o" was dropped`)
		}
	}
}

func TestADroppedColumnIsMissedWhateverItsType(t *testing.T) {
	t.Parallel()
	for columnType, use := range map[string]string{
		"STRUCT(f INT, g INT)": "z.f > ?",
		"INT[]":                "z[1] > ?",
		"MAP(TEXT, INT)":       "z['k'] > ?",
		"JSON":                 "(z->>'f')::INT > ?",
		"UTINYINT NOT NULL":    "z IS NULL OR z > ?",
	} {
		db := open(t, "CREATE STREAM s (a INT, z "+columnType+")")
		f := follow(t, db, "SELECT DISTINCT a FROM s WHERE "+use, 0)
		exec(t, db, "ALTER STREAM s DROP z")
		if step, err, _ := f.next(); !errors.Is(err, leat.ErrSchemaChanged) {
			t.Errorf("%s of a %s gives %q, %v", use, columnType, step.Marker, err)
		}
	}
}

func TestATransformStallsOnAColumnThatIsDroppedAndAddedAgain(t *testing.T) {
	t.Parallel()
	type line struct {
		Word *string `leat:"word"`
	}
	db := open(t, "CREATE STREAM s (n INT, word TEXT); CREATE TRANSFORM t INTO by_sql AS SELECT word FROM s")
	copied := func(c leat.Change[line]) ([]line, error) { return []line{c.Row}, nil }
	if err := leat.DeclareTransform(t.Context(), db, "f", "s", "by_function", copied); err != nil {
		t.Fatal(err)
	}
	exec(t, db, "FROM by_sql, by_function")
	exec(t, db, "ALTER STREAM s DROP word; ALTER STREAM s ADD word TEXT; INSERT INTO s VALUES (1, 'other')")
	for _, target := range []string{"by_sql", "by_function"} {
		refused(t, db, "FROM "+target, leat.ErrStalled, `"word" of "s" was dropped`)
	}
}

func TestACursorResumesAQueryWithTheColumnsThatItHad(t *testing.T) {
	t.Parallel()
	const query = "SELECT *, cents // ? AS euros FROM pay WHERE euros >= 10"
	dir := t.TempDir()
	db := openIn(t, dir, "CREATE STREAM pay (cents INT, note TEXT); INSERT INTO pay VALUES (1500, 'a')")
	cursor := start(t, db, query, 100).nextCursor()
	exec(t, db, "ALTER STREAM pay ADD euros INT; INSERT INTO pay VALUES (2000, 'b', 0)")
	db = reopen(t, db, dir)
	if f := follow(t, db, query, 100, leat.After(cursor)); !strings.HasSuffix(f.first, "insert 2000 b 20") {
		t.Errorf("resuming gave %q", f.first)
	}
	exec(t, db, "ALTER STREAM pay DROP note; ALTER STREAM pay ADD note TEXT")
	if _, err, _ := start(t, db, query, 100, leat.After(cursor)).next(); !errors.Is(err, leat.ErrSchemaChanged) {
		t.Errorf("resuming after the drop gave %v", err)
	}
}

// The store has a view that lost its row to a migration, and one with a row that never existed.
func TestWhatTheFirstFormatStoredIsBoundToTheColumnsThatItWasMadeWith(t *testing.T) {
	t.Parallel()
	archive, err := zip.OpenReader("testdata/migrated-v1.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	dir := t.TempDir()
	if err := os.CopyFS(dir, archive); err != nil {
		t.Fatal(err)
	}
	db := openIn(t, dir, "")
	expect(t, db, "FROM large", "note euros: a 15")
	expect(t, db, "FROM latest", "level code: ok 200")
	db = reopen(t, db, dir)
	exec(t, db, "INSERT INTO pay VALUES (2000, 'b', 0)")
	for _, name := range []string{"big", "large"} {
		expect(t, db, "FROM "+name+" ORDER BY ALL", "note euros: a 15; b 20")
	}
}
