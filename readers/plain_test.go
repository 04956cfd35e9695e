//go:build cgo

package readers_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

const annsOrders = orders + `;
	CREATE VIEW anns (n, amount) AS SELECT id, total FROM orders WHERE customer = 'ann'`

func execRefused(t *testing.T, db *leat.DB, sql string, code messages.Code, phrase string) {
	t.Helper()
	if _, err := db.Exec(t.Context(), sql); !errors.Is(err, code) || !strings.Contains(err.Error(), phrase) {
		t.Errorf("%s\n got %v\nwant %s with %q", sql, err, code, phrase)
	}
}

func execAll(t *testing.T, db *leat.DB, script string) {
	t.Helper()
	for sql := range strings.SplitSeq(script, ";") {
		exec(t, db, sql)
	}
}

func TestAPlainViewIsReadWhereverARelationIs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := openIn(t, dir, annsOrders+`;
		CREATE VIEW counted AS SELECT count(*), (SELECT max(n) FROM anns), 1 AS a, 2 AS a FROM anns;
		CREATE VIEW constant AS VALUES (1, 'x');
		CREATE TABLE copied (n BIGINT PRIMARY KEY, amount DECIMAL(12,2));
		INSERT INTO copied SELECT * FROM anns;
		UPDATE copied SET amount = anns.n FROM anns WHERE anns.n = copied.n;
		DELETE FROM copied WHERE n IN (SELECT max(n) FROM anns)`)
	db = reopen(t, db, dir)
	expect(t, db, "FROM anns ORDER BY n", "n amount: 1 10.00; 3 NULL")
	expect(t, db, "SELECT a.x, a FROM ANNS a(x) WHERE x = ?", `x a: 3 {"x":3,"amount":null}`, 3)
	expect(t, db, "FROM counted", "count_star() (SELECT max(n) FROM anns) a a_1: 2 3 1 2")
	expect(t, db, "SELECT (SELECT min(n) FROM anns)", "(SELECT min(n) FROM anns): 1")
	expect(t, db, "FROM constant", "col0 col1: 1 x")
	expect(t, db, "FROM copied", "n amount: 1 1.00")
	expect(t, db, "SELECT n FROM anns NATURAL JOIN copied", "n: ")
	expect(t, db, "SELECT \"1\" FROM (PIVOT anns ON n USING count(*)) WHERE amount = 10", "1: 1")
	expect(t, db, "SHOW TABLES", "name kind: anns view; constant view; copied table; counted view; orders table")
	expect(t, db, "DESCRIBE anns", "column_name column_type not_null key identity primary_key default check: "+
		"n BIGINT false false false false NULL NULL; amount DECIMAL(12,2) false false false false NULL NULL")
	expect(t, db, "SELECT action, kind, definition->>'$.columns[1].name' AS c FROM leat_catalog WHERE name = 'anns'",
		"action kind c: create view amount")

	session := begun(t, db, "INSERT INTO orders VALUES (4, 'ann', 1)", "INSERT INTO copied FROM anns WHERE n = 4")
	inSession(t, session, "COMMIT")
	expect(t, db, "SELECT n FROM copied ORDER BY n", "n: 1; 4")
	session = begun(t, db, "INSERT INTO copied FROM anns WHERE n = 3")
	exec(t, db, "CREATE OR REPLACE VIEW anns (n, amount) AS SELECT id, total FROM orders WHERE false")
	refusedCommit(t, session)
}

func TestAPlainViewAndTheQueryAroundItCaptureNoNames(t *testing.T) {
	t.Parallel()
	db := open(t, annsOrders+`;
		CREATE VIEW own AS WITH orders AS (SELECT 7 AS id), anns AS (FROM orders) FROM anns;
		CREATE VIEW lateral_alias AS SELECT 1 AS o, o + 1 AS p;
		CREATE VIEW today AS SELECT current_date > '2000-01-01' AS recent;
		CREATE VIEW counting AS WITH RECURSIVE orders(i) AS (SELECT max(id) FROM orders
			UNION ALL SELECT i + 1 FROM orders WHERE i < 4) FROM orders`)
	for sql, want := range map[string]string{
		"WITH orders AS (SELECT 9 AS id, 'ann' AS customer, 1 AS total) SELECT max(n) AS n FROM anns": "n: 3",
		"WITH anns AS (SELECT 9 AS n) FROM anns":                                                      "n: 9",
		"WITH anns AS (SELECT max(n) + 1 AS n FROM anns) FROM anns":                                   "n: 4",
		"SELECT own.id, count(*) AS n FROM own, orders GROUP BY ALL":                                  "id n: 7 3",
		"SELECT p, o._leat_seq AS s FROM orders o, lateral_alias WHERE id = 1":                        "p s: 2 1",
		`SELECT recent FROM (SELECT DATE '1990-01-01' AS "current_date"), today`:                      "recent: true",
		"FROM counting ORDER BY i":                                                                    "i: 3; 4",
	} {
		expect(t, db, sql, want)
	}
	refused(t, db, "SELECT customer FROM anns", messages.ErrInvalid, `"customer" not found`)
	refused(t, db, "SELECT _leat_seq FROM anns", messages.ErrInvalid, "not found")
	refused(t, db, "FROM _leat_bound_2_1", messages.ErrNotFound, "no relation")
}

func TestWhatAPlainViewCannotBeOrDoIsRefused(t *testing.T) {
	t.Parallel()
	db := open(t, annsOrders+"; CREATE VIEW above AS SELECT n FROM anns; CREATE VIEW v0 AS SELECT 1 AS a")
	for sql, phrase := range map[string]string{
		"CREATE VIEW v AS SELECT nothing FROM orders":                     "not found",
		"CREATE VIEW v AS SELECT $1":                                      "parameters",
		"CREATE VIEW v (a, b) AS SELECT 1":                                "names 2 columns",
		"CREATE VIEW v (a, A) AS SELECT 1, 2":                             `"A"`,
		"CREATE VIEW v AS SELECT _leat_seq FROM orders":                   "_leat_",
		"CREATE VIEW v AS PIVOT orders ON customer":                       "IN (…)",
		"CREATE OR REPLACE VIEW IF NOT EXISTS anns AS SELECT 1":           "cannot go together",
		"CREATE OR REPLACE VIEW anns AS FROM anns":                        "cycle",
		"CREATE OR REPLACE VIEW anns AS SELECT n, 1 AS amount FROM above": "cycle",
		"CREATE OR REPLACE VIEW anns AS SELECT 1 AS amount":               `"above" depends on "anns"`,
		"DROP TABLE orders":                                               `the view "anns" depends`,
		"DROP VIEW anns":                                                  `the view "above" depends`,
		"DROP VIEW orders":                                                "not view",
		"DROP MATERIALIZED VIEW anns":                                     "of the kind view",
		"INSERT INTO anns VALUES (1, 2)":                                  "view",
		"DELETE FROM anns":                                                "view",
		"CREATE INDEX i ON anns (n)":                                      "view",
		"CREATE SUBSCRIPTION s ON anns":                                   "STREAM SELECT",
		"CREATE VIEW v AS SELECT 1 FROM anns AT (VERSION => 1)":           "put AT in its query",
	} {
		execRefused(t, db, sql, messages.ErrInvalid, phrase)
	}
	execRefused(t, db, "CREATE VIEW v AS FROM read_csv('x.csv')", messages.ErrInvalid, "not allowed")
	execRefused(t, db, "ALTER VIEW anns RENAME TO v", messages.ErrUnsupported, "ALTER VIEW")
	execRefused(t, db, "CREATE VIEW v AS FROM v", messages.ErrNotFound, `"v"`)
	execRefused(t, db, "CREATE VIEW anns AS SELECT 1", messages.ErrExists, "a view")
	execRefused(t, db, "CREATE OR REPLACE VIEW orders AS SELECT 1", messages.ErrExists, "a table")
	exec(t, db, "CREATE VIEW IF NOT EXISTS anns AS FROM nothing")

	const fourTimes = "CREATE VIEW v%d AS SELECT w.a FROM v%d w, v%[2]d x, v%[2]d y, v%[2]d z"
	for i := range 3 {
		exec(t, db, fmt.Sprintf(fourTimes, i+1, i))
	}
	execRefused(t, db, fmt.Sprintf(fourTimes, 4, 3), messages.ErrTooLarge, "256 times")

	exec(t, db, "DROP TABLE orders CASCADE")
	refused(t, db, "FROM above", messages.ErrNotFound, "above")
}

func TestPlainViewsNestOnlySoDeep(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE VIEW v1 AS SELECT 1 AS a")
	for i := 1; i < 32; i++ {
		exec(t, db, fmt.Sprintf("CREATE VIEW v%d AS SELECT a + 1 AS a FROM v%d", i+1, i))
	}
	expect(t, db, "FROM v32", "a: 32")
	execRefused(t, db, "CREATE VIEW v33 AS FROM v32", messages.ErrTooLarge, "32 deep")
}

func TestAFilterOnAPlainViewUsesLookupsOnlyWhereThatKeepsTheAnswer(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE TABLE t (id BIGINT PRIMARY KEY, g BIGINT, x BIGINT);
		INSERT INTO t SELECT i, i % 1000, 5000 - i FROM range(5000) r(i); CREATE INDEX by_g ON t (g)`)
	for _, c := range []struct {
		view, where string
		looksUp     bool
	}{
		{"FROM t", "id = 7", true},
		{"SELECT id AS x, x AS id FROM t WHERE g > 0", "v.x IN (7, 8)", true},
		{"SELECT t.g AS k, count(*) AS n FROM t GROUP BY 1", "k = 7", true},
		{"SELECT id AS x, x AS id FROM t", "id = 7", false},
		{"SELECT * REPLACE (x AS id) FROM t", "id = 7", false},
		{"SELECT * EXCLUDE (id), x AS id FROM t", "id = 7", false},
		{"SELECT g, x AS g, id AS g_1 FROM t", "g_1 = 7", false},
		{"FROM t ORDER BY id LIMIT 3", "id = 7", false},
		{"SELECT id, sum(x) OVER () AS s FROM t", "id = 7", false},
		{"SELECT DISTINCT ON (g) id FROM t ORDER BY g, id", "id = 1007", false},
	} {
		exec(t, db, "CREATE OR REPLACE VIEW v AS "+c.view)
		want, err := answer(t, db, "FROM ("+c.view+") v WHERE "+c.where+" ORDER BY ALL")
		if err != nil {
			t.Fatal(err)
		}
		expect(t, db, "FROM v WHERE "+c.where+" ORDER BY ALL", want)
		if plan := planOf(t, db, "FROM v WHERE "+c.where); (plan != "scan") != c.looksUp {
			t.Errorf("%s WHERE %s: the plan is %s", c.view, c.where, plan)
		}
	}
}

func TestAPlainViewKeepsItsMeaningAcrossMigrations(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM e (n INT, m INT, s STRUCT(a INT)); INSERT INTO e VALUES (1, 2, {a: 3});
		CREATE VIEW v AS SELECT * EXCLUDE (s) FROM e; CREATE VIEW fields AS SELECT s.*, n FROM e;
		CREATE MATERIALIZED VIEW kept AS SELECT sum(n) AS n FROM v;
		ALTER STREAM e RENAME COLUMN n TO amount; ALTER STREAM e ADD COLUMN n TEXT; ALTER STREAM e RENAME TO f;
		CREATE STREAM e (n TEXT); ALTER STREAM f ALTER COLUMN amount TYPE BIGINT;
		ALTER STREAM f ALTER COLUMN s TYPE STRUCT(a INT, b INT)`)
	const query = "STREAM SELECT n FROM v WHERE n > 0"
	f := follow(t, db, query)
	f.hears(exec(t, db, "INSERT INTO f (amount, m) VALUES (5000000000, 4)"), "insert 5000000000")
	expect(t, db, "FROM v", "n m: 1 2; 5000000000 4")
	expect(t, db, "FROM fields", "a n: 3 1; NULL 5000000000")
	expect(t, db, "FROM kept", "n: 5000000001")

	execAll(t, db, "ALTER STREAM f DROP COLUMN m; ALTER STREAM f ADD COLUMN m INT")
	expect(t, db, "SELECT n FROM v", "n: 1; 5000000000")
	refused(t, db, "FROM v", messages.ErrSchemaChanged, `"m" of "f" was dropped`)
	refused(t, db, "SELECT count(*) FROM v WHERE m IS NULL", messages.ErrSchemaChanged, "replace that view")
	if err := start(t, db, "STREAM SELECT m FROM v").ending(); !errors.Is(err, messages.ErrSchemaChanged) {
		t.Errorf("a live query of the dropped column got %v", err)
	}
}

func TestALiveQueryOfASimplePlainViewIsNotRecomputed(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE TABLE t (id BIGINT PRIMARY KEY, g TEXT, x BIGINT, z BIGINT, s STRUCT(f INT));
		CREATE VIEW v (id, k) AS SELECT id, g, x * 2 AS x, s, 'c' AS c FROM t WHERE z > 0;
		CREATE VIEW w AS SELECT *, x + 1 AS y FROM v WHERE id < 100;
		CREATE VIEW sums AS SELECT k, sum(x) AS x, count(*) FROM w GROUP BY ALL;
		CREATE VIEW whole AS SELECT count(*) AS n FROM t;
		CREATE VIEW top AS FROM t ORDER BY x LIMIT 2`)
	followers := map[string]*follower{}
	for query, plan := range map[string]string{
		"FROM v": "routed",
		"SELECT a.id, y AS z, s.f FROM w a WHERE k = 'a' AND z > 5 ORDER BY y": "routed",
		"SELECT k, sum(x) AS x FROM w GROUP BY 1 HAVING sum(x) > 4 ORDER BY x": "incremental",
		"SELECT y % 4 AS z, count(*) FROM w GROUP BY z":                        "incremental",
		"FROM sums WHERE x > 4":                                                    "incremental",
		"SELECT n + 1 FROM whole":                                                  "incremental",
		"SELECT 1 AS one FROM whole":                                               "recomputed",
		"SELECT max(x) FROM sums":                                                  "recomputed",
		"SELECT c, count(*) FROM v GROUP BY c":                                     "recomputed",
		"SELECT k, sum(x) AS x FROM v GROUP BY k HAVING x > 4":                     "recomputed",
		"SELECT id FROM top WHERE g = 'a'":                                         "recomputed",
		"SELECT id, list_transform([1], lambda x: x + id) AS l FROM v":             "recomputed",
		"SELECT v.id, sums.x FROM v JOIN sums USING (k) ORDER BY sums.x LIMIT 100": "recomputed",
	} {
		if got := planOf(t, db, "STREAM "+query); got != plan {
			t.Errorf("%s: the plan is %s, want %s", query, got, plan)
		}
		followers[query] = follow(t, db, "STREAM "+query)
	}
	for _, write := range []string{
		"INSERT INTO t SELECT i, ['a', 'b'][i % 2 + 1], i, i % 3, {f: i} FROM range(9) r(i)",
		"UPDATE t SET z = 1 - z, x = x + 3, g = 'a'",
	} {
		written := exec(t, db, write)
		for query, f := range followers {
			f.agreesAfter(db, written, query)
		}
	}
	expect(t, db, "EXPLAIN STREAM FROM w WHERE k = 'a'", "relation plan filters: t routed z, id, g")
	exec(t, db, "CREATE VIEW clock AS SELECT id, now() AS at FROM t")
	liveRefused(t, db, "STREAM FROM clock", "deterministic")
}

func TestALiveQueryStartsAfreshWhenItsViewIsReplacedAndEndsWhenThatIsDropped(t *testing.T) {
	t.Parallel()
	db := open(t, annsOrders+"; CREATE VIEW above AS SELECT n FROM anns; CREATE STREAM other (n BIGINT)")
	caughtUp := func(step messages.Commit) bool { return step.Marker == messages.CaughtUp }
	routed, recomputed := follow(t, db, "STREAM FROM above"), follow(t, db, "STREAM SELECT DISTINCT n FROM above")
	exec(t, db, "INSERT INTO orders VALUES (4, 'ann', 1)")
	cursor := routed.nextCursor()
	execAll(t, db, "INSERT INTO other VALUES (8); CREATE OR REPLACE VIEW anns AS SELECT 0 AS amount, n FROM other")
	resumed := start(t, db, "STREAM FROM above", leat.After(cursor))
	for _, f := range []*follower{routed, recomputed, resumed} {
		f.until(func(step messages.Commit) bool { return step.Marker == messages.Reset })
		if got := f.until(caughtUp); got != "insert 8" {
			t.Errorf("after the reset came %q", got)
		}
	}
	exec(t, db, "DROP TABLE orders")
	routed.hears(exec(t, db, "INSERT INTO other VALUES (9)"), "insert 9")
	exec(t, db, "DROP VIEW above")
	for _, f := range []*follower{routed, recomputed} {
		if err := f.ending(); !errors.Is(err, messages.ErrDropped) {
			t.Errorf("it ended with %v", err)
		}
	}
}

func TestMaterializedViewsAndTransformsReadThroughPlainViews(t *testing.T) {
	t.Parallel()
	const large = "CREATE OR REPLACE VIEW large AS SELECT k, n * 10 AS n, _leat_seq AS seq FROM e WHERE n > 1"
	dir := t.TempDir()
	db := openIn(t, dir, `CREATE STREAM e (k TEXT, n BIGINT); `+large+`;
		CREATE MATERIALIZED VIEW sums AS SELECT k, sum(n) AS n FROM large GROUP BY k;
		CREATE TRANSFORM t INTO o AS SELECT n, seq FROM large;
		CREATE VIEW both_sums AS SELECT (SELECT sum(n) FROM sums) AS a, (SELECT sum(n) FROM o) AS b;
		CREATE VIEW above AS FROM both_sums`)
	for i := 1; i <= 6; i++ {
		if i == 4 {
			db = reopen(t, db, dir)
		}
		exec(t, db, "INSERT INTO e VALUES ('a', 1), ('a', 2)")
		expect(t, db, "FROM above", fmt.Sprintf("a b: %d %[1]d", 20*i))
	}
	exec(t, db, large)
	execRefused(t, db, large+"0", messages.ErrInvalid, `"sums" depends on "large"`)
	execRefused(t, db, "DROP VIEW large", messages.ErrInvalid, "CASCADE")
	exec(t, db, "DROP VIEW large CASCADE")
	expect(t, db, "SHOW TABLES", "name kind: e stream; o stream")
}
