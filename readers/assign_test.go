//go:build cgo

package readers_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// writings are the ways in which SQL writes a value, %s, to the column v of the table t.
var writings = []string{
	"INSERT OR REPLACE INTO t VALUES (1, %s)",
	"INSERT OR REPLACE INTO t SELECT 1, %s",
	"INSERT OR REPLACE INTO t BY NAME SELECT %s AS v, * FROM one",
	"UPDATE t SET v = %s",
	"CREATE TRANSFORM x INTO t AS SELECT id, %s AS v FROM one",
}

func TestAWrittenValueIsExactOrRefusedUnlessItIsAComputedNumber(t *testing.T) {
	t.Parallel()
	const no = "refused"
	type written struct {
		value, want string
		params      []any
	}
	v := func(value, want string, params ...any) written { return written{value, want, params} }
	ahead := time.FixedZone("", 3600)
	for columnType, cases := range map[string][]written{
		"DECIMAL(5,2)": {
			v("0.125", no), v("0.120", "0.12"), v("?", no, 0.125), v("0.125::DECIMAL(5,2)", "0.13"), v("1 / 8", "0.13"),
			v("-0.125 * 1", "-0.13"), v("2 / 3", "0.67"), v("1e-9 * 1", "0.00"), v("999.995 * 1", no), v("0 / 0", no),
			v("coalesce(0.125, 1)", no), v("CASE WHEN true THEN 0.125 END", no), v("coalesce(1 / 8, 0)", "0.13"),
			v("0.1000000000000000000000000000000000000000001", no), v("'0.125'", no),
		},
		"INTEGER": {
			v("1.6", no), v("?", no, 1.6), v("2.0", "2"), v("1.6::INTEGER", "2"), v("8 / 5", "2"), v("5 / 2", "2"),
			v("2.5 * 1", "3"), v("true", no), v("'1.6'", no), v("'12'", "12"), v("1e-400", no),
		},
		"BOOLEAN": {v("7", no), v("3 + 4", no), v("?", no, 1), v("7::BOOLEAN", "true"), v("'true'", "true")},
		"FLOAT":   {v("1e-60", no), v("?", no, 1e-60), v("1e-30 * 1e-30", no), v("1e39", no), v("0.1", "0.1")},
		"TEXT":    {v("7", no), v("3 + 4", "7"), v("7::TEXT", "7")},
		"BLOB": {
			v(`'\x00a'`, "AGE="), v(`'\q'`, no), v("?", "XHgwMA==", `\x00`), v(`if(true, '\x00', NULL)`, "AA=="),
		},
		"DATE": {
			v("'2024-03-10 12:00:00'", no), v("TIMESTAMP '2024-03-10 12:00:00'", no),
			v("TIMESTAMP '2024-03-10'", "2024-03-10"), v("DATE '2024-03-10' + INTERVAL 1 HOUR", no),
			v("TIMESTAMP '2024-03-10 12:00:00'::DATE", "2024-03-10"),
			v("?", "2024-03-10", time.Date(2024, 3, 10, 0, 0, 0, 0, ahead)),
		},
		"TIMESTAMP": {
			v("'2024-03-10T23:30:00-05:00'", "2024-03-11T04:30:00Z"),
			v("TIMESTAMP_NS '2024-03-10 00:00:00.0000019'", "2024-03-10T00:00:00.000001Z"),
		},
		"BIGINT[]": {
			v("[1, 1.6]", no), v("[9007199254740993, 2e0]", "[9007199254740993,2]"),
			v("[8 / 5, 1]", "[2,1]"), v("[8 / 5, 1.6]", no),
		},
		"STRUCT(a INTEGER, d DATE)": {
			v("{a: 1, extra: 2}", no), v("{a: 1 + 1, extra: 2}", no), v("{a: 1.6}", no),
			v("{A: 8 / 5}", `{"a":2,"d":null}`), v("{d: TIMESTAMP '2024-03-10 12:00:00'}", no),
			v("(1, '2024-03-10')", `{"a":1,"d":"2024-03-10"}`), v("(1, NULL, 2)", no),
			v("?", no, messages.Row{"a": 1, "extra": 2}),
		},
		"MAP(TEXT, DECIMAL(3,1))": {v("MAP {'a': 0.25}", no), v("MAP {'a': 1 / 4}", `{"a":"0.3"}`)},
		"JSON": {
			v("{z: '<', a: [1.50, .5], m: MAP {1: 2 * 1.5}}", `{"z":"<","a":[1.50,0.5],"m":{"1":3.0}}`),
			v("'[1]'", "[1]"),
		},
	} {
		t.Run(columnType, func(t *testing.T) {
			t.Parallel()
			db := open(t, "CREATE STREAM one (id INT); INSERT INTO one VALUES (1)")
			exec(t, db, "CREATE TABLE t (id INT PRIMARY KEY, v "+columnType+")")
			for _, c := range cases {
				for _, writing := range writings {
					if c.params != nil && strings.HasPrefix(writing, "CREATE") {
						continue
					}
					exec(t, db, "DROP TRANSFORM IF EXISTS x; INSERT OR REPLACE INTO t VALUES (1, NULL)")
					sql, got := fmt.Sprintf(writing, c.value), ""
					_, err := db.Exec(t.Context(), sql, c.params...)
					if err == nil {
						got, err = answer(t, db, "SELECT v FROM t")
					}
					isRefusal := errors.Is(err, leat.ErrInvalid) || errors.Is(err, leat.ErrStalled)
					if isRefusal && strings.Contains(err.Error(), `row 1, column "v"`) {
						got = "v: " + no
					}
					if got != "v: "+c.want {
						t.Errorf("%s %v: got %q, %v, want %s", sql, c.params, got, err, c.want)
					}
				}
			}
		})
	}
}

func TestOnlyANumberThatTheStatementComputedIsRounded(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (k INT, fine DECIMAL(9,3)); INSERT INTO s VALUES (1, 0.125);
		CREATE TABLE t (k INT PRIMARY KEY, v DECIMAL(5,2))`)
	for _, query := range []string{
		"SELECT k, avg(fine) FROM s GROUP BY k",
		"SELECT k, x FROM (SELECT k, fine * 1 AS x FROM s)",
		"WITH c(k, x) AS (SELECT k, fine * 1 FROM s) FROM c",
		"SELECT k, (SELECT sum(fine) FROM s) FROM s",
		"SELECT * REPLACE (fine * 1 AS fine) FROM s",
		"SELECT * FROM (SELECT k FROM s) JOIN (SELECT 1 AS k, 1 / 8 AS x) USING (k)",
		"SELECT 1, 1 / 8 UNION ALL SELECT 1, 1 / 8",
	} {
		exec(t, db, "DELETE FROM t; INSERT OR REPLACE INTO t "+query)
		expect(t, db, "FROM t", "k v: 1 0.13")
	}
	for _, query := range []string{
		"FROM s", "SELECT k, fine FROM s", "FROM (VALUES (1, 0.125))", "SELECT 1, 0.125 UNION ALL SELECT 2, 1",
		"SELECT k, x FROM (SELECT k + 0 AS k, 0.125 AS x FROM s)", "SELECT 1, unnest([0.125])",
	} {
		refused(t, db, "INSERT OR REPLACE INTO t "+query, leat.ErrInvalid, `row 1, column "v"`)
	}
	exec(t, db, "UPDATE t SET v = l.v FROM (SELECT k, sum(fine) * 3 AS v FROM s GROUP BY k) l WHERE l.k = t.k")
	expect(t, db, "FROM t", "k v: 1 0.38")
	refused(t, db, "UPDATE t SET v = fine FROM s", leat.ErrInvalid, "(where k = 1)")
	exec(t, db, "CREATE TRANSFORM x INTO t AS SELECT k, fine AS v FROM s")
	refused(t, db, "FROM t", leat.ErrStalled, "0.125")
}

func TestReplacingSomeColumnsKeepsTheOthers(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE TABLE t (id INT PRIMARY KEY, a INT, b TEXT); INSERT INTO t VALUES (1, 1, 'kept')")
	exec(t, db, "ALTER TABLE t ADD c INT; INSERT OR REPLACE INTO t (id, a) VALUES (1, 2), (2, 2), (2, 3)")
	expect(t, db, "FROM t ORDER BY id", "id a b c: 1 2 kept NULL; 2 3 NULL NULL")
	exec(t, db, "INSERT OR REPLACE INTO t BY NAME SELECT 7 AS c, NULL AS a, 1 AS id")
	expect(t, db, "FROM t ORDER BY id", "id a b c: 1 NULL kept 7; 2 3 NULL NULL")
	refused(t, db, "INSERT OR REPLACE INTO t (a) VALUES (1)", leat.ErrInvalid, `row 1, column "id"`)

	exec(t, db, orders+"; INSERT OR REPLACE INTO orders (id, total) VALUES (1, 5)")
	refused(t, db, "INSERT OR REPLACE INTO orders (id, total) VALUES (1, 6), (9, 6)",
		leat.ErrInvalid, `row 2, column "customer"`)
	expect(t, db, "FROM orders WHERE id = 1", "id customer total: 1 ann 5.00")
}

func TestReplacingSomeColumnsLosesNoOtherWritersUpdate(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t VALUES (1, 0, 0)")
	var writers sync.WaitGroup
	for i := range 36 {
		writers.Go(func() {
			sql := []string{
				"UPDATE t SET b = b + 1 WHERE id = 1",
				"INSERT OR REPLACE INTO t (id, a) SELECT id, a + 1 FROM t WHERE id = 1",
				"INSERT OR REPLACE INTO t (id, " + []string{"a", "b"}[i%2] + ") VALUES (2, 7)",
			}[i%3]
			if _, err := db.Exec(t.Context(), sql); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	expect(t, db, "FROM t ORDER BY id", "id a b: 1 12 12; 2 7 7")
}

func TestAnUpdateWhoseMatchesDifferIsRefused(t *testing.T) {
	t.Parallel()
	db := open(t, orders)
	const update = "UPDATE orders SET total = v FROM (VALUES %s) n(k, v) WHERE id = k"
	refused(t, db, fmt.Sprintf(update, "(1, 5), (2, 7), (2, 7), (2, 8)"), leat.ErrInvalid, "more than once")
	refused(t, db, fmt.Sprintf(update, "(2, NULL), (2, 0)"), leat.ErrInvalid, "(where id = 2)")
	// A type that no column has makes DuckDB run the query inside another.
	refused(t, db, fmt.Sprintf(update, "(1, 5::SMALLINT), (2, 7::SMALLINT), (1, 6::SMALLINT)"),
		leat.ErrInvalid, "more than once")
	exec(t, db, fmt.Sprintf(update, "(2, 7), (2, 7)"))
	expect(t, db, "SELECT total FROM orders ORDER BY id", "total: 10.00; 7.00; NULL")
}
