//go:build cgo

package readers_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

const replaceTotals = "CREATE OR REPLACE MATERIALIZED VIEW totals AS "

func TestAReplacedViewGivesItsFollowersOneCommitOfTheDifference(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := openIn(t, dir, totals+`; CREATE MATERIALIZED VIEW above AS SELECT sum(total) AS total FROM totals;
		CREATE STREAM other (customer TEXT, total DECIMAL(12,2)); INSERT INTO other VALUES ('ann', 10), ('cy', 5)`)
	f := follow(t, db, "STREAM FROM totals")
	const query = "SELECT customer, sum(total) AS total FROM other GROUP BY customer"
	exec(t, db, replaceTotals+query)
	if got := f.until(func(step messages.Commit) bool { return step.Rows.Len() > 0 }); got !=
		"delete bob 20.00; insert cy 5.00" {
		t.Errorf("the swap came as %q", got)
	}
	expect(t, db, "FROM above", "total: 15.00")
	expect(t, db, "FROM totals AT (VERSION => 2) ORDER BY ALL", "customer total: ann 10.00; bob 20.00")
	execAll(t, db, "DROP TABLE orders; INSERT INTO other VALUES ('cy', 1)")
	expect(t, db, "FROM above", "total: 16.00")

	db = reopen(t, db, dir)
	exec(t, db, "INSERT INTO other VALUES ('cy', 1)")
	equalsQuery(t, db, "totals", query)
	expect(t, db, "SELECT action FROM leat_catalog WHERE name = 'totals'", "action: create; alter")
}

func TestAReplacedViewMayHaveOtherColumns(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := openIn(t, dir, totals+"; CREATE MATERIALIZED VIEW names AS SELECT customer FROM totals")
	const followed = "SELECT customer, count(*) AS n FROM totals GROUP BY 1"
	for i, query := range []string{
		"SELECT count(*)::INT AS n, customer, sum(total) AS total FROM orders GROUP BY customer",
		"SELECT customer, count(*) AS n FROM orders GROUP BY customer",
		"SELECT customer, count(*)::TEXT AS n FROM orders GROUP BY customer",
		"SELECT customer FROM orders GROUP BY customer",
		"SELECT id % 2 AS odd, customer FROM orders",
		"SELECT customer FROM orders",
		"SELECT a.total, b.customer FROM orders a JOIN orders b ON a.id = b.id + 1",
	} {
		f := follow(t, db, "STREAM "+followed)
		exec(t, db, replaceTotals+query)
		if i%2 == 0 {
			seal(t, db)
		}
		equalsQuery(t, db, "totals", query)
		written := exec(t, db, "INSERT INTO orders VALUES (?, ?, 1), (?, 'ann', 2)", 2*i+4, fmt.Sprint("c", i), 2*i+5)
		equalsQuery(t, db, "totals", query)
		f.until(func(step messages.Commit) bool { return !step.More && step.Time.After(written.Time) })
		if err := f.agrees(t.Context(), db, followed); err != nil {
			t.Errorf("after %s: %v", query, err)
		}
		db = reopen(t, db, dir)
		exec(t, db, "UPDATE orders SET customer = customer || 'x' WHERE id = 1")
		equalsQuery(t, db, "totals", query)
		equalsQuery(t, db, "names", "SELECT customer FROM ("+query+")")
		equalsQuery(t, db, "(FROM totals WHERE customer = 'ann')", "FROM ("+query+") WHERE customer = 'ann'")
	}
}

func TestAViewThatLosesItsKeyIsMadeAnewUnlessSomethingDependsOnIt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := openIn(t, dir, totals+`; CREATE SUBSCRIPTION s ON totals;
		ALTER MATERIALIZED VIEW totals SET RETENTION INTERVAL 1 HOUR`)
	const query = "SELECT id % 2 AS odd, count(*) AS n FROM orders GROUP BY 1"
	execRefused(t, db, replaceTotals+query, messages.ErrInvalid, `the subscription "s" depends`)
	f := follow(t, db, "STREAM FROM totals")
	execAll(t, db, "DROP SUBSCRIPTION s; "+replaceTotals+query)
	if err := f.ending(); !errors.Is(err, messages.ErrDropped) {
		t.Errorf("the live query ended with %v", err)
	}
	equalsQuery(t, db, "totals", query)
	db = reopen(t, db, dir)
	exec(t, db, "DELETE FROM orders WHERE id = 1")
	equalsQuery(t, db, "totals", query)
	if d, err := db.Describe(t.Context(), "totals"); err != nil || d.Key[0] != "odd" || d.Retention != time.Hour {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestNamedAndSharedSubscriptionsCarryOnAcrossAReplacement(t *testing.T) {
	t.Parallel()
	db := open(t, totals+`; CREATE SUBSCRIPTION named ON totals WITH (start = 'first');
		CREATE SUBSCRIPTION crew ON totals WITH (shared = true, start = 'first')`)
	expect(t, db, "SELECT count(*) AS n FROM totals", "n: 2")
	exec(t, db, replaceTotals+"SELECT count(*) AS n, customer FROM orders WHERE id > 2 GROUP BY customer")
	type row struct{ Customer string }
	want := []string{"insert ann", "insert bob", "delete bob", "update ann"}
	var got []string
	for step, err := range db.Subscribe(t.Context(), "totals", leat.Named("named")) {
		if err != nil {
			t.Fatal(err)
		}
		if step.Marker == messages.CaughtUp {
			break
		}
		for i := range step.Rows.Len() {
			got = append(got, fmt.Sprintf("%s %s", step.Op(i), step.Rows.Cell(i, step.Schema.Index("customer"))))
		}
	}
	if len(got) != len(want) || !slices.Equal(got[2:], want[2:]) {
		t.Errorf("the named subscription got %q, want %q", got, want)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	got = nil
	err := leat.Work(ctx, db, "crew", 1, func(_ context.Context, job *leat.Job[row]) error {
		got = append(got, fmt.Sprintf("%s %s", job.Op, job.Row.Customer))
		if len(got) == len(want) {
			cancel()
		}
		return nil
	})
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the worker got %q and %v, want %q", got, err, want)
	}
}

func TestALargeReplacementGoesThroughFiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := openIn(t, dir, `CREATE STREAM e (n BIGINT); INSERT INTO e FROM range(2300);
		CREATE MATERIALIZED VIEW v AS SELECT n FROM e GROUP BY n`)
	for _, query := range []string{
		"SELECT repeat('x', 4000) AS pad, n FROM e GROUP BY n",
		"SELECT n::TEXT AS n, repeat('y', 4000) AS pad FROM e GROUP BY 1",
	} {
		exec(t, db, "CREATE OR REPLACE MATERIALIZED VIEW v AS "+query)
		if d, err := db.Describe(t.Context(), "v"); err != nil || d.Segments == 0 {
			t.Errorf("the view has %d segments, %v", d.Segments, err)
		}
		db = reopen(t, db, dir)
		exec(t, db, "INSERT INTO e SELECT max(n) + 1 FROM e")
		equalsQuery(t, db, "v", query)
	}
}

func TestAReplacementThatFailsLeavesTheOldView(t *testing.T) {
	t.Parallel()
	db := open(t, totals+`; CREATE MATERIALIZED VIEW above AS FROM totals; CREATE VIEW plain AS FROM above`)
	for query, phrase := range map[string]string{
		"SELECT customer, customer::INT AS total FROM orders": "convert",
		"SELECT customer, random() AS total FROM orders":      "deterministic",
		"FROM totals": "cycle",
		"FROM plain":  "cycle",
	} {
		execRefused(t, db, replaceTotals+query, messages.ErrInvalid, phrase)
	}
	execRefused(t, db, "CREATE OR REPLACE MATERIALIZED VIEW plain AS SELECT 1", messages.ErrExists, "a view")

	// The old view is kept up to date, and read, for as long as its replacement is being built.
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := db.Exec(ctx, replaceTotals+"SELECT customer, sum(i % 7) AS total "+
			"FROM orders, range(1000000000000) r(i) GROUP BY 1")
		ended <- err
	}()
	for i := range 10 {
		exec(t, db, "UPDATE orders SET total = ? WHERE id = 2", i)
		expect(t, db, "SELECT total FROM plain WHERE customer = 'bob'", fmt.Sprintf("total: %d.00", i))
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled replacement got %v", err)
	}
	expect(t, db, "FROM totals ORDER BY ALL", "customer total: ann 10.00; bob 9.00")
}

func TestAViewKeepsWhatItGainedWhileItsReplacementWasBuilt(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM e (n INT); CREATE MATERIALIZED VIEW v AS FROM e")
	const slow = "FROM e WHERE n < (SELECT sum(i % 7) FROM range(10000000) r(i))"
	ended := make(chan error, 1)
	go func() {
		_, err := db.Exec(t.Context(), "CREATE OR REPLACE MATERIALIZED VIEW v AS "+slow)
		ended <- err
	}()
	written := 0
	for len(ended) == 0 {
		written++
		exec(t, db, "INSERT INTO e VALUES (?)", written)
		expect(t, db, "SELECT count(*) AS n FROM v", fmt.Sprint("n: ", written))
	}
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
	if d, err := db.Describe(t.Context(), "v"); err != nil || d.Last != uint64(written) {
		t.Errorf("after %d inserts the view has had %d changes, %v", written, d.Last, err)
	}
}

func TestReplacingMendsAStalledViewAndAStalledTransform(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM e (word TEXT); CREATE STREAM other (word TEXT); INSERT INTO e VALUES ('1');
		CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT word::INT AS n FROM e;
		CREATE OR REPLACE TRANSFORM t INTO o AS SELECT word::INT AS n FROM e;
		INSERT INTO e VALUES ('2'); INSERT INTO e VALUES ('x'); INSERT INTO e VALUES ('4')`)
	refused(t, db, "FROM v", messages.ErrStalled, "'x'")
	refused(t, db, "FROM o", messages.ErrStalled, "'x'")

	const replace, query = "CREATE OR REPLACE TRANSFORM t INTO ", " AS SELECT -TRY_CAST(word AS INT) AS n FROM "
	execRefused(t, db, replace+"o"+query+"other", messages.ErrInvalid, `goes from "e" into "o"`)
	execRefused(t, db, replace+"p"+query+"e", messages.ErrInvalid, `goes from "e" into "o"`)
	execRefused(t, db, replace+"o AS SELECT word FROM e", messages.ErrInvalid, `"o" lacks`)
	refused(t, db, "FROM p", messages.ErrNotFound, "p")

	execAll(t, db, replace+"o"+query+"e; CREATE OR REPLACE MATERIALIZED VIEW v"+query+"e")
	expect(t, db, "FROM o", "n: 1; 2; NULL; -4")
	expect(t, db, "FROM v ORDER BY n", "n: -4; -2; -1; NULL")
	execAll(t, db, "INSERT INTO e VALUES ('5'); "+replace+"o AS SELECT 0 AS n FROM e; INSERT INTO e VALUES ('6')")
	expect(t, db, "FROM o", "n: 1; 2; NULL; -4; -5; 0")
}

func TestIfNotExistsDoesNotPlanTheQueryOfOneThatExists(t *testing.T) {
	t.Parallel()
	const script = `CREATE MATERIALIZED VIEW IF NOT EXISTS v AS SELECT n FROM e;
		CREATE TRANSFORM IF NOT EXISTS t INTO o AS SELECT n FROM e`
	db := open(t, "CREATE STREAM e (n INT);"+script+"; ALTER STREAM e RENAME COLUMN n TO m; INSERT INTO e VALUES (1)")
	execAll(t, db, script)
	expect(t, db, "FROM v, o", "n n: 1 1")
}
