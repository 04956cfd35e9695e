package codec

import (
	"slices"
	"unicode/utf8"
	"unsafe"

	"github.com/leatdb/leat/messages/fault"
	"github.com/leatdb/leat/messages/jsonscan"
)

// asString returns bytes as a string with no copy. It must not outlive a change to them.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// asBytes returns a string as bytes with no copy. They must not be changed.
func asBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func errNullKey() error { return fault.ErrInvalid.Errorf("a map's key cannot be NULL") }

func errUTF8() error { return fault.ErrInvalid.Errorf("the text is not valid UTF-8") }

// inPart returns a copy of err that says it arose in the i-th framed cell of a nested value.
func (t *Type) inPart(err error, i int) error {
	switch t.Kind {
	case KindStruct:
		return fault.Inside(err, "field %q", t.Fields[i].Name)
	case KindMap:
		return fault.Inside(err, "entry %d", i/2+1)
	}
	return fault.Inside(err, "element %d", i+1)
}

// part returns the type of the i-th framed cell of a nested value.
func (t *Type) part(i int) *Type { return &t.Fields[i%len(t.Fields)].Type }

// Check refuses bytes that are not a cell of the type.
func Check(t *Type, cell []byte) error {
	if width := t.Width(); width != 0 && len(cell) != width {
		return fault.ErrInvalid.Errorf("%s takes %d bytes, not %d", t, width, len(cell))
	}
	switch t.Kind {
	case KindBoolean:
		if cell[0] > 1 {
			return fault.ErrInvalid.Errorf("a BOOLEAN is 0 or 1, not %d", cell[0])
		}
	case KindDecimal:
		if n := t.number(cell); !n.within(t.Precision) {
			return t.cannotHold(n.String())
		}
	case KindText:
		if !utf8.Valid(cell) {
			return errUTF8()
		}
	case KindDate, KindTimestamp, KindTimestampTZ, KindTimestampNS:
		if !t.Kind.holdsCount(signed(cell)) {
			return t.outOfRange(t.Kind.instant(signed(cell)))
		}
	case KindTime:
		if !isTimeOfDay(signed(cell)) {
			return t.cannotHold(string(appendClock(nil, signed(cell))))
		}
	case KindJSON:
		return jsonscan.Check(cell)
	case KindList, KindStruct, KindMap:
		return t.checkParts(cell)
	}
	return nil
}

func (t *Type) checkParts(cell []byte) error {
	n := 0
	for rest := cell; len(rest) > 0; n++ {
		part, after, ok := CutCell(rest)
		if !ok || (t.Kind == KindStruct && n == len(t.Fields)) {
			return fault.ErrInvalid.Errorf("the encoded %s is malformed", t.Kind)
		}
		if part != nil {
			if err := Check(t.part(n), part); err != nil {
				return t.inPart(err, n)
			}
		}
		rest = after
	}
	if n%len(t.Fields) != 0 || (t.Kind == KindStruct && n == 0) {
		return fault.ErrInvalid.Errorf("the encoded %s is cut short", t.Kind)
	}
	if t.Kind == KindMap {
		return t.checkKeys(cell)
	}
	return nil
}

// checkKeys refuses a map whose keys are not all present and distinct.
func (t *Type) checkKeys(cell []byte) error {
	keys := make([][]byte, 0, 16)
	for len(cell) > 0 {
		key, rest := NextCell(cell)
		if key == nil {
			return errNullKey()
		}
		keys = append(keys, key)
		_, cell = NextCell(rest)
	}
	keyType := t.part(0)
	slices.SortFunc(keys, keyType.Compare)
	for i := 1; i < len(keys); i++ {
		if keyType.Compare(keys[i-1], keys[i]) == 0 {
			return fault.ErrInvalid.Errorf("the map has the key %.60q twice", keyType.Format(keys[i]))
		}
	}
	return nil
}
