package messages

import (
	"reflect"
	"slices"
)

// DefinitionOf returns the relation whose rows are the struct T.
//
// Each exported field is a column, named in snake_case, and an embedded struct's
// fields count as T's own. A pointer, sql.Null, slice or map is nullable, and any
// other field is NOT NULL. A tag such as `leat:"total,notnull,type=DECIMAL(12,2)"`
// gives a name and any of the options key, identity, null, notnull and type=.
// Fields tagged primary make it a table, and entity and axis an attribute table.
// The tag `leat:"-"` leaves a field out.
func DefinitionOf[T any](name string) (Definition, error) {
	rt := reflect.TypeFor[T]()
	if isDynamicRow(rt) {
		return Definition{}, ErrInvalid.Errorf("%s does not say what its columns are: use a struct, or write a Definition", rt)
	}
	fields, err := recordOf(rt)
	if err != nil {
		return Definition{}, err
	}
	d := Definition{Name: name}
	for _, f := range fields {
		t, err := f.columnType([]reflect.Type{pointee(rt)})
		if err != nil {
			return Definition{}, err
		}
		nullable := f.null || f.indirect || canBeNull(f.goType)
		d.Columns = append(d.Columns, Column{Name: f.name, Type: t, NotNull: f.notNull || !nullable})
		if f.key {
			d.Key = append(d.Key, f.name)
		}
		if f.identity {
			d.Identity = append(d.Identity, f.name)
		}
		if f.primary {
			d.Kind, d.PrimaryKey = Table, append(d.PrimaryKey, f.name)
		}
		if f.axis && d.Axis != "" {
			return d, ErrInvalid.Errorf("both %s and %s are tagged axis, and there is only one", d.Axis, f.name)
		} else if f.axis {
			d.Kind, d.Axis = AttributeTable, f.name
		}
	}
	for i := 0; d.Axis != "" && i < len(fields); i++ {
		d.Columns[i].NotNull = fields[i].notNull // an attribute is nullable, whatever its Go type
	}
	return d.Checked()
}

// ColumnsOf returns the names of the columns that the fields of the struct T map to,
// which may be system columns. It returns nil for [Row], which takes any.
func ColumnsOf[T any]() ([]string, error) {
	rt := reflect.TypeFor[T]()
	if isDynamicRow(rt) {
		return nil, nil
	}
	fields, err := recordOf(rt)
	if err != nil {
		return nil, err
	}
	return fieldNames(fields), nil
}

// CheckFields returns nil if each field of the struct T has a column in a relation, and can
// hold at least some of that column's values. A [Row] suits any relation.
//
// Engine only.
func CheckFields[T any](stored Definition) error {
	rt := reflect.TypeFor[T]()
	if isDynamicRow(rt) {
		return nil
	}
	fields, err := recordOf(rt)
	for _, f := range fields {
		i := slices.IndexFunc(stored.Columns, func(c Column) bool { return sameName(c.Name, f.name) })
		if i < 0 {
			return ErrInvalid.Errorf("%s has a field for the column %q, which %q lacks", rt, f.name, stored.Name)
		}
		if t := stored.Columns[i].Type; !t.mayFill(f.goType) {
			return ErrInvalid.Errorf("column %q of %q is %s, which the field %s, a Go %s, cannot hold", f.name, stored.Name, t, f.goName, f.goType)
		}
	}
	return err
}

// mayFill reports false only if a Go type can hold no value of the type. It calls none of the Go type's methods.
func (t *Type) mayFill(rt reflect.Type) bool {
	rt = pointee(rt)
	if rt.Kind() == reflect.Struct && classOf(rt) == nullableClass {
		rt = rt.Field(0).Type
	}
	switch kind := rt.Kind(); {
	case t.Kind == KindJSON, isRecord(rt), kind == reflect.Array, kind == reflect.Interface, kind == reflect.Pointer:
		return true // it depends on the value
	case len(t.Fields) > 0:
		return kind == reflect.Slice || kind == reflect.Map || kind == reflect.String
	}
	return t.set(make([]byte, t.Width()), reflect.New(rt).Elem()) == nil
}

func canBeNull(rt reflect.Type) bool {
	switch rt.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		return true
	}
	return rt.Kind() == reflect.Struct && classOf(rt) == nullableClass
}

func (f *goField) columnType(path []reflect.Type) (Type, error) {
	if f.declared.Kind != 0 {
		return f.declared, nil
	}
	t, err := defaultType(f.goType, path)
	if err != nil {
		return t, inside(err, "field %s", f.goName)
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

// defaultType returns the type that holds a Go type, which lies within the types of path.
func defaultType(rt reflect.Type, path []reflect.Type) (Type, error) {
	if slices.Contains(path, rt) {
		return Type{}, ErrInvalid.Errorf("%s is recursive, and no column type is: store it with type=JSON", rt)
	}
	path = append(path, rt)
	switch kind := rt.Kind(); {
	case rt == uuidType:
		return Type{Kind: KindUUID}, nil
	case rt == rawJSONType:
		return Type{Kind: KindJSON}, nil
	case rt == numeralType, rt == entriesType, kind == reflect.Interface:
		return Type{}, errNeedsType(rt, "JSON")
	case defaultKinds[kind] != 0:
		return Type{Kind: defaultKinds[kind]}, nil
	case kind == reflect.Pointer:
		return defaultType(rt.Elem(), path)
	case kind == reflect.Slice && holdsBytes(rt):
		return Type{Kind: KindBlob}, nil
	case kind == reflect.Array && holdsBytes(rt):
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
	return Type{}, ErrInvalid.Errorf("no column type holds a Go %s: leave it out with `leat:\"-\"`", rt)
}

func holdsBytes(rt reflect.Type) bool { return rt.Elem().Kind() == reflect.Uint8 }

func errNeedsType(rt reflect.Type, example string) error {
	return ErrInvalid.Errorf("%s has no default column type: add an option such as type=%s", rt, example)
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
	case nullableClass:
		return defaultType(rt.Field(0).Type, path)
	}
	t := Type{Kind: KindStruct}
	for _, f := range s.fields {
		if f.keyed() {
			return t, ErrInvalid.Errorf("field %s is inside a column, so it cannot be a key or an identity", f.goName)
		}
		part, err := f.columnType(path)
		if err != nil {
			return t, err
		}
		t.Fields = append(t.Fields, Field{f.name, part})
	}
	return t, s.err
}
