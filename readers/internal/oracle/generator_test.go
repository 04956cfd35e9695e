//go:build cgo

package oracle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// step is one statement.
type step struct {
	sql  string
	bare string // what DuckDB runs in its place, if that differs
	// bareWrites, if set, are what DuckDB runs in place of a write, all or nothing.
	bareWrites []string
	// rebuild is a script with which DuckDB makes an alteration that it cannot make in place.
	rebuild string
	// refusedFor is set if the store must refuse it, whatever DuckDB would do.
	refusedFor *difference
	givesRows  bool
	// proposal is a script that DuckDB refuses if a row that might meet a conflict is not valid by itself.
	proposal string
	writes   *table
	// apply changes the model, once a statement that defines something has succeeded.
	apply func()
}

// generator makes steps that suit a model, most of which can succeed.
type generator struct {
	model
	random        *rand.Rand
	inTransaction bool
}

var (
	relationNames = []string{"t", "u", "v", "w", "x", "y", "z", `"Order ""Lines"""`, `"select"`}
	columnNames   = []string{"a", "b", "c", "d", "e", "f", "g", "h", `"It's"`, `"from"`}
)

func pick[T any](g *generator, from []T) T { return from[g.random.IntN(len(from))] }

// some returns between one and most of a list's elements, in any order.
func some[T any](g *generator, from []T, most int) []T {
	shuffled := slices.Clone(from)
	g.random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	return shuffled[:min(len(shuffled), 1+g.random.IntN(most))]
}

func (g *generator) oneIn(n int) bool { return g.random.IntN(n) == 0 }

// sometimes returns the text one time in n, and otherwise nothing.
func (g *generator) sometimes(n int, text string) string {
	if g.oneIn(n) {
		return text
	}
	return ""
}

// next returns a step and its kind.
func (g *generator) next() (string, *step) {
	if len(g.tables) == 0 {
		k := pick(g, kinds[:2]) // a table or a stream
		return k.name, k.make(g)
	}
	total := 0
	for _, k := range kinds {
		total += k.weight
	}
	for {
		n := g.random.IntN(total)
		i := slices.IndexFunc(kinds, func(k kind) bool {
			n -= k.weight
			return n < 0
		})
		if s := kinds[i].make(g); s != nil {
			return kinds[i].name, s
		}
	}
}

func (g *generator) table() *table { return pick(g, g.tables) }

// value returns something to write to a column, which may be refused.
func (g *generator) value(c column) string {
	switch {
	case g.oneIn(60) && c.beyond != "":
		return c.beyond
	case g.oneIn(40), g.oneIn(6) && !c.notNull:
		return "NULL"
	}
	return pick(g, c.values)
}

func (g *generator) valueOrDefault(c column) string {
	if g.oneIn(12) || g.oneIn(3) && c.byDefault != "" {
		return "DEFAULT"
	}
	return g.value(c)
}

func isOrdered(c column) bool { return !c.is(nested | generated) }

// condition returns the template of a test of a table's rows.
func (g *generator) condition(t *table) string {
	c := pick(g, t.columns)
	switch {
	case g.oneIn(6):
		return "(" + g.condition(t) + pick(g, []string{" AND ", " OR "}) + g.condition(t) + ")"
	case !isOrdered(c) || g.oneIn(8):
		return c.mark + pick(g, []string{" IS NULL", " IS NOT NULL"})
	case g.oneIn(6): //nolint:gocritic // each call draws again
		return fmt.Sprintf("%s IN (%s)", c.mark, strings.Join(some(g, c.values, 3), ", "))
	}
	return c.mark + pick(g, []string{" = ", " = ", " <> ", " < ", " >= "}) + pick(g, c.values)
}

// where returns the template of a WHERE clause, or nothing. A few name a column that there is not.
func (g *generator) where(t *table) string {
	switch {
	case g.oneIn(25):
		return " WHERE " + pick(g, columnNames) + " IS NULL"
	case g.oneIn(5):
		return ""
	}
	return " WHERE " + g.condition(t)
}

func (g *generator) query() *step {
	t := g.table()
	sql := "SELECT " + marksOf(some(g, t.columns, 3)) + " FROM " + t.name + g.where(t)
	if g.oneIn(10) {
		sql = "SELECT count(*) AS n FROM " + pick(g, relationNames)
	}
	return &step{sql: t.spell(sql), givesRows: true}
}
