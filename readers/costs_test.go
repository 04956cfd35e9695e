//go:build cgo

package readers_test

import (
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

func nested(depth int, open, inner, end string) string {
	return strings.Repeat(open, depth) + inner + strings.Repeat(end, depth)
}

func TestDeepNestingIsRefusedBeforeItIsParsed(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER)")
	const depth = 60_000
	expressions := map[string]string{
		nested(depth, "(", "1", ")"):                                 "1000 levels",
		nested(depth, "[", "1", "]"):                                 "1000 levels",
		nested(depth, "{a:", "1", "}"):                               "1000 levels",
		nested(depth, "(SELECT ", "1", ")"):                          "1000 levels",
		nested(depth, "CASE WHEN a THEN ", "1", " END"):              "1000 levels",
		nested(2*depth, "NOT ", "true", ""):                          "100000 words",
		nested(2*depth, "- ", "1", ""):                               "100000 words",
		nested(depth, "", "1", "+1"):                                 "100000 words",
		nested(depth, "", "1", "::INT"):                              "100000 words",
		"(" + nested(depth, "", "FROM t", " UNION FROM t") + ")":     "1000 levels",
		nested(40, "CASE ", "1", " WHEN 1 THEN 2 WHEN 2 THEN 1 END"): "100000 words",
		nested(40, "nullif(", "1", ", 2)"):                           "100000 words",
	}
	for _, statement := range []string{
		"SELECT %", "DESCRIBE SELECT %", "EXPLAIN STREAM SELECT % FROM t", "INSERT INTO t VALUES (1, %)",
		"UPDATE t SET n = %", "DELETE FROM t WHERE %", "CREATE MATERIALIZED VIEW v AS SELECT % AS n FROM t",
	} {
		for expression, limit := range expressions {
			refused(t, db, strings.Replace(statement, "%", expression, 1), leat.ErrTooLarge, limit)
		}
	}
	refused(t, db, "CREATE STREAM s (n "+nested(depth, "STRUCT(a ", "INT", ")")+")", leat.ErrTooLarge, "1000 levels")
	refused(t, db, "CREATE STREAM s (n "+nested(depth, "", "INT", "[]")+")", leat.ErrTooLarge, "32")
	refused(t, db, "SELECT "+nested(40, "1 IN list_sort([", "1", "])"), leat.ErrTooLarge, "nests too deeply")
	refused(t, db, "SELECT "+nested(40, "repeat(", "'a'", ", 1)"), leat.ErrTooLarge, "nests too deeply")
}

func TestOnlyWhatNestsCountsAsNesting(t *testing.T) {
	t.Parallel()
	db := open(t, "")
	expect(t, db, "SELECT "+nested(200, "(", "1", ")")+" AS n", "n: 1")
	expect(t, db, "SELECT length('"+strings.Repeat("(", 2000)+"') AS n -- "+strings.Repeat("[", 2000), "n: 2000")
	expect(t, db, "SELECT len(["+strings.Repeat("CASE t.case WHEN 1 THEN (1) END, ", 1001)+"]) AS n "+
		"FROM (SELECT 1 AS case) t", "n: 1001")
}

func TestAnInsertOfManyListsIsNotTooLong(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (v INTEGER[])")
	row := "([" + strings.Repeat("1,", 500) + "]),"
	exec(t, db, "INSERT INTO s VALUES "+strings.Repeat(row, 110))
	expect(t, db, "SELECT sum(len(v)) AS n FROM s", "n: 55000")
}

func TestACallThatWouldBuildTooMuchIsRefused(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (t TEXT); INSERT INTO s VALUES ('x')",
		leat.WithLimits(leat.Limits{SQLMemory: 64 << 20}))
	for _, value := range []string{
		"repeat('x', 20000000)", "repeat([1], 20000000)", "repeat('x'::BLOB, 20000000)", "t.repeat(20000000)",
		"s.t.repeat(20000000)", "system.main.repeat(t, 20000000)", "lpad(t, 20000000, 'x')", "rpad(t, 20000000, 'x')",
		"bitstring('1', 200000000)", "list_resize([1], 20000000)", "range(3000000)", "generate_series(3000000, 0, -1)",
		"range(TIMESTAMP '2026-01-01', TIMESTAMP '2026-03-01', INTERVAL 1 SECOND)",
		"damerau_levenshtein(repeat(t, 2000), repeat(t, 2000))",
		"replace(repeat(t, 5000), 'x', repeat('b', 5000))", "repeat(t, 5000000).replace(t, 'abcde')",
		"printf('%20000000d', 1)", "printf('%% %s %-*d', t, 20000000, 1)", "printf('%.*f', 20000000, 1e0)",
		"format('{:>20000000}', t)", "format('{{ {} {:{}}', t, t, 20000000)", "format('{1:{0}}', 20000000, t)",
		"printf(t || '%20000000d', 1)", "format(t || '{:{}}', t, 20000000)",
		"printf(repeat('%1$s', 5000), repeat(t, 5000))", "format(repeat('{0}', 5000), repeat(t, 5000))",
	} {
		refused(t, db, "SELECT ("+value+") IS NULL FROM s", leat.ErrTooLarge, "a quarter of the SQL memory limit")
	}
	refused(t, db, "SELECT max(length(repeat('x', 20000 + i))) FROM range(2048) r(i)", leat.ErrTooLarge, "repeat()")
	refused(t, db, "SELECT length(repeat(?, ?))", leat.ErrTooLarge, "repeat()", "x", 20_000_000)
	refused(t, db, "SELECT "+strings.Repeat("t, ", 100)+"FROM (SELECT repeat(t, 1000000) AS t FROM s)",
		leat.ErrTooLarge, "a row of the result")
}

func TestAnEditDistanceOfLongTextsIsRefused(t *testing.T) {
	t.Parallel()
	db := open(t, "")
	for _, function := range []string{"levenshtein", "editdist3", "jaro_similarity", "jaro_winkler_similarity"} {
		refused(t, db, "SELECT "+function+"(repeat('a', 400000), repeat('b', 400000))",
			leat.ErrTooLarge, "shorter texts")
	}
	expect(t, db, "SELECT levenshtein(repeat('a', 400000), 'ab') AS n", "n: 399999")
}

func TestCostlyFunctionsKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (t TEXT, n INTEGER); INSERT INTO s VALUES ('ab', 3), (NULL, NULL)")
	expect(t, db, "SELECT repeat(t, n), t.lpad(n, '0') AS padded FROM s", "repeat(t, n) padded: ababab 0ab; NULL NULL")
	expect(t, db, "SELECT lpad(?, ?, ?) AS a, repeat('x', '2') AS b, range(?) AS c, try(repeat('y', 2)) AS d",
		"a b c d: 007 xx [0,1] yy", "7", 3, "0", 2)
	expect(t, db, "SELECT rpad(t, ?, '.') AS a, levenshtein(?, t) AS b FROM s LIMIT 1",
		"a b: ab. 1", messages.Literal("3"), "a")
	expect(t, db, "SELECT printf('20000000 %*d', n, 2000000000) AS a, format(t || '{:{}}', 7, n) AS b, "+
		"printf(?, ?, ?) AS c FROM s", "a b c: 20000000 2000000000 ab  7  1; NULL NULL  1", "%*d", 2, 1)
	expect(t, db, "SELECT replace(t, 'a', t), t.replace(?, ?) AS b, replace('a', '', t) AS c FROM s GROUP BY ALL "+
		"ORDER BY 1", `"replace"(t, 'a', t) b c: abb axy a; NULL NULL NULL`, "b", "xy")
	expect(t, db, "SELECT replace(max(t), 'a', (SELECT 'xy')) AS r, replace(NULL, 'a', 'xy') AS b, "+
		"replace(?, 'a', 'xy') AS c, replace('[1]'::JSON, '1', 'xy') AS d, replace(unnest(['a']), 'a', 'xy') AS e, "+
		"list_transform(['a'], lambda x: replace(x, x, x || x)) AS f FROM s",
		`r b c d e f: xyb NULL xy [xy] xy ["aa"]`, messages.Literal("a"))
	expect(t, db, "SELECT replace(COLUMNS('t'), 'a', 'xy') FROM s", "t: xyb; NULL")
	exec(t, db, "CREATE MATERIALIZED VIEW v AS SELECT replace(t, 'a', 'xy') AS r, printf('%*d', max(n), 1) AS p "+
		"FROM s GROUP BY 1")
	expect(t, db, "FROM v ORDER BY r", "r p: xyb   1; NULL NULL")
	expect(t, db, "SELECT replace(t, 'a', 'xy') AS r FROM s GROUP BY replace(t, 'a', 'xy') ORDER BY 1", "r: xyb; NULL")
	expect(t, db, "SELECT len("+nested(30, "replace(", "t", ", 'a', t)")+") AS n FROM s", "n: 32; NULL")
	expect(t, db, "SELECT len(replace(repeat('a', 1000000) || 'b', 'b', repeat('c', 1000000))) AS n", "n: 2000000")
	expect(t, db, "SELECT len(range(DATE '2026-01-01', '2026-01-04', '1 day')) AS days", "days: 3")
	expect(t, db, "SELECT repeat(t, 2) AS r, count(*) AS n FROM s GROUP BY repeat(t, 2) ORDER BY 1",
		"r n: abab 1; NULL 1")
	expect(t, db, "SELECT count(*) AS n FROM range(3000) r(i) WHERE i::TEXT < repeat('x', ?)", "n: 3000", 1_000_000)
	expect(t, db, "SELECT unnest({'a': repeat('x', 2), 'b': 1}), COLUMNS('t').repeat(2) FROM s LIMIT 1",
		"a b t: xx 1 abab")
	expect(t, db, "SELECT count(*) AS n FROM (FROM range(1000000000000) LIMIT 2), repeat('x', 3)", "n: 6")
}
