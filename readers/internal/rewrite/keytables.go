package rewrite

import "slices"

// keyTable is what is known of the columns of a table or a query.
type keyTable struct {
	name    string
	columns []keyColumn
	partial bool // it may have other columns, before or after these
}

type keyColumn struct {
	name   string
	key    identity
	hidden bool // * leaves it out
}

// keyScope is what names mean at one point of a query.
type keyScope struct {
	outer  *keyScope
	ctes   []keyTable
	tables []keyTable
}

// keys returns the keys in a table's columns by position, if that can be told.
func (table keyTable) keys() []identity {
	var keys []identity
	for i := 0; !table.partial && i < len(table.columns); i++ {
		keys = append(keys, table.columns[i].key)
	}
	return keys
}

// renamed gives a table a name, and its first columns theirs.
func (table keyTable) renamed(name string, columns any) keyTable {
	aliases := elements[string](columns)
	if table.partial && len(aliases) > 0 {
		return keyTable{name: name, partial: true}
	}
	table.name, table.columns = name, slices.Clone(table.columns)
	for i := range min(len(aliases), len(table.columns)) {
		table.columns[i].name = aliases[i]
	}
	return table
}

// findColumn looks in some tables for a column. If the search is settled, no outer table can have it.
func findColumn(tables []keyTable, table, column string) (key identity, settled bool) {
	for _, candidate := range tables {
		if table != "" && !sameName(candidate.name, table) {
			continue
		}
		for _, c := range candidate.columns {
			if sameName(c.name, column) {
				return c.key, true
			}
		}
		settled = settled || candidate.partial || table != ""
	}
	return identity{}, settled
}

// addStar adds the columns that an item with a star gives.
func (table *keyTable) addStar(item node, from []keyTable) {
	if item["class"] != "STAR" || item["expr"] != nil || hasAny(item, "replace_list", "rename_list") {
		table.partial = true
		return
	}
	only := text(item, "relation_name")
	matched := false
	for _, source := range from {
		if only != "" && !sameName(source.name, only) {
			continue
		}
		matched = true
		table.partial = table.partial || source.partial
		for _, c := range source.columns {
			excluded := slices.ContainsFunc(elements[node](item["qualified_exclude_list"]), func(e node) bool {
				return sameName(text(e, "table"), source.name) && sameName(text(e, "column"), c.name)
			})
			if !c.hidden && !excluded && !hasName(elements[string](item["exclude_list"]), c.name) {
				table.columns = append(table.columns, c)
			}
		}
	}
	table.partial = table.partial || !matched
}

// find returns the key that a column's name, with or without its table's, stands for.
func (at *keyScope) find(names []string) identity {
	if len(names) == 1 {
		names = []string{"", names[0]}
	}
	for ; at != nil && len(names) == 2; at = at.outer {
		if key, settled := findColumn(at.tables, names[0], names[1]); settled {
			return key
		}
	}
	return identity{}
}
