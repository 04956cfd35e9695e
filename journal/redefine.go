package journal

import (
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// This file applies the operation that gives a view or a transform another query.

// Successor is what a view or a transform would be with another query, before any commit to it.
type Successor struct {
	Own    *Relation
	Groups *Relation // of a materialized view
	// Anew is set for a view that needs a new generation. Both relations are then blank.
	Anew bool
}

// Successor returns what would come of replacing a relation's query, or why that cannot be done.
func (s *State) Successor(r *Relation, as *op.Derive) (Successor, error) {
	return s.successor(r, as, timeline.Stamp{Last: r.Head(), Time: s.moment + 1})
}

func (s *State) successor(r *Relation, as *op.Derive, since timeline.Stamp) (next Successor, err error) {
	if r.Kind != as.Definition.Kind || !r.Maintained() && r.Kind != messages.PlainView {
		return next, errMisfit("the %s %q cannot be replaced by a %s", r.Kind, r.Name, as.Definition.Kind)
	}
	if _, err := s.checkDerive(as); err != nil {
		return next, err
	}
	if err := s.checkReplaceable(r, as); err != nil {
		return next, err
	}
	if r.Kind == messages.View {
		next.Groups = s.Relation(r.Derived.Target)
	}
	if r.LostKey(as.Definition.Columns) != "" {
		return s.blankView(as.Definition, next.Groups)
	}
	entry, err := r.Redefined(as.Definition, as.Derivation, since)
	if err != nil {
		return next, messages.ErrInvalid.Wrap(err)
	}
	own := *r
	own.Entry, own.extents.Entry = entry, entry
	next.Own = &own
	if entry.Version() == r.Version() {
		return next, nil
	}
	return next, s.checkSubscribers(r, &op.Alter{Columns: entry.History[len(entry.History)-1].Columns})
}

func (s *State) blankView(d messages.Definition, groups *Relation) (next Successor, err error) {
	next.Anew = true
	if next.Own, err = s.Blank(d); err != nil {
		return next, messages.ErrInvalid.Wrap(err)
	}
	next.Groups, err = s.Blank(groups.Definition())
	return next, err
}

// checkReplaceable refuses a query that would read its own result, or that what follows the relation could not go on
// with.
func (s *State) checkReplaceable(r *Relation, as *op.Derive) error {
	sources := as.Derivation.Sources
	if r.Kind == messages.Transform {
		return s.checkGoesOn(r, as.Derivation)
	}
	if err := s.ErrOutlived(r); err != nil {
		return err
	}
	isFed := func(source uint64) bool { return s.feeds(r.Generation(), source) }
	if slices.ContainsFunc(s.Beneath(sources...), isFed) {
		return messages.ErrInvalid.Errorf("the %s %q would make a cycle: it would read itself", r.Kind, r.Name)
	}
	lostKey := r.LostKey(as.Definition.Columns)
	for _, dependent := range s.Dependents(r.Generation()) {
		var why string
		switch {
		case lostKey != "":
			why = "the new query drops or retypes the key's column " + messages.QuoteName(lostKey)
		case r.Kind == messages.View:
			continue
		case dependent.Maintained():
			why = "it has stored what the old query gave"
		default:
			lost := lostColumn(r, as.Definition)
			if lost == "" {
				continue
			}
			why = "the new query lacks the column " + messages.QuoteName(lost)
		}
		return messages.ErrInvalid.Errorf("the %s %q depends on %q, and %s: drop or replace that first",
			dependent.Kind, dependent.Name, r.Name, why)
	}
	return nil
}

// lostColumn returns the name of a column that a relation has and a definition lacks, or "".
func lostColumn(r *Relation, d messages.Definition) string {
	for _, c := range r.Schema().Columns() {
		same := func(other messages.Column) bool { return messages.FoldName(other.Name) == messages.FoldName(c.Name) }
		if !slices.ContainsFunc(d.Columns, same) {
			return c.Name
		}
	}
	return ""
}

// checkGoesOn refuses a transform's next query unless its position means the same to that.
func (s *State) checkGoesOn(r *Relation, next catalog.Derivation) error {
	if slices.Equal(next.Sources, r.Derived.Sources) && next.Target == r.Derived.Target {
		return nil
	}
	return s.ErrOtherEnds(r)
}

// ErrOtherEnds returns the refusal to replace a transform by one with another source or target.
func (s *State) ErrOtherEnds(transform *Relation) error {
	source, target := s.Relation(transform.Derived.Sources[0]), s.Relation(transform.Derived.Target)
	return messages.ErrInvalid.Errorf("the transform %q goes from %q into %q, and so must one that goes on from it: "+
		"for another source or target, drop it and create it again", transform.Name, source.Name, target.Name)
}

func (t *transition) redefine(o *op.Redefine) (Result, error) {
	r := t.Next.Relation(o.Generation)
	if r == nil {
		return Result{}, errOutdated
	}
	next, err := t.Next.successor(r, &op.Derive{
		Definition: o.Definition, Derivation: o.Derivation, Checked: o.Checked,
	}, timeline.Stamp{Last: t.nextSeq(r) - 1, Time: t.nextMoment()})
	if err != nil {
		return Result{}, err
	}
	progress := r.progress
	progress.Stalled = ""
	var rows, groups *messages.Batch
	if r.Kind == messages.View {
		progress = o.Progress
		if progress.Round != r.progress.Round+1 || len(progress.Covered) != len(o.Derivation.Sources) {
			return Result{}, errOutdated
		}
		if rows, err = t.checkOptional(next.Own, o.Rows); err != nil {
			return Result{}, err
		}
		if groups, err = t.checkOptional(next.Groups, o.Groups); err != nil {
			return Result{}, err
		}
	}

	own, err := t.install(r, next, o)
	if err != nil {
		return Result{}, err
	}
	if r.Kind == messages.View && o.Rows != nil {
		t.commit(own, o.Rows, rows)
	}
	if r.Kind == messages.View && o.Groups != nil {
		t.commit(t.draft(own.Derived.Target), o.Groups, groups)
	}
	t.setProgress(own, progress)
	t.DerivedChanged = true
	if !next.Anew {
		t.announce(catalog.Altered, own)
	}
	return Result{Relation: own.Relation}, nil
}

// checkOptional is [checkAppend] for a commit that may be nil.
func (t *transition) checkOptional(r *Relation, o *op.Append) (*messages.Batch, error) {
	if o == nil {
		return nil, nil
	}
	return checkAppend(r, t.nextSeq(r), o)
}

// install puts a successor in a relation's place.
func (t *transition) install(r *Relation, next Successor, o *op.Redefine) (*draft, error) {
	if !next.Anew {
		t.reshape(next.Own.Entry, "")
		return t.draft(r.Generation()), nil
	}
	t.dropWithDependents(r.Generation())
	made, err := t.derive(&op.Derive{Definition: o.Definition, Derivation: o.Derivation})
	if err != nil { // it has passed the same checks in successor
		return nil, err
	}
	d := t.draft(made.Relation.Generation())
	t.setEntry(d, d.Changed(func(record *catalog.Record) {
		record.Retention, record.RetentionBytes = r.Retention, r.RetentionBytes
	}))
	return d, nil
}
