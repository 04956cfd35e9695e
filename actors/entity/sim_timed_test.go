package entity_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim"
)

func simRows[T any](w *sim.World, name string, columns ...string) []T {
	_, rows, err := w.Ask(&messages.Scan{Relation: messages.Target{Name: name}, Columns: columns})
	return must(messages.Decode[T](must(rows, err)))
}

func (t *trial) checkTimed(h history) error {
	return timedStore{
		records: simRows[timedRecord](t.World, "ledgers", recordColumns...),
		audit:   simRows[timedAudit](t.World, "audit", auditColumns...),
		due:     simRows[dueRow](t.World, "ledgers_due"),
		states:  simRows[stateRow](t.World, "ledgers_state"),
	}.check(h, t.counts)
}

func TestTheChecksOfDecisionsCatchPlantedBugs(t *testing.T) {
	t.Parallel()
	// Each bug changes one of a commit's writes, and reports whether to leave it out.
	type write = messages.Append
	isDue := func(w *write) bool { return w.Relation.Name == "ledgers_due" }
	for name, bug := range map[string]struct {
		plant  func(w *write) bool
		caught error
	}{
		"handling is unconditional": {func(w *write) bool {
			if isDue(w) {
				w.IfKeys = nil
			}
			return false
		}, errTwice},
		"cancelling misses what is due": {
			func(w *write) bool { return isDue(w) && w.At.IsZero() && w.IfKeys == nil }, errUnset,
		},
		"a timer is early": {func(w *write) bool {
			if !w.At.IsZero() {
				w.At = w.At.Add(-time.Millisecond)
			}
			return false
		}, errEarly},
		"a timer is not set":  {func(w *write) bool { return !w.At.IsZero() }, errLost},
		"a write is left out": {func(w *write) bool { return w.Relation.Name == "audit" }, errAudit},
		"a state is left out": {func(w *write) bool { return w.Relation.Name == "ledgers_state" }, errStaleRow},
	} {
		caught := false
		for seed := uint64(1); seed <= 50 && !caught; seed++ {
			caught = errors.Is(sim.Replay(seed, func(w *sim.World) error {
				trial := newTrial(w, true, map[string]int{})
				trial.plant = func(r *messages.Transact) {
					r.Writes = slices.DeleteFunc(r.Writes, func(w messages.Write) bool {
						return bug.plant(w.(*write))
					})
				}
				return trial.run()
			}), bug.caught)
		}
		if !caught {
			t.Errorf("no seed noticed that %s", name)
		}
	}
}
