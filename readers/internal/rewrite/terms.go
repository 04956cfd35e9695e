package rewrite

import (
	"slices"

	"github.com/leatdb/leat/messages"
)

// Term is a condition that a reference's row must meet to have any part in the answer, if
// the relation has such a column. The query still applies it, so a source may ignore it.
//
// A term is never true of NULL. That makes it hold on either side of an outer join: where
// leaving a row out puts NULLs in its place, the WHERE clause drops those too.
type Term struct {
	Column string
	// The column is compared with each operand by that operand's operator, and all must
	// pass. With the one operator [messages.In], any may equal it. DuckDB casts the column
	// and all the operands to one type, so no operand means anything without the rest.
	Operators []messages.Operator
	Operands  []Operand
	// List is set if the one operand is a list of values for [messages.In].
	List bool

	table string // if the column's name is qualified
}

// comparisons has each comparison's operator, and the one for its sides swapped.
var comparisons = map[string][2]messages.Operator{
	"COMPARE_EQUAL":                {messages.Equal, messages.Equal},
	"COMPARE_LESSTHAN":             {messages.Less, messages.Greater},
	"COMPARE_LESSTHANOREQUALTO":    {messages.LessOrEqual, messages.GreaterOrEqual},
	"COMPARE_GREATERTHAN":          {messages.Greater, messages.Less},
	"COMPARE_GREATERTHANOREQUALTO": {messages.GreaterOrEqual, messages.LessOrEqual},
}

// terms returns those among the top-level AND terms of a condition.
func (q *Query) terms(n node) []Term {
	parts := elements[node](n["children"])
	switch kind := text(n, "type"); kind {
	case "CONJUNCTION_AND":
		var all []Term
		for _, part := range parts {
			all = append(all, q.terms(part)...)
		}
		return all
	case "COMPARE_IN":
		return q.term(Term{Operators: []messages.Operator{messages.In}}, parts[0], parts[1:]...)
	case "COMPARE_BETWEEN":
		between := Term{Operators: []messages.Operator{messages.GreaterOrEqual, messages.LessOrEqual}}
		return q.term(between, child(n, "input"), child(n, "lower"), child(n, "upper"))
	case "FUNCTION": // which is how "column IN ?" is parsed
		arguments := argumentsOf(n)
		if slices.Equal(path(n), []string{"contains"}) && len(arguments) == 2 {
			return q.term(Term{Operators: []messages.Operator{messages.In}, List: true}, arguments[1], arguments[0])
		}
	default:
		if operators, ok := comparisons[kind]; ok {
			left, right := child(n, "left"), child(n, "right")
			onLeft := q.term(Term{Operators: operators[:1]}, left, right)
			onRight := q.term(Term{Operators: operators[1:]}, right, left)
			return append(onLeft, onRight...)
		}
	}
	return nil
}

// term completes a term, or returns none unless it is of a plain column and fixed values.
func (q *Query) term(t Term, column node, values ...node) []Term {
	switch names := elements[string](column["column_names"]); len(names) {
	case 1:
		t.Column = names[0]
	case 2:
		t.table, t.Column = names[0], names[1]
	default:
		return nil
	}
	for _, value := range values {
		operand, ok := q.operand(value)
		if !ok {
			return nil
		}
		t.Operands = append(t.Operands, operand)
	}
	return []Term{t}
}

// termsOn returns the terms that may be of a table's columns.
func termsOn(table node, name string, terms []Term) []Term {
	if table["sample"] != nil || len(list(table, "column_name_alias")) > 0 {
		return nil
	}
	isOfOtherTable := func(t Term) bool { return t.table != "" && !sameName(t.table, name) }
	return slices.DeleteFunc(slices.Clone(terms), isOfOtherTable)
}

// termsBelow returns the terms that hold for each side of a join.
func termsBelow(join node, terms []Term) (left, right []Term) {
	if join["sample"] != nil || text(join, "alias") != "" || join["ref_type"] == "POSITIONAL" {
		return nil, nil
	}
	// The bare name of a column that the join merges may mean either side's.
	left = slices.DeleteFunc(slices.Clone(terms), func(t Term) bool {
		isMerged := join["ref_type"] == "NATURAL" || hasName(elements[string](join["using_columns"]), t.Column)
		return t.table == "" && isMerged
	})
	switch {
	case !slices.Contains([]string{"REGULAR", "NATURAL", "CROSS", "ASOF"}, text(join, "ref_type")):
		return nil, nil
	case !slices.Contains([]string{"INNER", "LEFT", "RIGHT", "FULL", "OUTER", "SEMI", "ANTI"}, text(join, "join_type")):
		return nil, nil
	case join["ref_type"] == "ASOF", join["join_type"] == "SEMI", join["join_type"] == "ANTI":
		// If a row on the right of ASOF were left out, the join would take the next nearest.
		// WHERE cannot name the columns on the right of SEMI or ANTI.
		return left, nil
	}
	return left, left
}
