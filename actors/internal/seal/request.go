package seal

import (
	"cmp"
	"context"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// request asks that the sealer be thorough with some relations, one after another.
type request struct {
	call    *run.Call
	ctx     context.Context // ends when the call is asked to
	targets []target
	checked bool  // the first target's indexes are sound, or cannot be made so
	damage  error // the first that a finished target has
}

// target is a relation, and the last row of it that must be sealed.
type target struct{ generation, head uint64 }

// Seal answers a call once the rows that are there now are in as few files as may be, and no file that the
// store uses has what was trimmed or dropped.
func (s *Sealer) Seal(c *run.Call, r *messages.Seal) error {
	state := s.env.Journal.State()
	generations := state.Generations()[1:] // the catalog's own stream is sealed only when it is large
	if r.Relation != (messages.Target{}) {
		relation, err := state.Find(r.Relation)
		if err != nil {
			return err
		}
		generations = []uint64{relation.Generation()}
	}
	asked := &request{call: c}
	for _, generation := range generations {
		if head := state.Relation(generation).Head(); head > 0 {
			asked.targets = append(asked.targets, target{generation, head})
		}
	}
	if err := c.Track(); err != nil {
		return err
	}
	s.actor.Send(asked)
	return nil
}

func (a *sealer) accept(r *request) {
	a.requests = append(a.requests, r)
	a.resting.Store(false)
	ctx, cancel := context.WithCancel(context.Background())
	r.ctx = ctx
	r.call.OnWake(func() {
		if r.call.Ended() != nil {
			cancel()
		}
		a.Nudge()
	})
}

// requested returns the relation to be thorough with now, if there is one.
func (a *sealer) requested() (target, bool) {
	if len(a.requests) == 0 || !a.requests[0].checked {
		return target{}, false
	}
	return a.requests[0].targets[0], true
}

// inTail reports whether any of a target's rows are not sealed yet.
func (a *sealer) inTail(t target, r *journal.Relation) bool {
	task, due := a.task(tailLane, r, t.head, true)
	return due && task.From <= t.head
}

// answer finishes the first request.
func (a *sealer) answer(err error) {
	finish(a.requests[0].call, err)
	a.requests = a.requests[1:]
}

func finish(c *run.Call, err error) {
	if err != nil {
		c.Fail(err)
	} else {
		c.Finish(&messages.Done{ID: c.ID})
	}
}

// serveRequest moves the first request on, and reports whether it did.
func (a *sealer) serveRequest() bool {
	for _, r := range a.requests {
		if cause := r.call.Ended(); cause != nil {
			r.call.Fail(cause)
		}
	}
	if len(a.requests) == 0 {
		return false
	}
	first := a.requests[0]
	if first.call.Finished() {
		a.answer(nil)
		return true
	}
	if len(first.targets) == 0 {
		a.scrubFor(first)
		a.requests = a.requests[1:]
		return true
	}
	state := a.env.Journal.Pin()
	defer state.Unpin()
	t := first.targets[0]
	r := state.Relation(t.generation)
	if r != nil && !first.checked {
		first.checked = true
		delete(a.damage, t.generation)
		if err := a.damageOf(t.generation).RepairIndexes(first.ctx, r.Extents()); err != nil {
			a.answer(cmp.Or(first.call.Ended(), err))
		}
		return true
	}
	for _, l := range a.lanes {
		if l.job != nil && l.job.generation == t.generation && !l.working() {
			return false // its files are about to change
		}
	}
	if _, due := a.task(fileLane, r, t.head, true); due || a.inTail(t, r) {
		return false
	}
	if r != nil && first.damage == nil {
		if err := a.damageOf(t.generation).Remaining(r.Extents()); err != nil {
			first.damage = messages.ErrCorrupt.Errorf("all else is sealed, but in %q %s: put it back with "+
				"`leat repair`, or trim its rows", r.Name, messages.ErrCorrupt.Wrap(err).Message)
		}
	}
	first.targets, first.checked = first.targets[1:], false
	return true
}
