package segment

import (
	"sync"

	"github.com/leatdb/leat/messages/codec"
)

// maxScratchBytes keeps the memory of one large row from being held for small ones.
const maxScratchBytes = 4 << 20

// scratch is the memory that one read works in. Nothing that the read returns points into it.
type scratch struct {
	bytes   arena[byte]
	places  arena[uint32]
	numbers arena[uint64]
	spans   arena[codec.CellRange]
	cursors []cursor
	columns []codec.CellColumn
	rows    []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (s *scratch) release() {
	if cap(s.bytes)+8*cap(s.spans)+cap(s.rows) <= maxScratchBytes {
		clear(s.cursors)
		clear(s.columns)
		s.bytes, s.places, s.numbers, s.spans = s.bytes[:0], s.places[:0], s.numbers[:0], s.spans[:0]
		scratches.Put(s)
	}
}

// arena hands out slices of one allocation, which the next read uses again.
type arena[T any] []T

// take returns n elements, with any contents.
func (a *arena[T]) take(n int) []T {
	if cap(*a)-len(*a) < n {
		*a = make([]T, 0, n+min(2*cap(*a), maxScratchBytes/2))
	}
	start := len(*a)
	*a = (*a)[:start+n]
	return (*a)[start : start+n : start+n]
}
