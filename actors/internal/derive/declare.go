package derive

import (
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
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
}

// functionChanged tells a maintainer that it has been given its function, or that a declaration has failed.
type functionChanged struct{}

// beginDeclaring notes that a call is bringing a transform its function, until the call is answered. The
// maintainer starts before it has the function, and that is no stall to tell anyone of.
func (all *Maintainers) beginDeclaring(c *run.Call, name string) {
	name = messages.FoldName(name)
	all.mu.Lock()
	all.declaring = append(all.declaring, name)
	all.mu.Unlock()
	c.BeforeAnswer(func(answer func()) {
		defer answer()
		if left := all.endDeclaring(name); left != nil {
			left.Send(functionChanged{})
		}
	})
}

// endDeclaring returns the transform's maintainer if that is left without a function, since the call failed.
func (all *Maintainers) endDeclaring(name string) *run.Ref {
	own, _ := all.env.Journal.State().Lookup(messages.Target{Name: name})
	all.mu.Lock()
	defer all.mu.Unlock()
	i := slices.Index(all.declaring, name)
	all.declaring = slices.Delete(all.declaring, i, i+1)
	if own == nil {
		return nil
	}
	if r := all.records[own.Generation()]; r != nil && r.function == nil {
		return r.actor
	}
	return nil
}

func (all *Maintainers) attach(generation uint64, f *function) {
	all.mu.Lock()
	r := all.started(generation)
	r.function = f
	all.mu.Unlock()
	r.actor.Send(functionChanged{})
}

// functionOf returns that of a transform, or nil.
func (all *Maintainers) functionOf(generation uint64) *function {
	all.mu.Lock()
	defer all.mu.Unlock()
	if r := all.records[generation]; r != nil {
		return r.function
	}
	return nil
}

// expectsFunction reports whether a transform that lacked its function has it by now, or is about to.
func (all *Maintainers) expectsFunction(transform uint64) bool {
	own := all.env.Journal.State().Relation(transform)
	all.mu.Lock()
	defer all.mu.Unlock()
	return own == nil || all.records[transform].function != nil ||
		slices.Contains(all.declaring, messages.FoldName(own.Name))
}

const noFunction = "its Go function has not been declared since the store was opened"

// lacksFunction reports whether a derived relation is a transform that waits for its Go function.
func (all *Maintainers) lacksFunction(r *journal.Relation) bool {
	needsOne := r.Kind == messages.Transform && r.Derived.SQL == "" && !all.Follows()
	return needsOne && all.functionOf(r.Generation()) == nil
}

// Describe adds to a relation's description which transforms wait for their functions.
func (all *Maintainers) Describe(state *journal.State, r *journal.Relation) messages.Relation {
	described := state.Describe(r)
	note := func(d *messages.Derived) {
		if d == nil || d.Stalled != "" {
			return
		}
		if own, _ := state.Lookup(messages.Target{Name: d.Name}); own != nil && all.lacksFunction(own) {
			d.Stalled = noFunction
		}
	}
	note(described.Derived)
	for i := range described.Dependents {
		note(&described.Dependents[i])
	}
	return described
}
