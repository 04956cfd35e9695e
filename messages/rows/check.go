package rows

import (
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
	"github.com/leatdb/leat/messages/schema"
)

// isASCII is quicker than [utf8.Valid] on short text.
func isASCII(text []byte) bool {
	le := binary.LittleEndian
	var bits uint64
	if n := len(text); n >= 8 {
		rest := text
		for ; len(rest) > 32; rest = rest[32:] {
			bits |= le.Uint64(rest) | le.Uint64(rest[8:]) | le.Uint64(rest[16:]) | le.Uint64(rest[24:])
		}
		for ; len(rest) > 8; rest = rest[8:] {
			bits |= le.Uint64(rest)
		}
		return (bits|le.Uint64(text[n-8:]))&0x8080808080808080 == 0
	}
	for _, c := range text {
		bits |= uint64(c)
	}
	return bits < utf8.RuneSelf
}

// checkCell refuses a cell that the column does not allow.
func checkCell(c *schema.Column, cell []byte) error {
	switch {
	case cell != nil:
		return codec.Check(&c.Type, cell)
	case c.NotNull:
		return errNull()
	}
	return nil
}

func errNull() error { return fault.ErrInvalid.Errorf("the column is NOT NULL and needs a value") }

// NewBatch returns the batch whose [Batch.Bytes] are data, after checking every
// cell. It keeps data, which must not change afterwards.
func NewBatch(s *schema.Schema, data []byte) (*Batch, error) {
	if len(data) > math.MaxUint32 {
		return nil, fault.ErrTooLarge.Errorf("a batch cannot hold %d bytes", len(data))
	}
	layout := schema.LayoutOf(s)
	offsets := []uint32{0}
	for rest := data; len(rest) > 0; {
		for i, quick := range layout.Checks {
			if len(rest) > 0 {
				// A frame of one byte is also where the cell ends. Most cells need only the quick check.
				end := int(rest[0])
				if end > 0 && end < 0x80 && end <= len(rest) &&
					(quick > 0 && end-1 == int(quick) || quick == schema.TextCheck && isASCII(rest[1:end])) {
					rest = rest[end:]
					continue
				}
			}
			cell, after, ok := codec.CutCell(rest)
			if !ok {
				err := fault.ErrInvalid.Errorf("the encoded row is cut short")
				return nil, fault.Locate(err, len(offsets), layout.Columns[i].Name)
			}
			if err := checkCell(&layout.Columns[i], cell); err != nil {
				return nil, fault.Locate(err, len(offsets), layout.Columns[i].Name)
			}
			rest = after
		}
		if len(offsets) == 1 {
			offsets = slices.Grow(offsets, len(data)/(len(data)-len(rest))+1)
		}
		offsets = append(offsets, uint32(len(data)-len(rest)))
	}
	return &Batch{schema: s, data: data, offsets: offsets}, nil
}

// FromColumns returns a batch of the first rows of some columns, after checking every cell:
// at least one row, and no more than about maxBytes. It keeps nothing that it is given.
func FromColumns(s *schema.Schema, columns []codec.CellColumn, maxBytes int) (*Batch, error) {
	differs := func(c codec.CellColumn) bool { return len(c.Ranges) != len(columns[0].Ranges) }
	if len(columns) != s.Len() || slices.ContainsFunc(columns, differs) {
		return nil, fault.ErrInvalid.Errorf("the schema needs %d columns of one length", s.Len())
	}
	layout := schema.LayoutOf(s)
	for i, c := range columns {
		quick := layout.Checks[i]
		// Checking all the column's bytes at once is quicker, unless these rows use little of them.
		ascii := quick == schema.TextCheck && len(c.Bytes) <= 128*len(c.Ranges) && isASCII(c.Bytes)
		for row, cell := range c.Ranges {
			if size := cell.Size(); ascii && size >= 0 || quick > 0 && size == int(quick) {
				continue
			}
			if err := checkCell(&layout.Columns[i], c.Cell(row)); err != nil {
				return nil, fault.Locate(err, row+1, layout.Columns[i].Name)
			}
		}
	}
	data, offsets, ok := codec.FrameColumns(columns, maxBytes)
	if !ok {
		return nil, fault.ErrTooLarge.Errorf("a batch cannot hold 4 GiB")
	}
	return &Batch{schema: s, data: data, offsets: offsets, ownsData: true}, nil
}
