package leat_test

import (
	"context"
	"fmt"

	"github.com/leatdb/leat"
)

func ExampleWork() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	db, remove := temporaryStore()
	defer remove()
	sales := or(leat.Declare[Sale](ctx, db, "sales"))
	or(sales.Append(ctx, []Sale{{"lamp"}}))
	send := func(_ context.Context, sale Sale) error {
		defer stop()
		_, err := fmt.Println("thank you for buying a", sale.Item)
		return err
	}

	options := leat.SubscriptionOptions{Shared: true, MaxAttempts: 3}
	err := db.DeclareSubscription(ctx, "mail", "sales", options, leat.FromStart())
	if err != nil {
		panic(err)
	}
	err = leat.Work(ctx, db, "mail", 8, func(ctx context.Context, job *leat.Job[Sale]) error {
		return send(ctx, job.Row)
	})
	fmt.Println(err)
	// Output:
	// thank you for buying a lamp
	// context canceled
}

func ExampleJob_Acking() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	db, remove := temporaryStore()
	defer remove()
	sales, parcels := or(leat.Declare[Sale](ctx, db, "sales")), or(leat.Declare[Sale](ctx, db, "parcels"))
	if err := db.DeclareSubscription(ctx, "packing", "sales", leat.SubscriptionOptions{Shared: true}); err != nil {
		panic(err)
	}
	or(sales.Append(ctx, []Sale{{"lamp"}}))

	pack := func(ctx context.Context, job *leat.Job[Sale]) error {
		_, err := db.Commit(ctx, parcels.Appending([]Sale{job.Row}), job.Acking())
		return err
	}
	go func() { _ = leat.Work(ctx, db, "packing", 8, pack) }()
	for commit, err := range parcels.Subscribe(ctx, leat.FromStart()) {
		if changes := or(commit, err).Changes; len(changes) > 0 {
			fmt.Println(changes[0].Row)
			break
		}
	}
	// Output: {lamp}
}
