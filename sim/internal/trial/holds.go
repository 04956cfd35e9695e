package trial

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/leatdb/leat/messages"
)

// holders is what needs a keyed relation's history. No trim of one is forced.
type holders struct {
	subscribed bool   // its declared subscription is known to exist
	kept       *query // that of its view with keep_trimmed, once that has been asked for
	keptFrom   uint64 // once that is known to exist, a number from which it must have every row
}

func (k *keyed) holderName() string { return fmt.Sprint("holder", k.target().Generation) }
func (k *keyed) keptName() string   { return fmt.Sprint("kept", k.target().Generation) }

// holdHistory declares a subscription, or moves that back or on.
func (t *trial) holdHistory() {
	k := t.keyedRelation()
	if k == nil {
		return
	}
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		var request messages.Request = &messages.CreateSubscription{
			ID: id, Name: k.holderName(), Relation: k.target(), IfAbsent: true,
			Options: messages.SubscriptionOptions{Start: messages.Start{Beginning: true}},
		}
		if k.holders.subscribed {
			reset := messages.ResetTo{Seq: pick(t, 0, k.known()+1, k.known()+1)}
			request = &messages.Alter{ID: id, Relation: messages.Target{Name: k.holderName()}, Change: reset}
		}
		done := func(messages.Reply) { k.holders.subscribed = true }
		return request, t.keyedExchange("move "+k.holderName(), k, done, maybeGone, messages.ErrTrimmed)
	})
}

// keepTrimmed makes a view of a stream that outlives its rows, or has that try to build itself again.
func (t *trial) keepTrimmed() {
	k := t.keyedRelation()
	if k == nil || k.Kind != messages.Stream {
		return
	}
	h, name := &k.holders, k.keptName()
	if h.kept == nil {
		h.kept = &query{relation: k, itemSelection: t.itemSelection(), planKind: pick(t, routedPlan, incrementalPlan)}
		t.texts[name] = h.kept
	}
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		replace := h.keptFrom > 0
		request := &messages.CreateView{
			ID: id, Name: name, SQL: name, KeepTrimmed: true, IfAbsent: !replace, OrReplace: replace,
		}
		made := func(messages.Reply) { h.keptFrom = cmp.Or(h.keptFrom, slices.Max(k.trims)+1) }
		if replace { // which is refused if a trim overtakes it
			return request, t.keyedExchange("replace "+name, k, made, maybeGone, messages.ErrInvalid)
		}
		return request, t.keyedExchange("declare "+name, k, made, maybeGone)
	})
}

// checkHolder checks in a relation's description that no trim has passed its declared subscription.
func (t *trial) checkHolder(k *keyed, r messages.Relation) {
	for _, d := range r.Dependents {
		if d.Name == k.holderName() && d.Position+1 < r.First {
			t.violate(durable, "%s starts at %d, and %s has acknowledged only %d", k, r.First, d.Name, d.Position)
		}
	}
}

// resumeIfStalled resumes a view with keep_trimmed that has met a file while that was damaged.
func (t *trial) resumeIfStalled(k *keyed) {
	target := messages.Target{Name: k.keptName()}
	if view, err := t.Journal.State().Lookup(target); err != nil || view.Progress().Stalled == "" {
		return
	}
	t.localWriter().ask(func(id uint64) (messages.Request, *exchange) {
		request := &messages.Alter{ID: id, Relation: target, Change: messages.Resume{}}
		return request, t.keyedExchange("resume "+target.Name, k, ignoreReply, maybeGone)
	})
	t.settle()
}

// checkHolds runs when faults have stopped. A view with keep_trimmed must have every row since it was made.
func (t *trial) checkHolds() {
	for _, name := range slices.Sorted(maps.Keys(t.texts)) {
		k := t.texts[name].relation
		if k == nil || k.dropSent || name != k.keptName() || k.holders.keptFrom == 0 || t.Failure() != nil {
			continue
		}
		t.resumeIfStalled(k)
		got := bag{}
		for _, row := range scanAll[item](t, name) {
			got.add(row, 1)
		}
		state := t.Journal.State()
		view, err := state.Lookup(messages.Target{Name: name})
		if err != nil || t.Failure() != nil {
			t.violate(durable, "%s is lost: %v", name, err)
			return
		}
		t.checkHolder(k, state.Describe(state.Relation(k.target().Generation)))
		covered := view.Progress().Covered[0]
		k.when(covered.Last, func() {
			want := k.holders.kept.result(k.rowsAt(covered.Last, covered.First-1))
			if covered.First > k.holders.keptFrom || !maps.Equal(got, want) {
				t.violate(durable, "%s was made by %d, and has %v from %d on, not %v",
					name, k.holders.keptFrom, got, covered.First, want)
			}
		})
	}
}
