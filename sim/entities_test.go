package sim_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/sim"
)

var tallies = entity.Behavior[int64, int64, event]{
	Stream: "tallies",
	Events: map[string]event{"added": {}},
	Decide: func(_, n int64) ([]event, error) { return []event{{n}}, nil },
	Apply:  func(total int64, e event) int64 { return total + e.N },
}

func TestEntitiesOnTwoComputersCarryOutEachCommandOnce(t *testing.T) {
	addUp := func(ctx context.Context, db *leat.DB) error {
		entities, err := entity.Start(ctx, db, tallies)
		if err != nil {
			return err
		}
		defer entities.Stop()
		for n := range int64(10) {
			if _, err := entities.Do(ctx, "a", n, entity.Once(fmt.Sprint(n))); err != nil {
				return err
			}
		}
		if total, err := entities.Read(ctx, "a"); err != nil || total != 45 {
			return errors.Join(fmt.Errorf("the total is %d", total), err)
		}
		return nil
	}
	repeats(t, 3, func(w *sim.World) error {
		var local *sim.Task
		w.CrashEvery(300)
		w.Boot(func() { local = w.Go(addUp) })
		w.NewReliableNode().Go(func(ctx context.Context, db *leat.DB) error {
			for { // a crash may cut short the read with which an entity starts
				if err := addUp(ctx, db); !errors.Is(err, leat.ErrUnavailable) {
					return err
				}
			}
		}).Wait()
		w.CrashEvery(0)
		if !local.Wait() {
			return errors.New("the program beside the store did not return")
		}
		return nil
	})
}
