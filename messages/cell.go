package messages

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"
	"unsafe"

	"github.com/leatdb/leat/messages/framing"
)

// viewString returns bytes as a string with no copy. It must not outlive a change to them.
func viewString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// viewBytes returns a string as bytes with no copy. They must not be changed.
func viewBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func errNull() error { return ErrInvalid.Errorf("the column is NOT NULL and needs a value") }

func errNullKey() error { return ErrInvalid.Errorf("a map's key cannot be NULL") }

func errUTF8() error { return ErrInvalid.Errorf("the text is not valid UTF-8") }

// inside says in which part of a nested value err arose.
func inside(err error, format string, args ...any) error {
	placed := *ErrInvalid.Wrap(err)
	placed.Message = fmt.Sprintf(format, args...) + ": " + placed.Message
	return &placed
}

// inPart is inside for the i-th framed cell of a nested value.
func (t *Type) inPart(err error, i int) error {
	switch t.Kind {
	case KindStruct:
		return inside(err, "field %q", t.Fields[i].Name)
	case KindMap:
		return inside(err, "entry %d", i/2+1)
	}
	return inside(err, "element %d", i+1)
}

// part returns the type of the i-th framed cell of a nested value.
func (t *Type) part(i int) *Type { return &t.Fields[i%len(t.Fields)].Type }

// cellCheck is a quick way to pass most cells of the common types. If it is above 0, any cell of that width is good.
type cellCheck int

const (
	fullCheck cellCheck = 0
	textCheck cellCheck = -1
)

func checkFor(t Type) cellCheck {
	switch t.Kind {
	case KindInteger, KindBigInt, KindUBigInt, KindHugeInt, KindFloat, KindDouble, KindUUID, KindBytes:
		return cellCheck(t.Width())
	case KindText:
		return textCheck
	}
	return fullCheck
}

// isASCII is quicker than [utf8.Valid] on short text.
func isASCII(text []byte) bool {
	var bits uint64
	if n := len(text); n >= 8 {
		rest := text
		for ; len(rest) > 32; rest = rest[32:] {
			bits |= le.Uint64(rest) | le.Uint64(rest[8:]) | le.Uint64(rest[16:]) | le.Uint64(rest[24:])
		}
		for ; len(rest) > 8; rest = rest[8:] {
			bits |= le.Uint64(rest)
		}
		return (bits|le.Uint64(text[n-8:]))&0x8080808080808080 == 0
	}
	for _, c := range text {
		bits |= uint64(c)
	}
	return bits < utf8.RuneSelf
}

// check refuses a cell that the column does not allow.
func (c *Column) check(cell []byte) error {
	switch {
	case cell != nil:
		return c.Type.check(cell)
	case c.NotNull:
		return errNull()
	}
	return nil
}

func (t *Type) check(cell []byte) error {
	if width := t.Width(); width != 0 && len(cell) != width {
		return ErrInvalid.Errorf("%s takes %d bytes, not %d", t, width, len(cell))
	}
	switch t.Kind {
	case KindBoolean:
		if cell[0] > 1 {
			return ErrInvalid.Errorf("a BOOLEAN is 0 or 1, not %d", cell[0])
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
	case KindJSON:
		return checkJSON(cell)
	case KindList, KindStruct, KindMap:
		return t.checkParts(cell)
	}
	return nil
}

func (t *Type) checkParts(cell []byte) error {
	n := 0
	for rest := cell; len(rest) > 0; n++ {
		part, after, ok := framing.Cut(rest)
		if !ok || (t.Kind == KindStruct && n == len(t.Fields)) {
			return ErrInvalid.Errorf("the encoded %s is malformed", t.Kind)
		}
		if part != nil {
			if err := t.part(n).check(part); err != nil {
				return t.inPart(err, n)
			}
		}
		rest = after
	}
	if n%len(t.Fields) != 0 || (t.Kind == KindStruct && n == 0) {
		return ErrInvalid.Errorf("the encoded %s is cut short", t.Kind)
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
		key, rest := framing.Next(cell)
		if key == nil {
			return errNullKey()
		}
		keys = append(keys, key)
		_, cell = framing.Next(rest)
	}
	keyType := t.part(0)
	slices.SortFunc(keys, keyType.Compare)
	for i := 1; i < len(keys); i++ {
		if keyType.Compare(keys[i-1], keys[i]) == 0 {
			return ErrInvalid.Errorf("the map has the key %.60q twice", keyType.Format(keys[i]))
		}
	}
	return nil
}

func countCells(framed []byte) (n int) {
	for ; len(framed) > 0; n++ {
		_, framed = framing.Next(framed)
	}
	return n
}

// Compare orders two cells that are not NULL, as DuckDB does: NaN is greatest and
// equal to itself, -0 equals 0, and inside a nested value NULL comes last.
func (t Type) Compare(a, b []byte) int {
	switch t.Kind {
	case KindInteger, KindBigInt, KindDate, KindTimestamp, KindTimestampTZ, KindTimestampNS:
		return cmp.Compare(signed(a), signed(b))
	case KindUBigInt:
		return cmp.Compare(le.Uint64(a), le.Uint64(b))
	case KindHugeInt, KindDecimal:
		return cmp.Or(cmp.Compare(signed(a[8:]), signed(b[8:])), cmp.Compare(le.Uint64(a), le.Uint64(b)))
	case KindFloat, KindDouble:
		x, y := float(a), float(b)
		if math.IsNaN(x) || math.IsNaN(y) {
			return -cmp.Compare(x, y) // package cmp puts NaN first
		}
		return cmp.Compare(x, y)
	case KindList, KindStruct, KindMap:
		for i := 0; len(a) > 0 && len(b) > 0; i++ {
			var x, y []byte
			x, a = framing.Next(a)
			y, b = framing.Next(b)
			switch {
			case x == nil && y == nil:
			case x == nil:
				return 1
			case y == nil:
				return -1
			default:
				if order := t.part(i).Compare(x, y); order != 0 {
					return order
				}
			}
		}
		return cmp.Compare(len(a), len(b))
	}
	return bytes.Compare(a, b)
}
