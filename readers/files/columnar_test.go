package files

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/leatdb/leat/messages"
)

func recordOf(t testing.TB, rows string, fields ...arrow.Field) arrow.RecordBatch {
	t.Helper()
	schema := arrow.NewSchema(fields, nil)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(rows))
	if err != nil {
		t.Fatal(err)
	}
	return record
}

type recordWriter interface {
	Write(arrow.RecordBatch) error
	Close() error
}

var columnarFormats = []string{"parquet", "arrow", "arrows"}

// saved returns a file that holds the record batch twice.
func saved(t testing.TB, format string, record arrow.RecordBatch) string {
	t.Helper()
	var content bytes.Buffer
	var w recordWriter
	var err error
	switch format {
	case "parquet":
		properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy))
		w, err = pqarrow.NewFileWriter(record.Schema(), &content, properties, pqarrow.DefaultWriterProps())
	case "arrow":
		w, err = ipc.NewFileWriter(&content, ipc.WithSchema(record.Schema()))
	default:
		w = ipc.NewWriter(&content, ipc.WithSchema(record.Schema()))
	}
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(w.Write(record), w.Write(record), w.Close()); err != nil {
		t.Fatal(err)
	}
	return content.String()
}

func sampleRecord(t testing.TB) arrow.RecordBatch {
	const rows = `[{"id":9007199254740993,"name":"é","total":"1.25","at":"2024-01-02T03:04:05Z","tags":[1,null]},` +
		`{"id":2}]`
	return recordOf(t, rows,
		arrow.Field{Name: "id", Type: arrow.PrimitiveTypes.Int64},
		arrow.Field{Name: "name", Type: arrow.BinaryTypes.String, Nullable: true},
		arrow.Field{Name: "total", Type: &arrow.Decimal128Type{Precision: 12, Scale: 2}, Nullable: true},
		arrow.Field{Name: "at", Type: arrow.FixedWidthTypes.Timestamp_us, Nullable: true},
		arrow.Field{Name: "tags", Type: arrow.ListOf(arrow.PrimitiveTypes.Int32), Nullable: true})
}

func TestColumnarFilesKeepTheirTypesAndValues(t *testing.T) {
	const rows = `{"id":9007199254740993,"name":"é","total":"1.25","at":"2024-01-02T03:04:05Z","tags":[1,null]} ` +
		`{"id":2,"name":null,"total":null,"at":null,"tags":null}`
	for _, format := range columnarFormats {
		ingest{files: []string{"data", saved(t, format, sampleRecord(t))}}.gives(t,
			"id BIGINT; name TEXT; total DECIMAL(12,2); at TIMESTAMPTZ; tags INTEGER[]", rows+" "+rows)
	}
}

func TestAnExportedSumOfIntegersIsAHugeInt(t *testing.T) {
	sum := arrow.Field{Name: "sum", Type: &arrow.Decimal256Type{Precision: 39}}
	const row = `{"sum":-170141183460469231731687303715884105727}`
	record := recordOf(t, `[{"sum":"-170141183460469231731687303715884105727"}]`, sum)
	for _, format := range columnarFormats {
		ingest{files: []string{"data", saved(t, format, record)}}.gives(t, "sum HUGEINT", row+" "+row)
		ingest{files: []string{"data", saved(t, format, recordOf(t, `[{"sum":"2`+strings.Repeat("0", 38)+`"}]`, sum))}}.
			isRefused(t, messages.ErrInvalid, `row 1, column "sum"`)
	}
}

func TestAColumnarRefusalNamesTheFilesRow(t *testing.T) {
	var rows []string
	for i := range 100 {
		rows = append(rows, fmt.Sprintf(`{"n":%d}`, 2147483647-70+i))
	}
	record := recordOf(t, "["+strings.Join(rows, ",")+"]", arrow.Field{Name: "n", Type: arrow.PrimitiveTypes.Int64})
	for _, format := range columnarFormats {
		ingest{files: []string{"a.csv", "n\n1\n", "b", saved(t, format, record)}, into: "n INTEGER"}.
			isRefused(t, messages.ErrInvalid, `b, row 72, column "n"`, "2147483648")
	}
}

func TestTypesThatDifferBetweenFilesAreWidenedOrRefused(t *testing.T) {
	narrow := saved(t, "parquet", recordOf(t, `[{"n":1}]`, arrow.Field{Name: "n", Type: arrow.PrimitiveTypes.Int32}))
	ingest{files: []string{"a", narrow, "b.csv", "n\n4294967296"}}.
		gives(t, "n BIGINT", `{"n":1} {"n":1} {"n":4294967296}`)
	ingest{files: []string{"a", narrow, "b.csv", "n\nx"}}.
		isRefused(t, messages.ErrInvalid, `column "n"`, "TEXT", "INTEGER")
}

func TestAColumnarFileThatIsCutShortIsRefused(t *testing.T) {
	for _, format := range columnarFormats {
		content := saved(t, format, sampleRecord(t))
		for _, keep := range []int{12, len(content) / 2, len(content) - 9} {
			ingest{files: []string{"a." + format, content[:keep]}}.isRefused(t, messages.ErrInvalid, "a."+format)
		}
	}
	stream := saved(t, "arrows", sampleRecord(t))
	ingest{files: []string{"a", stream + stream}}.isRefused(t, messages.ErrInvalid, "more after the end")
}

func readOrRefuse(t *testing.T, content string) {
	t.Helper()
	_, err := ingest{files: []string{"data", content}}.run(t)
	if _, coded := errors.AsType[*messages.Error](err); err != nil && !coded {
		t.Fatalf("%v has no code", err)
	}
}

func TestNoDamagedByteEndsTheProcess(t *testing.T) {
	views := recordOf(t, `[{"s":"more than twelve bytes"}]`, arrow.Field{Name: "s", Type: arrow.BinaryTypes.StringView})
	contents := []string{saved(t, "arrow", views), saved(t, "arrows", views)}
	for _, format := range columnarFormats {
		contents = append(contents, saved(t, format, sampleRecord(t)))
	}
	for _, content := range contents {
		for i := range len(content) {
			damaged := []byte(content)
			damaged[i] ^= 0x7f
			readOrRefuse(t, string(damaged))
		}
	}
}

func FuzzColumnarFilesAreReadOrRefused(f *testing.F) {
	for _, format := range columnarFormats {
		f.Add(saved(f, format, sampleRecord(f)))
	}
	f.Fuzz(readOrRefuse)
}

func TestColumnarNamesMatchAsAHeadersDo(t *testing.T) {
	record := recordOf(t, `[{"at":"01:02:03","Order ID":1}]`,
		arrow.Field{Name: "at", Type: arrow.FixedWidthTypes.Time64us},
		arrow.Field{Name: "Order ID", Type: arrow.PrimitiveTypes.Int64})
	for _, format := range columnarFormats {
		in := ingest{files: []string{"a", saved(t, format, record)}, into: "order_id BIGINT; note TEXT"}
		in.isRefused(t, messages.ErrInvalid, `column "at"`, "--skip-unknown")
		in.options.SkipUnknown = true
		in.gives(t, in.into, `{"order_id":1,"note":null} {"order_id":1,"note":null}`)
		if got, _ := in.run(t); len(got.remarks) != 1 || !strings.Contains(got.remarks[0], `["note"]`) {
			t.Errorf("the remarks are %q", got.remarks)
		}
		in.into = "note TEXT"
		in.isRefused(t, messages.ErrInvalid, "none of the columns")
	}
}

func TestTheNullTypeLoadsAndLeavesTheTypeToOtherFiles(t *testing.T) {
	record := recordOf(t, `[{"l":[null]}]`,
		arrow.Field{Name: "n", Type: arrow.Null, Nullable: true},
		arrow.Field{Name: "l", Type: arrow.ListOf(arrow.Null), Nullable: true})
	const rows = `{"n":null,"l":[null]} {"n":null,"l":[null]}`
	for _, format := range columnarFormats {
		content := saved(t, format, record)
		ingest{files: []string{"a", content}}.gives(t, "n TEXT; l TEXT[]", rows)
		ingest{files: []string{"a", content, "b.csv", "n\n1"}}.gives(t, "n BIGINT; l TEXT[]", rows+` {"n":1,"l":null}`)
	}
}
