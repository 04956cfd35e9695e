package journal

import (
	"iter"

	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Consumers yields the materialized views, the transforms and the named subscriptions, oldest first.
func (s *State) Consumers() iter.Seq[*Relation] {
	return func(yield func(*Relation) bool) {
		for _, generation := range s.derived {
			r := s.Relation(generation)
			if (r.Maintained() || r.Kind == messages.Subscription) && !yield(r) {
				return
			}
		}
	}
}

// BehindSince returns when the oldest change was committed that a consumer has yet to handle, or 0 if it has none.
// It reads at most one page of a file for each source, so the state must be pinned.
func (s *State) BehindSince(consumer *Relation) (oldest timeline.Moment) {
	for i, generation := range consumer.Derived.Sources {
		source := s.Relation(generation)
		if source == nil {
			continue
		}
		if next := consumer.positionIn(i, source) + 1; next <= source.Head() {
			if at := source.committedAt(next); oldest == 0 || at < oldest {
				oldest = at
			}
		}
	}
	return oldest
}

// committedAt returns the moment of a change. For one that is trimmed or cannot be read, it is the nearest known.
func (r *Relation) committedAt(seq uint64) timeline.Moment {
	if seq <= r.Trimmed.Last {
		return r.Trimmed.Time
	}
	commit, err := r.extents.CommitOf(seq)
	if err != nil {
		return r.extents.SegmentAt(seq).Start.Time
	}
	return commit.Time
}

// BehindTrim reports whether a derived relation is a subscription that needs changes which have been trimmed.
func (s *State) BehindTrim(r *Relation) bool {
	if r.Kind != messages.Subscription {
		return false
	}
	for i, generation := range r.Derived.Sources {
		if source := s.Relation(generation); source != nil && r.positionIn(i, source) < source.Trimmed.Last {
			return true
		}
	}
	return false
}
