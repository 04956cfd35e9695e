package messages

import (
	"bytes"
	"iter"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"

	"github.com/leatdb/leat/messages/framing"
)

// Arrow returns a record batch as rows. A nullable column that it lacks is NULL.
// The batch is not retained: release it only after the rows have been appended.
func Arrow(batch arrow.RecordBatch) Rows { return arrowRows{batch} }

// ArrowReader returns a reader's record batches as the source of an [Ingest]. It does not release the reader.
func ArrowReader(reader array.RecordReader) iter.Seq2[Rows, error] {
	return func(yield func(Rows, error) bool) {
		for reader.Next() {
			if !yield(Arrow(reader.RecordBatch()), nil) {
				return
			}
		}
		if err := reader.Err(); err != nil {
			yield(nil, err)
		}
	}
}

type arrowRows struct{ batch arrow.RecordBatch }

// arrowPut appends the value at an index of one array, as one type holds it. Choosing
// it once for each array keeps every decision about types out of the loop over rows.
type arrowPut func(i int) error

func (rows arrowRows) AppendTo(b *Builder) (err error) {
	if rows.batch == nil {
		return ErrInvalid.Errorf("the Arrow record batch is nil")
	}
	column := -1
	defer func() {
		// arrow-go trusts the offsets and indexes of an array, which may come from a damaged file.
		if cause := recover(); cause != nil {
			err = b.refuse(column, errMalformedArrow(cause))
		}
	}()
	names := make([]string, rows.batch.NumCols())
	for i := range names {
		names[i] = rows.batch.ColumnName(i)
	}
	sources, mismatch := b.schema.match(names)
	if mismatch != nil {
		return b.refuseNamed(mismatch)
	}
	n, size := int(rows.batch.NumRows()), 0
	puts := make([]arrowPut, len(sources))
	for column = range puts {
		size += n
		if sources[column] < 0 {
			puts[column] = b.arrowNull
			continue
		}
		c, values := &b.schema.columns[column], rows.batch.Column(sources[column])
		puts[column] = b.arrowPut(&c.Type, values)
		if text, ok := values.(interface{ ValueBytes() []byte }); ok && c.Type.Width() == 0 && n > 0 {
			size += len(text.ValueBytes())
		} else {
			size += n * min(c.Type.Width(), 64)
		}
	}
	// Reserve nothing for rows so large that one of them must be refused.
	if size > 0 && int64(size/n) <= b.limits.Row {
		b.Grow(n, size)
	}
	for row := range n {
		for column = range puts {
			start := len(b.data)
			if err := b.endCell(&b.schema.columns[column], start, puts[column](row)); err != nil {
				return b.refuse(column, err)
			}
		}
		if err := b.endRow(); err != nil {
			return err
		}
	}
	return nil
}

func errMalformedArrow(cause any) error {
	return ErrInvalid.Errorf("the Arrow array is malformed or was released: %v", cause)
}

func (b *Builder) arrowNull(int) error {
	b.putNull()
	return nil
}

func (b *Builder) arrowPut(t *Type, values arrow.Array) arrowPut {
	put := b.arrowValues(t, values)
	if len(values.NullBitmapBytes()) == 0 || values.NullN() == 0 {
		return put
	}
	return func(i int) error {
		if values.IsNull(i) {
			return b.arrowNull(i)
		}
		return put(i)
	}
}

// arrowValues is arrowPut for the values that the array's own bitmap calls valid.
func (b *Builder) arrowValues(t *Type, values arrow.Array) arrowPut {
	switch a := values.(type) {
	case *array.Null:
		return b.arrowNull
	case *array.Dictionary:
		put := b.arrowPut(t, a.Dictionary())
		return func(i int) error { return put(a.GetValueIndex(i)) }
	case *array.RunEndEncoded:
		put := b.arrowPut(t, a.Values())
		return func(i int) error { return put(a.GetPhysicalIndex(i)) }
	case array.ExtensionArray:
		if kind, ok := extensionKinds[a.ExtensionType().ExtensionName()]; ok && kind != t.Kind {
			return b.arrowConverted(t, a)
		}
		if flags, ok := a.(*extensions.Bool8Array); ok {
			return func(i int) error { return b.putBool(t, flags.Value(i)) }
		}
		return b.arrowValues(t, a.Storage())
	case interface{ Value(int) string }:
		return func(i int) error {
			text := a.Value(i)
			if t.Kind != KindText || len(text) >= 127 || !utf8.ValidString(text) {
				return b.putString(t, text)
			}
			b.data = append(append(b.data, byte(len(text)+1)), text...)
			return nil
		}
	case interface{ Value(int) []byte }:
		return func(i int) error { return b.putBytes(t, a.Value(i)) }
	}
	if t.Kind != KindJSON {
		if put := b.arrowScalars(t, values); put != nil {
			return put
		}
		if put := b.arrowNested(t, values); put != nil {
			return put
		}
	}
	return b.arrowConverted(t, values)
}

// arrowConverted takes each value as the array's own type, and converts that cell.
func (b *Builder) arrowConverted(t *Type, values arrow.Array) arrowPut {
	own, err := typeOfArrow(values.DataType())
	if err == nil {
		err = own.validate(0)
	}
	if err != nil {
		return func(int) error { return err }
	}
	put := b.arrowValues(&own, values)
	return func(i int) error {
		start := len(b.data)
		if err := put(i); err != nil {
			return err
		}
		cell, _ := framing.Next(bytes.Clone(b.data[start:]))
		b.data = b.data[:start]
		return b.putCell(t, &own, cell)
	}
}

// arrowNested returns nil unless the array and the type nest in the same way.
func (b *Builder) arrowNested(t *Type, values arrow.Array) arrowPut {
	switch a := values.(type) {
	case *array.Map:
		if t.Kind == KindMap {
			entries := a.ListValues().(*array.Struct)
			return b.arrowElements(t, a, b.arrowPut(t.part(0), entries.Field(0)), b.arrowPut(t.part(1), entries.Field(1)))
		}
	case array.ListLike:
		if t.Kind == KindList {
			return b.arrowElements(t, a, b.arrowPut(t.part(0), a.ListValues()))
		}
	case *array.Struct:
		if t.Kind == KindStruct {
			return b.arrowFields(t, a)
		}
	}
	return nil
}

func (b *Builder) arrowElements(t *Type, lists array.ListLike, puts ...arrowPut) arrowPut {
	return func(i int) error {
		from, to := lists.ValueOffsets(i)
		if from < 0 || to < from || to > int64(lists.ListValues().Len()) {
			return ErrInvalid.Errorf("the Arrow array is malformed: a list runs from %d to %d", from, to)
		}
		return b.putParts(t, int(to-from)*len(puts), func(n int, _ *Type) error { return puts[n%len(puts)](int(from) + n/len(puts)) })
	}
}

func (b *Builder) arrowFields(t *Type, structs *array.Struct) arrowPut {
	puts := make([]arrowPut, len(t.Fields))
	for source, f := range structs.DataType().(*arrow.StructType).Fields() {
		i := t.field(f.Name, source)
		if i < 0 {
			return func(int) error { return errUnknownField(f.Name) }
		}
		if puts[i] != nil {
			return func(int) error { return t.inPart(errTwice(), i) }
		}
		puts[i] = b.arrowPut(t.part(i), structs.Field(source))
	}
	for i := range puts {
		if puts[i] == nil {
			puts[i] = b.arrowNull
		}
	}
	return func(i int) error {
		return b.putParts(t, len(puts), func(field int, _ *Type) error { return puts[field](i) })
	}
}
