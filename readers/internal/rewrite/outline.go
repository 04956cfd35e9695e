package rewrite

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// Outline is a query as it was written, for the planner of live queries to take apart.
// The parts come out as [Text], to be rewritten like any other query.
type Outline struct {
	q         *Query
	functions Functions
	step      *Step // once the query is known to be a SELECT from one relation
}

// Text is a query and the values of its parameters.
type Text struct {
	SQL    string
	Params []any
	Views  Views
}

// NewOutline parses the query in one part of a statement's text.
func (views Views) NewOutline(
	ctx context.Context, duck DuckDB, functions Functions, statementText string, at statement.Range, params []any,
) (*Outline, error) {
	q, err := views.parse(ctx, duck, statementText, at, params, 0)
	if err != nil {
		return nil, err
	}
	return &Outline{q: q, functions: functions}, checkLasting(q.root)
}

// text prints a tree, with the parameters that it uses numbered from 1.
func (q *Query) text(ctx context.Context, query node) (Text, error) {
	query = clone(query)
	params, err := q.renumber(query)
	if err != nil {
		return Text{}, err
	}
	sql, err := q.print(ctx, query)
	return Text{SQL: sql, Params: params}, err
}

// Pivots reports whether the query has a PIVOT, whose columns may depend on the rows.
func (o *Outline) Pivots() bool {
	return contains(o.q.root, func(n node) bool { return n["type"] == "PIVOT" })
}

// Relation returns the name in the FROM clause, if that is all there is in it.
func (o *Outline) Relation() (string, bool) {
	root := o.q.root
	from := child(root, "from_table")
	return text(from, "table_name"), from["type"] == "BASE_TABLE" && inMainSchema(path(from)) &&
		len(list(from, "column_name_alias")) == 0 && len(list(child(root, "cte_map"), "map")) == 0
}

// Obstacle names what keeps the query from following one relation a commit at a time, or is empty.
func (o *Outline) Obstacle() string {
	root := o.q.root
	_, one := o.Relation()
	switch {
	case child(root, "from_table")["type"] == "JOIN":
		return "a join"
	case root["type"] != "SELECT_NODE":
		return "UNION, EXCEPT or INTERSECT"
	case modifierOf(root, "DISTINCT") != nil:
		return "DISTINCT"
	case modifierOf(root, "LIMIT") != nil:
		return "LIMIT"
	case !one:
		return "WITH, or anything in FROM but the name of one relation"
	case hasClass(root, "SUBQUERY"):
		return "a subquery"
	case hasClass(root, "WINDOW"), root["qualify"] != nil:
		return "a window function"
	case o.functions.calls([]any{root["select_list"], root["modifiers"]}, spreads):
		return "unnest"
	}
	return ""
}

// Ordered reports whether the query has an ORDER BY.
func (o *Outline) Ordered() bool { return len(ordersOf(o.q.root)) > 0 }

// Grouped reports whether the query has a GROUP BY, a HAVING or an aggregate.
func (o *Outline) Grouped() bool {
	root := o.q.root
	return hasGroupBy(root) || root["having"] != nil ||
		o.functions.calls([]any{root["select_list"], root["modifiers"]}, aggregates)
}

// items returns the select list.
func (o *Outline) items() []node {
	if o.step != nil {
		return o.step.items
	}
	return elements[node](o.q.root["select_list"])
}

// canonical spells an expression so that two are equal if they surely mean the same.
func (o *Outline) canonical(expression node) string {
	expression = clone(expression)
	forgetLocations(expression)
	visit(expression, func(n node) bool {
		if names := elements[string](n["column_names"]); names != nil && n["class"] == "COLUMN_REF" {
			if o.step != nil && o.step.column(n) != "" {
				names = names[len(names)-1:]
			}
			for i := range names {
				names[i] = messages.FoldName(names[i])
			}
			n["column_names"] = names
		}
		return true
	})
	delete(expression, "alias")
	spelled, _ := json.Marshal(expression) // it came from JSON
	return string(spelled)
}

// itemOf returns the index of the result's column that is an expression, or -1.
func (o *Outline) itemOf(expression node, items []node, result *messages.Schema) int {
	if len(items) != result.Len() || hasClass(listOf(items...), "STAR") {
		return -1
	}
	want := o.canonical(expression)
	return slices.IndexFunc(items, func(item node) bool { return o.canonical(item) == want })
}

// nameOf returns the name of a column of the result. It reports false if that name also finds an earlier column.
func nameOf(result *messages.Schema, i int) (string, bool) {
	if i < 0 || i >= result.Len() {
		return "", false
	}
	return result.Column(i).Name, result.Index(result.Column(i).Name) == i
}

// Order returns the leading terms of the ORDER BY that are columns of the result, and whether those are all of them.
func (o *Outline) Order(result *messages.Schema) (all []messages.Order, whole bool) {
	for _, order := range ordersOf(o.q.root) {
		term := child(order, "expression")
		first, isOrdinal := ordinal(term)
		columns := 1
		switch names := elements[string](term["column_names"]); {
		case isOrdinal:
		case ordersByAll(o.q.root):
			first, columns = 0, result.Len()
		case len(names) == 1 && result.Index(names[0]) >= 0:
			first = result.Index(names[0])
		default:
			first = o.itemOf(term, o.items(), result)
		}
		for i := range columns {
			name, ok := nameOf(result, first+i)
			if !ok {
				return all, false
			}
			all = append(all, messages.Order{
				Column:     name,
				Descending: order["type"] == "DESCENDING",
				NullsFirst: order["null_order"] == "NULLS FIRST",
			})
		}
	}
	return all, true
}

func ordersByAll(query node) bool {
	orders := ordersOf(query)
	if len(orders) != 1 {
		return false
	}
	term := child(orders[0], "expression")
	return isPlainStar(term) && term["columns"] == true
}

// Key returns columns of the result in which no two rows are equal, if it is sure of some.
// rowKey is such columns of the relation, if the query reads just one.
func (o *Outline) Key(result *messages.Schema, rowKey []string) []string {
	if o.functions.calls(o.q.root["select_list"], spreads) {
		return nil
	}
	items := o.items()
	var unique []node
	if o.Grouped() {
		if o.step != nil {
			items, _ = o.step.inlined()
		}
		unique, _ = o.groupKeys()
	} else if o.step != nil {
		for _, name := range rowKey {
			unique = append(unique, columnNamed(name))
		}
	}
	var key []string
	for _, expression := range unique {
		name, ok := nameOf(result, o.itemOf(expression, items, result))
		if !ok {
			return nil
		}
		if !slices.Contains(key, name) {
			key = append(key, name)
		}
	}
	return key
}
