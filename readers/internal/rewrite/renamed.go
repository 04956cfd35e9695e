package rewrite

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// A stored query keeps the names that its sources had when it was bound. This file spells it for the names of now.

// Renaming is how a relation that a stored query names has changed.
type Renaming struct {
	Name    string       // its name now
	Columns []ViewColumn // those that it had and still has: Name is what the query calls each, and Given its name now
	System  []string
	Changed []string // the names that meant another column then, or none
}

// oldColumns returns the select list that gives the relation's columns the names which the query knows.
func (r Renaming) oldColumns() (items []node) {
	for _, c := range r.Columns {
		items = append(items, aliased(columnNamed(r.Name, c.Given), c.Name))
	}
	return items
}

// ErrNoSpelling is for a query that cannot be told in the names of now.
var ErrNoSpelling = errors.New("its query cannot be written with the names that its sources have now")

// Renamed returns a query that means now what this one did, or "" if this one still does. If outputs is set, its
// columns take those names. With direct, the query must go on selecting straight from its relation.
func (o *Outline) Renamed(
	ctx context.Context, renamingOf func(name string) Renaming, outputs []string, direct bool,
) (string, error) {
	root := o.q.root
	tables := relationsIn(root, nil)
	renamings := map[string]Renaming{}
	implicit := usesColumnsUnnamed(root, tables)
	isAffected := func(r Renaming) bool { return len(r.Changed) > 0 && (implicit || hasText(root, r.Changed)) }
	var renamed, affected bool
	for _, table := range tables {
		name := text(table, "table_name")
		renamings[name] = renamingOf(name)
		renamed = renamed || !sameName(renamings[name].Name, name)
		affected = affected || isAffected(renamings[name])
	}
	if !renamed && !affected && outputs == nil {
		return "", nil
	}
	namer := editor{Query: o.q, ctx: ctx, picks: isBaseTable, change: func(node) error { return nil }}
	if err := namer.edit(root); err != nil {
		return "", err
	}
	for _, table := range tables {
		table["alias"] = cmp.Or(text(table, "alias"), text(table, "table_name"))
	}
	if affected || outputs != nil {
		if query := o.withColumnsRenamed(ctx, renamings, outputs); query != nil {
			return o.q.print(ctx, query)
		}
		if direct {
			return "", ErrNoSpelling
		}
	}
	for _, table := range tables {
		r := renamings[text(table, "table_name")]
		unused := func(name string) bool { return !hasText(root, []string{name}) }
		r.System = slices.DeleteFunc(slices.Clone(r.System), unused)
		switch {
		case !isAffected(r):
			nameTable(table, r.Name, root)
		case implicit && len(r.System) > 0: // a subquery cannot pass them on and hide them too
			return "", ErrNoSpelling
		default:
			selectOldColumns(table, r, root)
		}
	}
	return o.q.print(ctx, root)
}

// withColumnsRenamed returns a SELECT of one relation with each column under its name of now, or nil if it finds none.
func (o *Outline) withColumnsRenamed(ctx context.Context, renamings map[string]Renaming, outputs []string) node {
	query := o.mergedWith(ctx, func(from node) merged {
		r := renamings[text(from, "table_name")]
		from = aliased(from, "")
		nameTable(from, r.Name, nil)
		return merged{from: from, items: r.oldColumns(), hidden: qualified(r.Name, r.System)}
	})
	if outputs == nil || query == nil {
		return query
	}
	items := elements[node](query["select_list"])
	if len(items) != len(outputs) {
		return nil
	}
	for i, item := range items {
		items[i] = aliased(item, outputs[i])
	}
	query["select_list"] = listOf(items...)
	return query
}

// nameTable has a table name a relation, even if a WITH clause of the query has that name.
func nameTable(table node, name string, query node) {
	table["table_name"], table["schema_name"], table["qualified_name"] = name, "", node{"path": []any{name}}
	if contains(query, func(n node) bool { return n["value"] != nil && sameName(text(n, "key"), name) }) {
		table["schema_name"], table["qualified_name"] = "main", node{"path": []any{"main", name}}
	}
}

// selectOldColumns makes a table into a subquery that has the columns which the query knows.
func selectOldColumns(table node, r Renaming, query node) {
	items := append(r.oldColumns(), qualified(r.Name, r.System)...)
	from := node{"type": "BASE_TABLE", "at_clause": table["at_clause"]}
	nameTable(from, r.Name, query)
	old := subquery(selectFrom(from, items...))
	old["sample"], old["column_name_alias"] = table["sample"], table["column_name_alias"]
	become(table, old)
}

// usesColumnsUnnamed reports whether a query may use columns of its tables that it does not name.
func usesColumnsUnnamed(query node, tables []node) bool {
	var rows []string
	for _, table := range tables {
		rows = append(rows, cmp.Or(text(table, "alias"), text(table, "table_name")))
	}
	return hasClass(query, "STAR", "POSITIONAL_REFERENCE") || contains(query, func(n node) bool {
		names := mentions(n)
		return n["ref_type"] == "NATURAL" || n["type"] == "PIVOT" || isBaseTable(n) && hasAny(n, "column_name_alias") ||
			len(names) == 1 && hasName(rows, names[0])
	})
}

// hasText reports whether one of some names is anywhere in a tree, whatever it stands for there.
func hasText(value any, names []string) bool {
	return contains(value, func(n node) bool {
		for _, part := range n {
			texts := elements[string](part)
			if one, isText := part.(string); isText {
				texts = []string{one}
			}
			if slices.ContainsFunc(texts, func(t string) bool { return hasName(names, t) }) {
				return true
			}
		}
		return false
	})
}
