package keys

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
)

// Columns encodes some columns of a schema's rows. It is immutable.
type Columns struct {
	schema    *messages.Schema
	positions []int
	prefixed  []bool // for each position, whether its values vary in size, and so follow their length
	nullable  bool
	earlier   [][]messages.Type // if it is nullable: for each position, the types that it had before
}

// NewColumns returns the encoder for the named columns, in that order.
func NewColumns(schema *messages.Schema, names []string) (*Columns, error) {
	c := &Columns{schema: schema}
	for _, name := range names {
		i := schema.Index(name)
		if i < 0 {
			return nil, messages.ErrInvalid.Errorf("there is no column %q", name)
		}
		c.positions = append(c.positions, i)
		c.prefixed = append(c.prefixed, schema.Column(i).Type.Width() == 0)
	}
	return c, nil
}

// NewNullableColumns is [NewColumns] for a materialized view's routing key, which may have
// any type and may be NULL. Each value is framed as in a [messages.Batch]. A column may have been widened from the
// types that earlier has for it, and its values are then encoded as they were before.
func NewNullableColumns(schema *messages.Schema, names []string, earlier ...[]messages.Type) (*Columns, error) {
	c, err := NewColumns(schema, names)
	if err != nil {
		return nil, err
	}
	c.nullable, c.earlier = true, make([][]messages.Type, len(names))
	copy(c.earlier, earlier)
	return c, nil
}

// Encode returns the encoding of Go values, one for each column, after converting
// each to its column's type.
func (c *Columns) Encode(values ...any) ([]byte, error) {
	if len(values) != len(c.positions) {
		names := make([]string, len(c.positions))
		for i, p := range c.positions {
			names[i] = c.schema.Column(p).Name
		}
		return nil, messages.ErrInvalid.Errorf("got %d values, but need one for each of %q", len(values), names)
	}
	var encoded []byte
	for i, value := range values {
		column := c.schema.Column(c.positions[i])
		cell, err := column.Type.Cell(value)
		if err != nil {
			return nil, fault.Locate(err, 0, column.Name)
		}
		if cell == nil && !c.nullable {
			return nil, fault.Locate(messages.ErrInvalid.Errorf("a key cannot be NULL"), 0, column.Name)
		}
		encoded = c.appendCell(encoded, i, cell)
	}
	return encoded, nil
}

// CheckKey is [codec.CheckKey] for values that [Columns.Encode] has taken.
func (c *Columns) CheckKey(values ...any) error {
	for i, value := range values {
		column := c.schema.Column(c.positions[i])
		if err := codec.CheckKey(column.Type, value); err != nil {
			return fault.Locate(err, 0, column.Name)
		}
	}
	return nil
}

// AppendCells appends to dst the encoding of cells, one for each column.
func (c *Columns) AppendCells(dst []byte, cells ...[]byte) []byte {
	for i, cell := range cells {
		dst = c.appendCell(dst, i, cell)
	}
	return dst
}

// AppendRow appends to dst the encoding of one row of a batch with the encoder's schema.
func (c *Columns) AppendRow(dst []byte, rows *messages.Batch, row int) []byte {
	for i, p := range c.positions {
		dst = c.appendCell(dst, i, rows.Cell(row, p))
	}
	return dst
}

// Format returns what [Columns.Encode] gave as text for people, such as ("s7", 3). It is not for nullable columns.
func (c *Columns) Format(encoded []byte) string {
	values := make([]string, len(c.positions))
	for i, p := range c.positions {
		t := c.schema.Column(p).Type
		size := t.Width()
		if c.prefixed[i] {
			size = int(binary.LittleEndian.Uint32(encoded))
			encoded = encoded[4:]
		}
		values[i] = t.Format(encoded[:size])
		encoded = encoded[size:]
		if c.prefixed[i] {
			values[i] = fmt.Sprintf("%.100q", values[i])
		}
	}
	return "(" + strings.Join(values, ", ") + ")"
}

// canonical returns one cell for both zeros of a float, one for every NaN, and the same bytes for equal
// intervals, as each is one group in SQL.
func canonical(t messages.Type, cell []byte) []byte {
	if codec.Contains(t, messages.KindInterval) {
		cell = bytes.Clone(cell)
		codec.UnifyIntervals(&t, cell)
	}
	if cell == nil || t.Kind != messages.KindFloat && t.Kind != messages.KindDouble {
		return cell
	}
	for _, value := range []float64{0, math.NaN()} {
		if usual, err := t.Cell(value); err == nil && t.Compare(cell, usual) == 0 {
			return usual
		}
	}
	return cell
}

func (c *Columns) appendCell(dst []byte, i int, cell []byte) []byte {
	if c.nullable {
		t := c.schema.Column(c.positions[i]).Type
		return codec.AppendCell(dst, codec.Canonical(c.earlier[i], &t, canonical(t, cell)))
	}
	if c.prefixed[i] {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(len(cell)))
	}
	return append(dst, cell...)
}
