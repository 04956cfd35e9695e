package statement

import (
	"strings"

	"github.com/leatdb/leat/messages"
)

// Condition is a simple condition on a row: a comparison, or a junction of others.
type Condition struct {
	Junction Junction
	Parts    []Condition

	// A comparison has these.
	Left     Operand
	Operator messages.Operator
	Right    []Operand // one, but none for IS NULL and any number for IN
}

// Junction is how a [Condition] joins its parts. It is empty for a comparison.
type Junction string

// The junctions. Not has one part.
const (
	And Junction = "AND"
	Or  Junction = "OR"
	Not Junction = "NOT"
)

// Operand is a column, the length of one, or a literal.
type Operand struct {
	Column  string // empty for a literal
	Length  bool
	Literal Value
}

// SimpleCondition reads a condition, if it has nothing but comparisons of operands, IN, BETWEEN, IS NULL, AND, OR and
// NOT. Anything else, valid or not, is DuckDB's to read.
func SimpleCondition(text string) (_ Condition, ok bool) {
	if CheckExpression(text) != nil {
		return Condition{}, false
	}
	p := conditionParser{valuesParser: valuesParser{parser: parser{lexer: lexer{text: text}}}}
	p.advance()
	condition := p.disjunction()
	p.expectEnd()
	return condition, p.err == nil
}

// CheckExpression refuses text that would not stay within parentheses that were put around it, or that has a parameter.
func CheckExpression(text string) error {
	p := valuesParser{parser: parser{lexer: lexer{text: text}}}
	p.advance()
	if value := p.expression(",", ";"); len(value.Uses) > 0 {
		p.invalid("it cannot have a parameter")
	}
	p.expectEnd()
	return p.err
}

type conditionParser struct {
	valuesParser
	depth int
}

func (p *conditionParser) disjunction() Condition {
	return p.junction(Or, func() Condition { return p.junction(And, p.negation) })
}

func (p *conditionParser) junction(junction Junction, part func() Condition) Condition {
	parts := []Condition{part()}
	for p.take(string(junction)) {
		parts = append(parts, part())
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return Condition{Junction: junction, Parts: parts}
}

func (p *conditionParser) negation() Condition {
	const deepest = 100
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.depth > deepest:
		p.invalid("the condition nests too deeply")
		return Condition{}
	case p.take("NOT"):
		return negated(p.negation(), true)
	case p.take("("):
		inner := p.disjunction()
		p.expect(")")
		return inner
	}
	return p.comparison()
}

func negated(c Condition, is bool) Condition {
	if !is {
		return c
	}
	return Condition{Junction: Not, Parts: []Condition{c}}
}

func compared(left Operand, operator messages.Operator, right ...Operand) Condition {
	return Condition{Left: left, Operator: operator, Right: right}
}

func (p *conditionParser) comparison() Condition {
	left := p.operand()
	if operator, ok := p.takeSign(); ok {
		return compared(left, operator, p.operand())
	}
	switch {
	case p.take("IS", "NULL"):
		return compared(left, messages.IsNull)
	case p.take("IS", "NOT", "NULL"):
		return compared(left, messages.IsNotNull)
	case !p.is("NOT", "IN", "BETWEEN"): // a boolean column stands alone
		return compared(left, messages.Equal, Operand{Literal: Value{Kind: BooleanValue, Text: "true"}})
	}
	not := p.take("NOT")
	if p.take("IN") {
		in := compared(left, messages.In)
		p.list(func() { in.Right = append(in.Right, p.operand()) })
		return negated(in, not)
	}
	p.expect("BETWEEN")
	low := compared(left, messages.GreaterOrEqual, p.operand())
	p.expect("AND")
	high := compared(left, messages.LessOrEqual, p.operand())
	return negated(Condition{Junction: And, Parts: []Condition{low, high}}, not)
}

var comparisonSigns = map[string]messages.Operator{
	"=": messages.Equal, "==": messages.Equal, "<>": messages.NotEqual, "!=": messages.NotEqual,
	"<": messages.Less, "<=": messages.LessOrEqual, ">": messages.Greater, ">=": messages.GreaterOrEqual,
}

func (p *conditionParser) takeSign() (_ messages.Operator, ok bool) {
	rest := p.text[p.token.start:]
	sign := rest[:len(rest)-len(strings.TrimLeft(rest, "<>=!"))]
	operator, ok := comparisonSigns[sign]
	if ok {
		p.at = p.token.start + len(sign)
		p.advance()
	}
	return operator, ok
}

func (p *conditionParser) operand() Operand {
	ahead := p.valuesParser
	if literal, ok := ahead.plainValue(); ok {
		p.valuesParser = ahead
		return Operand{Literal: literal}
	}
	if p.take("LENGTH", "(") {
		column := p.name("a column")
		p.expect(")")
		return Operand{Column: column, Length: true}
	}
	return Operand{Column: p.name("a column")}
}
