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

// kept is a state that a call has pinned for as long as its consumer likes.
type kept struct {
	listing uint64
	only    *journal.Relation // set if the pin is of that relation alone
	guarded bool              // each read of it is refused if it could show erased rows
}

// overtaken reports whether it could show rows that a later state has erased.
func (k *kept) overtaken(now *journal.State) bool {
	if k.only == nil {
		return !k.guarded && k.listing < now.ErasedAt()
	}
	r := now.Relation(k.only.Generation())
	return r != nil && r.Erased != k.only.Erased
}

// Keeps notes that a tracked call has a state pinned for as long as its consumer likes or, with nil, that it no
// longer has. An erasure does not wait for such a call, but ends it.
func (c *Call) Keeps(state *journal.State) {
	if state == nil {
		c.kept.Store(nil)
		return
	}
	c.keep(&kept{listing: state.Listing()})
}

// KeepsGuarded is Keeps for a call that itself refuses to read what has been erased from. An erasure ends it only if
// it still holds the old files when those are to go.
func (c *Call) KeepsGuarded(state *journal.State) {
	c.keep(&kept{listing: state.Listing(), guarded: true})
}

func (c *Call) keep(k *kept) {
	c.kept.Store(k)
	if k.overtaken(c.env.Journal.State()) {
		c.End(errErased())
	}
}

// keepsOwnState is Keeps for a read that turns out to be long. One of a single relation lets go of the others' files,
// so that their erasures leave it alone.
func (c *Call) keepsOwnState() {
	state := c.State
	if state == nil || c.kept.Load() != nil {
		return
	}
	if c.Only != nil {
		c.State, c.unpinOnly = nil, state.PinOnly(c.Only.Generation())
		defer state.Unpin()
	}
	c.keep(&kept{listing: state.Listing(), only: c.Only})
}

// EndKeepers ends the calls that keep a generation's files from before a listing.
func (e *Env) EndKeepers(listing, generation uint64) {
	e.endKeepers(func(k *kept) bool {
		return k.listing < listing && (k.only == nil || k.only.Generation() == generation)
	})
}

func (e *Env) endKeepers(mustEnd func(*kept) bool) {
	for _, c := range e.Tracked() {
		if k := c.kept.Load(); k != nil && mustEnd(k) {
			e.Reach("read ended by an erasure")
			c.End(errErased())
		}
	}
}

// EndOvertaken ends the calls that could see erased rows, unless it has done so since the last erasure.
func (e *Env) EndOvertaken() {
	now := e.Journal.State()
	if e.erasedAt.Swap(now.ErasedAt()) < now.ErasedAt() {
		e.endKeepers(func(k *kept) bool { return k.overtaken(now) })
	}
}
