package catalog

import (
	"cmp"
	"slices"

	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// A query that lasts is bound once, at a moment. From then on its names and stars mean the columns that
// its sources had at that moment, which are followed by their ids.

// BoundColumn is a column with the name that it had at the moment of a binding, and the type that it has now.
type BoundColumn struct {
	messages.Column
	Current string // its name now, or "" if it has been dropped
}

// Dropped reports whether the column is gone, even if another has its name.
func (c BoundColumn) Dropped() bool { return c.Current == "" }

// VersionAt returns the version that was current at a moment, or the first if the relation is younger.
func (e *Entry) VersionAt(moment timeline.Moment) *Version {
	for _, v := range slices.Backward(e.versions) {
		if v.Since.Time <= moment {
			return v
		}
	}
	return e.versions[0]
}

// ColumnsAt returns the columns that the relation had at a moment.
func (e *Entry) ColumnsAt(moment timeline.Moment) []BoundColumn {
	then, now := e.VersionAt(moment), e.Version()
	columns := make([]BoundColumn, len(then.IDs))
	for i, id := range then.IDs {
		loosened, _ := then.columns[i].Loosened(now)
		columns[i].Column = loosened.Column
		if position := now.Position(id); position >= 0 {
			columns[i].Current = now.Schema.Column(position).Name
		}
	}
	return columns
}

// DroppedSince reports whether the relation has lost a column that it had at a moment.
func (e *Entry) DroppedSince(moment timeline.Moment) bool {
	return slices.ContainsFunc(e.ColumnsAt(moment), BoundColumn.Dropped)
}

// LoosenedSince reports whether a column that the relation had at a moment admits more values now.
func (e *Entry) LoosenedSince(moment timeline.Moment) bool {
	return slices.ContainsFunc(e.VersionAt(moment).columns, func(c Column) bool {
		_, loosened := c.Loosened(e.Version())
		return loosened
	})
}

// ErrLost returns the error for a query that needs a column which has been dropped.
func (e *Entry) ErrLost(column string) error {
	return messages.ErrSchemaChanged.Errorf("the column %q of %q was dropped", column, e.Name)
}

// Bound returns the moment at which the query of a view or a transform was bound.
func (e *Entry) Bound() timeline.Moment {
	if e.Derived.Bound != 0 {
		return e.Derived.Bound
	}
	return e.Created() // format 1 did not record it, so it is the moment of creation
}

// TargetBound returns the moment whose columns of its target a transform's names mean.
func (e *Entry) TargetBound() timeline.Moment { return cmp.Or(e.Derived.TargetBound, e.Created()) }
