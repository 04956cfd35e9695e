package compact

import (
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
)

// Relation is what compaction needs of a relation at one moment.
type Relation interface {
	Extents() *extent.Set
	Table() table.Table // if it has current rows
}

// Kind is what a task does.
type Kind uint8

// The kinds of task.
const (
	// Rewrite writes the extents of a span to new segments. That seals runs, merges segments and frees trimmed rows.
	Rewrite Kind = iota
	// Checkpoint writes a table's rows as they were at the end of a span.
	Checkpoint
	// Index gives the segment of a span its part of an index.
	Index
	// Purge takes erased keys out of the residues, once no other file has an erased row.
	Purge
	// DropResidues removes those of a relation that keeps no trimmed keys, which format 1 wrote.
	DropResidues
)

// Task is work that is due on one relation.
type Task struct {
	Kind Kind
	timeline.Span
	index *catalog.Index
}

// Job is a task in progress. It goes a bounded step at a time.
type Job interface {
	// Step does some more. At the end it returns the operation that puts the new files in place.
	Step() (op.Op, error)
	// Discard removes what it wrote. Its operation must be known not to have been applied.
	Discard()
}

// Begin starts a task. The state that the relation came from must stay pinned until the job is done.
func Begin(r Relation, task Task, sizes extent.Sizes) Job {
	switch task.Kind {
	case Checkpoint:
		return newCheckpointer(r.Table(), task.Through, sizes)
	case Index:
		return newIndexer(r.Extents(), task, sizes)
	case DropResidues:
		return residueDropper{r.Extents()}
	case Purge:
		return newPurger(r.Extents(), sizes)
	}
	return newRewriter(r.Extents(), task.Span, sizes)
}

func rewrite(from, through uint64) Task {
	return Task{Kind: Rewrite, Span: timeline.Span{From: from, Through: through}}
}

// Overgrown reports whether commits have made a task due.
func Overgrown(r Relation, sizes extent.Sizes) bool {
	if r.Extents().Hidden {
		if _, due := checkpointTask(r.Table(), sizes, false); due {
			return true
		}
	}
	return r.Extents().TailWeight >= sizes.SealBytes
}

// TailTask returns runs that are due to be sealed: the first that are adjacent and of one version. They are
// due if the tail is large, if segments follow them, which could then be merged, if they start at or
// before force, or if the tail has erased rows. Otherwise it returns the runs that are wholly trimmed, if any are.
func TailTask(set *extent.Set, sizes extent.Sizes, force uint64) (Task, bool) {
	tail := set.Tail()
	if len(tail) == 0 {
		return Task{}, false
	}
	first := tail[0]
	due := set.TailWeight >= sizes.SealBytes || first.First <= force || len(set.StoredFrom(first.First)) > 0
	if !due && !tailHoldsErased(set) {
		trimmed := len(tail) - len(set.TailFrom(set.Reclaimable()+1))
		if trimmed == 0 || first.First != set.Reclaimed+1 {
			return Task{}, false
		}
		return rewrite(first.First, tail[trimmed-1].Last()), true
	}
	through := first.Last()
	for _, run := range tail[1:] {
		if run.First != through+1 || run.Version != first.Version {
			break
		}
		through = run.Last()
	}
	return rewrite(first.First, through), true
}

// FileTask returns the most pressing task on a relation's files that would meet none of some damage. A thorough
// search also returns those that would not yet repay their cost.
func FileTask(r Relation, sizes extent.Sizes, thorough bool, damage *Damage) (Task, bool) {
	set := r.Extents()
	for _, task := range purgeTasks(set) {
		if damage.allows(set, task) {
			return task, true
		}
	}
	if task, due := checkpointTask(r.Table(), sizes, thorough); due && damage.allows(set, task) {
		return task, true
	}
	if task, due := reclaimTask(set, thorough); due && damage.allows(set, task) {
		return task, true
	}
	if task, due := clearTask(set, set.Version().Number, damage); due && thorough {
		return task, true
	}
	for i := range set.Stored {
		if task, due := mergeTask(set.Stored[i:], sizes, thorough, damage); due {
			return task, true
		}
	}
	return indexTask(set, damage)
}

// reclaimTask returns the first segment, if most of it is trimmed.
func reclaimTask(set *extent.Set, thorough bool) (Task, bool) {
	if len(set.Stored) == 0 {
		return Task{}, false
	}
	first := set.Stored[0]
	if first.First != set.Reclaimed+1 || set.Reclaimable() < first.First {
		return Task{}, false
	}
	trimmed := set.Reclaimable() + 1 - first.First
	if !thorough && 2*trimmed <= uint64(first.File.Rows) {
		return Task{}, false
	}
	return rewrite(first.First, first.Last()), true
}

// smallShare is the part of a full segment above which neighbours are not merged until they fill one.
const smallShare = 8

// mergeTask returns the first of some segments and the neighbours that fit in one with it, if they are due to be
// merged. Unless it is thorough, each row must move to a file at least twice as large, so none moves often.
func mergeTask(segments []*extent.Segment, sizes extent.Sizes, thorough bool, damage *Damage) (Task, bool) {
	first := segments[0]
	var count, rows, largest int
	var rawBytes int64
	for _, s := range segments {
		joins := !s.Parted && !damage.has(s) && s.Version == first.Version && s.First == first.First+uint64(rows)
		if !joins || rows+s.File.Rows > sizes.SegmentRows || rawBytes+s.File.Raw >= sizes.SegmentBytes {
			break
		}
		count++
		rows += s.File.Rows
		rawBytes += s.File.Raw
		largest = max(largest, s.File.Rows)
	}
	mayGrow := count == len(segments)
	large := rows > sizes.SegmentRows/smallShare || rawBytes > sizes.SegmentBytes/smallShare
	repays := count >= sizes.MergeWays && 2*largest <= rows && (!mayGrow || !large)
	if count < 2 || !thorough && !repays {
		return Task{}, false
	}
	return rewrite(first.First, first.First+uint64(rows)-1), true
}

// indexTask returns the first segment of a stream that lacks one of its indexes.
func indexTask(set *extent.Set, damage *Damage) (Task, bool) {
	if set.HasRows() {
		return Task{}, false
	}
	for i, index := range set.Indexes {
		for _, s := range set.Segments() {
			if s.Index(index.Generation) == nil && !damage.has(s) {
				span := timeline.Span{From: s.First, Through: s.Last()}
				return Task{Kind: Index, Span: span, index: &set.Indexes[i]}, true
			}
		}
	}
	return Task{}, false
}
