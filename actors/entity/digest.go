package entity

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/messages"
)

// maxCommandDepth stops the walk of a command that refers to itself.
const maxCommandDepth = 1000

// digestOf returns a hash of a command's type and value. Digests are stored, so what goes into
// one must never change.
//
// It does not hash the command's JSON, which would leave out unexported fields and the types
// within interfaces, and so make different commands look the same.
func digestOf(command any) (string, error) {
	text, err := appendValue(nil, reflect.ValueOf(&command).Elem(), 0)
	if err != nil {
		return "", messages.ErrInvalid.Errorf("a %T cannot be named with Once, since it could not be compared with "+
			"a repeat: %w (the tag `leat:\"-\"` leaves a field out)", command, err)
	}
	return shortHash(text), nil
}

func shortHash(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// appendValue appends a text that differs for any two unequal values of v's type. v has an address.
func appendValue(text []byte, v reflect.Value, depth int) ([]byte, error) {
	if depth > maxCommandDepth {
		return nil, errors.New("it refers to itself, or is nested too deeply")
	}
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		return strconv.AppendBool(text, v.Bool()), nil
	case v.CanInt():
		return strconv.AppendInt(text, v.Int(), 10), nil
	case v.CanUint():
		return strconv.AppendUint(text, v.Uint(), 10), nil
	case v.CanFloat():
		return strconv.AppendFloat(text, v.Float(), 'x', -1, 64), nil
	case v.CanComplex():
		return append(text, strconv.FormatComplex(v.Complex(), 'x', -1, 128)...), nil
	case kind == reflect.String:
		return appendSized(text, v.String()), nil
	case kind == reflect.Struct:
		return appendStruct(text, v, depth)
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return appendSized(text, v.Bytes()), nil
	case kind == reflect.Slice, kind == reflect.Array:
		return appendElements(text, v, depth)
	case kind == reflect.Map:
		return appendEntries(text, v, depth)
	case v.IsZero():
		return append(text, "nil"...), nil
	case kind == reflect.Pointer:
		return appendValue(append(text, '&'), v.Elem(), depth+1)
	case kind == reflect.Interface:
		return appendValue(appendSized(text, v.Elem().Type().String()), pointerTo(v.Elem()).Elem(), depth+1)
	}
	return nil, fmt.Errorf("it holds a %s", v.Type())
}

func appendSized[T string | []byte](text []byte, value T) []byte {
	text = strconv.AppendInt(text, int64(len(value)), 10)
	return append(append(text, ':'), value...)
}

func appendElements(text []byte, v reflect.Value, depth int) (_ []byte, err error) {
	text = append(text, '[')
	for i := range v.Len() {
		if text, err = appendValue(text, v.Index(i), depth+1); err != nil {
			return nil, err
		}
		text = append(text, ',')
	}
	return append(text, ']'), nil
}

func appendEntries(text []byte, v reflect.Value, depth int) ([]byte, error) {
	var entries [][]byte
	for key, value := range v.Seq2() {
		entry, err := appendValue(nil, pointerTo(key).Elem(), depth+1)
		if err != nil {
			return nil, err
		}
		if entry, err = appendValue(append(entry, '='), pointerTo(value).Elem(), depth+1); err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return appendSorted(text, entries), nil
}

// appendStruct leaves out fields that are zero and sorts the rest, so that a repeat is still
// known after the program has added a field or moved one.
func appendStruct(text []byte, v reflect.Value, depth int) ([]byte, error) {
	// The fields of these two include caches, which differ between equal values.
	switch value := v.Addr().Interface().(type) {
	case *time.Time:
		_, offset := value.Zone()
		return fmt.Appendf(text, "%d.%d%+d", value.Unix(), value.Nanosecond(), offset), nil
	case proto.Message:
		if !embedsMessage(v.Type()) {
			encoded, err := proto.MarshalOptions{Deterministic: true, AllowPartial: true}.Marshal(value)
			return appendSized(text, encoded), err
		}
	}
	var entries [][]byte
	for field, value := range v.Fields() {
		if field.Tag.Get("leat") == "-" || field.Type == reflect.TypeFor[context.Context]() || isEmptyValue(value) {
			continue
		}
		// A value made from its address may be read even if its field is unexported.
		readable := reflect.NewAt(field.Type, value.Addr().UnsafePointer()).Elem()
		entry, err := appendValue([]byte(field.Name+"="), readable, depth+1)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return appendSorted(text, entries), nil
}

// embedsMessage reports whether a struct has its protobuf methods from a field.
func embedsMessage(t reflect.Type) bool {
	message := reflect.TypeFor[proto.Message]()
	for field := range t.Fields() {
		if field.Anonymous && (field.Type.Implements(message) || reflect.PointerTo(field.Type).Implements(message)) {
			return true
		}
	}
	return false
}

func isEmptyValue(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

func appendSorted(text []byte, entries [][]byte) []byte {
	slices.SortFunc(entries, bytes.Compare)
	text = append(text, '{')
	for _, entry := range entries {
		text = append(append(text, entry...), ',')
	}
	return append(text, '}')
}
