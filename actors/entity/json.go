package entity

import (
	"encoding"
	"encoding/json"
	"reflect"

	"github.com/leatdb/leat/messages"
)

// encode goes through a pointer, without which encoding/json passes over the methods of a
// type such as big.Int. value is not nil.
func encode(value any) (json.RawMessage, error) {
	pointer := reflect.New(reflect.TypeOf(value))
	pointer.Elem().Set(reflect.ValueOf(value))
	text, err := json.Marshal(pointer.Interface())
	if err != nil {
		return nil, messages.ErrInvalid.Errorf("a %T cannot be kept as JSON: %w", value, err)
	}
	return text, nil
}

// part is a type within a state or an event.
type part struct {
	reflect.Type
	inMap bool // it is held in a map's value, where nothing can point to it
}

func marshals(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// survivesJSON refuses a type of which encoding/json would silently lose a part.
func survivesJSON(t part, seen map[part]bool) error {
	pointer := reflect.PointerTo(t.Type)
	if t.inMap && marshals(pointer) && !marshals(t.Type) {
		return messages.ErrInvalid.Errorf("states and events are kept as JSON, which a %s has only through a pointer: give the map pointers", t.Type)
	}
	if seen[t] || pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return nil
	}
	seen[t] = true
	switch kind := t.Kind(); kind {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return survivesJSON(part{t.Elem(), kind == reflect.Map || kind == reflect.Array && t.inMap}, seen)
	case reflect.Interface, reflect.Func, reflect.Chan, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return messages.ErrInvalid.Errorf("states and events are kept as JSON, from which a %s cannot be read back: use a concrete type, or json.RawMessage", t.Type)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Tag.Get("json") == "-" {
				continue
			}
			if !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct) {
				return messages.ErrInvalid.Errorf("states and events are kept as JSON, which would lose the field %s of %s: export it", field.Name, t.Type)
			}
			if err := survivesJSON(part{field.Type, t.inMap}, seen); err != nil {
				return err
			}
		}
	}
	return nil
}
