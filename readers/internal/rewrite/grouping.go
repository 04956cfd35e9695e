package rewrite

import (
	"fmt"
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/live"
)

// Grouping is a GROUP BY in three parts: a step, the aggregates of its rows, and a step over the groups.
type Grouping struct {
	Input      *Step
	Names      []string // of Input's columns: the Keys, and then the aggregates' arguments
	Keys       []string
	Aggregates []live.Aggregate
	output     Step
}

// Output returns the HAVING clause and the select list, over the keys and the aggregates.
func (g *Grouping) Output(groups *messages.Schema) *Step {
	output := g.output
	output.Input, output.own = groups, groups.Len()
	return &output
}

// groupKeys returns what the query groups by, unless it has several sets of keys or they cannot be told.
func (o *Outline) groupKeys() (keys []node, ok bool) {
	root := o.q.root
	items, inline := o.items(), clone
	if o.step != nil {
		items, inline = o.step.inlined()
	}
	hasUnknownColumns := hasClass([]any{listOf(items...), root["group_expressions"]}, "STAR", "POSITIONAL_REFERENCE")
	if len(list(root, "group_sets")) > 1 || hasUnknownColumns {
		return nil, false
	}
	if root["aggregate_handling"] == "FORCE_AGGREGATES" {
		for _, item := range items {
			switch loose := o.namesLooseColumn(item); {
			case loose && o.functions.calls(item, aggregates):
				return nil, false
			case loose:
				keys = append(keys, item)
			}
		}
		return keys, len(keys) > 0 || o.functions.calls(listOf(items...), aggregates)
	}
	for _, key := range elements[node](root["group_expressions"]) {
		if i, isOrdinal := ordinal(key); isOrdinal && i < len(items) {
			key = items[i]
		}
		keys = append(keys, inline(key))
	}
	return keys, true
}

// namesLooseColumn reports whether an expression names a column outside its aggregates.
func (o *Outline) namesLooseColumn(expression node) (found bool) {
	visit(expression, func(n node) bool {
		found = found || len(mentions(n)) > 0
		return !o.functions.is(n, aggregates)
	})
	return found
}

// Grouping takes apart a grouped query that has a [Outline.Step]. It is nil if an incremental
// plan cannot keep the query. anchor is a column for Input to give if it would have none.
func (o *Outline) Grouping(anchor string) *Grouping {
	keys, ok := o.groupKeys()
	if !ok || hasClass(o.q.root, "COLLATE", "STAR", "POSITIONAL_REFERENCE") {
		return nil
	}
	items, inline := o.step.inlined()
	g := grouper{Grouping: new(Grouping), outline: o, aliases: map[string]node{}}
	g.Input = &Step{Input: o.step.Input, q: o.q, own: o.step.own, from: o.step.from}
	for _, term := range o.step.where {
		g.Input.where = append(g.Input.where, inline(term))
	}
	for _, key := range keys {
		g.input(key)
	}
	g.Keys = slices.Clone(g.Names)

	const table = "_leat_groups"
	from := node{"type": "BASE_TABLE", "table_name": table, "qualified_name": node{"path": []any{table}}}
	g.output = Step{q: o.q, from: from}
	for _, item := range items {
		item = g.overGroups(clone(item))
		g.output.items = append(g.output.items, aliased(item, ""))
		g.aliases[messages.FoldName(text(item, "alias"))] = item
	}
	for _, term := range conjuncts(child(o.q.root, "having")) {
		g.output.where = append(g.output.where, g.overGroups(inline(term)))
	}
	if len(g.Names) == 0 {
		g.input(columnNamed(anchor))
	}
	if g.unfit || len(g.Keys)+len(g.Aggregates) == 0 {
		return nil
	}
	return g.Grouping
}

// grouper makes a grouping.
type grouper struct {
	*Grouping
	outline *Outline
	inputs  []string        // each of Input's items, in its canonical spelling
	aliases map[string]node // of the items so far, over the groups
	unfit   bool            // an incremental plan cannot keep the query
}

// input returns the name of Input's column for an expression, which it adds if there is none.
func (g *grouper) input(expression node) string {
	spelled := g.outline.canonical(expression)
	i := slices.Index(g.inputs, spelled)
	if i < 0 {
		i = len(g.inputs)
		g.inputs = append(g.inputs, spelled)
		g.Names = append(g.Names, fmt.Sprint("_leat_input_", i))
		g.Input.items = append(g.Input.items, aliased(clone(expression), g.Names[i]))
	}
	return g.Names[i]
}

// overGroups puts columns of the groups in the place of an expression's keys and aggregates.
func (g *grouper) overGroups(expression node) node {
	visit(expression, func(n node) bool {
		if class := n["class"]; class == nil || class == "CONSTANT" || class == "TYPE" {
			return class == nil
		}
		names := mentions(n)
		switch key := slices.Index(g.inputs[:len(g.Keys)], g.outline.canonical(n)); {
		case key >= 0:
			become(n, columnNamed(g.Keys[key]))
		case g.outline.functions.is(n, aggregates):
			become(n, columnNamed(g.aggregate(n)))
		case n["class"] == "COLUMN_REF" && len(names) == 1 && g.aliases[messages.FoldName(names[0])] != nil:
			become(n, clone(g.aliases[messages.FoldName(names[0])]))
		case len(names) > 0 && !sameName(names[0], "main"), isLambda(n), n["type"] == "GROUPING_FUNCTION":
			g.unfit = true
		default:
			return true
		}
		return false
	})
	return expression
}

// incrementalAggregates are those that an incremental plan can keep up to date, by their names in SQL.
var incrementalAggregates = map[string]live.Function{
	"count": live.Count, "count_star": live.Count, "sum": live.Sum,
	"avg": live.Avg, "mean": live.Avg, "min": live.Min, "max": live.Max,
}

// aggregate returns the name of the groups' column for a call.
func (g *grouper) aggregate(call node) string {
	a := live.Aggregate{Function: incrementalAggregates[functionName(call)]}
	arguments := argumentsOf(call)
	isPlainCall := len(path(call)) == 1 && call["distinct"] != true && call["export_state"] != true
	if a.Function == "" || len(arguments) > 1 || !isPlainCall {
		g.unfit = true
		return ""
	}
	if filter := child(call, "filter"); filter != nil {
		arguments = []node{filtered(append(arguments, constant("INTEGER", "1"))[0], filter)}
	}
	if len(arguments) == 1 {
		a.Column = g.input(arguments[0])
	}
	a.Name = fmt.Sprintf("_leat_%s%s", a.Function, a.Column)
	if !slices.Contains(g.Aggregates, a) {
		g.Aggregates = append(g.Aggregates, a)
	}
	return a.Name
}

// filtered returns a value where a filter holds, and elsewhere NULL, which aggregates pass over.
func filtered(value, filter node) node {
	return node{"class": "CASE", "type": "CASE_EXPR", "alias": "", "else_expr": null(),
		"case_checks": []any{node{"when_expr": filter, "then_expr": value}}}
}
