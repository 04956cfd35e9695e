package rows

import "slices"

// AppendTo adds the batch's rows to a builder, matching columns by name and
// converting each value exactly. An empty builder with the same schema shares the
// batch's memory.
func (b *Batch) AppendTo(to *Builder) error {
	switch {
	case b.Len() == 0:
		return nil
	case b.schema.Equal(to.schema) && to.hasRoomFor(b) && to.takesAbsentOf(b):
		to.adopt(b)
		return nil
	}
	sources, mismatch := to.layout().Match(b.layout().Labels().Names)
	if mismatch != nil {
		return to.refuseNamed(mismatch)
	}
	to.Grow(b.Len(), len(b.Bytes())+b.Len()*(len(sources)-b.schema.Len()))
	cells := make([][]byte, b.schema.Len())
	for row := range b.Len() {
		b.Cells(row, cells)
		for i, source := range sources {
			if source < 0 {
				to.putAbsent(i)
				continue
			}
			if cells[source] == nil && IsAbsent(b, row, source) {
				if err := to.leaveOut(i); err != nil {
					return to.refuse(i, err)
				}
				continue
			}
			column := &to.layout().Columns[i]
			start := len(to.w.Data)
			err := to.w.PutCell(&column.Type, &b.layout().Columns[source].Type, cells[source])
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
	if int64(b.Size())+size > b.w.TotalLimit {
		return false
	}
	if size > b.w.RowLimit {
		for i := range rows.Len() {
			if int64(len(Encoded(rows, i))) > b.w.RowLimit {
				return false
			}
		}
	}
	return true
}

// adopt adds rows that have the builder's schema. Shared slices have no spare
// capacity, so a later append copies them and never writes into the batch.
func (b *Builder) adopt(rows *Batch) {
	if !b.ignoresAbsent {
		b.absent = appendBitmap(b.absent, bitmapWidth(b.schema.Len()), b.Len(), rows.absent)
	}
	if b.Len() > 0 {
		b.w.Data = append(b.w.Data, rows.Bytes()...)
		b.w.RowStart = len(b.w.Data)
		b.offsets = appendOffsets(b.offsets, rows)
		return
	}
	b.w.Data = slices.Clip(rows.Bytes())
	b.w.RowStart = len(b.w.Data)
	b.offsets = slices.Clip(rows.offsets)
	b.adopted = true
	if first := rows.offsets[0]; first != 0 {
		b.offsets = make([]uint32, len(rows.offsets))
		for i, offset := range rows.offsets {
			b.offsets[i] = offset - first
		}
	}
}
