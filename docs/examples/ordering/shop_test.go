package ordering

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/sim"
)

var errOrphan = errors.New("a payment has no order")

// shopping places some orders, crashing now and then, and checks that each payment has its order.
func shopping(newCheckout func(store *actor.PID) actor.Actor) sim.Scenario {
	return func(w *sim.World) error {
		if err := errors.Join(sim.Declare[Order](w, "orders"), sim.Declare[Payment](w, "payments")); err != nil {
			return err
		}
		var checkout *actor.PID
		w.Boot(func() {
			checkout = w.Spawn(actor.PropsFromProducer(func() actor.Actor { return newCheckout(w.Store()) }))
		})
		for id := range int64(10) {
			w.Send(checkout, Order{ID: id, Cents: 250})
			w.Run(w.Rand().IntN(20))
			if w.Rand().IntN(3) == 0 {
				w.Crash()
			}
		}
		w.Settle()

		orders, err := sim.Rows[Order](w, "orders")
		if err != nil {
			return err
		}
		payments, err := sim.Rows[Payment](w, "payments")
		for _, payment := range payments {
			if !slices.Contains(orders, Order{payment.OrderID, payment.Cents}) {
				return fmt.Errorf("%w: %+v", errOrphan, payment)
			}
		}
		return err
	}
}

func TestEveryPaymentHasItsOrder(t *testing.T) {
	scenario := shopping(func(store *actor.PID) actor.Actor { return &Checkout{Store: store} })
	if err := sim.Explore(200, scenario); err != nil {
		t.Fatal(err)
	}
}

// Run this with -v to see the report.
func TestTheSimulatorFindsTheHastyCheckoutsBug(t *testing.T) {
	scenario := shopping(func(store *actor.PID) actor.Actor { return &HastyCheckout{Store: store} })
	failure, found := errors.AsType[*sim.Failure](sim.Explore(200, scenario))
	if !found || !errors.Is(failure, errOrphan) {
		t.Fatalf("got %v, want a payment with no order", failure)
	}
	t.Log(failure)
	if again := sim.Replay(failure.Seed, scenario); again == nil || again.Error() != failure.Error() {
		t.Fatalf("seed %d does not repeat: %v", failure.Seed, again)
	}
}
