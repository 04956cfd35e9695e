package entity_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
)

type Booking struct{ Status string }

type (
	Hold    struct{ For time.Duration }
	Confirm struct{}
	Expire  struct{}
)

// Seat is a row of the table of seats that are taken.
type Seat struct {
	Booking string `leat:",primary"`
}

var bookings = entity.Behavior[Booking, any, Booking]{
	Stream:    "bookings",
	KeepState: true,
	Events:    map[string]Booking{"changed": {}},
	Commands:  map[string]any{"expire": Expire{}},
	DecideWith: func(d *entity.Decision[any], booking Booking, command any) ([]Booking, error) {
		seat := messages.Structs([]Seat{{d.Key}})
		switch c := command.(type) {
		case Hold:
			d.Write(leat.Appending("seats", seat))
			d.SetTimer("deadline", d.Now.Add(c.For), Expire{})
			return []Booking{{"held"}}, nil
		case Confirm:
			if booking.Status != "held" {
				return nil, errors.New("the seat is not held")
			}
			d.CancelTimer("deadline")
			return []Booking{{"confirmed"}}, nil
		case Expire:
			d.Write(leat.Appending("seats", seat, leat.As(messages.DeleteRows)))
			return []Booking{{"expired"}}, nil
		}
		return nil, fmt.Errorf("unknown command %T", command)
	},
	Apply: func(_, changed Booking) Booking { return changed },
}

// A booking holds a seat, and gives it back unless it is confirmed in time.
func ExampleDecision() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "bookings")
	defer os.RemoveAll(dir)
	db := must(leat.Open(ctx, dir))
	defer db.Close()
	must(leat.DeclareTable[Seat](ctx, db, "seats"))
	desk := must(entity.Start(ctx, db, bookings))
	defer desk.Stop()

	fmt.Println(desk.Do(ctx, "ada", Hold{For: time.Hour}))
	fmt.Println(desk.Do(ctx, "ada", Confirm{}))
	fmt.Println(desk.Do(ctx, "bob", Hold{For: time.Millisecond}))
	type row struct {
		State Booking `leat:",type=JSON"`
	}
	states := must(leat.UseTable[row](ctx, db, "bookings_state"))
	for commit, err := range states.Subscribe(ctx, leat.FromStart(), leat.Key("bob")) {
		if changes := must(commit, err).Changes; len(changes) > 0 && changes[0].Row.State.Status == "expired" {
			break
		}
	}
	fmt.Println(desk.Do(ctx, "bob", Confirm{}))
	fmt.Println(leat.Collect[Seat](must(db.Scan(ctx, "seats"))))
	// Output:
	// {held} <nil>
	// {confirmed} <nil>
	// {held} <nil>
	// {} the seat is not held
	// [{ada}] <nil>
}
