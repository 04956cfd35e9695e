//go:build cgo

package readers_test

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

type account struct {
	ID      int64    `leat:"id,primary"`
	Owner   string   `leat:"owner"`
	Balance int64    `leat:"balance"`
	Rate    *float64 `leat:"rate"`
}

// bank is a store with the table accounts, beside [twoStreams].
type bank struct {
	*leat.DB
	t        *testing.T
	accounts *leat.Table[account]
}

func openBank(t *testing.T, rows ...account) bank {
	b := bank{DB: open(t, twoStreams), t: t}
	var err error
	if b.accounts, err = leat.DeclareTable[account](t.Context(), b.DB, "accounts"); err != nil {
		t.Fatal(err)
	}
	b.put(rows...)
	return b
}

func (b bank) done(receipt leat.Receipt, err error) leat.Receipt {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
	return receipt
}

func (b bank) put(rows ...account) leat.Receipt {
	return b.done(b.accounts.Upsert(b.t.Context(), rows))
}

func (b bank) delete(keys ...any) leat.Receipt { return b.done(b.accounts.Delete(b.t.Context(), keys)) }

func TestARowThatLeavesAFilterIsDeletedAndComesBack(t *testing.T) {
	t.Parallel()
	for _, filter := range []string{"balance > 1000", "balance - 1 >= 1000", "balance > 1000 OR owner = 'nobody'"} {
		b := openBank(t)
		f := follow(t, b.DB, "STREAM SELECT id, balance FROM accounts WHERE "+filter)
		b.put(account{ID: 1, Balance: 1001})
		b.put(account{ID: 1, Balance: 999})
		f.hears(b.put(account{ID: 1, Balance: 1002}), "insert 1 1001; delete 1 1001; insert 1 1002")

		b.put(account{ID: 1, Balance: 1002, Owner: "not selected"})
		within := b.put(account{ID: 1, Balance: 5}, account{ID: 1, Balance: 2000}, account{ID: 2, Balance: 3000},
			account{ID: 2}, account{ID: 1, Balance: 2001})
		f.hears(within, "delete 1 1002; insert 1 2000; insert 2 3000; delete 2 3000; update 1 2001")
	}
}

func TestAWatcherOfOneKeyHearsNothingOfOthers(t *testing.T) {
	t.Parallel()
	b := openBank(t, account{ID: 1}, account{ID: 2}, account{ID: 10})
	f := follow(t, b.DB, "STREAM SELECT id FROM accounts WHERE id = ?", 1)
	b.delete(2, 10)
	f.hears(b.delete(1), "delete 1")
}

func TestAChangeKeepsTheSequenceNumberOfItsOneCause(t *testing.T) {
	t.Parallel()
	for query, want := range map[string]string{
		"SELECT id FROM accounts WHERE balance > 0":          "[2 4 5]",
		"SELECT id + 1 FROM accounts WHERE abs(balance) > 0": "[2 4 5]",
		"SELECT owner, count(*) FROM accounts GROUP BY 1":    "[0 0 0 4]",
	} {
		b := openBank(t, account{ID: 1, Owner: "a"}, account{ID: 2, Owner: "b", Balance: 5})
		f := start(t, b.DB, query)
		var seqs []uint64
		note := func(step messages.Commit) {
			for i := range step.Rows.Len() {
				seqs = append(seqs, step.Seq(i))
			}
		}
		f.until(func(step messages.Commit) bool {
			note(step)
			return step.Marker == messages.CaughtUp
		})
		b.put(account{ID: 3, Owner: "a"}, account{ID: 4, Owner: "b", Balance: 1},
			account{ID: 5, Owner: "a", Balance: 1})
		f.until(func(step messages.Commit) bool {
			note(step)
			return step.Last == 5
		})
		if fmt.Sprint(seqs) != want {
			t.Errorf("%s: got %v, want %s", query, seqs, want)
		}
	}
}

func TestAFloatSumDoesNotDrift(t *testing.T) {
	t.Parallel()
	rate := func(id int64, x float64) account { return account{ID: id, Rate: &x} }
	b := openBank(t, rate(1, 0.1), rate(2, 1e300))
	f := follow(t, b.DB, "STREAM SELECT sum(rate), avg(rate), max(rate) FROM accounts")
	f.hears(b.delete(2), "update 0.1 0.1 0.1")
	f.hears(b.put(rate(2, math.Inf(1))), "update Infinity Infinity Infinity")
	f.hears(b.put(rate(3, math.Inf(-1))), "update NaN NaN Infinity")
	f.hears(b.put(rate(2, math.NaN())), "update NaN NaN NaN")
	f.hears(b.delete(2, 3), "update 0.1 0.1 0.1")
	f.hears(b.delete(1), "update NULL NULL NULL")
}

func TestASumThatOverflowsEndsTheQuery(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (d DECIMAL(38,0)); INSERT INTO s VALUES (99999999999999999999999999999999999999)")
	f := follow(t, db, "STREAM SELECT sum(d) FROM s")
	exec(t, db, "INSERT INTO s VALUES (1)")
	if err := f.ending(); !errors.Is(err, messages.ErrInvalid) || !strings.Contains(err.Error(), "overflow") {
		t.Errorf("got %v, want an overflow", err)
	}
}

func TestALaterRowThatTiesComesAfterTheOthers(t *testing.T) {
	t.Parallel()
	for query, want := range map[string][2]string{
		"SELECT x, y FROM s ORDER BY x LIMIT 1":                           {"insert 1 9", ""},
		"SELECT y FROM (FROM s ORDER BY x DESC LIMIT 1)":                  {"insert 5", "delete 5; insert 7"},
		"SELECT x, string_agg(y, '-' ORDER BY x) FROM s GROUP BY x":       {"insert 1 9-5", "update 1 9-5-7"},
		"SELECT x, arg_max(y, x) FROM s GROUP BY x":                       {"insert 1 5", "update 1 7"},
		"SELECT * FROM s QUALIFY row_number() OVER (ORDER BY x DESC) = 1": {"insert 1 5", "delete 1 5; insert 1 7"},
	} {
		db := open(t, "CREATE STREAM s (x INTEGER, y INTEGER); INSERT INTO s VALUES (1, 9), (1, 5)")
		f := follow(t, db, "STREAM "+query)
		if f.first != want[0] {
			t.Errorf("%s: got %q, want %q", query, f.first, want[0])
		}
		f.hears(exec(t, db, "INSERT INTO s VALUES (1, 7)"), want[1])
	}
}

func TestEachQueryGetsItsPlanKeyAndOrder(t *testing.T) {
	t.Parallel()
	b := openBank(t, account{ID: 1, Owner: "x", Balance: 3}, account{ID: 2, Owner: "y", Balance: 4})
	followers := map[string]*follower{}
	for _, c := range []struct{ query, want string }{
		{"SELECT * FROM accounts", "routed [id] []"},
		{
			"SELECT id AS n, upper(owner) FROM accounts ORDER BY 2 DESC, id NULLS FIRST",
			"routed [n] [{upper(\"owner\") true false} {n false true}]",
		},
		{"SELECT owner FROM accounts a WHERE a.owner COLLATE nocase = 'X'", "routed [] []"},
		{"SELECT _leat_seq, *, _leat_id FROM a WHERE _leat_seq > 1", "routed [_leat_seq] []"},
		{"SELECT * REPLACE (n + 1 AS n), _leat_commit FROM a", "routed [] []"},
		{"SELECT COLUMNS('.*e|n'), #2, a, k.upper() FROM a", "routed [] []"},
		{"SELECT n * 2 AS twice, twice + 1 FROM a WHERE twice > 2", "routed [] []"},
		{"SELECT 1, INTERVAL 1 DAY, NULL FROM a", "routed [] []"},
		{"SELECT count(*) FROM a", "incremental [] []"},
		{"SELECT count(*) FROM accounts WHERE false", "incremental [] []"},
		{"SELECT 1 FROM a HAVING count(*) > 3", "incremental [] []"},
		{"SELECT k FROM a GROUP BY k", "incremental [k] []"},
		{
			"SELECT owner, sum(balance) AS s, s + 1 FROM accounts GROUP BY ALL ORDER BY s",
			"incremental [owner] [{s false false}]",
		},
		{"SELECT sum(n) AS n FROM a GROUP BY k HAVING n > 2", "incremental [] []"},
		{"SELECT count(*) AS n FROM a GROUP BY n HAVING n > 1", "incremental [] []"},
		{"SELECT n % 2 AS n, count(*) FROM a GROUP BY n", "incremental [] []"},
		{"SELECT 'all', [sum(n)], {k: k} FROM a GROUP BY 1, k", "incremental [] []"},
		{"SELECT date_trunc('year', _leat_ts) AS y, max(_leat_seq) FROM a GROUP BY y", "incremental [y] []"},
		{"SELECT k, sum(v > 1), count(*) FILTER (n = 1) FROM a GROUP BY k", "incremental [k] []"},
		{"SELECT k COLLATE nocase AS c, count(*) FROM a GROUP BY 1", "recomputed [c] []"},
		{"SELECT max(to_days(n * 5)) FROM a", "incremental [] []"},
		{"SELECT max(n::BIGNUM) FROM a", "recomputed [] []"},
		{"SELECT avg(_leat_ts), geomean(n) FROM a", "recomputed [] []"},
		{"SELECT k, count(*) FROM a GROUP BY ROLLUP (k)", "recomputed [] []"},
		{"SELECT k, count(*) AS c FROM a GROUP BY k ORDER BY count(*) DESC LIMIT 2", "recomputed [k] [{c true false}]"},
		{"SELECT n, unnest([1, 2]) FROM a", "recomputed [] []"},
		{"SELECT id, _leat_seq FROM accounts", "recomputed [id] []"},
		{"SELECT id FROM accounts WHERE owner IN (SELECT k FROM a)", "recomputed [id] []"},
		{"SELECT a.k, count(*) FROM a JOIN b USING (n) GROUP BY a.k", "recomputed [k] []"},
		{"SELECT k FROM a UNION SELECT w FROM b ORDER BY ALL", "recomputed [] [{k false false}]"},
		{"PIVOT a ON n USING sum(v) GROUP BY k", "recomputed [] []"},
	} {
		f := follow(t, b.DB, "STREAM "+c.query)
		if got := fmt.Sprint(planOf(t, b.DB, "STREAM "+c.query), " ", f.key, " ", f.order); got != c.want {
			t.Errorf("%s: got %s, want %s", c.query, got, c.want)
		}
		plain, err := answer(t, b.DB, c.query)
		if len(f.order) > 0 && (err != nil || !strings.HasSuffix(plain, ": "+strings.Join(f.rows, "; "))) {
			t.Errorf("%s: got %q first, want %q, %v", c.query, f.rows, plain, err)
		}
		followers[c.query] = f
	}
	exec(t, b.DB, "INSERT INTO a VALUES ('X', 2, 0.5), ('y', 2, 8)")
	last := exec(t, b.DB, "INSERT INTO a VALUES ('z', 1, NULL)")
	moved := b.put(account{ID: 1, Owner: "z", Balance: 9}, account{ID: 3, Owner: "X"})
	for query, f := range followers {
		through := last.Time
		if strings.Contains(query, "accounts") {
			through = moved.Time
		}
		f.until(func(step messages.Commit) bool { return !step.Time.Before(through) })
		if err := f.agrees(t.Context(), b.DB, query); err != nil {
			t.Errorf("%s: %v", query, err)
		}
	}
}

func TestTheFirstResultKeepsAnOrderThatItDoesNotSelect(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (k TEXT, n INTEGER); CREATE TABLE t (k TEXT PRIMARY KEY, n INTEGER);
		INSERT INTO s VALUES ('a', 2), ('B', 3), ('c', 1); INSERT INTO t FROM s;
		CREATE VIEW v AS SELECT k, -n AS m FROM s`)
	for _, c := range []struct{ query, want string }{
		{"SELECT k FROM s ORDER BY n", "routed [] true: c; a; B"},
		{"SELECT k FROM t WHERE n > 1 ORDER BY n DESC", "routed [] true: B; a"},
		{"SELECT k FROM t ORDER BY _leat_seq DESC", "routed [] true: c; B; a"},
		{"SELECT k FROM v ORDER BY m", "routed [] true: B; a; c"},
		{"SELECT n > 1 AS big, k FROM s ORDER BY 1, -n", "routed [{big false false}] true: false c; true B; true a"},
		{"SELECT k FROM s ORDER BY k COLLATE nocase DESC", "routed [] true: c; B; a"},
		{"SELECT k COLLATE nocase AS c FROM s ORDER BY ALL DESC", "routed [] true: c; B; a"},
		{"SELECT k::ENUM('c', 'B', 'a') AS e FROM s ORDER BY e", "routed [] true: c; B; a"},
		{"SELECT k FROM s GROUP BY k ORDER BY sum(n)", "recomputed [] true: c; a; B"},
		{"SELECT k FROM s ORDER BY n LIMIT 2", "recomputed [] true: c; a"},
		{"SELECT n FROM s WHERE k COLLATE nocase < 'c' ORDER BY n DESC", "routed [{n true false}] false: 3; 2"},
		{"SELECT k FROM s", "routed [] false: a; B; c"},
	} {
		f := follow(t, db, "STREAM "+c.query)
		kind, first := planOf(t, db, "STREAM "+c.query), strings.Join(f.rows, "; ")
		if got := fmt.Sprintf("%s %v %t: %s", kind, f.order, f.partial, first); got != c.want {
			t.Errorf("%s: got %s, want %s", c.query, got, c.want)
		}
	}
	f := follow(t, db, "STREAM SELECT k FROM t ORDER BY n")
	f.hears(exec(t, db, "DELETE FROM t WHERE n = 2"), "delete a")
}

func TestOnlyExactComparisonsReachTheRouter(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (t TEXT, i INTEGER, d DOUBLE, at_ TIMESTAMP)")
	for filter, want := range map[string]string{
		"t = '7' AND 3 < i AND d > 0.1":                      "t, i, d",
		"at_ BETWEEN '2024-01-01' AND DATE '2025-01-01' + 1": "",
		"at_ >= '2024-01-01' AND i IN (1, 2)":                "at_, i",
		"t = 7 AND i = 1.5 AND i < 3000000000":               "",
		"t COLLATE nocase = 'a' AND i IS NOT NULL":           "i",
		"(i = 1 OR i = 2) AND d IN (1, NULL)":                "",
	} {
		expect(t, db, "EXPLAIN STREAM SELECT * FROM s WHERE "+filter, "relation plan filters: s routed "+want)
	}
}

func TestParametersReachEachPartOfAPlan(t *testing.T) {
	t.Parallel()
	b := openBank(t, account{ID: 1, Owner: "a", Balance: 10})
	routed := follow(t, b.DB, "STREAM SELECT balance + ? FROM accounts WHERE owner = ? AND id % ? = 1", 100, "a", 2)
	grouped := follow(t, b.DB,
		"STREAM SELECT sum(balance * $by) + $by FROM accounts WHERE owner IN $owners HAVING count(*) > $least",
		sql.Named("by", 2), sql.Named("least", 1), sql.Named("owners", []string{"a", "b"}))
	top := follow(t, b.DB, "STREAM SELECT id FROM accounts ORDER BY balance DESC LIMIT ?", 1)
	listed := follow(t, b.DB, "STREAM SELECT id FROM accounts WHERE id IN ? AND owner NOT IN ?",
		[]messages.Literal{"3"}, []any{})
	last := b.put(account{ID: 2, Owner: "b", Balance: 20}, account{ID: 3, Owner: "a", Balance: 1})
	routed.hears(last, "insert 101")
	listed.hears(last, "insert 3")
	grouped.hears(last, "insert 64")
	top.hears(last, "delete 1; insert 2")
}

func TestACursorBelongsToItsQueryAndParameters(t *testing.T) {
	t.Parallel()
	b := openBank(t)
	cursor := start(t, b.DB, "STREAM SELECT id + 1 FROM accounts WHERE owner = ?", "a").nextCursor()
	b.put(account{ID: 1, Owner: "a"})
	f := follow(t, b.DB, "SELECT id + 1  FROM accounts /* the same */ WHERE owner = ?;", "a", leat.After(cursor))
	if f.first != "insert 2" {
		t.Errorf("resuming gave %q", f.first)
	}
	liveRefused(t, b.DB, "STREAM SELECT id + 1 FROM accounts WHERE owner = ?", "another query", "b", leat.After(cursor))
	liveRefused(t, b.DB, "STREAM SELECT id + 2 FROM accounts WHERE owner = ?", "another query", "a", leat.After(cursor))
}

func liveRefused(t *testing.T, db *leat.DB, sql, phrase string, params ...any) {
	t.Helper()
	_, err, _ := start(t, db, sql, params...).next()
	if !errors.Is(err, messages.ErrInvalid) || !strings.Contains(err.Error(), phrase) {
		t.Errorf("%s\n got %v\nwant invalid with %q", sql, err, phrase)
	}
}

func TestAQueryThatIsNotDeterministicIsRefusedWithAHint(t *testing.T) {
	t.Parallel()
	db := open(t, twoStreams+`; CREATE STREAM odd ("current_date" DATE)`)
	const passItsValue = "now() changes by itself: pass its value as a parameter"
	for query, phrase := range map[string]string{
		"SELECT * FROM a WHERE _leat_ts > now()":               passItsValue,
		"SELECT * FROM a WHERE _leat_ts > ago(INTERVAL 1 DAY)": "ago() changes",
		"SELECT current_timestamp FROM a":                      "current_timestamp changes",
		"SELECT age(_leat_ts) FROM a":                          "age() changes",
		"SELECT (SELECT max(random()) FROM b) FROM a":          "random() changes",
		"SELECT uuid() FROM a":                                 "uuid() changes",
		"SELECT first(n) FROM a":                               "write first(… ORDER BY …)",
		"SELECT k, STRING_AGG(k) FROM a GROUP BY k":            "write string_agg(… ORDER BY …)",
		"SELECT json_group_array(k) FROM a":                    "write list(… ORDER BY …)",
		"SELECT approx_quantile(n, 0.5) FROM a":                "an exact aggregate",
		"SELECT row_number() OVER () FROM a":                   "write OVER (… ORDER BY …)",
		"SELECT sum(n) OVER (ROWS 1 PRECEDING) FROM a":         "write OVER (… ORDER BY …)",
		"SELECT * FROM a LIMIT 1":                              "add an ORDER BY",
		"WITH s AS (FROM a OFFSET 1) SELECT count(*) FROM s":   "add an ORDER BY",
		"SELECT * FROM a USING SAMPLE 1":                       "filter on a hash",
		"SELECT DISTINCT ON (k) k, n FROM a ORDER BY k":        "a column beyond those of DISTINCT ON",
		"SELECT * FROM a POSITIONAL JOIN b":                    "a join on columns",
		"SELECT * FROM a AT (VERSION => 2)":                    "run it as a plain SELECT",
		"SELECT missing FROM a":                                `"missing" not found`,
		"SELECT * FROM read_csv('x.csv')":                      "not allowed",
		"SELECT getenv('HOME') FROM a":                         "not allowed",
	} {
		liveRefused(t, db, "STREAM "+query, phrase)
		refused(t, db, "EXPLAIN STREAM "+query, messages.ErrInvalid, phrase)
	}
	follow(t, db, "STREAM SELECT current_date FROM odd")
	follow(t, db, "STREAM SELECT sum(n) OVER (), age(_leat_ts, _leat_ts), list_first([n]) FROM a")
	if f := follow(t, db, "STREAM SELECT 1"); f.first != "insert 1" {
		t.Errorf("a query of no relation gave %q", f.first)
	}
	liveRefused(t, db, "DROP STREAM a", "only a query can be followed")
	refused(t, db, "STREAM SELECT * FROM a", messages.ErrInvalid, "follow it with Live")
}

func TestALargeCommitPassesThroughDuckDBInSteps(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (i BIGINT, j JSON, b BYTES(2), m MAP(TEXT, INTEGER[]))")
	const query = "SELECT i % 3, sum(i * 2), max(j->>'a'), min(b), max(len(m['k'])) FROM s WHERE i % 7 > 0 GROUP BY 1"
	f := follow(t, db, "STREAM "+query)
	last := exec(t, db, `INSERT INTO s SELECT i, json_object('a', i), 'ab', MAP {'k': [1, NULL]}
		FROM range(20000) t(i)`)
	f.until(func(step messages.Commit) bool { return !step.More && step.Time.Equal(last.Time) })
	if err := f.agrees(t.Context(), db, query); err != nil {
		t.Error(err)
	}
}
