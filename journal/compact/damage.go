package compact

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
)

// Damage is what jobs have found damaged among one relation's files. Tasks that would meet it again are not due, and
// all others are. The zero value has none.
type Damage struct {
	segments    map[string]flaw // by name
	checkpoints map[uint64]flaw // that could not be made, by the number of the checkpoint that they start from
	residues    error           // why they could not be purged
}

// flaw is why a row could not be read, or a checkpoint made at it.
type flaw struct {
	at  uint64
	err error
	// forced is the relation's Forced when a rewrite met it. A later trim with FORCE may get round it.
	forced uint64
}

// never is where a segment's flaw is if no trim gets round it.
const never = math.MaxUint64

// Note takes in a job that has failed as corrupt.
func (d *Damage) Note(job Job, err error) {
	switch job := job.(type) {
	case *rewriter:
		at := job.next
		if at < job.keepFrom || at > job.op.Through {
			at = never
		}
		d.noteSegment(job.set.SegmentAt(min(job.next, job.op.Through)), flaw{at, err, job.set.Forced})
	case *indexer:
		d.noteSegment(job.segment, flaw{at: job.next, err: err})
	case *checkpointer:
		if d.checkpoints == nil {
			d.checkpoints = map[uint64]flaw{}
		}
		seq := job.op.Checkpoint.Seq
		d.checkpoints[job.table.CheckpointAt(seq).Seq] = flaw{at: seq, err: err}
	default:
		d.residues = err
	}
}

func (d *Damage) noteSegment(s *extent.Segment, f flaw) {
	if d.segments == nil {
		d.segments = map[string]flaw{}
	}
	d.segments[s.File.Name] = f
}

func (d *Damage) has(s *extent.Segment) bool { return d.segments[s.File.Name].err != nil }

// obstacle returns the damage that a task would meet, or nil.
func (d *Damage) obstacle(set *extent.Set, task Task) error {
	switch task.Kind {
	case Rewrite, Index:
		for _, s := range set.StoredIn(task.Span) {
			f := d.segments[s.File.Name]
			mayBePassed := f.at <= set.Reclaimable() || f.forced < set.Forced
			leftOut := task.Kind == Rewrite && s.First == set.Reclaimed+1 && mayBePassed
			if f.err != nil && !leftOut {
				return f.err
			}
		}
	case Checkpoint:
		if f := d.checkpoints[set.CheckpointAt(task.Through).Seq]; f.at <= task.Through {
			return f.err
		}
	case Purge:
		return d.residues
	case DropResidues:
	}
	return nil
}

func (d *Damage) allows(set *extent.Set, task Task) bool { return d.obstacle(set, task) == nil }

// BlocksPurge returns the damage that keeps erased rows in a relation's files, or nil.
func (d *Damage) BlocksPurge(set *extent.Set) error {
	for _, task := range purgeTasks(set) {
		if err := d.obstacle(set, task); err != nil {
			return err
		}
	}
	return nil
}

// Remaining returns the first damage that a relation still has, or nil.
func (d *Damage) Remaining(set *extent.Set) error {
	all := set.AllSegments()
	if i := slices.IndexFunc(all, d.has); i >= 0 {
		return d.segments[all[i].File.Name].err
	}
	for _, seq := range []uint64{set.Trimmed.Last, set.Head.Last} {
		if err := d.checkpoints[set.CheckpointAt(seq).Seq].err; err != nil {
			return err
		}
	}
	return d.BlocksPurge(set)
}

// RepairIndexes rebuilds each of a relation's side files that is damaged or missing, and notes those that it cannot.
func (d *Damage) RepairIndexes(ctx context.Context, set *extent.Set) error {
	for _, s := range set.AllSegments() {
		err := s.Reader.CheckIndex(ctx)
		if errors.Is(err, messages.ErrCorrupt) {
			err = s.Reader.Rebuild(ctx)
		}
		if errors.Is(err, messages.ErrCorrupt) {
			d.noteSegment(s, flaw{at: s.First, err: err})
		} else if err != nil {
			return err
		}
	}
	return nil
}
