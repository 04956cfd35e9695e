package codec

import (
	"encoding/json"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/leatdb/leat/messages/fault"
)

var (
	timeType    = reflect.TypeFor[time.Time]()
	decimalType = reflect.TypeFor[Decimal]()
	bigIntType  = reflect.TypeFor[big.Int]()
	uuidType    = reflect.TypeFor[uuid.UUID]()
	literalType = reflect.TypeFor[Literal]()
	rawJSONType = reflect.TypeFor[json.RawMessage]()
	numeralType = reflect.TypeFor[json.Number]()
	entriesType = reflect.TypeFor[[]MapEntry]()
	rowType     = reflect.TypeFor[Row]()

	durationType  = reflect.TypeFor[time.Duration]()
	timeOfDayType = reflect.TypeFor[TimeOfDay]()
	intervalType  = reflect.TypeFor[Interval]()
)

// structClass tells the Go structs that are one value from those that are a record of fields.
type structClass uint8

const (
	recordClass structClass = iota
	timeClass
	decimalClass
	bigIntClass
	intervalClass
	nullableClass // a value and its Valid flag, as in sql.Null
)

// goStruct is what a Go struct type and its tags say.
type goStruct struct {
	class  structClass
	fields []GoField
	err    error // why it cannot be a record
}

// GoField is an exported field, of the struct itself or of one that it embeds.
type GoField struct {
	Name     string // of its column
	GoName   string
	GoType   reflect.Type
	index    []int
	Offset   uintptr // from the start of the outer struct, unless Indirect
	Indirect bool    // reached through an embedded pointer

	declared                     Type // from type=, if it has a Kind
	Key, Identity, Primary, Axis bool
	Null, NotNull                bool

	Default    string // from default=
	Was        string // from was=, the name that its column had before
	Unique     bool
	UniqueName string // from unique=, which the fields of one constraint share
}

var goStructs sync.Map // *goStruct by reflect.Type

func structOf(rt reflect.Type) *goStruct {
	if cached, ok := goStructs.Load(rt); ok {
		return cached.(*goStruct)
	}
	s := &goStruct{class: classOf(rt)}
	if s.class == recordClass {
		s.err = s.collect(GoField{GoType: rt}, nil)
		if s.err == nil && len(s.fields) == 0 {
			s.err = fault.ErrInvalid.Errorf("%s has no exported fields", rt)
		}
	}
	goStructs.Store(rt, s)
	return s
}

func classOf(rt reflect.Type) structClass {
	switch {
	case rt.ConvertibleTo(timeType):
		return timeClass
	case rt.ConvertibleTo(decimalType):
		return decimalClass
	case rt.ConvertibleTo(bigIntType):
		return bigIntClass
	case rt == intervalType: // a struct of the user's that has the same fields is a record
		return intervalClass
	case rt == reflect.TypeFor[uuid.NullUUID](), rt.PkgPath() == "database/sql" && strings.HasPrefix(rt.Name(), "Null"):
		return nullableClass
	}
	return recordClass
}

// IsRecord reports whether a type is a struct of fields, and not one value such as a time.Time.
func IsRecord(rt reflect.Type) bool {
	return rt.Kind() == reflect.Struct && classOf(rt) == recordClass
}

// IsDynamicRow reports whether a type is Row or another map[string]any.
func IsDynamicRow(rt reflect.Type) bool { return rt.Kind() == reflect.Map && rt.ConvertibleTo(rowType) }

// Pointee returns the type that a pointer type points to, and any other type as it is.
func Pointee(rt reflect.Type) reflect.Type {
	if rt.Kind() == reflect.Pointer {
		return rt.Elem()
	}
	return rt
}

// collect adds the fields of the struct that outer holds. path has the structs that embed it, to catch recursion.
func (s *goStruct) collect(outer GoField, path []reflect.Type) error {
	rt := Pointee(outer.GoType)
	if slices.Contains(path, rt) {
		return fault.ErrInvalid.Errorf("%s is recursive: it embeds itself", rt)
	}
	for i := range rt.NumField() {
		sf := rt.Field(i)
		tag := sf.Tag.Get("leat")
		f := GoField{
			GoName: strings.TrimPrefix(rt.Name()+"."+sf.Name, "."), GoType: sf.Type,
			index: append(slices.Clone(outer.index), i), Offset: outer.Offset + sf.Offset, Indirect: outer.Indirect,
		}
		var err error
		switch pointer := sf.Type.Kind() == reflect.Pointer; {
		case tag == "-":
		case sf.Anonymous && tag == "" && IsRecord(Pointee(sf.Type)):
			if pointer && !sf.IsExported() {
				return fault.ErrInvalid.Errorf(
					"field %s embeds a pointer to an unexported struct, which cannot be set: "+
						"embed the struct itself", f.GoName)
			}
			f.Indirect = f.Indirect || pointer
			err = s.collect(f, append(path, rt))
		case sf.IsExported():
			f.Name = snakeCase(sf.Name)
			err = s.add(f, tag)
		case tag != "":
			err = fault.ErrInvalid.Errorf("field %s has a leat tag but is not exported", f.GoName)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// RecordOf returns the fields of a row type that is a struct or a pointer to one.
func RecordOf(rt reflect.Type) ([]GoField, error) {
	if !IsRecord(Pointee(rt)) {
		return nil, fault.ErrInvalid.Errorf("%s cannot be a row: use a struct, a pointer to one, or Row", rt)
	}
	s := structOf(Pointee(rt))
	return s.fields, s.err
}

// FieldNames returns the names of the fields' columns.
func FieldNames(fields []GoField) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}

func (f *GoField) keyed() bool { return f.Key || f.Identity || f.Primary || f.Axis }

// Reach returns the field of a struct, after making any embedded struct on the way to it.
func (f *GoField) Reach(v reflect.Value) reflect.Value {
	for _, i := range f.index {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return v
}

// In returns the field of a struct, or the zero Value if it is behind a nil pointer.
func (f *GoField) In(record reflect.Value) reflect.Value {
	v, err := record.FieldByIndexErr(f.index)
	if err != nil {
		return reflect.Value{}
	}
	return v
}

// IsPlainString reports whether a Go type is a string, other than a [Literal] or a json.Number.
func IsPlainString(rt reflect.Type) bool {
	return rt.Kind() == reflect.String && rt != literalType && rt != numeralType
}
