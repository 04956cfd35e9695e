package actors

import (
	"context"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/compact"
	"github.com/leatdb/leat/messages"
)

// order is a request that the sealer be thorough with some relations, one after another.
type order struct {
	call    *call
	targets []target
	checked bool // the first target's indexes are sound
}

type target struct{ generation, head uint64 }

func (s *Store) seal(c *call, r *messages.Seal) error {
	state, o := s.journal.State(), &order{call: c}
	generations := state.Generations()[1:] // the catalog's own stream is sealed only when it is large
	if r.Relation != (messages.Target{}) {
		relation, err := state.Find(r.Relation)
		if err != nil {
			return err
		}
		generations = []uint64{relation.Generation()}
	}
	for _, generation := range generations {
		if state.Relation(generation).Head() == 0 {
			continue
		}
		o.targets = append(o.targets, target{generation, state.Relation(generation).Head()})
	}
	if err := s.track(c); err != nil {
		return err
	}
	s.sealer.send(o)
	return nil
}

func (a *sealer) accept(o *order) {
	a.orders = append(a.orders, o)
	a.store.nudges.resting.Store(false)
	o.call.onWake(func() { a.store.nudge() })
}

// ordered returns the relation to be thorough with now, if there is one.
func (a *sealer) ordered() (target, bool) {
	if len(a.orders) == 0 || !a.orders[0].checked {
		return target{}, false
	}
	return a.orders[0].targets[0], true
}

// sealing reports whether any of a target's rows are still in the tail.
func (a *sealer) sealing(t target, r *journal.Relation) bool {
	span, due := a.chore(tailLane, r, t.head, true)
	return due && span.From <= t.head
}

func (a *sealer) answer(err error) {
	c := a.orders[0].call
	if err != nil {
		c.fail(err)
	} else {
		c.finish(&messages.Done{ID: c.id})
	}
	a.orders = a.orders[1:]
}

// serveOrder moves the first order on, and reports whether it did.
func (a *sealer) serveOrder() bool {
	for _, o := range a.orders {
		if cause := o.call.ended(); cause != nil {
			o.call.fail(cause)
		}
	}
	if len(a.orders) == 0 {
		return false
	}
	o := a.orders[0]
	if len(o.targets) == 0 || o.call.finished.Load() {
		a.answer(nil)
		return true
	}
	state := a.store.journal.Pin()
	defer state.Unpin()
	t := o.targets[0]
	r := state.Relation(t.generation)
	if r != nil && !o.checked {
		o.checked = true
		delete(a.damaged, t.generation)
		if err := compact.RepairIndexes(context.Background(), r.Extents()); err != nil {
			a.answer(err)
		}
		return true
	}
	for _, l := range a.lanes {
		if l.job != nil && l.job.generation == t.generation && l.job.op != nil {
			return false // its files are about to change
		}
	}
	if _, due := a.chore(fileLane, r, t.head, true); due || a.sealing(t, r) {
		return false
	}
	o.targets, o.checked = o.targets[1:], false
	return true
}
