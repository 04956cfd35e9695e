//go:build cgo

package readers_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

var (
	liveSeeds = flag.Int("live-seeds", 6, "how many seeds the property test of live queries tries")
	liveFirst = flag.Int("live-first", 0, "the first of those seeds")
)

// domain is a type and some awkward values of it, spelled as SQL casts them from text.
type domain struct {
	sqlType string
	values  []string
}

// The floats sum to the same in any order, since the large ones swallow all the others.
var numberDomains = []domain{
	{"INTEGER", []string{"0", "1", "-1", "7", "2147483647", "-2147483648"}},
	{
		"BIGINT",
		[]string{"0", "1", "-3", "9007199254740993", "9007199254740992", "9223372036854775807", "-9223372036854775808"},
	},
	{"UBIGINT", []string{"0", "1", "7", "18446744073709551615", "9223372036854775808"}},
	{"DOUBLE", []string{"0", "-0", "0.5", "-2.25", "7", "1", "NaN", "Infinity", "-Infinity", "1.0715086071862673e301"}},
	{"DOUBLE", []string{"0", "-0", "0.5", "-2.25", "7", "1", "1.0715086071862673e301"}},
	{"FLOAT", []string{"0", "-0", "0.5", "-2.25", "7", "NaN", "1.2676506e30"}},
	{"DECIMAL(4,1)", []string{"0", "0.1", "-0.7", "7", "999.9"}},
	{"DECIMAL(12,2)", []string{"0", "0.01", "-0.5", "7", "1", "9999999999.99"}},
	{
		"DECIMAL(38,4)",
		[]string{
			"0", "0.0001", "-0.5", "7", "99999999999999999999999999999999.9999", "-1234567890123456789012345.6789",
		},
	},
}

var otherDomains = []domain{
	{"TEXT", []string{"", "a", "A", "7", "007", "é", "it's"}},
	{"BOOLEAN", []string{"true", "false"}},
	{"DATE", []string{"1969-12-31", "2024-02-29", "2024-03-01"}},
	{"TIMESTAMPTZ", []string{"1969-12-31T23:59:59.999999Z", "2024-02-29T00:00:00Z", "2024-02-29T00:00:00.000001Z"}},
	{
		"UUID",
		[]string{
			"00000000-0000-0000-0000-000000000001", "80000000-0000-0000-0000-000000000000",
			"7fffffff-ffff-ffff-ffff-ffffffffffff",
		},
	},
	{"INTEGER[]", []string{"[]", "[1]", "[1,null]", "[1,2]"}},
}

// world makes one seed's schema, writes and queries. The relation r has the columns id and n,
// which are never NULL, the numbers x and y, and g and v, of any type.
type world struct {
	*rand.Rand
	kind    messages.RelationKind
	domains map[string]domain
}

var drawn = []string{"g", "v", "x", "y"}

func pick[T any](w world, from ...T) T { return from[w.IntN(len(from))] }

func newWorld(seed int) world {
	kinds := []messages.RelationKind{messages.Table, messages.Stream, messages.AttributeTable}
	w := world{Rand: rand.New(rand.NewPCG(uint64(seed), 5)), kind: kinds[seed%len(kinds)]}
	all := slices.Concat(numberDomains, otherDomains)
	w.domains = map[string]domain{
		"g": pick(w, all...), "v": pick(w, all...), "x": pick(w, numberDomains...), "y": pick(w, numberDomains...),
	}
	return w
}

func (w world) definition(t *testing.T) leat.Definition {
	d := leat.Definition{Name: "r", Kind: w.kind}
	w.domains["id"], w.domains["n"] = domain{
		"BIGINT", []string{"0", "1", "2", "3"},
	}, domain{"INTEGER", []string{"0", "1", "2"}}
	for _, name := range append([]string{"id", "n"}, drawn...) {
		columnType, err := messages.ParseType(w.domains[name].sqlType)
		if err != nil {
			t.Fatal(err)
		}
		d.Columns = append(d.Columns, messages.Column{Name: name, Type: columnType})
	}
	switch w.kind {
	case messages.Table:
		d.PrimaryKey = []string{"id", "n"}
	case messages.AttributeTable:
		d.Key, d.Axis = []string{"id"}, "n"
	}
	return d
}

type write struct {
	rows    []leat.Row
	options []leat.WriteOption
}

func (w world) write() (made write) {
	deletes := w.kind == messages.Table && w.IntN(3) == 0
	if deletes {
		made.options = append(made.options, leat.As(messages.DeleteRows))
	} else if w.kind == messages.Table {
		made.options = append(made.options, leat.As(messages.UpsertRows))
	}
	for range pick(w, 1, 1, 3, 8) {
		row := leat.Row{"id": w.IntN(4), "n": w.IntN(3)}
		for _, name := range drawn {
			if !deletes && (w.IntN(4) > 0 || (name == "y" && len(row) == 2)) {
				row[name] = messages.Literal(pick(w, w.domains[name].values...))
			}
		}
		made.rows = append(made.rows, row)
	}
	return made
}

// literal spells a value to compare a column with: typed, as a string, or bare.
func (w world) literal(column string) string {
	d := w.domains[column]
	value := pick(w, d.values...)
	quoted := "'" + strings.ReplaceAll(value, "'", "''") + "'"
	number := slices.ContainsFunc(numberDomains, func(n domain) bool { return n.sqlType == d.sqlType })
	roll := w.IntN(12)
	switch {
	case roll == 0:
		return "NULL"
	case roll < 3 && number:
		return pick(w, "1", "0.5", "-1", "7.0", "0.1", "1e0")
	case roll < 8 && number && !strings.ContainsAny(value, "NI"):
		return value
	case roll%2 == 0:
		return quoted
	}
	return quoted + "::" + d.sqlType
}

func (w world) condition(depth int) string {
	column, operator := pick(w, "id", "n", "g", "v", "x", "y"), pick(w, "=", "=", "<>", "<", "<=", ">", ">=")
	if depth > 0 {
		return fmt.Sprintf("%s(%s %s %s)",
			pick(w, "", "", "NOT "), w.condition(w.IntN(depth)), pick(w, "AND", "OR"), w.condition(w.IntN(depth)))
	}
	not := pick(w, "", "NOT ")
	return pick(w,
		fmt.Sprint(column, " ", operator, " ", w.literal(column)),
		fmt.Sprint(w.literal(column), " ", operator, " r.", column),
		fmt.Sprint(column, " ", not, "IN (", w.literal(column), ", ", w.literal(column), ")"),
		fmt.Sprint(column, " ", not, "BETWEEN ", w.literal(column), " AND ", w.literal(column)),
		fmt.Sprint(column, " IS ", not, "NULL"),
		fmt.Sprint(column, " IS ", not, "DISTINCT FROM ", w.literal(column)),
		pick(w, "x "+operator+" y", "(id + n) % 2 = 0", "length(v::TEXT) > 1"),
	)
}

func (w world) where() string {
	return pick(w, "", " WHERE "+w.condition(0), " WHERE "+w.condition(1), " WHERE "+w.condition(2))
}

func (w world) aggregate() string {
	number, column := pick(w, "x", "y", "id + n"), pick(w, drawn...)
	return pick(w,
		"count(*)", "count("+column+")", "sum("+number+")", "avg("+number+")", "min("+column+")", "max("+column+")",
		"sum("+number+") FILTER (WHERE "+w.condition(0)+")",
		"count(*) * 2 + count(v)", "coalesce(max(x), min(x)) IS NULL",
	)
}

// query returns a query for a plan, with @ after each reference to the relation.
func (w world) query(plan string) string {
	switch plan {
	case "routed":
		return "SELECT " + pick(w, "*", "id, n, x",
			"v", "g AS a, y, y", "* EXCLUDE (x)", "n + 1 AS next, v, [x] AS xs", "r") + " FROM r@" + w.where()
	case "incremental":
		keys := pick(w,
			[2]string{}, [2]string{"g, ", "g"}, [2]string{"g, v, ", "ALL"}, [2]string{"id % 2, x, ", "1, 2"},
			[2]string{"", "r.n"}, [2]string{"v IS NULL AS absent, ", "absent"}, [2]string{"n + 1, ", "n"})
		if keys[1] != "" {
			keys[1] = " GROUP BY " + keys[1]
		}
		having := pick(w, "", "", " HAVING count(*) > 1",
			" HAVING a IS NOT NULL", " HAVING min(x) < max(x) OR sum(id) % 2 = 0")
		return fmt.Sprintf("SELECT %s%s AS a, %s, %s FROM r@%s%s%s",
			keys[0], w.aggregate(), w.aggregate(), w.aggregate(), w.where(), keys[1], having)
	}
	return pick(w,
		"SELECT DISTINCT g, n FROM r@"+w.where(),
		"SELECT id, n, x FROM r@"+w.where()+" ORDER BY x DESC, id, n LIMIT 3",
		"SELECT g, count(DISTINCT v), "+w.aggregate()+" FROM r@"+w.where()+" GROUP BY g",
		"SELECT id, n, rank() OVER (PARTITION BY g ORDER BY x) FROM r@"+w.where(),
		"SELECT r.id, b.x FROM (FROM r@"+w.where()+") r JOIN (FROM r@) b ON r.n = b.id",
		"SELECT id, y FROM r@ WHERE y = (SELECT max(y) FROM r@)",
	)
}

func TestALiveQueryFoldsToItsPlainSelectAtEveryCommit(t *testing.T) {
	t.Parallel()
	for seed := *liveFirst; seed < *liveFirst+*liveSeeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			checkWorld(t, newWorld(seed))
		})
	}
}

func checkWorld(t *testing.T, w world) {
	db := open(t, "SELECT 1")
	if _, err := db.Create(t.Context(), w.definition(t)); err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	var commits []time.Time
	commit := func(made write) {
		receipt, err := db.Append(t.Context(), "r", messages.Structs(made.rows), made.options...)
		mu.Lock()
		if err != nil {
			t.Error(err)
		} else if receipt.Last > 0 {
			commits = append(commits, receipt.Time)
		}
		mu.Unlock()
	}
	for range w.IntN(6) {
		commit(w.write())
	}
	if w.IntN(2) == 0 {
		seal(t, db)
	}

	// Each query starts while a commit races with it, and sees those that race with the later ones.
	var writers sync.WaitGroup
	followers := map[string]*follower{}
	for _, plan := range slices.Repeat([]string{"incremental", "routed", "incremental", "recomputed", "routed"}, 2) {
		query, made := w.query(plan), w.write()
		sql := "STREAM " + strings.ReplaceAll(query, "@", "")
		if _, err := answer(t, db, sql[len("STREAM "):]); err != nil {
			continue // DuckDB cannot compare the types that were drawn
		}
		if got := planOf(t, db, sql); got != plan {
			t.Errorf("%s is %s, and not %s", sql, got, plan)
		}
		writers.Go(func() { commit(made) })
		followers[query] = start(t, db, sql)
		followers[query].step()
	}
	writers.Wait()
	slices.SortFunc(commits, time.Time.Compare)
	for query, f := range followers {
		if err := checkFollower(t, db, query, f, commits); err != nil {
			t.Errorf("%s %v\n%s\n%v", w.kind, w.domains, query, err)
		}
	}
}

// checkFollower compares at each cursor and, unless the plan may leave commits out, at each
// commit of which the query said nothing.
func checkFollower(t *testing.T, db *leat.DB, query string, f *follower, commits []time.Time) error {
	exhaustive := planOf(t, db, "STREAM "+strings.ReplaceAll(query, "@", "")) != "recomputed"
	agrees := func(at time.Time) error {
		clause := " AT (TIMESTAMP => '" + at.Format(time.RFC3339Nano) + "'::TIMESTAMPTZ)"
		return f.agrees(t.Context(), db, strings.ReplaceAll(query, "@", clause))
	}
	for reached := (time.Time{}); reached.Before(commits[len(commits)-1]); {
		step, err, _ := f.next()
		if err != nil {
			_, plain := answer(t, db, strings.ReplaceAll(query, "@", ""))
			if errors.Is(plain, messages.ErrInvalid) && errors.Is(err, messages.ErrInvalid) {
				return nil // a later row fails a cast in both
			}
			return err
		}
		for _, silent := range commits {
			if exhaustive && !reached.IsZero() && silent.After(reached) && silent.Before(step.Time) {
				if err := agrees(silent); err != nil {
					return fmt.Errorf("at a commit that changed nothing: %w", err)
				}
			}
		}
		if err := f.apply(step); err != nil {
			return err
		}
		if step.Cursor != "" {
			if err := agrees(step.Time); err != nil {
				return err
			}
			reached = step.Time
		}
	}
	return nil
}
