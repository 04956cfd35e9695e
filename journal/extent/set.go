package extent

import (
	"slices"
	"sort"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/internal/grow"
	"github.com/leatdb/leat/journal/timeline"
)

// Set is where one relation's rows are, at one moment. To change one, copy it and use an [Edit].
type Set struct {
	*catalog.Entry
	Files *FileStore
	Head  timeline.Stamp // its last commit; if it has none, 0 and its creation

	Stored      []*Segment    // oldest first, trimmed rows included
	Residues    []*Segment    // see [ResidueEntry]
	Checkpoints []*Checkpoint // oldest first

	Bytes      int64 // in storage
	FileBytes  int64 // those of them that are not in the tail
	TailWeight int64 // about how much memory the tail takes
	tail       grow.List[*Run]
	tailIndex  *tailIndex

	erasures []*Erasure // oldest first
	holes    timeline.Numbers
}

// NewSet returns the set of a relation that has no rows.
func NewSet(e *catalog.Entry, files *FileStore) Set {
	return Set{Entry: e, Files: files, Head: timeline.Stamp{Time: e.Created()}, tailIndex: new(tailIndex)}
}

// Tail returns the rows that are in no segment, oldest first. The slice is shared.
func (s *Set) Tail() []*Run { return s.tail.Items() }

// TailFrom returns the runs of the tail that do not end before a sequence number.
func (s *Set) TailFrom(seq uint64) []*Run {
	tail := s.Tail()
	return tail[runIndex(tail, seq):]
}

// StoredFrom returns the segments that do not end before a sequence number. The slice is shared.
func (s *Set) StoredFrom(seq uint64) []*Segment { return s.Stored[s.segmentIndex(seq):] }

// StoredIn returns the segments that end within a span. The slice is shared.
func (s *Set) StoredIn(span timeline.Span) []*Segment {
	return s.Stored[s.segmentIndex(span.From):s.segmentIndex(span.Through+1)]
}

func (s *Set) segmentIndex(seq uint64) int {
	return sort.Search(len(s.Stored), func(i int) bool { return s.Stored[i].Last() >= seq })
}

// Segments returns the segments that have rows that are held. The first may begin with trimmed ones.
func (s *Set) Segments() []*Segment { return s.StoredFrom(s.First()) }

// SegmentAt returns the segment that has a row, or nil.
func (s *Set) SegmentAt(seq uint64) *Segment {
	if from := s.StoredFrom(seq); len(from) > 0 && from[0].First <= seq {
		return from[0]
	}
	return nil
}

// Locate returns the segment that has a row, or nil if that is in the tail. It also returns how far
// the rows after it stay in the same place, up to a limit.
func (s *Set) Locate(seq, limit uint64) (in *Segment, through uint64) {
	from := s.StoredFrom(seq)
	switch {
	case len(from) == 0:
		return nil, limit
	case from[0].First <= seq:
		return from[0], min(limit, from[0].Last())
	}
	return nil, min(limit, from[0].First-1)
}

// AllSegments returns those of the rows, then the residues, those of the checkpoints, and the index files.
func (s *Set) AllSegments() []*Segment {
	all := slices.Concat(s.Stored, s.Residues)
	for _, c := range s.Checkpoints {
		all = append(all, c.Segments...)
	}
	for _, stored := range s.Stored {
		all = append(all, stored.indexes...)
	}
	return all
}

// Path returns where a segment's Parquet file is.
func (s *Set) Path(of *Segment) string { return s.Files.disk.Path(of.File.Files()[0]) }

// Unsealed returns the rows that are held and in no segment, in order.
func (s *Set) Unsealed() []timeline.Span {
	var spans []timeline.Span
	next := s.First()
	for _, sealed := range s.Segments() {
		if sealed.First > next {
			spans = append(spans, timeline.Span{From: next, Through: sealed.First - 1})
		}
		next = sealed.Last() + 1
	}
	if next <= s.Head.Last {
		spans = append(spans, timeline.Span{From: next, Through: s.Head.Last})
	}
	return spans
}

// Unindexed returns how many of the relation's rows an index lacks.
func (s *Set) Unindexed(index uint64) (rows uint64) {
	if s.HasRows() { // its indexes are in memory
		return 0
	}
	for _, sealed := range s.Segments() {
		if sealed.Index(index) == nil {
			rows += sealed.Last() + 1 - max(sealed.First, s.First())
		}
	}
	return rows
}

// RunsAfter returns the runs after a sequence number that ends one, if all of those rows are in the tail,
// and no erasure is among them.
func (s *Set) RunsAfter(seq uint64) ([]*Run, bool) {
	if seq < s.Reclaimed || seq < s.Erased || len(s.StoredFrom(seq+1)) > 0 {
		return nil, false
	}
	return s.TailFrom(seq + 1), true
}

// Each calls visit with the stored rows of a span, a bounded run at a time. It passes over holes.
func (s *Set) Each(span timeline.Span, visit func(*Run) error) error {
	for next, last := span.From, min(span.Through, s.Head.Last); next <= last; {
		run, err := s.Read(next, last, StepBytes)
		if err != nil {
			return err
		}
		next = run.Last() + 1
		if run = s.WithoutHoles(run); run == nil {
			continue
		}
		if err := visit(run); err != nil {
			return err
		}
	}
	return nil
}

// Read returns about some bytes of adjacent rows from a stored one on, and none after a sequence number.
// Like [Set.Pick], it leaves holes to [Set.WithoutHoles].
func (s *Set) Read(from, through uint64, bytes int) (*Run, error) {
	in, through := s.Locate(from, through)
	if in != nil {
		return in.Read(from, through, bytes)
	}
	run := s.TailFrom(from)[0]
	return run.Slice(from, min(through, run.Last(), from+uint64(run.RowsIn(bytes))-1)), nil
}

// Pick returns the first one or more of some rows, which are all in a segment or, if that is nil, in the tail.
func (s *Set) Pick(in *Segment, seqs []uint64, bytes int) (*Run, error) {
	if in != nil {
		return in.pick(seqs, bytes)
	}
	run := s.TailFrom(seqs[0])[0]
	seqs = Within(seqs, run.First, run.Last())
	rows := make([]int, min(len(seqs), run.RowsIn(bytes)))
	for i := range rows {
		rows[i] = int(seqs[i] - run.First)
	}
	return run.Pick(rows), nil
}
