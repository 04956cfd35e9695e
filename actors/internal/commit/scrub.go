package commit

// This file has the committer scrub the records' file, a step at a time between its commits. It does so when it is
// asked to, some time after a drop, and once the file has been mostly waste for a while.

// scrubs is what one life of the committer knows of them.
type scrubs struct {
	running bool
	served  []func(error) // by the one that is running
	waiting []func(error) // for the next, since what they want gone died after that began

	owed     bool // the file may have something that must not stay for long
	dropped  bool // that is so because of a drop by this opening of the store
	wasteful bool // the file has been so ever since the timer was set
	timer    *scrubTimer
}

// scrubMessage is one of the three below.
type scrubMessage interface{ handle(*committer) }

type (
	// scrubRequest asks for one now or, with no done, before long.
	scrubRequest struct{ done func(error) }
	scrubTimer   struct{ hurried bool }
	scrubStep    struct{}
)

// Scrub takes every byte of the records that are dead by now out of their file, and shrinks that. Commits go on
// meanwhile. done, which must not block, is given the outcome.
func (c *Committer) Scrub(done func(error)) {
	if c.storage.Shared != nil {
		c.storage.Shared.Scrub(done)
	} else {
		c.actor.Send(scrubRequest{done})
	}
}

// ScrubSoon is Scrub at a time that bounds what scrubs cost.
func (c *Committer) ScrubSoon() { c.actor.Send(scrubRequest{}) }

func (r scrubRequest) handle(c *committer) {
	if r.done == nil {
		c.scrubs.owed = true
		c.planScrub(false)
		return
	}
	c.scrubs.waiting = append(c.scrubs.waiting, r.done)
	c.beginScrub()
}

// planScrub sets a timer if a scrub may come to be due. It is called after each commit.
func (c *committer) planScrub(dropped bool) {
	s, wasteful := &c.scrubs, c.storage.Sweeper.Wasteful()
	s.owed, s.dropped = s.owed || dropped, s.dropped || dropped
	s.wasteful = s.wasteful && wasteful
	if s.running || !s.owed && !wasteful || c.env.Journal.Stopped() != nil {
		return
	}
	full := c.env.Journal.CheckSpace() != nil
	if s.timer != nil && (s.timer.hurried || !full) {
		return
	}
	wait := c.env.Tuning.LeftoversWait(c.env.Journal.State().TailWeight())
	if full {
		wait = c.env.Tuning.RetainEvery
	}
	timer := &scrubTimer{hurried: full}
	s.timer, s.wasteful = timer, wasteful
	c.env.Clock.AfterFunc(wait, func() { c.self.Send(timer) })
}

func (t *scrubTimer) handle(c *committer) {
	s := &c.scrubs
	if t != s.timer {
		return
	}
	s.timer = nil
	if s.owed || s.wasteful {
		c.beginScrub()
	} else {
		c.planScrub(false)
	}
}

func (c *committer) beginScrub() {
	if s := &c.scrubs; !s.running {
		*s = scrubs{running: true, served: s.waiting}
		c.self.Send(scrubStep{})
	}
}

func (scrubStep) handle(c *committer) {
	if !c.scrubs.running { // it is from an earlier life
		return
	}
	done, err := c.storage.Sweeper.Scrub()
	if !done && err == nil {
		c.self.Send(scrubStep{})
		return
	}
	c.endScrub(err)
	if len(c.scrubs.waiting) > 0 {
		c.beginScrub()
	}
	c.planScrub(false)
}

func (c *committer) endScrub(err error) {
	s := &c.scrubs
	s.running = false
	for len(s.served) > 0 {
		done := s.served[0]
		s.served = s.served[1:]
		done(err)
	}
	if err != nil {
		s.owed = true
		c.env.Logger.Warn("leat: deleted records stay in the store's file for now", "error", err)
	} else {
		c.env.Reach("records scrubbed")
	}
}

// scrubBeforeClosing finishes what a program that has the store open only briefly would otherwise never see done.
func (c *committer) scrubBeforeClosing() {
	s := &c.scrubs
	finish := func() {
		done, err := c.storage.Sweeper.Scrub()
		for !done && err == nil {
			done, err = c.storage.Sweeper.Scrub()
		}
		c.endScrub(err)
	}
	if s.running {
		finish()
	}
	if len(s.waiting) > 0 || c.env.Journal.Stopped() == nil && (s.dropped || c.storage.Sweeper.Wasteful()) {
		*s = scrubs{served: s.waiting}
		finish()
	}
}

// abandonScrubs fails every request.
func (c *committer) abandonScrubs() {
	s := &c.scrubs
	for _, done := range append(s.served, s.waiting...) {
		done(c.env.Journal.Stopped())
	}
	*s = scrubs{}
}
