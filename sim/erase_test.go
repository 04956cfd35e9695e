//go:build cgo

package sim_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim"
)

// mentions counts the changes in a relation's history that have the name ann.
func mentions(ctx context.Context, db *leat.DB, relation string) (count int, _ error) {
	for step, err := range db.Subscribe(ctx, relation, leat.FromStart(), leat.Where("name", "=", "ann")) {
		if err != nil || step.Marker == messages.CaughtUp {
			return count, err
		}
		count += step.Rows.Len()
	}
	return count, ctx.Err()
}

// erasedWholeOrNot checks that ann is in every relation's history or in none, and that the views are right.
func erasedWholeOrNot(erased *bool) sim.Program {
	return func(ctx context.Context, db *leat.DB) error {
		for i, relation := range []string{"events", "copied", "sums", "doubled"} {
			count, err := mentions(ctx, db, relation)
			if err != nil {
				return err
			}
			if i == 0 {
				*erased = count == 0
			}
			if *erased != (count == 0) {
				return fmt.Errorf("%s has %d changes of ann, though erased is %v", relation, count, *erased)
			}
		}
		wrong, err := totals(ctx, db, `SELECT name, 1 AS n
			FROM doubled FULL JOIN (SELECT name, sum(n) * 2 AS want FROM events GROUP BY name) USING (name)
			WHERE doubled.n IS DISTINCT FROM want`)
		if len(wrong) > 0 {
			return fmt.Errorf("the view is wrong for %v", wrong)
		}
		return err
	}
}

func TestAnErasureReachesEveryViewAndTargetOrNoneAcrossACrash(t *testing.T) {
	outcomes := map[bool]int{}
	err := sim.Explore(8, func(w *sim.World) error {
		var erased bool
		err := w.Do(exec(`
			CREATE STREAM events (name TEXT NOT NULL, n BIGINT NOT NULL) KEY (name);
			CREATE TRANSFORM copying INTO copied AS SELECT name, n FROM events;
			CREATE MATERIALIZED VIEW sums AS SELECT name, sum(n) AS n FROM events GROUP BY name;
			CREATE MATERIALIZED VIEW doubled AS SELECT name, n * 2 AS n FROM sums;
			INSERT INTO events VALUES ('ann', 1), ('bob', 2);
			FROM doubled;
			INSERT INTO events VALUES ('ann', 3), ('bob', 4)`))
		if err != nil {
			return err
		}
		erase := exec("ERASE FROM events WHERE name = 'ann' CASCADE")
		w.Go(erase)
		w.Run(w.Rand().IntN(200))
		w.Crash()
		if err := w.Do(erasedWholeOrNot(&erased)); err != nil {
			return err
		}
		outcomes[erased]++
		if err := w.Do(erase); err != nil {
			return err
		}
		if err := w.Do(erasedWholeOrNot(&erased)); err != nil || erased {
			return err
		}
		return errors.New("ann is still there")
	})
	if err != nil || len(outcomes) < 2 {
		t.Fatalf("got the error %v, and the outcomes %v, of which there should be both", err, outcomes)
	}
}
