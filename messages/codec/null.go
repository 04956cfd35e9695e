package codec

import (
	"bytes"
	"encoding/json"
	"reflect"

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
