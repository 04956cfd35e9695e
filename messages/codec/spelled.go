package codec

import "slices"

// Parquet has no type that holds every INTERVAL or, for most of its readers, every HUGEINT. Files have
// such values as their text, which is exact and which DuckDB casts back.

// IntervalsKey names the metadata in which an exported Parquet file lists, in JSON, the paths of the
// leaves of text that are intervals.
const IntervalsKey = "leat.intervals"

// Spelled returns a type with TEXT in place of some kinds, at any depth.
func Spelled(t Type, kinds ...Kind) Type {
	if slices.Contains(kinds, t.Kind) {
		return Type{Kind: KindText}
	}
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = Spelled(t.Fields[i].Type, kinds...)
	}
	return t
}

// Spell returns a cell of one type as a cell of another, which [Spelled] gave for the first.
func Spell(to, from *Type, cell []byte) []byte {
	switch {
	case cell == nil, to.Kind == from.Kind && len(from.Fields) == 0:
		return cell
	case to.Kind != from.Kind:
		return from.appendText(nil, cell)
	}
	spelled := make([]byte, 0, len(cell))
	for i, part := range splitCells(cell) {
		spelled = AppendCell(spelled, Spell(to.part(i), from.part(i), part))
	}
	return spelled
}

// AppendSpelling appends the text of a HUGEINT or INTERVAL cell.
func AppendSpelling(kind Kind, dst, cell []byte) []byte {
	t := Type{Kind: kind}
	return t.appendText(dst, cell)
}

// AppendSpelledCell undoes [AppendSpelling], whose text it must be given.
func AppendSpelledCell(kind Kind, dst, text []byte) []byte {
	if kind == KindInterval {
		v, _ := parseInterval(asString(text))
		return v.appendCell(dst)
	}
	n, _, _ := parseNumber(asString(text))
	n, _ = n.rescaled(0)
	return appendInt128(dst, n.unscaled)
}
