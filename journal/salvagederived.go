package journal

import (
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
)

// leaveOutUnsupported removes each derived relation that lacks something it needs, and each index that is half there.
func (s *salvage) leaveOutUnsupported() {
	state := s.old.state
	for again := true; again; {
		again = false
		for _, r := range state.relations.Values() {
			if why := s.unsupported(r); why != "" {
				state.delete(r)
				again = true
				if r.Derived.SQL != "" {
					why += "; its query was: " + r.Derived.SQL
				}
				s.lose(r.Name, 0, 0, "the %s is left out, since %s", r.Kind, why)
			}
		}
	}
	isGone := func(x catalog.Index) bool { return !x.IsConstraint() && state.Relation(x.Generation) == nil }
	for _, r := range state.relations.Values() {
		if slices.ContainsFunc(r.Indexes, isGone) {
			kept := slices.DeleteFunc(slices.Clone(r.Indexes), isGone)
			r.Entry = r.Changed(func(record *catalog.Record) { record.Indexes = kept })
			s.lose(r.Name, 0, 0, "one of its indexes is lost")
		}
	}
}

// unsupported returns why a relation cannot be kept, or "".
func (s *salvage) unsupported(r *Relation) string {
	d, state := r.Derived, s.old.state
	if d == nil {
		return ""
	}
	isGone := func(generation uint64) bool { return generation != 0 && state.Relation(generation) == nil }
	switch {
	case slices.ContainsFunc(slices.Concat(d.Sources, d.Views, []uint64{d.Target, d.Parked}), isGone):
		return "a relation that it needs is lost"
	case r.Kind == messages.Index && !state.Relation(d.Sources[0]).HasIndex(r.Generation()):
		return "its relation's record of it is lost"
	case r.Kind == messages.Transform && (s.behind || !s.knowsProgress(s.remains[r.Generation()])):
		return "it is not known how far it had got, and it might write rows twice"
	}
	return ""
}

// knowsProgress reports whether a view's or a transform's progress is the last that was stored. Among other damage, an
// old page that has come back does not show. Its progress would then lack a change from before the last output.
func (s *salvage) knowsProgress(m *remains) bool {
	if !m.hasProgress || s.onlyDamaged || !s.incomplete {
		return m.hasProgress
	}
	output, source := s.remains[m.Output()], s.remains[m.Derived.Sources[0]]
	if len(output.pieces) == 0 {
		return true
	}
	last := output.pieces[len(output.pieces)-1]
	written, writtenErr := last.commitOf(last.Through)
	before, beforeErr := source.lastAt(written.Time)
	return writtenErr == nil && beforeErr == nil && before <= m.positionIn(0, source.Relation)
}

// keepViews keeps the views as they are if nothing at all is lost. Otherwise it empties them, and the new store builds
// them again.
func (s *salvage) keepViews() error {
	isWhole := func(generation uint64) bool {
		m := s.remains[generation]
		return len(m.gaps) == 0 && (!m.HasRows() || m.brokenThrough() == 0) && !m.open
	}
	var views []*remains
	allWhole := len(s.lost) == 0
	for _, r := range s.old.state.relations.Values() {
		if r.Kind == messages.View {
			views = append(views, s.remains[r.Generation()])
			allWhole = allWhole && isWhole(r.Generation()) && isWhole(r.Derived.Target)
		}
	}
	for _, view := range views {
		d, keep := view.Derived, allWhole
		if view.KeepsTrimmed() && !keep {
			source := s.remains[d.Sources[0]]
			trimMayBeLost := (source.guessed || s.behind) && !isWhole(d.Sources[0])
			outlives := view.Outlives(source.Relation) || !view.hasProgress && source.Trimmed.Last > 0 || trimMayBeLost
			keep = outlives && s.knowsProgress(view) && isWhole(view.Generation()) && isWhole(d.Target) &&
				isWhole(d.Sources[0])
			if outlives && !keep {
				name, err := s.keepDoubtful(view, view.head)
				if err != nil {
					return err
				}
				s.lose(view.Name, 0, 0, "the view loses the effect of any trimmed rows: its last known rows are in "+
					"the stream %q", name)
			}
		}
		if !keep {
			s.lose(view.Name, 0, 0, "the view is built again when the store is opened, without its history")
		}
		for _, m := range []*remains{s.remains[d.Target], view} {
			if err := s.writeView(m, keep); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *salvage) writeView(m *remains, asItIs bool) error {
	if asItIs {
		return s.write(m, m.Reclaimed)
	}
	// It is trimmed past all that its followers have had, so that none takes the new rows for further changes.
	m.head++
	m.pieces, m.gaps, m.progress = nil, nil, catalog.Progress{}
	m.emptyAt(m.head)
	return s.write(m, m.head)
}

// keepFollowers keeps the relations that have no rows.
func (s *salvage) keepFollowers() {
	for _, r := range s.old.state.relations.Values() {
		if !r.NameOnly() {
			continue
		}
		s.next.insert(r)
		if r.Kind != messages.Subscription && r.Kind != messages.Transform {
			continue
		}
		old, source := s.remains[r.Derived.Sources[0]], s.next.Relation(r.Derived.Sources[0])
		if r.Kind == messages.Subscription && r.progress.Covered == nil {
			r.progress.Covered = []catalog.Cover{{Last: source.Trimmed.Last}}
			s.lose(r.Name, 0, 0, "the subscription's progress is lost, so it starts from the oldest row")
		}
		lostThrough := uint64(0)
		if source.Trimmed != old.Trimmed {
			lostThrough = source.Trimmed.Last
		}
		if n := len(old.gaps); n > 0 && old.gaps[n-1].Through >= old.First() {
			lostThrough = max(lostThrough, old.gaps[n-1].Through)
		}
		if r.positionIn(0, old.Relation) < lostThrough {
			s.lose(r.Name, 0, 0, "the %s is not known to have handled all that is lost of %q", r.Kind, source.Name)
		}
	}
}
