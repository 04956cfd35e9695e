package files

import (
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/parquet/compress"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/leatdb/leat/messages"
)

// checkParquet refuses, by name, a column that arrow-go cannot decompress or would give as its raw encoding.
func checkParquet(name string, source *parquetfile.Reader) error {
	leaves := source.MetaData().Schema
	for leaf := range leaves.NumColumns() {
		at := place{file: name, column: leaves.ColumnRoot(leaf).Name()}
		for node := leaves.Column(leaf).SchemaNode(); node != nil; node = node.Parent() {
			if node.ConvertedType() == schema.ConvertedTypes.Interval {
				return at.invalid("no column type holds Parquet's INTERVAL: cast it first")
			}
			if _, ok := node.LogicalType().(schema.VariantLogicalType); ok {
				return at.invalid("no column type holds Parquet's VARIANT: cast it to JSON first")
			}
		}
		for group := range source.NumRowGroups() {
			chunk, err := source.MetaData().RowGroup(group).ColumnChunk(leaf)
			if err != nil {
				return at.invalid("it cannot be read, and may be damaged: %v", err)
			}
			if _, err := compress.GetCodec(chunk.Compression()); err != nil {
				return at.errorf(messages.ErrUnsupported,
					"it is compressed with %s: write the file with snappy or zstd", chunk.Compression())
			}
		}
	}
	return nil
}

// blameColumn reads each column alone, to name the one behind a failure. arrow-go's errors do not.
func blameColumn(ctx context.Context, name string, decoder *pqarrow.FileReader, failure error) error {
	leaves := decoder.ParquetReader().MetaData().Schema
	for leaf := 0; leaf < leaves.NumColumns() && ctx.Err() == nil; leaf++ {
		reader, err := decoder.GetRecordReader(ctx, []int{leaf}, nil)
		for err == nil && ctx.Err() == nil {
			_, err = reader.Read()
		}
		if err != nil && !errors.Is(err, io.EOF) && err.Error() == failure.Error() {
			at := place{file: name, column: leaves.ColumnRoot(leaf).Name()}
			return located{at.invalid("it cannot be read as Parquet, and may be damaged or cut short: %v", err)}
		}
	}
	return failure
}
