package actors

import (
	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// This file serves the requests that named and shared subscriptions both take.

func (s *Store) ack(c *run.Call, r *messages.Ack) error {
	if r.Lease != "" {
		return s.dispatchers.Ack(c, r)
	}
	return s.subscriptions.Ack(c, r)
}

// ackWithin makes an acknowledgement a part of a transaction, or has that refused.
func (s *Store) ackWithin(t *commit.Transaction, r *messages.Ack) {
	t.Digest(messages.FoldName(r.Subscription), string(r.Cursor), string(r.Lease))
	within := s.subscriptions.AckWithin
	if r.Lease != "" {
		within = s.dispatchers.AckWithin
	}
	if err := within(t, r); err != nil {
		t.Refuse(err)
	}
}

func (s *Store) reset(c *run.Call, own *journal.Relation, to uint64) error {
	if own.Kind != messages.Subscription {
		return messages.ErrInvalid.Errorf("the %s %q cannot be reset: only a subscription can", own.Kind, own.Name)
	}
	state := s.journal.State()
	source := state.Relation(own.Derived.Sources[0])
	if source == nil {
		return messages.ErrDropped.Errorf("the subscription %q was dropped", own.Name)
	}
	start := messages.Start{Beginning: to == 0, Seq: to}
	_, from, err := state.Start(messages.Target{Name: source.Name}, start, s.Clock.Now())
	if err != nil {
		return err
	}
	store := func() { s.alterSubscription(c, &op.Reset{Generation: own.Generation(), After: from - 1}) }
	if own.IsShared() {
		return s.dispatchers.Reset(c, own, store)
	}
	store()
	return nil
}

func (s *Store) retryParked(c *run.Call, own *journal.Relation) error {
	if !own.IsShared() {
		return messages.ErrInvalid.Errorf(
			"the %s %q parks nothing: only a shared subscription does", own.Kind, own.Name)
	}
	s.alterSubscription(c, &op.RetryParked{Generation: own.Generation()})
	return nil
}

func (s *Store) alterSubscription(c *run.Call, o op.Op) {
	if ticket := c.Origin.Ticket; ticket.Number != 0 {
		o = &op.Ticketed{Op: o, Ticket: ticket}
	}
	s.committer.Submit(o, func(result journal.Result, err error) {
		if err != nil {
			c.Fail(err)
			return
		}
		defer c.Finish(&messages.Described{ID: c.ID, Relation: s.describe(s.journal.State(), result.Relation)})
		defer s.dispatchers.Changed(result.Relation.Generation())
		s.subscriptions.WasReset(result.Relation)
	})
}

// describe adds what only running actors know to what a state says of a relation.
func (s *Store) describe(state *journal.State, r *journal.Relation) messages.Relation {
	described := s.maintainers.Describe(state, r)
	s.dispatchers.Describe(state, &described)
	s.sealer.Describe(&described)
	s.shipper.Describe(&described)
	return described
}
