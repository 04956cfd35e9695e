// Bank keeps accounts as entities, and shows a transfer that outlives the program that began it.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
)

// Each account's row is written in the commit of its events, so a read includes every command that has been answered.
const balances = `SELECT entity AS account, (state->>'Cents')::BIGINT AS cents FROM accounts_state ORDER BY entity`

// STREAM makes a query live: it gives its result, and then each change to that.
const inTransit = `STREAM
	SELECT sum((payload->>'Cents')::BIGINT * if(type = 'sent', 1, -1)) AS cents
	FROM accounts WHERE type IN ('sent', 'received')`

type bank struct {
	db       *leat.DB
	accounts *entity.Entities[Account, Command]
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "bank")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	fmt.Println("Monday. The courier is away.")
	if err := day(ctx, dir, bank.serveCustomers); err != nil {
		return err
	}
	fmt.Println("Tuesday. The bank starts again, with only what is on disk.")
	return day(ctx, dir, bank.finishTransfers)
}

// day opens the bank, does some work, prints the balances, and closes it.
func day(ctx context.Context, dir string, work func(bank, context.Context) error) error {
	db, err := leat.Open(ctx, dir)
	if err != nil {
		return err
	}
	defer db.Close()
	entities, err := entity.Start(ctx, db, accounts)
	if err != nil {
		return err
	}
	defer entities.Stop()

	if err := work(bank{db, entities}, ctx); err != nil {
		return err
	}

	type balance struct {
		Account string
		Cents   int64
	}
	rows, err := leat.Select[balance](ctx, db, balances)
	fmt.Println("  balances:", rows)
	return err
}

func (b bank) serveCustomers(ctx context.Context) error {
	ask := func(who, what string, command Command) {
		if account, err := b.accounts.Do(ctx, who, command); err != nil {
			fmt.Printf("  %s %s: %v\n", who, what, err)
		} else {
			fmt.Printf("  %s %s, and has %d\n", who, what, account.Cents)
		}
	}
	ask("ada", "deposits 1000", Deposit{1000})
	ask("bob", "deposits 200", Deposit{200})
	ask("ada", "sends 300 to bob", Transfer{"bob", 300})
	ask("bob", "sends 900 to cy", Transfer{"cy", 900})
	ask("bob", "sends 50 to cy", Transfer{"cy", 50})
	return nil
}

// finishTransfers starts the courier, and watches until no money is on its way.
func (b bank) finishTransfers(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	for step, err := range leat.Watch[int64](ctx, b.db, inTransit) {
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		if step.Marker == leat.CaughtUp {
			c := &courier{store: b.db.PID(), accounts: b.accounts.PID(), failed: fail}
			b.db.ActorSystem().Root.Spawn(c.props())
		}
		for _, change := range step.Changes {
			fmt.Println("  in transit:", change.Row)
			if change.Row == 0 {
				return nil
			}
		}
	}
	return nil
}
