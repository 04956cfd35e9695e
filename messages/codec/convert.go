package codec

import "github.com/google/uuid"

// PutCell appends a valid cell of another type.
func (w *Writer) PutCell(t, from *Type, cell []byte) error {
	switch kind := from.Kind; {
	case cell == nil:
		w.PutNull()
		return nil
	case kind == t.Kind && from.Fields == nil && from.sameParameters(t):
		return w.putRaw(cell)
	case kind == KindText:
		return w.PutString(t, asString(cell))
	case kind == KindBlob, kind == KindBytes:
		return w.putBytes(t, cell)
	case kind == KindJSON:
		return w.putJSONText(t, cell)
	case t.Kind == KindJSON:
		return w.putChecked(t, AppendJSON(from, nil, cell))
	case kind == KindBoolean:
		return w.putBool(t, cell[0] == 1)
	case kind == KindInteger, kind == KindBigInt:
		return w.putInt(t, signed(cell))
	case kind.isExact():
		return w.putNumber(t, from.number(cell))
	case kind.isFloat():
		return w.putFloat(t, float(cell), 8*len(cell))
	case kind == KindUUID:
		return w.putUUID(t, uuid.UUID(cell))
	case kind == KindTime:
		return w.putTimeOfDay(t, timeOfDayOf(cell))
	case kind == KindInterval:
		return w.putInterval(t, intervalOf(cell))
	case IsTime(kind):
		return w.putTime(t, zonedTime{instant: kind.instant(signed(cell))})
	}
	return w.putNestedCell(t, from, cell)
}

func (w *Writer) putNestedCell(t, from *Type, cell []byte) error {
	if t.Kind == from.Kind && t.Kind != KindStruct {
		return w.putParts(t, countCells(cell), func(i int, part *Type) error {
			var next []byte
			next, cell = NextCell(cell)
			return w.PutCell(part, from.part(i), next)
		})
	}
	parts := splitCells(cell)
	put := func(i int, part *Type) error { return w.PutCell(part, from.part(i), parts[i]) }
	switch {
	case t.Kind == KindStruct && from.Kind == KindStruct:
		return w.putFields(t, len(parts), func(i int) string { return from.Fields[i].Name }, put)
	case t.Kind == KindStruct && from.Kind == KindMap && from.part(0).Kind == KindText:
		return w.putFields(t, len(parts)/2, func(i int) string { return asString(parts[2*i]) },
			func(i int, part *Type) error { return put(2*i+1, part) })
	case t.Kind == KindMap && from.Kind == KindStruct:
		return w.putParts(t, 2*len(parts), func(i int, part *Type) error {
			if i%2 == 0 {
				return w.putLiteral(part, from.Fields[i/2].Name)
			}
			return put(i/2, part)
		})
	}
	return t.cannotHold("a " + from.Kind.String())
}
