package actors

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// cut is one moment, to which some views and transforms are brought exactly, so that a read
// sees them as it sees their sources. A cut takes its view, and a maintainer takes one to
// work towards, under one lock. So no maintainer has gone past a cut that it is given.
type cut struct {
	crew    *crew
	notify  func()
	state   *journal.State // nil once it is taken or given up
	pending []uint64       // the maintainers that have not answered

	later      map[uint64]*journal.Relation // their outputs
	pins       []*journal.State             // that those are from
	unreadable map[uint64]error
}

// crew is a store's maintainers, by generation.
type crew struct {
	store   *Store
	mu      sync.Mutex
	posts   map[uint64]*post
	sending []*sending
	// declaring has the folded name of each transform whose function is on its way to being attached.
	declaring []string
}

// post is what a maintainer keeps across its lives.
type post struct {
	ref      *ref
	cancel   context.CancelFunc // stops its query
	cuts     []*cut
	output   uint64
	stall    string // why it has stopped, until it has caught up again
	function func(messages.Commit) (messages.Rows, error)
	columns  []string        // that the function takes
	bound    timeline.Moment // when it was declared, and so which columns those are
}

// post returns a generation's, and starts its actor if need be. The lock is held.
func (w *crew) post(generation uint64) *post {
	p := w.posts[generation]
	if p == nil {
		ctx, cancel := context.WithCancel(w.store.ctx)
		p = &post{cancel: cancel}
		if own := w.store.journal.State().Relation(generation); own != nil {
			p.output = own.Output()
		}
		w.posts[generation] = p
		p.ref = w.store.spawn("maintainer", func(self *ref, _ bool) behavior {
			return &maintainer{store: w.store, ctx: ctx, self: self, generation: generation}
		})
	}
	return p
}

// muster has each maintainer look at the catalog, and starts any that is new.
func (w *crew) muster() {
	wakeAll(w.refs(w.store.journal.State().Maintained()))
}

func (w *crew) refs(starting []uint64) (refs []*ref) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, generation := range starting {
		w.post(generation)
	}
	for _, generation := range slices.Sorted(maps.Keys(w.posts)) {
		p := w.posts[generation]
		refs = append(refs, p.ref)
		if w.store.journal.State().Relation(generation) == nil {
			p.cancel()
		}
	}
	return refs
}

// wakeAll wakes every one, even if a send panics.
func wakeAll(refs []*ref) {
	if len(refs) > 0 {
		defer wakeAll(refs[1:])
		refs[0].send(wake{})
	}
}

// upstream returns some maintainers, and all those that write what they read.
func upstream(state *journal.State, maintainers []uint64) []uint64 {
	for i := 0; i < len(maintainers); i++ {
		for _, source := range state.Relation(maintainers[i]).Derived.Sources {
			maintainers = with(maintainers, state.Writers(source)...)
		}
	}
	return maintainers
}

// begin starts a cut for the maintainers that wanted picks, and returns those to wake. If it is not
// ready at once, notify is called when it is, from any goroutine. The caller ends it with take or giveUp.
func (w *crew) begin(wanted wanted, notify func()) (c *cut, refs []*ref) {
	w.mu.Lock()
	defer w.mu.Unlock()
	c = &cut{crew: w, notify: notify, state: w.store.journal.Pin(), later: map[uint64]*journal.Relation{}, unreadable: map[uint64]error{}}
	maintainers := upstream(c.state, slices.DeleteFunc(slices.Clone(c.state.Maintained()), func(m uint64) bool { return !wanted(c.state, c.state.Relation(m)) }))
	if !slices.ContainsFunc(maintainers, func(m uint64) bool { return !w.store.covers(c.state.Relation(m), c.state) }) {
		return c, nil
	}
	c.pending = maintainers
	for _, generation := range maintainers {
		p := w.post(generation)
		p.cuts, refs = append(p.cuts, c), append(refs, p.ref)
	}
	return c, refs
}

// await blocks for a cut, and returns its moment, pinned.
func (w *crew) await(ctx context.Context, wanted wanted) (*journal.State, error) {
	ready := make(chan struct{})
	c, refs := w.begin(wanted, func() { close(ready) })
	defer c.giveUp()
	wakeAll(refs)
	if len(refs) > 0 {
		select {
		case <-ready:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return c.take(), nil
}

// take returns the cut's moment, pinned, once it is ready and if nobody has taken it.
func (c *cut) take() *journal.State {
	state, pins := c.close(false)
	unpinAll(pins)
	return state
}

func (c *cut) giveUp() {
	_, pins := c.close(true)
	unpinAll(pins)
}

// close returns pins to release, or nil if the cut is not the caller's to end.
func (c *cut) close(unready bool) (state *journal.State, pins []*journal.State) {
	c.crew.mu.Lock()
	defer c.crew.mu.Unlock()
	if c.state == nil || len(c.pending) > 0 && !unready {
		return nil, nil
	}
	if !unready {
		state = c.state.With(journal.Overlay{Relations: c.later, From: c.pins, Unreadable: c.unreadable})
	}
	pins, c.state = append(slices.Clip(c.pins), c.state), nil
	return state, pins
}

func unpinAll(states []*journal.State) {
	for _, state := range states {
		defer state.Unpin()
	}
}

// next returns what a maintainer is to work towards, pinned: its first cut if it has one, and
// else this moment if it is free to. It returns nil if there is nothing, or the cut waits for
// another maintainer, and an error if one of those has failed.
func (w *crew) next(generation uint64, free bool) (*journal.State, *cut, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	p := w.posts[generation]
	p.cuts = slices.DeleteFunc(p.cuts, func(c *cut) bool { return c.state == nil })
	if len(p.cuts) == 0 {
		if free {
			return w.store.journal.Pin(), nil, nil
		}
		return nil, nil, nil
	}
	c := p.cuts[0]
	for _, source := range c.state.Relation(generation).Derived.Sources {
		if slices.ContainsFunc(c.state.Writers(source), func(m uint64) bool { return slices.Contains(c.pending, m) }) {
			return nil, nil, nil
		}
		if err := c.unreadable[source]; err != nil {
			return nil, c, err
		}
	}
	return c.state.With(journal.Overlay{Relations: c.later, From: c.pins, Unreadable: nil}), c, nil
}

// answer tells a cut that a maintainer's output is now as of its moment, or why it cannot be.
func (c *cut) answer(generation uint64, failure error) {
	refs, ready := c.note(generation, failure)
	if ready {
		defer c.notify()
	}
	wakeAll(refs)
}

func (c *cut) note(generation uint64, failure error) (refs []*ref, ready bool) {
	w := c.crew
	w.mu.Lock()
	defer w.mu.Unlock()
	if p := w.posts[generation]; p != nil {
		p.cuts = slices.DeleteFunc(p.cuts, func(other *cut) bool { return other == c })
	}
	if c.state == nil || !slices.Contains(c.pending, generation) {
		return nil, false
	}
	c.pending = slices.DeleteFunc(slices.Clone(c.pending), func(m uint64) bool { return m == generation })
	output, now := c.state.Relation(generation).Output(), w.store.journal.Pin()
	c.pins = append(c.pins, now)
	if failure != nil && !errors.Is(failure, messages.ErrDropped) {
		c.unreadable[output] = failure
	} else if r := now.Relation(output); r != nil {
		c.later[output] = r
	} else {
		c.unreadable[output] = catalog.ErrDropped(c.state.Relation(output).Name)
	}
	for _, m := range c.pending {
		refs = append(refs, w.posts[m].ref)
	}
	return refs, len(c.pending) == 0
}

// resign answers a maintainer's cuts with a failure, and forgets it if it is gone for good.
func (w *crew) resign(generation uint64, failure error, gone bool) {
	for {
		var first *cut
		w.mu.Lock()
		if p := w.posts[generation]; p != nil && len(p.cuts) > 0 {
			first = p.cuts[0]
		} else if gone && p != nil {
			p.cancel()
			delete(w.posts, generation)
		}
		w.mu.Unlock()
		if first == nil {
			return
		}
		first.answer(generation, failure)
	}
}
