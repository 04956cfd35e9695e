package journal

import (
	"cmp"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// This file applies the operations that make and remove relations.

func (t *transition) beginEpoch(o *op.BeginEpoch) (Result, error) {
	epochs := t.Next.epochs
	if slices.ContainsFunc(epochs, func(e timeline.Epoch) bool { return e.ID == o.ID }) {
		return Result{}, errMisfit("the store has had the epoch %x before", o.ID)
	}
	epoch := timeline.Epoch{ID: o.ID, After: t.Next.moment}
	t.Next.epochs, t.Next.epochOpen = append(slices.Clip(epochs), epoch), true
	t.put(disk.State, stateKey(epochRecord, uint64(len(epochs))), epoch.Encode())
	for _, d := range t.drafts {
		d.epochs = t.Next.epochs
	}
	if len(epochs) == 0 {
		stream, err := t.newEntry(catalog.NewRecord(catalog.StreamDefinition(), t.takeMoment()), 1)
		if err != nil {
			return Result{}, err
		}
		t.add(stream)
	}
	return Result{}, nil
}

func (t *transition) create(o *op.Create) (Result, error) {
	if kind := o.Definition.Kind; kind != messages.Stream && kind != messages.Table && kind != messages.AttributeTable {
		return Result{}, errMisfit("a %s cannot be created so", kind)
	}
	entry, err := t.newEntry(catalog.NewRecord(o.Definition, t.nextMoment()), 1)
	if err != nil {
		return Result{}, err
	}
	var rows *messages.Batch
	if o.Initial != nil {
		if rows, err = checkAppend(newRelation(entry, t.Next.files), 1, o.Initial); err != nil {
			return Result{}, err
		}
	}
	d := t.add(entry)
	t.announce(catalog.Created, d)
	if o.Initial == nil {
		return Result{Relation: d.Relation}, nil
	}
	return t.commit(d, o.Initial, rows), nil
}

// newEntry checks the record of the nth relation that is about to be added.
func (t *transition) newEntry(record catalog.Record, nth uint64) (*catalog.Entry, error) {
	if _, taken := t.Next.names.Get(messages.FoldName(record.Name)); taken && !record.Hidden {
		return nil, messages.ErrExists.Errorf("there is already a relation named %q", record.Name)
	}
	entry, err := catalog.NewEntry(t.Next.lastGeneration+nth, record)
	if err != nil {
		return nil, messages.ErrInvalid.Wrap(err)
	}
	return entry, nil
}

// add adds the relation of the next generation.
func (t *transition) add(entry *catalog.Entry) *draft {
	t.Next.lastGeneration = entry.Generation()
	t.Next.names = t.Next.names.Copy()
	t.Next.insert(newRelation(entry, t.Next.files))
	d := t.draft(entry.Generation())
	t.setEntry(d, entry)
	return d
}

// setEntry gives a relation a catalog entry, and stores that.
func (t *transition) setEntry(d *draft, entry *catalog.Entry) {
	d.Entry, d.extents.Entry = entry, entry
	t.put(disk.State, stateKey(entryRecord, entry.Generation()), entry.Encode())
}

// announce commits a row to leat_catalog.
func (t *transition) announce(action catalog.Action, of *draft) {
	stream := t.draft(catalog.StreamGeneration)
	t.commit(stream, new(op.Append), catalog.TrustedBatch(stream.Schema(), of.StreamRows(action)))
}

func (t *transition) derive(o *op.Derive) (Result, error) {
	indexed, err := t.Next.checkDerive(o)
	if err != nil {
		return Result{}, err
	}
	if o.Derivation.Declared != nil && o.Start.Covered != nil {
		if err := t.Next.checkPlace(&o.Derivation, o.Start.Position(0)); err != nil {
			return Result{}, err
		}
	}
	if declared := o.Derivation.Declared; declared != nil && declared.Shared {
		return t.deriveShared(o)
	}
	derivation, nth := o.Derivation, uint64(1)
	var groups *catalog.Entry
	if o.Definition.Kind == messages.View {
		if groups, err = t.newEntry(catalog.GroupsRecord(o.Definition.Name, t.nextMoment()), 1); err != nil {
			return Result{}, err
		}
		derivation.Target, nth = groups.Generation(), 2
	}
	entry, err := t.newEntry(catalog.DerivedRecord(o.Definition, derivation, t.nextMoment()), nth)
	if err != nil {
		return Result{}, err
	}

	if groups != nil {
		t.add(groups)
	}
	d := t.add(entry)
	t.setProgress(d, o.Start)
	if entry.Kind == messages.Index {
		index := catalog.Index{Generation: d.Generation(), Name: d.Name, Columns: indexed, Unique: derivation.Unique}
		t.addIndex(t.draft(derivation.Sources[0]), index)
	}
	t.DerivedChanged = true
	t.announce(catalog.Created, d)
	return Result{Relation: d.Relation}, nil
}

// checkDerive returns why a derived relation cannot be made, but for its name. For an index it returns the columns.
func (s *State) checkDerive(o *op.Derive) ([]catalog.ColumnID, error) {
	name, kind, d := o.Definition.Name, o.Definition.Kind, o.Derivation
	if !wellFormed(o) {
		return nil, errMisfit("the %s %q has the wrong sources, target or progress", kind, name)
	}
	for _, source := range d.Sources {
		if s.Relation(source) == nil {
			return nil, messages.ErrDropped.Errorf("a relation that %q would follow was dropped", name)
		}
		if d.Target != 0 && s.feeds(d.Target, source) {
			return nil, messages.ErrInvalid.Errorf(
				"the transform %q would make a cycle: what it writes would come back to it", name)
		}
	}
	if d.Target != 0 && s.Relation(d.Target) == nil {
		return nil, messages.ErrDropped.Errorf("the target of %q was dropped", name)
	}
	if slices.ContainsFunc(o.Checked, s.hasOutdated) {
		return nil, errOutdated
	}
	if kind == messages.Index {
		return s.Relation(d.Sources[0]).IndexColumns(d.Columns)
	}
	return nil, nil
}

// hasOutdated reports whether a query that was planned on a version of a relation might no longer hold.
func (s *State) hasOutdated(checked op.VersionOf) bool {
	r := s.Relation(checked.Generation)
	if r != nil && r.Kind == messages.PlainView {
		return r.Version().Number != checked.Version
	}
	return r == nil || r.lostColumnSince(checked.Version)
}

func wellFormed(o *op.Derive) bool {
	sources, covered, hasTarget := len(o.Derivation.Sources), len(o.Start.Covered), o.Derivation.Target != 0
	switch o.Definition.Kind {
	case messages.View, messages.PlainView:
		return !hasTarget && covered == 0
	case messages.Transform:
		return sources == 1 && hasTarget && covered == 0
	case messages.Index:
		return sources == 1 && !hasTarget && covered == 0
	case messages.Subscription:
		return sources == 1 && !hasTarget && covered == 1
	}
	return false
}

func (r *Relation) lostColumnSince(version int) bool {
	lacks := func(id catalog.ColumnID) bool { return r.Version().Position(id) < 0 }
	return slices.ContainsFunc(r.AsOf(version).Version().IDs, lacks)
}

func (t *transition) drop(o *op.Drop) (Result, error) {
	r := t.Next.Relation(o.Generation)
	if r == nil || r.Hidden {
		return Result{}, errGone
	}
	if err := cmp.Or(r.Droppable(), t.Next.checkNotParking(r), t.Next.ErrSoleCopy(r)); err != nil {
		return Result{}, err
	}
	for _, dependent := range t.Next.Dependents(o.Generation) {
		if (dependent.Maintained() || dependent.Kind == messages.PlainView) && !o.Cascade {
			return Result{}, messages.ErrInvalid.Errorf(
				"the %s %q depends on %q: drop that first, or add CASCADE", dependent.Kind, dependent.Name, r.Name)
		}
	}
	t.dropWithDependents(o.Generation)
	return Result{}, nil
}

func (t *transition) dropWithDependents(generation uint64) {
	for _, dependent := range t.Next.Dependents(generation) {
		if t.Next.Relation(dependent.Generation()) != nil { // else it went with an earlier one
			t.dropWithDependents(dependent.Generation())
		}
	}
	d := t.draft(generation)
	t.remove(d)
	switch d.Kind {
	case messages.Index:
		t.removeIndex(t.draft(d.Derived.Sources[0]), generation)
	case messages.View:
		t.remove(t.draft(d.Derived.Target))
	}
	t.announce(catalog.Dropped, d)
}

// remove deletes a relation's catalog entry. Its other records are then dead, and may be deleted a few at a time.
func (t *transition) remove(d *draft) {
	t.flush(d)
	t.Next.names = t.Next.names.Copy()
	t.Next.delete(d.Relation)
	t.put(disk.State, stateKey(entryRecord, d.Generation()), nil)

	t.discardRuns(d, d.extents.Tail())
	for key := range d.sideRecords() {
		t.deadRecords = append(t.deadRecords, Record{Bucket: disk.State, Key: key})
	}
	t.unlist(d, d.extents.AllSegments())
	if d.Erased > d.Purged {
		t.noteErased()
	}
	t.Dropped = append(t.Dropped, d.Relation)
	t.DerivedChanged = t.DerivedChanged || d.Derived != nil
}
