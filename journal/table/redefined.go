package table

import (
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
)

// This file serves a view whose query is replaced.

// conformView has a view's rows and a change to them have the same columns, since a row is found by all its values.
// Whichever has the earlier ones takes the other's. It returns the change.
func (r *Rows) conformView(v *catalog.Version, row, old []byte) (_ *catalog.Version, _, _ []byte) {
	_, first, exists := r.tree.Min()
	if !exists || first.version == v || slices.Equal(first.version.IDs, v.IDs) {
		return v, row, old
	}
	later := first.version
	if later.Number < v.Number {
		r.refileView(v)
		return v, row, old
	}
	if old != nil {
		old = later.Conform(old, v)
	}
	return later, later.Conform(row, v), old
}

func (r *Rows) refileView(v *catalog.Version) {
	before := r.tree
	r.tree, r.bytes = newRows().tree, 0
	before.Scan(func(_ string, row Row) bool {
		row.data, row.version = row.As(v), v
		r.put(viewKey(v, row.data, row.Seq), row)
		return true
	})
}

// NewViewRows returns an editor of no rows, in which to work out those of a view that is not in the store.
func NewViewRows(e *catalog.Entry) *Editor { return NewEditor(e, newRows()) }

// Result returns a view's rows as they are so far, in pages.
func (e *Editor) Result() (pages []*messages.Batch) {
	const pageBytes = 1 << 20
	var data []byte
	e.rows.tree.Scan(func(_ string, row Row) bool {
		data = append(data, row.data...)
		if len(data) >= pageBytes {
			pages, data = append(pages, catalog.TrustedBatch(e.version.Schema, data)), nil
		}
		return true
	})
	return append(pages, catalog.TrustedBatch(e.version.Schema, data))
}
