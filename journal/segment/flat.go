package segment

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/leatdb/leat/messages"
)

// span is where a value is in its page or dictionary, in the low half, and its size
// plus one in the high half. That of NULL is 0.
type span = uint64

func spanOf(start, size int) span { return span(start) | span(size+1)<<32 }

// flatRows returns the next rows of a stripe that has no nested column: at least one, and at
// most n or about maxBytes. It gives what [assemble] would, but goes a column at a time.
func (v *visit) flatRows(n, maxBytes int) []byte {
	spans, starts := v.numbers.take(n*len(v.cursors)), v.numbers.take(n)
	clear(starts)
	for i := range v.cursors {
		c, own := &v.cursors[i], spans[i*n:][:n]
		c.locate(own)
		c.measure(own, starts)
	}
	taken, size := 0, 0
	for ; taken < n && (taken == 0 || size < maxBytes); taken++ {
		starts[taken], size = uint64(size), size+int(starts[taken])
	}
	rows := make([]byte, size)
	for i := range v.cursors {
		v.cursors[i].scatter(spans[i*n:][:taken], rows, starts)
	}
	return rows
}

// locate finds the values of the next rows.
func (c *cursor) locate(spans []span) {
	found := spans
	if c.def > 0 {
		found = spans[:bytes.Count(c.defs[c.entry:][:len(spans)], []byte{c.def})]
	}
	switch at, width := c.value, c.width; {
	case c.dictionary != nil:
		starts, header := c.dictionary.starts, 0
		if width == 0 {
			header = 4
		}
		for i, place := range c.places[at:][:len(found)] {
			start, end := int(starts[place-c.firstPlace])+header, int(starts[place-c.firstPlace+1])
			found[i] = spanOf(start, end-start)
		}
	case width > 0:
		for i := range found {
			found[i] = spanOf(at+i*width, width)
		}
	default:
		values := c.values
		for i := range found {
			size := int(le.Uint32(values[at:]))
			found[i], at = spanOf(at+4, size), at+4+size
		}
	}
	for row, next := len(spans)-1, len(found)-1; row > next; row-- {
		if spans[row] = 0; c.defs[c.entry+row] == c.def {
			spans[row], next = spans[next], next-1
		}
	}
}

// measure adds the size of each framed cell to that of its row.
func (c *cursor) measure(spans []span, sizes []uint64) {
	decimal := c.kind == messages.KindDecimal
	sizes = sizes[:len(spans)]
	for i, s := range spans {
		switch frame := s >> 32; {
		case frame == 0:
			sizes[i]++
		case decimal:
			sizes[i] += 1 + 16
		case frame < 0x80:
			sizes[i] += frame
		default:
			sizes[i] += uint64(bits.Len64(frame)+6)/7 + frame - 1
		}
	}
}

// scatter writes each framed cell where its row has got to, and moves that on. rows began as zeros.
func (c *cursor) scatter(spans []span, rows []byte, ends []uint64) {
	values, decimal := c.values, c.kind == messages.KindDecimal
	if c.dictionary != nil {
		values = c.dictionary.values
	}
	ends = ends[:len(spans)]
	for i, s := range spans {
		at, start, frame := ends[i], uint64(uint32(s)), s>>32
		switch {
		case frame == 0:
			at++
		case decimal:
			at = uint64(len(c.appendCell(append(rows[:at], 16+1), values[start:start+frame-1])))
		case frame == 8+1:
			cell := (*[9]byte)(rows[at:])
			cell[0], *(*[8]byte)(cell[1:]), at = 8+1, [8]byte(values[start:]), at+9
		default:
			at += uint64(binary.PutUvarint(rows[at:], frame))
			at += uint64(copy(rows[at:], values[start:start+frame-1]))
		}
		ends[i] = at
	}
}
