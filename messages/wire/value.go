package wire

import (
	"database/sql"
	"encoding/json"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// maxDigits bounds the work of reading a whole number. No column holds one this long.
const maxDigits = 1000

func encodeValues(values []any) ([]*Value, error) {
	encoded := make([]*Value, len(values))
	for i, v := range values {
		named, isNamed := v.(sql.NamedArg)
		if isNamed {
			v = named.Value
		}
		detached, err := codec.DetachValue(v)
		if err != nil {
			return nil, err
		}
		encoded[i] = encodeValue(detached)
		if isNamed {
			encoded[i].Name = append([]byte{}, named.Name...)
		}
	}
	return encoded, nil
}

// encodeValue takes what [codec.DetachValue] gives.
func encodeValue(v any) *Value {
	if detached, ok := v.(codec.Detached); ok {
		encoded := encodeValue(detached.Value)
		encoded.AsJson = detached.JSON
		return encoded
	}
	if duration, ok := v.(time.Duration); ok {
		return &Value{Value: &Value_Bigint{int64(duration)}, IsDuration: true}
	}
	if scalar := encodeScalar(v); scalar != nil {
		return &Value{Value: scalar}
	}
	parts := new(List)
	add := func(values ...any) {
		for _, part := range values {
			parts.Values = append(parts.Values, encodeValue(part))
		}
	}
	switch v := v.(type) {
	case []any:
		if v == nil {
			return &Value{Value: &Value_NilList{true}}
		}
		add(v...)
		return &Value{Value: &Value_List{parts}}
	case []messages.MapEntry:
		for _, entry := range v {
			add(entry.Key, entry.Value)
		}
		return &Value{Value: &Value_Entries{parts}}
	case messages.Row:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			add(name, v[name])
		}
		return &Value{Value: &Value_Row{parts}}
	case map[string]*any:
		for key, value := range v {
			add(key, *value)
		}
		return &Value{Value: &Value_Map{parts}}
	case map[*any]any:
		for key, value := range v {
			add(*key, value)
		}
		return &Value{Value: &Value_Map{parts}}
	}
	if rv := reflect.ValueOf(v); rv.Kind() == reflect.Slice && !rv.IsNil() {
		return &Value{Value: &Value_EmptyListOf{encodeValue(reflect.Zero(rv.Type().Elem()).Interface())}}
	}
	return new(Value)
}

func encodeScalar(v any) isValue_Value {
	switch v := v.(type) {
	case bool:
		return &Value_Boolean{v}
	case int:
		return &Value_UntypedInteger{int64(v)}
	case int32:
		return &Value_Integer{v}
	case int64:
		return &Value_Bigint{v}
	case uint64:
		return &Value_Ubigint{v}
	case float32:
		return &Value_Single{v}
	case float64:
		return &Value_Double{v}
	case string:
		return &Value_Text{[]byte(v)}
	case messages.Literal:
		return &Value_Literal{[]byte(v)}
	case json.Number:
		return &Value_Numeral{string(v)}
	case uuid.UUID:
		return &Value_Uuid{v[:]}
	case time.Time:
		_, zone := v.Zone()
		return &Value_Time{&Time{Seconds: v.Unix(), Nanoseconds: uint32(v.Nanosecond()), Zone: int32(zone)}}
	case messages.TimeOfDay:
		return &Value_TimeOfDay{int64(v)}
	case messages.Interval:
		return &Value_Interval{&Interval{Months: v.Months, Days: v.Days, Microseconds: v.Microseconds}}
	case messages.Decimal:
		return &Value_Decimal{v.String()}
	case *big.Int:
		return &Value_Hugeint{v.String()}
	case []byte:
		if v != nil {
			return &Value_Blob{v}
		}
	case json.RawMessage:
		if v != nil {
			return &Value_Json{v}
		}
	}
	return nil
}

func decodeValues(values []*Value) ([]any, error) {
	if len(values) == 0 {
		return nil, nil
	}
	decoded := make([]any, len(values))
	for i, v := range values {
		var err error
		if decoded[i], err = decodeValue(v); err != nil {
			return nil, err
		}
		if len(v.GetAsJson()) > 0 {
			decoded[i] = codec.Detached{Value: decoded[i], JSON: v.AsJson}
		}
		if name := v.GetName(); name != nil {
			decoded[i] = sql.Named(string(name), decoded[i])
		}
	}
	return decoded, nil
}

func decodeValue(value *Value) (any, error) {
	switch v := value.GetValue().(type) {
	case *Value_Boolean:
		return v.Boolean, nil
	case *Value_UntypedInteger:
		if n := int(v.UntypedInteger); int64(n) == v.UntypedInteger {
			return n, nil
		}
		return v.UntypedInteger, nil
	case *Value_Integer:
		return v.Integer, nil
	case *Value_Bigint:
		if value.GetIsDuration() {
			return time.Duration(v.Bigint), nil
		}
		return v.Bigint, nil
	case *Value_Ubigint:
		return v.Ubigint, nil
	case *Value_Single:
		return v.Single, nil
	case *Value_Double:
		return v.Double, nil
	case *Value_Text:
		return string(v.Text), nil
	case *Value_Literal:
		return messages.Literal(v.Literal), nil
	case *Value_Numeral:
		return json.Number(v.Numeral), nil
	case *Value_Blob:
		return append([]byte{}, v.Blob...), nil
	case *Value_Json:
		return append(json.RawMessage{}, v.Json...), nil
	case *Value_Time:
		return decodeTime(v.Time), nil
	case *Value_TimeOfDay:
		return messages.TimeOfDay(v.TimeOfDay), nil
	case *Value_Interval:
		given := v.Interval
		return messages.Interval{
			Months: given.GetMonths(), Days: given.GetDays(), Microseconds: given.GetMicroseconds(),
		}, nil
	case *Value_Decimal:
		return messages.ParseDecimal(v.Decimal)
	case *Value_Uuid:
		if len(v.Uuid) != len(uuid.UUID{}) {
			return nil, malformed("a UUID has %d bytes", len(v.Uuid))
		}
		return uuid.UUID(v.Uuid), nil
	case *Value_Hugeint:
		if len(v.Hugeint) <= maxDigits {
			if n, ok := new(big.Int).SetString(v.Hugeint, 10); ok {
				return n, nil
			}
		}
		return nil, messages.ErrInvalid.Errorf("no column can hold the number %.40s", v.Hugeint)
	}
	return decodeNested(value)
}

func decodeNested(value *Value) (any, error) {
	var list *List
	switch v := value.GetValue().(type) {
	case *Value_EmptyListOf:
		like, err := decodeValue(v.EmptyListOf)
		if like == nil || reflect.TypeOf(like).Kind() == reflect.Slice {
			return []any{}, err
		}
		return reflect.MakeSlice(reflect.SliceOf(reflect.TypeOf(like)), 0, 0).Interface(), err
	case *Value_NilList:
		return []any(nil), nil
	case *Value_List:
		parts, err := decodeValues(v.List.GetValues())
		return append([]any{}, parts...), err
	case *Value_Entries:
		list = v.Entries
	case *Value_Map:
		list = v.Map
	case *Value_Row:
		list = v.Row
	default:
		if value != nil && len(value.ProtoReflect().GetUnknown()) > 0 {
			return nil, messages.ErrUnsupported.Errorf("a value is of a kind that this version does not know")
		}
		return nil, nil
	}
	parts, err := decodeValues(list.GetValues())
	if err != nil {
		return nil, err
	}
	if len(parts)%2 != 0 {
		return nil, malformed("a key has no value")
	}
	entries := []messages.MapEntry{}
	row := messages.Row{}
	named := map[string]*any{}
	keyed := map[*any]any{}
	for pair := range slices.Chunk(parts, 2) {
		entries = append(entries, messages.MapEntry{Key: pair[0], Value: pair[1]})
		keyed[&pair[0]] = pair[1]
		if name, ok := pair[0].(string); ok {
			row[name] = pair[1]
			named[name] = &pair[1]
		}
	}
	switch {
	case value.GetEntries() != nil:
		return entries, nil
	case len(named) < len(keyed):
		return keyed, nil
	case value.GetRow() != nil:
		return row, nil
	}
	return named, nil
}
