package codec

import (
	"bytes"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"

	"github.com/leatdb/leat/messages/fault"
)

// ArrowPut appends the value at an index of one array, as one type holds it. It is chosen
// once for each array, which keeps every decision about types out of the loop over rows.
type ArrowPut func(i int) error

// ArrowNull is the [ArrowPut] of a column that is NULL in every row.
func (w *Writer) ArrowNull(int) error {
	w.PutNull()
	return nil
}

// ArrowPut returns the function that appends an array's values as cells of a type.
func (w *Writer) ArrowPut(t *Type, values arrow.Array) ArrowPut {
	put := w.arrowValues(t, values)
	if len(values.NullBitmapBytes()) == 0 || values.NullN() == 0 {
		return put
	}
	return func(i int) error {
		if values.IsNull(i) {
			return w.ArrowNull(i)
		}
		return put(i)
	}
}

// arrowValues is [Writer.ArrowPut] for the values that the array's own bitmap does not mark as NULL.
func (w *Writer) arrowValues(t *Type, values arrow.Array) ArrowPut {
	switch a := values.(type) {
	case *array.Null:
		return w.ArrowNull
	case *array.Dictionary:
		put := w.ArrowPut(t, a.Dictionary())
		return func(i int) error { return put(a.GetValueIndex(i)) }
	case *array.RunEndEncoded:
		put := w.ArrowPut(t, a.Values())
		return func(i int) error { return put(a.GetPhysicalIndex(i)) }
	case array.ExtensionArray:
		if kind, ok := extensionKinds[a.ExtensionType().ExtensionName()]; ok && kind != t.Kind {
			return w.arrowConverted(t, a)
		}
		if flags, ok := a.(*extensions.Bool8Array); ok {
			return func(i int) error { return w.putBool(t, flags.Value(i)) }
		}
		return w.arrowValues(t, a.Storage())
	case interface{ Value(int) string }:
		return func(i int) error {
			text := a.Value(i)
			if t.Kind != KindText || len(text) >= 127 || !utf8.ValidString(text) {
				return w.PutString(t, text)
			}
			w.Data = append(append(w.Data, byte(len(text)+1)), text...)
			return nil
		}
	case interface{ Value(int) []byte }:
		return func(i int) error { return w.putBytes(t, a.Value(i)) }
	}
	if t.Kind != KindJSON {
		if put := w.arrowScalars(t, values); put != nil {
			return put
		}
		if put := w.arrowNested(t, values); put != nil {
			return put
		}
	}
	return w.arrowConverted(t, values)
}

// arrowConverted takes each value as the array's own type, and converts that cell.
func (w *Writer) arrowConverted(t *Type, values arrow.Array) ArrowPut {
	own, err := TypeOfArrow(values.DataType())
	if err != nil {
		return func(int) error { return err }
	}
	put := w.arrowValues(&own, values)
	return func(i int) error {
		start := len(w.Data)
		if err := put(i); err != nil {
			return err
		}
		cell, _ := NextCell(bytes.Clone(w.Data[start:]))
		w.Data = w.Data[:start]
		return w.PutCell(t, &own, cell)
	}
}

// arrowNested returns nil unless the array and the type nest in the same way.
func (w *Writer) arrowNested(t *Type, values arrow.Array) ArrowPut {
	switch a := values.(type) {
	case *array.Map:
		if t.Kind == KindMap {
			entries := a.ListValues().(*array.Struct)
			putKey := w.ArrowPut(t.part(0), entries.Field(0))
			putValue := w.ArrowPut(t.part(1), entries.Field(1))
			return w.arrowElements(t, a, putKey, putValue)
		}
	case array.ListLike:
		if t.Kind == KindList {
			return w.arrowElements(t, a, w.ArrowPut(t.part(0), a.ListValues()))
		}
	case *array.Struct:
		if t.Kind == KindStruct {
			return w.arrowFields(t, a)
		}
	}
	return nil
}

func (w *Writer) arrowElements(t *Type, lists array.ListLike, puts ...ArrowPut) ArrowPut {
	return func(i int) error {
		from, to := lists.ValueOffsets(i)
		if from < 0 || to < from || to > int64(lists.ListValues().Len()) {
			return fault.ErrInvalid.Errorf("the Arrow array is malformed: a list runs from %d to %d", from, to)
		}
		return w.putParts(t, int(to-from)*len(puts), func(n int, _ *Type) error {
			return puts[n%len(puts)](int(from) + n/len(puts))
		})
	}
}

func (w *Writer) arrowFields(t *Type, structs *array.Struct) ArrowPut {
	puts := make([]ArrowPut, len(t.Fields))
	for source, f := range structs.DataType().(*arrow.StructType).Fields() {
		i := t.field(f.Name, source)
		if i < 0 {
			return func(int) error { return errUnknownField(f.Name) }
		}
		if puts[i] != nil {
			return func(int) error { return t.inPart(ErrTwice(), i) }
		}
		puts[i] = w.ArrowPut(t.part(i), structs.Field(source))
	}
	for i := range puts {
		if puts[i] == nil {
			puts[i] = w.ArrowNull
		}
	}
	return func(i int) error {
		return w.putParts(t, len(puts), func(field int, _ *Type) error { return puts[field](i) })
	}
}
