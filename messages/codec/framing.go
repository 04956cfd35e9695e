package codec

import "encoding/binary"

// AppendCell frames a cell onto dst, which is how cells follow one another in a row or a nested value.
// The frame is a uvarint of the length plus one, or 0 for NULL. That is part of the storage format.
func AppendCell(dst, cell []byte) []byte {
	if cell == nil {
		return append(dst, 0)
	}
	return append(binary.AppendUvarint(dst, uint64(len(cell))+1), cell...)
}

// NextCell splits the first cell off framed cells that are known to be well formed.
func NextCell(framed []byte) (cell, rest []byte) {
	n := uint64(framed[0])
	start := 1
	if n >= 0x80 {
		n, start = binary.Uvarint(framed)
	}
	if n == 0 {
		return nil, framed[start:]
	}
	end := start + int(n) - 1
	return framed[start:end:end], framed[end:]
}

// CutCell is NextCell for bytes that are not trusted. It takes only the shortest
// spelling of a length, so that equal values have equal bytes.
func CutCell(framed []byte) (cell, rest []byte, ok bool) {
	n, start := binary.Uvarint(framed)
	if start <= 0 || n > uint64(len(framed)-start)+1 || (start > 1 && framed[start-1] == 0) {
		return nil, nil, false
	}
	cell, rest = NextCell(framed)
	return cell, rest, true
}

func countCells(framed []byte) (n int) {
	for ; len(framed) > 0; n++ {
		_, framed = NextCell(framed)
	}
	return n
}

func splitCells(framed []byte) [][]byte {
	cells := make([][]byte, countCells(framed))
	for i := range cells {
		cells[i], framed = NextCell(framed)
	}
	return cells
}
