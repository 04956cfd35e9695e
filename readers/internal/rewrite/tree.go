package rewrite

import (
	"maps"
	"slices"
	"strconv"

	"github.com/leatdb/leat/messages"
)

// node is an object in DuckDB's parse tree. The tree stays untyped so that the parts
// which are not ours to change go back to DuckDB exactly as they came.
type node = map[string]any

func child(n node, key string) node {
	c, _ := n[key].(node)
	return c
}

func text(n node, key string) string {
	s, _ := n[key].(string)
	return s
}

func list(n node, key string) []any {
	l, _ := n[key].([]any)
	return l
}

// hasAny reports whether a node has a list that is not empty under any of some keys.
func hasAny(n node, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return len(list(n, key)) > 0 })
}

// elements returns the elements of a list that are a T.
func elements[T any](values any) []T {
	all, _ := values.([]any)
	typed := make([]T, 0, len(all))
	for _, value := range all {
		if t, ok := value.(T); ok {
			typed = append(typed, t)
		}
	}
	return typed
}

func listOf[T any](typed ...T) []any {
	values := make([]any, len(typed))
	for i, t := range typed {
		values[i] = t
	}
	return values
}

// path returns the parts of a table's or a function's name.
func path(n node) []string { return elements[string](child(n, "qualified_name")["path"]) }

func sortedKeys(n node) []string { return slices.Sorted(maps.Keys(n)) }

// visit calls enter for each node under value, and goes into those for which it is true.
func visit(value any, enter func(node) bool) {
	switch v := value.(type) {
	case node:
		if enter(v) {
			for _, part := range v {
				visit(part, enter)
			}
		}
	case []any:
		for _, part := range v {
			visit(part, enter)
		}
	}
}

func clone(n node) node { return cloneValue(n).(node) }

func cloneValue(value any) any {
	switch v := value.(type) {
	case node:
		copied := make(node, len(v))
		for key, part := range v {
			copied[key] = cloneValue(part)
		}
		return copied
	case []any:
		copied := make([]any, len(v))
		for i, part := range v {
			copied[i] = cloneValue(part)
		}
		return copied
	}
	return value
}

// become makes an expression into another, under the alias that it has.
func become(expression, other node) {
	alias := expression["alias"]
	clear(expression)
	maps.Copy(expression, other)
	expression["alias"] = alias
}

// starsOf returns the stars in an expression, but not those in its subqueries or in other stars.
func starsOf(expression node) []node {
	var stars []node
	visit(expression, func(n node) bool {
		if n["class"] == "STAR" {
			stars = append(stars, n)
		}
		return n["class"] != "STAR" && n["cte_map"] == nil
	})
	return stars
}

// contains reports whether matches is true of any node under value.
func contains(value any, matches func(node) bool) (found bool) {
	visit(value, func(n node) bool {
		found = found || matches(n)
		return !found
	})
	return found
}

func hasClass(value any, classes ...string) bool {
	return contains(value, func(n node) bool { return slices.Contains(classes, text(n, "class")) })
}

// modifierOf returns a query's DISTINCT, ORDER or LIMIT clause, or nil.
func modifierOf(query node, kind string) node {
	for _, modifier := range elements[node](query["modifiers"]) {
		if modifier["type"] == kind+"_MODIFIER" {
			return modifier
		}
	}
	return nil
}

func ordersOf(query node) []node { return elements[node](modifierOf(query, "ORDER")["orders"]) }

// branchesOf returns the expressions of which a CASE gives one.
func branchesOf(n node) []node {
	branches := []node{child(n, "else_expr")}
	for _, check := range elements[node](n["case_checks"]) {
		branches = append(branches, child(check, "then_expr"))
	}
	return branches
}

// columnNamed takes the parts of a name, which may be qualified.
func columnNamed(parts ...string) node {
	return node{"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": "", "column_names": listOf(parts...)}
}

func aliased(expression node, alias string) node {
	named := maps.Clone(expression)
	named["alias"] = alias
	return named
}

// ordinal returns the index of the result's column that a term of ORDER BY or GROUP BY stands for.
func ordinal(term node) (int, bool) {
	literal := child(term, "literal")
	n, err := strconv.Atoi(text(literal, "text"))
	return n - 1, literal["kind"] == "INTEGER" && err == nil && n > 0
}

func isNullLiteral(n node) bool { return child(n, "literal")["kind"] == "NULL_LITERAL" }

func isLambda(n node) bool { return n["syntax_type"] == "LAMBDA_KEYWORD" }

// parametersOf returns the names of a lambda's parameters, or nil for any other expression.
func parametersOf(n node) (names []string) {
	if isLambda(n) {
		visit(n["lhs"], func(parameter node) bool {
			names = append(names, elements[string](parameter["column_names"])...)
			return true
		})
	}
	return names
}

// forgetLocations takes out of a tree where each part was in its text.
func forgetLocations(value any) {
	visit(value, func(n node) bool {
		delete(n, "query_location")
		delete(n, "query_location_length")
		return true
	})
}

func sameName(a, b string) bool { return messages.FoldName(a) == messages.FoldName(b) }

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return sameName(other, name) })
}
