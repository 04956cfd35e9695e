package rows

import (
	"maps"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
)

// Structs returns Go values as rows. T is a struct (see [schema.DefinitionOf] for its
// tags), a pointer to one, or a [codec.Row]. A column that it lacks has its default, or is NULL.
func Structs[T any](rows []T) Rows { return structRows[T](rows) }

type structRows[T any] []T

func (rows structRows[T]) AppendTo(b *Builder) error {
	rt := reflect.TypeFor[T]()
	first := unsafe.Pointer(unsafe.SliceData(rows))
	if last, ok := b.layout().LastEncoder.Load().(*structEncoder); ok && last.row == rt && len(rows) > 0 {
		return last.encode(b, first, len(rows))
	}
	if codec.IsDynamicRow(rt) {
		return b.appendDynamic(unsafe.Slice((*codec.Row)(first), len(rows)))
	}
	if len(rows) == 0 {
		_, err := codec.RecordOf(rt)
		return err
	}
	encoder, err := b.encoderFor(rt)
	if err != nil {
		return err
	}
	b.layout().LastEncoder.Store(encoder)
	return encoder.encode(b, first, len(rows))
}

// notGiven stands for the value of a column that a [codec.Row] has no entry for.
type notGiven struct{}

func (b *Builder) appendDynamic(rows []codec.Row) error {
	names := b.layout().Labels().Names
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
			} else {
				values[i] = notGiven{}
			}
		}
		if found < len(row) {
			given := slices.Sorted(maps.Keys(row))
			sources, mismatch := b.layout().Match(given)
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
			if _, lacked := v.(notGiven); lacked {
				MarkAbsent(b, i)
				if b.awaitsDefault(i) {
					b.w.PutNull()
					continue
				}
				v = nil
			}
			column := &b.layout().Columns[i]
			start := len(b.w.Data)
			err := b.w.PutAny(&column.Type, v)
			if err == nil && column.NotNull && b.w.Data[start] == 0 {
				// The value may be a nil slice or map, which a NOT NULL column takes for an empty one.
				b.w.Data = b.w.Data[:start]
				err = b.w.PutValue(&column.Type, reflect.ValueOf(v), true)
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

func errNilRow() error { return fault.ErrInvalid.Errorf("the row is nil") }

type structEncoder struct {
	structMapping
	fixed int       // a row's bytes, apart from the text of its strings
	texts []uintptr // the offsets of those strings
}

func (b *Builder) encoderFor(rt reflect.Type) (*structEncoder, error) {
	s := b.layout()
	if cached, ok := s.Cache.Load(rt); ok {
		return cached.(*structEncoder), nil
	}
	fields, err := codec.RecordOf(rt)
	if err != nil {
		return nil, err
	}
	sources, mismatch := s.Match(codec.FieldNames(fields))
	if mismatch != nil {
		return nil, b.refuseNamed(mismatch)
	}
	e := &structEncoder{structMapping: newStructMapping(rt, s), fixed: len(s.Columns)}
	for i, source := range sources {
		if source < 0 {
			continue
		}
		e.steps[i] = newStep(&s.Columns[i], &fields[source])
		if fields[source].Default != "" {
			e.steps[i].access, e.steps[i].pointer = reflected, false
		}
		switch step, width := e.steps[i], s.Columns[i].Type.Width(); {
		case width > 0:
			e.fixed += min(width, 64)
		case step.access == textString && !step.pointer:
			e.texts = append(e.texts, step.offset)
		default:
			e.fixed += 16
		}
	}
	s.Cache.Store(rt, e)
	return e, nil
}

// size estimates the bytes of the rows. It stops at one that will be refused, so that no memory is reserved for it.
func (e *structEncoder) size(first unsafe.Pointer, n int, rowLimit int64) (total int) {
	for i := range n {
		record := e.recordAt(first, i)
		size := e.fixed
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
	b.Grow(n, e.size(first, n, b.w.RowLimit))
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
					b.w.PutNull()
					continue
				}
			}
			var err error
			switch s.access {
			case absent:
				b.putAbsent(i)
			case copy8:
				b.w.Data = append(b.w.Data, 2, *(*byte)(at))
			case copy32:
				b.w.Put32(*(*uint32)(at))
			case copy64:
				b.w.Put64(*(*uint64)(at))
			case copy128:
				b.w.Data = append(append(b.w.Data, 17), (*[16]byte)(at)[:]...)
			case textString, otherString:
				// A short string cannot overshoot a limit by much before endRow sees it.
				if text := *(*string)(at); s.access == textString && len(text) < 127 && utf8.ValidString(text) {
					b.w.Data = append(append(b.w.Data, byte(len(text)+1)), text...)
				} else {
					err = b.w.PutString(&s.column.Type, text)
				}
			case goTime:
				err = b.w.PutGoTime(&s.column.Type, *(*time.Time)(at))
			default:
				start := len(b.w.Data)
				v := s.field.In(reflect.NewAt(e.record, record).Elem())
				if s.field.Default != "" && leavesOut(s.field, v) {
					err = b.leaveOut(i)
					break
				}
				err = b.endCell(s.column, start, b.w.PutValue(&s.column.Type, v, s.column.NotNull || s.field.NotNull))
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
