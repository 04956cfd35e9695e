//go:build cgo

package readers_test

import (
	"testing"

	"github.com/leatdb/leat"
)

func TestTheDefaultKeywordAndAColumnLeftOutGiveTheDefault(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE TABLE t (id INTEGER PRIMARY KEY DEFAULT 7, a INTEGER NOT NULL DEFAULT 1 + 1,
		s TEXT DEFAULT 'x')`)
	for _, step := range [][2]string{
		{"INSERT INTO t DEFAULT VALUES", "7 2 x"},
		{"INSERT INTO t VALUES (1, DEFAULT, NULL), (2, 5, DEFAULT)", "1 2 NULL; 2 5 x"},
		{"INSERT INTO t (id) SELECT 3.0", "3 2 x"},
		{"INSERT INTO t BY NAME SELECT 4 AS id", "4 2 x"},
		{"INSERT OR REPLACE INTO t (id, s) VALUES (2, 'y'), (5, 'y')", "2 5 y; 5 2 y"},
		{"INSERT OR REPLACE INTO t VALUES (2, DEFAULT, 'z')", "2 2 z"},
		{"INSERT OR REPLACE INTO t (a) VALUES (9)", "7 9 x"},
		{"UPDATE t SET a = DEFAULT, s = NULL WHERE id = 7", "7 2 NULL"},
		{"INSERT INTO t (id) VALUES (7) ON CONFLICT DO UPDATE SET a = t.a + excluded.a, s = DEFAULT", "7 4 x"},
		{"INSERT INTO t (id) VALUES (8) ON CONFLICT DO UPDATE SET a = 0", "8 2 x"},
	} {
		expect(t, db, step[0]+" RETURNING id, a + 0 AS a, s", "id a s: "+step[1])
	}
	refused(t, db, "INSERT INTO t VALUES (9, NULL, 'x')", leat.ErrInvalid, "NOT NULL")
	refused(t, db, "UPDATE t SET a = NULL", leat.ErrInvalid, "NOT NULL")
	exec(t, db, "ALTER TABLE t ALTER a DROP DEFAULT; ALTER TABLE t ALTER s SET DEFAULT upper('q')")
	refused(t, db, "UPDATE t SET a = DEFAULT", leat.ErrInvalid, "NOT NULL")
	expect(t, db, "INSERT INTO t (id, a) VALUES (9, 0) RETURNING s", "s: Q")
}

func TestADefaultIsWhatInsertingItsExpressionStores(t *testing.T) {
	t.Parallel()
	db := open(t, "SELECT 1")
	for _, c := range [][2]string{
		{"BIGINT", "-(2 * 3)"}, {"DECIMAL(6,2)", "1.5"}, {"DOUBLE", "'-inf'::DOUBLE"}, {"FLOAT", "0.1"},
		{"BOOLEAN", "1 < 2"}, {"TEXT", "NULL::TEXT"}, {"TIME", "TIME '10:00'"}, {"INTERVAL", "INTERVAL '1 day'"},
		{"TEXT", "'it''s' || ' 1'"}, {"TEXT", "''"}, {"TEXT", "'1' || ''"}, {"TEXT", "lower('NULL')"},
		{"BLOB", `'a\x00'`}, {"BLOB", `'\x5C\x27'::BLOB`}, {"DATE", "DATE '2030-01-02' + 1"}, {"TIME", "'10:30:00'"},
		{"TIMESTAMPTZ", "'2030-01-02 03:04:05+02'"}, {"TIMESTAMP", "'infinity'::TIMESTAMP"},
		{"INTERVAL", "INTERVAL 90 MINUTES"},
		{"INTEGER[]", "[1, NULL]"}, {"TEXT[]", "[]"}, {"STRUCT(a TEXT)", "{a: 'it''s'}"}, {"JSON", `'{"a": 1}'`},
		{"UUID", "'0190a2b4-0000-7000-8000-000000000001'"}, {"HUGEINT", "170141183460469231731687303715884105727"},
	} {
		exec(t, db, "CREATE STREAM s (c "+c[0]+" DEFAULT "+c[1]+"); INSERT INTO s VALUES (DEFAULT), ("+c[1]+")")
		if got, err := answer(t, db, "SELECT count(*) AS n FROM (SELECT DISTINCT c FROM s)"); got != "n: 1" {
			t.Errorf("%s DEFAULT %s: got %q different values, %v", c[0], c[1], got, err)
		}
		exec(t, db, "DROP STREAM s")
	}
}

func TestEveryRowOfAStatementHasOneTimeAndItsOwnUUID(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE TABLE t (id UUID PRIMARY KEY DEFAULT gen_random_uuid(), n BIGINT, u TEXT DEFAULT uuid(),
		a TIMESTAMPTZ DEFAULT now(), b TIMESTAMP DEFAULT CURRENT_TIMESTAMP, d DATE DEFAULT current_date)`)
	for _, write := range []string{
		"INSERT INTO t (n) FROM range(5000)", "UPDATE t SET (a, b, u) = (DEFAULT, DEFAULT, DEFAULT)",
	} {
		exec(t, db, write)
		expect(t, db, `SELECT count(DISTINCT u) AS u, count(DISTINCT a) AS a,
			bool_and(a = b AND a <= _leat_ts AND a > _leat_ts - INTERVAL 1 MINUTE AND d <= a AND u <> id::TEXT)
			AS ok FROM t`, "u a ok: 5000 1 true")
	}
}

func TestADefaultThatIsNoConstantIsRefused(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (n INTEGER)")
	for column, phrase := range map[string]string{
		"DOUBLE DEFAULT random()": "changes by itself", "TIMESTAMP DEFAULT now() + INTERVAL 1 DAY": "changes by itself",
		"INTEGER DEFAULT (SELECT 1)": "subquery", "INTEGER DEFAULT n": "default", "INTEGER DEFAULT 'x'": "default",
		"INTEGER DEFAULT 1.5": "default", "INTEGER DEFAULT now()": "cannot hold",
	} {
		refused(t, db, "CREATE STREAM t (n INTEGER, c "+column+")", leat.ErrInvalid, phrase)
		refused(t, db, "ALTER STREAM s ADD COLUMN c "+column, leat.ErrInvalid, phrase)
	}
	const attributes = "CREATE ATTRIBUTE TABLE a (e INTEGER, at TIMESTAMP DEFAULT now(), v INTEGER "
	refused(t, db, attributes+"DEFAULT 1) ENTITY (e) AXIS (at)", leat.ErrUnsupported, "DEFAULT")
	refused(t, db, attributes+"CHECK (v > 0)) ENTITY (e) AXIS (at)", leat.ErrUnsupported, "CHECK")
	exec(t, db, attributes+") ENTITY (e) AXIS (at); INSERT INTO a (e, v) VALUES (1, 2)")
	expect(t, db, `SELECT v FROM a WHERE "at" <= now()`, "v: 2")
}

func TestOrReplaceWithDefaultValuesReplacesEveryColumn(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE TABLE t (id INTEGER PRIMARY KEY DEFAULT 1, n INTEGER DEFAULT 2, note TEXT);
		INSERT INTO t VALUES (1, 9, 'old'); INSERT OR REPLACE INTO t DEFAULT VALUES`)
	expect(t, db, "FROM t", "id n note: 1 2 NULL")
}
