//go:build cgo

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/sim"
)

var seeds = flag.Int("seeds", 20, "how many seeds to simulate")

var shelves = []Stock{{"lamp", 2500, 3}, {"desk", 9000, 2}}

const hold = 5 * time.Second

func TestTheBooksBalanceAcrossCrashes(t *testing.T) {
	if err := sim.Explore(*seeds, businessDay); err != nil {
		t.Fatal(err) // the seed, and the last steps; sim.Replay repeats it
	}
}

// businessDay has customers shop from another computer, while the store crashes and a worker's computer vanishes.
func businessDay(w *sim.World) error {
	if err := w.Do(inShop(fillShelves)); err != nil {
		return err
	}
	d := &day{World: w, accepted: map[string]time.Time{}, paid: map[string]int{}, screen: map[string]int64{}}
	w.Boot(func() { w.Go(inShop(cashiers, clerks, d.audit)) }) // again after each crash
	branch, street := w.NewNode(), w.NewNode()
	branch.Go(restarted(inShop(cashiers, clerks)))
	street.Go(restarted(inShop(d.showSales)))
	customers := street.Go(restarted(inShop(d.customers)))

	w.CrashEvery(1000)
	w.Advance(d.upTo(2 * hold))
	branch.Vanish()
	customers.Wait()
	w.Crash()
	w.CrashEvery(0)
	return w.Do(inShop(d.closeBooks))
}

// inShop makes a program that opens the shop and does some things at once, until one of them fails.
func inShop(work ...func(context.Context, *Shop) error) sim.Program {
	return func(ctx context.Context, db *leat.DB) error {
		shop, err := Open(ctx, db)
		if err != nil {
			return err
		}
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		task.All(ctx, len(work), func(i int) {
			if err := work[i](ctx, shop); err != nil {
				fail(err)
			}
		})
		return context.Cause(ctx)
	}
}

// unreachable reports whether a client gave up, as it does after a minute without its server.
func unreachable(err error) bool {
	return errors.Is(err, leat.ErrUnavailable) || errors.Is(err, leat.ErrOutcomeUnknown)
}

// restarted runs a program again if it gives up on its server, as a service manager would.
func restarted(program sim.Program) sim.Program {
	return func(ctx context.Context, db *leat.DB) error {
		for {
			if err := program(ctx, db); !unreachable(err) {
				return err
			}
		}
	}
}

func fillShelves(ctx context.Context, shop *Shop) error {
	_, err := shop.stock.Insert(ctx, shelves)
	return err
}

func cashiers(ctx context.Context, shop *Shop) error { return shop.TakePayments(ctx) }
func clerks(ctx context.Context, shop *Shop) error   { return shop.ExpireOrders(ctx) }

// day is what the test has seen from outside the store.
type day struct {
	*sim.World
	accepted map[string]time.Time // by order, a time before it was placed
	paid     map[string]int       // by order, the payments that were accepted
	screen   map[string]int64     // the sales of each item, as the live query gave them
}

func (d *day) upTo(limit time.Duration) time.Duration {
	return time.Duration(d.Rand().Int64N(int64(limit)))
}

// customers come in pairs, so that they compete for stock.
func (d *day) customers(ctx context.Context, shop *Shop) error {
	task.All(ctx, 10, func(i int) {
		err := errors.Join(task.Sleep(ctx, time.Duration(i/2)*hold/2), d.customer(ctx, shop, fmt.Sprint("order", i)))
		if err != nil && !errors.Is(err, ErrSoldOut) && !unreachable(err) {
			d.Fail(err)
		}
	})
	return nil
}

// customer pays never, once or twice, and at any time but often right at the deadline.
func (d *day) customer(ctx context.Context, shop *Shop, id string) error {
	arrived := task.Now(ctx)
	if err := shop.Order(ctx, id, shelves[d.Rand().IntN(len(shelves))].Item, hold); err != nil {
		return err
	}
	d.accepted[id] = arrived
	for range d.Rand().IntN(3) {
		wait := d.upTo(hold)
		if d.Rand().IntN(2) == 0 {
			wait = arrived.Add(hold).Sub(task.Now(ctx)) + d.upTo(4*time.Millisecond)
		}
		if err := errors.Join(task.Sleep(ctx, wait), shop.Pay(ctx, id)); err != nil {
			return err
		}
		d.paid[id]++
	}
	return nil
}

func (d *day) showSales(ctx context.Context, shop *Shop) error {
	for commit, err := range leat.Watch[Sales](ctx, shop.db, "STREAM SELECT * FROM sales") {
		if err != nil {
			return err
		}
		for _, change := range commit.Changes {
			d.screen[change.Row.Item] = change.Row.Cents
		}
	}
	return nil
}
