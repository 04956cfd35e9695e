package derive

import (
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// Cut is one moment, to which some views and transforms are brought exactly, so that a read
// sees them as it sees their sources. A cut takes its state, and a maintainer takes one to
// work towards, under one lock. So no maintainer has gone past a cut that it is given.
//
// A transform's target has other writers. If a transaction writes to it before the transform has answered, the
// read would see that part of the transaction and not the rest. The cut is then torn, and takes a later moment.
type Cut struct {
	all    *Maintainers
	wanted Wanted
	notify func()
	exact  bool // it fails sooner than leave a target behind its sources
	// asStored is set if its moment gives cursors. A follower then takes the outputs as they are stored.
	asStored bool
	// byLeader is set if it is a follower's, and its leader makes it.
	byLeader bool
	toWake   []*run.Ref

	// These are under the lock of all.
	state   *journal.State // nil once it is taken or given up
	members []uint64       // the maintainers that it has been given to
	pending []uint64       // those that have not answered
	answers journal.Overlay
	earlier []*journal.State // the pins of its earlier moments
	tears   map[uint64]int   // by target
	asking  *asking          // while it waits for the leader
}

// mostTears is how often one target may move a cut. After that the cut takes the target as it is stored, which
// is as late as the read needs, though perhaps behind its sources. So no writer can keep a read waiting.
const mostTears = 2

// newCut begins a cut of this moment. If that is not ready at once, notify is called when it is, from any goroutine.
func (all *Maintainers) newCut(wanted Wanted, notify func()) *Cut {
	return all.begin(&Cut{wanted: wanted, notify: notify})
}

func (all *Maintainers) beginFor(reader *run.Call, c *Cut) *Cut {
	c.byLeader = all.Follows() && !all.Completes(reader)
	return all.begin(c)
}

func (all *Maintainers) begin(c *Cut) *Cut {
	all.mu.Lock()
	defer all.mu.Unlock()
	c.all = all
	if all.Follows() {
		c.beginInFollower()
		return c
	}
	c.takeMoment()
	c.toWake = all.actorsOf(c.members)
	return c
}

// takeMoment has the cut be of this moment, and last in the queue of each maintainer that it needs. The lock is held.
func (c *Cut) takeMoment() {
	all := c.all
	for _, generation := range c.members {
		all.records[generation].forget(c)
	}
	if c.state != nil {
		c.earlier = slices.Concat(c.earlier, c.answers.From, []*journal.State{c.state})
	}
	c.state = all.env.Journal.Pin()
	c.answers = journal.Overlay{Relations: map[uint64]*journal.Relation{}, Unreadable: map[uint64]error{}}
	c.pending = nil
	for _, generation := range all.Behind(c.state, c.wanted) {
		output := c.state.Relation(c.state.Relation(generation).Output())
		switch {
		case c.tears[output.Generation()] < mostTears:
			r := all.started(generation)
			r.cuts, c.pending = append(r.cuts, c), append(c.pending, generation)
		case c.exact:
			c.answers.Unreadable[output.Generation()] = errTorn(output.Name)
		}
	}
	c.members = run.With(c.members, c.pending...)
}

func errTorn(target string) error {
	refusal := messages.ErrConflict.Errorf(
		"other transactions kept writing to %q while it was being brought up to date: run this one again", target)
	refusal.Rerun = true
	return refusal
}

// Start implements [deliver.Cut].
func (c *Cut) Start() { run.WakeAll(c.toWake) }

// Take implements [deliver.Cut].
func (c *Cut) Take() *journal.State {
	state, release := c.close(false)
	if release != nil {
		release()
	}
	return state
}

// GiveUp implements [deliver.Cut].
func (c *Cut) GiveUp() {
	if _, release := c.close(true); release != nil {
		release()
	}
}

// close returns what lets go of the cut's pins and maintainers, or nil if the cut is not ready or has been ended.
func (c *Cut) close(givingUp bool) (state *journal.State, release func()) {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	if c.state == nil || len(c.pending) > 0 && !givingUp {
		return nil, nil
	}
	if !givingUp {
		state = c.state.With(c.answers)
	}
	var waiting []*run.Ref // for one another, perhaps
	if len(c.pending) > 0 {
		waiting = c.all.actorsOf(c.members)
	}
	pins := slices.Concat(c.earlier, c.answers.From, []*journal.State{c.state}, c.stopAsking())
	c.state = nil
	return state, func() {
		defer unpinAll(pins)
		run.WakeAll(waiting)
	}
}

// awaits reports whether some writer of a relation has not answered. The lock is held.
func (c *Cut) awaits(generation uint64) bool {
	isPending := func(writer uint64) bool { return slices.Contains(c.pending, writer) }
	return c.state != nil && slices.ContainsFunc(c.state.Writers(generation), isPending)
}

func unpinAll(states []*journal.State) {
	for _, state := range states {
		defer state.Unpin() // so that one which panics leaves no other pinned
	}
}
