package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/jsonscan"
)

// decode reads one JSON object with no fields but T's. shape shows a client what is wanted.
func decode[T any](text []byte, shape string) (value T, err error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&value)
	var problem string
	misfit, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !utf8.Valid(text):
		problem = "it is not valid UTF-8"
	case wrongType && misfit.Field != "":
		field := misfit.Field[strings.LastIndexByte(misfit.Field, '.')+1:] // without the Go struct that has it
		problem = "a JSON " + misfit.Value + " does not fit " + field
	case wrongType:
		problem = "it is a JSON " + misfit.Value
	case errors.Is(err, io.EOF):
		problem = "it is empty"
	case err != nil:
		problem = strings.TrimPrefix(err.Error(), "json: ")
	case len(bytes.TrimLeft(text[decoder.InputOffset():], " \t\r\n")) > 0:
		problem = "it goes on after the object"
	default:
		problem = misread(text)
	}
	if problem == "" {
		return value, nil
	}
	return value, messages.ErrInvalid.Errorf("expected %s, but %.200s", shape, problem)
}

// misread says what encoding/json has changed or dropped in a valid object, or returns "".
func misread(object []byte) string {
	if escape, found := jsonscan.LoneSurrogate(object); found {
		return "it has " + escape + ", which is half of a surrogate pair"
	}
	if name, found := repeatedName(object); found {
		return fmt.Sprintf("it has the field %.100q twice", name)
	}
	return ""
}

// repeatedName returns a name that a valid object has twice, of which encoding/json would keep only the last.
// Case is ignored, as it is for both fields and SQL's parameters.
func repeatedName(object []byte) (name string, found bool) {
	seen := map[string]bool{}
	for member := range jsonscan.Members(object) {
		_ = json.Unmarshal(member.Name, &name) // a name in a valid object is a valid string
		folded := strings.ToLower(strings.ToUpper(name))
		if seen[folded] {
			return name, true
		}
		seen[folded] = true
	}
	return "", false
}

// hasField reports whether valid JSON is an object with a field.
func hasField(value []byte, name string) bool {
	if value[0] != '{' {
		return false
	}
	for member := range jsonscan.Members(value) {
		if strings.EqualFold(string(member.Name), `"`+name+`"`) {
			return true
		}
	}
	return false
}

// lineOf returns one of this package's own answers as a line of JSON.
func lineOf[T any](x *exchange, value T) []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return lineOf(x, failureOf(err))
	}
	if x.speller.Quote {
		return quoteNumbers(line.Bytes())
	}
	return line.Bytes()
}

// quoteNumbers makes a string of each number in a line of JSON.
func quoteNumbers(line []byte) []byte {
	quoted := make([]byte, 0, len(line)+32)
	copied := 0
	inNumber := false
	for i, c := range jsonscan.OutsideStrings(line) {
		numeric := c == '-' || '0' <= c && c <= '9' || inNumber && strings.IndexByte(".eE+", c) >= 0
		if numeric != inNumber {
			quoted = append(append(quoted, line[copied:i]...), '"')
			copied = i
			inNumber = numeric
		}
	}
	return append(quoted, line[copied:]...)
}
