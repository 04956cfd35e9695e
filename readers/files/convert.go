package files

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	"github.com/leatdb/leat/messages"
)

// converter turns the fields of one column into cells.
type converter struct {
	position int // in the schema
	to       messages.Type
	evidence *evidence
	scratch  [16]byte
	last     parsed
}

// parsed is a field as a converter has read it, which a survey of the same row need not do again.
type parsed struct {
	as      Convention // ofNumbers or ofDates if the field is plainly the number or the instant, else 0
	number  number
	instant instant
}

// cell returns a field as a cell, which is valid until the next call.
func (c *converter) cell(f field) ([]byte, error) {
	c.last.as = 0
	switch {
	case f.null():
		return nil, nil
	case c.to.Kind == messages.KindText:
		return f.text, nil
	case (len(f.text) == 0 || f.marker) && c.to.Kind != messages.KindBlob:
		// The column has no such value, so this is a missing one from a writer that quotes everything.
		return nil, nil
	}
	if cell := c.plain(f.text, c.evidence); cell != nil && !(c.evidence.shown | c.evidence.taken).mixed() {
		c.last.as = c.pair()
		return cell, nil
	}
	text, err := c.respell(f.text)
	if err != nil || len(text) == 0 && c.to.Kind != messages.KindBlob {
		return nil, err
	}
	if cell := c.plain(text, nil); cell != nil {
		return cell, nil
	}
	cell, err := c.to.Cell(messages.Literal(text))
	switch {
	// While looking ahead, a number or a date may have been given the wrong reading, so its error is ignored.
	case err == nil, c.evidence.looking && c.pair() != 0:
		return append(cell, make([]byte, max(c.to.Width()-len(cell), 0))...), nil
	case string(text) != string(f.text):
		return nil, amended(err, ", which the file writes as %s", shown(f.text))
	case c.pair() == ofDates && isDateIfYearsMayBeShort(text):
		return nil, amended(err, "; for a year of two digits, give --dates mdy or --dates dmy")
	case c.pair() == ofDates && new(number).parse(text):
		return nil, amended(err, "; for a time since 1970, give --epoch COLUMN=UNIT with its unit: s, ms, us or ns")
	case c.pair() != 0 && !bytes.ContainsAny(text, "0123456789"):
		return nil, amended(err, "; if that stands for no value, give --null %s", shown(text))
	}
	return nil, err
}

func isDateIfYearsMayBeShort(text []byte) bool {
	return respellTime(nil, text, DayFirst, true) != nil || respellTime(nil, text, MonthFirst, true) != nil
}

func amended(err error, format string, args ...any) error {
	refusal := *messages.ErrInvalid.Wrap(err)
	refusal.Message += fmt.Sprintf(format, args...)
	return &refusal
}

// pair returns the conventions that the column's values may be written by, if any.
func (c *converter) pair() Convention {
	switch c.to.Kind {
	case messages.KindInteger, messages.KindBigInt, messages.KindUBigInt, messages.KindHugeInt,
		messages.KindFloat, messages.KindDouble, messages.KindDecimal:
		return ofNumbers
	case messages.KindDate, messages.KindTimestamp, messages.KindTimestampTZ, messages.KindTimestampNS:
		return ofDates
	}
	return 0
}

// respell returns a value's plain spelling if it has another, and otherwise the value.
func (c *converter) respell(text []byte) ([]byte, error) {
	pair := c.pair()
	trimmed := pair != 0 || c.to.Kind == messages.KindBoolean ||
		c.to.Kind == messages.KindTime || c.to.Kind == messages.KindInterval
	if len(text) == 0 || !trimmed {
		return text, nil
	}
	text = trimSpaces(text)
	if pair == 0 {
		return text, nil
	}
	plain, err := c.evidence.resolve(text, pair)
	if err == nil {
		err = c.evidence.check(text)
	}
	if plain == nil {
		plain = text
	}
	return plain, err
}

// plain converts the common spellings without allocating, to the cell that a
// [messages.Literal] gives. It returns nil for any other. e is nil for text that is respelled already.
func (c *converter) plain(text []byte, e *evidence) []byte {
	const exactDigits = 18
	le, cell := binary.LittleEndian, c.scratch[:0]
	n, t := &c.last.number, &c.last.instant
	switch c.to.Kind {
	case messages.KindBoolean:
		if value, ok := parseBool(text); ok && value {
			return append(cell, 1)
		} else if ok {
			return append(cell, 0)
		}
	case messages.KindInteger, messages.KindBigInt, messages.KindUBigInt:
		if !n.parse(text) || !e.isPlain(n) {
			return nil
		}
		switch v, ok := n.unscaled(exactDigits, 0); {
		case !ok:
		case c.to.Kind == messages.KindBigInt, c.to.Kind == messages.KindUBigInt && !n.negative:
			return le.AppendUint64(cell, uint64(v))
		case c.to.Kind == messages.KindInteger && v == int64(int32(v)):
			return le.AppendUint32(cell, uint32(v))
		}
	case messages.KindDecimal:
		if !n.parse(text) || !e.isPlain(n) {
			return nil
		}
		if v, ok := n.unscaled(min(c.to.Precision, exactDigits), c.to.Scale); ok {
			return le.AppendUint64(le.AppendUint64(cell, uint64(v)), uint64(v>>63))
		}
	case messages.KindDouble:
		if n.parse(text) && e.isPlain(n) {
			if v, ok := n.double(); ok {
				return le.AppendUint64(cell, math.Float64bits(v))
			}
			// A number that is too small also gives 0, with no error.
			if v, err := strconv.ParseFloat(string(text), 64); err == nil && v != 0 {
				return le.AppendUint64(cell, math.Float64bits(v))
			}
		}
	case messages.KindDate:
		if t.parse(text) && !t.clock {
			return le.AppendUint32(cell, uint32(t.seconds/86400))
		}
	case messages.KindTimestamp, messages.KindTimestampTZ:
		if t.parse(text) && t.clock && t.zoned == (c.to.Kind == messages.KindTimestampTZ) {
			return le.AppendUint64(cell, uint64(t.seconds*1e6+t.nanos/1e3))
		}
	case messages.KindTimestampNS:
		if t.parse(text) && t.clock && t.fitsNanos() {
			return le.AppendUint64(cell, uint64(t.seconds*1e9+t.nanos))
		}
	}
	return nil
}
