package files

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	parquetmeta "github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/leatdb/leat/messages"
)

// thriftIntegers encodes fields of 32 bits, which follow the one before them in number.
func thriftIntegers(values ...int32) (fields []byte) {
	for _, value := range values {
		fields = binary.AppendVarint(append(fields, 0x15), int64(value))
	}
	return fields
}

// pageOfOne returns a version 2 page with a checksum and one row, which arrow-go cannot write.
// The row is NULL if there is no value.
func pageOfOne(value []byte) []byte {
	const version2, plain, levelBytes = 3, 0, 2
	defined := min(len(value), 1)
	body := append([]byte{1 << 1, byte(defined)}, value...) // a run of one definition level
	page := thriftIntegers(version2, int32(len(body)), int32(len(body)), int32(crc32.ChecksumIEEE(body)))
	page = append(page, 0x4c) // field 8, a struct
	page = append(page, thriftIntegers(1, int32(1-defined), 1, plain, levelBytes, 0)...)
	return append(append(page, 0, 0), body...)
}

// fileOfPages returns a file with the INTEGER column n.
func fileOfPages(t *testing.T, codec compress.Compression, pages ...[]byte) []string {
	t.Helper()
	fields := schema.FieldList{schema.NewInt32Node("n", parquet.Repetitions.Optional, -1)}
	root := schema.MustGroup(schema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1))
	properties := parquet.NewWriterProperties(parquet.WithCompression(codec))
	builder := parquetmeta.NewFileMetadataBuilder(schema.NewSchema(root), properties, nil)
	data, rows := bytes.Join(pages, nil), builder.AppendRowGroup()
	size := int64(len(data))
	rows.SetNumRows(len(pages))
	chunk := parquetmeta.ChunkMetaInfo{
		NumValues: int64(len(pages)), DataPageOffset: 4, IndexPageOffset: -1,
		CompressedSize: size, UncompressedSize: size,
	}
	if err := rows.NextColumnChunk().Finish(chunk, false, false, parquetmeta.EncodingStats{}); err != nil {
		t.Fatal(err)
	}
	if err := rows.Finish(size, 0); err != nil {
		t.Fatal(err)
	}
	footer, err := builder.Finish()
	if err != nil {
		t.Fatal(err)
	}
	end, err := footer.Serialize(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	end = binary.LittleEndian.AppendUint32(end, uint32(len(end)))
	return []string{"a.parquet", "PAR1" + string(data) + string(end) + "PAR1"}
}

func TestAPageThatFailsItsChecksumIsRefused(t *testing.T) {
	pages := [][]byte{pageOfOne([]byte{7, 0, 0, 0}), pageOfOne(nil), pageOfOne([]byte{8, 0, 0, 0})}
	ingest{files: fileOfPages(t, compress.Codecs.Uncompressed, pages...)}.
		gives(t, "n INTEGER", `{"n":7} {"n":null} {"n":8}`)
	for _, page := range pages {
		page[len(page)-1] ^= 1
		ingest{files: fileOfPages(t, compress.Codecs.Uncompressed, pages...), into: "n INTEGER"}.
			isRefused(t, messages.ErrInvalid, `a.parquet, column "n"`, "checksum")
		page[len(page)-1] ^= 1
	}
}

func TestAPageOfNullsNeedsNoCompressedBytes(t *testing.T) {
	c := compress.Codecs
	for _, codec := range []compress.Compression{c.Snappy, c.Gzip, c.Brotli, c.Zstd, c.Lz4Raw} {
		t.Run(codec.String(), func(t *testing.T) {
			ingest{files: fileOfPages(t, codec, pageOfOne(nil), pageOfOne(nil))}.
				gives(t, "n INTEGER", `{"n":null} {"n":null}`)
		})
	}
}
