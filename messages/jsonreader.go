package messages

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxJSONDepth bounds the recursion over a JSON column's value. In any other
// column the type bounds it.
const maxJSONDepth = 1000

// jsonReader reads the tokens of RFC 8259 in place. Unlike encoding/json, it refuses
// invalid UTF-8 and unpaired surrogates instead of replacing them.
type jsonReader struct {
	text    []byte
	at      int
	scratch []byte // the last string that had escapes
}

// checkJSON refuses text that is not one JSON value.
func checkJSON(text []byte) error {
	r := jsonReader{text: text}
	if err := r.skip(0); err != nil {
		return err
	}
	return r.end()
}

func isJSONSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// peek skips space and returns the next byte, or 0 at the end.
func (r *jsonReader) peek() byte {
	for ; r.at < len(r.text); r.at++ {
		if c := r.text[r.at]; c > ' ' || !isJSONSpace(c) {
			return c
		}
	}
	return 0
}

func (r *jsonReader) take(c byte) bool {
	if r.peek() != c {
		return false
	}
	r.at++
	return true
}

func (r *jsonReader) atEnd() bool { return r.peek() == 0 && r.at == len(r.text) }

func (r *jsonReader) end() error {
	if !r.atEnd() {
		return r.expected("its end")
	}
	return nil
}

func (r *jsonReader) expected(what string) error {
	if r.at >= len(r.text) {
		return ErrInvalid.Errorf("the JSON ends where it needs %s", what)
	}
	return ErrInvalid.Errorf("the JSON has %.12q where it needs %s", string(r.text[r.at:min(r.at+48, len(r.text))]), what)
}

// more steps to the i-th element of an open array or object, or past the bracket that closes it.
func (r *jsonReader) more(i int, closer byte) (bool, error) {
	switch {
	case r.take(closer):
		return false, nil
	case i == 0 || r.take(','):
		return true, nil
	}
	return false, r.expected("a comma or " + string(rune(closer)))
}

// key reads a member's name and its colon. The name lasts until the next string is read.
func (r *jsonReader) key() (string, error) {
	raw, escaped, err := r.rawKey()
	if escaped {
		raw = r.unescape(raw)
	}
	return viewString(raw), err
}

func (r *jsonReader) rawKey() (raw []byte, escaped bool, err error) {
	if r.peek() != '"' {
		return nil, false, r.expected("a name in double quotes")
	}
	if raw, escaped, err = r.rawString(); err == nil && !r.take(':') {
		return nil, false, r.expected("a colon")
	}
	return raw, escaped, err
}

func (r *jsonReader) word(word string) error {
	if !strings.HasPrefix(viewString(r.text[r.at:]), word) {
		return r.expected("a value")
	}
	r.at += len(word)
	return nil
}

// rawString checks the string that starts here, and returns what is between its quotes.
func (r *jsonReader) rawString() (raw []byte, escaped bool, err error) {
	text, start := r.text, r.at+1
	var seen byte
	for i := start; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			raw, r.at = text[start:i], i+1
			if seen >= utf8.RuneSelf && !utf8.Valid(raw) {
				return nil, false, errUTF8()
			}
			return raw, escaped, nil
		case c == '\\':
			_, size := readEscape(text[i:])
			if size == 0 {
				return nil, false, ErrInvalid.Errorf("the JSON has %q, which is not a valid escape or is half of a surrogate pair",
					string(text[i:min(i+6, len(text))]))
			}
			i, escaped = i+size-1, true
		case c < ' ':
			r.at = i
			return nil, false, r.expected("an escape or a closing quote")
		default:
			seen |= c
		}
	}
	r.at = len(text)
	return nil, false, r.expected("a closing quote")
}

// readEscape reads the escape that starts text. Its size is 0 if it is not valid.
func readEscape(text []byte) (r rune, size int) {
	if len(text) >= 2 {
		if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
			return rune("\"\\/\b\f\n\r\t"[i]), 2
		}
	}
	first, ok := readCodeUnit(text)
	if !ok {
		return 0, 0
	}
	if !utf16.IsSurrogate(first) {
		return first, 6
	}
	second, ok := readCodeUnit(text[6:])
	r = utf16.DecodeRune(first, second)
	if !ok || r == utf8.RuneError {
		return 0, 0
	}
	return r, 12
}

func readCodeUnit(text []byte) (rune, bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(viewString(text[2:6]), 16, 16)
	return rune(unit), err == nil
}

func (r *jsonReader) unescape(raw []byte) []byte {
	r.scratch = r.scratch[:0]
	for i := bytes.IndexByte(raw, '\\'); i >= 0; i = bytes.IndexByte(raw, '\\') {
		c, size := readEscape(raw[i:])
		r.scratch, raw = utf8.AppendRune(append(r.scratch, raw[:i]...), c), raw[i+size:]
	}
	r.scratch = append(r.scratch, raw...)
	return r.scratch
}

func (r *jsonReader) takeByte(a, b byte) bool {
	if r.at == len(r.text) || (r.text[r.at] != a && r.text[r.at] != b) {
		return false
	}
	r.at++
	return true
}

func (r *jsonReader) digits() bool {
	start := r.at
	for r.at < len(r.text) && isDigit(r.text[r.at]) {
		r.at++
	}
	return r.at > start
}

func (r *jsonReader) numeral() (string, error) {
	start := r.at
	r.takeByte('-', '-')
	if !r.takeByte('0', '0') && !r.digits() {
		return "", r.expected("a value")
	}
	if r.takeByte('.', '.') && !r.digits() {
		return "", r.expected("a digit")
	}
	if r.takeByte('e', 'E') {
		r.takeByte('+', '-')
		if !r.digits() {
			return "", r.expected("a digit")
		}
	}
	return viewString(r.text[start:r.at]), nil
}

// skip checks one value and steps past it.
func (r *jsonReader) skip(depth int) (err error) {
	switch c := r.peek(); c {
	case '"':
		_, _, err = r.rawString()
	case 't':
		err = r.word("true")
	case 'f':
		err = r.word("false")
	case 'n':
		err = r.word("null")
	case '[':
		err = r.skipMembers(']', depth)
	case '{':
		err = r.skipMembers('}', depth)
	default:
		_, err = r.numeral()
	}
	return err
}

func (r *jsonReader) skipMembers(closer byte, depth int) error {
	if depth == maxJSONDepth {
		return ErrTooLarge.Errorf("the JSON nests deeper than %d", maxJSONDepth)
	}
	r.at++
	for i := 0; ; i++ {
		if more, err := r.more(i, closer); !more {
			return err
		}
		if closer == '}' {
			if _, _, err := r.rawKey(); err != nil {
				return err
			}
		}
		if err := r.skip(depth + 1); err != nil {
			return err
		}
	}
}
