package messages

import (
	"encoding/json"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/google/uuid"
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
)

// structClass tells the Go structs that are one value from those that are a record of fields.
type structClass uint8

const (
	recordClass structClass = iota
	timeClass
	decimalClass
	bigIntClass
	nullableClass // a value and its Valid flag, as in sql.Null
)

// goStruct is what a Go struct type and its tags say.
type goStruct struct {
	class  structClass
	fields []goField
	err    error // why it cannot be a record
}

// goField is an exported field, of the struct itself or of one that it embeds.
type goField struct {
	name     string // of its column
	goName   string
	goType   reflect.Type
	index    []int
	offset   uintptr // from the start of the outer struct, unless indirect
	indirect bool    // reached through an embedded pointer

	declared                     Type // from type=, if it has a Kind
	key, identity, primary, axis bool
	null, notNull                bool
}

var goStructs sync.Map // *goStruct by reflect.Type

func structOf(rt reflect.Type) *goStruct {
	if cached, ok := goStructs.Load(rt); ok {
		return cached.(*goStruct)
	}
	s := &goStruct{class: classOf(rt)}
	if s.class == recordClass {
		if s.err = s.collect(goField{goType: rt}, nil); s.err == nil && len(s.fields) == 0 {
			s.err = ErrInvalid.Errorf("%s has no exported fields", rt)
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
	case rt == reflect.TypeFor[uuid.NullUUID](), rt.PkgPath() == "database/sql" && strings.HasPrefix(rt.Name(), "Null"):
		return nullableClass
	}
	return recordClass
}

func isRecord(rt reflect.Type) bool {
	return rt.Kind() == reflect.Struct && classOf(rt) == recordClass
}

// isDynamicRow reports whether a type is Row or another map[string]any.
func isDynamicRow(rt reflect.Type) bool { return rt.Kind() == reflect.Map && rt.ConvertibleTo(rowType) }

func pointee(rt reflect.Type) reflect.Type {
	if rt.Kind() == reflect.Pointer {
		return rt.Elem()
	}
	return rt
}

// collect adds the fields of the struct at outer, which lies within the types of path.
func (s *goStruct) collect(outer goField, path []reflect.Type) error {
	rt := pointee(outer.goType)
	if slices.Contains(path, rt) {
		return ErrInvalid.Errorf("%s is recursive: it embeds itself", rt)
	}
	for i := range rt.NumField() {
		sf := rt.Field(i)
		tag := sf.Tag.Get("leat")
		f := goField{
			goName: strings.TrimPrefix(rt.Name()+"."+sf.Name, "."), goType: sf.Type,
			index: append(slices.Clone(outer.index), i), offset: outer.offset + sf.Offset, indirect: outer.indirect,
		}
		var err error
		switch pointer := sf.Type.Kind() == reflect.Pointer; {
		case tag == "-":
		case sf.Anonymous && tag == "" && isRecord(pointee(sf.Type)):
			if pointer && !sf.IsExported() {
				return ErrInvalid.Errorf("field %s embeds a pointer to an unexported struct, which cannot be set: embed the struct itself", f.goName)
			}
			f.indirect = f.indirect || pointer
			err = s.collect(f, append(path, rt))
		case sf.IsExported():
			f.name = snakeCase(sf.Name)
			err = s.add(f, tag)
		case tag != "":
			err = ErrInvalid.Errorf("field %s has a leat tag but is not exported", f.goName)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *goStruct) add(f goField, tag string) error {
	name, options, _ := strings.Cut(tag, ",")
	if name != "" {
		f.name = name
	}
	for options != "" {
		var option string
		option, options = cutOption(options)
		switch spelled, typed := strings.CutPrefix(option, "type="); {
		case typed:
			var err error
			if f.declared, err = ParseType(spelled); err != nil {
				return inside(err, "field %s", f.goName)
			}
		case option == "primary":
			f.primary = true
		case option == "axis":
			f.axis = true
		case option == "key", option == "entity":
			f.key = true
		case option == "identity":
			f.identity = true
		case option == "null":
			f.null = true
		case option == "notnull":
			f.notNull = true
		default:
			return ErrInvalid.Errorf("field %s has the unknown option %q: use key, identity, primary, entity, axis, null, notnull or type=", f.goName, option)
		}
	}
	f.notNull = f.notNull || f.keyed()
	if f.notNull && f.null {
		return ErrInvalid.Errorf("field %s cannot be null as well as notnull or part of a key", f.goName)
	}
	for _, other := range s.fields {
		if sameName(other.name, f.name) {
			return ErrInvalid.Errorf("fields %s and %s are both named %q", other.goName, f.goName, f.name)
		}
	}
	s.fields = append(s.fields, f)
	return nil
}

// cutOption splits at the first comma outside parentheses and quotes.
func cutOption(options string) (option, rest string) {
	depth, quoted := 0, false
	for i, c := range options {
		switch {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth == 0:
			return strings.TrimSpace(options[:i]), options[i+1:]
		}
	}
	return strings.TrimSpace(options), ""
}

// snakeCase turns SessionID into session_id, HTTPCode into http_code and UserIDs into user_ids.
func snakeCase(name string) string {
	runes := []rune(name)
	lowerAt := func(i int) bool { return i < len(runes) && unicode.IsLower(runes[i]) }
	var snake strings.Builder
	for i, r := range runes {
		if i > 0 && unicode.IsUpper(r) && runes[i-1] != '_' {
			plural := lowerAt(i+1) && runes[i+1] == 's' && !lowerAt(i+2)
			if !unicode.IsUpper(runes[i-1]) || (lowerAt(i+1) && !plural) {
				snake.WriteByte('_')
			}
		}
		snake.WriteRune(unicode.ToLower(r))
	}
	return snake.String()
}

// recordOf returns the fields of a row type that is a struct or a pointer to one.
func recordOf(rt reflect.Type) ([]goField, error) {
	if !isRecord(pointee(rt)) {
		return nil, ErrInvalid.Errorf("%s cannot be a row: use a struct, a pointer to one, or Row", rt)
	}
	s := structOf(pointee(rt))
	return s.fields, s.err
}

func fieldNames(fields []goField) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return names
}

func (f *goField) keyed() bool { return f.key || f.identity || f.primary || f.axis }
