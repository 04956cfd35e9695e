//go:build cgo

package readers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// tiedRows all have one t. They are in neither the order of level nor that of code.
const tiedRows = "(1, 'a', 0, 'info', 300), (2, 'a', 0, 'warn', 100), (3, 'a', 0, 'error', 500), (4, 'a', 0, 'ok', 200)"

// tiedQueries has what each query gives of those rows.
var tiedQueries = []struct{ query, want string }{
	{"SELECT arg_max(level, t) a, arg_max(code, t) b, max_by(id, t) c, argmax(id, t) d FROM s", "ok 200 4 4"},
	{"SELECT arg_min(level, t) a, min_by(code, t) b, arg_min_null(id, t) c FROM s GROUP BY k", "info 300 1"},
	{"SELECT arg_max(id, t, 3)::TEXT a, arg_min(code, t, 2)::TEXT b FROM s", "[4, 3, 2] [300, 100]"},
	{"SELECT first(level ORDER BY t) a, last(code ORDER BY t) b, first(id ORDER BY t DESC) c FROM s", "info 200 4"},
	{
		"SELECT string_agg(level, '-' ORDER BY t) a, list(code ORDER BY t)::TEXT b FROM s",
		"info-warn-error-ok [300, 100, 500, 200]",
	},
	{"SELECT string_agg(DISTINCT level, '-' ORDER BY level) a FROM s", "error-info-ok-warn"},
	{"SELECT mode(level) a, mode(code) b, mode() WITHIN GROUP (ORDER BY code) c FROM s", "info 300 100"},
	{"SELECT arg_max(COLUMNS('level|code'), t) FROM s", "ok 200"},
	{"SELECT DISTINCT ON (k) level, code FROM s ORDER BY k, t DESC", "ok 200"},
	{"SELECT level FROM s ORDER BY t LIMIT 1 OFFSET 1", "warn"},
	{"SELECT DISTINCT level FROM s ORDER BY t LIMIT 1", "info"},
	{"SELECT level FROM s GROUP BY level ORDER BY count(*) LIMIT 1", "info"},
	{"SELECT level FROM s GROUP BY ROLLUP (level) ORDER BY min(t), count(*) LIMIT 1", "info"},
	{"SELECT level FROM s GROUP BY level QUALIFY row_number() OVER (ORDER BY count(*)) = 2", "warn"},
	{"SELECT * EXCLUDE (k, t) FROM s QUALIFY row_number() OVER (PARTITION BY k ORDER BY t DESC) = 1", "4 ok 200"},
	{"SELECT lag(level) OVER w a, lead(code) OVER w b FROM s WINDOW w AS (ORDER BY t) QUALIFY id = 2", "info 500"},
	{"SELECT lag(level) OVER (ORDER BY t RANGE 1 PRECEDING) a FROM s QUALIFY id = 2", "info"},
	{"SELECT sum(code) OVER (ORDER BY t ROWS 1 PRECEDING) a FROM s QUALIFY id = 3", "600"},
	{"SELECT DISTINCT rank() OVER (ORDER BY t) a, sum(code) OVER (ORDER BY t) b FROM s", "1 1100"},
	{
		"SELECT DISTINCT first_value(level) OVER w a, last_value(code) OVER w b FROM s WINDOW w AS (ORDER BY t)",
		"info 200",
	},
	{
		"SELECT DISTINCT arg_max(level, t) OVER w a, list(id) OVER w::TEXT b FROM s WINDOW w AS (ORDER BY t)",
		"ok [1, 2, 3, 4]",
	},
	{
		"SELECT DISTINCT mode(level) OVER w a, list(DISTINCT k) OVER w::TEXT b FROM s WINDOW w AS (ORDER BY t)",
		"info [a]",
	},
	{"SELECT arg_max(level, t) a, arg_max(code, t) b FROM (SELECT level, code, t FROM s)", "ok 200"},
	{"WITH w AS (SELECT level, code, t FROM s) FROM (FROM w) ORDER BY t LIMIT 1", "info 300 0"},
	{"WITH w(a, b) AS (SELECT level, t FROM s) SELECT x AS whole FROM w x ORDER BY b LIMIT 1", `{"a":"info","b":0}`},
	{"SELECT a.level, b.code FROM s a JOIN s b USING (k) ORDER BY a.t LIMIT 1 OFFSET 1", "info 100"},
	{"SELECT level, u FROM s, unnest([code, id]) l(u) ORDER BY t LIMIT 1", "info 1"},
	{"SELECT level, unnest FROM s, unnest([code, id]) ORDER BY t LIMIT 1", "info 1"},
	{"SELECT (SELECT code FROM s WHERE k = o.k UNION SELECT 400 ORDER BY 1 LIMIT 1) a FROM s o WHERE id = 1", "100"},
	{"SELECT unnest([code, id]) u FROM s ORDER BY t LIMIT 1", "1"},
	{"SELECT (SELECT level FROM s WHERE s.k = o.k ORDER BY t DESC LIMIT 1) a FROM s o WHERE id = 1", "ok"},
	{"SELECT ARRAY(SELECT code FROM s ORDER BY t)::TEXT a", "[300, 100, 500, 200]"},
	{"SELECT level, code FROM (VALUES (1)) v(at_) ASOF JOIN s ON at_ >= t", "ok 200"},
	{"SELECT level, code FROM (VALUES (-1, 'a')) v(t, k) ASOF LEFT JOIN s ON s.k = v.k AND s.t > v.t", "info 300"},
	{"SELECT level, code FROM (VALUES (1, 'a')) v(t, k) ASOF JOIN s USING (k, t)", "ok 200"},
	{"SELECT level FROM (SELECT t, level FROM s UNION ALL SELECT t, k FROM s ORDER BY t LIMIT 1)", "a"},
	{"SELECT id FROM (FROM s WHERE id > 2 UNION ALL BY NAME FROM s WHERE id < 3 ORDER BY t LIMIT 1)", "1"},
	{
		"SELECT arg_max(level, t) a, arg_max(code, t) b " +
			"FROM (SELECT level, code, t FROM s UNION FROM (SELECT level, code, t FROM s))",
		"warn 100",
	},
	{"PIVOT s ON k IN ('a') USING first(level ORDER BY t), arg_min(code, t) GROUP BY t", "0 info 300"},
}

func TestTiesAreBrokenByOneOrderOfTheRows(t *testing.T) {
	t.Parallel()
	const columns = "id INT, k TEXT, t INT, level TEXT, code INT"
	for kind, script := range map[string][2]string{
		"stream": {"CREATE STREAM s (" + columns + ")", "ALTER STREAM s ADD more INT"},
		"table": {
			"CREATE TABLE s (" + columns + ", PRIMARY KEY (id))",
			"ALTER TABLE s ADD more INT; UPDATE s SET more = 1 WHERE id < 3; UPDATE s SET k = k WHERE id = 1",
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			db := open(t, script[0]+"; INSERT INTO s VALUES "+tiedRows)
			for i, tied := range tiedQueries {
				exec(t, db, fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS %s", i, tied.query))
			}
			check := func() {
				for i, tied := range tiedQueries {
					got, err := answer(t, db, fmt.Sprint("SELECT _leat_seq, * FROM v", i))
					if _, rows, _ := strings.Cut(got, ": "); err != nil || rows != "1 "+tied.want {
						t.Errorf("%s\n got %q, %v\nwant the first change, with %q", tied.query, rows, err, tied.want)
					}
				}
			}
			check()
			seal(t, db, "s")
			exec(t, db, script[1])
			check()
		})
	}
}

func TestAViewOfTheLatestRowHoldsOneThatExisted(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (k TEXT, level TEXT, code INT);
		INSERT INTO s VALUES ('a', 'error', 500), ('a', 'ok', 200);
		CREATE MATERIALIZED VIEW v AS
		SELECT k, arg_max(level, _leat_ts) AS level, arg_max(code, _leat_ts) AS code FROM s GROUP BY k`)
	expect(t, db, "FROM v", "k level code: a ok 200")
}

func TestAQueryWhoseTiesCannotBeBrokenIsRefused(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (t INT, n INT)")
	for query, phrase := range map[string]string{
		"SELECT sum(n) OVER (ORDER BY t ROWS 1 PRECEDING EXCLUDE TIES) AS x FROM s": "RANGE or GROUPS",
		"SELECT a.n FROM s a ASOF FULL JOIN s b ON a.t >= b.t":                      "ASOF LEFT JOIN",
	} {
		refused(t, db, "CREATE MATERIALIZED VIEW v AS "+query, leat.ErrInvalid, phrase)
	}
}

// Breaking ties gives every table a hidden column, which no part of the dialect may show or fail on.
func TestBreakingTiesChangesNoOtherAnswer(t *testing.T) {
	t.Parallel()
	db := open(t, sales)
	for _, line := range dialectQueries(t) {
		query := "FROM (" + line + "\n) ORDER BY 1 LIMIT 1000"
		f := start(t, db, query)
		step, err, _ := f.next()
		if err != nil && strings.Contains(err.Error(), "must be deterministic") {
			continue
		}
		if err != nil {
			t.Errorf("%s: %v", line, err)
			continue
		}
		if err := f.apply(step); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		f.until(func(step messages.Commit) bool { return step.Marker == messages.CaughtUp })
		if err := f.agrees(t.Context(), db, query); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}
