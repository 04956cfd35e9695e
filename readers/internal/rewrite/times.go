package rewrite

import (
	"reflect"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// A literal or a parameter takes the type of what it is compared with, so a time is rounded down to that type's
// unit. Then x = t is true of the wrong rows, as are x >= t and x < t. The type is not known here, so such a
// comparison becomes a CASE on typeof(x), which DuckDB settles when it plans the query.

// timeType is a type of ours, and the names of DuckDB's types that have its unit.
type timeType struct {
	messages.Type
	names []string
}

var (
	days         = timeType{messages.Type{Kind: messages.KindDate}, []string{"DATE"}}
	microseconds = timeType{
		messages.Type{Kind: messages.KindTimestamp}, []string{"TIMESTAMP", "TIMESTAMP WITH TIME ZONE"},
	}
	nanoseconds = timeType{messages.Type{Kind: messages.KindTimestampNS}, []string{"TIMESTAMP_NS"}}
)

// lacks reports whether a value is a time that lies between two of the type's values.
func (t timeType) lacks(value any) bool {
	_, between, err := codec.Operand(t.Type, value)
	return between && err == nil
}

// isText tells text from a time.Time, also behind a pointer or in a sql.Null.
func isText(value any) bool {
	_, err := messages.Type{Kind: messages.KindText}.Cell(value)
	return err == nil
}

// rounds reports whether an expression is a time that is rounded when it is compared with the type.
func (w *walker) rounds(t timeType, n node) bool {
	if literal := child(n, "literal"); literal["kind"] == "STRING" {
		return strings.Contains(text(literal, "text"), ":") && t.lacks(text(literal, "text"))
	}
	value := w.params[parameterName(n)]
	// Beside a DATE, a time.Time is bound as a TIMESTAMP.
	return n["class"] == "PARAMETER" && t.lacks(value) && (isText(value) || microseconds.lacks(value))
}

// dayOf returns the day of a literal or a parameter that is rounded beside a DATE, as a string literal.
func (w *walker) dayOf(n node) node {
	value := w.params[parameterName(n)]
	if n["class"] != "PARAMETER" {
		value = text(child(n, "literal"), "text")
	}
	cell, _, _ := codec.Operand(days.Type, value)
	return constant("STRING", days.Format(cell))
}

func (w *walker) mayRound(n node) bool { return w.rounds(days, n) || w.rounds(microseconds, n) }

// isUntyped reports whether an expression may take its type from the other side of a comparison.
func isUntyped(n node) bool { return n["class"] == "CONSTANT" || n["class"] == "PARAMETER" }

func comparison(kind string, left, right node) node {
	return node{"class": "COMPARISON", "type": kind, "alias": "", "left": left, "right": right}
}

// in tests whether the first expression equals any of the others.
func in(children ...node) node {
	return node{"class": "OPERATOR", "type": "COMPARE_IN", "alias": "", "children": listOf(children...)}
}

// never returns a condition that is false, or NULL where x is NULL.
func never(x node) node { return comparison("COMPARE_NOTEQUAL", x, x) }

// mirrored gives the comparison that means the same with the sides swapped. Those that are symmetric are left out.
var mirrored = map[string]string{
	"COMPARE_LESSTHAN": "COMPARE_GREATERTHAN", "COMPARE_LESSTHANOREQUALTO": "COMPARE_GREATERTHANOREQUALTO",
	"COMPARE_GREATERTHAN": "COMPARE_LESSTHAN", "COMPARE_GREATERTHANOREQUALTO": "COMPARE_LESSTHANOREQUALTO",
}

// exactComparison returns a comparison of x with a time that holds although the time is rounded down,
// or nil if the comparison already does.
func exactComparison(kind string, x, time node) node {
	switch kind {
	case "COMPARE_LESSTHAN":
		return comparison("COMPARE_LESSTHANOREQUALTO", x, time)
	case "COMPARE_GREATERTHANOREQUALTO":
		return comparison("COMPARE_GREATERTHAN", x, time)
	case "COMPARE_EQUAL":
		return never(x)
	case "COMPARE_NOTEQUAL":
		return comparison("COMPARE_EQUAL", x, x)
	case "COMPARE_DISTINCT_FROM":
		return constant("BOOLEAN", "true")
	case "COMPARE_NOT_DISTINCT_FROM":
		return constant("BOOLEAN", "false")
	}
	return nil
}

// checksOnType returns a WHEN clause for each type of x that has its own form of a comparison.
func (q *Query) checksOnType(x node, form func(timeType) node) ([]any, error) {
	var checks []any
	for _, t := range []timeType{days, microseconds, nanoseconds} {
		exact := form(t)
		if exact == nil {
			continue
		}
		if err := q.allowCopies(3, x); err != nil {
			return nil, err
		}
		checks = append(checks, when(hasType(x, t.names...), exact))
	}
	return checks, nil
}

// hasType tests whether DuckDB gives an expression a type with one of some names.
func hasType(x node, names ...string) node {
	parts := []node{callOf("typeof", x)}
	for _, name := range names {
		parts = append(parts, constant("STRING", name))
	}
	return in(parts...)
}

// caseOf returns a CASE made of copies of its parts, so that each can be rewritten by itself.
func caseOf(checks []any, otherwise node) node {
	return clone(choice(otherwise, elements[node](checks)...))
}

// choice returns a CASE that holds its parts themselves.
func choice(otherwise node, checks ...node) node {
	return node{
		"class": "CASE", "type": "CASE_EXPR", "alias": "", "case_checks": listOf(checks...), "else_expr": otherwise,
	}
}

func when(condition, result node) node { return node{"when_expr": condition, "then_expr": result} }

// exactForms returns the side of a comparison that gives the other its type, and a function that
// returns the comparison for when that is some type, or nil if it is right as it stands.
func (w *walker) exactForms(n node) (x node, form func(timeType) node) {
	switch kind := text(n, "type"); {
	case n["class"] == "COMPARISON":
		x, time := child(n, "left"), child(n, "right")
		if isUntyped(x) {
			x, time = time, x
			if other, ok := mirrored[kind]; ok {
				kind = other
			}
		}
		return x, func(t timeType) node {
			if !w.rounds(t, time) {
				return nil
			}
			if t.Kind != messages.KindDate {
				return exactComparison(kind, x, time)
			}
			day := w.dayOf(time) // the database's own cast refuses to drop a time of day
			if exact := exactComparison(kind, x, day); exact != nil {
				return exact
			}
			return comparison(kind, x, day)
		}
	case kind == "COMPARE_IN":
		children := elements[node](n["children"])
		return children[0], func(t timeType) node {
			isRounded := func(candidate node) bool { return w.rounds(t, candidate) }
			kept := slices.DeleteFunc(slices.Clone(children), isRounded)
			if len(kept) == len(children) {
				return nil
			}
			if len(kept) == 1 {
				return never(children[0])
			}
			return in(kept...)
		}
	}
	x, candidates := sidesOf(n)
	values := reflect.ValueOf(w.params[parameterName(candidates)])
	comparesOtherwise := n["class"] == "SUBQUERY" && n["comparison_type"] != "COMPARE_EQUAL"
	if x == nil || comparesOtherwise || values.Kind() != reflect.Slice && values.Kind() != reflect.Array {
		return nil, nil
	}
	return x, func(t timeType) node { return exactMembership(t, x, values) }
}

// exactMembership returns a test of whether x, of a type, is among the times of a list.
// It returns nil unless that is a list of times which DuckDB would compare wrongly.
func exactMembership(t timeType, x node, values reflect.Value) node {
	var held []string
	needed, hasNull := false, false
	for _, element := range values.Seq2() {
		value := element.Interface()
		cell, between, err := codec.Operand(t.Type, value)
		instant, _ := microseconds.Cell(value)
		switch {
		case err != nil && instant == nil:
			return nil // the list is not of times
		case err != nil: // it is outside the type's range
		case cell == nil:
			hasNull = true
		case between:
			needed = true
		default:
			held = append(held, t.Format(cell))
			// DuckDB knows nothing of a time's own clock, and may cut a whole list to microseconds.
			isOtherDay := t.Kind == messages.KindDate && t.Value(cell) != microseconds.Value(instant)
			needed = needed || microseconds.lacks(value) || isOtherDay
		}
	}
	if !needed {
		return nil
	}
	// The list is one string, so that it takes no more of the tree however long it is.
	candidates := callOf("cast_to_type", constant("STRING", "["+strings.Join(held, ", ")+"]"), callOf("list_value", x))
	if hasNull {
		return conjunction("OR", callOf("list_contains", candidates, x), null())
	}
	return callOf("list_contains", candidates, x)
}
