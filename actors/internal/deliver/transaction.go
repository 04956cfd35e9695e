package deliver

import (
	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// claim is a transaction's hold on a named subscription, which it is moving through a sequence number.
type claim struct {
	by      *commit.Transaction
	through uint64
}

// AckWithin makes an acknowledgement a part of a transaction. Only a subscription's place is stored, so that is
// refused unless it moves the place past its commit, and no other transaction may be doing so.
func (s *Subscriptions) AckWithin(t *commit.Transaction, r *messages.Ack) error {
	own, last, err := s.findAck(r)
	if err != nil {
		return err
	}
	generation := own.Generation()
	s.ledgers.mu.Lock()
	defer s.ledgers.mu.Unlock()
	held := s.ledgers.claims[generation]
	if held != nil && held.by != t {
		return messages.ErrConflict.Errorf(
			"another transaction is acknowledging a commit of %q: nothing was stored", own.Name)
	}
	own = s.env.Journal.State().Relation(generation) // which has all that earlier claims stored
	if own == nil {
		return catalog.ErrDropped(r.Subscription)
	}
	passed := own.Progress().Place().Passed
	if held != nil {
		passed = held.through
	}
	if err := s.ledgers.of(own).checkNext(own.Name, passed, last, r.Through); err != nil {
		return err
	}
	if held == nil {
		held = &claim{by: t}
		s.ledgers.claims[generation] = held
		t.OnEnd(func(err error) { s.release(own, err == nil) })
	}
	held.through = last
	place := catalog.Place{Passed: last, Acknowledged: last}
	t.Acknowledge(&op.Acknowledge{Generation: generation, Place: place, Reset: own.Progress().Reset})
	return nil
}

// release ends a claim. If its transaction is stored, the place may move further, over what needs no acknowledgement.
func (s *Subscriptions) release(own *journal.Relation, stored bool) {
	s.ledgers.mu.Lock()
	through, l := s.ledgers.claims[own.Generation()].through, s.ledgers.of(own)
	delete(s.ledgers.claims, own.Generation())
	var place catalog.Place
	if stored {
		place, _ = l.ack(own.Name, through, true) // if that fails, the place is further on already
	}
	s.ledgers.mu.Unlock()
	if place.Passed > through {
		s.committer.Submit(l.storing(place), ignoreOutcome)
	}
}

// checkNext returns why the commit that ends at last is not the first after passed that needs acknowledging.
func (l *ledger) checkNext(name string, passed, last uint64, through bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	passed = max(passed, l.place.Passed)
	done := last <= passed
	var next uint64
	for _, step := range l.open {
		if next == 0 && !step.acked && step.last > passed {
			next = step.last
		}
		done = done || step.last == last && step.acked && !step.marker
		if step.last >= last {
			break
		}
	}
	switch {
	case done:
		return messages.ErrConflict.Errorf("the commit is already acknowledged for %q: nothing was stored", name)
	case through || next == last:
		return nil
	case next == 0 || next > last:
		return errNotDelivered(name)
	}
	return messages.ErrConflict.Errorf("an earlier commit of %q, at sequence number %d, is not acknowledged: "+
		"transactions acknowledge in order, unless the subscription is shared", name, next)
}
