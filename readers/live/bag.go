package live

import (
	"bytes"
	"cmp"
	"math"

	"github.com/tidwall/btree"

	"github.com/leatdb/leat/messages"
)

// bag is a sorted multiset of cells: what min and max need if rows can be deleted.
type bag = btree.BTreeG[bagItem]

// bagItem is a distinct cell in a bag.
type bagItem struct {
	rank  uint64 // see [rank]
	cell  []byte
	count int64
}

// bagItemOverhead is about what an item costs beyond its cell.
const bagItemOverhead = 64

// compareCells is the type's order, in which values that are equal but spelled differently are told apart.
func compareCells(t *messages.Type, a, b []byte) int {
	return cmp.Or(t.Compare(a, b), bytes.Compare(a, b))
}

func newBag(t *messages.Type) *bag {
	return btree.NewBTreeGOptions(func(a, b bagItem) bool {
		if a.rank != b.rank {
			return a.rank < b.rank
		}
		return !bytes.Equal(a.cell, b.cell) && compareCells(t, a.cell, b.cell) < 0
	}, btree.Options{NoLocks: true, Degree: 16})
}

// rank returns a number that orders cells as far as 64 bits can, so that most comparisons need not
// follow a pointer to the cells. Cells of equal rank must still be compared.
func rank(kind messages.Kind, cell []byte) uint64 {
	const signBit = 1 << 63
	switch kind {
	case messages.KindInteger, messages.KindDate:
		return uint64(int32(le.Uint32(cell))) ^ signBit
	case messages.KindBigInt, messages.KindTimestamp, messages.KindTimestampTZ, messages.KindTimestampNS,
		messages.KindTime:
		return le.Uint64(cell) ^ signBit
	case messages.KindUBigInt:
		return le.Uint64(cell)
	case messages.KindDecimal, messages.KindHugeInt:
		low, high := int64(le.Uint64(cell)), int64(le.Uint64(cell[8:]))
		if high != low>>63 { // it does not fit in 64 bits, so it gets the least rank or the greatest
			return ^uint64(high >> 63)
		}
		return uint64(low) ^ signBit
	case messages.KindFloat, messages.KindDouble:
		x := float(cell)
		switch {
		case math.IsNaN(x):
			return math.MaxUint64
		case x < 0:
			return ^math.Float64bits(x)
		default:
			return math.Float64bits(x) | signBit
		}
	}
	return 0
}

// put changes how often a bag holds a cell, and returns by how many bytes the bag grew.
func put(b *bag, kind messages.Kind, cell []byte, by int64) int {
	item, found := b.Get(bagItem{rank: rank(kind, cell), cell: cell})
	grew := 0
	if !found {
		item = bagItem{rank: rank(kind, cell), cell: bytes.Clone(cell)}
		grew = len(cell) + bagItemOverhead
	}
	item.count += by
	if item.count == 0 {
		b.Delete(item)
		return -len(cell) - bagItemOverhead
	}
	b.Set(item)
	return grew
}
