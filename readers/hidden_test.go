//go:build cgo

package readers_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// testdata/queries.sql checks that naming a system column changes no star and no natural join.
func TestSystemColumnsAreUsableByName(t *testing.T) {
	t.Parallel()
	db := open(t, twoStreams)
	for _, c := range []struct{ sql, want string }{
		{
			`SELECT _leat_seq, _LEAT_Commit, *, a."_Leat_Seq" + 1 AS next FROM a`,
			"_leat_seq _leat_commit k n v next: 1 2 x 1 1.5 2; 2 2 x 2 NULL 3; 3 3 y 1 3 4",
		},
		{`SELECT * FROM a ORDER BY _leat_seq DESC LIMIT 1`, "k n v: y 1 3"},
		{`SELECT count(*) AS n FROM a GROUP BY _leat_ts ORDER BY _leat_ts`, "n: 2; 1"},
		{`SELECT * FROM a QUALIFY row_number() OVER (PARTITION BY k ORDER BY _leat_seq DESC) = 2`, "k n v: x 1 1.5"},
		{`SELECT * REPLACE (_leat_seq AS n) FROM a WHERE k = 'y'`, "k n v: y 3 3"},
		{`FROM (SELECT *, _leat_seq FROM plain)`, "x _leat_seq: 7 1"},
		{`WITH a AS (SELECT k, _leat_seq FROM a) SELECT * FROM a WHERE _leat_seq = 3`, "k _leat_seq: y 3"},
		{`SELECT * FROM a WHERE _leat_seq = (SELECT max(_leat_seq) FROM b)`, "k n v: x 2 NULL"},
		{`SELECT * FROM a WHERE NOT EXISTS (FROM b WHERE _leat_id = a._leat_id)`, "k n v: x 2 NULL"},
		{`SELECT * FROM a, LATERAL (SELECT _leat_seq * 2 AS twice) WHERE k = 'y'`, "k n v twice: y 1 3 6"},
		{`SELECT _leat_seq FROM plain UNION ALL SELECT _leat_seq FROM b ORDER BY _leat_seq DESC`, "_leat_seq: 2; 1; 1"},
		{`SELECT * FROM a JOIN b USING (_leat_id) ORDER BY w`, "k n v k n w: x 1 1.5 x 1 ex; y 1 3 y 1 why"},
		{
			`SELECT v, w FROM a LEFT JOIN b ON a._leat_id = b._LEAT_ID ORDER BY a._leat_seq`,
			"v w: 1.5 ex; NULL NULL; 3 why",
		},
		{`SELECT count(DISTINCT _leat_id) AS n FROM a, plain`, "n: 3"},
		{`FROM a NATURAL JOIN (SELECT k, _leat_seq FROM b) WHERE a._leat_seq = 3`, "k n v _leat_seq: y 1 3 1"},
		{`SELECT '_leat_seq' AS s, /* _leat_id */ * FROM plain -- _leat_ts, FROM nowhere`, "s x: _leat_seq 7"},
		{
			`SELECT {'_leat_seq': 5}._leat_seq AS n, 'FROM plain _leat_source_0' AS s, * FROM plain`,
			"n s x: 5 FROM plain _leat_source_0 7",
		},
		{
			`SELECT * EXCLUDE (_leat_seq) FROM (SELECT x, _leat_seq FROM plain), b WHERE b._leat_seq = 1`,
			"x k n w: 7 y 1 why",
		},
		{`SELECT * RENAME (x AS y) FROM plain WHERE _leat_seq = 1`, "y: 7"},
		{`SELECT _leat_seq.add(1) AS n FROM plain`, "n: 2"},
	} {
		expect(t, db, c.sql, c.want)
	}
	for sql, phrase := range map[string]string{
		"SELECT _leat_id FROM plain":                                    "declares an identity",
		"SELECT plain._leat_id FROM plain":                              "declares an identity",
		"FROM a JOIN plain USING (_leat_id)":                            "declares an identity",
		"SELECT _leat_seq FROM (SELECT * FROM a)":                       `"_leat_seq" not found`,
		"SELECT _leat_seq FROM a, b":                                    "a._leat_seq",
		"SELECT COLUMNS('_leat_seq') FROM a WHERE _leat_seq > 0":        "_leat_seq",
		"SELECT COLUMNS(['k', '_leat_seq']) FROM a":                     "_leat_seq",
		"SELECT COLUMNS(['k', '_LEAT_seq']) FROM a WHERE _leat_seq > 0": "_LEAT_seq",
		"SELECT * REPLACE (1 AS _leat_seq) FROM a WHERE _leat_seq > 0":  "_leat_seq",
		"SELECT * FROM a NATURAL JOIN plain WHERE a._leat_seq > 0":      "no column in common",
		"SELECT #4 FROM a WHERE _leat_seq > 0":                          "#4",
		"WITH _leat_source_0 AS (SELECT 1) FROM a":                      "reserved prefix",
	} {
		refused(t, db, sql, leat.ErrInvalid, phrase)
	}
}

func TestSystemColumnsMatchTheReceipt(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (k TEXT NOT NULL, n BIGINT NOT NULL) IDENTITY (k, n)")
	receipt := exec(t, db, "INSERT INTO s VALUES ('s7', 7)")
	times, err := leat.Select[time.Time](t.Context(), db, "SELECT _leat_ts FROM s WHERE _leat_ts = ?", receipt.Time)
	if err != nil || len(times) != 1 || !times[0].Equal(receipt.Time) {
		t.Errorf("got %v, %v, want %v", times, err, receipt.Time)
	}
	expect(t, db, "SELECT lower(hex(_leat_id)) AS id FROM s", "id: 436e7a256b228c5e490be5d01bdee36d")
	ids, err := leat.Select[[16]byte](t.Context(), db, "SELECT _leat_id FROM s")
	if err != nil {
		t.Fatal(err)
	}
	expect(t, db, "SELECT * FROM s WHERE _leat_id = ?", "k n: s7 7", ids[0])
}

func TestAnyQuotedNameWorks(t *testing.T) {
	t.Parallel()
	db := open(t, "")
	for _, name := range []string{
		"select", "rowid", "c0", "t", "main", "recurring", "duckdb_tables", "range", "two words", `a"b`, "it's", "a.b",
		"a;--b", "/*", "$1", "?", "*", `back\slash`, "data.csv", "../up", "line\nbreak", "Ünï😀", "no\u00a0break", "1",
		" ", strings.Repeat("n", 255),
	} {
		q := messages.QuoteName(name)
		exec(t, db, fmt.Sprintf(`CREATE STREAM %s (z STRUCT(%[1]s INTEGER), %[1]s INTEGER NOT NULL) IDENTITY (%[1]s);
			INSERT INTO %[1]s (%[1]s, z) VALUES (5, {%[1]s: 6})`, q))
		query := fmt.Sprintf(`SELECT * EXCLUDE (z), %s.%[1]s + z.%[1]s AS sum
			FROM %[1]s NATURAL JOIN %[1]s AS other WHERE %[1]s._leat_seq = 1`, q)
		expect(t, db, query, name+" sum: 5 11")
	}
	exec(t, db, `CREATE STREAM "É" (MixedCase INTEGER, "é" INTEGER, "É" INTEGER);
		CREATE STREAM "é" (x INTEGER); INSERT INTO É VALUES (1, 2, 3)`)
	expect(t, db, `SELECT mixedcase, É, é FROM É`, "MixedCase É é: 1 3 2")
	expect(t, db, `FROM é`, "x: ")
}
