package journal

import (
	"slices"
	"strings"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
)

// This file applies the operations that change which files a store lists.

var errExtentsChanged = errMisfit("the rows that the files were made from have changed")

func (t *transition) replace(o *op.Replace) (Result, error) {
	r := t.Next.Relation(o.Generation)
	if r == nil || !replaceable(&r.extents, o) {
		return Result{}, errExtentsChanged
	}
	if err := checkReplacement(r.Entry, o); err != nil {
		return Result{}, err
	}

	d := t.draft(o.Generation)
	edit := t.editFiles(d)
	t.discardRuns(d, edit.RemoveRuns(o.Span))
	for _, s := range d.extents.StoredIn(o.Span) {
		t.put(disk.State, segmentKey(o.Generation, s.First), nil)
	}
	t.unlist(d, edit.ReplaceSegments(o.Span, o.Segments))
	t.putSegments(d, o.Segments...)
	for _, s := range o.Segments {
		t.noteCleared(d, s.Cleared)
	}

	t.replaceResidues(d, o.OldResidues, o.Residues)
	if o.Reclaimed > 0 {
		t.setEntry(d, d.Changed(func(record *catalog.Record) { record.Reclaimed += o.Reclaimed }))
		t.pruneErasures(d)
	}
	return Result{Relation: d.Relation}, nil
}

// noteCleared keeps reads from the columns that a new file has no values of.
func (t *transition) noteCleared(d *draft, version int) {
	if version > d.Cleared && version <= d.Version().Number {
		t.setEntry(d, d.Changed(func(record *catalog.Record) { record.Cleared = version }))
	}
}

func (t *transition) replaceResidues(d *draft, old []string, residues []extent.SegmentRecord) {
	t.unlist(d, t.editFiles(d).ReplaceResidues(old, residues))
	for _, name := range old {
		t.put(disk.State, residueKey(d.Generation(), name), nil)
	}
	for _, residue := range residues {
		t.put(disk.State, residueKey(d.Generation(), residue.File.Name), residue.Encode())
	}
}

func hasResidues(set *extent.Set, names []string) bool {
	for _, name := range names {
		if !slices.ContainsFunc(set.Residues, func(s *extent.Segment) bool { return s.File.Name == name }) {
			return false
		}
	}
	return true
}

// replaceable reports whether a relation still has the extents that an operation's files were made from.
func replaceable(set *extent.Set, o *op.Replace) bool {
	if o.From <= set.Reclaimed || o.From > o.Through || o.Through > set.Head.Last {
		return false
	}
	if o.Reclaimed > 0 && (o.From != set.Reclaimed+1 || o.Reclaimed > set.Reclaimable()-set.Reclaimed) {
		return false
	}
	if !hasResidues(set, o.OldResidues) {
		return false
	}
	if len(o.Old) == 0 {
		_, inTailThrough := set.Locate(o.From, o.Through)
		return set.SegmentAt(o.From) == nil && inTailThrough == o.Through
	}
	isNamed := func(s *extent.Segment, name string) bool { return s.File.Name == name }
	return slices.EqualFunc(set.StoredIn(o.Span), o.Old, isNamed)
}

// checkReplacement refuses segments that do not have exactly the rows of a span which are to be kept.
func checkReplacement(e *catalog.Entry, o *op.Replace) error {
	last := o.From + o.Reclaimed - 1
	if err := checkAdjacent(o.Segments, last+1); err != nil {
		return err
	}
	for _, s := range o.Segments {
		if err := s.Check(e); err != nil {
			return errMisfit("a segment of %q is malformed (%v)", e.Name, err)
		}
		last = s.Last()
	}
	if last != o.Through {
		return errMisfit("the segments of %q end at %d, and not at %d", e.Name, last, o.Through)
	}
	return nil
}

// checkAdjacent refuses segments that do not follow one another from a sequence number on.
func checkAdjacent(segments []extent.SegmentRecord, first uint64) error {
	for _, s := range segments {
		if s.First != first || s.File.Rows < 1 {
			return errMisfit("the segment %s does not start at %d, or is empty", s.File.Name, first)
		}
		first = s.Last() + 1
	}
	return nil
}

// listBulk gives a bulk commit's files their numbers and time, and lists them.
func (t *transition) listBulk(d *draft, rows op.Rows, outcome Outcome) {
	t.flush(d) // the earlier commits come before it
	records := slices.Clone(rows.Files)
	for i := range records {
		r := &records[i]
		r.VersionNumber, r.Parted = rows.Version, rows.Parted
		r.First += outcome.First - 1
		r.Start, r.End = outcome.Stamp, outcome.Stamp
	}
	t.editFiles(d).ReplaceSegments(timeline.Span{From: outcome.First, Through: outcome.Last}, records)
	d.extents.Head = outcome.Stamp
	t.putSegments(d, records...)
}

func (t *transition) addCheckpoint(o *op.AddCheckpoint) (Result, error) {
	r, record := t.Next.Relation(o.Generation), o.Checkpoint
	if r == nil || record.Check(r.Entry) != nil || record.Seq > r.Head() || record.Erased < r.Purged {
		return Result{}, errExtentsChanged
	}
	existing := r.extents.CheckpointAt(record.Seq)
	repeats := existing.Seq == record.Seq && existing.Erased >= record.Erased &&
		existing.Cleared >= record.Cleared
	if record.Seq < max(r.extents.Reclaimable(), 1) || repeats {
		return Result{}, errMisfit("%q needs no checkpoint at %d", r.Name, record.Seq)
	}

	d := t.draft(o.Generation)
	t.unlist(d, t.editFiles(d).AddCheckpoint(record))
	t.put(disk.State, checkpointKey(o.Generation, record.Seq), record.Encode())
	t.noteCleared(d, record.Cleared)
	if d.Hidden && o.Head.Last == record.Seq { // nobody reads the history of a view's groups
		t.setEntry(d, d.Changed(func(record *catalog.Record) { record.Trimmed = o.Head }))
	}
	t.pruneCheckpoints(d)
	return Result{Relation: d.Relation}, nil
}

func (t *transition) pruneCheckpoints(d *draft) {
	for _, c := range (extent.Edit{Set: &d.extents}).PruneCheckpoints() {
		t.unlist(d, c.Segments)
		t.put(disk.State, checkpointKey(d.Generation(), c.Seq), nil)
	}
}

func (t *transition) addIndexFile(o *op.AddIndexFile) (Result, error) {
	r := t.Next.Relation(o.Generation)
	if r == nil || !r.HasIndex(o.File.Index) {
		return Result{}, errExtentsChanged
	}
	if s := r.extents.SegmentAt(o.First); s == nil || s.File.Name != o.Segment || s.Index(o.File.Index) != nil {
		return Result{}, errExtentsChanged
	}
	d := t.draft(o.Generation)
	t.putSegments(d, t.editFiles(d).AddIndexFile(o.First, o.File).SegmentRecord)
	return Result{Relation: d.Relation}, nil
}

func (t *transition) addIndex(d *draft, index catalog.Index) {
	t.setEntry(d, d.Changed(func(r *catalog.Record) { r.Indexes = append(slices.Clip(r.Indexes), index) }))
	t.markReshaped(d)
}

func (t *transition) removeIndex(d *draft, generation uint64) {
	isIt := func(x catalog.Index) bool { return x.Generation == generation }
	t.setEntry(d, d.Changed(func(r *catalog.Record) { r.Indexes = slices.DeleteFunc(slices.Clone(r.Indexes), isIt) }))
	changed, removed := extent.Edit{Set: &d.extents}.RemoveIndex(generation)
	t.unlist(d, removed)
	for _, s := range changed {
		t.putSegments(d, s.SegmentRecord)
	}
}

func (t *transition) putSegments(d *draft, records ...extent.SegmentRecord) {
	for _, record := range records {
		t.put(disk.State, segmentKey(d.Generation(), record.First), record.Encode())
	}
}

// editFiles returns what changes a relation's files. The next state then has a listing of its own.
func (t *transition) editFiles(d *draft) extent.Edit {
	if t.Next.listing == t.from.listing {
		t.Next.listing = t.from.listing.Next()
	}
	t.markReshaped(d)
	return extent.Edit{Set: &d.extents, Listing: t.Next.listing.Number}
}

func (t *transition) markReshaped(d *draft) {
	if !slices.Contains(t.Reshaped, d.Generation()) {
		t.Reshaped = append(t.Reshaped, d.Generation())
	}
}

// unlist notes segments that the next state does not have.
func (t *transition) unlist(d *draft, segments []*extent.Segment) {
	if len(segments) > 0 {
		t.editFiles(d)
		t.unlisted = append(t.unlisted, segments...)
	}
}

// discardRuns notes runs that the next state does not have.
func (t *transition) discardRuns(d *draft, runs []*extent.Run) {
	for _, run := range runs {
		t.Next.tailWeight -= run.Weight()
	}
	t.deadRuns = append(t.deadRuns, deadRuns{d.Generation(), runs})
}

// discardFilesOf notes the files of an operation that was refused. Any that are listed stay: it may be a repeat.
func (t *transition) discardFilesOf(o op.Op) {
	names := op.Files(o)
	if len(names) == 0 {
		return
	}
	kept := slices.Concat(t.from.FileNames(), t.Next.FileNames())
	isKept := func(name string) bool { return slices.Contains(kept, name) }
	t.unused = append(t.unused, slices.DeleteFunc(names, isKept)...)
}

// garbageRecord returns the record of the files that nothing will list again, once a step is stored. With it
// the next opening can prove that those are leftovers: see [extent.FileStore.SortStrays].
func garbageRecord(files *extent.FileStore, step *Step) Record {
	names := append(files.Garbage(), step.unused...)
	for _, s := range step.unlisted {
		names = append(names, s.File.Files()...)
	}
	record := Record{Bucket: disk.State, Key: stateKey(garbageNames, 0)}
	if len(names) > 0 {
		record.Value = []byte(strings.Join(names, " "))
	}
	return record
}
