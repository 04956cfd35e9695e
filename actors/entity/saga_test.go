package entity_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/sim"
)

const guests = 4

// book has each guest hold a seat, and confirm it at about the time that the hold ends. It is run again after each
// crash, and notes the confirmations that were answered.
func book(w *sim.World, confirmed *[guests]bool) sim.Program {
	return func(ctx context.Context, db *leat.DB) error {
		if _, err := leat.DeclareTable[Seat](ctx, db, "seats"); err != nil {
			return err
		}
		desk, err := entity.Start(ctx, db, bookings)
		if err != nil {
			return err
		}
		task.All(ctx, guests, func(i int) {
			key := fmt.Sprint(i)
			must(desk.Do(ctx, key, Hold{For: time.Minute}, entity.Once("hold")))
			_ = task.Sleep(ctx, time.Minute+time.Duration(w.Rand().IntN(4000)-3000)*time.Microsecond)
			_, refusal := desk.Do(ctx, key, Confirm{})
			confirmed[i] = confirmed[i] || refusal == nil
		})
		return nil
	}
}

func TestASagaEndsOneWayOrTheOtherThroughCrashes(t *testing.T) {
	t.Parallel()
	outcomes := map[string]int{}
	err := sim.Explore(max(*seeds/5, 10), func(w *sim.World) error {
		var confirmed [guests]bool
		w.Boot(func() { w.Go(book(w, &confirmed)) })
		for range w.Rand().IntN(4) {
			w.Run(w.Rand().IntN(400))
			w.Advance(time.Duration(w.Rand().IntN(2)) * time.Minute)
			w.CrashInNextCommit()
		}
		w.Advance(10 * time.Minute)
		w.Crash()
		w.Advance(10 * time.Minute)

		seats, states := simRows[Seat](w, "seats"), simRows[stateRow](w, "bookings_state")
		for _, row := range states {
			state, seated := string(row.State), slices.Contains(seats, Seat{row.Entity})
			kept := state == `{"Status":"confirmed"}` && seated
			expired := state == `{"Status":"expired"}` && !seated && !confirmed[row.Entity[0]-'0']
			if *row.Number != 2 || !kept && !expired {
				return fmt.Errorf("%s is %s after %d events; seats: %v", row.Entity, state, *row.Number, seats)
			}
			outcomes[state]++
		}
		if due := simRows[dueRow](w, "bookings_due"); len(states) != guests || len(due) > 0 {
			return fmt.Errorf("there are %d bookings, and %d commands are due", len(states), len(due))
		}
		return nil
	})
	if err != nil || len(outcomes) != 2 {
		t.Fatalf("got the outcomes %v, and the error %v", outcomes, err)
	}
}
