package leat

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// MigrateOption is an option of [Migrate] and [MigrateTable].
type MigrateOption func(*messages.MigrateTo)

// Dropping has a migration drop some columns, with their values, if they are still there.
func Dropping(columns ...string) MigrateOption {
	return func(to *messages.MigrateTo) { to.Drop = append(to.Drop, columns...) }
}

// Migrate is [Declare], except that it first changes the stream to fit T, in one step that is safe to repeat. It
// renames the column of a field tagged was=old_name, widens one whose field is wider, and adds those that the
// stream lacks. It drops only those named by [Dropping], so an older program destroys none. It rewrites no rows,
// and writers and subscribers carry on. Old rows have NULL in a new column that has no default, so make its field
// a pointer, or tag it null. Any other change of key, identity or type is refused.
func Migrate[T any](ctx context.Context, db *DB, name string, options ...MigrateOption) (*Stream[T], error) {
	return streamOf(migrate[T](ctx, db, name, false, options))
}

// MigrateTable is [Migrate] for a table.
func MigrateTable[T any](ctx context.Context, db *DB, name string, options ...MigrateOption) (*Table[T], error) {
	return tableOf(migrate[T](ctx, db, name, true, options))
}

func migrate[T any](ctx context.Context, db *DB, name string, table bool, options []MigrateOption) (handle[T], error) {
	definition, err := messages.DefinitionOf[T](name)
	if err != nil {
		return handle[T]{}, err
	}
	// A struct of the wrong kind is left for declare to refuse, and a missing relation for it to create.
	if (definition.Kind == messages.Table) == table {
		change := messages.MigrateTo{Definition: definition, Rename: renamingsOf[T]()}
		for _, option := range options {
			option(&change)
		}
		if _, err := db.Alter(ctx, name, change); err != nil && !errors.Is(err, ErrNotFound) {
			return handle[T]{}, err
		}
	}
	return declare[T](ctx, db, name, table)
}

// renamingsOf returns those that the tags of a struct ask for. The struct has been checked.
func renamingsOf[T any]() (renamings []messages.RenameColumn) {
	fields, _ := codec.RecordOf(reflect.TypeFor[T]())
	for _, f := range fields {
		if f.Was != "" {
			renamings = append(renamings, messages.RenameColumn{Name: f.Was, To: f.Name})
		}
	}
	return renamings
}

// Alter changes a relation, in order with the writes to it, and returns it as it then is.
func (db *DB) Alter(ctx context.Context, name string, change messages.Alteration) (Relation, error) {
	request := &messages.Alter{Relation: messages.Target{Name: name}, Change: change}
	reply, err := blocking.Ask[messages.Described](ctx, db.to, request)
	return reply.Relation, err
}

// Seal moves the recent rows of some relations, or of all, into Parquet now. It also merges
// small files, takes what was dropped or trimmed out of the files, and rebuilds damaged indexes.
// A store does all but the last by itself, in time.
func (db *DB) Seal(ctx context.Context, names ...string) error {
	if len(names) == 0 {
		_, err := blocking.Await[messages.Done](ctx, db.to, &messages.Seal{})
		return err
	}
	for _, name := range names {
		if name == "" { // In a message, an empty name would mean every relation.
			return ErrNotFound.Errorf(`there is no relation named ""`)
		}
		request := &messages.Seal{Relation: messages.Target{Name: name}}
		if _, err := blocking.Await[messages.Done](ctx, db.to, request); err != nil {
			return err
		}
	}
	return nil
}

// Backup copies this moment of the store to a directory, while writers carry on. It returns the time of the last
// commit in the copy. The directory is absent or empty, or has an earlier backup of this store: then only
// what is new is copied, and a crash leaves one backup or the other. Damage in the store is [ErrCorrupt],
// and the error says whether all else was copied.
func (db *DB) Backup(ctx context.Context, dir string) (time.Time, error) {
	if err := bucket.CheckPath(dir); err != nil {
		return time.Time{}, err
	}
	reply, err := blocking.Await[messages.BackedUp](ctx, db.to, &messages.Backup{Dir: dir})
	return reply.Moment, err
}

// Restore makes a store in dir, which is absent or empty, from a backup's directory or an archive's URL. It checks all
// that it copies, and does not change the source. The new store has no archive. Cursors up to its last commit work
// in it, and later ones are [ErrDiverged].
//
// If an archive's files take more than [CopyUpTo] allows, the store reads them from there until it has copied all,
// which it does while it is open. [DB.SyncArchive] waits for that, and a close before then logs a warning.
func Restore(ctx context.Context, source, dir string, options ...RestoreOption) error {
	fill, err := restorer(ctx, source, options)
	if err := cmp.Or(err, checkDirectory(ctx, dir)); err != nil {
		return err
	}
	return disk.Build(ctx, dir, fill)
}

// Repairs lists the damaged and missing files that [Repair] found.
type Repairs struct {
	Mended  []messages.Damage
	Lacking []messages.Damage // the backup has no whole copy of these, so they are as they were
}

// Repair puts back, from a backup, each damaged or missing file of the store in dir, which must not be open. It takes
// only a copy with the checksum that the store records, and can be run again after a crash, or with another
// backup. If any file is lacking, the error is [ErrCorrupt]. backup may be an archive's URL.
func Repair(ctx context.Context, backup, dir string) (Repairs, error) {
	if err := cmp.Or(checkSource(ctx, backup), checkDirectory(ctx, dir)); err != nil {
		return Repairs{}, err
	}
	mended, lacking, err := journal.Repair(ctx, backup, dir)
	return Repairs{Mended: mended, Lacking: lacking}, err
}
