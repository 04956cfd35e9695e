package entity

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// shapeOf returns a hash of the names and kinds that a type has in JSON, at every depth. The
// order of fields does not count, nor do the names of ordinary Go types. Shapes are stored, so
// what goes into one must never change.
func shapeOf(t reflect.Type) string { return shortHash([]byte(describeShape(t, nil))) }

// describeShape describes a type that lies within the types of outer.
func describeShape(t reflect.Type, outer []reflect.Type) string {
	if i := slices.Index(outer, t); i >= 0 {
		return fmt.Sprint("^", i)
	}
	outer = append(outer, t)
	var parts []string
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		parts = []string{describeShape(t.Elem(), outer)}
	case reflect.Array:
		parts = []string{fmt.Sprint(t.Len()), describeShape(t.Elem(), outer)}
	case reflect.Map:
		parts = []string{describeShape(t.Key(), outer), describeShape(t.Elem(), outer)}
	case reflect.Struct:
		parts = describeFields(t, outer)
	}
	if !marshals(reflect.PointerTo(t)) {
		return fmt.Sprint(t.Kind(), parts)
	}
	if t.Kind() == reflect.Struct && len(parts) == 0 {
		return t.String() // Only its name tells a time.Time from a big.Int.
	}
	return fmt.Sprint("marshalled ", t.Kind(), parts)
}

func describeFields(t reflect.Type, outer []reflect.Type) (parts []string) {
	for field := range t.Fields() {
		if !isKept(field) {
			continue
		}
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.Anonymous || field.Type.Kind() != reflect.Struct { // An embedded struct's name is not in the JSON.
			name = cmp.Or(name, field.Name)
		}
		parts = append(parts, fmt.Sprintf("%q:%s", name, describeShape(field.Type, outer)))
	}
	slices.Sort(parts)
	return parts
}

// isScalar reports whether a type is a plain number, text or boolean.
func isScalar(t reflect.Type) bool {
	zero := reflect.Zero(t)
	number := zero.CanInt() || zero.CanUint() || zero.CanFloat()
	plain := number || t.Kind() == reflect.String || t.Kind() == reflect.Bool
	return plain && !marshals(reflect.PointerTo(t))
}
