package rewrite

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages"
)

// Equal values of unlike types have different identity keys, so comparing such keys finds nothing
// and says nothing. This file follows each _leat_id through a rewritten query as far as its names
// can be told, and refuses a comparison of two that are unlike. Where it is unsure, it refuses nothing.

// identity is that of the relation which a key came from. The zero value is for anything that is not a key.
type identity struct{ relation, types string }

// keyTracer follows the keys through one query, and keeps the first refusal.
type keyTracer struct {
	sources []keyTable
	err     error
}

// checkIdentities takes the sources of a query that has been rewritten.
func (q *Query) checkIdentities(ctx context.Context, sources []Source) error {
	keyed := slices.DeleteFunc(slices.Clone(sources), func(s Source) bool { return !holdsKeys(s) })
	mayDiffer := func(s Source) bool { return s.View != nil || s.Identity != keyed[0].Identity }
	if len(keyed) < 2 || !slices.ContainsFunc(keyed, mayDiffer) {
		return nil
	}
	t := keyTracer{sources: q.keyTables(ctx, sources)}
	t.query(q.root, nil)
	return t.err
}

// compare checks keys against those at the same positions.
func (t *keyTracer) compare(left, right []identity) {
	for i := range min(len(left), len(right)) {
		a, b := left[i], right[i]
		if t.err == nil && a.types != "" && b.types != "" && a.types != b.types {
			t.err = messages.ErrInvalid.Errorf("the %s of %q cannot be compared with that of %q: "+
				"their identities are (%s) and (%s), and equal values of unlike types have different keys, "+
				"so compare the identity columns themselves",
				messages.IDColumn, a.relation, b.relation, a.types, b.types)
		}
	}
}

func (t *keyTracer) query(n node, outer *keyScope) keyTable {
	at := &keyScope{outer: outer}
	for _, cte := range elements[node](child(n, "cte_map")["map"]) {
		value := child(cte, "value")
		at.ctes = append(at.ctes, t.query(child(value, "query_node"), at).renamed(text(cte, "key"), value["aliases"]))
	}
	switch n["type"] {
	case "SELECT_NODE":
		return t.selection(n, at)
	case "RECURSIVE_CTE_NODE":
		start := t.query(child(n, "left"), at)
		at.ctes = append(at.ctes, start.renamed(text(n, "cte_name"), n["aliases"]))
		return t.combine(n, start, t.query(child(n, "right"), at))
	}
	var result keyTable
	for i, side := range elements[node](n["children"]) {
		if i == 0 {
			result = t.query(side, at)
		} else {
			result = t.combine(n, result, t.query(side, at))
		}
	}
	return result
}

// combine returns the result of a set operation on two tables.
func (t *keyTracer) combine(n node, left, right keyTable) keyTable {
	if n["setop_type"] == "EXCEPT" || n["setop_type"] == "INTERSECT" {
		t.compare(left.keys(), right.keys())
		return left
	}
	// A union's column is a key only if both sides give it keys that are alike.
	if len(left.keys()) != len(right.keys()) || left.partial || n["setop_type"] == "UNION_BY_NAME" {
		return keyTable{partial: true}
	}
	for i, key := range right.keys() {
		if left.columns[i].key.types != key.types {
			left.columns[i].key = identity{}
		}
	}
	return left
}

func (t *keyTracer) selection(n node, at *keyScope) keyTable {
	merges := t.from(child(n, "from_table"), at)
	var result keyTable
	for _, item := range elements[node](n["select_list"]) {
		keys := t.expression(item, at)
		if len(starsOf(item)) > 0 {
			result.addStar(item, at.tables)
			// A column that a join merges is there once, so the positions after it are not known.
			result.partial = result.partial || merges
			continue
		}
		column := keyColumn{name: text(item, "alias")}
		if names := elements[string](item["column_names"]); column.name == "" && len(names) > 0 {
			column.name = names[len(names)-1]
		}
		if len(keys) == 1 {
			column.key = keys[0]
		}
		result.columns = append(result.columns, column)
	}
	// The other clauses see the aliases too, after the tables' own columns.
	at.tables = append(at.tables, keyTable{columns: result.columns})
	t.parts(n, at, "cte_map", "from_table", "select_list")
	return result
}

// from adds a FROM clause's tables to a scope, and reports whether a join merges some of their columns.
func (t *keyTracer) from(n node, at *keyScope) (merges bool) {
	table := keyTable{partial: true}
	name := text(n, "alias")
	switch n["type"] {
	case "EMPTY":
		return false
	case "JOIN":
		return t.join(n, at)
	case "SUBQUERY":
		table = t.query(child(child(n, "subquery"), "node"), at)
	case "BASE_TABLE":
		table = t.named(text(n, "table_name"), at)
		if name == "" {
			name = text(n, "table_name")
		}
	case "PIVOT":
		t.from(child(n, "source"), &keyScope{outer: at})
	default:
		t.parts(n, at)
	}
	at.tables = append(at.tables, table.renamed(name, n["column_name_alias"]))
	return false
}

// named returns a source or a common table expression.
func (t *keyTracer) named(name string, at *keyScope) keyTable {
	number, isSource := strings.CutPrefix(name, sourcePrefix)
	i, err := strconv.Atoi(number)
	if isSource && err == nil && i < len(t.sources) {
		return t.sources[i]
	}
	for ; at != nil; at = at.outer {
		if i := slices.IndexFunc(at.ctes, func(cte keyTable) bool { return sameName(cte.name, name) }); i >= 0 {
			return at.ctes[i]
		}
	}
	return keyTable{partial: true}
}

func (t *keyTracer) join(n node, at *keyScope) (merges bool) {
	first := len(at.tables)
	merges = t.from(child(n, "left"), at)
	middle := len(at.tables)
	merges = t.from(child(n, "right"), at) || merges
	shared := elements[string](n["using_columns"])
	for i := first; n["ref_type"] == "NATURAL" && i < middle; i++ {
		for _, c := range at.tables[i].columns {
			shared = append(shared, c.name)
		}
	}
	for _, column := range shared {
		left, _ := findColumn(at.tables[first:middle], "", column)
		right, _ := findColumn(at.tables[middle:], "", column)
		t.compare([]identity{left}, []identity{right})
	}
	t.parts(n, at, "left", "right")
	if n["join_type"] == "SEMI" || n["join_type"] == "ANTI" {
		at.tables = at.tables[:middle]
	}
	return merges || len(shared) > 0
}

// parts checks the expressions under a node, but for the keys that its caller has dealt with.
func (t *keyTracer) parts(n node, at *keyScope, done ...string) {
	for _, key := range sortedKeys(n) {
		if slices.Contains(done, key) {
			continue
		}
		visit(n[key], func(part node) bool {
			if part["class"] != nil {
				t.expression(part, at)
			}
			return part["class"] == nil
		})
	}
}

// keyKeepers are the functions that give one of their first argument's values, or another spelling of it.
var keyKeepers = []string{
	"min", "max", "first", "last", "any_value", "arg_min", "arg_max", "hex", "to_hex", "base64", "to_base64",
}

// expression checks an expression, and returns the key that it is, or those in the row that it is.
func (t *keyTracer) expression(n node, at *keyScope) []identity {
	switch {
	case n["class"] == "COLUMN_REF":
		return []identity{at.find(elements[string](n["column_names"]))}
	case n["class"] == "CAST":
		return t.expression(child(n, "child"), at)
	case n["class"] == "COMPARISON":
		t.compare(t.expression(child(n, "left"), at), t.expression(child(n, "right"), at))
	case n["type"] == "COMPARE_IN":
		sides := elements[node](n["children"])
		value := t.expression(sides[0], at)
		for _, candidate := range sides[1:] {
			t.compare(value, t.expression(candidate, at))
		}
	case n["class"] == "SUBQUERY":
		keys := t.query(child(child(n, "subquery"), "node"), at).keys()
		if n["subquery_type"] == "SCALAR" {
			return keys
		}
		t.compare(t.expression(child(n, "child"), at), keys)
	case isCallOf(n, "row"), isCallOf(n, keyKeepers...):
		keys := make([]identity, len(argumentsOf(n)))
		for i, argument := range argumentsOf(n) {
			if inner := t.expression(argument, at); len(inner) == 1 {
				keys[i] = inner[0]
			}
		}
		t.parts(n, at, "arguments")
		if isCallOf(n, "row") {
			return keys
		}
		return keys[:min(1, len(keys))]
	case isLambda(n): // its parameters may hide any bare name
		t.parts(n, &keyScope{outer: at, tables: []keyTable{{partial: true}}})
	default:
		t.parts(n, at)
	}
	return nil
}
