//go:build cgo

package conformance_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// forms are the ways in which one value is written.
type forms struct {
	json, sql string // empty for a value that only Go has
	text      string // for CSV and messages.Literal; empty if text would mean another value
	values    []goValue
}

// goValue is a value, and the column type that holds it as it is. With none, it has no Arrow form.
type goValue struct {
	value any
	typ   string
}

// edge is a value, and what a column makes of it.
type edge struct {
	forms
	want string // as messages.Type.Format gives it, or refusal
}

const refusal = "(refused)"

// withoutText leaves out the text form. It is for a value that is refused for its kind, which text does not show.
func (f forms) withoutText() forms {
	f.text = ""
	return f
}

// numeral gives a number in each Go type that has exactly that number.
func numeral(text string) forms {
	f := forms{json: text, sql: text, text: text, values: []goValue{{json.Number(text), ""}}}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		f.values = append(f.values, goValue{n, "BIGINT"}, goValue{int(n), ""})
	} else if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		f.values = append(f.values, goValue{n, "UBIGINT"})
	} else if n, ok := new(big.Int).SetString(text, 10); ok {
		f.values = append(f.values, goValue{n, ""})
	}
	if d, err := messages.ParseDecimal(text); err == nil {
		f.values = append(f.values, goValue{d, fmt.Sprintf("DECIMAL(38,%d)", d.Scale())})
	}
	x, err := strconv.ParseFloat(text, 64)
	if err == nil && strings.Replace(strconv.FormatFloat(x, 'g', -1, 64), "e+", "e", 1) == text {
		f.values = append(f.values, goValue{x, "DOUBLE"})
	}
	return f
}

// quoted gives text, and any other values that it spells.
func quoted(text string, others ...goValue) forms {
	spelled, _ := json.Marshal(text) // no string fails
	return forms{
		json: string(spelled), sql: "'" + strings.ReplaceAll(text, "'", "''") + "'", text: text,
		values: append(others, goValue{text, "TEXT"}),
	}
}

// moment gives a time that is written in RFC 3339.
func moment(text string) forms {
	at, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		panic(err)
	}
	if at.Nanosecond()%1000 != 0 {
		return quoted(text, goValue{at, "TIMESTAMP_NS"})
	}
	return quoted(text, goValue{at, "TIMESTAMPTZ"})
}

func bytesOf(raw ...byte) forms {
	text := base64.StdEncoding.EncodeToString(raw)
	var escaped strings.Builder
	for _, b := range raw {
		fmt.Fprintf(&escaped, `\x%02X`, b)
	}
	return forms{
		json: `"` + text + `"`, sql: "'" + escaped.String() + "'::BLOB", text: text,
		values: []goValue{{append([]byte{}, raw...), "BLOB"}},
	}
}

func spelledAs(json, sql string, value any, typ string) forms {
	return forms{json: json, sql: sql, text: json, values: []goValue{{value, typ}}}
}

// kept is an edge that the column stores exactly as its text form has it.
func kept(f forms) edge { return edge{f, f.text} }

var (
	sqlTrue   = spelledAs("true", "true", true, "BOOLEAN")
	someUUID  = uuid.MustParse("f23e4567-e89b-12d3-a456-426614174000")
	notUTF8   = forms{json: "\"a\xff\"", sql: "'a\xff'", text: "a\xff", values: []goValue{{"a\xff", ""}}}
	manyNines = strings.Repeat("9", 36)

	leastInterval = leat.Interval{Months: math.MinInt32, Days: math.MinInt32, Microseconds: math.MinInt64}

	floatEdges = []edge{
		kept(numeral("0")), kept(numeral("0.1")), kept(numeral("-1.5")),
		kept(quoted("NaN", goValue{math.NaN(), "DOUBLE"})),
		kept(quoted("-Infinity", goValue{math.Inf(-1), "DOUBLE"})),
		{numeral("1e-400"), refusal}, {numeral("1e400"), refusal}, {quoted("1e-400"), refusal},
		{sqlTrue, refusal}, {quoted("one"), refusal},
	}
	timestampEdges = []edge{
		kept(moment("1969-12-31T23:59:59.999999Z")), kept(quoted("infinity")), kept(quoted("-infinity")),
		{moment("2024-03-10T23:30:00-05:00"), "2024-03-11T04:30:00Z"},
		{quoted("2024-03-10 23:30:00"), "2024-03-10T23:30:00Z"},
		{quoted("2024-03-10"), "2024-03-10T00:00:00Z"},
		{quoted("2024-02-30 00:00:00"), refusal}, {numeral("7"), refusal},
	}
	microsecondEdges = append([]edge{
		kept(moment("0001-01-01T00:00:00Z")), kept(moment("9999-12-31T23:59:59.999999Z")),
		{moment("2024-03-10T00:00:00.0000019Z"), "2024-03-10T00:00:00.000001Z"},
		{moment("1969-12-31T23:59:59.9999999Z"), "1969-12-31T23:59:59.999999Z"},
	}, timestampEdges...)
)

// edges are by the type of their column.
var edges = map[string][]edge{
	"BOOLEAN": {
		kept(sqlTrue), {numeral("7"), refusal}, {numeral("1").withoutText(), refusal}, {quoted("perhaps"), refusal},
	},
	"INTEGER": {
		kept(numeral("-2147483648")), kept(numeral("2147483647")), kept(quoted("7")),
		{numeral("2.0"), "2"}, {numeral("1e3"), "1000"},
		{numeral("2147483648"), refusal}, {numeral("1.6"), refusal}, {quoted("1.6"), refusal}, {sqlTrue, refusal},
		{quoted("NaN", goValue{math.NaN(), "DOUBLE"}), refusal},
	},
	"BIGINT": {
		kept(numeral("-9223372036854775808")), kept(numeral("9223372036854775807")), kept(numeral("9007199254740993")),
		{numeral("9007199254740993e0"), "9007199254740993"},
		{numeral("9223372036854775808"), refusal}, {numeral("1e-60"), refusal},
	},
	"UBIGINT": {
		kept(numeral("0")), kept(numeral("18446744073709551615")),
		{numeral("-1"), refusal}, {numeral("18446744073709551616"), refusal},
	},
	"HUGEINT": {
		kept(numeral("170141183460469231731687303715884105727")),
		kept(numeral("-170141183460469231731687303715884105728")), kept(quoted("-1")),
		{numeral("170141183460469231731687303715884105728"), refusal}, {numeral("1.6"), refusal},
	},
	"FLOAT": append([]edge{
		kept(numeral("1e-45")), {numeral("3.4028235e38"), "3.4028235e+38"}, {numeral("16777217"), "16777216"},
		{numeral("1e-60"), refusal}, {numeral("1e39"), refusal}, {quoted("1e-60"), refusal},
	}, floatEdges...),
	"DOUBLE": append([]edge{
		kept(numeral("5e-324")), {numeral("1.7976931348623157e308"), "1.7976931348623157e+308"},
		kept(numeral("0.30000000000000004")), {numeral("9007199254740993"), "9007199254740992"},
	}, floatEdges...),
	"DECIMAL(5,2)": {
		kept(numeral("-999.99")), {numeral("0.1"), "0.10"}, {numeral("0.120"), "0.12"}, {numeral("7"), "7.00"},
		{numeral("0.125"), refusal}, {quoted("0.125"), refusal}, {numeral("1000"), refusal},
		{numeral("1e-60"), refusal},
	},
	"DECIMAL(38,2)": {
		kept(numeral(manyNines + ".99")), kept(numeral("-" + manyNines + ".99")),
		{numeral(manyNines + "9"), refusal}, {numeral("1." + strings.Repeat("0", 40) + "1"), refusal},
	},
	"TEXT": {
		kept(quoted("")), kept(quoted(" it's \"é\"\n\\ ")), kept(quoted("\ufffd")), kept(quoted("NULL")),
		{notUTF8, refusal}, {numeral("7").withoutText(), refusal}, {sqlTrue.withoutText(), refusal},
	},
	"BLOB":     {kept(bytesOf()), kept(bytesOf(0, '\\', 0xff)), {numeral("7"), refusal}},
	"BYTES(2)": {kept(bytesOf(0xde, 0)), {bytesOf(1), refusal}, {bytesOf(1, 2, 3), refusal}},
	"UUID": {
		kept(quoted(someUUID.String(), goValue{someUUID, "UUID"})),
		{quoted(strings.ToUpper(someUUID.String())), someUUID.String()},
		{quoted("f23e4567"), refusal}, {numeral("7"), refusal},
	},
	"DATE": {
		kept(quoted("0001-01-01")), kept(quoted("9999-12-31")), kept(quoted("infinity")),
		{moment("1969-12-31T00:00:00Z"), "1969-12-31"},
		{moment("2024-03-10T00:00:00+01:00"), "2024-03-10"}, {moment("2024-03-10T00:00:00-05:00"), "2024-03-10"},
		{forms{values: []goValue{{value: time.Date(2024, 3, 10, 0, 30, 0, 0, hourAhead)}}}, "2024-03-10"},
		{quoted("2024-03-10 12:00:00"), refusal}, {quoted("2024-03-10T01:00:00+01:00"), refusal},
		{quoted("2024-03-10T00:00:00.000000001Z"), refusal}, {quoted("2024-02-30"), refusal}, {numeral("7"), refusal},
	},
	"TIME": {
		kept(quoted("24:00:00", goValue{leat.TimeOfDay(24 * time.Hour), "TIME"})),
		kept(quoted("00:00:00.000001", goValue{time.Microsecond, "TIME"})), {quoted("9:30"), "09:30:00"},
		{quoted("24:00:00.000001", goValue{leat.TimeOfDay(24*time.Hour + time.Microsecond), ""}), refusal},
		{quoted("10:00:00.0000001"), refusal}, {quoted("10:00:00+02"), refusal}, {numeral("7"), refusal},
	},
	"INTERVAL": {
		kept(quoted("-1 month 1 day -00:00:00.000001",
			goValue{leat.Interval{Months: -1, Days: 1, Microseconds: -1}, "INTERVAL"})),
		kept(quoted("-178956970 years -8 months -2147483648 days -2562047788:00:54.775808",
			goValue{leastInterval, "INTERVAL"})),
		kept(quoted("178956970 years 7 months 2147483647 days 2562047788:00:54.775807")),
		{quoted("90 minutes", goValue{90 * time.Minute, "INTERVAL"}), "01:30:00"},
		{quoted("00:00:00.0000015", goValue{1500 * time.Nanosecond, ""}), refusal},
		{quoted("2147483648 days"), refusal}, {quoted("01:00:00 1 day"), refusal},
		{numeral("7").withoutText(), refusal},
	},
	"TIMESTAMP":   microsecondEdges,
	"TIMESTAMPTZ": microsecondEdges,
	"TIMESTAMP_NS": append([]edge{
		kept(moment("1969-12-31T23:59:59.999999999Z")), {moment("2263-01-01T00:00:00Z"), refusal},
	}, timestampEdges...),
	"JSON": {
		kept(spelledAs(`{"a":[1e400,null]}`, `'{"a":[1e400,null]}'`, json.RawMessage(`{"a":[1e400,null]}`), "JSON")),
		{spelledAs(`"\ud800"`, `'"\ud800"'`, json.RawMessage(`"\ud800"`), ""), refusal},
		{spelledAs(`[NaN]`, `'[NaN]'`, []float64{math.NaN()}, ""), refusal},
		{spelledAs(`[1,]`, `'[1,]'`, json.RawMessage(`[1,]`), ""), refusal},
	},
	"INTEGER[]": {
		kept(spelledAs("[]", "[]", []int{}, "BIGINT[]")),
		kept(spelledAs("[1,null]", "[1, NULL]", []any{1, nil}, "BIGINT[]")),
		{spelledAs("[1,1.6]", "[1, 1.6]", []float64{1, 1.6}, "DOUBLE[]"), refusal},
	},
	"FLOAT[]": {
		kept(spelledAs(`[0.5,"NaN"]`, "[0.5, 'NaN'::DOUBLE]", []float64{0.5, math.NaN()}, "DOUBLE[]")),
		{spelledAs("[1e-60]", "[1e-60]", []float64{1e-60}, "DOUBLE[]"), refusal},
	},
	"DATE[]": {
		{
			spelledAs(`["2024-03-10T00:00:00+01:00"]`, "['2024-03-10T00:00:00+01:00']",
				[]time.Time{time.Date(2024, 3, 10, 0, 0, 0, 0, hourAhead)}, ""),
			`["2024-03-10"]`,
		},
		{spelledAs(`["2024-03-10 12:00"]`, "['2024-03-10 12:00']", []string{"2024-03-10 12:00"}, "TEXT[]"), refusal},
	},
	"INTERVAL[]": {
		kept(spelledAs(`["-1 day",null]`, "['-1 day', NULL]", []any{leat.Interval{Days: -1}, nil}, "INTERVAL[]")),
	},
	"STRUCT(a INTEGER, b TEXT)": {
		kept(spelledAs(`{"a":1,"b":"x"}`, "{b: 'x', a: 1}", leat.Row{"a": 1, "b": "x"}, "STRUCT(b TEXT, a BIGINT)")),
		{spelledAs(`{"a":1}`, "{a: 1}", struct{ A int }{1}, "STRUCT(a BIGINT)"), `{"a":1,"b":null}`},
		{spelledAs(`{"a":1,"c":2}`, "{a: 1, c: 2}", leat.Row{"a": 1, "c": 2}, "STRUCT(a INT, c INT)"), refusal},
		{spelledAs(`{"a":1.6}`, "{a: 1.6}", leat.Row{"a": 1.6}, "STRUCT(a DOUBLE)"), refusal},
	},
	"MAP(TEXT, INTEGER)": {
		kept(spelledAs(`{"k":1}`, "MAP {'k': 1}", map[string]int{"k": 1}, "MAP(TEXT, BIGINT)")),
		{spelledAs(`{"k":1.6}`, "MAP {'k': 1.6}", map[string]float64{"k": 1.6}, "MAP(TEXT, DOUBLE)"), refusal},
	},
}
