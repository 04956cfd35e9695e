package journal

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// This file says who needs a relation's history, as far as that is known without reading rows.

const snapshotsSuffix = "_snapshots"

// Holders returns the subscriptions, transforms and views that have yet to handle some of a relation's changes, and
// that a trim must wait for. The one furthest behind is first. One that has lost changes already holds nothing.
func (s *State) Holders(source *Relation) []*Relation {
	holders := slices.DeleteFunc(s.Dependents(source.Generation()), func(r *Relation) bool {
		if !r.HoldsHistory() || r.Derived.Sources[0] != source.Generation() {
			return true
		}
		from := r.HoldOn(source).From
		return from < source.First() || from > source.Head()
	})
	slices.SortStableFunc(holders, func(a, b *Relation) int {
		return cmp.Compare(a.HoldOn(source).From, b.HoldOn(source).From)
	})
	return holders
}

// HoldOn returns what a derived relation needs of its one source.
func (r *Relation) HoldOn(source *Relation) messages.Hold {
	return messages.Hold{Kind: r.Kind, Name: r.Name, From: r.positionIn(0, source) + 1}
}

// Recovers returns the kind of holder that recovers from a stream's events, if any, and its table of snapshots, which
// may be nil. A stream with no owner, as all are in format 1, counts only while it has that table.
func (s *State) Recovers(stream *Relation) (kind messages.RelationKind, snapshots *Relation) {
	if kind = stream.EventsOf(); kind == "" {
		return "", nil
	}
	snapshots, _ = s.Lookup(messages.Target{Name: stream.Name + snapshotsSuffix})
	switch {
	case snapshots != nil && snapshots.Kind == messages.Table:
		return kind, snapshots
	case stream.Owner != "":
		return kind, nil
	}
	return "", nil
}

// SnapshottedIn returns the stream whose entities or persistent actors keep their snapshots in a table, or nil.
func (s *State) SnapshottedIn(table *Relation) *Relation {
	name, isNamedSo := strings.CutSuffix(messages.FoldName(table.Name), snapshotsSuffix)
	if !isNamedSo {
		return nil
	}
	s = cmp.Or(s.whole, s) // the stream need not be in a token's scope
	stream, _ := s.Lookup(messages.Target{Name: name})
	if stream == nil {
		return nil
	}
	if _, snapshots := s.Recovers(stream); snapshots == nil {
		return nil
	}
	return stream
}

// ErrSoleCopy refuses the removal of a table's rows if they are snapshots that stand for trimmed events.
func (s *State) ErrSoleCopy(table *Relation) error {
	stream := s.SnapshottedIn(table)
	if stream == nil || stream.Trimmed.Last == 0 || stream.Recovery.Disowned {
		return nil
	}
	return messages.ErrInvalid.Errorf("%q has all that is left of the events that were trimmed from %q: "+
		"to give that up, first drop the stream, or run ALTER STREAM %s SET OWNER NONE",
		table.Name, stream.Name, messages.QuoteName(stream.Name))
}

// checkSnapshotsStay refuses an alteration that would leave trimmed events with no snapshots to stand for them.
func (s *State) checkSnapshotsStay(r *Relation, o *op.Alter) error {
	if kind, table := s.Recovers(r); kind != "" && table == nil && o.Trimmed != r.Trimmed {
		// Its sender relied on the table, which has been dropped since.
		return messages.ErrConflict.Errorf("%q cannot be trimmed, as its table of snapshots is gone", r.Name)
	}
	dropsColumn := o.Columns != nil && slices.ContainsFunc(r.Version().IDs, func(id catalog.ColumnID) bool {
		return !slices.ContainsFunc(o.Columns, func(c catalog.Column) bool { return c.ID == id })
	})
	if dropsColumn || o.Name != "" {
		return s.ErrSoleCopy(r)
	}
	return nil
}

func (s *State) describeHolds(r *Relation) (holds []messages.Hold) {
	if kind, _ := s.Recovers(r); kind != "" && r.First() <= r.Head() {
		holds = append(holds, messages.Hold{Kind: kind})
	}
	for _, holder := range s.Holders(r) {
		holds = append(holds, holder.HoldOn(r))
	}
	return holds
}

// isHeldBack reports whether a trim would take what is held. Its sender saw no such hold, so that has come since.
func (s *State) isHeldBack(r *Relation, o *op.Alter) bool {
	if o.Forced || o.Trimmed == r.Trimmed {
		return false
	}
	holders := s.Holders(r)
	return len(holders) > 0 && holders[0].HoldOn(r).From <= o.Trimmed.Last
}

// checkPlace refuses to put a declared subscription before a trim that has overtaken the request.
func (s *State) checkPlace(d *catalog.Derivation, after uint64) error {
	if source := s.Relation(d.Sources[0]); d.Declared != nil && source != nil && after < source.Trimmed.Last {
		return source.ErrTrimmed()
	}
	return nil
}

// Outlives reports whether a view has the effect of rows that have since been trimmed from its source. Building it
// afresh would then lose that.
func (r *Relation) Outlives(source *Relation) bool {
	return r.KeepsTrimmed() && r.progress.Covered != nil && r.progress.Covered[0].First < source.First()
}

// ErrOutlived refuses to replace the query of a view that has outlived some of its source's rows.
func (s *State) ErrOutlived(view *Relation) error {
	if !view.KeepsTrimmed() {
		return nil
	}
	source := s.Relation(view.Derived.Sources[0])
	if !view.Outlives(source) {
		return nil
	}
	return messages.ErrInvalid.Errorf("the %s %q includes rows that were trimmed from %q, which another query "+
		"would lack: make a view with another name, or copy its rows to a table and drop it",
		view.Kind, view.Name, source.Name)
}

// checkKeptColumns refuses to drop or retype a column that a view reads which cannot be built afresh.
func (s *State) checkKeptColumns(r *Relation, next []catalog.Column) error {
	for _, view := range s.Dependents(r.Generation()) {
		for _, id := range view.Derived.Kept {
			at := r.Version().Position(id)
			if at < 0 { // a system column
				continue
			}
			column := r.Schema().Column(at)
			same := func(c catalog.Column) bool { return c.ID == id && c.Type.Equal(column.Type) }
			if !slices.ContainsFunc(next, same) {
				return messages.ErrInvalid.Errorf("the %s %q has keep_trimmed and reads the column %q, so that "+
					"cannot be dropped or widened: first copy the view's rows to a table, and drop it",
					view.Kind, view.Name, column.Name)
			}
		}
	}
	return nil
}
