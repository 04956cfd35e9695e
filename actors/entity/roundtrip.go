package entity

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"unicode/utf8"
)

// fault is what is wrong with a part of a state or an event.
type fault struct {
	path string // such as .Lines[2].Price
	what string
}

func (f *fault) Error() string {
	if f.path == "" {
		return "it " + f.what
	}
	return strings.TrimPrefix(f.path, ".") + " " + f.what
}

// within returns the fault as seen from one step further out.
func (f *fault) within(step string) *fault { return &fault{step + f.path, f.what} }

func faultUnless(same bool) *fault {
	if same {
		return nil
	}
	return &fault{what: "would be read back as another value"}
}

// changedPart compares a value with what was read back from its JSON. An empty slice or map
// counts as nil, and fields that are not meant to be kept are passed over.
func changedPart(value, back reflect.Value) *fault {
	how := comparisonOf(value.Type())
	if how.equal != nil && value.CanInterface() {
		return faultUnless(how.equal(value, back))
	}
	switch value.Kind() {
	case reflect.String:
		if value.String() != back.String() && !utf8.ValidString(value.String()) {
			return &fault{what: "is not valid UTF-8"}
		}
	case reflect.Pointer, reflect.Interface:
		if value.IsNil() || back.IsNil() {
			return faultUnless(value.IsNil() == back.IsNil())
		}
		if value.Elem().Type() != back.Elem().Type() {
			return faultUnless(false)
		}
		return changedPart(value.Elem(), back.Elem())
	case reflect.Struct:
		for _, field := range how.fields {
			if f := changedPart(value.FieldByIndex(field.Index), back.FieldByIndex(field.Index)); f != nil {
				return f.within("." + field.Name)
			}
		}
		return nil
	case reflect.Slice, reflect.Array:
		return changedElement(value, back)
	case reflect.Map:
		return changedEntry(value, back)
	case reflect.Func, reflect.Chan: // Only a type with its own JSON has these, and they are not data.
		return nil
	}
	return faultUnless(value.Equal(back))
}

func changedElement(value, back reflect.Value) *fault {
	if value.Len() != back.Len() {
		return faultUnless(false)
	}
	if value.Type() == reflect.TypeFor[[]byte]() { // Base64 keeps any bytes.
		return nil
	}
	for i := range value.Len() {
		if f := changedPart(value.Index(i), back.Index(i)); f != nil {
			return f.within(fmt.Sprintf("[%d]", i))
		}
	}
	return nil
}

func changedEntry(value, back reflect.Value) *fault {
	var byText map[string]reflect.Value // back's keys, once one is needed that == does not find
	for key, element := range value.Seq2() {
		other := back.MapIndex(key)
		if !other.IsValid() {
			if byText == nil {
				byText = keysByText(back)
			}
			text := keyText(key)
			if !utf8.ValidString(text) {
				return &fault{what: "has a key that is not valid UTF-8"}
			}
			otherKey, found := byText[text]
			if !found || changedPart(key, otherKey) != nil {
				return &fault{what: fmt.Sprintf("has the key %q, which would be read back as another", text)}
			}
			other = back.MapIndex(otherKey)
		}
		if f := changedPart(element, other); f != nil {
			return f.within(fmt.Sprintf("[%v]", key))
		}
	}
	return faultUnless(value.Len() == back.Len())
}

func keysByText(m reflect.Value) map[string]reflect.Value {
	keys := make(map[string]reflect.Value, m.Len())
	for key := range m.Seq() {
		keys[keyText(key)] = key
	}
	return keys
}

func keyText(key reflect.Value) string {
	if marshaler, ok := reflect.TypeAssert[encoding.TextMarshaler](key); ok {
		if text, err := marshaler.MarshalText(); err == nil {
			return string(text)
		}
	}
	return fmt.Sprint(key)
}

// comparison is how to compare the values of one type.
type comparison struct {
	equal  func(value, back reflect.Value) bool // if set, in place of comparing their parts
	fields []reflect.StructField                // those that are kept
}

var comparisons sync.Map // of each reflect.Type, its *comparison

func comparisonOf(t reflect.Type) *comparison {
	if known, ok := comparisons.Load(t); ok {
		return known.(*comparison)
	}
	how := &comparison{equal: ownEquality(t)}
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if isKept(field) {
				how.fields = append(how.fields, field)
			}
		}
	}
	comparisons.Store(t, how)
	return how
}

// ownEquality returns how a type that makes its own JSON compares its values, if it says. Such
// a type may hold one value in several ways, as time.Time and big.Rat do.
func ownEquality(t reflect.Type) func(value, back reflect.Value) bool {
	pointer := reflect.PointerTo(t)
	switch {
	case t == reflect.TypeFor[json.RawMessage](): // It loses only its spacing.
		return func(_, _ reflect.Value) bool { return true }
	case t == reflect.TypeFor[json.Number](): // Its zero value is written as 0.
		return func(value, back reflect.Value) bool { return value.Len() == 0 || value.Equal(back) }
	case !marshals(pointer):
		return nil
	}
	if method, ok := pointer.MethodByName("Equal"); ok && compares(method, reflect.Bool) {
		return func(value, back reflect.Value) bool { return compareBy(method, value, back).Bool() }
	}
	if method, ok := pointer.MethodByName("Cmp"); ok && compares(method, reflect.Int) {
		return func(value, back reflect.Value) bool { return compareBy(method, value, back).Int() == 0 }
	}
	return nil
}

// compares reports whether a pointer's method takes one more of its type, and returns a kind.
func compares(method reflect.Method, result reflect.Kind) bool {
	f := method.Type
	return f.NumIn() == 2 && (f.In(1) == f.In(0) || f.In(1) == f.In(0).Elem()) &&
		f.NumOut() == 1 && f.Out(0).Kind() == result
}

func compareBy(method reflect.Method, value, back reflect.Value) reflect.Value {
	if method.Type.In(1) != back.Type() {
		back = pointerTo(back)
	}
	return method.Func.Call([]reflect.Value{pointerTo(value), back})[0]
}
