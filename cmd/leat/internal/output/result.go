package output

import (
	"bytes"
	"slices"

	"github.com/tidwall/btree"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// result is a live query's rows, folded from its changes. They are sorted by the query's
// order, then by its key, then by when they came.
type result struct {
	schema   *messages.Schema
	order    []messages.Order
	columns  []int // of order
	rows     *btree.BTreeG[placedRow]
	arrivals map[string][]uint64 // of each row's copies
	arrived  uint64
}

type placedRow struct {
	row     *messages.Batch
	arrival uint64
}

func newResult(opening *messages.Commit) *result {
	r := &result{schema: opening.Schema, order: slices.Clone(opening.Order), arrivals: map[string][]uint64{}}
	for _, column := range opening.Key {
		r.order = append(r.order, messages.Order{Column: column})
	}
	for _, by := range r.order {
		isColumn := func(c messages.Column) bool { return c.Name == by.Column }
		r.columns = append(r.columns, slices.IndexFunc(r.schema.Columns(), isColumn))
	}
	r.rows = btree.NewBTreeG(r.before)
	return r
}

func (r *result) before(a, b placedRow) bool {
	for i, column := range r.columns {
		if column < 0 {
			continue
		}
		switch x, y := a.row.Cell(0, column), b.row.Cell(0, column); {
		case (x == nil) != (y == nil):
			return (x == nil) == r.order[i].NullsFirst
		case !bytes.Equal(x, y):
			if sign := r.schema.Column(column).Type.Compare(x, y); sign != 0 {
				return (sign > 0) == r.order[i].Descending
			}
		}
	}
	return a.arrival < b.arrival
}

func (r *result) fold(c *messages.Commit) {
	if c.Marker == messages.Reset {
		r.rows.Clear()
		clear(r.arrivals)
	}
	updates := 0
	for i := range c.Rows.Len() {
		row := rows.Pick(c.Rows, []int{i})
		switch c.Op(i) {
		case messages.Insert:
			r.arrived++
			r.add(row, r.arrived)
		case messages.Update:
			r.add(row, r.remove(c.Old.Slice(updates, updates+1)))
			updates++
		case messages.Delete:
			r.remove(row)
		}
	}
}

func (r *result) add(row *messages.Batch, arrival uint64) {
	key := string(row.Bytes())
	r.arrivals[key] = append(r.arrivals[key], arrival)
	r.rows.Set(placedRow{row, arrival})
}

func (r *result) remove(row *messages.Batch) (arrival uint64) {
	key := string(row.Bytes())
	copies := r.arrivals[key]
	if len(copies) == 0 {
		return 0
	}
	r.arrivals[key] = copies[1:]
	if len(copies) == 1 {
		delete(r.arrivals, key)
	}
	r.rows.Delete(placedRow{row, copies[0]})
	return copies[0]
}

// some returns up to n rows: the first or, if nothing sorts them, the newest.
func (r *result) some(n int) (rows []*messages.Batch, which string) {
	first, which := 0, "first"
	n = min(n, r.rows.Len())
	if len(r.order) == 0 {
		first, which = r.rows.Len()-n, "last"
	}
	for i := range n {
		placed, _ := r.rows.GetAt(first + i)
		rows = append(rows, placed.row)
	}
	return rows, which
}
