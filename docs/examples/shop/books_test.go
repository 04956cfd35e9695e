//go:build cgo

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/task"
)

// books is all that the store has at one moment.
type books struct {
	at                  time.Time
	stock               []Stock
	orders              []Order
	payments, deadlines []Notice
	receipts            []Receipt
	sales               []Sales
	timers              []timer
}

type timer struct{ Name string }

func readBooks(ctx context.Context, shop *Shop) (*books, error) {
	snapshot, err := shop.db.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	b := &books{at: snapshot.Moment()}
	return b, errors.Join(
		read(ctx, snapshot, "stock", &b.stock), read(ctx, snapshot, "orders", &b.orders),
		read(ctx, snapshot, "payments", &b.payments), read(ctx, snapshot, "deadlines", &b.deadlines),
		read(ctx, snapshot, "receipts", &b.receipts), read(ctx, snapshot, "sales", &b.sales),
		read(ctx, snapshot, "leat_timers", &b.timers, leat.Columns("name")))
}

func read[T any](ctx context.Context, from *leat.Snapshot, name string, into *[]T, options ...leat.ScanOption) error {
	rows, err := from.Scan(ctx, name, options...)
	if err == nil {
		*into, err = leat.Collect[T](rows)
	}
	return err
}

func count[T any](rows []T, matches func(T) bool) (n int) {
	for _, row := range rows {
		if matches(row) {
			n++
		}
	}
	return n
}

// entries is what the books have on one order.
type entries struct{ payments, receipts, sales, deadlines int }

func (b *books) entriesOf(id string) entries {
	isOrders := func(n Notice) bool { return n.Order == id }
	return entries{
		payments:  count(b.payments, isOrders),
		receipts:  count(b.receipts, func(r Receipt) bool { return r.Order == id }),
		sales:     count(b.receipts, func(r Receipt) bool { return r.Order == id && !r.Refunded }),
		deadlines: count(b.deadlines, isOrders) + count(b.timers, func(t timer) bool { return t.Name == id }),
	}
}

func (b *books) salesByItem() map[string]int64 {
	sales := map[string]int64{}
	for _, row := range b.sales {
		sales[row.Item] = row.Cents
	}
	return sales
}

// check returns an error unless what must always hold does.
func (d *day) check(b *books) error {
	left, sold := map[string]int64{}, map[string]int64{}
	for _, shelf := range shelves {
		left[shelf.Item] = shelf.Count
	}
	for _, order := range b.orders {
		e, wantSales := b.entriesOf(order.ID), 0
		if order.State != Expired {
			left[order.Item]--
		}
		if order.State == Paid {
			sold[order.Item] += order.Cents
			wantSales = 1
		}
		switch {
		case e.sales != wantSales, e.receipts > e.payments, e.deadlines > 1, e.deadlines == 0 && order.State != Paid:
			return fmt.Errorf("%+v has %+v", order, e)
		case order.State == Expired && b.at.Before(d.accepted[order.ID].Add(hold)):
			return fmt.Errorf("%+v expired early", order)
		}
	}
	for _, stock := range b.stock {
		if stock.Count < 0 || stock.Count != left[stock.Item] {
			return fmt.Errorf("the stock is %+v, and the orders leave %d", stock, left[stock.Item])
		}
	}
	if !maps.Equal(b.salesByItem(), sold) {
		return fmt.Errorf("the view has %v, and the orders %v", b.sales, sold)
	}
	return nil
}

// audit checks the books as soon as the store starts, and again just after some of its orders change.
func (d *day) audit(ctx context.Context, shop *Shop) error {
	for commit, err := range shop.orders.Subscribe(ctx) {
		if err != nil {
			return err
		}
		if commit.Marker == leat.CaughtUp || len(commit.Changes) > 0 && d.Rand().IntN(3) == 0 {
			b, err := readBooks(ctx, shop)
			if err != nil {
				return err
			}
			if err := d.check(b); err != nil {
				return err
			}
		}
	}
	return nil
}

// closeBooks waits until all work is done, and checks that nothing was lost.
func (d *day) closeBooks(ctx context.Context, shop *Shop) (unfinished error) {
	for wait := hold; wait < time.Hour; wait *= 2 {
		if err := task.Sleep(ctx, wait); err != nil {
			return err
		}
		b, err := readBooks(ctx, shop)
		if err != nil {
			return err
		}
		if err := d.check(b); err != nil {
			return err
		}
		if unfinished = d.checkFinished(b); unfinished == nil {
			break
		}
	}
	return unfinished
}

func (d *day) checkFinished(b *books) error {
	accepted := 0
	for _, order := range b.orders {
		e := b.entriesOf(order.ID)
		if order.State == Reserved || e.receipts != e.payments || e.payments < d.paid[order.ID] {
			return fmt.Errorf("%+v has %+v, after %d payments", order, e, d.paid[order.ID])
		}
		if _, ok := d.accepted[order.ID]; ok {
			accepted++
		}
	}
	switch {
	case accepted != len(d.accepted):
		return fmt.Errorf("the orders are %v, but %v were accepted", b.orders, slices.Sorted(maps.Keys(d.accepted)))
	case len(b.timers) > 0:
		return fmt.Errorf("the timers %v are left", b.timers)
	case !maps.Equal(d.screen, b.salesByItem()):
		return fmt.Errorf("the screen shows %v, and the view %v", d.screen, b.sales)
	}
	return nil
}
