package rewrite

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/assign"
)

// A statement that writes rounds the numbers that it computes, and no others. So each column of its query
// is traced back through subqueries to the expression that made it. What cannot be traced counts as passed
// on, and so is refused if it does not fit. Only an item of the outermost select list keeps its constants.

// traced is a column of a query or of a table in its FROM clause.
type traced struct {
	table, name string
	origin      assign.Origin
	several     bool // it stands for any number of columns, whose names are not known
	// side is all the columns of one side of a set operation, whose other side has columns that are not known.
	side []traced
}

func isSeveral(c traced) bool { return c.several }

// tracer knows the parameters' values, and the columns of the relations and WITH clauses by their folded names.
type tracer struct {
	params map[string]any
	stored map[string][]traced
	ctes   map[string][]traced
	outer  []traced // what a name may mean if its own FROM clause lacks it
}

// tracer returns the tracer for a query that has been rewritten.
func (q *Query) tracer() tracer {
	t := tracer{params: q.params, stored: map[string][]traced{}}
	for i, schema := range q.schemas {
		if schema != nil {
			t.stored[sourcePrefix+strconv.Itoa(i)] = storedColumns(schema.Columns())
		}
	}
	return t
}

func storedColumns(stored []messages.Column) []traced {
	columns := make([]traced, len(stored))
	for i, c := range stored {
		columns[i] = traced{name: c.Name, origin: assign.OfType(c.Type)}
	}
	return columns
}

// typesOf returns an origin that may be any number that some columns pass on.
func typesOf(columns []traced) assign.Origin {
	origins := make([]assign.Origin, len(columns))
	for i, c := range columns {
		origins[i] = c.origin
	}
	return assign.Origin{}.OrTypedAs(origins...)
}

// Origins returns the origin of each of the query's columns, given its result.
func (q *Query) Origins(result *messages.Schema) []assign.Origin {
	return q.tracer().origins(q.root, result)
}

// Origins is [Query.Origins], given the columns of the relations that the query reads.
func (o *Outline) Origins(result *messages.Schema, relations map[string][]messages.Column) []assign.Origin {
	t := tracer{params: o.q.params, stored: map[string][]traced{}}
	for name, columns := range relations {
		t.stored[messages.FoldName(name)] = storedColumns(columns)
	}
	return t.origins(o.q.root, result)
}

func (t tracer) origins(root node, result *messages.Schema) []assign.Origin {
	columns := t.query(root)
	// Columns before the first run of unknown ones, and after the last, can be matched by position.
	first, last := slices.IndexFunc(columns, isSeveral), 0
	for i, c := range columns {
		if c.several {
			last = i
		}
	}
	// An unnest of a struct makes several columns of one item, so the places of the others are then unsure.
	spreads := contains(root, func(n node) bool { return isCallOf(n, "unnest", "unlist") })
	origins := make([]assign.Origin, result.Len())
	for i := range origins {
		switch fromEnd := i + len(columns) - len(origins); {
		case first < 0 && len(columns) == len(origins), !spreads && i < first:
			origins[i] = columns[i].origin
		case first >= 0 && !spreads && fromEnd > last:
			origins[i] = columns[fromEnd].origin
		default:
			origins[i] = t.named(columns, []string{result.Column(i).Name})
		}
	}
	for _, c := range columns {
		for i := 0; len(c.side) == len(origins) && i < len(origins); i++ {
			origins[i] = origins[i].OrSpelledAs(c.side[i].origin)
		}
	}
	return origins
}

// named returns the origin of what a column reference may mean.
func (t tracer) named(columns []traced, names []string) assign.Origin {
	if found := meanings(columns, names); found != nil {
		return assign.OneOf(found...)
	}
	origin := assign.Origin{}.OrTypedAs(meanings(t.outer, names)...)
	if slices.ContainsFunc(columns, isSeveral) { // it may be any of them under another name
		return origin.OrTypedAs(typesOf(columns))
	}
	return origin
}

// meanings returns the origins of the columns, or of their fields, that have a name.
func meanings(columns []traced, names []string) []assign.Origin {
	var found []assign.Origin
	for _, c := range columns {
		var fields []string
		switch {
		case len(names) > 1 && sameName(c.table, names[0]) && sameName(c.name, names[1]):
			fields = names[2:]
		case sameName(c.name, names[0]):
			fields = names[1:]
		default:
			continue
		}
		origin := c.origin
		for _, field := range fields {
			origin = origin.Field(field)
		}
		found = append(found, origin)
	}
	return found
}

// with returns the tracer for the inside of a query, which may have a WITH clause.
func (t tracer) with(query node) tracer {
	for _, cte := range elements[node](child(query, "cte_map")["map"]) {
		value := child(cte, "value")
		t = t.knowing(text(cte, "key"), renamed(t.query(child(value, "query_node")), "", value["aliases"]))
	}
	return t
}

func (t tracer) knowing(name string, columns []traced) tracer {
	ctes := map[string][]traced{}
	maps.Copy(ctes, t.ctes)
	ctes[messages.FoldName(name)] = columns
	t.ctes = ctes
	return t
}

func (t tracer) query(n node) []traced {
	t = t.with(n)
	switch n["type"] {
	case "SELECT_NODE":
		from := t.table(child(n, "from_table"))
		t.outer = slices.Concat(t.outer, from)
		var columns []traced
		for _, item := range elements[node](n["select_list"]) {
			given := t.item(item, from)
			columns = append(columns, given...)
			t.outer = append(t.outer, given...)
		}
		return columns
	case "RECURSIVE_CTE_NODE":
		start := renamed(t.query(child(n, "left")), "", n["aliases"])
		return united(start, t.knowing(text(n, "cte_name"), start).query(child(n, "right")), false)
	}
	var columns []traced
	for _, side := range elements[node](n["children"]) {
		columns = united(columns, t.query(side), n["setop_type"] == "UNION_BY_NAME")
	}
	return columns
}

// united returns the columns of a set operation.
func united(left, right []traced, byName bool) []traced {
	all := renamed(slices.Concat(left, right), "", nil)
	switch {
	case left == nil:
		return all
	case byName:
		return unordered(all)
	case len(left) != len(right) || slices.ContainsFunc(all, isSeveral):
		ofLeft, ofRight := typesOf(left), typesOf(right)
		for i := range all {
			other := ofLeft
			if i < len(left) {
				other = ofRight
			}
			all[i].origin = all[i].origin.OrTypedAs(other)
		}
		for _, side := range [][]traced{left, right} {
			if !slices.ContainsFunc(side, isSeveral) {
				all = append(all, traced{several: true, side: side})
			}
		}
		return unordered(all)
	}
	for i := range left {
		all[i].origin = assign.OneOf(left[i].origin, right[i].origin)
	}
	return all[:len(left)]
}

// unordered returns columns that can be found only by their names.
func unordered(columns []traced) []traced {
	return slices.Concat([]traced{{several: true}}, columns, []traced{{several: true}})
}

// renamed returns columns as those of a table with a name, whose first columns take some aliases.
func renamed(columns []traced, table string, aliases any) []traced {
	columns = slices.Clone(columns)
	names := elements[string](aliases)
	for i := range columns {
		c := &columns[i]
		c.table = table
		c.origin = assign.OneOf(c.origin)
		if c.several {
			names = nil
		} else if i < len(names) {
			c.name = names[i]
		}
	}
	return columns
}

func (t tracer) table(n node) []traced {
	columns := []traced{{several: true}}
	name := text(n, "table_name")
	switch function := child(n, "function"); {
	case n["join_type"] == "SEMI", n["join_type"] == "ANTI":
		return t.table(child(n, "left"))
	case n["type"] == "JOIN":
		left := t.table(child(n, "left"))
		t.outer = slices.Concat(t.outer, left)
		both := slices.Concat(left, t.table(child(n, "right")))
		if n["ref_type"] == "NATURAL" || len(list(n, "using_columns")) > 0 {
			return unordered(both)
		}
		return both
	case n["type"] == "SUBQUERY":
		columns = t.query(child(child(n, "subquery"), "node"))
	case n["type"] == "EXPRESSION_LIST":
		columns = nil
		for _, row := range list(n, "values") {
			var values []traced
			for i, value := range elements[node](row) {
				values = append(values, traced{name: valuesColumn(i), origin: t.expression(value, nil)})
			}
			columns = united(columns, values, false)
		}
	case isCallOf(function, "range", "generate_series", "unnest"):
		name = functionName(function)
		columns = []traced{{name: name, origin: t.expression(function, nil)}, {several: true}}
	case t.ctes[messages.FoldName(name)] != nil:
		columns = t.ctes[messages.FoldName(name)]
	case t.stored[messages.FoldName(name)] != nil:
		columns = t.stored[messages.FoldName(name)]
	}
	return renamed(columns, cmp.Or(text(n, "alias"), name), n["column_name_alias"])
}

// item returns the columns that one item of a select list gives.
func (t tracer) item(item node, from []traced) []traced {
	if len(starsOf(item)) == 0 {
		name := text(item, "alias")
		if names := elements[string](item["column_names"]); name == "" && len(names) > 0 {
			name = names[len(names)-1]
		}
		return []traced{{name: name, origin: t.expression(item, from)}}
	}
	if isPlainStar(item) {
		return from
	}
	if item["class"] != "STAR" {
		return []traced{{several: true, origin: typesOf(from)}}
	}
	table := text(item, "relation_name")
	columns := slices.DeleteFunc(slices.Clone(from), func(c traced) bool {
		return table != "" && !sameName(c.table, table) || !c.several && excludes(item, c.table, c.name)
	})
	for _, replaced := range elements[node](item["replace_list"]) {
		origin := assign.OneOf(t.expression(child(replaced, "value"), from))
		column := traced{name: text(replaced, "key"), origin: origin}
		isReplaced := func(c traced) bool { return sameName(c.name, column.name) }
		place := slices.IndexFunc(columns, isReplaced)
		if place < 0 {
			place = len(columns)
		}
		columns = slices.Insert(slices.DeleteFunc(columns, isReplaced), place, column)
	}
	if len(columns) == 0 { // it is the fields of a struct
		return []traced{{several: true, origin: typesOf(from)}}
	}
	if item["expr"] != nil || hasAny(item, "rename_list") || slices.ContainsFunc(from, isSeveral) {
		return unordered(columns)
	}
	return columns
}
