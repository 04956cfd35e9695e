package deliver

import (
	"cmp"
	"slices"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// Committer stores the places of named subscriptions. It is a [commit.Committer].
type Committer interface {
	Submit(o op.Op, done func(journal.Result, error), edits ...table.Edit) bool
	SubmitFor(c *run.Call, o op.Op, answer func(journal.Result) messages.Reply)
}

// Definer makes named subscriptions. It is a [commit.Streams].
type Definer interface {
	Derive(c *run.Call, derive *op.Derive, ifAbsent bool) error
}

// Subscriptions starts subscribers. Its methods are safe for any goroutine, and do not block.
type Subscriptions struct {
	env       *run.Env
	routers   *Routers
	writers   Writers
	committer Committer
	definer   Definer
	ledgers   ledgers
}

// NewSubscriptions returns those of a store.
func NewSubscriptions(env *run.Env, routers *Routers, writers Writers, c Committer, d Definer) *Subscriptions {
	s := &Subscriptions{env: env, routers: routers, writers: writers, committer: c, definer: d}
	s.ledgers.all, s.ledgers.claims = map[uint64]*ledger{}, map[uint64]*claim{}
	return s
}

// Subscribe serves a user's subscription.
func (s *Subscriptions) Subscribe(c *run.Call, request *messages.Subscribe) error {
	r, resumed := *request, c.Origin.Resumed
	if resumed != nil {
		keepGenerations(&r, resumed.Generations)
	}
	if len(r.Also) > 0 || r.From.Current && (resumed == nil || resumed.After == "") {
		return s.subscribeSeveral(c, &r)
	}
	if resumed != nil {
		if err := resumed.Check(s.env.Journal.State(), r.Relation); err != nil {
			return err
		}
	}
	if r.Name != "" {
		return s.subscribeNamed(c, &r)
	}
	start := r.From
	if resumed != nil && (resumed.After != "" || start == messages.Start{}) {
		start = messages.Start{After: cmp.Or(resumed.After, resumed.Head)}
	}
	return s.subscribe(c, &r, start, nil)
}

// keepGenerations ties a request to the relations that it followed on an earlier connection, which may have been
// renamed since.
func keepGenerations(r *messages.Subscribe, generations []uint64) {
	if len(generations) <= len(r.Also) {
		return
	}
	r.Relation.Generation, r.Also = generations[0], slices.Clone(r.Also)
	for i := range r.Also {
		r.Also[i].Generation = generations[i+1]
	}
}

// subscribe binds a request's names, and starts its actor. l is its ledger, if it is named.
func (s *Subscriptions) subscribe(c *run.Call, r *messages.Subscribe, start messages.Start, l *ledger) error {
	relation, from, err := s.env.Journal.State().Start(r.Relation, start, s.env.Clock.Now())
	if err != nil {
		return adviseReset(r.Name, err)
	}
	columnsOf := relation.Entry
	if resumed := c.Origin.Resumed; resumed != nil {
		columnsOf = relation.AsOf(resumed.Version)
	} else if start.After != "" {
		columnsOf = lastFitting(relation.Entry, r, from)
	}
	bound, err := bind(columnsOf, r)
	if err != nil {
		return err
	}
	if l != nil && l.selector != nil {
		bound.selector = l.selector
	}
	a := &subscriber{call: c, bound: bound, ledger: l, since: r.From.Time, from: start}
	a.gauge.name = r.Name
	return s.spawn(a, relation, from)
}

// spawn starts a subscriber at a sequence number, or with 0 at the next.
func (s *Subscriptions) spawn(a *subscriber, relation *journal.Relation, from uint64) error {
	if err := a.call.Track(); err != nil {
		return err
	}
	a.Subscriptions, a.name, a.generation = s, relation.Name, relation.Generation()
	a.at.Position = cmp.Or(from, relation.Head()+1) - 1
	a.gauge.generation = a.generation
	anchor := call.Anchor{Generations: []uint64{a.generation}, Version: a.bound.version.Number}
	if a.ledger != nil {
		a.gauge.named = a.ledger.generation
		anchor.Generations = append(anchor.Generations, a.ledger.generation)
		anchor.Bound = a.ledger.reset
	}
	origin := a.call.Origin
	if resumed := origin.Resumed; resumed != nil {
		a.stall = KnownStall(resumed.Stalled)
		if resumed.CaughtUp {
			a.caughtUp, a.told = true, a.at.Position
		}
	}
	a.call.Gauge.Store([]*gauge{&a.gauge})
	if origin.Anchored != nil {
		anchor.Head = relation.Cursors().After(relation.HeadStamp())
		origin.Anchored(anchor)
	}
	s.env.Spawn("subscriber", func(self *run.Ref, _ bool) run.Behavior {
		a.self = self
		return a
	})
	return nil
}

// binding is the columns that a subscription names.
type binding struct {
	version    *catalog.Version // in which they were found
	selector   *read.Selector
	projection *read.Projection // nil if its rows have whatever columns the relation has
	remaining  *read.Projection // without that, if the rows that it is at have lost dropped columns
}

// applied returns the projection that its rows go through, or nil.
func (b *binding) applied() *read.Projection { return cmp.Or(b.projection, b.remaining) }

// schema returns the columns in which the rows of a version are given.
func (b *binding) schema(v *catalog.Version) *messages.Schema {
	if p := b.applied(); p != nil {
		return p.Schema()
	}
	return v.Schema
}

// leaveOutCleared readies it for the rows of a version, as they are stored by now. It reports whether that
// changes the columns in which they are given.
func (b *binding) leaveOutCleared(e *catalog.Entry, v *catalog.Version) bool {
	if b.projection != nil || b.remaining == nil && v.Number >= e.Cleared {
		return false
	}
	before := b.schema(v)
	b.remaining = read.Remaining(e, v)
	return !before.Equal(b.schema(v))
}

// checkCleared refuses rows of a version that have lost a column which it names.
func (b *binding) checkCleared(e *catalog.Entry, v *catalog.Version) error {
	return read.CheckCleared(e, b.projection, b.selector, v)
}

func bind(relation *catalog.Entry, r *messages.Subscribe) (b binding, err error) {
	b.version = relation.Version()
	if b.selector, err = read.Select(relation, r.Selection); err != nil || len(r.Columns) == 0 {
		return b, err
	}
	b.projection, err = read.Project(relation, r.Columns)
	if err == nil && b.projection.HasSystemColumn() {
		err = messages.ErrInvalid.Errorf(
			"a subscription's rows have no system columns: each step gives their numbers and time")
	}
	return b, err
}

// lastFitting returns the relation with the columns that it had before one that a request names was
// dropped, if that came after the request's cursor. So the subscription gets what it would have got
// had it been running since then: the commits up to the drop, and then schema_changed.
func lastFitting(relation *catalog.Entry, r *messages.Subscribe, from uint64) *catalog.Entry {
	for earlier := relation; ; {
		if _, err := bind(earlier, r); err == nil {
			return earlier
		}
		v := earlier.Version()
		if v.Number == 0 || v.Since.Last+1 < from {
			return relation
		}
		earlier = relation.AsOf(v.Number - 1)
	}
}

// ErrRestart ends a feed whose plan can no longer follow it.
var ErrRestart = messages.ErrUnavailable.Errorf("the live query must start afresh")

// Feed is a subscription that serves a live query. Its rows come as they were stored.
type Feed struct {
	Source     *journal.Relation // as the query was planned on it
	Selector   *read.Selector
	Projection *read.Projection // the columns that the query needs; the feed ends if one is dropped
	From       messages.Start
	// First, unless it is 0, is the row with which the source must still begin. After a trim it ends with ErrRestart.
	First uint64
	// History is set if the query gives changes, and keeps no result. Any other ends with ErrRestart after an erasure.
	History bool
	Origin  *call.Origin
	// To takes each delivery with the version of its rows, and then the final reply. It must not block.
	To func(messages.Reply, *catalog.Version)
}

type feedSink struct {
	feed    *Feed
	version *catalog.Version
}

func (s *feedSink) Deliver(reply messages.Reply, _ bool) { s.feed.To(reply, s.version) }

// Feed returns the consumer's hold on a feed, and a function that starts it.
func (s *Subscriptions) Feed(f *Feed) (flow call.Flow, start func()) {
	sink := &feedSink{feed: f}
	c := s.env.NewInternalCall(sink)
	c.Origin = f.Origin
	begin := func() error {
		target := messages.Target{Name: f.Source.Name, Generation: f.Source.Generation()}
		relation, from, err := s.env.Journal.State().Start(target, f.From, s.env.Clock.Now())
		if err != nil {
			return err
		}
		bound := binding{version: f.Source.Version(), selector: f.Selector, projection: f.Projection}
		a := &subscriber{call: c, bound: bound, feed: sink, from: f.From}
		a.gauge.live = true
		return s.spawn(a, relation, from)
	}
	return c, func() { c.Open(begin) }
}
