//go:build cgo

package oracle

import (
	"fmt"
	"slices"
	"strings"
)

// write returns the step for the template of a write, perhaps with RETURNING. If DuckDB is to run other statements
// in its place, their templates follow.
func (g *generator) write(t *table, template string, bare ...string) *step {
	returning := ""
	if g.oneIn(6) {
		returning = " RETURNING *"
	} else if g.oneIn(5) {
		returning = " RETURNING " + marksOf(some(g, t.columns, 2)) + ", " + g.condition(t) + " AS passes"
	}
	s := &step{sql: g.spell(template + returning), writes: t, givesRows: returning != ""}
	for _, statement := range bare {
		s.bareWrites = append(s.bareWrites, g.spell(statement+returning))
	}
	return s
}

// revision is [generator.write] for a write that changes rows.
func (g *generator) revision(t *table, template string, bare ...string) *step {
	if !t.stream {
		return g.write(t, template, bare...)
	}
	if !g.oneIn(5) {
		return nil
	}
	return &step{sql: g.spell(template), refusedFor: appendOnly, writes: t}
}

// newRows is what an INSERT is given: VALUES, a query, or neither for DEFAULT VALUES.
type newRows struct {
	table   *table
	columns []column
	listed  bool // the columns are named
	values  [][]string
	query   string
}

// String returns the template of what follows INTO.
func (r newRows) String() string {
	text := r.table.name
	if r.listed {
		text += " (" + marksOf(r.columns) + ")"
	}
	rows := make([]string, len(r.values))
	for i, row := range r.values {
		rows[i] = "(" + strings.Join(row, ", ") + ")"
	}
	switch {
	case r.query != "":
		return text + " " + r.query
	case len(rows) == 0:
		return text + " DEFAULT VALUES"
	}
	return text + " VALUES " + strings.Join(rows, ", ")
}

// oneByOne returns a statement for each row of VALUES.
func (r newRows) oneByOne(format string) (statements []string) {
	for _, row := range r.values {
		r.values = [][]string{row}
		statements = append(statements, fmt.Sprintf(format, r))
	}
	return statements
}

// newRows makes rows for a table, of which a query gives at most limit.
func (g *generator) newRows(t *table, limit int) newRows {
	r := newRows{table: t, columns: t.columns}
	if g.oneIn(40) {
		return r
	}
	given := t.columnsThat(func(c column) bool { return g.oneIn(2) || c.notNull && c.byDefault == "" })
	if len(given) > 0 && g.oneIn(2) {
		r.columns, r.listed = given, true
	}
	if g.oneIn(6) {
		r.query = fmt.Sprint(g.selectionFor(r.columns), " LIMIT ", limit)
		return r
	}
	for range pick(g, []int{1, 1, 2, 3}) {
		var row []string
		for _, c := range r.columns {
			row = append(row, g.valueOrDefault(c))
		}
		r.values = append(r.values, row)
	}
	return r
}

// distinctRows makes rows of which no two have the same value of a key.
func (g *generator) distinctRows(t *table, key string) newRows {
	r := g.newRows(t, 1)
	i := slices.IndexFunc(r.columns, func(c column) bool { return strings.Contains(key, c.mark) })
	if i < 0 {
		r.values = r.values[:min(1, len(r.values))]
	} else if len(r.values) > 1 {
		values := some(g, r.columns[i].values, len(r.values))
		r.values = r.values[:len(values)]
		for row, value := range values {
			r.values[row][i] = value
		}
	}
	return r
}

// selectionFor returns a query of some table that gives values for each of some columns.
func (g *generator) selectionFor(columns []column) string {
	from := g.table()
	items := make([]string, len(columns))
	for i, c := range columns {
		items[i] = pick(g, c.values)
		if alike := from.columnsLike(c); len(alike) > 0 && isOrdered(c) {
			items[i] = pick(g, alike).mark
		}
	}
	order := ""
	if ordered := from.columnsThat(isOrdered); len(ordered) > 0 {
		order = " ORDER BY " + marksOf(ordered)
	}
	return "SELECT " + strings.Join(items, ", ") + " FROM " + from.name + " WHERE " + g.condition(from) + order
}

func (g *generator) insert() *step {
	t := g.table()
	return g.write(t, "INSERT INTO "+g.newRows(t, 3).String())
}

// conflicting returns a table for a write that says what to do about a conflict, and one of its unique keys. It
// leaves out streams with an identity, which DuckDB has nothing like.
func (g *generator) conflicting() (*table, string) {
	t := g.table()
	keys := t.uniqueKeys()
	switch {
	case strings.Contains(t.routing, "IDENTITY"):
		return nil, ""
	case g.oneIn(25) && !t.stream:
		return t, pick(g, t.columns).mark
	case len(keys) == 0:
		return nil, ""
	}
	return t, pick(g, keys)
}

func (g *generator) insertOrIgnore() *step {
	t, _ := g.conflicting()
	if t == nil {
		return nil
	}
	return g.skipping(t, "INSERT OR IGNORE INTO %s")
}

func (g *generator) doNothing() *step {
	t, key := g.conflicting()
	if t == nil {
		return nil
	}
	return g.skipping(t, "INSERT INTO %s ON CONFLICT"+g.sometimes(2, " ("+key+")")+" DO NOTHING")
}

func (g *generator) skipping(t *table, format string) *step {
	rows := g.newRows(t, 1)
	s := g.write(t, fmt.Sprintf(format, rows), rows.oneByOne(format)...)
	if t.stream && len(t.uniqueKeys()) > 1 && strings.Contains(format, "(") {
		s.refusedFor = anyKeyOfStream
	}
	return g.proposing(rows, s)
}

const upsert = "INSERT INTO %s ON CONFLICT (%s) DO UPDATE SET %s"

func (g *generator) insertOrReplace() *step {
	t, _ := g.conflicting()
	if t == nil || len(t.uniqueKeys()) == 0 {
		return nil
	}
	keys := t.uniqueKeys()
	rows := g.distinctRows(t, keys[0])
	var bare []string
	if t.primaryKey != "" && len(keys) > 1 {
		var all []string
		for _, c := range rows.columns {
			all = append(all, c.mark+" = excluded."+c.mark)
		}
		bare = []string{fmt.Sprintf(upsert, rows, keys[0], strings.Join(all, ", "))}
	}
	return g.proposing(rows, g.revision(t, "INSERT OR REPLACE INTO "+rows.String(), bare...))
}

func (g *generator) doUpdate() *step {
	t, key := g.conflicting()
	if t == nil {
		return nil
	}
	rows := g.distinctRows(t, key)
	repeats := key == t.primaryKey && len(rows.values) > 0 && g.oneIn(20)
	if repeats {
		rows.values = append(rows.values, rows.values[0])
	}
	changes := g.assignments(t, "excluded.") + g.sometimes(4, " WHERE "+g.condition(t))
	s := g.proposing(rows, g.revision(t, fmt.Sprintf(upsert, rows, key, changes)))
	if repeats {
		s.refusedFor = repeatedKey
	}
	return s
}

// proposing gives a step, if there is one, its proposal.
func (g *generator) proposing(rows newRows, s *step) *step {
	if s == nil {
		return nil
	}
	alone := rows.table.clone()
	alone.name, alone.primaryKey = "proposed", ""
	alone.rules = slices.DeleteFunc(alone.rules, func(r rule) bool { return r.check == "" })
	rows.table = alone
	s.proposal = g.spell(fmt.Sprintf("CREATE TABLE proposed (%s); INSERT INTO %s; DROP TABLE proposed",
		alone.elements(), rows))
	return s
}

// assignments returns what follows SET. A column whose value one copies has a prefix.
func (g *generator) assignments(t *table, prefix string) string {
	var parts []string
	for _, c := range some(g, t.columns, 2) {
		value := g.valueOrDefault(c)
		switch {
		case value == c.beyond:
			value = "NULL"
		case g.inTransaction && strings.Contains(strings.Join(t.uniqueKeys(), ""), c.mark): // DuckDB cannot shift it
		case c.is(integral) && g.oneIn(2):
			value = c.mark + pick(g, []string{" + 1", " - 1", " % 2"})
		case g.oneIn(2):
			value = prefix + pick(g, t.columnsLike(c)).mark
		}
		// DuckDB takes current_timestamp for a column's name in DO UPDATE.
		parts = append(parts, c.mark+" = "+strings.ReplaceAll(value, "current_timestamp", "now()"))
	}
	return strings.Join(parts, ", ")
}

func (g *generator) update() *step {
	t := g.table()
	return g.revision(t, "UPDATE "+t.name+" SET "+g.assignments(t, "")+g.where(t))
}

func (g *generator) delete() *step {
	t := g.table()
	return g.revision(t, "DELETE FROM "+t.name+g.where(t))
}

func (g *generator) truncate() *step {
	t := g.table()
	if name := pick(g, relationNames); g.oneIn(2) && !slices.Contains(g.names(), name) {
		return &step{sql: "TRUNCATE " + name}
	}
	return &step{sql: "TRUNCATE " + g.sometimes(2, "TABLE ") + t.name, writes: t}
}
