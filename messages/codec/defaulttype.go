package codec

import (
	"reflect"
	"slices"

	"github.com/leatdb/leat/messages/fault"
)

// ColumnType returns the type of the column that holds this field of a record.
func (f *GoField) ColumnType(record reflect.Type) (Type, error) {
	return f.typeWithin([]reflect.Type{record})
}

func (f *GoField) typeWithin(path []reflect.Type) (Type, error) {
	if f.declared.Kind != 0 {
		return f.declared, nil
	}
	t, err := defaultType(f.GoType, path)
	if err != nil {
		return t, fault.Inside(err, "field %s", f.GoName)
	}
	return t, nil
}

var defaultKinds = map[reflect.Kind]Kind{
	reflect.Bool: KindBoolean, reflect.String: KindText, reflect.Float32: KindFloat, reflect.Float64: KindDouble,
	reflect.Int8: KindInteger, reflect.Int16: KindInteger, reflect.Int32: KindInteger,
	reflect.Uint8: KindInteger, reflect.Uint16: KindInteger,
	reflect.Int: KindBigInt, reflect.Int64: KindBigInt, reflect.Uint32: KindBigInt,
	reflect.Uint: KindUBigInt, reflect.Uint64: KindUBigInt,
}

// defaultType returns the type that holds a Go type. path has the Go types around it, to catch recursion.
func defaultType(rt reflect.Type, path []reflect.Type) (Type, error) {
	if slices.Contains(path, rt) {
		return Type{}, fault.ErrInvalid.Errorf("%s is recursive, and no column type is: store it with type=JSON", rt)
	}
	path = append(path, rt)
	switch kind := rt.Kind(); {
	case rt == uuidType:
		return Type{Kind: KindUUID}, nil
	case rt == timeOfDayType:
		return Type{Kind: KindTime}, nil
	case rt == rawJSONType:
		return Type{Kind: KindJSON}, nil
	case rt == numeralType, rt == entriesType, kind == reflect.Interface:
		return Type{}, errNeedsType(rt, "JSON")
	case defaultKinds[kind] != 0:
		return Type{Kind: defaultKinds[kind]}, nil
	case kind == reflect.Pointer:
		return defaultType(rt.Elem(), path)
	case kind == reflect.Slice && HoldsBytes(rt):
		return Type{Kind: KindBlob}, nil
	case kind == reflect.Array && HoldsBytes(rt):
		return Type{Kind: KindBytes, Size: rt.Len()}, nil
	case kind == reflect.Slice, kind == reflect.Array:
		element, err := defaultType(rt.Elem(), path)
		return listOf(element), err
	case kind == reflect.Map:
		key, err := defaultType(rt.Key(), path)
		if err != nil {
			return key, err
		}
		value, err := defaultType(rt.Elem(), path)
		return mapOf(key, value), err
	case kind == reflect.Struct:
		return defaultStructType(rt, path)
	}
	return Type{}, fault.ErrInvalid.Errorf("no column type holds a Go %s: leave it out with `leat:\"-\"`", rt)
}

// HoldsBytes reports whether the elements of a slice or array type are bytes.
func HoldsBytes(rt reflect.Type) bool { return rt.Elem().Kind() == reflect.Uint8 }

func errNeedsType(rt reflect.Type, example string) error {
	return fault.ErrInvalid.Errorf("%s has no default column type: add an option such as type=%s", rt, example)
}

func defaultStructType(rt reflect.Type, path []reflect.Type) (Type, error) {
	s := structOf(rt)
	switch s.class {
	case timeClass:
		return Type{Kind: KindTimestampTZ}, nil
	case decimalClass:
		return Type{}, errNeedsType(rt, "DECIMAL(12,2)")
	case bigIntClass:
		return Type{Kind: KindDecimal, Precision: maxPrecision}, nil
	case intervalClass:
		return Type{Kind: KindInterval}, nil
	case nullableClass:
		return defaultType(rt.Field(0).Type, path)
	}
	t := Type{Kind: KindStruct}
	for _, f := range s.fields {
		if f.keyed() {
			return t, fault.ErrInvalid.Errorf("field %s is inside a column, so it cannot be a key or an identity",
				f.GoName)
		}
		part, err := f.typeWithin(path)
		if err != nil {
			return t, err
		}
		t.Fields = append(t.Fields, Field{f.Name, part})
	}
	return t, s.err
}
