package jsonscan

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"

	"github.com/leatdb/leat/messages/fault"
)

// maxDepth bounds the recursion over a JSON column's value. In any other
// column the type bounds it.
const maxDepth = 1000

// Reader reads the tokens of RFC 8259 in place. Unlike encoding/json, it refuses
// invalid UTF-8 and unpaired surrogates instead of replacing them.
type Reader struct {
	Text    []byte
	At      int    // how much of Text has been read
	scratch []byte // the last string that had escapes
}

// Check refuses text that is not one JSON value.
func Check(text []byte) error {
	r := Reader{Text: text}
	if err := r.Skip(0); err != nil {
		return err
	}
	return r.End()
}

func IsSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// Peek skips space and returns the next byte, or 0 at the end.
func (r *Reader) Peek() byte {
	for ; r.At < len(r.Text); r.At++ {
		if c := r.Text[r.At]; c > ' ' || !IsSpace(c) {
			return c
		}
	}
	return 0
}

func (r *Reader) Take(c byte) bool {
	if r.Peek() != c {
		return false
	}
	r.At++
	return true
}

func (r *Reader) AtEnd() bool { return r.Peek() == 0 && r.At == len(r.Text) }

func (r *Reader) End() error {
	if !r.AtEnd() {
		return r.Expected("its end")
	}
	return nil
}

func (r *Reader) Expected(what string) error {
	if r.At >= len(r.Text) {
		return fault.ErrInvalid.Errorf("the JSON ends where it needs %s", what)
	}
	return fault.ErrInvalid.Errorf("the JSON has %.12q where it needs %s", string(r.Text[r.At:min(r.At+48, len(r.Text))]), what)
}

// More steps to the i-th element of an open array or object, or past the bracket that closes it.
func (r *Reader) More(i int, closer byte) (bool, error) {
	switch {
	case r.Take(closer):
		return false, nil
	case i == 0 || r.Take(','):
		return true, nil
	}
	return false, r.Expected("a comma or " + string(rune(closer)))
}

// Key reads a member's name and its colon. The name lasts until the next string is read.
func (r *Reader) Key() (string, error) {
	raw, escaped, err := r.rawKey()
	if escaped {
		raw = r.Unescape(raw)
	}
	return asString(raw), err
}

func (r *Reader) rawKey() (raw []byte, escaped bool, err error) {
	if r.Peek() != '"' {
		return nil, false, r.Expected("a name in double quotes")
	}
	if raw, escaped, err = r.RawString(); err == nil && !r.Take(':') {
		return nil, false, r.Expected("a colon")
	}
	return raw, escaped, err
}

func (r *Reader) Word(word string) error {
	if !strings.HasPrefix(asString(r.Text[r.At:]), word) {
		return r.Expected("a value")
	}
	r.At += len(word)
	return nil
}

// RawString checks the string that starts here, and returns what is between its quotes.
func (r *Reader) RawString() (raw []byte, escaped bool, err error) {
	text, start := r.Text, r.At+1
	var seen byte
	for i := start; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			raw, r.At = text[start:i], i+1
			if seen >= utf8.RuneSelf && !utf8.Valid(raw) {
				return nil, false, fault.ErrInvalid.Errorf("the text is not valid UTF-8")
			}
			return raw, escaped, nil
		case c == '\\':
			_, size := readEscape(text[i:])
			if size == 0 {
				return nil, false, fault.ErrInvalid.Errorf("the JSON has %q, which is not a valid escape or is half of a surrogate pair",
					string(text[i:min(i+6, len(text))]))
			}
			i, escaped = i+size-1, true
		case c < ' ':
			r.At = i
			return nil, false, r.Expected("an escape or a closing quote")
		default:
			seen |= c
		}
	}
	r.At = len(text)
	return nil, false, r.Expected("a closing quote")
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
	unit, err := strconv.ParseUint(asString(text[2:6]), 16, 16)
	return rune(unit), err == nil
}

func (r *Reader) Unescape(raw []byte) []byte {
	r.scratch = r.scratch[:0]
	for i := bytes.IndexByte(raw, '\\'); i >= 0; i = bytes.IndexByte(raw, '\\') {
		c, size := readEscape(raw[i:])
		r.scratch, raw = utf8.AppendRune(append(r.scratch, raw[:i]...), c), raw[i+size:]
	}
	r.scratch = append(r.scratch, raw...)
	return r.scratch
}

func (r *Reader) takeByte(a, b byte) bool {
	if r.At == len(r.Text) || (r.Text[r.At] != a && r.Text[r.At] != b) {
		return false
	}
	r.At++
	return true
}

func (r *Reader) digits() bool {
	start := r.At
	for r.At < len(r.Text) && isDigit(r.Text[r.At]) {
		r.At++
	}
	return r.At > start
}

func (r *Reader) Numeral() (string, error) {
	start := r.At
	r.takeByte('-', '-')
	if !r.takeByte('0', '0') && !r.digits() {
		return "", r.Expected("a value")
	}
	if r.takeByte('.', '.') && !r.digits() {
		return "", r.Expected("a digit")
	}
	if r.takeByte('e', 'E') {
		r.takeByte('+', '-')
		if !r.digits() {
			return "", r.Expected("a digit")
		}
	}
	return asString(r.Text[start:r.At]), nil
}

// Skip checks one value and steps past it.
func (r *Reader) Skip(depth int) (err error) {
	switch c := r.Peek(); c {
	case '"':
		_, _, err = r.RawString()
	case 't':
		err = r.Word("true")
	case 'f':
		err = r.Word("false")
	case 'n':
		err = r.Word("null")
	case '[':
		err = r.skipMembers(']', depth)
	case '{':
		err = r.skipMembers('}', depth)
	default:
		_, err = r.Numeral()
	}
	return err
}

func (r *Reader) skipMembers(closer byte, depth int) error {
	if depth == maxDepth {
		return fault.ErrTooLarge.Errorf("the JSON nests deeper than %d", maxDepth)
	}
	r.At++
	for i := 0; ; i++ {
		if more, err := r.More(i, closer); !more {
			return err
		}
		if closer == '}' {
			if _, _, err := r.rawKey(); err != nil {
				return err
			}
		}
		if err := r.Skip(depth + 1); err != nil {
			return err
		}
	}
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
