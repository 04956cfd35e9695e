package messages

import (
	"bytes"
	"database/sql/driver"
	"encoding"
	"encoding/json"
	"math/big"
	"reflect"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Detached is what [DetachValue] makes of a value whose JSON is not that of its parts, such as a struct.
//
// Engine only.
type Detached struct {
	Value any
	JSON  json.RawMessage
}

// MarshalJSON returns JSON.
func (d Detached) MarshalJSON() ([]byte, error) {
	if reason, refused := bytes.CutPrefix(d.JSON, []byte(noJSON)); refused {
		return nil, ErrInvalid.Errorf("%s", reason)
	}
	return d.JSON, nil
}

// noJSON starts the JSON of a value that has none, and the reason follows. Other columns may still take the value.
const noJSON = "!"

var (
	detachedType      = reflect.TypeFor[Detached]()
	marshalerType     = reflect.TypeFor[json.Marshaler]()
	textMarshalerType = reflect.TypeFor[encoding.TextMarshaler]()
)

// DetachValue returns a value that every column takes as it takes v, and that shares no memory
// with it. It is of a type that [Type.Value] gives, or an int, a [Literal], a json.Number, an
// empty slice, a map[string]*any, a map[*any]any, or a [Detached]. A nil slice that stands for
// a list is a nil []any: it is stored as NULL, but SQL's IN takes it for the empty list.
//
// Engine only.
func DetachValue(v any) (any, error) {
	given, err := unwrap(reflect.ValueOf(v))
	if err != nil {
		return nil, err
	}
	if given.Kind() == reflect.Slice && given.IsNil() && !holdsBytes(given.Type()) && given.Type() != entriesType {
		return []any(nil), nil
	}
	return detach(given, false, 0)
}

func detach(v reflect.Value, notNull bool, depth int) (any, error) {
	if depth > MaxNesting+1 {
		return nil, ErrTooLarge.Errorf("the value nests deeper than %d", MaxNesting)
	}
	v, err := unwrap(v)
	kind := v.Kind()
	if err != nil || kind == reflect.Invalid || (kind == reflect.Slice || kind == reflect.Map) && v.IsNil() && !notNull {
		return nil, err
	}
	plain, own, err := detachParts(v, depth)
	if rt := v.Type(); err != nil || !own && (rt == reflect.TypeOf(plain) || kind == reflect.String || !reflect.PointerTo(rt).Implements(marshalerType)) {
		return plain, err
	}
	text, err := marshal(v)
	if err != nil {
		text = []byte(noJSON + ErrInvalid.Wrap(err).Message)
	}
	return Detached{plain, text}, nil
}

// detachParts also reports whether the value has JSON of its own.
func detachParts(v reflect.Value, depth int) (plain any, own bool, err error) {
	switch rt, kind := v.Type(), v.Kind(); {
	case rt == literalType, rt == numeralType, rt == uuidType:
		return v.Interface(), false, nil
	case rt == rawJSONType:
		return json.RawMessage(bytes.Clone(v.Bytes())), false, nil
	case (kind == reflect.Slice || kind == reflect.Array) && holdsBytes(rt):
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
		err = ErrInvalid.Errorf("no column can hold a Go %s", v.Type())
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
	case s.class == bigIntClass:
		whole := valueAs[big.Int](v)
		return new(big.Int).Set(&whole), false, nil
	case isValuer:
		if plain, err = valuer.Value(); err != nil {
			return nil, false, ErrInvalid.Wrap(err)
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
		value, err := detach(f.in(v), f.notNull, depth+1)
		if err != nil {
			return nil, locate(err, 0, f.name)
		}
		// An empty slice that is nil is NULL only where the column may be.
		if field := f.in(v); value == nil && (field.Kind() == reflect.Slice || field.Kind() == reflect.Map) {
			value = field.Interface()
		}
		row[f.name] = value
	}
	return row, s.err
}

func detachList(v reflect.Value, depth int) (_ any, err error) {
	if v.Type() == entriesType {
		entries := make([]MapEntry, v.Len())
		for i := 0; i < len(entries) && err == nil; i++ {
			if entries[i].Key, err = detach(v.Index(i).Field(0), false, depth+1); err == nil {
				entries[i].Value, err = detach(v.Index(i).Field(1), false, depth+1)
			}
		}
		return entries, err
	}
	if like := detachScalar(reflect.Zero(v.Type().Elem())); v.Len() == 0 && like != nil { // SQL infers a type from it
		return reflect.MakeSlice(reflect.SliceOf(reflect.TypeOf(like)), 0, 0).Interface(), nil
	}
	list := make([]any, v.Len())
	for i := 0; i < len(list) && err == nil; i++ {
		list[i], err = detach(v.Index(i), false, depth+1)
	}
	return list, err
}

func detachMap(v reflect.Value, depth int) (any, error) {
	row, named, keyed := Row{}, map[string]*any{}, map[*any]any{}
	for k, part := range v.Seq2() {
		key, err := detach(k, false, depth+1)
		if err != nil {
			return nil, err
		}
		value, err := detach(part, false, depth+1)
		switch {
		case err != nil:
			return nil, err
		case isDynamicRow(v.Type()):
			row[k.String()] = value
		case k.Kind() == reflect.String:
			named[k.String()] = &value
		default:
			keyed[&key] = value
		}
	}
	switch {
	case isDynamicRow(v.Type()):
		return row, nil
	case v.Type().Key().Kind() == reflect.String:
		return named, nil
	}
	return keyed, nil
}

// Detach returns rows that every relation takes as it takes these, and that stay as they are
// whatever is done to these. Rows of a type that this package did not make are returned as they are.
//
// Engine only.
func Detach(rows Rows) (Rows, error) {
	if own, ok := rows.(interface{ detach() (Rows, error) }); ok {
		return own.detach()
	}
	return rows, nil
}

func (text jsonRows) detach() (Rows, error) { return jsonRows(bytes.Clone(text)), nil } //nolint:unparam // Detach needs this signature

// detach copies the arrays. Cells of the nearest column types would lose a timestamp's zone, which decides its date.
func (rows arrowRows) detach() (_ Rows, err error) {
	if rows.batch == nil {
		return rows, nil
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = errMalformedArrow(cause)
		}
	}()
	copies := make([]arrow.Array, rows.batch.NumCols())
	for i := range copies {
		copies[i], err = array.Concatenate([]arrow.Array{rows.batch.Column(i)}, memory.NewGoAllocator())
		if err != nil {
			return nil, locate(err, 0, rows.batch.ColumnName(i))
		}
	}
	return Arrow(array.NewRecordBatch(rows.batch.Schema(), copies, rows.batch.NumRows())), nil
}

func (rows structRows[T]) detach() (Rows, error) {
	if rt := reflect.TypeFor[T](); !isDynamicRow(rt) {
		if _, err := recordOf(rt); err != nil {
			return nil, err
		}
	}
	detached := make([]Row, len(rows))
	for i := range rows {
		var err error
		switch v := reflect.Indirect(reflect.ValueOf(&rows[i]).Elem()); {
		case v.Kind() == reflect.Struct:
			detached[i], err = detachFields(v, structOf(v.Type()), 0)
		case v.IsValid() && !v.IsNil():
			detached[i], err = detachRow(valueAs[Row](v))
		}
		if err != nil {
			return nil, locate(err, i+1, ErrInvalid.Wrap(err).Column)
		}
	}
	return Structs(detached), nil
}

func detachRow(row Row) (Row, error) {
	detached := make(Row, len(row))
	for name, given := range row {
		value, err := detach(reflect.ValueOf(given), false, 0)
		if err != nil {
			return nil, locate(err, 0, name)
		}
		if kind := reflect.ValueOf(given).Kind(); value == nil && (kind == reflect.Slice || kind == reflect.Map) {
			value = given
		}
		detached[name] = value
	}
	return detached, nil
}
