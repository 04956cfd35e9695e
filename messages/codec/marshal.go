package codec

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/leatdb/leat/messages/fault"
)

// marshal returns a Go value as JSON. Unlike encoding/json, it refuses text that is not UTF-8.
func marshal(v reflect.Value) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(addressable(v).Addr().Interface()); err != nil {
		return nil, fault.ErrInvalid.Errorf("JSON cannot hold the value: %w", err)
	}
	// encoding/json writes U+FFFD as an escape only in place of invalid UTF-8. The option "string" escapes
	// that once more, and only the value itself tells the result from text that spells such an escape.
	const replaced = `\ufffd`
	if s := asString(text.Bytes()); strings.Contains(s, replaced) {
		if strings.Contains(strings.ReplaceAll(s, `\\`, ""), replaced) || hasInvalidText(v) {
			return nil, errUTF8()
		}
	}
	return bytes.TrimSpace(text.Bytes()), nil
}

// hasInvalidText reports whether a value has a string that is not UTF-8. It visits only the parts that
// encoding/json has just written, so it cannot meet a cycle.
func hasInvalidText(v reflect.Value) bool {
	if !v.IsValid() || reflect.PointerTo(v.Type()).Implements(marshalerType) ||
		reflect.PointerTo(v.Type()).Implements(textMarshalerType) {
		return false
	}
	switch v.Kind() {
	case reflect.String:
		return !utf8.ValidString(v.String())
	case reflect.Pointer, reflect.Interface:
		return hasInvalidText(v.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		for _, element := range v.Seq2() {
			if hasInvalidText(element) {
				return true
			}
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			embedsItself := field.Anonymous && Pointee(field.Type) == v.Type()
			written := (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-" && !embedsItself
			if written && hasInvalidText(value) {
				return true
			}
		}
	}
	return false
}
