package actors

import (
	"cmp"
	"context"
	"slices"
	"sync"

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
	holder     *call

	mu    sync.Mutex
	place catalog.Place // which may not be on disk yet
	open  []entry
}

type entry struct {
	last   uint64
	acked  bool
	marker bool // it stands for one or more markers
}

// ledgers is those of a store, by their subscriptions' generations.
type ledgers struct {
	mu  sync.Mutex
	all map[uint64]*ledger
}

// subscribeNamed makes the subscription if it is new, and then holds it.
func (s *Store) subscribeNamed(c *call, request *messages.Subscribe) error {
	r := *request
	state := s.journal.State()
	source, err := state.Find(r.Relation)
	if err != nil {
		return err
	}
	r.Relation.Generation = source.Generation()
	if c.from().Resumed != nil {
		return s.takeUp(c, &r)
	}
	if _, _, err := bind(source.Entry, &r, nil); err != nil {
		return err
	}
	if _, err := state.Lookup(messages.Target{Name: r.Name}); err == nil {
		return s.takeUp(c, &r)
	}
	selector, err := read.Select(source.Entry, r.Selection)
	if err != nil {
		return err
	}
	op := &op.Derive{
		Definition: messages.Definition{Name: r.Name, Kind: messages.Subscription},
		Derivation: catalog.Derivation{Sources: []uint64{source.Generation()}, Selection: selector.Stored()},
	}
	return s.then(c, func(inner *call) error { return s.findStart(inner, &r, op) }, func(messages.Reply) error {
		return s.then(c, func(inner *call) error { return s.derive(inner, op, true) }, func(messages.Reply) error { return s.takeUp(c, &r) })
	})
}

func (s *Store) findStart(c *call, r *messages.Subscribe, op *op.Derive) error {
	state, err := s.view(c, 0)
	if err != nil {
		return err
	}
	source, from, err := state.Start(r.Relation, r.From, s.Clock.Now())
	if err != nil {
		return err
	}
	return s.read(c, func(context.Context) (_ Result, err error) {
		if !r.From.Time.IsZero() {
			from, err = source.Extents().FirstAt(r.From.Time)
		} else if from == 0 {
			from = source.Head() + 1
		}
		op.Start.Covered = []catalog.Cover{{Last: from - 1}}
		return Result{}, err
	})
}

func (s *Store) takeUp(c *call, r *messages.Subscribe) error {
	own, err := s.journal.State().Lookup(messages.Target{Name: r.Name})
	if err != nil {
		return messages.ErrDropped.Wrap(err)
	}
	if own.Kind != messages.Subscription {
		return errExists(own)
	}
	if own.Derived.Sources[0] != r.Relation.Generation {
		return messages.ErrExists.Errorf("the subscription %q follows another relation than %q", own.Name, r.Relation.Name)
	}
	if c.from().Resumed == nil { // a holder that comes back after a cut was checked when it began
		source, err := s.journal.State().Find(r.Relation)
		if err != nil {
			return err
		}
		selector, err := read.Select(source.Entry, r.Selection)
		if err != nil {
			return err
		}
		if own.Derived.Selection == nil {
			return s.setSelection(c, r, &op.SetSelection{Generation: own.Generation(), Selection: *selector.Stored()})
		}
		if stored := own.Derived.Selection; !stored.Equal(selector.Stored()) {
			return messages.ErrExists.Errorf("the subscription %q was made for other keys or filters (%.500s): "+
				"give those, or use another name", own.Name, cmp.Or(stored.Describe(source.Entry), "none"))
		}
	}
	l := &ledger{generation: own.Generation(), holder: c, place: own.Progress().Place()}
	var told timeline.Stamp
	if resumed := c.from().Resumed; resumed != nil && resumed.After != "" {
		if _, told, err = s.journal.State().Resume(r.Relation, resumed.After); err != nil {
			return err
		}
		resumed.restore(l, told.Last)
	}
	passed, err := s.ledgers.replace(l, own.Name)
	if err != nil {
		return err
	}
	r.From = messages.Start{Seq: max(passed, told.Last) + 1}
	return s.subscribeFor(c, r, nil, l)
}

// setSelection stores the selection of the first holder of a subscription that has none, and then lets it hold that.
func (s *Store) setSelection(c *call, r *messages.Subscribe, op *op.SetSelection) error {
	store := func(inner *call) error {
		s.submitFor(inner, op, func(journal.Result) messages.Reply { return new(messages.Done) })
		return nil
	}
	return s.then(c, store, func(messages.Reply) error { return s.takeUp(c, r) })
}

func (all *ledgers) replace(l *ledger, name string) (passed uint64, err error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if before := all.all[l.generation]; before != nil {
		if !before.holder.finished.Load() && before.holder.ended() == nil {
			return 0, messages.ErrConflict.Errorf("the subscription %q has a holder already, and takes one at a time", name)
		}
		before.mu.Lock()
		l.place = l.place.Max(before.place)
		before.mu.Unlock()
	}
	all.all[l.generation] = l
	return l.place.Passed, nil
}

func (all *ledgers) get(generation uint64) *ledger {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.all[generation]
}

// drop ends the holder of a subscription that is gone.
func (all *ledgers) drop(gone *journal.Relation) {
	all.mu.Lock()
	l := all.all[gone.Generation()]
	delete(all.all, gone.Generation())
	all.mu.Unlock()
	if l != nil {
		l.holder.end(catalog.ErrDropped(gone.Name))
	}
}

// delivered notes steps that are about to be sent. A marker needs no acknowledgement, so one may move the place.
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
			l.open = append(l.open, entry{last: step.Last, acked: step.Marker != "", marker: step.Marker != ""})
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

// ack acknowledges the commit that ends at last, and returns the place to store.
func (l *ledger) ack(name string, last uint64, through bool) (catalog.Place, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i, found := slices.BinarySearchFunc(l.open, last, func(e entry, last uint64) int { return cmp.Compare(e.last, last) })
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
		return catalog.Place{}, messages.ErrConflict.Errorf(
			"the commit was not delivered to the present holder of %q, which will get it in its turn", name)
	}
	l.advance()
	return l.place, nil
}

func (s *Store) ack(c *call, r *messages.Ack) error {
	state := s.journal.State()
	own, err := state.Lookup(messages.Target{Name: r.Subscription})
	if err != nil {
		return err
	}
	if own.Kind != messages.Subscription {
		return messages.ErrInvalid.Errorf("the %s %q is not a subscription: give the name that it was subscribed under", own.Kind, own.Name)
	}
	source := state.Relation(own.Derived.Sources[0])
	_, at, err := state.Resume(messages.Target{Name: source.Name, Generation: source.Generation()}, r.Cursor)
	if err != nil {
		return err
	}
	stored, l := own.Progress().Place(), s.ledgers.get(own.Generation())
	if l == nil {
		l = &ledger{place: stored}
	}
	place, err := l.ack(own.Name, at.Last, r.Through)
	if err != nil && (r.Through || at.Last > stored.Passed) {
		return err
	}
	done := &messages.Done{ID: c.id}
	if place.Passed <= stored.Passed {
		c.finish(done)
		return nil
	}
	op := &op.Acknowledge{Generation: own.Generation(), Place: place}
	s.submitFor(c, op, func(journal.Result) messages.Reply { return done })
	return nil
}
