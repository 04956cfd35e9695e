package rows

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/leatdb/leat/messages/fault"
	"github.com/leatdb/leat/messages/schema"
)

func recordOfColumn(values arrow.Array) arrow.RecordBatch {
	s := arrow.NewSchema([]arrow.Field{{Name: "a", Type: values.DataType(), Nullable: true}}, nil)
	return array.NewRecordBatch(s, []arrow.Array{values}, int64(values.Len()))
}

func arrowColumn(t *testing.T, dt arrow.DataType, values string) arrow.RecordBatch {
	t.Helper()
	column, _, err := array.FromJSON(memory.DefaultAllocator, dt, strings.NewReader(values))
	if err != nil {
		t.Fatal(err)
	}
	return recordOfColumn(column)
}

func TestArrowTakesWhatUsersHave(t *testing.T) {
	types := arrow.PrimitiveTypes
	text := arrow.BinaryTypes.String
	pair := arrow.StructOf(
		arrow.Field{Name: "x", Type: types.Int8, Nullable: true},
		arrow.Field{Name: "y", Type: text, Nullable: true},
	)
	for _, c := range []struct {
		dt             arrow.DataType
		value          string
		own, into, out string // into is own if it is empty
	}{
		{types.Int8, `-8`, "INTEGER", "", `-8`},
		{types.Int16, `-16`, "INTEGER", "DECIMAL(3,1)", `"-16.0"`},
		{types.Uint8, `255`, "INTEGER", "JSON", `255`},
		{types.Uint16, `65535`, "INTEGER", "UBIGINT", `65535`},
		{types.Uint32, `4294967295`, "BIGINT", "", `4294967295`},
		{types.Float64, `3`, "DOUBLE", "INTEGER", `3`},
		{arrow.FixedWidthTypes.Float16, `-1.5`, "FLOAT", "", `-1.5`},
		{arrow.Null, `null`, "TEXT", "DATE", `null`},
		{arrow.BinaryTypes.LargeString, `"2024-01-02"`, "TEXT", "DATE", `"2024-01-02"`},
		{arrow.BinaryTypes.StringView, `"more than twelve bytes"`, "TEXT", "", `"more than twelve bytes"`},
		{arrow.BinaryTypes.LargeBinary, `"aGk="`, "BLOB", "TEXT", `"hi"`},
		{arrow.BinaryTypes.BinaryView, `"aGk="`, "BLOB", "BYTES(2)", `"aGk="`},
		{&arrow.DictionaryType{IndexType: types.Int8, ValueType: text}, `"x"`, "TEXT", "", `"x"`},
		{arrow.RunEndEncodedOf(types.Int32, text), `"x"`, "TEXT", "", `"x"`},
		{extensions.NewBool8Type(), `true`, "BOOLEAN", "", `true`},
		{extensions.NewUUIDType(), `"` + someUUID + `"`, "UUID", "TEXT", `"` + someUUID + `"`},
		{arrow.FixedWidthTypes.Date64, `-86400000`, "DATE", "", `"1969-12-31"`},
		{&arrow.TimestampType{Unit: arrow.Second}, `1`, "TIMESTAMP", "", `"1970-01-01T00:00:01Z"`},
		{
			&arrow.TimestampType{Unit: arrow.Millisecond, TimeZone: "+09:00"},
			`1`,
			"TIMESTAMPTZ",
			"",
			`"1970-01-01T00:00:00.001Z"`,
		},
		{
			&arrow.TimestampType{Unit: arrow.Nanosecond},
			`-1`,
			"TIMESTAMP_NS",
			"TIMESTAMP",
			`"1969-12-31T23:59:59.999999Z"`,
		},
		{&arrow.Decimal32Type{Precision: 5, Scale: 2}, `"-1.25"`, "DECIMAL(5,2)", "DOUBLE", `-1.25`},
		{&arrow.Decimal64Type{Precision: 12, Scale: 2}, `"7.00"`, "DECIMAL(12,2)", "INTEGER", `7`},
		{&arrow.Decimal256Type{Precision: 20, Scale: 1}, `"-1.5"`, "DECIMAL(20,1)", "", `"-1.5"`},
		{arrow.FixedSizeListOf(2, types.Int8), `[1,null]`, "INTEGER[]", "", `[1,null]`},
		{arrow.LargeListOf(text), `["1"]`, "TEXT[]", "BIGINT[]", `[1]`},
		{arrow.ListViewOf(text), `["1"]`, "TEXT[]", "JSON", `["1"]`},
		{
			pair,
			`{"x":1,"y":"2"}`,
			`STRUCT("x" INTEGER, "y" TEXT)`,
			"STRUCT(Y TEXT, z INT, x INT)",
			`{"Y":"2","z":null,"x":1}`,
		},
		{pair, `{"x":1,"y":"2"}`, `STRUCT("x" INTEGER, "y" TEXT)`, "MAP(TEXT, INT)", `{"x":1,"y":2}`},
		{arrow.MapOf(text, types.Int8), `[{"key":"x","value":1}]`, "MAP(TEXT, INTEGER)", "STRUCT(x INT)", `{"x":1}`},
	} {
		t.Run(c.dt.String(), func(t *testing.T) {
			record := arrowColumn(t, c.dt, "["+c.value+",null,"+c.value+"]").NewSlice(1, 3)
			if own := must(schema.ArrowColumns(record.Schema()))[0].Type.String(); own != c.own {
				t.Errorf("its own type is %s, want %s", own, c.own)
			}
			if c.into == "" {
				c.into = c.own
			}
			wantJSON(t, encode(t, schemaOf("a "+c.into), Arrow(record)), `{"a":null}`, `{"a":`+c.out+`}`)
		})
	}
}

func TestArrowRefusalsNameTheRowAndColumn(t *testing.T) {
	for _, c := range []struct {
		dt                 arrow.DataType
		values, into, says string
	}{
		{arrow.PrimitiveTypes.Int64, `[1, 4294967296]`, "INTEGER", "cannot hold"},
		{arrow.PrimitiveTypes.Int64, `[1, null]`, "BIGINT NOT NULL", "NOT NULL"},
		{arrow.BinaryTypes.Binary, `["", "/w=="]`, "TEXT", "UTF-8"},
		{arrow.BinaryTypes.String, `["1", "{"]`, "JSON", "JSON ends"},
		{&arrow.TimestampType{Unit: arrow.Second}, `[1, 10000000000]`, "TIMESTAMP_NS", "range"},
		{&arrow.Decimal256Type{Precision: 60}, `["1", "1e50"]`, "DECIMAL(38,0)", "cannot hold"},
		{arrow.FixedWidthTypes.Duration_s, `[null, 1]`, "BIGINT", "an interval"},
		{arrow.FixedWidthTypes.Duration_s, `[1, 9223372036855]`, "INTERVAL", "microseconds"},
		{arrow.FixedWidthTypes.Duration_ns, `[1000, 1001]`, "INTERVAL", "microseconds"},
		{
			arrow.MapOf(arrow.BinaryTypes.String, arrow.Null),
			`[[], [{"key":"k"}, {"key":"k"}]]`,
			"MAP(TEXT, INT)",
			"twice",
		},
	} {
		rows := Arrow(arrowColumn(t, c.dt, c.values))
		wantRefused(t, schemaOf("a "+c.into), rows, fault.ErrInvalid, `row 2, column "a"`)
		wantRefused(t, schemaOf("a "+c.into), rows, fault.ErrInvalid, c.says)
	}
	union := arrow.SparseUnionOf([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int8}}, []arrow.UnionTypeCode{0})
	unions := arrowColumn(t, union, `[[0, 1]]`)
	_, err := schema.ArrowColumns(unions.Schema())
	wantError(t, err, fault.ErrInvalid, `column "a": no column type holds`)
	wantRefused(t, schemaOf("b INT"), Arrow(unions), fault.ErrInvalid, "no such column")
	wantRefused(t, schemaOf("a INT"), Arrow(nil), fault.ErrInvalid, "nil")

	dictionary := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}
	damaged := array.NewDictionaryArray(
		dictionary,
		arrowColumn(
			t,
			dictionary.IndexType,
			`[0, 9]`,
		).Column(0),
		arrowColumn(t, dictionary.ValueType, `["x"]`).Column(0),
	)
	wantRefused(
		t,
		schemaOf("a TEXT"),
		Arrow(recordOfColumn(damaged)),
		fault.ErrInvalid,
		`row 2, column "a": the Arrow array is malformed`,
	)
}

func TestArrowOutputReadsWithArrowsOwnAccessors(t *testing.T) {
	batch := encode(t, schemaOf("h HUGEINT", "d DECIMAL(4,2)", "u UUID", "day DATE", "b BOOLEAN", "l TEXT[]"),
		JSON([]byte(`{} {} {"h":-1,"d":-1.25,"u":"`+someUUID+`","day":"2024-01-02","b":true,"l":["x",null]}`)))
	record := batch.Slice(1, 3).Arrow()
	for i, want := range []string{"-1", "-1.25", someUUID, "2024-01-02", "true", `["x",null]`} {
		if column := record.Column(i); !column.IsNull(0) || column.ValueStr(1) != want {
			t.Errorf("column %d is %v, want NULL and %s", i, column, want)
		}
	}
}

func TestArrowsTimesDurationsAndIntervalsConvert(t *testing.T) {
	types := arrow.FixedWidthTypes
	for _, c := range []struct {
		from         arrow.DataType
		values, want string
	}{
		{types.Time32s, `[3661]`, "01:01:01"},
		{types.Time32ms, `[1]`, "00:00:00.001"},
		{types.Time64ns, `[1000]`, "00:00:00.000001"},
		{types.Duration_ms, `[-90000000]`, "-25:00:00"},
		{types.MonthInterval, `[{"months":-13}]`, "-1 year -1 month"},
		{types.DayTimeInterval, `[{"days":1,"milliseconds":-1}]`, "1 day -00:00:00.001"},
	} {
		record := arrowColumn(t, c.from, c.values)
		s := must(schema.New(must(schema.ArrowColumns(record.Schema()))...))
		if got := s.Column(0).Type.Format(encode(t, s, Arrow(record)).Cell(0, 0)); got != c.want {
			t.Errorf("the %s %s is %s, want %s", c.from, c.values, got, c.want)
		}
	}
}
