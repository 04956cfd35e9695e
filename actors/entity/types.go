package entity

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/leatdb/leat/messages"
)

// storedTypes is the types of a behavior's events, or of its commands, and the names that they are stored with.
type storedTypes[T any] struct {
	field    string // of the Behavior, that lists them
	examples map[string]T
	names    map[reflect.Type]string
}

func newStoredTypes[T any](field string, examples map[string]T) (storedTypes[T], error) {
	types := storedTypes[T]{field: field, examples: examples, names: map[reflect.Type]string{}}
	for _, name := range slices.Sorted(maps.Keys(examples)) {
		t := reflect.TypeOf(examples[name])
		other, taken := types.names[t]
		switch {
		case t == nil:
			return types, messages.ErrInvalid.Errorf("%q in %s is nil: give a value of its type", name, field)
		case taken:
			return types, messages.ErrInvalid.Errorf("%s is stored as both %q and %q: keep one name in %s, "+
				"and put an event's older name in Upgrades", t, other, name, field)
		}
		if err := survivesJSON(part{Type: t}, map[part]bool{}); err != nil {
			return types, err
		}
		types.names[t] = name
	}
	return types, nil
}

// encode returns the name of a value's type, and its JSON.
func (types storedTypes[T]) encode(value T) (string, json.RawMessage, error) {
	name, ok := types.names[reflect.TypeOf(value)]
	if !ok {
		return "", nil, messages.ErrInvalid.Errorf("a %T is not among the %s", value, types.field)
	}
	text, err := encode(value)
	return name, text, err
}

// decode undoes encode, which another version of the program may have called.
func (types storedTypes[T]) decode(name string, text json.RawMessage) (value T, err error) {
	example, known := types.examples[name]
	if !known {
		return value, messages.ErrUnsupported.Errorf("the type %q is not in %s", name, types.field)
	}
	if value, err = decodeLike(example, text); err != nil {
		return value, messages.ErrUnsupported.Errorf("the JSON cannot be read as %q of %s: %w", name, types.field, err)
	}
	return value, nil
}

// decodeLike reads stored JSON as a value of an example's type.
func decodeLike[T any](example T, text []byte) (T, error) {
	value := reflect.New(reflect.TypeOf(example))
	err := decodeStored(text, value.Interface())
	decoded, _ := value.Elem().Interface().(T)
	return decoded, err
}
