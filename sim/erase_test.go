//go:build cgo

package sim_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim"
)

// mentions counts the changes in a relation's history that have the name ann.
func mentions(ctx context.Context, db *leat.DB, relation string, with ...leat.ReadOption) (count int, _ error) {
	with = append(with, leat.FromStart(), leat.Where("name", "=", "ann"))
	for step, err := range db.Subscribe(ctx, relation, with...) {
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

// awaitErasure returns once the erasure from events is committed.
func awaitErasure(ctx context.Context, db *leat.DB) error {
	for step, err := range db.Subscribe(ctx, "events", leat.FromStart()) {
		if err != nil || step.Marker == leat.Erased {
			return err
		}
	}
	return ctx.Err()
}

func TestNoReplayOfAViewHasErasedRowsOnceItsSourceHasLostThem(t *testing.T) {
	err := sim.Explore(4, func(w *sim.World) error {
		err := w.Do(exec(`
			CREATE STREAM events (name TEXT NOT NULL, n BIGINT NOT NULL) KEY (name);
			CREATE MATERIALIZED VIEW sums AS SELECT name, sum(n) AS n FROM events GROUP BY name;
			CREATE MATERIALIZED VIEW doubled AS SELECT name, n * 2 AS n FROM sums;
			INSERT INTO events VALUES ('ann', 1), ('bob', 2);
			FROM doubled`))
		if err != nil {
			return err
		}
		var with []leat.ReadOption
		if w.Rand().IntN(2) == 0 {
			with = append(with, leat.Also("events"))
		}
		w.Go(exec("ERASE FROM events WHERE name = 'ann'"))
		return w.Do(func(ctx context.Context, db *leat.DB) error {
			if err := awaitErasure(ctx, db); err != nil {
				return err
			}
			count, err := mentions(ctx, db, "doubled", with...)
			if count > 0 {
				return fmt.Errorf("the replay has %d changes of ann", count)
			}
			return err
		})
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestNoParkedCopyOutlastsAnErasureThatACrashCutsShort(t *testing.T) {
	refuseAll := func(subscription string) sim.Program {
		return func(ctx context.Context, db *leat.DB) error {
			return leat.Work(ctx, db, subscription, 4, func(context.Context, *leat.Job[counter]) error {
				return errors.New("no")
			})
		}
	}
	err := sim.Explore(12, func(w *sim.World) error {
		err := w.Do(exec(`
			CREATE STREAM events (name TEXT NOT NULL, n BIGINT NOT NULL);
			CREATE MATERIALIZED VIEW lines AS SELECT name, n FROM events;
			CREATE SUBSCRIPTION direct ON events WITH (shared = true, max_attempts = 1);
			CREATE SUBSCRIPTION viewed ON lines WITH (shared = true, max_attempts = 1);
			INSERT INTO events SELECT 'ann', i FROM range(40) r(i);
			FROM lines`))
		if err != nil {
			return err
		}
		w.Go(refuseAll("direct"))
		w.Go(refuseAll("viewed"))
		w.Run(50 + w.Rand().IntN(100))
		w.Go(exec("ERASE FROM events WHERE name = 'ann'"))
		if err := w.Do(awaitErasure); err != nil {
			return err
		}
		w.Run(w.Rand().IntN(60))
		w.Crash()
		w.Advance(time.Second)
		return w.Do(func(ctx context.Context, db *leat.DB) error {
			left, err := totals(ctx, db, `
				SELECT 'direct' AS name, seq AS n FROM direct_parked UNION ALL SELECT 'viewed', seq FROM viewed_parked`)
			if len(left) > 0 {
				return fmt.Errorf("these changes are still parked: %v", left)
			}
			return err
		})
	})
	if err != nil {
		t.Fatal(err)
	}
}
