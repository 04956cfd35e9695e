//go:build cgo

package readers_test

import (
	"database/sql"
	"encoding/json"
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// DuckDB cannot compare nanoseconds with a TIMESTAMPTZ, so a parameter that is compared with one is
// rounded down to microseconds. The query's other parameters must keep their nanoseconds.
func TestATimeKeepsItsNanosecondsBesideOneThatIsCut(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (ns TIMESTAMP_NS, due TIMESTAMP);
		INSERT INTO s VALUES ('2024-03-10 03:00:00.000001500', '9999-12-31')`)
	moment := time.Date(2024, 3, 10, 3, 0, 0, 1500, time.UTC)
	expect(t, db, "SELECT count(*) AS n FROM s WHERE ns = ? AND _leat_ts > ?", "n: 1", moment, moment)
	expect(t, db, "SELECT ? AS t FROM s WHERE ns = ? AND _leat_ts > ?",
		"t: 2024-03-10T03:00:00.0000015Z", moment, moment, moment)
	expect(t, db, "SELECT ? AS t FROM s WHERE _leat_ts > ? AND ns = ?", "t: x", "x", moment, moment)
	expect(t, db, "SELECT count(*) AS n FROM s WHERE ns = ? AND _leat_ts IN ?", "n: 0", moment, []time.Time{moment})
	expect(t, db, "SELECT ? AS t FROM s WHERE ns = ? AND _leat_ts > coalesce(?, ?)",
		"t: 2024-03-10T03:00:00.0000015Z", moment, moment, moment, moment)
	expect(t, db, "SELECT count(*) AS n FROM s, (SELECT ? AS t) WHERE _leat_ts > t AND ns = ?", "n: 1", moment, moment)
	expect(t, db, "SELECT count(*) AS n FROM s WHERE date_part(?, ns) = 2024 AND _leat_ts > ? AND ns = ?",
		"n: 1", "year", moment, moment)
	expect(t, db, "SELECT count(*) AS n FROM s WHERE due > ?", "n: 1", moment)
}

func TestAnUntypedListTakesTheTypeOfWhatIsLookedForInIt(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (k TEXT, u UUID, d DATE, at TIMESTAMPTZ, b BLOB, n BIGINT);
		INSERT INTO s VALUES ('a', '00000000-0000-0000-0000-000000000001', '2026-01-01', '2026-01-01 00:00:00Z',
			'abc', 9007199254740993);
		INSERT INTO s VALUES ('b', '00000000-0000-0000-0000-000000000002', '2026-01-02', '2026-01-01 01:00:00Z',
			'YWJj', 9007199254740992)`)
	for value, text := range map[string]messages.Literal{
		"k": "a", "upper(k)": "A", "u": "00000000-0000-0000-0000-000000000001", "d": "2026-01-01",
		"s.at": "2026-01-01T01:00:00+01:00", "b": "YWJj", "n": "9007199254740993",
	} {
		for _, test := range []string{" IN ?", " = ANY(?)"} {
			query := "SELECT k FROM s WHERE " + value + test
			expect(t, db, query, "k: a", []any{text})
			expect(t, db, query, "k: a", []any{nil, text})
			expect(t, db, query, "k: ", []any{nil})
			expect(t, db, query, "k: ", []any{})
		}
		expect(t, db, "SELECT k FROM s WHERE "+value+" NOT IN ?", "k: a; b", []any{})
	}
	expect(t, db, "SELECT d IN ? FROM s", "contains($1, d): true; false", []messages.Literal{"2026-01-01"})
	expect(t, db, "SELECT count(*) AS n FROM s HAVING count(*) = ANY($1) AND max(d) <> ALL($2) AND count(*) IN $1",
		"n: 2", []messages.Literal{"2"}, []any{})
	refused(t, db, "FROM s WHERE u IN ?", leat.ErrInvalid, "nope", []messages.Literal{"nope"})
}

func TestTextIsReadForEachOfItsPlaces(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE TABLE m (id INTEGER PRIMARY KEY, k TEXT, b BLOB, x DOUBLE, p DECIMAL(12,2), ts TIMESTAMP);
		INSERT INTO m VALUES (1, 'one', from_hex('000102'), 0.5, 12.5, '2024-01-02 01:00:00'),
			(2, 'AAEC', 'AAEC', 'inf', 1, '2024-01-02 03:00:00'),
			(3, 'three', '\x5Cx00', 3, 3, NULL)`)
	const bytes, moment = messages.Literal("AAEC"), messages.Literal("2024-01-02T03:00:00+02:00")
	for _, c := range []struct {
		where, want string
		params      []any
	}{
		{"$1 IS NULL OR b = $1", "1", []any{bytes}},
		{"? IS NULL OR b = ?", "1", []any{1, bytes}},
		{"$v IS NULL OR b = $V", "1", []any{sql.Named("v", bytes)}},
		{"$1 = '' OR ts = $1", "1", []any{moment}},
		{"ts = $1 OR $1 = ''", "1", []any{moment}},
		{"k = $1 OR b = $1", "1; 2", []any{bytes}},
		{"b = $v OR k = $v OR k = '$v'", "1; 2", []any{sql.Named("v", bytes)}},
		{"ts >= $1 AND ts < $1 + INTERVAL 1 HOUR", "1", []any{moment}},
		{"($1 IS NULL OR b = $1) AND ($2 IS NULL OR ts = $2) AND id - $3 < $4", "1", []any{bytes, moment, 1, 0.75}},
		{"($1 IS NULL OR k = $1) AND ($2 IS NULL OR ts = $2)", "1", []any{nil, moment}},
		{"$1 IS NULL OR b IN $1", "1", []any{[]any{bytes}}},
		{"$1 IS NULL OR b IN $1::BLOB[]", "1", []any{[]any{bytes}}},
		{"len($1) = 0 OR ts = ANY($1)", "1", []any{[]any{moment}}},
		{"len($1) > 0 AND b NOT IN $1", "2; 3", []any{[]any{bytes}}},
		{"$1 IS NULL OR b = $1", "3", []any{`\x00`}},
		{"x IN ?", "1; 2", []any{[]any{0.5, messages.Literal("Infinity")}}},
		{"p IN ?", "1; 2", []any{[]any{json.Number("1"), messages.Literal("12.50")}}},
	} {
		query := "SELECT id FROM m WHERE " + c.where + " ORDER BY id"
		expect(t, db, query, "id: "+c.want, c.params...)
		var inserted []*messages.Batch
		for step, err := range db.Live(t.Context(), "STREAM SELECT id FROM m WHERE "+c.where, c.params...) {
			if err != nil {
				t.Fatalf("%s, live: %v", c.where, err)
			}
			if step.Marker == leat.CaughtUp {
				break
			}
			if step.Marker == "" {
				inserted = append(inserted, step.Rows)
			}
		}
		got, _ := render(func(yield func(*messages.Batch, error) bool) { yield(rows.Concat(inserted...), nil) })
		if got != c.want {
			t.Errorf("%s, live: got %q, want %q", c.where, got, c.want)
		}
	}
	expect(t, db, "SELECT date_trunc($1, ts) AS day, count(*) AS n FROM m "+
		"WHERE $2 IS NULL OR b = $2 GROUP BY date_trunc($1, ts)",
		"day n: 2024-01-02T00:00:00Z 1", messages.Literal("day"), bytes)
	refused(t, db, "FROM m WHERE b = ?", leat.ErrInvalid, "base64", messages.Literal("!!"))
	refused(t, db, "FROM m WHERE $1 IS NULL OR b IN $1", leat.ErrInvalid, "base64", []any{messages.Literal("!!")})
	refused(t, db, "FROM m WHERE id IN ?", leat.ErrInvalid, "1.5", []any{1.5, messages.Literal("3")})
	exec(t, db, "DELETE FROM m WHERE len($1) > 0 AND b NOT IN $1", []any{bytes})
	expect(t, db, "SELECT id FROM m", "id: 1")
}

func TestParameters(t *testing.T) {
	t.Parallel()
	db := open(t, twoStreams)
	moment := time.Date(2024, 3, 10, 5, 0, 0, 1500, time.FixedZone("", 7200))
	for _, c := range []struct {
		sql, want string
		params    []any
	}{
		{"SELECT ? AS a, '?' AS b, ? AS c", "a b c: 1 ? '); DROP STREAM a; --", []any{1, "'); DROP STREAM a; --"}},
		{"FROM a SELECT n + ? AS m WHERE k = ? LIMIT ?", "m: 11", []any{10, "x", 1}},
		{
			"WITH c AS (SELECT ? AS p) SELECT p, ? AS q FROM c, range(?) LIMIT ? OFFSET ?", "p q: a b",
			[]any{"a", "b", 3, 5, 2},
		},
		{"SELECT $2 AS a, $1 AS b, $2 AS c", "a b c: 2 1 2", []any{1, 2}},
		{"SELECT $x AS a, $Y AS b", "a b: 1 2", []any{sql.Named("y", 2), sql.Named("x", 1)}},
		{"SELECT w FROM b WHERE k IN ?", "w: why", []any{[]string{"y", "z"}}},
		{"SELECT w FROM b WHERE k = ANY(?)", "w: ", []any{[]string{}}},
		{"SELECT w FROM b WHERE k IN ?", "w: ", []any{[]string{}}},
		{"SELECT k FROM a WHERE v IN ?", "k: x; y", []any{[]any{3, 1.5}}},
		{
			"SELECT (?)[2] AS a, (?)[2] AS b", "a b: 2.5 10.0",
			[]any{[]json.Number{"1", "2.5"}, []json.Number{"2.5", "10"}},
		},
		{
			"SELECT ? AS a, ? AS b", "a b: [-1,5] [1,1099511627777]",
			[]any{[]any{-1, uint64(5)}, []any{float32(1), 1<<40 + 1}},
		},
		{"SELECT k FROM a WHERE n > ?", "k: x", []any{1.5}},
		{"SELECT k FROM a WHERE n = ?", "k: ", []any{1.4}},
		{"SELECT k FROM a WHERE n = ?", "k: ", []any{math.MaxInt64}},
		{
			"SELECT ? AS a, ? AS b, ? AS c", "a b c: NULL NULL 3",
			[]any{nil, (*int)(nil), sql.NullInt64{Int64: 3, Valid: true}},
		},
		{"SELECT ? + 1 AS a", "a: 18446744073709551617", []any{new(big.Int).Lsh(big.NewInt(1), 64)}},
		{"SELECT ?::TEXT AS a", "a: 00000000-0000-0000-0000-000000000000", []any{uuid.Nil}},
		{"SELECT ? ->> 'a' AS a", "a: 1", []any{json.RawMessage(`{"a":1}`)}},
		{"SELECT to_json(?) AS a", `a: {"a":1}`, []any{json.RawMessage(`{"a":1}`)}},
		{"SELECT (?::STRUCT(a INTEGER)).a AS a", "a: 4", []any{struct{ A int }{4}}},
		{"SELECT ? AS t", "t: 2024-03-10T03:00:00.0000015Z", []any{moment}},
		{"SELECT count(*) AS n FROM a WHERE _leat_ts > ?", "n: 3", []any{moment}},
		{"SELECT count(*) AS n FROM a WHERE _leat_ts BETWEEN ? - INTERVAL 1 DAY AND now()", "n: 3", []any{moment}},
		{"SELECT date_trunc('day', ?) AS t", "t: 2024-03-10T00:00:00Z", []any{moment}},
		{"SELECT DATE '2024-03-10' < ? AS later", "later: true", []any{moment}},
		{"SELECT TIMESTAMP '2024-03-10' + ?::INTERVAL AS t", "t: 2024-03-10T01:30:00Z", []any{"90 minutes"}},
		{"SELECT * FROM a NATURAL JOIN (SELECT ? AS k) WHERE _leat_seq > ?", "k n v: x 2 NULL", []any{"x", 1}},
	} {
		expect(t, db, c.sql, c.want, c.params...)
	}
	refused(t, db, "SELECT ?, ?", leat.ErrInvalid, "2 parameters, but 1", 1)
	refused(t, db, "SELECT 1", leat.ErrInvalid, "0 parameters, but 1", 1)
	refused(t, db, "SELECT $2", leat.ErrInvalid, "$", 1)
	refused(t, db, "SELECT $x", leat.ErrInvalid, "$x", 1)
	refused(t, db, "SELECT ?", leat.ErrInvalid, "UTF-8", "\xff")
	refused(t, db, "SELECT ?", leat.ErrInvalid, "chan int", make(chan int))
	refused(t, db, "DROP STREAM a", leat.ErrInvalid, "no parameters", 1)
}
