package codec

import (
	"encoding/base64"
	"encoding/hex"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/leatdb/leat/messages/jsonscan"
)

// Format returns a cell as the text that a [Literal] reads back: a plain number,
// true or false, text as it is, bytes in base64, a time in RFC 3339, and a nested
// value as JSON. No literal is NULL, which is shown as "NULL".
func (t Type) Format(cell []byte) string {
	if cell == nil {
		return "NULL"
	}
	var buffer [64]byte
	return string(t.appendText(buffer[:0], cell))
}

func (t *Type) appendText(dst, cell []byte) []byte {
	switch t.Kind {
	case KindBoolean:
		return strconv.AppendBool(dst, cell[0] == 1)
	case KindInteger, KindBigInt:
		return strconv.AppendInt(dst, signed(cell), 10)
	case KindUBigInt, KindHugeInt, KindDecimal:
		return t.number(cell).appendText(dst)
	case KindFloat, KindDouble:
		return appendFloat(dst, float(cell), 8*len(cell))
	case KindBlob, KindBytes:
		return base64.StdEncoding.AppendEncode(dst, cell)
	case KindUUID:
		return appendUUID(dst, cell)
	case KindDate, KindTimestamp, KindTimestampTZ, KindTimestampNS:
		return t.Kind.instant(signed(cell)).appendText(dst, t.Kind)
	case KindTime:
		return appendClock(dst, signed(cell))
	case KindInterval:
		return intervalOf(cell).appendText(dst)
	case KindJSON:
		return jsonscan.AppendCompact(dst, cell)
	case KindList, KindStruct, KindMap:
		return t.appendNested(dst, cell)
	}
	return append(dst, cell...)
}

func appendUUID(dst, id []byte) []byte {
	dst = hex.AppendEncode(dst, id[:4])
	for i := 4; i < 10; i += 2 {
		dst = hex.AppendEncode(append(dst, '-'), id[i:i+2])
	}
	return hex.AppendEncode(append(dst, '-'), id[10:])
}

// AppendJSON appends a cell as a JSON value on one line.
func AppendJSON(t *Type, dst, cell []byte) []byte {
	if cell == nil {
		return append(dst, "null"...)
	}
	switch t.Kind {
	case KindFloat, KindDouble:
		if f := float(cell); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return appendFloat(dst, f, 8*len(cell))
		}
	case KindBoolean, KindInteger, KindBigInt, KindUBigInt, KindHugeInt, KindJSON, KindList, KindStruct, KindMap:
		return t.appendText(dst, cell)
	}
	return t.appendQuoted(dst, cell)
}

// appendQuoted writes a value that is neither nested nor JSON as a JSON string.
func (t *Type) appendQuoted(dst, cell []byte) []byte {
	if t.Kind == KindText {
		return AppendJSONString(dst, asString(cell))
	}
	return append(t.appendText(append(dst, '"'), cell), '"')
}

func (t *Type) appendNested(dst, cell []byte) []byte {
	// A key that is itself JSON would need its quotes escaped again at each level.
	entries := t.Kind == KindMap && (t.part(0).Kind == KindJSON || len(t.part(0).Fields) > 0)
	brackets := "{}"
	if t.Kind == KindList || entries {
		brackets = "[]"
	}
	dst = append(dst, brackets[0])
	for i := 0; len(cell) > 0; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		var part []byte
		part, cell = NextCell(cell)
		switch {
		case t.Kind == KindStruct:
			dst = append(AppendJSONString(dst, t.Fields[i].Name), ':')
		case entries:
			dst = append(AppendJSON(t.part(0), append(dst, `{"key":`...), part), `,"value":`...)
		case t.Kind == KindMap:
			dst = append(t.part(0).appendQuoted(dst, part), ':')
		}
		if t.Kind == KindMap {
			part, cell = NextCell(cell)
			i++
		}
		dst = AppendJSON(t.part(i), dst, part)
		if entries {
			dst = append(dst, '}')
		}
	}
	return append(dst, brackets[1])
}

// AppendJSONString quotes text. Beyond what JSON requires, it escapes the other
// characters that a terminal obeys or that some readers take for the end of a line.
func AppendJSONString(dst []byte, s string) []byte {
	const digits = "0123456789abcdef"
	dst = append(dst, '"')
	done := 0
	for i := 0; i < len(s); {
		r := rune(s[i])
		size := 1
		if r >= ' ' && r < 0x7f && r != '"' && r != '\\' {
			i++
			continue
		}
		if r >= utf8.RuneSelf {
			if r, size = utf8.DecodeRuneInString(s[i:]); size > 1 && r >= 0xa0 && r != '\u2028' && r != '\u2029' {
				i += size
				continue
			}
		}
		dst = append(append(dst, s[done:i]...), '\\')
		switch r {
		case '"', '\\':
			dst = append(dst, byte(r))
		case '\n':
			dst = append(dst, 'n')
		case '\r':
			dst = append(dst, 'r')
		case '\t':
			dst = append(dst, 't')
		default:
			dst = append(dst, 'u', digits[r>>12], digits[r>>8&15], digits[r>>4&15], digits[r&15])
		}
		i += size
		done = i
	}
	return append(append(dst, s[done:]...), '"')
}

// appendFloat writes the shortest text that reads back as f.
func appendFloat(dst []byte, f float64, size int) []byte {
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case abs != 0 && (abs < 1e-6 || abs >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, size)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, size)
}
