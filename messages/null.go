package messages

import (
	"bytes"
	"encoding/json"
	"reflect"
)

var (
	scannerType     = reflect.TypeFor[scanner]()
	unmarshalerType = reflect.TypeFor[json.Unmarshaler]()
)

func errCannotHoldNull(rt reflect.Type) error {
	return ErrInvalid.Errorf("a Go %s cannot hold NULL: use a pointer or sql.Null", rt)
}

func (f *goField) errCannotHoldNull() error {
	return ErrInvalid.Errorf("the field %s, a Go %s, cannot hold NULL: "+
		"use a pointer or sql.Null, or tag it null to read NULL as its zero value", f.goName, f.goType)
}

// takesNull reports whether NULL may leave the field with its zero value.
func (f *goField) takesNull() bool { return f.null || canBeNull(f.goType) }

// isNullFor reports whether a cell is NULL, or is JSON's null, which encoding/json would pass over in a Go type.
func (t *Type) isNullFor(cell []byte, rt reflect.Type) bool {
	if cell == nil {
		return true
	}
	if t.Kind != KindJSON || string(bytes.TrimSpace(cell)) != "null" {
		return false
	}
	// A string takes the JSON's text. The methods of a time and a decimal also pass over null.
	decidesItself := reflect.PointerTo(rt).Implements(unmarshalerType) && rt != timeType && rt != decimalType
	return !canBeNull(rt) && rt.Kind() != reflect.String && !decidesItself
}

// setNull stores NULL in an addressable value that is not a field.
func (t *Type) setNull(v reflect.Value) error {
	v.SetZero()
	switch {
	case canBeNull(v.Type()):
		return nil
	case scansNull(v.Type()):
		return t.callScanner(nil, v.Addr().Interface().(scanner))
	}
	return errCannotHoldNull(v.Type())
}

// scansNull reports whether a type is a sql.Scanner that is given its values, and so decides about NULL too.
func scansNull(rt reflect.Type) bool {
	return isRecord(rt) && reflect.PointerTo(rt).Implements(scannerType)
}

// setNullField stores NULL in a field of a new record. Call it once the record's other fields are set:
// an embedded pointer that is still nil then shows that all of its fields are NULL.
func (t *Type) setNullField(f *goField, record reflect.Value) error {
	v := f.in(record)
	switch {
	case f.takesNull() || !v.IsValid():
		return nil
	case scansNull(f.goType):
		return t.setNull(v)
	}
	return f.errCannotHoldNull()
}
