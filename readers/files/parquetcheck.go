package files

import (
	"context"
	"errors"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/parquet/compress"
	parquetmeta "github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/leatdb/leat/messages"
)

// checkLeaf refuses, by name, a column that arrow-go cannot decompress, would give as its raw
// encoding, or would read though it is damaged.
func checkLeaf(ctx context.Context, f *file, footer *parquetmeta.FileMetaData, leaf int) error {
	at := place{file: f.name, column: footer.Schema.ColumnRoot(leaf).Name()}
	for node := footer.Schema.Column(leaf).SchemaNode(); node != nil; node = node.Parent() {
		if _, ok := node.LogicalType().(schema.VariantLogicalType); ok {
			return at.invalid("no column type holds Parquet's VARIANT: cast it to JSON first")
		}
	}
	for group := range footer.RowGroups {
		chunk, err := footer.RowGroup(group).ColumnChunk(leaf)
		if err != nil {
			return at.invalid("it cannot be read, and may be damaged: %v", err)
		}
		if _, err := compress.GetCodec(chunk.Compression()); err != nil {
			return at.errorf(messages.ErrUnsupported,
				"it is compressed with %s: write the file with snappy or zstd", chunk.Compression())
		}
		if !checksumsMatch(ctx, f, chunk) && ctx.Err() == nil {
			return at.invalid("the file is damaged: a page of row group %d does not match its checksum", group+1)
		}
	}
	return ctx.Err()
}

// checksumsMatch checks the pages that have a checksum. A header that makes no sense is left for arrow-go to report.
func checksumsMatch(ctx context.Context, f *file, chunk *parquetmeta.ColumnChunkMetaData) bool {
	const sizeField, checksumField = 3, 4 // of parquet.thrift's PageHeader
	start := chunk.DataPageOffset()
	if dictionary := chunk.DictionaryPageOffset(); dictionary > 0 {
		start = min(start, dictionary)
	}
	section := io.NewSectionReader(f.data, start, chunk.TotalCompressedSize())
	pages := thrift.NewStreamTransportR(cancellable{ctx, section})
	for {
		header, err := readIntegers(ctx, thrift.NewTCompactProtocolConf(pages, nil))
		if err != nil {
			return true
		}
		sum := crc32.NewIEEE()
		_, err = io.CopyN(sum, pages, int64(header[sizeField]))
		if want, has := header[checksumField]; has && err == nil && sum.Sum32() != uint32(want) {
			return false
		}
	}
}

// readIntegers reads a Thrift struct, and returns its fields of 32 bits by number.
func readIntegers(ctx context.Context, source thrift.TProtocol) (map[int16]int32, error) {
	fields := map[int16]int32{}
	for {
		_, kind, number, err := source.ReadFieldBegin(ctx)
		switch {
		case err != nil, kind == thrift.STOP:
			return fields, err
		case kind == thrift.I32:
			fields[number], err = source.ReadI32(ctx)
		default:
			err = source.Skip(ctx, kind)
		}
		if err != nil {
			return nil, err
		}
	}
}

// blameColumn reads each column alone, to name the one behind a failure. arrow-go's errors do not.
func blameColumn(ctx context.Context, name string, decoder *pqarrow.FileReader, leaves []int, failure error) error {
	for _, leaf := range leaves {
		reader, err := decoder.GetRecordReader(ctx, []int{leaf}, nil)
		for err == nil && ctx.Err() == nil {
			_, err = reader.Read()
		}
		if err != nil && !errors.Is(err, io.EOF) && err.Error() == failure.Error() {
			at := place{file: name, column: decoder.ParquetReader().MetaData().Schema.ColumnRoot(leaf).Name()}
			return located{at.invalid("it cannot be read as Parquet, and may be damaged or cut short: %v", err)}
		}
	}
	return failure
}
