//go:build cgo

package readers_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/leatdb/leat"
)

// equalsQuery checks, in one statement and so at one moment, that a relation has exactly a query's rows.
func equalsQuery(t *testing.T, from leat.Querier, name, query string) {
	t.Helper()
	// This compares as EXCEPT ALL would in both directions, but DuckDB plans and runs the query only once.
	differences := fmt.Sprintf(`SELECT list(difference)::TEXT AS differences FROM (
		SELECT * EXCLUDE (weight), sum(weight) AS surplus
		FROM (SELECT *, 1 AS weight FROM %s UNION ALL SELECT *, -1 FROM (%s))
		GROUP BY ALL HAVING surplus <> 0) difference`, name, query)
	expect(t, from, differences, "differences: NULL")
}

func reopen(t *testing.T, db *leat.DB, dir string) *leat.DB {
	t.Helper()
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	return openIn(t, dir, "")
}

const totals = orders + `;
	CREATE MATERIALIZED VIEW totals AS SELECT customer, sum(total) AS total FROM orders GROUP BY customer`

func TestAReadOfAViewIncludesTheWriteBeforeIt(t *testing.T) {
	t.Parallel()
	db := open(t, totals)
	for i := range 10 {
		exec(t, db, "UPDATE orders SET total = ? WHERE id = 2", i)
		want := fmt.Sprintf("bob %d.00", i)
		switch i % 3 {
		case 0:
			expect(t, db, "FROM totals WHERE customer = 'bob'", "customer total: "+want)
		case 1:
			expect(t, snapshot(t, db), "FROM totals WHERE customer > 'b'", "customer total: "+want)
		default:
			if rows, err := db.Scan(t.Context(), "totals", leat.Key("bob")); rendered(t, rows, err) != want {
				t.Errorf("a scan lacks %q", want)
			}
		}
	}
}

func TestAViewIsFollowedByKey(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE TABLE r (id INT PRIMARY KEY, x DOUBLE);
		CREATE MATERIALIZED VIEW v AS SELECT x, count(*) AS c FROM r GROUP BY x;
		INSERT INTO r VALUES (1, NULL), (2, 1.5), (0, '-0.0'); FROM v;
		INSERT INTO r VALUES (3, NULL), (4, 2.5), (-1, 0); FROM v;
		DELETE FROM r WHERE id < 4; FROM v`)
	for key, want := range map[any][]string{
		nil: {"insert NULL 1", "update NULL 2", "delete NULL 2"}, 1.5: {"insert 1.5 1", "delete 1.5 1"},
		0.0: {"insert -0 1", "update 0 2", "delete 0 2"},
	} {
		var got []string
		for step, err := range db.Subscribe(t.Context(), "v", leat.FromStart(), leat.Key(key)) {
			if err != nil {
				t.Fatal(err)
			}
			for i := range step.Rows.Len() {
				got = append(got, fmt.Sprint(step.Op(i), " ", spell(step.Rows, i)))
			}
			if step.Marker == "caught_up" {
				break
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("the key %v has the changes %q, want %q", key, got, want)
		}
	}
	f := follow(t, db, "STREAM SELECT c FROM v WHERE x = 2.5")
	f.hears(exec(t, db, "INSERT INTO r VALUES (5, 2.5), (6, 7)"), "update 2")
}

// The source's file is damaged, so a view that was worked out again would fail.
func TestAViewGoesOnFromItsStateAfterARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := openIn(t, dir, "CREATE STREAM s (g TEXT, n INT); INSERT INTO s VALUES ('a', 1), ('b', 2), ('a', 3)")
	seal(t, db)
	file := segmentFiles(t, dir)[0]
	exec(t, db, `CREATE MATERIALIZED VIEW v AS SELECT g, avg(n) AS mean, max(n) AS high FROM s
			GROUP BY g HAVING count(*) > 1;
		CREATE MATERIALIZED VIEW big AS SELECT n FROM s WHERE n > 1; FROM v, big`)
	info, err := os.Stat(file)
	if err != nil {
		t.Fatal(err)
	}
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, make([]byte, info.Size()), 0o600); err != nil {
		t.Fatal(err)
	}
	db = openIn(t, dir, "INSERT INTO s VALUES ('b', 4)")
	expect(t, db, "SELECT _leat_seq, * FROM v", "_leat_seq g mean high: 1 a 2 3; 2 b 3 4")
	expect(t, db, "FROM big", "n: 2; 3; 4")
	refused(t, db, "FROM s", leat.ErrCorrupt, "")
}

func TestAnUpdateThatRunsAgainSeesItsViewsAsOfThen(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE TABLE c (id INT PRIMARY KEY, n INT); INSERT INTO c VALUES (1, 0);
		CREATE MATERIALIZED VIEW v AS SELECT max(n) AS high FROM c`)
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			if _, err := db.Exec(t.Context(), "UPDATE c SET n = (FROM v) + 1"); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	expect(t, db, "FROM v", "high: 8")
}

func TestAStalledViewResumesOnceItsBadRowIsGone(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE TABLE r (word TEXT PRIMARY KEY); INSERT INTO r VALUES ('1');
		CREATE MATERIALIZED VIEW v AS SELECT sum(word::INT) AS total FROM r; FROM v; INSERT INTO r VALUES ('two')`)
	for _, write := range []string{"INSERT INTO r VALUES ('3')", "DELETE FROM r WHERE word = 'two'"} {
		refused(t, db, "FROM v", leat.ErrStalled, "two")
		exec(t, db, write+"; ALTER MATERIALIZED VIEW v RESUME")
	}
	expect(t, db, "FROM v", "total: 4")
}

func TestAViewThatNeverCatchesUpCanBeDropped(t *testing.T) {
	t.Parallel()
	db := open(t, orders+"; CREATE MATERIALIZED VIEW endless AS "+
		"SELECT count(*) AS n FROM orders, range(1e15::BIGINT) r(i) WHERE hash(i) = id")
	failure := make(chan error)
	go func() {
		_, err := answer(t, db, "FROM endless")
		failure <- err
	}()
	exec(t, db, "INSERT INTO orders VALUES (4, 'cy', 1); DROP MATERIALIZED VIEW endless")
	err := <-failure
	isGone := errors.Is(err, leat.ErrDropped) || errors.Is(err, leat.ErrNotFound)
	if !isGone || !strings.Contains(err.Error(), `"endless"`) {
		t.Errorf("a read that waited for the view ends with %v", err)
	}
}

func TestAViewKeepsItsColumnsAndTakesBulkCommits(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (n INT, pad TEXT); CREATE TRANSFORM t INTO copied AS FROM s;
		CREATE MATERIALIZED VIEW "it's ""v""" AS FROM s;
		CREATE MATERIALIZED VIEW constant AS SELECT 1 AS one; INSERT INTO s SELECT i, `+bulkRows+`;
		ALTER STREAM s ADD more INT; INSERT INTO s VALUES (9, 'x', 1)`)
	for _, name := range []string{"copied", `"it's ""v"""`} {
		expect(t, db, "SELECT count(COLUMNS(*)) FROM "+name+", constant", "n pad one: 10 10 10")
	}
}

func TestDuplicateRowsOfAViewKeepTheirNumbers(t *testing.T) {
	t.Parallel()
	db := open(t, orders+"; CREATE MATERIALIZED VIEW names AS SELECT customer FROM orders")
	for _, write := range []string{
		"INSERT INTO orders VALUES (4, 'ann', 0)", "DELETE FROM orders WHERE id = 3",
		"UPDATE orders SET customer = 'bob' WHERE id = 4",
	} {
		exec(t, db, write)
		rows, err := db.Scan(t.Context(), "names", leat.Columns("_leat_seq", "customer"))
		expect(t, db, "SELECT _leat_seq, customer FROM names", "_leat_seq customer: "+rendered(t, rows, err))
	}
	expect(t, db, "FROM names ORDER BY 1", "customer: ann; bob; bob")
}

func TestAViewHasAHistory(t *testing.T) {
	t.Parallel()
	db := open(t, totals+`; FROM totals; DELETE FROM orders WHERE id = 2; FROM totals;
		UPDATE orders SET total = 1; FROM totals`)
	expect(t, db, "FROM totals AT (VERSION => 2) ORDER BY 1", "customer total: ann 10.00; bob 20.00")
	exec(t, db, `ALTER MATERIALIZED VIEW totals TRIM BEFORE 4;
		ALTER MATERIALIZED VIEW totals SET RETENTION INTERVAL 1 DAY`)
	refused(t, db, "FROM totals AT (VERSION => 2)", leat.ErrTrimmed, "trimmed")
	expect(t, db, "FROM totals", "customer total: ann 2.00")
}

func TestAViewThatLosesAColumnStalls(t *testing.T) {
	t.Parallel()
	db := open(t, totals+"; FROM totals; ALTER TABLE orders DROP total; INSERT INTO orders VALUES (4, 'cy')")
	refused(t, db, "FROM totals", leat.ErrStalled, "total")
}

func TestWhatCannotBeKeptIsRefused(t *testing.T) {
	t.Parallel()
	db := open(t, totals+`; CREATE STREAM a (n INT); CREATE TRANSFORM ab INTO b AS FROM a;
		CREATE TRANSFORM bc INTO c AS FROM b`)
	for sql, phrase := range map[string]string{
		"CREATE MATERIALIZED VIEW v AS SELECT now() AS t FROM a":     "now",
		"CREATE MATERIALIZED VIEW v AS SELECT nope FROM a":           "nope",
		"CREATE MATERIALIZED VIEW v AS FROM a WHERE n = ?":           "parameter",
		"CREATE MATERIALIZED VIEW v AS SELECT n, n FROM a":           `"n"`,
		"CREATE MATERIALIZED VIEW v AS SELECT _leat_seq FROM a":      "_leat_",
		"CREATE TRANSFORM t INTO a AS FROM c":                        "cycle",
		"CREATE TRANSFORM t INTO a AS FROM a":                        "cycle",
		"CREATE TRANSFORM t INTO d AS SELECT count(*) AS n FROM a":   "materialized view",
		"CREATE TRANSFORM t INTO totals AS SELECT n AS total FROM a": "view",
		"CREATE TRANSFORM t INTO d AS FROM orders":                   "one stream",
		"CREATE TRANSFORM _leat_t INTO d AS FROM a":                  "_leat_",
		"CREATE TRANSFORM t INTO c AS SELECT n AS other FROM a":      "other",
		"CREATE INDEX i ON orders (nope)":                            "nope",
		"INSERT INTO totals VALUES ('x', 1)":                         "view",
		"UPDATE totals SET total = 1":                                "is a materialized view",
		"ALTER TABLE totals ADD x INT":                               "is a materialized view",
		"ALTER TRANSFORM totals RESUME":                              "is a materialized view",
		"DROP TABLE totals":                                          "materialized view",
		"DROP INDEX ab":                                              "transform",
		"DROP TABLE orders":                                          "CASCADE",
		"DROP STREAM c":                                              "CASCADE",
		"FROM ab":                                                    "transform",
	} {
		refused(t, db, sql, leat.ErrInvalid, phrase)
	}
	refused(t, db, "CREATE MATERIALIZED VIEW v AS FROM v", leat.ErrNotFound, `"v"`)
	refused(t, db, "CREATE MATERIALIZED VIEW ab AS FROM a", leat.ErrExists, `"ab"`)
	refused(t, db, "CREATE MATERIALIZED VIEW IF NOT EXISTS orders AS FROM a", leat.ErrExists, `"orders"`)
	refused(t, db, "CREATE INDEX totals ON a (n)", leat.ErrExists, `"totals"`)
	refused(t, db, "DROP SUBSCRIPTION nope", leat.ErrNotFound, `"nope"`)
	refused(t, db, "FROM d", leat.ErrNotFound, `"d"`)
	exec(t, db, `CREATE TRANSFORM IF NOT EXISTS ab INTO b AS FROM a; DROP INDEX IF EXISTS nope;
		DROP SUBSCRIPTION IF EXISTS nope`)
}

func TestCascadeDropsWhatDependsOnASourceButNoTarget(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM a (n INT); INSERT INTO a VALUES (1); CREATE TRANSFORM ab INTO b AS FROM a;
		CREATE INDEX i ON a (n);
		CREATE MATERIALIZED VIEW v AS FROM a; CREATE MATERIALIZED VIEW vv AS FROM v;
		CREATE MATERIALIZED VIEW w AS FROM b; FROM w`)
	f := follow(t, db, "STREAM FROM vv")
	exec(t, db, "DROP STREAM a CASCADE")
	if err := f.ending(); !errors.Is(err, leat.ErrDropped) {
		t.Errorf("a live query of a dropped view ends with %v", err)
	}
	for _, sql := range []string{"FROM v", "FROM vv", "DROP TRANSFORM ab", "DROP INDEX i"} {
		refused(t, db, sql, leat.ErrNotFound, "")
	}
	exec(t, db, "INSERT INTO b VALUES (2)")
	expect(t, db, "FROM w", "n: 1; 2")
}

func TestDroppingASubscriptionEndsItsHolder(t *testing.T) {
	t.Parallel()
	db := open(t, orders)
	for step, err := range db.Subscribe(t.Context(), "orders", leat.Named("mailer")) {
		if step.Marker == "caught_up" {
			exec(t, db, "DROP SUBSCRIPTION mailer")
		}
		if err != nil && !errors.Is(err, leat.ErrDropped) {
			t.Error(err)
		}
	}
	refused(t, db, "DROP SUBSCRIPTION mailer", leat.ErrNotFound, "mailer")
}
