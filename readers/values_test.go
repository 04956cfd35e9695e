//go:build cgo

package readers_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// A value in a list is read without DuckDB's parser, unless it is in parentheses.
func TestAValueIsStoredAlikeHoweverTheStatementIsRead(t *testing.T) {
	t.Parallel()
	literals := []string{
		"NULL", "TRUE", "false", "0", "-0", "007", "-7", "16777217", "2147483648", "9007199254740993",
		"-9223372036854775808", "18446744073709551615", nines, nines + "9", "-0.0", "0.1", "2.5", "-3.50", "00.5",
		"16777217.3", "0.30000000000000004", "123456789.123456789123", "0." + nines, "2.5e0", "-0e0", "1E-320", "1e+39",
		"1e-400", "1_000", "- 1",
		"''", "'it''s'", "' 12 '", "'1.5'", "'nan'", `'\x41\x42'`, "'é\u00a0'", "'2024-03-10 05:00:00.0000015+02'",
		`'{"a": 1}'`, "'[1, 2]'", "'00112233-4455-6677-8899-aabbccddeeff'", "DATE '2024-03-10'",
		"'2024-03-10 12:00:00'::timestamp", "DATE 'x'", `'\x41'::BLOB`,
	}
	params := []any{
		nil, true, 7, math.MaxInt64, uint64(math.MaxUint64), 2.5, float32(0.1), "12", `\x41\x42`, "ab", []byte("ab"),
		json.Number("1.25"), json.RawMessage(`"a"`), messages.Literal("QUI="),
		time.Date(2024, 3, 10, 5, 0, 0, 1500, time.UTC), uuid.Max, []int{1, 2}, []string{}, messages.Row{"a": "x"},
	}
	for _, columnType := range []string{
		"BOOLEAN", "INTEGER", "BIGINT", "UBIGINT", "FLOAT", "DOUBLE", "DECIMAL(4,1)", "DECIMAL(38,10)", "TEXT", "BLOB",
		"BYTES(2)", "UUID", "DATE", "TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP_NS", "JSON", "BIGINT[]",
		"STRUCT(a BYTES(1))",
	} {
		t.Run(columnType, func(t *testing.T) {
			t.Parallel()
			db := open(t, "CREATE STREAM s (v "+columnType+")")
			outcome := func(query string, params ...any) string {
				receipt, err := db.Exec(t.Context(), "INSERT INTO s "+query, params...)
				if err != nil {
					return string(leat.ErrUnavailable.Wrap(err).Code)
				}
				return spelled(whole(t)(db.Scan(t.Context(), "s", leat.FromSeq(receipt.Last))))
			}
			same := func(value string, params ...any) {
				listed := outcome("VALUES ("+value+")", params...)
				for _, query := range []string{"VALUES ((" + value + "))", "SELECT " + value} {
					if got := outcome(query, params...); got != listed {
						t.Errorf("%s %#v: got %s, and from a plain list %s", query, params, got, listed)
					}
				}
			}
			for _, literal := range literals {
				same(literal)
			}
			for _, param := range params {
				same("?", param)
			}
		})
	}
}

func repeated(row string, n int) string { return strings.Repeat(row+", ", n-1) + row }

func TestALongListKeepsItsOrderAndNamesItsBadRow(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (n INTEGER NOT NULL, skipped TEXT, half DOUBLE, name TEXT)",
		leat.WithLimits(leat.Limits{Row: 1000, Commit: 1 << 20}))
	const count = 20_000
	rows, params := make([]string, count), make([]any, count)
	for i := range rows {
		half := []string{"%d.5", "'%d.5'", "%d.50e0"}[i%3]
		rows[i], params[i] = fmt.Sprintf("($%d, %d, "+half+")", i+1, i, i), fmt.Sprintf("%060d", i)
	}
	exec(t, db, "INSERT INTO s (name, n, half) VALUES "+strings.Join(rows, ",\n"), params...)
	const inOrder = `SELECT count(*) AS n FROM s WHERE n = _leat_seq - 1 AND half = n + 0.5
		AND name::INTEGER = n AND skipped IS NULL AND _leat_commit = ?`
	expect(t, db, inOrder, fmt.Sprint("n: ", count), count)

	good := "INSERT INTO s (n, name) VALUES " + repeated("(1, 'a')", 16)
	refused(t, db, good+", ('x', 'a')", leat.ErrInvalid, `row 17, column "n"`)
	refused(t, db, good+", (NULL, 'a')", leat.ErrInvalid, `row 17, column "n"`)
	refused(t, db, good+", (1, ?)", leat.ErrTooLarge, "row 17", strings.Repeat("x", 2000))
	refused(t, db, good+", (1)", leat.ErrInvalid, "row 17")
	refused(t, db, good+", (1 + 1, 'a'), (1, upper(nope))", leat.ErrInvalid, `row 18, column "name"`)
	refused(t, db, good+", (1 + 1, 'a'), ('x'::INTEGER, 'a')", leat.ErrInvalid, `row 18, column "n"`)
	refused(t, db, good+", (1, DATE 'x')", leat.ErrInvalid, `row 17, column "name"`)
	refused(t, db, good+",\n(1 + 1, 'é'), (1 2, 'a')", leat.ErrInvalid, "line 2, column 18")
	refused(t, db, good+", (1, ?)", leat.ErrInvalid, "1 parameters, but 0")
	refused(t, db, good+", (1, ?)", leat.ErrInvalid, "$1", sql.Named("a", "a"))
	refused(t, db, good, leat.ErrInvalid, "0 parameters, but 1", 1)
	if r := exec(t, db, good+" LIMIT 2"); r.First != count+1 || r.Last != count+2 {
		t.Errorf("got %+v, want the next two rows", r)
	}
}

// It counts what the whole process allocates, so it is not parallel.
func TestExpressionsInALongListCostMemoryForThemselvesAlone(t *testing.T) {
	db := open(t, "CREATE STREAM s (n BIGINT, day DATE, at TIMESTAMPTZ)")
	const count = 20_000
	literals := repeated("(1, '2026-01-02', NULL)", count)
	statement := "INSERT INTO s VALUES " + literals + ", (1, DATE '2026-01-02' + 0, NULL)"
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	exec(t, db, statement)
	runtime.ReadMemStats(&after)
	if perRow := (after.TotalAlloc - before.TotalAlloc) / count; perRow > 4000*allocationSlack {
		t.Errorf("each row allocated %d bytes", perRow)
	}

	rows, params := make([]string, 1000), make([]any, 1000)
	for i := range rows {
		rows[i], params[i] = "(? + (FROM c), DATE '2026-01-02', now())", i
	}
	first := exec(t, db, "INSERT INTO s WITH c AS (SELECT max(n) FROM s) VALUES "+strings.Join(rows, ","),
		params...).First
	expect(t, db, "SELECT count(*) AS n, count(DISTINCT s.at) AS times FROM s "+
		"WHERE n = _leat_seq - ? + 1 AND day = '2026-01-02'",
		"n times: 1000 1", int(first))
}

func BenchmarkInsertValues(b *testing.B) {
	db, err := leat.Open(b.Context(), b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	defer db.Close()
	script := "CREATE STREAM IF NOT EXISTS s (n BIGINT, k TEXT, v DOUBLE, t TIMESTAMP); " +
		"INSERT INTO s VALUES " + repeated("(1234, 'key', 12.25, '2026-01-02 03:04:05')", 4000)
	for b.Loop() {
		if _, err := db.Exec(b.Context(), script); err != nil {
			b.Fatal(err)
		}
	}
}
