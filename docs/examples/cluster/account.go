package main

import (
	"errors"

	"github.com/leatdb/leat/actors/entity"
)

// Account is one customer's state.
type Account struct{ Cents int64 }

// Command is something asked of an account.
type Command interface{ change() int64 }

// The commands.
type (
	Deposit  struct{ Cents uint32 }
	Withdraw struct{ Cents uint32 }
)

func (c Deposit) change() int64  { return int64(c.Cents) }
func (c Withdraw) change() int64 { return -int64(c.Cents) }

// Changed is the only event.
type Changed struct{ Cents int64 }

var errOverdrawn = errors.New("not enough money")

var accounts = entity.Behavior[Account, Command, Changed]{
	Stream:   "accounts",
	Events:   map[string]Changed{"changed": {}},
	Commands: map[string]Command{"deposit": Deposit{}, "withdraw": Withdraw{}}, // all that go from node to node
	Decide: func(a Account, c Command) ([]Changed, error) {
		if a.Cents+c.change() < 0 {
			return nil, errOverdrawn
		}
		return []Changed{{c.change()}}, nil
	},
	Apply: func(a Account, e Changed) Account { return Account{a.Cents + e.Cents} },
}
