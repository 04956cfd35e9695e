package codec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages/fault"
)

var (
	scannerType     = reflect.TypeFor[scanner]()
	unmarshalerType = reflect.TypeFor[json.Unmarshaler]()
)

func errCannotHoldNull(rt reflect.Type) error {
	return fault.ErrInvalid.Errorf("a Go %s cannot hold NULL: use a pointer or sql.Null", rt)
}

func (f *GoField) errCannotHoldNull() error {
	return fault.ErrInvalid.Errorf("the field %s, a Go %s, cannot hold NULL: "+
		"use a pointer or sql.Null, or tag it null to read NULL as its zero value", f.GoName, f.GoType)
}

// TakesNull reports whether NULL may leave the field with its zero value.
func (f *GoField) TakesNull() bool { return f.Null || CanBeNull(f.GoType) }

// IsNullFor reports whether a cell counts as NULL when it is read into a Go type. JSON's null does so
// if the type has no way to show it, because encoding/json would leave a zero there without a word.
func IsNullFor(t *Type, cell []byte, rt reflect.Type) bool {
	if cell == nil {
		return true
	}
	if t.Kind != KindJSON || string(bytes.TrimSpace(cell)) != "null" {
		return false
	}
	// A string shows null as its text. A type with its own UnmarshalJSON decides for itself, except that
	// those of a time and a decimal ignore null.
	decidesItself := reflect.PointerTo(rt).Implements(unmarshalerType) && rt != timeType && rt != decimalType
	return !CanBeNull(rt) && rt.Kind() != reflect.String && !decidesItself
}

// setNull stores NULL in an addressable value that is not a field.
func (t *Type) setNull(v reflect.Value) error {
	v.SetZero()
	switch {
	case CanBeNull(v.Type()):
		return nil
	case scansNull(v.Type()):
		return t.callScanner(nil, v.Addr().Interface().(scanner))
	}
	return errCannotHoldNull(v.Type())
}

// scansNull reports whether a type is a sql.Scanner that is given its values, and so decides about NULL too.
func scansNull(rt reflect.Type) bool {
	return IsRecord(rt) && reflect.PointerTo(rt).Implements(scannerType)
}

// SetNullField stores NULL in a field of a new record. Call it once the record's other fields are set:
// an embedded pointer that is still nil then shows that all of its fields are NULL.
func SetNullField(t *Type, f *GoField, record reflect.Value) error {
	v := f.In(record)
	switch {
	case f.TakesNull() || !v.IsValid():
		return nil
	case scansNull(f.GoType):
		return t.setNull(v)
	}
	return f.errCannotHoldNull()
}

// CanBeNull reports whether a Go type has a value that stands for NULL.
func CanBeNull(rt reflect.Type) bool {
	switch rt.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		return true
	}
	return rt.Kind() == reflect.Struct && classOf(rt) == nullableClass
}

// checkNullsKept refuses a value that was decoded from JSON if a null inside has become a zero, as it does in
// encoding/json. It tells by encoding the value again, so that the rules for names and tags stay that package's.
func checkNullsKept(text []byte, decoded reflect.Value) error {
	if !bytes.Contains(text, []byte("null")) || reflect.PointerTo(decoded.Type()).Implements(unmarshalerType) {
		return nil
	}
	var given, kept any
	again, err := json.Marshal(decoded.Addr().Interface())
	bothRead := err == nil && json.Unmarshal(text, &given) == nil && json.Unmarshal(again, &kept) == nil
	if !bothRead {
		return nil
	}
	if path, lost := lostNull(given, kept); lost {
		return fault.ErrInvalid.Errorf(
			"a Go %s cannot hold the JSON's null at $%s: use a pointer there", decoded.Type(), path)
	}
	return nil
}

// lostNull returns the path of a null in one decoded JSON value where another has something else.
func lostNull(given, kept any) (path string, lost bool) {
	switch given := given.(type) {
	case nil:
		return "", kept != nil
	case []any:
		elements, _ := kept.([]any)
		for i := range min(len(given), len(elements)) {
			if rest, lost := lostNull(given[i], elements[i]); lost {
				return fmt.Sprintf("[%d]%s", i, rest), true
			}
		}
	case map[string]any:
		members, _ := kept.(map[string]any)
		folded := make(map[string]any, len(members)) // a struct's fields match in any case
		for name, member := range members {
			folded[strings.ToLower(name)] = member
		}
		for _, name := range slices.Sorted(maps.Keys(given)) {
			member, found := members[name]
			if !found {
				member = folded[strings.ToLower(name)]
			}
			if rest, lost := lostNull(given[name], member); lost {
				return "." + name + rest, true
			}
		}
	}
	return "", false
}
