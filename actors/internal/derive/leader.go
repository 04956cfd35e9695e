package derive

import (
	"maps"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// A cut is made of states that the log has had, and a cluster's follower passes through each of those too. So its
// leader makes the cut and only says which they are. The follower keeps the states that come meanwhile, and puts the
// same cut together from its own. No row travels, and nothing is worked out twice.

// Leader is how a cluster's follower reaches its leader's maintainers.
type Leader interface {
	// AskForCut has the leader make a [PeerCut], and gives told its outlines until one is done or stop is called.
	// Neither it nor stop blocks, or calls told itself.
	AskForCut(maintainers []uint64, told func(*Outline)) (stop func())
}

// Outline is a cut as it stands. It names each state by how many entries that has had.
type Outline struct {
	State   uint64
	Outputs []OutlinedOutput
	Done    bool
	// Now is the leader's latest state. A later outline names none before it that this one does not.
	Now uint64
}

// OutlinedOutput is a relation that a cut takes from a later state, or cannot read.
type OutlinedOutput struct {
	Generation uint64
	State      uint64
	Unreadable *messages.Error
}

func (o *Outline) states() []uint64 {
	states := []uint64{o.State}
	for _, output := range o.Outputs {
		if output.Unreadable == nil {
			states = append(states, output.State)
		}
	}
	return states
}

// PeerCut is a leader's cut for a follower. It ends with GiveUp.
type PeerCut struct{ *Cut }

// CutForPeer begins a cut of some maintainers. Unless that is done at once, notify is called when it is.
func (all *Maintainers) CutForPeer(maintainers []uint64, notify func()) PeerCut {
	wanted := func(_ *journal.State, r *journal.Relation) bool { return slices.Contains(maintainers, r.Generation()) }
	c := all.newCut(wanted, notify)
	c.Start()
	return PeerCut{c}
}

// Outline returns how the cut stands.
func (c PeerCut) Outline() *Outline {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	o := &Outline{State: c.state.Entries(), Done: len(c.pending) == 0, Now: c.all.env.Journal.State().Entries()}
	for _, generation := range slices.Sorted(maps.Keys(c.answers.Relations)) {
		hasIt := func(s *journal.State) bool { return s.Relation(generation) == c.answers.Relations[generation] }
		from := c.answers.From[slices.IndexFunc(c.answers.From, hasIt)]
		o.Outputs = append(o.Outputs, OutlinedOutput{Generation: generation, State: from.Entries()})
	}
	for _, generation := range slices.Sorted(maps.Keys(c.answers.Unreadable)) {
		cause := messages.ErrUnavailable.Wrap(c.answers.Unreadable[generation])
		o.Outputs = append(o.Outputs, OutlinedOutput{Generation: generation, Unreadable: cause})
	}
	return o
}

// asking is a follower's request for a cut.
type asking struct {
	maintainers []uint64
	stop        func()
	outline     *Outline         // the latest, or nil
	kept        []*journal.State // pinned, oldest first: those that an outline names, or may yet
	seen        uint64           // the latest state that it has been offered
}

// mostKept bounds the states that a request keeps while it hears nothing from the leader. It then starts again.
const mostKept = 1024

// askLeader begins a request. The lock is held.
func (c *Cut) askLeader() {
	all, now := c.all, c.all.env.Journal.Pin()
	all.env.Reach("follower asks its leader for a cut")
	a := &asking{maintainers: c.wanted.in(now), kept: []*journal.State{now}, seen: now.Entries()}
	c.asking, all.follower.asking = a, append(all.follower.asking, c)
	a.stop = all.config.Leader.AskForCut(a.maintainers, func(o *Outline) { c.hear(a, o) })
}

// stopAsking ends the request, if there is one, and returns the states to unpin. The lock is held.
func (c *Cut) stopAsking() []*journal.State {
	a := c.asking
	if a == nil {
		return nil
	}
	f := c.all.follower
	c.asking, f.asking = nil, slices.DeleteFunc(f.asking, func(other *Cut) bool { return other == c })
	a.stop()
	return a.kept
}

// hear takes in the follower's latest state and, unless a is nil, an outline for that request.
func (c *Cut) hear(a *asking, o *Outline) {
	unneeded, ready := c.advance(a, o)
	defer unpinAll(unneeded)
	if ready {
		c.notify()
	}
}

func (c *Cut) advance(of *asking, o *Outline) (unneeded []*journal.State, ready bool) {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	a := c.asking
	if a == nil {
		return nil, false
	}
	if of == a && (a.outline == nil || o.Done || o.Now >= a.outline.Now) {
		a.outline = o
	}
	unneeded = a.keep(c.all.env.Journal.Pin())
	arrived := a.outline != nil && a.outline.Done && slices.Max(a.outline.states()) <= a.seen
	if !arrived && len(a.kept) <= mostKept {
		return unneeded, false
	}
	ready = arrived && c.assemble()
	unneeded = append(unneeded, c.stopAsking()...)
	if !ready {
		c.all.env.Reach("follower asks for a cut again")
		c.askLeader()
	}
	return unneeded, ready
}

// keep takes a pinned state, and returns all that it has no more use for.
func (a *asking) keep(now *journal.State) (unneeded []*journal.State) {
	if now.Entries() > a.seen {
		a.kept, a.seen = append(a.kept, now), now.Entries()
	} else {
		unneeded = append(unneeded, now)
	}
	if a.outline == nil {
		return unneeded
	}
	named := a.outline.states()
	a.kept = slices.DeleteFunc(a.kept, func(s *journal.State) bool {
		if slices.Contains(named, s.Entries()) || !a.outline.Done && s.Entries() >= a.outline.Now {
			return false
		}
		unneeded = append(unneeded, s)
		return true
	})
	return unneeded
}

// assemble makes the cut that the outline tells of. It reports false if a state was not kept, or if the read turns out
// to need a maintainer that was not asked for. The lock is held.
func (c *Cut) assemble() bool {
	a, states := c.asking, map[uint64]*journal.State{}
	for _, s := range a.kept {
		states[s.Entries()] = s
	}
	if slices.ContainsFunc(a.outline.states(), func(entries uint64) bool { return states[entries] == nil }) {
		return false
	}
	base := states[a.outline.State]
	if slices.ContainsFunc(c.wanted.in(base), func(m uint64) bool { return !slices.Contains(a.maintainers, m) }) {
		return false
	}
	base.PinAgain()
	c.earlier, c.state, c.pending = append(c.earlier, c.state), base, nil
	for _, output := range a.outline.Outputs {
		if output.Unreadable != nil {
			c.answers.Unreadable[output.Generation] = output.Unreadable
		} else {
			c.answers.Relations[output.Generation] = states[output.State].Relation(output.Generation)
		}
	}
	c.answers.From, a.kept = a.kept, nil
	return true
}
