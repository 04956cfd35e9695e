package journal

import (
	"context"
	"errors"
	"slices"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// Job is a chore in progress. It goes a bounded step at a time, and changes nothing until its op is applied.
type Job interface {
	// Step does some more. At the end it returns the op that puts the new files in place.
	Step() (Op, error)
	// Discard removes what it wrote. Its op must not have been applied, even perhaps.
	Discard()
}

// Begin starts a chore. The relation's view must stay pinned until it is done.
func (r *Relation) Begin(chore Chore, sizes Sizes) Job {
	if chore.Checkpoint {
		return r.newCheckpointer(chore.Through, sizes)
	}
	if chore.index != nil {
		return r.newIndexer(chore, sizes)
	}
	return r.newRewrite(chore.Span, sizes)
}

// rewrite reads some whole extents, and writes their rows to new segments. That seals runs,
// and merges segments. If they are the relation's first, it leaves out the trimmed rows that
// nothing needs, and keeps only their keys' last numbers.
type rewrite struct {
	op      replace
	dropped *Reader // the trimmed rows, if their keys are needed
	kept    *Reader
	stage   *stage
	residue *residueWriter
}

func (r *Relation) newRewrite(span Span, sizes Sizes) *rewrite {
	w := &rewrite{op: replace{Generation: r.generation, Span: span}, residue: r.newResidueWriter(sizes)}
	for _, s := range r.segments[r.segmentIndex(span.From):r.segmentIndex(span.Through+1)] {
		w.op.old = append(w.op.old, s.File.Name)
	}
	keepFrom, keysFrom := span.From, span.From
	if span.From == r.Reclaimed+1 {
		keepFrom = min(max(span.From, r.reclaimable()+1), span.Through+1)
	}
	if r.Version().Key == nil {
		keysFrom = keepFrom
	}
	w.op.dropped = keepFrom - span.From
	w.dropped, w.kept = r.read(keysFrom, keepFrom-1, new(Selector)), r.read(keepFrom, span.Through, new(Selector))
	w.kept.whole, w.kept.joins, w.stage = true, true, r.newStage(sizes, r.VersionOf(span.Through), false)
	return w
}

func (w *rewrite) Step() (Op, error) {
	rd, take := w.kept, w.stage.add
	if !w.dropped.Done() {
		rd, take = w.dropped, w.residue.add
	}
	if rd.Done() {
		return w.finish()
	}
	for size := 0; size < w.stage.sizes.StepBytes() && !rd.Done(); {
		run, err := rd.Step()
		if err == nil {
			size, err = size+len(run.Rows.Bytes()), take(run)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (w *rewrite) finish() (Op, error) {
	if err := w.residue.flush(); err != nil {
		return nil, err
	}
	if err := w.stage.cut(); err != nil {
		return nil, err
	}
	w.op.segments, w.op.residue, w.op.absorbed = w.stage.finished, w.residue.stage.finished, w.residue.absorbed
	return &w.op, nil
}

func (w *rewrite) Discard() {
	w.stage.discard()
	w.residue.stage.discard()
}

// replace puts a rewrite's files in place of the extents that it read. If those have
// changed meanwhile, or the relation is gone, it only has the files removed.
type replace struct {
	Generation uint64
	Span
	old      []string // the segments of the span, or none if it is runs
	dropped  uint64   // how many of its first rows are left out
	segments []segmentEntry
	residue  []segmentEntry
	absorbed []string // the residues whose keys the new ones have
}

func (op *replace) fits(r *Relation) bool {
	if r == nil || op.From <= r.Reclaimed || op.dropped > 0 && op.From != r.Reclaimed+1 {
		return false
	}
	for _, name := range op.absorbed {
		if !slices.ContainsFunc(r.residue, func(s *Segment) bool { return s.File.Name == name }) {
			return false
		}
	}
	if len(op.old) == 0 {
		i := r.segmentIndex(op.From)
		return i == len(r.segments) || r.segments[i].First > op.Through
	}
	now := r.segments[r.segmentIndex(op.From):r.segmentIndex(op.Through+1)]
	return slices.EqualFunc(now, op.old, func(s *Segment, name string) bool { return s.File.Name == name })
}

func (op *replace) apply(t *transaction) (Result, error) {
	if !op.fits(t.view.Relation(op.Generation)) {
		t.unused = append(t.unused, fileNames(op.segments, op.residue)...)
		return Result{}, nil
	}
	d, err := t.draft(op.Generation)
	if err != nil {
		return Result{}, err
	}
	t.flush(d)
	t.removeRuns(d, op.Span)
	i, j := d.segmentIndex(op.From), d.segmentIndex(op.Through+1)
	for _, s := range d.segments[i:j] {
		for _, gone := range append([]*Segment{s}, s.secondary...) {
			t.unlist(d, gone)
		}
		t.put(disk.State, segmentKey(d.generation, s.First), nil)
	}
	d.segments = slices.Concat(d.segments[:i], t.list(d, op.segments), d.segments[j:])
	t.replaceResidue(d, op.absorbed, op.residue)
	if op.dropped > 0 {
		d.shape = d.changed(func(e *entry) { e.Reclaimed += op.dropped })
		err = t.putEntry(d.shape)
	}
	return Result{Relation: d.Relation}, err
}

func (t *transaction) removeRuns(d *draft, span Span) {
	i, j := runIndex(d.tail, span.From), runIndex(d.tail, span.Through+1)
	if i == j {
		return
	}
	t.discardRuns(d.generation, d.tail[i:j])
	for _, run := range d.tail[i:j] {
		d.bytes, d.tailWeight = d.bytes-int64(len(run.Rows.Bytes())), d.tailWeight-run.weight()
		t.view.tailWeight -= run.weight()
	}
	d.tail, d.index = slices.Concat(d.tail[:i], d.tail[j:]), new(tailIndex)
}

// list stores the records of new segments, and returns them.
func (t *transaction) list(d *draft, entries []segmentEntry) []*Segment {
	segments := make([]*Segment, len(entries))
	for i, e := range entries {
		segments[i] = t.open(d, e, d.versions[e.Columns])
		t.put(disk.State, segmentKey(d.generation, e.First), e.encode())
	}
	return segments
}

func (t *transaction) open(d *draft, e segmentEntry, v *Version) *Segment {
	t.reshape(d.generation)
	d.bytes += e.File.Bytes
	return d.shelf.open(e, v, t.view.era.number)
}

// unlist has a segment's files removed once no pinned view lists them.
func (t *transaction) unlist(d *draft, s *Segment) {
	t.reshape(d.generation)
	d.bytes -= s.File.Bytes
	t.unlisted = append(t.unlisted, s)
}

// RepairIndexes rebuilds each of the relation's side files that is damaged or missing.
func (r *Relation) RepairIndexes(ctx context.Context) error {
	for s := range r.allSegments() {
		err := s.reader.CheckIndex(ctx)
		if errors.Is(err, messages.ErrCorrupt) {
			err = s.reader.Rebuild(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
