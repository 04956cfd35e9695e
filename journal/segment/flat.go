package segment

import (
	"bytes"

	"github.com/leatdb/leat/messages/codec"
)

// flatColumns returns the next n rows of a stripe that has no nested column. To go a column
// at a time is about twice as fast as [assemble].
func (s *stripeRead) flatColumns(n int) []codec.CellColumn {
	s.columns = resized(s.columns, len(s.cursors))
	for i := range s.cursors {
		c := &s.cursors[i]
		s.columns[i] = c.locate(s.spans.take(n))
		if c.converted() {
			s.columns[i] = c.widen(s.columns[i], s.bytes.take(16 * n)[:0])
		}
	}
	return s.columns
}

// locate finds the values of as many rows as there are spans.
func (c *cursor) locate(spans []codec.CellRange) codec.CellColumn {
	found, values := spans, c.values
	if c.def > 0 {
		found = spans[:bytes.Count(c.defs[c.entry:][:len(spans)], []byte{c.def})]
	}
	switch at, width := c.value, c.width; {
	case c.dictionary != nil:
		starts, first, header := c.dictionary.starts, c.firstPlace, 0
		values = c.dictionary.values
		if width == 0 {
			header = 4
		}
		for i, place := range c.places[at:][:len(found)] {
			start := int(starts[place-first]) + header
			found[i] = codec.RangeOf(start, int(starts[place-first+1])-start)
		}
	case width > 0:
		for i := range found {
			found[i] = codec.RangeOf(at+i*width, width)
		}
	default:
		for i := range found {
			size := int(le.Uint32(values[at : at+4]))
			found[i] = codec.RangeOf(at+4, size)
			at += 4 + size
		}
	}
	// The values move back to make room for the NULLs among them.
	for row, next := len(spans)-1, len(found)-1; row > next; row-- {
		spans[row] = (codec.CellRange{})
		if c.defs[c.entry+row] == c.def {
			spans[row] = spans[next]
			next--
		}
	}
	return codec.CellColumn{Bytes: values, Ranges: spans}
}

// widen turns a column of converted values into one of their cells.
func (c *cursor) widen(values codec.CellColumn, cells []byte) codec.CellColumn {
	for row := range values.Ranges {
		if value := values.Cell(row); value != nil {
			values.Ranges[row] = codec.RangeOf(len(cells), 16)
			cells = c.appendCell(cells, value)
		}
	}
	return codec.CellColumn{Bytes: cells, Ranges: values.Ranges}
}
