package journal

import (
	"slices"

	"github.com/leatdb/leat/messages"
)

// A query that lasts is bound once, at a moment. From then on its names and stars mean the columns that
// its sources had at that moment, which are followed by their ids.

// BoundColumn is a column as it was at the moment of a binding.
type BoundColumn struct {
	messages.Column
	Current string // its name now, or "" if it has been dropped
}

// Dropped reports whether the column is gone, even if another has its name.
func (c BoundColumn) Dropped() bool { return c.Current == "" }

// VersionAt returns the version that was current at a moment, or the first if the relation is younger.
func (s *shape) VersionAt(moment Moment) *Version {
	for _, v := range slices.Backward(s.versions) {
		if v.Since.Time <= moment {
			return v
		}
	}
	return s.versions[0]
}

// ColumnsAt returns the columns that the relation had at a moment.
func (s *shape) ColumnsAt(moment Moment) []BoundColumn {
	then, now := s.VersionAt(moment), s.Version()
	columns := make([]BoundColumn, len(then.ids))
	for i, id := range then.ids {
		columns[i].Column = then.Schema.Column(i)
		if position := now.position(id); position >= 0 {
			columns[i].Current = now.Schema.Column(position).Name
		}
	}
	return columns
}

// DroppedSince reports whether the relation has lost a column that it had at a moment.
func (s *shape) DroppedSince(moment Moment) bool {
	return slices.ContainsFunc(s.ColumnsAt(moment), BoundColumn.Dropped)
}

// ErrLost returns the error for a query that needs a column which has been dropped.
func (s *shape) ErrLost(column string) error {
	return messages.ErrSchemaChanged.Errorf("the column %q of %q was dropped", column, s.Name)
}

// BindingOf returns the earliest moment at which some relations all had the columns that they have now.
func BindingOf(sources ...*Relation) (moment Moment) {
	for _, source := range sources {
		moment = max(moment, source.Version().Since.Time)
	}
	return moment
}

// Bound returns the moment at which the query of a view or a transform was bound.
func (s *shape) Bound() Moment {
	if s.Derived.Bound != 0 {
		return s.Derived.Bound
	}
	return s.versions[0].Since.Time // format 1 did not record it, so it is the moment of creation
}

// Unchecked reports whether the relation is a view whose rows were worked out under format 1. That bound
// names again after each migration, and broke ties another way, so the view must be built afresh once.
func (r *Relation) Unchecked() bool {
	return r.Kind == messages.View && len(r.Derived.Sources) > 0 && r.Derived.Bound == 0 && !r.progress.Checked
}
