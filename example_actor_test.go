package leat_test

import (
	"context"
	"fmt"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// auditor follows one account, and writes to it too. It never waits for the store.
type auditor struct {
	store   *actor.PID
	ledger  messages.Target
	balance int64
	settled chan<- int64
}

func (a *auditor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *actor.Started:
		ctx.Request(a.store, &messages.Subscribe{
			ID: 1, Relation: a.ledger, From: messages.Start{Beginning: true},
			Selection: messages.Selection{Keys: []messages.Key{{"a"}}},
		})
		ctx.Request(a.store, &messages.Append{ID: 2, Relation: a.ledger, Rows: messages.Structs([]Entry{{"a", -30}})})
	case *messages.Delivery:
		for _, step := range m.Commits {
			for _, change := range or(leat.DecodeCommit[Entry](step)).Changes {
				a.balance += change.Row.Cents
				if change.Row.Cents < 0 {
					a.settled <- a.balance
					ctx.Stop(ctx.Self()) // which unsubscribes
				}
			}
		}
	case *messages.Failed:
		fmt.Println("request", m.ID, "failed:", m.Err)
	}
}

// Every operation is also a message.
func ExampleDB_PID() {
	ctx := context.Background()
	system := actor.NewActorSystem()
	db, remove := temporaryStore(leat.WithActorSystem(system))
	defer remove()

	ledger := or(leat.Declare[Entry](ctx, db, "ledger"))
	or(ledger.Append(ctx, []Entry{{"a", 100}, {"b", 5}}))

	settled := make(chan int64, 1)
	system.Root.Spawn(actor.PropsFromProducer(func() actor.Actor {
		return &auditor{store: db.PID(), ledger: ledger.Target(), settled: settled}
	}))
	fmt.Println(<-settled)
	// Output: 70
}
