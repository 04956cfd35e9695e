package journal

import (
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/schema"
)

// withColumns returns the entry that the relation would have with other columns or, for nil, the one that it has.
func (r *Relation) withColumns(columns []catalog.Column) (*catalog.Entry, error) {
	if columns == nil {
		return r.Entry, nil
	}
	return r.Migrated(catalog.VersionRecord{Columns: columns})
}

// migration sets what an alteration does to make a migration.
func (r *Relation) migration(to messages.MigrateTo, o *op.Alter) (err error) {
	if o.Columns, err = r.MigrateTo(to); err != nil {
		return err
	}
	migrated, err := r.withColumns(o.Columns)
	if err == nil {
		o.Constraints, err = migrated.ConstraintsFor(to)
	}
	return err
}

// checkNewUnique refuses an alteration if the relation's rows break a unique constraint that it adds.
func (r *Relation) checkNewUnique(o *op.Alter) error {
	if o.Constraints == nil {
		return nil
	}
	altered, err := r.withColumns(o.Columns)
	if err != nil {
		return err
	}
	altered = altered.Constrained(o.Constraints)
	for _, x := range altered.UniqueIndexes() {
		if r.HasIndex(x.Generation) {
			continue
		}
		if err := read.CheckUnique(r, altered, x); err != nil {
			return err
		}
	}
	return nil
}

// CheckUniqueIndex returns why the relation cannot have a unique index. No write to it may be on its way, and its
// state must be pinned.
func (r *Relation) CheckUniqueIndex(name string, columns []string) error {
	if r.Kind == messages.AttributeTable {
		return schema.ErrUniqueAttributes
	}
	ids, err := r.IndexColumns(columns)
	if err != nil {
		return err
	}
	return read.CheckUnique(r, r.Entry, &catalog.Index{Name: name, Columns: ids, Unique: true})
}

// removeIndexFiles takes the files of the indexes that an entry lacks from a relation that is about to be given it.
func (t *transition) removeIndexFiles(d *draft, entry *catalog.Entry) {
	for _, x := range slices.Clone(d.Indexes) {
		if !entry.HasIndex(x.Generation) {
			t.removeIndex(d, x.Generation)
		}
	}
}
