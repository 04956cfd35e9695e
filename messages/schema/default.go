package schema

import (
	"encoding/binary"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
)

// MaxDefaultBytes is the longest that a default's text can be.
const MaxDefaultBytes = 4096

// DefaultSource is where the value of a default comes from.
type DefaultSource uint8

// The sources.
const (
	Constant DefaultSource = iota
	CurrentTime
	CurrentDate
	RandomUUID
	OrderedUUID // version 7, which starts with the time
)

// generators are the spellings of the sources other than a constant, in lower case and without spaces.
var generators = map[string]DefaultSource{
	"now()": CurrentTime, "current_timestamp": CurrentTime, "localtimestamp": CurrentTime,
	"get_current_timestamp()": CurrentTime, "transaction_timestamp()": CurrentTime,
	"current_date": CurrentDate, "current_date()": CurrentDate, "today()": CurrentDate,
	"uuid()": RandomUUID, "gen_random_uuid()": RandomUUID, "uuidv4()": RandomUUID, "uuidv7()": OrderedUUID,
}

// Default is a column's default, as it is understood. The zero one is NULL.
type Default struct {
	Source DefaultSource
	Cell   []byte // of a constant
}

// Generated reports whether the value differs from one write to the next.
func (d Default) Generated() bool { return d.Source != Constant }

// IsUUID reports whether the value needs random bytes.
func (d Default) IsUUID() bool { return d.Source == RandomUUID || d.Source == OrderedUUID }

// Value returns the default as a cell of its column's type.
func (d Default) Value(t codec.Type, now time.Time, random [16]byte) ([]byte, error) {
	version := byte(4)
	switch d.Source {
	case Constant:
		return d.Cell, nil
	case CurrentTime:
		return t.Cell(now.UTC())
	case CurrentDate:
		return t.Cell(now.UTC().Truncate(24 * time.Hour))
	case OrderedUUID:
		version = 7
		copy(random[:6], binary.BigEndian.AppendUint64(nil, uint64(now.UnixMilli()))[2:])
	}
	random[6] = random[6]&0x0f | version<<4
	random[8] = random[8]&0x3f | 0x80
	if t.Kind == codec.KindText {
		return []byte(uuid.UUID(random).String()), nil
	}
	return random[:], nil
}

// DefaultOf reads a column's default.
func DefaultOf(c Column) (d Default, err error) {
	text := bareDefault(c.Default)
	d.Source = sourceOf(text)
	switch kind := c.Type.Kind; {
	case len(c.Default) > MaxDefaultBytes:
		err = fault.ErrTooLarge.Errorf("it has %d bytes, and the limit is %d", len(c.Default), MaxDefaultBytes)
	case text == "", strings.EqualFold(text, "NULL"):
	case !d.Generated():
		d.Cell, err = constantCell(c.Type, text)
	case d.IsUUID() && kind != codec.KindUUID && kind != codec.KindText, !d.IsUUID() && !codec.IsTime(kind):
		err = fault.ErrInvalid.Errorf("%s cannot hold %s", c.Type, text)
	}
	if err != nil {
		refusal := fault.ErrInvalid.Wrap(err)
		return d, fault.Locate(refusal.Code.Errorf("the default is refused: %s", refusal.Message), 0, c.Name)
	}
	return d, nil
}

// bareDefault takes away the spaces and the parentheses around a default.
func bareDefault(text string) string {
	text = strings.TrimSpace(text)
	for len(text) > len("()") && text[0] == '(' && text[len(text)-1] == ')' {
		text = strings.TrimSpace(text[1 : len(text)-1])
	}
	return text
}

func sourceOf(bare string) DefaultSource {
	return generators[strings.ToLower(strings.Join(strings.Fields(bare), ""))]
}

// IsGenerated reports whether the text of a default stands for the time or a UUID.
func IsGenerated(text string) bool { return sourceOf(bareDefault(text)) != Constant }

var (
	numberLiteral = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d+)?$`)
	stringLiteral = regexp.MustCompile(`^'([^']|'')*'$`)
	escapedByte   = regexp.MustCompile(`\\x[[:xdigit:]]{2}`)
)

func constantCell(t codec.Type, text string) ([]byte, error) {
	isBinary := t.Kind == codec.KindBlob || t.Kind == codec.KindBytes
	var value any
	switch {
	case strings.EqualFold(text, "TRUE"), strings.EqualFold(text, "FALSE"):
		value = strings.EqualFold(text, "TRUE")
	case numberLiteral.MatchString(text):
		if isBinary || t.Kind == codec.KindText {
			return nil, fault.ErrInvalid.Errorf("%s cannot hold the number %s: put it in single quotes", t, text)
		}
		value = codec.Literal(text)
	case stringLiteral.MatchString(text):
		contents := strings.ReplaceAll(text[1:len(text)-1], "''", "'")
		value = codec.Literal(contents)
		if isBinary {
			value = unescapeBytes(contents)
		}
	default:
		return nil, fault.ErrInvalid.Errorf(
			"%.100s is not a number, a string in single quotes, true, false, now(), current_date or uuid()", text)
	}
	cell, between, err := codec.Operand(t, value)
	if between {
		return nil, fault.ErrInvalid.Errorf("%s cannot hold %s exactly", t, text)
	}
	return cell, err
}

// unescapeBytes reads a binary value as SQL spells it, in which \x41 is one byte.
func unescapeBytes(text string) []byte {
	unescaped := escapedByte.ReplaceAllFunc([]byte(text), func(escape []byte) []byte {
		decoded, _ := hex.DecodeString(string(escape[2:])) // the pattern has only hexadecimal digits
		return decoded
	})
	return append([]byte{}, unescaped...)
}

// checkDefaults refuses a default that its column cannot have, and takes away one that is NULL.
func (d *Definition) checkDefaults() error {
	for i, c := range d.Columns {
		parsed, err := DefaultOf(c)
		switch {
		case err != nil:
			return err
		case !parsed.Generated() && parsed.Cell == nil:
			d.Columns[i].Default = ""
		case d.Kind == AttributeTable && !slices.Contains(d.RowKey(), c.Name):
			return fault.ErrUnsupported.Errorf("DEFAULT is not supported on the attribute %q: "+
				"an attribute that a row leaves out was not observed", c.Name)
		}
	}
	return nil
}

type defaultsKey struct{}

// Defaults returns the default of each column.
func (l *Layout) Defaults() ([]Default, error) {
	if cached, ok := l.Cache.Load(defaultsKey{}); ok {
		return cached.([]Default), nil
	}
	defaults := make([]Default, len(l.Columns))
	for i, c := range l.Columns {
		var err error
		if defaults[i], err = DefaultOf(c); err != nil {
			return nil, err
		}
	}
	l.Cache.Store(defaultsKey{}, defaults)
	return defaults, nil
}

// Required reports whether a row must have a column: it is NOT NULL, and has no default.
func Required(c Column) bool { return c.NotNull && c.Default == "" }
