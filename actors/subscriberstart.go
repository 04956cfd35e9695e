package actors

import (
	"errors"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// subscribeFor starts a subscription for a user or, if feeding is set, for a live query.
func (s *Store) subscribeFor(c *call, r *messages.Subscribe, feeding *feeding, l *ledger) error {
	start, resumed := r.From, c.from().Resumed
	if resumed != nil && l == nil && feeding == nil {
		start = resumed.start(start)
	}
	relation, from, err := s.journal.State().Start(r.Relation, start, s.Clock.Now())
	if err != nil {
		return err
	}
	bound := relation.Entry
	switch {
	case feeding != nil:
		bound = feeding.planned.Entry
	case resumed != nil:
		bound = relation.AsOf(resumed.Version)
	case start.After != "":
		bound = lastFitting(relation.Entry, r, from)
	}
	selector, projection, err := bind(bound, r, feeding)
	if err != nil {
		return err
	}
	if from == 0 {
		from = relation.Head() + 1
	}
	if err := s.track(c); err != nil {
		return err
	}
	a := &subscriber{
		store: s, call: c, name: relation.Name, generation: relation.Generation(), selector: selector, bound: bound.Version(), feeding: feeding, ledger: l,
		since: r.From.Time, from: start, projection: projection, at: read.Page{Position: from - 1},
	}
	a.gauge.generation, a.gauge.name, a.gauge.live = a.generation, r.Name, feeding != nil
	anchor := Anchor{Generations: []uint64{a.generation}, Version: a.bound.Number}
	if l != nil {
		a.gauge.named, anchor.Generations = l.generation, append(anchor.Generations, l.generation)
	}
	if resumed != nil {
		a.stall = toldStall(resumed.Stalled)
	}
	if resumed != nil && resumed.CaughtUp {
		a.caughtUp, a.told = true, a.at.Position
	}
	c.gauge.Store(&a.gauge)
	if anchored := c.from().Anchored; anchored != nil {
		anchor.Head = relation.Cursors().After(relation.HeadStamp())
		anchored(anchor)
	}
	s.spawn("subscriber", func(self *ref, _ bool) behavior {
		a.self = self
		return a
	})
	return nil
}

// bind finds the columns that a request names. The projection is nil if it does not fix its rows' columns.
func bind(relation *catalog.Entry, r *messages.Subscribe, feeding *feeding) (*read.Selector, *read.Projection, error) {
	selector, err := read.Select(relation, r.Selection)
	if err != nil || len(r.Columns) == 0 {
		return selector, nil, err
	}
	projection, err := read.Project(relation, r.Columns)
	if err == nil && projection.HasSystemColumn() && feeding == nil {
		err = messages.ErrInvalid.Errorf("a subscription's rows have no system columns: each step gives their numbers and time")
	}
	return selector, projection, err
}

// lastFitting returns the relation with the columns that it had before one that a request names was
// dropped, if that came after the request's cursor. So the subscription gets what it would have got
// had it been running since then: the commits up to the drop, and then schema_changed.
func lastFitting(relation *catalog.Entry, r *messages.Subscribe, from uint64) *catalog.Entry {
	earlier := relation
	for v := earlier.Version(); v.Number > 0 && v.Since.Last+1 >= from && !fits(earlier, r); v = earlier.Version() {
		earlier = relation.AsOf(v.Number - 1)
	}
	if earlier != relation && !fits(earlier, r) {
		return relation
	}
	return earlier
}

func fits(relation *catalog.Entry, r *messages.Subscribe) bool {
	_, _, err := bind(relation, r, nil)
	return err == nil
}

// awaitWriters has the views and transforms that write the relation cover what has been acknowledged.
func (a *subscriber) awaitWriters() {
	var refs []*ref
	a.cut, refs = a.store.crew.begin(
		func(_ *journal.State, maintainer *journal.Relation) bool { return maintainer.Output() == a.generation },
		func() { a.self.send(wake{}) },
	)
	wakeAll(refs)
}

// takeCut goes back to storage once the writers have answered, to say caught_up at the head that they
// left. One that is stalled does not end the subscription, just as it would not by stalling later.
func (a *subscriber) takeCut() error {
	state := a.cut.take()
	if state == nil {
		return nil
	}
	defer state.Unpin()
	a.cut = nil
	a.leave()
	if a.caughtUp {
		return nil
	}
	if _, err := state.Find(messages.Target{Name: a.name, Generation: a.generation}); !errors.Is(err, messages.ErrStalled) {
		return err
	}
	return nil
}

func (a *subscriber) greet(relation *journal.Relation) error {
	if a.from.Beginning {
		a.at.Position = relation.First() - 1
	} else if !a.from.Time.IsZero() {
		from, err := relation.Extents().FirstAt(a.since)
		if err != nil {
			return err
		}
		a.at.Position = from - 1
	}
	if r := a.call.from().Resumed; r != nil && r.Seen != 0 && (a.ledger == nil || r.Seen > a.at.Position) {
		var err error
		if a.at, err = read.Inside(relation.Extents(), r.Seen); err != nil {
			return err
		}
	}
	a.version = relation.VersionOf(a.at.Position + 1)
	schema := a.version.Schema
	if a.projection != nil {
		schema = a.projection.Schema()
	}
	if a.bound.Number < a.version.Number { // migrations came between the request and now
		if err := read.CheckMigration(a.projection, a.selector, a.bound, a.version); err != nil {
			return err
		}
	}
	if f := a.feeding; f != nil && !f.feed.History && relation.Kind == messages.AttributeTable {
		var err error
		if f.merger, err = relation.Table().Merger(a.at.Position); err != nil {
			return err
		}
	}
	return a.deliver([]messages.Commit{{Marker: messages.SchemaMarker, Schema: schema}})
}
