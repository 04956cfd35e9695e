package commit

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal/op"
)

// Group is the commits that one transaction made durable.
type Group struct {
	// Latencies has, for each, the time from its acceptance until then. It is valid during the call only.
	Latencies []time.Duration
	// Lateness has, for each that a timer made, the time from when that was due until then.
	Lateness []time.Duration
}

// Observe has the committer call tell after each transaction with commits, until stop. tell must not block.
func (c *Committer) Observe(tell func(Group)) (stop func()) {
	added := &observer{tell}
	c.observers.change(func(all []*observer) []*observer { return append(all, added) })
	return func() {
		c.observers.change(func(all []*observer) []*observer {
			return slices.DeleteFunc(all, func(o *observer) bool { return o == added })
		})
	}
}

type observer struct{ tell func(Group) }

// observers is a list that writers and the committer read with no lock.
type observers struct {
	mu        sync.Mutex
	all       atomic.Pointer[[]*observer] // nil while there are none
	latencies []time.Duration             // the committer's buffer
}

func (o *observers) exist() bool { return o.all.Load() != nil }

func (o *observers) change(edit func([]*observer) []*observer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var all []*observer
	if before := o.all.Load(); before != nil {
		all = slices.Clone(*before)
	}
	all = edit(all)
	if len(all) == 0 {
		o.all.Store(nil)
	} else {
		o.all.Store(&all)
	}
}

// tell reports a group that has its outcomes.
func (o *observers) tell(group []*Submission, clock run.Clock) {
	all := o.all.Load()
	if all == nil {
		return
	}
	now := clock.Now()
	o.latencies = o.latencies[:0]
	var lateness []time.Duration
	for _, s := range group {
		if s.accepted.IsZero() || s.Err != nil || s.Op == nil {
			continue
		}
		o.latencies = append(o.latencies, now.Sub(s.accepted))
		if t, ok := s.Op.(*op.Transaction); ok && t.NotBefore != 0 {
			lateness = append(lateness, now.Sub(t.NotBefore.Time()))
		}
	}
	if len(o.latencies) == 0 {
		return
	}
	for _, observer := range *all {
		observer.tell(Group{o.latencies, lateness})
	}
}
