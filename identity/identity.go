// Package identity computes Leat's identity keys. Its encoding of values is the
// one used for identity, routing and indexes, by writers and readers alike.
//
// A key is XXH3-128 with seed 0 over the values alone, in order, with no names or
// tags. Each value is its cell (see [messages.Kind]), and text and blobs are
// preceded by their length as four bytes, little-endian. The key is the digest in
// big-endian order. None of this ever changes.
//
// Start with [Of]. [Columns] is exported for Leat's own packages, and may change in any release.
package identity

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/framing"
)

// ID is an identity key: the value of _leat_id.
type ID [16]byte

// String returns the key as 32 hexadecimal digits.
func (id ID) String() string { return hex.EncodeToString(id[:]) }

// Parse reads a key from 32 hexadecimal digits.
func Parse(text string) (ID, error) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != len(ID{}) {
		return ID{}, messages.ErrInvalid.Errorf("%.80q is not an identity key, which is 32 hexadecimal digits", text)
	}
	return ID(raw), nil
}

// Sum returns the key of encoded values.
func Sum(encoded []byte) ID { return xxh3.Hash128(encoded).Bytes() }

// Of returns the key that a relation gives to a row with these identity values.
func Of(relation messages.Definition, values ...any) (ID, error) {
	if len(relation.Identity) == 0 {
		return ID{}, messages.ErrInvalid.Errorf("%q has no identity", relation.Name)
	}
	schema, err := messages.NewSchema(relation.Columns...)
	if err != nil {
		return ID{}, err
	}
	columns, err := NewColumns(schema, relation.Identity)
	if err != nil {
		return ID{}, err
	}
	encoded, err := columns.Encode(values...)
	if err != nil {
		return ID{}, err
	}
	return Sum(encoded), nil
}

// Columns encodes some columns of a schema's rows. It is immutable.
//
// Engine only.
type Columns struct {
	schema    *messages.Schema
	positions []int
	prefixed  []bool
	nullable  bool
}

// NewColumns returns the encoder for the named columns, in that order.
//
// Engine only.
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
// any type and may be NULL. Each value is framed as in a [messages.Batch].
//
// Engine only.
func NewNullableColumns(schema *messages.Schema, names []string) (*Columns, error) {
	c, err := NewColumns(schema, names)
	if err == nil {
		c.nullable = true
	}
	return c, err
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
		if err == nil && cell == nil && !c.nullable {
			err = messages.ErrInvalid.Errorf("a key cannot be NULL")
		}
		if err != nil {
			return nil, inColumn(err, column.Name)
		}
		encoded = c.appendCell(encoded, i, cell)
	}
	return encoded, nil
}

// CheckKey is [messages.Type.CheckKey] for values that [Columns.Encode] has taken.
func (c *Columns) CheckKey(values ...any) error {
	for i, value := range values {
		column := c.schema.Column(c.positions[i])
		if err := column.Type.CheckKey(value); err != nil {
			return inColumn(err, column.Name)
		}
	}
	return nil
}

func inColumn(err error, name string) error {
	refusal := *messages.ErrInvalid.Wrap(err)
	refusal.Column = name
	return &refusal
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

// Rows are encoded some way ahead of their hashing: a processor stalls on reading across writes that it has just made.
const rowsAhead, bytesAhead = 32, 4 << 10

// Sums returns the key of each row of a batch with the encoder's schema.
func (c *Columns) Sums(rows *messages.Batch) []ID {
	ids := make([]ID, rows.Len())
	width := 0
	for _, p := range c.positions {
		width = max(width, p+1)
	}
	cells, encoded := make([][]byte, width), make([]byte, 0, 64*min(len(ids), rowsAhead))
	var ends [rowsAhead + 1]int
	for first := 0; first < len(ids); {
		n := 0
		for encoded = encoded[:0]; n < min(rowsAhead, len(ids)-first) && len(encoded) < bytesAhead; n++ {
			rows.Cells(first+n, cells)
			for i, p := range c.positions {
				encoded = c.appendCell(encoded, i, cells[p])
			}
			ends[n+1] = len(encoded)
		}
		for i := range n {
			sum, id := xxh3.Hash128(encoded[ends[i]:ends[i+1]]), &ids[first+i]
			binary.BigEndian.PutUint64(id[:], sum.Hi)
			binary.BigEndian.PutUint64(id[8:], sum.Lo)
		}
		first += n
	}
	return ids
}

// Format returns what [Columns.Encode] gave as text for people, such as ("s7", 3). It is not for nullable columns.
func (c *Columns) Format(encoded []byte) string {
	values := make([]string, len(c.positions))
	for i, p := range c.positions {
		t := c.schema.Column(p).Type
		size := t.Width()
		if c.prefixed[i] {
			size, encoded = int(binary.LittleEndian.Uint32(encoded)), encoded[4:]
		}
		values[i], encoded = t.Format(encoded[:size]), encoded[size:]
		if c.prefixed[i] {
			values[i] = fmt.Sprintf("%.100q", values[i])
		}
	}
	return "(" + strings.Join(values, ", ") + ")"
}

// canonical returns one cell for both zeros of a float, and one for every NaN, as each is one group in SQL.
func canonical(t messages.Type, cell []byte) []byte {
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
		return framing.Append(dst, canonical(c.schema.Column(c.positions[i]).Type, cell))
	}
	if c.prefixed[i] {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(len(cell)))
	}
	return append(dst, cell...)
}
