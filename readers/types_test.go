//go:build cgo

package readers_test

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// spellings are one value as a SQL literal and in JSON.
type spellings struct{ sql, json string }

var nines = strings.Repeat("9", 38)

var extremes = map[string][]spellings{
	"BOOLEAN": {{"true", "true"}, {"false", "false"}},
	"INTEGER": {{"-2147483648", "-2147483648"}, {"2147483647", "2147483647"}},
	"BIGINT": {
		{"9007199254740993", "9007199254740993"}, {"2e0", "2"}, {"-9223372036854775808", "-9223372036854775808"},
		{"9223372036854775807", "9223372036854775807"},
	},
	"UBIGINT": {{"18446744073709551615", "18446744073709551615"}, {"0", "0"}},
	"FLOAT":   {{"0.1", "0.1"}, {"'nan'", `"NaN"`}, {"3.4028235e38", "3.4028235e38"}},
	"DOUBLE": {
		{"0.1", "0.1"}, {"'nan'", `"NaN"`}, {"'-inf'", `"-Infinity"`}, {"5e-324", "5e-324"}, {"'-0.0'", "-0.0"},
		{"1.7976931348623157e308", "1.7976931348623157e308"},
	},
	"DECIMAL(4,1)":  {{"-999.9", `"-999.9"`}},
	"DECIMAL(9,2)":  {{"-9999999.99", `"-9999999.99"`}},
	"DECIMAL(18,0)": {{"-" + nines[:18], "-" + nines[:18]}},
	"DECIMAL(38,0)": {{nines, nines}, {"-" + nines, "-" + nines}},
	"DECIMAL(38,10)": {
		{nines[:28] + "." + nines[:10], nines[:28] + "." + nines[:10]}, {"-0.0000000001", `"-0.0000000001"`},
	},
	"DECIMAL(38,38)": {
		{"." + nines, "0." + nines}, {"0." + nines[1:] + "8", "0." + nines[1:] + "8"}, {"-0." + nines, "-0." + nines},
	},
	"TEXT": {
		{"''", `""`}, {`'a' || chr(0) || '''"\'`, `"a\u0000'\"\\"`}, {"'twelve bytes'", `"twelve bytes"`},
		{"'thirteen byte'", `"thirteen byte"`}, {"'é😀\u00a0\u2028?$1;'", `"é😀\u00a0\u2028?$1;"`},
	},
	"BLOB":     {{"''", `""`}, {`'\x00\xFF'`, `"AP8="`}},
	"BYTES(2)": {{`'\x00\xFF'`, `"AP8="`}},
	"UUID": {
		{"'00112233-4455-6677-8899-aabbccddeeff'", `"00112233-4455-6677-8899-aabbccddeeff"`},
		{"'ffffffff-0000-0000-0000-000000000001'", `"ffffffff-0000-0000-0000-000000000001"`},
	},
	"DATE": {{"'0001-01-01'", `"0001-01-01"`}, {"'9999-12-31'", `"9999-12-31"`}},
	"TIMESTAMP": {
		{"'1969-12-31 23:59:59.999999'", `"1969-12-31T23:59:59.999999Z"`}, {"'9999-12-31'", `"9999-12-31T00:00:00Z"`},
	},
	"TIMESTAMPTZ": {
		{"'2024-03-10 05:00:00.000001+02'", `"2024-03-10T03:00:00.000001Z"`},
		{"'1000-01-01'", `"1000-01-01T00:00:00Z"`},
	},
	"TIMESTAMP_NS": {{"'1969-12-31 23:59:59.999999999'", `"1969-12-31T23:59:59.999999999Z"`}},
	"JSON": {
		{`'{"n":9007199254740993,"d":1.10}'`, `{"n":9007199254740993,"d":1.10}`}, {`'"text"'`, `"text"`},
	},
	"BIGINT[]": {{"[]", "[]"}, {"[9007199254740993, NULL]", "[9007199254740993,null]"}},
	"TEXT[][]": {{"[['a longer piece of text', NULL], NULL, []]", `[["a longer piece of text",null],null,[]]`}},
	"JSON[]":   {{`['{"a":1}'::JSON, '"s"'::JSON]`, `[{"a":1},"s"]`}},

	"STRUCT(b BYTES(1), d DECIMAL(4,1), j JSON)": {
		{`{b: 'A'::BLOB, d: -1.5, j: '[1]'::JSON}`, `{"b":"QQ==","d":"-1.5","j":[1]}`},
		{"{b: NULL, d: NULL, j: NULL}", "{}"},
	},
	"MAP(TEXT, STRUCT(l DATE[], s STRUCT(u UUID)))": {
		{"MAP {}", "{}"},
		{"MAP {'z': {l: [DATE '2024-02-29'], s: NULL}, 'a': NULL}", `{"z":{"l":["2024-02-29"]},"a":null}`},
	},
}

// The rows that are appended as JSON never pass through DuckDB, so they are the reference.
func TestEveryTypeIsExactOnEveryPath(t *testing.T) {
	t.Parallel()
	db := open(t, "")
	for columnType, values := range extremes {
		t.Run(columnType, func(t *testing.T) {
			name := messages.QuoteName(columnType)
			exec(t, db, fmt.Sprintf("CREATE STREAM %s (v %s)", name, columnType))
			var lines, literals []string
			for _, value := range append(values, spellings{"NULL", "null"}) {
				lines = append(lines, `{"v":`+value.json+"}")
				literals = append(literals, "("+value.sql+")")
			}
			_, err := db.Append(t.Context(), columnType, messages.JSON([]byte(strings.Join(lines, "\n"))))
			if err != nil {
				t.Fatal(err)
			}
			stored := whole(t)(db.Scan(t.Context(), columnType))
			same := func(path string, got *messages.Batch) {
				t.Helper()
				if spelled(got) != spelled(stored) {
					t.Errorf("%s:\n got %v\nwant %v", path, spelled(got), spelled(stored))
				}
			}
			from := func(seq uint64) *messages.Batch {
				return whole(t)(db.Scan(t.Context(), columnType, leat.FromSeq(seq)))
			}
			same("SELECT", whole(t)(db.Query(t.Context(), "FROM "+name)))

			var params []any
			for i := range stored.Len() {
				params = append(params, stored.Values(i)[0])
				expect(t, db, "SELECT _leat_seq AS n FROM "+name+" WHERE v IS NOT DISTINCT FROM ?",
					fmt.Sprint("n: ", i+1), params[i])
			}
			same("INSERT SELECT", from(exec(t, db, "INSERT INTO "+name+" FROM "+name).First))
			same("literals", from(exec(t, db, "INSERT INTO "+name+" VALUES "+strings.Join(literals, ", ")).First))
			withParameters := "INSERT INTO " + name + " VALUES " + repeated("(?)", len(params))
			same("parameters", from(exec(t, db, withParameters, params...).First))

			query := "SELECT *, typeof(v), _leat_seq, _leat_commit, _leat_ts FROM " + name
			unsealed := whole(t)(db.Query(t.Context(), query))
			seal(t, db, columnType)
			sealed := whole(t)(db.Query(t.Context(), query))
			sameColumns := reflect.DeepEqual(sealed.Schema().Columns(), unsealed.Schema().Columns())
			if !sameColumns || !bytes.Equal(sealed.Bytes(), unsealed.Bytes()) {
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
	return func(result *leat.Rows, err error) *messages.Batch {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		var pages []*messages.Batch
		for page, err := range result.Batches() {
			if err != nil {
				t.Fatal(err)
			}
			pages = append(pages, page)
		}
		return rows.Concat(pages...)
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
	t.Parallel()
	const rows = `SELECT i, CASE WHEN i % 7 > 0 THEN {
			l: [CASE WHEN j > 0 THEN repeat('x', i % 30) END FOR j IN range(i % 5)], m: MAP {i: [i]}
		} END AS s FROM range(9000) r(i)`
	db := open(t, "CREATE STREAM s (i BIGINT, s STRUCT(l TEXT[], m MAP(BIGINT, BIGINT[]))); INSERT INTO s "+rows)
	expect(t, db, "SELECT count(*) AS n FROM s JOIN ("+rows+") r USING (i) "+
		"WHERE s.s IS NOT DISTINCT FROM r.s AND _leat_seq = i + 1", "n: 9000")
}

func TestSumsOfIntegersAreExact(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (n BIGINT); INSERT INTO s VALUES (9223372036854775807), (9223372036854775807), (3)")
	got := spelled(whole(t)(db.Query(t.Context(), "SELECT sum(n) AS up, -sum(n) AS down FROM s")))
	if got != `{"up":18446744073709551617,"down":-18446744073709551617}` {
		t.Errorf("got %s", got)
	}
	if got, err := leat.Select[int64](t.Context(), db, "SELECT sum(n) FROM s WHERE n = 3"); err != nil || got[0] != 3 {
		t.Errorf("got %v, %v, want 3", got, err)
	}
	refused(t, db, "INSERT INTO s SELECT sum(n) FROM s", leat.ErrInvalid, `row 1, column "n"`)
	refused(t, db, "SELECT n + 1 FROM s", leat.ErrInvalid, "Overflow")
}

func TestResultsOfOtherTypesAreWidenedOrText(t *testing.T) {
	t.Parallel()
	const query = `SELECT -1::TINYINT AS a, 4294967295::UINTEGER AS b, INTERVAL 90 MINUTES AS c, TIME '10:00' AS d,
		'x'::ENUM('x') AS e, [1, 2]::INTEGER[2] AS f, (1, [TIME '11:00']) AS g, NULL AS h, ?::SMALLINT AS i,
		'infinity'::TIMESTAMP AS j`
	const want = `{"a":-1,"b":4294967295,"c":"01:30:00","d":"10:00:00","e":"x","f":[1,2],` +
		`"g":{"v1":1,"v2":["11:00:00"]},"h":null,"i":5,"j":"infinity"}`
	got := spelled(whole(t)(open(t, "").Query(t.Context(), query, 5)))
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
