package catalog

import (
	"cmp"
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/schema"
)

// MigrateTo returns the current columns as a definition renames, widens and adds to them and sets their defaults, less
// those that it names to drop. It returns nil if there is nothing to change.
func (e *Entry) MigrateTo(to messages.MigrateTo) ([]Column, error) {
	to.Definition.Name = e.Name
	d, err := to.Definition.Checked()
	if err != nil {
		return nil, err
	}
	wanted, err := messages.NewSchema(d.Columns...)
	if err != nil {
		return nil, err
	}
	renamed, err := e.afterRenaming(to, wanted)
	if err != nil {
		return nil, err
	}
	if err := schema.SameKeys(d, renamed.Definition()); err != nil {
		return nil, err
	}
	columns, err := renamed.keptColumns(wanted, to.Drop)
	if err != nil {
		return nil, err
	}
	changed := renamed != e || len(columns) < e.Schema().Len()
	for _, c := range d.Columns {
		switch i := indexOf(columns, c.Name); {
		case i < 0:
			c.NotNull = c.NotNull && c.Default != ""
			columns, err = e.withColumn(columns, c)
		case !columns[i].Type.Equal(c.Type):
			columns[i].Default = cmp.Or(c.Default, columns[i].Default)
			err = renamed.widen(&columns[i], c.Type)
		case c.Default != "" && c.Default != columns[i].Default:
			columns[i].Default = c.Default
		default:
			continue
		}
		if err != nil {
			return nil, err
		}
		changed = true
	}
	if !changed {
		return nil, nil
	}
	return e.checked(columns)
}

// afterRenaming returns the entry as it would be after those of a migration's renamings that have yet to be made.
func (e *Entry) afterRenaming(to messages.MigrateTo, wanted *messages.Schema) (*Entry, error) {
	if len(to.Rename) > wanted.Len() {
		return nil, messages.ErrInvalid.Errorf("the migration renames more columns than it has")
	}
	columns, left := e.currentColumns(), slices.Clone(to.Rename)
	made := func(r messages.RenameColumn) bool {
		i := indexOf(columns, r.Name)
		possible := i >= 0 && indexOf(columns, r.To) < 0
		if possible {
			columns[i].Name = r.To
		}
		return possible
	}
	for before := -1; len(left) != before; { // one may free the name that another takes
		before = len(left)
		left = slices.DeleteFunc(left, made)
	}
	for _, r := range left {
		old := indexOf(columns, r.Name)
		dropped := slices.ContainsFunc(to.Drop, func(name string) bool { return codec.SameName(name, r.Name) })
		accounted := dropped || wanted.Index(r.Name) >= 0 && !swaps(r, left)
		if old >= 0 && !accounted && !e.wasCalled(r.To, r.Name) {
			return nil, messages.ErrExists.Errorf("%q has both %q and %q, so one cannot be renamed to the other: "+
				"drop or rename one of them first", e.Name, r.Name, r.To)
		}
	}
	if len(left) == len(to.Rename) {
		return e, nil
	}
	if err := e.Renameable(); err != nil {
		return nil, err
	}
	return e.Migrated(VersionRecord{Columns: columns})
}

// swaps reports whether a renaming is one of some that pass their names round in a circle.
func swaps(r messages.RenameColumn, all []messages.RenameColumn) bool {
	name := r.To
	for range all {
		i := slices.IndexFunc(all, func(next messages.RenameColumn) bool { return codec.SameName(next.Name, name) })
		if i < 0 {
			return false
		}
		if name = all[i].To; codec.SameName(name, r.Name) {
			return true
		}
	}
	return false
}

// wasCalled reports whether a current column has ever had a name.
func (e *Entry) wasCalled(column, name string) bool {
	c, err := e.Column(column)
	return err == nil && slices.ContainsFunc(e.versions, func(v *Version) bool {
		i := v.Schema.Index(name)
		return i >= 0 && v.IDs[i] == c.ID
	})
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
		if c.NotNull && c.Default == "" && wanted.Index(c.Name) < 0 {
			return nil, messages.ErrInvalid.Errorf("%q has the NOT NULL column %q, which the migration lacks: "+
				"keep its field, or name it as one to drop, which loses its values", e.Name, c.Name)
		}
		kept = append(kept, c)
	}
	return kept, nil
}
