package extent

import (
	"errors"
	"time"

	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// This file finds commits by their numbers and times. A search may read segments.

// CommitOf returns the commit that holds a row which is stored.
func (s *Set) CommitOf(seq uint64) (timeline.Stamp, error) {
	if in := s.SegmentAt(seq); in != nil {
		return in.commitOf(seq)
	}
	return s.TailFrom(seq)[0].CommitOf(seq), nil
}

// LastCommit returns the last commit that passes a test, which all before it must pass too.
// If none that is held does, it returns the last that was trimmed, or zero.
func (s *Set) LastCommit(passes func(timeline.Stamp) bool) (timeline.Stamp, error) {
	if s.Head.Last > 0 && passes(s.Head) {
		return s.Head, nil
	}
	found := s.Trimmed
	for low, high := s.First(), s.Head.Last; low <= high; {
		middle := low + (high-low)/2
		commit, err := s.CommitOf(middle)
		if errors.Is(err, messages.ErrCorrupt) { // a damaged segment is needed only if the answer is inside it
			if in := s.SegmentAt(middle); passes(in.End) {
				commit, err = in.End, nil
			} else if !passes(in.Start) {
				commit, err = in.Start, nil
			}
		}
		switch {
		case err != nil:
			return timeline.Stamp{}, err
		case passes(commit):
			found, low = commit, commit.Last+1
		default:
			high = middle - 1
		}
	}
	return found, nil
}

// LastSoundCommit is LastCommit, but if the answer lies inside a damaged segment it gives the last commit before that.
func (s *Set) LastSoundCommit(passes func(timeline.Stamp) bool) (timeline.Stamp, error) {
	found, err := s.LastCommit(passes)
	if !errors.Is(err, messages.ErrCorrupt) {
		return found, err
	}
	for _, in := range s.Segments() {
		if !passes(in.End) {
			return s.LastCommit(func(c timeline.Stamp) bool { return c.Last < in.First })
		}
	}
	return found, err
}

// Floor returns the end of the last whole commit at or before seq. If that is trimmed, it is less than First.
func (s *Set) Floor(seq uint64) (uint64, error) {
	commit, err := s.LastCommit(func(c timeline.Stamp) bool { return c.Last <= seq })
	return commit.Last, err
}

// LastAt returns the last sequence number that was committed at or before a moment.
// It is an error if a later one has been trimmed.
func (s *Set) LastAt(m timeline.Moment) (uint64, error) {
	if s.Trimmed.Last > 0 && m < s.Trimmed.Time {
		return 0, s.ErrTrimmed()
	}
	commit, err := s.LastCommit(func(c timeline.Stamp) bool { return c.Time <= m })
	return commit.Last, err
}

// FirstAt returns the first sequence number that was, or will be, committed at or after t.
func (s *Set) FirstAt(t time.Time) (uint64, error) {
	before, err := s.LastAt(timeline.MomentOf(t.Add(-time.Nanosecond)))
	return before + 1, err
}

// Expiry returns the trim that the relation's retention by age calls for now, which may drop nothing.
// It also returns how long it is until the next commit expires, or 0 if none would be left.
func (s *Set) Expiry(now time.Time) (trim messages.Trim, next time.Duration, err error) {
	cutoff := timeline.MomentOf(now.Add(-s.Retention))
	expired, err := s.LastSoundCommit(func(c timeline.Stamp) bool { return c.Time <= cutoff })
	trim.Before = expired.Last + 1
	if err != nil || expired.Last == s.Head.Last {
		return trim, 0, err
	}
	oldest, err := s.CommitOf(trim.Before)
	if errors.Is(err, messages.ErrCorrupt) { // the segment goes once all of it has expired
		oldest, err = s.SegmentAt(trim.Before).End, nil
	}
	return trim, oldest.Time.Time().Sub(cutoff.Time()), err
}

// ErrAhead returns the error for asking for a sequence number that the relation has not reached.
func (s *Set) ErrAhead(seq uint64) error {
	return messages.ErrAhead.Errorf("%q ends at sequence number %d, before %d", s.Name, s.Head.Last, seq)
}
