package codec

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/leatdb/leat/messages/fault"
)

const (
	someUUID = "0189f7e2-5c3a-7b1e-9d4f-a1b2c3d4e5f6"
	nines    = "99999999999999999999999999999999999999"
)

func TestCellConvertsExactly(t *testing.T) {
	for _, c := range []struct {
		typ   string
		value any
		want  string
	}{
		{"BIGINT", 1<<53 + 1, "9007199254740993"},
		{"BIGINT", int64(math.MinInt64), "-9223372036854775808"},
		{"BIGINT", "9223372036854775807", "9223372036854775807"},
		{"BIGINT", float64(-1 << 63), "-9223372036854775808"},
		{"BIGINT", Literal("1e3"), "1000"},
		{"BIGINT", json.Number("120e-1"), "12"},
		{"BIGINT", Literal("0e999999999"), "0"},
		{"BIGINT", Literal("1" + strings.Repeat("0", 5000) + "e-5000"), "1"},
		{"BIGINT", sql.Null[int8]{V: -3, Valid: true}, "-3"},
		{"BIGINT", sql.NullInt64{}, "NULL"},
		{"BIGINT", (*int)(nil), "NULL"},
		{"INTEGER", new(uint8(7)), "7"},
		{"UBIGINT", uint64(math.MaxUint64), "18446744073709551615"},
		{"UBIGINT", float64(1 << 63), "9223372036854775808"},
		{"HUGEINT", new(big.Int).Lsh(big.NewInt(-1), 127), "-170141183460469231731687303715884105728"},
		{"DECIMAL(38,0)", "-" + nines, "-" + nines},
		{"DECIMAL(38,38)", "." + nines, "0." + nines},
		{"DECIMAL(5,2)", 0.1, "0.10"},
		{"DECIMAL(5,2)", float32(0.07), "0.07"},
		{"DECIMAL(5,2)", must(ParseDecimal("-1.5000")), "-1.50"},
		{"DOUBLE", 1<<53 + 1, "9007199254740992"},
		{"DOUBLE", new(big.Int).Lsh(big.NewInt(1), 200), "1.6069380442589903e+60"},
		{"DOUBLE", Literal("-inf"), "-Infinity"},
		{"DOUBLE", Literal("0e-999999999"), "0"},
		{"FLOAT", 0.1, "0.1"},
		{"FLOAT", math.NaN(), "NaN"},
		{"BOOLEAN", Literal("TRUE"), "true"},
		{"TEXT", "a\x00'\"b", "a\x00'\"b"},
		{"TEXT", "", ""},
		{"TEXT", uuid.MustParse(someUUID), someUUID},
		{"BLOB", "hi", "aGk="},
		{"BLOB", Literal("_-8"), "/+8="},
		{"BLOB", []byte{}, ""},
		{"BLOB", []byte(nil), "NULL"},
		{"BYTES(2)", [2]byte{'h', 'i'}, "aGk="},
		{"UUID", strings.ToUpper(someUUID), someUUID},
		{"DATE", time.Unix(-1, 0), "1969-12-31"},
		{"DATE", Literal("-0001-02-03"), "-0001-02-03"},
		{"DATE", Literal("5881580-07-10"), "5881580-07-10"},
		{"DATE", Literal("-infinity"), "-infinity"},
		{"TIMESTAMP", time.Unix(0, -1), "1969-12-31T23:59:59.999999Z"},
		{"TIMESTAMP", time.Time{}, "0001-01-01T00:00:00Z"},
		{"TIMESTAMP", Literal("2024-01-02 03:04:05"), "2024-01-02T03:04:05Z"},
		{"TIMESTAMP", Literal("2001/01/01 00:47"), "2001-01-01T00:47:00Z"},
		{"TIMESTAMP", Literal("294247-01-10 04:00:54.775806"), "294247-01-10T04:00:54.775806Z"},
		{"TIMESTAMP", Literal("-290308-12-22"), "-290308-12-22T00:00:00Z"},
		{"TIMESTAMPTZ", "2024-01-02T03:04:05.1234569+05:30", "2024-01-01T21:34:05.123456Z"},
		{"TIMESTAMPTZ", "2024-01-02 03:04:05-08", "2024-01-02T11:04:05Z"},
		{"TIMESTAMP_NS", "1677-09-22", "1677-09-22T00:00:00Z"},
		{"TIMESTAMP_NS", "Infinity", "infinity"},
		{"JSON", "{ \"a b\" :\n1e999 }", `{"a b":1e999}`},
		{"JSON", map[string]any{"a": []int{1}, "b": "<\ufffd\\ufffd"}, "{\"a\":[1],\"b\":\"<\ufffd\\\\ufffd\"}"},
		{"INTEGER[]", []any{1, nil, "3"}, "[1,null,3]"},
		{"INTEGER[]", []byte{1, 2}, "[1,2]"},
		{"INTEGER[]", json.RawMessage("[4]"), "[4]"},
		{"STRUCT(a INT, b TEXT)", Row{"B": "x"}, `{"a":null,"b":"x"}`},
		{"MAP(INT, TEXT)", map[int]string{10: "a", -1: "b", 2: "c"}, `{"-1":"b","2":"c","10":"a"}`},
		{"MAP(INT[], INT)", []MapEntry{{[]int{1}, nil}}, `[{"key":[1],"value":null}]`},
	} {
		typ := must(ParseType(c.typ))
		if cell, err := typ.Cell(c.value); err != nil || typ.Format(cell) != c.want {
			t.Errorf("%s from %.60v = %q, %v; want %q", typ, c.value, typ.Format(cell), err, c.want)
		}
	}
}

func TestCellRefusesWhatTheTypeCannotHold(t *testing.T) {
	var loop any
	loop = &loop
	for _, c := range []struct {
		typ   string
		value any
		says  string
	}{
		{"INTEGER", 1 << 31, "2147483648"},
		{"INTEGER", true, "boolean"},
		{"BIGINT", 1.5, "1.5"},
		{"BIGINT", uint64(1 << 63), "9223372036854775808"},
		{"BIGINT", "-9223372036854775809", "cannot hold"},
		{"BIGINT", math.NaN(), "NaN"},
		{"BIGINT", math.Inf(1), "Infinity"},
		{"BIGINT", "1e999999999", "1e999999999"},
		{"BIGINT", "", "not a number"},
		{"BIGINT", loop, "pointers"},
		{"UBIGINT", -1, "-1"},
		{"HUGEINT", new(big.Int).Lsh(big.NewInt(1), 127), "cannot hold"},
		{"DECIMAL(5,2)", "1000", "1000"},
		{"DECIMAL(5,2)", "0.001", "0.001"},
		{"DECIMAL(38,0)", nines + "9", "cannot hold"},
		{"FLOAT", 1e39, "1e+39"},
		{"FLOAT", "1e39", "1e39"},
		{"DOUBLE", "1e999", "1e999"},
		{"DOUBLE", "0x1p2", "not a number"},
		{"BOOLEAN", 1, "number 1"},
		{"BOOLEAN", "true", "text"},
		{"TEXT", 7, "number 7"},
		{"TEXT", "\xff", "UTF-8"},
		{"TEXT", []byte("\xed\xa0\x80"), "UTF-8"},
		{"TEXT", make(chan int), "chan int"},
		{"BLOB", Literal("a b"), "base64"},
		{"BYTES(2)", []byte{1}, "2 bytes, not 1"},
		{"UUID", "x" + someUUID + "y", "not a UUID"},
		{"DATE", "2023-02-29", "not a DATE"},
		{"DATE", "2023-00-01", "not a DATE"},
		{"DATE", "5881580-07-11", "not a DATE"},
		{"DATE", "5881580-07-12", "range"},
		{"DATE", 19000, "number"},
		{"TIMESTAMP", "2024-01-02 24:00:00", "not a TIMESTAMP"},
		{"TIMESTAMP", "294247-01-10 04:00:54.775807", "range"},
		{"TIMESTAMP", "-290308-12-21 23:59:59", "range"},
		{"TIMESTAMP_NS", time.Time{}, "range"},
		{"TIMESTAMP_NS", time.Unix(0, math.MaxInt64), "range"},
		{"TIME", time.Now(), "time of day alone"},
		{"TIME", TimeOfDay(-time.Second), "-1s"},
		{"INTERVAL", time.Second + 1, "finer than a microsecond"},
		{"BIGINT", TimeOfDay(0), "time of day"},
		{"BIGINT", Interval{}, "interval"},
		{"MAP(INTERVAL, INT)", []MapEntry{{"1 month", 1}, {"30 days", 2}}, "twice"},
		{"JSON", "{", "JSON ends"},
		{"JSON", `"\ud800"`, "surrogate"},
		{"JSON", []string{"\xff"}, "UTF-8"},
		{"JSON", math.NaN(), "NaN"},
		{"INTEGER[]", []any{1, "x"}, "element 2"},
		{"STRUCT(a INT)", Row{"b": 1}, `no field "b"`},
		{"STRUCT(a INT)", Row{"a": 1, "A": 1}, "twice"},
		{"MAP(INT, INT)", []MapEntry{{nil, 1}}, "NULL"},
		{"MAP(INT, INT)", map[string]int{"1": 1, "1.0": 2}, "twice"},
		{"MAP(DOUBLE, INT)", []MapEntry{{0.0, 1}, {math.Copysign(0, -1), 2}}, "twice"},
	} {
		t.Run(c.typ+" "+c.says, func(t *testing.T) {
			_, err := must(ParseType(c.typ)).Cell(c.value)
			wantError(t, err, fault.ErrInvalid, c.says)
		})
	}
}

func TestValuesHaveTheDocumentedGoTypes(t *testing.T) {
	for _, c := range [][3]string{
		{"BOOLEAN", "true", "bool"}, {"INTEGER", "1", "int32"}, {"BIGINT", "1", "int64"}, {"UBIGINT", "1", "uint64"},
		{"HUGEINT", "1", "*big.Int"},
		{"FLOAT", "1", "float32"},
		{"DOUBLE", "1", "float64"},
		{"DECIMAL", "1", "codec.Decimal"},
		{"TEXT", "", "string"},
		{"BLOB", "", "[]uint8"},
		{"UUID", someUUID, "uuid.UUID"},
		{"DATE", "2024-01-02", "time.Time"},
		{"TIME", "10:00", "codec.TimeOfDay"},
		{"INTERVAL", "1 day", "codec.Interval"},
		{"JSON", "1", "json.RawMessage"}, {"INT[]", "[]", "[]interface {}"}, {"STRUCT(a INT)", "{}", "codec.Row"},
		{"MAP(INT, INT)", "{}", "[]codec.MapEntry"},
	} {
		typ := must(ParseType(c[0]))
		if got := fmt.Sprintf("%T", typ.Value(must(typ.Cell(Literal(c[1]))))); got != c[2] {
			t.Errorf("%s gives a %s, want %s", typ, got, c[2])
		}
	}
}

func TestCompareOrdersAsDuckDBDoes(t *testing.T) {
	for spelled, ascending := range map[string][]Literal{
		"INTEGER":       {"-2147483648", "-1", "0", "256"},
		"UBIGINT":       {"1", "256", "18446744073709551615"},
		"DECIMAL(38,0)": {"-" + nines, "-1", "0", "18446744073709551615", nines},
		"DOUBLE":        {"-Infinity", "-1", "0", "Infinity", "NaN"},
		"TEXT":          {"", "B", "a", "a\x00", "é"},
		"UUID":          {someUUID, Literal("f" + someUUID[1:])},
		"TIMESTAMP":     {"-infinity", "1969-01-01", "2024-01-01", "infinity"},
		"TIME":          {"00:00", "9:00", "10:00", "24:00"},
		"INTERVAL":      {"-1 year", "1 day -25:00", "0", "29 days", "1 month", "721 hours", "2147483647 days"},
		"INTEGER[]":     {"[]", "[1]", "[1,2]", "[1,null]", "[2]", "[null]"},
	} {
		typ := must(ParseType(spelled))
		for i, a := range ascending {
			for j, b := range ascending {
				if got, want := typ.Compare(must(typ.Cell(a)), must(typ.Cell(b))), min(max(i-j, -1), 1); got != want {
					t.Errorf("%s: Compare(%q, %q) = %d, want %d", typ, a, b, got, want)
				}
			}
		}
	}
}

func TestDecimalKeepsItsDigitsAndScale(t *testing.T) {
	for text, want := range map[string]string{
		"1.50": "1.50", "-0.00": "0.00", "+.5": "0.5", "1e3": "1000", "12e-4": "0.0012", nines + ".000": nines,
	} {
		if got, err := ParseDecimal(text); err != nil || got.String() != want {
			t.Errorf("ParseDecimal(%q) = %s, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", ".", "1e", "1..2", "NaN", " 1", "1e38", "1e-39", "1e999999999"} {
		_, err := ParseDecimal(text)
		wantError(t, err, fault.ErrInvalid, text)
	}
	d := must(NewDecimal(big.NewInt(-1250), 2))
	if d.Unscaled().Int64() != -1250 || d.Scale() != 2 || d.Float64() != -12.5 ||
		string(must(json.Marshal(d))) != `"-12.50"` {
		t.Errorf("NewDecimal(-1250, 2) = %s", d)
	}
	var read []Decimal
	if err := json.Unmarshal([]byte(`[-12.50, "-12.50"]`), &read); err != nil || read[0] != d || read[1] != d {
		t.Errorf("read %v, %v", read, err)
	}
	_, err := NewDecimal(new(big.Int).Lsh(big.NewInt(1), 127), 0)
	wantError(t, err, fault.ErrInvalid, "38 digits")
}
