package compact

import (
	"slices"

	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
)

// This file takes erased rows out of a relation's files: its tail, segments and checkpoints, and last its residues.

// unpurged reports whether an erasure after a sequence number has rows in a span that the files may still hold.
func unpurged(set *extent.Set, after uint64, span timeline.Span) bool {
	hasRows := func(e *extent.Erasure) bool { return e.Rows.In(span) > 0 }
	return slices.ContainsFunc(set.ErasuresAfter(max(after, set.Purged)), hasRows)
}

// tailHoldsErased reports whether the tail must be sealed for an erasure.
func tailHoldsErased(set *extent.Set) bool {
	tail := set.Tail()
	return len(tail) > 0 && unpurged(set, 0, timeline.Span{From: tail[0].First, Through: tail[len(tail)-1].Last()})
}

// purgeTasks returns those that a relation's erasures call for now. The residues' turn comes once no other file has
// an erased row, and the tail has none.
func purgeTasks(set *extent.Set) (tasks []Task) {
	if set.Purged == set.Erased {
		return nil
	}
	for _, s := range set.Stored {
		if set.HoldsErased(s) {
			tasks = append(tasks, rewrite(s.First, s.Last()))
		}
	}
	for _, c := range set.Checkpoints {
		if span := (timeline.Span{Through: c.Seq}); unpurged(set, c.Erased, span) {
			tasks = append(tasks, Task{Kind: Checkpoint, Span: span})
		}
	}
	if len(tasks) == 0 && !tailHoldsErased(set) {
		return []Task{{Kind: Purge}}
	}
	return tasks
}

// purger rewrites the residues that have erased keys, one in each step.
type purger struct {
	op       op.Purge
	left     []*extent.Segment
	residues *residueWriter
}

func newPurger(set *extent.Set, sizes extent.Sizes) *purger {
	p := &purger{op: op.Purge{Generation: set.Generation(), Purged: set.Erased}, residues: newResidueWriter(set, sizes)}
	if unpurged(set, 0, timeline.Span{Through: set.Reclaimed}) {
		p.left = set.Residues
	}
	return p
}

func (p *purger) Step() (op.Op, error) {
	if len(p.left) == 0 {
		p.op.Residues = p.residues.writer.Finished
		return &p.op, nil
	}
	residue := p.left[0]
	p.left = p.left[1:]
	p.residues.hashed = residue.Hashed
	if err := residue.Each(p.residues.absorb); err != nil {
		return nil, err
	}
	if len(p.residues.last) == residue.File.Rows { // it has no erased key
		clear(p.residues.last)
		return nil, nil
	}
	p.op.OldResidues = append(p.op.OldResidues, residue.File.Name)
	return nil, p.residues.flush()
}

func (p *purger) Discard() { p.residues.writer.Discard() }
