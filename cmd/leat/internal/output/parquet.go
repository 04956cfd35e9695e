package output

import (
	"bytes"
	"encoding/json"
	"io"
	"iter"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	parquetschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/rows"
)

// groupBytes is about how many bytes of rows make a row group, which is held in memory.
const groupBytes = 32 << 20

// writeParquet writes no footer after a failure, so that no reader takes a part for the whole.
func writeParquet(w io.Writer, schema *messages.Schema, batches iter.Seq2[*messages.Batch, error]) error {
	stored, err := rows.SpelledSchema(schema, messages.KindInterval)
	if err != nil {
		return err
	}
	var ready bytes.Buffer // arrow-go panics on some failures to write, so it is given a writer that has none
	file, err := newParquetWriter(&ready, schema, stored)
	if err != nil {
		return err
	}
	spelled := !stored.Equal(schema)
	held := 0
	for batch, err := range batches {
		if err == nil && spelled {
			batch, err = rows.Spell(batch, stored)
		}
		if err != nil {
			return err
		}
		if held >= groupBytes {
			file.NewBufferedRowGroup()
			held = 0
		}
		held += len(batch.Bytes())
		if err := file.WriteBuffered(batch.Arrow()); err != nil {
			return err
		}
		if _, err := ready.WriteTo(w); err != nil {
			return err
		}
	}
	if err := file.Close(); err != nil {
		return err
	}
	_, err = ready.WriteTo(w)
	return err
}

// newParquetWriter starts a file of the stored columns, which are the schema's with text for its intervals.
func newParquetWriter(w io.Writer, schema, stored *messages.Schema) (*pqarrow.FileWriter, error) {
	leaves, err := pqarrow.ToParquet(stored.Arrow(), nil, pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, err
	}
	file, err := pqarrow.NewFileWriter(stored.Arrow(), w, parquetProperties(leaves),
		pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema()))
	if err != nil || stored.Equal(schema) {
		return file, err
	}
	var kinds []messages.Kind
	for _, c := range schema.Columns() {
		kinds = appendLeafKinds(kinds, c.Type)
	}
	var intervals []string
	for i, kind := range kinds {
		if kind == messages.KindInterval {
			intervals = append(intervals, leaves.Column(i).Path())
		}
	}
	listed, err := json.Marshal(intervals)
	if err != nil {
		return nil, err
	}
	return file, file.AppendKeyValueMetadata(codec.IntervalsKey, string(listed))
}

func appendLeafKinds(kinds []messages.Kind, t messages.Type) []messages.Kind {
	if len(t.Fields) == 0 {
		return append(kinds, t.Kind)
	}
	for _, f := range t.Fields {
		kinds = appendLeafKinds(kinds, f.Type)
	}
	return kinds
}

// parquetProperties gives floats no bounds, at any depth. Parquet's bounds leave NaN out, so a reader that takes
// NaN for the greatest number would skip rows that match, and arrow-go must be told before it has seen a row.
func parquetProperties(leaves *parquetschema.Schema) *parquet.WriterProperties {
	properties := []parquet.WriterProperty{parquet.WithCompression(compress.Codecs.Snappy)}
	for i := range leaves.NumColumns() {
		leaf := leaves.Column(i)
		if leaf.PhysicalType() == parquet.Types.Float || leaf.PhysicalType() == parquet.Types.Double {
			properties = append(properties, parquet.WithStatsFor(leaf.Path(), false))
		}
	}
	return parquet.NewWriterProperties(properties...)
}
