package live

import (
	"bytes"

	"github.com/leatdb/leat/messages"
)

// Function is an aggregate function that an incremental plan keeps, by its name in SQL.
type Function string

// The functions.
const (
	Count Function = "count"
	Sum   Function = "sum"
	Avg   Function = "avg"
	Min   Function = "min"
	Max   Function = "max"
)

// Aggregate is a function of a column's values in a group.
type Aggregate struct {
	Name     string
	Function Function
	Column   string // empty for count(*)
}

// resultType returns DuckDB's type for a function of a type, if a plan can keep it.
func (f Function) resultType(argument messages.Type) (result messages.Type, ok bool) {
	switch f {
	case Count:
		return messages.Type{Kind: messages.KindBigInt}, true
	case Min, Max:
		return argument, true
	}
	switch argument.Kind {
	case messages.KindBoolean, messages.KindInteger, messages.KindBigInt, messages.KindUBigInt, messages.KindHugeInt:
		result.Kind = messages.KindHugeInt
	case messages.KindDecimal:
		result = messages.Type{Kind: messages.KindDecimal, Precision: maxPrecision, Scale: argument.Scale}
	case messages.KindFloat, messages.KindDouble:
		result.Kind = messages.KindDouble
	default:
		return result, false
	}
	if f == Avg {
		result = messages.Type{Kind: messages.KindDouble}
	}
	return result, f == Sum || f == Avg
}

// measure is a column that aggregates are taken of, and what they need kept of it.
type measure struct {
	name     string
	column   int
	t        messages.Type
	sumKind  messages.Kind // the kind of its sum, or 0 if no aggregate needs that
	extremes bool          // an aggregate needs its least or greatest value
	keepsAll bool          // that is so and rows can be deleted, so every value is kept
}

// tally is what one group keeps of one measure.
type tally struct {
	count           int64 // of values that are not NULL
	sum             sum
	least, greatest []byte
	bag             *bag
}

// add counts a value in, or out if sign is -1, and returns by how many bytes the tally grew.
func (m *measure) add(t *tally, cell []byte, sign int64) int {
	if cell == nil {
		return 0
	}
	t.count += sign
	if m.sumKind != 0 {
		t.sum.add(m.t.Kind, cell, sign)
	}
	if m.extremes {
		return m.addExtreme(t, cell, sign)
	}
	return 0
}

// addExtreme is the part of add that min and max need, for a value that occurs a number of times.
func (m *measure) addExtreme(t *tally, cell []byte, times int64) int {
	if m.keepsAll {
		if t.bag == nil {
			t.bag = newBag(&m.t)
		}
		return put(t.bag, m.t.Kind, cell, times)
	}
	before := len(t.least) + len(t.greatest)
	if t.least == nil || compareCells(&m.t, cell, t.least) < 0 {
		t.least = bytes.Clone(cell)
	}
	if t.greatest == nil || compareCells(&m.t, cell, t.greatest) > 0 {
		t.greatest = bytes.Clone(cell)
	}
	return len(t.least) + len(t.greatest) - before
}

func countCell(n int64) []byte { return le.AppendUint64(nil, uint64(n)) }

// value returns the cell of a function of a tally.
func (m *measure) value(f Function, t *tally) ([]byte, error) {
	switch {
	case f == Count:
		return countCell(t.count), nil
	case t.count == 0:
		return nil, nil
	case f == Sum:
		return t.sum.cell(m.sumKind)
	case f == Avg:
		return doubleCell(t.sum.mean(m.t, t.count)), nil
	case f == Min && m.keepsAll:
		least, _ := t.bag.Min()
		return least.cell, nil
	case m.keepsAll:
		greatest, _ := t.bag.Max()
		return greatest.cell, nil
	case f == Min:
		return t.least, nil
	}
	return t.greatest, nil
}
