package codec

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"

	"github.com/leatdb/leat/messages/fault"
)

// scanner is sql.Scanner.
type scanner interface{ Scan(src any) error }

// callScanner gives a scanner the plain values that it expects from database/sql.
func (t *Type) callScanner(cell []byte, to scanner) error {
	var plain any
	switch {
	case cell == nil:
	case t.Kind == KindInteger, t.Kind == KindBigInt:
		plain = signed(cell)
	case t.Kind.isFloat():
		plain = float(cell)
	case t.Kind == KindBoolean, t.Kind == KindBlob, t.Kind == KindBytes, IsTime(t.Kind):
		plain = t.Value(cell)
	case t.Kind == KindJSON, len(t.Fields) > 0:
		plain = t.appendText(nil, cell)
	default:
		plain = t.Format(cell)
	}
	if err := to.Scan(plain); err != nil {
		return fault.ErrInvalid.Wrap(err)
	}
	return nil
}

// Set stores a cell in an addressable Go value.
func Set(t *Type, cell []byte, v reflect.Value) error {
	if IsNullFor(t, cell, v.Type()) {
		return t.setNull(v)
	}
	for n := 0; v.Kind() == reflect.Pointer && n < maxIndirections; n++ {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	rt := v.Type()
	class := recordClass
	if rt.Kind() == reflect.Struct {
		class = structOf(rt).class
	}
	var held bool
	switch kind := rt.Kind(); {
	case kind == reflect.Interface && rt.NumMethod() == 0, rt == entriesType && t.Kind == KindMap:
		v.Set(reflect.ValueOf(t.Value(cell)))
		return nil
	case class == nullableClass:
		v.Field(1).SetBool(true)
		return Set(t, cell, v.Field(0))
	case rt == rawJSONType && t.Kind != KindJSON:
		v.SetBytes(AppendJSON(t, nil, cell))
		return nil
	case kind == reflect.String:
		if t.Kind == KindJSON || ((t.Kind == KindBlob || t.Kind == KindBytes) && rt != literalType) {
			v.SetString(string(cell))
		} else {
			v.SetString(t.Format(cell))
		}
		return nil
	case kind == reflect.Slice && HoldsBytes(rt) && (t.Kind == KindTime || t.Kind == KindInterval):
		v.SetBytes(t.appendText(nil, cell))
		return nil
	case kind == reflect.Slice && HoldsBytes(rt) && t.Kind != KindList:
		held = t.isBytes()
		if held {
			v.SetBytes(bytes.Clone(cell))
		}
	case t.Kind == KindJSON:
		return unmarshalInto(cell, v)
	case kind == reflect.Array && HoldsBytes(rt) && t.Kind != KindList:
		held = t.setArray(cell, v)
	case kind == reflect.Struct && class == recordClass && t.Kind != KindStruct:
		if custom, ok := reflect.TypeAssert[scanner](v.Addr()); ok {
			return t.callScanner(cell, custom)
		}
	case len(t.Fields) > 0 && class == recordClass:
		return t.setNested(cell, v)
	default:
		held = t.setScalar(cell, v, class)
	}
	if !held {
		return t.notHeld(cell, rt)
	}
	return nil
}

func (t *Type) notHeld(cell []byte, rt reflect.Type) error {
	return fault.ErrInvalid.Errorf("a Go %s cannot hold the %s %.60q", rt, t.Kind, t.Format(cell))
}

func (t *Type) isBytes() bool {
	return t.Kind == KindBlob || t.Kind == KindBytes || t.Kind == KindUUID || t.Kind == KindText || t.Kind == KindJSON
}

func (t *Type) setArray(cell []byte, v reflect.Value) bool {
	if t.Kind == KindText && v.Type() == uuidType {
		var err error
		if cell, err = (Type{Kind: KindUUID}).Cell(asString(cell)); err != nil {
			return false
		}
	}
	return t.isBytes() && len(cell) == v.Len() && copy(v.Bytes(), cell) == len(cell)
}

func unmarshalInto(text []byte, v reflect.Value) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	v.SetZero()
	if err := decoder.Decode(v.Addr().Interface()); err != nil {
		return fault.ErrInvalid.Errorf("a Go %s cannot hold the JSON: %w", v.Type(), err)
	}
	return checkNullsKept(text, v)
}

func setAs[T any](v reflect.Value, value T) { *(*T)(v.Addr().UnsafePointer()) = value }

func (t *Type) setScalar(cell []byte, v reflect.Value, class structClass) bool {
	switch {
	case t.Kind == KindBoolean && v.Kind() == reflect.Bool:
		v.SetBool(cell[0] == 1)
		return true
	case IsTime(t.Kind) && class == timeClass:
		setAs(v, TimeOf(t.Kind, cell))
		return true
	case t.Kind == KindTime && (v.Type() == timeOfDayType || v.Type() == durationType):
		v.SetInt(int64(timeOfDayOf(cell)))
		return true
	case t.Kind == KindInterval && class == intervalClass:
		setAs(v, intervalOf(cell))
		return true
	case t.Kind == KindInterval && v.Type() == durationType:
		duration, held := intervalOf(cell).Duration()
		v.SetInt(int64(duration))
		return held
	case v.Type() == timeOfDayType:
		return false
	case t.Kind.isFloat() && v.CanFloat():
		f := float(cell)
		v.SetFloat(f)
		return v.Float() == f || math.IsNaN(f)
	case t.Kind.isFloat():
		n, ok := floatNumber(float(cell), 8*len(cell))
		return ok && setNumber(n, v, class)
	}
	return t.Kind.isExact() && setNumber(t.number(cell), v, class)
}

func setNumber(n number, v reflect.Value, class structClass) bool {
	switch {
	case v.CanInt():
		whole, ok := n.int64()
		v.SetInt(whole)
		return ok && !v.OverflowInt(whole)
	case v.CanUint():
		whole, ok := n.uint64()
		v.SetUint(whole)
		return ok && !v.OverflowUint(whole)
	case v.CanFloat():
		// A float holds the decimals that it converts back to, such as 0.1.
		size := v.Type().Bits()
		v.SetFloat(n.float(size))
		back, ok := floatNumber(v.Float(), size)
		return ok && back.equal(n)
	case class == decimalClass:
		n, ok := n.rescaled(min(max(n.scale, 0), maxPrecision))
		setAs(v, Decimal{n})
		return ok && n.within(maxPrecision)
	case class == bigIntClass:
		n, ok := n.rescaled(0)
		setAs(v, *n.unscaled.BigInt())
		return ok
	}
	return false
}

// Scan stores a cell through a pointer, which may be a sql.Scanner.
func Scan(t *Type, cell []byte, dest any) error {
	pointer := reflect.ValueOf(dest)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return fault.ErrInvalid.Errorf("the destination must be a pointer that is not nil, and is a %T", dest)
	}
	v := pointer.Elem()
	if custom, ok := dest.(scanner); ok && v.Type() != uuidType && (v.Kind() != reflect.Struct || IsRecord(v.Type())) {
		return t.callScanner(cell, custom)
	}
	return Set(t, cell, v)
}

// MayFill reports false only if a Go type can hold no value of the type. It calls none of the Go type's methods.
func MayFill(t *Type, rt reflect.Type) bool {
	rt = Pointee(rt)
	if rt.Kind() == reflect.Struct && classOf(rt) == nullableClass {
		rt = rt.Field(0).Type
	}
	switch kind := rt.Kind(); {
	case t.Kind == KindJSON, IsRecord(rt), kind == reflect.Array, kind == reflect.Interface, kind == reflect.Pointer:
		return true // it depends on the value
	case len(t.Fields) > 0:
		return kind == reflect.Slice || kind == reflect.Map || kind == reflect.String
	}
	return Set(t, make([]byte, t.Width()), reflect.New(rt).Elem()) == nil
}
