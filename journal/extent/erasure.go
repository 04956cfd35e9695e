package extent

import (
	"slices"
	"sort"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/internal/fields"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages/rows"
)

// An erased row leaves a hole, which every read passes over. Its extent keeps the row until it is rewritten, and from
// then on a blank. So a row's number is always its place, and a commit outlasts its rows.

// Erasure is a commit that erases earlier rows. It has one sequence number, which is a hole too.
type Erasure struct {
	timeline.Stamp
	Rows timeline.Numbers // empty if it is only there to have views built afresh
}

// Encode returns its record, whose key has its number.
func (e *Erasure) Encode() []byte { return e.Rows.Append(fields.Append(nil, uint64(e.Time))) }

// DecodeErasure reads the record of the erasure that has a number, and reports whether it is well formed.
func DecodeErasure(seq uint64, record []byte) (*Erasure, bool) {
	r := fields.Reader{Rest: record}
	commit := timeline.Stamp{Last: seq, Time: timeline.Moment(r.Uint())}
	erased, ok := timeline.DecodeNumbers(r.Rest)
	return &Erasure{commit, erased}, ok && (erased.Empty() || erased.Bounds().Through < seq)
}

// AddErasures adds some that follow those which it has.
func (e Edit) AddErasures(added ...*Erasure) {
	var holes []timeline.Numbers
	for _, erasure := range added {
		holes = append(holes, erasure.Rows, timeline.NumbersOf(erasure.Last))
	}
	e.erasures, e.holes = slices.Concat(e.erasures, added), e.holes.Union(holes...)
}

// PruneErasures removes those of which no file has a row or a blank, and returns them.
func (e Edit) PruneErasures() (removed []*Erasure) {
	kept := e.ErasuresAfter(min(e.Reclaimed, e.Wiped))
	removed = e.erasures[:len(e.erasures)-len(kept)]
	if len(removed) > 0 {
		e.erasures, e.holes = nil, timeline.Numbers{}
		e.AddErasures(kept...)
	}
	return removed
}

// LastErasure returns the sequence number of the last erasure, or 0 if there has been none.
func (s *Set) LastErasure() uint64 { return s.Erased }

// ErasuresAfter returns those after a sequence number, in order. The slice is shared.
func (s *Set) ErasuresAfter(seq uint64) []*Erasure {
	return s.erasures[sort.Search(len(s.erasures), func(i int) bool { return s.erasures[i].Last > seq }):]
}

// Holes returns the numbers of the erasures, and of their rows.
func (s *Set) Holes() timeline.Numbers { return s.holes }

// HoldsErased reports whether one of the segments of rows still has any that are erased.
func (s *Set) HoldsErased(in *Segment) bool {
	return s.Erased > s.Purged && s.holes.In(timeline.Span{From: in.First, Through: in.Last()}) > in.Blanks
}

// WithoutHoles returns the rows of a run that are not erased, or nil if there are none.
func (s *Set) WithoutHoles(run *Run) *Run {
	if s.holes.Empty() || s.holes.In(timeline.Span{From: run.Seq(0), Through: run.Last()}) == 0 {
		return run
	}
	var kept []int
	for row := range run.Rows.Len() {
		if !s.holes.Has(run.Seq(row)) {
			kept = append(kept, row)
		}
	}
	return run.Pick(kept)
}

// blanked returns a run of adjacent rows with a blank in each hole.
func (r *Run) blanked(holes timeline.Numbers) *Run {
	blank, data := r.Version.Blank(), make([]byte, 0, len(r.Rows.Bytes()))
	for row := range r.Rows.Len() {
		if holes.Has(r.Seq(row)) {
			data = append(data, blank...)
		} else {
			data = append(data, rows.Encoded(r.Rows, row)...)
		}
	}
	batch := catalog.TrustedBatch(r.Version.Stored, data)
	return &Run{Version: r.Version, Rows: batch, First: r.First, Commits: r.Commits}
}

// PinnedBefore reports whether any listing before the one with a number is pinned for a generation's files.
func (f *FileStore) PinnedBefore(number, generation uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(f.ended, func(l *Listing) bool { return l.Number < number && l.keeps(generation) })
}

// Wipe removes the files that nothing needs, durably. It also removes those that were set aside from some relations,
// and returns their names. One that does not say whose it was goes too, since it may have been theirs.
func (f *FileStore) Wipe(rest func() bool, isErased func(relation string) bool) (removed []string, err error) {
	f.mu.Lock()
	f.garbage, f.stuck = append(f.garbage, garbage{names: f.stuck}), nil
	f.mu.Unlock()
	if err := f.Collect(rest); err != nil {
		return nil, err
	}
	wiper, wipes := f.disk.(disk.Wiper)
	if !wipes {
		return nil, nil
	}
	return wiper.Wipe(func(aside disk.Files, name string) bool {
		relation, err := segment.RelationOf(aside, name)
		return ourName(name) && (err != nil || isErased(relation))
	})
}
