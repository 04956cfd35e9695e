package cluster

import "github.com/leatdb/leat/actors/internal/run"

// storer is the actor that writes the node's records.
type storer struct {
	*Node
	scrubbing bool
}

// To the actor, beside a write.
type (
	// scrubStep has it take one step of a scrub, so that writes can come between.
	scrubStep struct{ done func(*consensus, error) }
	// sweep has it delete some dead records, while no write does.
	sweep struct{}
	// lastScrub has it scrub in one go, before it closes.
	lastScrub struct{}
)

// diskUse is what the storer tells the consensus after each piece of work.
type diskUse struct {
	waste          int64 // see [journal.Journal.Waste]
	sweepDue, full bool
}

func (s *storer) Receive(message any) {
	switch m := message.(type) {
	case *write:
		err := s.replica.Store(m.Write, m.record)
		s.report(func(c *consensus) {
			c.wrote(m, err)
			if err == nil {
				c.noteStored(m)
			}
		})
	case sweep:
		_ = s.replica.Sweep() // a full disk pauses sweeping, and any other failure stops the journal
		s.report(func(c *consensus) { c.sweeping = false })
	case scrubStep:
		if err := s.stepScrub(); s.scrubbing {
			s.storer.Send(m)
		} else {
			s.report(func(c *consensus) { m.done(c, err) })
		}
	case lastScrub:
		s.finishScrub()
		s.scrubbing = true
		s.finishScrub()
	case Hint:
		s.config.KeepHint(m)
	case run.Quit:
		s.storer.Stop()
		defer s.closeNode() // even after a panic, or a close would wait for good
		s.replica.MakeAllDue()
		for s.replica.SweepDue() && s.replica.Sweep() == nil {
			continue
		}
	}
}

func (s *storer) closeNode() {
	defer close(s.closed)
	s.closeErr = s.replica.Close()
	s.kept.Close()
	s.env.Close()
}

// report has the consensus go on from some work, and halt if that has stopped the journal.
func (s *storer) report(next func(*consensus)) {
	var use diskUse
	stopped := s.replica.Stopped()
	if stopped == nil {
		use = diskUse{waste: s.replica.Waste(), sweepDue: s.replica.SweepDue(), full: s.replica.CheckSpace() != nil}
	}
	s.tell(func(c *consensus) {
		c.disk = use
		next(c)
		if stopped != nil && c.halted == nil {
			c.halt(stopped)
		}
	})
}

func (s *storer) stepScrub() error {
	done, err := s.replica.Scrub()
	s.scrubbing = !done && err == nil
	return err
}

func (s *storer) finishScrub() {
	for s.scrubbing {
		if err := s.stepScrub(); err != nil {
			s.config.Logger.Warn("leat: deleted records stay in the store's file for now", "error", err)
		}
	}
}

// finishClosing stops the node's actors, in turn, once its tenure has closed and all is stored.
func (c *consensus) finishClosing() {
	if !c.closing || c.tenure != nil {
		return
	}
	c.finishHousekeeping()
	c.retryWrite()
	if c.writing == nil && c.dirty {
		c.urgent, c.dirty = true, false
		c.store()
	}
	if c.writing != nil {
		return
	}
	if c.replica.Stopped() == nil && (c.droppedAt > 0 || c.isWasteful()) {
		c.storer.Send(lastScrub{})
	}
	c.closing = false
	defer c.fetcher.Send(run.Quit{}) // even after a panic
	defer c.consensus.Stop()
	c.exchange.Stop()
}
