package derive

import (
	"context"
	"slices"
	"sync"

	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
)

// Wanted picks the views and transforms that a read waits for.
type Wanted func(state *journal.State, maintained *journal.Relation) bool

func (wanted Wanted) in(state *journal.State) []uint64 {
	unwanted := func(generation uint64) bool { return !wanted(state, state.Relation(generation)) }
	return slices.DeleteFunc(slices.Clone(state.Maintained()), unwanted)
}

// Every picks them all.
func Every(*journal.State, *journal.Relation) bool { return true }

// Writing picks those whose output has a name.
func Writing(name string) Wanted {
	return func(state *journal.State, maintained *journal.Relation) bool {
		return messages.FoldName(state.Relation(maintained.Output()).Name) == messages.FoldName(name)
	}
}

// writingAny picks those whose output is one of some generations.
func writingAny(generations []uint64) Wanted {
	return func(_ *journal.State, maintained *journal.Relation) bool {
		return slices.Contains(generations, maintained.Output())
	}
}

// Following picks those that read a generation.
func Following(generation uint64) Wanted {
	return func(_ *journal.State, maintained *journal.Relation) bool {
		return slices.Contains(maintained.Derived.Sources, generation)
	}
}

// ReadBy picks those whose output a statement may read. One too many only costs a wait.
func (all *Maintainers) ReadBy(sql string) Wanted {
	if all.config.Reads == nil {
		return func(*journal.State, *journal.Relation) bool { return false }
	}
	reads := sync.OnceValue(func() func(string) bool { return all.config.Reads(sql) })
	if len(all.env.Journal.State().Maintained()) > 0 {
		reads() // now, and not under the lock
	}
	var last *journal.State // it is asked of each maintainer in turn, in one state
	var throughViews []uint64
	return func(state *journal.State, maintained *journal.Relation) bool {
		if state != last {
			last, throughViews = state, readThroughViews(state, reads())
		}
		if slices.Contains(throughViews, maintained.Output()) {
			return true
		}
		output := state.Relation(maintained.Output())
		// A live query goes on naming a relation as it did before that was renamed.
		readsFormer := func(former catalog.FormerName) bool { return reads()(former.Name) }
		return reads()(output.Name) || slices.ContainsFunc(output.Former, readsFormer)
	}
}

// readThroughViews returns the relations beneath the plain views that a statement may name.
func readThroughViews(state *journal.State, reads func(name string) bool) []uint64 {
	var named []uint64
	for _, view := range state.PlainViews() {
		if reads(view.Name) {
			named = append(named, view.Generation())
		}
	}
	return state.Beneath(named...)
}

// CutFor implements [deliver.Writers].
func (all *Maintainers) CutFor(reader *run.Call, generations []uint64, notify func()) deliver.Cut {
	return all.beginFor(reader, &Cut{wanted: writingAny(generations), notify: notify, asStored: true})
}

// CutForSQL is CutFor for all that a statement may read. several is set if that is known to be more than one relation.
func (all *Maintainers) CutForSQL(reader *run.Call, sql string, several bool, notify func()) deliver.Cut {
	return all.beginFor(reader, &Cut{wanted: all.ReadBy(sql), notify: notify, asStored: !several})
}

// Await blocks for a cut, and returns its moment, pinned.
func (all *Maintainers) Await(ctx context.Context, wanted Wanted) (*journal.State, error) {
	ready := make(chan struct{})
	c := all.newCut(wanted, func() { close(ready) })
	defer c.GiveUp()
	c.Start()
	if len(c.toWake) > 0 {
		if _, ok := task.Receive(ctx, ready); !ok {
			return nil, ctx.Err()
		}
	}
	return c.Take(), nil
}

// AfterCut gives a call the state of a cut, and then has proceed go on with it, perhaps on another goroutine.
func (all *Maintainers) AfterCut(c *run.Call, wanted Wanted, proceed func() error) error {
	if err := c.Track(); err != nil {
		return err
	}
	var made sync.WaitGroup // the cut may be ready before it is assigned
	var cut *Cut
	tryToProceed := func() {
		made.Wait()
		cause := c.Ended()
		state, release := cut.close(cause != nil)
		if release == nil {
			return
		}
		defer release()
		c.State = state
		if cause != nil {
			c.Fail(cause)
			return
		}
		c.Untrack()
		c.Continue(proceed)
	}
	made.Add(1)
	cut = all.beginFor(c, &Cut{wanted: wanted, notify: tryToProceed, exact: c.Within != nil})
	made.Done()
	c.OnWake(tryToProceed)
	defer tryToProceed()
	cut.Start()
	return nil
}

// Behind returns the wanted views and transforms, with all that feed them, if any of those has not caught up in a
// state.
func (all *Maintainers) Behind(state *journal.State, wanted Wanted) []uint64 {
	behind := func(generation uint64) bool { return !all.covers(state.Relation(generation), state) }
	maintainers := withUpstream(state, wanted.in(state))
	if !slices.ContainsFunc(maintainers, behind) {
		return nil
	}
	return maintainers
}
