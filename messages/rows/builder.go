package rows

import (
	"slices"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
	"github.com/leatdb/leat/messages/schema"
)

// Rows is rows on their way into a relation, matched to its columns by name.
// [Structs], [JSON] and [Arrow] make one, and a [Batch] is one.
type Rows interface {
	// AppendTo adds the rows to b, as b's schema holds them. It fails on the first
	// value that its column cannot hold, and on a column that b's schema lacks.
	AppendTo(b *Builder) error
}

// Builder makes a [Batch]. It refuses a bad row with an error that names the row
// and the column, and keeps no part of that row.
type Builder struct {
	schema  *schema.Schema
	w       codec.Writer
	offsets []uint32 // where each finished row starts, and where the last ends
	adopted bool     // w.Data may be another batch's

	absent        []byte // the columns that each row's input lacked (see absent.go)
	ignoresAbsent bool
}

// Limits are the most bytes that a [Builder] takes in one row, and in all.
type Limits struct{ Row, Commit int64 }

// NewBuilder returns an empty builder.
func NewBuilder(s *schema.Schema, limits Limits) *Builder {
	return &Builder{
		schema:  s,
		w:       codec.Writer{RowLimit: limits.Row, TotalLimit: limits.Commit},
		offsets: make([]uint32, 1, 2),
	}
}

func (b *Builder) layout() *schema.Layout { return schema.LayoutOf(b.schema) }

// Encode returns rows as a batch with this schema.
func Encode(s *schema.Schema, limits Limits, rows Rows) (*Batch, error) {
	b := NewBuilder(s, limits)
	if err := rows.AppendTo(b); err != nil {
		return nil, err
	}
	return b.Batch(), nil
}

// Schema returns the schema that rows must fit.
func (b *Builder) Schema() *schema.Schema { return b.schema }

// Len returns the number of rows added so far.
func (b *Builder) Len() int { return len(b.offsets) - 1 }

// Size returns the encoded bytes of the rows added so far.
func (b *Builder) Size() int { return b.w.RowStart }

// Grow makes room for so many more rows and bytes, within the limits.
func (b *Builder) Grow(rows, bytes int) {
	b.offsets = slices.Grow(b.offsets, min(rows, int(b.w.TotalLimit)))
	most := min(int64(rows)*min(b.w.RowLimit, b.w.TotalLimit), b.w.TotalLimit)
	b.w.Data = slices.Grow(b.w.Data, min(bytes, int(most)))
}

// AppendCells adds a row from its cells (see [Batch]), one for each column.
func (b *Builder) AppendCells(cells ...[]byte) error {
	if len(cells) != b.schema.Len() {
		return b.refuse(-1, fault.ErrInvalid.Errorf("there are %d values for %d columns", len(cells), b.schema.Len()))
	}
	layout := b.layout()
	for i, cell := range cells {
		if err := b.w.Room(len(cell)); err != nil {
			return b.refuse(i, err)
		}
		quick := layout.Checks[i]
		passes := len(cell) > 0 && (len(cell) == int(quick) || quick == schema.TextCheck && isASCII(cell))
		if !passes && (cell != nil || !b.awaitsDefault(i)) {
			if err := checkCell(&layout.Columns[i], cell); err != nil {
				return b.refuse(i, err)
			}
		}
		b.w.Data = codec.AppendCell(b.w.Data, cell)
	}
	return b.endRow()
}

// Batch returns the rows added so far, and leaves the builder empty.
func (b *Builder) Batch() *Batch {
	batch := &Batch{schema: b.schema, data: b.w.Data, offsets: b.offsets, absent: b.absent, ownsData: !b.adopted}
	b.absent = nil
	b.w.Data = nil
	b.w.RowStart = 0
	b.offsets = []uint32{0}
	b.adopted = false
	return batch
}

// endRow finishes the row whose framed cells have been written.
func (b *Builder) endRow() error {
	if err := b.w.Room(0); err != nil {
		return b.refuse(-1, err)
	}
	b.w.RowStart = len(b.w.Data)
	b.offsets = append(b.offsets, uint32(b.w.RowStart))
	return nil
}

// refuse discards the row in progress, and locates err in it. column is -1 for the whole row.
func (b *Builder) refuse(column int, err error) error {
	b.discardRow()
	name := ""
	if column >= 0 {
		name = b.layout().Columns[column].Name
	}
	return fault.Locate(err, b.Len()+1, name)
}

// endCell refuses a NULL in a NOT NULL column, whose framed cell begins at start.
func (b *Builder) endCell(c *schema.Column, start int, err error) error {
	if err == nil && c.NotNull && b.w.Data[start] == 0 {
		return errNull()
	}
	return err
}

// refuseNamed is refuse for an error that names its column already.
func (b *Builder) refuseNamed(err *fault.Error) error {
	b.discardRow()
	return fault.Locate(err, b.Len()+1, err.Column)
}
