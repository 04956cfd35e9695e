package rows

import (
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/schema"
)

// access is how a mapping moves a value between a field and a cell. The common pairs
// of types have a direct way, and all others go through reflection.
type access uint8

const (
	reflected access = iota
	absent           // the column has no field
	copy8            // the field has the cell's bits
	copy32
	copy64
	copy128
	textString  // a string and TEXT
	otherString // a string that is parsed
	goTime
)

func accessFor(rt reflect.Type, t *codec.Type) access {
	switch kind := rt.Kind(); {
	case kind == reflect.Bool && t.Kind == codec.KindBoolean:
		return copy8
	case kind == reflect.Int32 && t.Kind == codec.KindInteger, kind == reflect.Float32 && t.Kind == codec.KindFloat:
		return copy32
	case (kind == reflect.Int64 || kind == reflect.Int) && rt.Size() == 8 && t.Kind == codec.KindBigInt,
		kind == reflect.Uint64 && t.Kind == codec.KindUBigInt, kind == reflect.Float64 && t.Kind == codec.KindDouble:
		return copy64
	case kind == reflect.Array && codec.HoldsBytes(rt) && rt.Len() == 16 && (t.Kind == codec.KindUUID || t.Size == 16):
		return copy128
	case codec.IsPlainString(rt):
		if t.Kind == codec.KindText {
			return textString
		}
		return otherString
	case rt == reflect.TypeFor[time.Time]() && codec.IsTime(t.Kind):
		return goTime
	}
	return reflected
}

// step joins one column to its field.
type step struct {
	access  access
	pointer bool // the field points to what access describes
	// checkNull is set if reading NULL is more than leaving the field as it is.
	checkNull bool
	offset    uintptr
	column    *schema.Column
	field     *codec.GoField
}

func newStep(column *schema.Column, f *codec.GoField) step {
	s := step{column: column, field: f, checkNull: !f.TakesNull()}
	if !f.Indirect {
		s.offset = f.Offset
		s.access = accessFor(codec.Pointee(f.GoType), &column.Type)
		s.pointer = s.access != reflected && f.GoType.Kind() == reflect.Pointer
	}
	return s
}

// structMapping moves rows between one Go type and one schema. It has a step for each column.
type structMapping struct {
	row     reflect.Type
	record  reflect.Type
	stride  uintptr
	pointer bool // a row is a pointer to its record
	steps   []step
}

func newStructMapping(rt reflect.Type, s *schema.Layout) structMapping {
	return structMapping{
		row: rt, record: codec.Pointee(rt), stride: rt.Size(), pointer: rt.Kind() == reflect.Pointer,
		steps: slices.Repeat([]step{{access: absent}}, len(s.Columns)),
	}
}

// recordAt returns the address of the i-th row's struct.
func (p *structMapping) recordAt(first unsafe.Pointer, i int) unsafe.Pointer {
	at := unsafe.Add(first, uintptr(i)*p.stride)
	if p.pointer {
		return *(*unsafe.Pointer)(at)
	}
	return at
}
