package files

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/leatdb/leat/messages"
)

var (
	required = parquet.Repetitions.Required
	optional = parquet.Repetitions.Optional
	repeated = parquet.Repetitions.Repeated
)

func group(name string, repetition parquet.Repetition, as schema.ConvertedType, fields ...schema.Node) schema.Node {
	return schema.MustGroup(schema.NewGroupNodeConverted(name, repetition, fields, as, -1))
}

// replaced changes bytes of a file's footer, which must have them once.
func replaced(t *testing.T, content, old, with string) string {
	t.Helper()
	end := len(content) - 8
	start := end - int(binary.LittleEndian.Uint32([]byte(content[end:])))
	if n := strings.Count(content[start:end], old); n != 1 || len(old) != len(with) {
		t.Fatalf("the footer has %q %d times", old, n)
	}
	return content[:start] + strings.Replace(content[start:], old, with, 1)
}

func TestOlderListLayoutsFollowTheFormatsRules(t *testing.T) {
	list, plain := schema.ConvertedTypes.List, schema.ConvertedTypes.None
	number := func(name string, repetition parquet.Repetition) schema.Node {
		return schema.NewInt32Node(name, repetition, -1)
	}
	flat, nested := []int16{0, 1, 1}, []int16{0, 2, 1}
	for _, c := range []struct {
		inList      schema.Node
		repetitions []int16
		as, value   string
	}{
		{number("element", repeated), flat, "INTEGER[]", `[1,2,3]`},
		{group("bag", repeated, plain, number("n", required)), flat, "INTEGER[]", `[1,2,3]`},
		{group("array", repeated, plain, number("n", required)), flat,
			`STRUCT("n" INTEGER)[]`, `[{"n":1},{"n":2},{"n":3}]`},
		{group("a_tuple", repeated, plain, number("n", required)), flat,
			`STRUCT("n" INTEGER)[]`, `[{"n":1},{"n":2},{"n":3}]`},
		{group("array", repeated, list, number("array", repeated)), nested, "INTEGER[][]", `[[1,2],[3]]`},
		{group("a_tuple", repeated, list, number("a_tuple_tuple", repeated)), nested, "INTEGER[][]", `[[1,2],[3]]`},
		{group("item", repeated, plain, number("n", repeated)), nested,
			`STRUCT("n" INTEGER[])[]`, `[{"n":[1,2]},{"n":[3]}]`},
		{group("array", repeated, list, group("array", repeated, list, number("array", repeated))),
			[]int16{0, 3, 2}, "INTEGER[][][]", `[[[1,2],[3]]]`},
	} {
		parquetOf(t, group("a", optional, list, c.inList), func(w parquetfile.ColumnChunkWriter) (int64, error) {
			full := w.Descr().MaxDefinitionLevel()
			definitions, repetitions := []int16{full, full, full, 1, 0}, slices.Concat(c.repetitions, []int16{0, 0})
			return w.(*parquetfile.Int32ColumnChunkWriter).WriteBatch([]int32{1, 2, 3}, definitions, repetitions)
		}).gives(t, "a "+c.as, `{"a":`+c.value+`} {"a":[]} {"a":null}`)
	}
}

func bytesAs(t *testing.T, logical schema.LogicalType, value string) ingest {
	t.Helper()
	column := schema.MustPrimitive(
		schema.NewPrimitiveNodeLogical("v", required, logical, parquet.Types.ByteArray, -1, -1))
	return parquetOf(t, column, func(w parquetfile.ColumnChunkWriter) (int64, error) {
		return w.(*parquetfile.ByteArrayColumnChunkWriter).WriteBatch([]parquet.ByteArray{[]byte(value)}, nil, nil)
	})
}

func TestLogicalTypesOfBytes(t *testing.T) {
	bytesAs(t, schema.EnumLogicalType{}, "red").gives(t, "v TEXT", `{"v":"red"}`)
	bytesAs(t, schema.JSONLogicalType{}, "[1]").gives(t, "v JSON", `{"v":[1]}`)

	// This gives the member of the union the number 9, which the format leaves unused.
	unknown := bytesAs(t, schema.BSONLogicalType{}, "abc")
	unknown.files[1] = replaced(t, unknown.files[1], "\xdc\x00\x00", "\x9c\x00\x00")
	unknown.gives(t, "v BLOB", `{"v":"YWJj"}`)
}

// int96File returns a file whose column has a row for each time, then a NULL.
func int96File(t *testing.T, column schema.Node, times ...string) string {
	t.Helper()
	const julian1970, day = 2440588, 24 * time.Hour
	values := make([]parquet.Int96, len(times))
	for i, text := range times {
		at, err := time.Parse(time.RFC3339Nano, text)
		if err != nil {
			t.Fatal(err)
		}
		midnight := at.Truncate(day)
		binary.LittleEndian.PutUint64(values[i][:], uint64(at.Sub(midnight)))
		binary.LittleEndian.PutUint32(values[i][8:], uint32(julian1970+midnight.Unix()/86400))
	}
	return parquetOf(t, column, func(w parquetfile.ColumnChunkWriter) (int64, error) {
		definitions := make([]int16, len(times)+1)
		for i := range times {
			definitions[i] = w.Descr().MaxDefinitionLevel()
		}
		return w.(*parquetfile.Int96ColumnChunkWriter).WriteBatch(values, definitions, nil)
	}).files[1]
}

func TestOldTimestampsOfAnyYearLoadExactly(t *testing.T) {
	const fine, plain = "1969-12-31T00:00:00.000000007Z", "2024-01-02T03:04:05Z"
	const first, last = "0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"
	column := schema.NewInt96Node("at", optional, -1)
	of := func(times ...string) (in ingest) {
		for _, at := range times {
			in.files = append(in.files, "a.parquet", int96File(t, column, at))
		}
		return in
	}
	rows := func(times ...string) string {
		return `{"at":"` + strings.Join(times, `"} {"at":null} {"at":"`) + `"} {"at":null}`
	}
	of(fine).gives(t, "at TIMESTAMP_NS", rows(fine))
	of(plain).gives(t, "at TIMESTAMP_NS", rows(plain))
	of(plain, last, first, plain).gives(t, "at TIMESTAMP", rows(plain, last, first, plain))
	of(fine, first).gives(t, "at TEXT", rows(strings.TrimSuffix(fine, "Z"), strings.TrimSuffix(first, "Z")))

	far := of(last)
	far.into = "at TIMESTAMPTZ"
	far.gives(t, far.into, rows(last))
	far.into = "at TIMESTAMP_NS"
	far.isRefused(t, messages.ErrInvalid, `a.parquet, row 1, column "at"`, "range")

	nested := group("s", required, schema.ConvertedTypes.None, column)
	ingest{files: []string{"a", int96File(t, nested, fine)}}.
		gives(t, `s STRUCT("at" TIMESTAMP_NS)`, `{"s":{"at":"`+fine+`"}} {"s":{"at":null}}`)
	ingest{files: []string{"a", int96File(t, nested, last)}, into: "s STRUCT(at TIMESTAMP)"}.
		gives(t, `s STRUCT("at" TIMESTAMP)`, `{"s":{"at":"`+last+`"}} {"s":{"at":null}}`)
}
