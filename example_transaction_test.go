package leat_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leatdb/leat"
)

type Stock struct {
	Item  string `leat:",primary"`
	Count int64
}

type Sale struct {
	Item string `leat:",key"`
}

func ExampleDB_Commit() {
	ctx := context.Background()
	db, remove := temporaryStore()
	defer remove()
	stock, sales := or(leat.DeclareTable[Stock](ctx, db, "stock")), or(leat.Declare[Sale](ctx, db, "sales"))

	receipt, err := db.Commit(ctx,
		sales.Appending([]Sale{{"lamp"}}, leat.IfKeySeq("lamp", 0)),
		stock.Upserting([]Stock{{"lamp", 9}}))
	fmt.Println(receipt.Last, err)
	fmt.Println(stock.Get(ctx, "lamp"))
	// Output:
	// 1 <nil>
	// {lamp 9} true <nil>
}

func ExampleDB_Transact() {
	ctx := context.Background()
	db, remove := temporaryStore()
	defer remove()
	stock, sales := or(leat.DeclareTable[Stock](ctx, db, "stock")), or(leat.Declare[Sale](ctx, db, "sales"))
	or(stock.Insert(ctx, []Stock{{"lamp", 1}}))

	for range 2 {
		err := db.Transact(ctx, func(tx *leat.Tx) error {
			lamps, _, err := stock.In(tx).Get(ctx, "lamp")
			if err != nil {
				return err
			}
			if lamps.Count == 0 {
				return errors.New("sold out")
			}
			lamps.Count--
			return tx.Write(ctx, stock.Updating([]Stock{lamps}), sales.Appending([]Sale{{"lamp"}}))
		})
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// sold out
}

func ExampleAt() {
	ctx := context.Background()
	db, remove := temporaryStore()
	defer remove()
	sales := or(leat.Declare[Sale](ctx, db, "sales"))
	due := time.Now().Add(10 * time.Millisecond)

	_, err := sales.Append(ctx, []Sale{{"lamp"}}, leat.At(due), leat.Timer("lamp for ann"))
	or(0, err)
	for commit, err := range sales.Subscribe(ctx, leat.FromStart()) {
		if or(commit, err).Marker == "" {
			fmt.Println(commit.Changes[0].Row, commit.Time.Before(due))
			break
		}
	}
	// Output: {lamp} false
}
