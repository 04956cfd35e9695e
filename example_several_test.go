package leat_test

import (
	"context"
	"fmt"

	"github.com/leatdb/leat"
)

func ExampleAlso() {
	ctx := context.Background()
	db, remove := temporaryStore()
	defer remove()
	stock, sales := or(leat.DeclareTable[Stock](ctx, db, "stock")), or(leat.Declare[Sale](ctx, db, "sales"))
	or(db.Commit(ctx, sales.Appending([]Sale{{"lamp"}}), stock.Upserting([]Stock{{"lamp", 9}})))

	for step, err := range db.Subscribe(ctx, "sales", leat.Also("stock"), leat.FromStart()) {
		if err != nil || step.Marker == leat.CaughtUp {
			break
		}
		if step.Marker == "" {
			fmt.Printf("%s %s, whole: %t\n", step.Relation, step.Rows.AppendJSON(nil, 0), !step.More)
		}
	}
	// Output:
	// sales {"item":"lamp"}, whole: false
	// stock {"item":"lamp","count":9}, whole: true
}

func ExampleCurrent() {
	ctx := context.Background()
	db, remove := temporaryStore()
	defer remove()
	stock := or(leat.DeclareTable[Stock](ctx, db, "stock"))
	or(stock.Upsert(ctx, []Stock{{"lamp", 9}, {"lamp", 8}}))

	for commit, err := range stock.Subscribe(ctx, leat.Current()) {
		if err != nil || commit.Marker == leat.CaughtUp {
			break
		}
		fmt.Println(commit.Changes[0].Row)
	}
	// Output: {lamp 8}
}
