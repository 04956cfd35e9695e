//go:build cgo

package readers_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

const nineAndTen = "CREATE STREAM s (n INT, word TEXT); INSERT INTO s VALUES (10, 'a'), (9, 'B')"

func TestAValueThatWouldBeKeptAsTextIsRefusedWithItsCast(t *testing.T) {
	t.Parallel()
	db := open(t, nineAndTen)
	for expression, phrases := range map[string][2]string{
		"make_time(n, 0, 0)::TIMETZ":  {"TIMETZ", "AS TEXT"},
		"make_time(n, 0, 0)::TIME_NS": {"TIME_NS", "AS TEXT"},
		"word::ENUM('a', 'B')":        {"ENUM", "enum_code("},
		"n::UHUGEINT":                 {"UHUGEINT", "AS HUGEINT"},
		"n::BIGNUM":                   {"BIGNUM", "AS HUGEINT"},
		"n::BIT":                      {"BIT", "AS TEXT"},
		"n::VARIANT":                  {"VARIANT", "AS JSON"},
		"union_value(a := n)":         {"UNION", "AS JSON"},
		"[n::BIT]":                    {"BIT", "AS TEXT[]"},
		"[n::BIT]::BIT[1]":            {"BIT", "AS TEXT[]"},
		"{a: n, b: [n::BIT]}":         {"BIT", `STRUCT("a" INTEGER, "b" TEXT[])`},
		"MAP {n::BIT: n}":             {"BIT", "MAP(TEXT, INTEGER)"},
		"word COLLATE nocase":         {"collation", "decode(encode("},
		"trim(word COLLATE noaccent)": {"collation", "decode(encode("},
	} {
		for _, create := range []string{"CREATE MATERIALIZED VIEW v AS ", "CREATE TRANSFORM t INTO v AS "} {
			message := refused(t, db, create+"SELECT n, "+expression+" AS kept FROM s", leat.ErrInvalid, `"kept"`)
			for _, phrase := range phrases {
				if !strings.Contains(message, phrase) {
					t.Errorf("%s: the message %q lacks %q", expression, message, phrase)
				}
			}
		}
	}
	for _, query := range []string{"SELECT max(n::BIT) AS kept FROM s", "SELECT count(*)::BIT AS kept FROM s"} {
		refused(t, db, "CREATE MATERIALIZED VIEW v AS "+query, leat.ErrInvalid, "BIT")
	}
	refused(t, db, "FROM v", leat.ErrNotFound, `"v"`)
}

func TestAViewKeepsWhatIsCastOrWidened(t *testing.T) {
	t.Parallel()
	db := open(t, nineAndTen+`; CREATE MATERIALIZED VIEW v AS SELECT epoch(to_days(n)) AS seconds, n::TINYINT AS small,
		to_days(n)::TEXT AS spelled, decode(encode(word COLLATE nocase)) AS word
		FROM s WHERE word COLLATE nocase < 'c'`)
	expect(t, db, "SELECT max(seconds) / 86400 AS a, max(small) AS b, max(spelled) AS c, max(word) AS d FROM v",
		"a b c d: 10 10 9 days a")

	// A program that declares a view at each start goes on starting if the view is there.
	exec(t, db, "CREATE MATERIALIZED VIEW IF NOT EXISTS v AS SELECT n::BIT AS spelled FROM s")
	exec(t, db, "CREATE STREAM texts (d TEXT); CREATE TRANSFORM t INTO texts AS SELECT to_days(n) AS d FROM s")
	expect(t, db, "FROM texts", "d: 10 days; 9 days")
}

func TestALiveQueryComparesValuesAndNotTheirText(t *testing.T) {
	t.Parallel()
	db := open(t, nineAndTen)
	greatest := follow(t, db, "STREAM SELECT max(n::UHUGEINT) FROM s")
	groups := follow(t, db, "STREAM SELECT count(*) FROM s GROUP BY if(n = 1, to_months(n), to_days(n * 3))")
	written := exec(t, db, "INSERT INTO s VALUES (100, 'c'), (1, 'd')")
	greatest.hears(written, "delete 10; insert 100")
	groups.hears(written, "insert 1; update 2")

	for _, query := range []string{
		"SELECT word, n::UHUGEINT AS d FROM s ORDER BY word, d",
		"SELECT word, sum(n)::UHUGEINT AS d FROM s GROUP BY word ORDER BY word, d",
		"SELECT DISTINCT word, [n::UHUGEINT] AS d FROM s ORDER BY ALL",
	} {
		if got := follow(t, db, "STREAM "+query).order; !slices.Equal(got, []messages.Order{{Column: "word"}}) {
			t.Errorf("%s tells its consumer to sort by %v", query, got)
		}
	}
}
