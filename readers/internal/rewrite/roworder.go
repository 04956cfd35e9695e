package rewrite

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

// OrderColumn is the hidden column that puts a table's rows in one total order. A relation's source
// has it last if [Reference.System] does, and a subquery passes it on while each of its rows is one of
// its source's. Any other table's rows are ordered by their values.
const OrderColumn = "_leat_order"

func (w *walker) breaksTies() bool { return w.functions != nil }

func (b *binding) hasOrder() bool { return slices.Contains(b.hidden, OrderColumn) }

// rowOrder returns an expression that orders the rows of some joined tables, or "" if there are none.
func (w *walker) rowOrder(bindings []*binding) (string, error) {
	var terms []string
	for _, b := range bindings {
		columns := []string{OrderColumn}
		if !b.hasOrder() {
			var err error
			if columns, err = w.columns(b); err != nil && !errors.Is(err, messages.ErrInvalid) {
				return "", err
			}
		}
		// A table that refers to an outer query may not tell its columns, but its name stands for them all.
		if len(columns) == 0 || slices.Contains(columns, "") {
			terms = append(terms, messages.QuoteName(b.name))
			continue
		}
		qualifier := ""
		if b.name != "" {
			qualifier = messages.QuoteName(b.name) + "."
		}
		for _, column := range columns {
			terms = append(terms, qualifier+messages.QuoteName(column))
		}
	}
	if len(terms) > 1 {
		return "row(" + strings.Join(terms, ", ") + ")", nil
	}
	return strings.Join(terms, ""), nil
}

// groupOrder returns terms that order the rows which a SELECT's windows and its ORDER BY see. If
// those are groups, each has the place of its first row.
func (w *walker) groupOrder(at place) ([]node, error) {
	query := at.scope.query
	if at.scope.grouped && !hasGroupBy(query) {
		return nil, nil // there is only one group
	}
	order, err := w.rowOrder(at.scope.bindings)
	if err != nil || order == "" {
		return nil, err
	}
	if at.scope.grouped {
		order = "min(" + order + ")"
	}
	term, err := w.expression(w.ctx, order)
	if err != nil || len(list(query, "group_sets")) < 2 {
		return []node{term}, err
	}
	// Groups of different grouping sets may have the same first row.
	grouping, err := w.expression(w.ctx, "GROUPING("+placeholder+")")
	if err != nil {
		return nil, err
	}
	terms := []node{term}
	for _, key := range at.scope.keys {
		key = clone(key)
		if err := w.expr(key, at); err != nil {
			return nil, err
		}
		terms = append(terms, fill(grouping, key))
	}
	return terms, nil
}

func hasGroupBy(query node) bool {
	return len(list(query, "group_sets")) > 0 || query["aggregate_handling"] == "FORCE_AGGREGATES"
}

// noteGroups tells a scope how its SELECT groups its rows, before that is rewritten.
func (w *walker) noteGroups(s *scope) {
	query := s.query
	s.grouped = hasGroupBy(query) || query["having"] != nil ||
		w.functions.calls([]any{query["select_list"], query["modifiers"], query["qualify"]}, aggregates)
	items := elements[node](query["select_list"])
	for _, key := range elements[node](query["group_expressions"]) {
		if i, isOrdinal := ordinal(key); isOrdinal && i < len(items) {
			key = items[i]
		}
		if !hasClass(key, "SUBQUERY", "STAR") {
			s.keys = append(s.keys, clone(key))
		}
	}
}

// passOrder gives a rewritten SELECT, which another reads as a table, the order of its rows as a last column.
func (w *walker) passOrder(query node, s *scope) error {
	distinct := modifierOf(query, "DISTINCT")
	merges := s.grouped || distinct != nil && len(list(distinct, "distinct_on_targets")) == 0
	ordered := slices.ContainsFunc(s.bindings, (*binding).hasOrder)
	if !ordered || merges || w.functions.calls(query["select_list"], spreads) {
		return nil
	}
	order, err := w.rowOrder(s.bindings)
	if err != nil {
		return err
	}
	item, err := w.expression(w.ctx, order+" AS "+OrderColumn)
	query["select_list"] = append(list(query, "select_list"), item)
	return err
}

// hiddenIn returns the hidden columns of a rewritten query that is read as a table.
func (w *walker) hiddenIn(query node) []string {
	items := elements[node](query["select_list"])
	if w.breaksTies() && len(items) > 0 && items[len(items)-1]["alias"] == OrderColumn {
		return []string{OrderColumn}
	}
	return nil
}

// nameTable gives a table with no alias the one that DuckDB would, so that its columns can be qualified.
func (s *scope) nameTable(table node) string {
	name := "unnamed_subquery"
	s.unnamed++
	if s.unnamed > 1 {
		name = fmt.Sprint(name, s.unnamed)
	}
	table["alias"] = name
	return name
}

// replaceTable makes a table of a FROM clause into a query, which is given the table as it was to read from.
func replaceTable(table, query node, alias string) {
	query["from_table"] = clone(table)
	become(table, subquery(query))
	table["alias"] = alias
}

// orderPivot leaves a pivot's source with one order if its aggregates need one, and otherwise with
// none, since a pivot groups by every column that it does not use.
func (w *walker) orderPivot(pivot node, s *scope) error {
	if !w.breaksTies() {
		return nil
	}
	rest := star("")
	for _, b := range s.bindings {
		if b.hasOrder() {
			rest["exclude_list"] = []any{OrderColumn}
		}
	}
	query := selectFrom(nil, rest)
	if w.functions.calls(pivot["aggregates"], sequential|tied) {
		order, err := w.rowOrder(s.bindings)
		if err != nil {
			return err
		}
		item, err := w.expression(w.ctx, order+" AS "+OrderColumn)
		if err != nil {
			return err
		}
		query["select_list"] = listOf(rest, item)
	}
	source := child(pivot, "source")
	replaceTable(source, query, "")
	s.bindings = []*binding{{table: source, ctes: s.bindings[0].ctes, hidden: w.hiddenIn(query)}}
	return nil
}
