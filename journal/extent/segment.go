package extent

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// StepBytes is about the most that one step of a read takes from a file, unless its reader says otherwise.
const StepBytes = 256 << 10

// SegmentRecord is what is stored of a segment, as JSON.
type SegmentRecord struct {
	File          segment.Info `json:"file"`
	VersionNumber int          `json:"version"`
	First         uint64       `json:"first"`
	// Start and End are the commits of its first and last rows. Either may go on in a neighbour.
	Start timeline.Stamp `json:"start"`
	End   timeline.Stamp `json:"end"`
	// Bulk is set if it was written before its commit had a number or a time, so that the file has neither.
	Bulk bool `json:"bulk,omitempty"`
	// Parted is set if its commit is above the commit limit, and so is delivered in parts.
	Parted     bool        `json:"parted,omitempty"`
	IndexFiles []IndexFile `json:"secondary,omitempty"`
	// Cleared, unless it is 0, is the number of a version. It has no values of the columns that were dropped by then.
	Cleared int `json:"cleared,omitempty"`
	// Blanks is how many of its rows stand in holes.
	Blanks int `json:"blanks,omitempty"`
	// Hashed is set for a residue of rows that were damaged. In place of each key it has the [HashedKey].
	Hashed bool `json:"hashed,omitempty"`
}

// IndexFile is the part of a [catalog.Index] that lies beside one segment.
type IndexFile struct {
	Index uint64       `json:"index"` // its generation
	File  segment.Info `json:"file"`
}

// Last returns the sequence number of the last row.
func (r *SegmentRecord) Last() uint64 { return r.First + uint64(r.File.Rows) - 1 }

// Encode returns the record as it is stored.
func (r *SegmentRecord) Encode() []byte {
	encoded, _ := json.Marshal(r) // it has no type that can fail
	return encoded
}

// Check refuses a record that cannot be of a relation.
func (r *SegmentRecord) Check(e *catalog.Entry) error {
	if r.VersionNumber < 0 || r.VersionNumber >= len(e.Versions()) || r.File.Rows < 1 || r.First < 1 {
		return errors.New("its version or its range cannot be")
	}
	return nil
}

// FileNames returns the names of the files of some segments.
func FileNames(records ...SegmentRecord) []string {
	var names []string
	for _, r := range records {
		names = append(names, r.File.Files()...)
	}
	return names
}

// Segment is adjacent rows of one version, in a Parquet file. It is immutable.
type Segment struct {
	SegmentRecord
	Version *catalog.Version
	Reader  *segment.Reader
	indexes []*Segment // one for each of IndexFiles
	interim *sync.Map  // from the generation of a unique index that it lacks to its interimIndex
	listed  uint64     // the number of the first listing that had it
	// generation is that of its relation.
	generation uint64
}

// WithIndexes returns the segment, and those of its index files.
func (s *Segment) WithIndexes() []*Segment { return append([]*Segment{s}, s.indexes...) }

// Index returns the segment that has this one's part of an index, or nil if that is not built yet.
func (s *Segment) Index(generation uint64) *Segment {
	if i := s.indexAt(generation); i >= 0 {
		return s.indexes[i]
	}
	return nil
}

func (s *Segment) indexAt(generation uint64) int {
	return slices.IndexFunc(s.IndexFiles, func(f IndexFile) bool { return f.Index == generation })
}

func (s *Segment) row(seq uint64) int { return int(seq - s.First) }

func (s *Segment) stamps(stored []segment.Stamp) []timeline.Stamp {
	if s.Bulk {
		return []timeline.Stamp{s.End}
	}
	stamps := make([]timeline.Stamp, len(stored))
	for i, c := range stored {
		stamps[i] = timeline.Stamp{Last: c.Last, Time: timeline.Moment(c.Time)}
	}
	return stamps
}

// Read returns about some bytes of rows from a sequence number on, and none after another.
func (s *Segment) Read(from, through uint64, bytes int) (*Run, error) {
	rows, commits, err := s.Reader.Read(s.row(from), s.row(through)+1, bytes)
	if err != nil {
		return nil, err
	}
	return &Run{Version: s.Version, Rows: rows, First: from, Commits: s.stamps(commits)}, nil
}

// Each calls visit with all of the segment's rows, a run at a time.
func (s *Segment) Each(visit func(*Run) error) error {
	for next := s.First; next <= s.Last(); {
		run, err := s.Read(next, s.Last(), StepBytes)
		if err != nil {
			return err
		}
		if err := visit(run); err != nil {
			return err
		}
		next = run.Last() + 1
	}
	return nil
}

// pick returns the rows of one or more of some rising sequence numbers, from the first on.
func (s *Segment) pick(seqs []uint64, bytes int) (*Run, error) {
	wanted := make([]int, len(seqs))
	for i, seq := range seqs {
		wanted[i] = s.row(seq)
	}
	rows, commits, err := s.Reader.Pick(wanted, bytes)
	if err != nil {
		return nil, err
	}
	picked := slices.Clone(seqs[:rows.Len()])
	return &Run{Version: s.Version, Rows: rows, First: seqs[0], Seqs: picked, Commits: s.stamps(commits)}, nil
}

func (s *Segment) commitOf(seq uint64) (timeline.Stamp, error) {
	switch {
	case seq <= s.Start.Last:
		return s.Start, nil
	case seq == s.Last():
		return s.End, nil
	}
	c, err := s.Reader.Stamp(s.row(seq))
	return timeline.Stamp{Last: c.Last, Time: timeline.Moment(c.Time)}, err
}

// Bounds returns what encloses the segment's cells of a column other than _leat_id.
func (s *Segment) Bounds(id catalog.ColumnID) segment.Bounds {
	between := func(low, high uint64) segment.Bounds {
		cell := binary.LittleEndian.AppendUint64
		return segment.Bounds{Min: cell(nil, low), Max: cell(nil, high)}
	}
	switch id {
	case catalog.SeqColumn:
		return between(s.First, s.Last())
	case catalog.CommitColumn:
		return between(s.Start.Last, s.End.Last)
	case catalog.TimeColumn:
		return between(uint64(s.Start.Time), uint64(s.End.Time))
	}
	if position := s.Version.Position(id); position >= 0 {
		return s.File.Bounds[position]
	}
	return segment.Bounds{Nulls: s.File.Rows}
}

// ResidueEntry describes a residue: a segment that has, for routing keys whose rows were trimmed, each
// one's last sequence number. So a trimmed key never looks new. A key is in each file at most once.
var ResidueEntry = sync.OnceValue(func() *catalog.Entry {
	return catalog.Constant([]string{"key"},
		messages.Column{Name: "key", Type: messages.Type{Kind: messages.KindBlob}, NotNull: true},
		messages.Column{Name: "last", Type: messages.Type{Kind: messages.KindBigInt}, NotNull: true})
})

// ResidueRow returns the encoded key and the sequence number in a row of a residue.
func ResidueRow(residue *Run, row int) (key []byte, last uint64) {
	return residue.Rows.Cell(row, 0), binary.LittleEndian.Uint64(residue.Rows.Cell(row, 1))
}

// HashedKey returns what stands for a key in a residue that is Hashed, given the key's hash in the index of keys.
func HashedKey(hash uint64) []byte {
	return binary.BigEndian.AppendUint64(nil, segment.IndexedPart(hash))
}

// EachHashedKey calls visit with the [HashedKey] of each row's routing key, and of each update's old one. kind is
// that of the relation's index of keys. It does not read the Parquet file.
func (s *Segment) EachHashedKey(kind catalog.IndexKind, visit func(key []byte, seq uint64) error) error {
	for i, index := range s.Version.Indexes {
		if index != kind && index != catalog.ByOldKey {
			continue
		}
		err := s.Reader.EachEntry(i, func(hash uint64, row int) error {
			if index == catalog.ByOldKey && hash == 0 { // the row has no old key
				return nil
			}
			return visit(HashedKey(hash), s.First+uint64(row))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
