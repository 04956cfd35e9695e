package keys

import (
	"encoding/binary"
	"encoding/hex"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/messages"
)

// ID is an identity key: the value of _leat_id.
type ID [16]byte

// String returns the key as 32 hexadecimal digits.
func (id ID) String() string { return hex.EncodeToString(id[:]) }

// Sum returns the key of encoded values.
func Sum(encoded []byte) ID { return xxh3.Hash128(encoded).Bytes() }

// Sums encodes up to this many rows, or bytes, before it hashes them. A processor stalls if it
// reads a word that it has only just written in pieces.
const rowsAhead, bytesAhead = 32, 4 << 10

// Sums returns the key of each row of a batch with the encoder's schema.
func (c *Columns) Sums(rows *messages.Batch) []ID {
	ids := make([]ID, rows.Len())
	width := 0
	for _, p := range c.positions {
		width = max(width, p+1)
	}
	cells := make([][]byte, width)
	encoded := make([]byte, 0, 64*min(len(ids), rowsAhead))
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
			sum := xxh3.Hash128(encoded[ends[i]:ends[i+1]])
			id := &ids[first+i]
			binary.BigEndian.PutUint64(id[:], sum.Hi)
			binary.BigEndian.PutUint64(id[8:], sum.Lo)
		}
		first += n
	}
	return ids
}
