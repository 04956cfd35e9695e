package derive

import (
	"errors"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// sending is a transform's write that is on its way. Its rows are numbered by its target's stream, which cannot take
// them back. So none is sent once the transform is gone, and a drop's answer waits for those that were.
type sending struct {
	transform uint64
	waiters   []func()
}

// beginSending notes a write that is about to be sent, or returns nil if its transform is gone.
// The caller must pass it to endSending once the write is stored or refused.
func (all *Maintainers) beginSending(transform uint64) *sending {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.env.Journal.State().Relation(transform) == nil {
		return nil
	}
	one := &sending{transform: transform}
	all.sending = append(all.sending, one)
	return one
}

func (all *Maintainers) endSending(one *sending, outcome error) {
	end := func(journal.Result, error) {
		all.mu.Lock()
		all.sending = slices.DeleteFunc(all.sending, func(other *sending) bool { return other == one })
		all.mu.Unlock()
		for _, waiter := range one.waiters {
			defer waiter()
		}
	}
	// A stream that has restarted may have left the write with the committer, so a barrier follows it.
	if !errors.Is(outcome, messages.ErrOutcomeUnknown) || !all.config.Committer.Submit(nil, end) {
		end(journal.Result{}, nil)
	}
}

// AfterDroppedWrites calls proceed once no transform that has been dropped has a write on its way.
func (all *Maintainers) AfterDroppedWrites(proceed func()) {
	all.mu.Lock()
	for _, one := range all.sending {
		if all.env.Journal.State().Relation(one.transform) == nil {
			one.waiters = append(one.waiters, func() { all.AfterDroppedWrites(proceed) })
			all.mu.Unlock()
			return
		}
	}
	all.mu.Unlock()
	proceed()
}
