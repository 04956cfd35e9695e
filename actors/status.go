package actors

import (
	"context"
	"time"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// status has a reader answer a [messages.ReadStatus].
func (s *Store) status(c *run.Call) error {
	state := c.PinNow()
	return c.Read(func(ctx context.Context) (run.Output, error) {
		now := s.Clock.Now()
		counted := s.timers.CatchUp(state) == nil // all else is most needed when storage fails
		status := &messages.Status{
			ID: c.ID, Ready: s.Ready(), Problems: s.problems(state, now), Consumers: []messages.Consumer{},
			Archive: s.archiveStatus(),
		}
		if s.Member != nil {
			s.Member.Cluster.Report(status)
		}
		all := metrics(status.Metrics)
		for r := range state.Consumers() {
			described := s.describe(state, r).Derived
			consumer := s.consumer(state, r, described, now)
			status.Consumers = append(status.Consumers, consumer)
			all.addConsumer(consumer, described.Work)
		}
		all.addProblems(status)
		all.addArchive(status.Archive)
		if counted {
			all.addTimers(s.timers.Counts(now))
		}
		s.measure(ctx, state, &all)
		status.Metrics = all
		return run.Output{Last: status}, nil
	})
}

func (s *Store) consumer(
	state *journal.State, r *journal.Relation, d *messages.Derived, now time.Time,
) messages.Consumer {
	c := messages.Consumer{Name: r.Name, Kind: r.Kind, Sources: d.Sources, Into: d.Into, LagChanges: d.Lag}
	if c.Sources == nil {
		c.Sources = []string{}
	}
	if d.Work != nil {
		c.LagChanges, c.Parked = d.Work.Pending, d.Work.Parked
	}
	if since := state.BehindSince(r); since != 0 {
		c.Lag = max(now.Sub(since.Time()), 0)
	}
	c.Stalled, _ = s.maintainers.Stall(state, r)
	return c
}

// Ready is [messages.Status.Ready].
func (s *Store) Ready() bool { return s.journal.Stopped() == nil }
