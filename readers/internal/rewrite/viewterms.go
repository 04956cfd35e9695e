package rewrite

import (
	"slices"
	"strings"
)

// This file passes a filter on a view down to the relations that it reads, so that they can use their indexes.

// termsThrough takes terms on the columns of a view's SELECT, and returns those that hold for its FROM clause.
func termsThrough(query node, terms []Term) (through []Term) {
	if len(terms) == 0 || !commutesWithFilter(query) {
		return nil
	}
	items := elements[node](query["select_list"])
	startsWithStar := isListingStar(items[0]) && child(query, "from_table")["type"] != "JOIN"
	if startsWithStar {
		items = items[1:]
	}
	names, known := itemNames(items)
	if !known {
		return nil
	}
	for _, term := range terms {
		i := slices.IndexFunc(names, func(name string) bool { return sameName(name, term.Column) })
		var column []string
		switch {
		case i < 0 && startsWithStar:
			column = []string{term.Column}
		case i >= 0 && !startsWithStar: // else the star may give a column of that name first
			column = elements[string](items[i]["column_names"])
		}
		if len(column) == 1 {
			column = []string{"", column[0]}
		}
		if len(column) == 2 {
			term.table, term.Column = column[0], column[1]
			through = append(through, term)
		}
	}
	return through
}

// commutesWithFilter reports whether a filter on a column that a SELECT passes on may as well come before it.
func commutesWithFilter(query node) bool {
	return !keepsSomeRows(query) && !hasOtherThan(query, "ORDER", "DISTINCT") && query["qualify"] == nil &&
		len(list(query, "group_sets")) < 2 && !hasClass(query["select_list"], "WINDOW")
}

// hasOtherThan reports whether a query has a modifier that is not of some kinds.
func hasOtherThan(query node, kinds ...string) bool {
	return slices.ContainsFunc(elements[node](query["modifiers"]), func(modifier node) bool {
		return !slices.Contains(kinds, strings.TrimSuffix(text(modifier, "type"), "_MODIFIER"))
	})
}

// isListingStar reports whether an item is a star that does no more than leave columns out.
func isListingStar(item node) bool {
	return item["class"] == "STAR" && item["expr"] == nil && text(item, "alias") == "" &&
		!hasAny(item, "qualified_exclude_list", "replace_list", "rename_list")
}

// itemNames returns the name of each item, or "" for one that is named as it prints. It reports false if some may
// give several columns, or if two have one name, so that DuckDB makes up another.
func itemNames(items []node) (names []string, known bool) {
	for _, item := range items {
		name := text(item, "alias")
		if parts := elements[string](item["column_names"]); name == "" && len(parts) > 0 {
			name = parts[len(parts)-1]
		}
		unnests := contains(item, func(n node) bool { return isCallOf(n, "unnest", "unlist") })
		if unnests || len(starsOf(item)) > 0 || name != "" && hasName(names, name) {
			return nil, false
		}
		names = append(names, name)
	}
	return names, true
}
