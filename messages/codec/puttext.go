package codec

import (
	"encoding/base64"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/leatdb/leat/messages/fault"
)

// PutString appends a string, which is parsed for the types that JSON writes as
// strings, except that its bytes are themselves the value of a binary.
func (w *Writer) PutString(t *Type, s string) error {
	switch kind := t.Kind; {
	case kind == KindText:
		if !utf8.ValidString(s) {
			return errUTF8()
		}
		return w.putRaw(asBytes(s))
	case kind == KindBlob, kind == KindBytes, kind == KindJSON:
		return w.putChecked(t, asBytes(s))
	case kind.isExact(), kind.isFloat():
		return w.putNumeral(t, s)
	case kind == KindUUID:
		id, err := uuid.Parse(s)
		if braced := len(s) == 38; err != nil || (braced && (s[0] != '{' || s[37] != '}')) {
			return fault.ErrInvalid.Errorf("%.60q is not a UUID", s)
		}
		return w.putUUID(t, id)
	case IsTime(kind):
		at, ok := parseTime(s)
		if !ok {
			return fault.ErrInvalid.Errorf("%.60q is not a %s: write it as 2024-01-02 or 2024-01-02T03:04:05Z", s, t)
		}
		return w.putTime(t, at)
	case kind == KindTime:
		var v TimeOfDay
		if err := v.UnmarshalText(asBytes(s)); err != nil {
			return err
		}
		return w.putTimeOfDay(t, v)
	case kind == KindInterval:
		var v Interval
		if err := v.UnmarshalText(asBytes(s)); err != nil {
			return err
		}
		return w.putInterval(t, v)
	}
	return fault.ErrInvalid.Errorf("%.200s cannot hold the text %.60q", t.String(), s)
}

// putLiteral appends the value that text spells, as [Type.Format] would.
func (w *Writer) putLiteral(t *Type, text string) error {
	switch t.Kind {
	case KindBoolean:
		v, err := strconv.ParseBool(text)
		if err != nil {
			return fault.ErrInvalid.Errorf("%.60q is not a BOOLEAN: write true or false", text)
		}
		return w.putBool(t, v)
	case KindBlob, KindBytes:
		return w.putBase64(t, text)
	case KindList, KindStruct, KindMap:
		return w.putJSONText(t, asBytes(text))
	}
	return w.PutString(t, text)
}

// putNumeral appends the number that text spells.
func (w *Writer) putNumeral(t *Type, text string) error {
	if t.Kind.isFloat() {
		f, err := strconv.ParseFloat(text, 8*t.Width())
		if err == nil && !hasGoSyntax(text) && (f != 0 || spellsZero(text)) {
			return w.putFloat(t, f, 64)
		}
	}
	n, _, result := parseNumber(text)
	switch {
	case result == notANumber:
		return fault.ErrInvalid.Errorf("%s cannot hold the text %.60q, which is not a number", t, text)
	case result == parsedExactly && w.putExact(t, n):
		return nil
	case len(text) > 60:
		text = text[:60] + "…"
	}
	return t.cannotHold("the number " + text)
}

// spellsZero tells 0 from a number that is too small for a float, which strconv also reads as 0.
func spellsZero(numeral string) bool {
	n, _, result := parseNumber(numeral)
	return result == parsedExactly && n.isZero()
}

// hasGoSyntax reports whether a number that strconv accepts is hexadecimal or has underscores.
func hasGoSyntax(numeral string) bool {
	for _, c := range []byte(numeral) {
		if c == '_' || c|0x20 == 'x' {
			return true
		}
	}
	return false
}

// putBase64 takes either alphabet, with or without padding.
func (w *Writer) putBase64(t *Type, text string) error {
	encoding := base64.StdEncoding
	if strings.ContainsAny(text, "-_") {
		encoding = base64.URLEncoding
	}
	if !strings.HasSuffix(text, "=") {
		encoding = encoding.WithPadding(base64.NoPadding)
	}
	if err := w.Room(len(text)/4*3 - 2); err != nil {
		return err
	}
	start := w.openCell()
	var err error
	if w.Data, err = encoding.Strict().AppendDecode(w.Data, asBytes(text)); err != nil {
		return fault.ErrInvalid.Errorf("%.60q is not base64, in which a %s is written", text, t)
	}
	if err := Check(t, w.Data[start:]); err != nil {
		return err
	}
	return w.closeCell(t, start)
}
