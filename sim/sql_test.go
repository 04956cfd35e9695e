//go:build cgo

package sim_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/sim"
)

func exec(sql string) sim.Program {
	return func(ctx context.Context, db *leat.DB) error {
		_, err := db.Exec(ctx, sql)
		return err
	}
}

// totals returns the result of a query for names and numbers.
func totals(ctx context.Context, db *leat.DB, sql string) (map[string]int64, error) {
	rows, err := leat.Select[counter](ctx, db, sql)
	result := map[string]int64{}
	for _, row := range rows {
		result[row.Name] = row.N
	}
	return result, err
}

func TestStatementsThatCollideLoseNoUpdate(t *testing.T) {
	for _, sql := range []string{
		"UPDATE counters SET n = n + 1",
		"BEGIN; UPDATE counters SET n = n + 1; COMMIT",
	} {
		eachComputer(t, 1, func(_ *sim.World, c computer) error {
			return c.Do(count(func(ctx context.Context, db *leat.DB, _ *leat.Table[counter]) error {
				for {
					_, err := db.Exec(ctx, "INSERT OR IGNORE INTO counters VALUES ('a', 0);"+sql)
					if refusal, coded := errors.AsType[*leat.Error](err); !coded || !refusal.Rerun {
						return err
					}
				}
			}))
		})
	}
}

func TestViewsTransformsAndLiveQueriesRepeatAcrossCrashesAndSeals(t *testing.T) {
	const sums = "SELECT name, sum(n)::BIGINT AS n FROM %s GROUP BY name"
	repeats(t, 2, func(w *sim.World) error {
		err := w.Do(exec(`
			CREATE STREAM events (name TEXT, n BIGINT);
			CREATE STREAM copied (name TEXT, n BIGINT);
			CREATE MATERIALIZED VIEW sums AS SELECT name, sum(n) AS n FROM events GROUP BY name;
			CREATE TRANSFORM copier INTO copied AS SELECT name, n FROM events`))
		if err != nil {
			return err
		}
		live := map[string]int64{}
		w.NewReliableNode().Go(func(ctx context.Context, db *leat.DB) error {
			for commit, err := range leat.Watch[counter](ctx, db, "STREAM "+fmt.Sprintf(sums, "events")) {
				if err != nil {
					return err
				}
				for _, change := range commit.Changes {
					live[change.Row.Name] = change.Row.N
				}
			}
			return nil
		})
		boots := 0
		w.Boot(func() {
			boots++
			w.Go(func(ctx context.Context, db *leat.DB) error {
				for range 3 {
					_, err := db.Exec(ctx, "INSERT INTO events SELECT 'n' || i % 3, i FROM range(10) t(i)")
					if err = errors.Join(err, db.Seal(ctx, "events"), task.Sleep(ctx, time.Second)); err != nil {
						return err
					}
				}
				return nil
			})
		})
		w.CrashEvery(60)
		for boots < 4 {
			w.Advance(time.Second)
		}
		w.CrashEvery(0)
		w.Advance(time.Minute)
		return w.Do(func(ctx context.Context, db *leat.DB) error {
			for _, relation := range []string{"events", "copied", "sums"} {
				stored, err := totals(ctx, db, fmt.Sprintf(sums, relation))
				if err != nil {
					return err
				}
				if len(stored) != 3 || !maps.Equal(stored, live) {
					return fmt.Errorf("%s has %v, and the live query %v", relation, stored, live)
				}
			}
			return nil
		})
	})
}
