package cluster

import (
	"maps"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/compact"
)

// housekeeping takes what is dead out of the node's files, and keeps the rest whole. That is each node's own business,
// and no operation. Each of its parts has a file.
type housekeeping struct {
	seen *journal.State // the last that it was told of
	disk diskUse        // as the storer last found it

	// gaveUpAt is the last entry that took dropped or trimmed rows out of the state, and droppedAt the last drop that
	// no scrub has followed.
	gaveUpAt, droppedAt uint64
	mayHaveOrphans      bool
	sweeping            bool

	scrubs   scrubs
	erasures erasures
	repairs  repairs
	digests  digests
}

func (c *consensus) beginHousekeeping() {
	if !c.stored { // a lone store has wiped its own files, or its sealer goes on with that
		c.record.Wiped = int64(c.State().Erased())
	}
	c.replica.Files().OnGarbage(c.cleaner.Wake)
	c.repairs.byName = map[string]*repair{}
	c.noteInstalled()
}

// noteInstalled is told of a state that came of no entry here, so that anything may have happened before it.
func (c *consensus) noteInstalled() {
	c.seen, c.mayHaveOrphans, c.scrubs.owed = c.State(), true, true
	if int64(c.seen.Erased()) > c.record.Wiped {
		c.planWipe(c.record.Applied, nil)
	}
	c.cleaner.Wake()
}

// noteApplied is told of each entry of the store, before the record counts it.
func (c *consensus) noteApplied(applied journal.Applied) {
	before, index := c.seen, c.record.Applied+1
	c.seen = c.State()
	hadLeftovers := func(generation uint64) bool {
		r := before.Relation(generation)
		return r != nil && !r.Hidden && !compact.LeftoversOf(r.Extents()).Gone(r.Extents())
	}
	if len(applied.Dropped) > 0 {
		c.droppedAt = index
	}
	if len(applied.Dropped) > 0 || slices.ContainsFunc(applied.Reshaped, hadLeftovers) {
		c.gaveUpAt, c.scrubs.owed = index, true
	}
	if c.seen.Erased() > before.Erased() {
		c.planWipe(index, erasedFrom(c.seen, applied))
	}
}

// noteTenureClosed is told once no store is left that could write a file or remove one.
func (c *consensus) noteTenureClosed() {
	c.replica.Files().Disown()
	c.replica.Files().OnGarbage(c.cleaner.Wake)
	c.mayHaveOrphans = true
	c.cleaner.Wake()
}

// dropHousekeeping answers all that a tenure is waiting for.
func (c *consensus) dropHousekeeping(cause error) {
	c.failScrubs(cause)
	c.answerErasures(true)
}

func (c *consensus) tickHousekeeping() {
	if !c.running() || c.record.Joining || c.installing {
		return
	}
	c.expireFiles()
	c.tickRepairs()
	c.tickWipe()
	c.tickScrub()
	c.tickDigests()
	c.answerErasures(false)
	// A node that is behind may find a use for its orphans, and a leader's store says which its archive needs.
	if c.mayHaveOrphans && c.proven && c.Store() != nil {
		c.mayHaveOrphans = false
		c.cleaner.Send(removeOrphans{})
	}
	if c.disk.sweepDue && !c.sweeping && c.writing == nil && c.now > c.written+1 {
		c.sweeping = true
		c.storer.Send(sweep{})
	}
}

// expireFiles keeps the log of a member that is away from holding the files of what was dropped or trimmed.
func (c *consensus) expireFiles() {
	if c.gaveUpAt <= c.record.Compacted {
		return
	}
	for _, index := range slices.Sorted(maps.Keys(c.logFiles)) {
		if index <= min(c.gaveUpAt, c.record.Applied) && c.heardMembersHave(index) {
			c.compact(index)
		}
	}
}

// heardMembersHave reports whether only those that are away may still need an entry.
func (c *consensus) heardMembersHave(index uint64) bool {
	progress := c.progress()
	for _, m := range c.others() {
		if c.hears(m.Id) && max(progress[m.Id].Match, c.peer(m.Id).standing.GetApplied()) < index {
			return false
		}
	}
	return true
}

// finishHousekeeping does, before the last write, what a node that runs only briefly would never see done.
func (c *consensus) finishHousekeeping() {
	if c.droppedAt > 0 {
		c.compact(min(c.droppedAt, c.record.Applied))
		c.forgetNeeds(c.now + 1)
	}
}
