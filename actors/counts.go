package actors

import (
	"time"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// TransactionOutcomes returns how many transactions have stored something since the store opened, and how many were
// refused at their commit with a conflict.
func (s *Store) TransactionOutcomes() (committed, conflicts uint64) {
	return s.transactions.committed.Load(), s.transactions.conflicts.Load()
}

// TimerCounts sums up the rows of leat_timers.
type TimerCounts struct {
	Pending, Failed int
	Overdue         time.Duration // how long ago the earliest that is pending fell due, or 0
}

// CountTimers reads every timer.
func (s *Store) CountTimers() (counts TimerCounts, _ error) {
	if !s.env.Hold() {
		return counts, run.ErrClosed()
	}
	defer s.env.Release()
	state := s.journal.Pin()
	defer state.Unpin()
	timers := state.Relation(catalog.TimersGeneration)
	rows, err := timers.Table().Current()
	if err != nil {
		return counts, err
	}
	now, version := s.Clock.Now(), timers.Version()
	rows.Ascend("", func(_ string, row table.Row) bool {
		if due, refused := catalog.TimerDue(row.As(version)); refused {
			counts.Failed++
		} else {
			counts.Pending++
			counts.Overdue = max(counts.Overdue, now.Sub(due.Time()))
		}
		return true
	})
	return counts, nil
}

// ErasedRows returns how many changes have been erased from each relation that has lost any, by its name.
func (s *Store) ErasedRows() map[string]uint64 {
	counts := map[string]uint64{}
	for r := range s.journal.State().Listed() {
		if r.ErasedRows > 0 {
			counts[r.Name] = r.ErasedRows
		}
	}
	return counts
}

// WorkStatuses returns that of each shared subscription, by its name.
func (s *Store) WorkStatuses() map[string]messages.WorkStatus {
	statuses := map[string]messages.WorkStatus{}
	state := s.journal.State()
	for _, generation := range state.Generations() {
		r := state.Relation(generation)
		if !r.IsShared() {
			continue
		}
		if status := s.describe(state, r).Derived.Work; status != nil {
			statuses[r.Name] = *status
		}
	}
	return statuses
}
