package actors

import (
	"cmp"
	"slices"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// watch asks a router to send it back, once, when the relation is no longer as it was seen.
type watch struct {
	to         *ref
	generation uint64
	seen       timeline.Stamp
	first      uint64
	version    *catalog.Version
	stall      *string // if set, it is also due when the relation's stall is another
}

// unwatch takes a watch back.
type unwatch struct{ watch *watch }

func (w *watch) due(now *journal.Relation) bool {
	return now == nil || now.HeadStamp() != w.seen || now.First() != w.first || now.Version() != w.version
}

// watcher keeps an actor's watches.
type watcher struct {
	watching []*watch
	changed  bool // since it last watched
}

// watch asks to hear when any of some relations is no longer as it is here. stalls, unless it is
// nil, has the stall of each.
func (w *watcher) watch(s *Store, self *ref, sources []*journal.Relation, stalls []string) {
	w.unwatch(s)
	w.changed = false
	for i, source := range sources {
		one := &watch{to: self, generation: source.Generation(), seen: source.HeadStamp(), first: source.First(), version: source.Version()}
		if stalls != nil {
			one.stall = &stalls[i]
		}
		w.watching = append(w.watching, one)
		if !s.relations.toRouter(one.generation, one) {
			w.changed = true
		}
	}
}

func (w *watcher) heard(one *watch) { w.changed = w.changed || slices.Contains(w.watching, one) }

func (w *watcher) unwatch(s *Store) {
	for _, one := range w.watching {
		s.relations.toRouter(one.generation, unwatch{one})
	}
	w.watching = nil
}

// moment returns this one, pinned, with the views that the query names as of it. If those
// are behind it returns nil, and the actor is woken to ask again.
func (a *live) moment() *journal.State {
	if a.cut == nil {
		var refs []*ref
		a.cut, refs = a.store.crew.begin(a.store.named(a.request.SQL), func() { a.self.send(wake{}) })
		wakeAll(refs)
	}
	state := a.cut.take()
	if state != nil {
		a.cut = nil
	}
	return state
}

// refresh has the plan catch up with this moment. It then rests for at least as long as
// that took, so that a costly query on a busy store takes no more than half a core.
func (a *live) refresh() error {
	state := a.moment()
	if state == nil {
		return nil
	}
	defer state.Unpin()
	if err := a.checkSources(state); err != nil {
		return err
	}
	// The query has no result while one of its sources is behind the others, so it keeps the last.
	stalls := a.sourceStalls(state)
	if reason := cmp.Or(stalls...); reason != "" {
		a.send(a.stall.update(reason, a.last)...)
		a.awaitChange(state, stalls, 0)
		return nil
	}
	for i, source := range a.sources {
		a.sources[i] = state.Relation(source.Generation())
		if a.sources[i].DroppedSince(source.Version().Since.Time) { // planning again tells whether it is needed
			return errReset
		}
	}
	began := a.store.Clock.Now()
	step, err := a.plan.Refresh(a.ctx, state)
	if err != nil {
		return err
	}
	a.place = placeOf(a.shape, a.sources, a.binding)
	here := a.here(state)
	if step.Rows.Len() == 0 {
		step = messages.Commit{Marker: messages.Progress}
	}
	step.Last, step.Time, step.Cursor = here.Last, here.Time, here.Cursor
	a.send(append([]messages.Commit{step}, a.stall.update("", step)...)...)
	a.awaitChange(state, stalls, a.store.Clock.Now().Sub(began))
	return nil
}

// awaitChange rests after some work, and asks to hear when a source is no longer as it is in a view.
func (a *live) awaitChange(state *journal.State, stalls []string, worked time.Duration) {
	a.rest(min(max(worked, a.store.Tuning.RefreshEvery), time.Minute))
	sources := make([]*journal.Relation, len(a.sources))
	for i, source := range a.sources {
		sources[i] = state.Relation(source.Generation())
	}
	a.watch(a.store, a.self, sources, stalls)
	if a.changed {
		a.self.send(wake{})
	}
}
