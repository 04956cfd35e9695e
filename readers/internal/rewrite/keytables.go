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

// addRows lets a table's columns have some more keys, by position.
func (table *keyTable) addRows(keys []identity) {
	for i := 0; !table.partial && i < min(len(keys), len(table.columns)); i++ {
		table.columns[i].key = anyKey(table.columns[i].key, keys[i])
	}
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
func (table *keyTable) addStar(item node, from []keyTable, replacements keyTable) {
	if item["class"] != "STAR" || item["expr"] != nil {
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
			if c.hidden || excludes(item, source.name, c.name) {
				continue
			}
			if key, isReplaced := findColumn([]keyTable{replacements}, "", c.name); isReplaced {
				c.key = key
			}
			c.name = nameUnder(item, source.name, c.name)
			table.columns = append(table.columns, c)
		}
	}
	table.partial = table.partial || !matched
}

// excludes reports whether a star leaves out a column of a table.
func excludes(star node, table, column string) bool {
	isColumn := func(e node) bool { return sameName(text(e, "table"), table) && sameName(text(e, "column"), column) }
	return hasName(elements[string](star["exclude_list"]), column) ||
		slices.ContainsFunc(elements[node](star["qualified_exclude_list"]), isColumn)
}

// nameUnder returns the name that a star gives to a column of a table.
func nameUnder(star node, table, column string) string {
	for _, entry := range elements[node](star["rename_list"]) {
		old := child(entry, "key")
		if sameName(text(old, "column"), column) && (text(old, "table") == "" || sameName(text(old, "table"), table)) {
			return text(entry, "value")
		}
	}
	return column
}

// find returns the key that a name stands for: a column's, with or without its table's, and then any fields'.
func (at *keyScope) find(names []string) identity {
	isNamed := func(table keyTable) bool { return sameName(table.name, names[0]) }
	for ; at != nil && len(names) > 0; at = at.outer {
		table, rest := "", names
		if len(names) > 1 && slices.ContainsFunc(at.tables, isNamed) {
			table, rest = names[0], names[1:]
		}
		key, settled := findColumn(at.tables, table, rest[0])
		for _, name := range rest[1:] {
			key = key.field(name)
		}
		// A table with unknown columns does not hide an outer table's name.
		if settled && (table != "" || len(names) == 1 || len(key.relations)+len(key.fields) > 0) {
			return key
		}
	}
	return identity{}
}
