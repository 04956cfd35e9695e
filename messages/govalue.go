package messages

import (
	"bytes"
	"database/sql/driver"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/leatdb/leat/messages/framing"
)

// maxIndirections stops a pointer or an interface that leads back to itself.
const maxIndirections = 32

func (b *Builder) putAny(t *Type, v any) error {
	if t.Kind != KindJSON {
		switch v := v.(type) {
		case string:
			return b.putString(t, v)
		case int:
			return b.putInt(t, int64(v))
		case int64:
			return b.putInt(t, v)
		case float64:
			return b.putFloat(t, v, 64)
		case time.Time:
			return b.putGoTime(t, v)
		}
	}
	return b.putValue(t, reflect.ValueOf(v), false)
}

// unwrap follows pointers, interfaces and nullable wrappers to a value. NULL is the zero Value.
func unwrap(v reflect.Value) (reflect.Value, error) {
	for range maxIndirections {
		switch kind := v.Kind(); {
		case kind == reflect.Pointer, kind == reflect.Interface:
			v = v.Elem()
		case kind != reflect.Struct || structOf(v.Type()).class != nullableClass:
			return v, nil
		case v.Field(1).Bool():
			v = v.Field(0)
		default:
			return reflect.Value{}, nil
		}
	}
	return v, ErrInvalid.Errorf("the value is behind more than %d pointers", maxIndirections)
}

// valueAs returns a value whose type is T or is defined as T.
func valueAs[T any](v reflect.Value) T {
	if exact, ok := reflect.TypeAssert[T](v); ok {
		return exact
	}
	return v.Convert(reflect.TypeFor[T]()).Interface().(T)
}

// putValue appends a Go value. With notNull, a nil slice or map is an empty one.
func (b *Builder) putValue(t *Type, v reflect.Value, notNull bool) error {
	v, err := unwrap(v)
	if err != nil {
		return err
	}
	kind := v.Kind()
	if kind == reflect.Invalid || ((kind == reflect.Slice || kind == reflect.Map) && v.IsNil() && !notNull) {
		b.putNull()
		return nil
	}
	switch rt := v.Type(); {
	case rt == literalType:
		return b.putLiteral(t, v.String())
	case rt == numeralType && t.Kind != KindJSON:
		return b.putNumeral(t, v.String())
	case kind == reflect.String:
		return b.putString(t, v.String())
	case rt == rawJSONType && t.Kind != KindJSON:
		return b.putJSONText(t, v.Bytes())
	case kind == reflect.Slice && holdsBytes(rt) && t.Kind != KindList && (t.Kind != KindJSON || !v.IsNil()):
		return b.putBytes(t, v.Bytes())
	case t.Kind == KindJSON:
		return b.putMarshalled(t, v)
	case rt == detachedType:
		return b.putValue(t, v.Field(0), notNull)
	case rt == uuidType:
		return b.putUUID(t, valueAs[uuid.UUID](v))
	case kind == reflect.Bool:
		return b.putBool(t, v.Bool())
	case v.CanInt():
		return b.putInt(t, v.Int())
	case v.CanUint():
		return b.putNumber(t, uintNumber(v.Uint()))
	case v.CanFloat():
		return b.putFloat(t, v.Float(), rt.Bits())
	case kind == reflect.Array && holdsBytes(rt) && t.Kind != KindList:
		return b.putBytes(t, addressable(v).Bytes())
	case kind == reflect.Struct:
		return b.putStruct(t, v)
	}
	return b.putCollection(t, v)
}

func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

func (b *Builder) putMarshalled(t *Type, v reflect.Value) error {
	text, err := marshal(v)
	if err != nil {
		return err
	}
	return b.putChecked(t, text)
}

func (b *Builder) putStruct(t *Type, v reflect.Value) error {
	s := structOf(v.Type())
	switch s.class {
	case timeClass:
		return b.putGoTime(t, valueAs[time.Time](v))
	case decimalClass:
		return b.putNumber(t, valueAs[Decimal](v).n)
	case bigIntClass:
		whole := valueAs[big.Int](v)
		return b.putBig(t, &whole, 0)
	}
	if t.Kind != KindStruct {
		valuer, ok := reflect.TypeAssert[driver.Valuer](addressable(v).Addr())
		if !ok {
			return t.cannotHold("a Go " + v.Type().String())
		}
		plain, err := valuer.Value()
		if err != nil {
			return ErrInvalid.Wrap(err)
		}
		if !driver.IsValue(plain) {
			return ErrInvalid.Errorf("the Value method of %s gave a %T, which is not a driver.Value", v.Type(), plain)
		}
		return b.putAny(t, plain)
	}
	if s.err != nil {
		return s.err
	}
	return b.putFields(t, len(s.fields), func(i int) string { return s.fields[i].name }, func(i int, part *Type) error {
		return b.putValue(part, s.fields[i].in(v), s.fields[i].notNull)
	})
}

// in returns the field of a struct, or the zero Value if it is behind a nil pointer.
func (f *goField) in(record reflect.Value) reflect.Value {
	v, err := record.FieldByIndexErr(f.index)
	if err != nil {
		return reflect.Value{}
	}
	return v
}

// putBig appends unscaled / 10^scale.
func (b *Builder) putBig(t *Type, unscaled *big.Int, scale int) error {
	if n, ok := bigNumber(unscaled, scale); ok {
		return b.putNumber(t, n)
	}
	if unscaled.BitLen() > 1024 { // past even DOUBLE, and slow to spell
		return t.cannotHold("a number of more than 300 digits")
	}
	return b.putNumeral(t, unscaled.String()+"e"+big.NewInt(int64(-scale)).String())
}

func (b *Builder) putCollection(t *Type, v reflect.Value) error {
	switch kind := v.Kind(); {
	case t.Kind == KindMap && v.Type() == entriesType:
		entries := valueAs[[]MapEntry](v)
		return b.putParts(t, 2*len(entries), func(i int, part *Type) error {
			if i%2 == 0 {
				return b.putAny(part, entries[i/2].Key)
			}
			return b.putAny(part, entries[i/2].Value)
		})
	case t.Kind == KindMap && kind == reflect.Map:
		return b.putMap(t, v)
	case t.Kind == KindList && (kind == reflect.Slice || kind == reflect.Array):
		return b.putParts(t, v.Len(), func(i int, part *Type) error { return b.putValue(part, v.Index(i), false) })
	case t.Kind == KindStruct && kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(x, y reflect.Value) int { return strings.Compare(x.String(), y.String()) })
		return b.putFields(t, len(keys), func(i int) string { return keys[i].String() },
			func(i int, part *Type) error { return b.putValue(part, v.MapIndex(keys[i]), false) })
	}
	return t.cannotHold("a Go " + v.Type().String())
}

// putMap appends a Go map in the order of its keys, so that equal maps have equal cells.
func (b *Builder) putMap(t *Type, v reflect.Value) error {
	start := b.openCell()
	for entry := v.MapRange(); entry.Next(); {
		at := len(b.data)
		if err := b.putValue(t.part(0), entry.Key(), false); err != nil {
			return inside(err, "a key")
		}
		key, _ := framing.Next(b.data[at:])
		if key == nil {
			return errNullKey()
		}
		if err := b.putValue(t.part(1), entry.Value(), false); err != nil {
			return inside(err, "key %.60q", t.part(0).Format(key))
		}
		if err := b.room(0); err != nil {
			return err
		}
	}
	entries := slices.Collect(slices.Chunk(splitCells(bytes.Clone(b.data[start:])), 2))
	slices.SortFunc(entries, func(x, y [][]byte) int { return t.part(0).Compare(x[0], y[0]) })
	b.data = b.data[:start]
	for _, entry := range entries {
		b.data = framing.Append(framing.Append(b.data, entry[0]), entry[1])
	}
	return b.closeCell(t, start)
}
