package messages

import (
	"maps"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"
	"unsafe"
)

// Structs returns Go values as rows. T is a struct (see [DefinitionOf] for its
// tags), a pointer to one, or a [Row]. A nullable column that it lacks is NULL.
func Structs[T any](rows []T) Rows { return structRows[T](rows) }

type structRows[T any] []T

func (rows structRows[T]) AppendTo(b *Builder) error {
	rt, first := reflect.TypeFor[T](), unsafe.Pointer(unsafe.SliceData(rows))
	if last := b.schema.encoder.Load(); last != nil && last.row == rt && len(rows) > 0 {
		return last.encode(b, first, len(rows))
	}
	if isDynamicRow(rt) {
		return b.appendDynamic(unsafe.Slice((*Row)(first), len(rows)))
	}
	if len(rows) == 0 {
		_, err := recordOf(rt)
		return err
	}
	plan, err := b.encoderFor(rt)
	if err != nil {
		return err
	}
	b.schema.encoder.Store(plan)
	return plan.encode(b, first, len(rows))
}

func (b *Builder) appendDynamic(rows []Row) error {
	names := b.schema.labels().names
	values := make([]any, len(names))
	for n, row := range rows {
		if row == nil {
			return b.refuse(-1, errNilRow())
		}
		found := 0
		for i, name := range names {
			v, ok := row[name]
			values[i] = v
			if ok {
				found++
			}
		}
		if found < len(row) {
			given := slices.Sorted(maps.Keys(row))
			sources, mismatch := b.schema.match(given)
			if mismatch != nil {
				return b.refuseNamed(mismatch)
			}
			for i, source := range sources {
				if source >= 0 {
					values[i] = row[given[source]]
				}
			}
		}
		before := b.Size()
		for i, v := range values {
			column, start := &b.schema.columns[i], len(b.data)
			err := b.putAny(&column.Type, v)
			if err == nil && column.NotNull && b.data[start] == 0 {
				b.data = b.data[:start]
				err = b.putValue(&column.Type, reflect.ValueOf(v), true)
			}
			if err = b.endCell(column, start, err); err != nil {
				return b.refuse(i, err)
			}
		}
		if err := b.endRow(); err != nil {
			return err
		}
		if n == 0 {
			b.Grow(len(rows)-1, (len(rows)-1)*min(b.Size()-before, 256))
		}
	}
	return nil
}

func errNilRow() error { return ErrInvalid.Errorf("the row is nil") }

// access is how a plan moves a value between a field and a cell. The common pairs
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

func accessFor(rt reflect.Type, t *Type) access {
	switch kind := rt.Kind(); {
	case kind == reflect.Bool && t.Kind == KindBoolean:
		return copy8
	case kind == reflect.Int32 && t.Kind == KindInteger, kind == reflect.Float32 && t.Kind == KindFloat:
		return copy32
	case (kind == reflect.Int64 || kind == reflect.Int) && rt.Size() == 8 && t.Kind == KindBigInt,
		kind == reflect.Uint64 && t.Kind == KindUBigInt, kind == reflect.Float64 && t.Kind == KindDouble:
		return copy64
	case kind == reflect.Array && holdsBytes(rt) && rt.Len() == 16 && (t.Kind == KindUUID || t.Size == 16):
		return copy128
	case kind == reflect.String && rt != literalType && rt != numeralType:
		if t.Kind == KindText {
			return textString
		}
		return otherString
	case rt == timeType && t.Kind.isTime():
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
	column    *Column
	field     *goField
}

func newStep(column *Column, f *goField) step {
	s := step{column: column, field: f, checkNull: !f.takesNull()}
	if !f.indirect {
		s.offset, s.access = f.offset, accessFor(pointee(f.goType), &column.Type)
		s.pointer = s.access != reflected && f.goType.Kind() == reflect.Pointer
	}
	return s
}

// structPlan moves rows between one Go type and one schema. It has a step for each column.
type structPlan struct {
	row     reflect.Type
	record  reflect.Type
	stride  uintptr
	pointer bool // a row is a pointer to its record
	steps   []step
}

func newStructPlan(rt reflect.Type, s *Schema) structPlan {
	return structPlan{
		row: rt, record: pointee(rt), stride: rt.Size(), pointer: rt.Kind() == reflect.Pointer,
		steps: slices.Repeat([]step{{access: absent}}, s.Len()),
	}
}

type structEncoder struct {
	structPlan
	fixed int       // a row's bytes, apart from the text of its strings
	texts []uintptr // the offsets of those strings
}

func (b *Builder) encoderFor(rt reflect.Type) (*structEncoder, error) {
	s := b.schema
	if cached, ok := s.plans.Load(rt); ok {
		return cached.(*structEncoder), nil
	}
	fields, err := recordOf(rt)
	if err != nil {
		return nil, err
	}
	sources, mismatch := s.match(fieldNames(fields))
	if mismatch != nil {
		return nil, b.refuseNamed(mismatch)
	}
	e := &structEncoder{structPlan: newStructPlan(rt, s), fixed: s.Len()}
	for i, source := range sources {
		if source < 0 {
			continue
		}
		e.steps[i] = newStep(&s.columns[i], &fields[source])
		switch step, width := e.steps[i], s.columns[i].Type.Width(); {
		case width > 0:
			e.fixed += min(width, 64)
		case step.access == textString && !step.pointer:
			e.texts = append(e.texts, step.offset)
		default:
			e.fixed += 16
		}
	}
	s.plans.Store(rt, e)
	return e, nil
}

// recordAt returns the address of the i-th row's struct.
func (p *structPlan) recordAt(first unsafe.Pointer, i int) unsafe.Pointer {
	at := unsafe.Add(first, uintptr(i)*p.stride)
	if p.pointer {
		return *(*unsafe.Pointer)(at)
	}
	return at
}

// size estimates the bytes of the rows that come before any which must be refused.
func (e *structEncoder) size(first unsafe.Pointer, n int, rowLimit int64) (total int) {
	for i := range n {
		record, size := e.recordAt(first, i), e.fixed
		if record == nil {
			break
		}
		for _, offset := range e.texts {
			length := len(*(*string)(unsafe.Add(record, offset)))
			size += length
			if length >= 127 {
				size += 4
			}
		}
		if int64(size) > rowLimit {
			break
		}
		total += size
	}
	return total
}

func (e *structEncoder) encode(b *Builder, first unsafe.Pointer, n int) error {
	b.Grow(n, e.size(first, n, b.limits.Row))
	for row := range n {
		record := e.recordAt(first, row)
		if record == nil {
			return b.refuse(-1, errNilRow())
		}
		for i := range e.steps {
			s := &e.steps[i]
			at := unsafe.Add(record, s.offset)
			if s.pointer {
				at = *(*unsafe.Pointer)(at)
				if at == nil {
					if s.column.NotNull {
						return b.refuse(i, errNull())
					}
					b.putNull()
					continue
				}
			}
			var err error
			switch s.access {
			case absent:
				b.putNull()
			case copy8:
				b.data = append(b.data, 2, *(*byte)(at))
			case copy32:
				b.put32(*(*uint32)(at))
			case copy64:
				b.put64(*(*uint64)(at))
			case copy128:
				b.data = append(append(b.data, 17), (*[16]byte)(at)[:]...)
			case textString, otherString:
				// A short string cannot overshoot a limit by much before endRow sees it.
				if text := *(*string)(at); s.access == textString && len(text) < 127 && utf8.ValidString(text) {
					b.data = append(append(b.data, byte(len(text)+1)), text...)
				} else {
					err = b.putString(&s.column.Type, text)
				}
			case goTime:
				err = b.putGoTime(&s.column.Type, *(*time.Time)(at))
			default:
				start, v := len(b.data), s.field.in(reflect.NewAt(e.record, record).Elem())
				err = b.endCell(s.column, start, b.putValue(&s.column.Type, v, s.column.NotNull || s.field.notNull))
			}
			if err != nil {
				return b.refuse(i, err)
			}
		}
		if err := b.endRow(); err != nil {
			return err
		}
	}
	return nil
}
