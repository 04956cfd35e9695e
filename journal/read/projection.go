package read

import (
	"math"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
)

var unlimited = messages.Limits{Row: math.MaxInt32, Commit: math.MaxInt32}

// Projection gives rows of any version as some of a relation's current columns. A row
// has NULL for a column that its version lacks.
type Projection struct {
	schema  *messages.Schema
	columns []catalog.ColumnID
}

// Project returns the projection to some columns, which may be system columns, or if
// there are none to the relation's own.
func Project(e *catalog.Entry, names []string) (*Projection, error) {
	ids, columns := make([]catalog.ColumnID, len(names)), make([]messages.Column, len(names))
	for i, name := range names {
		c, err := e.Column(name)
		if err != nil {
			return nil, err
		}
		ids[i], columns[i] = c.ID, c.Column
	}
	if len(names) == 0 || slices.Equal(ids, e.Version().IDs) {
		return projectionTo(e.Version()), nil
	}
	schema, err := messages.NewSchema(columns...)
	return &Projection{schema: schema, columns: ids}, err
}

func projectionTo(v *catalog.Version) *Projection {
	return &Projection{schema: v.Schema, columns: v.IDs}
}

// Schema returns the columns that the projection gives.
func (p *Projection) Schema() *messages.Schema { return p.schema }

// HasSystemColumn reports whether it gives one.
func (p *Projection) HasSystemColumn() bool { return slices.Min(p.columns) < 0 }

// Keeps reports whether it gives the rows of a version as they are.
func (p *Projection) Keeps(v *catalog.Version) bool { return p.schema == v.Schema }

// Apply returns a run's rows with the projection's columns.
func (p *Projection) Apply(run *extent.Run) (*messages.Batch, error) {
	if p.Keeps(run.Version) {
		return run.Rows, nil
	}
	b := messages.NewBuilder(p.schema, unlimited)
	err := p.appendTo(b, run)
	return b.Batch(), err
}

// Step gives a subscription's step, whose rows are of a version, the projection's columns.
func (p *Projection) Step(v *catalog.Version, step *messages.Commit) (err error) {
	if step.Rows == nil {
		return nil
	}
	if step.Old != nil {
		if step.Old, err = p.Apply(extent.RunOf(v, step, step.Old)); err != nil {
			return err
		}
	}
	step.Schema = p.schema
	step.Rows, err = p.Apply(extent.RunOf(v, step, step.Rows))
	return err
}

func (p *Projection) appendTo(b *messages.Builder, run *extent.Run) error {
	if slices.Contains(p.columns, catalog.IDColumn) {
		run = run.Identified()
	}
	positions := make([]int, len(p.columns))
	for i, id := range p.columns {
		positions[i] = run.Version.Position(id)
	}
	stored, cells := make([][]byte, run.Rows.Schema().Len()), make([][]byte, len(p.columns))
	scratch := make([][8]byte, len(p.columns))
	b.Grow(run.Rows.Len(), len(run.Rows.Bytes()))
	for row := range run.Rows.Len() {
		run.Rows.Cells(row, stored)
		for i, position := range positions {
			if position >= 0 {
				cells[i] = stored[position]
			} else {
				cells[i] = run.Cell(row, p.columns[i], position, &scratch[i])
			}
		}
		if err := b.AppendCells(cells...); err != nil {
			return err
		}
	}
	return nil
}

// CheckMigration returns schema_changed if going from one version to a later one drops a column
// that a projection or a selector uses. Either may be nil.
func CheckMigration(p *Projection, s *Selector, from, to *catalog.Version) error {
	var used []catalog.ColumnID
	if p != nil {
		used = slices.Clone(p.columns)
	}
	if s != nil {
		for _, f := range s.filters {
			used = append(used, f.column.ID)
		}
	}
	for _, id := range used {
		if at := from.Position(id); at >= 0 && to.Position(id) < 0 {
			return messages.ErrSchemaChanged.Errorf("the column %q was dropped", from.Schema.Column(at).Name)
		}
	}
	return nil
}

// Conform returns rows that were encoded for one version as a later one holds them. It refuses to lose a value.
func Conform(rows *messages.Batch, from, to *catalog.Version) (*messages.Batch, error) {
	for position, id := range from.IDs {
		if to.Position(id) >= 0 {
			continue
		}
		for row := range rows.Len() {
			if rows.Cell(row, position) != nil {
				return nil, messages.ErrSchemaChanged.Errorf(
					"the column %q was dropped while a write to it was on its way: nothing was written",
					from.Schema.Column(position).Name)
			}
		}
	}
	return projectionTo(to).Apply(&extent.Run{Version: from, Rows: rows})
}
