package rewrite

import (
	"context"
	"slices"

	"github.com/leatdb/leat/messages"
)

// Step is a filter and a projection of one table's rows, each by itself.
type Step struct {
	// Input is the table's columns: its own, and then the system columns that it has.
	Input *messages.Schema

	q     *Query
	own   int // how many of Input's columns are the table's own
	from  node
	items []node
	where []node // the terms of an AND
}

// Step returns the select list and the WHERE clause of a query that has a [Outline.Relation].
// The first own columns of input are those that * gives.
func (o *Outline) Step(input *messages.Schema, own int) *Step {
	root := o.q.root
	s := &Step{Input: input, q: o.q, own: own, from: child(root, "from_table")}
	s.where = conjuncts(child(root, "where_clause"))
	for _, item := range elements[node](root["select_list"]) {
		s.items = append(s.items, s.expand(item)...)
	}
	o.step = s
	return s
}

func conjuncts(condition node) []node {
	if condition == nil {
		return nil
	}
	if condition["type"] != "CONJUNCTION_AND" {
		return []node{condition}
	}
	var all []node
	for _, part := range elements[node](condition["children"]) {
		all = append(all, conjuncts(part)...)
	}
	return all
}

func (s *Step) isTable(name string) bool {
	if alias := text(s.from, "alias"); alias != "" {
		return sameName(name, alias)
	}
	return sameName(name, text(s.from, "table_name"))
}

// expand spells out a star that does no more than leave columns out.
func (s *Step) expand(item node) []node {
	table := text(item, "relation_name")
	if !isListingStar(item) || table != "" && !s.isTable(table) {
		return []node{item}
	}
	var columns []node
	for i := range s.own {
		if name := s.Input.Column(i).Name; !hasName(elements[string](item["exclude_list"]), name) {
			columns = append(columns, columnNamed(name))
		}
	}
	return columns
}

// column returns the name of the table's column that an expression is, or "".
func (s *Step) column(expression node) string {
	names := elements[string](expression["column_names"])
	if len(names) == 2 && s.isTable(names[0]) {
		names = names[1:]
	}
	if len(names) != 1 || s.Input.Index(names[0]) < 0 {
		return ""
	}
	return s.Input.Column(s.Input.Index(names[0])).Name
}

func (s *Step) expressions() []any { return listOf(slices.Concat(s.items, s.where)...) }

// mentions returns the names in a node that may be a column's. In a.f(), a may be one.
func mentions(n node) []string {
	if parts := path(n); n["class"] == "FUNCTION" && len(parts) > 0 {
		return parts[:len(parts)-1]
	}
	return elements[string](n["column_names"])
}

func (s *Step) usesWholeRow() bool {
	return contains(s.expressions(), func(n node) bool {
		names := mentions(n)
		namesTable := len(names) == 1 && s.isTable(names[0]) && s.Input.Index(names[0]) < 0
		return n["class"] == "STAR" || n["class"] == "POSITIONAL_REFERENCE" || namesTable
	})
}

// Uses returns the columns that the step may read, in the table's order.
func (s *Step) Uses() []string {
	used := make([]bool, s.Input.Len())
	visit(s.expressions(), func(n node) bool {
		for _, name := range mentions(n) {
			if i := s.Input.Index(name); i >= 0 {
				used[i] = true
			}
		}
		return true
	})
	var names []string
	whole := s.usesWholeRow()
	for i := range used {
		if used[i] || (whole && i < s.own) {
			names = append(names, s.Input.Column(i).Name)
		}
	}
	return names
}

// IsSystem reports whether a column of the table is a system column.
func (s *Step) IsSystem(name string) bool { return s.Input.Index(name) >= s.own }

// Projection returns the step without its filter.
func (s *Step) Projection() *Step {
	projection := *s
	projection.where = nil
	return &projection
}

// Picks returns the column that each item is, or "". If plain, the step does nothing but pick them.
func (s *Step) Picks() (columns []string, plain bool) {
	for _, item := range s.items {
		columns = append(columns, s.column(item))
	}
	return columns, len(s.where) == 0 && !slices.Contains(columns, "")
}

// Text returns the step as a query, with further columns of its table after its own.
func (s *Step) Text(ctx context.Context, further ...string) (Text, error) {
	return s.q.text(ctx, s.query(further))
}

// OrderedText is [Step.Text] with the query's ORDER BY. The step must be the whole of the query.
func (s *Step) OrderedText(ctx context.Context, further ...string) (Text, error) {
	query := s.query(further)
	query["modifiers"] = s.q.root["modifiers"]
	return s.q.text(ctx, query)
}

func (s *Step) query(further []string) node {
	items := slices.Clone(s.items)
	for _, name := range further {
		items = append(items, columnNamed(name))
	}
	query := selectFrom(s.from, items...)
	if len(s.where) == 1 {
		query["where_clause"] = s.where[0]
	} else if len(s.where) > 1 {
		query["where_clause"] = conjunction("AND", s.where...)
	}
	return query
}

// inlined returns the items with each alias that they use spelled out, and a function
// that does the same for another expression. A name that a column has
// means that column, and not an alias.
func (s *Step) inlined() (items []node, inline func(node) node) {
	aliases := map[string]node{}
	inline = func(expression node) node {
		expression = clone(expression)
		visit(expression, func(n node) bool {
			names := elements[string](n["column_names"])
			if len(names) == 1 && s.column(n) == "" && aliases[messages.FoldName(names[0])] != nil {
				become(n, clone(aliases[messages.FoldName(names[0])]))
				return false
			}
			return !isLambda(n)
		})
		return expression
	}
	for _, item := range s.items {
		item = inline(item)
		items = append(items, item)
		aliases[messages.FoldName(text(item, "alias"))] = item
	}
	return items, inline
}
