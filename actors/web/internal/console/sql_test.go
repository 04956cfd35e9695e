//go:build browser

package console_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

func TestStatementsReportTheirOutcome(t *testing.T) {
	p := visit(t, serve(t).url+"#sql")
	p.runSQL("CREATE TABLE t (id INTEGER PRIMARY KEY)")
	p.shows("#result .blank", "The statement is done.")
	p.runSQL("INSERT INTO t VALUES (1), (2)")
	p.shows("#result .blank", "Committed 2 changes, through number 2.")
	p.runSQL("SELECT * FROM t WHERE id > 2")
	p.shows("#result .blank", "No rows.")
	for sql, code := range map[string]string{
		"INSERT INTO t VALUES (1)": "conflict", "SELECT * FROM absent": "not_found", "SELECT FROM FROM": "invalid",
	} {
		p.runSQL(sql)
		p.shows("#sql-problem code", code)
		p.shows("#sql-state", "Failed")
	}
}

func TestAScriptRunsToItsEndAndShowsItsLastResult(t *testing.T) {
	s := serve(t)
	s.exec("CREATE TABLE t (id INTEGER PRIMARY KEY)")
	p := visit(t, s.url+"#sql")
	p.runSQL("BEGIN; INSERT INTO t VALUES (1); FROM range(200000); INSERT INTO t VALUES (2); FROM t; COMMIT")
	p.shows("#sql-state", "Done")
	p.lists(resultRows, "1", "2")
	p.holds(`document.getElementById('sql-count').textContent.startsWith('6 statements done, 2 rows')`)
	p.runSQL("BEGIN; DELETE FROM t")
	p.shows("#sql-problem code", "invalid")
	p.runSQL("BEGIN; DELETE FROM t WHERE id = 1; COMMIT")
	p.shows("#result .blank", "The script is done.")
	await(t, "the table", []string{"2"}, func() []string { return s.rows("FROM t") })

	due := time.Date(2200, 1, 2, 0, 0, 0, 0, time.UTC)
	_, err := s.db.Append(t.Context(), "t", messages.JSON([]byte(`{"id":3}`)), leat.At(due), leat.Timer("third"))
	check(t, err)
	p = visit(t, s.url+"#relation")
	p.shows("#relations .name", "leat_timers", "t")
	p.click("#relations a")
	p.shows("#relation-name", "leat_timers")
	p.click("#relation-query")
	p.click("#sql-run")
	p.lists(resultRows, "third | t | 2200-01-02T00:00:00Z | NULL")
}

func TestALiveResultEqualsThePlainOne(t *testing.T) {
	// Each live query is beside the plain one that gives its rows in the order in which they are shown.
	const (
		nullsFirst = "SELECT n FROM t ORDER BY n DESC NULLS FIRST"
		grouped    = "SELECT n, count(*) AS c, sum(id) AS ids FROM t GROUP BY n ORDER BY c DESC"
		limited    = "SELECT id, n FROM t ORDER BY n DESC, id LIMIT 4"
		joined     = "SELECT a.id, b.id AS other FROM t a JOIN t b ON a.n = b.id ORDER BY 2, 1 DESC"
	)
	for live, plain := range map[string]string{
		"SELECT * FROM t WHERE n > 0": "SELECT * FROM t WHERE n > 0 ORDER BY id",
		nullsFirst:                    nullsFirst,
		grouped:                       "SELECT n, count(*) AS c, sum(id) FROM t GROUP BY n ORDER BY c DESC, n",
		limited:                       limited,
		joined:                        joined,
	} {
		t.Run(live, func(t *testing.T) {
			s, random := serve(t), rand.New(rand.NewPCG(1, 2))
			s.exec("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER)")
			s.exec("INSERT INTO t SELECT i, nullif(i % 4, 3) FROM range(12) r(i)")
			p := visit(t, s.url+"#sql")
			p.runSQL("STREAM " + live)
			p.shows("#sql-state", "Live")
			for range 4 {
				s.exec("INSERT OR REPLACE INTO t VALUES (?, ?)", random.IntN(20), random.IntN(12))
				s.exec("UPDATE t SET n = n + 1 WHERE id % 3 = ?", random.IntN(3))
				s.exec("DELETE FROM t WHERE id = ?", random.IntN(12))
				p.lists(resultRows, s.rows(plain)...)
			}
		})
	}
}

func TestALiveResultIsSortedAsItsTypesAre(t *testing.T) {
	s := serve(t)
	p := visit(t, s.url+"#sql")
	for i, c := range []struct{ kind, values string }{
		{"BIGINT", "(9007199254740993), (10), (9007199254740992), (NULL), (-2), (9)"},
		{"DECIMAL(38,2)", "(10.00), (-0.50), (9.99), (-1.25)"},
		{"DOUBLE", "('nan'), ('inf'), (1e21), ('-inf'), (0.5)"},
		{"TEXT", "('😀'), ('ｚ'), ('a'), ('Z'), ('10'), ('9')"},
		{"BLOB", `('\xFF'), ('\x00\x01'), ('a'), ('\xD0')`},
		{"BOOLEAN", "(true), (NULL), (false)"},
		{"TIMESTAMP", "('2024-01-01 00:00:00.5'), ('infinity'), ('2024-01-01'), ('12000-01-01'), " +
			"('2024-01-01 00:00:00.25'), ('-infinity')"},
		{"TIME", "('24:00'), ('9:00:00.5'), ('9:00'), ('10:00')"},
		{"INTERVAL", "('1 year'), ('9 days'), ('1 month'), ('-1 day'), ('10 days'), ('1 day -00:00:00.5'), ('100:00')"},
		{"INTEGER[]", "([10]), ([9, NULL]), ([9, 1]), ([9]), ([])"},
		{`STRUCT("a, (b" DECIMAL(4,1), c TEXT[])`, "((10, ['a'])), ((9, ['b'])), ((9, ['a', 'z']))"},
		{"MAP(INTEGER, INTEGER)", "(MAP {10: 1}), (MAP {9: 10}), (MAP {9: 2})"},
	} {
		s.exec(fmt.Sprintf("CREATE STREAM s%d (v %s)", i, c.kind))
		sql := fmt.Sprintf("SELECT v FROM s%d ORDER BY v", i)
		p.runSQL("STREAM " + sql)
		p.shows("#result .blank", "No rows yet.")
		s.exec(fmt.Sprintf("INSERT INTO s%d VALUES %s", i, c.values))
		p.lists(resultRows, s.rows(sql)...)
	}
}

func TestALiveResultSurvivesCutsAndResets(t *testing.T) {
	for _, sql := range []string{
		"SELECT word FROM s ORDER BY word",
		"SELECT * FROM s",
		"SELECT word, count(*) FROM s GROUP BY word ORDER BY word",
	} {
		t.Run(sql, func(t *testing.T) {
			s := serve(t)
			s.exec("CREATE STREAM s (word TEXT); INSERT INTO s VALUES ('ant'), ('ant'), ('bee')")
			p := visit(t, s.url+"#sql")
			s.cutAt.Store(new("bee"))
			p.runSQL("STREAM " + sql)
			p.lists(resultRows, s.rows(sql)...)

			s.cutAt.Store(new("dog"))
			s.exec("INSERT INTO s VALUES ('cat'), ('dog')")
			p.lists(resultRows, s.rows(sql)...)
			if n := s.statements.Load(); n != 3 {
				t.Fatalf("after two cuts there were %d requests", n)
			}

			s.exec("ALTER STREAM s TRIM BEFORE 4; ALTER STREAM s ADD COLUMN n INTEGER; INSERT INTO s VALUES ('eel', 1)")
			// A live star keeps the columns that it began with, also after a reset.
			p.lists(resultRows, s.rows(strings.Replace(sql, "SELECT *", "SELECT word", 1))...)
			s.exec("DROP STREAM s")
			p.shows("#sql-problem code", "dropped")
		})
	}
}

func TestAnAnswerThatBreaksOffIsNotTakenForWhole(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM s (n INTEGER)")
	p := visit(t, s.url+"#sql")
	s.cutAt.Store(new(`"done"`))
	p.runSQL("INSERT INTO s VALUES (1), (2)")
	p.shows("#sql-problem code", "outcome_unknown")

	s.cutAt.Store(new(`{"n":2}`))
	p.runSQL("SELECT n FROM s ORDER BY n")
	p.shows("#sql-problem code", "unavailable")
	p.shows("#sql-count", "1 row, incomplete")
	if n := s.statements.Load(); n != 2 {
		t.Errorf("two statements made %d requests", n)
	}
}

func TestStoppingALiveQueryEndsItsRequest(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM s (n INTEGER); INSERT INTO s VALUES (1)")
	p := visit(t, s.url+"#sql")
	p.runSQL("STREAM SELECT * FROM s")
	p.shows("#sql-state", "Live")
	p.press(kb.Escape)
	p.shows("#sql-state", "Stopped")
	await(t, "open requests", 0, s.streaming.Load)
	p.lists(resultRows, "1")
}

func TestARowThatIsUpdatedStaysSelected(t *testing.T) {
	s := serve(t)
	s.exec("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO t VALUES (1, 10), (2, 20)")
	p := visit(t, s.url+"#sql")
	p.runSQL("STREAM SELECT * FROM t ORDER BY n")
	p.click(resultRows + " td")
	p.shows("#inspector dd", "1", "10")
	p.press(kb.Escape)
	s.exec("UPDATE t SET n = 30 WHERE id = 1")
	p.lists(resultRows, "2 | 20", "1 | 30")
	p.lists("#result-selected", "1 | 30")
	p.shows("#result .differs", "30")
}

func TestALiveResultKeepsAnOrderThatItDoesNotSelect(t *testing.T) {
	s := serve(t)
	s.exec("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO t VALUES (1, 20), (2, 10), (3, 30)")
	p := visit(t, s.url+"#sql")
	for _, sql := range []string{
		"SELECT id FROM t ORDER BY -n",
		"SELECT id % 2 AS odd, id FROM t WHERE id IN (FROM t SELECT id ORDER BY 1) ORDER BY odd, greatest(n, 0) DESC",
		"(SELECT id FROM t GROUP BY id ORDER BY max(n)) -- ORDER BY id",
	} {
		p.runSQL("STREAM " + sql)
		p.lists(resultRows, s.rows(sql)...)
		s.exec("UPDATE t SET n = 40 - n") // which changes nothing but the order
		p.lists(resultRows, s.rows(sql)...)
		p.shows("#sql-state, #sql-count", "Live", "3 rows")
	}
}
