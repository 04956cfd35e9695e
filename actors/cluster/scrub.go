package cluster

import (
	"cmp"
	"time"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// A node's scrub takes every byte of the dead records, and of the log up to some entry, out of its files. It compacts
// the log, waits for the write that stores that, has the storer scrub, and has the cleaner remove what the log kept.

// scrubs is what the consensus knows of them.
type scrubs struct {
	owed      bool // the files may have something that must not stay for long
	cleanAt   int  // when nothing was last owed or wasted
	restUntil int  // after a failure

	next, running *scrub
	through       uint64          // as the last one to begin had it
	asked         uint64          // the entry through which a leader's store last asked for one
	erased        timeline.Moment // as the last one to succeed had it
}

type scrub struct {
	through uint64 // the last entry that must leave the log
	planned int
	served  []func(error)

	erased  timeline.Moment // of the state when it began
	earlier *write          // that was under way then
	sent    bool            // to the storer
}

var errNoRoom = messages.ErrUnavailable.Errorf("%w, so the node cannot shorten its log", disk.ErrFull)

// Scrub implements [actors.SharedLog].
func (t *tenure) Scrub(done func(error)) {
	t.node.tell(func(c *consensus) {
		if t.over {
			done(errElection)
			return
		}
		c.scrubs.asked = c.record.Applied
		next := c.planScrub(c.record.Applied)
		next.served = append(next.served, done)
		c.scrubs.restUntil = 0
	})
}

// planScrub has the next one begin as soon as it may.
func (c *consensus) planScrub(through uint64) *scrub {
	s := &c.scrubs
	if s.next == nil {
		s.next = &scrub{planned: c.now}
	}
	s.next.through = max(s.next.through, through)
	return s.next
}

func (c *consensus) tickScrub() {
	s, refused := &c.scrubs, c.writing != nil && c.writing.refused
	if s.running != nil {
		if refused { // it cannot do all that it is for, but may make room
			c.sendScrub(errNoRoom)
		}
		return
	}
	if !s.owed && !c.isWasteful() && !refused {
		s.cleanAt = c.now
	}
	if s.next == nil {
		c.planScrubIfDue()
	}
	if s.next == nil || c.now < s.restUntil {
		return
	}
	// A follower that lacked the entries would need a snapshot.
	if !c.leads() || c.heardMembersHave(s.next.through) || c.now > s.next.planned+c.tuning.Election {
		c.beginScrub()
	}
}

// isWasteful reports whether the records' file is mostly free pages.
func (c *consensus) isWasteful() bool { return c.disk.waste > 2*c.logBytes }

func (c *consensus) planScrubIfDue() {
	s, store := &c.scrubs, c.Store()
	if store == nil {
		return
	}
	wait := store.Tuning.LeftoversWait(c.seen.TailWeight())
	if c.disk.full {
		wait = store.Tuning.RetainEvery
	}
	asked := c.peer(c.leader).standing.GetScrub()
	switch {
	case asked > s.through && asked <= c.record.Applied:
		c.planScrub(asked)
	case time.Duration(c.now-s.cleanAt)*c.tuning.Tick > wait:
		c.planScrub(0)
	}
}

func (c *consensus) beginScrub() {
	s := &c.scrubs
	r := s.next
	if !c.leads() {
		r.through = c.record.Applied
	}
	r.through = min(max(r.through, c.gaveUpAt), c.record.Applied) // it may have joined again since
	r.erased, r.earlier = c.seen.Erased(), c.writing
	s.running, s.next, s.owed, s.through = r, nil, false, r.through
	c.compact(r.through)
	c.urgent = true
}

// noteStored is told of each write that has succeeded.
func (c *consensus) noteStored(w *write) {
	if r := c.scrubs.running; r != nil && r.earlier != w {
		c.sendScrub(nil)
	}
}

// sendScrub has the storer do its part, once. The scrub then ends with an error, if it is given one.
func (c *consensus) sendScrub(failure error) {
	r := c.scrubs.running
	if r.sent {
		return
	}
	r.sent = true
	c.storer.Send(scrubStep{func(c *consensus, err error) {
		c.cleaner.Send(collect{func(c *consensus) { c.endScrub(cmp.Or(err, failure)) }})
	}})
}

func (c *consensus) endScrub(err error) {
	const elections = 5
	s := &c.scrubs
	r := s.running
	s.running, s.cleanAt = nil, c.now
	for _, done := range r.served {
		done(err)
	}
	if err != nil {
		c.config.Logger.Warn("leat: deleted records stay in the store's file for now", "error", err)
		s.restUntil = c.now + elections*c.tuning.Election
		c.planScrub(r.through)
		return
	}
	c.env.Reach("node's records scrubbed")
	s.erased = r.erased
	if c.droppedAt <= r.through {
		c.droppedAt = 0
	}
}

// failScrubs answers those that wait. The scrubs themselves go on.
func (c *consensus) failScrubs(cause error) {
	for _, r := range []*scrub{c.scrubs.running, c.scrubs.next} {
		for r != nil && len(r.served) > 0 { // as in failSpreads
			done := r.served[0]
			r.served = r.served[1:]
			done(cause)
		}
	}
}
