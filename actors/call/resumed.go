package call

import (
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Anchor is what a subscription or a live query was bound to when it began.
type Anchor struct {
	// Generations are a live query's sources, or a subscription's relations and then its name, if it has one.
	Generations []uint64
	Version     int             // of a subscription's columns
	Head        messages.Cursor // where its relation ended
	// Bound is the moment whose columns the names of a live query, or of several relations, mean. For a named
	// subscription it is that of its last reset.
	Bound timeline.Moment
}

// Resumed lets a subscription or a live query carry on from where it was cut off, so that its consumer cannot tell.
type Resumed struct {
	Anchor
	After    messages.Cursor // the last that it gave, if any
	Seen     uint64          // the last row that it gave, if that is inside a commit
	Within   string          // of several relations, the one that Seen is a row of
	Greeted  bool            // it has given its schema
	CaughtUp bool
	Stalled  string // the reason of the stall that its consumer knows of
	Paused   bool   // its consumer is behind, so it starts with no credit
	// Unacknowledged are the commits that a named subscription has given and that hold its place back, in order.
	Unacknowledged []Delivered
}

// Delivered is a step that a subscription has given: the end of the one before it, and its own.
type Delivered struct{ After, Last uint64 }

// Check returns why a state is not of the store that was being followed, or lacks what was.
func (r *Resumed) Check(state *journal.State, target messages.Target) error {
	if r.Head != "" {
		if _, _, err := state.Resume(target, r.Head); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(r.Generations, func(generation uint64) bool { return state.Relation(generation) == nil }) {
		return messages.ErrDropped.Errorf("what was being followed was dropped")
	}
	return nil
}
