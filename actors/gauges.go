package actors

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"time"
)

// Group is the commits that one transaction made durable.
type Group struct {
	// Latencies has, for each, the time from its acceptance until then. It is valid during the call only.
	Latencies []time.Duration
}

type observer struct{ tell func(Group) }

// Observe has the committer call tell after each transaction with commits, until stop. tell must not block.
func (s *Store) Observe(tell func(Group)) (stop func()) {
	o := &observer{tell}
	change := func(edit func([]*observer) []*observer) {
		s.mu.Lock()
		defer s.mu.Unlock()
		var all []*observer
		if before := s.observers.Load(); before != nil {
			all = slices.Clone(*before)
		}
		all = edit(all)
		if len(all) == 0 {
			s.observers.Store(nil)
		} else {
			s.observers.Store(&all)
		}
	}
	change(func(all []*observer) []*observer { return append(all, o) })
	return func() {
		change(func(all []*observer) []*observer {
			return slices.DeleteFunc(all, func(other *observer) bool { return other == o })
		})
	}
}

// observe tells the observers of a group that is durable.
func (c *committer) observe() {
	observers := c.store.observers.Load()
	if observers == nil {
		return
	}
	now, latencies := c.store.Clock.Now(), c.latencies[:0]
	for _, s := range c.group {
		if !s.accepted.IsZero() && s.err == nil {
			latencies = append(latencies, now.Sub(s.accepted))
		}
	}
	for _, o := range *observers {
		if len(latencies) > 0 {
			o.tell(Group{latencies})
		}
	}
	c.latencies = latencies
}

// Stopped returns why the store refuses writes, or nil.
func (s *Store) Stopped() error { return cmp.Or(s.journal.Stopped(), s.cannotSeal()) }

// TailBytes returns about how much memory the rows take that are not yet sealed.
func (s *Store) TailBytes() int64 { return s.journal.State().TailWeight() }

// Snapshots returns how many are open.
func (s *Store) Snapshots() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.snapshots)
}

// Subscriber is a subscription in progress, or a live query that is fed by one.
type Subscriber struct {
	ID       uint64
	Relation string
	Name     string // of a named subscription
	Peer     string
	Live     bool
	// Position is the sequence number through which it has been sent its changes or, if it is
	// named, has acknowledged them. Lag is how many come after that, whether or not they match.
	Position, Lag uint64
}

// gauge is what other goroutines may know of a subscriber.
type gauge struct {
	generation uint64
	name       string
	named      uint64 // the generation of its name
	live       bool
	position   atomic.Uint64
	joined     atomic.Bool // the router sends it all that matches, so it is at the head
}

// Subscribers returns them, oldest first.
func (s *Store) Subscribers() []Subscriber {
	s.mu.Lock()
	flows := maps.Clone(s.flows)
	s.mu.Unlock()
	state := s.journal.State()
	var all []Subscriber
	for _, serial := range slices.Sorted(maps.Keys(flows)) {
		c := flows[serial]
		g := c.gauge.Load()
		if g == nil || state.Relation(g.generation) == nil {
			continue
		}
		r := state.Relation(g.generation)
		position := min(g.position.Load(), r.Head())
		if own := state.Relation(g.named); g.named != 0 && own != nil {
			position = own.Progress().Covered[0].Last
		} else if g.joined.Load() {
			position = r.Head()
		}
		all = append(all, Subscriber{ID: serial, Relation: r.Name, Name: g.name, Peer: c.from().Peer, Live: g.live, Position: position, Lag: r.Head() - position})
	}
	return all
}
