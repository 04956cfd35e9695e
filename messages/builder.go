package messages

import (
	"slices"

	"github.com/leatdb/leat/messages/framing"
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
	schema  *Schema
	limits  Limits
	data    []byte // finished rows, then the framed cells of the row in progress
	offsets []uint32
	adopted bool // data may be another batch's

	// A builder that is comparing makes an operand, and notes whether it rounded a time.
	comparing, rounded bool
}

// NewBuilder returns a builder that keeps to the Row and Commit limits.
func NewBuilder(schema *Schema, limits Limits) *Builder {
	return &Builder{schema: schema, limits: limits.OrDefaults(), offsets: make([]uint32, 1, 2)}
}

// Encode returns rows as a batch with this schema.
func Encode(schema *Schema, limits Limits, rows Rows) (*Batch, error) {
	b := NewBuilder(schema, limits)
	if err := rows.AppendTo(b); err != nil {
		return nil, err
	}
	return b.Batch(), nil
}

// Schema returns the schema that rows must fit.
func (b *Builder) Schema() *Schema { return b.schema }

// Len returns the number of rows added so far.
func (b *Builder) Len() int { return len(b.offsets) - 1 }

// Size returns the encoded bytes of the rows added so far.
func (b *Builder) Size() int { return int(b.offsets[b.Len()]) }

// Grow makes room for so many more rows and bytes, within the limits.
func (b *Builder) Grow(rows, bytes int) {
	b.offsets = slices.Grow(b.offsets, min(rows, int(b.limits.Commit)))
	most := min(int64(rows)*min(b.limits.Row, b.limits.Commit), b.limits.Commit)
	b.data = slices.Grow(b.data, min(bytes, int(most)))
}

// AppendCells adds a row from its cells (see [Batch]), one for each column.
func (b *Builder) AppendCells(cells ...[]byte) error {
	if len(cells) != b.schema.Len() {
		return b.refuse(-1, ErrInvalid.Errorf("there are %d values for %d columns", len(cells), b.schema.Len()))
	}
	for i, cell := range cells {
		if err := b.room(len(cell)); err != nil {
			return b.refuse(i, err)
		}
		if err := b.schema.columns[i].check(cell); err != nil {
			return b.refuse(i, err)
		}
		b.data = framing.Append(b.data, cell)
	}
	return b.endRow()
}

// Batch returns the rows added so far, and leaves the builder empty.
func (b *Builder) Batch() *Batch {
	batch := &Batch{schema: b.schema, data: b.data, offsets: b.offsets, exact: !b.adopted}
	b.data, b.offsets, b.adopted = nil, []uint32{0}, false
	return batch
}

// room refuses n more bytes that would take the row in progress, or the whole, past its limit.
func (b *Builder) room(n int) error {
	switch total := int64(len(b.data)) + int64(n); {
	case total-int64(b.Size()) > b.limits.Row:
		return ErrTooLarge.Errorf("the row is larger than the limit of %d bytes", b.limits.Row)
	case total > b.limits.Commit:
		return ErrTooLarge.Errorf("the commit is larger than the limit of %d bytes: write fewer rows at a time", b.limits.Commit)
	}
	return nil
}

// endRow finishes the row whose framed cells have been appended to data.
func (b *Builder) endRow() error {
	if err := b.room(0); err != nil {
		return b.refuse(-1, err)
	}
	b.offsets = append(b.offsets, uint32(len(b.data)))
	return nil
}

// refuse discards the row in progress, and locates err in it. column is -1 for the whole row.
func (b *Builder) refuse(column int, err error) error {
	b.data = b.data[:b.Size()]
	name := ""
	if column >= 0 {
		name = b.schema.columns[column].Name
	}
	return locate(err, b.Len()+1, name)
}
