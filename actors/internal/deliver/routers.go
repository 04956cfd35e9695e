// Package deliver takes durable commits to those who follow them.
//
//	committer ─► router ─► subscribers ─► their consumers
//
// Each relation that is followed has a router, which matches new commits against all of its members at once. Each
// subscription is an actor, which reads storage while it is behind and is a member of the router while it is not.
// A [Watcher] only hears that a relation has changed. A subscription to several relations has one, and merges their
// commits from storage (merger.go). One that starts with current rows gives those first (current.go).
package deliver

import (
	"sync/atomic"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
)

// Routers leads to the router of each relation. Its methods are safe for any goroutine, and do not block.
type Routers struct {
	env     *run.Env
	stallOf func(generation uint64) string
	actors  *run.Registry
}

// NewRouters returns routers that start when they are first needed. stallOf is [Writers.StallOf].
func NewRouters(env *run.Env, stallOf func(generation uint64) string) *Routers {
	all := &Routers{env: env, stallOf: stallOf}
	all.actors = run.NewRegistry(env, func(generation uint64, armed *atomic.Bool) *run.Ref {
		return env.Spawn("router", func(self *run.Ref, _ bool) run.Behavior {
			return &router{Routers: all, self: self, generation: generation, armed: armed}
		})
	})
	return all
}

// Refresh has every router look at its relation, listening or not.
func (all *Routers) Refresh() {
	for _, generation := range all.actors.Generations() {
		all.actors.SendIfRunning(generation, advance{})
	}
}

// StallChanged tells a router that its relation may have stalled or resumed. Followers give a router the stall that
// they know of, which it compares both then and at each such change. So none can miss one.
func (all *Routers) StallChanged(generation uint64) {
	all.actors.SendIfRunning(generation, stallChanged{})
}

// StallsChanged is StallChanged for every relation.
func (all *Routers) StallsChanged() {
	for _, generation := range all.actors.Generations() {
		all.StallChanged(generation)
	}
}

// Dropped has a router deliver a relation's last commits, and end.
func (all *Routers) Dropped(gone *journal.Relation) {
	all.actors.Remove(gone.Generation(), advance{final: gone})
}

// Stop ends them all.
func (all *Routers) Stop() { all.actors.RemoveAll() }
