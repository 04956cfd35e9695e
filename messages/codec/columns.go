package codec

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// CellRange is where a cell is among a column's bytes. The zero CellRange is NULL.
type CellRange struct{ start, frame uint32 }

// RangeOf returns the range of a cell that is not NULL.
func RangeOf(start, size int) CellRange { return CellRange{uint32(start), uint32(size) + 1} }

// Size returns the cell's length, or -1 for NULL.
func (s CellRange) Size() int { return int(s.frame) - 1 }

// CellColumn is a cell for each of some rows. They may be in any order in Bytes, and may share them.
type CellColumn struct {
	Bytes  []byte
	Ranges []CellRange
}

// Cell returns the cell of a row.
func (c CellColumn) Cell(row int) []byte {
	s := c.Ranges[row]
	switch s.frame {
	case 0:
		return nil
	case 1:
		return []byte{}
	}
	return c.Bytes[s.start:][:s.frame-1]
}

// FrameColumns frames the first rows of some columns of one length: at least one row, and no more than
// about maxBytes. Row i is rows[offsets[i]:offsets[i+1]]. It fails only if they take 4 GiB.
func FrameColumns(columns []CellColumn, maxBytes int) (rows []byte, offsets []uint32, ok bool) {
	// ends[i] first holds the size of row i, then its start. It moves on with each cell that is written,
	// so it finishes as the row's end.
	offsets = make([]uint32, 1+len(columns[0].Ranges))
	ends := offsets[1:]
	total := uint64(0)
	for _, c := range columns {
		total += measure(c.Ranges, ends)
	}
	if total > math.MaxUint32 {
		return nil, nil, false
	}
	taken, size := 0, 0
	for ; taken < len(ends) && (taken == 0 || size < maxBytes); taken++ {
		start := size
		size += int(ends[taken])
		ends[taken] = uint32(start)
	}
	rows = make([]byte, size)
	for _, c := range columns {
		scatter(c.Bytes, c.Ranges[:taken], rows, ends)
	}
	return rows, offsets[:1+taken], true
}

// measure adds the size of each framed cell to that of its row, and returns their sum.
func measure(ranges []CellRange, sizes []uint32) (total uint64) {
	sizes = sizes[:len(ranges)]
	for i, s := range ranges {
		size := uint64(max(s.frame, 1))
		if size >= 0x80 {
			size += uint64(bits.Len32(s.frame)-1) / 7
		}
		sizes[i] += uint32(size)
		total += size
	}
	return total
}

// scatter writes each framed cell at the end of what its row has so far. It need not write a NULL,
// which is a zero, because rows starts as zeros.
func scatter(cells []byte, ranges []CellRange, rows []byte, ends []uint32) {
	ends = ends[:len(ranges)]
	for i := scatterWords(cells, ranges, rows, ends); i < len(ranges); i++ {
		at := uint(ends[i])
		start := uint(ranges[i].start)
		frame := uint(ranges[i].frame)
		size := max(frame, 1) - 1
		for ; frame >= 0x80; frame >>= 7 {
			rows[at] = byte(frame) | 0x80
			at++
		}
		rows[at] = byte(frame)
		ends[i] = uint32(at + 1 + size)
		copy(rows[at+1:at+1+size], cells[start:start+size])
	}
}

// scatterWords is scatter for as long as cells are NULL or of eight bytes, and returns how many were.
// It calls nothing, so its loop stays in registers.
func scatterWords(cells []byte, ranges []CellRange, rows []byte, ends []uint32) int {
	ends = ends[:len(ranges)]
	for i, s := range ranges {
		switch at, start := uint(ends[i]), uint(s.start); s.frame {
		case 0:
			ends[i]++
		case 8 + 1:
			framed := rows[at : at+9 : at+9]
			framed[0] = 8 + 1
			ends[i] = uint32(at + 9)
			binary.LittleEndian.PutUint64(framed[1:], binary.LittleEndian.Uint64(cells[start:start+8:start+8]))
		default:
			return i
		}
	}
	return len(ranges)
}
