// Package derive makes and keeps the relations that are derived from others: views, transforms and indexes.
//
// Each view and transform has a maintainer, an actor that commits its changes a pass at a time, behind its sources.
// A read never sees that lag: it asks for a [Cut], and the maintainers that it needs cover that moment first.
package derive

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Committer takes a view's commits, and stalls. It is a [commit.Committer].
type Committer interface {
	Submit(o op.Op, done func(journal.Result, error), edits ...table.Edit) bool
	SubmitFor(c *run.Call, o op.Op, answer func(journal.Result) messages.Reply)
}

// Streams makes relations, and takes a transform's rows. It is a [commit.Streams].
type Streams interface {
	Writable(messages.Target) (*journal.Relation, error)
	Create(*run.Call, *messages.Create) error
	Derive(c *run.Call, derive *op.Derive, ifAbsent bool) error
	NewOutput(transform, target *journal.Relation) (*commit.Output, error)
	Erase(c *run.Call, relations []*journal.Relation, last func(*journal.State) (*op.Erase, error)) error
}

// Config is what maintainers work with.
type Config struct {
	Committer Committer
	Streams   Streams
	Room      commit.Room
	Routers   *deliver.Routers
	Planner   plan.Planner // nil in a store with no SQL
	// Reads tells which relations some SQL may read. If it is nil, SQL waits for no view.
	Reads func(sql string) func(name string) bool
	// Scratch is set only in a follower, which runs no maintainer of its own.
	Scratch Scratch
	// Leader and Functions are set only in a cluster. The functions are the node's, and outlast the store.
	Leader    Leader
	Functions *Functions
}

// Maintainers is those of a store. Its methods are safe for any goroutine.
type Maintainers struct {
	config Config
	env    *run.Env
	ctx    context.Context // ends when the store begins to close, and with it any query of a maintainer
	cancel context.CancelFunc

	functions *Functions

	mu       sync.Mutex
	records  map[uint64]*record // by generation
	sending  []*sending
	follower *follower // nil unless the store is one
}

// record is what a maintainer keeps across its lives.
type record struct {
	actor  *run.Ref
	cancel context.CancelFunc // stops its query
	output uint64
	cuts   []*Cut          // that wait for it, in order
	goalAt timeline.Moment // of the last cut that it took as its goal
	stall  string          // why it has stopped, until it has caught up again
	// emptiedIn is the round of its progress in which an erasure last emptied its view, or 0.
	emptiedIn uint64
	// replacements wait for it, in order.
	replacements []*replacement
}

// NewMaintainers returns maintainers that start with the first [Maintainers.CatalogChanged].
func NewMaintainers(env *run.Env, config Config) *Maintainers {
	all := &Maintainers{config: config, env: env, records: map[uint64]*record{}}
	all.ctx, all.cancel = context.WithCancel(context.Background())
	all.functions = cmp.Or(config.Functions, new(Functions))
	all.functions.runBy(all)
	if config.Scratch != nil {
		all.follower = &follower{completer: all.spawnCompleter()}
	}
	return all
}

// CatalogChanged has each maintainer look at the catalog, starts any that is new, and interrupts any that is dropped.
func (all *Maintainers) CatalogChanged() {
	run.WakeAll(all.actors(all.env.Journal.State().Maintained()))
}

// Interrupt stops their queries, for good.
func (all *Maintainers) Interrupt() {
	all.cancel()
	all.Followed()
}

// Stop ends their actors.
func (all *Maintainers) Stop() {
	all.functions.runBy(nil)
	for _, actor := range all.actors(nil) {
		actor.Stop()
	}
	if all.Follows() {
		all.follower.completer.Stop()
	}
}

func (all *Maintainers) actors(starting []uint64) (actors []*run.Ref) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, generation := range starting {
		all.started(generation)
	}
	for _, generation := range slices.Sorted(maps.Keys(all.records)) {
		r := all.records[generation]
		actors = append(actors, r.actor)
		if all.env.Journal.State().Relation(generation) == nil {
			r.cancel()
		}
	}
	return actors
}

// started returns a generation's record, and starts its actor if need be. The lock is held.
func (all *Maintainers) started(generation uint64) *record {
	if r := all.records[generation]; r != nil {
		return r
	}
	ctx, cancel := context.WithCancel(all.ctx)
	r := &record{cancel: cancel}
	if own := all.env.Journal.State().Relation(generation); own != nil {
		r.output = own.Output()
	}
	all.records[generation] = r
	r.actor = all.env.Spawn("maintainer", func(self *run.Ref, _ bool) run.Behavior {
		watcher := all.config.Routers.NewWatcher(self)
		return &maintainer{all: all, env: all.env, ctx: ctx, self: self, generation: generation, watcher: watcher}
	})
	return r
}

// covers reports whether a view or a transform has nothing to do to be as of a moment. A store that has
// no SQL cannot build a view afresh, and so leaves an unchecked one as it is.
func (all *Maintainers) covers(own *journal.Relation, state *journal.State) bool {
	return state.CoveredBy(own) && (all.config.Planner == nil || !own.Unchecked())
}

// withUpstream returns some maintainers, and all those that write what they read.
func withUpstream(state *journal.State, maintainers []uint64) []uint64 {
	for i := 0; i < len(maintainers); i++ {
		for _, source := range state.Relation(maintainers[i]).Derived.Sources {
			maintainers = run.With(maintainers, state.Writers(source)...)
		}
	}
	return maintainers
}

// sourcesOf returns the relations with some generations.
func sourcesOf(state *journal.State, generations []uint64) []*journal.Relation {
	var sources []*journal.Relation
	for _, generation := range generations {
		sources = append(sources, state.Relation(generation))
	}
	return sources
}
