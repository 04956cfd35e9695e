package jsonscan

import (
	"strings"
	"unsafe"

	"github.com/leatdb/leat/messages/fault"
)

// Reader reads the tokens of RFC 8259. After an error of syntax, At is where it lies,
// which is the end of Text if the text was only cut short.
type Reader struct {
	Text []byte
	At   int // how much of Text has been read

	scratch    []byte // the last string that had escapes
	syntaxOnly bool   // as [Measure] describes
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// Peek skips space and returns the next byte, or 0 at the end.
func (r *Reader) Peek() byte {
	for ; r.At < len(r.Text); r.At++ {
		if c := r.Text[r.At]; c > ' ' || !isSpace(c) {
			return c
		}
	}
	return 0
}

// Take skips space, and then steps past c if it comes next.
func (r *Reader) Take(c byte) bool {
	if r.Peek() != c {
		return false
	}
	r.At++
	return true
}

// AtEnd reports whether only space is left.
func (r *Reader) AtEnd() bool { return r.Peek() == 0 && r.At == len(r.Text) }

// End refuses anything but space in the rest of the text.
func (r *Reader) End() error {
	if !r.AtEnd() {
		return r.Expected("its end")
	}
	return nil
}

// Expected returns the error for text that lacks something at this place.
func (r *Reader) Expected(what string) error {
	if r.At >= len(r.Text) {
		return fault.ErrInvalid.Errorf("the JSON ends where it needs %s", what)
	}
	found := r.Text[r.At:min(r.At+48, len(r.Text))]
	return fault.ErrInvalid.Errorf("the JSON has %.12q where it needs %s", string(found), what)
}

// More steps to the i-th element of an open array or object, or past the bracket that closes it.
func (r *Reader) More(i int, closer byte) (bool, error) {
	switch c := r.Peek(); {
	case c == closer:
		r.At++
		return false, nil
	case i == 0:
		return true, nil
	case c == ',':
		r.At++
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
	raw, escaped, err = r.RawString()
	if err != nil {
		return nil, false, err
	}
	if !r.Take(':') {
		return nil, false, r.Expected("a colon")
	}
	return raw, escaped, nil
}

// Word steps past true, false or null, which must come next.
func (r *Reader) Word(word string) error {
	rest := asString(r.Text[r.At:])
	if strings.HasPrefix(rest, word) {
		r.At += len(word)
		return nil
	}
	err := r.Expected("a value")
	if strings.HasPrefix(word, rest) {
		r.At = len(r.Text)
	}
	return err
}

// takeByte steps past the next byte if it is a or b. It skips no space.
func (r *Reader) takeByte(a, b byte) bool {
	if r.At == len(r.Text) || (r.Text[r.At] != a && r.Text[r.At] != b) {
		return false
	}
	r.At++
	return true
}

// digits steps past digits, and reports whether there were any.
func (r *Reader) digits() bool {
	rest := r.Text[r.At:]
	n := 0
	for n < len(rest) && isDigit(rest[n]) {
		n++
	}
	r.At += n
	return n > 0
}

// Numeral reads the number that starts here, and returns its text, which shares the memory of Text.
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

func isDigit(c byte) bool { return c-'0' <= 9 }

func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
