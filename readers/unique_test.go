//go:build cgo

package readers_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

func TestAnUpdateCanSwapOrShiftUniqueValues(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"PRIMARY KEY", ""} {
		db := open(t, "CREATE TABLE t (id INT "+key+", n INT UNIQUE); INSERT INTO t VALUES (1, 1), (2, 2), (3, NULL)")
		exec(t, db, "UPDATE t SET n = 3 - n; UPDATE t SET n = n + 1, id = id + 1")
		refused(t, db, "UPDATE t SET n = 7", leat.ErrConflict, `"n" = 7, which breaks the unique constraint "t_n_key"`)
		refused(t, db, "UPDATE t SET n = 2 WHERE id = 4", leat.ErrConflict, "t_n_key")
		exec(t, db, "DELETE FROM t WHERE n = 2; INSERT OR IGNORE INTO t VALUES (5, 3), (6, 2), (7, 2)")
		expectRows(t, db, "FROM t ORDER BY id", "2 3; 4 NULL; 6 2")

		session := begun(t, db, "UPDATE t SET n = 5 - n", "DELETE FROM t WHERE n = 2", "INSERT INTO t VALUES (8, 2)")
		expectRows(t, session, "SELECT id FROM t WHERE n = 2", "8")
		inSession(t, session, "COMMIT")
		expectRows(t, db, "FROM t ORDER BY id", "4 NULL; 6 3; 8 2")
	}
}

func TestAnUpsertThatLeavesColumnsOutIsJudgedByItsWholeRow(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE TABLE t (id INT PRIMARY KEY, a TEXT, b TEXT, UNIQUE (a, b));
		INSERT INTO t VALUES (1, 'x', ''), (2, '', 'x'), (3, 'y', '')`)
	refused(t, db, "INSERT OR REPLACE INTO t (id, a) VALUES (3, 'x')", leat.ErrConflict, `"a" = "x" and "b" = ""`)
	_, err := db.Append(t.Context(), "t", messages.JSON([]byte(`{"id":3,"a":"x"}`)), leat.As(messages.UpsertRows))
	if !errors.Is(err, leat.ErrConflict) {
		t.Errorf("got %v, want a conflict", err)
	}
}

func TestAUniqueIndexChecksTheRowsThatExistAndServesLookups(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"TABLE", "STREAM"} {
		db := open(t, "CREATE "+kind+" r (a INT, b INT, c INT UNIQUE); INSERT INTO r VALUES (1, 1, 1), (1, 2, 2)")
		refused(t, db, "CREATE UNIQUE INDEX i ON r (a)", leat.ErrConflict, `"a" = 1, which breaks the unique index "i"`)
		exec(t, db, "CREATE UNIQUE INDEX i ON r (b); CREATE UNIQUE INDEX IF NOT EXISTS i ON r (b)")
		refused(t, db, "INSERT INTO r SELECT 5, b, NULL FROM r", leat.ErrConflict, `unique index "i"`)
		if plan, err := answer(t, db, "EXPLAIN FROM r WHERE c = 2"); err != nil || !strings.Contains(plan, "r_c_key") {
			t.Errorf("the plan does not use the constraint: %s, %v", plan, err)
		}
		expectRows(t, db, "FROM r WHERE c = 2", "1 2 2")
		exec(t, db, "DROP INDEX i; INSERT INTO r VALUES (5, 1, NULL)")
	}
}

func TestAUniqueColumnCanBeRenamedAndWidened(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"TABLE", "STREAM"} {
		db := open(t, "CREATE "+kind+" r (a INT UNIQUE); INSERT INTO r VALUES (1)")
		seal(t, db)
		exec(t, db, "INSERT INTO r VALUES (2); ALTER "+kind+" r ALTER a TYPE BIGINT; ALTER "+kind+" r RENAME a TO b")
		exec(t, db, "INSERT INTO r VALUES (4294967297)")
		for _, taken := range []string{"1", "2", "4294967297"} {
			refused(t, db, "INSERT INTO r VALUES ("+taken+")", leat.ErrConflict, `"b" = `+taken)
			expectRows(t, db, "FROM r WHERE b = "+taken, taken)
		}
	}
}

func TestADefaultIsAUniqueValueLikeAnyOther(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"TABLE", "STREAM"} {
		db := open(t, "CREATE "+kind+" r (n INT CHECK (n > 0), id UUID DEFAULT uuid() UNIQUE, a INT DEFAULT 7 UNIQUE)")
		exec(t, db, "INSERT INTO r (n) VALUES (1); INSERT INTO r (n, a) VALUES (2, 2), (3, 3)")
		refused(t, db, "INSERT INTO r (n) VALUES (4)", leat.ErrConflict, `"a" = 7`)
		exec(t, db, "INSERT OR IGNORE INTO r (n, a) VALUES (5, 2), (6, 6); ALTER "+kind+" r ADD b INT DEFAULT 1")
		refused(t, db, "ALTER "+kind+" r ADD UNIQUE (b)", leat.ErrConflict, `"b" = 1`)
		exec(t, db, "ALTER "+kind+" r ADD UNIQUE (n, b)")
		refused(t, db, "INSERT INTO r (n, a) VALUES (6, 8)", leat.ErrConflict, `"n" = 6 and "b" = 1`)
	}
}

func TestUniqueIsRefusedWhereItCannotHold(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE ATTRIBUTE TABLE a (e INT, x INT, p INT) ENTITY (e) AXIS (x)")
	refused(t, db, "ALTER TABLE a ADD UNIQUE (p)", leat.ErrUnsupported, "attribute table")
	refused(t, db, "CREATE UNIQUE INDEX i ON a (p)", leat.ErrUnsupported, "attribute table")
	refused(t, db, "CREATE TABLE t (a DOUBLE UNIQUE)", leat.ErrUnsupported, "DOUBLE")
	refused(t, db, "CREATE TABLE t (a INT, UNIQUE (b))", leat.ErrInvalid, `"b" is not among`)
}
