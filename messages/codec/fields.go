package codec

import (
	"slices"

	"github.com/leatdb/leat/messages/fault"
)

// ErrTwice returns the refusal of a column or a field that is given two values.
func ErrTwice() error { return fault.ErrInvalid.Errorf("it is given twice (names match in any case)") }

// field returns the position of a struct's field, or -1. It looks first at the likely one.
func (t *Type) field(name string, likely int) int {
	if likely < len(t.Fields) && t.Fields[likely].Name == name {
		return likely
	}
	return slices.IndexFunc(t.Fields, func(f Field) bool { return SameName(f.Name, name) })
}

func errUnknownField(name string) error {
	return fault.ErrInvalid.Errorf("the struct has no field %.255q", name)
}

// putFields appends a struct from n named values. put appends the value at a
// position among them. A field that is left out is NULL.
func (w *Writer) putFields(t *Type, n int, name func(int) string, put func(int, *Type) error) error {
	sources := make([]int, len(t.Fields)) // counted from 1
	for source := range n {
		i := t.field(name(source), source)
		if i < 0 {
			return errUnknownField(name(source))
		}
		if sources[i] != 0 {
			return t.inPart(ErrTwice(), i)
		}
		sources[i] = source + 1
	}
	return w.putParts(t, len(sources), func(i int, part *Type) error {
		if sources[i] == 0 {
			w.PutNull()
			return nil
		}
		return put(sources[i]-1, part)
	})
}
