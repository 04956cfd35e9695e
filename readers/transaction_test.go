//go:build cgo

package readers_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

const twoAccounts = `CREATE TABLE t (id INT PRIMARY KEY, n INT, note TEXT); CREATE INDEX by_n ON t (n);
	INSERT INTO t VALUES (1, 10, 'one'), (2, 20, 'two'); CREATE STREAM s (id INT) KEY (id); INSERT INTO s VALUES (1);`

func inSession(t *testing.T, session *leat.Session, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		rows, err := session.Query(t.Context(), sql)
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		rows.Close()
	}
}

func begun(t *testing.T, db *leat.DB, statements ...string) *leat.Session {
	t.Helper()
	session := db.Session()
	t.Cleanup(session.Close)
	inSession(t, session, append([]string{"BEGIN"}, statements...)...)
	return session
}

func refusedCommit(t *testing.T, session *leat.Session) {
	t.Helper()
	if _, err := session.Query(t.Context(), "COMMIT"); !errors.Is(err, leat.ErrConflict) {
		t.Errorf("the commit gave %v, want a conflict", err)
	}
}

func TestATransactionsStatementsSeeItsWritesAndNobodyElseDoes(t *testing.T) {
	t.Parallel()
	db := open(t, twoAccounts+"CREATE ATTRIBUTE TABLE a (e INT, x INT, p INT, q INT) ENTITY (e) AXIS (x);"+
		"INSERT INTO a VALUES (1, 1, 5, NULL)")
	session := begun(t, db, "UPDATE t SET n = n + 1 WHERE id = 1", "INSERT INTO t SELECT id + 2, n, note FROM t",
		"DELETE FROM t WHERE id = 2", "INSERT OR REPLACE INTO t (id, n) VALUES (3, 30)",
		"INSERT INTO s SELECT id FROM t WHERE id > 2 ORDER BY id", "INSERT INTO a VALUES (1, 1, NULL, 6)")
	after := map[string]string{
		"FROM t ORDER BY id":                          "id n note: 1 11 one; 3 30 one; 4 20 two",
		"SELECT id FROM t WHERE n = 20":               "id: 4",
		"SELECT n FROM t WHERE id = 3":                "n: 30",
		"SELECT _leat_seq AS seq, id FROM s":          "seq id: 1 1; 2 3; 3 4",
		"SELECT id FROM s WHERE id = 4":               "id: 4",
		"SELECT p, q FROM a":                          "p q: 5 6",
		"SELECT sum(n) AS n FROM t AT (VERSION => 2)": "n: 30",
	}
	for query, want := range after {
		expect(t, session, query, want)
	}
	expect(t, db, "SELECT sum(n) AS n, (SELECT count(*) FROM s) AS s FROM t", "n s: 30 1")
	inSession(t, session, "COMMIT")
	for query, want := range after {
		expect(t, db, query, want)
	}
}

func TestWriteSkewAndPhantomsAreConflicts(t *testing.T) {
	t.Parallel()
	db := open(t, twoAccounts)
	first := begun(t, db, "UPDATE t SET n = n - 30 WHERE id = 1 AND (SELECT sum(n) FROM t) >= 30")
	second := begun(t, db, "UPDATE t SET n = n - 30 WHERE id = 2 AND (SELECT sum(n) FROM t) >= 30")
	inSession(t, first, "COMMIT")
	refusedCommit(t, second)

	const once = "INSERT INTO s SELECT %d WHERE NOT EXISTS (FROM s WHERE id = %[1]d)"
	first, second = begun(t, db, fmt.Sprintf(once, 7)), begun(t, db, fmt.Sprintf(once, 7))
	other := begun(t, db, fmt.Sprintf(once, 8))
	inSession(t, first, "COMMIT")
	refusedCommit(t, second)
	inSession(t, other, "COMMIT")
	expect(t, db, "SELECT sum(n) AS n, (SELECT sum(id) FROM s) AS s FROM t", "n s: 0 16")
}

func TestAScriptsTransactionIsStoredWholeOrRolledBack(t *testing.T) {
	t.Parallel()
	db := open(t, twoAccounts)
	for script, code := range map[string]error{
		"INSERT INTO t VALUES (1, 1, ''); COMMIT": leat.ErrConflict,
		"SELECT 1":                     leat.ErrInvalid,
		"CREATE STREAM u (a INT); END": leat.ErrUnsupported,
		"BEGIN":                        leat.ErrInvalid,
		"ROLLBACK":                     nil,
		"ABORT; COMMIT":                leat.ErrInvalid,
	} {
		if _, err := db.Exec(t.Context(), "BEGIN; INSERT INTO s VALUES (9); "+script); !errors.Is(err, code) {
			t.Errorf("%s: got %v, want %v", script, err, code)
		}
	}
	exec(t, db, "START TRANSACTION; INSERT INTO s VALUES (2); DELETE FROM t; COMMIT WORK")
	expect(t, db, "SELECT sum(id) AS s, (SELECT count(*) FROM t) AS t FROM s", "s t: 3 0")
	refused(t, db, "BEGIN", leat.ErrInvalid, "script or a session")
}

func TestATransactionThatReadsAViewHasReadItsSources(t *testing.T) {
	t.Parallel()
	db := open(t, twoAccounts+"CREATE MATERIALIZED VIEW total AS SELECT sum(n) AS n FROM t")
	session := begun(t, db, "INSERT INTO s VALUES (2)")
	expect(t, session, "FROM total", "n: 30")
	exec(t, db, "INSERT INTO t VALUES (3, 5, '')")
	expect(t, session, "FROM total", "n: 30")
	refusedCommit(t, session)

	session = begun(t, db)
	expect(t, session, "FROM total", "n: 35")
	inSession(t, session, "DELETE FROM t")
	refused(t, session, "FROM total", leat.ErrInvalid, "does not show")
	inSession(t, session, "COMMIT")
}

func TestDeletingATimersRowCancelsIt(t *testing.T) {
	t.Parallel()
	db := open(t, twoAccounts)
	expect(t, db, "SELECT count(*) AS n FROM leat_timers", "n: 0")
	due := leat.At(time.Date(2999, 1, 2, 0, 0, 0, 0, time.UTC))
	if _, err := db.Append(t.Context(), "s", messages.JSON([]byte(`{"id":2}`)), due, leat.Timer("far")); err != nil {
		t.Fatal(err)
	}
	expect(t, db, "SELECT name, relation, year(due) AS y, error FROM leat_timers",
		"name relation y error: far s 2999 NULL")
	if _, err := db.Exec(t.Context(), "UPDATE leat_timers SET due = now()"); !errors.Is(err, leat.ErrInvalid) {
		t.Errorf("an update gave %v", err)
	}
	exec(t, db, "DELETE FROM leat_timers WHERE relation = 's'")
	expect(t, db, "SELECT count(*) AS n FROM leat_timers", "n: 0")
}

func TestATransactionThatLooksAtTheCatalogHasReadIt(t *testing.T) {
	t.Parallel()
	db := open(t, twoAccounts)
	shown := begun(t, db, "SHOW TABLES", "INSERT INTO s VALUES (2)")
	described := begun(t, db, "DESCRIBE t", "INSERT INTO s VALUES (3)")
	exec(t, db, "DROP TABLE t CASCADE")
	refusedCommit(t, shown)
	refusedCommit(t, described)
}
