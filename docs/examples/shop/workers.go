package main

import (
	"context"
	"fmt"

	"github.com/leatdb/leat"
)

// TakePayments gives each payment one receipt, until ctx ends.
func (s *Shop) TakePayments(ctx context.Context) error {
	return s.work(ctx, "cashiers", func(ctx context.Context, tx *leat.Tx, order Order) error {
		receipt := Receipt{order.ID, order.Item, order.Cents, order.State != Reserved}
		if receipt.Refunded {
			return tx.Write(ctx, s.receipts.Appending([]Receipt{receipt}))
		}
		order.State = Paid
		return tx.Write(ctx,
			s.receipts.Appending([]Receipt{receipt}),
			s.orders.Updating([]Order{order}),
			leat.Cancelling(order.ID))
	})
}

// ExpireOrders puts back the item of each order that is unpaid at its deadline, until ctx ends.
func (s *Shop) ExpireOrders(ctx context.Context) error {
	return s.work(ctx, "clerks", func(ctx context.Context, tx *leat.Tx, order Order) error {
		if order.State != Reserved { // it was paid for just after the timer fired
			return nil
		}
		stock, _, err := s.stock.In(tx).Get(ctx, order.Item)
		if err != nil {
			return err
		}
		stock.Count++
		order.State = Expired
		return tx.Write(ctx, s.stock.Updating([]Stock{stock}), s.orders.Updating([]Order{order}))
	})
}

// work has four workers compete for a subscription's notices. The acknowledgement of each is in the
// transaction that handles it, so that takes effect exactly once.
func (s *Shop) work(ctx context.Context, name string, handle func(context.Context, *leat.Tx, Order) error) error {
	return leat.Work(ctx, s.db, name, 4, func(ctx context.Context, job *leat.Job[Notice]) error {
		return s.db.Transact(ctx, func(tx *leat.Tx) error {
			order, found, err := s.orders.In(tx).Get(ctx, job.Row.Order)
			if err != nil {
				return err
			}
			if !found {
				return fmt.Errorf("there is no order %q", job.Row.Order) // in the end it is parked
			}
			if err := handle(ctx, tx, order); err != nil {
				return err
			}
			return tx.Write(ctx, job.Acking())
		})
	})
}
