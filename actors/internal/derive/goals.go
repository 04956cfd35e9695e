package derive

import (
	"cmp"
	"errors"
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
)

// This file is the maintainers' side of cuts: taking one as a goal, and answering it.

// nextGoal returns what a maintainer is to work towards, pinned: its first cut if it has one, and
// else this moment if it is free to. It returns nil if there is nothing, or the cut waits for
// another maintainer, and an error if one of those has failed.
func (all *Maintainers) nextGoal(generation uint64, free bool) (*journal.State, *Cut, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	r := all.records[generation]
	// A cut holds a transform until all that write its target have answered, or the target would be past the cut.
	r.cuts = slices.DeleteFunc(r.cuts, func(c *Cut) bool { return !c.awaits(r.output) })
	if len(r.cuts) == 0 {
		if free {
			return all.env.Journal.Pin(), nil, nil
		}
		return nil, nil, nil
	}
	c := r.cuts[0]
	if !slices.Contains(c.pending, generation) {
		return nil, nil, nil
	}
	if c.isReplacedSince(generation) { // answering it has it take a later moment
		return nil, c, errOvertaken
	}
	for _, source := range c.state.Relation(generation).Derived.Sources {
		if c.awaits(source) {
			return nil, nil, nil
		}
		if err := c.answers.Unreadable[source]; err != nil {
			return nil, c, err
		}
	}
	r.goalAt = c.state.Moment()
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
	r := all.records[generation]
	if failure != nil {
		r.forget(c)
	}
	if c.state == nil || !slices.Contains(c.pending, generation) {
		return nil, false
	}
	if c.isReplacedSince(generation) {
		all.env.Reach("cut overtaken by a replacement")
		c.takeMoment()
		return all.actorsOf(c.members), len(c.pending) == 0
	}
	if failure == nil && r.goalAt != c.state.Moment() { // the cut has been torn since
		return nil, false
	}
	c.pending = slices.DeleteFunc(c.pending, func(other uint64) bool { return other == generation })
	output, now := c.state.Relation(generation).Output(), all.env.Journal.Pin()
	c.answers.From = append(c.answers.From, now)
	toWake := append(c.state.Writers(output), c.pending...)
	switch written := now.Relation(output); {
	case failure != nil && !errors.Is(failure, messages.ErrDropped):
		c.answers.Unreadable[output] = failure
	case written == nil:
		c.answers.Unreadable[output] = catalog.ErrDropped(c.state.Relation(output).Name)
	case c.awaits(output), c.answers.Unreadable[output] != nil:
	case written.LastShared() > c.state.Moment():
		all.env.Reach("cut torn by a transaction")
		if c.tears == nil {
			c.tears = map[uint64]int{}
		}
		c.tears[output]++
		c.takeMoment()
		toWake = slices.Clone(c.members)
	default:
		c.answers.Relations[output] = written
	}
	toWake = slices.DeleteFunc(toWake, func(other uint64) bool { return other == generation })
	return all.actorsOf(toWake), len(c.pending) == 0
}

// failCuts answers a maintainer's cuts with a failure, and then forgets it if it is gone for good.
// It stops once failure gives nil. That is asked for each cut, which may be newer than the last answer.
func (all *Maintainers) failCuts(generation uint64, failure func() error, gone bool) {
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
		cause := failure()
		if cause == nil {
			return
		}
		first.answer(generation, cause)
	}
}

// forget takes a cut out of the queue of a maintainer, unless that is gone. The lock is held.
func (r *record) forget(c *Cut) {
	if r != nil {
		r.cuts = slices.DeleteFunc(r.cuts, func(other *Cut) bool { return other == c })
	}
}

// actorsOf returns those of some maintainers that are not gone. The lock is held.
func (all *Maintainers) actorsOf(generations []uint64) (actors []*run.Ref) {
	for _, generation := range generations {
		if r := all.records[generation]; r != nil {
			actors = append(actors, r.actor)
		}
	}
	return actors
}

// hasUnevenSources reports whether a view has several sources, of which one is behind in a state. Its query
// might then see a transaction through one source and not through another.
func (all *Maintainers) hasUnevenSources(generation uint64, state *journal.State) bool {
	own := state.Relation(generation)
	return own != nil && all.areUneven(own.Derived.Sources, state)
}

func (all *Maintainers) areUneven(sources []uint64, state *journal.State) bool {
	return len(sources) > 1 && len(all.Behind(state, writingAny(sources))) > 0
}

// askForCut has the maintainer's sources, and then its own view, brought to one moment.
func (m *maintainer) askForCut() {
	if m.env.Hold() {
		m.env.Reach("view waits for its sources")
		m.asked = m.all.newCut(writingAny([]uint64{m.generation}), m.self.Wake)
		m.asked.Start()
	}
}

// takeAsked ends the cut that the maintainer asked for, if that is ready. If a source could not be brought up to
// date, it asks again when a stall ends, or else after a rest.
func (m *maintainer) takeAsked() {
	state := m.asked.Take()
	if state == nil {
		return
	}
	m.asked = nil
	defer m.env.Release()
	defer state.Unpin()
	own := state.Relation(m.generation)
	if own == nil {
		return
	}
	if _, err := state.Find(messages.Target{Name: own.Name}); err == nil {
		return
	}
	var stalls []string
	for _, source := range own.Derived.Sources {
		stalls = append(stalls, m.all.StallOf(source))
	}
	if cmp.Or(stalls...) == "" {
		m.rest(m.env.Tuning.RetryAfter)
		return
	}
	m.watcher.Watch(sourcesOf(state, own.Derived.Sources), stalls)
}

func (m *maintainer) giveUpAsked() {
	if asked := m.asked; asked != nil {
		m.asked = nil
		defer m.env.Release()
		asked.GiveUp()
	}
}
