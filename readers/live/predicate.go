package live

import (
	"slices"

	"github.com/leatdb/leat/messages"
)

// Predicate is a condition on a row, in SQL's three-valued logic. The zero one is true.
type Predicate struct {
	form   form
	parts  []Predicate
	filter messages.Filter
	other  string // the column that the filter's is compared with
}

type form uint8

const (
	allOf form = iota
	anyOf
	negation
	withValues
	withColumn
)

// Compare compares a column with values as a [messages.Filter] does, except that a value may be nil for NULL.
func Compare(column string, operator messages.Operator, values ...any) Predicate {
	return Predicate{form: withValues, filter: messages.Filter{Column: column, Operator: operator, Values: values}}
}

// CompareColumns compares two columns of one type.
func CompareColumns(left string, operator messages.Operator, right string) Predicate {
	return Predicate{form: withColumn, filter: messages.Filter{Column: left, Operator: operator}, other: right}
}

// And is true if all of its parts are.
func And(parts ...Predicate) Predicate { return Predicate{form: allOf, parts: parts} }

// Or is true if any of its parts is.
func Or(parts ...Predicate) Predicate { return Predicate{form: anyOf, parts: parts} }

// Not is true if p is false.
func Not(p Predicate) Predicate { return Predicate{form: negation, parts: []Predicate{p}} }

// Refuter returns a function that reports whether the predicate is false of a row's cells, and not true or unknown.
func (p Predicate) Refuter(schema *messages.Schema) (func(cells [][]byte) bool, error) {
	bound, err := p.bind(schema)
	return func(cells [][]byte) bool { return bound(cells) == no }, err
}

// columns appends the names that the predicate uses.
func (p Predicate) columns(names []string) []string {
	switch p.form {
	case withValues:
		return append(names, p.filter.Column)
	case withColumn:
		return append(names, p.filter.Column, p.other)
	}
	for _, part := range p.parts {
		names = part.columns(names)
	}
	return names
}

// filters appends the filters that the predicate implies: a row for which it is true passes them all.
func (p Predicate) filters(all []messages.Filter) []messages.Filter {
	switch {
	case p.form == withValues && !slices.ContainsFunc(p.filter.Values, func(v any) bool { return v == nil }):
		return append(all, p.filter)
	case p.form == allOf:
		for _, part := range p.parts {
			all = part.filters(all)
		}
	}
	return all
}

// truth is ordered so that AND is the least of its parts, and OR the greatest.
type truth int8

const (
	no truth = iota - 1
	unknown
	yes
)

func truthOf(holds bool) truth {
	if holds {
		return yes
	}
	return no
}

// test is a predicate bound to the positions of a row's cells.
type test func(cells [][]byte) truth

func (p Predicate) bind(schema *messages.Schema) (test, error) {
	if p.form == withValues || p.form == withColumn {
		return p.bindComparison(schema)
	}
	parts := make([]test, len(p.parts))
	for i, part := range p.parts {
		bound, err := part.bind(schema)
		if err != nil {
			return nil, err
		}
		parts[i] = bound
	}
	if p.form == negation {
		return func(cells [][]byte) truth { return -parts[0](cells) }, nil
	}
	decisive := truthOf(p.form == anyOf) // one part with this value settles the whole
	return func(cells [][]byte) truth {
		result := -decisive
		for _, part := range parts {
			switch part(cells) {
			case decisive:
				return decisive
			case unknown:
				result = unknown
			}
		}
		return result
	}, nil
}

// outcomes say whether each comparison holds for a left side that is less, equal and greater.
var outcomes = map[messages.Operator][3]truth{
	messages.Equal:          {no, yes, no},
	messages.NotEqual:       {yes, no, yes},
	messages.Less:           {yes, no, no},
	messages.LessOrEqual:    {yes, yes, no},
	messages.Greater:        {no, no, yes},
	messages.GreaterOrEqual: {no, yes, yes},
}

func (p Predicate) bindComparison(schema *messages.Schema) (test, error) {
	at, err := positions(schema, p.columns(nil)...)
	if err != nil {
		return nil, err
	}
	column := at[0]
	t := schema.Column(column).Type
	operator := p.filter.Operator
	values := make([][]byte, len(p.filter.Values))
	for i, value := range p.filter.Values {
		values[i], err = t.Cell(value)
		if err != nil {
			return nil, err
		}
	}
	outcome, binary := outcomes[operator]
	compare := func(a, b []byte) truth {
		if a == nil || b == nil {
			return unknown
		}
		return outcome[t.Compare(a, b)+1]
	}
	switch {
	case binary && p.form == withColumn && t.Equal(schema.Column(at[1]).Type):
		return func(cells [][]byte) truth { return compare(cells[column], cells[at[1]]) }, nil
	case p.form == withColumn:
	case binary && len(values) == 1:
		return func(cells [][]byte) truth { return compare(cells[column], values[0]) }, nil
	case operator == messages.In:
		return membership(column, t, values), nil
	case operator == messages.IsNull, operator == messages.IsNotNull:
		wantNull := operator == messages.IsNull
		return func(cells [][]byte) truth { return truthOf((cells[column] == nil) == wantNull) }, nil
	}
	return nil, messages.ErrInvalid.Errorf("the column %q cannot be compared in that way with %q",
		p.filter.Column, operator)
}

// membership returns the test for IN.
func membership(column int, t messages.Type, values [][]byte) test {
	isNull := func(cell []byte) bool { return cell == nil }
	missing := no // the answer for a value that is not in the list
	if slices.ContainsFunc(values, isNull) {
		values = slices.DeleteFunc(values, isNull)
		missing = unknown
	}
	slices.SortFunc(values, t.Compare)
	return func(cells [][]byte) truth {
		if cells[column] == nil {
			return unknown
		}
		if _, found := slices.BinarySearchFunc(values, cells[column], t.Compare); found {
			return yes
		}
		return missing
	}
}
