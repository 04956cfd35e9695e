//go:build cgo

package duck

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/leatdb/leat/messages"
)

// typeOf returns one type for values that share a place, such as a list's elements.
// The first that is not NULL sets the kind, and later numbers and times may widen it.
// A value that does not fit the type is refused later, when it is converted.
func typeOf(values []reflect.Value, depth int) (messages.Type, error) {
	if depth > messages.MaxNesting {
		return messages.Type{}, messages.ErrTooLarge.Errorf("the value nests deeper than %d", messages.MaxNesting)
	}
	for i, v := range values {
		values[i] = plainValue(v)
	}
	values = slices.DeleteFunc(values, func(v reflect.Value) bool { return !v.IsValid() })
	if len(values) == 0 {
		return messages.Type{Kind: messages.KindInteger}, nil
	}
	t := leafType(values[0])
	if t.Kind == 0 {
		return nestedType(values, depth)
	}
	for _, v := range values[1:] {
		t = wider(t, leafType(v))
	}
	return t, nil
}

// wider returns the type for values of two types, which is the first unless both are numbers or times.
func wider(a, b messages.Type) messages.Type {
	either := func(kind messages.Kind) bool { return a.Kind == kind || b.Kind == kind }
	switch {
	case a.Kind == messages.KindTimestamp && b.Kind == messages.KindTimestampNS:
		return b
	case a.Equal(b), !isNumber(a), !isNumber(b):
		return a
	case either(messages.KindFloat), either(messages.KindDouble):
		return messages.Type{Kind: messages.KindDouble}
	case either(messages.KindHugeInt) && a.Scale+b.Scale == 0:
		return messages.Type{Kind: messages.KindHugeInt}
	case either(messages.KindDecimal):
		scale := max(a.Scale, b.Scale)
		precision := min(38, scale+max(wholeDigits(a), wholeDigits(b)))
		return messages.Type{Kind: messages.KindDecimal, Scale: scale, Precision: precision}
	case either(messages.KindHugeInt), either(messages.KindUBigInt):
		return messages.Type{Kind: messages.KindHugeInt}
	}
	return messages.Type{Kind: messages.KindBigInt}
}

var integerDigits = map[messages.Kind]int{
	messages.KindInteger: 10, messages.KindBigInt: 19, messages.KindUBigInt: 20, messages.KindHugeInt: 39,
}

// wholeDigits is how many digits an integer or a decimal may have before its point.
func wholeDigits(t messages.Type) int { return cmp.Or(integerDigits[t.Kind], t.Precision-t.Scale) }

func isNumber(t messages.Type) bool {
	isFloat := t.Kind == messages.KindFloat || t.Kind == messages.KindDouble
	return isFloat || integerDigits[t.Kind] > 0 || t.Kind == messages.KindDecimal
}

func nestedType(values []reflect.Value, depth int) (messages.Type, error) {
	kind := nestedKind(values[0])
	if kind == 0 {
		return messages.Type{}, messages.ErrInvalid.Errorf("a Go %s has no SQL type here: "+
			"if it is a struct, cast the parameter, as in ?::STRUCT(a INTEGER) or ?::JSON", values[0].Type())
	}
	parts := map[string][]reflect.Value{}
	for _, v := range values {
		if nestedKind(v) == kind {
			collect(parts, v, kind)
		}
	}
	t := messages.Type{Kind: kind}
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		part, err := typeOf(parts[name], depth+1)
		if err != nil {
			return t, err
		}
		if kind != messages.KindStruct {
			name = ""
		}
		t.Fields = append(t.Fields, messages.Field{Name: name, Type: part})
	}
	return t, nil
}

// nestedKind reads a map from names to anything, such as a Row, as a struct.
func nestedKind(v reflect.Value) messages.Kind {
	switch t := v.Type(); {
	case t == reflect.TypeFor[[]messages.MapEntry]():
		return messages.KindMap
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		return messages.KindList
	case t.Kind() != reflect.Map:
		return 0
	case t.ConvertibleTo(reflect.TypeFor[messages.Row]()) && v.Len() > 0:
		return messages.KindStruct
	}
	return messages.KindMap
}

// collect groups the parts of a nested value by their field. An empty list or map has no parts,
// so it adds zero values of its Go element types, from which the SQL type can still be told.
func collect(parts map[string][]reflect.Value, v reflect.Value, kind messages.Kind) {
	add := func(field string, part reflect.Value) { parts[field] = append(parts[field], part) }
	entries, listed := as[[]messages.MapEntry](v)
	switch {
	case listed:
		add("key", reflect.Value{})
		add("value", reflect.Value{})
		for _, entry := range entries {
			add("key", reflect.ValueOf(entry.Key))
			add("value", reflect.ValueOf(entry.Value))
		}
	case kind == messages.KindList:
		for i := range v.Len() {
			add("element", v.Index(i))
		}
		if v.Len() == 0 {
			add("element", reflect.Zero(v.Type().Elem()))
		}
	case v.Len() == 0:
		add("key", reflect.Zero(v.Type().Key()))
		add("value", reflect.Zero(v.Type().Elem()))
	default:
		for key, value := range v.Seq2() {
			if kind == messages.KindStruct {
				add(key.String(), value)
			} else {
				add("key", key)
				add("value", value)
			}
		}
	}
}
