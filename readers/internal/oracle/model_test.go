//go:build cgo

package oracle

import (
	"fmt"
	"slices"
	"strings"
)

// The model has the definitions that statements are made for, and no rows. SQL that must outlast a rename is kept as
// a template, in which a mark such as {12} stands for a column or a relation.

type columnType struct {
	name   string
	values []string // few, so that they collide
	beyond string   // a value that the type cannot hold
	wider  []string
	traits
}

type traits uint8

const (
	indexable traits = 1 << iota
	decimal          // it can be in an index, but not in a key
	integral         // it can have 1 added
	nested
	// generated values are from now() or uuid(), and differ each time. Only whether they are NULL is compared.
	generated
)

func (t *columnType) is(some traits) bool { return t.traits&some != 0 }

var columnTypes = []*columnType{
	{"INTEGER", []string{"0", "1", "2", "3", "4", "-1"}, "3000000000",
		[]string{"BIGINT", "HUGEINT"}, indexable | integral},
	{"BIGINT", []string{"0", "1", "2", "3", "3000000000"}, "10000000000000000000",
		[]string{"HUGEINT"}, indexable | integral},
	{"HUGEINT", []string{"0", "1", "2", "-1", "100000000000000000000"}, "'x'", nil, indexable | integral},
	{"TEXT", []string{"'a'", "'b'", "'A'", "''", "'it''s'"}, "", nil, indexable},
	{"VARCHAR(2)", []string{"'a'", "'b'", "'longer'"}, "", nil, indexable},
	{"DECIMAL(4,1)", []string{"0.5", "1", "-2.5", "999.9"}, "1000",
		[]string{"DECIMAL(9,2)", "NUMERIC"}, indexable | decimal},
	{"DECIMAL(9,2)", []string{"0.5", "1", "0.25", "1000"}, "10000000", []string{"NUMERIC"}, indexable | decimal},
	{"NUMERIC", []string{"0.5", "1", "0.125"}, "'x'", nil, indexable | decimal},
	{"BOOLEAN", []string{"true", "false"}, "'x'", nil, indexable},
	{"DATE", []string{"'2026-01-02'", "DATE '1969-12-31'", "'2026-02-28'"}, "'2026-02-30'", nil, indexable},
	{"TIME", []string{"'00:00:00'", "TIME '12:30:00'", "'23:59:59.999999'"}, "'25:00:00'", nil, indexable},
	{"INTERVAL", []string{"INTERVAL 1 DAY", "'36 hours'", "INTERVAL '-1 month'"}, "'x'", nil, 0},
	{"FLOAT", []string{"0.5", "-1.25", "3"}, "'x'", []string{"DOUBLE"}, 0},
	{"DOUBLE", []string{"0.5", "0.1", "3"}, "'x'", nil, 0},
	{"INTEGER[]", []string{"[1, 2]", "[]", "[NULL, 3]"}, "[3000000000]", []string{"BIGINT[]"}, nested},
	{"BIGINT[]", []string{"[1, 2]", "[3000000000]"}, "", nil, nested},
	{"STRUCT(p INTEGER)", []string{"{'p': 1}", "{'p': NULL}"}, "", []string{"STRUCT(p BIGINT, q TEXT)"}, nested},
	{"STRUCT(p BIGINT, q TEXT)", []string{"{'p': 1, 'q': 'a'}", "{'p': 1, 'q': NULL}"}, "", nil, nested},
	{"UUID", []string{"uuid()", "gen_random_uuid()"}, "'x'", nil, generated},
	{"TIMESTAMPTZ", []string{"now()", "current_timestamp"}, "'x'", nil, generated},
}

func typeNamed(name string) *columnType {
	return columnTypes[slices.IndexFunc(columnTypes, func(t *columnType) bool { return t.name == name })]
}

type column struct {
	mark, name string
	*columnType
	notNull   bool
	byDefault string
}

func (c column) declaration() string {
	text := c.name + " " + c.columnType.name
	if c.notNull {
		text += " NOT NULL"
	}
	if c.byDefault != "" {
		text += " DEFAULT " + c.byDefault
	}
	return text
}

// rule is a constraint or a unique index. Exactly one of its templates is set.
type rule struct {
	name          string
	unique, check string
	index         bool
}

func (r rule) declaration() string {
	if r.check != "" {
		return "CONSTRAINT " + r.name + " CHECK (" + r.check + ")"
	}
	return "CONSTRAINT " + r.name + " UNIQUE (" + r.unique + ")"
}

// table is a table or a stream.
type table struct {
	mark, name string
	stream     bool
	columns    []column
	primaryKey string // a template, as is routing
	routing    string // a stream's KEY or IDENTITY clause, which DuckDB is not given
	rules      []rule
}

func (t *table) clone() *table {
	other := *t
	other.columns, other.rules = slices.Clone(t.columns), slices.Clone(t.rules)
	return &other
}

func (t *table) keyword() string {
	if t.stream {
		return "STREAM"
	}
	return "TABLE"
}

func (t *table) spell(template string) string {
	pairs := []string{t.mark, t.name}
	for _, c := range t.columns {
		pairs = append(pairs, c.mark, c.name)
	}
	return strings.NewReplacer(pairs...).Replace(template)
}

// elements returns what goes between the parentheses of a CREATE.
func (t *table) elements() string {
	var parts []string
	for _, c := range t.columns {
		parts = append(parts, c.declaration())
	}
	if t.primaryKey != "" {
		parts = append(parts, "PRIMARY KEY ("+t.primaryKey+")")
	}
	for _, r := range t.rules {
		if !r.index {
			parts = append(parts, r.declaration())
		}
	}
	return t.spell(strings.Join(parts, ", "))
}

func (t *table) createIndex(r rule) string {
	return t.spell(fmt.Sprintf("CREATE UNIQUE INDEX %s ON %s (%s)", r.name, t.name, r.unique))
}

// uniqueKeys returns the templates of the lists of columns whose values cannot repeat.
func (t *table) uniqueKeys() (keys []string) {
	if t.primaryKey != "" {
		keys = append(keys, t.primaryKey)
	}
	for _, r := range t.rules {
		if r.unique != "" {
			keys = append(keys, r.unique)
		}
	}
	return keys
}

func (t *table) inKey(c column) bool { return strings.Contains(t.primaryKey+t.routing, c.mark) }

func (t *table) inRule(c column) bool {
	return slices.ContainsFunc(t.rules, func(r rule) bool { return strings.Contains(r.unique+r.check, c.mark) })
}

func (t *table) columnsThat(suit func(column) bool) []column {
	return slices.DeleteFunc(slices.Clone(t.columns), func(c column) bool { return !suit(c) })
}

// columnsLike returns those that have a column's type.
func (t *table) columnsLike(c column) []column {
	return t.columnsThat(func(other column) bool { return other.columnType == c.columnType })
}

func (t *table) position(c column) int {
	return slices.IndexFunc(t.columns, func(other column) bool { return other.mark == c.mark })
}

// view is a plain view in DuckDB, whichever kind it is in the store.
type view struct {
	mark, name   string
	materialized bool
	query        string // a template
}

func (v *view) keyword() string {
	if v.materialized {
		return "MATERIALIZED VIEW"
	}
	return "VIEW"
}

type model struct {
	tables []*table
	views  []*view // each after those that it reads
	marks  int
}

func (m *model) newMark() string {
	m.marks++
	return fmt.Sprintf("{%d}", m.marks)
}

func (m *model) spell(template string) string {
	for _, t := range m.tables {
		template = t.spell(template)
	}
	for _, v := range m.views {
		template = strings.ReplaceAll(template, v.mark, v.name)
	}
	return template
}

// viewsOf returns the views that read a column or a relation, at any remove.
func (m *model) viewsOf(mark string) (views []*view) {
	marks := []string{mark}
	for _, v := range m.views {
		if slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(v.query, mark) }) {
			views, marks = append(views, v), append(marks, v.mark)
		}
	}
	return views
}

// names returns those of every table and view, each after those that it reads.
func (m *model) names() (names []string) {
	for _, t := range m.tables {
		names = append(names, t.name)
	}
	for _, v := range m.views {
		names = append(names, v.name)
	}
	return names
}

// definitions returns the elements of each table and the query of each view, by name.
func (m *model) definitions() map[string]string {
	all := map[string]string{}
	for _, t := range m.tables {
		all[t.name] = t.elements()
	}
	for _, v := range m.views {
		all[v.name] = m.spell(v.query)
	}
	return all
}

func (m *model) has(name string) bool { return slices.Contains(m.names(), name) }

func marksOf(columns []column) string {
	marks := make([]string, len(columns))
	for i, c := range columns {
		marks[i] = c.mark
	}
	return strings.Join(marks, ", ")
}
