package commit

import (
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// SharedLog is the log of a cluster's leader. Its methods do not block, and call done once, from any goroutine.
//
// After any error it refuses every later entry, and the store is closed with no further word to its clients.
type SharedLog interface {
	// Propose is [journal.Log.Append] for an entry that a majority must have. The next comes only after done.
	// traces is nil, or has the traceparent of each op. The node remembers those itself, as every node must.
	Propose(entry op.Entry, edits []journal.Edited, traces []string, done func(journal.Applied, error))
	// Scrub is [Committer.Scrub]. It also takes the entries so far out of the log.
	Scrub(done func(error))
	Stop(cause error)
}

// proposal is an entry that a cluster has been given. It is sent back to the committer with its outcome.
type proposal struct {
	before  *journal.State
	began   time.Time
	applied journal.Applied
	err     error
}

func (c *committer) propose(before *journal.State) {
	p := &proposal{before: before, began: c.env.Clock.Now()}
	c.proposed, c.linger.waiting = p, false
	c.storage.Shared.Propose(c.entry(), c.edits, c.tracesOfOps(), func(applied journal.Applied, err error) {
		p.applied, p.err = applied, err
		c.self.Send(p)
	})
}

func (c *committer) tracesOfOps() (traces []string) {
	for _, s := range c.group {
		if s.trace == "" || s.Op == nil || s.leftOut != nil {
			continue
		}
		if traces == nil {
			traces = make([]string, len(c.ops))
		}
		traces[s.place] = s.trace
	}
	return traces
}

func (c *committer) decided(p *proposal) {
	if p != c.proposed { // it is from an earlier life
		return
	}
	c.proposed, c.linger.round = nil, c.env.Clock.Now().Sub(p.began)
	c.giveOutcomes(p.applied, p.err)
	c.announce(p.before, p.applied)
}

// stopLog makes the log refuse every later entry, and returns what it refuses them with.
func (c *committer) stopLog(cause error) error {
	if c.storage.Shared == nil {
		c.storage.Log.Stop(cause)
		return c.env.Journal.Stopped()
	}
	c.storage.Shared.Stop(cause)
	c.proposed = nil
	return messages.ErrUnavailable.Wrap(cause)
}

// noSweeper is that of a cluster's leader, whose node sweeps for itself.
type noSweeper struct{}

func (noSweeper) SweepDue() bool       { return false }
func (noSweeper) Sweep() error         { return nil }
func (noSweeper) MakeAllDue()          {}
func (noSweeper) Scrub() (bool, error) { return true, nil }
func (noSweeper) Wasteful() bool       { return false }
