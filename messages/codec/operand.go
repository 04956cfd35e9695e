package codec

import "github.com/leatdb/leat/messages/fault"

// Operand is [Type.Cell] for a value that cells are compared with. A time may lie between two of
// the type's values. The cell is then the earlier of them, and between is true. For a DATE, a time
// is what its own clock shows.
func Operand(t Type, v any) (cell []byte, between bool, err error) {
	w := Writer{comparing: true}
	if cell, err = w.onlyCell(&t, v); err != nil {
		return nil, false, err
	}
	if w.rounded && !IsTime(t.Kind) {
		return nil, false, t.cannotHold("the value exactly: a time in it is finer than its unit")
	}
	return cell, w.rounded, nil
}

// CheckKey refuses a time that is being looked up as a key, if it is finer than the type's unit. Rounding
// it would find the rows of another time. Not rounding it would find no row, not even one that was
// written with that very time. It leaves all other faults to [Type.Cell].
func CheckKey(t Type, v any) error {
	if !IsTime(t.Kind) || t.Kind == KindDate {
		return nil
	}
	if cell, between, _ := Operand(t, v); between {
		return fault.ErrInvalid.Errorf("the time is finer than a %s, so no row has it as its key: round it down to %s",
			t, t.Format(cell))
	}
	return nil
}

// onlyCell converts one value with a writer that has not been used.
func (w *Writer) onlyCell(t *Type, v any) ([]byte, error) {
	if err := Validate(*t); err != nil {
		return nil, err
	}
	w.RowLimit, w.TotalLimit = MaxBytes, MaxBytes
	w.Data = make([]byte, 0, 24)
	if err := w.PutAny(t, v); err != nil {
		return nil, err
	}
	cell, _ := NextCell(w.Data)
	return cell, nil
}
