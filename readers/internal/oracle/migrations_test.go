//go:build cgo

package oracle

import (
	"fmt"
	"slices"
	"strings"
)

// alter returns the step for a change to a table's columns or its name. edit makes it in a copy of the model's table.
func (g *generator) alter(t *table, change string, edit func(*table)) *step {
	after := t.clone()
	edit(after)
	change = t.spell(change)
	return &step{
		sql:     "ALTER " + t.keyword() + " " + t.name + " " + change,
		bare:    "ALTER TABLE " + t.name + " " + change,
		rebuild: rebuild(t, "ALTER TABLE "+t.name+" "+change, after),
		apply:   func() { *t = *after },
	}
}

// rebuild returns a script that takes a table's constraints off, runs a statement, and moves the rows to a table that
// has the constraints of after. So DuckDB still decides whether the statement and the rows are valid.
func rebuild(t *table, statement string, after *table) string {
	move := func(from, to string) string {
		return fmt.Sprintf("CREATE TABLE %s AS FROM %s; DROP TABLE %[2]s", to, from)
	}
	script := []string{
		move(t.name, "spare"), move("spare", t.name), statement, move(after.name, "spare"),
		fmt.Sprintf("CREATE TABLE %s (%s)", after.name, after.elements()),
	}
	for _, r := range after.rules {
		if r.index {
			script = append(script, after.createIndex(r))
		}
	}
	return strings.Join(append(script, "INSERT INTO "+after.name+" BY NAME FROM spare; DROP TABLE spare"), "; ")
}

func (t *table) hasColumn(name string) bool {
	return slices.ContainsFunc(t.columns, func(c column) bool { return c.name == name })
}

// column returns one of a table's, or sometimes one that it lacks.
func (g *generator) column(t *table) column {
	if name := pick(g, columnNames); g.oneIn(4) && !t.hasColumn(name) {
		return column{mark: name, name: name, columnType: columnTypes[0]}
	}
	return pick(g, t.columns)
}

// alterColumn is [generator.alter] for a change to one column.
func (g *generator) alterColumn(t *table, c column, change string, edit func(*column)) *step {
	return g.alter(t, change, func(after *table) {
		if i := after.position(c); i >= 0 {
			edit(&after.columns[i])
		}
	})
}

func (g *generator) addColumn() *step {
	t := g.table()
	c := g.newColumn(pick(g, columnNames))
	if g.oneIn(2) {
		c.byDefault = g.newDefault(c)
	}
	if len(t.columns) >= maxColumns {
		return nil
	}
	s := g.alter(t, "ADD "+g.sometimes(2, "COLUMN ")+c.declaration(), func(after *table) {
		after.columns = append(after.columns, c)
	})
	switch {
	case t.hasColumn(c.name):
	case c.notNull && c.byDefault == "":
		s.refusedFor = needsDefault
	case c.columnType.name == "UUID":
		s.refusedFor = noNewUUIDs
	}
	return s
}

func (g *generator) dropColumn() *step {
	t := g.table()
	c := g.column(t)
	if t.position(c) >= 0 && len(g.viewsOf(c.mark)) > 0 {
		return nil
	}
	inUse := false
	s := g.alter(t, "DROP COLUMN "+c.mark, func(after *table) {
		checksOnlyIt := func(r rule) bool {
			return r.check != "" && strings.Count(r.check, "{") == strings.Count(r.check, c.mark)
		}
		after.rules = slices.DeleteFunc(after.rules, checksOnlyIt)
		inUse = after.inRule(c)
		after.columns = after.columnsThat(func(other column) bool { return other.mark != c.mark })
	})
	switch {
	case t.position(c) < 0:
	case t.inKey(c):
		s.refusedFor = fixedKeys
	case inUse:
		s.refusedFor = columnInUse
	}
	return s
}

func (g *generator) renameColumn() *step {
	t := g.table()
	c, name := g.column(t), pick(g, columnNames)
	change := "RENAME " + g.sometimes(2, "COLUMN ") + c.mark + " TO " + name
	return g.alterColumn(t, c, change, func(c *column) { c.name = name })
}

func (g *generator) renameTable() *step {
	name := pick(g, relationNames)
	return g.alter(g.table(), "RENAME TO "+name, func(after *table) { after.name = name })
}

func (g *generator) alterType() *step {
	t := g.table()
	c := g.column(t)
	to, narrows := "BOOLEAN", len(c.wider) == 0
	if !narrows {
		to = pick(g, c.wider)
	} else if !g.oneIn(4) || c.columnType.name == to {
		return nil
	}
	s := g.alterColumn(t, c, "ALTER COLUMN "+c.mark+" TYPE "+to, func(c *column) { c.columnType = typeNamed(to) })
	switch {
	case narrows:
		s.refusedFor = onlyWidens
	case t.position(c) >= 0 && t.inKey(c):
		s.refusedFor = fixedKeys
	}
	return s
}

func (g *generator) dropNotNull() *step {
	t := g.table()
	c := g.column(t)
	s := g.alterColumn(t, c, "ALTER "+c.mark+" DROP NOT NULL", func(c *column) { c.notNull = false })
	if t.position(c) >= 0 && t.inKey(c) {
		s.refusedFor = fixedKeys
	}
	return s
}

func (g *generator) setDefault() *step {
	t := g.table()
	c := g.column(t)
	value := g.sometimes(2, g.newDefault(c))
	change := "SET DEFAULT " + value
	if value == "" {
		change = "DROP DEFAULT"
	}
	return g.alterColumn(t, c, "ALTER COLUMN "+c.mark+" "+change, func(c *column) { c.byDefault = value })
}

// constrain returns the step for a change to a table's constraints, which DuckDB makes by rebuilding.
func (g *generator) constrain(t *table, change string, rules []rule) *step {
	after := t.clone()
	after.rules = rules
	return &step{
		sql:     t.spell("ALTER " + t.keyword() + " " + t.name + " " + change),
		bare:    t.spell("ALTER TABLE " + t.name + " " + change),
		rebuild: rebuild(t, "SELECT 1", after),
		apply:   func() { *t = *after },
	}
}

func (g *generator) addConstraint() *step {
	t := g.table()
	if len(t.rules) >= maxRules {
		return nil
	}
	r := g.newRule(t, g.oneIn(2))
	return g.constrain(t, "ADD "+r.declaration(), append(slices.Clone(t.rules), r))
}

func (g *generator) dropConstraint() *step {
	t := g.table()
	if name := pick(g, relationNames); g.oneIn(3) && !g.has(name) {
		return &step{sql: "ALTER TABLE " + name + " DROP CONSTRAINT r", rebuild: "FROM " + name}
	}
	i := slices.IndexFunc(t.rules, func(r rule) bool { return !r.index })
	if i < 0 {
		return nil
	}
	return g.constrain(t, "DROP CONSTRAINT "+t.rules[i].name, slices.Delete(slices.Clone(t.rules), i, i+1))
}
