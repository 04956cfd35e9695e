package entity

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// decodeStored reads stored JSON into a pointer, and fails if that would pass over a part of it.
//
// It writes the value again and looks for what is missing, because DisallowUnknownFields does not
// reach into a type's own UnmarshalJSON, and does not mind a short array or a null.
func decodeStored(text []byte, into any) error {
	if err := json.Unmarshal(text, into); err != nil {
		return err
	}
	again, err := json.Marshal(into)
	if err != nil {
		return checkKnownFields(text, into)
	}
	if bytes.Equal(text, again) {
		return nil
	}
	stored, kept := parse(text), parse(again)
	f := lostPart(stored, kept, false)
	if f != nil && checkKnownFields(text, into) == nil {
		// The type has every stored field, so one that seems lost may be a field that is omitted when empty.
		f = lostPart(stored, kept, true)
	}
	if f != nil {
		return f
	}
	return nil
}

// hasSameFields reads JSON into a pointer, and reports whether the value has the same fields, no
// more and no fewer.
func hasSameFields(text []byte, into any) bool {
	if decodeStored(text, into) != nil {
		return false
	}
	again, err := json.Marshal(into)
	return err == nil && lostPart(parse(again), parse(text), false) == nil
}

func checkKnownFields(text []byte, like any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(reflect.New(reflect.TypeOf(like).Elem()).Interface())
}

// parse returns the tree of a text that is known to be JSON.
func parse(text []byte) (tree any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&tree)
	return tree
}

const notInType = "is stored, but the type has no place for it"

// lostPart finds a field, an element or a null of one JSON tree that another lacks.
func lostPart(stored, kept any, excuseEmpty bool) *fault {
	switch stored := stored.(type) {
	case nil:
		if kept != nil {
			return &fault{what: "is stored as null, which the type cannot hold"}
		}
	case []any:
		elements, isArray := kept.([]any)
		for i := 0; isArray && i < len(stored); i++ {
			f := &fault{what: notInType}
			if i < len(elements) {
				f = lostPart(stored[i], elements[i], excuseEmpty)
			}
			if f != nil {
				return f.within(fmt.Sprintf("[%d]", i))
			}
		}
	case map[string]any:
		if fields, ok := kept.(map[string]any); ok {
			return lostField(stored, fields, excuseEmpty)
		}
	}
	return nil
}

func lostField(stored, kept map[string]any, excuseEmpty bool) *fault {
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		value, found := keptField(name, stored, kept)
		if found {
			if f := lostPart(stored[name], value, excuseEmpty); f != nil {
				return f.within("." + name)
			}
		} else if !excuseEmpty || !isEmptyJSON(stored[name]) {
			return &fault{"." + name, notInType}
		}
	}
	return nil
}

// keptField returns the field that a stored one was read into. encoding/json matches names in any case.
func keptField(name string, stored, kept map[string]any) (any, bool) {
	if value, found := kept[name]; found {
		return value, true
	}
	for other, value := range kept {
		if _, taken := stored[other]; !taken && strings.EqualFold(name, other) {
			return value, true
		}
	}
	return nil, false
}

// isEmptyJSON reports whether omitempty or omitzero may leave a value out.
func isEmptyJSON(tree any) bool {
	var parts []any
	switch tree := tree.(type) {
	case []any:
		parts = tree
	case map[string]any:
		parts = slices.Collect(maps.Values(tree))
	default:
		return slices.Contains([]any{nil, false, json.Number("0"), "", "0001-01-01T00:00:00Z"}, tree)
	}
	return !slices.ContainsFunc(parts, func(part any) bool { return !isEmptyJSON(part) })
}
