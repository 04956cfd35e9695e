package compact

import (
	"errors"

	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// rewriter reads some whole extents, and writes their rows to new segments. If they are the relation's
// first, it leaves out the trimmed rows that nothing needs, and keeps only their keys' last numbers.
type rewriter struct {
	set      *extent.Set
	sizes    extent.Sizes
	op       op.Replace
	next     uint64 // the row to read
	keepFrom uint64
	segments *extent.Writer
	residues *residueWriter
	cleared  int // as in [extent.SegmentRecord]
}

func newRewriter(set *extent.Set, span timeline.Span, sizes extent.Sizes) *rewriter {
	w := &rewriter{
		set: set, sizes: sizes, next: span.From, keepFrom: span.From,
		op:       op.Replace{Generation: set.Generation(), Span: span},
		segments: set.NewWriter(set.VersionOf(span.Through), sizes),
		residues: newResidueWriter(set, sizes),
	}
	for _, s := range set.StoredIn(span) {
		w.op.Old = append(w.op.Old, s.File.Name)
	}
	if span.From == set.Reclaimed+1 {
		w.keepFrom = min(max(span.From, set.Reclaimable()+1), span.Through+1)
	}
	w.op.Reclaimed = w.keepFrom - span.From
	w.cleared = clearing(set, w.segments.Version)
	if set.Version().Key == nil || !set.KeepsTrimmedKeys() { // there are no keys to remember
		w.next = w.keepFrom
	}
	return w
}

func (w *rewriter) Step() (op.Op, error) {
	if w.next > w.op.Through {
		return w.finish()
	}
	through, take := w.op.Through, w.keep
	if w.next < w.keepFrom {
		through, take = w.keepFrom-1, w.residues.add
	}
	for size := 0; size < w.sizes.StepBytes() && w.next <= through; {
		run, err := w.read(through)
		if errors.Is(err, messages.ErrCorrupt) && w.next < w.keepFrom {
			return nil, w.passDamage(through)
		}
		if err != nil {
			return nil, err
		}
		if err := take(run); err != nil {
			return nil, err
		}
		size += len(run.Rows.Bytes())
		w.next = run.Last() + 1
	}
	return nil, nil
}

// probeRows is how far apart a rewriter tries rows, to find where some damage ends.
const probeRows = 256

// passDamage goes past trimmed rows that cannot be read. Their segment's index gives their keys, as hashes.
func (w *rewriter) passDamage(through uint64) error {
	in, through := w.set.Locate(w.next, through)
	end := w.next + 1
	for ; end <= through; end += probeRows {
		if _, err := in.Read(end, end, 1); err == nil {
			break
		} else if !errors.Is(err, messages.ErrCorrupt) {
			return err
		}
	}
	lost := timeline.Span{From: w.next, Through: min(end-1, through)}
	switch err := w.residues.addHashed(in, w.set.KeyIndex(), lost); {
	case err == nil:
	case !errors.Is(err, messages.ErrCorrupt):
		return err
	case lost.Through > w.set.Forced: // its keys would look new, which nobody has agreed to
		return messages.ErrCorrupt.Errorf("%s, and the trimmed rows beside it are damaged too, so their keys' last "+
			"numbers are not known (TRIM BEFORE %d FORCE gives those up)",
			messages.ErrCorrupt.Wrap(err).Message, w.set.First())
	}
	w.next = lost.Through + 1
	return nil
}

// keep writes some rows, without the values of dropped columns.
func (w *rewriter) keep(run *extent.Run) error {
	if w.cleared > 0 {
		cleared := run.Version.Clear(run.Rows, w.set.Version())
		run = &extent.Run{Version: run.Version, Rows: cleared, First: run.First, Commits: run.Commits}
	}
	return w.segments.Add(run)
}

// read returns the next rows. It joins small runs, since a write to a segment has a cost of its own.
func (w *rewriter) read(through uint64) (*extent.Run, error) {
	in, through := w.set.Locate(w.next, through)
	if in != nil {
		return in.Read(w.next, through, extent.StepBytes)
	}
	run := extent.Join(w.set.TailFrom(w.next), through, extent.StepBytes)
	return run.Slice(w.next, min(through, run.Last())), nil
}

func (w *rewriter) finish() (op.Op, error) {
	if err := w.residues.flush(); err != nil {
		return nil, err
	}
	if err := w.segments.Cut(); err != nil {
		return nil, err
	}
	w.op.Segments = w.segments.Finished
	for i := range w.op.Segments {
		w.op.Segments[i].Cleared = w.cleared
	}
	if old := w.set.SegmentAt(w.op.From); old != nil && old.Parted { // it is never merged, but may have had an erasure
		for i := range w.op.Segments {
			w.op.Segments[i].Parted = true
		}
	}
	w.op.Residues, w.op.OldResidues = w.residues.writer.Finished, w.residues.absorbed
	return &w.op, nil
}

func (w *rewriter) Discard() {
	w.segments.Discard()
	w.residues.writer.Discard()
}
