package catalog

import (
	"cmp"
	"slices"

	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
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
	}
	columns, err := e.withColumn(e.currentColumns(), add.Column)
	if err != nil {
		return nil, err
	}
	return e.checked(columns)
}

// DropColumn returns the current columns less one.
func (e *Entry) DropColumn(drop messages.DropColumn) ([]Column, error) {
	if drop.IfExists && e.Schema().Index(drop.Name) < 0 {
		return nil, nil
	}
	i, err := e.findColumn(drop.Name)
	if err != nil {
		return nil, err
	}
	if err := e.checkOutsideKeys(drop.Name); err != nil {
		return nil, err
	}
	if e.Schema().Len() == 1 {
		return nil, messages.ErrInvalid.Errorf("%q is the only column of %q", drop.Name, e.Name)
	}
	return e.checked(slices.Delete(e.currentColumns(), i, i+1))
}

// RenameColumn returns the current columns with another name for one.
func (e *Entry) RenameColumn(rename messages.RenameColumn) ([]Column, error) {
	i, err := e.findColumn(rename.Name)
	if err != nil || e.Schema().Column(i).Name == rename.To {
		return nil, err
	}
	if holder := e.Schema().Index(rename.To); holder >= 0 && holder != i {
		return nil, messages.ErrExists.Errorf("%q already has a column %q", e.Name, rename.To)
	}
	if err := e.Renameable(); err != nil {
		return nil, err
	}
	columns := e.currentColumns()
	columns[i].Name = rename.To
	return e.checked(columns)
}

// WidenColumn returns the current columns with a wider type for one.
func (e *Entry) WidenColumn(widen messages.WidenColumn) ([]Column, error) {
	i, err := e.findColumn(widen.Name)
	if err != nil || e.Schema().Column(i).Type.Equal(widen.Type) {
		return nil, err
	}
	columns := e.currentColumns()
	if err := e.widen(&columns[i], widen.Type); err != nil {
		return nil, err
	}
	return e.checked(columns)
}

func (e *Entry) widen(c *Column, to messages.Type) error {
	if err := cmp.Or(codec.Validate(to), e.checkOutsideKeys(c.Name)); err != nil {
		return err
	}
	if err := codec.CheckWidening(to, c.Type); err != nil {
		return messages.ErrInvalid.Errorf("column %q of %q is %s and cannot become %s, as no row is rewritten (%s): "+
			"add a column with another name", c.Name, e.Name, c.Type, to, messages.ErrInvalid.Wrap(err).Message)
	}
	c.Fill, _ = codec.Recast(nil, &to, &c.Type, c.Fill)
	c.Type = to
	return nil
}

// DropNotNull returns the current columns with one made nullable.
func (e *Entry) DropNotNull(drop messages.DropNotNull) ([]Column, error) {
	i, err := e.findColumn(drop.Column)
	if err != nil || !e.Schema().Column(i).NotNull {
		return nil, err
	}
	if err := e.checkOutsideKeys(drop.Column); err != nil {
		return nil, err
	}
	columns := e.currentColumns()
	columns[i].NotNull = false
	return e.checked(columns)
}

func (e *Entry) findColumn(name string) (position int, err error) {
	if position = e.Schema().Index(name); position < 0 {
		return 0, messages.ErrInvalid.Errorf("%s %q has no column %.300q", e.Kind, e.Name, name)
	}
	return position, nil
}

func (e *Entry) checkOutsideKeys(column string) error {
	const fixed = "the column %q is part of the %s of %q, which is fixed for its life"
	isIt := func(name string) bool { return codec.SameName(name, column) }
	switch {
	case slices.ContainsFunc(e.Identity, isIt):
		return messages.ErrInvalid.Errorf(fixed, column, "identity", e.Name)
	case slices.ContainsFunc(slices.Concat(e.Key, e.RowKey()), isIt):
		return messages.ErrInvalid.Errorf(fixed, column, "key", e.Name)
	}
	return nil
}

func (e *Entry) currentColumns() []Column { return slices.Clone(e.History[len(e.History)-1].Columns) }

// withColumn appends a column, with an id that no version has used.
func (e *Entry) withColumn(columns []Column, added messages.Column) ([]Column, error) {
	highest := ColumnID(0)
	for _, v := range append(slices.Clip(e.History), VersionRecord{Columns: columns}) {
		for _, c := range v.Columns {
			highest = max(highest, c.ID)
		}
	}
	if err := codec.Validate(added.Type); err != nil {
		return nil, fault.Locate(err, 0, added.Name)
	}
	switch value, err := schema.DefaultOf(added); {
	case err != nil:
		return nil, err
	case value.IsUUID():
		return nil, messages.ErrUnsupported.Errorf("the new column %q cannot have a UUID as its default, as old rows "+
			"would each need their own: add it without one, and then SET DEFAULT", added.Name)
	case added.NotNull && !value.Generated() && value.Cell == nil:
		return nil, messages.ErrInvalid.Errorf(
			"the new column %q cannot be NOT NULL without a DEFAULT: old rows have no value for it", added.Name)
	}
	return append(columns, Column{ID: highest + 1, Column: added}), nil
}

// Filled returns the columns of the next version, in which each that is new has its default as of a moment for a fill.
func (e *Entry) Filled(columns []Column, at timeline.Moment) ([]Column, error) {
	columns = slices.Clone(columns)
	for i, c := range columns {
		if c.Default == "" || e.Version().Position(c.ID) >= 0 {
			continue
		}
		value, err := schema.DefaultOf(c.Column)
		if err != nil {
			return nil, err
		}
		if columns[i].Fill, err = value.Value(c.Type, at.Time(), [16]byte{}); err != nil {
			return nil, err
		}
	}
	return columns, nil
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
	next, err := e.Migrated(VersionRecord{Columns: columns})
	if err != nil {
		return nil, err
	}
	d, err := next.Definition().Checked()
	if err != nil {
		return nil, err
	}
	for i := range columns {
		columns[i].Column = d.Columns[i]
	}
	return columns, nil
}
