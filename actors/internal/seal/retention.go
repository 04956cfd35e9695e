package seal

import (
	"github.com/leatdb/leat/journal"
)

// expiry tells the sealer that a generation's oldest commit may have outlived its retention.
type expiry struct{ generation uint64 }

// needsRetentionTimer reports whether a relation with a retention has rows again. An empty one has no timer.
func needsRetentionTimer(r *journal.Relation, before *journal.State) bool {
	if r.Retention == 0 || r.First() > r.Head() {
		return false
	}
	was := before.Relation(r.Generation())
	return was == nil || was.Head() < r.First()
}

// retain trims what has expired, and sets a timer for what has not.
func (a *sealer) retain(generation uint64) {
	state := a.env.Journal.Pin()
	defer state.Unpin()
	r := state.Relation(generation)
	if r == nil || r.Retention == 0 || a.timed[generation] == r.Retention || r.First() > r.Head() {
		return
	}
	trim, wait, err := r.Extents().Expiry(a.env.Clock.Now())
	if transform, unread := state.Unread(r); transform != nil {
		trim.Before = min(trim.Before, unread)
	}
	longest := 60 * a.env.Tuning.RetainEvery // the clock may jump, so no wait is long
	switch {
	case err != nil:
		a.env.Logger.Error("leat: cannot apply a stream's retention", "stream", r.Name, "error", err)
		wait = r.Retention
	case trim.Before <= r.First():
	default:
		a.env.Reach("trimmed by retention")
		a.store.Trim(r, trim)
	}
	a.timed[generation] = r.Retention
	// Each trim holds the stream's writers up for a commit, so they are kept a little apart.
	wait = min(max(wait, r.Retention/20, a.env.Tuning.RetainEvery), longest)
	a.env.Clock.AfterFunc(wait, func() { a.self.Send(expiry{generation}) })
}
