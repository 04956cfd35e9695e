package read

import (
	"slices"

	"github.com/leatdb/leat/journal/catalog"
)

// This file keeps those who read history from the dropped columns whose values the files may have lost.

// CheckCleared returns schema_changed if a projection or a selector uses a column that rows of a version
// have lost. Either may be nil.
func CheckCleared(e *catalog.Entry, p *Projection, s *Selector, v *catalog.Version) error {
	if v.Number >= e.Cleared {
		return nil
	}
	return CheckMigration(p, s, v, e.Versions()[e.Cleared])
}

// Remaining returns the projection to the columns that rows of a version still have, or nil if they have all.
func Remaining(e *catalog.Entry, v *catalog.Version) *Projection {
	if !e.HoldsDropped(v.Number, 0, e.Cleared) {
		return nil
	}
	isCleared := func(c catalog.Column) bool { return e.Versions()[e.Cleared].Position(c.ID) < 0 }
	columns := slices.DeleteFunc(slices.Clone(v.Columns()), isCleared)
	if len(columns) == 0 { // a row must have one, and these rows read a later column as they do in a scan
		columns = e.Versions()[e.Cleared].Columns()
	}
	remaining, _ := newProjection(columns) // each was in a schema before
	return remaining
}
