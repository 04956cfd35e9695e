package deliver

import (
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/timeline"
)

// Watch asks a router to send it back, once, when the relation is no longer as it was seen.
type Watch struct {
	to         *run.Ref
	generation uint64
	seen       timeline.Stamp
	first      uint64
	version    *catalog.Version
	stall      *string // if set, it is also due when the relation's stall is another
}

// unwatch takes a watch back.
type unwatch struct{ watch *Watch }

func (w *Watch) due(now *journal.Relation) bool {
	return now == nil || now.HeadStamp() != w.seen || now.First() != w.first || now.Version() != w.version
}

// Watcher keeps the watches of an actor, which passes it each [Watch] that it receives.
type Watcher struct {
	Changed bool // since it last watched

	routers  *Routers
	self     *run.Ref
	watching []*Watch
}

// NewWatcher returns that of an actor.
func (all *Routers) NewWatcher(self *run.Ref) *Watcher { return &Watcher{routers: all, self: self} }

// Watch asks to hear when any of some relations is no longer as it is here. stalls, unless it is
// nil, has the stall of each.
func (w *Watcher) Watch(sources []*journal.Relation, stalls []string) {
	w.Stop()
	w.Changed = false
	for i, source := range sources {
		watch := &Watch{
			to: w.self, generation: source.Generation(),
			seen: source.HeadStamp(), first: source.First(), version: source.Version(),
		}
		if stalls != nil {
			watch.stall = &stalls[i]
		}
		w.watching = append(w.watching, watch)
		if !w.routers.actors.Send(watch.generation, watch) {
			w.Changed = true
		}
	}
}

// Heard takes a watch that has come back.
func (w *Watcher) Heard(watch *Watch) { w.Changed = w.Changed || slices.Contains(w.watching, watch) }

// Stop takes its watches back.
func (w *Watcher) Stop() {
	for _, watch := range w.watching {
		w.routers.actors.Send(watch.generation, unwatch{watch})
	}
	w.watching = nil
}
