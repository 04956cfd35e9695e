package derive

import (
	"maps"
	"slices"
	"sync"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// function is a transform in Go, as its program declared it.
type function struct {
	apply   func(messages.Commit) (messages.Rows, error)
	columns []string        // that it takes
	bound   timeline.Moment // when it was declared, and so which columns those are
	// targetBound is the same for the columns that it gives.
	targetBound timeline.Moment
	// turn is full while it runs. A node's store does not wait for it to return, so the next one must.
	turn chan struct{}
}

// functionChanged tells a maintainer that it has been given its function, or that a declaration has failed.
type functionChanged struct{}

// Functions has those that a program has declared. The zero value has none. Its methods are safe for any goroutine.
type Functions struct {
	mu       sync.Mutex
	declared map[uint64]*function // by the generation of the transform
	// declaring has the folded name of each transform whose function is on its way.
	declaring []string
	runner    *Maintainers // those of the store that is open, or nil
}

func (fs *Functions) runBy(runner *Maintainers) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.runner = runner
}

// Expect notes that a transform's function is on its way, until end is called. The maintainer starts before it has
// the function, and that is no stall to tell anyone of.
func (fs *Functions) Expect(name string) (end func()) {
	name = messages.FoldName(name)
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.declaring = append(fs.declaring, name)
	return func() {
		fs.mu.Lock()
		i := slices.Index(fs.declaring, name)
		fs.declaring = slices.Delete(fs.declaring, i, i+1)
		runner := fs.runner
		fs.mu.Unlock()
		if runner != nil {
			runner.functionChanged(name)
		}
	}
}

func (all *Maintainers) functionChanged(name string) {
	own, _ := all.env.Journal.State().Lookup(messages.Target{Name: name})
	if own == nil || !isInGo(own) {
		return
	}
	all.mu.Lock()
	r := all.records[own.Generation()]
	all.mu.Unlock()
	if r != nil { // one that starts later finds the function for itself
		r.actor.Send(functionChanged{})
	}
}

// Declare keeps the function of a transform that a cluster's leader has created, or found. The state must be
// as late as that.
func (fs *Functions) Declare(state *journal.State, transform uint64, r *messages.CreateTransform) error {
	source, err := state.Find(r.Source)
	if err != nil {
		return err
	}
	target, err := state.Find(messages.Target{Name: r.Into})
	if err != nil {
		return err
	}
	if _, err := read.Project(source.Entry, r.Columns); err != nil {
		return err
	}
	asked := &catalog.Derivation{Sources: []uint64{source.Generation()}, Target: target.Generation()}
	if err := checkAsked(state.Relation(transform), r.Name, asked); err != nil {
		return err
	}
	fs.keep(state, transform, &function{
		apply: r.Func, columns: r.Columns, bound: source.Version().Since.Time, targetBound: target.Settled(),
	})
	return nil
}

// checkAsked refuses a function for a transform that is gone, or is not the one that was asked for.
func checkAsked(own *journal.Relation, name string, asked *catalog.Derivation) error {
	if own == nil {
		return catalog.ErrDropped(name)
	}
	if !isInGo(own) || own.Derived.Target != asked.Target || !slices.Equal(own.Derived.Sources, asked.Sources) {
		return messages.ErrExists.Errorf(
			"the transform %q exists with another source or target, or in SQL: drop it first", name)
	}
	return nil
}

func isInGo(r *journal.Relation) bool { return r.Kind == messages.Transform && r.Derived.SQL == "" }

// keep also forgets the functions of the transforms that have been dropped.
func (fs *Functions) keep(state *journal.State, transform uint64, f *function) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	maps.DeleteFunc(fs.declared, func(generation uint64, _ *function) bool {
		return generation <= state.LastGeneration() && state.Relation(generation) == nil
	})
	if fs.declared == nil {
		fs.declared = map[uint64]*function{}
	}
	f.turn = make(chan struct{}, 1)
	fs.declared[transform] = f
}

// of returns the function of a transform, or nil.
func (fs *Functions) of(transform uint64) *function {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.declared[transform]
}

// expectsFunction reports whether a transform that lacked its function has it by now, or is about to.
func (all *Maintainers) expectsFunction(transform uint64) bool {
	own, fs := all.env.Journal.State().Relation(transform), all.functions
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return own == nil || fs.declared[transform] != nil || slices.Contains(fs.declaring, messages.FoldName(own.Name))
}

// noFunction returns the words for a transform that waits for its function.
func (all *Maintainers) noFunction() (cause, cure string) {
	if all.config.Functions != nil {
		return "its Go function has not been declared on the node that leads", "declare it on every node"
	}
	return "its Go function has not been declared since the store was opened",
		"open the store with the program that declares it"
}

// lacksFunction reports whether a derived relation is a transform that waits for its Go function.
func (all *Maintainers) lacksFunction(r *journal.Relation) bool {
	return isInGo(r) && !all.Follows() && all.functions.of(r.Generation()) == nil
}

// Describe adds to a relation's description which transforms wait for their functions.
func (all *Maintainers) Describe(state *journal.State, r *journal.Relation) messages.Relation {
	described := state.Describe(r)
	note := func(d *messages.Derived) {
		if d == nil || d.Stalled != "" {
			return
		}
		if own, _ := state.Lookup(messages.Target{Name: d.Name}); own != nil && all.lacksFunction(own) {
			d.Stalled, _ = all.noFunction()
		}
	}
	note(described.Derived)
	for i := range described.Dependents {
		note(&described.Dependents[i])
	}
	return described
}
