package journal

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/framing"
)

// secondaryIndex is an index that a user made, as its relation's entry records it.
//
// A stream's is kept as its other indexes are: in memory for the tail, and beside each
// segment, here in a segment of its own that has a hash for each row. A segment that has
// none yet is scanned. A table's is in memory, as its current rows are.
type secondaryIndex struct {
	Generation uint64     `json:"generation"`
	Name       string     `json:"name"`
	Columns    []ColumnID `json:"columns"`
}

type secondaryFile struct {
	Index uint64       `json:"index"`
	File  segment.Info `json:"file"`
}

var hashesVersion = sync.OnceValue(func() *Version {
	return constantShape([]string{"hash"}, messages.Column{Name: "hash", Type: messages.Type{Kind: messages.KindBigInt}, NotNull: true}).Version()
})

// hashOfCells returns the cell that stands for some values of an index's columns.
func hashOfCells(cells [][]byte) []byte {
	var framed []byte
	for _, cell := range cells {
		framed = framing.Append(framed, cell)
	}
	return binary.LittleEndian.AppendUint64(nil, xxh3.Hash(framed))
}

func (x *secondaryIndex) hashOf(v *Version, row []byte) []byte {
	cells := make([][]byte, len(x.Columns))
	for position := 0; position < len(v.ids); position++ {
		var cell []byte
		cell, row = framing.Next(row)
		if i := slices.Index(x.Columns, v.ids[position]); i >= 0 {
			cells[i] = cell
		}
	}
	return hashOfCells(cells)
}

func (x *secondaryIndex) hashes(run *Run, visit func(row int, hash uint64)) {
	for row := range run.Rows.Len() {
		visit(row, indexHash(identity.Sum(x.hashOf(run.Version, run.Rows.EncodedRow(row)))))
	}
}

func (s *shape) indexColumns(names []string) (ids []ColumnID, err error) {
	if s.Kind == messages.View || len(names) == 0 {
		return nil, messages.ErrInvalid.Errorf("an index needs a stream or a table, and at least one column")
	}
	for _, name := range names {
		c, err := s.column(name)
		switch {
		case err != nil:
			return nil, err
		case c.ID < 0 || !equalAsBytes(c.Type):
			return nil, messages.ErrInvalid.Errorf("%q cannot be indexed: use a column that is not a float, JSON, nested or a system column", c.Name)
		case slices.Contains(ids, c.ID):
			return nil, messages.ErrInvalid.Errorf("the index names %q twice", c.Name)
		}
		ids = append(ids, c.ID)
	}
	return ids, nil
}

func (t *transaction) addIndex(index *Relation) error {
	d, err := t.draft(index.Derived.Sources[0])
	if err != nil {
		return err
	}
	ids, err := d.indexColumns(index.Derived.Columns)
	if err != nil {
		return err
	}
	d.shape = d.changed(func(e *entry) {
		e.Indexes = append(slices.Clip(e.Indexes), secondaryIndex{index.generation, index.Name, ids})
	})
	t.reshape(d.generation)
	return t.putEntry(d.shape)
}

func (t *transaction) removeIndex(index *Relation) error {
	d, err := t.draft(index.Derived.Sources[0])
	if err != nil {
		return err
	}
	d.shape = d.changed(func(e *entry) {
		e.Indexes = slices.DeleteFunc(slices.Clone(e.Indexes), func(x secondaryIndex) bool { return x.Generation == index.generation })
	})
	d.segments = slices.Clone(d.segments)
	for i, s := range d.segments {
		if at := s.secondaryAt(index.generation); at >= 0 {
			t.unlist(d, s.secondary[at])
			without := *s
			without.Secondary, without.secondary = slices.Delete(slices.Clone(s.Secondary), at, at+1), slices.Delete(slices.Clone(s.secondary), at, at+1)
			d.segments[i] = &without
			t.put(disk.State, segmentKey(d.generation, s.First), without.encode())
		}
	}
	d.states.indexes.Delete(index.generation)
	return t.putEntry(d.shape)
}

func (s *Segment) secondaryAt(index uint64) int {
	return slices.IndexFunc(s.Secondary, func(f secondaryFile) bool { return f.Index == index })
}

func (f secondaryFile) entry(first uint64) segmentEntry {
	return segmentEntry{File: f.File, First: first, Bulk: true}
}

// unindexed returns how many of the relation's rows an index lacks.
func (r *Relation) unindexed(index uint64) (rows uint64) {
	for _, s := range r.Segments() {
		if !r.HasRows() && s.secondaryAt(index) < 0 {
			rows += s.Last() + 1 - max(s.First, r.First())
		}
	}
	return rows
}

// indexer is the job that gives one segment one of its relation's indexes.
type indexer struct {
	index  *secondaryIndex
	reader *Reader
	stage  *stage
	op     addSecondary
}

func (r *Relation) newIndexer(chore Chore, sizes Sizes) *indexer {
	sizes.SegmentRows, sizes.SegmentBytes = segment.MaxRows, math.MaxInt64
	return &indexer{
		index: chore.index, reader: r.read(chore.From, chore.Through, new(Selector)), stage: r.newStage(sizes, hashesVersion(), true),
		op: addSecondary{generation: r.generation, first: chore.From, segment: r.segmentAt(chore.From).File.Name},
	}
}

func (x *indexer) Step() (Op, error) {
	if x.reader.Done() {
		if err := x.stage.cut(); err != nil {
			return nil, err
		}
		x.op.file = secondaryFile{Index: x.index.Generation, File: x.stage.finished[0].File}
		return &x.op, nil
	}
	for size := 0; size < x.stage.sizes.StepBytes() && !x.reader.Done(); {
		run, err := x.reader.Step()
		if err != nil {
			return nil, err
		}
		var data []byte
		for row := range run.Rows.Len() {
			data = framing.Append(data, x.index.hashOf(run.Version, run.Rows.EncodedRow(row)))
		}
		if err := x.stage.add(&Run{Version: hashesVersion(), Rows: batchOf(hashesVersion().Schema, data), First: run.First, Commits: unstamped}); err != nil {
			return nil, err
		}
		size += len(run.Rows.Bytes())
	}
	return nil, nil
}

func (x *indexer) Discard() { x.stage.discard() }

type addSecondary struct {
	generation, first uint64
	segment           string
	file              secondaryFile
}

func (op *addSecondary) apply(t *transaction) (Result, error) {
	var s *Segment
	if r := t.view.Relation(op.generation); r != nil && t.view.Relation(op.file.Index) != nil {
		s = r.segmentAt(op.first)
	}
	if s == nil || s.File.Name != op.segment || s.secondaryAt(op.file.Index) >= 0 {
		t.unused = append(t.unused, op.file.File.Files()...)
		return Result{}, nil
	}
	d, err := t.draft(op.generation)
	if err != nil {
		return Result{}, err
	}
	with := *s
	with.Secondary = append(slices.Clip(s.Secondary), op.file)
	with.secondary = append(slices.Clip(s.secondary), t.open(d, op.file.entry(s.First), hashesVersion()))
	d.segments = slices.Clone(d.segments)
	d.segments[d.segmentIndex(op.first)] = &with
	t.put(disk.State, segmentKey(d.generation, s.First), with.encode())
	return Result{Relation: d.Relation}, nil
}
