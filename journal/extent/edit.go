package extent

import (
	"slices"
	"sync"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/internal/grow"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/journal/timeline"
)

// Edit changes a set that nobody else has yet. It leaves alone whatever the set shares with
// those that it was copied from, and does no I/O.
type Edit struct {
	*Set
	// Listing is the number of the first listing that will have the segments which are added.
	Listing uint64
}

// AddRun adds a run that follows the head.
func (e Edit) AddRun(run *Run) {
	var forked bool
	e.tail, forked = e.tail.Append(run)
	if forked { // the index may have another run's rows under the same numbers
		e.tailIndex = new(tailIndex)
	}
	e.Bytes += int64(len(run.Rows.Bytes()))
	e.TailWeight += run.Weight()
	e.Head = run.Commits[len(run.Commits)-1]
}

// RemoveRuns removes the runs that end within a span, and returns them.
func (e Edit) RemoveRuns(span timeline.Span) []*Run {
	tail := e.Tail()
	i, j := runIndex(tail, span.From), runIndex(tail, span.Through+1)
	if i == j {
		return nil
	}
	for _, run := range tail[i:j] {
		e.Bytes -= int64(len(run.Rows.Bytes()))
		e.TailWeight -= run.Weight()
	}
	e.tail, e.tailIndex = grow.Of(slices.Concat(tail[:i], tail[j:])), new(tailIndex)
	return tail[i:j]
}

// ReplaceSegments puts some segments in place of those that end within a span, and returns the files
// that leave the set.
func (e Edit) ReplaceSegments(span timeline.Span, records []SegmentRecord) (removed []*Segment) {
	i, j := e.segmentIndex(span.From), e.segmentIndex(span.Through+1)
	for _, s := range e.Stored[i:j] {
		removed = append(removed, s.WithIndexes()...)
	}
	added := make([]*Segment, len(records))
	for k, record := range records {
		added[k] = e.open(record, e.Versions()[record.VersionNumber])
	}
	e.Stored = slices.Concat(e.Stored[:i], added, e.Stored[j:])
	return e.released(removed)
}

// ReplaceResidues puts some residues in place of those with some names, and returns the latter.
func (e Edit) ReplaceResidues(names []string, records []SegmentRecord) (removed []*Segment) {
	var kept []*Segment
	for _, s := range e.Residues {
		if slices.Contains(names, s.File.Name) {
			removed = append(removed, s)
		} else {
			kept = append(kept, s)
		}
	}
	for _, record := range records {
		kept = append(kept, e.open(record, ResidueEntry().Version()))
	}
	e.Residues = kept
	return e.released(removed)
}

// AddCheckpoint adds one, in place of any at the same sequence number, whose files it returns.
func (e Edit) AddCheckpoint(record CheckpointRecord) (removed []*Segment) {
	c := &Checkpoint{CheckpointRecord: record}
	for _, file := range record.Files {
		c.Segments = append(c.Segments, e.open(file, e.Versions()[record.VersionNumber].Checkpoint()))
	}
	i, j := e.checkpointsThrough(c.Seq-1), e.checkpointsThrough(c.Seq)
	if i < j {
		removed = e.Checkpoints[i].Segments
	}
	e.Checkpoints = slices.Concat(e.Checkpoints[:i], []*Checkpoint{c}, e.Checkpoints[j:])
	return e.released(removed)
}

// PruneCheckpoints removes those that a later one has made needless, and returns them.
func (e Edit) PruneCheckpoints() (removed []*Checkpoint) {
	for len(e.Checkpoints) > 0 && e.Checkpoints[0].Seq < e.Reclaimable() {
		e.released(e.Checkpoints[0].Segments)
		removed, e.Checkpoints = append(removed, e.Checkpoints[0]), e.Checkpoints[1:]
	}
	return removed
}

// AddIndexFile gives the segment that begins at a sequence number its part of an index, and returns it as it then is.
func (e Edit) AddIndexFile(first uint64, file IndexFile) *Segment {
	i := e.segmentIndex(first)
	indexed := *e.Stored[i]
	indexed.interim = new(sync.Map)
	indexed.IndexFiles = append(slices.Clip(indexed.IndexFiles), file)
	indexed.indexes = append(slices.Clip(indexed.indexes), e.openIndex(first, file))
	e.Stored = slices.Clone(e.Stored)
	e.Stored[i] = &indexed
	return &indexed
}

// RemoveIndex takes an index from each segment that has it. It returns those as they then are, and the index's files.
func (e Edit) RemoveIndex(generation uint64) (changed, removed []*Segment) {
	e.Stored = slices.Clone(e.Stored)
	for i, s := range e.Stored {
		at := s.indexAt(generation)
		if at < 0 {
			continue
		}
		without := *s
		without.IndexFiles = slices.Delete(slices.Clone(s.IndexFiles), at, at+1)
		without.indexes = slices.Delete(slices.Clone(s.indexes), at, at+1)
		e.Stored[i] = &without
		changed, removed = append(changed, &without), append(removed, s.indexes[at])
	}
	return changed, e.released(removed)
}

// AddSegment adds one that follows the head. It is for a set that is being built, and shares nothing.
func (e Edit) AddSegment(record SegmentRecord, v *catalog.Version) {
	e.Stored = append(e.Stored, e.open(record, v))
	e.Head = timeline.Stamp{Last: record.Last(), Time: record.End.Time}
}

// open returns a segment, and counts its bytes. It reads nothing yet.
func (e Edit) open(record SegmentRecord, v *catalog.Version) *Segment {
	reader := segment.Open(e.Files.disk, e.Files.cache, v.Layout(!record.Bulk), record.File)
	reader.Found, reader.Remote = e.Files.found, e.Files.Remote
	s := &Segment{SegmentRecord: record, Version: v, Reader: reader, listed: e.Listing, interim: new(sync.Map)}
	s.generation = e.Generation()
	for _, file := range record.IndexFiles {
		s.indexes = append(s.indexes, e.openIndex(record.First, file))
	}
	e.Bytes += record.File.Bytes
	e.FileBytes += record.File.Bytes
	return s
}

func (e Edit) openIndex(first uint64, file IndexFile) *Segment {
	return e.open(SegmentRecord{File: file.File, First: first, Bulk: true}, catalog.FingerprintVersion())
}

// released stops counting the bytes of some segments, and returns them.
func (e Edit) released(segments []*Segment) []*Segment {
	for _, s := range segments {
		e.Bytes -= s.File.Bytes
		e.FileBytes -= s.File.Bytes
	}
	return segments
}
