package messages

import (
	"reflect"
	"time"
	"unsafe"

	"github.com/leatdb/leat/messages/framing"
)

// Decode returns a batch's rows as Go values, and refuses one that T cannot hold exactly.
//
// T is a [Row], a struct or a pointer to one. Each field needs a column of its name,
// and other columns are ignored. NULL needs a field that can show it (a pointer, slice,
// map, any or sql.Null), or one that is tagged null, which then has its zero value. The
// strings of one call may share an allocation. For a batch of one column T may instead
// be any type that [Batch.Scan] fills.
func Decode[T any](b *Batch) ([]T, error) {
	if b == nil {
		return nil, nil
	}
	rows := make([]T, b.Len())
	if err := decode(b, unsafe.SliceData(rows), reflect.TypeFor[T]().Size()); err != nil {
		return nil, err
	}
	return rows, nil
}

// DecodeInto is [Decode] into a field of each of some structs, of which there is one for each
// row. field is the address of that in the first, and it must hold the zero value in all.
//
// Engine only.
func DecodeInto[T, S any](b *Batch, structs []S, field *T) error {
	if len(structs) == 0 && b.Len() == 0 {
		return nil
	}
	size, offset := reflect.TypeFor[S]().Size(), uintptr(unsafe.Pointer(field))-uintptr(unsafe.Pointer(unsafe.SliceData(structs)))
	if len(structs) != b.Len() || offset > size || offset+reflect.TypeFor[T]().Size() > size {
		return ErrInvalid.Errorf("there are %d structs for %d rows, or the field is not in the first", len(structs), b.Len())
	}
	return decode(b, field, size)
}

// decode fills values of T that lie a stride apart.
func decode[T any](b *Batch, first *T, stride uintptr) error {
	rt := reflect.TypeFor[T]()
	if last := b.schema.decoder.Load(); last != nil && last.row == rt {
		return last.decode(b, unsafe.Pointer(first), stride)
	}
	at := func(i int) unsafe.Pointer { return unsafe.Add(unsafe.Pointer(first), uintptr(i)*stride) }
	switch {
	case isDynamicRow(rt):
		for i := range b.Len() {
			*(*Row)(at(i)) = b.Row(i)
		}
	case isRecord(pointee(rt)):
		plan, err := b.schema.decoderFor(rt)
		if err != nil {
			return err
		}
		b.schema.decoder.Store(plan)
		return plan.decode(b, unsafe.Pointer(first), stride)
	case b.schema.Len() != 1:
		return ErrInvalid.Errorf("a Go %s holds one column, and there are %d: use a struct or Row", rt, b.schema.Len())
	default:
		for i := range b.Len() {
			if err := b.Scan(i, (*T)(at(i))); err != nil {
				return err
			}
		}
	}
	return nil
}

// Scan copies row i into dest, which has a pointer for each column. As in database/sql,
// NULL needs a destination that can show it: a pointer, slice, map, any or sql.Null.
// A value that its destination cannot hold exactly is refused.
func (b *Batch) Scan(i int, dest ...any) error {
	if i < 0 || i >= b.Len() {
		return ErrInvalid.Errorf("there is no row at index %d in a batch of %d", i, b.Len())
	}
	if len(dest) != b.schema.Len() {
		return ErrInvalid.Errorf("there are %d destinations for %d columns", len(dest), b.schema.Len())
	}
	rest := b.row(i)
	for column, to := range dest {
		var cell []byte
		cell, rest = framing.Next(rest)
		if err := b.schema.columns[column].Type.scan(cell, to); err != nil {
			return locate(err, i+1, b.schema.columns[column].Name)
		}
	}
	return nil
}

func (t *Type) scan(cell []byte, dest any) error {
	pointer := reflect.ValueOf(dest)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return ErrInvalid.Errorf("the destination must be a pointer that is not nil, and is a %T", dest)
	}
	v := pointer.Elem()
	if custom, ok := dest.(scanner); ok && v.Type() != uuidType && (v.Kind() != reflect.Struct || isRecord(v.Type())) {
		return t.callScanner(cell, custom)
	}
	return t.set(cell, v)
}

type structDecoder struct {
	structPlan
	// shareText is set if strings are cut from the batch's bytes. That keeps them
	// all alive, so it is not done if the batch also has values of unbounded size.
	shareText bool
}

type decoderKey struct{ reflect.Type }

func (s *Schema) decoderFor(rt reflect.Type) (*structDecoder, error) {
	if cached, ok := s.plans.Load(decoderKey{rt}); ok {
		return cached.(*structDecoder), nil
	}
	fields, err := recordOf(rt)
	if err != nil {
		return nil, err
	}
	d := &structDecoder{structPlan: newStructPlan(rt, s)}
	for n := range fields {
		f := &fields[n]
		i := s.find(f.name)
		if i < 0 {
			return nil, locate(ErrInvalid.Errorf("there is no such column for field %s", f.goName), 0, f.name)
		}
		d.steps[i] = newStep(&s.columns[i], f)
		if d.steps[i].pointer || d.steps[i].access == otherString {
			d.steps[i].access = reflected
		}
		d.shareText = d.shareText || d.steps[i].access == textString
	}
	for i, step := range d.steps {
		d.shareText = d.shareText && (step.access == textString || s.columns[i].Type.Width() > 0)
	}
	s.plans.Store(decoderKey{rt}, d)
	return d, nil
}

func (d *structDecoder) decode(b *Batch, first unsafe.Pointer, stride uintptr) error {
	rest, shared := b.Bytes(), ""
	if d.shareText {
		shared = b.text()
	}
	var nulls []*step // of one row, that need a check
	for row := range b.Len() {
		record := unsafe.Add(first, uintptr(row)*stride)
		if d.pointer {
			made := reflect.New(d.record).UnsafePointer()
			*(*unsafe.Pointer)(record), record = made, made
		}
		for i := range d.steps {
			s := &d.steps[i]
			var cell []byte
			if end := int(rest[0]); 0 < end && end < 0x80 { // what Next would do, without a call
				cell, rest = rest[1:end], rest[end:]
			} else if cell, rest = framing.Next(rest); cell == nil {
				if s.checkNull {
					nulls = append(nulls, s)
				}
				continue
			}
			switch at := unsafe.Add(record, s.offset); s.access {
			case absent:
			case copy8:
				*(*byte)(at) = cell[0]
			case copy32:
				*(*uint32)(at) = le.Uint32(cell)
			case copy64:
				*(*uint64)(at) = le.Uint64(cell)
			case copy128:
				*(*[16]byte)(at) = [16]byte(cell)
			case textString:
				if end := len(shared) - len(rest); d.shareText {
					*(*string)(at) = shared[end-len(cell) : end]
				} else {
					*(*string)(at) = string(cell)
				}
			case goTime:
				*(*time.Time)(at) = s.column.Type.Kind.instant(signed(cell)).time()
			default:
				if s.column.Type.isNullFor(cell, s.field.goType) {
					nulls = append(nulls, s)
				} else if err := s.column.Type.set(cell, s.field.reach(d.value(record))); err != nil {
					return locate(err, row+1, s.column.Name)
				}
			}
		}
		for ; len(nulls) > 0; nulls = nulls[1:] {
			s := nulls[0]
			if err := s.column.Type.setNullField(s.field, d.value(record)); err != nil {
				return locate(err, row+1, s.column.Name)
			}
		}
	}
	return nil
}

func (d *structDecoder) value(record unsafe.Pointer) reflect.Value {
	return reflect.NewAt(d.record, record).Elem()
}

// reach returns the field of a struct, after making any embedded struct on the way to it.
func (f *goField) reach(v reflect.Value) reflect.Value {
	for _, i := range f.index {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return v
}
