package journal

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"sort"
	"sync"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/messages"
)

// segmentEntry is a segment's record in the catalog. It is stored as JSON.
type segmentEntry struct {
	File    segment.Info `json:"file"`
	Columns int          `json:"version"` // the number of its rows' version
	First   uint64       `json:"first"`
	// Start and End are the commits of its first and last rows. Either may go on in a neighbour.
	Start Stamp `json:"start"`
	End   Stamp `json:"end"`
	// Bulk is set if it was written before its commit had a number or a time, so that the file has neither.
	Bulk bool `json:"bulk,omitempty"`
	// Parted is set if its commit is above the commit limit, and so is delivered in parts.
	Parted bool `json:"parted,omitempty"`

	Secondary []secondaryFile `json:"secondary,omitempty"`
}

// Last returns the sequence number of the last row.
func (e *segmentEntry) Last() uint64 { return e.First + uint64(e.File.Rows) - 1 }

// Segment is adjacent rows of one version, in a Parquet file. It is immutable.
//
// A relation's rows are its segments and the runs of its tail. Those need not all come
// first: a bulk commit goes straight to segments, after runs that are not sealed yet.
type Segment struct {
	segmentEntry
	Version   *Version
	reader    *segment.Reader
	secondary []*Segment // of each of Secondary
	born      uint64     // the first era that listed it
}

func (s *shelf) open(e segmentEntry, v *Version, born uint64) *Segment {
	opened := &Segment{segmentEntry: e, Version: v, born: born, reader: segment.Open(s.files, s.cache, v.layout(!e.Bulk), e.File)}
	for _, f := range e.Secondary {
		opened.secondary = append(opened.secondary, s.open(f.entry(e.First), hashesVersion(), born))
	}
	return opened
}

func segmentKey(generation, first uint64) []byte {
	return binary.BigEndian.AppendUint64(stateKey(segmentRecord, generation), first)
}

func (e *segmentEntry) encode() []byte {
	value, _ := json.Marshal(e) // it has no type that can fail
	return value
}

func decodeSegmentEntry(value []byte, versions int) (e segmentEntry, err error) {
	if err = json.Unmarshal(value, &e); err == nil && (e.Columns < 0 || e.Columns >= versions || e.File.Rows < 1 || e.First < 1) {
		err = errors.New("its version or its range cannot be")
	}
	return e, err
}

// Check checks the whole Parquet file, for a reader that cannot check pages itself.
func (s *Segment) Check(ctx context.Context) error { return s.reader.Check(ctx) }

// Path returns where a segment's Parquet file is.
func (r *Relation) Path(s *Segment) string { return r.shelf.files.Path(s.File.Files()[0]) }

// Segments returns the segments that have rows that are held, in order. The first may
// begin with trimmed ones. The slice is shared.
func (r *Relation) Segments() []*Segment { return r.segments[r.segmentIndex(r.First()):] }

// Span is sequence numbers from one through another.
type Span struct{ From, Through uint64 }

// Unsealed returns the rows that are held and in no segment, in order.
func (r *Relation) Unsealed() []Span {
	var spans []Span
	next := r.First()
	for _, s := range r.Segments() {
		if s.First > next {
			spans = append(spans, Span{next, s.First - 1})
		}
		next = s.Last() + 1
	}
	if next <= r.head.Last {
		spans = append(spans, Span{next, r.head.Last})
	}
	return spans
}

// segmentIndex returns the place of the first segment that does not end before seq.
func (r *Relation) segmentIndex(seq uint64) int {
	return sort.Search(len(r.segments), func(i int) bool { return r.segments[i].Last() >= seq })
}

// segmentAt returns the segment that has a row, or nil.
func (r *Relation) segmentAt(seq uint64) *Segment {
	if i := r.segmentIndex(seq); i < len(r.segments) && r.segments[i].First <= seq {
		return r.segments[i]
	}
	return nil
}

// allSegments yields those of the rows, then those of the trimmed keys and the checkpoints, and the secondary indexes.
func (r *Relation) allSegments() iter.Seq[*Segment] {
	all := slices.Concat(r.segments, r.residue)
	for _, c := range r.checkpoints {
		all = append(all, c.segments...)
	}
	for _, s := range r.segments {
		all = append(all, s.secondary...)
	}
	return slices.Values(all)
}

func (v *View) segments() iter.Seq[*Segment] {
	var all []*Segment
	v.relations.Scan(func(_ uint64, r *Relation) bool {
		all = slices.AppendSeq(all, r.allSegments())
		return true
	})
	return slices.Values(all)
}

func (s *Segment) row(seq uint64) int { return int(seq - s.First) }

func (s *Segment) stamps(stored []segment.Stamp) []Stamp {
	if s.Bulk {
		return []Stamp{s.End}
	}
	stamps := make([]Stamp, len(stored))
	for i, c := range stored {
		stamps[i] = Stamp{Last: c.Last, Time: Moment(c.Time)}
	}
	return stamps
}

// read returns some rows from a sequence number on, and none after another.
func (s *Segment) read(from, through uint64, bytes int) (*Run, error) {
	rows, commits, err := s.reader.Read(s.row(from), s.row(through)+1, bytes)
	if err != nil {
		return nil, err
	}
	return &Run{Version: s.Version, Rows: rows, First: from, Commits: s.stamps(commits)}, nil
}

// each calls visit with all of the segment's rows, a run at a time.
func (s *Segment) each(visit func(*Run) error) error {
	for next := s.First; next <= s.Last(); {
		run, err := s.read(next, s.Last(), stepBytes)
		if err == nil {
			err = visit(run)
		}
		if err != nil {
			return err
		}
		next = run.Last() + 1
	}
	return nil
}

// pick returns one or more of some rising sequence numbers' rows, from the first on.
func (s *Segment) pick(seqs []uint64, bytes int) (*Run, error) {
	wanted := make([]int, len(seqs))
	for i, seq := range seqs {
		wanted[i] = s.row(seq)
	}
	rows, commits, err := s.reader.Pick(wanted, bytes)
	if err != nil {
		return nil, err
	}
	return &Run{Version: s.Version, Rows: rows, First: seqs[0], Seqs: slices.Clone(seqs[:rows.Len()]), Commits: s.stamps(commits)}, nil
}

// serves reports whether an index finds a probe's rows in a segment or, if that is nil, in the tail.
func (p probe) serves(s *Segment) bool {
	if p.fallback != nil {
		return true
	}
	return p.hashes != nil && (s == nil || p.secondary == nil || s.secondaryAt(p.secondary.Generation) >= 0)
}

// candidates is [Relation.tailCandidates] for a segment.
func (s *Segment) candidates(p probe, from, through uint64, limit int) ([]uint64, error) {
	if p.fallback != nil && s.secondaryAt(p.secondary.Generation) < 0 {
		p = *p.fallback
	}
	if p.secondary != nil {
		return s.secondary[s.secondaryAt(p.secondary.Generation)].candidates(probe{index: byKey, hashes: p.hashes}, from, through, limit)
	}
	rows, err := s.reader.Find(slices.Index(s.Version.indexes, p.index), p.hashes, s.row(from), s.row(through)+1, limit)
	if old := slices.Index(s.Version.indexes, byOldKey); old >= 0 && err == nil {
		var more []int
		more, err = s.reader.Find(old, p.hashes, s.row(from), s.row(through)+1, limit)
		rows = limited(slices.Compact(slices.Sorted(slices.Values(append(rows, more...)))), limit)
	}
	seqs := make([]uint64, len(rows))
	for i, row := range rows {
		seqs[i] = s.First + uint64(row)
	}
	return seqs, err
}

func (s *Segment) commitAt(seq uint64) (Stamp, error) {
	switch {
	case seq <= s.Start.Last:
		return s.Start, nil
	case seq == s.Last():
		return s.End, nil
	}
	c, err := s.reader.Stamp(s.row(seq))
	return Stamp{Last: c.Last, Time: Moment(c.Time)}, err
}

// layout returns what a file of the version's rows holds.
func (v *Version) layout(stamped bool) *segment.Layout {
	layouts := v.layouts()
	if stamped {
		return &layouts[1]
	}
	return &layouts[0]
}

func (v *Version) setLayouts(identityColumns []string) {
	v.layouts = sync.OnceValue(func() *[2]segment.Layout {
		fieldIDs := make([]int32, v.stored.Len())
		for i := range fieldIDs {
			if fieldIDs[i] = int32(firstExtraField + i - len(v.ids)); i < len(v.ids) {
				fieldIDs[i] = int32(v.ids[i])
			}
		}
		keys := func(rows *messages.Batch) ([]identity.ID, [][]uint64) { return (&Run{Version: v, Rows: rows}).keys() }
		return &[2]segment.Layout{
			{Schema: v.stored, FieldIDs: fieldIDs, Identity: identityColumns, Indexes: len(v.indexes), Keys: keys},
			{Schema: v.stored, FieldIDs: fieldIDs, Identity: identityColumns, Indexes: len(v.indexes), Keys: keys, Stamped: true},
		}
	})
}

// keys returns each row's identity key, and its hash in each of its version's indexes.
func (r *Run) keys() ([]identity.ID, [][]uint64) {
	r = r.identified()
	hashes := make([][]uint64, len(r.Version.indexes))
	for i := range hashes {
		hashes[i] = make([]uint64, r.Rows.Len())
	}
	for i, kind := range r.Version.indexes {
		previous := -1
		r.hashes(kind, func(row int, hash uint64) {
			if row == previous { // an update's old key, whose index is the next
				hashes[i+1][row] = hash
			} else {
				hashes[i][row], previous = hash, row
			}
		})
	}
	return r.IDs, hashes
}
