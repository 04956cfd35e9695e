package messages

import "github.com/leatdb/leat/messages/framing"

// Operand is [Type.Cell] for a value that cells are compared with. A time may lie between two of
// the type's values. The cell is then the earlier of them, and between is true. For a DATE, a time
// is what its own clock shows.
//
// Engine only.
func (t Type) Operand(v any) (cell []byte, between bool, err error) {
	b := Builder{comparing: true}
	if cell, err = b.onlyCell(&t, v); err != nil {
		return nil, false, err
	}
	if b.rounded && !t.Kind.isTime() {
		return nil, false, t.cannotHold("the value exactly: a time in it is finer than its unit")
	}
	return cell, b.rounded, nil
}

// CheckKey refuses a value of a key that is being looked for, if it is a time finer than the type's
// unit. Rounded, it would find the rows of another time. Left as it is, it would never find a row,
// not even one that was written with it. It leaves all other faults to [Type.Cell].
//
// Engine only.
func (t Type) CheckKey(v any) error {
	if !t.Kind.isTime() || t.Kind == KindDate {
		return nil
	}
	if cell, between, _ := t.Operand(v); between {
		return ErrInvalid.Errorf("the time is finer than a %s, so no row has it as its key: round it down to %s",
			t, t.Format(cell))
	}
	return nil
}

// onlyCell makes a new builder convert one value.
func (b *Builder) onlyCell(t *Type, v any) ([]byte, error) {
	if err := t.validate(0); err != nil {
		return nil, err
	}
	b.limits = Limits{Row: maxBatchBytes, Commit: maxBatchBytes}
	b.offsets, b.data = []uint32{0}, make([]byte, 0, 24)
	if err := b.putAny(t, v); err != nil {
		return nil, err
	}
	cell, _ := framing.Next(b.data)
	return cell, nil
}
