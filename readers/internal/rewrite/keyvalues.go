package rewrite

import (
	"slices"
	"strconv"

	"github.com/leatdb/leat/messages"
)

// keyKeepers are the functions that give one of their first argument's values, a list of them, or another spelling.
var keyKeepers = []string{
	"min", "max", "first", "last", "any_value", "arbitrary", "mode", "median", "quantile", "quantile_disc",
	"arg_min", "arg_max", "argmin", "argmax", "min_by", "max_by", "arg_min_null", "arg_max_null",
	"first_value", "last_value", "nth_value", "list", "array_agg", "unnest", "unlist",
	"list_extract", "list_element", "array_extract", "list_slice", "array_slice", "list_first", "list_last",
	"list_min", "list_max", "list_any_value", "list_sort", "list_reverse", "list_distinct", "flatten",
	"list_reverse_sort", "list_where", "list_select", "list_resize", "array_sort", "array_reverse", "array_distinct",
	"array_reverse_sort", "array_where", "array_select", "array_pop_back", "array_pop_front",
	"hex", "to_hex", "unhex", "from_hex", "base64", "to_base64", "from_base64",
}

// keyChoosers are the functions that give the values of any of their arguments which can be keys.
var keyChoosers = []string{
	"ifnull", "if", "greatest", "least", "lag", "lead",
	"list_value", "list_pack", "array_value", "list_concat", "list_append", "list_prepend",
	"list_cat", "array_cat", "array_concat", "array_append", "array_prepend", "map_concat",
}

// keyComparers are the functions that compare their first two arguments, and give nothing of the second.
var keyComparers = slices.Concat(listSearches, listComparers, []string{
	"nullif", "contains", "list_position", "list_indexof", "array_position", "array_indexof",
})

// expression checks an expression, and returns the key that it is, or those in the row that it is.
func (t *keyTracer) expression(n node, at *keyScope) []identity {
	switch children := elements[node](n["children"]); {
	case n["class"] == "COLUMN_REF":
		return []identity{at.find(elements[string](n["column_names"]))}
	case n["class"] == "CAST":
		return t.expression(child(n, "child"), at)
	case n["class"] == "COMPARISON":
		t.compareAll(at, child(n, "left"), child(n, "right"))
	case n["type"] == "COMPARE_IN", n["type"] == "COMPARE_NOT_IN":
		t.compareAll(at, children[0], children[1:]...)
	case n["class"] == "BETWEEN":
		t.compareAll(at, child(n, "input"), child(n, "lower"), child(n, "upper"))
	case n["class"] == "SUBQUERY":
		keys := t.query(child(child(n, "subquery"), "node"), at).keys()
		if n["subquery_type"] == "SCALAR" {
			return keys
		}
		t.compare(t.expression(child(n, "child"), at), keys)
	case n["class"] == "CASE":
		for _, check := range elements[node](n["case_checks"]) {
			t.expression(child(check, "when_expr"), at)
		}
		return []identity{anyKey(t.each(branchesOf(n), at)...)}
	case n["type"] == "OPERATOR_COALESCE", n["type"] == "ARRAY_CONSTRUCTOR":
		return []identity{anyKey(t.each(children, at)...)}
	case n["type"] == "ARRAY_EXTRACT", n["type"] == "ARRAY_SLICE", n["type"] == "STRUCT_EXTRACT":
		keys := t.each(children, at)
		last := len(keys) - 1
		return []identity{anyKey(keys[0].part(children[last]), t.lookUp(keys[0], keys[last]))}
	case n["class"] == "FUNCTION", n["class"] == "WINDOW":
		return t.call(n, at)
	case isLambda(n):
		t.lambda(n, at)
	default:
		t.parts(n, at)
	}
	return nil
}

// compareAll checks the comparisons of a value with some others.
func (t *keyTracer) compareAll(at *keyScope, value node, others ...node) {
	keys := t.expression(value, at)
	for _, other := range others {
		t.compare(keys, t.expression(other, at))
	}
}

// each checks some expressions, and returns the key that each is.
func (t *keyTracer) each(expressions []node, at *keyScope) []identity {
	keys := make([]identity, len(expressions))
	for i, expression := range expressions {
		keys[i] = asOne(t.expression(expression, at))
	}
	return keys
}

// asOne returns the identity of a value, given its key or those in the row that it is.
func asOne(keys []identity) identity {
	if len(keys) == 1 {
		return keys[0]
	}
	row := identity{fields: map[string]identity{}}
	for i, key := range keys {
		row.fields[strconv.Itoa(i+1)] = key
	}
	return row
}

// call is [keyTracer.expression] for a function or a window function.
func (t *keyTracer) call(n node, at *keyScope) []identity {
	t.parts(n, at, "arguments")
	if arguments := argumentsOf(n); len(arguments) > 1 && isLambda(arguments[1]) {
		return []identity{t.callWithLambda(functionName(n), arguments, at)}
	}
	keys := t.each(argumentsOf(n), at)
	if key, isOfMaps := t.callOnMaps(functionName(n), keys); isOfMaps {
		return []identity{key}
	}
	switch name := functionName(n); {
	case len(keys) == 0:
	case name == "row":
		return keys
	case name == "struct_pack":
		fields := map[string]identity{}
		for i, field := range fieldNames(n) {
			fields[messages.FoldName(field)] = keys[i]
		}
		return []identity{{fields: fields}}
	case name == "struct_extract":
		return []identity{keys[0].part(argumentsOf(n)[len(keys)-1])}
	case slices.Contains(keyComparers, name):
		t.compare(keys[:1], keys[1:])
		if name == "nullif" || name == "list_intersect" || name == "array_intersect" {
			return keys[:1]
		}
	case slices.Contains(keyKeepers, name):
		return keys[:1]
	case slices.Contains(keyChoosers, name):
		return []identity{anyKey(keys...)}
	}
	return nil
}

// part returns the key that a subscript finds in a list or a struct.
func (key identity) part(subscript node) identity {
	if literal := child(subscript, "literal"); literal["kind"] == "STRING" {
		return key.field(text(literal, "text"))
	}
	return anyKey(key, key.field(text(child(subscript, "literal"), "text"))) // a list's element, or a row's field
}
