package compact

import (
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
)

// Leftovers names what a relation has given up, and its files may still have: the trimmed rows up to a number, and the
// columns that were dropped by a version. Other tasks remove those only where that repays its cost.
type Leftovers struct {
	Trimmed uint64
	Version int
}

// LeftoversOf returns all that a relation has given up so far.
func LeftoversOf(set *extent.Set) Leftovers {
	l := Leftovers{Trimmed: set.Trimmed.Last}
	for number := set.Version().Number; number > 0 && l.Version == 0; number-- {
		if set.HoldsDropped(number-1, 0, number) {
			l.Version = number
		}
	}
	return l
}

// Gone reports whether no run, segment or checkpoint of a relation has any.
func (l Leftovers) Gone(set *extent.Set) bool {
	_, inTail := l.TailTask(set)
	_, inFiles := clearTask(set, l.Version, new(Damage))
	return set.Reclaimed >= l.Trimmed && !inTail && !inFiles
}

// Cost returns about how many bytes must be written to remove them.
func (l Leftovers) Cost(set *extent.Set) (bytes int64) {
	if l.Gone(set) {
		return 0
	}
	for _, s := range set.Stored {
		if s.First <= l.Trimmed && l.Trimmed < s.Last() || set.HoldsDropped(s.VersionNumber, s.Cleared, l.Version) {
			bytes += s.File.Bytes
		}
	}
	if set.HasRows() { // it needs a checkpoint, which is no larger than all that it is made from
		return set.Bytes
	}
	return bytes
}

// TailTask returns the next runs that have some.
func (l Leftovers) TailTask(set *extent.Set) (Task, bool) {
	tail := set.Tail()
	if len(tail) == 0 {
		return Task{}, false
	}
	first := tail[0]
	if first.First == set.Reclaimed+1 && first.First <= min(l.Trimmed, set.Reclaimable()) {
		return rewrite(first.First, first.Last()), true
	}
	for number := first.Version.Number; number < l.Version; number++ {
		hasRuns := first.First <= set.Versions()[number+1].Since.Last
		if hasRuns && set.HoldsDropped(number, 0, l.Version) {
			return TailTask(set, extent.Sizes{}, first.First)
		}
	}
	return Task{}, false
}

// FileTask returns the next task on files that removes some, and would meet none of some damage.
func (l Leftovers) FileTask(set *extent.Set, damage *Damage) (Task, bool) {
	checkpoint := Task{Kind: Checkpoint, Span: timeline.Span{Through: set.Trimmed.Last}}
	if set.Reclaimable() < l.Trimmed && damage.allows(set, checkpoint) {
		return checkpoint, true
	}
	if task, due := reclaimTask(set, true); due && set.Reclaimed < l.Trimmed && damage.allows(set, task) {
		return task, true
	}
	return clearTask(set, l.Version, damage)
}

// clearTask returns the first segment or checkpoint with values of a column that was dropped by a version,
// after any residues that the relation does not need.
func clearTask(set *extent.Set, version int, damage *Damage) (Task, bool) {
	if len(set.Residues) > 0 && !set.KeepsTrimmedKeys() {
		return Task{Kind: DropResidues}, true
	}
	for _, s := range set.Stored {
		task := rewrite(s.First, s.Last())
		if set.HoldsDropped(s.VersionNumber, s.Cleared, version) && damage.allows(set, task) {
			return task, true
		}
	}
	for _, c := range set.Checkpoints {
		task := Task{Kind: Checkpoint, Span: timeline.Span{Through: c.Seq}}
		if set.HoldsDropped(c.VersionNumber, c.Cleared, version) && damage.allows(set, task) {
			return task, true
		}
	}
	return Task{}, false
}

// clearing returns the version as of which a new file of another's rows is cleared, or 0 if it need not be.
func clearing(set *extent.Set, v *catalog.Version) int {
	if now := set.Version().Number; set.HoldsDropped(v.Number, 0, now) {
		return now
	}
	return 0
}

// residueDropper is the job of [DropResidues].
type residueDropper struct{ set *extent.Set }

func (d residueDropper) Step() (op.Op, error) {
	o := &op.Purge{Generation: d.set.Generation(), Purged: d.set.Purged, Wiped: d.set.Wiped}
	for _, s := range d.set.Residues {
		o.OldResidues = append(o.OldResidues, s.File.Name)
	}
	return o, nil
}

func (residueDropper) Discard() {}
