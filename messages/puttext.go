package messages

import (
	"encoding/base64"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
)

// putString appends a string, which is parsed for the types that JSON writes as
// strings, except that its bytes are themselves the value of a binary.
func (b *Builder) putString(t *Type, s string) error {
	switch kind := t.Kind; {
	case kind == KindText:
		if !utf8.ValidString(s) {
			return errUTF8()
		}
		return b.putRaw(viewBytes(s))
	case kind == KindBlob, kind == KindBytes, kind == KindJSON:
		return b.putChecked(t, viewBytes(s))
	case kind.isExact(), kind.isFloat():
		return b.putNumeral(t, s)
	case kind == KindUUID:
		id, err := uuid.Parse(s)
		if braced := len(s) == 38; err != nil || (braced && (s[0] != '{' || s[37] != '}')) {
			return ErrInvalid.Errorf("%.60q is not a UUID", s)
		}
		return b.putUUID(t, id)
	case kind.isTime():
		at, ok := parseTime(s)
		if !ok {
			return ErrInvalid.Errorf("%.60q is not a %s: write it as 2024-01-02 or 2024-01-02T03:04:05Z", s, t)
		}
		return b.putTime(t, at)
	}
	return ErrInvalid.Errorf("%.200s cannot hold the text %.60q", t.String(), s)
}

// putLiteral appends the value that text spells, as [Type.Format] would.
func (b *Builder) putLiteral(t *Type, text string) error {
	switch t.Kind {
	case KindBoolean:
		v, err := strconv.ParseBool(text)
		if err != nil {
			return ErrInvalid.Errorf("%.60q is not a BOOLEAN: write true or false", text)
		}
		return b.putBool(t, v)
	case KindBlob, KindBytes:
		return b.putBase64(t, text)
	case KindList, KindStruct, KindMap:
		return b.putJSONText(t, viewBytes(text))
	}
	return b.putString(t, text)
}

// putNumeral appends the number that text spells.
func (b *Builder) putNumeral(t *Type, text string) error {
	if t.Kind.isFloat() {
		f, err := strconv.ParseFloat(text, 8*t.Width())
		if err == nil && !hasGoSyntax(text) && (f != 0 || spellsZero(text)) {
			return b.putFloat(t, f, 64)
		}
	}
	n, _, result := parseNumber(text)
	switch {
	case result == notANumber:
		return ErrInvalid.Errorf("%s cannot hold the text %.60q, which is not a number", t, text)
	case result == parsedExactly && b.putExact(t, n):
		return nil
	case len(text) > 60:
		text = text[:60] + "…"
	}
	return t.cannotHold("the number " + text)
}

// spellsZero tells 0 from a number that is too small for a float, which strconv also reads as 0.
func spellsZero(numeral string) bool {
	n, _, result := parseNumber(numeral)
	return result == parsedExactly && n.magnitude.isZero()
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
func (b *Builder) putBase64(t *Type, text string) error {
	encoding := base64.StdEncoding
	if strings.ContainsAny(text, "-_") {
		encoding = base64.URLEncoding
	}
	if !strings.HasSuffix(text, "=") {
		encoding = encoding.WithPadding(base64.NoPadding)
	}
	if err := b.room(len(text)/4*3 - 2); err != nil {
		return err
	}
	start := b.openCell()
	var err error
	if b.data, err = encoding.Strict().AppendDecode(b.data, viewBytes(text)); err != nil {
		return ErrInvalid.Errorf("%.60q is not base64, in which a %s is written", text, t)
	}
	if err := t.check(b.data[start:]); err != nil {
		return err
	}
	return b.closeCell(t, start)
}
