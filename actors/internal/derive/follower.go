package derive

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// A follower's views and transforms are its leader's, and are usually behind their sources. It cannot wait for them:
// a busy leader's never catch up. In a cluster it has the leader make the cut (leader.go).
//
// An archive's reader, or a stale read, cannot ask. Its cut has the rest worked out in memory (completer.go).
// Those rows have no cursors. Whoever follows one relation needs cursors and no coherence, and takes it as stored.

// follower is what only a follower's maintainers have. Their lock guards all but the first two fields.
type follower struct {
	completer *run.Ref
	// completing is set once the completer has been asked for anything. Until then no entry need wake it.
	completing atomic.Bool

	waiting []*Cut // for the completer
	asking  []*Cut // that wait for the leader
	stall   string // of every relation

	told      Stalls  // by a cluster's leader
	toldEarly *Stalls // as of an entry that is yet to come
}

// Follows reports whether the store is a follower.
func (all *Maintainers) Follows() bool { return all.follower != nil }

// Completes reports whether the store is a follower that works out a reader's cuts by itself.
func (all *Maintainers) Completes(reader *run.Call) bool {
	return all.Follows() && (all.config.Leader == nil || reader.Origin.Stale)
}

// Followed tells a follower of a new state. One in a cluster must be told of each, before there is another.
func (all *Maintainers) Followed() {
	if !all.Follows() {
		return
	}
	if all.follower.completing.Load() {
		all.follower.completer.Wake()
	}
	if all.config.Leader == nil {
		return
	}
	all.updateStalls()
	all.mu.Lock()
	asking := slices.Clone(all.follower.asking)
	all.mu.Unlock()
	for _, c := range asking {
		c.hear(nil, nil)
	}
}

// StallAll gives every relation of a follower a stall or, with no reason, ends that.
func (all *Maintainers) StallAll(reason string) {
	all.mu.Lock()
	changed := all.follower.stall != reason
	all.follower.stall = reason
	all.mu.Unlock()
	if changed {
		all.config.Routers.StallsChanged()
	}
}

func (all *Maintainers) stallInFollower(state *journal.State, generation uint64) string {
	if err := all.storedStall(state, generation); err != nil {
		return deliver.StallReason(err)
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, writer := range withUpstream(state, state.Writers(generation)) {
		if reason := all.follower.told.of(writer).Reason; reason != "" {
			return reason
		}
	}
	return all.follower.stall
}

// storedStall returns the stall that a state has of any maintainer which feeds a relation, or nil.
func (all *Maintainers) storedStall(state *journal.State, output uint64) error {
	for _, writer := range withUpstream(state, state.Writers(output)) {
		if r := state.Relation(writer); r.Progress().Stalled != "" {
			return all.errStalled(r, r.Progress().Stalled)
		}
	}
	return nil
}

// checkErased refuses a view that, as a state has it, may have something of an erased row.
func checkErased(state *journal.State, view *journal.Relation) error {
	holdsErased := func(writer uint64) bool { return behindErasure(state.Relation(writer), state) }
	writers := withUpstream(state, state.Writers(view.Generation()))
	if view.Kind == messages.View && slices.ContainsFunc(writers, holdsErased) {
		return messages.ErrUnavailable.Errorf("the view %q is behind, and %w", view.Name, deliver.ErrNotRebuilt)
	}
	return nil
}

// beginInFollower is takeMoment for a follower. The lock is held.
func (c *Cut) beginInFollower() {
	all := c.all
	c.state = all.env.Journal.Pin()
	c.answers = journal.Overlay{Relations: map[uint64]*journal.Relation{}, Unreadable: map[uint64]error{}}
	behind := all.Behind(c.state, c.wanted)
	if len(behind) > 0 && c.byLeader {
		c.pending = behind
		c.askLeader()
		return
	}
	if len(behind) > 0 && !c.asStored {
		all.follower.completing.Store(true)
		c.pending, c.toWake = behind, []*run.Ref{all.follower.completer}
		all.follower.waiting = append(all.follower.waiting, c)
		return
	}
	for _, generation := range behind {
		output := c.state.Relation(generation).Output()
		c.leaveAsStored(output, all.storedStall(c.state, output))
	}
}

// leaveAsStored has the cut keep an output as it is, which is unreadable if there is a cause. The lock is held.
func (c *Cut) leaveAsStored(output uint64, cause error) {
	if err := cmp.Or(checkErased(c.state, c.state.Relation(output)), cause); err != nil {
		c.answers.Unreadable[output] = err
	}
}

var errOnlyAlone = errors.New("this read-only copy cannot run what writes it, such as a transform that is a Go " +
	"function: read it by itself, or try again once the store has caught up")

// SeenBy returns a cut's state, under the same pins, as a read is to see it. In a follower, an output that cannot be
// worked out is taken as stored if the read has no other relation that it could disagree with.
func (all *Maintainers) SeenBy(read call.Traits, state *journal.State) *journal.State {
	if all.Follows() && (read.Relation != nil || read.SQL != nil && all.namesOne(*read.SQL, state)) {
		return state.Without(errOnlyAlone)
	}
	return state
}

// namesOne reports whether a statement is sure to read no more than one relation.
func (all *Maintainers) namesOne(sql string, state *journal.State) bool {
	if all.config.Reads == nil {
		return false
	}
	reads, count := all.config.Reads(sql), 0
	beneath := readThroughViews(state, reads)
	for r := range state.Relations() {
		if reads(r.Name) || slices.Contains(beneath, r.Generation()) {
			count++
		}
	}
	return count <= 1
}
