package commit

import (
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// A full disk refuses an entry, and may take the next. Commits that were numbered on top of the refused ones do not
// fit, so the log refuses those too. But each [op.Dispatch] builds on the last with nothing to show it, and one that
// followed a lost one would skip changes. So the committer refuses those of a shared subscription that is out of step,
// until its dispatcher reads what is stored.

var errOutOfStep = messages.ErrUnavailable.Errorf(
	"the disk had no room for the subscription's progress, so nothing was written: ask for work again")

// Reload calls done, which must not block, once all earlier submissions are settled. The dispatcher of a shared
// subscription then starts again from what is stored.
func (c *Committer) Reload(subscription uint64, done func(error)) {
	if !c.env.HoldEvenIfClosing() {
		return
	}
	c.Send(&Submission{reloads: subscription, done: func(_ journal.Result, err error) {
		defer c.env.Release()
		done(err)
	}})
}

// noteRefused is called when the disk has had no room for the group.
func (c *committer) noteRefused() {
	for _, s := range c.group {
		if dispatch, ok := s.Op.(*op.Dispatch); ok {
			if c.outOfStep == nil {
				c.outOfStep = map[uint64]bool{}
			}
			c.outOfStep[dispatch.Generation] = true
		}
	}
}

// isOutOfStep reports whether a submission builds on one that was refused.
func (c *committer) isOutOfStep(s *Submission) bool {
	delete(c.outOfStep, s.reloads)
	ops := []op.Op{s.Op}
	if transaction, ok := s.Op.(*op.Transaction); ok {
		ops = transaction.Acknowledgements
	}
	return slices.ContainsFunc(ops, func(o op.Op) bool {
		dispatch, ok := o.(*op.Dispatch)
		return ok && c.outOfStep[dispatch.Generation]
	})
}
