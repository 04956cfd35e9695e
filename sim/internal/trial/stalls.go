package trial

import (
	"fmt"
	"slices"

	"github.com/leatdb/leat/messages"
)

// stallWatcher follows a view or a transform's target, and keeps only what it was last told of a stall.
type stallWatcher struct {
	what     string
	output   string
	client   *client // until it ends
	live     bool
	caughtUp bool
	reason   string
}

const maxStallWatchers = 4

// watchStalls starts a subscription or a live query, on a Go function's output if there is one, as those often stall.
func (t *trial) watchStalls() {
	t.stallWatchers = slices.DeleteFunc(t.stallWatchers, func(w *stallWatcher) bool { return !t.running(w) })
	choices := slices.DeleteFunc(slices.Clone(t.derived), func(d *derived) bool { return !d.function })
	choices = append(choices, pick(t, append(t.derived, nil)...))
	d := pick(t, choices...)
	if d == nil || !d.created || len(t.stallWatchers) == maxStallWatchers {
		return
	}
	w := &stallWatcher{output: d.output, client: t.newClient()}
	t.stallWatchers = append(t.stallWatchers, w)
	w.client.ask(func(id uint64) (messages.Request, *exchange) {
		var request messages.Request = &messages.Subscribe{ID: id, Relation: messages.Target{Name: d.output}}
		if !t.oneIn(3) {
			text := fmt.Sprint("stalls", len(t.texts))
			t.texts[text] = &query{relation: d.relation, number: 1, copyOf: d.output, copiesWhole: t.oneIn(2)}
			request = &messages.Live{ID: id, SQL: text}
			w.live = true
		}
		w.what = fmt.Sprintf("#%d (%T for the stalls of %s)", id, request, d.output)
		take := func(step *messages.Commit) { t.noteStall(w, step) }
		ended := func(*messages.Error) { w.client = nil }
		return request, &exchange{what: w.what, lasting: true, reply: eachStep(take, ended)}
	})
}

func (t *trial) running(w *stallWatcher) bool { return slices.Contains(t.clients, w.client) }

func (t *trial) noteStall(w *stallWatcher, step *messages.Commit) {
	switch step.Marker {
	case messages.CaughtUp:
		w.caughtUp = true
	case messages.Stalled, messages.Resumed:
		if step.Reason == w.reason || (step.Reason == "") != (step.Marker == messages.Resumed) || step.Cursor == "" {
			t.violate(ordered, "%s is told %s %q at the cursor %q, after %q",
				w.what, step.Marker, step.Reason, step.Cursor, w.reason)
		}
		w.reason = step.Reason
		t.Trace.Count("path: told " + string(step.Marker))
	}
}

// checkStalls runs when all is quiet. An output that is still behind its sources then has stalled, and its
// watchers must have been told so.
func (t *trial) checkStalls() {
	state := t.Journal.State()
	var behind func(generation uint64) bool
	behind = func(generation uint64) bool {
		return slices.ContainsFunc(state.Writers(generation), func(writer uint64) bool {
			r := state.Relation(writer)
			return r.Progress().Stalled != "" || !state.CoveredBy(r) || slices.ContainsFunc(r.Derived.Sources, behind)
		})
	}
	for _, w := range t.stallWatchers {
		output, _ := state.Lookup(messages.Target{Name: w.output})
		if output == nil || !t.running(w) || w.client.stalled || !w.caughtUp || t.Failure() != nil {
			continue
		}
		if stopped := behind(output.Generation()); stopped != (w.reason != "") {
			t.violate(liveness, "%s knows of the stall %q, while its being behind is %t", w.what, w.reason, stopped)
		}
	}
}
