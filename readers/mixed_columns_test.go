//go:build cgo

package readers_test

import (
	"testing"

	"github.com/leatdb/leat"
)

const storedNumbers = `
	CREATE STREAM u (` + mixedColumns + `, fine DECIMAL(38,20));
	CREATE STREAM whole (n BIGINT);
	CREATE STREAM floats (x DOUBLE);
	CREATE TABLE t (id INT PRIMARY KEY, big BIGINT, small BIGINT, i INT, f DOUBLE, huge DOUBLE, r FLOAT,
		d DECIMAL(5,2), fine DECIMAL(38,20), wide DECIMAL(38,0), l BIGINT[], s STRUCT(n BIGINT, x DOUBLE));
	INSERT INTO whole VALUES (9007199254740993);
	INSERT INTO floats VALUES (1);
	INSERT INTO t VALUES (1, 9007199254740993, 7, 16777217, 2, 1e18, 1,
		1.6, 1.00000000000000000001, 1, [9007199254740993], {n: 9007199254740993, x: 1e18})`

func TestAStoredNumberThatAnotherTypeMayHaveChangedIsRefused(t *testing.T) {
	t.Parallel()
	db := open(t, storedNumbers)
	for query, column := range map[string]string{
		"SELECT big FROM t UNION ALL SELECT 1e0":                            "b",
		"SELECT '-9007199254740993'::BIGINT UNION SELECT 1e0":               "b",
		"SELECT '1.00000000000000000001'::DECIMAL(38,20) UNION FROM floats": "fine",
		"FROM floats UNION ALL FROM whole":                                  "b",
		"SELECT x FROM (FROM floats UNION ALL SELECT w.* FROM whole w)":     "b",
		"SELECT n FROM whole UNION BY NAME SELECT x AS n FROM floats":       "b",
		"FROM floats UNION SELECT COLUMNS('big') FROM t":                    "b",
		"FROM whole FULL JOIN floats f(n) USING (n)":                        "b",
		"SELECT coalesce(big, f) FROM t":                                    "b",
		"SELECT coalesce(fine, wide) FROM t":                                "fine",
		"SELECT coalesce(i, 1::FLOAT) FROM t":                               "f",
		"SELECT ifnull(big, f) FROM t":                                      "j",
		"SELECT CASE WHEN id = 1 THEN big ELSE big / 2 END FROM t":          "b",
		"SELECT (SELECT coalesce(big, x) FROM floats) FROM t":               "b",
		"SELECT coalesce(i, r) FROM t":                                      "i",
		"SELECT coalesce(fine, f) FROM t":                                   "fine",
		"SELECT coalesce(d, small / 2) FROM t":                              "i",
		"SELECT [big, f] FROM t":                                            "l",
		"SELECT unnest([big, f]) FROM t":                                    "b",
		"SELECT coalesce(l, [f]) FROM t":                                    "l",
		"SELECT coalesce(s.n, f) FROM t":                                    "b",
		"SELECT {n: big} FROM t UNION SELECT {n: 1e0}":                      "s",
		"VALUES (coalesce((FROM whole), 1e0))":                              "b",
	} {
		refused(t, db, "INSERT INTO u ("+column+") "+query, leat.ErrInvalid, "cast them all")
	}
	expect(t, db, "SELECT count(*) AS n FROM u", "n: 0")

	refused(t, db, "UPDATE t SET big = coalesce(big, f)", leat.ErrInvalid, "cast them all")
	exec(t, db, "CREATE TRANSFORM x INTO u AS SELECT coalesce(n, 1e0) AS b FROM whole")
	refused(t, db, "FROM u", leat.ErrStalled, "cast them all")
}

func TestAStoredNumberThatAnotherTypeLeavesAloneIsWritten(t *testing.T) {
	t.Parallel()
	db := open(t, storedNumbers+"; CREATE TABLE w (id INT PRIMARY KEY, "+mixedColumns+")")
	for _, c := range []struct{ column, value, want string }{
		{"b", "coalesce(small, f)", "7"},
		{"b", "coalesce(big, f::BIGINT)", "9007199254740993"},
		{"b", "coalesce(huge, f, i)", "1000000000000000000"},
		{"b", "coalesce(s.x, f)", "1000000000000000000"},
		{"b", "CASE WHEN id = 1 THEN small / 2 ELSE small END", "4"},
		{"d", "coalesce(d, small / 3)", "1.60"},
		{"d", "coalesce(small / 3, d)", "2.33"},
		{"f", "coalesce(big, f)", "9007199254740992"},
		{"f", "coalesce(fine, f)", "1"},
		{"b", "coalesce(big::DOUBLE, f)", "9007199254740992"},
		{"j", "coalesce(s, s)", `{"n":9007199254740993,"x":1000000000000000000}`},
	} {
		exec(t, db, "DELETE FROM w; INSERT INTO w (id, "+c.column+") SELECT 1, "+c.value+" FROM t")
		expect(t, db, "SELECT "+c.column+" AS v FROM w", "v: "+c.want)
	}
}
