package messages

import (
	"slices"

	"github.com/google/uuid"

	"github.com/leatdb/leat/messages/framing"
)

// AppendTo adds the batch's rows to a builder, matching columns by name and
// converting each value exactly. An empty builder with the same schema shares the
// batch's memory.
func (b *Batch) AppendTo(to *Builder) error {
	switch {
	case b.Len() == 0:
		return nil
	case b.schema.Equal(to.schema) && to.hasRoomFor(b):
		to.adopt(b)
		return nil
	}
	sources, mismatch := to.schema.match(b.schema.labels().names)
	if mismatch != nil {
		return to.refuseNamed(mismatch)
	}
	to.Grow(b.Len(), len(b.Bytes())+b.Len()*(len(sources)-b.schema.Len()))
	cells := make([][]byte, b.schema.Len())
	for row := range b.Len() {
		b.Cells(row, cells)
		for i, source := range sources {
			if source < 0 {
				to.putNull()
				continue
			}
			column, start := &to.schema.columns[i], len(to.data)
			err := to.putCell(&column.Type, &b.schema.columns[source].Type, cells[source])
			if err = to.endCell(column, start, err); err != nil {
				return to.refuse(i, err)
			}
		}
		if err := to.endRow(); err != nil {
			return err
		}
	}
	return nil
}

func (b *Builder) hasRoomFor(rows *Batch) bool {
	size := int64(len(rows.Bytes()))
	if int64(b.Size())+size > b.limits.Commit {
		return false
	}
	if size > b.limits.Row {
		for i := range rows.Len() {
			if int64(len(rows.row(i))) > b.limits.Row {
				return false
			}
		}
	}
	return true
}

// adopt adds rows that have the builder's schema. Shared slices have no spare
// capacity, so a later append copies them and never writes into the batch.
func (b *Builder) adopt(rows *Batch) {
	if b.Len() > 0 {
		b.data, b.offsets = append(b.data, rows.Bytes()...), appendOffsets(b.offsets, rows)
		return
	}
	b.data, b.offsets, b.adopted = slices.Clip(rows.Bytes()), slices.Clip(rows.offsets), true
	if first := rows.offsets[0]; first != 0 {
		b.offsets = make([]uint32, len(rows.offsets))
		for i, offset := range rows.offsets {
			b.offsets[i] = offset - first
		}
	}
}

// putCell appends a valid cell of another type.
func (b *Builder) putCell(t, from *Type, cell []byte) error {
	switch kind := from.Kind; {
	case cell == nil:
		b.putNull()
		return nil
	case kind == t.Kind && from.Fields == nil && from.Precision == t.Precision && from.Scale == t.Scale && from.Size == t.Size:
		return b.putRaw(cell)
	case kind == KindText:
		return b.putString(t, viewString(cell))
	case kind == KindBlob, kind == KindBytes:
		return b.putBytes(t, cell)
	case kind == KindJSON:
		return b.putJSONText(t, cell)
	case t.Kind == KindJSON:
		return b.putChecked(t, from.appendJSON(nil, cell))
	case kind == KindBoolean:
		return b.putBool(t, cell[0] == 1)
	case kind == KindInteger, kind == KindBigInt:
		return b.putInt(t, signed(cell))
	case kind.isExact():
		return b.putNumber(t, from.number(cell))
	case kind.isFloat():
		return b.putFloat(t, float(cell), 8*len(cell))
	case kind == KindUUID:
		return b.putUUID(t, uuid.UUID(cell))
	case kind.isTime():
		return b.putTime(t, zonedTime{instant: kind.instant(signed(cell))})
	}
	return b.putNestedCell(t, from, cell)
}

func (b *Builder) putNestedCell(t, from *Type, cell []byte) error {
	if t.Kind == from.Kind && t.Kind != KindStruct {
		return b.putParts(t, countCells(cell), func(i int, part *Type) error {
			var next []byte
			next, cell = framing.Next(cell)
			return b.putCell(part, from.part(i), next)
		})
	}
	parts := splitCells(cell)
	put := func(i int, part *Type) error { return b.putCell(part, from.part(i), parts[i]) }
	switch {
	case t.Kind == KindStruct && from.Kind == KindStruct:
		return b.putFields(t, len(parts), func(i int) string { return from.Fields[i].Name }, put)
	case t.Kind == KindStruct && from.Kind == KindMap && from.part(0).Kind == KindText:
		return b.putFields(t, len(parts)/2, func(i int) string { return viewString(parts[2*i]) },
			func(i int, part *Type) error { return put(2*i+1, part) })
	case t.Kind == KindMap && from.Kind == KindStruct:
		return b.putParts(t, 2*len(parts), func(i int, part *Type) error {
			if i%2 == 0 {
				return b.putLiteral(part, from.Fields[i/2].Name)
			}
			return put(i/2, part)
		})
	}
	return t.cannotHold("a " + from.Kind.String())
}

func splitCells(framed []byte) [][]byte {
	cells := make([][]byte, countCells(framed))
	for i := range cells {
		cells[i], framed = framing.Next(framed)
	}
	return cells
}
