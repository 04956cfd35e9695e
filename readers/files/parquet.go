package files

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/leatdb/leat/messages"
)

func openParquet(ctx context.Context, f *file, wanted func(name string) bool) (*records, error) {
	footer, kinds, err := readFooter(ctx, f)
	if err != nil {
		return nil, err
	}
	r := new(records)
	var leaves []int
	for leaf := range footer.Schema.NumColumns() {
		if wanted(footer.Schema.ColumnRoot(leaf).Name()) {
			leaves, r.kinds = append(leaves, leaf), append(r.kinds, kinds[leaf])
		}
	}
	allocator := new(boundedAllocator)
	properties := parquet.NewReaderProperties(allocator)
	properties.BufferedStreamEnabled = true // a page at a time, not a row group
	source, err := parquetfile.NewParquetReader(f.section(),
		parquetfile.WithReadProps(properties), parquetfile.WithMetadata(footer))
	if err != nil {
		return nil, err
	}
	for _, leaf := range leaves {
		if err := checkLeaf(ctx, f, footer, leaf); err != nil {
			return nil, located{err}
		}
	}
	batchRows, err := parquetBatchRows(source, leaves)
	if err != nil {
		return nil, err
	}
	// Parallel stays off: a panic on one of arrow-go's goroutines could not be recovered.
	decoder, err := pqarrow.NewFileReader(source, pqarrow.ArrowReadProperties{BatchSize: batchRows}, allocator)
	if err != nil {
		return nil, err
	}
	reader, err := decoder.GetRecordReader(ctx, leaves, nil)
	if err != nil {
		return nil, err
	}
	rows := int64(0)
	r.schema = reader.Schema()
	r.next = func() (arrow.RecordBatch, error) {
		record, err := reader.Read()
		switch {
		case err == nil:
			rows += record.NumRows()
			return record, nil
		case !errors.Is(err, io.EOF):
			return nil, blameColumn(ctx, f.name, decoder, leaves, err)
		case rows != source.NumRows(): // arrow-go takes a column that ends early for the end of the file
			return nil, fmt.Errorf("it has %d rows, but its footer says %d", rows, source.NumRows())
		}
		return nil, io.EOF
	}
	return r, nil
}

// spellInt96 gives the text of a timestamp, which holds any year to the nanosecond.
func spellInt96(value []byte) (string, error) {
	if binary.LittleEndian.Uint64(value) >= uint64(24*time.Hour) {
		return "", errors.New("an INT96 timestamp has an impossible time of day")
	}
	return parquet.Int96(value).ToTime().Format("2006-01-02T15:04:05.999999999"), nil
}

// spellInterval gives the text of Parquet's own INTERVAL: months, days and milliseconds, all unsigned.
func spellInterval(value []byte) (string, error) {
	le := binary.LittleEndian
	months, days, millis := le.Uint32(value), le.Uint32(value[4:]), le.Uint32(value[8:])
	if max(months, days) > math.MaxInt32 { // its column refuses this, and says in which row
		return fmt.Sprintf("%d months %d days %d ms", months, days, millis), nil
	}
	return messages.Interval{Months: int32(months), Days: int32(days), Microseconds: int64(millis) * 1000}.String(), nil
}

// spellLeaf replaces values of a fixed size with their text.
func spellLeaf(data *array.Data, textOf func(value []byte) (string, error)) error {
	values, texts := array.NewFixedSizeBinaryData(data), array.NewStringBuilder(memory.DefaultAllocator)
	for i := range values.Len() {
		if values.IsNull(i) {
			texts.AppendNull()
			continue
		}
		text, err := textOf(values.Value(i))
		if err != nil {
			return err
		}
		texts.Append(text)
	}
	text := texts.NewArray().Data()
	data.Reset(text.DataType(), text.Len(), text.Buffers(), nil, text.NullN(), 0)
	return nil
}

// Where a version 2 page has only NULLs, parquet-java stores no bytes for the values, which is not valid
// compressed data. arrow-go still checks that the page has the size that its header says.
func init() {
	for _, name := range []compress.Compression{compress.Codecs.Snappy, compress.Codecs.Gzip, compress.Codecs.Brotli} {
		if codec, err := compress.GetCodec(name); err == nil {
			compress.RegisterCodec(name, emptyAllowed{codec})
		}
	}
}

type emptyAllowed struct{ compress.Codec }

func (c emptyAllowed) DecodeWithError(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return nil, nil
	}
	return compress.Decode(c.Codec, dst, src)
}

// parquetBatchRows returns how many rows make about a chunk, where the file's rows are widest.
func parquetBatchRows(source *parquetfile.Reader, leaves []int) (int64, error) {
	const most = 4096
	widest := int64(1)
	for i := range source.NumRowGroups() {
		group := source.RowGroup(i)
		width := group.ByteSize() / max(group.NumRows(), 1)
		for _, column := range leaves {
			hidden, err := dictionaryWidth(group, column)
			if err != nil {
				return 0, err
			}
			width += hidden
		}
		widest = max(widest, width)
	}
	return min(max(chunkBytes/widest, 1), most), nil
}

// dictionaryWidth returns about how much a column's dictionary can add to a row. The sizes
// in the footer count a long value once, however many rows have it.
func dictionaryWidth(group *parquetfile.RowGroupReader, column int) (int64, error) {
	chunk, err := group.MetaData().ColumnChunk(column)
	if err != nil || chunk.Type() != parquet.Types.ByteArray || group.NumRows() == 0 {
		return 0, err
	}
	pages, err := group.GetColumnPageReader(column)
	if err != nil {
		return 0, err
	}
	defer pages.Close()
	if !pages.Next() {
		return 0, pages.Err()
	}
	dictionary, ok := pages.Page().(*parquetfile.DictionaryPage)
	if !ok {
		return 0, nil
	}
	longest := int64(0)
	for values := dictionary.Data(); len(values) >= 4; {
		size := min(int64(binary.LittleEndian.Uint32(values)), int64(len(values)-4))
		longest = max(longest, size)
		values = values[4+size:]
	}
	return longest * max(chunk.NumValues()/group.NumRows(), 1), nil
}
