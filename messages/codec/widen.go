package codec

import (
	"math"
	"slices"

	"github.com/leatdb/leat/messages/fault"
)

// CheckWidening returns nil if a column of one type may become one of another, which then holds all its values.
func CheckWidening(to, from Type) error {
	refuse := func(reason string) error {
		return fault.ErrInvalid.Errorf("%s cannot become %s: %s", from, to, reason)
	}
	switch {
	case to.Equal(from), from.Kind == KindFloat && to.Kind == KindDouble:
	case from.Kind.isInteger() && to.Kind.isInteger():
		if to.Width() <= from.Width() || to.Kind == KindUBigInt {
			return refuse("it would not hold every value")
		}
	case from.Kind == KindDecimal && to.Kind == KindDecimal:
		if to.Scale < from.Scale || to.Precision-to.Scale < from.Precision-from.Scale {
			return refuse("a decimal can lose no digits, before its point or after it")
		}
	case from.Kind == KindStruct && to.Kind == KindStruct:
		return checkFieldsWidening(to, from)
	case from.Kind == to.Kind && len(from.Fields) > 0 && len(from.Fields) == len(to.Fields):
		for i, part := range from.Fields {
			if err := CheckWidening(to.Fields[i].Type, part.Type); err != nil {
				return err
			}
		}
	default:
		return refuse("a type can only widen, as an integer, a decimal, a FLOAT or a struct can")
	}
	return nil
}

func (k Kind) isInteger() bool { return k.isExact() && k != KindDecimal }

func checkFieldsWidening(to, from Type) error {
	previous := -1
	for _, field := range from.Fields {
		i := to.fieldNamed(field.Name)
		if i < previous || i < 0 {
			return fault.ErrInvalid.Errorf("%s cannot become %s: a struct keeps its fields, in their order", from, to)
		}
		if err := CheckWidening(to.Fields[i].Type, field.Type); err != nil {
			return fault.Inside(err, "field %q", field.Name)
		}
		previous = i
	}
	return nil
}

func (t *Type) fieldNamed(name string) int {
	return slices.IndexFunc(t.Fields, func(f Field) bool { return SameName(f.Name, name) })
}

// Recast returns a cell of one type as a cell of another, where either is a widening of the other. It reports false,
// and never rounds, if that type cannot hold the value. It may write the result over buffer.
func Recast(buffer []byte, to, from *Type, cell []byte) ([]byte, bool) {
	w := Writer{Data: buffer[:0]}
	if !w.putRecast(to, from, cell) {
		return nil, false
	}
	recast, _ := NextCell(w.Data)
	return recast, true
}

func (w *Writer) putRecast(to, from *Type, cell []byte) bool {
	switch {
	case cell == nil:
		w.PutNull()
	case from.Kind.isExact():
		return w.putExact(to, from.number(cell))
	case to.Kind == KindDouble:
		w.Put64(math.Float64bits(float(cell)))
	case to.Kind == KindFloat:
		f := float(cell)
		w.Put32(math.Float32bits(float32(f)))
		return float64(float32(f)) == f || math.IsNaN(f)
	case len(from.Fields) > 0:
		return w.putRecastParts(to, from, splitCells(cell))
	default:
		w.Data = AppendCell(w.Data, cell)
	}
	return true
}

func (w *Writer) putRecastParts(to, from *Type, parts [][]byte) bool {
	inner, fits := Writer{Data: []byte{}}, true
	if from.Kind != KindStruct {
		for i, part := range parts {
			fits = fits && inner.putRecast(to.part(i), from.part(i), part)
		}
		w.Data = AppendCell(w.Data, inner.Data)
		return fits
	}
	for i := range to.Fields {
		source := from.fieldNamed(to.Fields[i].Name)
		if source < 0 {
			inner.PutNull()
			continue
		}
		fits = fits && inner.putRecast(to.part(i), from.part(source), parts[source])
		parts[source] = nil
	}
	w.Data = AppendCell(w.Data, inner.Data)
	lost := slices.ContainsFunc(parts, func(part []byte) bool { return part != nil })
	return fits && !lost
}

// Canonical returns bytes for a cell that are the same however often its column is widened. earlier has the types
// that the column had before t, oldest first. The bytes are the cell in the first type that holds its value, and
// then the number of that type, unless that is 0. Indexes and producers' marks store hashes of them.
func Canonical(earlier []Type, t *Type, cell []byte) []byte {
	if len(earlier) == 0 || cell == nil {
		return cell
	}
	n := len(earlier)
	for i := range earlier {
		if narrow, fits := Recast(nil, &earlier[i], t, cell); fits {
			n, cell = i, narrow
			break
		}
	}
	if n == 0 {
		return cell
	}
	return le.AppendUint32(slices.Clip(cell), uint32(n))
}
