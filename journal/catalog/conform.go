package catalog

import (
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// No migration rewrites a row. So whatever reads a row of an earlier version finds its cells by their columns' ids,
// and has a [Conformer] make them those of the columns that it wants.

// Conformer gives a column's cells from the rows of one version. One goroutine at a time uses it.
type Conformer struct {
	Position int // of the column in those rows, or -1

	fill     []byte
	from, to *messages.Type // nil unless they differ
	buffer   []byte
}

// In returns the conformer for rows of a version, in which the column must be no wider than it is.
func (c *Column) In(v *Version) Conformer {
	position := v.Position(c.ID)
	switch {
	case position < 0:
		return Conformer{Position: position, fill: c.Fill}
	case v.columns[position].Widenings() == c.Widenings():
		return Conformer{Position: position}
	}
	const framedNumber = 17
	from := &v.columns[position].Type
	return Conformer{Position: position, from: from, to: &c.Type, buffer: make([]byte, framedNumber)}
}

// Cell returns a row's cell, given the one at Position or, for a system column, its own.
// The result is valid until the next call.
func (c *Conformer) Cell(stored []byte) []byte {
	switch {
	case c.fill != nil:
		return c.fill
	case c.from == nil:
		return stored
	}
	cell, _ := codec.Recast(c.buffer, c.to, c.from, stored)
	return cell
}

// Conform returns an encoded row of an earlier version with this one's columns.
func (v *Version) Conform(row []byte, from *Version) (conformed []byte) {
	if from == v {
		return row
	}
	cells := from.cells(row)
	for i := range v.columns {
		var stored []byte
		conformer := v.columns[i].In(from)
		if conformer.Position >= 0 {
			stored = cells[conformer.Position]
		}
		conformed = codec.AppendCell(conformed, conformer.Cell(stored))
	}
	return conformed
}

func (v *Version) cells(row []byte) [][]byte {
	cells := make([][]byte, len(v.IDs))
	for i := range cells {
		cells[i], row = codec.NextCell(row)
	}
	return cells
}

// Widenings returns how often the column's type had changed by the version that it is from.
func (c *Column) Widenings() int { return len(c.earlier) }

// Loosened returns the column as a version has it, if that admits more values, and whether it does. It keeps its name.
func (c *Column) Loosened(v *Version) (Column, bool) {
	position := v.Position(c.ID)
	if position < 0 {
		return *c, false
	}
	later := v.columns[position]
	if later.Widenings() <= c.Widenings() && (later.NotNull || !c.NotNull) {
		return *c, false
	}
	later.Name = c.Name
	return later, true
}

// Canonical returns bytes for one of the column's cells that no widening changes: see [codec.Canonical].
func (c *Column) Canonical(cell []byte) []byte { return codec.Canonical(c.earlier, &c.Type, cell) }

// CanonicalRow is [Column.Canonical] for an encoded row.
func (v *Version) CanonicalRow(row []byte) (canonical []byte) {
	if !v.widened {
		return row
	}
	for i, cell := range v.cells(row) {
		canonical = codec.AppendCell(canonical, v.columns[i].Canonical(cell))
	}
	return canonical
}

// typeAfter returns the column's type after so many widenings.
func (c *Column) typeAfter(widenings int) *messages.Type {
	if widenings < c.Widenings() {
		return &c.earlier[widenings]
	}
	return &c.Type
}

// Recast returns cells in the type that the column had after some widenings, given them in the one that it had after
// others. It reports whether that type holds them all.
func (c *Column) Recast(cells [][]byte, from, to int) (recast [][]byte, fit bool) {
	if from == to {
		return cells, true
	}
	for _, cell := range cells {
		if cell, fit = codec.Recast(nil, c.typeAfter(to), c.typeAfter(from), cell); !fit {
			return nil, false
		}
		recast = append(recast, cell)
	}
	return recast, true
}
