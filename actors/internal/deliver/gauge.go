package deliver

import (
	"sync/atomic"

	"github.com/leatdb/leat/journal"
)

// Subscriber is a subscription in progress, or a live query that is fed by one.
type Subscriber struct {
	ID       uint64
	Relation string
	Name     string // of a named subscription
	Peer     string
	Live     bool
	Scope    *journal.Scope // of its token, if that is a scoped one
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

// Subscribers returns them, oldest first. A subscription to several relations is there once for each.
func (s *Subscriptions) Subscribers() []Subscriber {
	calls := s.env.Tracked()
	state := s.env.Journal.State()
	var all []Subscriber
	for _, c := range calls {
		gauges, _ := c.Gauge.Load().([]*gauge)
		for _, g := range gauges {
			r := state.Relation(g.generation)
			if r == nil {
				continue
			}
			position := min(g.position.Load(), r.Head())
			if own := state.Relation(g.named); g.named != 0 && own != nil {
				position = own.Progress().Covered[0].Last
			} else if g.joined.Load() {
				position = r.Head()
			}
			all = append(all, Subscriber{
				ID: c.Serial(), Relation: r.Name, Name: g.name, Peer: c.Origin.Peer, Live: g.live,
				Position: position, Lag: r.Head() - position, Scope: c.Origin.Scope,
			})
		}
	}
	return all
}
