package files

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	parquetschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/leatdb/leat/messages"
)

func TestALongValueThatADictionaryRepeatsIsDecodedAChunkAtATime(t *testing.T) {
	const rows, size = 100, 200 << 10
	schema, err := messages.NewSchema(messages.Column{Name: "body", Type: messages.Type{Kind: messages.KindText}})
	if err != nil {
		t.Fatal(err)
	}
	text := strings.Repeat(`{"body":"`+strings.Repeat("x", size)+`"}`, rows)
	batch, err := messages.Encode(schema, messages.Limits{}, messages.JSON([]byte(text)))
	if err != nil {
		t.Fatal(err)
	}
	var content bytes.Buffer
	table := array.NewTableFromRecords(schema.Arrow(), []arrow.RecordBatch{batch.Arrow()})
	if err := pqarrow.WriteTable(table, &content, rows, nil, pqarrow.DefaultWriterProps()); err != nil {
		t.Fatal(err)
	}
	f := &file{data: bytes.NewReader(content.Bytes()), size: int64(content.Len())}
	r, err := openParquet(t.Context(), f, func(string) bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	record, err := r.next()
	if err != nil {
		t.Fatal(err)
	}
	if record.NumRows()*size > chunkBytes {
		t.Errorf("%d rows of %d bytes were decoded at once", record.NumRows(), size)
	}
}

// parquetOf returns a file with one column, whose values write gives.
func parquetOf(
	t *testing.T, column parquetschema.Node, write func(parquetfile.ColumnChunkWriter) (int64, error),
) ingest {
	t.Helper()
	var content bytes.Buffer
	fields := parquetschema.FieldList{column}
	root := parquetschema.MustGroup(parquetschema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1))
	w := parquetfile.NewParquetWriter(&content, root)
	group, err := w.AppendRowGroupChecked()
	if err != nil {
		t.Fatal(err)
	}
	chunk, err := group.NextColumn()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := write(chunk); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return ingest{files: []string{"a.parquet", content.String()}}
}

func TestParquetsOwnIntervalIsRead(t *testing.T) {
	column := parquetschema.MustPrimitive(parquetschema.NewPrimitiveNodeLogical("wait", parquet.Repetitions.Required,
		parquetschema.IntervalLogicalType{}, parquet.Types.FixedLenByteArray, 12, -1))
	fileOf := func(value string) ingest {
		return parquetOf(t, column, func(w parquetfile.ColumnChunkWriter) (int64, error) {
			values := []parquet.FixedLenByteArray{[]byte(value)}
			return w.(*parquetfile.FixedLenByteArrayColumnChunkWriter).WriteBatch(values, nil, nil)
		})
	}
	fileOf("\x01\x00\x00\x00\x02\x00\x00\x00\xff\xff\xff\xff").
		givesBothWays(t, "wait INTERVAL", `{"wait":"1 month 2 days 1193:02:47.295"}`)
	fileOf("\x00\x00\x00\x00\xff\xff\xff\xff\x00\x00\x00\x00").
		isRefused(t, messages.ErrInvalid, `"wait"`, "4294967295 days")
}

func TestASkippedColumnIsNotRead(t *testing.T) {
	page := pageOfOne([]byte{7, 0, 0, 0})
	page[len(page)-1]++
	in := ingest{files: fileOfPages(t, 0, page), into: "k BIGINT", options: Options{SkipUnknown: true}}
	in.files[0] = filepath.Join("k=1", "a.parquet")
	in.gives(t, in.into, `{"k":1}`)
}
