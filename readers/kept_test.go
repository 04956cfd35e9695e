//go:build cgo

package readers_test

import (
	"strings"
	"testing"

	"github.com/leatdb/leat"
)

const (
	keptQuery = "SELECT g, sum(n::INT) AS total FROM s WHERE m > 0 GROUP BY g"
	keptStore = `CREATE STREAM s (g TEXT, n TEXT, m INT, other INT);
		INSERT INTO s VALUES ('a', '1', 1, 0), ('b', '2', 1, 0);
		CREATE MATERIALIZED VIEW v WITH (keep_trimmed = true) AS ` + keptQuery
	keptTotals = "SELECT string_agg(g || total, ' ' ORDER BY g) AS totals FROM v"
)

func TestAViewOutlivesTrimsMigrationsAndRestarts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := openIn(t, dir, keptStore)
	exec(t, db, `CREATE MATERIALIZED VIEW big AS SELECT g FROM s WHERE m > 0 WITH (keep_trimmed = true);
		CREATE MATERIALIZED VIEW rare WITH (keep_trimmed) AS SELECT g, count(*) AS c FROM s WHERE m > 5 GROUP BY g;
		TRUNCATE s`)
	expect(t, db, keptTotals, "totals: a1 b2")
	exec(t, db, `ALTER STREAM s RENAME COLUMN n TO text; ALTER STREAM s ALTER COLUMN other TYPE BIGINT;
		ALTER STREAM s DROP COLUMN other; INSERT INTO s VALUES ('a', '10', 1); TRUNCATE s;
		ALTER MATERIALIZED VIEW v RESUME`)
	seal(t, db)
	db = reopen(t, db, dir)
	exec(t, db, "INSERT INTO s VALUES ('b', '20', 9)")
	expect(t, db, keptTotals, "totals: a11 b22")
	expect(t, db, "SELECT count(*) AS n FROM big", "n: 4")
	expect(t, db, "SELECT c FROM rare", "c: 1")

	for _, change := range []string{"DROP COLUMN text", "ALTER COLUMN m TYPE BIGINT"} {
		execRefused(t, db, "ALTER STREAM s "+change, leat.ErrInvalid, "keep_trimmed")
	}
	for _, options := range []string{"", "WITH (keep_trimmed)"} {
		replace := "CREATE OR REPLACE MATERIALIZED VIEW v " + options + " AS SELECT g FROM s"
		execRefused(t, db, replace, leat.ErrInvalid, "trimmed")
	}
	exec(t, db, "CREATE OR REPLACE MATERIALIZED VIEW v WITH (keep_trimmed) AS "+keptQuery)
	expect(t, db, keptTotals, "totals: a11 b22")
}

func TestAKeptViewStallsAtABadValueAndGoesOnOnceThatIsTrimmed(t *testing.T) {
	t.Parallel()
	db := open(t, keptStore)
	exec(t, db, "TRUNCATE s; INSERT INTO s VALUES ('a', 'x', 1, 0); INSERT INTO s VALUES ('a', '4', 1, 0)")
	refused(t, db, keptTotals, leat.ErrStalled, "'x'")
	exec(t, db, "ALTER MATERIALIZED VIEW v RESUME")
	refused(t, db, keptTotals, leat.ErrStalled, "'x'")
	execRefused(t, db, "TRUNCATE s", leat.ErrConflict, `"v" has yet to read "s" from 3`)
	exec(t, db, "ALTER STREAM s TRIM BEFORE 4 FORCE; ALTER MATERIALIZED VIEW v RESUME")
	expect(t, db, keptTotals, "totals: a5 b2")
}

func TestAViewCanBeReplacedByOneThatKeepsTrimmedRows(t *testing.T) {
	t.Parallel()
	db := open(t, strings.Replace(keptStore, "true", "false", 1))
	exec(t, db, "CREATE OR REPLACE MATERIALIZED VIEW v WITH (keep_trimmed) AS "+keptQuery)
	exec(t, db, "TRUNCATE s; INSERT INTO s VALUES ('a', '4', 1, 0)")
	expect(t, db, keptTotals, "totals: a5 b2")
}

func TestKeepTrimmedIsRefusedWhereItCannotHold(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (n INT); CREATE TABLE t (n INT PRIMARY KEY)")
	for query, phrase := range map[string]string{
		"SELECT median(n) AS m FROM s": "run again", "SELECT s.n FROM s, t": "run again", "SELECT 1 AS n": "run again",
		"SELECT count(*) AS c FROM t": "of a stream",
	} {
		execRefused(t, db, "CREATE MATERIALIZED VIEW v WITH (keep_trimmed) AS "+query, leat.ErrInvalid, phrase)
	}
	execRefused(t, db, "CREATE VIEW v WITH (keep_trimmed) AS FROM s", leat.ErrInvalid, "materialized")
	execRefused(t, db, "CREATE MATERIALIZED VIEW v WITH (keep) AS FROM s", leat.ErrInvalid, "keep_trimmed")
}

func TestRetentionAndHoldsAreShownAsTheyWereMade(t *testing.T) {
	t.Parallel()
	db := open(t, keptStore+`; CREATE SUBSCRIPTION idle ON s WITH (holds_history = false);
		ALTER STREAM s SET RETENTION INTERVAL 7 DAYS SIZE '2 KiB'; ALTER MATERIALIZED VIEW v SET RETENTION SIZE 3 MB`)
	script := shownScript(t, db, "s", "v", "idle")
	for _, part := range []string{
		"INTERVAL 7 DAYS SIZE '2048 bytes'", "RETENTION SIZE '3000000 bytes'", "(keep_trimmed = true)",
		"(holds_history = false)",
	} {
		if !strings.Contains(script, part) {
			t.Errorf("%q is not in %s", part, script)
		}
	}
	recreated(t, db, []string{"s", "v", "idle"})
	for _, size := range []string{"", "0", "'1.5 GB'", "'1 parsec'", "'9999999 TB'", "1 GB INTERVAL 1 DAY"} {
		execRefused(t, db, "ALTER STREAM s SET RETENTION SIZE "+size, leat.ErrInvalid, "a size is")
	}
}
