package segment

import (
	"bytes"
	"cmp"
	"math"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/leatdb/leat/messages"
)

// maxBoundBytes keeps long values out of the footer and the catalog.
const maxBoundBytes = 128

// stats describes some entries of a leaf that is not nested.
type stats struct {
	min, max []byte // values, or nil if there are none or they are unknown
	unknown  bool
	nulls    int
}

func (lf *leaf) isFloat() bool {
	return lf.kind == messages.KindFloat || lf.kind == messages.KindDouble
}

// ranked reports whether rank gives the values' order.
func (lf *leaf) ranked() bool {
	return (lf.width == 4 || lf.width == 8) && lf.kind != messages.KindBytes
}

const (
	signBit = 1 << 63
	nanRank = math.MaxUint64
)

// rank maps a number to one that is in the same order when it is read as unsigned.
func (lf *leaf) rank(value []byte) uint64 {
	switch {
	case lf.kind == messages.KindUBigInt:
		return le.Uint64(value)
	case !lf.isFloat():
		return uint64(signed(value)) ^ signBit
	case math.IsNaN(float(value)):
		return nanRank
	}
	n := signed(value)
	return uint64(n) ^ (uint64(n>>63) | signBit)
}

func float(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(le.Uint32(value)))
	}
	return math.Float64frombits(le.Uint64(value))
}

func (lf *leaf) compare(a, b []byte) int {
	switch {
	case lf.spelled:
		return messages.Type{Kind: lf.kind}.Compare(lf.appendCell(nil, a), lf.appendCell(nil, b))
	case lf.ranked():
		return cmp.Compare(lf.rank(a), lf.rank(b))
	case lf.kind == messages.KindDecimal && a[0] != b[0]:
		return cmp.Compare(int8(a[0]), int8(b[0]))
	case len(a) > 0 && len(b) > 0 && a[0] != b[0]:
		return int(a[0]) - int(b[0])
	}
	return bytes.Compare(a, b)
}

func (lf *leaf) statsOf(p *page) stats {
	s := stats{nulls: p.entries() - p.present, unknown: !lf.bounded}
	if s.unknown || p.present == 0 {
		return s
	}
	if lf.spelled {
		s.min, s.max = lf.spelledBounds(p.values)
		return s
	}
	least, rest := lf.cut(p.values)
	most, value := least, least
	if lf.ranked() {
		for low, high := lf.rank(value), lf.rank(value); len(rest) > 0; {
			value, rest = lf.cut(rest)
			if rank := lf.rank(value); rank < low {
				low, least = rank, value
			} else if rank > high {
				high, most = rank, value
			}
		}
	}
	for len(rest) > 0 {
		value, rest = lf.cut(rest)
		if lf.compare(value, least) < 0 {
			least = value
		} else if lf.compare(value, most) > 0 {
			most = value
		}
	}
	s.unknown = max(len(least), len(most)) > maxBoundBytes
	if !s.unknown {
		s.min, s.max = bytes.Clone(least), bytes.Clone(most)
	}
	return s
}

// spelledBounds returns copies of the least and the greatest of some values, each of which it parses once.
func (lf *leaf) spelledBounds(values []byte) (least, most []byte) {
	t := messages.Type{Kind: lf.kind}
	var cell, low, high [16]byte
	for len(values) > 0 {
		var value []byte
		value, values = lf.cut(values)
		lf.appendCell(cell[:0], value)
		if least == nil || t.Compare(cell[:], low[:]) < 0 {
			least, low = value, cell
		}
		if most == nil || t.Compare(cell[:], high[:]) > 0 {
			most, high = value, cell
		}
	}
	return bytes.Clone(least), bytes.Clone(most)
}

func (s *stats) merge(lf *leaf, other stats) {
	s.nulls += other.nulls
	s.unknown = s.unknown || other.unknown
	switch {
	case s.unknown:
		s.min, s.max = nil, nil
	case s.min == nil:
		s.min, s.max = other.min, other.max
	case other.min != nil:
		if lf.compare(other.min, s.min) < 0 {
			s.min = other.min
		}
		if lf.compare(other.max, s.max) > 0 {
			s.max = other.max
		}
	}
}

// encoded leaves out bounds that enclose a NaN: Parquet's would ignore it, and a reader that
// takes NaN for the greatest number would then skip rows that match. It also leaves out those of
// spelled values, which a reader would take to be in the order of their text.
func (s stats) encoded(lf *leaf) metadata.EncodedStatistics {
	e := metadata.EncodedStatistics{
		HasNullCount: true,
		NullCount:    int64(s.nulls),
		AllNullValue: s.min == nil && !s.unknown,
	}
	least, most := s.min, s.max
	if least == nil || lf.spelled || (lf.isFloat() && math.IsNaN(float(most))) {
		return e
	}
	if lf.isFloat() && float(least) == 0 { // Parquet asks for bounds that enclose both zeros
		least = append(make([]byte, lf.width-1, lf.width), 0x80)
	}
	if lf.isFloat() && float(most) == 0 {
		most = make([]byte, lf.width)
	}
	return *e.SetMin(least).SetMax(most)
}

func (s stats) bounds(lf *leaf) (least, most []byte) {
	if s.min == nil {
		return nil, nil
	}
	return lf.appendCell([]byte{}, s.min), lf.appendCell([]byte{}, s.max)
}
