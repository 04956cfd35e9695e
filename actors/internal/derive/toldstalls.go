package derive

import (
	"slices"

	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/journal"
)

// Some stalls are in no state, such as that of a missing function, and each lasts until its maintainer has caught up,
// which no state shows either. So a cluster's leader tells its followers of them.

// Stall is that of one maintainer.
type Stall struct {
	Maintainer  uint64
	Reason      string // for the marker, or empty if it has not yet fallen behind
	Cause, Cure string // for a status, unless the stall is stored
}

// Stalls is all that a leader had once its store had had some entries.
type Stalls struct {
	All     []Stall
	Entries uint64
}

// of returns the zero stall for a maintainer that has none.
func (s Stalls) of(maintainer uint64) Stall {
	if i := slices.IndexFunc(s.All, func(stall Stall) bool { return stall.Maintainer == maintainer }); i >= 0 {
		return s.All[i]
	}
	return Stall{}
}

// Stalls returns those of a leader.
func (all *Maintainers) Stalls() (stalls Stalls) {
	state := all.env.Journal.State()
	for _, generation := range state.Maintained() {
		stall := Stall{Maintainer: generation}
		if own := state.Relation(generation); own.Progress().Stalled == "" {
			stall.Cause, stall.Cure = all.Stall(state, own)
		}
		all.mu.Lock()
		if r := all.records[generation]; r != nil {
			stall.Reason = r.stall
		}
		all.mu.Unlock()
		if stall.Reason != "" || stall.Cause != "" {
			stalls.All = append(stalls.All, stall)
		}
	}
	stalls.Entries = all.env.Journal.State().Entries() // by now it has all that a maintainer made to catch up
	return stalls
}

// TellStalls gives a follower its leader's. They count once it has as many entries, so that no marker comes before
// the changes that it follows.
func (all *Maintainers) TellStalls(stalls Stalls) {
	all.mu.Lock()
	f := all.follower
	if f.toldEarly == nil || !slices.Equal(f.toldEarly.All, stalls.All) { // or one that lags would wait for ever
		f.toldEarly = &stalls
	}
	all.mu.Unlock()
	all.updateStalls()
}

func (all *Maintainers) updateStalls() {
	state := all.env.Journal.State()
	all.mu.Lock()
	f, before := all.follower, all.follower.told.All
	if early := f.toldEarly; early != nil && early.Entries <= state.Entries() {
		f.toldEarly = nil
		if early.Entries >= f.told.Entries {
			f.told = *early
		}
	}
	all.addStoredStalls(state)
	changed := !slices.Equal(before, f.told.All)
	all.mu.Unlock()
	if changed {
		all.config.Routers.StallsChanged()
	}
}

// addStoredStalls has each last until the leader says that it is over, even if it is resumed before the leader has
// told of it at all. The lock is held.
func (all *Maintainers) addStoredStalls(state *journal.State) {
	told := &all.follower.told
	for _, generation := range state.Maintained() {
		own := state.Relation(generation)
		if own.Progress().Stalled == "" || told.of(generation).Reason != "" {
			continue
		}
		stall := Stall{Maintainer: generation, Reason: deliver.StallReason(all.errStalled(own, own.Progress().Stalled))}
		told.All, told.Entries = slices.Concat([]Stall{stall}, told.All), state.Entries()
	}
}
