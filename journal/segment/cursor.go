package segment

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/leatdb/leat/messages"
)

// cursor steps through a page that has passed its checksum.
type cursor struct {
	*leaf
	defs, reps []uint8
	values     []byte   // without a dictionary
	places     []uint32 // with one
	// entry is the position in the levels, and value that in values or places. To advance the
	// slices themselves would cost a write barrier for each value.
	entry, value int
	dictionary   *dictionary
	firstPlace   uint32 // of the dictionary's first value
}

func (c *cursor) open(lf *leaf, ref pageRef, body []byte, d *dictionary, s *scratch) {
	*c = cursor{leaf: lf, dictionary: d, firstPlace: ref.firstPlace}
	present := ref.entries
	if lf.rep > 0 {
		c.reps = s.bytes.take(ref.entries)
		body = readLevels(c.reps, body, lf.rep)
	}
	if lf.def > 0 {
		c.defs = s.bytes.take(ref.entries)
		body = readLevels(c.defs, body, lf.def)
		present = bytes.Count(c.defs, []byte{lf.def})
	}
	switch {
	case ref.encoding == parquet.Encodings.RLEDict:
		c.places = s.places.take(present)
		readRuns(c.places, body[1:], int(body[0]))
	case lf.kind == messages.KindBoolean:
		c.values = s.bytes.take(present)
		unpack(c.values, body, 1)
	default:
		c.values = body
	}
}

// skipRows moves past some rows. The cursor must be at the start of a row, and at least one must remain.
func (c *cursor) skipRows(rows int) {
	entries := rows
	if c.rep > 0 {
		for entries = 0; rows > 0; rows-- {
			entries += 1 + bytes.IndexByte(c.reps[c.entry+entries+1:], 0)
		}
	}
	values := entries
	if c.def > 0 {
		values = bytes.Count(c.defs[c.entry:][:entries], []byte{c.def})
	}
	c.entry += entries
	switch {
	case c.dictionary != nil:
		c.value += values
	case c.width > 0:
		c.value += values * c.width
	default:
		at, data := c.value, c.values
		for range values {
			at += 4 + int(le.Uint32(data[at:]))
		}
		c.value = at
	}
}

// appendNext appends the next value as a framed cell.
func (c *cursor) appendNext(dst []byte) []byte {
	var value []byte
	c.entry++
	if c.dictionary == nil {
		var rest []byte
		value, rest = c.cut(c.values[c.value:])
		c.value = len(c.values) - len(rest)
	} else {
		value, _ = c.cut(c.dictionary.at(c.places[c.value] - c.firstPlace))
		c.value++
	}
	switch {
	case c.converted():
		return c.appendCell(append(dst, 16+1), value)
	case len(value) == 8:
		return le.AppendUint64(append(dst, 8+1), le.Uint64(value))
	}
	return append(binary.AppendUvarint(dst, uint64(len(value))+1), value...)
}

// assemble appends a node's next cell, framed. It undoes [shape.shred].
func assemble(dst []byte, cursors []cursor, n *node) []byte {
	c := &cursors[n.first]
	switch {
	case n.def > 0 && c.defs[c.entry] < n.def:
		skipGap(cursors, n)
		return append(dst, 0)
	case n.parts == nil:
		return c.appendNext(dst)
	case n.kind != messages.KindStruct && c.defs[c.entry] == n.def:
		skipGap(cursors, n)
		return append(dst, 1)
	}
	start := len(dst)
	dst = append(dst, 0)
	for {
		for _, part := range n.parts {
			dst = assemble(dst, cursors, part)
		}
		repeats := n.kind != messages.KindStruct && c.entry < len(c.reps) && c.reps[c.entry] == n.rep
		if !repeats {
			break
		}
	}
	// The frame was given one byte, which is too few for a long cell.
	var frame [binary.MaxVarintLen64]byte
	size := binary.PutUvarint(frame[:], uint64(len(dst)-start))
	dst[start] = frame[0]
	if size > 1 {
		dst = slices.Insert(dst, start+1, frame[1:size]...)
	}
	return dst
}

// skipGap moves past a NULL, or an empty list or map.
func skipGap(cursors []cursor, n *node) {
	for i := n.first; i < n.end; i++ {
		cursors[i].entry++
	}
}
