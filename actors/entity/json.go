package entity

import (
	"bytes"
	"encoding"
	"encoding/json"
	"reflect"
	"unicode/utf8"

	"github.com/leatdb/leat/messages"
)

// encode returns a state's or an event's JSON, and refuses a value that would be read back
// as another. value is not nil.
func encode(value any) (json.RawMessage, error) {
	// Without a pointer, encoding/json passes over the methods of a type such as big.Int.
	original, back := pointerTo(reflect.ValueOf(value)), reflect.New(reflect.TypeOf(value))
	text, err := json.Marshal(original.Interface())
	if err != nil {
		return nil, messages.ErrInvalid.Errorf("a %T cannot be kept as JSON: %w", value, err)
	}
	if err := json.Unmarshal(text, back.Interface()); err != nil {
		return nil, messages.ErrInvalid.Errorf("a %T cannot be read back from its JSON: %w", value, err)
	}
	if f := changedPart(original.Elem(), back.Elem()); f != nil {
		return nil, messages.ErrInvalid.Errorf("a %T cannot be kept as JSON: %w", value, f)
	}
	if hadBadUTF8(text, back.Interface()) {
		return nil, messages.ErrInvalid.Errorf(
			"a %T cannot be kept as JSON: it has text that is not valid UTF-8", value)
	}
	return text, nil
}

// hadBadUTF8 finds bad text that came from a type's own methods. encoding/json writes U+FFFD
// as an escape only in place of bad UTF-8, so the value that was read back has fewer escapes.
func hadBadUTF8(text []byte, back any) bool {
	if !utf8.Valid(text) {
		return true
	}
	escape := []byte(`\ufffd`)
	if !bytes.Contains(text, escape) {
		return false
	}
	again, err := json.Marshal(back)
	return err != nil || bytes.Count(again, escape) < bytes.Count(text, escape)
}

// pointerTo returns a pointer to a value, or to a copy if it has no address.
func pointerTo(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v.Addr()
	}
	pointer := reflect.New(v.Type())
	pointer.Elem().Set(v)
	return pointer
}

// isKept reports whether a struct's field is meant to be in its JSON.
func isKept(field reflect.StructField) bool {
	embeddedStruct := field.Anonymous && field.Type.Kind() == reflect.Struct
	return field.Tag.Get("json") != "-" && (field.IsExported() || embeddedStruct)
}

// part is a type within a state or an event.
type part struct {
	reflect.Type
	inMap bool // it is held in a map's value, where nothing can point to it
}

func marshals(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func unmarshals(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[json.Unmarshaler]()) ||
		t.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// survivesJSON refuses a type of which encoding/json would silently lose a part.
func survivesJSON(t part, seen map[part]bool) error {
	pointer := reflect.PointerTo(t.Type)
	if t.inMap && marshals(pointer) && !marshals(t.Type) {
		return messages.ErrInvalid.Errorf("states and events are kept as JSON, "+
			"which a %s has only through a pointer: give the map pointers", t.Type)
	}
	if seen[t] || unmarshals(pointer) {
		return nil
	}
	seen[t] = true
	switch kind := t.Kind(); kind {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return survivesJSON(part{t.Elem(), kind == reflect.Map || kind == reflect.Array && t.inMap}, seen)
	case reflect.Interface, reflect.Func, reflect.Chan, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return messages.ErrInvalid.Errorf("states and events are kept as JSON, "+
			"from which a %s cannot be read back: use a concrete type, or json.RawMessage", t.Type)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Tag.Get("json") == "-" {
				continue
			}
			if !isKept(field) {
				return messages.ErrInvalid.Errorf("states and events are kept as JSON, "+
					"which would lose the field %s of %s: export it", field.Name, t.Type)
			}
			if err := survivesJSON(part{field.Type, t.inMap}, seen); err != nil {
				return err
			}
		}
	}
	return nil
}
