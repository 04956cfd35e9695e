package rewrite

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// A live query follows a relation a commit at a time only if that is all there is in its FROM clause. So a query of a
// view is merged with the view's own, by putting the expression of each column in place of its name. This gives up
// wherever a name might then mean something else, and the query is then recomputed.

// mergedAlias is that of the relation in a merged query, which qualifies every column with it.
const mergedAlias = "_leat_merged"

// merged is one SELECT of one relation, with no alias used in any of its expressions.
type merged struct {
	from   node
	items  []node // each has an alias
	hidden []node // the system columns, if it is the relation itself
	where  []node

	grouped bool
	keys    []node
	having  []node
}

// merger merges one query.
type merger struct {
	*Query    // only prints, and counts what is copied
	ctx       context.Context
	functions Functions
	relation  func(table node) merged // gives the SELECT of all of a relation's columns
	gaveUp    bool
}

// Merged returns an equal query that selects straight from the one relation under this one's view, or nil if it
// finds none. columnsOf gives the columns of a relation.
func (o *Outline) Merged(ctx context.Context, columnsOf func(relation string) (own, system []string)) *Outline {
	if child(o.q.root, "from_table")[viewMark] == nil {
		return nil
	}
	query := o.mergedWith(ctx, func(table node) merged {
		own, system := columnsOf(text(table, "table_name"))
		return merged{
			from: aliased(table, mergedAlias), items: qualified(mergedAlias, own),
			hidden: qualified(mergedAlias, system),
		}
	})
	if query == nil {
		return nil
	}
	q := *o.q
	q.root, q.uses = query, map[string]int{}
	q.countUses()
	return &Outline{q: &q, functions: o.functions}
}

// qualified returns some columns of a table, each under its own name.
func qualified(table string, names []string) (columns []node) {
	for _, name := range names {
		columns = append(columns, aliased(columnNamed(table, name), name))
	}
	return columns
}

// mergedWith returns the query merged with the SELECT that stands for its one relation, or nil if it gives up.
func (o *Outline) mergedWith(ctx context.Context, relation func(table node) merged) node {
	root := o.q.root
	m := &merger{Query: &Query{duck: o.q.duck}, ctx: ctx, functions: o.functions, relation: relation}
	result, names := m.query(root)
	if m.gaveUp {
		return nil
	}
	query := result.tree()
	if order := modifierOf(root, "ORDER"); order != nil {
		query["modifiers"] = []any{names.order(root, order)}
	}
	if m.gaveUp {
		return nil
	}
	return query
}

// Text returns the whole query.
func (o *Outline) Text(ctx context.Context) (Text, error) { return o.q.text(ctx, o.q.root) }

func (s *merged) tree() node {
	query := selectFrom(s.from, s.items...)
	for key, terms := range map[string][]node{"where_clause": s.where, "having": s.having} {
		if len(terms) == 1 {
			query[key] = terms[0]
		} else if len(terms) > 1 {
			query[key] = conjunction("AND", terms...)
		}
	}
	if len(s.keys) > 0 {
		set := make([]any, len(s.keys))
		for i := range set {
			set[i] = json.Number(strconv.Itoa(i))
		}
		query["group_expressions"], query["group_sets"] = listOf(s.keys...), []any{set}
	}
	return query
}

func (m *merger) giveUpIf(condition bool) { m.gaveUp = m.gaveUp || condition }

func (m *merger) table(from node) merged {
	inner := child(child(from, "subquery"), "node")
	m.giveUpIf(hasAny(from, "column_name_alias") || hasAny(inner, "modifiers") || inner == nil && !isBaseTable(from))
	if m.gaveUp {
		return merged{}
	}
	if inner != nil {
		s, _ := m.query(inner)
		return s
	}
	return m.relation(from)
}

// query merges a SELECT with its table, but for its ORDER BY. It also returns what the names in that mean.
func (m *merger) query(n node) (merged, *meaning) {
	m.giveUpIf(n["type"] != "SELECT_NODE" || hasAny(child(n, "cte_map"), "map") || n["qualify"] != nil ||
		hasOtherThan(n, "ORDER") || len(list(n, "group_sets")) > 1 ||
		m.functions.calls([]any{n["select_list"], n["modifiers"]}, spreads))
	from := child(n, "from_table")
	s := m.table(from)
	if m.gaveUp {
		return s, nil
	}
	names := &meaning{merger: m, table: text(from, "alias"), columns: slices.Concat(s.items, s.hidden)}
	for _, item := range elements[node](n["select_list"]) {
		names.addItem(item, s.items)
	}
	s.items, s.hidden = names.items, nil
	_, distinct := itemNames(s.items)
	m.giveUpIf(!distinct)

	filter := names.each(conjuncts(child(n, "where_clause")), false)
	groups := hasGroupBy(n) || n["having"] != nil ||
		m.functions.calls([]any{n["select_list"], n["modifiers"]}, aggregates)
	if s.grouped {
		m.giveUpIf(groups)
		s.having = append(s.having, filter...)
	} else {
		s.where = append(s.where, filter...)
		s.grouped, s.keys, s.having = groups, names.keys(n), names.each(conjuncts(child(n, "having")), true)
	}
	m.giveUpIf(s.grouped && len(s.keys) == 0 && !m.functions.calls(listOf(s.items...), aggregates))
	return s, names
}

// meaning is what the names in one SELECT stand for.
type meaning struct {
	*merger
	table   string
	columns []node // of its table, under their names
	items   []node // its own so far, merged
}

func itemNamed(items []node, name string) node {
	for _, item := range items {
		if sameName(text(item, "alias"), name) {
			return item
		}
	}
	return nil
}

// addItem merges an item of the select list, given the columns that a star stands for.
func (m *meaning) addItem(item node, starred []node) {
	if table := text(item, "relation_name"); isListingStar(item) && (table == "" || sameName(table, m.table)) {
		for _, column := range starred {
			if !hasName(elements[string](item["exclude_list"]), text(column, "alias")) {
				m.items = append(m.items, column)
			}
		}
		return
	}
	names, known := itemNames([]node{item})
	if !known {
		m.gaveUp = true
		return
	}
	if names[0] == "" {
		printed, err := m.print(m.ctx, selectFrom(node{"type": "EMPTY"}, item))
		m.giveUpIf(err != nil)
		names[0] = strings.TrimPrefix(printed, "SELECT ")
	}
	if item["class"] == "COLUMN_REF" { // only here may a name stand for a constant
		item = m.column(item, false)
	} else {
		item = m.expression(item, false)
	}
	m.items = append(m.items, aliased(item, names[0]))
}

// keys returns what a SELECT groups by.
func (m *meaning) keys(query node) (keys []node) {
	for _, key := range elements[node](query["group_expressions"]) {
		if i, isOrdinal := ordinal(key); isOrdinal && i < len(m.items) {
			key = m.items[i]
		} else {
			key = m.expression(key, false)
		}
		m.giveUpIf(key["class"] == "CONSTANT") // it might be taken for a position
		keys = append(keys, aliased(key, ""))
	}
	if query["aggregate_handling"] != "FORCE_AGGREGATES" {
		return keys
	}
	for _, item := range m.items {
		if hasClass(item, "COLUMN_REF") && !m.functions.calls(item, aggregates) {
			keys = append(keys, aliased(item, ""))
		}
	}
	return keys
}

// order returns a merged copy of a query's ORDER BY.
func (m *meaning) order(query, modifier node) node {
	modifier = clone(modifier)
	for _, order := range elements[node](modifier["orders"]) {
		term := child(order, "expression")
		names := elements[string](term["column_names"])
		if isItem := len(names) == 1 && itemNamed(m.items, names[0]) != nil; !isItem && !ordersByAll(query) {
			order["expression"] = m.expression(term, true)
		}
	}
	return modifier
}

func (m *meaning) each(expressions []node, aliasesCompete bool) (all []node) {
	for _, expression := range expressions {
		all = append(all, m.expression(expression, aliasesCompete))
	}
	return all
}

// expression returns a copy with its names replaced. In HAVING and ORDER BY, aliases compete with columns for a name.
func (m *meaning) expression(written node, aliasesCompete bool) node {
	expression := clone(written)
	m.replaceNames(expression, aliasesCompete)
	return expression
}

func (m *meaning) replaceNames(value any, aliasesCompete bool) {
	visit(value, func(n node) bool {
		switch n["class"] {
		case "COLUMN_REF":
			become(n, m.column(n, aliasesCompete))
			m.giveUpIf(n["class"] == "CONSTANT") // a literal takes its type from where it stands, and a column does not
			return false
		case "STAR", "SUBQUERY", "WINDOW", "POSITIONAL_REFERENCE":
			m.gaveUp = true
		case "FUNCTION":
			qualifier := strings.Join(mentions(n), ".")
			m.giveUpIf(qualifier != "" && (qualifier != "main" || itemNamed(m.columns, qualifier) != nil))
			if aliasesCompete && m.functions.is(n, aggregates) {
				m.replaceNames(n, false)
				return false
			}
		}
		m.giveUpIf(isLambda(n))
		return !m.gaveUp
	})
}

// column returns a copy of what a reference stands for.
func (m *meaning) column(reference node, aliasesCompete bool) node {
	names := elements[string](reference["column_names"])
	qualified := len(names) > 1 && sameName(names[0], m.table) && itemNamed(m.columns, names[1]) != nil
	if qualified {
		names = names[1:]
	}
	meant, alias := itemNamed(m.columns, names[0]), itemNamed(m.items, names[0])
	switch {
	case qualified, alias == nil:
	case meant == nil:
		meant = alias
	case aliasesCompete:
		m.giveUpIf(new(Outline).canonical(meant) != new(Outline).canonical(alias))
	}
	fields := names[1:]
	m.giveUpIf(meant == nil || len(fields) > 0 && meant["class"] != "COLUMN_REF" || m.allowCopies(1, meant) != nil)
	if m.gaveUp {
		return null()
	}
	meant = clone(meant)
	if len(fields) > 0 {
		meant["column_names"] = append(list(meant, "column_names"), listOf(fields...)...)
	}
	return meant
}
