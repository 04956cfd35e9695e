//go:build cgo

package readers_test

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// spellings are one value as a SQL literal and in JSON.
type spellings struct{ sql, json string }

var nines = strings.Repeat("9", 38)

var extremes = map[string][]spellings{
	"BOOLEAN":        {{"true", "true"}, {"false", "false"}},
	"INTEGER":        {{"-2147483648", "-2147483648"}, {"2147483647", "2147483647"}},
	"BIGINT":         {{"9007199254740993", "9007199254740993"}, {"2e0", "2"}, {"-9223372036854775808", "-9223372036854775808"}, {"9223372036854775807", "9223372036854775807"}},
	"UBIGINT":        {{"18446744073709551615", "18446744073709551615"}, {"0", "0"}},
	"FLOAT":          {{"0.1", "0.1"}, {"'nan'", `"NaN"`}, {"3.4028235e38", "3.4028235e38"}},
	"DOUBLE":         {{"0.1", "0.1"}, {"'nan'", `"NaN"`}, {"'-inf'", `"-Infinity"`}, {"5e-324", "5e-324"}, {"'-0.0'", "-0.0"}, {"1.7976931348623157e308", "1.7976931348623157e308"}},
	"DECIMAL(4,1)":   {{"-999.9", `"-999.9"`}},
	"DECIMAL(9,2)":   {{"-9999999.99", `"-9999999.99"`}},
	"DECIMAL(18,0)":  {{"-" + nines[:18], "-" + nines[:18]}},
	"DECIMAL(38,0)":  {{nines, nines}, {"-" + nines, "-" + nines}},
	"DECIMAL(38,10)": {{nines[:28] + "." + nines[:10], nines[:28] + "." + nines[:10]}, {"-0.0000000001", `"-0.0000000001"`}},
	"DECIMAL(38,38)": {{"." + nines, "0." + nines}, {"0." + nines[1:] + "8", "0." + nines[1:] + "8"}, {"-0." + nines, "-0." + nines}},
	"TEXT":           {{"''", `""`}, {`'a' || chr(0) || '''"\'`, `"a\u0000'\"\\"`}, {"'twelve bytes'", `"twelve bytes"`}, {"'thirteen byte'", `"thirteen byte"`}, {"'é😀\u00a0\u2028?$1;'", `"é😀\u00a0\u2028?$1;"`}},
	"BLOB":           {{"''", `""`}, {`'\x00\xFF'`, `"AP8="`}},
	"BYTES(2)":       {{`'\x00\xFF'`, `"AP8="`}},
	"UUID":           {{"'00112233-4455-6677-8899-aabbccddeeff'", `"00112233-4455-6677-8899-aabbccddeeff"`}, {"'ffffffff-0000-0000-0000-000000000001'", `"ffffffff-0000-0000-0000-000000000001"`}},
	"DATE":           {{"'0001-01-01'", `"0001-01-01"`}, {"'9999-12-31'", `"9999-12-31"`}},
	"TIMESTAMP":      {{"'1969-12-31 23:59:59.999999'", `"1969-12-31T23:59:59.999999Z"`}, {"'9999-12-31'", `"9999-12-31T00:00:00Z"`}},
	"TIMESTAMPTZ":    {{"'2024-03-10 05:00:00.000001+02'", `"2024-03-10T03:00:00.000001Z"`}, {"'1000-01-01'", `"1000-01-01T00:00:00Z"`}},
	"TIMESTAMP_NS":   {{"'1969-12-31 23:59:59.999999999'", `"1969-12-31T23:59:59.999999999Z"`}},
	"JSON":           {{`'{"n":9007199254740993,"d":1.10}'`, `{"n":9007199254740993,"d":1.10}`}, {`'"text"'`, `"text"`}},
	"BIGINT[]":       {{"[]", "[]"}, {"[9007199254740993, NULL]", "[9007199254740993,null]"}},
	"TEXT[][]":       {{"[['a longer piece of text', NULL], NULL, []]", `[["a longer piece of text",null],null,[]]`}},
	"JSON[]":         {{`['{"a":1}'::JSON, '"s"'::JSON]`, `[{"a":1},"s"]`}},

	"STRUCT(b BYTES(1), d DECIMAL(4,1), j JSON)":    {{`{b: 'A'::BLOB, d: -1.5, j: '[1]'::JSON}`, `{"b":"QQ==","d":"-1.5","j":[1]}`}, {"{b: NULL, d: NULL, j: NULL}", "{}"}},
	"MAP(TEXT, STRUCT(l DATE[], s STRUCT(u UUID)))": {{"MAP {}", "{}"}, {"MAP {'z': {l: [DATE '2024-02-29'], s: NULL}, 'a': NULL}", `{"z":{"l":["2024-02-29"]},"a":null}`}},
}

// The rows that are appended as JSON never pass through DuckDB, so they are the reference.
func TestEveryTypeIsExactOnEveryPath(t *testing.T) {
	db := open(t, "")
	for columnType, values := range extremes {
		t.Run(columnType, func(t *testing.T) {
			name := messages.QuoteName(columnType)
			exec(t, db, fmt.Sprintf("CREATE STREAM %s (v %s)", name, columnType))
			var lines, literals []string
			for _, value := range append(values, spellings{"NULL", "null"}) {
				lines, literals = append(lines, `{"v":`+value.json+"}"), append(literals, "("+value.sql+")")
			}
			if _, err := db.Append(t.Context(), columnType, messages.JSON([]byte(strings.Join(lines, "\n")))); err != nil {
				t.Fatal(err)
			}
			stored := whole(t)(db.Scan(t.Context(), columnType))
			same := func(path string, got *messages.Batch) {
				t.Helper()
				if spelled(got) != spelled(stored) {
					t.Errorf("%s:\n got %v\nwant %v", path, spelled(got), spelled(stored))
				}
			}
			from := func(seq uint64) *messages.Batch { return whole(t)(db.Scan(t.Context(), columnType, leat.FromSeq(seq))) }
			same("SELECT", whole(t)(db.Query(t.Context(), "FROM "+name)))

			var params []any
			for i := range stored.Len() {
				params = append(params, stored.Values(i)[0])
				expect(t, db, "SELECT _leat_seq AS n FROM "+name+" WHERE v IS NOT DISTINCT FROM ?", fmt.Sprint("n: ", i+1), params[i])
			}
			same("INSERT SELECT", from(exec(t, db, "INSERT INTO "+name+" FROM "+name).First))
			same("literals", from(exec(t, db, "INSERT INTO "+name+" VALUES "+strings.Join(literals, ", ")).First))
			same("parameters", from(exec(t, db, "INSERT INTO "+name+" VALUES "+strings.Repeat("(?), ", len(params)-1)+"(?)", params...).First))

			query := "SELECT *, typeof(v), _leat_seq, _leat_commit, _leat_ts FROM " + name
			unsealed := whole(t)(db.Query(t.Context(), query))
			seal(t, db, columnType)
			if sealed := whole(t)(db.Query(t.Context(), query)); !bytes.Equal(sealed.Bytes(), unsealed.Bytes()) || !reflect.DeepEqual(sealed.Schema().Columns(), unsealed.Schema().Columns()) {
				t.Errorf("sealed:\n got %v\nwant %v", spelled(sealed), spelled(unsealed))
			}
			for i, param := range params[:len(values)] {
				expect(t, db, "SELECT min(_leat_seq) AS n FROM "+name+" WHERE v = ?", fmt.Sprint("n: ", i+1), param)
			}
		})
	}
}

// whole returns a function that reads a result into one batch.
func whole(t *testing.T) func(*leat.Rows, error) *messages.Batch {
	return func(rows *leat.Rows, err error) *messages.Batch {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		var pages []*messages.Batch
		for page, err := range rows.Batches() {
			if err != nil {
				t.Fatal(err)
			}
			pages = append(pages, page)
		}
		return messages.Concat(pages...)
	}
}

func spelled(rows *messages.Batch) string {
	var text []byte
	for i := range rows.Len() {
		text = rows.AppendJSON(text, i)
	}
	return string(text)
}

func TestNestedValuesSurviveManyChunks(t *testing.T) {
	const rows = `SELECT i, CASE WHEN i % 7 > 0 THEN {l: [CASE WHEN j > 0 THEN repeat('x', i % 30) END FOR j IN range(i % 5)], m: MAP {i: [i]}} END AS s FROM range(9000) r(i)`
	db := open(t, "CREATE STREAM s (i BIGINT, s STRUCT(l TEXT[], m MAP(BIGINT, BIGINT[]))); INSERT INTO s "+rows)
	expect(t, db, "SELECT count(*) AS n FROM s JOIN ("+rows+") r USING (i) WHERE s.s IS NOT DISTINCT FROM r.s AND _leat_seq = i + 1", "n: 9000")
}

func TestSumsOfIntegersAreExact(t *testing.T) {
	db := open(t, "CREATE STREAM s (n BIGINT); INSERT INTO s VALUES (9223372036854775807), (9223372036854775807), (3)")
	if got := spelled(whole(t)(db.Query(t.Context(), "SELECT sum(n) AS up, -sum(n) AS down FROM s"))); got != `{"up":18446744073709551617,"down":-18446744073709551617}` {
		t.Errorf("got %s", got)
	}
	if got, err := leat.Select[int64](t.Context(), db, "SELECT sum(n) FROM s WHERE n = 3"); err != nil || got[0] != 3 {
		t.Errorf("got %v, %v, want 3", got, err)
	}
	refused(t, db, "INSERT INTO s SELECT sum(n) FROM s", leat.ErrInvalid, `row 1, column "n"`)
	refused(t, db, "SELECT n + 1 FROM s", leat.ErrInvalid, "Overflow")
}

func TestResultsOfOtherTypesAreWidenedOrText(t *testing.T) {
	got := spelled(whole(t)(open(t, "").Query(t.Context(), `SELECT -1::TINYINT AS a, 4294967295::UINTEGER AS b, INTERVAL 90 MINUTES AS c, TIME '10:00' AS d,
		'x'::ENUM('x') AS e, [1, 2]::INTEGER[2] AS f, (1, [TIME '11:00']) AS g, NULL AS h, ?::SMALLINT AS i, 'infinity'::TIMESTAMP AS j`, 5)))
	if want := `{"a":-1,"b":4294967295,"c":"01:30:00","d":"10:00:00","e":"x","f":[1,2],"g":{"v1":1,"v2":["11:00:00"]},"h":null,"i":5,"j":"infinity"}`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// DuckDB cannot compare nanoseconds with a TIMESTAMPTZ, so such a parameter is cut. No other may be.
func TestATimeKeepsItsNanosecondsBesideOneThatIsCut(t *testing.T) {
	db := open(t, "CREATE STREAM s (ns TIMESTAMP_NS, due TIMESTAMP); INSERT INTO s VALUES ('2024-03-10 03:00:00.000001500', '9999-12-31')")
	moment := time.Date(2024, 3, 10, 3, 0, 0, 1500, time.UTC)
	expect(t, db, "SELECT count(*) AS n FROM s WHERE ns = ? AND _leat_ts > ?", "n: 1", moment, moment)
	expect(t, db, "SELECT ? AS t FROM s WHERE ns = ? AND _leat_ts > ?", "t: 2024-03-10T03:00:00.0000015Z", moment, moment, moment)
	expect(t, db, "SELECT ? AS t FROM s WHERE _leat_ts > ? AND ns = ?", "t: x", "x", moment, moment)
	expect(t, db, "SELECT count(*) AS n FROM s WHERE ns = ? AND _leat_ts IN ?", "n: 0", moment, []time.Time{moment})
	expect(t, db, "SELECT ? AS t FROM s WHERE ns = ? AND _leat_ts > coalesce(?, ?)", "t: 2024-03-10T03:00:00.0000015Z", moment, moment, moment, moment)
	expect(t, db, "SELECT count(*) AS n FROM s, (SELECT ? AS t) WHERE _leat_ts > t AND ns = ?", "n: 1", moment, moment)
	expect(t, db, "SELECT count(*) AS n FROM s WHERE date_part(?, ns) = 2024 AND _leat_ts > ? AND ns = ?", "n: 1", "year", moment, moment)
	expect(t, db, "SELECT count(*) AS n FROM s WHERE due > ?", "n: 1", moment)
}

func TestAnUntypedListTakesTheTypeOfWhatIsLookedForInIt(t *testing.T) {
	db := open(t, `CREATE STREAM s (k TEXT, u UUID, d DATE, at TIMESTAMPTZ, b BLOB, n BIGINT);
		INSERT INTO s VALUES ('a', '00000000-0000-0000-0000-000000000001', '2026-01-01', '2026-01-01 00:00:00Z', 'abc', 9007199254740993);
		INSERT INTO s VALUES ('b', '00000000-0000-0000-0000-000000000002', '2026-01-02', '2026-01-01 01:00:00Z', 'YWJj', 9007199254740992)`)
	for value, text := range map[string]messages.Literal{
		"k": "a", "upper(k)": "A", "u": "00000000-0000-0000-0000-000000000001", "d": "2026-01-01", "s.at": "2026-01-01T01:00:00+01:00",
		"b": "YWJj", "n": "9007199254740993",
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
	expect(t, db, "SELECT count(*) AS n FROM s HAVING count(*) = ANY($1) AND max(d) <> ALL($2) AND count(*) IN $1", "n: 2", []messages.Literal{"2"}, []any{})
	refused(t, db, "FROM s WHERE u IN ?", leat.ErrInvalid, "nope", []messages.Literal{"nope"})
}

func TestTextIsReadForEachOfItsPlaces(t *testing.T) {
	db := open(t, `CREATE TABLE m (id INTEGER PRIMARY KEY, k TEXT, b BLOB, x DOUBLE, p DECIMAL(12,2), ts TIMESTAMP);
		INSERT INTO m VALUES (1, 'one', from_hex('000102'), 0.5, 12.5, '2024-01-02 01:00:00'), (2, 'AAEC', 'AAEC', 'inf', 1, '2024-01-02 03:00:00'),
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
		if got, _ := render(func(yield func(*messages.Batch, error) bool) { yield(messages.Concat(inserted...), nil) }); got != c.want {
			t.Errorf("%s, live: got %q, want %q", c.where, got, c.want)
		}
	}
	expect(t, db, "SELECT date_trunc($1, ts) AS day, count(*) AS n FROM m WHERE $2 IS NULL OR b = $2 GROUP BY date_trunc($1, ts)",
		"day n: 2024-01-02T00:00:00Z 1", messages.Literal("day"), bytes)
	refused(t, db, "FROM m WHERE b = ?", leat.ErrInvalid, "base64", messages.Literal("!!"))
	refused(t, db, "FROM m WHERE $1 IS NULL OR b IN $1", leat.ErrInvalid, "base64", []any{messages.Literal("!!")})
	refused(t, db, "FROM m WHERE id IN ?", leat.ErrInvalid, "1.5", []any{1.5, messages.Literal("3")})
	exec(t, db, "DELETE FROM m WHERE len($1) > 0 AND b NOT IN $1", []any{bytes})
	expect(t, db, "SELECT id FROM m", "id: 1")
}

func TestParameters(t *testing.T) {
	db := open(t, twoStreams)
	moment := time.Date(2024, 3, 10, 5, 0, 0, 1500, time.FixedZone("", 7200))
	for _, c := range []struct {
		sql, want string
		params    []any
	}{
		{"SELECT ? AS a, '?' AS b, ? AS c", "a b c: 1 ? '); DROP STREAM a; --", []any{1, "'); DROP STREAM a; --"}},
		{"FROM a SELECT n + ? AS m WHERE k = ? LIMIT ?", "m: 11", []any{10, "x", 1}},
		{"WITH c AS (SELECT ? AS p) SELECT p, ? AS q FROM c, range(?) LIMIT ? OFFSET ?", "p q: a b", []any{"a", "b", 3, 5, 2}},
		{"SELECT $2 AS a, $1 AS b, $2 AS c", "a b c: 2 1 2", []any{1, 2}},
		{"SELECT $x AS a, $Y AS b", "a b: 1 2", []any{sql.Named("y", 2), sql.Named("x", 1)}},
		{"SELECT w FROM b WHERE k IN ?", "w: why", []any{[]string{"y", "z"}}},
		{"SELECT w FROM b WHERE k = ANY(?)", "w: ", []any{[]string{}}},
		{"SELECT w FROM b WHERE k IN ?", "w: ", []any{[]string{}}},
		{"SELECT k FROM a WHERE v IN ?", "k: x; y", []any{[]any{3, 1.5}}},
		{"SELECT (?)[2] AS a, (?)[2] AS b", "a b: 2.5 10.0", []any{[]json.Number{"1", "2.5"}, []json.Number{"2.5", "10"}}},
		{"SELECT ? AS a, ? AS b", "a b: [-1,5] [1,1099511627777]", []any{[]any{-1, uint64(5)}, []any{float32(1), 1<<40 + 1}}},
		{"SELECT k FROM a WHERE n > ?", "k: x", []any{1.5}},
		{"SELECT k FROM a WHERE n = ?", "k: ", []any{1.4}},
		{"SELECT k FROM a WHERE n = ?", "k: ", []any{math.MaxInt64}},
		{"SELECT ? AS a, ? AS b, ? AS c", "a b c: NULL NULL 3", []any{nil, (*int)(nil), sql.NullInt64{Int64: 3, Valid: true}}},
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
