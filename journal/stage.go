package journal

import (
	"slices"

	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/messages"
)

// Sizes is how large a store lets its extents grow. They affect speed and memory, and never a result.
type Sizes struct {
	SealBytes      int64 // a relation's tail is sealed once it takes this much memory
	SegmentRows    int   // a segment has at most so many rows, up to [segment.MaxRows]
	SegmentBytes   int64 // and about so many bytes before compression
	MergeWays      int   // so many small neighbours are merged
	ResidueKeys    int   // trimmed keys in one file
	CheckpointRows int   // the fewest changes between two checkpoints of a table
	segment.Sizes
}

// DefaultSizes returns what real stores use.
func DefaultSizes() Sizes {
	return Sizes{SealBytes: 40 << 20, SegmentRows: segment.MaxRows, SegmentBytes: 1 << 30, MergeWays: 4, ResidueKeys: 1 << 18, CheckpointRows: 1 << 16}
}

// StepBytes returns about the bytes of rows in one step of a job.
func (s Sizes) StepBytes() int { return int(min(256<<10, s.SealBytes)) }

// stage writes adjacent rows of one version to as many files as they need. No view
// lists them yet. One goroutine at a time uses it.
type stage struct {
	shelf    *shelf
	sizes    Sizes
	relation string
	version  *Version
	bulk     bool

	finished []segmentEntry
	writer   *segment.Writer
	entry    segmentEntry // of the writer's file
	raw      int64
}

func (r *Relation) newStage(sizes Sizes, v *Version, bulk bool) *stage {
	return &stage{shelf: r.shelf, sizes: sizes, relation: r.Name, version: v, bulk: bulk}
}

// add takes a run whose rows follow those before it.
func (s *stage) add(run *Run) error {
	for from := run.First; from <= run.Last(); {
		if s.writer == nil {
			s.writer = segment.NewWriter(s.shelf.files, s.shelf.newName(), s.version.layout(!s.bulk), s.sizes.Sizes, s.relation)
			s.entry, s.raw = segmentEntry{Columns: s.version.Number, First: from, Start: run.Commits[run.commitIndex(from)], Bulk: s.bulk}, 0
		}
		part := run.slice(from, min(run.Last(), from+uint64(s.sizes.SegmentRows-s.writer.Len())-1))
		rows := segment.Rows{Batch: part.Rows, First: from}
		rows.IDs, rows.Hashes = part.keys()
		for i := 0; !s.bulk && i < len(part.Commits); i++ {
			rows.Commits = append(rows.Commits, segment.Stamp{Last: part.Commits[i].Last, Time: int64(part.Commits[i].Time)})
		}
		if err := s.writer.Write(rows); err != nil {
			return messages.ErrUnavailable.Wrap(err)
		}
		from, s.entry.End, s.raw = part.Last()+1, part.Commits[len(part.Commits)-1], s.raw+int64(len(part.Rows.Bytes()))
		if s.writer.Len() == s.sizes.SegmentRows || s.raw >= s.sizes.SegmentBytes {
			if err := s.cut(); err != nil {
				return err
			}
		}
	}
	return nil
}

// cut finishes the file that is being written, if there is one.
func (s *stage) cut() (err error) {
	if s.writer == nil {
		return nil
	}
	if s.entry.File, err = s.writer.Finish(); err != nil {
		return messages.ErrUnavailable.Wrap(err)
	}
	s.finished, s.writer = append(s.finished, s.entry), nil
	return nil
}

// discard has the files removed. It does no I/O unless one is unfinished.
func (s *stage) discard() {
	if w := s.writer; w != nil {
		s.writer = nil
		w.Abandon()
	}
	names := fileNames(s.finished)
	s.finished = nil
	s.shelf.discard(names)
}

func fileNames(entries ...[]segmentEntry) (names []string) {
	for _, e := range slices.Concat(entries...) {
		names = append(names, e.File.Files()...)
	}
	return names
}
