package rewrite

import (
	"fmt"
	"slices"
)

// pivot returns the result of a PIVOT or an UNPIVOT.
func (t *keyTracer) pivot(n node, outer *keyScope) keyTable {
	at := &keyScope{outer: outer}
	merges := t.from(child(n, "source"), at)
	var source keyTable
	source.addStar(star(""), at.tables, keyTable{})
	source.partial = source.partial || merges
	if len(list(n, "unpivot_names")) > 0 {
		return t.unpivot(n, source, at)
	}

	aggregates := elements[node](n["aggregates"])
	used, names := listOf(aggregates...), []string{""}
	for _, on := range elements[node](n["pivots"]) {
		t.each(elements[node](on["pivot_expressions"]), at)
		used = append(used, on["pivot_expressions"])
		names = pivotNames(names, elements[node](on["entries"]))
	}
	result := source.without(used)
	if groups := elements[string](n["groups"]); len(groups) > 0 {
		result = keyTable{}
		for _, group := range groups {
			result.columns = append(result.columns, keyColumn{name: group, key: at.find([]string{group})})
		}
	}
	keys := t.each(aggregates, at)
	for _, name := range names {
		for i, aggregate := range aggregates {
			column := keyColumn{name: joinNames(name, text(aggregate, "alias")), key: keys[i]}
			result.columns = append(result.columns, column)
		}
	}
	result.partial = result.partial || len(aggregates) == 0 || names == nil
	return result
}

// pivotNames returns each of some columns' names with that of each value, or nil if they would be too many.
func pivotNames(prefixes []string, entries []node) (names []string) {
	if len(prefixes)*len(entries) > maxPivotValues {
		return nil
	}
	for _, prefix := range prefixes {
		for _, entry := range entries {
			names = append(names, joinNames(prefix, entryName(entry)))
		}
	}
	return names
}

// entryName returns the name that DuckDB gives to a value of a PIVOT's IN list.
func entryName(entry node) (name string) {
	if alias := text(entry, "alias"); alias != "" {
		return alias
	}
	for _, value := range elements[node](entry["values"]) {
		name = joinNames(name, fmt.Sprint(value["value"]))
	}
	visit(entry["star_expr"], func(n node) bool {
		name = joinNames(name, text(child(n, "literal"), "text"))
		for _, word := range elements[string](n["column_names"]) {
			name = joinNames(name, word)
		}
		return true
	})
	return name
}

func joinNames(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "_" + second
}

func (t *keyTracer) unpivot(n node, source keyTable, at *keyScope) keyTable {
	var values keyTable
	for _, name := range elements[string](n["unpivot_names"]) {
		values.columns = append(values.columns, keyColumn{name: name})
	}
	var labels []keyColumn
	for _, on := range elements[node](n["pivots"]) {
		for _, name := range elements[string](on["unpivot_names"]) {
			labels = append(labels, keyColumn{name: name})
		}
		for _, entry := range elements[node](on["entries"]) {
			item := child(entry, "star_expr")
			if len(starsOf(item)) == 0 {
				values.addRows(t.expression(item, at))
				source = source.without(item)
				continue
			}
			var taken keyTable
			taken.addStar(item, at.tables, keyTable{})
			source.partial = source.partial || taken.partial
			for _, c := range taken.columns {
				values.addRows([]identity{c.key})
				source = source.without(columnNamed(c.name))
			}
		}
	}
	source.columns = slices.Concat(source.columns, labels, values.columns)
	return source
}

// without returns a table without the columns that some part of a query names.
func (table keyTable) without(part any) keyTable {
	table.columns = slices.DeleteFunc(slices.Clone(table.columns), func(c keyColumn) bool {
		return contains(part, func(n node) bool { return hasName(elements[string](n["column_names"]), c.name) })
	})
	return table
}
