package catalog

import (
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/schema"
)

// This file works out the columns of a relation's next version. Each method returns nil if there is nothing to change.

// AddColumn returns the current columns with one more.
func (e *Entry) AddColumn(add messages.AddColumn) ([]Column, error) {
	exists := e.Schema().Index(add.Column.Name) >= 0
	switch {
	case exists && add.IfAbsent:
		return nil, nil
	case exists:
		return nil, messages.ErrExists.Errorf("%q already has a column %q", e.Name, add.Column.Name)
	case add.Column.NotNull:
		return nil, messages.ErrInvalid.Errorf(
			"the new column %q cannot be NOT NULL: old rows have no value for it", add.Column.Name)
	}
	return e.checked(e.withColumn(e.currentColumns(), add.Column))
}

// DropColumn returns the current columns less one.
func (e *Entry) DropColumn(drop messages.DropColumn) ([]Column, error) {
	i := e.Schema().Index(drop.Name)
	if i < 0 && drop.IfExists {
		return nil, nil
	}
	if i < 0 {
		return nil, messages.ErrInvalid.Errorf("%s %q has no column %.300q", e.Kind, e.Name, drop.Name)
	}
	const fixed = "the column %q is part of the %s of %q, which is fixed for its life"
	switch name := e.Schema().Column(i).Name; {
	case slices.Contains(e.Identity, name):
		return nil, messages.ErrInvalid.Errorf(fixed, drop.Name, "identity", e.Name)
	case slices.Contains(e.Key, name), slices.Contains(e.RowKey(), name):
		return nil, messages.ErrInvalid.Errorf(fixed, drop.Name, "key", e.Name)
	case e.Schema().Len() == 1:
		return nil, messages.ErrInvalid.Errorf("%q is the only column of %q", drop.Name, e.Name)
	}
	return e.checked(slices.Delete(e.currentColumns(), i, i+1))
}

// MigrateTo returns the current columns, with those that a definition adds and less those that it names to drop.
func (e *Entry) MigrateTo(to messages.MigrateTo) ([]Column, error) {
	to.Definition.Name = e.Name
	d, err := to.Definition.Checked()
	if err != nil {
		return nil, err
	}
	if err := schema.SameKeys(d, e.Definition()); err != nil {
		return nil, err
	}
	wanted, err := messages.NewSchema(d.Columns...)
	if err != nil {
		return nil, err
	}
	columns, err := e.keptColumns(wanted, to.Drop)
	if err != nil {
		return nil, err
	}
	changed := len(columns) < e.Schema().Len()
	for _, c := range d.Columns {
		i := e.Schema().Index(c.Name)
		if i < 0 {
			columns, changed = e.withColumn(columns, c), true
		} else if have := e.Schema().Column(i).Type; !have.Equal(c.Type) {
			return nil, messages.ErrInvalid.Errorf(
				"column %q of %q is %s and cannot become %s, as no row is rewritten: add a column with another name",
				c.Name, e.Name, have, c.Type)
		}
	}
	if !changed {
		return nil, nil
	}
	return e.checked(columns)
}

// keptColumns returns the current columns that a migration does not drop.
func (e *Entry) keptColumns(wanted *messages.Schema, drop []string) ([]Column, error) {
	dropped := map[string]bool{}
	for _, name := range drop {
		if wanted.Index(name) >= 0 {
			return nil, messages.ErrInvalid.Errorf("the migration both has and drops the column %q", name)
		}
		dropped[messages.FoldName(name)] = true
	}
	var kept []Column
	for _, c := range e.currentColumns() {
		if dropped[messages.FoldName(c.Name)] {
			continue
		}
		if c.NotNull && wanted.Index(c.Name) < 0 {
			return nil, messages.ErrInvalid.Errorf("%q has the NOT NULL column %q, which the migration lacks: "+
				"keep its field, or name it as one to drop, which loses its values", e.Name, c.Name)
		}
		kept = append(kept, c)
	}
	return kept, nil
}

func (e *Entry) currentColumns() []Column { return slices.Clone(e.History[len(e.History)-1].Columns) }

// withColumn appends a nullable column, with an id that no version has used.
func (e *Entry) withColumn(columns []Column, added messages.Column) []Column {
	highest := ColumnID(0)
	for _, v := range append(slices.Clip(e.History), VersionRecord{Columns: columns}) {
		for _, c := range v.Columns {
			highest = max(highest, c.ID)
		}
	}
	added.NotNull = false
	return append(columns, Column{ID: highest + 1, Column: added})
}

// KeepsIndexed refuses columns that lack one which an index has.
func (e *Entry) KeepsIndexed(columns []Column) error {
	for _, index := range e.Indexes {
		for _, id := range index.Columns {
			position := e.Version().Position(id)
			if position >= 0 && !slices.ContainsFunc(columns, func(c Column) bool { return c.ID == id }) {
				return messages.ErrInvalid.Errorf("the %s %q has the column %q: drop the %[1]s first",
					index.Noun(), index.Name, e.Schema().Column(position).Name)
			}
		}
	}
	return nil
}

// checked refuses what a new relation would be refused, and spells the columns as a new one would have them.
func (e *Entry) checked(columns []Column) ([]Column, error) {
	if err := e.KeepsIndexed(columns); err != nil {
		return nil, err
	}
	d := e.Definition()
	d.Columns = nil
	for _, c := range columns {
		d.Columns = append(d.Columns, c.Column)
	}
	d, err := d.Checked()
	if err != nil {
		return nil, err
	}
	for i := range columns {
		columns[i].Column = d.Columns[i]
	}
	return columns, nil
}
