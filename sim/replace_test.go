//go:build cgo

package sim_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim"
)

// replacer gives a view and a transform one query after another, each of which marks its rows with its number, k.
type replacer struct {
	sent, acknowledged int64
}

func (r *replacer) replace(ctx context.Context, db *leat.DB) error {
	r.sent++
	k := r.sent
	view := []string{
		"SELECT name, sum(n) * %d AS n, %[1]d AS k FROM events GROUP BY name",
		"SELECT %d AS k, count(*) AS extra, name, sum(n) * %[1]d AS n FROM plain GROUP BY name",
		"SELECT name, sum(n) * %d AS n, %[1]d AS k FROM (SELECT name, n FROM events) GROUP BY name",
	}[k%3]
	_, err := db.Exec(ctx, fmt.Sprintf("CREATE OR REPLACE MATERIALIZED VIEW sums AS "+view+
		"; CREATE OR REPLACE TRANSFORM t INTO marked AS SELECT _leat_seq AS seq, %[1]d AS k FROM events", k))
	if err == nil {
		r.acknowledged = k
	}
	return err
}

// check reads everything at one moment. Each figure counts something that is wrong.
func (r *replacer) check(ctx context.Context, db *leat.DB) error {
	wrong, err := totals(ctx, db, fmt.Sprintf(`
		SELECT 'groups' AS name, count(*) AS n
			FROM sums FULL JOIN (SELECT name, sum(n) AS total FROM events GROUP BY name) USING (name)
			WHERE n IS DISTINCT FROM total * k OR n IS NULL OR k < %d
		UNION ALL SELECT 'further queries', count(DISTINCT k) - 1 FROM sums
		UNION ALL SELECT 'inputs lost or repeated', count(*)
			FROM (SELECT seq, count(*) AS times FROM marked GROUP BY seq) FULL JOIN events ON seq = events._leat_seq
			WHERE times IS DISTINCT FROM 1
		UNION ALL SELECT 'outputs of an earlier query', count(*)
			FROM marked a JOIN marked b ON a.seq + 1 = b.seq WHERE b.k < a.k`, r.acknowledged))
	for name, n := range wrong {
		if n != 0 {
			return fmt.Errorf("%s: %d are wrong", name, n)
		}
	}
	return err
}

// neverGoesBack follows the view's sums, which only grow.
func neverGoesBack(ctx context.Context, db *leat.DB) error {
	highest := map[string]int64{}
	for commit, err := range leat.Watch[counter](ctx, db, "STREAM SELECT name, (n // k)::BIGINT AS n FROM sums") {
		if err != nil {
			return err
		}
		for _, change := range commit.Changes {
			if change.Op == leat.Delete || change.Row.N < highest[change.Row.Name] {
				return fmt.Errorf("after %d the view gave %v %v", highest[change.Row.Name], change.Op, change.Row)
			}
			highest[change.Row.Name] = change.Row.N
		}
	}
	return nil
}

func times(n int, program sim.Program) sim.Program {
	return func(ctx context.Context, db *leat.DB) error {
		for range n {
			if err := program(ctx, db); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestReplacingLeavesNoGapAcrossWritesAndCrashes(t *testing.T) {
	type event struct {
		Name string
		N    int64
	}
	write := func(ctx context.Context, db *leat.DB) error {
		events, err := leat.Use[event](ctx, db, "events")
		if err != nil {
			return err
		}
		_, err = events.Append(ctx, []event{{Name: "a", N: 1}, {Name: "b", N: 2}})
		return err
	}
	err := sim.Explore(3, func(w *sim.World) error {
		r := new(replacer)
		err := errors.Join(
			w.Do(exec("CREATE STREAM events (name TEXT NOT NULL, n BIGINT NOT NULL)")),
			w.Do(exec("CREATE VIEW plain AS FROM events")),
			w.Do(write), w.Do(r.replace))
		if err != nil {
			return err
		}
		for range 3 {
			w.Go(neverGoesBack)
			w.Go(times(60, write))
			w.Go(times(4, r.check))
			err = cmp.Or(err, w.Do(r.replace))
			w.Go(r.replace)
			w.Run(w.Rand().IntN(120))
			w.Crash()
			err = cmp.Or(err, w.Do(r.check))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
