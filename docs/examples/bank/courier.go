package main

import (
	"fmt"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
)

// courier finishes transfers: for each Sent, it has the other account Receive the money.
//
// It stores nothing itself. Its named subscription gives it each Sent until it acknowledges
// that, so no crash loses a transfer. It names each Receive with Once, so none pays twice.
type courier struct {
	store, accounts *actor.PID
	failed          func(error) // it then stops, and the next courier carries on

	waiting []leat.Commit[entity.Record] // the first is being delivered
}

func (c *courier) props() *actor.Props { return actor.PropsFromFunc(c.receive) }

func (c *courier) receive(ctx actor.Context) {
	if err := c.handle(ctx); err != nil {
		c.failed(err)
		ctx.Stop(ctx.Self())
	}
}

func (c *courier) handle(ctx actor.Context) error {
	switch m := ctx.Message().(type) {
	case *actor.Started:
		onlySent := messages.Filter{Column: "type", Operator: "=", Values: []any{"sent"}}
		ctx.Request(c.store, &messages.Subscribe{
			Name: "courier", Relation: messages.Target{Name: accounts.Stream}, From: messages.Start{Beginning: true},
			Selection: messages.Selection{Filters: []messages.Filter{onlySent}},
		})
	case *messages.Delivery:
		idle := len(c.waiting) == 0
		for _, step := range m.Commits {
			commit, err := leat.DecodeCommit[entity.Record](step)
			if err != nil {
				return err
			}
			if commit.Marker == "" {
				c.waiting = append(c.waiting, commit)
			}
		}
		if idle {
			return c.deliver(ctx)
		}
	case *entity.Reply[Account]: // the money has arrived
		if m.Err != nil {
			return m.Err
		}
		ctx.Request(c.store, &messages.Ack{Subscription: "courier", Cursor: c.waiting[0].Cursor})
	case *messages.Done: // the acknowledgement is on disk
		c.waiting = c.waiting[1:]
		return c.deliver(ctx)
	case *messages.Failed:
		return m.Err
	}
	return nil
}

func (c *courier) deliver(ctx actor.Context) error {
	if len(c.waiting) == 0 {
		return nil
	}
	change := c.waiting[0].Changes[0] // a Transfer has one event
	event, err := accounts.Event(change.Row)
	if sent, ok := event.(Sent); ok {
		ctx.Request(c.accounts, &entity.Do[Command]{
			Key:     sent.To,
			Command: Receive{From: change.Row.Entity, Cents: sent.Cents},
			Once:    fmt.Sprint("transfer ", change.Seq),
		})
	}
	return err
}
