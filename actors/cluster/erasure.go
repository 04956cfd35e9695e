package cluster

import (
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
)

// An erasure's entries leave no listed file with its rows, and then raise [journal.State.Erased]. Each node wipes all
// its other files by itself: it scrubs, lets go of the old files, and removes them. Only then does its record say so,
// so a crash or a snapshot leads to the same work.

// erasures is what the consensus knows of those that some node has not finished.
type erasures struct {
	next, wipe *wipe
	waiting    []erasureWait
}

// wipe is the node's work for the erasures up to one entry.
type wipe struct {
	index       uint64
	erased      timeline.Moment
	listing     uint64   // the first that has none of their rows
	generations []uint64 // whose earlier files may be pinned
	began       int
	record      *peerpb.Record // a node that joins again has another

	trying    bool // the cleaner has it
	restUntil int
	// Only the cleaner uses these.
	dropped *actors.Store // whose SQL has dropped its copies of the rows
	gone    func() bool   // reports whether those have left its spill files
}

// erasureWait is a leader's wait for the members to wipe.
type erasureWait struct {
	erased timeline.Moment
	until  int
	done   func(pending []string)
}

// erasedFrom returns the generations whose erased rows an entry may have taken out of the listed files.
func erasedFrom(state *journal.State, applied journal.Applied) (generations []uint64) {
	relations := slices.Clone(applied.Dropped)
	for _, generation := range applied.Reshaped {
		relations = append(relations, state.Relation(generation))
	}
	for _, r := range relations {
		if r != nil && r.Wiped < r.Erased {
			generations = append(generations, r.Generation())
		}
	}
	return generations
}

func (c *consensus) planWipe(index uint64, generations []uint64) {
	w := &wipe{index: index, erased: c.seen.Erased(), listing: c.seen.Listing(), record: c.record}
	if next := c.erasures.next; next != nil {
		generations = append(generations, next.generations...)
	}
	slices.Sort(generations)
	w.generations, c.erasures.next = slices.Compact(generations), w
	c.planScrub(index)
}

func (c *consensus) tickWipe() {
	e := &c.erasures
	if e.wipe != nil && e.wipe.record != c.record && !e.wipe.trying {
		e.wipe = nil
	}
	if e.wipe == nil && e.next != nil {
		e.wipe, e.next = e.next, nil
		e.wipe.began = c.now
		c.withdrawOffersBefore(e.wipe.index)
	}
	w, store := e.wipe, c.Store()
	if w == nil || w.trying || c.now < w.restUntil {
		return
	}
	isPinned := func(generation uint64) bool { return c.replica.Files().PinnedBefore(w.listing, generation) }
	if slices.ContainsFunc(w.generations, isPinned) {
		if store != nil && c.now >= w.began+c.tuning.Election {
			store.EndReads(w.listing, w.generations)
		}
		return
	}
	if c.scrubs.erased < w.erased || store == nil {
		return
	}
	w.trying = true
	c.forgetNeeds(c.now)
	c.fetcher.Send(func() { c.cleaner.Send(wipeFiles{w, store}) }) // once it has let go of those
}

// withdrawOffersBefore has each member that is fetching an earlier snapshot be offered another.
func (c *consensus) withdrawOffersBefore(index uint64) {
	progress := c.progress()
	for _, m := range c.others() {
		if p := progress[m.Id]; p.State == tracker.StateSnapshot && p.PendingSnapshot < index {
			c.env.Reach("snapshot withdrawn for an erasure")
			c.raft.ReportSnapshot(m.Id, raft.SnapshotFailure)
		}
	}
	c.tickSnapshots()
}

// triedWipe is told by the cleaner how far it has got.
func (c *consensus) triedWipe(w *wipe, done bool, err error) {
	const elections = 5
	w.trying = false
	if err != nil {
		c.config.Logger.Warn("leat: files with erased rows stay on the node for now", "error", err)
		w.restUntil = c.now + elections*c.tuning.Election
	}
	if !done || w.record != c.record || !c.running() {
		return
	}
	c.env.Reach("node wiped")
	c.erasures.wipe = nil
	c.record.Wiped, c.dirty = int64(w.erased), true
	c.gossip()
	c.publish()
	c.answerErasures(false)
}

// hasWiped reports whether a member is known to have none of the rows that were erased by a moment.
func (c *consensus) hasWiped(id uint64, erased timeline.Moment) bool {
	if id == c.record.Id {
		return c.record.Wiped >= int64(erased)
	}
	return c.peer(id).standing.GetWiped() >= int64(erased)
}

// awaitWipes is the AwaitWipes of the tenure's [actors.Member].
func (t *tenure) awaitWipes(done func(pending []string)) {
	const elections = 5
	t.node.tell(func(c *consensus) {
		wait := erasureWait{c.seen.Erased(), c.now + elections*c.tuning.Election, done}
		c.erasures.waiting = append(c.erasures.waiting, wait)
		c.answerErasures(t.over)
	})
}

// answerErasures ends the waits that no member which is up holds back, or else all.
func (c *consensus) answerErasures(all bool) {
	c.erasures.waiting = slices.DeleteFunc(c.erasures.waiting, func(w erasureWait) bool {
		var pending []string
		for _, m := range c.record.Roster.GetMembers() {
			if c.hasWiped(m.Id, w.erased) {
				continue
			}
			if c.hears(m.Id) && c.now < w.until && !all {
				return false
			}
			pending = append(pending, m.Address)
		}
		c.publish() // so that a status which is read next agrees
		w.done(pending)
		return true
	})
}
