package rows

import (
	"bytes"
	"unsafe"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/schema"
)

// Batch is an immutable run of rows with one schema. It is safe to share and to
// keep. Read it with [Decode], [Batch.Row], [Batch.Arrow] or [Batch.AppendJSON].
//
// Underneath, a value is a cell: the bytes that its [codec.Kind] describes, or nil for
// NULL. A row is its cells, each framed by a uvarint of its length plus one (0
// for NULL). Every batch holds only cells that its schema allows, but for the NULL of a
// column that is left to its default.
type Batch struct {
	schema   *schema.Schema
	data     []byte
	offsets  []uint32 // row i is data[offsets[i]:offsets[i+1]]
	absent   []byte   // the columns that each row's input lacked (see absent.go)
	ownsData bool     // this package allocated data, which is not a part of anything larger
}

// Schema returns the batch's columns.
func (b *Batch) Schema() *schema.Schema { return b.schema }

// Len returns the number of rows. A nil batch has none.
func (b *Batch) Len() int {
	if b == nil {
		return 0
	}
	return len(b.offsets) - 1
}

// Bytes returns the encoded rows. They are shared: do not change them.
func (b *Batch) Bytes() []byte {
	if b == nil {
		return nil
	}
	return b.data[b.offsets[0]:b.offsets[b.Len()]]
}

// Encoded returns a batch's i-th row as its framed cells. They are shared: do not change them.
func Encoded(b *Batch, i int) []byte { return b.data[b.offsets[i]:b.offsets[i+1]] }

func (b *Batch) layout() *schema.Layout { return schema.LayoutOf(b.schema) }

// Cell returns one cell, or nil for NULL. It is shared: do not change it.
func (b *Batch) Cell(row, column int) []byte {
	cell, rest := codec.NextCell(Encoded(b, row))
	for range column {
		cell, rest = codec.NextCell(rest)
	}
	return cell
}

// Cells puts a row's first len(cells) cells into cells. They are shared: do not change them.
func (b *Batch) Cells(row int, cells [][]byte) {
	rest := Encoded(b, row)
	for i := range cells {
		cells[i], rest = codec.NextCell(rest)
	}
}

// Slice returns the rows from index from up to, but without, index to. It shares their memory.
func (b *Batch) Slice(from, to int) *Batch {
	if from == 0 && to == b.Len() {
		return b
	}
	offsets := b.offsets[from : to+1 : to+1]
	return &Batch{schema: b.schema, data: b.data, offsets: offsets, absent: b.bitmapOf(from, to), ownsData: b.ownsData}
}

// Pick returns a copy of the rows at these indexes.
func Pick(b *Batch, rows []int) *Batch {
	size := 0
	for _, i := range rows {
		size += len(Encoded(b, i))
	}
	data := make([]byte, 0, size)
	offsets := make([]uint32, 1, len(rows)+1)
	var absent []byte
	width := bitmapWidth(b.schema.Len())
	for n, i := range rows {
		absent = appendBitmap(absent, width, n, b.bitmapOf(i, i+1))
		data = append(data, Encoded(b, i)...)
		offsets = append(offsets, uint32(len(data)))
	}
	return &Batch{schema: b.schema, data: data, offsets: offsets, absent: absent, ownsData: true}
}

// Concat returns the rows of one or more batches as one. It panics if their schemas differ.
func Concat(batches ...*Batch) *Batch {
	if len(batches) == 1 {
		return batches[0]
	}
	parts := make([][]byte, len(batches))
	rows := 0
	for i, b := range batches {
		if !b.schema.Equal(batches[0].schema) {
			panic("rows: Concat of batches with different schemas")
		}
		parts[i] = b.Bytes()
		rows += b.Len()
	}
	offsets := make([]uint32, 1, rows+1)
	var absent []byte
	for _, b := range batches {
		absent = appendBitmap(absent, bitmapWidth(b.schema.Len()), len(offsets)-1, b.absent)
		offsets = appendOffsets(offsets, b)
	}
	data := bytes.Join(parts, nil)
	return &Batch{schema: batches[0].schema, data: data, offsets: offsets, absent: absent, ownsData: true}
}

// appendOffsets appends the ends of a batch's rows, as they will be once its bytes follow those of the rows so far.
func appendOffsets(offsets []uint32, b *Batch) []uint32 {
	shift := offsets[len(offsets)-1] - b.offsets[0]
	had := len(offsets)
	offsets = append(offsets, b.offsets[1:]...)
	for i := had; i < len(offsets); i++ {
		offsets[i] += shift
	}
	return offsets
}

// text returns [Batch.Bytes] as a string. It shares their memory only if they fill most of their
// allocation, since a string that is kept keeps the whole allocation alive.
func (b *Batch) text() string {
	rows := b.Bytes()
	if b.ownsData && 2*len(rows) > cap(b.data) {
		return unsafe.String(unsafe.SliceData(rows), len(rows))
	}
	return string(rows)
}
