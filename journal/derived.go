package journal

import (
	"slices"

	"github.com/leatdb/leat/messages"
)

// This file answers questions about how relations depend on one another.

// Maintained returns the generations of the views and transforms, oldest first. The slice is shared.
func (s *State) Maintained() []uint64 { return s.maintained }

// Writers returns the views and transforms whose output a generation is.
func (s *State) Writers(generation uint64) (writers []uint64) {
	for _, m := range s.maintained {
		if s.Relation(m).Output() == generation {
			writers = append(writers, m)
		}
	}
	return writers
}

// Dependents returns the derived relations that follow a generation, or write to it.
func (s *State) Dependents(generation uint64) (dependents []*Relation) {
	for _, g := range s.derived {
		r := s.Relation(g)
		writes := r.Kind == messages.Transform && r.Derived.Target == generation
		if writes || slices.Contains(r.Derived.Sources, generation) || slices.Contains(r.Derived.Views, generation) {
			dependents = append(dependents, r)
		}
	}
	return dependents
}

// PlainViews returns the plain views, oldest first.
func (s *State) PlainViews() (views []*Relation) {
	for _, generation := range s.derived {
		if r := s.Relation(generation); r.Kind == messages.PlainView {
			views = append(views, r)
		}
	}
	return views
}

// Beneath returns some generations, and all that those of them which are plain views read, however indirectly.
func (s *State) Beneath(generations ...uint64) []uint64 {
	all := slices.Clone(generations)
	for i := 0; i < len(all); i++ {
		r := s.Relation(all[i])
		if r.Kind != messages.PlainView {
			continue
		}
		for _, source := range r.Derived.Sources {
			if !slices.Contains(all, source) {
				all = append(all, source)
			}
		}
	}
	return all
}

// feeds reports whether a change to one generation can lead to one of another.
func (s *State) feeds(from, to uint64) bool {
	return from == to || slices.ContainsFunc(s.maintained, func(m uint64) bool {
		r := s.Relation(m)
		return slices.Contains(r.Derived.Sources, from) && s.feeds(r.Output(), to)
	})
}

// CoveredBy reports whether a view or a transform has taken in all that its sources have in the state.
func (s *State) CoveredBy(r *Relation) bool {
	isView := r.Kind == messages.View
	if r.progress.Covered == nil && len(r.Derived.Sources) > 0 || isView && r.progress.Round == 0 {
		return false
	}
	for i, generation := range r.Derived.Sources {
		source, covered := s.Relation(generation), r.progress.Covered[i]
		if source == nil {
			continue
		}
		// A trim or a migration changes a view's result too, unless it keeps trimmed rows.
		outdated := isView && !r.KeepsTrimmed() && covered.Last == source.Head() && covered != source.Cover()
		if covered.Last < source.Head() || outdated {
			return false
		}
	}
	return true
}
