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
		problem = "a JSON " + misfit.Value + " does not fit " + misfit.Field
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
	if escape, found := loneSurrogate(object); found {
		return "it has " + escape + ", which is half of a surrogate pair"
	}
	if name, found := repeatedName(object); found {
		return fmt.Sprintf("it has the field %.100q twice", name)
	}
	return ""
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

// quoteNumbers makes a string of each number in JSON whose numbers are all integers.
func quoteNumbers(text []byte) []byte {
	quoted := make([]byte, 0, len(text)+32)
	inNumber := false
	var s scanner
	for _, c := range text {
		numeric := !s.inString(c) && (c == '-' || '0' <= c && c <= '9')
		if numeric != inNumber {
			quoted = append(quoted, '"')
			inNumber = numeric
		}
		quoted = append(quoted, c)
	}
	return quoted
}

// scanner tells the strings of valid JSON from the rest, given each byte in turn.
type scanner struct{ quoted, escaped bool }

func (s *scanner) inString(c byte) bool {
	if c == '"' && !s.escaped {
		s.quoted = !s.quoted
	}
	s.escaped = c == '\\' && !s.escaped
	return s.quoted
}
