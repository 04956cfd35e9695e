package statement

import (
	"regexp"
	"strconv"
	"strings"
)

// ValueKind is how a [Value] is written.
type ValueKind uint8

// The kinds. DEFAULT is a NullValue.
const (
	NullValue ValueKind = iota
	BooleanValue
	NumberValue
	StringValue
	ParameterValue
)

// Value is a plain literal, or the next parameter.
type Value struct {
	Kind ValueKind
	Text string // true or false, a number with its sign, or a string's contents
}

// Values returns the values of a query, row after row, if it is a VALUES list whose rows each
// have width plain ones. Otherwise it returns nil, and the query is DuckDB's to read.
func (q Query) Values(text string, width int) []Value {
	p := valuesParser{parser: parser{lexer: lexer{text: text[:q.End], at: q.Start}}}
	if p.advance(); !p.take("VALUES") {
		return nil
	}
	var values []Value
	for more := true; more; more = p.take(",") {
		before := len(values)
		if p.list(func() { values = append(values, p.value()) }); len(values) != before+width {
			return nil
		}
	}
	if p.expectEnd(); p.err != nil {
		return nil
	}
	return values
}

type valuesParser struct {
	parser
	parameters int // so far
}

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d+)?`)

func (p *valuesParser) value() (v Value) {
	switch spelling := p.spelling(); {
	case strings.HasPrefix(spelling, "'"):
		v = Value{StringValue, strings.ReplaceAll(spelling[1:len(spelling)-1], "''", "'")}
	case p.is("NULL", "DEFAULT"):
	case p.is("TRUE", "FALSE"):
		v = Value{BooleanValue, strings.ToLower(spelling)}
	case spelling == "?":
		v.Kind, p.parameters = ParameterValue, p.parameters+1
	case spelling == "$":
		v.Kind, p.parameters = ParameterValue, p.parameters+1
		if p.advance(); p.spelling() != strconv.Itoa(p.parameters) || p.text[p.token.start-1] != '$' {
			p.expected("the next parameter")
		}
	default: // a number with a sign in it is several tokens
		if v = (Value{NumberValue, plainNumber.FindString(p.text[p.token.start:])}); v.Text == "" {
			p.expected("a plain value")
		}
		p.at = p.token.start + len(v.Text)
	}
	p.advance()
	return v
}
