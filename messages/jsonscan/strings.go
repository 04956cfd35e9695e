package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/leatdb/leat/messages/fault"
)

// RawString checks the string that starts here, and returns what is between its quotes.
func (r *Reader) RawString() (raw []byte, escaped bool, err error) {
	text := r.Text
	start := r.At + 1
	var seen uint64 // the bits of all the bytes so far, which show whether any is beyond ASCII
	for i := start; i < len(text); i++ {
		// Pass over ordinary bytes eight at a time, but always leave one byte for the switch.
		for ; i+8 < len(text); i += 8 {
			word := binary.LittleEndian.Uint64(text[i:])
			special := specialBytes(word)
			if special != 0 {
				seen |= word & (special ^ (special - 1))
				i += bits.TrailingZeros64(special) / 8
				break
			}
			seen |= word
		}
		switch c := text[i]; {
		case c == '"':
			raw = text[start:i]
			r.At = i + 1
			if seen&highBits != 0 && !r.syntaxOnly && !utf8.Valid(raw) {
				return nil, false, fault.ErrInvalid.Errorf("the text is not valid UTF-8")
			}
			return raw, escaped, nil
		case c == '\\':
			size, err := r.checkEscape(i)
			if err != nil {
				return nil, false, err
			}
			i += size - 1
			escaped = true
		case c < ' ':
			r.At = i
			return nil, false, r.Expected("an escape or a closing quote")
		default:
			seen |= uint64(c)
		}
	}
	r.At = len(text)
	return nil, false, r.Expected("a closing quote")
}

// The lowest and the highest bit of each byte of a word.
const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// specialBytes sets the high bit of the first byte in a word that is a quote, a backslash or a control
// character. The bits above that one mean nothing. Subtracting n from a byte that is below n borrows,
// which sets its high bit, and the XORs turn the quote and the backslash into zeros.
func specialBytes(word uint64) uint64 {
	quotes := (word ^ lowBits*'"') - lowBits
	backslashes := (word ^ lowBits*'\\') - lowBits
	controls := word - lowBits*' '
	return (quotes | backslashes | controls) &^ word & highBits
}

// codeUnitSize is the length of an escape such as \u00e9.
const codeUnitSize = 6

// checkEscape returns the length of the escape at a place in the text.
func (r *Reader) checkEscape(at int) (size int, err error) {
	rest := r.Text[at:]
	if _, size := readEscape(rest); size > 0 {
		return size, nil
	}
	if _, ok := readCodeUnit(rest); ok && r.syntaxOnly {
		return codeUnitSize, nil
	}
	r.At = at
	if isCutEscape(rest) {
		r.At = len(r.Text)
	}
	shown := string(rest[:min(len(rest), codeUnitSize)])
	return 0, fault.ErrInvalid.Errorf("the JSON has %q, which is not a valid escape or is half of a surrogate pair",
		shown)
}

// isCutEscape reports whether text is only the start of a \u escape.
func isCutEscape(text []byte) bool {
	completed := []byte(`\u0000`)
	copy(completed, text)
	_, ok := readCodeUnit(completed)
	return ok && len(text) < codeUnitSize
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
		return first, codeUnitSize
	}
	second, ok := readCodeUnit(text[codeUnitSize:])
	r = utf16.DecodeRune(first, second)
	if !ok || r == utf8.RuneError {
		return 0, 0
	}
	return r, 2 * codeUnitSize
}

func readCodeUnit(text []byte) (rune, bool) {
	if len(text) < codeUnitSize || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(asString(text[2:codeUnitSize]), 16, 16)
	return rune(unit), err == nil
}

// Unescape returns the characters of what [Reader.RawString] gave. They last until the next call.
func (r *Reader) Unescape(raw []byte) []byte {
	r.scratch = r.scratch[:0]
	for i := bytes.IndexByte(raw, '\\'); i >= 0; i = bytes.IndexByte(raw, '\\') {
		c, size := readEscape(raw[i:])
		r.scratch = utf8.AppendRune(append(r.scratch, raw[:i]...), c)
		raw = raw[i+size:]
	}
	r.scratch = append(r.scratch, raw...)
	return r.scratch
}

// LoneSurrogate returns the first escape in well-formed JSON that is half of a surrogate pair.
func LoneSurrogate(text []byte) (escape string, found bool) {
	for i := bytes.IndexByte(text, '\\'); i >= 0; i = bytes.IndexByte(text, '\\') {
		_, size := readEscape(text[i:])
		if size == 0 {
			return string(text[i:min(i+codeUnitSize, len(text))]), true
		}
		text = text[i+size:]
	}
	return "", false
}
