package actors

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// ledger is what a named subscription's last holder has been given, and has not acknowledged.
// It outlasts the holder, which may acknowledge after it has stopped.
type ledger struct {
	generation uint64
	holder     *call

	mu     sync.Mutex
	passed uint64 // all up to here is acknowledged, though that may not be on disk yet
	open   []entry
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
	view := s.journal.View()
	source, err := view.Find(r.Relation)
	if err != nil {
		return err
	}
	if r.Relation.Generation = source.Generation(); c.from().Resumed != nil {
		return s.takeUp(c, &r)
	}
	if _, _, err := bind(source, &r, nil); err != nil {
		return err
	}
	if _, err := view.Lookup(messages.Target{Name: r.Name}); err == nil {
		return s.takeUp(c, &r)
	}
	op := &journal.Derive{
		Definition: messages.Definition{Name: r.Name, Kind: messages.Subscription}, Derivation: journal.Derivation{Sources: []uint64{source.Generation()}},
	}
	return s.then(c, func(inner *call) error { return s.findStart(inner, &r, op) }, func(messages.Reply) error {
		return s.then(c, func(inner *call) error { return s.derive(inner, op, true) }, func(messages.Reply) error { return s.takeUp(c, &r) })
	})
}

func (s *Store) findStart(c *call, r *messages.Subscribe, op *journal.Derive) error {
	view, err := s.view(c, 0)
	if err != nil {
		return err
	}
	source, from, err := view.Start(r.Relation, r.From, s.Clock.Now())
	if err != nil {
		return err
	}
	return s.read(c, func(context.Context) (_ Result, err error) {
		if !r.From.Time.IsZero() {
			from, err = source.FirstAt(r.From.Time)
		} else if from == 0 {
			from = source.Head() + 1
		}
		op.Start.Covered = []journal.Cover{{Last: from - 1}}
		return Result{}, err
	})
}

func (s *Store) takeUp(c *call, r *messages.Subscribe) error {
	own, err := s.journal.View().Lookup(messages.Target{Name: r.Name})
	if err != nil {
		return messages.ErrDropped.Wrap(err)
	}
	if own.Kind != messages.Subscription {
		return errExists(own)
	}
	if own.Derived.Sources[0] != r.Relation.Generation {
		return messages.ErrExists.Errorf("the subscription %q follows another relation than %q", own.Name, r.Relation.Name)
	}
	l := &ledger{generation: own.Generation(), holder: c, passed: own.Progress().Covered[0].Last}
	var told journal.Stamp
	if resumed := c.from().Resumed; resumed != nil && resumed.After != "" {
		if _, told, err = s.journal.View().Resume(r.Relation, resumed.After); err != nil {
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

func (all *ledgers) replace(l *ledger, name string) (passed uint64, err error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if before := all.all[l.generation]; before != nil {
		if !before.holder.finished.Load() && before.holder.ended() == nil {
			return 0, messages.ErrConflict.Errorf("the subscription %q has a holder already, and takes one at a time", name)
		}
		before.mu.Lock()
		l.passed = max(l.passed, before.passed)
		before.mu.Unlock()
	}
	all.all[l.generation] = l
	return l.passed, nil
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
		l.holder.end(journal.Dropped(gone.Name))
	}
}

// delivered notes steps that are about to be sent. A marker needs no acknowledgement, so it
// returns the place to store if one has moved that, or 0.
func (l *ledger) delivered(steps []messages.Commit) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range steps {
		step, n := &steps[i], len(l.open)
		switch {
		case step.Cursor == "" || step.Last <= l.passed || n > 0 && step.Last == l.open[n-1].last:
		case step.Marker != "" && n > 0 && l.open[n-1].marker:
			l.open[n-1].last = step.Last
		default:
			l.open = append(l.open, entry{last: step.Last, acked: step.Marker != "", marker: step.Marker != ""})
		}
	}
	if before := l.passed; l.advance() > before {
		return l.passed
	}
	return 0
}

func (l *ledger) advance() uint64 {
	for ; len(l.open) > 0 && (l.open[0].acked || l.open[0].last <= l.passed); l.open = l.open[1:] {
		l.passed = max(l.passed, l.open[0].last)
	}
	return l.passed
}

// ack returns the place to store, and false if no such commit was delivered.
func (l *ledger) ack(last uint64, through bool) (uint64, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i, found := slices.BinarySearchFunc(l.open, last, func(e entry, last uint64) int { return cmp.Compare(e.last, last) })
	switch {
	case through:
		l.passed = max(l.passed, last)
	case found:
		l.open[i].acked = true
	case last > l.passed && (i == len(l.open) || !l.open[i].marker):
		return 0, false
	}
	return l.advance(), true
}

func (s *Store) ack(c *call, r *messages.Ack) error {
	view := s.journal.View()
	own, err := view.Lookup(messages.Target{Name: r.Subscription})
	if err != nil {
		return err
	}
	if own.Kind != messages.Subscription {
		return messages.ErrInvalid.Errorf("the %s %q is not a subscription: give the name that it was subscribed under", own.Kind, own.Name)
	}
	source := view.Relation(own.Derived.Sources[0])
	_, at, err := view.Resume(messages.Target{Name: source.Name, Generation: source.Generation()}, r.Cursor)
	if err != nil {
		return err
	}
	stored, l := own.Progress().Covered[0].Last, s.ledgers.get(own.Generation())
	if l == nil {
		l = &ledger{passed: stored}
	}
	switch last, known := l.ack(at.Last, r.Through); {
	case !known && at.Last > stored:
		return messages.ErrConflict.Errorf("the commit was not delivered to the present holder of %q, which will get it in its turn", own.Name)
	case last <= stored:
		c.finish(&messages.Done{ID: c.id})
	default:
		s.submitFor(c, &journal.Acknowledge{Generation: own.Generation(), Last: last}, func(journal.Result) messages.Reply { return &messages.Done{ID: c.id} })
	}
	return nil
}
