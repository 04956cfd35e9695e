package actors

import (
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/internal/tokens"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// This file has what servers ask of a store beside requests.

// Tickets is what a store knows of one client's writes.
type Tickets struct {
	Redeemed []journal.Redeemed
	Expired  timeline.Moment // a ticket that was stored by then may be missing
	Doubt    bool            // storage has failed, so any may be on disk and yet missing
}

// Tickets calls done, from any goroutine, once each write that has been answered is also
// settled: one that was answered with outcome_unknown may still have been on its way to the disk.
func (s *Store) Tickets(client uint64, done func(Tickets, error)) {
	afterBarrier := func(journal.Result, error) {
		t := Tickets{Doubt: s.journal.Stopped() != nil}
		t.Redeemed, t.Expired = s.journal.State().Tickets(client)
		done(t, nil)
	}
	if s.Closing() || !s.committer.Submit(nil, afterBarrier) {
		done(Tickets{}, run.ErrClosed())
	}
}

// ForgetTickets removes, in the background, those of a client that will not come back.
func (s *Store) ForgetTickets(client uint64) {
	s.committer.Submit(&op.ForgetTickets{Client: client}, func(journal.Result, error) {})
}

// CheckStart returns why a subscription could not start where it asks to, without starting it.
func (s *Store) CheckStart(origin *call.Origin, r *messages.Subscribe) error {
	narrowed, err := tokens.Narrow(s.journal.State(), origin, r)
	if err != nil {
		return err
	}
	return s.subscriptions.CheckStart(narrowed.(*messages.Subscribe))
}

// Authenticate returns the scope of a token, or nil if the store has no such token that is valid. It may block.
func (s *Store) Authenticate(token string) (*journal.Scope, error) {
	return s.tokens.Authenticate(token)
}

// HeadCursor returns the cursor that follows all the commits of one relation, or of several.
func (s *Store) HeadCursor(targets []messages.Target) (messages.Cursor, error) {
	all, err := s.journal.State().FindSeveral(targets)
	if err != nil {
		return "", err
	}
	return all.HeadCursor(), nil
}

// Input returns the columns that rows for a write are encoded with, or why it would be refused.
func (s *Store) Input(
	scope *journal.Scope, target messages.Target, action messages.Action, create *messages.Definition,
) (*messages.Schema, error) {
	if scope != nil {
		var err error
		if target, err = s.tokens.Bind(scope, target); err != nil {
			return nil, err
		}
	}
	relation, _, err := s.streams.IngestTarget(target, action, create)
	if err != nil {
		return nil, err
	}
	if relation.Kind != messages.Table || action > messages.DeleteRows {
		action = messages.InsertRows // the write itself is refused
	}
	return relation.Version().Input(action).Schema, nil
}
