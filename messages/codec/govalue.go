package codec

import (
	"bytes"
	"database/sql/driver"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/leatdb/leat/messages/fault"
)

// maxIndirections stops a pointer or an interface that leads back to itself.
const maxIndirections = 32

// PutAny appends a Go value. It spares the commonest types the reflection of [Writer.PutValue].
func (w *Writer) PutAny(t *Type, v any) error {
	if t.Kind != KindJSON {
		switch v := v.(type) {
		case string:
			return w.PutString(t, v)
		case int:
			return w.putInt(t, int64(v))
		case int64:
			return w.putInt(t, v)
		case float64:
			return w.putFloat(t, v, 64)
		case time.Time:
			return w.PutGoTime(t, v)
		}
	}
	return w.PutValue(t, reflect.ValueOf(v), false)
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
	return v, fault.ErrInvalid.Errorf("the value is behind more than %d pointers", maxIndirections)
}

// isNull reports whether what unwrap gave stands for NULL. With notNull, a nil slice or map does not.
func isNull(v reflect.Value, notNull bool) bool {
	kind := v.Kind()
	return kind == reflect.Invalid || (kind == reflect.Slice || kind == reflect.Map) && !notNull && v.IsNil()
}

// valueAs returns a value whose type is T or is defined as T.
func valueAs[T any](v reflect.Value) T {
	if exact, ok := reflect.TypeAssert[T](v); ok {
		return exact
	}
	return v.Convert(reflect.TypeFor[T]()).Interface().(T)
}

// PutValue appends a Go value. With notNull, a nil slice or map is an empty one.
func (w *Writer) PutValue(t *Type, v reflect.Value, notNull bool) error {
	v, err := unwrap(v)
	if err != nil {
		return err
	}
	if isNull(v, notNull) {
		w.PutNull()
		return nil
	}
	kind := v.Kind()
	switch rt := v.Type(); {
	case rt == literalType:
		return w.putLiteral(t, v.String())
	case rt == numeralType && t.Kind != KindJSON:
		return w.putNumeral(t, v.String())
	case kind == reflect.String:
		return w.PutString(t, v.String())
	case rt == rawJSONType && t.Kind != KindJSON:
		return w.putJSONText(t, v.Bytes())
	case kind == reflect.Slice && HoldsBytes(rt) && t.Kind != KindList && (t.Kind != KindJSON || !v.IsNil()):
		return w.putBytes(t, v.Bytes())
	case t.Kind == KindJSON:
		return w.putMarshalled(t, v)
	case rt == detachedType:
		return w.PutValue(t, v.Field(0), notNull)
	case rt == uuidType:
		return w.putUUID(t, valueAs[uuid.UUID](v))
	case kind == reflect.Bool:
		return w.putBool(t, v.Bool())
	case rt == durationType:
		return w.putDuration(t, time.Duration(v.Int()))
	case rt == timeOfDayType:
		return w.putTimeOfDay(t, TimeOfDay(v.Int()))
	case v.CanInt():
		return w.putInt(t, v.Int())
	case v.CanUint():
		return w.putNumber(t, uintNumber(v.Uint()))
	case v.CanFloat():
		return w.putFloat(t, v.Float(), rt.Bits())
	case kind == reflect.Array && HoldsBytes(rt) && t.Kind != KindList:
		return w.putBytes(t, addressable(v).Bytes())
	case kind == reflect.Struct:
		return w.putStruct(t, v)
	}
	return w.putCollection(t, v)
}

func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

func (w *Writer) putMarshalled(t *Type, v reflect.Value) error {
	text, err := marshal(v)
	if err != nil {
		return err
	}
	return w.putChecked(t, text)
}

func (w *Writer) putStruct(t *Type, v reflect.Value) error {
	s := structOf(v.Type())
	switch s.class {
	case timeClass:
		return w.PutGoTime(t, valueAs[time.Time](v))
	case decimalClass:
		return w.putNumber(t, valueAs[Decimal](v).n)
	case intervalClass:
		return w.putInterval(t, valueAs[Interval](v))
	case bigIntClass:
		whole := valueAs[big.Int](v)
		return w.putBig(t, &whole, 0)
	}
	if t.Kind != KindStruct {
		valuer, ok := reflect.TypeAssert[driver.Valuer](addressable(v).Addr())
		if !ok {
			return t.cannotHold("a Go " + v.Type().String())
		}
		plain, err := valuer.Value()
		if err != nil {
			return fault.ErrInvalid.Wrap(err)
		}
		if !driver.IsValue(plain) {
			return fault.ErrInvalid.Errorf("the Value method of %s gave a %T, which is not a driver.Value",
				v.Type(), plain)
		}
		return w.PutAny(t, plain)
	}
	if s.err != nil {
		return s.err
	}
	return w.putFields(t, len(s.fields), func(i int) string { return s.fields[i].Name }, func(i int, part *Type) error {
		return w.PutValue(part, s.fields[i].In(v), s.fields[i].NotNull)
	})
}

// putBig appends unscaled / 10^scale.
func (w *Writer) putBig(t *Type, unscaled *big.Int, scale int) error {
	if n, ok := bigNumber(unscaled, scale); ok {
		return w.putNumber(t, n)
	}
	if unscaled.BitLen() > 1024 { // past even DOUBLE, and slow to spell
		return t.cannotHold("a number of more than 300 digits")
	}
	return w.putNumeral(t, unscaled.String()+"e"+big.NewInt(int64(-scale)).String())
}

func (w *Writer) putCollection(t *Type, v reflect.Value) error {
	switch kind := v.Kind(); {
	case t.Kind == KindMap && v.Type() == entriesType:
		entries := valueAs[[]MapEntry](v)
		return w.putParts(t, 2*len(entries), func(i int, part *Type) error {
			if i%2 == 0 {
				return w.PutAny(part, entries[i/2].Key)
			}
			return w.PutAny(part, entries[i/2].Value)
		})
	case t.Kind == KindMap && kind == reflect.Map:
		return w.putMap(t, v)
	case t.Kind == KindList && (kind == reflect.Slice || kind == reflect.Array):
		return w.putParts(t, v.Len(), func(i int, part *Type) error { return w.PutValue(part, v.Index(i), false) })
	case t.Kind == KindStruct && kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(x, y reflect.Value) int { return strings.Compare(x.String(), y.String()) })
		return w.putFields(t, len(keys), func(i int) string { return keys[i].String() },
			func(i int, part *Type) error { return w.PutValue(part, v.MapIndex(keys[i]), false) })
	}
	return t.cannotHold("a Go " + v.Type().String())
}

// putMap appends a Go map in the order of its keys, so that equal maps have equal cells.
func (w *Writer) putMap(t *Type, v reflect.Value) error {
	start := w.openCell()
	for entry := v.MapRange(); entry.Next(); {
		at := len(w.Data)
		if err := w.PutValue(t.part(0), entry.Key(), false); err != nil {
			return fault.Inside(err, "a key")
		}
		key, _ := NextCell(w.Data[at:])
		if key == nil {
			return errNullKey()
		}
		if err := w.PutValue(t.part(1), entry.Value(), false); err != nil {
			return fault.Inside(err, "key %.60q", t.part(0).Format(key))
		}
		if err := w.Room(0); err != nil {
			return err
		}
	}
	entries := slices.Collect(slices.Chunk(splitCells(bytes.Clone(w.Data[start:])), 2))
	slices.SortFunc(entries, func(x, y [][]byte) int { return t.part(0).Compare(x[0], y[0]) })
	w.Data = w.Data[:start]
	for _, entry := range entries {
		w.Data = AppendCell(AppendCell(w.Data, entry[0]), entry[1])
	}
	return w.closeCell(t, start)
}
