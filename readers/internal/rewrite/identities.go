package rewrite

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages"
)

// Equal values of unlike types have different identity keys, so comparing such keys finds nothing
// and says nothing. This file follows each _leat_id through a rewritten query as far as its names
// can be told, and refuses a comparison of two that are unlike. Where it is unsure, it refuses nothing.

// identity tells which relations a key may have come from. A list counts as its elements.
// The zero value is for anything that holds no key.
type identity struct {
	relations map[string]string   // the name of one for each list of an identity's types
	fields    map[string]identity // of a struct, by their folded names
}

func (key identity) field(name string) identity { return key.fields[messages.FoldName(name)] }

// anyKey returns the identity of a value that may be any of several.
func anyKey(keys ...identity) identity {
	merged := identity{map[string]string{}, map[string]identity{}}
	for _, key := range keys {
		maps.Copy(merged.relations, key.relations)
		for name, field := range key.fields {
			merged.fields[name] = anyKey(merged.fields[name], field)
		}
	}
	return merged
}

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
		t.findLikes(left[i], right[i])
		t.findLikes(right[i], left[i])
		for name, field := range left[i].fields {
			t.compare([]identity{field}, []identity{right[i].fields[name]})
		}
	}
}

// findLikes refuses a key that may be of an identity which the key that it is compared with never has.
func (t *keyTracer) findLikes(a, b identity) {
	for _, types := range slices.Sorted(maps.Keys(a.relations)) {
		if t.err == nil && len(b.relations) > 0 && b.relations[types] == "" {
			others := slices.Min(slices.Collect(maps.Keys(b.relations)))
			t.err = messages.ErrInvalid.Errorf("the %s of %q cannot be compared with that of %q: "+
				"their identities are (%s) and (%s), and equal values of unlike types have different keys, "+
				"so compare the identity columns themselves",
				messages.IDColumn, a.relations[types], b.relations[others], types, others)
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
	if n["setop_type"] != "UNION_BY_NAME" {
		left.addRows(right.keys())
		return left
	}
	for _, c := range right.columns {
		i := slices.IndexFunc(left.columns, func(other keyColumn) bool { return sameName(other.name, c.name) })
		if i < 0 {
			left.columns = append(left.columns, c)
		} else {
			left.columns[i].key = anyKey(left.columns[i].key, c.key)
		}
	}
	left.partial = left.partial || right.partial
	return left
}

func (t *keyTracer) selection(n node, at *keyScope) keyTable {
	merges := t.from(child(n, "from_table"), at)
	var result keyTable
	for _, item := range elements[node](n["select_list"]) {
		if len(starsOf(item)) > 0 {
			result.addStar(item, at.tables, t.replacements(item, at))
			// A column that a join merges is there once, so the positions after it are not known.
			result.partial = result.partial || merges
			continue
		}
		column := keyColumn{name: text(item, "alias")}
		if names := elements[string](item["column_names"]); column.name == "" && len(names) > 0 {
			column.name = names[len(names)-1]
		}
		column.key = t.each([]node{item}, at)[0]
		result.columns = append(result.columns, column)
	}
	// The other clauses see the aliases too, after the tables' own columns.
	at.tables = append(at.tables, keyTable{columns: result.columns})
	t.parts(n, at, "cte_map", "from_table", "select_list")
	return result
}

// replacements checks an item with a star, and returns the columns of its REPLACE clause.
func (t *keyTracer) replacements(item node, at *keyScope) keyTable {
	if item["class"] == "STAR" {
		t.parts(item, at, "replace_list")
	} else {
		t.expression(item, at)
	}
	var table keyTable
	for _, replaced := range elements[node](item["replace_list"]) {
		key := t.each([]node{child(replaced, "value")}, at)[0]
		table.columns = append(table.columns, keyColumn{name: text(replaced, "key"), key: key})
	}
	return table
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
	case "SHOW_REF":
		t.query(child(n, "query"), at)
	case "PIVOT":
		table = t.pivot(n, at)
	case "EXPRESSION_LIST":
		table = keyTable{}
		for _, row := range list(n, "values") {
			for i := len(table.columns); i < len(elements[node](row)); i++ {
				table.columns = append(table.columns, keyColumn{name: valuesColumn(i)})
			}
			table.addRows(t.each(elements[node](row), at))
		}
	default:
		function := child(n, "function")
		if isCallOf(function, "unnest") {
			table = keyTable{columns: []keyColumn{{name: "unnest", key: t.each([]node{function}, at)[0]}}}
			table.partial = len(list(n, "column_name_alias")) == 0 // it may give a struct's fields
		} else {
			t.parts(n, at)
		}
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
