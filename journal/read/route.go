package read

import (
	"bytes"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
)

// Route is what a router looks subscribers up by: the routing key, or the one column with this id.
type Route catalog.ColumnID

const byRoutingKey Route = 0

// Route returns a route, and the values of it that a matching row must have. With no
// values, every row has to be tried. A row with one of them is for [Selector.Among] to judge.
func (s *Selector) Route() (Route, []string) {
	if s.keys != nil {
		return byRoutingKey, s.keys
	}
	for _, f := range s.filters {
		if !f.fixes() || len(f.cells) == 0 {
			continue
		}
		values := make([]string, len(f.cells))
		for i, cell := range f.cells {
			values[i] = string(f.column.Canonical(cell))
		}
		return Route(f.column.ID), slices.Compact(values)
	}
	return byRoutingKey, nil
}

// Each calls visit with each row's value of the route, unless that is NULL, and then with
// an update's old value, if that is another. The value is valid only during the call.
func (route Route) Each(run *extent.Run, visit func(row int, value []byte)) {
	if route == byRoutingKey {
		run.Version.EachKey(run.Rows, visit)
		return
	}
	id := catalog.ColumnID(route)
	if id == catalog.IDColumn {
		run = run.Identified()
	}
	olds, updates := run.Olds()
	position := run.Version.Position(id)
	var column catalog.Column
	if position >= 0 {
		column = run.Version.Column(position)
	}
	var scratch, oldScratch [8]byte
	for row, update := 0, 0; row < run.Rows.Len(); row++ {
		value := column.Canonical(run.Cell(row, id, position, &scratch))
		if value != nil {
			visit(row, value)
		}
		if update < len(updates) && updates[update] == row {
			old := column.Canonical(olds.Cell(update, id, position, &oldScratch))
			if old != nil && (value == nil || !bytes.Equal(old, value)) {
				visit(row, old)
			}
			update++
		}
	}
}
