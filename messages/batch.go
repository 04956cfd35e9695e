package messages

import (
	"bytes"
	"math"
	"slices"
	"unsafe"

	"github.com/leatdb/leat/messages/framing"
)

// Batch is an immutable run of rows with one schema. It is safe to share and to
// keep. Read it with [Decode], [Batch.Row], [Batch.Arrow] or [Batch.AppendJSON].
//
// Underneath, a value is a cell: the bytes that its [Kind] describes, or nil for
// NULL. A row is its cells, each framed by a uvarint of its length plus one (0
// for NULL). Every batch holds only cells that its schema allows.
type Batch struct {
	schema  *Schema
	data    []byte
	offsets []uint32 // row i is data[offsets[i]:offsets[i+1]]
	exact   bool     // this package allocated data, which is not a part of anything larger
}

// NewBatch returns the batch whose [Batch.Bytes] are data, after checking every
// cell. It keeps data, which must not change afterwards.
func NewBatch(schema *Schema, data []byte) (*Batch, error) {
	if len(data) > math.MaxUint32 {
		return nil, ErrTooLarge.Errorf("a batch cannot hold %d bytes", len(data))
	}
	offsets := []uint32{0}
	for rest := data; len(rest) > 0; {
		for i, quick := range schema.checks {
			if len(rest) > 0 {
				if end := int(rest[0]); end > 0 && end < 0x80 && end <= len(rest) && (quick > 0 && end-1 == int(quick) || quick == textCheck && isASCII(rest[1:end])) {
					rest = rest[end:]
					continue
				}
			}
			cell, after, ok := framing.Cut(rest)
			if !ok {
				return nil, locate(ErrInvalid.Errorf("the encoded row is cut short"), len(offsets), schema.columns[i].Name)
			}
			if err := schema.columns[i].check(cell); err != nil {
				return nil, locate(err, len(offsets), schema.columns[i].Name)
			}
			rest = after
		}
		if len(offsets) == 1 {
			offsets = slices.Grow(offsets, len(data)/(len(data)-len(rest))+1)
		}
		offsets = append(offsets, uint32(len(data)-len(rest)))
	}
	return &Batch{schema: schema, data: data, offsets: offsets}, nil
}

// Weave returns a batch of the first rows of some columns, after checking every cell:
// at least one row, and no more than about maxBytes. It keeps nothing that it is given.
//
// Engine only.
func Weave(schema *Schema, columns []framing.Column, maxBytes int) (*Batch, error) {
	if len(columns) != schema.Len() || slices.ContainsFunc(columns, func(c framing.Column) bool { return len(c.Spans) != len(columns[0].Spans) }) {
		return nil, ErrInvalid.Errorf("the schema needs %d columns of one length", schema.Len())
	}
	for i, c := range columns {
		quick := schema.checks[i]
		// To look at all the text at once is quicker, unless little of it is wanted.
		ascii := quick == textCheck && len(c.Bytes) <= 128*len(c.Spans) && isASCII(c.Bytes)
		for row, s := range c.Spans {
			if size := s.Size(); ascii && size >= 0 || quick > 0 && size == int(quick) {
				continue
			}
			if err := schema.columns[i].check(c.Cell(row)); err != nil {
				return nil, locate(err, row+1, schema.columns[i].Name)
			}
		}
	}
	data, offsets, ok := framing.Weave(columns, maxBytes)
	if !ok {
		return nil, ErrTooLarge.Errorf("a batch cannot hold 4 GiB")
	}
	return &Batch{schema: schema, data: data, offsets: offsets, exact: true}, nil
}

// Schema returns the batch's columns.
func (b *Batch) Schema() *Schema { return b.schema }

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

// EncodedRow returns the i-th row as its framed cells. They are shared: do not change them.
//
// Engine only.
func (b *Batch) EncodedRow(i int) []byte { return b.row(i) }

func (b *Batch) row(i int) []byte { return b.data[b.offsets[i]:b.offsets[i+1]] }

// Cell returns one cell, or nil for NULL. It is shared: do not change it.
func (b *Batch) Cell(row, column int) []byte {
	cell, rest := framing.Next(b.row(row))
	for range column {
		cell, rest = framing.Next(rest)
	}
	return cell
}

// Cells puts a row's first len(cells) cells into cells. They are shared: do not change them.
func (b *Batch) Cells(row int, cells [][]byte) {
	rest := b.row(row)
	for i := range cells {
		cells[i], rest = framing.Next(rest)
	}
}

// Slice returns the rows from index from up to, but without, index to. It shares their memory.
func (b *Batch) Slice(from, to int) *Batch {
	if from == 0 && to == b.Len() {
		return b
	}
	return &Batch{schema: b.schema, data: b.data, offsets: b.offsets[from : to+1 : to+1], exact: b.exact}
}

// Pick returns a copy of the rows at these indexes.
//
// Engine only.
func (b *Batch) Pick(rows []int) *Batch {
	size := 0
	for _, i := range rows {
		size += len(b.row(i))
	}
	picked := &Batch{schema: b.schema, data: make([]byte, 0, size), offsets: make([]uint32, 1, len(rows)+1), exact: true}
	for _, i := range rows {
		picked.data = append(picked.data, b.row(i)...)
		picked.offsets = append(picked.offsets, uint32(len(picked.data)))
	}
	return picked
}

// Concat returns the rows of one or more batches as one. It panics if their schemas differ.
//
// Engine only.
func Concat(batches ...*Batch) *Batch {
	if len(batches) == 1 {
		return batches[0]
	}
	parts, rows := make([][]byte, len(batches)), 0
	for i, b := range batches {
		if !b.schema.Equal(batches[0].schema) {
			panic("messages: Concat of batches with different schemas")
		}
		parts[i], rows = b.Bytes(), rows+b.Len()
	}
	offsets := make([]uint32, 1, rows+1)
	for _, b := range batches {
		offsets = appendOffsets(offsets, b)
	}
	return &Batch{schema: batches[0].schema, data: bytes.Join(parts, nil), offsets: offsets, exact: true}
}

// appendOffsets appends the ends of a batch's rows, for when those follow the others.
func appendOffsets(offsets []uint32, b *Batch) []uint32 {
	shift, had := offsets[len(offsets)-1]-b.offsets[0], len(offsets)
	offsets = append(offsets, b.offsets[1:]...)
	for i := had; i < len(offsets); i++ {
		offsets[i] += shift
	}
	return offsets
}

// text returns [Batch.Bytes] as a string. That is a copy, unless to keep it keeps little else alive.
func (b *Batch) text() string {
	rows := b.Bytes()
	if b.exact && 2*len(rows) > cap(b.data) {
		return unsafe.String(unsafe.SliceData(rows), len(rows))
	}
	return string(rows)
}
