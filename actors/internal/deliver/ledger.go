package deliver

import (
	"cmp"
	"slices"
	"sync"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// ledger is what a named subscription's last holder has been given, and has not acknowledged.
// It outlasts the holder, which may acknowledge after it has stopped.
type ledger struct {
	generation uint64
	holder     *run.Call
	reset      timeline.Moment // the subscription's last, when the holder began
	selector   *read.Selector  // the declared one, if the holder gave none

	mu    sync.Mutex
	place catalog.Place // which may not be on disk yet
	open  []openStep    // after place, in order
}

type openStep struct {
	last   uint64
	acked  bool
	marker bool // it stands for one or more markers, which need no acknowledgement
}

func newLedger(own *journal.Relation) *ledger {
	return &ledger{generation: own.Generation(), reset: own.Progress().Reset, place: own.Progress().Place()}
}

// storing returns the operation that stores one of its places.
func (l *ledger) storing(place catalog.Place) *op.Acknowledge {
	return &op.Acknowledge{Generation: l.generation, Place: place, Reset: l.reset}
}

// acknowledged returns the end of the last commit that has been acknowledged with all before it.
func (l *ledger) acknowledged() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.place.Acknowledged
}

// restore notes what the holder had been given on an earlier connection, up to told.
func (l *ledger) restore(unacknowledged []call.Delivered, told uint64) {
	add := func(step openStep) {
		n := len(l.open)
		if step.last > l.place.Passed && step.last <= told && (n == 0 || step.last > l.open[n-1].last) {
			l.open = append(l.open, step)
		}
	}
	for _, delivered := range unacknowledged {
		add(openStep{last: delivered.After, acked: true, marker: true})
		add(openStep{last: delivered.Last})
	}
	add(openStep{last: told, acked: true, marker: true})
}

// delivered notes steps that are about to be sent. A marker among them may move the place.
func (l *ledger) delivered(steps []messages.Commit) (place catalog.Place, moved bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range steps {
		step, n := &steps[i], len(l.open)
		switch {
		case step.Cursor == "" || step.Last <= l.place.Passed || n > 0 && step.Last == l.open[n-1].last:
		case step.Marker != "" && n > 0 && l.open[n-1].marker:
			l.open[n-1].last = step.Last
		default:
			l.open = append(l.open, openStep{last: step.Last, acked: step.Marker != "", marker: step.Marker != ""})
		}
	}
	before := l.place
	l.advance()
	return l.place, l.place != before
}

// advance moves the place over the steps at the front that are acknowledged.
func (l *ledger) advance() {
	for len(l.open) > 0 && (l.open[0].acked || l.open[0].last <= l.place.Passed) {
		step := catalog.Place{Passed: l.open[0].last}
		if !l.open[0].marker {
			step.Acknowledged = step.Passed
		}
		l.place, l.open = l.place.Max(step), l.open[1:]
	}
}

// ack acknowledges the commit that ends at last, or all through that, and returns the place to store.
func (l *ledger) ack(name string, last uint64, through bool) (catalog.Place, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i, found := slices.BinarySearchFunc(l.open, last, func(step openStep, last uint64) int {
		return cmp.Compare(step.last, last)
	})
	switch {
	case through && last < l.place.Acknowledged:
		refusal := messages.ErrConflict.Errorf("%q is at sequence number %d, and cannot move back to %d: "+
			"to get commits again, drop it and subscribe from there", name, l.place.Passed, last)
		refusal.Actual = l.place.Passed
		return catalog.Place{}, refusal
	case last <= l.place.Passed:
	case through:
		l.place = catalog.Place{Passed: last, Acknowledged: last}
	case found:
		l.open[i].acked = true
	case i == len(l.open) || !l.open[i].marker:
		return catalog.Place{}, errNotDelivered(name)
	}
	l.advance()
	return l.place, nil
}

func errNotDelivered(name string) error {
	return messages.ErrConflict.Errorf(
		"the commit was not delivered to the present holder of %q, which will get it in its turn", name)
}

// ledgers is those of a store, by their subscriptions' generations.
type ledgers struct {
	mu     sync.Mutex
	all    map[uint64]*ledger
	claims map[uint64]*claim
}

// replace puts a new holder's ledger in the place of the last one's, unless that one is still there.
func (ls *ledgers) replace(l *ledger, name string) (passed uint64, err error) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	switch before := ls.all[l.generation]; {
	case before == nil:
	case before.reset > l.reset:
		return 0, errReset(name)
	case before.reset < l.reset:
		defer before.holder.End(errReset(name))
	default:
		if !before.holder.Finished() && before.holder.Ended() == nil {
			return 0, messages.ErrConflict.Errorf(
				"the subscription %q has a holder already, and takes one at a time", name)
		}
		before.mu.Lock()
		l.place = l.place.Max(before.place)
		before.mu.Unlock()
	}
	ls.all[l.generation] = l
	return l.place.Passed, nil
}

// of returns a subscription's ledger, or a new one if it has had no holder since it was reset. The caller holds mu.
func (ls *ledgers) of(own *journal.Relation) *ledger {
	if l := ls.all[own.Generation()]; l != nil && l.reset == own.Progress().Reset {
		return l
	}
	return newLedger(own)
}

func (ls *ledgers) get(own *journal.Relation) *ledger {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.of(own)
}

func (ls *ledgers) remove(generation uint64) *ledger {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.all[generation]
	delete(ls.all, generation)
	return l
}
