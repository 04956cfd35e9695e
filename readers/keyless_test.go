//go:build cgo

package readers_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/leatdb/leat"
)

// eachKeyless runs a test on a table with no primary key, once with a routing key and once without.
func eachKeyless(t *testing.T, test func(t *testing.T, dir string, db *leat.DB)) {
	t.Parallel()
	for _, key := range []string{"", "KEY (k)"} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			test(t, dir, openIn(t, dir, "CREATE TABLE t (k TEXT, n INT) "+key+
				"; INSERT INTO t VALUES ('a', 1), ('a', 1), ('b', NULL), ('a', 1)"))
		})
	}
}

// expectRows is expect without the names of the columns.
func expectRows(t *testing.T, from leat.Querier, sql, want string, params ...any) {
	t.Helper()
	got, err := answer(t, from, sql, params...)
	if _, rows, _ := strings.Cut(got, ": "); err != nil || rows != want {
		t.Errorf("%s\n got %q, %v\nwant %q", sql, rows, err, want)
	}
}

const numbered = "SELECT _leat_seq, k, n FROM t ORDER BY 1"

func TestEachOfEqualRowsCounts(t *testing.T) {
	eachKeyless(t, func(t *testing.T, dir string, db *leat.DB) {
		exec(t, db, `CREATE INDEX by_n ON t (n);
			CREATE MATERIALIZED VIEW sums AS SELECT k, count(*) AS rows, sum(n) AS n FROM t GROUP BY k;
			CREATE MATERIALIZED VIEW plain AS SELECT n FROM t WHERE k = 'a';
			CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM t`)
		expectRows(t, db, "SELECT _leat_seq FROM t WHERE n = 1", "1; 2; 4")
		expectRows(t, db, numbered, "1 a 1; 2 a 1; 3 b NULL; 4 a 1")

		exec(t, db, "DELETE FROM t WHERE _leat_seq = 2")
		expectRows(t, db, numbered, "1 a 1; 3 b NULL; 4 a 1")
		exec(t, db, "UPDATE t SET n = n + 1 WHERE k = 'a'; UPDATE t SET k = 'b' WHERE _leat_seq = 7")
		check := func() {
			t.Helper()
			expectRows(t, db, numbered, "3 b NULL; 6 a 2; 8 b 2")
			expectRows(t, db, "SELECT _leat_seq FROM t WHERE n = 2", "6; 8")
			expectRows(t, db, "SELECT _leat_seq FROM t WHERE k = 'b'", "3; 8")
			expectRows(t, db, "FROM sums ORDER BY k", "a 1 2; b 2 2")
			expectRows(t, db, "FROM plain, counted", "2 3")
		}
		check()
		expectRows(t, db, "SELECT _leat_seq FROM t AT (VERSION => 5) ORDER BY 1", "1; 3; 4")

		exec(t, db, "ALTER TABLE t TRIM BEFORE 8")
		seal(t, db, "t")
		if err := db.Close(); err != nil {
			t.Fatal(err)
		}
		db = openIn(t, dir, "")
		check()

		exec(t, db, `ALTER TABLE t ADD COLUMN note TEXT;
			UPDATE t SET note = 'x' WHERE k = 'b'; DELETE FROM t WHERE k = 'a'`)
		expectRows(t, db, "FROM t ORDER BY n", "b 2 x; b NULL x")
		expectRows(t, db, "FROM sums", "b 2 2")
	})
}

func TestNoUpdateOfARowWithoutAKeyIsLost(t *testing.T) {
	eachKeyless(t, func(t *testing.T, _ string, db *leat.DB) {
		var writers sync.WaitGroup
		for range 4 {
			writers.Go(func() {
				for range 5 {
					if _, err := db.Exec(t.Context(), "UPDATE t SET n = n + 1"); err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		expectRows(t, db, "SELECT n FROM t ORDER BY n", "21; 21; 21; NULL")
	})
}

func TestATransactionChangesItsOwnRowsWithoutAKeyWhileOthersInsert(t *testing.T) {
	eachKeyless(t, func(t *testing.T, _ string, db *leat.DB) {
		exec(t, db, "CREATE INDEX by_n ON t (n)")
		session := begun(t, db, "INSERT INTO t VALUES ('c', 5), ('c', 5), ('c', 6)",
			"UPDATE t SET n = 7 WHERE n = 5", "DELETE FROM t WHERE n = 6", "DELETE FROM t WHERE n = 1")
		expectRows(t, session, "FROM t WHERE n < 8", "c 7; c 7")
		expectRows(t, session, "FROM t WHERE n = 7", "c 7; c 7")
		inSession(t, begun(t, db, "INSERT INTO t VALUES ('c', 8), ('c', 8)"), "COMMIT")
		inSession(t, session, "COMMIT")
		expectRows(t, db, "FROM t ORDER BY ALL", "b NULL; c 7; c 7; c 8; c 8")

		for _, other := range []string{"DELETE FROM t WHERE n = 7", "INSERT INTO t VALUES ('d', 8)"} {
			session = begun(t, db, "UPDATE t SET n = 0 WHERE n > 6")
			exec(t, db, other)
			refusedCommit(t, session)
		}
	})
}

func TestATransformInsertsIntoATableWithoutAKey(t *testing.T) {
	eachKeyless(t, func(t *testing.T, _ string, db *leat.DB) {
		exec(t, db, `CREATE STREAM s (n INT); CREATE TRANSFORM copy INTO t AS SELECT 'z' AS k, n FROM s;
			INSERT INTO s VALUES (1), (1)`)
		expectRows(t, db, "FROM t WHERE k = 'z'", "z 1; z 1")
		for _, word := range []string{"IGNORE", "REPLACE"} {
			refused(t, db, fmt.Sprintf("INSERT OR %s INTO t VALUES ('a', 1)", word), leat.ErrInvalid, "no primary key")
		}
	})
}
