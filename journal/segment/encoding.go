package segment

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// unsigned is a level or a boolean, a place in a dictionary, or a difference.
type unsigned interface{ uint8 | uint32 | uint64 }

// appendPacked appends values of width bits each, lowest bit first, and pads them to a multiple of eight.
func appendPacked[T unsigned](dst []byte, values []T, width int) []byte {
	end := len(dst) + (len(values)+7)/8*width
	var word uint64
	used := 0
	for _, v := range values {
		word |= uint64(v) << used
		used += width
		if used >= 64 {
			dst = le.AppendUint64(dst, word)
			used -= 64
			word = uint64(v) >> (width - used)
		}
	}
	for ; len(dst) < end; word >>= 8 {
		dst = append(dst, byte(word))
	}
	return dst
}

// unpack fills values from what appendPacked wrote.
func unpack[T unsigned](values []T, packed []byte, width int) {
	mask := uint64(1)<<width - 1
	var word uint64
	left := 0
	for i := range values {
		v := word
		if left < width {
			var next [8]byte
			if len(packed) >= 8 {
				next, packed = [8]byte(packed), packed[8:]
			} else {
				copy(next[:], packed)
			}
			word = le.Uint64(next[:])
			v |= word << left
			word >>= width - left
			left += 64
		} else {
			word >>= width
		}
		left -= width
		values[i] = T(v & mask)
	}
}

// appendRuns appends values in Parquet's hybrid of repeated and bit-packed runs.
func appendRuns[T unsigned](dst []byte, values []T, width int) []byte {
	for len(values) > 0 {
		n := repeats(values)
		if n >= 8 || n == len(values) {
			dst = binary.AppendUvarint(dst, uint64(n)<<1)
			dst = le.AppendUint64(dst, uint64(values[0]))[:len(dst)+(width+7)/8]
		} else {
			for n = 8; n < len(values) && repeats(values[n:min(n+8, len(values))]) < 8; {
				n += 8
			}
			dst = binary.AppendUvarint(dst, uint64(n/8)<<1|1)
			n = min(n, len(values))
			dst = appendPacked(dst, values[:n], width)
		}
		values = values[n:]
	}
	return dst
}

// repeats returns how many values at the start are equal.
func repeats[T unsigned](values []T) (n int) {
	for n < len(values) && values[n] == values[0] {
		n++
	}
	return n
}

// readRuns fills values with the first of those that appendRuns wrote.
func readRuns[T unsigned](values []T, runs []byte, width int) {
	for len(values) > 0 {
		header, start := binary.Uvarint(runs)
		n, size := int(header>>1), (width+7)/8
		if header&1 == 1 {
			n, size = min(8*n, len(values)), n*width
			unpack(values[:n], runs[start:], width)
		} else {
			n = min(n, len(values))
			unpack(values[:1], runs[start:], width)
			for i, v := 1, values[0]; i < n; i++ {
				values[i] = v
			}
		}
		values, runs = values[n:], runs[start+size:]
	}
}

// appendLevels appends a page's levels after their size. A leaf whose greatest level is 0 has none.
func appendLevels(dst []byte, levels []uint8, greatest uint8) []byte {
	if greatest == 0 {
		return dst
	}
	start := len(dst)
	dst = appendRuns(le.AppendUint32(dst, 0), levels, bits.Len8(greatest))
	le.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// readLevels fills levels, and returns the rest of the page.
func readLevels(levels []uint8, body []byte, greatest uint8) []byte {
	end := 4 + int(le.Uint32(body))
	readRuns(levels, body[4:end], bits.Len8(greatest))
	return body[end:]
}

// Differences are written in blocks, each of several parts that have a bit width of their own.
const (
	deltaBlock = 128
	deltaParts = 4
	deltaPart  = deltaBlock / deltaParts
)

// appendDeltas appends one or more 64-bit values as DELTA_BINARY_PACKED.
func appendDeltas(dst, values []byte) []byte {
	dst = binary.AppendUvarint(dst, deltaBlock)
	dst = append(dst, deltaParts)
	dst = binary.AppendUvarint(dst, uint64(len(values)/8))
	last := le.Uint64(values)
	dst = binary.AppendVarint(dst, int64(last))
	for block := range slices.Chunk(values[8:], 8*deltaBlock) {
		var deltas [deltaBlock]uint64
		n, least := len(block)/8, int64(le.Uint64(block)-last)
		for i := range n {
			v := le.Uint64(block[8*i:])
			deltas[i], last = v-last, v
			least = min(least, int64(deltas[i]))
		}
		var all [deltaParts]uint64
		for i := range n {
			deltas[i] -= uint64(least)
			all[i/deltaPart] |= deltas[i]
		}
		dst = binary.AppendVarint(dst, least)
		for _, set := range all {
			dst = append(dst, byte(bits.Len64(set)))
		}
		for part, set := range all {
			if set != 0 {
				dst = appendPacked(dst, deltas[part*deltaPart:][:deltaPart], bits.Len64(set))
			}
		}
	}
	return dst
}

// readDeltas fills values with the first of those that appendDeltas wrote.
func readDeltas(values []uint64, body []byte) {
	for range 3 { // the header's sizes and count, which are known
		_, size := binary.Uvarint(body)
		body = body[size:]
	}
	first, size := binary.Varint(body)
	last := uint64(first)
	values[0], body = last, body[size:]
	for values = values[1:]; len(values) > 0; {
		least, size := binary.Varint(body)
		widths := body[size:][:deltaParts]
		body = body[size+deltaParts:]
		for _, width := range widths {
			part := values[:min(deltaPart, len(values))]
			clear(part)
			if width > 0 && len(part) > 0 {
				unpack(part, body, int(width))
				body = body[int(width)*deltaPart/8:]
			}
			last = addUp(part, last, uint64(least))
			values = values[len(part):]
		}
	}
}

// addUp turns differences, each short by least, into the values that follow last, and returns the last of them.
func addUp(deltas []uint64, last, least uint64) uint64 {
	for i, delta := range deltas {
		last += delta + least
		deltas[i] = last
	}
	return last
}
