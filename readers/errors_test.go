//go:build cgo

package readers_test

import (
	"regexp"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

func TestErrorsSpeakOfTheUsersQuery(t *testing.T) {
	t.Parallel()
	db := open(t, twoStreams+"; CREATE TABLE orders (id BIGINT PRIMARY KEY, customer TEXT, total INTEGER)")
	checkErrors(t, db)
	seal(t, db)
	checkErrors(t, db)
}

var namesOnlyTheValue = regexp.MustCompile(`to INT32( when casting from source column (k|max\(k\)|min\(k\)))?$`)

func TestLiveErrorsNameNoColumnOfOurs(t *testing.T) {
	t.Parallel()
	db := open(t, twoStreams)
	for _, sql := range []string{
		"STREAM SELECT k::INTEGER, count(*) FROM a GROUP BY k",
		"STREAM SELECT n, max(k)::INTEGER FROM a GROUP BY n",
		"STREAM SELECT n FROM a GROUP BY n HAVING min(k)::INTEGER > 1",
	} {
		for step, err := range db.Live(t.Context(), sql) {
			if step.Marker == messages.CaughtUp || (err != nil && !namesOnlyTheValue.MatchString(err.Error())) {
				t.Fatalf("%s: the error is %v", sql, err)
			}
		}
	}
}

func checkErrors(t *testing.T, db *leat.DB) {
	for _, c := range []struct {
		sql    string
		code   messages.Code
		phrase string
	}{
		{"", leat.ErrInvalid, "no statement"},
		{"-- first\nSELECT 'é', , 1", leat.ErrInvalid, `"," (line 2, column 13)`},
		{"INSERT INTO plain\n  SELECT 1 +* FROM a", leat.ErrInvalid, "line 2, column 15"},
		{"SELECT 'open", leat.ErrInvalid, "never closed"},
		{"FROM nope", leat.ErrNotFound, `"nope"`},
		{"FROM _leat_source_0", leat.ErrNotFound, `"_leat_source_0"`},
		{"FROM other.a", leat.ErrNotFound, "no schemas"},
		{"SELECT nope FROM a", leat.ErrInvalid, `"nope" not found`},
		{"SELECT rowid FROM a", leat.ErrInvalid, `"rowid" not found`},
		{"SELECT a.nope FROM a", leat.ErrInvalid, `"a" does not have a column named "nope"`},
		{"SELECT z.k FROM a", leat.ErrInvalid, `Candidate tables: "a"`},
		{"SELECT k, count(*) FROM a", leat.ErrInvalid, "GROUP BY"},
		{"SELECT k::INTEGER FROM a", leat.ErrInvalid, "'x' to INT32 when casting from source column k"},
		{"SELECT no_such(k) FROM a", leat.ErrInvalid, "no_such"},
		{"SELECT n // 0 FROM a", leat.ErrInvalid, "Division by zero"},
		{"SELECT (SELECT n FROM a)", leat.ErrInvalid, "More than one row"},
		{"SELECT list_transform([1], x -> x)", leat.ErrInvalid, "lambda x"},
		{"SELECT st_point(1, 2)", leat.ErrUnsupported, "spatial"},
		{"SELECT '127.0.0.1'::INET", leat.ErrUnsupported, "inet"},
		{"SELECT error('failed to allocate')", leat.ErrInvalid, "failed to allocate"},
		{"SELECT to_json('nan'::DOUBLE) AS j", leat.ErrInvalid, `column "j"`},
		{"FROM (DESCRIBE a)", leat.ErrUnsupported, "DESCRIBE"},
		{"FROM plian", leat.ErrNotFound, `(did you mean "plain"?)`},
		{"SELEC 1", leat.ErrInvalid, `(did you mean "SELECT"?)`},
		{"SELECT custmer FROM orders", leat.ErrInvalid, `not found in FROM clause (did you mean "customer"?)`},
		{"SELECT o.custmer FROM orders o", leat.ErrInvalid, `(did you mean "customer"?)`},
		{"SELECT * EXCLUDE (totl) FROM orders", leat.ErrInvalid, `(did you mean "total"?)`},
		{"SELECT amont FROM (SELECT 1 AS amount)", leat.ErrInvalid, `(did you mean "amount"?)`},
		{"FROM orders x JOIN orders y USING (totl)", leat.ErrInvalid, `(did you mean "total"?)`},
		{"SELECT _leat_sq FROM a", leat.ErrInvalid, `(did you mean "_leat_seq"?)`},
		{"INSERT INTO orders (idd) VALUES (1)", leat.ErrInvalid, `(did you mean "id"?)`},
		{"UPDATE orders SET totl = 1", leat.ErrInvalid, `(did you mean "total"?)`},
		{"DELETE FROM orders WHERE totl = 1", leat.ErrInvalid, `(did you mean "total"?)`},
		{"ALTER TABLE orders DROP COLUMN totl", leat.ErrInvalid, `(did you mean "total"?)`},
		{"CREATE INDEX i ON orders (id, totl)", leat.ErrInvalid, `(did you mean "total"?)`},
		{"CREATE STREAM s (page TEXT) KEY (pgae)", leat.ErrInvalid, `(did you mean "page"?)`},
		{"CREATE MATERIALIZED VIEW v AS SELECT totl FROM orders", leat.ErrInvalid, `(did you mean "total"?)`},
		{"CREATE MATERIALIZED VIEW v AS SELECT , FROM a", leat.ErrInvalid, "(line 1, column 38)"},
		{"CREATE TRANSFORM t INTO u AS\nSELECT k,\n , FROM a", leat.ErrInvalid, "(line 3, column 2)"},
		{"UPDATE orders\nSET total = 1 +", leat.ErrInvalid, `"+" (line 2, column 15)`},
		{"DELETE FROM orders WHERE id IN", leat.ErrInvalid, `"IN" (line 1, column 29)`},
		{"UPDATE orders SET total = sum(total)", leat.ErrInvalid, "cannot be an aggregate"},
		{"FROM a AT (TIMESTAMP => 'soon')", leat.ErrInvalid, `"soon"`},
		{"INSERT INTO a SELECT k, k, 1 FROM a", leat.ErrInvalid, `row 1, column "n"`},
		{"SELECT k + 1 FROM a", leat.ErrInvalid, "; and "},
		{"DELETE FROM a", leat.ErrInvalid, "only a table takes UPDATE and DELETE"},
	} {
		refused(t, db, c.sql, c.code, c.phrase)
	}
}

func TestExplainFailsAsItsQueryWould(t *testing.T) {
	t.Parallel()
	db := open(t, "")
	for sql, phrase := range map[string]string{
		"SELECT nope": "nope", "VALUES (1), (nope)": "nope", "VALUES (?)": "1 parameters, but 0",
	} {
		refused(t, db, sql, leat.ErrInvalid, phrase)
		refused(t, db, "EXPLAIN "+sql, leat.ErrInvalid, phrase)
	}
}
