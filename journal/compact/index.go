package compact

import (
	"math"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/rows"
)

// indexer gives one segment its part of an index.
type indexer struct {
	entry     *catalog.Entry
	index     *catalog.Index
	segment   *extent.Segment
	op        op.AddIndexFile
	next      uint64 // the row to read
	stepBytes int
	writer    *extent.Writer
}

func newIndexer(set *extent.Set, task Task, sizes extent.Sizes) *indexer {
	sizes.SegmentRows, sizes.SegmentBytes = segment.MaxRows, math.MaxInt64 // so that it is one file
	in := set.SegmentAt(task.From)
	return &indexer{
		entry: set.Entry, index: task.index, segment: in, next: in.First, stepBytes: sizes.StepBytes(),
		op:     op.AddIndexFile{Generation: set.Generation(), First: in.First, Segment: in.File.Name},
		writer: set.NewUnstampedWriter(catalog.FingerprintVersion(), sizes),
	}
}

func (x *indexer) Step() (op.Op, error) {
	if x.next > x.segment.Last() {
		if err := x.writer.Cut(); err != nil {
			return nil, err
		}
		x.op.File = extent.IndexFile{Index: x.index.Generation, File: x.writer.Finished[0].File}
		return &x.op, nil
	}
	run, err := x.segment.Read(x.next, x.segment.Last(), x.stepBytes)
	if err != nil {
		return nil, err
	}
	var data []byte
	for row := range run.Rows.Len() {
		data = codec.AppendCell(data, x.entry.Fingerprint(x.index, run.Version, rows.Encoded(run.Rows, row)))
	}
	x.next = run.Last() + 1
	return nil, addEncoded(x.writer, run.First, data)
}

func (x *indexer) Discard() { x.writer.Discard() }
