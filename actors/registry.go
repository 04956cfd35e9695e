package actors

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/journal"
)

// registry holds the actors of each generation that has needed them. Messages are
// sent under its lock, so none can follow the one that makes an actor quit.
type registry struct {
	store   *Store
	mu      sync.RWMutex
	handles map[uint64]*handle
}

type handle struct {
	stream, fetcher, router *ref
	// armed is set while the router wants to hear of the next commit. The router sets
	// it and then reads the view; the committer publishes a view and then clears it.
	armed atomic.Bool
}

// send sends a message to one of a generation's actors, starting that with spawn if
// need be. It reports false if the generation was dropped.
func (r *registry) send(generation uint64, message any, which func(*handle) **ref, spawn func(*handle) *ref) bool {
	if r.sendIfRunning(generation, message, which) {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.store.journal.State().Relation(generation) == nil {
		return false
	}
	h := r.handles[generation]
	if h == nil {
		h = new(handle)
		r.handles[generation] = h
	}
	if *which(h) == nil {
		*which(h) = spawn(h)
	}
	(*which(h)).send(message)
	return true
}

func (r *registry) sendIfRunning(generation uint64, message any, which func(*handle) **ref) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	h := r.handles[generation]
	if h == nil || *which(h) == nil {
		return false
	}
	(*which(h)).send(message)
	return true
}

func (r *registry) toStream(generation uint64, w *write) bool {
	return r.send(generation, w, func(h *handle) **ref { return &h.stream }, func(*handle) *ref {
		return r.store.spawn("stream", func(self *ref, restarted bool) behavior {
			return &stream{store: r.store, self: self, generation: generation, restarted: restarted}
		})
	})
}

func (r *registry) toFetcher(generation uint64, f *fetch) bool {
	return r.send(generation, f, func(h *handle) **ref { return &h.fetcher }, func(*handle) *ref {
		return r.store.spawn("fetcher", func(self *ref, _ bool) behavior {
			return &fetcher{store: r.store, self: self, generation: generation}
		})
	})
}

func (r *registry) toRouter(generation uint64, message any) bool {
	return r.send(generation, message, func(h *handle) **ref { return &h.router }, func(h *handle) *ref {
		return r.store.spawn("router", func(self *ref, _ bool) behavior {
			return &router{store: r.store, self: self, generation: generation, armed: &h.armed}
		})
	})
}

// advanced tells the routers of generations that have changed, if they are listening.
func (r *registry) advanced(generations []uint64) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, generation := range generations {
		if h := r.handles[generation]; h != nil && h.armed.CompareAndSwap(true, false) {
			h.router.send(advance{})
		}
	}
}

// remove ends the actors of a generation. final is its last state, if it was dropped.
func (r *registry) remove(generation uint64, final *journal.Relation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.handles[generation]
	if h == nil {
		return
	}
	if h.router != nil && final != nil {
		h.router.send(advance{final: final})
	}
	for _, running := range []*ref{h.stream, h.fetcher, h.router} {
		if running != nil {
			running.send(quit{})
		}
	}
	delete(r.handles, generation)
}

func (r *registry) generations() []uint64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Sorted(maps.Keys(r.handles))
}
