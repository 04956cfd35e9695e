package actors

import (
	"errors"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// A transform's rows are numbered by its target's stream, which cannot take them back. So
// none is sent once the transform is gone, and a drop's answer waits for those that were.

// sending is a transform's write that is on its way.
type sending struct {
	transform uint64
	waiters   []func()
}

// beginSending notes a write that is about to be sent, or returns nil if its transform is gone.
// The caller must pass it to endSending once the write is stored or refused.
func (w *crew) beginSending(transform uint64) *sending {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.store.journal.State().Relation(transform) == nil {
		return nil
	}
	one := &sending{transform: transform}
	w.sending = append(w.sending, one)
	return one
}

func (w *crew) endSending(one *sending, outcome error) {
	end := func(journal.Result, error) {
		w.mu.Lock()
		w.sending = slices.DeleteFunc(w.sending, func(other *sending) bool { return other == one })
		w.mu.Unlock()
		for _, waiter := range one.waiters {
			defer waiter()
		}
	}
	// A stream that has restarted may have left the write with the committer.
	if !errors.Is(outcome, messages.ErrOutcomeUnknown) || !w.store.submit(nil, end) {
		end(journal.Result{}, nil)
	}
}

// afterDroppedWrites calls proceed once no transform that has been dropped has a write on its way.
func (w *crew) afterDroppedWrites(proceed func()) {
	w.mu.Lock()
	for _, one := range w.sending {
		if w.store.journal.State().Relation(one.transform) == nil {
			one.waiters = append(one.waiters, func() { w.afterDroppedWrites(proceed) })
			w.mu.Unlock()
			return
		}
	}
	w.mu.Unlock()
	proceed()
}

func (s *Store) drop(c *call, r *messages.Drop) {
	sink := c.sink
	c.sink = sinkFunc(func(reply messages.Reply) {
		s.crew.afterDroppedWrites(func() { sink.Deliver(reply, true) })
	})
	s.catalog.send(&change{call: c, name: r.Relation.Name, drop: new(*r)})
}
