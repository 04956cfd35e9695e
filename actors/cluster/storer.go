package cluster

import "github.com/leatdb/leat/actors/internal/run"

// storer is the actor that writes the node's records, and that removes files while no leader's sealer does.
type storer struct{ *Node }

// scrubStep has the storer take one step of a scrub, so that writes can come between.
type scrubStep struct{ done func(*consensus, error) }

func (s *storer) Receive(message any) {
	switch m := message.(type) {
	case *write:
		err := s.replica.Store(m.Write, m.record)
		wasteful := err == nil && s.replica.Wasteful()
		s.tell(func(c *consensus) {
			c.wasteful = wasteful
			c.wrote(m, err)
		})
	case scrubStep:
		if done, err := s.replica.Scrub(); done || err != nil {
			s.tell(func(c *consensus) { m.done(c, err) })
		} else {
			s.storer.Send(m)
		}
	case run.Wake:
		_ = s.replica.Files().Collect(nil) // what stays is left to the next wipe
	case run.Quit:
		s.storer.Stop()
		s.closeErr = s.replica.Close()
		s.env.Close()
		close(s.closed)
	}
}

// finishClosing stops the node's actors, in turn, once its tenure has closed and all is stored.
func (c *consensus) finishClosing() {
	if !c.closing || c.tenure != nil {
		return
	}
	c.retryWrite()
	if c.writing == nil && c.dirty {
		c.urgent, c.dirty = true, false
		c.store()
	}
	if c.writing == nil {
		c.closing = false
		c.exchange.Stop()
		c.consensus.Stop()
		c.fetcher.Send(run.Quit{})
	}
}
