//go:build cgo

package readers_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

func TestExplainSaysHowEachRelationIsRead(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (k TEXT NOT NULL, n INTEGER NOT NULL, day DATE) KEY (k) IDENTITY (k, n);
		CREATE STREAM u (id UUID NOT NULL) IDENTITY (id); INSERT INTO u VALUES ('00000000-0000-0000-0000-000000000007');
		INSERT INTO s SELECT 'big', i, '2024-01-01' FROM range(2000) r(i);
		ALTER STREAM s ADD COLUMN more TEXT;
		INSERT INTO s VALUES ('a', 1, '2025-01-01', NULL), ('a', 2, '2025-01-01', NULL)`)
	seal(t, db)
	exec(t, db, "INSERT INTO s (k, n) VALUES ('a', 3)")
	id := whole(t)(db.Query(t.Context(), "SELECT _leat_id FROM s WHERE k = 'a' AND n = 1")).Cell(0, 0)
	explains := func(from, want string, params ...any) {
		t.Helper()
		expect(t, db, "EXPLAIN FROM "+from, "relation plan rows files skipped: "+want, params...)
	}
	const scan = "s scan 2003 2 0"
	explains("S, u, s AS again", scan+"; u scan 1 1 0")
	explains("s WHERE k = 'a' AND 2 = n", "s key lookup 1 0 0")
	explains("s x WHERE x.k = ? AND n IN (?, ?, 9)", "s key lookup 2 0 0", "a", 1, 3)
	explains("s WHERE _leat_id = ?", "s key lookup 1 0 0", id)
	explains(fmt.Sprintf("s WHERE _leat_id = from_hex('%x')", id), "s key lookup 1 0 0")
	explains("s WHERE k IN ?", "s index 3 0 0", []string{"a", "b"})
	explains("s WHERE k = 'a' AND n = 1.5", "s index 3 0 0")
	explains("s WHERE k = 'big'", "s scan 2001 1 1")
	explains("s WHERE day > '2024-06-01'", "s scan 3 1 1")
	explains("s WHERE day BETWEEN DATE '2020-01-01' AND DATE '2021-01-01'", "s scan 1 0 2")
	explains("s AT (VERSION => 2000)", "s scan 2000 1 1")
	explains("s WHERE k = 'a' OR n = 1", scan)
	explains("s WHERE k = 'A' COLLATE nocase", scan)
	explains("u WHERE id = '00000000-0000-0000-0000-000000000007'", "u key lookup 1 0 0")
	const seven = messages.Literal("00000000-0000-0000-0000-000000000007")
	explains("u WHERE id = ?", "u key lookup 1 0 0", seven)
	explains("u WHERE id IN ?", "u key lookup 1 0 0", []any{seven})
	explains("s WHERE day > ?", "s scan 3 1 1", messages.Literal("2024-06-01"))
	explains("s FULL JOIN u ON true WHERE k = 'a' AND id = ?", "s index 3 0 0; u key lookup 1 0 0", uuid.UUID{15: 7})
	explains("range(1)", "")
}

func TestConcurrentLookupsSeeOnlyTheirOwnRows(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (k INTEGER, word TEXT) KEY (k);
		INSERT INTO s SELECT i % 4, if(i % 4 = 3, 'x', '1') FROM range(2800) r(i)`)
	var readers sync.WaitGroup
	for k := range 4 {
		readers.Go(func() {
			condition := []string{"word::INTEGER = 1", "word = 'x'"}[k/3]
			for range 20 {
				expect(t, db, "SELECT count(*) AS n FROM s WHERE k = ? AND "+condition, "n: 700", k)
			}
		})
	}
	readers.Wait()
}

// awkward has, for each column of mixedStore's stream, operands that a careless index would get wrong.
var awkward = []struct {
	column   string
	literals []string
	params   []any
}{
	{
		"k",
		[]string{
			"'7'", "'007'", "'a'", "'A'", "'it''s'", "''", "7", "'a' COLLATE nocase", "'a' || chr(0)", "'a'::BLOB",
			"NULL", "'7'::JSON", "7::TEXT",
		},
		[]any{"a", "a\x00", "it's", "7", 7, []byte("a"), nil, messages.Literal("007"), "\xff"},
	},
	{
		"n",
		[]string{
			"0", "1", "2", "-1", "'1'", "'01'", "'1.6'", "1.0", "1.5", "1e0", "true", "4294967297",
			"18446744073709551617", "1.6::INTEGER", "'x'", "1::UHUGEINT",
		},
		[]any{
			1, int8(2), uint64(1), 1 << 32, 1.0, 1.5, "1", "1.6", true, messages.Literal("2"), messages.Literal("1.6"),
		},
	},
	{
		"b", []string{"'a'", `'\x00'`, `'\x00'::BLOB`, "from_hex('00')", "''", `'\x5Cx00'`},
		[]any{[]byte{0}, "a", `\x00`, []byte{}, "\x00", messages.Literal("AA=="), messages.Literal("")},
	},
	{
		"at",
		[]string{
			"'2024-01-02'", "DATE '2024-01-02'", "'2024-01-02 02:00+02'", "TIMESTAMPTZ '2024-01-02 02:00+02'",
			"TIMESTAMP_NS '2024-01-02 00:00:00.000000001'", "'infinity'",
		},
		[]any{
			time.Date(2024, 1, 2, 0, 0, 0, 0, time.UTC), time.Date(2024, 1, 2, 0, 0, 0, 1, time.UTC), "2024-01-03",
			messages.Literal("2024-01-02T00:00:00Z"), messages.Literal("2024-01-02T02:00:00+02:00"),
		},
	},
	{"v", []string{"0", "-0.0", "1", "1.5", "'nan'::DOUBLE", "'1'", "9007199254740993"}, []any{1.0, 2, float32(1)}},
	{"late", []string{"1", "1.5", "1.55", "'1.54'", "1.5e0"}, []any{1, 1.5}},
	{"_leat_seq", []string{"0", "30", "'45'", "60", "-1"}, []any{50, uint64(1 << 63)}},
	{"_leat_id", []string{"''", "'0123456789abcdef'"}, nil},
}

// mixedStore has a stream whose rows are trimmed, sealed, migrated, bulk and unsealed.
func mixedStore(t *testing.T, random *rand.Rand) *leat.DB {
	db := open(t, `CREATE STREAM s (k TEXT NOT NULL, n INTEGER NOT NULL, b BLOB, "at" TIMESTAMP, v DOUBLE, late TEXT,
		pad TEXT) KEY (k) IDENTITY (k, n)`)
	for step := range 8 {
		pad := "''"
		if step == 5 {
			pad = "repeat('x', 800000)"
		}
		exec(t, db, `INSERT INTO s (k, n, b, "at", v, late, pad) SELECT
				['7', '007', 'a', 'A', 'it''s', '', 'a' || chr(0)][1 + h % 7],
				h // 7 % 3,
				['a', '\x00', '', '\x5Cx00', NULL][1 + $2 % 5]::BLOB,
				DATE '2024-01-01' + $2::INTEGER % 4,
				[0, 1, 1.5, 'nan'::DOUBLE, NULL][1 + ($2 + i % 2) % 5],
				(1 + $2 % 2 / 2)::TEXT,
				`+pad+`
			FROM (SELECT i, (hash(i + $1) >> 1)::BIGINT AS h FROM range(12) r(i))`, random.Int32(), step)
		switch step {
		case 1, 2:
			exec(t, db, "ALTER STREAM s DROP COLUMN late; ALTER STREAM s ADD COLUMN late DECIMAL(4,1)")
		case 3:
			seal(t, db)
		}
	}
	exec(t, db, "ALTER STREAM s TRIM BEFORE 13; ALTER STREAM s DROP COLUMN pad")
	return db
}

// shapes are queries with a gap for a condition, each with the prefix that its columns need.
var shapes = []struct{ query, table string }{
	{"FROM s WHERE %s", ""},
	{"FROM s x WHERE %s", "x."},
	{"FROM s AT (VERSION => 80) WHERE %s", "s."},
	{"FROM s WHERE (%s) OR n = 2", ""},
	{"FROM s WHERE NOT (%s)", ""},
	{"FROM s x JOIN s y USING (_leat_id) WHERE %s", "y."},
	{"FROM s x LEFT JOIN s y ON x._leat_seq = y._leat_seq + 1 WHERE %s", "x."},
	{"FROM s x LEFT JOIN s y ON x._leat_seq = y._leat_seq + 1 WHERE %s", "y."},
	{"FROM s x RIGHT JOIN s y ON x._leat_seq = y._leat_seq + 1 WHERE %s", "x."},
	{"FROM s x FULL JOIN s y ON x._leat_seq = y._leat_seq + 1 WHERE %s", "y."},
	{"FROM (SELECT 'A' COLLATE nocase AS k, 1.0 AS n) x FULL JOIN s USING (k, n) WHERE %s", ""},
	{"FROM (SELECT 'A' COLLATE nocase AS k) x NATURAL JOIN s WHERE %s", ""},
	{"FROM s ANTI JOIN s y ON s._leat_seq = y._leat_seq + 50 WHERE %s", ""},
	{"FROM range(99) x(i) ASOF JOIN s y ON i >= y._leat_seq WHERE %s", "y."},
	{"FROM range(99) x(i) POSITIONAL JOIN s WHERE %s", ""},
	{"FROM s x WHERE EXISTS (FROM s y WHERE y._leat_seq = x._leat_seq + 1 AND %s)", "x."},
	{"FROM s x WHERE NOT EXISTS (FROM s WHERE _leat_seq = x._leat_seq + 1 AND %s)", ""},
	{"FROM s x, s AS s WHERE x._leat_seq = s._leat_seq + 1 AND %s", "s."},
	{`FROM s x(n, k) WHERE %s`, ""},
	{"SELECT 'a' AS k, n + 1 AS n FROM s WHERE %s", ""},
	{"WITH s AS (SELECT * REPLACE (upper(k) AS k), _leat_seq, _leat_id FROM s) FROM s WHERE %s", "s."},
	{"FROM (SELECT *, _leat_seq, _leat_id FROM s ORDER BY _leat_seq LIMIT 40) s WHERE %s", "s."},
}

func randomTerm(random *rand.Rand, table string, c int, params *[]any) string {
	a := awkward[c]
	operand := func() string {
		if random.IntN(3) == 0 && len(a.params) > 0 {
			*params = append(*params, a.params[random.IntN(len(a.params))])
			return "?"
		}
		return a.literals[random.IntN(1+random.IntN(len(a.literals)))] // the plainer ones come first
	}
	column := table + messages.QuoteName(a.column)
	switch random.IntN(12) {
	case 0:
		return operand() + []string{" = ", " < ", " >= "}[random.IntN(3)] + column
	case 1:
		return column + []string{" < ", " <= ", " > ", " != ", " IS NOT DISTINCT FROM "}[random.IntN(5)] + operand()
	case 2, 3:
		return column + " IN (" + operand() + ", " + operand() + ")"
	case 4:
		return column + " BETWEEN (" + operand() + ") AND (" + operand() + ")"
	case 5:
		return column + []string{"::TEXT", " COLLATE nocase"}[random.IntN(2)] + " = " + operand()
	case 6:
		if len(a.params) > 0 {
			*params = append(*params, []any{a.params[random.IntN(len(a.params))]})
			return column + " IN ?"
		}
	}
	return column + " = " + operand()
}

func sortedRows(t *testing.T, db *leat.DB, query string, params []any) ([]string, error) {
	all, err := answer(t, db, query, params...)
	_, rows, _ := strings.Cut(all, ": ")
	return slices.Sorted(strings.SplitSeq(rows, "; ")), err
}

var (
	seed   = flag.Uint64("lookup.seed", 4, "the seed of the rows and queries that compare indexes with scans")
	trials = flag.Int("lookup.trials", 176, "how many such queries")
)

// A condition inside a list has no top-level terms, so it is answered by a full scan.
func TestIndexedAnswersEqualFullScans(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(*seed, 0))
	db := mixedStore(t, random)
	awkward[len(awkward)-1].params = nil
	for _, id := range []string{"min", "max"} {
		cell := whole(t)(db.Query(t.Context(), "SELECT "+id+"(_leat_id) FROM s")).Cell(0, 0)
		awkward[len(awkward)-1].params = append(awkward[len(awkward)-1].params, cell)
	}
	served := map[string]int{}
	for trial := range *trials {
		shape := shapes[trial%len(shapes)]
		var terms []string
		var params []any
		for c := range awkward {
			for odds := []int{70, 45, 12}[min(c, 2)]; random.IntN(100) < odds; odds /= 6 {
				terms = append(terms, randomTerm(random, shape.table, c, &params))
			}
		}
		condition := strings.Join(append(terms, "true"), " AND ")
		query := fmt.Sprintf(shape.query, condition)
		want, err := sortedRows(t, db, fmt.Sprintf(shape.query, "["+condition+"][1]"), params)
		if errors.Is(err, leat.ErrInvalid) { // which may be for a row that an index leaves out
			continue
		}
		got, gotErr := sortedRows(t, db, query, params)
		if !slices.Equal(got, want) || errors.Join(err, gotErr) != nil {
			t.Errorf("%s with %#v\n got %q, %v\nwant %q, %v", query, params, got, gotErr, want, err)
		}
		if want[0] != "" {
			plans, _ := answer(t, db, "EXPLAIN "+query, params...)
			for _, plan := range []string{"key lookup", "index", "scan"} {
				served[plan] += strings.Count(plans, plan)
			}
		}
	}
	if min(served["key lookup"], served["index"], served["scan"]) < 3 {
		t.Errorf("too few of the answers that had rows came from each plan: %v", served)
	}
}

func TestASampleIsDrawnFromEveryRow(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (n INTEGER NOT NULL) IDENTITY (n); INSERT INTO s FROM range(50)")
	for _, sql := range []string{
		"FROM s TABLESAMPLE 5 ROWS WHERE n = 1", "FROM s WHERE n = 1 USING SAMPLE 5 ROWS",
		"FROM (s CROSS JOIN range(1)) TABLESAMPLE 5 ROWS WHERE n = 1",
	} {
		expect(t, db, "EXPLAIN "+sql, "relation plan rows files skipped: s scan 50 0 0")
	}
}
