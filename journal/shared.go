package journal

import (
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// This file applies the operations of declared and shared subscriptions.

// subscription returns the transition's own copy of one, or nil if it is gone.
func (t *transition) subscription(generation uint64, mustBeShared bool) *draft {
	r := t.Next.Relation(generation)
	if r == nil || r.Kind != messages.Subscription || mustBeShared && !r.IsShared() {
		return nil
	}
	return t.draft(generation)
}

// editLanes returns a subscription's progress, to be changed in place.
func (d *draft) editLanes() *catalog.Progress {
	if !d.ownsLanes {
		d.progress.Covered = slices.Clone(d.progress.Covered)
		d.progress.Shared.Lanes = slices.Clone(d.progress.Shared.Lanes)
		d.ownsLanes = true
	}
	return &d.progress
}

func (t *transition) flushLanes(d *draft) {
	if d.ownsLanes && t.Next.Relation(d.Generation()) != nil {
		t.setProgress(d, d.progress)
	}
}

func (t *transition) dispatch(o *op.Dispatch) (Result, error) {
	d := t.subscription(o.Generation, true)
	if d == nil {
		return Result{}, errGone
	}
	progress := d.editLanes()
	progress.Covered[0].Last = max(progress.Covered[0].Last, o.Read)
	shared := &progress.Shared
	shared.Retried = max(shared.Retried, o.Retried)
	shared.Open = uint64(max(int64(shared.Open)+o.Opened, 0))
	for _, key := range o.Remove {
		if i, found := shared.Find(key); found {
			shared.Lanes = slices.Delete(shared.Lanes, i, i+1)
		}
	}
	for _, lane := range o.Set {
		if i, found := shared.Find(lane.Key); found {
			shared.Lanes[i] = lane
		} else {
			shared.Lanes = slices.Insert(shared.Lanes, i, lane)
		}
	}
	if len(shared.Lanes) == 0 { // changes that were erased while they waited are still counted
		shared.Open = 0
	}
	return Result{Relation: d.Relation}, nil
}

func (t *transition) declare(o *op.Declare) (Result, error) {
	d := t.subscription(o.Generation, false)
	if d == nil || d.IsShared() != o.Options.Shared {
		return Result{}, errGone
	}
	derivation := *d.Derived
	derivation.Declared = new(o.Options)
	t.setEntry(d, d.Changed(func(record *catalog.Record) { record.Derived = &derivation }))
	return Result{Relation: d.Relation}, nil
}

func (t *transition) reset(o *op.Reset) (Result, error) {
	d := t.subscription(o.Generation, false)
	if d == nil {
		return Result{}, errGone
	}
	if err := t.Next.checkPlace(d.Derived, o.After); err != nil {
		return Result{}, err
	}
	t.announce(catalog.Altered, d)
	progress := catalog.Progress{Covered: []catalog.Cover{{Last: o.After}}, Reset: t.Next.moment}
	before := d.progress.Shared
	progress.Shared = catalog.Shared{Retried: before.Retried, RetryThrough: before.RetryThrough}
	for _, lane := range before.Lanes {
		if lane.Parked != 0 { // its retry was asked for, wherever the subscription goes on from
			lane.Next, lane.Attempts = o.After+1, 0
			progress.Shared.Lanes = append(progress.Shared.Lanes, lane)
			progress.Shared.Open++
		}
	}
	t.setProgress(d, progress)
	return Result{Relation: d.Relation}, nil
}

func (t *transition) retryParked(o *op.RetryParked) (Result, error) {
	d := t.subscription(o.Generation, true)
	if d == nil {
		return Result{}, errGone
	}
	d.editLanes().Shared.RetryThrough = t.nextSeq(t.Next.Relation(d.Derived.Parked)) - 1
	return Result{Relation: d.Relation}, nil
}

// parkedStream returns the entry of a new shared subscription's parked stream. One that an earlier subscription of
// the name has left is used again.
func (t *transition) parkedStream(o *op.Derive) (_ *catalog.Entry, isNew bool, err error) {
	definition := catalog.ParkedDefinition(o.Definition.Name)
	generation, taken := t.Next.names.Get(messages.FoldName(definition.Name))
	if !taken {
		entry, err := t.newEntry(catalog.NewRecord(definition, t.nextMoment()), 1)
		return entry, true, err
	}
	existing := t.Next.Relation(generation)
	if !existing.TakesParked() || generation == o.Derivation.Sources[0] {
		return nil, false, messages.ErrExists.Errorf(
			"the subscription %q would park its changes in %q, but a %s has that name: choose another",
			o.Definition.Name, existing.Name, existing.Kind)
	}
	return existing.Entry, false, nil
}

// deriveShared makes a shared subscription, with its parked stream.
func (t *transition) deriveShared(o *op.Derive) (Result, error) {
	parked, isNew, err := t.parkedStream(o)
	if err != nil {
		return Result{}, err
	}
	derivation, nth := o.Derivation, uint64(1)
	derivation.Parked = parked.Generation()
	if isNew {
		nth++
	}
	entry, err := t.newEntry(catalog.DerivedRecord(o.Definition, derivation, t.nextMoment()), nth)
	if err != nil {
		return Result{}, err
	}

	if isNew {
		t.announce(catalog.Created, t.add(parked))
	}
	d := t.add(entry)
	progress, inherited := o.Start, t.nextSeq(t.Next.Relation(derivation.Parked))-1
	progress.Shared = catalog.Shared{Retried: inherited, RetryThrough: inherited}
	t.setProgress(d, progress)
	t.DerivedChanged = true
	t.announce(catalog.Created, d)
	return Result{Relation: d.Relation}, nil
}

// checkNotParking refuses a change that a shared subscription's parked stream cannot take.
func (s *State) checkNotParking(r *Relation) error {
	for _, generation := range s.derived {
		if own := s.Relation(generation); own.Derived.Parked == r.Generation() {
			return messages.ErrInvalid.Errorf(
				"the subscription %q parks its changes in %q: drop the subscription first", own.Name, r.Name)
		}
	}
	return nil
}

// checkSubscribers refuses an alteration that would leave a declared subscription unable to go on.
func (s *State) checkSubscribers(r *Relation, o *op.Alter) error {
	if o.Columns == nil && !o.Retired && o.Owner == "" && o.Name == "" {
		return nil
	}
	for _, own := range s.Dependents(r.Generation()) {
		if o.Columns == nil || own.Derived.Declared == nil || own.Derived.Selection == nil {
			continue
		}
		for _, f := range own.Derived.Selection.Filters {
			at := r.Version().Position(f.Column)
			if at >= 0 && !slices.ContainsFunc(o.Columns, func(c catalog.Column) bool { return c.ID == f.Column }) {
				return messages.ErrInvalid.Errorf("the subscription %q selects by the column %q: drop it first",
					own.Name, r.Schema().Column(at).Name)
			}
		}
	}
	return s.checkNotParking(r)
}

// describeShared adds what is stored of a shared subscription to its description.
func (s *State) describeShared(r *Relation, d *messages.Derived) {
	source, parked := s.Relation(r.Derived.Sources[0]), s.Relation(r.Derived.Parked)
	if source == nil || parked == nil {
		return
	}
	shared, gone := r.progress.Shared, parked.First()-1
	unread := source.countAfter(r.progress.Covered[0].Last)
	retried, retryThrough := max(shared.Retried, gone), max(shared.RetryThrough, gone)
	d.Into = parked.Name
	d.Work = &messages.WorkStatus{
		Pending: shared.Open + unread + parked.countAfter(retried) - parked.countAfter(retryThrough),
		Parked:  parked.countAfter(retryThrough),
	}
}

// countAfter returns how many changes follow a sequence number, without those that are erased.
func (r *Relation) countAfter(seq uint64) uint64 {
	if seq >= r.Head() {
		return 0
	}
	return r.Head() - seq - uint64(r.extents.Holes().In(timeline.Span{From: seq + 1, Through: r.Head()}))
}
