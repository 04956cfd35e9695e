package rows

import (
	"slices"

	"github.com/leatdb/leat/messages/fault"
	"github.com/leatdb/leat/messages/schema"
)

// A column is absent from a row if the input did not have it. Its cell is NULL. Unlike a NULL that was given, it
// keeps the stored value in a row that is replaced, and gets its default in a new one (see defaults.go).
//
// Batches and builders note absent columns in a bitmap, where each row has a whole number of bytes and each column
// a bit. The bitmap may end before the rows do, so rows that have every column cost nothing.

func bitmapWidth(columns int) int { return (columns + 7) / 8 }

// setBit returns a bitmap in which a column of a row is absent.
func setBit(bitmap []byte, width, row, column int) []byte {
	if missing := (row+1)*width - len(bitmap); missing > 0 {
		bitmap = append(bitmap, make([]byte, missing)...)
	}
	bitmap[row*width+column/8] |= 1 << (column % 8)
	return bitmap
}

// appendBitmap returns a bitmap whose rows from first on are those of another, with the same width.
func appendBitmap(bitmap []byte, width, first int, more []byte) []byte {
	if len(more) == 0 {
		return bitmap
	}
	bitmap = append(bitmap, make([]byte, first*width-len(bitmap))...)
	return append(bitmap, more...)
}

// bitmapOf returns the part of a batch's bitmap that covers the rows from index from up to index to.
func (b *Batch) bitmapOf(from, to int) []byte {
	if len(b.absent) == 0 {
		return nil
	}
	width := bitmapWidth(b.schema.Len())
	return slices.Clip(b.absent[min(from*width, len(b.absent)):min(to*width, len(b.absent))])
}

// MarkAbsent notes that the input lacks a column of the row that a builder is given next, with NULL in that column.
func MarkAbsent(b *Builder, column int) {
	if !b.ignoresAbsent {
		b.absent = setBit(b.absent, bitmapWidth(b.schema.Len()), b.Len(), column)
	}
}

// IgnoreAbsent has a builder take absent columns as plain NULLs, for a write with no use for them.
func IgnoreAbsent(b *Builder) { b.ignoresAbsent = true }

// putAbsent writes the cell of a column that the input lacks.
func (b *Builder) putAbsent(column int) {
	b.w.PutNull()
	MarkAbsent(b, column)
}

// leaveOut is putAbsent for a column that may be required.
func (b *Builder) leaveOut(column int) error {
	if schema.Required(b.layout().Columns[column]) {
		return schema.ErrMissing()
	}
	b.putAbsent(column)
	return nil
}

// discardRow removes all that was written of the row in progress.
func (b *Builder) discardRow() {
	b.w.Data = b.w.Data[:b.Size()]
	b.absent = b.absent[:min(len(b.absent), b.Len()*bitmapWidth(b.schema.Len()))]
}

// IsAbsent reports whether the input of a row lacked a column.
func IsAbsent(b *Batch, row, column int) bool { return hasBit(b.absent, b.schema.Len(), row, column) }

func hasBit(bitmap []byte, columns, row, column int) bool {
	at := row*bitmapWidth(columns) + column/8
	return at < len(bitmap) && bitmap[at]&(1<<(column%8)) != 0
}

// HasAbsent reports whether the input of a row lacked any column.
func HasAbsent(b *Batch, row int) bool {
	return len(b.absent) > 0 && slices.ContainsFunc(b.bitmapOf(row, row+1), func(bits byte) bool { return bits != 0 })
}

// AbsentBitmap returns a batch's absent columns as [WithAbsent] takes them. It is shared: do not change it.
func AbsentBitmap(b *Batch) []byte { return b.absent }

// WithAbsent returns a batch's rows with the absent columns of a bitmap, which it checks and keeps.
func WithAbsent(b *Batch, bitmap []byte) (*Batch, error) {
	if len(bitmap) == 0 {
		return b, nil
	}
	width := bitmapWidth(b.schema.Len())
	if len(bitmap) > b.Len()*width || len(bitmap)%width != 0 {
		return nil, fault.ErrInvalid.Errorf("the bitmap of absent columns does not fit its rows")
	}
	marked := *b
	marked.absent = bitmap
	cells := make([][]byte, b.schema.Len())
	for row := range len(bitmap) / width {
		b.Cells(row, cells)
		for i, cell := range cells {
			if cell != nil && IsAbsent(&marked, row, i) {
				err := fault.ErrInvalid.Errorf("the column is marked as absent, and yet has a value")
				return nil, fault.Locate(err, row+1, b.schema.Column(i).Name)
			}
		}
	}
	return &marked, nil
}

// CarryAbsent returns converted, which has the rows of original with other columns, with its absent columns marked.
// Sources has each column's index in original, or -1 for a new column, which is absent from every row.
func CarryAbsent(converted, original *Batch, sources []int) *Batch {
	marked := *converted
	marked.absent = nil
	for row := range converted.Len() {
		for i, source := range sources {
			if source < 0 || IsAbsent(original, row, source) {
				marked.absent = setBit(marked.absent, bitmapWidth(len(sources)), row, i)
			}
		}
	}
	return &marked
}
