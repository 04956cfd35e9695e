package rewrite

import (
	"slices"

	"github.com/leatdb/leat/messages"
)

// sidesOf returns the two sides of "value IN $list" or "value = ANY($list)", or nil for any other expression.
func sidesOf(n node) (value, candidates node) {
	value, candidates = child(n, "child"), unnestedIn(n)
	if arguments := argumentsOf(n); isCallOf(n, "contains", "list_contains") && len(arguments) == 2 {
		value, candidates = arguments[1], arguments[0]
	}
	if candidates["class"] != "PARAMETER" {
		return nil, nil
	}
	return value, candidates
}

// unnestedIn returns the list in "value = ANY(list)", which DuckDB parses as a subquery that unnests it,
// or nil for any other expression. ALL is parsed as the negation of such an ANY.
func unnestedIn(n node) node {
	if n["subquery_type"] != "ANY" {
		return nil
	}
	query := child(child(n, "subquery"), "node")
	items := elements[node](query["select_list"])
	if child(query, "from_table")["type"] != "EMPTY" || len(items) != 1 {
		return nil
	}
	if arguments := argumentsOf(items[0]); isCallOf(items[0], "unnest") && len(arguments) == 1 {
		return arguments[0]
	}
	return nil
}

// isUntypedList reports whether a parameter's value is a list with text
// that may stand for any type, or with nothing but NULLs.
func isUntypedList(value any) bool {
	if _, literals := value.([]messages.Literal); literals {
		return true
	}
	plain, _ := plainParameter(value) // running the query reports any error
	values, isList := plain.([]any)
	isNotNull := func(v any) bool { return v != nil }
	return isList && (!slices.ContainsFunc(values, isNotNull) || slices.ContainsFunc(values, isLiteral))
}

func isLiteral(value any) bool {
	_, literal := value.(messages.Literal)
	return literal
}

// typeList gives an untyped list the type of the value that is looked for in it, once that has been
// rewritten. DuckDB suggests a type for a parameter that is compared with a value, but not for a list.
func (w *walker) typeList(n node) error {
	value, candidates := sidesOf(n)
	if value == nil || !isUntypedList(w.params[parameterName(candidates)]) {
		return nil
	}
	if value["class"] == "PARAMETER" || isNullLiteral(value) { // these have no type of their own
		return nil
	}
	if n["class"] == "SUBQUERY" && hasClass(value, "WINDOW") { // a copy in ANY's subquery would see other rows
		return nil
	}
	typed, err := w.expression(w.ctx, "cast_to_type(NULL, ["+placeholder+"])")
	if err != nil {
		return err
	}
	typed = fill(typed, aliased(value, ""))
	become(argumentsOf(typed)[0], candidates)
	become(candidates, typed)
	w.edits++
	return nil
}
