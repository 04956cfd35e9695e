package read

import (
	"math"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

var unlimited = messages.Limits{Row: math.MaxInt32, Commit: math.MaxInt32}

// Projection gives rows of any version as some of a relation's columns. It is immutable.
type Projection struct {
	schema  *messages.Schema
	columns []catalog.Column
}

// Project returns the projection to some columns, which may be system columns, or if
// there are none to the relation's own.
func Project(e *catalog.Entry, names []string) (*Projection, error) {
	columns := make([]catalog.Column, len(names))
	for i, name := range names {
		var err error
		if columns[i], err = e.Column(name); err != nil {
			return nil, err
		}
	}
	hasID := func(c catalog.Column, id catalog.ColumnID) bool { return c.ID == id }
	if len(names) == 0 || slices.EqualFunc(columns, e.Version().IDs, hasID) {
		return projectionTo(e.Version()), nil
	}
	return newProjection(columns)
}

func newProjection(columns []catalog.Column) (*Projection, error) {
	plain := make([]messages.Column, len(columns))
	for i, c := range columns {
		plain[i] = c.Column
	}
	schema, err := messages.NewSchema(plain...)
	return &Projection{schema: schema, columns: columns}, err
}

func projectionTo(v *catalog.Version) *Projection {
	return &Projection{schema: v.Schema, columns: v.Columns()}
}

// For returns the projection that can give the rows of a later version: it has the same names, with any wider types
// and dropped NOT NULLs of that version. If there are none, or p is nil, it is p.
func (p *Projection) For(v *catalog.Version) *Projection {
	if p == nil || !p.outgrownBy(v) {
		return p
	}
	columns := make([]catalog.Column, len(p.columns))
	for i := range columns {
		columns[i], _ = p.columns[i].Loosened(v)
	}
	loosened, _ := newProjection(columns) // each was in a schema before
	return loosened
}

func (p *Projection) outgrownBy(v *catalog.Version) bool {
	for i := range p.columns {
		if _, loosened := p.columns[i].Loosened(v); loosened {
			return true
		}
	}
	return false
}

// Schema returns the columns that the projection gives.
func (p *Projection) Schema() *messages.Schema { return p.schema }

// HasSystemColumn reports whether it gives one.
func (p *Projection) HasSystemColumn() bool {
	return slices.ContainsFunc(p.columns, func(c catalog.Column) bool { return c.ID < 0 })
}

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
	conformers := make([]catalog.Conformer, len(p.columns))
	for i := range p.columns {
		c := &p.columns[i]
		if c.ID == catalog.IDColumn {
			run = run.Identified()
		}
		conformers[i] = c.In(run.Version)
		if at := conformers[i].Position; at >= 0 && run.Version.Columns()[at].Widenings() > c.Widenings() {
			return messages.ErrSchemaChanged.Errorf("the column %q was widened", c.Name)
		}
	}
	stored, cells := make([][]byte, run.Rows.Schema().Len()), make([][]byte, len(p.columns))
	scratch := make([][8]byte, len(p.columns))
	b.Grow(run.Rows.Len(), len(run.Rows.Bytes()))
	for row := range run.Rows.Len() {
		run.Rows.Cells(row, stored)
		for i := range conformers {
			if c := &conformers[i]; c.Position >= 0 {
				cells[i] = c.Cell(stored[c.Position])
			} else {
				cells[i] = c.Cell(run.Cell(row, p.columns[i].ID, c.Position, &scratch[i]))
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
		for _, c := range p.columns {
			used = append(used, c.ID)
		}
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
func Conform(given *messages.Batch, from, to *catalog.Version) (*messages.Batch, error) {
	for position, id := range from.IDs {
		if to.Position(id) >= 0 {
			continue
		}
		for row := range given.Len() {
			if given.Cell(row, position) != nil && !rows.IsAbsent(given, row, position) {
				return nil, messages.ErrSchemaChanged.Errorf(
					"the column %q was dropped while a write to it was on its way: nothing was written",
					from.Schema.Column(position).Name)
			}
		}
	}
	return projectionTo(to).Apply(&extent.Run{Version: from, Rows: given})
}
