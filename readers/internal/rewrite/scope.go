package rewrite

import (
	"errors"
	"slices"

	"github.com/leatdb/leat/messages"
)

// scope is one FROM clause.
type scope struct {
	outer    *scope
	system   []string   // the system columns that are named anywhere within its reach
	bindings []*binding // those read so far, left to right

	// These are kept only while ties are broken.
	query   node   // the SELECT that has the clause
	grouped bool   // it aggregates its rows
	keys    []node // what it groups by, as written
	unnamed int    // how many tables had no alias
}

// binding is one table of a FROM clause, already rewritten.
type binding struct {
	name    string // empty for a subquery without an alias
	table   node
	ctes    []node     // in force for table
	earlier []*binding // those to its left, which it may refer to
	columns []string   // what * gives; nil until it is needed, except for a relation
	hidden  []string   // the system columns that follow them
}

func (s *scope) bind(b *binding) {
	b.earlier = slices.Clone(s.bindings)
	s.bindings = append(s.bindings, b)
}

// find returns the innermost binding with a name, and its scope.
func (s *scope) find(name string) (*binding, *scope) {
	for ; s != nil; s = s.outer {
		for _, b := range s.bindings {
			if sameName(b.name, name) {
				return b, s
			}
		}
	}
	return nil, nil
}

func anyHidden(bindings []*binding) bool {
	return slices.ContainsFunc(bindings, func(b *binding) bool { return len(b.hidden) > 0 })
}

// columns returns what * gives for some bindings, with repeats. For a table that is not
// a relation, DuckDB is asked.
func (w *walker) columns(bindings ...*binding) ([]string, error) {
	var all []string
	for _, b := range bindings {
		if b.columns == nil {
			var err error
			if b.columns, err = w.describe(b); err != nil {
				return nil, err
			}
			b.columns = slices.DeleteFunc(b.columns, func(name string) bool { return slices.Contains(b.hidden, name) })
		}
		all = append(all, b.columns...)
	}
	return all, nil
}

// describe asks DuckDB for the names of a table's columns.
func (w *walker) describe(b *binding) ([]string, error) {
	from := clone(b.table)
	alias := b.name
	if from["type"] != "TABLE_FUNCTION" { // a table function's one column may be named after its alias
		alias = "_leat_described"
		from["alias"] = alias
	}
	for _, earlier := range slices.Backward(b.earlier) {
		from = node{"type": "JOIN", "join_type": "INNER", "ref_type": "CROSS", "left": earlier.table, "right": from}
	}
	query, err := w.standalone(selectFrom(from, star(alias)), b.ctes)
	if err != nil {
		return nil, err
	}
	names, err := w.duck.Columns(w.ctx, query, nil)
	if !errors.Is(err, messages.ErrInvalid) {
		return names, err
	}
	// A subquery that refers to an outer query cannot be bound alone, but may spell its columns out.
	names = spelledColumns(b.table)
	if names != nil {
		return names, nil
	}
	return nil, err
}

// spelledColumns returns the names of a subquery's columns, with "" for those that
// are named after their expression, or nil if they are not all listed.
func spelledColumns(table node) []string {
	var names []string
	for _, item := range elements[node](child(child(table, "subquery"), "node")["select_list"]) {
		if len(starsOf(item)) > 0 {
			return nil
		}
		name := text(item, "alias")
		if parts := elements[string](item["column_names"]); name == "" && len(parts) > 0 {
			name = parts[len(parts)-1]
		}
		names = append(names, name)
	}
	copy(names, elements[string](table["column_name_alias"]))
	return names
}

// standalone returns the text of a part of the query, with the WITH clauses that it
// may use, and with NULL for each parameter.
func (w *walker) standalone(query node, ctes []node) (string, error) {
	query = within(ctes, query)
	for _, n := range parametersIn(query) {
		become(n, null())
	}
	return w.runnable(w.ctx, query)
}

// within returns a copy of a query, inside some WITH clauses.
func within(ctes []node, query node) node {
	for _, cte := range slices.Backward(ctes) {
		query = selectFrom(subquery(query), star(""))
		query["cte_map"] = node{"map": []any{cte}}
	}
	return clone(query)
}
