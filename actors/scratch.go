package actors

import (
	"log/slog"

	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/derive"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// A follower brings views and transforms up to date in a scratch copy of itself: a store in memory, which runs only
// the maintainers that a read asks for.

// scratchBytes bounds what they may add to it.
const scratchBytes = 1 << 30

type scratchConfig struct {
	room   scratchRoom
	closed func()
}

// scratchRoom is the [commit.Room] of a store that has no sealer to make more.
type scratchRoom struct {
	journal *journal.Journal
	most    int64
}

func (scratchRoom) MustWait() bool { return false }

func (r scratchRoom) CheckRoom() error {
	if r.journal.State().TailWeight() > r.most {
		return messages.ErrUnavailable.Errorf(
			"the rest would take over %d bytes of memory: try again once the store itself has caught up", scratchBytes)
	}
	return nil
}

func (s *Store) room() commit.Room {
	if s.scratch != nil {
		return s.scratch.room
	}
	return s.sealer
}

// scratchMaker returns nil unless the store is a follower.
func (s *Store) scratchMaker() derive.Scratch {
	if s.Leader == nil {
		return nil
	}
	return s.startScratch
}

func (s *Store) startScratch(state *journal.State, closed func()) (*derive.Maintainers, func(), error) {
	j, err := state.Scratch(s.Epoch + state.Entries())
	if err != nil {
		return nil, nil, err
	}
	config := Config{
		Runtime: s.Runtime, Epoch: s.Epoch, Secret: s.Secret, Tuning: s.Tuning, Limits: s.Limits,
		Planner: s.Planner, QuickChecker: s.QuickChecker, Checker: s.Checker,
		scratch: &scratchConfig{scratchRoom{j, state.TailWeight() + scratchBytes}, closed},
	}
	config.Logger = slog.New(slog.DiscardHandler) // the read is told of any failure
	// Rows stay in memory, since files would outlast the copy.
	config.Tuning.BulkBytes, config.Limits.Commit, config.Limits.Queue = scratchBytes, scratchBytes, scratchBytes
	copied := Start(j, config)
	return copied.maintainers, copied.Shutdown, nil
}
