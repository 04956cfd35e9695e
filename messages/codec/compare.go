package codec

import (
	"bytes"
	"cmp"
	"math"
)

// Compare orders two cells that are not NULL, as DuckDB does: NaN is greatest and
// equal to itself, -0 equals 0, a month equals 30 days, and inside a nested value NULL comes last.
func (t Type) Compare(a, b []byte) int {
	switch t.Kind {
	case KindInteger, KindBigInt, KindDate, KindTimestamp, KindTimestampTZ, KindTimestampNS, KindTime:
		return cmp.Compare(signed(a), signed(b))
	case KindUBigInt:
		return cmp.Compare(le.Uint64(a), le.Uint64(b))
	case KindHugeInt, KindDecimal:
		return int128(a).Cmp(int128(b))
	case KindInterval:
		return intervalOf(a).length().Cmp(intervalOf(b).length())
	case KindFloat, KindDouble:
		x, y := float(a), float(b)
		if math.IsNaN(x) || math.IsNaN(y) {
			return -cmp.Compare(x, y) // package cmp puts NaN first
		}
		return cmp.Compare(x, y)
	case KindList, KindStruct, KindMap:
		for i := 0; len(a) > 0 && len(b) > 0; i++ {
			var x, y []byte
			x, a = NextCell(a)
			y, b = NextCell(b)
			switch {
			case x == nil && y == nil:
			case x == nil:
				return 1
			case y == nil:
				return -1
			default:
				if order := t.part(i).Compare(x, y); order != 0 {
					return order
				}
			}
		}
		return cmp.Compare(len(a), len(b))
	}
	return bytes.Compare(a, b)
}
