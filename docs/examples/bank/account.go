package main

import (
	"errors"

	"github.com/leatdb/leat/actors/entity"
)

// Account is one customer's state: the fold of their events.
type Account struct{ Cents int64 }

// Command is something asked of an account. It decides what happens, and changes nothing.
type Command interface {
	decide(Account) ([]Event, error)
}

// Event is something that has happened to an account.
type Event interface{ apply(Account) Account }

// The commands. Customers send the first two, and the courier the last.
type (
	Deposit  struct{ Cents int64 }
	Transfer struct {
		To    string
		Cents int64
	}
	Receive struct {
		From  string
		Cents int64
	}
)

// The events.
type (
	Deposited Deposit
	Sent      Transfer
	Received  Receive
)

var (
	errAmount    = errors.New("the amount must be above zero")
	errOverdrawn = errors.New("not enough money")
)

func (c Deposit) decide(Account) ([]Event, error) {
	if c.Cents <= 0 {
		return nil, errAmount
	}
	return []Event{Deposited(c)}, nil
}

func (c Transfer) decide(a Account) ([]Event, error) {
	switch {
	case c.Cents <= 0:
		return nil, errAmount
	case c.Cents > a.Cents:
		return nil, errOverdrawn
	}
	return []Event{Sent(c)}, nil
}

func (c Receive) decide(Account) ([]Event, error) { return []Event{Received(c)}, nil }

func (e Deposited) apply(a Account) Account { return Account{a.Cents + e.Cents} }
func (e Sent) apply(a Account) Account      { return Account{a.Cents - e.Cents} }
func (e Received) apply(a Account) Account  { return Account{a.Cents + e.Cents} }

var accounts = entity.Behavior[Account, Command, Event]{
	Stream:    "accounts",
	KeepState: true,
	Events:    map[string]Event{"deposited": Deposited{}, "sent": Sent{}, "received": Received{}},
	Decide:    func(a Account, c Command) ([]Event, error) { return c.decide(a) },
	Apply:     func(a Account, e Event) Account { return e.apply(a) },
}
