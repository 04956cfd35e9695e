//go:build cgo

package main

// The manual's Go blocks that have no example elsewhere are excerpts of this file and network_test.go.

import (
	"fmt"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/persistence"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/provider"
	"github.com/leatdb/leat/messages"
)

type Order struct {
	ID       int64        `leat:"id,identity"`
	Customer string       `leat:",key"`
	Total    leat.Decimal `leat:"total,type=DECIMAL(12,2)"`
	Note     *string
	Cached   int `leat:"-"`
}

func Example_namedSubscription() {
	ctx, db, remove := temporaryStore()
	defer remove()
	orders := must(leat.Declare[Order](ctx, db, "orders"))
	must(orders.Append(ctx, []Order{{ID: 1, Customer: "ann", Total: must(messages.ParseDecimal("12.50"))}}))

	for commit, err := range orders.Subscribe(ctx, leat.Named("mailer"), leat.FromStart()) {
		if must(commit, err).Marker == leat.CaughtUp {
			break
		}
		if commit.Cursor != "" {
			err = db.Ack(ctx, "mailer", commit.Cursor)
		}
		fmt.Println(commit.Changes[0].Row.Total, err)
	}
	// Output: 12.50 <nil>
}

func Example_liveQuery() {
	ctx, db, remove := temporaryStore()
	defer remove()
	must(db.Exec(ctx, `CREATE STREAM orders (customer TEXT, region TEXT, total BIGINT);
		INSERT INTO orders VALUES ('ann', 'eu', 5), ('ann', 'eu', 7), ('bob', 'us', 9)`))

	query := "STREAM SELECT customer, sum(total) FROM orders WHERE region = ? GROUP BY 1"
	for step, err := range db.Live(ctx, query, "eu") {
		if must(step, err).Marker == leat.CaughtUp {
			break
		}
		for i := range step.Rows.Len() {
			fmt.Println(step.Rows.Values(i))
		}
	}
	// Output: [ann 12]
}

func Example_tableAndCache() {
	ctx, db, remove := temporaryStore()
	defer remove()

	type Account struct {
		Owner   string `leat:"owner,primary"`
		Balance int64  `leat:"balance"`
	}
	accounts := must(leat.DeclareTable[Account](ctx, db, "accounts"))
	receipt := must(accounts.Upsert(ctx, []Account{{"ann", 1001}}))
	ann, found, err := accounts.Get(ctx, "ann")
	fmt.Println(receipt.Last, ann, found, err)

	cache := must(accounts.Cache(ctx, 10_000))
	defer cache.Close()
	bob, found, err := cache.Get(ctx, "bob")
	fmt.Println(bob, found, err)
	// Output:
	// 1 {ann 1001} true <nil>
	// { 0} false <nil>
}

type diary struct {
	persistence.Mixin
	recovered chan<- string
}

func (d *diary) Receive(ctx actor.Context) {
	if _, ok := ctx.Message().(*persistence.ReplayComplete); ok {
		d.recovered <- d.Name()
	}
}

func Example_persistence() {
	ctx, db, remove := temporaryStore()
	defer remove()
	recovered := make(chan string, 1)
	newActor := func() actor.Actor { return &diary{recovered: recovered} }

	journal := must(provider.New(ctx, db, "journal", 100))
	props := actor.PropsFromProducer(newActor, actor.WithReceiverMiddleware(persistence.Using(journal)))
	must(db.ActorSystem().Root.SpawnNamed(props, "ada"))
	fmt.Println(<-recovered)
	// Output: ada
}
