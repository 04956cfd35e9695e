//go:build cgo

package readers_test

import (
	"fmt"
	"testing"

	"github.com/leatdb/leat"
)

const mixedColumns = `d DECIMAL(5,2), i INT, b BIGINT, dt DATE, f DOUBLE, word TEXT, j JSON,
	l BIGINT[], s STRUCT(ok BOOLEAN, n BIGINT)`

func TestALiteralThatAnotherTypeWouldChangeIsRefused(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM u ("+mixedColumns+")")
	for query, column := range map[string]string{
		"SELECT * FROM (VALUES (9007199254740993), (1e0))":                          "b",
		"SELECT 9007199254740993 UNION ALL SELECT 1e0":                              "b",
		"SELECT 9007199254740993 UNION ALL SELECT 2e0":                              "j",
		"SELECT unnest([9007199254740993, 1e0])":                                    "b",
		"SELECT 1.0000000000000000001 UNION ALL SELECT 1e0":                         "b",
		"SELECT f FROM u UNION ALL SELECT 9007199254740993":                         "b",
		"FROM (FROM range(0)) UNION ALL SELECT 1e0 UNION SELECT 9007199254740993":   "b",
		"VALUES (coalesce(NULL::INT, '1.6'))":                                       "i",
		"SELECT true UNION ALL SELECT 2":                                            "i",
		"SELECT 1.6 UNION ALL SELECT 1 + 1":                                         "i",
		"SELECT * FROM (VALUES (1.6), (1 + 1))":                                     "i",
		"WITH c(x) AS (SELECT coalesce(1.6, 1 + 1)) SELECT x FROM c":                "i",
		"SELECT 0.125 UNION ALL SELECT 1 / 8":                                       "d",
		"SELECT coalesce(NULL::FLOAT, 0.1)":                                         "f",
		"SELECT [9007199254740993] UNION ALL SELECT [1e0]":                          "l",
		"SELECT [coalesce(1.6, 1 + 1)]":                                             "l",
		"SELECT {ok: true, n: 9007199254740993} UNION SELECT {n: 1e0, ok: false}":   "s",
		"SELECT x.n FROM (SELECT {n: 9007199254740993} AS x UNION SELECT {n: 1e0})": "b",
	} {
		refused(t, db, "INSERT INTO u ("+column+") "+query, leat.ErrInvalid, fmt.Sprintf("column %q", column))
	}
	refused(t, db, "INSERT INTO u (dt) SELECT coalesce(NULL::DATE, '2024-01-01 12:00')", leat.ErrInvalid, "12:00")
	refused(t, db, "INSERT INTO u (dt) SELECT if(true, '2024-01-02 12:00', current_date)", leat.ErrInvalid, "12:00")
	refused(t, db, "INSERT INTO u (b) SELECT ? UNION ALL SELECT 1e0", leat.ErrInvalid, "9007199254740993", 1<<53+1)
	refused(t, db, "INSERT INTO u (i) SELECT coalesce(?, 1 + 1)", leat.ErrInvalid, "1.6", 1.6)
	refused(t, db, "INSERT INTO u (i) SELECT coalesce(NULL::INT, '1.6')", leat.ErrInvalid, `"1.6" would be rounded`)
	expect(t, db, "SELECT count(*) AS n FROM u", "n: 0")

	exec(t, db, "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, NULL)")
	refused(t, db, "UPDATE t SET v = coalesce(v, '1.6')", leat.ErrInvalid, `column "v"`)
	exec(t, db, "CREATE STREAM n (i INT); INSERT INTO n VALUES (NULL)")
	exec(t, db, "CREATE TRANSFORM x INTO u AS SELECT coalesce(i * 2, 1.6) AS i FROM n")
	refused(t, db, "FROM u", leat.ErrStalled, "1.6")
}

func TestALiteralThatAnotherTypeLeavesAloneIsWritten(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE TABLE t (id INT PRIMARY KEY, "+mixedColumns+")")
	for _, c := range []struct{ column, query, want string }{
		{"b", "VALUES (9007199254740992), (1e0)", "1; 9007199254740992"},
		{"d", "SELECT 0.12 UNION ALL SELECT 1 / 8", "0.12; 0.13"},
		{"d", "SELECT coalesce(0.125, 1 / 8)::DECIMAL(5,2)", "0.13"},
		{"d", "SELECT * REPLACE (x * 1 AS x) FROM (VALUES (0.125)) v(x)", "0.13"},
		{"i", "SELECT CASE WHEN false THEN 1.6 ELSE 2 END", "2"},
		{"i", "SELECT coalesce(NULL::INT, '12')", "12"},
		{"i", "SELECT 1 UNION ALL SELECT '2'", "1; 2"},
		{"i", "SELECT x FROM (SELECT 2 * 1.0 AS x) ANTI JOIN (VALUES (1.6)) v(x) USING (x)", "2"},
		{"i", "SELECT {a: 1, b: 'x', c: true}.a", "1"},
		{"i", "SELECT x FROM (SELECT 2 AS x) JOIN (VALUES (1.6), (2)) v(x) USING (x)", "2"},
		{"f", "SELECT 0.1 UNION ALL SELECT 1 / 4", "0.1; 0.25"},
		{"dt", "SELECT coalesce(NULL::TIMESTAMP, '2024-01-01')", "2024-01-01"},
		{"word", "SELECT coalesce(NULL + 1, 0)", "0"},
		{"j", "SELECT 1.5 UNION ALL SELECT 2e0", "1.5; 2"},
		{"s", "VALUES ({ok: true, n: 1}), ({ok: false, n: 2})", `{"ok":false,"n":2}; {"ok":true,"n":1}`},
	} {
		exec(t, db, "DELETE FROM t; INSERT INTO t (id, "+c.column+") "+
			"SELECT row_number() OVER (), * FROM ("+c.query+")")
		expect(t, db, "SELECT "+c.column+" AS v FROM t ORDER BY 1", "v: "+c.want)
	}
}
