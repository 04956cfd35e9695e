package journal

import (
	"slices"
	"strings"
	"time"

	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Several is some relations that are followed together, as one state has them. A place among their commits is
// a moment, as only the commits of one transaction share one.
type Several struct {
	Relations []*Relation
	state     *State
	cursors   timeline.Cursors
}

// FindSeveral returns the relations with rows that some targets name, in that order.
func (s *State) FindSeveral(targets []messages.Target) (*Several, error) {
	if len(targets) > messages.MaxFollowed {
		return nil, messages.ErrTooLarge.Errorf(
			"a subscription follows at most %d relations, and this names %d", messages.MaxFollowed, len(targets))
	}
	all := &Several{state: s, cursors: timeline.Cursors{Epochs: s.epochs}}
	var names []string
	for _, target := range targets {
		r, err := s.Find(target)
		if err != nil {
			return nil, err
		}
		if slices.Contains(all.Relations, r) {
			return nil, messages.ErrInvalid.Errorf("the subscription names %q twice", r.Name)
		}
		all.Relations, names = append(all.Relations, r), append(names, messages.FoldName(r.NameAt(0)))
		// Generations only rise, so the highest changes if any of the names is dropped and made again.
		all.cursors.Generation = max(all.cursors.Generation, r.Generation())
		all.cursors.Epochs = all.cursors.Epochs.From(r.FirstEpoch)
	}
	slices.Sort(names)
	all.cursors.Name = timeline.SumName(strings.Join(names, "\x00"))
	return all, nil
}

// Head returns the last moment at which any of them was written or made.
func (all *Several) Head() (last timeline.Moment) {
	for _, r := range all.Relations {
		last = max(last, r.HeadStamp().Time)
	}
	return last
}

// CursorAt returns the cursor that follows all their commits up to a moment.
func (all *Several) CursorAt(moment timeline.Moment) messages.Cursor {
	return all.cursors.After(timeline.Stamp{Time: moment})
}

// HeadCursor returns the cursor that follows all their commits. If there is one relation, it is that relation's own.
func (all *Several) HeadCursor() messages.Cursor {
	if len(all.Relations) == 1 {
		return all.Relations[0].Cursors().After(all.Relations[0].HeadStamp())
	}
	return all.CursorAt(all.Head())
}

// Resume returns the moment of a cursor. That may be one relation's own, as a receipt's is.
func (all *Several) Resume(cursor messages.Cursor) (timeline.Moment, error) {
	p, err := timeline.ParseCursor(cursor)
	if err != nil {
		return 0, err
	}
	if err := all.state.checkHistory(all.cursors.Epochs, p); err != nil {
		return 0, err
	}
	// A relation that was renamed shares its checksum with the next to have its first name.
	own := slices.IndexFunc(all.Relations, func(r *Relation) bool {
		return p.Name == r.NameSum() && p.Generation == r.Generation()
	})
	if own < 0 {
		own = slices.IndexFunc(all.Relations, func(r *Relation) bool { return p.Name == r.NameSum() })
	}
	if own >= 0 {
		_, err := all.state.relationAt(all.Relations[own].Target(), p)
		return p.Time, err
	}
	switch {
	case p.Name != all.cursors.Name:
		return 0, messages.ErrInvalid.Errorf("the cursor belongs to other relations than these")
	case p.Time > all.state.moment:
		return 0, errLaterCursor
	case p.Generation != all.cursors.Generation:
		return 0, messages.ErrDropped.Errorf("the cursor is from before one of the relations was dropped")
	}
	return p.Time, nil
}

// Start returns the moment after which a start lies. Their beginning is the oldest moment after which none of
// them has been trimmed, since before it a transaction might not be whole.
func (all *Several) Start(start messages.Start, now time.Time) (after timeline.Moment, err error) {
	if err := CheckOneStart(start); err != nil {
		return 0, err
	}
	switch {
	case start.Beginning:
		for _, r := range all.Relations {
			after = max(after, r.Trimmed.Time)
		}
	case start.Seq > 1:
		err = messages.ErrInvalid.Errorf(
			"each relation has its own sequence numbers, so several start only at 1: give a time or a cursor")
	case start.Seq == 1:
	case !start.Time.IsZero():
		after, err = timeline.MomentOf(start.Time.Add(-time.Nanosecond)), all.state.checkPast(start.Time, now)
	case start.After != "":
		after, err = all.Resume(start.After)
	default:
		after = all.Head()
	}
	if err != nil {
		return 0, err
	}
	for _, r := range all.Relations {
		if r.Trimmed.Last > 0 && after < r.Trimmed.Time {
			return 0, r.ErrTrimmed()
		}
	}
	return after, nil
}
