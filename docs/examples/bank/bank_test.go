package main

import (
	"errors"
	"fmt"
	"testing"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/sim"
)

var (
	customers = []string{"ada", "bob", "cy"}
	errMoney  = errors.New("money was made or lost")
)

// banking makes random transfers while the process crashes and the disk fails, and then counts the money.
func banking(courierOptions ...actor.PropsOption) sim.Scenario {
	return func(w *sim.World) error {
		if err := sim.Declare[entity.Record](w, accounts.Stream); err != nil {
			return err
		}
		var bank *actor.PID
		w.Boot(func() { // again after each crash
			props, err := accounts.Props(w.Store(), w)
			if err != nil {
				w.Fail(err)
				return
			}
			bank = w.Spawn(props)
			failed := func(err error) { w.Logf("the courier stops: %v", err) }
			c := &courier{store: w.Store(), accounts: bank, failed: failed}
			w.Spawn(c.props().Configure(courierOptions...))
		})
		for _, customer := range customers {
			w.Send(bank, &entity.Do[Command]{Key: customer, Command: Deposit{100}})
		}
		w.Settle()

		random := w.Rand()
		anyone := func() string { return customers[random.IntN(len(customers))] }
		for range 30 {
			w.Send(bank, &entity.Do[Command]{Key: anyone(), Command: Transfer{anyone(), 1 + random.Int64N(80)}})
			w.Run(random.IntN(100))
			switch random.IntN(10) {
			case 0, 1:
				w.Crash()
			case 2:
				w.CrashInNextCommit()
			case 3:
				w.FailNextCommit()
			}
		}
		w.Crash() // the last start has no faults
		w.Settle()

		if total := count(w, bank); total != 300 {
			return fmt.Errorf("%w: 300 was deposited, and the accounts have %d", errMoney, total)
		}
		return nil
	}
}

// count asks each account for its balance, and adds them up.
func count(w *sim.World, bank *actor.PID) (total int64) {
	w.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		switch m := ctx.Message().(type) {
		case *actor.Started:
			for _, customer := range customers {
				ctx.Request(bank, &entity.Read{Key: customer})
			}
		case *entity.Reply[Account]:
			total += m.State.Cents
			if m.Err != nil || m.State.Cents < 0 {
				w.Fail(fmt.Errorf("%s has %d: %w", m.Key, m.State.Cents, m.Err))
			}
		}
	}))
	w.Settle()
	return total
}

func TestMoneyIsConserved(t *testing.T) {
	if err := sim.Explore(200, banking()); err != nil {
		t.Fatal(err)
	}
}

// Run this with -v to see the report.
func TestTheSimulatorFindsACourierThatForgetsOnce(t *testing.T) {
	forgetOnce := actor.WithSenderMiddleware(func(send actor.SenderFunc) actor.SenderFunc {
		return func(ctx actor.SenderContext, to *actor.PID, envelope *actor.MessageEnvelope) {
			if do, ok := envelope.Message.(*entity.Do[Command]); ok {
				do.Once = ""
			}
			send(ctx, to, envelope)
		}
	})
	err := sim.Explore(200, banking(forgetOnce))
	if !errors.Is(err, errMoney) {
		t.Fatalf("got %v, want a transfer that is paid twice", err)
	}
	t.Log(err)
}
