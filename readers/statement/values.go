package statement

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages"
)

// ValueKind is how a [Value] is written.
type ValueKind uint8

// The kinds.
const (
	NullValue ValueKind = iota
	DefaultValue
	BooleanValue
	NumberValue
	StringValue
	ParameterValue
	TypedValue      // a string with a type, as in DATE '2026-01-02' or '2026-01-02'::DATE
	ExpressionValue // anything else, which is DuckDB's to read
)

// Value is one of those in a VALUES list.
type Value struct {
	Range
	Kind ValueKind
	Text string        // true or false, a number with its sign, or a string's contents
	Type messages.Kind // of a TypedValue
	Uses []Use         // its parameters
}

// ValueList is a query that is nothing but VALUES, perhaps after a WITH clause.
type ValueList struct {
	// With is an ExpressionValue that covers the WITH clause, and is empty if there is none.
	With Value
	// Parameters counts the uses of each parameter, by its folded name.
	Parameters map[string]int

	first valuesParser // at the first row
}

// ValueList reads a query as a VALUES list, if it is one.
func (q Query) ValueList(text string) (list ValueList, ok bool) {
	p := valuesParser{parser: parser{lexer: lexer{text: text[:q.End], at: q.Start}}}
	p.advance()
	depth := 0
	for p.take("(") {
		depth++
	}
	if p.is("WITH") {
		list.With = p.expression("VALUES", "SELECT", "FROM")
	}
	if !p.take("VALUES") {
		return list, false
	}
	list.first = p
	list.Parameters = map[string]int{}
	count := func(row []Value) bool {
		for _, value := range row {
			for _, use := range value.Uses {
				list.Parameters[use.Name]++
			}
		}
		return true
	}
	count([]Value{list.With})
	p.rows(count)
	for range depth {
		p.expect(")")
	}
	p.expectEnd()
	return list, p.err == nil
}

// Rows yields the values of each row, in a slice that it uses again for the next.
func (l ValueList) Rows(yield func([]Value) bool) { l.first.rows(yield) }

// Start returns where the first row begins.
func (l ValueList) Start() int { return l.first.token.start }

type valuesParser struct {
	parser
	parameters int // the highest number so far
}

func (p *valuesParser) rows(yield func([]Value) bool) {
	var row []Value
	for more := true; more; more = p.take(",") && p.is("(") {
		row = row[:0]
		p.list(func() { row = append(row, p.value()) })
		if p.err != nil || !yield(row) {
			return
		}
	}
}

func (p *valuesParser) value() Value {
	ahead := *p
	value, plain := ahead.plainValue()
	if !plain || !ahead.is(",", ")") {
		return p.expression(",", ")")
	}
	value.Range = Range{p.token.start, ahead.token.start}
	*p = ahead
	return value
}

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d+)?`)

// stringTypes are those whose values have no literal but a string with the type's name.
var stringTypes = map[string]messages.Kind{
	"DATE": messages.KindDate, "TIMESTAMP": messages.KindTimestamp, "TIMESTAMPTZ": messages.KindTimestampTZ,
	"TIMESTAMP_NS": messages.KindTimestampNS, "UUID": messages.KindUUID, "BLOB": messages.KindBlob,
	"JSON": messages.KindJSON, "TIME": messages.KindTime, "INTERVAL": messages.KindInterval,
}

// plainValue reads a literal or a parameter, if one comes next.
func (p *valuesParser) plainValue() (v Value, ok bool) {
	switch keyword := p.keyword(); {
	case p.atString():
		v = Value{Kind: StringValue, Text: p.stringContents()}
		if !strings.HasPrefix(p.text[p.token.start:], "::") || !p.take(":", ":") {
			return v, true
		}
		v.Kind, v.Type = TypedValue, stringTypes[p.keyword()]
		p.advance()
		return v, v.Type != 0
	case p.take("CAST", "("):
		if !p.atString() {
			return v, false
		}
		v = Value{Kind: TypedValue, Text: p.stringContents()}
		p.expect("AS")
		v.Type = stringTypes[p.keyword()]
		p.advance()
		return v, v.Type != 0 && p.take(")")
	case stringTypes[keyword] != 0:
		p.advance()
		if !p.atString() {
			return v, false
		}
		return Value{Kind: TypedValue, Type: stringTypes[keyword], Text: p.stringContents()}, true
	case keyword == "NULL":
	case keyword == "DEFAULT":
		v.Kind = DefaultValue
	case keyword == "TRUE", keyword == "FALSE":
		v = Value{Kind: BooleanValue, Text: strings.ToLower(keyword)}
	case p.atParameter():
		v = Value{Kind: ParameterValue, Uses: []Use{p.parameter()}}
	default: // a number with a sign in it is several tokens
		v = Value{Kind: NumberValue, Text: plainNumber.FindString(p.text[p.token.start:])}
		if v.Text == "" {
			return v, false
		}
		p.at = p.token.start + len(v.Text)
	}
	p.advance()
	return v, true
}

func (p *valuesParser) atString() bool { return strings.HasPrefix(p.spelling(), "'") }

func (p *valuesParser) stringContents() string {
	quoted := p.spelling()
	p.advance()
	return strings.ReplaceAll(quoted[1:len(quoted)-1], "''", "'")
}

func (p *valuesParser) atParameter() bool {
	return p.spelling() == "?" || p.spelling() == "$" && p.at < len(p.text) && wordSize(p.text[p.at:]) > 0
}

// parameter reads the parameter that starts at the current token, and extends
// that token to its end. As in DuckDB, a ? takes the next number.
func (p *valuesParser) parameter() Use {
	name := strconv.Itoa(p.parameters + 1)
	rest := p.text[p.at:]
	if p.spelling() == "$" || rest != "" && isDigit(rest[0]) {
		name = messages.FoldName(rest[:wordSize(rest)])
		p.at += len(name)
		p.token.end = p.at
	}
	if number, err := strconv.Atoi(name); err == nil {
		p.parameters = max(p.parameters, number)
	}
	return Use{Range: Range{p.token.start, p.token.end}, Name: name}
}

// expression steps to the first of some keywords that is outside any brackets.
func (p *valuesParser) expression(ends ...string) Value {
	v := Value{Kind: ExpressionValue, Range: Range{p.token.start, p.token.start}}
	for depth := 0; p.token.kind != endToken && (depth > 0 || !p.is(ends...)); p.advance() {
		switch first := p.text[p.token.start]; {
		case first == '(', first == '[', first == '{':
			depth++
		case first == ')', first == ']', first == '}':
			depth--
		case p.atParameter():
			v.Uses = append(v.Uses, p.parameter())
		}
		if depth < 0 {
			p.expected("a value")
		}
		v.End = p.token.end
	}
	if v.Start == v.End {
		p.expected("a value")
	}
	return v
}
