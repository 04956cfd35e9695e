//go:build cgo

package duck

import (
	"cmp"
	"database/sql/driver"
	"encoding/json"
	"math/big"
	"reflect"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// newArgument converts a Go value exactly. It takes the type that the statement
// expects only where Go's own type leaves that open: an int is as untyped as a
// literal, a time has no unit, and bytes, slices, maps and structs have several readings.
func newArgument(value any, expected messages.Type) (argument, error) {
	if typed, ok := value.(Typed); ok {
		return argument{typed.Type, typed.Cell}, nil
	}
	v := plainValue(reflect.ValueOf(value))
	if !v.IsValid() {
		return argument{}, nil
	}
	if t, isTime := as[time.Time](v); isTime && expected.Kind == messages.KindDate {
		// A date has no zone, so it is compared with what the time's own clock shows.
		_, offset := t.Zone()
		return newArgument(t.UTC().Add(time.Duration(offset)*time.Second), messages.Type{})
	}
	var misfit error // why the value is not of the expected type, which says more than a later failure
	if expected.Kind != 0 && adapts(v, expected.Kind) {
		cell, err := expected.Cell(value)
		if err == nil {
			return argument{expected, cell}, nil
		}
		misfit = err
		if v.Type() == durationType || hasLiteral(v) && !castable(v, expected) {
			return argument{}, err
		}
	}
	if v.Kind() == reflect.Struct && leafType(v).Kind == 0 {
		if valuer, ok := value.(driver.Valuer); ok {
			return valuerArgument(valuer, expected)
		}
	}
	t, err := typeOf([]reflect.Value{v}, 0)
	if err != nil {
		return argument{}, cmp.Or(misfit, err)
	}
	cell, err := t.Cell(value)
	if err != nil {
		return argument{}, cmp.Or(misfit, err)
	}
	return argument{t, cell}, nil
}

var (
	literalType = reflect.TypeFor[messages.Literal]()
	// A time.Duration is a BIGINT, unless its place is for an INTERVAL or a TIME.
	durationType = reflect.TypeFor[time.Duration]()
)

// has reports whether a value is of a Go type, or is a list with such a value in it.
func has(v reflect.Value, wanted reflect.Type, depth int) bool {
	v = plainValue(v)
	if v.Kind() != reflect.Slice {
		return v.IsValid() && v.Type() == wanted
	}
	of := v.Type().Elem()
	mayHoldOne := of == wanted || of.Kind() == reflect.Interface || of.Kind() == reflect.Slice
	if depth > messages.MaxNesting || !mayHoldOne {
		return false
	}
	for _, element := range v.Seq2() {
		if has(element, wanted, depth+1) {
			return true
		}
	}
	return false
}

func hasLiteral(v reflect.Value) bool { return has(v, literalType, 0) }

func hasDuration(v reflect.Value) bool { return has(v, durationType, 0) }

// castable reports whether text that we cannot read as a type may be left to DuckDB, which knows more
// spellings of a time or a number. That is not safe for bytes, since DuckDB takes any text for those,
// nor for a list that also has numbers in it, which DuckDB would round.
func castable(v reflect.Value, to messages.Type) bool {
	if v.Kind() != reflect.Slice {
		return hasLiteral(v) && to.Kind != messages.KindBlob && to.Kind != messages.KindBytes
	}
	for i := 0; to.Kind == messages.KindList && i < v.Len(); i++ {
		if element := plainValue(v.Index(i)); element.IsValid() && !castable(element, to.Fields[0].Type) {
			return false
		}
	}
	return true
}

func valuerArgument(valuer driver.Valuer, expected messages.Type) (argument, error) {
	plain, err := valuer.Value()
	if err != nil {
		return argument{}, err
	}
	if !driver.IsValue(plain) {
		return argument{}, messages.ErrInvalid.Errorf("the Value method of %T gave a %T, which is not a driver.Value",
			valuer, plain)
	}
	return newArgument(plain, expected)
}

// adapts reports whether a Go value leaves its SQL type open enough to be converted to a kind.
func adapts(v reflect.Value, to messages.Kind) bool {
	switch leaf := leafType(v).Kind; {
	case v.Type() == literalType:
		return true
	case v.Type() == durationType:
		return to == messages.KindInterval || to == messages.KindTime
	case v.Kind() == reflect.Int:
		return to == messages.KindInteger || to == messages.KindUBigInt
	case leaf == messages.KindTimestamp, leaf == messages.KindTimestampNS:
		return to == messages.KindTimestamp || to == messages.KindTimestampTZ || to == messages.KindTimestampNS
	case leaf == messages.KindDecimal: // DuckDB would compare the two as decimals, which not every HUGEINT fits
		return to == messages.KindHugeInt
	case leaf == messages.KindText:
		return to == messages.KindBlob
	default:
		return leaf == 0 || leaf == messages.KindBlob || leaf == messages.KindJSON
	}
}

// plainValue follows pointers, interfaces and the likes of sql.Null. NULL is the zero Value.
func plainValue(v reflect.Value) reflect.Value {
	for range messages.MaxNesting {
		switch kind := v.Kind(); {
		case kind == reflect.Pointer, kind == reflect.Interface:
			v = v.Elem()
		case (kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
			return reflect.Value{}
		case kind == reflect.Struct && v.Type() == reflect.TypeFor[codec.Detached]():
			v = v.Field(0)
		case kind != reflect.Struct || !isNullable(v.Type()):
			return v
		case v.Field(1).Bool():
			v = v.Field(0)
		default:
			return reflect.Value{}
		}
	}
	return v
}

func isNullable(t reflect.Type) bool {
	isSQLNull := t.PkgPath() == "database/sql" && strings.HasPrefix(t.Name(), "Null")
	return isSQLNull || t == reflect.TypeFor[uuid.NullUUID]()
}

func as[T any](v reflect.Value) (T, bool) {
	if t := reflect.TypeFor[T](); v.Kind() == t.Kind() && v.CanConvert(t) {
		return reflect.TypeAssert[T](v.Convert(t))
	}
	var zero T
	return zero, false
}

// leafType returns the type that holds a value exactly, or the zero type if it has parts.
func leafType(v reflect.Value) messages.Type {
	if d, ok := as[messages.Decimal](v); ok {
		return decimalType(d)
	}
	if v.Type() == reflect.TypeFor[json.Number]() {
		return numeralType(v.String())
	}
	return messages.Type{Kind: leafKind(v)}
}

func decimalType(d messages.Decimal) messages.Type {
	digits := len(strings.TrimPrefix(d.Unscaled().String(), "-"))
	return messages.Type{Kind: messages.KindDecimal, Precision: max(digits, d.Scale()), Scale: d.Scale()}
}

func numeralType(numeral string) messages.Type {
	switch d, err := messages.ParseDecimal(numeral); {
	case err != nil && isHugeInt(numeral): // it has a digit more than any decimal
		return messages.Type{Kind: messages.KindHugeInt}
	case err != nil:
		return messages.Type{Kind: messages.KindDouble}
	case d.Scale() == 0 && d.Unscaled().IsInt64():
		return messages.Type{Kind: messages.KindBigInt}
	default:
		return decimalType(d)
	}
}

// isHugeInt reports whether a numeral is written as an integer that a HUGEINT holds.
func isHugeInt(numeral string) bool {
	_, err := messages.Type{Kind: messages.KindHugeInt}.Cell(numeral)
	return err == nil && !strings.ContainsAny(numeral, ".eE")
}

func leafKind(v reflect.Value) messages.Kind {
	if t, ok := as[time.Time](v); ok {
		// Unlike TIMESTAMPTZ, these compare with every other kind of time. The session is in UTC.
		if t.Nanosecond()%1000 != 0 && time.Unix(0, t.UnixNano()).Equal(t) {
			return messages.KindTimestampNS
		}
		return messages.KindTimestamp
	}
	if _, ok := as[big.Int](v); ok {
		return messages.KindHugeInt
	}
	switch v.Type() {
	case reflect.TypeFor[messages.TimeOfDay]():
		return messages.KindTime
	case reflect.TypeFor[messages.Interval]():
		return messages.KindInterval
	case reflect.TypeFor[uuid.UUID]():
		return messages.KindUUID
	case reflect.TypeFor[json.RawMessage]():
		return messages.KindJSON
	}
	switch v.Kind() {
	case reflect.Bool:
		return messages.KindBoolean
	case reflect.Int8, reflect.Int16, reflect.Int32, reflect.Uint8, reflect.Uint16:
		return messages.KindInteger
	case reflect.Int, reflect.Int64, reflect.Uint32:
		return messages.KindBigInt
	case reflect.Uint, reflect.Uint64, reflect.Uintptr:
		return messages.KindUBigInt
	case reflect.Float32:
		return messages.KindFloat
	case reflect.Float64:
		return messages.KindDouble
	case reflect.String:
		return messages.KindText
	case reflect.Slice, reflect.Array:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return messages.KindBlob
		}
	}
	return 0
}
