package read

import (
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
)

const (
	// candidatesPerStep bounds the rows that one step of a reader takes from an index.
	candidatesPerStep = 4096

	// workPerPage bounds the steps of one call when little matches. A step through a file counts for more.
	workPerPage  = 4096
	fileStepWork = 32
)

// reader goes through a span of a relation in sequence order, a bounded step at a time,
// wherever the rows are. It reads trimmed rows too, for as long as they are stored.
type reader struct {
	set       *extent.Set
	selector  *Selector
	next      uint64
	through   uint64
	bytes     int  // about the most that a step returns
	wholeRuns bool // runs of the tail are not cut to bytes, as they cost no copy

	// candidates are rows from next on, all in one segment or all in the tail, that an index has
	// proposed. No other row up to searched can match.
	candidates []uint64
	searched   uint64
}

func newReader(set *extent.Set, s *Selector, from, through uint64) *reader {
	return &reader{set: set, selector: s, next: from, through: min(through, set.Head.Last), bytes: extent.StepBytes}
}

func (r *reader) done() bool { return r.next > r.through }

// position returns the sequence number up to which every matching row has been returned.
func (r *reader) position() uint64 { return r.next - 1 }

// stopAt shortens the reader's span.
func (r *reader) stopAt(through uint64) {
	r.through, r.searched = through, min(r.searched, through)
	r.candidates = extent.Within(r.candidates, r.next, through)
}

// work returns what the next step counts for.
func (r *reader) work() int {
	if in := r.set.SegmentAt(r.next); in != nil && !r.selector.lookup.Serves(in) {
		return fileStepWork
	}
	return 1
}

// step moves on, and returns the rows that matched, or nil if none did.
func (r *reader) step() (run *extent.Run, err error) {
	in, end := r.set.Locate(r.next, r.through)
	switch {
	case in != nil && r.selector.Skips(in):
		r.next = end + 1
	case r.selector.lookup.Serves(in):
		run, err = r.stepByIndex(in, end)
	default:
		run, err = r.stepInOrder(in, end)
	}
	if run == nil || err != nil {
		return nil, err
	}
	if run = r.set.WithoutHoles(run); run == nil {
		return nil, nil
	}
	return r.selector.Apply(run), nil
}

func (r *reader) stepInOrder(in *extent.Segment, end uint64) (run *extent.Run, err error) {
	if in == nil && r.wholeRuns {
		run = r.set.TailFrom(r.next)[0]
		run = run.Slice(r.next, min(end, run.Last()))
	} else if run, err = r.set.Read(r.next, end, r.bytes); err != nil {
		return nil, err
	}
	r.next = run.Last() + 1
	return run, nil
}

func (r *reader) stepByIndex(in *extent.Segment, end uint64) (run *extent.Run, err error) {
	if len(r.candidates) == 0 {
		span := timeline.Span{From: r.next, Through: end}
		if r.candidates, err = r.set.Candidates(in, r.selector.lookup, span, candidatesPerStep); err != nil {
			return nil, err
		}
		r.searched = end
		if len(r.candidates) == candidatesPerStep {
			r.searched = r.candidates[candidatesPerStep-1]
		}
	}
	if len(r.candidates) > 0 {
		if run, err = r.set.Pick(in, r.candidates, r.bytes); err != nil {
			return nil, err
		}
		r.next, r.candidates = run.Last()+1, r.candidates[run.Rows.Len():]
	}
	if len(r.candidates) == 0 {
		r.next = r.searched + 1
	}
	return run, nil
}
