package entity

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

// This file stops a program as it starts if its entities would fail one by one, because events of theirs were
// trimmed and only snapshots of another version or shape of state stand for those.

// snapshotHeader is a [snapshot] without its state.
type snapshotHeader struct {
	Entity       string
	StateVersion int
	Number       int64
	Shape        *string
}

// coverage is how many of an entity's events its snapshots cover.
type coverage struct {
	usable, other int64
	otherVersion  int
}

// checkRecoverable calls then, unless the entities need an UpgradeState that they lack.
func (k *keeper[S, C, E]) checkRecoverable(events messages.Relation, then func()) {
	if events.First <= 1 || k.UpgradeState != nil {
		then()
		return
	}
	doubtful := map[string]coverage{}
	finish := func(err error) {
		switch {
		case err != nil && !errors.Is(err, errNoDoubt):
			k.undeclared(err)
		case len(doubtful) > 0:
			k.undeclared(k.errNeedsUpgrade(doubtful))
		default:
			then()
		}
	}
	k.scanCoverage(events, doubtful, func(err error) {
		maps.DeleteFunc(doubtful, func(_ string, c coverage) bool { return c.usable >= c.other })
		if err != nil || len(doubtful) == 0 {
			finish(err)
			return
		}
		k.clearReplayable(doubtful, finish)
	})
}

// scanCoverage notes the coverage of each entity that has a snapshot.
func (k *keeper[S, C, E]) scanCoverage(events messages.Relation, into map[string]coverage, done func(error)) {
	scan := keysOf(k.snapshotTable(),
		messages.Filter{Column: "generation", Operator: messages.Equal, Values: []any{events.Generation}})
	scan.Columns = []string{"entity", "state_version", "number", "shape"}
	k.scan(scan, func(page *messages.Batch) error {
		headers, err := messages.Decode[snapshotHeader](page)
		for _, h := range headers {
			c := into[h.Entity]
			switch {
			// Only its state shows whether a snapshot of the first storage format fits, so that is left to its entity.
			case h.StateVersion == k.StateVersion && (h.Shape == nil || *h.Shape == k.shape):
				c.usable = h.Number
			case h.Number > c.other:
				c.other, c.otherVersion = h.Number, h.StateVersion
			}
			into[strings.Clone(h.Entity)] = c
		}
		return err
	}, done)
}

// errNoDoubt ends a scan early.
var errNoDoubt = errors.New("every entity can replay its events")

// clearReplayable removes the entities whose events are held from their usable snapshot on. A trim takes the oldest
// events, so it is enough to find the first of those.
func (k *keeper[S, C, E]) clearReplayable(doubtful map[string]coverage, done func(error)) {
	type numbered struct {
		Entity string
		Number int64
	}
	k.scan(&messages.Scan{Relation: k.events, Columns: []string{"entity", "number"}}, func(page *messages.Batch) error {
		events, err := messages.Decode[numbered](page)
		for _, e := range events {
			if doubtful[e.Entity].usable+1 == e.Number {
				delete(doubtful, e.Entity)
			}
		}
		if len(doubtful) == 0 {
			return errNoDoubt
		}
		return err
	}, done)
}

func (k *keeper[S, C, E]) errNeedsUpgrade(lost map[string]coverage) error {
	first := slices.Min(slices.Collect(maps.Keys(lost)))
	return messages.ErrTrimmed.Errorf("events of %d of the entities, such as %q, were trimmed from %q, "+
		"and no snapshot of this shape of state and of state version %d covers them: give the Behavior "+
		"an UpgradeState for the one of state version %d, or go back to the state that it has",
		len(lost), first, k.Stream, k.StateVersion, lost[first].otherVersion)
}
