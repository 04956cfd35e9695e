package derive

import (
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// StallOf implements [deliver.Writers].
func (all *Maintainers) StallOf(generation uint64) string {
	state := all.env.Journal.State()
	if all.Follows() {
		return all.stallInFollower(state, generation)
	}
	writers := state.Writers(generation)
	if len(writers) == 0 {
		return ""
	}
	writers = withUpstream(state, writers)
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, writer := range writers {
		if r := all.records[writer]; r != nil && r.stall != "" {
			return r.stall
		}
	}
	return ""
}

// setStall notes why a maintainer has stopped or, with no reason, that it has caught up.
func (all *Maintainers) setStall(maintainer uint64, reason string) {
	all.mu.Lock()
	r := all.records[maintainer]
	changed := r != nil && r.stall != reason
	if changed {
		r.stall = reason
	}
	all.mu.Unlock()
	if changed {
		all.announceStall(maintainer)
	}
}

// announceStall tells the routers of a maintainer's output, and of all that is derived from that.
func (all *Maintainers) announceStall(maintainer uint64) {
	var outputs []uint64
	all.mu.Lock()
	if r := all.records[maintainer]; r != nil {
		outputs = append(outputs, r.output)
	}
	all.mu.Unlock()
	state := all.env.Journal.State()
	for i := 0; i < len(outputs); i++ {
		for _, generation := range state.Maintained() {
			if r := state.Relation(generation); slices.Contains(r.Derived.Sources, outputs[i]) {
				outputs = run.With(outputs, r.Output())
			}
		}
		all.config.Routers.StallChanged(outputs[i])
	}
}

// Resume has a view or a transform that has stalled try again.
func (all *Maintainers) Resume(c *run.Call, relation *journal.Relation) error {
	if err := all.errRowsLost(relation, messages.ErrTrimmed); err != nil {
		return err
	}
	noReason := &op.Stall{Generation: relation.Generation()}
	all.config.Committer.SubmitFor(c, noReason, func(r journal.Result) messages.Reply {
		return &messages.Described{ID: c.ID, Relation: all.env.Journal.State().Describe(r.Relation)}
	})
	return nil
}

// errRowsLost returns an error with a code if r is a transform that has lost rows to a trim, and else nil.
func (all *Maintainers) errRowsLost(r *journal.Relation, code messages.Code) error {
	covered := r.Progress().Covered
	if r.Kind != messages.Transform || len(covered) == 0 {
		return nil
	}
	source := all.env.Journal.State().Relation(r.Derived.Sources[0])
	if source == nil || covered[0].Last >= source.Trimmed.Last {
		return nil
	}
	return code.Errorf("the transform %q cannot go on, as %q was trimmed up to sequence number %d while it was at %d: "+
		"drop it and create it again", r.Name, source.Name, source.Trimmed.Last, covered[0].Last)
}

func (all *Maintainers) errStalled(r *journal.Relation, reason string) error {
	if err := all.errRowsLost(r, messages.ErrStalled); err != nil {
		return err
	}
	return messages.ErrStalled.Errorf("the %s %q has stopped, and can be resumed: %s", r.Kind, r.Name, reason)
}
