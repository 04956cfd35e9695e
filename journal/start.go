package journal

import (
	"cmp"
	"time"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// Resume returns the relation and the commit in it that a cursor names, or why it cannot be served.
func (s *State) Resume(target messages.Target, cursor messages.Cursor) (*Relation, timeline.Stamp, error) {
	p, err := timeline.ParseCursor(cursor)
	if err != nil {
		return nil, timeline.Stamp{}, err
	}
	r, err := s.relationAt(target, p)
	return r, p.Stamp, err
}

var errLaterCursor = messages.ErrAhead.Errorf("the cursor is later than the moment being read")

func (s *State) checkHistory(epochs timeline.Epochs, p timeline.Position) error {
	if s.mayArrive(p) {
		return errNotArrived
	}
	if !epochs.Include(p) || p.Time > s.moment && !s.epochOpen {
		return messages.ErrDiverged.Errorf("the cursor is from another store, or from history that this one lost " +
			"to a restore or a salvage: start again without it")
	}
	return nil
}

func (s *State) relationAt(target messages.Target, p timeline.Position) (*Relation, error) {
	r, epochs := s.shown(p.Generation), s.epochs
	if r != nil {
		epochs = epochs.From(r.FirstEpoch)
	} else if announcements := cmp.Or(s.whole, s).Relation(catalog.StreamGeneration); announcements != nil {
		// A salvage may have lost the relation, and a follower that is told of a drop may delete the only copy.
		epochs = epochs.From(announcements.FirstEpoch)
	}
	if err := s.checkHistory(epochs, p); err != nil {
		return nil, err
	}
	if err := checkName(r, target, p); err != nil {
		return nil, err
	}
	if p.Time > s.moment {
		return nil, errLaterCursor
	}
	if r == nil || target.Generation != 0 && target.Generation != p.Generation {
		return nil, messages.ErrDropped.Errorf(
			"the cursor belongs to another generation of %q, which was dropped", target.Name)
	}
	if err := s.unreadable(p.Generation); err != nil {
		return nil, err
	}
	if p.Last > r.Head() {
		return nil, r.extents.ErrAhead(p.Last)
	}
	return r, nil
}

// checkName refuses a cursor of another relation than target names. r is the cursor's, or nil if that is gone.
func checkName(r *Relation, target messages.Target, p timeline.Position) error {
	renamed := r != nil && len(r.Former) > 0 && p.Name == r.NameSum()
	switch {
	case !renamed && p.Name == timeline.SumName(target.Name), r == nil && target.Generation == p.Generation:
		return nil
	case !renamed || r.Spelling(target.Name) == "":
		return messages.ErrInvalid.Errorf("the cursor belongs to another relation than %q", target.Name)
	case target.Generation != p.Generation && !codec.SameName(target.Name, r.Name):
		return messages.ErrInvalid.Errorf(
			"the cursor belongs to the relation that was %q, and is now %q: use that name", target.Name, r.Name)
	}
	return nil
}

// Start returns the relation that target names, and the first sequence number that a start gives in it. It reads
// no storage, so that is 0 if the start is a time (see [extent.Set.FirstAt]), as it is if the start is empty.
func (s *State) Start(target messages.Target, start messages.Start, now time.Time) (*Relation, uint64, error) {
	if err := CheckOneStart(start); err != nil {
		return nil, 0, err
	}
	if start.Current {
		return nil, 0, messages.ErrInvalid.Errorf("only a subscription with no name can start with the current rows")
	}
	r, from, err := s.start(target, start, now)
	if err == nil && from != 0 && from < r.First() {
		return nil, 0, r.ErrTrimmed()
	}
	return r, from, err
}

func (s *State) start(target messages.Target, start messages.Start, now time.Time) (*Relation, uint64, error) {
	if start.After != "" {
		r, after, err := s.Resume(target, start.After)
		return r, after.Last + 1, err
	}
	r, err := s.Find(target)
	switch {
	case err != nil:
		return nil, 0, err
	case start.Beginning:
		return r, r.First(), nil
	case start.Seq > r.Head()+1:
		return nil, 0, r.extents.ErrAhead(start.Seq)
	}
	return r, start.Seq, s.checkPast(start.Time, now)
}

func (s *State) checkPast(t, now time.Time) error {
	if t.After(now) && t.After((s.moment + 1).Time()) {
		return messages.ErrAhead.Errorf("%s is in the future", t.UTC().Format(time.RFC3339Nano))
	}
	return nil
}

// CheckOneStart refuses a start that has more than one field set.
func CheckOneStart(start messages.Start) error {
	fields := []bool{start.Beginning, start.Seq != 0, !start.Time.IsZero(), start.After != "", start.Current}
	given := 0
	for _, set := range fields {
		if set {
			given++
		}
	}
	if given > 1 {
		return messages.ErrInvalid.Errorf(
			"give one start: the beginning, a sequence number, a time, a cursor or the current rows")
	}
	return nil
}
