package run

import (
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// errErased ends a call whose state an erasure has overtaken.
func errErased() error {
	ending := messages.ErrConflict.Errorf("rows have been erased from the store, which ends the snapshots, " +
		"transactions and long reads that are open: nothing was written, so begin again")
	ending.Rerun = true
	return ending
}

// Keeps notes that a tracked call has a state pinned for as long as its consumer likes or, with nil, that it no
// longer has. An erasure does not wait for such a call, but ends it.
func (c *Call) Keeps(state *journal.State) {
	if state == nil {
		c.kept.Store(0)
		return
	}
	c.kept.Store(state.Listing())
	if state.Listing() < c.env.Journal.State().ErasedAt() {
		c.End(errErased())
	}
}

// EndKeepers ends the calls that keep a state from before a listing.
func (e *Env) EndKeepers(listing uint64) {
	for _, c := range e.Tracked() {
		if kept := c.kept.Load(); kept != 0 && kept < listing {
			e.Reach("read ended by an erasure")
			c.End(errErased())
		}
	}
}

// EndOvertaken ends the calls that could see erased rows, unless it has done so since the last erasure.
func (e *Env) EndOvertaken() {
	if erasedAt := e.Journal.State().ErasedAt(); e.erasedAt.Swap(erasedAt) < erasedAt {
		e.EndKeepers(erasedAt)
	}
}
