package derive

import (
	"fmt"
	"strings"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// This file says which consumers are stalled, and what to do about each.

// retrying is the trouble of a maintainer that has failed more than once in a way that may pass.
func retrying(generation uint64) run.Trouble {
	return run.Trouble{Kind: messages.ProblemStalled, Generation: generation}
}

// Stall returns why a view, a transform or a subscription cannot go on, or no cause if it can.
// One that only waits for a stalled source is not stalled itself.
func (all *Maintainers) Stall(state *journal.State, r *journal.Relation) (cause, cure string) {
	name := messages.QuoteName(r.Name)
	switch stored := r.Progress().Stalled; {
	case state.BehindTrim(r):
		return "changes that it had not acknowledged were trimmed",
			"to go on from the oldest that is held, run ALTER SUBSCRIPTION " + name + " RESET TO 0"
	case !r.Maintained():
		return "", ""
	case stored != "" && all.errRowsLost(r, messages.ErrStalled) != nil:
		return stored, "rows that it had not read were trimmed, so drop it and create it again"
	case stored != "":
		kind := strings.ToUpper(string(r.Kind))
		return stored, fmt.Sprintf("remove the cause, and run ALTER %s %s RESUME", kind, name)
	case all.Follows():
		all.mu.Lock()
		defer all.mu.Unlock()
		told := all.follower.told.of(r.Generation())
		return told.Cause, told.Cure
	case all.lacksFunction(r):
		return all.noFunction()
	case r.Derived.SQL != "" && all.config.Planner == nil && !state.CoveredBy(r):
		return "this program has no SQL", "open the store with a program that is built with cgo"
	}
	reported, _ := all.env.Reported(retrying(r.Generation()))
	return reported.Cause, reported.Cure
}

// LogStall logs a consumer's stall, if it has one that was not logged when it was reported.
func (all *Maintainers) LogStall(state *journal.State, r *journal.Relation) {
	cause, cure := all.Stall(state, r)
	if _, logged := all.env.Reported(retrying(r.Generation())); cause == "" || logged {
		return
	}
	if r.Progress().Stalled != "" { // the reason may quote a row
		cause = fmt.Sprintf("it failed on a change after sequence number %d: leat status or leat describe says why",
			state.DescribeDerived(r).Position)
	}
	all.env.LogProblem(retrying(r.Generation()), cause, cure)
}
