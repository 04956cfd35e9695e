//go:build cgo

package oracle

import (
	"fmt"
	"slices"
	"strings"
)

// These keep a store small, so that each relation has a long history.
const (
	maxTables  = 3
	maxViews   = 3
	maxColumns = 7
	maxRules   = 3
)

func (g *generator) newColumn(name string) column {
	c := column{mark: g.newMark(), name: name, columnType: pick(g, columnTypes), notNull: g.oneIn(4)}
	if g.oneIn(3) {
		c.columnType = columnTypes[0]
	}
	if g.oneIn(3) || c.is(generated) {
		c.byDefault = g.newDefault(c)
	}
	return c
}

func (g *generator) newDefault(c column) string {
	if c.is(nested) {
		return ""
	}
	return pick(g, c.values)
}

func isIndexable(c column) bool { return c.is(indexable) }

// newRule returns a UNIQUE, or a CHECK that most rows pass.
func (g *generator) newRule(t *table, unique bool) rule {
	r := rule{name: "r" + strings.Trim(g.newMark(), "{}")}
	if columns := t.columnsThat(isIndexable); unique && len(columns) > 0 {
		r.unique = marksOf(some(g, columns, 2))
	}
	sorted := func(key string) []string { return slices.Sorted(strings.SplitSeq(key, ", ")) }
	repeats := func(key string) bool { return slices.Equal(sorted(key), sorted(r.unique)) }
	if r.unique == "" || slices.ContainsFunc(t.uniqueKeys(), repeats) {
		r.unique, r.check = "", g.condition(t)+" OR "+g.condition(t)
	}
	return r
}

func (g *generator) createTable() *step  { return g.create(false) }
func (g *generator) createStream() *step { return g.create(true) }

// newName returns a name for one more of some things, or nothing if there are enough. It may be taken.
func (g *generator) newName(count, most int) string {
	name := pick(g, relationNames)
	if count >= most && !g.has(name) {
		return ""
	}
	return name
}

func (g *generator) create(stream bool) *step {
	t := &table{mark: g.newMark(), name: g.newName(len(g.tables), maxTables), stream: stream}
	if t.name == "" {
		return nil
	}
	for _, name := range slices.Concat(some(g, columnNames[:4], 3), some(g, columnNames[4:], 2)) {
		t.columns = append(t.columns, g.newColumn(name))
	}
	keyable := func(c column) bool { return c.is(indexable) && !c.is(decimal) }
	if columns := t.columnsThat(keyable); len(columns) > 0 && !g.oneIn(3) {
		g.addKey(t, some(g, columns, 2))
	}
	for range g.random.IntN(maxRules) {
		t.rules = append(t.rules, g.newRule(t, g.oneIn(2)))
	}
	rest := fmt.Sprintf(" %s (%s)", t.name, t.elements())
	return &step{
		sql:   "CREATE " + t.keyword() + rest + t.spell(t.routing),
		bare:  "CREATE TABLE" + rest,
		apply: func() { g.tables = append(g.tables, t) },
	}
}

func (g *generator) addKey(t *table, key []column) {
	for _, c := range key {
		t.columns[t.position(c)].notNull = true
	}
	if t.stream {
		t.routing = pick(g, []string{" KEY (", " IDENTITY ("}) + marksOf(key) + ")"
	} else {
		t.primaryKey = marksOf(key)
	}
}

func (g *generator) createAs() *step {
	t := &table{mark: g.newMark(), name: g.newName(len(g.tables), maxTables+1), stream: g.oneIn(3)}
	if t.name == "" {
		return nil
	}
	from := g.table()
	selected := some(g, from.columns, 4)
	for _, c := range selected {
		t.columns = append(t.columns, column{mark: g.newMark(), name: c.name, columnType: c.columnType})
	}
	rest := from.spell(fmt.Sprintf(" %s AS SELECT %s FROM %s WHERE %s",
		t.name, marksOf(selected), from.name, g.condition(from)))
	return &step{
		sql: "CREATE " + t.keyword() + rest, bare: "CREATE TABLE" + rest,
		apply: func() { g.tables = append(g.tables, t) },
	}
}

func (g *generator) createPlainView() *step        { return g.createView(false) }
func (g *generator) createMaterializedView() *step { return g.createView(true) }

func (g *generator) createView(materialized bool) *step {
	v := &view{mark: g.newMark(), name: g.newName(len(g.views), maxViews), materialized: materialized}
	if v.name == "" {
		return nil
	}
	create := "CREATE "
	old := slices.IndexFunc(g.views, func(old *view) bool { return old.name == v.name })
	replaces := old >= 0 && g.views[old].materialized == materialized && len(g.viewsOf(g.views[old].mark)) == 0
	if replaces {
		create += "OR REPLACE "
	}
	written := g.viewQuery(v)
	return &step{
		sql:  create + v.keyword() + " " + v.name + " AS " + g.spell(written),
		bare: create + "VIEW " + v.name + " AS " + g.spell(v.query),
		apply: func() {
			if replaces {
				g.views = slices.Delete(g.views, old, old+1)
			}
			g.views = append(g.views, v)
		},
	}
}

// viewQuery sets a view's query, in which each column has a name for good, and returns it as a user might write it.
func (g *generator) viewQuery(v *view) string {
	t := g.table()
	from := " FROM " + t.mark + " WHERE " + g.condition(t)
	named := func(columns ...column) string {
		items := make([]string, len(columns))
		for i, c := range columns {
			items[i] = c.mark + " AS " + c.name
		}
		return "SELECT " + strings.Join(items, ", ")
	}
	others := slices.DeleteFunc(slices.Clone(g.views), func(other *view) bool { return other.name == v.name })
	keys := t.columnsThat(isIndexable)
	switch shape := g.random.IntN(6); {
	case shape == 0 && len(others) > 0:
		v.query = "SELECT * FROM " + pick(g, others).mark
		return v.query
	case shape == 1 && len(keys) > 0:
		key, other := pick(g, keys), pick(g, t.columns)
		v.query = fmt.Sprintf("SELECT l.%s AS k, r.%s AS other FROM %s l JOIN %[3]s r USING (%[1]s)",
			key.mark, other.mark, t.mark)
		return v.query
	case shape <= 3 && len(keys) > 0:
		key, measured := pick(g, keys), pick(g, keys)
		function := pick(g, []string{"min", "max", "count"})
		if measured.is(integral) {
			function = "sum"
		}
		rest := fmt.Sprintf(", count(*) AS n, %s(%s) AS m%s GROUP BY %s", function, measured.mark, from, key.mark)
		v.query = named(key) + rest
		return "SELECT " + key.mark + rest
	case shape == 4:
		v.query = named(t.columns...) + from
		return "SELECT *" + from
	}
	columns := some(g, t.columns, 3)
	v.query = named(columns...) + from
	return "SELECT " + marksOf(columns) + from
}

func (g *generator) createIndex() *step {
	t := g.table()
	r := g.newRule(t, true)
	if r.unique == "" || len(t.rules) >= maxRules {
		return nil
	}
	r.index = true
	s := &step{apply: func() { t.rules = append(t.rules, r) }}
	if c := pick(g, t.columns); !c.is(indexable|generated) && g.oneIn(3) {
		r.unique, s.refusedFor = c.mark, exactKeys
	}
	s.sql = t.createIndex(r)
	return s
}

func (g *generator) drop() *step {
	t := g.table()
	index := slices.IndexFunc(t.rules, func(r rule) bool { return r.index })
	switch name := pick(g, relationNames); {
	case g.oneIn(3) && !g.has(name):
		return &step{sql: "DROP " + pick(g, []string{"TABLE ", "VIEW "}) + g.sometimes(2, "IF EXISTS ") + name}
	case g.oneIn(2) && index >= 0:
		return &step{sql: "DROP INDEX " + t.rules[index].name, apply: func() {
			t.rules = slices.Delete(t.rules, index, index+1)
		}}
	case g.oneIn(2) && len(g.views) > 0:
		v := pick(g, g.views)
		return g.dropRelation(v.keyword(), "VIEW", v.name, v.mark)
	}
	return g.dropRelation(t.keyword(), "TABLE", t.name, t.mark)
}

func (g *generator) dropRelation(keyword, bareKeyword, name, mark string) *step {
	s := &step{sql: "DROP " + keyword + " " + name, bare: "DROP " + bareKeyword + " " + name}
	dependents := g.viewsOf(mark)
	if len(dependents) > 0 && g.oneIn(2) {
		s.refusedFor = hasDependents
	} else if len(dependents) > 0 {
		s.sql += " CASCADE"
	}
	for _, v := range dependents {
		s.bare += "; DROP VIEW " + v.name
	}
	s.apply = func() {
		g.tables = slices.DeleteFunc(g.tables, func(t *table) bool { return t.mark == mark })
		goes := func(v *view) bool { return v.mark == mark || slices.Contains(dependents, v) }
		g.views = slices.DeleteFunc(g.views, goes)
	}
	return s
}
