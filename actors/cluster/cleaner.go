package cluster

import (
	"errors"
	"slices"
	"time"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/internal/run"
)

// cleaner is the actor that removes files, so that no write waits for that. A leader's sealer removes some too.
type cleaner struct{ *Node }

// To the actor. On a [run.Wake] it collects the garbage.
type (
	collect       struct{ done func(*consensus) }
	removeOrphans struct{}
	wipeFiles     struct {
		*wipe
		store *actors.Store
	}
)

func (c *cleaner) Receive(message any) {
	switch m := message.(type) {
	case run.Wake:
		c.collect()
	case collect:
		c.collect()
		c.tell(m.done)
	case removeOrphans:
		c.warn(c.replica.Files().DiscardOrphans())
	case wipeFiles:
		done, err := c.wipe(m)
		c.tell(func(c *consensus) { c.triedWipe(m.wipe, done, err) })
	case run.Quit:
		c.cleaner.Stop()
		c.storer.Send(run.Quit{})
	}
}

func (c *cleaner) collect() { c.warn(c.replica.Files().Collect(c.rest)) }

func (c *cleaner) warn(err error) {
	if err != nil {
		c.config.Logger.Warn("leat: cannot remove a file that is no longer needed", "error", err)
	}
}

// rest comes between the parts in which a real disk frees a large file, since freeing all at once holds up every sync.
func (c *cleaner) rest() bool {
	if c.replica.CheckSpace() != nil {
		return false
	}
	time.Sleep(time.Millisecond)
	return true
}

// wipe reports whether no file is left that may have erased rows. No read pins one any more.
func (c *cleaner) wipe(w wipeFiles) (done bool, _ error) {
	files := c.replica.Files()
	if w.dropped != w.store {
		w.dropped, w.gone = w.store, w.store.DropErased()
	}
	if err := errors.Join(c.shipper.ClearErased(), files.DiscardOrphans()); err != nil {
		return false, err
	}
	c.collect()
	if files.Lingers(w.listing) || !w.gone() {
		return false, nil
	}
	removed, err := files.Wipe(c.rest, c.mayHaveLostRows)
	if len(removed) > 0 {
		c.config.Logger.Warn("leat: an erasure has removed files that were set aside", "files", removed)
	}
	return err == nil, err
}

// mayHaveLostRows reports whether rows may have been erased from the relation that had a name. After a snapshot the
// node cannot tell when that was, nor what became of a relation that is gone.
func (c *cleaner) mayHaveLostRows(name string) bool {
	state := c.State()
	isOther := func(g uint64) bool { return state.Relation(g).Spelling(name) == "" }
	named := slices.DeleteFunc(state.Generations(), isOther)
	if len(named) == 0 {
		return state.HasDropped()
	}
	return slices.ContainsFunc(named, func(g uint64) bool { return state.Relation(g).Erased > 0 })
}
