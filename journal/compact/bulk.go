package compact

import (
	"maps"
	"slices"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// Bulk is a commit of any size on its way into files, before it has numbers or a time.
// One goroutine at a time uses it.
type Bulk struct {
	entry   *catalog.Entry
	files   *extent.FileStore
	sizes   extent.Sizes
	writer  *extent.Writer
	rows    uint64
	bytes   int64
	skipped uint64

	skipExisting bool
	checked      uint64               // no row up to this number has one of its unique values or identities
	unindexed    map[identity.ID]bool // those in the unfinished file, and perhaps others of its own
	values       map[read.Value]bool  // of its rows, in a stream's unique indexes
	refusal      error
}

// maxUnindexed bounds a file of a bulk that skips existing rows, which keeps that file's identities in a map.
const maxUnindexed = 1 << 21

// NewBulk begins a bulk commit with a relation's current columns.
func NewBulk(set *extent.Set, sizes extent.Sizes, skipExisting bool) *Bulk {
	if skipExisting {
		sizes.SegmentRows = min(sizes.SegmentRows, maxUnindexed)
	}
	return &Bulk{
		entry: set.Entry, files: set.Files, sizes: sizes, writer: set.NewUnstampedWriter(set.Version(), sizes),
		skipExisting: skipExisting, checked: set.Head.Last, unindexed: map[identity.ID]bool{},
		values: map[read.Value]bool{},
	}
}

// Add takes more rows. stored is the relation as it is now, in a pinned state.
func (b *Bulk) Add(rows *messages.Batch, stored *extent.Set) (err error) {
	run := &extent.Run{Version: b.writer.Version, Rows: rows, First: b.rows + 1, Commits: extent.Unstamped}
	if b.refusal == nil && (b.skipExisting || b.hasUnique()) {
		if run, err = b.withoutExisting(run, stored); err != nil {
			return err
		}
	}
	if b.refusal != nil || run.Rows.Len() == 0 {
		return nil //nolint:nilerr // Refusal reports it
	}
	b.rows += uint64(run.Rows.Len())
	b.bytes += int64(len(run.Rows.Bytes()))
	finished := len(b.writer.Finished)
	if err := b.writer.Add(run); err != nil {
		return err
	}
	if len(b.writer.Finished) > finished { // those files have indexes, but the run may go on in the next
		clear(b.unindexed)
		for _, id := range run.IDs {
			b.unindexed[id] = true
		}
	}
	return nil
}

// hasUnique is false for a table, whose editor sees to its unique indexes.
func (b *Bulk) hasUnique() bool { return b.entry.HasUnique() && !b.entry.HasRows() }

func (b *Bulk) skipsIdentities() bool { return b.skipExisting && b.writer.Version.Identity != nil }

// Refusal returns the conflict of the first row that broke a unique index. No row is written after that one. It is
// not an error of [Bulk.Add], since a write that repeats another has all of that one's values, and is not refused.
func (b *Bulk) Refusal() error { return b.refusal }

// withoutExisting returns a run less the rows to skip, or else sets the refusal.
func (b *Bulk) withoutExisting(run *extent.Run, stored *extent.Set) (*extent.Run, error) {
	var held map[identity.ID]bool
	var err error
	if b.skipsIdentities() {
		run = run.Identified()
		if held, err = b.heldIdentities(run.IDs, stored); err != nil {
			return nil, err
		}
	}
	values := read.ValuesOf(b.entry, run.Version, run.Rows)
	holders, err := values.Holders(stored)
	if err != nil {
		return nil, err
	}
	holder := func(value read.Value) (uint64, bool) { return holders[value], holders[value] > 0 || b.values[value] }

	kept := *run
	kept.IDs = nil
	var positions []int
	for row := range run.Rows.Len() {
		clash, taken := values.FirstTaken(row, holder)
		if taken && !b.skipExisting {
			b.refusal = values.Refusal(clash, int(b.rows))
			return run, nil
		}
		if taken || b.skipsIdentities() && (held[run.IDs[row]] || b.unindexed[run.IDs[row]]) {
			continue
		}
		positions = append(positions, row)
		for _, value := range values.Of(row) {
			b.values[value] = true
		}
		if b.skipsIdentities() {
			kept.IDs, b.unindexed[run.IDs[row]] = append(kept.IDs, run.IDs[row]), true
		}
	}
	if len(positions) == run.Rows.Len() {
		return run, nil
	}
	b.skipped += uint64(run.Rows.Len() - len(positions))
	kept.Rows = rows.Pick(run.Rows, positions)
	return &kept, nil
}

// heldIdentities returns which of some identities are stored, or are in its own finished files.
func (b *Bulk) heldIdentities(ids []identity.ID, stored *extent.Set) (map[identity.ID]bool, error) {
	held, err := read.Holds(stored, ids)
	if err != nil {
		return nil, err
	}
	own, err := read.Holds(b.Written(), ids)
	maps.Copy(held, own)
	return held, err
}

// Written returns the finished files as the rows of a relation.
func (b *Bulk) Written() *extent.Set {
	untrimmed := b.entry.Changed(func(r *catalog.Record) { r.Trimmed, r.Reclaimed = timeline.Stamp{}, 0 })
	set := extent.NewSet(untrimmed, b.files)
	for _, record := range b.writer.Finished {
		extent.Edit{Set: &set}.AddSegment(record, b.writer.Version)
	}
	return &set
}

// Finish completes the files.
func (b *Bulk) Finish() error {
	b.unindexed = nil
	return b.writer.Cut()
}

// Discard has the files removed. After Finish it does no I/O.
func (b *Bulk) Discard() { b.writer.Discard() }

// Adopt makes a bulk that was begun for a relation's creation one for an equal relation that exists.
// It keeps the entry that it was checked against, so that [Bulk.Update] sees whether the unique indexes are the same.
func (b *Bulk) Adopt(e *catalog.Entry) { b.writer.Version = e.Version() }

// Update brings a finished bulk up to date with what happened to its relation meanwhile:
// new identities to skip, unique values that were taken, or a migration. It reports whether the files had to be
// written again.
func (b *Bulk) Update(stored *extent.Set) (rewritten bool, err error) {
	if b.refusal != nil {
		return false, nil //nolint:nilerr // Refusal reports it
	}
	if stored.Version() == b.writer.Version && stored.SameUnique(b.entry) {
		overlaps, err := b.overlaps(stored)
		if err != nil {
			return false, err
		}
		if !overlaps {
			b.checked = stored.Head.Last
			return false, nil
		}
	}
	if err := b.rewrite(stored); err != nil {
		b.Discard()
		return true, err
	}
	return true, nil
}

// overlaps reports whether a row that was stored since the last check has one of its unique values, or of
// the identities to skip.
func (b *Bulk) overlaps(stored *extent.Set) (bool, error) {
	if !b.skipsIdentities() && !b.hasUnique() {
		return false, nil
	}
	written := b.Written()
	for next := max(b.checked+1, stored.First()); next <= stored.Head.Last; {
		run, err := stored.Read(next, stored.Head.Last, extent.StepBytes)
		if err != nil {
			return false, err
		}
		if shares, err := b.sharesWith(run, written); shares || err != nil {
			return shares, err
		}
		next = run.Last() + 1
	}
	return false, nil
}

func (b *Bulk) sharesWith(run *extent.Run, written *extent.Set) (bool, error) {
	values := read.ValuesOf(b.entry, run.Version, run.Rows)
	isOwn := func(value read.Value) (uint64, bool) { return 0, b.values[value] }
	for row := range run.Rows.Len() {
		if _, taken := values.FirstTaken(row, isOwn); taken {
			return true, nil
		}
	}
	if !b.skipsIdentities() {
		return false, nil
	}
	ids := run.Identified().IDs
	own, err := read.Holds(written, ids)
	return slices.ContainsFunc(ids, func(id identity.ID) bool { return own[id] }), err
}

func (b *Bulk) rewrite(stored *extent.Set) error {
	old := *b
	defer old.Discard()
	*b = *NewBulk(stored, old.sizes, old.skipExisting) // so that whoever cleans up after a failure finds the new files
	b.skipped = old.skipped
	written := old.Written()
	err := written.Each(timeline.Span{From: 1, Through: written.Head.Last}, func(run *extent.Run) error {
		rows, err := read.Conform(run.Rows, run.Version, stored.Version())
		if err != nil {
			return err
		}
		return b.Add(rows, stored)
	})
	if err != nil {
		return err
	}
	return b.Finish()
}

// Skipped returns how many rows it has left out.
func (b *Bulk) Skipped() uint64 { return b.skipped }

// Rows returns the finished files as the rows of a commit, which is delivered in parts if it is above a limit.
func (b *Bulk) Rows(commitLimit int64) op.Rows {
	return op.Rows{Version: b.writer.Version.Number, Files: b.writer.Finished, Parted: b.bytes > commitLimit}
}
