package rewrite

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/assign"
	"github.com/leatdb/leat/readers/statement"
)

// Assignments takes apart a query that only lists values to write: one row of VALUES, or a select list
// that nothing else refers to. It returns their origins, and the SQL for DuckDB to run. That has true in
// place of each value that is [assign.Origin.Known], as DuckDB may have no type for it.
func (q *Query) Assignments(ctx context.Context) (Text, []assign.Origin, error) {
	if err := statement.CheckParameters(q.uses, q.params); err != nil {
		return Text{}, nil, err
	}
	t := q.tracer().with(q.root)
	table := child(q.root, "from_table")
	items := elements[node](q.root["select_list"])
	var from []traced
	if rows := list(table, "values"); len(rows) == 1 {
		items = elements[node](rows[0])
	} else {
		from = t.table(table)
		t.outer = from
	}
	origins := make([]assign.Origin, len(items))
	for i, item := range items {
		origins[i] = t.expression(item, from)
		if origins[i].Known() {
			become(item, constant("BOOLEAN", "true"))
		}
	}
	root := q.root
	if len(q.params) > 0 {
		root = clone(root) // a rewrite may have put one parameter's node in two places
	}
	params, err := q.renumber(root)
	if err != nil {
		return Text{}, nil, err
	}
	sql, err := q.runnable(ctx, root)
	return Text{SQL: sql, Params: params}, origins, err
}

// valuesColumn returns the name that DuckDB gives to a column of a VALUES list.
func valuesColumn(i int) string { return "col" + strconv.Itoa(i) }

// expression returns the origin of an expression over some columns.
func (t tracer) expression(n node, from []traced) assign.Origin {
	each := func(expressions ...node) []assign.Origin {
		origins := make([]assign.Origin, len(expressions))
		for i, expression := range expressions {
			origins[i] = t.expression(expression, from)
		}
		return origins
	}
	children := elements[node](n["children"])
	switch n["type"] {
	case "VALUE_CONSTANT":
		return literalOrigin(child(n, "literal"))
	case "VALUE_PARAMETER":
		return assign.Origin{Kind: assign.Constant, Value: t.params[parameterName(n)]}
	case "COLUMN_REF":
		return t.named(from, elements[string](n["column_names"]))
	case "POSITIONAL_REFERENCE":
		return typesOf(from)
	case "OPERATOR_CAST":
		return t.expression(child(n, "child"), from).Cast(numberTypesIn(child(n, "type_expr"))...)
	case "ARRAY_CONSTRUCTOR":
		return assign.Origin{Kind: assign.List, Parts: each(children...)}
	case "ARRAY_EXTRACT", "ARRAY_SLICE", "STRUCT_EXTRACT":
		whole := t.expression(children[0], from)
		if key := child(children[len(children)-1], "literal"); key["kind"] == "STRING" {
			return whole.Field(text(key, "text"))
		}
		return assign.OneOf(whole)
	case "OPERATOR_COALESCE":
		return assign.OneOf(each(children...)...)
	case "CASE_EXPR":
		return assign.OneOf(each(branchesOf(n)...)...)
	case "FUNCTION":
		return callOrigin(n, each(argumentsOf(n)...))
	}
	if n["subquery_type"] == "SCALAR" {
		var origins []assign.Origin
		for _, column := range t.query(child(child(n, "subquery"), "node")) {
			origins = append(origins, column.origin)
		}
		return assign.OneOf(origins...)
	}
	return assign.Origin{Kind: assign.Computed}
}

// numberTypesIn returns the types in a cast's target that may be numbers.
func numberTypesIn(target node) []messages.Type {
	var types []messages.Type
	visit(target, func(n node) bool {
		name := messages.FoldName(text(n, "type_name"))
		var sizes []string
		for _, size := range elements[node](n["children"]) {
			sizes = append(sizes, text(child(size, "literal"), "text"))
		}
		if sizes != nil {
			name += "(" + strings.Join(sizes, ",") + ")"
		}
		if hasName([]string{"uhugeint", "uint128"}, name) { // which no column can have
			types = append(types, messages.Type{Kind: messages.KindHugeInt})
		} else if t, err := messages.ParseType(name); err == nil {
			types = append(types, t)
		}
		return true
	})
	return types
}

func literalOrigin(literal node) assign.Origin {
	origin := assign.Origin{Kind: assign.Constant}
	switch spelling := text(literal, "text"); literal["kind"] {
	case "NULL_LITERAL":
	case "BOOLEAN":
		origin.Value = spelling == "true"
	case "INTEGER", "NUMERIC":
		origin.Value = assign.Number(spelling)
	case "STRING":
		origin.Value = assign.String(spelling)
	default:
		origin.Kind = assign.Passed
	}
	return origin
}

// callOrigin returns the origin of a function's result, from those of its arguments.
func callOrigin(call node, arguments []assign.Origin) assign.Origin {
	var names []string
	for _, argument := range elements[node](call["arguments"]) {
		names = append(names, text(argument, "name"))
	}
	switch n := len(arguments); {
	case isCallOf(call, "list_value", "list_pack"):
		return assign.Origin{Kind: assign.List, Parts: arguments}
	case isCallOf(call, "row") && n > 0:
		return assign.Origin{Kind: assign.Tuple, Parts: arguments}
	case isCallOf(call, "struct_pack") && n > 0 && !slices.Contains(names, ""):
		return assign.Origin{Kind: assign.Struct, Parts: arguments, Names: names}
	case isCallOf(call, "map") && n == 2 && arePairedLists(arguments[0], arguments[1]):
		origin := assign.Origin{Kind: assign.Map}
		for i, key := range arguments[0].Parts {
			origin.Parts = append(origin.Parts, key, arguments[1].Parts[i])
		}
		return origin
	case isCallOf(call, "if") && n == 3:
		return assign.OneOf(arguments[1:]...)
	case isCallOf(call, "nullif", "unnest", "unlist") && n > 0, isCallOf(call, "+") && n == 1:
		return assign.OneOf(arguments[0])
	case isCallOf(call, "ifnull", "map", "struct_pack"):
		return assign.OneOf(arguments...)
	}
	return assign.Origin{Kind: assign.Computed}
}

// arePairedLists reports whether two values are lists that are spelled out, and of one length.
func arePairedLists(keys, values assign.Origin) bool {
	return keys.Kind == assign.List && values.Kind == assign.List && len(keys.Parts) == len(values.Parts)
}

var fullFraction = regexp.MustCompile(`^(-?)0(\.\d{38})$`)

// keepExact drops the zero before a fraction of 38 digits. DuckDB would count it as a
// 39th, and read the number as a float.
func keepExact(literal node) {
	if literal["kind"] == "NUMERIC" {
		literal["text"] = fullFraction.ReplaceAllString(text(literal, "text"), "$1$2")
	}
}
