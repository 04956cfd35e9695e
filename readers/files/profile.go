package files

import (
	"bytes"
	"strconv"
	"time"

	"github.com/leatdb/leat/messages"
)

// form is a set of kinds of value.
type form uint8

const (
	formBoolean form = 1 << iota
	formNumber
	formDate
	formLocalTime
	formZonedTime
	formText
	formNested
)

const maxDecimalDigits = 38

// profile is what is known of the values of one column, from which its type follows.
type profile struct {
	forms form
	// values counts those that are neither NULL nor empty, and texts those of them that only TEXT holds.
	values, texts int64

	// Of numbers.
	fractional, negative    bool
	pastBigInt, pastUBigInt bool
	pastDouble              bool
	wholeDigits, scale      int
	small                   bool // one is from 1 to 99,999, which is too short for a code in groups
	nonFinite               bool // NaN or inf, which is a number only beside others

	// Of times.
	nanos, pastNanos bool
	// storedInNanos is set for Parquet's INT96, where other files may use the digits that these do not.
	storedInNanos bool

	// Of CSV fields. A writer that quotes every field has only "" for a missing value.
	emptyText, unquoted bool
}

// addField takes a CSV field, and tells e what it shows. v is what a converter made of the field, or is new.
func (p *profile) addField(f field, e *evidence, v *parsed) {
	p.unquoted = p.unquoted || !f.quoted
	if len(f.text) == 0 || f.marker {
		p.emptyText = p.emptyText || f.quoted
		return
	}
	p.values++
	text := trimSpaces(f.text)
	n, t := &v.number, &v.instant
	switch {
	case e.epoch != 0:
		p.addEpoch(text, e)
	case p.mostlyText():
		p.addText(e)
	case (v.as == ofNumbers || n.parse(text)) && !n.isCode() && e.isPlain(n):
		p.addNumber(n, text)
	case v.as == ofDates || t.parse(text):
		p.addInstant(t)
	case isBool(text):
		p.forms |= formBoolean
	case isNonFinite(text):
		p.nonFinite, p.fractional = true, true
	case !p.addSpelledNumber(text, e) && !p.addSpelledTime(text, e):
		p.addText(e)
	}
}

// mostlyText reports whether further values can change neither the type nor the remarks.
func (p *profile) mostlyText() bool { return p.texts > 100 && 2*p.texts > p.values }

func (p *profile) addText(e *evidence) {
	p.forms |= formText
	p.texts++
	e.text = true
}

func (p *profile) addSpelledNumber(text []byte, e *evidence) bool {
	plain, other := e.read(text, ofNumbers)
	var n number
	switch {
	case !n.parse(plain):
		return false
	case other != nil:
		p.forms |= formNumber
		p.negative, p.small, p.wholeDigits = p.negative || n.negative, true, max(p.wholeDigits, len("123456"))
		if bytes.IndexByte(text, '.') >= 0 {
			e.twoWays |= DecimalPoint
		} else {
			e.twoWays |= DecimalComma
		}
	default:
		e.codeLike = e.codeLike || len(n.fraction) == 0 && bytes.ContainsAny(text, ". ")
		p.addNumber(&n, plain)
	}
	return true
}

func (p *profile) addSpelledTime(text []byte, e *evidence) bool {
	plain, _ := e.read(text, ofDates)
	var t instant
	if !t.parse(plain) {
		return false
	}
	p.addInstant(&t)
	return true
}

// addEpoch makes the column one of times whatever the value is, so that a bad one is refused when it is loaded.
func (p *profile) addEpoch(text []byte, e *evidence) {
	p.forms |= formZonedTime
	p.nanos = p.nanos || e.epoch == time.Nanosecond
	p.addSpelledTime(text, e)
}

// addJSON takes a valid JSON value that is not null.
func (p *profile) addJSON(value []byte, e *evidence) {
	p.values++
	if e.epoch != 0 {
		p.addEpoch(bytes.Trim(value, `"`), e)
		return
	}
	switch value[0] {
	case '"':
		text := value[1 : len(value)-1]
		if len(text) < 100 && bytes.IndexByte(text, '\\') >= 0 {
			text = []byte(unquote(value)) // some writers escape each slash
		}
		var t instant
		if t.parse(text) {
			p.addInstant(&t)
		} else if p.mostlyText() || !p.addSpelledTime(text, e) {
			p.addText(e)
		}
	case '{', '[':
		p.forms |= formNested
	case 't', 'f':
		p.forms |= formBoolean
	default:
		var n number
		if n.parse(value) {
			p.addNumber(&n, value)
		} else {
			p.forms |= formNumber
			p.nonFinite, p.fractional = true, true
		}
	}
}

func (p *profile) addNumber(n *number, text []byte) {
	p.forms |= formNumber
	p.negative = p.negative || n.negative
	p.small = p.small || len(n.whole) < 6 && n.whole[0] != '0'
	p.pastDouble = p.pastDouble || !n.survivesDouble(text)
	p.wholeDigits = max(p.wholeDigits, len(n.whole)+n.exponent)
	p.scale = max(p.scale, len(n.fraction)-n.exponent)
	if !n.isInteger() {
		p.fractional = true
	} else if len(n.whole) > 18 {
		_, signedErr := strconv.ParseInt(string(text), 10, 64)
		_, unsignedErr := strconv.ParseUint(string(n.whole), 10, 64)
		p.pastBigInt = p.pastBigInt || signedErr != nil
		p.pastUBigInt = p.pastUBigInt || unsignedErr != nil
	}
}

func (p *profile) addInstant(t *instant) {
	switch {
	case t.zoned:
		p.forms |= formZonedTime
	case t.clock:
		p.forms |= formLocalTime
	default:
		p.forms |= formDate
	}
	p.nanos = p.nanos || t.nanos%1000 != 0
	p.pastNanos = p.pastNanos || !t.fitsNanos()
}

// inferred returns the type that changes none of the values. keyed says that it is for a key or an identity.
func (p *profile) inferred(keyed bool) messages.Type {
	kind := messages.KindText
	if p.forms&formNested != 0 {
		kind = messages.KindJSON
	}
	switch {
	case p.emptyText && p.unquoted, p.nonFinite && p.forms != formNumber:
	case p.forms == formBoolean:
		kind = messages.KindBoolean
	case p.forms == formNumber:
		return p.numberType(kind, keyed)
	case p.forms == formDate:
		kind = messages.KindDate
	case p.forms&^formDate != formLocalTime && p.forms != formZonedTime, p.nanos && p.pastNanos:
	case p.nanos, p.storedInNanos && !p.pastNanos:
		kind = messages.KindTimestampNS
	case p.forms&formLocalTime != 0: // a spreadsheet leaves out midnight
		kind = messages.KindTimestamp
	default:
		kind = messages.KindTimestampTZ
	}
	return messages.Type{Kind: kind}
}

func (p *profile) numberType(fallback messages.Kind, keyed bool) messages.Type {
	kind := fallback
	switch {
	case !p.fractional && !p.pastBigInt:
		kind = messages.KindBigInt
	case !p.fractional && !p.pastUBigInt && !p.negative:
		kind = messages.KindUBigInt
	case !p.fractional && keyed: // a decimal cannot be a key, and text can
	case p.fractional && !p.pastDouble:
		kind = messages.KindDouble
	case p.wholeDigits <= maxDecimalDigits-p.scale && !p.nonFinite:
		return messages.Type{Kind: messages.KindDecimal, Precision: maxDecimalDigits, Scale: p.scale}
	}
	return messages.Type{Kind: kind}
}
