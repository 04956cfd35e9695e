package commit

import (
	"slices"

	"github.com/leatdb/leat/journal/op"
)

// A cluster takes no entry until a majority has its files, and a leader has one entry at a time. So an op with files
// waits outside the queue while they are copied, and other writers go past it. To them it was only sent later. But its
// owner's later submissions stay behind it, and so do barriers.

// waiter is a submission that is not in the queue yet. It is sent back to the committer once its files are spread.
type waiter struct {
	*Submission
	spreading bool
}

// accept takes a new submission.
func (c *committer) accept(s *Submission) {
	// Streams number their next commits on top of a transaction's parts, so nothing may go past one.
	spreads := c.storage.Spread != nil && s.within == nil && len(op.Segments(s.Op)) > 0
	if !spreads && !s.staysBehind(c.waiters) {
		c.enqueue(s)
		return
	}
	w := &waiter{s, spreads}
	c.waiters = append(c.waiters, w)
	if spreads {
		c.storage.Spread(s.Op, func() { c.self.Send(w) })
	}
}

func (s *Submission) staysBehind(earlier []*waiter) bool {
	return slices.ContainsFunc(earlier, func(w *waiter) bool {
		return s.Op == nil || s.Owner != nil && s.Owner == w.Owner && !s.Urgent
	})
}

// spread queues those that waited for one's files.
func (c *committer) spread(done *waiter) {
	done.spreading = false
	var left []*waiter
	for _, w := range c.waiters {
		if w.spreading || w.staysBehind(left) {
			left = append(left, w)
		} else {
			c.enqueue(w.Submission)
		}
	}
	c.waiters = left
}

func (c *committer) enqueue(s *Submission) {
	if s.Urgent {
		c.queue = slices.Insert(c.queue, 0, s)
	} else {
		c.queue = append(c.queue, s)
	}
}
