// Shop carries a whole application on one store: transactions, workers, timers and a live view.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/leatdb/leat"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "shop")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	db, err := leat.Open(ctx, dir)
	if err != nil {
		return err
	}
	defer db.Close()
	shop, err := Open(ctx, db)
	if err != nil {
		return err
	}
	if _, err := shop.stock.Insert(ctx, []Stock{{Item: "lamp", Cents: 2500, Count: 2}}); err != nil {
		return err
	}

	fmt.Println("ada orders a lamp:", shop.Order(ctx, "ada", "lamp", time.Hour))
	fmt.Println("bob orders a lamp:", shop.Order(ctx, "bob", "lamp", 100*time.Millisecond))
	fmt.Println("cy orders a lamp:", shop.Order(ctx, "cy", "lamp", time.Hour))

	closingTime := errors.New("closing time")
	staff, ctx := errgroup.WithContext(ctx)
	staff.Go(func() error { return shop.TakePayments(ctx) })
	staff.Go(func() error { return shop.ExpireOrders(ctx) })
	staff.Go(func() error {
		if err := trade(ctx, shop); err != nil {
			return err
		}
		return closingTime
	})
	if err := staff.Wait(); !errors.Is(err, closingTime) {
		return err
	}
	return nil
}

func trade(ctx context.Context, shop *Shop) error {
	fmt.Println("ada pays:", shop.Pay(ctx, "ada"))
	if err := watch(ctx, shop, "sales", Sales{"lamp", 2500}); err != nil {
		return err
	}
	fmt.Println("bob never pays")
	if err := watch(ctx, shop, "stock", Stock{"lamp", 2500, 1}); err != nil {
		return err
	}
	fmt.Println("cy orders again:", shop.Order(ctx, "cy", "lamp", time.Hour))
	fmt.Println("cy pays:", shop.Pay(ctx, "cy"))
	return watch(ctx, shop, "sales", Sales{"lamp", 5000})
}

// watch follows a relation with a live query, until that has some row.
func watch[T comparable](ctx context.Context, shop *Shop, relation string, awaited T) error {
	for commit, err := range leat.Watch[T](ctx, shop.db, "STREAM SELECT * FROM "+relation) {
		if err != nil {
			return err
		}
		for _, change := range commit.Changes {
			if change.Row == awaited {
				fmt.Printf("  %s: %+v\n", relation, change.Row)
				return nil
			}
		}
	}
	return nil
}
