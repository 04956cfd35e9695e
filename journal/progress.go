package journal

import (
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// This file applies the operations that move views, transforms and named subscriptions on.

func (t *transition) advance(o *op.Advance) (Result, error) {
	if err := t.checkProgress(o); err != nil {
		return Result{}, err
	}
	batches := make([]*messages.Batch, len(o.Commits))
	for i, commit := range o.Commits {
		r := t.Next.Relation(commit.Generation)
		sameRelation := func(c *op.Append) bool { return c.Generation == commit.Generation }
		again := slices.ContainsFunc(o.Commits[:i], sameRelation)
		if r == nil || again {
			return Result{}, errMisfit("a view's commit has no relation of its own")
		}
		var err error
		if batches[i], err = checkAppend(r, t.nextSeq(r), commit); err != nil {
			return Result{}, err
		}
	}

	for i, commit := range o.Commits {
		t.commit(t.draft(commit.Generation), commit, batches[i])
	}
	d := t.draft(o.Generation)
	t.setProgress(d, o.Progress)
	return Result{Relation: d.Relation}, nil
}

// checkProgress refuses an advance that was worked out from progress that has since moved.
func (t *transition) checkProgress(o *op.Advance) error {
	r := t.Next.Relation(o.Generation)
	switch {
	case r == nil:
		return errMisfit("the view or the transform was dropped")
	case !r.Maintained() || len(o.Progress.Covered) != len(r.Derived.Sources):
		return errMisfit("the progress is not that of the %s %q", r.Kind, r.Name)
	case r.Kind == messages.View && o.Progress.Round != r.progress.Round+1:
		return errMisfit("the view %q has moved on", r.Name)
	}
	return nil
}

func (t *transition) stall(o *op.Stall) (Result, error) {
	if r := t.Next.Relation(o.Generation); r == nil || !r.Maintained() {
		return Result{}, errGone
	}
	d := t.draft(o.Generation)
	progress := d.progress
	if resumed := o.Reason == "" && progress.Stalled != ""; resumed && d.KeepsTrimmed() && progress.Covered != nil {
		// It goes on without the rows that a forced trim has taken from it.
		covered := progress.Covered[0]
		covered.Last = max(covered.Last, t.Next.Relation(d.Derived.Sources[0]).Trimmed.Last)
		progress.Covered = []catalog.Cover{covered}
	}
	progress.Stalled = o.Reason
	t.setProgress(d, progress)
	t.DerivedChanged = true
	return Result{Relation: d.Relation}, nil
}

func (t *transition) acknowledge(o *op.Acknowledge) (Result, error) {
	if r := t.Next.Relation(o.Generation); r == nil || r.Kind != messages.Subscription {
		return Result{}, errGone
	}
	d := t.draft(o.Generation)
	if o.Reset == d.progress.Reset {
		progress := d.progress.Place().Max(o.Place).Progress()
		progress.Reset = o.Reset
		t.setProgress(d, progress)
	}
	return Result{Relation: d.Relation}, nil
}

func (t *transition) setSelection(o *op.SetSelection) (Result, error) {
	r := t.Next.Relation(o.Generation)
	if r == nil || r.Kind != messages.Subscription {
		return Result{}, errGone
	}
	if r.Derived.Selection != nil {
		return Result{Relation: r}, nil
	}
	d := t.draft(o.Generation)
	derivation := *d.Derived
	derivation.Selection = &o.Selection
	t.setEntry(d, d.Changed(func(record *catalog.Record) { record.Derived = &derivation }))
	return Result{Relation: d.Relation}, nil
}

func (t *transition) setProgress(d *draft, progress catalog.Progress) {
	d.progress = progress
	t.put(disk.State, stateKey(progressRecord, d.Generation()), progress.Encode())
}
