package leat

import (
	"context"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/messages"
)

// Table is one generation of a table, with its rows as values of T. Each write is one
// commit, whose rows take effect in order.
type Table[T any] struct{ handle[T] }

// DeclareTable is [Declare] for a table: T's primary key is its fields tagged primary.
func DeclareTable[T any](ctx context.Context, db *DB, name string) (*Table[T], error) {
	return tableOf(declare[T](ctx, db, name, true))
}

// UseTable is [Use] for a table or a materialized view. The columns that T lacks keep their values.
func UseTable[T any](ctx context.Context, db *DB, name string) (*Table[T], error) {
	return tableOf(use[T](ctx, db, name, true))
}

func tableOf[T any](h handle[T], err error) (*Table[T], error) {
	if err != nil {
		return nil, err
	}
	return &Table[T]{h}, nil
}

func (t *Table[T]) write(
	ctx context.Context, action messages.Action, rows messages.Rows, options []WriteOption,
) (Receipt, error) {
	return blocking.Append(ctx, t.db.to, t.writing(action, rows, options))
}

// Insert adds rows. A primary key that exists is [ErrConflict], unless the write is to [SkipExisting].
func (t *Table[T]) Insert(ctx context.Context, rows []T, options ...WriteOption) (Receipt, error) {
	return t.write(ctx, messages.InsertRows, messages.Structs(rows), options)
}

// Upsert adds rows, or replaces those that have their primary keys.
func (t *Table[T]) Upsert(ctx context.Context, rows []T, options ...WriteOption) (Receipt, error) {
	return t.write(ctx, messages.UpsertRows, messages.Structs(rows), options)
}

// Update replaces rows. A primary key that does not exist is [ErrNotFound]. To be sure that
// a row has not changed since it was read, guard its key with [IfKeySeq].
func (t *Table[T]) Update(ctx context.Context, rows []T, options ...WriteOption) (Receipt, error) {
	return t.write(ctx, messages.UpdateRows, messages.Structs(rows), options)
}

// Delete removes the rows with some primary keys, of which a composite one is a
// [messages.Key]. The receipt counts those that did not exist as skipped.
func (t *Table[T]) Delete(ctx context.Context, keys []any, options ...WriteOption) (Receipt, error) {
	rows, err := t.keyRows(keys)
	if err != nil {
		return Receipt{}, err
	}
	return t.write(ctx, messages.DeleteRows, rows, options)
}

func (t *Table[T]) keyRows(keys []any) (_ messages.Rows, err error) {
	rows := make([]Row, len(keys))
	for i, key := range keys {
		if rows[i], err = t.match(keyOf(key)); err != nil {
			return nil, err
		}
	}
	return messages.Structs(rows), nil
}

// Get returns the row with a primary key, which has a value for each of its columns, and
// reports whether there is one.
func (t *Table[T]) Get(ctx context.Context, key ...any) (row T, found bool, err error) {
	match, err := t.match(keyOf(key...))
	if err != nil {
		return row, false, err
	}
	rows, err := t.get(ctx, match)
	if len(rows) == 0 {
		return row, false, err
	}
	return rows[0], true, nil
}
