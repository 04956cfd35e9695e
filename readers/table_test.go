//go:build cgo

package readers_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

const orders = `
	CREATE TABLE orders (id BIGINT PRIMARY KEY, customer TEXT NOT NULL, total DECIMAL(12,2));
	INSERT INTO orders VALUES (1, 'ann', 10), (2, 'bob', 20), (3, 'ann', NULL)`

func TestStatementsChangeATablesCurrentRows(t *testing.T) {
	t.Parallel()
	db := open(t, orders)
	for _, step := range []struct {
		sql    string
		params []any
		want   string
	}{
		{
			"INSERT OR IGNORE INTO orders VALUES (1, 'x', 0), (4, 'cy', 40)", nil,
			"1 ann 10.00; 2 bob 20.00; 3 ann NULL; 4 cy 40.00",
		},
		{
			"INSERT OR REPLACE INTO orders (id, customer) VALUES (4, 'di')", nil,
			"1 ann 10.00; 2 bob 20.00; 3 ann NULL; 4 di 40.00",
		},
		{
			"INSERT OR REPLACE INTO orders VALUES (4, 'di', NULL)", nil,
			"1 ann 10.00; 2 bob 20.00; 3 ann NULL; 4 di NULL",
		},
		{
			"UPDATE orders SET total = total + ?, customer = ? WHERE id = ?", []any{1, "it's", 2},
			"1 ann 10.00; 2 it's 21.00; 3 ann NULL; 4 di NULL",
		},
		{
			"UPDATE orders o SET total = (SELECT max(total) FROM orders WHERE customer = o.customer) -- all", nil,
			"1 ann 10.00; 2 it's 21.00; 3 ann 10.00; 4 di NULL",
		},
		{"UPDATE orders SET id = id + 1", nil, "2 ann 10.00; 3 it's 21.00; 4 ann 10.00; 5 di NULL"},
		{
			"UPDATE orders SET total = v FROM (VALUES (5, 7), (5, 7), (9, 9)) n(k, v) WHERE id = k", nil,
			"2 ann 10.00; 3 it's 21.00; 4 ann 10.00; 5 di 7.00",
		},
		{
			"UPDATE orders SET customer = total IS DISTINCT FROM 10, total = DEFAULT WHERE id < 4", nil,
			"2 false NULL; 3 true NULL; 4 ann 10.00; 5 di 7.00",
		},
		{"DELETE FROM orders USING range(3) r(i) WHERE id = i", nil, "3 true NULL; 4 ann 10.00; 5 di 7.00"},
		{"DELETE FROM orders WHERE id IN (SELECT min(id) FROM orders)", nil, "4 ann 10.00; 5 di 7.00"},
		{"DELETE FROM orders", nil, ""},
	} {
		exec(t, db, step.sql, step.params...)
		expect(t, db, "FROM orders ORDER BY id", "id customer total: "+step.want)
	}
}

func TestARefusedStatementLeavesATableAsItWas(t *testing.T) {
	t.Parallel()
	db := open(t, orders+`; CREATE STREAM s (a INT);
		CREATE ATTRIBUTE TABLE prices (k TEXT, day DATE, p INT) ENTITY (k) AXIS (day)`,
		leat.WithLimits(leat.Limits{Row: 1000}))
	for _, c := range []struct {
		sql    string
		code   messages.Code
		phrase string
	}{
		{"INSERT INTO orders VALUES (4, 'x', 1), (1, 'x', 1)", leat.ErrConflict, "already has a row"},
		{"UPDATE orders SET id = 1", leat.ErrConflict, "already has a row"},
		{"UPDATE orders SET id = NULL", leat.ErrInvalid, `"id"`},
		{"UPDATE orders SET customer = total::TEXT", leat.ErrInvalid, `"customer"`},
		{"UPDATE orders SET customer = repeat('x', 2000)", leat.ErrTooLarge, "1000"},
		{"UPDATE orders SET total = customer", leat.ErrInvalid, "ann"},
		{"UPDATE orders SET total = 1, TOTAL = 2", leat.ErrInvalid, "named twice"},
		{"UPDATE orders SET nope = 1", leat.ErrInvalid, `no column "nope"`},
		{"UPDATE orders SET _leat_seq = 1", leat.ErrInvalid, "system column"},
		{"UPDATE orders SET total = ?", leat.ErrInvalid, "parameter"},
		{"UPDATE orders SET total = 1 2", leat.ErrInvalid, `near "2"`},
		{"UPDATE orders SET customer = (FROM read_text('x'))", leat.ErrInvalid, "read_text"},
		{"DELETE FROM orders WHERE nope", leat.ErrInvalid, "nope"},
		{"DELETE FROM nope", leat.ErrNotFound, "nope"},
		{"DELETE FROM prices", leat.ErrInvalid, "is an attribute table"},
		{"INSERT OR REPLACE INTO s VALUES (1)", leat.ErrInvalid, "is a stream"},
		{"ALTER STREAM orders DROP total", leat.ErrInvalid, "is a table, not a stream"},
		{"ALTER TABLE s ADD b INT", leat.ErrInvalid, "is a stream, not a table"},
		{"ALTER TABLE orders DROP id", leat.ErrInvalid, "id"},
		{"DROP STREAM orders", leat.ErrInvalid, "table"},
		{"DROP TABLE IF EXISTS s", leat.ErrInvalid, "stream"},
	} {
		refused(t, db, c.sql, c.code, c.phrase)
	}
	refused(t, snapshot(t, db), "DELETE FROM orders", leat.ErrInvalid, "a snapshot only reads")
	expect(t, db, "SELECT _leat_seq, * FROM orders",
		"_leat_seq id customer total: 1 1 ann 10.00; 2 2 bob 20.00; 3 3 ann NULL")
}

func TestConcurrentUpdatesLoseNone(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE TABLE counters (id INT PRIMARY KEY, n INT); INSERT INTO counters VALUES (1, 0), (2, 0)")
	var writers sync.WaitGroup
	for i := range 32 {
		writers.Go(func() {
			_, err := db.Exec(t.Context(), "UPDATE counters SET n = n + 1"+[]string{"", " WHERE id = 1"}[i%2])
			if err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	expect(t, db, "FROM counters ORDER BY id", "id n: 1 32; 2 16")
}

func TestATablesPastOutlastsTrimmingUpToItsEnd(t *testing.T) {
	t.Parallel()
	db := open(t, orders+`; UPDATE orders SET total = 11 WHERE id = 1; DELETE FROM orders WHERE id = 2;
		ALTER TABLE orders TRIM BEFORE 5`)
	seal(t, db)
	expect(t, db, "SELECT _leat_seq, _leat_commit, id FROM orders", "_leat_seq _leat_commit id: 3 3 3; 4 4 1")
	expect(t, db, "SELECT id, total FROM orders AT (VERSION => 4)", "id total: 2 20.00; 3 NULL; 1 11.00")
	expect(t, db, "SELECT total FROM orders AT (VERSION => 4) WHERE id = 2", "total: 20.00")
	expect(t, db, "SELECT id FROM orders AT (VERSION => 0)", "id: ")
	refused(t, db, "FROM orders AT (VERSION => 3)", leat.ErrTrimmed, "trimmed")
	refused(t, db, "FROM orders AT (VERSION => 6)", leat.ErrAhead, "ends at")
}

func TestExplainSaysHowATableIsRead(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE TABLE t (a INT, b INT, c INT, PRIMARY KEY (a, b)) KEY (a);
		INSERT INTO t SELECT 1, i, 0 FROM range(2000) r(i); INSERT INTO t VALUES (2, 1, 0), (2, 2, 0), (2, 3, 0);
		DELETE FROM t WHERE b = 3`)
	for where, want := range map[string]string{
		"a = 1 AND b IN (2, 3)": "key lookup 1", "a = 2": "index 2", "a = 1": "scan 2001", "c = 0": "scan 2001",
	} {
		expect(t, db, "EXPLAIN FROM t WHERE "+where, "relation plan rows files skipped: t "+want+" 0 0")
	}
}

func TestATableOfTheSameNameHasNoneOfTheOldRows(t *testing.T) {
	t.Parallel()
	db := open(t, orders)
	expect(t, db, "SELECT count(*) AS n FROM orders", "n: 3")
	exec(t, db, `DROP TABLE orders; CREATE TABLE orders (id TEXT PRIMARY KEY);
		INSERT INTO orders VALUES ('a'), ('b'), ('c'), ('d')`)
	expect(t, db, "FROM orders", "id: a; b; c; d")
}

func TestDeeplyNestedListsAreReadOnceSealed(t *testing.T) {
	t.Parallel()
	const depth = messages.MaxNesting
	value := strings.Repeat("[", depth) + "7" + strings.Repeat("]", depth)
	db := open(t, fmt.Sprintf(`CREATE STREAM s (n INT); INSERT INTO s VALUES (1);
		ALTER STREAM s ADD deep INT%s; INSERT INTO s VALUES (2, %s)`, strings.Repeat("[]", depth), value))
	seal(t, db)
	expect(t, db, "FROM s", "n deep: 1 NULL; 2 "+value)
	exec(t, db, "ALTER STREAM s DROP deep; INSERT INTO s VALUES (3)")
	seal(t, db)
	expect(t, db, "FROM s", "n: 1; 2; 3")
}
