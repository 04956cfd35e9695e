package trial

import (
	"slices"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// checkStatus runs when all is quiet and faults have stopped. It holds a status to what is stored, which it works out
// the slow way.
func (t *trial) checkStatus() {
	if t.Failure() != nil || t.Down() {
		return
	}
	state, before := t.Journal.State(), t.Clock.Now()
	var status *messages.Status
	var after time.Time
	t.newClientOn(nil).ask(func(id uint64) (messages.Request, *exchange) {
		answered := func(reply messages.Reply) { status, after = reply.(*messages.Status), t.Clock.Now() }
		failed := func(err *messages.Error) { t.violate(truthful, "the status fails: %v", err) }
		return &messages.ReadStatus{ID: id}, oneReply("status", answered, failed)
	})
	t.settle()
	if status == nil || t.Journal.State() != state { // a timer has come between
		return
	}
	if stopped := t.Journal.Stopped() != nil; status.Ready == stopped {
		t.violate(truthful, "the status says that ready is %t, and so is the store's having stopped", stopped)
	}
	for _, generation := range state.Generations() {
		r := state.Relation(generation)
		if !r.Maintained() && r.Kind != messages.Subscription {
			continue
		}
		i := slices.IndexFunc(status.Consumers, func(c messages.Consumer) bool { return c.Name == r.Name })
		if i < 0 {
			t.violate(truthful, "the status lacks the %s %s", r.Kind, r.Name)
			return
		}
		t.checkStalled(state, r, status, status.Consumers[i])
		t.checkLag(state, r, status.Consumers[i], before, after)
	}
	t.checkTimerCounts(state, status)
}

// series returns the value of a metric, with the label name if that is set, or -1.
func series(status *messages.Status, metric, name string) float64 {
	for _, m := range status.Metrics {
		if m.Name == metric && m.Labels["name"] == name {
			return m.Value
		}
	}
	return -1
}

func (t *trial) checkStalled(state *journal.State, r *journal.Relation, status *messages.Status, c messages.Consumer) {
	stalled := c.Stalled != ""
	isProblem := slices.ContainsFunc(status.Problems, func(p messages.Problem) bool {
		return p.Kind == messages.ProblemStalled && p.Name == c.Name && p.Cure != ""
	})
	gauge := series(status, "leat_stalled", c.Name)
	if isProblem != stalled || gauge < 0 || (gauge == 1) != stalled ||
		series(status, "leat_lag_changes", c.Name) != float64(c.LagChanges) {
		t.violate(truthful, "the problems and the metrics disagree with %+v", c)
	}
	if !r.Maintained() || !status.Ready {
		return
	}
	// With nothing left to do, one that is behind has stopped, unless it waits for another that has.
	waits := slices.ContainsFunc(r.Derived.Sources, func(source uint64) bool { return len(state.Writers(source)) > 0 })
	stopped := r.Progress().Stalled != "" || !state.CoveredBy(r)
	awaitsFunction := r.Kind == messages.Transform && r.Derived.SQL == ""
	switch {
	case stalled && stopped:
		t.Trace.Count("path: status shows a stall")
	case stalled && !awaitsFunction:
		t.violate(truthful, "%s is up to date, and its status is %+v", r.Name, c)
	case !stalled && stopped && (!waits || r.Progress().Stalled != ""):
		t.violate(truthful, "%s has stopped, and its status is %+v", r.Name, c)
	}
}

func (t *trial) checkLag(state *journal.State, r *journal.Relation, c messages.Consumer, before, after time.Time) {
	covered := r.Progress().Covered
	if len(covered) != 1 || r.IsShared() && (c.LagChanges > 0 || c.Lag == 0) {
		return
	}
	source, next := state.Relation(r.Derived.Sources[0]), covered[0].Last+1
	if want := source.Head() + 1 - next; c.LagChanges != want || want == 0 && c.Lag != 0 {
		t.violate(truthful, "%s is at %d of %d, and its status is %+v", r.Name, next-1, source.Head(), c)
	}
	if next < source.First() || next > source.Head() || t.everDamaged() {
		return
	}
	run, err := source.Extents().Read(next, next, 1)
	if err != nil {
		t.violate(durable, "the change %d of %s cannot be read: %v", next, source.Name, err)
		return
	}
	t.Trace.Count("path: status shows a lag")
	at := run.CommitOf(next).Time.Time()
	if c.Lag < before.Sub(at) || c.Lag > max(after.Sub(at), 0) {
		t.violate(truthful, "%s has waited %v for a change, and its status is %+v", r.Name, before.Sub(at), c)
	}
}

func (t *trial) checkTimerCounts(state *journal.State, status *messages.Status) {
	timers := state.Relation(catalog.TimersGeneration)
	rows, err := timers.Table().Current()
	if err != nil {
		return
	}
	var want [2]float64
	rows.Ascend("", func(_ string, row table.Row) bool {
		if _, refused := catalog.TimerDue(row.As(timers.Version())); refused {
			want[1]++
		} else {
			want[0]++
		}
		return true
	})
	got := [2]float64{series(status, "leat_timers_pending", ""), series(status, "leat_timers_failed", "")}
	if got != want {
		t.violate(truthful, "the pending and the failed timers are %v, and the status has %v", want, got)
	}
}
