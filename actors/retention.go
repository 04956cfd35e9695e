package actors

import (
	"context"
	"slices"

	"github.com/leatdb/leat/messages"
)

// expiry tells the sealer that a generation's oldest commit may have outlived its retention.
type expiry struct{ generation uint64 }

// retain trims what has expired, and sets a timer for what has not. With no commit held
// there is none, and the committer tells of the next.
func (a *sealer) retain(generation uint64) {
	s := a.store
	state := s.journal.Pin()
	defer state.Unpin()
	r := state.Relation(generation)
	if r == nil || r.Retention == 0 || a.timed[generation] == r.Retention || r.First() > r.Head() {
		return
	}
	trim, wait, err := r.Extents().Expiry(s.Clock.Now())
	longest := 60 * s.Tuning.RetainEvery
	switch {
	case err != nil:
		s.Logger.Error("leat: cannot apply a stream's retention", "stream", r.Name, "error", err)
		wait = r.Retention
	case trim.Before <= r.First():
	case !a.spared[generation] && slices.ContainsFunc(state.Dependents(generation), s.crew.undeclared):
		// A program can declare its function only after Open, and would lose what expired while it was down.
		a.spared[generation], wait = true, longest
	default:
		s.reached("trimmed by retention")
		s.serve(context.Background(), &call{store: s, internal: true, sink: sinkFunc(func(messages.Reply) {})},
			&messages.Alter{Relation: messages.Target{Name: r.Name, Generation: generation}, Change: trim})
	}
	// Each trim holds the stream's writers up for a commit, so they are kept a little apart.
	// The clock may jump, so no wait is long.
	a.timed[generation] = r.Retention
	wait = min(max(wait, r.Retention/20, s.Tuning.RetainEvery), longest)
	s.Clock.AfterFunc(wait, func() { a.self.send(expiry{generation}) })
}
