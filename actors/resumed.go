package actors

import (
	"cmp"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Anchor is what a subscription or a live query was bound to when it began.
type Anchor struct {
	// Generations are a live query's sources, or a subscription's relation and then its name, if it has one.
	Generations []uint64
	Version     int             // of a subscription's columns
	Head        messages.Cursor // where its relation ended
	Bound       timeline.Moment // whose columns a live query's names mean
}

// Resumed lets a subscription or a live query carry on from where it was cut off, so that
// its consumer cannot tell.
type Resumed struct {
	Anchor
	After    messages.Cursor // the last that it gave, if any
	Seen     uint64          // the last row that it gave, if that is inside a commit
	Greeted  bool
	CaughtUp bool
	Stalled  string // the reason of the stall that its consumer knows of
	Paused   bool   // its consumer is behind, so it starts with no credit
	// Unacknowledged are the commits that a named subscription has given and that hold its place back, in order.
	Unacknowledged []Span
}

// Span is a step of a subscription, from the end of the one before it.
type Span struct{ After, Last uint64 }

// holds returns why the view is not of the store that was followed, or lacks what was.
func (r *Resumed) holds(state *journal.State, target messages.Target) error {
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

// start returns where a subscription with no name goes on.
func (r *Resumed) start(asked messages.Start) messages.Start {
	if r.After != "" || asked == (messages.Start{}) {
		return messages.Start{After: cmp.Or(r.After, r.Head)}
	}
	return asked
}

// restore gives a ledger what the holder had been given, up to told.
func (r *Resumed) restore(l *ledger, told uint64) {
	add := func(e entry) {
		if n := len(l.open); e.last > l.place.Passed && e.last <= told && (n == 0 || e.last > l.open[n-1].last) {
			l.open = append(l.open, e)
		}
	}
	for _, commit := range r.Unacknowledged {
		add(entry{last: commit.After, acked: true, marker: true})
		add(entry{last: commit.Last})
	}
	add(entry{last: told, acked: true, marker: true})
}
