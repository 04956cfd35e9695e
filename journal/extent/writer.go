package extent

import (
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/journal/timeline"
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
	return Sizes{
		SealBytes:      40 << 20,
		SegmentRows:    segment.MaxRows,
		SegmentBytes:   1 << 30,
		MergeWays:      4,
		ResidueKeys:    1 << 18,
		CheckpointRows: 1 << 16,
	}
}

// StepBytes returns about the bytes of rows in one step of a job.
func (s Sizes) StepBytes() int { return int(min(StepBytes, s.SealBytes)) }

// Writer writes adjacent rows of one version to as many segments as they need. No listing
// has them yet. One goroutine at a time uses it.
type Writer struct {
	Version  *catalog.Version
	Finished []SegmentRecord

	files    *FileStore
	sizes    Sizes
	relation string
	stamped  bool
	holes    timeline.Numbers

	open     *segment.Writer
	record   SegmentRecord // of the open file
	rawBytes int64         // that it has been given
}

// NewWriter returns a writer of rows that have their numbers and times. It writes a blank in each hole.
func (s *Set) NewWriter(v *catalog.Version, sizes Sizes) *Writer {
	return &Writer{Version: v, files: s.Files, sizes: sizes, relation: s.Name, stamped: true, holes: s.holes}
}

// NewUnstampedWriter returns a writer whose files hold no numbers or times.
func (s *Set) NewUnstampedWriter(v *catalog.Version, sizes Sizes) *Writer {
	return &Writer{Version: v, files: s.Files, sizes: sizes, relation: s.Name}
}

// Add takes a run whose rows follow those before it.
func (w *Writer) Add(run *Run) error {
	for from := run.First; from <= run.Last(); {
		if w.open == nil {
			w.begin(from, run.CommitOf(from))
		}
		room := uint64(w.sizes.SegmentRows - w.open.Len())
		part := run.Slice(from, min(run.Last(), from+room-1))
		if err := w.write(part); err != nil {
			return err
		}
		from = part.Last() + 1
		if w.open.Len() == w.sizes.SegmentRows || w.rawBytes >= w.sizes.SegmentBytes {
			if err := w.Cut(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Writer) begin(first uint64, start timeline.Stamp) {
	w.open = segment.NewWriter(w.files.disk, w.files.newName(), w.Version.Layout(w.stamped), w.sizes.Sizes, w.relation)
	w.record = SegmentRecord{VersionNumber: w.Version.Number, First: first, Start: start, Bulk: !w.stamped}
	w.rawBytes = 0
}

func (w *Writer) write(run *Run) error {
	rows := segment.Rows{First: run.First}
	if blanks := w.holes.In(timeline.Span{From: run.First, Through: run.Last()}); blanks > 0 {
		run, rows.IsBlank = run.blanked(w.holes), w.holes.Has
		w.record.Blanks += blanks
	}
	rows.Batch = run.Rows
	rows.IDs, rows.Hashes = run.Version.IndexKeys(run.Rows, run.IDs)
	if w.stamped {
		for _, c := range run.Commits {
			rows.Commits = append(rows.Commits, segment.Stamp{Last: c.Last, Time: int64(c.Time)})
		}
	}
	if err := w.open.Write(rows); err != nil {
		return messages.ErrUnavailable.Wrap(err)
	}
	w.record.End = run.Commits[len(run.Commits)-1]
	w.rawBytes += int64(len(run.Rows.Bytes()))
	return nil
}

// Cut finishes the file that is being written, if there is one.
func (w *Writer) Cut() (err error) {
	if w.open == nil {
		return nil
	}
	if w.record.File, err = w.open.Finish(); err != nil {
		return messages.ErrUnavailable.Wrap(err)
	}
	w.Finished, w.open = append(w.Finished, w.record), nil
	return nil
}

// Discard has the files removed. It does no I/O unless one is unfinished.
func (w *Writer) Discard() {
	if open := w.open; open != nil {
		w.open = nil
		open.Abandon()
	}
	names := FileNames(w.Finished...)
	w.Finished = nil
	w.files.Discard(names)
}
