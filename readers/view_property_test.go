//go:build cgo

package readers_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
)

// sources have the same columns, whatever their kind.
var sources = map[string]string{
	"stream":          "CREATE STREAM r (k TEXT, id INT, g TEXT, x DOUBLE, n BIGINT) KEY (k)",
	"table":           "CREATE TABLE r (k TEXT, id INT, g TEXT, x DOUBLE, n BIGINT, PRIMARY KEY (k, id)) KEY (k)",
	"attribute table": "CREATE ATTRIBUTE TABLE r (k TEXT, id INT, g TEXT, x DOUBLE, n BIGINT) ENTITY (k) AXIS (id)",
}

func sourceWrite(r *rand.Rand, kind string) string {
	one := func(of ...string) string { return of[r.IntN(len(of))] }
	row := func() string {
		return fmt.Sprintf("('k%d', %d, %s, %s, %s)", r.IntN(3), r.IntN(5), one("NULL", "'a'", "'b'"),
			one("NULL", "'nan'", "'-0.0'", "0", "1.5"), one("NULL", "1", "1", "-3", "9223372036854775807"))
	}
	values := " INTO r (k, id, g, x, n) VALUES " + row() + ", " + row() + ", " + row()
	if kind != "table" {
		return "INSERT" + values
	}
	return one("INSERT OR REPLACE"+values, "INSERT OR REPLACE"+values,
		fmt.Sprint("DELETE FROM r WHERE id = ", r.IntN(5)),
		fmt.Sprint("UPDATE r SET g = 'b', n = 1 WHERE id > ", r.IntN(5)))
}

// views are named v0, v1 and so on.
var views = []struct{ plan, query string }{
	{"routed", "SELECT g, n FROM r WHERE n < 5"},
	{"routed", "SELECT k, id, x * 2 AS twice FROM r WHERE g = 'a'"},
	{"incremental", "SELECT g, count(*) AS c, sum(n) AS total, min(n) AS low FROM r GROUP BY g"},
	{"incremental", "SELECT x, k, count(n) AS c FROM r GROUP BY ALL HAVING count(*) > 1"},
	{"incremental", "SELECT count(*) AS c FROM r GROUP BY k"},
	{"incremental", "SELECT count(*) AS c, max(x) AS high FROM r"},
	{"recomputed", "SELECT DISTINCT g, x FROM r"},
	{"recomputed", "SELECT r.g, c FROM r JOIN v2 ON r.g = v2.g"},
	{"incremental", "SELECT n, count(*) AS c FROM v0 GROUP BY n"},
	{"routed", "SELECT g, total FROM v2 WHERE total > 0"},
	{"routed", "SELECT *, id * 2 AS twice FROM r WHERE twice > 2"},
	{"incremental", "SELECT id % 2 AS c, count(*) AS total FROM r GROUP BY c"},
	{"recomputed", "SELECT r.*, total FROM r NATURAL JOIN v2"},
}

// tiedViews are named t0, t1 and so on. Each has a query without ties that gives the same rows, where
// place is a row's place in the order of r.
var tiedViews = []struct{ query, untied string }{
	{
		"SELECT g, arg_max(n, id) AS a, arg_max(k, id) AS b, list(x ORDER BY id) AS c " +
			"FROM r WHERE n IS NOT NULL GROUP BY g",
		"SELECT g, arg_max(n, (id, place)), arg_max(k, (id, place)), " +
			"list(x ORDER BY id, place) FROM placed WHERE n IS NOT NULL GROUP BY g",
	},
	{
		"SELECT k, n FROM (FROM r) ORDER BY g DESC LIMIT 3",
		"SELECT k, n FROM placed ORDER BY g DESC, place DESC LIMIT 3",
	},
	{"SELECT id, lag(n) OVER (ORDER BY g) AS a FROM r", "SELECT id, lag(n) OVER (ORDER BY g, place) FROM placed"},
	{
		"SELECT i, k, n FROM range(5) l(i) ASOF JOIN r ON i >= id",
		"SELECT DISTINCT ON (i) i, k, n FROM range(5) l(i) JOIN placed ON i >= id ORDER BY i, id DESC, place DESC",
	},
}

// migrator adds and drops columns of r that have the names of the views' aliases and of other relations' columns.
type migrator struct {
	kind  string
	added map[string]bool
}

func (m migrator) next(r *rand.Rand) string {
	names := []string{"twice", "c", "total", "i", "r"}
	name := names[r.IntN(len(names))]
	m.added[name] = !m.added[name]
	if m.added[name] {
		return fmt.Sprintf("ALTER %s r ADD %s INT", m.kind, name)
	}
	return fmt.Sprintf("ALTER %s r DROP %s", m.kind, name)
}

func TestAViewEqualsItsQueryWhileWritersRun(t *testing.T) {
	t.Parallel()
	for kind, create := range sources {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 9))
			db := openIn(t, dir, create+";"+sourceWrite(random, kind)+";"+sourceWrite(random, kind))
			for i, v := range views {
				exec(t, db, fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS %s", i, v.query))
				if plan := planOf(t, db, "STREAM "+v.query); plan != v.plan {
					t.Errorf("%s is %s, not %s", v.query, plan, v.plan)
				}
			}
			for i, v := range tiedViews {
				exec(t, db, fmt.Sprintf("CREATE MATERIALIZED VIEW t%d AS %s", i, v.query))
			}
			place := "(k, id)"
			if kind == "stream" {
				place = "_leat_seq"
			}
			asMade := "WITH placed AS (SELECT k, id, g, x, n, " + place + " AS place FROM r), " +
				"r AS (SELECT * EXCLUDE (place) FROM placed) "
			check := func() {
				for i, v := range views {
					equalsQuery(t, db, fmt.Sprint("v", i), asMade+v.query)
				}
				for i, v := range tiedViews {
					equalsQuery(t, db, fmt.Sprint("t", i), asMade+v.untied)
				}
			}
			migrations := migrator{kind: kind, added: map[string]bool{}}
			for round := range 3 {
				var writers sync.WaitGroup
				for w := range 3 {
					writers.Go(func() {
						r := rand.New(rand.NewPCG(uint64(round), uint64(w)))
						for range 8 {
							if _, err := db.Exec(t.Context(), sourceWrite(r, kind)); err != nil {
								t.Error(err)
							}
						}
					})
				}
				for range 3 {
					exec(t, db, migrations.next(random))
					if random.IntN(2) == 0 {
						seal(t, db, "r")
					}
				}
				check()
				writers.Wait()
				switch round {
				case 0:
					seal(t, db)
					db = reopen(t, db, dir)
				case 1:
					exec(t, db, fmt.Sprintf("ALTER %s r TRIM BEFORE 40", kind))
				}
			}
			check()
		})
	}
}
