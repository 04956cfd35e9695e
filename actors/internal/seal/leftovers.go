package seal

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/compact"
)

// This file takes trimmed rows and dropped columns out of the files where no other task would. It waits first, for
// longer the more it has to write, so that all the trims of that time share one rewrite.

// cleanups is what one life of the sealer knows of them, by generation.
type cleanups struct {
	pending map[uint64]*cleanup
	done    map[uint64]compact.Leftovers
}

// cleanup is one relation's. It is also the message that ends its wait.
type cleanup struct {
	generation uint64
	leftovers  compact.Leftovers // as they were at the end of its wait
	due        bool
}

// planCleanups begins the wait of each relation that has new leftovers, and ends the cleanups that are done.
func (a *sealer) planCleanups(changed []uint64) {
	state, all := a.env.Journal.State(), &a.cleanups
	for _, generation := range changed {
		r, c := state.Relation(generation), all.pending[generation]
		if r == nil {
			delete(all.pending, generation)
			delete(all.done, generation)
			delete(a.damage, generation)
			continue
		}
		if c != nil && c.due && c.leftovers.Gone(r.Extents()) {
			a.env.Reach("leftovers removed")
			all.done[generation] = c.leftovers
			delete(all.pending, generation)
			a.committer.ScrubSoon()
		}
		leftovers := compact.LeftoversOf(r.Extents())
		if !r.Hidden && all.pending[generation] == nil && leftovers != all.done[generation] {
			next := &cleanup{generation: generation}
			all.pending[generation] = next
			wait := a.env.Tuning.LeftoversWait(leftovers.Cost(r.Extents()))
			a.env.Clock.AfterFunc(wait, func() { a.self.Send(next) })
		}
	}
	if a.space.Full() {
		for _, generation := range slices.Sorted(maps.Keys(all.pending)) {
			a.beginCleanup(all.pending[generation])
		}
	}
}

func (a *sealer) beginCleanup(c *cleanup) {
	r := a.env.Journal.State().Relation(c.generation)
	if r == nil || c.due || a.cleanups.pending[c.generation] != c {
		return
	}
	c.leftovers, c.due = compact.LeftoversOf(r.Extents()), true
	a.Nudge(c.generation)
}

// cleanupTask returns what a relation's cleanup has to do in a lane.
func (a *sealer) cleanupTask(lane int, r *journal.Relation) (compact.Task, bool) {
	switch c := a.cleanups.pending[r.Generation()]; {
	case c == nil || !c.due:
		return compact.Task{}, false
	case lane == tailLane:
		return c.leftovers.TailTask(r.Extents())
	default:
		return c.leftovers.FileTask(r.Extents(), a.damageOf(r.Generation()))
	}
}

// hasRoomFor reports false for a merge that would go into the disk's reserve, since that frees nothing.
func (a *sealer) hasRoomFor(r *journal.Relation, task compact.Task) bool {
	merged := r.Extents().StoredIn(task.Span)
	if task.Kind != compact.Rewrite || len(merged) < 2 {
		return true
	}
	room := a.space.Free - a.space.Reserve
	for _, s := range merged {
		room -= s.File.Bytes
	}
	return room > 0
}

// scrubFor answers a request once the records' file has nothing that is dead by now.
func (a *sealer) scrubFor(r *request) {
	a.committer.Scrub(func(err error) { finish(r.call, cmp.Or(err, r.damage)) })
}
