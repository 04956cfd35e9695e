//go:build cgo

package readers_test

import (
	"testing"

	"github.com/leatdb/leat"
)

func TestInsertIsOneCommitInItsQuerysOrder(t *testing.T) {
	t.Parallel()
	db := open(t, twoStreams+"; CREATE STREAM s (n INTEGER, k TEXT)")
	exec(t, db, `INSERT INTO S (K, n) VALUES ('p', 2.0), (DEFAULT, '3');
		INSERT INTO s BY NAME SELECT 'q' AS k;
		INSERT INTO s SELECT 1, 'none' WHERE false;
		INSERT INTO s (SELECT _leat_seq, k FROM a ORDER BY _leat_seq DESC);
		INSERT INTO s WITH c AS (SELECT max(n) AS top FROM s) VALUES ((FROM c), 'r')`)
	expect(t, db, "SELECT _leat_commit AS c, * FROM s", "c n k: 2 2 p; 2 3 NULL; 3 NULL q; 6 3 y; 6 2 x; 6 1 x; 7 3 r")
	if r := exec(t, db, "INSERT INTO s FROM s"); r.First != 8 || r.Last != 14 {
		t.Errorf("doubling 7 rows gave %+v", r)
	}
}

func TestInsertOrIgnoreSkipsKnownIdentities(t *testing.T) {
	t.Parallel()
	db := open(t, twoStreams)
	r := exec(t, db, "INSERT OR IGNORE INTO a VALUES ('x', 1, 9), ('z', 1, 8), ('z', 1, 7)")
	if r.First != 4 || r.Last != 4 || r.Skipped != 2 {
		t.Errorf("got %+v, want row 4 and 2 skipped", r)
	}
	if r := exec(t, db, "INSERT OR IGNORE INTO a FROM a"); r.Skipped != 4 {
		t.Errorf("got %+v, want 4 skipped", r)
	}
	exec(t, db, "INSERT INTO a VALUES ('z', 1, 6)")
	expect(t, db, "SELECT _leat_seq, v FROM a WHERE k = 'z'", "_leat_seq v: 4 8; 5 6")
	refused(t, db, "INSERT OR IGNORE INTO plain VALUES (1)", leat.ErrInvalid, "no identity")
}

func TestABadRowRefusesItsWholeInsert(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (n INTEGER NOT NULL, b BYTES(2), j JSON, l INTEGER[], t TEXT)",
		leat.WithLimits(leat.Limits{Row: 1000}))
	for sql, phrase := range map[string]string{
		"INSERT INTO s (n) VALUES (1), ('x')":                                              `row 2, column "n"`,
		"INSERT INTO s (n) VALUES (1), (2147483648)":                                       `row 2, column "n"`,
		"INSERT INTO s (n) VALUES (1), (NULL)":                                             `row 2, column "n"`,
		"INSERT INTO s (n, b) VALUES (1, 'ab'), (2, 'abc')":                                `row 2, column "b"`,
		"INSERT INTO s (n, j) VALUES (1, '{}'), (2, '{')":                                  `row 2, column "j"`,
		"INSERT INTO s (n, j) VALUES (1, '{}'), (2, 'NaN')":                                `row 2, column "j"`,
		"INSERT INTO s (n, l) VALUES (1, []), (2, ['x'])":                                  `row 2, column "l"`,
		"INSERT INTO s (t) VALUES ('x')":                                                   `row 1, column "n"`,
		"INSERT INTO s (n) SELECT nullif(i, 99999) FROM range(100000) r(i)":                `row 100000, column "n"`,
		"INSERT INTO s (n) SELECT if(i = 99999, 'x', '1') FROM range(100000) r(i)":         `row 100000, column "n"`,
		"INSERT INTO s (n) SELECT if(i = 99999, error('boom'), i) FROM range(100000) r(i)": "boom",
		"INSERT INTO s VALUES (1)":                                                         "1 values, for 5 columns",
		"INSERT INTO s (n, N) VALUES (1, 2)":                                               "twice",
		"INSERT INTO s (n, nope) VALUES (1, 2)":                                            `no column "nope"`,
		"INSERT INTO s (n, _LEAT_seq) VALUES (1, 2)":                                       "system column",
	} {
		refused(t, db, sql, leat.ErrInvalid, phrase)
	}
	refused(t, db, "INSERT INTO s (n, t) SELECT i, repeat('x', if(i = 99999, 2000, 1)) FROM range(100000) r(i)",
		leat.ErrTooLarge, "row 100000")
	refused(t, db, "INSERT INTO nope VALUES (1)", leat.ErrNotFound, `"nope"`)
	if r := exec(t, db, "INSERT INTO s (n) VALUES (1)"); r.First != 1 {
		t.Errorf("the refused statements used sequence numbers: %+v", r)
	}
}

func TestCreateStreamChecksItsDefinition(t *testing.T) {
	t.Parallel()
	db := open(t, twoStreams+`;
		CREATE STREAM IF NOT EXISTS a (k TEXT NOT NULL, n INTEGER NOT NULL, v DOUBLE) IDENTITY (k, n);
		DROP STREAM IF EXISTS nope`)
	refused(t, db, "CREATE STREAM A (x INTEGER)", leat.ErrExists, "")
	refused(t, db, "DROP STREAM nope", leat.ErrNotFound, `"nope"`)
	refused(t, db, "CREATE STREAM s (_Leat_x INTEGER)", leat.ErrInvalid, "_leat_")
	refused(t, db, "CREATE STREAM s (x INTEGER) IDENTITY (x)", leat.ErrInvalid, "NOT NULL")
	refused(t, db, "CREATE STREAM s (x DOUBLE NOT NULL) IDENTITY (x)", leat.ErrInvalid, "DOUBLE")
	expect(t, db, "SELECT count(*) AS n FROM a", "n: 3")
}
