package run

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Registry holds one actor for each generation that has needed one. Messages are sent
// under its lock, so none can follow the one that makes an actor quit.
type Registry struct {
	env   *Env
	spawn func(generation uint64, armed *atomic.Bool) *Ref

	mu     sync.RWMutex
	actors map[uint64]*registered
	ended  bool // no actor starts any more
}

type registered struct {
	*Ref
	armed atomic.Bool
}

// NewRegistry returns a registry whose actors spawn starts. An actor sets armed when it wants the next
// message of [Registry.SendIfArmed], which clears it.
func NewRegistry(env *Env, spawn func(generation uint64, armed *atomic.Bool) *Ref) *Registry {
	return &Registry{env: env, spawn: spawn, actors: map[uint64]*registered{}}
}

// Send sends a message to a generation's actor, which it starts if need be. It reports false if that was dropped.
func (r *Registry) Send(generation uint64, message any) bool {
	if r.SendIfRunning(generation, message) {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended || r.env.Journal.State().Relation(generation) == nil {
		return false
	}
	a := r.actors[generation]
	if a == nil {
		a = new(registered)
		a.Ref = r.spawn(generation, &a.armed)
		r.actors[generation] = a
	}
	a.Send(message)
	return true
}

// SendIfRunning is Send that starts no actor.
func (r *Registry) SendIfRunning(generation uint64, message any) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	a := r.actors[generation]
	if a != nil {
		a.Send(message)
	}
	return a != nil
}

// SendIfArmed sends a message to the actors of some generations that have asked for one.
func (r *Registry) SendIfArmed(generations []uint64, message any) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, generation := range generations {
		if a := r.actors[generation]; a != nil && a.armed.CompareAndSwap(true, false) {
			a.Send(message)
		}
	}
}

// Remove has a generation's actor quit, after some last messages.
func (r *Registry) Remove(generation uint64, last ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a := r.actors[generation]
	if a == nil {
		return
	}
	for _, message := range last {
		a.Send(message)
	}
	a.Send(Quit{})
	delete(r.actors, generation)
}

// RemoveAll has every actor quit, for good.
func (r *Registry) RemoveAll() {
	r.mu.Lock()
	r.ended = true
	r.mu.Unlock()
	for _, generation := range r.Generations() {
		r.Remove(generation)
	}
}

// Generations returns those that have an actor, in order.
func (r *Registry) Generations() []uint64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Sorted(maps.Keys(r.actors))
}

// With appends to a short list of generations those that it lacks.
func With(generations []uint64, more ...uint64) []uint64 {
	for _, generation := range more {
		if !slices.Contains(generations, generation) {
			generations = append(generations, generation)
		}
	}
	return generations
}
