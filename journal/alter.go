package journal

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Alteration returns the operation that makes a change, or nil if there is nothing to do. No other
// write to the relation may be on its way, and its state must be pinned.
func (r *Relation) Alteration(change messages.Alteration) (*op.Alter, error) {
	if err := r.checkAlterable(change); err != nil {
		return nil, err
	}
	o := &op.Alter{
		Generation: r.Generation(), Action: catalog.Altered,
		Retired: r.Retired, Retention: r.Retention, Trimmed: r.Trimmed, Owner: r.Owner,
		RetentionBytes: r.RetentionBytes, Recovery: r.Recovery,
	}
	var err error
	switch c := change.(type) {
	case messages.AddColumn:
		o.Columns, err = r.AddColumn(c)
	case messages.DropColumn:
		o.Columns, err = r.DropColumn(c)
	case messages.RenameColumn:
		o.Columns, err = r.RenameColumn(c)
	case messages.WidenColumn:
		o.Columns, err = r.WidenColumn(c)
	case messages.DropNotNull:
		o.Columns, err = r.DropNotNull(c)
	case messages.RenameTo:
		if c.Name != r.Name {
			o.Action, o.Name, err = catalog.Renamed, c.Name, r.Renameable()
		}
	case messages.MigrateTo:
		err = r.migration(c, o)
	case messages.SetDefault:
		o.Columns, err = r.SetDefault(c)
	case messages.AddConstraint:
		o.Constraints, err = r.AddConstraint(c)
	case messages.DropConstraint:
		o.Constraints, err = r.DropConstraint(c)
	case messages.Retire:
		o.Action, o.Retired = catalog.Retired, true
	case messages.Revive:
		o.Action, o.Retired = catalog.Revived, false
	case messages.Retain:
		if c.For < 0 || c.Bytes < 0 {
			return nil, messages.ErrInvalid.Errorf("a retention cannot be negative")
		}
		o.Retention, o.RetentionBytes = c.For, c.Bytes
	case messages.Own:
		if len(c.Owner) > messages.MaxNameBytes || !utf8.ValidString(string(c.Owner)) {
			return nil, messages.ErrInvalid.Errorf("an owner is valid UTF-8 of at most %d bytes", messages.MaxNameBytes)
		}
		o.Owner, o.Recovery.Disowned = c.Owner, c.Owner == "" && r.EventsOf() != ""
		if c.Owner == "" {
			o.Recovery.Incomplete = false
		} else {
			err = r.checkEventsComplete()
		}
	case messages.UseSnapshots:
		if len(c.StateShape) > messages.MaxNameBytes || !utf8.ValidString(c.StateShape) {
			return nil, messages.ErrInvalid.Errorf("a shape is valid UTF-8 of at most %d bytes", messages.MaxNameBytes)
		}
		o.Action, err = "", r.checkEventsComplete()
		o.Recovery.StateVersion, o.Recovery.StateShape = c.StateVersion, c.StateShape
	case messages.Trim:
		if c.Before > r.Head()+1 {
			return nil, r.extents.ErrAhead(c.Before)
		}
		o.Action, o.Forced = "", c.Force
		o.Trimmed, err = r.extents.LastCommit(func(commit timeline.Stamp) bool { return commit.Last < c.Before })
	default:
		err = messages.ErrInvalid.Errorf(
			"the change is a %T, and not one of the alterations of package messages", change)
	}
	unchanged := o.Columns == nil && o.Retired == r.Retired && o.Retention == r.Retention &&
		o.Trimmed == r.Trimmed && o.Owner == r.Owner && o.Constraints == nil && o.Name == "" &&
		o.RetentionBytes == r.RetentionBytes && o.Recovery == r.Recovery
	newlyForced := o.Forced && r.Trimmed.Last > max(r.Forced, r.Reclaimed)
	if err != nil || unchanged && !newlyForced {
		return nil, err
	}
	if err := r.checkNewUnique(o); err != nil {
		return nil, err
	}
	return o, nil
}

// checkEventsComplete keeps entities and persistent actors from starting on a salvaged stream. One that has lost its
// last events could not tell, and would take an earlier state for its latest.
func (r *Relation) checkEventsComplete() error {
	if !r.Recovery.Incomplete {
		return nil
	}
	return messages.ErrCorrupt.Errorf("%q was salvaged: %s", r.Name, r.incompleteEvents())
}

func (r *Relation) incompleteEvents() string {
	return "its entities or actors do not start, since any that lost its last events would go back to an earlier " +
		"state: to accept that, run ALTER STREAM " + messages.QuoteName(r.Name) + " SET OWNER NONE"
}

func (r *Relation) checkAlterable(change messages.Alteration) error {
	switch change.(type) {
	case messages.Trim, messages.Retain:
		if !r.NameOnly() { // a view is read-only, but its old changes may go
			return nil
		}
	case messages.Resume:
		return messages.ErrInvalid.Errorf(
			"%s %q cannot be resumed: only a materialized view or a transform can", r.Kind, r.Name)
	}
	return r.Writable()
}

func (t *transition) alter(o *op.Alter) (Result, error) {
	r := t.Next.Relation(o.Generation)
	if r == nil {
		return Result{}, errGone
	}
	head := t.nextSeq(r) - 1
	if o.Trimmed.Last < r.Trimmed.Last || o.Trimmed.Last > head {
		return Result{}, errMisfit("%q cannot be trimmed up to %d", r.Name, o.Trimmed.Last)
	}
	if (o.Columns != nil || o.Trimmed != r.Trimmed) && t.Next.hasUnawaitedReader(o) || t.Next.isHeldBack(r, o) {
		return Result{}, errOutdated
	}
	if err := cmp.Or(t.Next.checkSubscribers(r, o), t.Next.checkSnapshotsStay(r, o)); err != nil {
		return Result{}, err
	}
	entry := r.Changed(func(record *catalog.Record) {
		record.Retired, record.Retention, record.Trimmed = o.Retired, o.Retention, o.Trimmed
		record.Owner, record.RetentionBytes, record.Recovery = o.Owner, o.RetentionBytes, o.Recovery
		if o.Forced {
			record.Forced = o.Trimmed.Last
		}
	})
	if o.Columns != nil {
		if err := cmp.Or(r.KeepsIndexed(o.Columns), t.Next.checkKeptColumns(r, o.Columns)); err != nil {
			return Result{}, err
		}
		next := catalog.VersionRecord{Since: timeline.Stamp{Last: head, Time: t.nextMoment()}}
		var err error
		if next.Columns, err = r.Filled(o.Columns, next.Since.Time); err != nil {
			return Result{}, messages.ErrInvalid.Wrap(err)
		}
		if entry, err = entry.Migrated(next); err != nil {
			return Result{}, messages.ErrInvalid.Wrap(err)
		}
	}
	if o.Constraints != nil {
		entry = entry.Constrained(o.Constraints)
	}
	if o.Name != "" {
		if err := t.Next.rename(r, o.Name); err != nil {
			return Result{}, err
		}
		entry = entry.Renamed(o.Name, t.nextMoment())
	}
	return t.reshape(entry, o.Action), nil
}

// reshape gives a relation an altered entry.
func (t *transition) reshape(entry *catalog.Entry, action catalog.Action) Result {
	d := t.draft(entry.Generation())
	t.flush(d) // a run has one version
	t.removeIndexFiles(d, entry)
	t.setEntry(d, entry)
	t.markReshaped(d)
	t.pruneCheckpoints(d)
	if action != "" {
		t.announce(action, d)
	}
	return Result{Relation: d.Relation}
}

func (t *transition) widenView(o *op.WidenView) (Result, error) {
	r := t.Next.Relation(o.Generation)
	if r == nil {
		return Result{}, errGone
	}
	if r.Kind != messages.View {
		return Result{}, errMisfit("%q is not a view", r.Name)
	}
	since := timeline.Stamp{Last: t.nextSeq(r) - 1, Time: t.nextMoment()}
	entry, err := r.Migrated(catalog.VersionRecord{Since: since, Columns: o.Columns})
	if err != nil {
		return Result{}, messages.ErrInvalid.Wrap(err)
	}
	return t.reshape(entry, catalog.Altered), nil
}

// hasUnawaitedReader reports whether the alteration's sender did not wait for a transform that reads the relation, or
// for a view that keeps its trimmed rows.
func (s *State) hasUnawaitedReader(o *op.Alter) bool {
	return o.Awaited != 0 && slices.ContainsFunc(s.Dependents(o.Generation), func(r *Relation) bool {
		return r.Maintained() && r.HoldsHistory() && r.Derived.Sources[0] == o.Generation && r.Generation() > o.Awaited
	})
}
