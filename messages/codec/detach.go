package codec

import (
	"bytes"
	"database/sql/driver"
	"encoding"
	"encoding/json"
	"math/big"
	"reflect"
	"time"

	"github.com/leatdb/leat/messages/fault"
)

// Detached is what [DetachValue] makes of a value whose JSON is not that of its parts, such as a struct.
type Detached struct {
	Value any
	JSON  json.RawMessage
}

// MarshalJSON returns JSON.
func (d Detached) MarshalJSON() ([]byte, error) {
	if reason, refused := bytes.CutPrefix(d.JSON, []byte(noJSON)); refused {
		return nil, fault.ErrInvalid.Errorf("%s", reason)
	}
	return d.JSON, nil
}

// noJSON starts the JSON of a value that cannot be marshalled, and the reason follows it.
// The error is put off like this because a column of another type may still take the value.
const noJSON = "!"

var (
	detachedType      = reflect.TypeFor[Detached]()
	marshalerType     = reflect.TypeFor[json.Marshaler]()
	textMarshalerType = reflect.TypeFor[encoding.TextMarshaler]()
)

// DetachValue returns a value that every column takes as it takes v, and that shares no memory
// with it. It is of a type that [Type.Value] gives, or an int, a [Literal], a json.Number, a
// time.Duration, an empty slice, a map[string]*any, a map[*any]any, or a [Detached]. A nil slice that
// stands for a list is a nil []any: it is stored as NULL, but SQL's IN takes it for the empty list.
func DetachValue(v any) (any, error) {
	given, err := unwrap(reflect.ValueOf(v))
	if err != nil {
		return nil, err
	}
	if given.Kind() == reflect.Slice && given.IsNil() && !HoldsBytes(given.Type()) && given.Type() != entriesType {
		return []any(nil), nil
	}
	return detach(given, false, 0)
}

func detach(v reflect.Value, notNull bool, depth int) (any, error) {
	if depth > MaxNesting+1 {
		return nil, fault.ErrTooLarge.Errorf("the value nests deeper than %d", MaxNesting)
	}
	v, err := unwrap(v)
	if err != nil || isNull(v, notNull) {
		return nil, err
	}
	plain, own, err := detachParts(v, depth)
	if err != nil {
		return plain, err
	}
	if !own && !marshalsItself(v.Type(), plain) {
		return plain, nil
	}
	text, err := marshal(v)
	if err != nil {
		text = []byte(noJSON + fault.ErrInvalid.Wrap(err).Message)
	}
	return Detached{plain, text}, nil
}

// marshalsItself reports whether a type has a MarshalJSON method that its plain copy lacks, and that
// a JSON column would call. Such a column takes any string as JSON text.
func marshalsItself(rt reflect.Type, plain any) bool {
	return rt != reflect.TypeOf(plain) && rt.Kind() != reflect.String && reflect.PointerTo(rt).Implements(marshalerType)
}

// detachParts copies a value as plain Go types. own reports that its JSON differs from that of the copy.
func detachParts(v reflect.Value, depth int) (plain any, own bool, err error) {
	switch rt, kind := v.Type(), v.Kind(); {
	case rt == literalType, rt == numeralType, rt == uuidType:
		return v.Interface(), false, nil
	case rt == rawJSONType:
		return json.RawMessage(bytes.Clone(v.Bytes())), false, nil
	case (kind == reflect.Slice || kind == reflect.Array) && HoldsBytes(rt):
		return append([]byte{}, addressable(v).Bytes()...), kind == reflect.Array, nil
	case kind == reflect.Struct:
		return detachStruct(v, depth)
	case kind == reflect.Map:
		plain, err = detachMap(v, depth)
		return plain, rt.Key().Kind() != reflect.String, err
	case kind == reflect.Slice, kind == reflect.Array:
		plain, err = detachList(v, depth)
		return plain, false, err
	}
	plain = detachScalar(v)
	if plain == nil {
		err = fault.ErrInvalid.Errorf("no column can hold a Go %s", v.Type())
	}
	return plain, false, err
}

func detachScalar(v reflect.Value) any {
	switch v.Kind() {
	case reflect.String:
		return v.String()
	case reflect.Bool:
		return v.Bool()
	case reflect.Int:
		return int(v.Int())
	case reflect.Int8, reflect.Int16, reflect.Int32:
		return int32(v.Int())
	case reflect.Uint8, reflect.Uint16:
		return int32(v.Uint())
	case reflect.Int64:
		if v.Type() == durationType || v.Type() == timeOfDayType {
			return v.Interface()
		}
		return v.Int()
	case reflect.Uint32:
		return int64(v.Uint())
	case reflect.Uint, reflect.Uint64, reflect.Uintptr:
		return v.Uint()
	case reflect.Float32:
		return float32(v.Float())
	case reflect.Float64:
		return v.Float()
	}
	return nil
}

func detachStruct(v reflect.Value, depth int) (plain any, own bool, err error) {
	s := structOf(v.Type())
	valuer, isValuer := reflect.TypeAssert[driver.Valuer](addressable(v).Addr())
	switch {
	case v.Type() == detachedType:
		plain, err = detach(v.Field(0), false, depth+1)
		return plain, true, err
	case s.class == timeClass:
		return valueAs[time.Time](v), false, nil
	case s.class == decimalClass:
		return valueAs[Decimal](v), false, nil
	case s.class == intervalClass:
		return valueAs[Interval](v), false, nil
	case s.class == bigIntClass:
		whole := valueAs[big.Int](v)
		return new(big.Int).Set(&whole), false, nil
	case isValuer:
		if plain, err = valuer.Value(); err != nil {
			return nil, false, fault.ErrInvalid.Wrap(err)
		}
		plain, err = detach(reflect.ValueOf(plain), false, depth+1)
		return plain, true, err
	}
	plain, err = detachFields(v, s, depth)
	return plain, true, err
}

func detachFields(v reflect.Value, s *goStruct, depth int) (Row, error) {
	row := make(Row, len(s.fields))
	for i := range s.fields {
		f := &s.fields[i]
		value, err := detach(f.In(v), f.NotNull, depth+1)
		if err != nil {
			return nil, fault.Locate(err, 0, f.Name)
		}
		// A nil slice or map is kept as it is, because a NOT NULL column takes it for an empty one.
		if field := f.In(v); value == nil && (field.Kind() == reflect.Slice || field.Kind() == reflect.Map) {
			value = field.Interface()
		}
		row[f.Name] = value
	}
	return row, s.err
}

func detachList(v reflect.Value, depth int) (_ any, err error) {
	if v.Type() == entriesType {
		return detachEntries(valueAs[[]MapEntry](v), depth)
	}
	// An empty list keeps its element type, because SQL infers a parameter's type from that.
	if like := detachScalar(reflect.Zero(v.Type().Elem())); v.Len() == 0 && like != nil {
		return reflect.MakeSlice(reflect.SliceOf(reflect.TypeOf(like)), 0, 0).Interface(), nil
	}
	list := make([]any, v.Len())
	for i := range list {
		if list[i], err = detach(v.Index(i), false, depth+1); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func detachEntries(given []MapEntry, depth int) (entries []MapEntry, err error) {
	entries = make([]MapEntry, len(given))
	for i, entry := range given {
		if entries[i].Key, err = detach(reflect.ValueOf(entry.Key), false, depth+1); err != nil {
			return nil, err
		}
		if entries[i].Value, err = detach(reflect.ValueOf(entry.Value), false, depth+1); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func detachMap(v reflect.Value, depth int) (any, error) {
	row := Row{}
	named := map[string]*any{}
	keyed := map[*any]any{}
	for k, part := range v.Seq2() {
		key, err := detach(k, false, depth+1)
		if err != nil {
			return nil, err
		}
		value, err := detach(part, false, depth+1)
		switch {
		case err != nil:
			return nil, err
		case IsDynamicRow(v.Type()):
			row[k.String()] = value
		case k.Kind() == reflect.String:
			named[k.String()] = &value
		default:
			keyed[&key] = value
		}
	}
	switch {
	case IsDynamicRow(v.Type()):
		return row, nil
	case v.Type().Key().Kind() == reflect.String:
		return named, nil
	}
	return keyed, nil
}

// DetachRow returns a struct, a pointer to one or a [Row] as a Row of values that share no memory with it.
// A nil row stays nil.
func DetachRow(v reflect.Value) (Row, error) {
	v = reflect.Indirect(v)
	switch {
	case v.Kind() == reflect.Struct:
		return detachFields(v, structOf(v.Type()), 0)
	case !v.IsValid() || v.IsNil():
		return nil, nil
	}
	detached := make(Row, v.Len())
	for name, given := range valueAs[Row](v) {
		value, err := detach(reflect.ValueOf(given), false, 0)
		if err != nil {
			return nil, fault.Locate(err, 0, name)
		}
		// A nil slice or map is kept as it is, because a NOT NULL column takes it for an empty one.
		if kind := reflect.ValueOf(given).Kind(); value == nil && (kind == reflect.Slice || kind == reflect.Map) {
			value = given
		}
		detached[name] = value
	}
	return detached, nil
}
