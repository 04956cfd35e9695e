//go:build cgo

package conformance_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func runAll(r *rig.Rig, script string) {
	r.Helper()
	for statement := range strings.SplitSeq(script, ";") {
		rig.Need(r.DB.Exec(r.Ctx, statement))(r)
	}
}

// spelledRows returns the rows of a query as text, in order.
func spelledRows(r *rig.Rig, query string) []string {
	r.Helper()
	return rig.Need(leat.Select[string](r.Ctx, r.DB, "SELECT q::TEXT FROM ("+query+") q ORDER BY 1"))(r)
}

// erasedViews has views of each plan, and of other views, in an order in which they can be made.
var erasedViews = [][2]string{
	{"lines", "SELECT who, body FROM logs WHERE n > 0"},
	{"totals", "SELECT who, count(*) AS c, max(body) AS last FROM logs GROUP BY who"},
	{"overall", "SELECT min(body) AS least, count(*) AS c FROM logs"},
	{"of_totals", "SELECT max(last) AS last, sum(c) AS c FROM totals"},
	{"mails", "SELECT who, email FROM people"},
	{"joined", "SELECT email, body FROM logs JOIN people USING (who)"},
}

func TestErasedValuesAreInNoFile(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		runAll(r, `
			CREATE STREAM logs (who TEXT NOT NULL, n INTEGER NOT NULL, body TEXT) KEY (who) IDENTITY (who, n);
			CREATE INDEX by_body ON logs (body);
			CREATE TABLE people (who TEXT PRIMARY KEY, email TEXT UNIQUE);
			CREATE TABLE notes (who TEXT, note TEXT);
			CREATE STREAM visits (who TEXT NOT NULL, page TEXT) KEY (who);
			CREATE TRANSFORM copying INTO copied AS SELECT who, body || '!' AS loud FROM logs;
			CREATE TRANSFORM again INTO copied_again AS SELECT who, loud FROM copied`)
		for _, view := range erasedViews {
			runAll(r, fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS %s", view[0], view[1]))
		}
		runAll(r, `
			INSERT INTO visits VALUES ('planted-who', 'home'), ('bob', 'home');
			INSERT INTO logs VALUES ('planted-who', 1, 'planted-sealed'), ('bob', 1, 'zz kept');
			INSERT INTO people VALUES ('planted-who', 'planted-checkpointed'), ('bob', 'bob@');
			INSERT INTO notes VALUES ('planted-who', 'planted-note'), ('bob', 'kept');
			UPDATE notes SET who = 'renamed', note = 'planted-later-note' WHERE who <> 'bob'`)
		r.Seal()
		runAll(r, `ALTER STREAM visits TRIM BEFORE 3; ALTER TABLE people TRIM BEFORE 3`)
		r.Seal()
		runAll(r, `
			ALTER STREAM logs ADD COLUMN extra JSON;
			UPDATE people SET email = 'planted-updated' WHERE who <> 'bob';
			INSERT INTO logs VALUES ('planted-who', 2, 'planted-recent', '["planted-json"]'), ('bob', 2, 'z', NULL);
			SELECT * FROM logs, people, joined, of_totals;
			DELETE FROM people WHERE who <> 'bob'`)
		pending := messages.JSON([]byte(`{"who": "planted-who", "n": 3, "body": "planted-timer"}`))
		rig.Need(r.DB.Append(r.Ctx, "logs", pending, leat.At(time.Now().Add(time.Minute))))(r)
		share(r, "logs", leat.SubscriptionOptions{MaxAttempts: 1}, leat.Where("n", "=", 1))
		workers := hire[leat.Row](r, 1)
		workers.next(1, 1).refuse("planted-refusal")
		workers.next(2, 1).refuse("kept")
		workers.stop()

		planted := strings.Fields(`planted-who planted-sealed planted-checkpointed planted-note planted-later-note
			planted-updated planted-recent planted-json planted-timer planted-refusal`)
		rig.Same(r, "what files have before", inFiles(r, planted...), planted)
		counts := map[string]uint64{"logs": 2, "people": 3, "notes": 2, "visits": 1}
		for _, name := range []string{"logs", "people", "notes", "visits"} {
			receipt := rig.Need(r.DB.Exec(r.Ctx, "ERASE FROM "+name+" WHERE who = ? CASCADE", "planted-who"))(r)
			rig.Same(r, "the count of "+name, receipt.Erased, counts[name])
		}
		rig.Same(r, "what files have after", inFiles(r, append(planted, "planted")...), nil)

		check := func() {
			r.Helper()
			for _, view := range erasedViews {
				rig.Same(r, view[0], spelledRows(r, "FROM "+view[0]), spelledRows(r, view[1]))
			}
			for name, want := range map[string]int{"people": 1, "notes": 1, "mail_parked": 1, "leat_timers": 0} {
				rig.Same(r, "the number of rows of "+name, len(spelledRows(r, "FROM "+name)), want)
			}
			rig.Same(r, "the copies", spelledRows(r, "SELECT who FROM copied_again"),
				spelledRows(r, "SELECT who FROM logs"))
		}
		check()
		rig.Same(r, "the rows left", spelledRows(r, "SELECT _leat_seq AS s FROM logs"),
			[]string{"{'s': 2}", "{'s': 4}"})
		rig.Same(r, "a trimmed key's number", rig.Need(r.DB.LastSeq(r.Ctx, "visits", "bob"))(r), 2)
		r.Reopen()
		runAll(r, `INSERT INTO logs VALUES ('bob', 3, 'a', NULL)`)
		check()
	})
}

func TestATablesRowIsErasedIfItEverMatched(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		runAll(r, `
			CREATE TABLE people (id INTEGER PRIMARY KEY, email TEXT);
			INSERT INTO people VALUES (1, 'Ann@'), (2, 'bob@'), (3, NULL);
			UPDATE people SET email = 'planted-new' WHERE id = 1;
			ERASE FROM people WHERE lower(people.email) LIKE 'ann%';
			INSERT INTO people VALUES (1, 'cy@')`)
		rig.Same(r, "what files have", inFiles(r, "planted-new", "bob@"), []string{"bob@"})
		rig.Same(r, "the number of rows", len(spelledRows(r, "FROM people")), 3)
	})
}

func TestATrimmedTableLosesTheKeyOfAnErasedRow(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		runAll(r, `
			CREATE TABLE people (name TEXT PRIMARY KEY, email TEXT) KEY (name);
			INSERT INTO people VALUES ('planted-name', 'old@'), ('bob', 'bob@');
			UPDATE people SET email = 'ann@' WHERE name <> 'bob';
			ALTER TABLE people TRIM BEFORE 3`)
		r.Seal()
		runAll(r, "ERASE FROM people WHERE email = 'ann@'")
		rig.Same(r, "what files have", inFiles(r, "planted-name", "bob@"), []string{"bob@"})
	})
}

func TestAnAttributeTablesConditionSeesWholeRows(t *testing.T) {
	type reading struct {
		Who  string `leat:",entity"`
		Step int64  `leat:",axis"`
		A, B *string
	}
	rig.Local(t, func(r *rig.Rig) {
		rig.Need(r.DB.Create(r.Ctx, rig.Need(messages.DefinitionOf[reading]("readings"))(r)))(r)
		runAll(r, `
			INSERT INTO readings VALUES ('ann', 1, 'planted-a', NULL), ('bob', 1, 'kept-a', NULL);
			INSERT INTO readings VALUES ('ann', 1, NULL, 'planted-b'), ('bob', 1, NULL, 'kept-b');
			ERASE FROM readings WHERE a = 'planted-a' AND b = 'planted-b' OR a IS NULL`)
		rig.Same(r, "what files have", inFiles(r, "planted", "kept-a", "kept-b"), []string{"kept-a", "kept-b"})
	})
}

func TestEraseRefusesWhatItCannotDoWholeAndQuotesNoValue(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 2))
		runAll(r, `
			CREATE TRANSFORM copying INTO numbers AS SELECT n FROM events;
			CREATE MATERIALIZED VIEW everything AS SELECT * FROM events`)
		for _, refused := range []struct {
			sql   string
			code  error
			words string
		}{
			{"ERASE FROM events WHERE account = 'a'", leat.ErrConflict, `"numbers"`},
			{"ERASE FROM events WHERE account = 'a' CASCADE", leat.ErrInvalid, `"numbers": there is no column`},
			{"ERASE FROM ONLY events WHERE n = 1 CASCADE", leat.ErrInvalid, "not both"},
			{"ERASE FROM events", leat.ErrInvalid, "WHERE"},
			{"ERASE FROM ONLY events WHERE n = 1) OR (true", leat.ErrInvalid, ""},
			{"ERASE FROM ONLY events WHERE n = 'secret'", leat.ErrInvalid, "does not fit"},
			{`ERASE FROM ONLY events WHERE account = "secret"`, leat.ErrInvalid, "single quotes"},
			{"ERASE FROM ONLY events WHERE error('secret')", leat.ErrInvalid, "does not fit"},
			{"ERASE FROM ONLY events WHERE regexp_matches(account, '(secret')", leat.ErrInvalid, "does not fit"},
			{"ERASE 'secret' FROM events", leat.ErrInvalid, "column 7"},
			{"ERASE FROM ONLY events WHERE n = ?", leat.ErrInvalid, "parameter"},
			{"ERASE FROM ONLY events WHERE n IN (SELECT n FROM numbers)", leat.ErrInvalid, "subquery"},
			{"ERASE FROM everything WHERE n = 1", leat.ErrInvalid, "a stream or a table"},
			{"ERASE FROM nothing WHERE n = 1", leat.ErrNotFound, "nothing"},
		} {
			err := r.Refused(rig.ErrorOf(r.DB.Exec(r.Ctx, refused.sql)), refused.code, refused.words)
			if strings.Contains(err.Message, "secret") {
				t.Errorf("the error quotes a value: %s", err.Message)
			}
		}
		session := r.DB.Session()
		defer session.Close()
		rig.Need(session.Query(r.Ctx, "BEGIN"))(r)
		r.Refused(rig.ErrorOf(session.Query(r.Ctx, "ERASE FROM ONLY events WHERE n = 1")), leat.ErrUnsupported)
		rig.Same(r, "the rows", r.Scan(), rig.EventsOf("a", 1, 2))

		runAll(r, "ERASE FROM ONLY events WHERE n = 1")
		holds(r, "numbers", []int64{1, 2})
		rig.Same(r, "the number of the view's row", spelledRows(r, "SELECT _leat_seq AS s FROM everything"),
			[]string{"{'s': 2}"})
	})
}

func TestAStalledViewKeepsNothingOfErasedRows(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		runAll(r, `
			CREATE STREAM logs (who TEXT, n TEXT);
			CREATE MATERIALIZED VIEW parsed AS SELECT who, n::INTEGER AS n FROM logs;
			CREATE MATERIALIZED VIEW names AS SELECT who, count(*) AS c FROM parsed GROUP BY who;
			INSERT INTO logs VALUES ('planted-who', '1'), ('bob', '2');
			FROM names;
			INSERT INTO logs VALUES ('planted-who', 'planted-bad')`)
		r.Refused(rig.ErrorOf(r.DB.Exec(r.Ctx, "FROM names")), leat.ErrStalled, "planted-bad")
		runAll(r, "ERASE FROM logs WHERE who = 'planted-who'")
		rig.Same(r, "what files have", inFiles(r, "planted"), nil)
		r.Refused(rig.ErrorOf(r.DB.Exec(r.Ctx, "FROM names")), leat.ErrStalled, "erased")
		runAll(r, "ALTER MATERIALIZED VIEW parsed RESUME")
		rig.Same(r, "the rows", spelledRows(r, "FROM names"), []string{"{'who': bob, 'c': 1}"})
	})
}

func TestAnErasureLeavesAViewThatHasOutlivedItsRowsOnlyIfToldTo(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 2))
		r.Write(rig.EventsOf("b", 1, 2))
		runAll(r, `
			CREATE MATERIALIZED VIEW total WITH (keep_trimmed = true) AS SELECT count(*) AS c FROM events;
			ERASE FROM events WHERE account = 'b' AND n = 2;
			ALTER STREAM events TRIM BEFORE 3`)
		r.Refused(rig.ErrorOf(r.DB.Erase(r.Ctx, "events", leat.Key("b"), leat.Cascade())), leat.ErrConflict, "total")
		rig.Need(r.DB.Erase(r.Ctx, "events", leat.Key("b"), leat.Only()))(r)
		r.Write(rig.EventsOf("c", 1, 1))
		holds(r, "total", []int64{4})
	})
}

func TestALiveQueryLosesErasedRows(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		r.Write(append(rig.EventsOf("a", 1, 2), rig.EventsOf("b", 1, 1)...))
		live := rig.NewFollower(r, leat.Watch[int64](r.Ctx, r.DB, "STREAM SELECT count(*) FROM events"))
		rig.Same(r, "the count before", rig.RowsIn(live.Replay()), []int64{3})
		runAll(r, "ERASE FROM events WHERE account = 'a'")
		steps := live.Until(func(step leat.Commit[int64]) bool { return len(step.Changes) > 0 })
		rig.Same(r, "the count after", rig.RowsIn(steps), []int64{1})
	})
}

func TestNoAcknowledgedRowEscapesWhileWritersCarryOn(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		runAll(r, `
			CREATE TRANSFORM copying INTO copied AS SELECT account, n FROM events;
			CREATE MATERIALIZED VIEW totals AS SELECT account, count(*) AS c FROM events GROUP BY account`)
		const commits = 60
		acknowledged, ended := make(chan int64, commits), make(chan error, 1)
		go func() {
			defer close(acknowledged)
			var err error
			for n := 1; n <= commits && err == nil; n++ {
				err = r.TryWrite(append(rig.EventsOf("a", n, 1), rig.EventsOf("b", n, 1)...))
				acknowledged <- int64(n)
			}
			ended <- err
		}()
		for n := range acknowledged {
			if n%20 == 5 {
				runAll(r, "ERASE FROM events WHERE account = 'a' CASCADE")
				left := fmt.Sprintf("SELECT n FROM (SELECT account, n FROM events UNION ALL FROM copied) "+
					"WHERE account = 'a' AND n <= %d", n)
				rig.Same(r, "the rows that escaped", spelledRows(r, left), nil)
			}
		}
		r.OK(<-ended)
		rig.Same(r, "the others' copies", len(spelledRows(r, "FROM copied WHERE account = 'b'")), commits)
		rig.Same(r, "the view", spelledRows(r, "FROM totals"),
			spelledRows(r, "SELECT account, count(*) AS c FROM events GROUP BY account"))
	})
}
