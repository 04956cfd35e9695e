package seal

import (
	"cmp"
	"time"

	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// mostEventsChecked bounds one trim of entities' events, for which the sealer and then the stream read each one's key.
const mostEventsChecked = 1 << 18

// expiry tells the sealer that a generation's oldest commit may have outlived its retention.
type expiry struct{ generation uint64 }

// heldBack is what retention last found of a relation that it could not trim in full.
type heldBack struct {
	due       uint64         // it would have trimmed the changes before this
	recovered *messages.Hold // the entity or the persistent actor that was in its way, if any
}

func hasRowsToRetain(r *journal.Relation) bool {
	return r != nil && r.Retains() != messages.Retain{} && r.First() <= r.Head()
}

// needsRetentionTimer reports whether a relation with a retention has rows again. An empty one has no timer.
func needsRetentionTimer(r *journal.Relation, before *journal.State) bool {
	if !hasRowsToRetain(r) {
		return false
	}
	was := before.Relation(r.Generation())
	return was == nil || was.Head() < r.First()
}

// retain trims what has expired and is not held, and sets a timer for the rest.
func (a *sealer) retain(generation uint64) {
	state := a.env.Journal.Pin()
	defer state.Unpin()
	r := state.Relation(generation)
	if !hasRowsToRetain(r) {
		a.heldBack.Delete(generation)
		a.env.Resolve(failing(generation, retaining))
		return
	}
	if a.timed[generation] == r.Retains() {
		return
	}
	longest := 60 * a.env.Tuning.RetainEvery // the clock may jump, so no wait is long
	wait, err := a.trimExpired(state, r)
	if err != nil {
		a.report(generation, retaining, err)
		wait = cmp.Or(r.Retention, longest)
	} else {
		a.env.Resolve(failing(generation, retaining))
	}
	a.timed[generation] = r.Retains()
	// Each trim holds the stream's writers up for a commit, so they are kept a little apart.
	wait = min(max(wait, a.env.Tuning.RetainEvery), longest)
	a.env.Clock.AfterFunc(wait, func() { a.self.Send(expiry{generation}) })
}

// trimExpired starts a trim if one is called for, and returns how long it is until there may be more to do.
func (a *sealer) trimExpired(state *journal.State, r *journal.Relation) (wait time.Duration, err error) {
	due, wait, err := a.findDue(r)
	if err != nil {
		return 0, err
	}
	checked := due
	if kind, _ := state.Recovers(r); kind != "" && due-r.First() > mostEventsChecked {
		end, err := r.Extents().CommitOf(r.First() + mostEventsChecked)
		if err != nil {
			return 0, err
		}
		checked = end.Last + 1
	}
	before := checked
	recovered, err := commit.FirstUnsnapshotted(state, r, checked-1)
	if err != nil {
		return 0, err
	}
	if recovered != nil {
		before = recovered.From
	}
	if holders := state.Holders(r); len(holders) > 0 {
		before = min(before, holders[0].HoldOn(r).From)
	}
	if before < checked {
		a.heldBack.Store(r.Generation(), heldBack{due, recovered})
	} else {
		a.heldBack.Delete(r.Generation())
	}
	if before > r.First() {
		a.env.Reach("trimmed by retention")
		a.store.Trim(r, messages.Trim{Before: before})
	}
	if before == checked && checked < due {
		return 0, nil
	}
	return wait, nil
}

// findDue returns the first change that a relation's retention would keep, and how long that is likely to stay so.
func (a *sealer) findDue(r *journal.Relation) (due uint64, wait time.Duration, err error) {
	due = r.First()
	if r.Retention > 0 {
		trim, next, err := r.Extents().Expiry(a.env.Clock.Now())
		if err != nil {
			return 0, 0, err
		}
		due, wait = trim.Before, max(next, r.Retention/20)
	}
	if r.RetentionBytes == 0 {
		return due, wait, nil
	}
	fitting := r.Extents().NewestWithin(r.RetentionBytes)
	oversize, err := r.Extents().LastSoundCommit(func(c timeline.Stamp) bool { return c.Last < fitting })
	return max(due, oversize.Last+1), 0, err
}

// Describe adds to a relation's holds how far they keep its retention back.
func (s *Sealer) Describe(r *messages.Relation) {
	stored, _ := s.heldBack.Load(r.Generation)
	found, _ := stored.(heldBack)
	for i := range r.Holds {
		hold := &r.Holds[i]
		if by := found.recovered; by != nil && by.Kind == hold.Kind && by.From >= r.First {
			*hold = *by
		}
		if hold.From > 0 && hold.From < found.due {
			hold.Overdue = found.due - hold.From
		}
	}
}
