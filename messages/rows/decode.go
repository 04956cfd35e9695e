package rows

import (
	"encoding/binary"
	"reflect"
	"time"
	"unsafe"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
	"github.com/leatdb/leat/messages/schema"
)

// Decode returns a batch's rows as Go values, and refuses one that T cannot hold exactly.
// Package messages says what T may be.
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

// DecodeInto is [Decode] into one field of a slice of structs, which has a struct for each row.
// field points to that field in the first struct. It must hold the zero value in every struct.
func DecodeInto[T, S any](b *Batch, structs []S, field *T) error {
	if len(structs) == 0 && b.Len() == 0 {
		return nil
	}
	size := reflect.TypeFor[S]().Size()
	offset := uintptr(unsafe.Pointer(field)) - uintptr(unsafe.Pointer(unsafe.SliceData(structs)))
	if len(structs) != b.Len() || offset > size || offset+reflect.TypeFor[T]().Size() > size {
		return fault.ErrInvalid.Errorf("there are %d structs for %d rows, or the field is not in the first",
			len(structs), b.Len())
	}
	return decode(b, field, size)
}

// decode fills values of T that lie a stride apart.
func decode[T any](b *Batch, first *T, stride uintptr) error {
	rt := reflect.TypeFor[T]()
	if last, ok := b.layout().LastDecoder.Load().(*structDecoder); ok && last.row == rt {
		return last.decode(b, unsafe.Pointer(first), stride)
	}
	at := func(i int) unsafe.Pointer { return unsafe.Add(unsafe.Pointer(first), uintptr(i)*stride) }
	switch {
	case codec.IsDynamicRow(rt):
		for i := range b.Len() {
			*(*codec.Row)(at(i)) = b.Row(i)
		}
	case codec.IsRecord(codec.Pointee(rt)):
		decoder, err := decoderFor(b.layout(), rt)
		if err != nil {
			return err
		}
		b.layout().LastDecoder.Store(decoder)
		return decoder.decode(b, unsafe.Pointer(first), stride)
	case b.schema.Len() != 1:
		return fault.ErrInvalid.Errorf("a Go %s holds one column, and there are %d: use a struct or Row",
			rt, b.schema.Len())
	default:
		for i := range b.Len() {
			if err := b.Scan(i, (*T)(at(i))); err != nil {
				return err
			}
		}
	}
	return nil
}

type structDecoder struct {
	structMapping
	// shareText is set if strings are cut from the batch's bytes. That keeps them
	// all alive, so it is not done if the batch also has values of unbounded size.
	shareText bool
}

type decoderKey struct{ reflect.Type }

func decoderFor(s *schema.Layout, rt reflect.Type) (*structDecoder, error) {
	if cached, ok := s.Cache.Load(decoderKey{rt}); ok {
		return cached.(*structDecoder), nil
	}
	fields, err := codec.RecordOf(rt)
	if err != nil {
		return nil, err
	}
	d := &structDecoder{structMapping: newStructMapping(rt, s)}
	for n := range fields {
		f := &fields[n]
		i := s.Find(f.Name)
		if i < 0 {
			err := fault.ErrInvalid.Errorf("there is no such column for field %s", f.GoName)
			return nil, fault.Locate(err, 0, f.Name)
		}
		d.steps[i] = newStep(&s.Columns[i], f)
		if d.steps[i].pointer || d.steps[i].access == otherString {
			d.steps[i].access = reflected
		}
		d.shareText = d.shareText || d.steps[i].access == textString
	}
	for i, step := range d.steps {
		d.shareText = d.shareText && (step.access == textString || s.Columns[i].Type.Width() > 0)
	}
	s.Cache.Store(decoderKey{rt}, d)
	return d, nil
}

func (d *structDecoder) decode(b *Batch, first unsafe.Pointer, stride uintptr) error {
	rest := b.Bytes()
	shared := ""
	if d.shareText {
		shared = b.text()
	}
	var nulls []*step // this row's NULLs whose fields may not be able to hold one
	for row := range b.Len() {
		record := unsafe.Add(first, uintptr(row)*stride)
		if d.pointer {
			made := reflect.New(d.record).UnsafePointer()
			*(*unsafe.Pointer)(record) = made
			record = made
		}
		for i := range d.steps {
			s := &d.steps[i]
			var cell []byte
			if end := int(rest[0]); 0 < end && end < 0x80 { // what NextCell would do, without a call
				cell, rest = rest[1:end], rest[end:]
			} else {
				cell, rest = codec.NextCell(rest)
				if cell == nil {
					if s.checkNull {
						nulls = append(nulls, s)
					}
					continue
				}
			}
			switch at := unsafe.Add(record, s.offset); s.access {
			case absent:
			case copy8:
				*(*byte)(at) = cell[0]
			case copy32:
				*(*uint32)(at) = binary.LittleEndian.Uint32(cell)
			case copy64:
				*(*uint64)(at) = binary.LittleEndian.Uint64(cell)
			case copy128:
				*(*[16]byte)(at) = [16]byte(cell)
			case textString:
				if end := len(shared) - len(rest); d.shareText {
					*(*string)(at) = shared[end-len(cell) : end]
				} else {
					*(*string)(at) = string(cell)
				}
			case goTime:
				*(*time.Time)(at) = codec.TimeOf(s.column.Type.Kind, cell)
			default:
				if codec.IsNullFor(&s.column.Type, cell, s.field.GoType) {
					nulls = append(nulls, s)
				} else if err := codec.Set(&s.column.Type, cell, s.field.Reach(d.value(record))); err != nil {
					return fault.Locate(err, row+1, s.column.Name)
				}
			}
		}
		for ; len(nulls) > 0; nulls = nulls[1:] {
			s := nulls[0]
			if err := codec.SetNullField(&s.column.Type, s.field, d.value(record)); err != nil {
				return fault.Locate(err, row+1, s.column.Name)
			}
		}
	}
	return nil
}

func (d *structDecoder) value(record unsafe.Pointer) reflect.Value {
	return reflect.NewAt(d.record, record).Elem()
}
