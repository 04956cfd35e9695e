package live

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

var le = binary.LittleEndian

// split puts a row's first len(cells) cells into cells.
func split(row []byte, cells [][]byte) {
	for i := range cells {
		cells[i], row = codec.NextCell(row)
	}
}

func cellAt(row []byte, column int) []byte {
	cell, rest := codec.NextCell(row)
	for range column {
		cell, rest = codec.NextCell(rest)
	}
	return cell
}

// positions finds columns by name.
func positions(schema *messages.Schema, names ...string) ([]int, error) {
	found := make([]int, len(names))
	for i, name := range names {
		found[i] = schema.Index(name)
		if found[i] < 0 {
			return nil, messages.ErrInvalid.Errorf("there is no column %q", name)
		}
	}
	return found, nil
}

func isFloat(t messages.Type) bool {
	return t.Kind == messages.KindFloat || t.Kind == messages.KindDouble
}

// hasSpellings reports whether values of a type may be equal though their cells differ.
func hasSpellings(t messages.Type) bool {
	return isFloat(t) || t.Kind == messages.KindInterval ||
		slices.ContainsFunc(t.Fields, func(f messages.Field) bool { return hasSpellings(f.Type) })
}

func float(cell []byte) float64 {
	if len(cell) == 4 {
		return float64(math.Float32frombits(le.Uint32(cell)))
	}
	return math.Float64frombits(le.Uint64(cell))
}

// unify rewrites framed cells so that values which SQL groups together have the same bytes: -0 and 0, every NaN,
// a month and 30 days. fields has the cells' types, and repeats for the elements of a list or a map.
func unify(framed []byte, fields []messages.Field) {
	for i := 0; len(framed) > 0; i++ {
		var cell []byte
		cell, framed = codec.NextCell(framed)
		t := &fields[i%len(fields)].Type
		switch {
		case cell == nil:
		case len(t.Fields) > 0:
			unify(cell, t.Fields)
		case t.Kind == messages.KindInterval:
			codec.UnifyIntervals(t, cell)
		case !isFloat(*t):
		case float(cell) == 0:
			clear(cell)
		case math.IsNaN(float(cell)):
			copy(cell, "\xff\xff\xff\xff\xff\xff\xff\xff")
		}
	}
}
