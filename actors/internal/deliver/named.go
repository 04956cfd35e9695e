package deliver

import (
	"cmp"
	"context"

	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// subscribeNamed makes the subscription if it is new, and then holds it.
func (s *Subscriptions) subscribeNamed(c *run.Call, r *messages.Subscribe) error {
	state := s.env.Journal.State()
	source, err := state.Find(r.Relation)
	if err != nil {
		return err
	}
	r.Relation.Generation = source.Generation()
	if c.Origin.Resumed != nil {
		return s.hold(c, r)
	}
	bound, err := bind(source.Entry, r)
	if err != nil {
		return err
	}
	if _, err := state.Lookup(messages.Target{Name: r.Name}); err == nil {
		return s.hold(c, r)
	}
	derive := &op.Derive{
		Definition: messages.Definition{Name: r.Name, Kind: messages.Subscription},
		Derivation: catalog.Derivation{Sources: []uint64{source.Generation()}, Selection: bound.selector.Stored()},
	}
	findStart := func(inner *run.Call) error { return s.findStart(inner, r.Relation, r.From, derive) }
	create := func(inner *run.Call) error { return s.definer.Derive(inner, derive, true) }
	c.Then(findStart, func(messages.Reply) error {
		c.Then(create, func(messages.Reply) error { return s.hold(c, r) })
		return nil
	})
	return nil
}

// findStart sets the place of a new subscription, in a reader.
func (s *Subscriptions) findStart(c *run.Call, target messages.Target, start messages.Start, derive *op.Derive) error {
	source, from, err := c.PinNow().Start(target, start, s.env.Clock.Now())
	if err != nil {
		return err
	}
	return c.Read(func(context.Context) (_ run.Output, err error) {
		if !start.Time.IsZero() {
			from, err = source.Extents().FirstAt(start.Time)
		} else if from == 0 {
			from = source.Head() + 1
		}
		derive.Start.Covered = []catalog.Cover{{Last: from - 1}}
		return run.Output{}, err
	})
}

// hold makes a call the one holder of a subscription that exists, and starts it after the stored place.
func (s *Subscriptions) hold(c *run.Call, r *messages.Subscribe) error {
	state, resumed := s.env.Journal.State(), c.Origin.Resumed
	own, err := state.Lookup(messages.Target{Name: r.Name})
	switch {
	case err != nil:
		return messages.ErrDropped.Wrap(err)
	case own.Kind != messages.Subscription:
		return commit.ErrExists(own)
	case own.Derived.Sources[0] != r.Relation.Generation:
		return messages.ErrExists.Errorf(
			"the subscription %q follows another relation than %q", own.Name, r.Relation.Name)
	case own.IsShared():
		return errShared(own.Name)
	case resumed != nil && resumed.Bound != own.Progress().Reset:
		return errReset(own.Name)
	}
	l := newLedger(own)
	l.holder = c
	if own.Derived.Declared != nil && len(r.Keys)+len(r.Filters) == 0 {
		if l.selector, err = restoreSelector(state, own); err != nil {
			return err
		}
	} else if resumed == nil { // a holder that comes back on a new connection was checked when it began
		missing, err := checkSelection(state, own, r)
		if err != nil {
			return err
		}
		if missing != nil {
			s.storeThenHold(c, r, missing)
			return nil
		}
	}
	var told timeline.Stamp
	if resumed != nil && resumed.After != "" {
		if _, told, err = state.Resume(r.Relation, resumed.After); err != nil {
			return err
		}
		l.restore(resumed.Unacknowledged, told.Last)
	}
	passed, err := s.ledgers.replace(l, own.Name)
	if err != nil {
		return err
	}
	if now := s.env.Journal.State().Relation(l.generation); now != nil && now.Progress().Reset != l.reset {
		return errReset(own.Name) // which came too early to find this ledger
	}
	r.From = messages.Start{Seq: max(passed, told.Last) + 1}
	return s.subscribe(c, r, r.From, l)
}

// checkSelection refuses a holder that asks for other rows than the subscription was made for. One that was
// stored in format 1 has no selection, and takes its first holder's: that is the op that it then returns.
func checkSelection(state *journal.State, own *journal.Relation, r *messages.Subscribe) (*op.SetSelection, error) {
	source, err := state.Find(r.Relation)
	if err != nil {
		return nil, err
	}
	selector, err := read.Select(source.Entry, r.Selection)
	if err != nil {
		return nil, err
	}
	stored := own.Derived.Selection
	if stored == nil {
		return &op.SetSelection{Generation: own.Generation(), Selection: *selector.Stored()}, nil
	}
	if !stored.Equal(selector.Stored()) {
		return nil, messages.ErrExists.Errorf("the subscription %q was made for other keys or filters (%.500s): "+
			"give those, or use another name", own.Name, cmp.Or(stored.Describe(source.Entry), "none"))
	}
	return nil, nil
}

func (s *Subscriptions) storeThenHold(c *run.Call, r *messages.Subscribe, selection *op.SetSelection) {
	store := func(inner *run.Call) error {
		s.committer.SubmitFor(inner, selection, func(journal.Result) messages.Reply { return new(messages.Done) })
		return nil
	}
	c.Then(store, func(messages.Reply) error { return s.hold(c, r) })
}

// findAck returns the subscription that an acknowledgement is for, and where its commit ends.
func (s *Subscriptions) findAck(r *messages.Ack) (own *journal.Relation, last uint64, err error) {
	state := s.env.Journal.State()
	own, err = state.Lookup(messages.Target{Name: r.Subscription})
	switch {
	case err != nil:
		return nil, 0, err
	case own.Kind != messages.Subscription:
		return nil, 0, messages.ErrInvalid.Errorf(
			"the %s %q is not a subscription: give the name that it was subscribed under", own.Kind, own.Name)
	case own.IsShared():
		return nil, 0, errShared(own.Name)
	}
	source := state.Relation(own.Derived.Sources[0])
	_, at, err := state.Resume(messages.Target{Name: source.Name, Generation: source.Generation()}, r.Cursor)
	return own, at.Last, err
}

// Ack acknowledges a commit for a named subscription, and answers once its place is stored.
func (s *Subscriptions) Ack(c *run.Call, r *messages.Ack) error {
	own, last, err := s.findAck(r)
	if err != nil {
		return err
	}
	stored, l := own.Progress().Place(), s.ledgers.get(own)
	place, err := l.ack(own.Name, last, r.Through)
	if err != nil && (r.Through || last > stored.Passed) {
		return err
	}
	done := &messages.Done{ID: c.ID}
	if place.Passed <= stored.Passed {
		c.Finish(done)
		return nil
	}
	s.committer.SubmitFor(c, l.storing(place), func(journal.Result) messages.Reply { return done })
	return nil
}

// Dropped ends the holder of a named subscription that is gone.
func (s *Subscriptions) Dropped(gone *journal.Relation) {
	if l := s.ledgers.remove(gone.Generation()); l != nil {
		l.holder.End(catalog.ErrDropped(gone.Name))
	}
}
