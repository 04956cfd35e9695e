package main

import (
	"context"
	"errors"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/task"
)

// Stock is how many of an item can still be ordered.
type Stock struct {
	Item  string `leat:",primary"`
	Cents int64
	Count int64
}

// Order is for one item, which it holds until it is paid for or expires.
type Order struct {
	ID    string `leat:",primary"`
	Item  string
	Cents int64
	State string
}

// The states of an order.
const (
	Reserved = "reserved"
	Paid     = "paid"
	Expired  = "expired"
)

// Notice says that something has happened to an order.
type Notice struct {
	Order string `leat:",key"`
}

// Receipt is what came of one payment.
type Receipt struct {
	Order    string
	Item     string
	Cents    int64
	Refunded bool // the order had expired, or was paid for already
}

// Sales is a row of the view.
type Sales struct {
	Item  string
	Cents int64
}

const salesView = `CREATE MATERIALIZED VIEW IF NOT EXISTS sales AS
	SELECT item, sum(cents) AS cents FROM receipts WHERE NOT refunded GROUP BY item`

// ErrSoldOut refuses an order.
var ErrSoldOut = errors.New("sold out")

// Shop keeps all its state in the store, so any number of them may run, in any process.
type Shop struct {
	db        *leat.DB
	stock     *leat.Table[Stock]
	orders    *leat.Table[Order]
	payments  *leat.Stream[Notice]
	deadlines *leat.Stream[Notice]
	receipts  *leat.Stream[Receipt]
}

// Open declares what the shop needs, unless it is there.
func Open(ctx context.Context, db *leat.DB) (s *Shop, err error) {
	s = &Shop{db: db}
	if s.stock, err = leat.DeclareTable[Stock](ctx, db, "stock"); err != nil {
		return nil, err
	}
	if s.orders, err = leat.DeclareTable[Order](ctx, db, "orders"); err != nil {
		return nil, err
	}
	if s.payments, err = leat.Declare[Notice](ctx, db, "payments"); err != nil {
		return nil, err
	}
	if s.deadlines, err = leat.Declare[Notice](ctx, db, "deadlines"); err != nil {
		return nil, err
	}
	if s.receipts, err = leat.Declare[Receipt](ctx, db, "receipts"); err != nil {
		return nil, err
	}
	shared := leat.SubscriptionOptions{Shared: true, MaxAttempts: 20}
	if err := db.DeclareSubscription(ctx, "cashiers", "payments", shared, leat.FromStart()); err != nil {
		return nil, err
	}
	if err := db.DeclareSubscription(ctx, "clerks", "deadlines", shared, leat.FromStart()); err != nil {
		return nil, err
	}
	_, err = db.Exec(ctx, salesView)
	return s, err
}

// Order reserves an item for some time. An id that has been used is [leat.ErrConflict].
func (s *Shop) Order(ctx context.Context, id, item string, hold time.Duration) error {
	return s.db.Transact(ctx, func(tx *leat.Tx) error {
		stock, _, err := s.stock.In(tx).Get(ctx, item)
		if err != nil {
			return err
		}
		if stock.Count == 0 {
			return ErrSoldOut
		}
		stock.Count--
		return tx.Write(ctx,
			s.stock.Updating([]Stock{stock}),
			s.orders.Inserting([]Order{{id, item, stock.Cents, Reserved}}),
			s.deadlines.Appending([]Notice{{id}}, leat.At(task.Now(ctx).Add(hold)), leat.Timer(id)))
	})
}

// Pay hands in the payment for an order.
func (s *Shop) Pay(ctx context.Context, id string) error {
	_, err := s.payments.Append(ctx, []Notice{{id}})
	return err
}
