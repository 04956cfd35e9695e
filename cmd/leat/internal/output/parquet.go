package output

import (
	"bytes"
	"io"
	"iter"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/leatdb/leat/messages"
)

// groupBytes is about how many bytes of rows make a row group, which is held in memory.
const groupBytes = 32 << 20

// writeParquet writes no footer after a failure, so that no reader takes a part for the whole.
func writeParquet(w io.Writer, schema *messages.Schema, batches iter.Seq2[*messages.Batch, error]) error {
	properties, err := parquetProperties(schema)
	if err != nil {
		return err
	}
	var ready bytes.Buffer // arrow-go panics on some failures to write, so it is given a writer that has none
	file, err := pqarrow.NewFileWriter(schema.Arrow(), &ready, properties,
		pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema()))
	if err != nil {
		return err
	}
	held := 0
	for batch, err := range batches {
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

// parquetProperties gives floats no bounds, at any depth. Parquet's bounds leave NaN out, so a reader that takes
// NaN for the greatest number would skip rows that match, and arrow-go must be told before it has seen a row.
func parquetProperties(schema *messages.Schema) (*parquet.WriterProperties, error) {
	leaves, err := pqarrow.ToParquet(schema.Arrow(), nil, pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, err
	}
	properties := []parquet.WriterProperty{parquet.WithCompression(compress.Codecs.Snappy)}
	for i := range leaves.NumColumns() {
		leaf := leaves.Column(i)
		if leaf.PhysicalType() == parquet.Types.Float || leaf.PhysicalType() == parquet.Types.Double {
			properties = append(properties, parquet.WithStatsFor(leaf.Path(), false))
		}
	}
	return parquet.NewWriterProperties(properties...), nil
}
