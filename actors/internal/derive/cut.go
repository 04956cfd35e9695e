package derive

import (
	"errors"
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
)

// Cut is one moment, to which some views and transforms are brought exactly, so that a read
// sees them as it sees their sources. A cut takes its state, and a maintainer takes one to
// work towards, under one lock. So no maintainer has gone past a cut that it is given.
type Cut struct {
	all    *Maintainers
	notify func()
	toWake []*run.Ref

	// These are under the lock of all.
	state   *journal.State // nil once it is taken or given up
	pending []uint64       // the maintainers that have not answered
	answers journal.Overlay
}

// newCut begins a cut of this moment. If that is not ready at once, notify is called when it is, from any goroutine.
func (all *Maintainers) newCut(wanted Wanted, notify func()) *Cut {
	all.mu.Lock()
	defer all.mu.Unlock()
	state := all.env.Journal.Pin()
	c := &Cut{all: all, notify: notify, state: state}
	c.answers = journal.Overlay{Relations: map[uint64]*journal.Relation{}, Unreadable: map[uint64]error{}}
	c.pending = all.Behind(state, wanted)
	for _, generation := range c.pending {
		r := all.started(generation)
		r.cuts, c.toWake = append(r.cuts, c), append(c.toWake, r.actor)
	}
	return c
}

// Start implements [deliver.Cut].
func (c *Cut) Start() { run.WakeAll(c.toWake) }

// Take implements [deliver.Cut].
func (c *Cut) Take() *journal.State {
	state, pins := c.close(false)
	unpinAll(pins)
	return state
}

// GiveUp implements [deliver.Cut].
func (c *Cut) GiveUp() {
	_, pins := c.close(true)
	unpinAll(pins)
}

// close returns pins to release, or none if the cut is not ready or has been ended.
func (c *Cut) close(givingUp bool) (state *journal.State, pins []*journal.State) {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	if c.state == nil || len(c.pending) > 0 && !givingUp {
		return nil, nil
	}
	if !givingUp {
		state = c.state.With(c.answers)
	}
	pins, c.state = append(slices.Clip(c.answers.From), c.state), nil
	return state, pins
}

func unpinAll(states []*journal.State) {
	for _, state := range states {
		defer state.Unpin() // so that one which panics leaves no other pinned
	}
}

// nextGoal returns what a maintainer is to work towards, pinned: its first cut if it has one, and
// else this moment if it is free to. It returns nil if there is nothing, or the cut waits for
// another maintainer, and an error if one of those has failed.
func (all *Maintainers) nextGoal(generation uint64, free bool) (*journal.State, *Cut, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	r := all.records[generation]
	r.cuts = slices.DeleteFunc(r.cuts, func(c *Cut) bool { return c.state == nil })
	if len(r.cuts) == 0 {
		if free {
			return all.env.Journal.Pin(), nil, nil
		}
		return nil, nil, nil
	}
	c := r.cuts[0]
	isPending := func(writer uint64) bool { return slices.Contains(c.pending, writer) }
	for _, source := range c.state.Relation(generation).Derived.Sources {
		if slices.ContainsFunc(c.state.Writers(source), isPending) {
			return nil, nil, nil
		}
		if err := c.answers.Unreadable[source]; err != nil {
			return nil, c, err
		}
	}
	return c.state.With(journal.Overlay{Relations: c.answers.Relations, From: c.answers.From}), c, nil
}

// answer tells a cut that a maintainer's output is now as of its moment, or why it cannot be.
func (c *Cut) answer(generation uint64, failure error) {
	others, ready := c.record(generation, failure)
	if ready {
		defer c.notify()
	}
	run.WakeAll(others)
}

func (c *Cut) record(generation uint64, failure error) (others []*run.Ref, ready bool) {
	all := c.all
	all.mu.Lock()
	defer all.mu.Unlock()
	if r := all.records[generation]; r != nil {
		r.cuts = slices.DeleteFunc(r.cuts, func(other *Cut) bool { return other == c })
	}
	if c.state == nil || !slices.Contains(c.pending, generation) {
		return nil, false
	}
	c.pending = slices.DeleteFunc(slices.Clone(c.pending), func(other uint64) bool { return other == generation })
	output, now := c.state.Relation(generation).Output(), all.env.Journal.Pin()
	c.answers.From = append(c.answers.From, now)
	switch {
	case failure != nil && !errors.Is(failure, messages.ErrDropped):
		c.answers.Unreadable[output] = failure
	case now.Relation(output) == nil:
		c.answers.Unreadable[output] = catalog.ErrDropped(c.state.Relation(output).Name)
	default:
		c.answers.Relations[output] = now.Relation(output)
	}
	for _, other := range c.pending {
		others = append(others, all.records[other].actor)
	}
	return others, len(c.pending) == 0
}

// failCuts answers a maintainer's cuts with a failure, and then forgets it if it is gone for good.
func (all *Maintainers) failCuts(generation uint64, failure error, gone bool) {
	for {
		var first *Cut
		all.mu.Lock()
		if r := all.records[generation]; r != nil && len(r.cuts) > 0 {
			first = r.cuts[0]
		} else if r != nil && gone {
			r.cancel()
			delete(all.records, generation)
		}
		all.mu.Unlock()
		if first == nil {
			return
		}
		first.answer(generation, failure)
	}
}
