//go:build cgo

package readers_test

import (
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/leatdb/leat"
)

const counters = `CREATE TABLE c (k TEXT PRIMARY KEY, n BIGINT, note TEXT); INSERT INTO c VALUES ('a', 1, 'first');
	CREATE STREAM s (id INT NOT NULL, body TEXT) IDENTITY (id); INSERT INTO s VALUES (1, 'one');
	CREATE TABLE bag (n INT)`

// race runs a function on several goroutines at once.
func race(goroutines int, do func()) {
	var all sync.WaitGroup
	for range goroutines {
		all.Go(do)
	}
	all.Wait()
}

func TestOnConflictUpdatesOrSkipsTheRowsThatItMeets(t *testing.T) {
	t.Parallel()
	db := open(t, counters)
	const add = " ON CONFLICT (k) DO UPDATE SET n = n + excluded.n"
	for _, step := range []struct {
		sql, want string
		params    []any
	}{
		{sql: "INSERT INTO c VALUES ('b', 5, 'new'), ('a', 2, 'lost')" + add, want: "a 3 first; b 5 new"},
		{sql: "INSERT INTO c (k) VALUES ('a'), ('z'), ('z') ON CONFLICT (k) DO NOTHING", want: "z NULL NULL"},
		{
			sql: `INSERT INTO c AS old (k, n) SELECT k, ? FROM c
				ON CONFLICT DO UPDATE SET (n, note) = (old.n * EXCLUDED."n", ?) WHERE old.n > ?`,
			params: []any{10, "big", 4}, want: "b 50 big",
		},
		{
			sql:    "INSERT INTO c (k, n) VALUES ($2, $1) ON CONFLICT DO UPDATE SET k = $3, n = $1",
			params: []any{7, "z", "y"}, want: "y 7 NULL",
		},
		{
			sql: `WITH w AS (SELECT $k AS k) INSERT INTO main.c (k) FROM w
				ON CONFLICT DO UPDATE SET note = $k || $end`,
			params: []any{sql.Named("k", "y"), sql.Named("end", "!")}, want: "y 7 y!",
		},
		{sql: "INSERT INTO s VALUES (1, 'again'), (2, 'two') ON CONFLICT (id) DO NOTHING", want: "2 two"},
	} {
		expectRows(t, db, step.sql+" RETURNING *", step.want, step.params...)
	}
	const all = "a 3 first; b 50 big; y 7 y!"
	expectRows(t, db, "FROM c ORDER BY k", all)
	receipt := exec(t, db, "INSERT INTO c (k) VALUES ('a') ON CONFLICT DO UPDATE SET n = 0 WHERE false")
	if receipt.Rows() != 0 || receipt.Skipped != 1 {
		t.Errorf("an update of no row gave %+v", receipt)
	}

	for sql, phrase := range map[string]string{
		"INSERT INTO c (k) VALUES ('q'), ('q')" + add:                           "only once",
		"INSERT INTO c (k) VALUES ('q') ON CONFLICT (n) DO NOTHING":             "of just (n)",
		"INSERT INTO c (k) VALUES ('q') ON CONFLICT DO UPDATE SET n = nope":     "nope",
		"INSERT INTO c (k) VALUES ('q') ON CONFLICT DO UPDATE SET n=excluded.x": "excluded.x",
		"INSERT INTO c (k) VALUES ('a') ON CONFLICT DO UPDATE SET n = 1.5":      "1.5",
		"INSERT INTO c (k) VALUES ('a') ON CONFLICT DO UPDATE SET n=(FROM bag)": "subquery",
		"INSERT INTO c (k) VALUES (?) ON CONFLICT DO NOTHING":                   "1 parameters",
		"INSERT INTO s VALUES (1, '') ON CONFLICT DO UPDATE SET body = ''":      "only a table",
		"INSERT INTO bag VALUES (1) ON CONFLICT DO NOTHING":                     "no primary key",
	} {
		refused(t, db, sql, leat.ErrInvalid, phrase)
	}
	refused(t, db, "INSERT INTO c (k) VALUES ('a'), ('q') ON CONFLICT DO UPDATE SET k = 'q'", leat.ErrConflict, "q")
	expectRows(t, db, "FROM c ORDER BY k", all)
}

func TestOnConflictGoesByTheUniqueKeyThatItNames(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"PRIMARY KEY", "UNIQUE"} {
		db := open(t, "CREATE TABLE u (id INT "+key+", email TEXT UNIQUE, n INT); INSERT INTO u VALUES (1, 'a', 0)")
		const count = " ON CONFLICT (email) DO UPDATE SET n = n + 1 RETURNING *"
		expectRows(t, db, "INSERT INTO u VALUES (2, NULL, 0), (3, NULL, 0), (9, 'a', 0)"+count,
			"1 a 1; 2 NULL 0; 3 NULL 0")
		expectRows(t, db, "INSERT INTO u VALUES (8, 'a', 0), (4, 'b', 0), (5, 'b', 0) "+
			"ON CONFLICT (email) DO NOTHING RETURNING id", "4")
		expectRows(t, db, "INSERT INTO u VALUES (1, 'z', 0), (7, 'a', 0) ON CONFLICT DO NOTHING RETURNING id", "")
		refused(t, db, "INSERT INTO u VALUES (1, 'new', 0)"+count, leat.ErrConflict, "already has")
		refused(t, db, "INSERT INTO u VALUES (6, 'c', 0), (6, 'd', 0)"+count, leat.ErrConflict, "6")
		refused(t, db, "INSERT INTO u VALUES (6, 'a', 0) ON CONFLICT (id) DO NOTHING", leat.ErrConflict, "email")
		refused(t, db, "INSERT INTO u VALUES (6, 'a', 0) ON CONFLICT DO UPDATE SET n = 1", leat.ErrInvalid, "several")

		session := begun(t, db, "INSERT INTO u VALUES (6, 'c', 0)"+count, "INSERT INTO u VALUES (7, 'c', 0)"+count)
		exec(t, db, "INSERT INTO u VALUES (10, 'other', 0)")
		inSession(t, session, "COMMIT")
		expectRows(t, db, "FROM u WHERE email = 'c'", "6 c 1")
		session = begun(t, db, "INSERT INTO u VALUES (11, 'd', 0)"+count)
		exec(t, db, "INSERT INTO u VALUES (12, 'd', 0)")
		refusedCommit(t, session)

		var ids atomic.Int32
		race(4, func() {
			for round := range 4 {
				_, err := db.Exec(t.Context(), "INSERT INTO u VALUES (?, 'raced' || ?, 1)"+count, 100+ids.Add(1), round)
				if err != nil {
					t.Error(err)
				}
			}
		})
		expectRows(t, db, "SELECT n FROM u WHERE id > 100", "4; 4; 4; 4")
	}
	db := open(t, "CREATE TABLE u (k TEXT UNIQUE, a INT, b INT); INSERT INTO u VALUES ('x', 1, 1)")
	expectRows(t, db, "INSERT OR REPLACE INTO u (k, a) VALUES ('x', 2), ('y', 3) RETURNING *", "x 2 1; y 3 NULL")
}

func TestACounterThatManyUpsertIsExactAndEachSeesItsOwnCount(t *testing.T) {
	t.Parallel()
	db := open(t, counters)
	var sum atomic.Int64
	race(6, func() {
		for range 5 {
			counts, err := leat.Select[int64](t.Context(), db,
				"INSERT INTO c (k, n) VALUES ('hits', 1) ON CONFLICT DO UPDATE SET n = n + 1 RETURNING n")
			if err != nil || len(counts) != 1 {
				t.Errorf("got %v, %v", counts, err)
				return
			}
			sum.Add(counts[0])
		}
	})
	expectRows(t, db, "SELECT n FROM c WHERE k = 'hits'", "30")
	if sum.Load() != 30*31/2 {
		t.Errorf("the counts that were returned add up to %d, and so are not 1 to 30", sum.Load())
	}
}

func TestATransactionUpsertsAndReturnsItsOwnRows(t *testing.T) {
	t.Parallel()
	db := open(t, counters)
	const upsert = "INSERT INTO c (k, n) VALUES ('b', 1) ON CONFLICT DO UPDATE SET n = n + 1 RETURNING k, n * 10"
	session := begun(t, db)
	expectRows(t, session, upsert, "b 10")
	expectRows(t, session, upsert, "b 20")
	expectRows(t, session, "INSERT INTO s VALUES (1, 'x'), (2, 'y') ON CONFLICT DO NOTHING RETURNING id", "2")
	expectRows(t, session, "INSERT INTO bag VALUES (1), (1) RETURNING n", "1; 1")
	expectRows(t, session, "DELETE FROM bag RETURNING -n", "-1; -1")
	refused(t, session, "DELETE FROM c WHERE k = 'a' RETURNING note::INT", leat.ErrInvalid, "first")
	expectRows(t, db, "SELECT k FROM c", "a")
	inSession(t, session, "COMMIT")
	expectRows(t, db, "SELECT k, n FROM c ORDER BY k", "a 1; b 2")

	// A row that was met and left alone has been read.
	session = begun(t, db, "INSERT INTO c (k) VALUES ('a'), ('c') ON CONFLICT DO UPDATE SET n = 0 WHERE n > 5")
	exec(t, db, "UPDATE c SET n = 9 WHERE k = 'a'")
	refusedCommit(t, session)
}

func TestReturningGivesTheRowsThatWereStored(t *testing.T) {
	t.Parallel()
	db := open(t, counters)
	expect(t, db, "INSERT OR IGNORE INTO s VALUES (1, 'x'), (2, 'y'), (3, NULL) RETURNING _leat_seq, _leat_commit, *",
		"_leat_seq _leat_commit id body: 2 3 2 y; 3 3 3 NULL")
	expect(t, db, "INSERT INTO s (id) VALUES (?) RETURNING s.id + ? AS next, octet_length(_leat_id) AS n",
		"next n: 6 16", 4, 2)
	expect(t, db, "INSERT OR REPLACE INTO c (k, n) VALUES ('a', 2) RETURNING note", "note: first")
	expect(t, db, "UPDATE c x SET k = 'b', n = n + 1 RETURNING x.k, n", "k n: b 3")
	expect(t, db, "UPDATE c SET n = 0 WHERE false RETURNING n, upper(k) AS k", "n k: ")
	expect(t, db, "DELETE FROM c RETURNING *", "k n note: b 3 first")
	expect(t, db, "INSERT INTO bag DEFAULT VALUES RETURNING n, _leat_seq", "n _leat_seq: NULL 1")

	stamps, err := answer(t, db, "INSERT INTO bag VALUES (7) RETURNING _leat_ts")
	if err != nil {
		t.Fatal(err)
	}
	expect(t, db, "SELECT _leat_ts FROM bag WHERE n = 7", stamps)
	if receipt := exec(t, db, "INSERT INTO bag VALUES (8), (8) RETURNING n"); receipt.Rows() != 2 {
		t.Errorf("the receipt is %+v", receipt)
	}
}

func TestReturningAndExcludedHaveTheDefaults(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE TABLE d (id UUID NOT NULL DEFAULT uuid(), k TEXT UNIQUE DEFAULT 'k', n INT DEFAULT 5)")
	id, err := answer(t, db, "INSERT INTO d DEFAULT VALUES RETURNING id::TEXT AS id")
	if err != nil {
		t.Fatal(err)
	}
	expect(t, db, "SELECT id FROM d", id)
	expectRows(t, db, "INSERT INTO d (k) VALUES ('k') ON CONFLICT DO UPDATE SET n = n + excluded.n RETURNING n", "10")
	expectRows(t, db, "INSERT INTO d (n) VALUES (0) ON CONFLICT DO UPDATE SET n = DEFAULT RETURNING n", "5")
	refused(t, db, "INSERT INTO d (k) VALUES ('j') RETURNING id::TEXT::INT", leat.ErrInvalid, "INT")
	expect(t, db, "SELECT id FROM d", id)
}

func TestReturningReadsBackABulkCommit(t *testing.T) {
	t.Parallel()
	db := open(t, counters, leat.WithLimits(leat.Limits{Commit: 64 << 10, Row: 1 << 10}))
	for _, sql := range []string{
		"INSERT INTO s (id) FROM range(2, 20002) RETURNING id - 1",
		"INSERT INTO bag FROM range(1, 20001) RETURNING n",
		"DELETE FROM bag RETURNING n + 0",
	} {
		got, err := leat.Select[int](t.Context(), db, sql)
		if err != nil || len(got) != 20000 || got[0] != 1 || got[19999] != 20000 {
			t.Errorf("%s gave %d rows, %v", sql, len(got), err)
		}
	}
}

func TestABadReturningClauseWritesNothing(t *testing.T) {
	t.Parallel()
	db := open(t, counters)
	for _, write := range []string{
		"INSERT INTO c VALUES ('b', 1, 'text')", "UPDATE c SET n = 2", "DELETE FROM c",
		"INSERT INTO c (k) VALUES ('a') ON CONFLICT DO UPDATE SET n = 2",
	} {
		for clause, phrase := range map[string]string{
			"nope": "nope", "sum(n)": "aggregate", "sum(n) OVER ()": "window", "(FROM bag)": "subquery",
			"n +": "syntax", "n FROM bag": "end of the statement", "note::INT": "INT",
		} {
			refused(t, db, write+" RETURNING "+clause, leat.ErrInvalid, phrase)
		}
	}
	expectRows(t, db, "SELECT _leat_seq, * FROM c", "1 a 1 first")

	// This one fails only on a number that is not known until the commit.
	refused(t, db, "INSERT OR IGNORE INTO s VALUES (1, ''), (2, '') RETURNING if(_leat_commit = 2, error('late'), 0)",
		leat.ErrOutcomeUnknown, "has written its rows")
	expectRows(t, db, "SELECT id FROM s", "1; 2")
}

func TestCreateAsMakesARelationAndItsRowsOrNothing(t *testing.T) {
	t.Parallel()
	db := open(t, counters+"; CREATE MATERIALIZED VIEW v AS SELECT count(*) AS n FROM s",
		leat.WithLimits(leat.Limits{Commit: 64 << 10, Row: 1 << 10}))
	exec(t, db, "CREATE TABLE a (x) AS SELECT ?::INT, 0.5 AS y, 'z' AS y FROM range(2)", 1)
	expect(t, db, "FROM a", "x y y_1: 1 0.5 z; 1 0.5 z")
	exec(t, db, "CREATE TABLE IF NOT EXISTS a AS SELECT 1; CREATE TABLE none AS FROM a WHERE false")
	expect(t, db, "FROM none", "x y y_1: ")
	refused(t, db, "CREATE TABLE a AS FROM none", leat.ErrExists, "already")
	exec(t, db, "INSERT INTO s VALUES (2, ''); CREATE TABLE counted AS FROM v")
	expect(t, db, "FROM counted", "n: 2")

	const many = " AS SELECT range AS id FROM range(30000)"
	for _, what := range []string{"STREAM big IDENTITY (id)", "TABLE big PRIMARY KEY (id)", "TABLE big"} {
		refused(t, db, "CREATE "+what+many+" WHERE if(id < 29999, true, error('last'))", leat.ErrInvalid, "last")
		refused(t, db, "FROM big", leat.ErrNotFound, "big")
		exec(t, db, "CREATE "+what+many)
		expectRows(t, db, "SELECT count(*), max(id), min(_leat_commit) FROM big", "30000 29999 30000")
		if err := db.Drop(t.Context(), "big"); err != nil {
			t.Fatal(err)
		}
	}
	refused(t, db, "CREATE TABLE b PRIMARY KEY (x) AS FROM a", leat.ErrConflict, "primary key")
	refused(t, begun(t, db), "CREATE TABLE b AS FROM a", leat.ErrUnsupported, "transaction")

	var made atomic.Int32
	race(4, func() {
		_, err := db.Exec(t.Context(), "CREATE TABLE raced AS SELECT 1 AS n")
		if err == nil {
			made.Add(1)
		} else if !errors.Is(err, leat.ErrExists) {
			t.Error(err)
		}
	})
	expectRows(t, db, "SELECT count(*), ? FROM raced", "1 1", made.Load())
}

func TestTruncateEmptiesATableOrAStream(t *testing.T) {
	t.Parallel()
	db := open(t, counters+`; INSERT INTO bag VALUES (1), (1);
		CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM bag; CREATE MATERIALIZED VIEW w AS SELECT count(*) FROM s`)
	session := begun(t, db, "TRUNCATE c")
	refused(t, session, "TRUNCATE s", leat.ErrUnsupported, "transaction")
	inSession(t, session, "ROLLBACK")
	expectRows(t, db, "SELECT k FROM c", "a")
	exec(t, db, "TRUNCATE c; TRUNCATE TABLE bag; TRUNCATE s; TRUNCATE STREAM s")
	expectRows(t, db, "SELECT (SELECT count(*) FROM c), (SELECT count(*) FROM s), * FROM v, w", "0 0 0 0")
	expectRows(t, db, "INSERT INTO s VALUES (1, 'again') RETURNING _leat_seq", "2")
	refused(t, db, "TRUNCATE v", leat.ErrInvalid, "only a table or a stream")
}

func TestOtherEverydayFormsWorkOrAreRefusedByName(t *testing.T) {
	t.Parallel()
	db := open(t, counters)
	exec(t, db, "WITH w(n) AS (VALUES (?), (2)) INSERT INTO bag SELECT n + ? FROM w", 1, 10)
	exec(t, db, `WITH w AS (SELECT 13) INSERT INTO bag VALUES ((FROM w));
		WITH bag AS (SELECT 11 AS gone) DELETE FROM bag b WHERE n IN (FROM bag);
		WITH w AS (SELECT max(n) AS m FROM main.bag) UPDATE main.c SET (n, note) = ROW(m, NULL) FROM w;
		CREATE MATERIALIZED VIEW main.v AS SELECT n FROM main.bag`)
	expectRows(t, db, "FROM v, c ORDER BY 1", "12 a 13 NULL; 13 a 13 NULL")
	for sql, phrase := range map[string]string{
		"DROP TABLE c, bag":                                               "several relations",
		"TRUNCATE c, bag":                                                 "several relations",
		"CREATE OR REPLACE TABLE c AS SELECT 1":                           "OR REPLACE",
		"UPDATE c SET (n, note) = (SELECT 1, '')":                         "list of values",
		"INSERT INTO c (k) FROM c ON CONFLICT ON CONSTRAINT x DO NOTHING": "ON CONSTRAINT",
		"WITH a AS (SELECT 1) INSERT INTO bag WITH b AS (FROM a) FROM b":  "WITH clause",
		"INSERT INTO c (k) FROM c ON CONFLICT (k) WHERE n > 1 DO NOTHING": "WHERE",
	} {
		refused(t, db, sql, leat.ErrUnsupported, phrase)
	}
}
