package rewrite

import (
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/live"
)

// Converter returns a term's operands as values of its column's type, or nil unless Go
// would then compare them exactly as DuckDB does.
type Converter func(column messages.Type, term Term) []any

// Split returns the terms of the filter that Go can evaluate, and the step with the others.
func (s *Step) Split(convert Converter) (live.Predicate, *Step) {
	rest := s.Projection()
	c := condition{s, convert}
	var parts []live.Predicate
	for _, term := range s.where {
		if p, ok := c.predicate(term); ok {
			parts = append(parts, p)
		} else {
			rest.where = append(rest.where, term)
		}
	}
	return live.And(parts...), rest
}

// condition translates a step's filter into predicates that Go evaluates.
type condition struct {
	*Step
	convert Converter
}

func (c condition) predicate(n node) (p live.Predicate, ok bool) {
	parts := elements[node](n["children"])
	switch kind := text(n, "type"); kind {
	case "CONJUNCTION_AND":
		return c.combine(live.And, parts)
	case "CONJUNCTION_OR":
		return c.combine(live.Or, parts)
	case "OPERATOR_NOT":
		p, ok = c.predicate(parts[0])
		return live.Not(p), ok
	case "OPERATOR_IS_NULL":
		return live.Compare(c.column(parts[0]), messages.IsNull), c.column(parts[0]) != ""
	case "OPERATOR_IS_NOT_NULL":
		return live.Compare(c.column(parts[0]), messages.IsNotNull), c.column(parts[0]) != ""
	case "COLUMN_REF":
		name := c.column(n)
		return live.Compare(name, messages.Equal, true), name != "" && c.typeOf(name).Kind == messages.KindBoolean
	case "COMPARE_NOTEQUAL":
		p, ok = c.comparison("COMPARE_EQUAL", n)
		return live.Not(p), ok
	case "COMPARE_IN":
		return c.membership(parts[0], parts[1:])
	default:
		return c.comparison(kind, n)
	}
}

func (c condition) typeOf(column string) messages.Type {
	return c.Input.Column(c.Input.Index(column)).Type
}

func (c condition) combine(join func(...live.Predicate) live.Predicate, terms []node) (p live.Predicate, ok bool) {
	parts := make([]live.Predicate, len(terms))
	for i, term := range terms {
		if parts[i], ok = c.predicate(term); !ok {
			return p, false
		}
	}
	return join(parts...), true
}

// comparison translates a node as if its type were kind.
func (c condition) comparison(kind string, n node) (p live.Predicate, ok bool) {
	operators, binary := comparisons[kind]
	left, right := c.column(child(n, "left")), c.column(child(n, "right"))
	if binary && left != "" && right != "" {
		t := c.typeOf(left)
		comparesAlike := t.Equal(c.typeOf(right)) && len(t.Fields) == 0 && t.Kind != messages.KindJSON
		return live.CompareColumns(left, operators[0], right), comparesAlike
	}
	n = aliased(n, "")
	n["type"] = kind
	column, term, values := c.values(c.q.terms(n))
	switch {
	case len(values) == 0:
		return p, false
	case term.List:
		return live.Compare(column, messages.In, values...), true
	}
	parts := make([]live.Predicate, len(values))
	for i, value := range values {
		parts[i] = live.Compare(column, term.Operators[i], value)
	}
	return live.And(parts...), true
}

func (c condition) membership(left node, candidates []node) (live.Predicate, bool) {
	known := slices.DeleteFunc(slices.Clone(candidates), isNullLiteral)
	column, _, values := c.values(c.q.term(Term{Operators: []messages.Operator{messages.In}}, left, known...))
	ok := len(values) > 0
	if len(known) < len(candidates) {
		values = append(values, nil)
	}
	return live.Compare(column, messages.In, values...), ok
}

// values converts the operands of the one term that a comparison is, if it is one.
func (c condition) values(terms []Term) (column string, term Term, values []any) {
	if len(terms) != 1 {
		return "", term, nil
	}
	term = terms[0]
	column = c.column(columnNamed(term.Column))
	if column == "" || (term.table != "" && !c.isTable(term.table)) {
		return "", term, nil
	}
	return column, term, c.convert(c.typeOf(column), term)
}
