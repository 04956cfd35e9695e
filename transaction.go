package leat

import (
	"context"
	"errors"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/messages"
)

// maxRuns is how often [DB.Transact] runs a function that keeps losing to other writers.
const maxRuns = 1000

// Commit stores writes to any relations, with their conditions, acknowledgements and timers, at one moment or not at
// all. It returns once they are on disk, with the receipt for the relation of the first.
//
// Conditions are on the relations as they were before any of the writes. One write may have a [Producer], which then
// makes the whole commit safe to repeat, and whose relation the receipt is for.
func (db *DB) Commit(ctx context.Context, writes ...Write) (Receipt, error) {
	return blocking.Transact(ctx, db.to, &messages.Transact{Writes: writes})
}

// Transact runs a function in a transaction, and commits that unless the function returns an error. If anything that
// it read has changed meanwhile, the function runs again, up to 1,000 times. So it should have no other effect.
func (db *DB) Transact(ctx context.Context, run func(tx *Tx) error) error {
	for runs := 1; ; runs++ {
		err := db.transactOnce(ctx, run)
		refusal, coded := errors.AsType[*Error](err)
		if !coded || !refusal.Rerun || runs == maxRuns {
			return err
		}
	}
}

func (db *DB) transactOnce(ctx context.Context, run func(tx *Tx) error) error {
	tx, err := db.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := run(tx); err != nil {
		return err
	}
	_, err = tx.Commit(ctx)
	return err
}

// Tx is an open transaction, for one goroutine at a time. It reads one moment of the store and its own writes, and
// holds up no other writer. Transactions are serializable. [Stream.In] and [Table.In] give it typed reads and writes.
//
// A write that is refused does nothing, and the transaction goes on. The receipt of one that is not has
// provisional numbers, and no time or cursor.
type Tx struct {
	reads
	db    *DB // whose requests are all the transaction's
	to    *blocking.Transaction
	later []Write // the acknowledgements, which go with the commit
}

// Begin opens a transaction, which the caller must commit or roll back. It is rolled back when ctx ends.
// [DB.Transact] does all that, and runs it again after a conflict.
func (db *DB) Begin(ctx context.Context) (*Tx, error) {
	to, err := blocking.BeginTransaction(ctx, db.to)
	if err != nil {
		return nil, err
	}
	within := &DB{reads: reads{to: to, snapshot: to.Number}}
	return &Tx{reads: within.reads, db: within, to: to}, nil
}

// Append makes a write, as [DB.Append] does.
func (tx *Tx) Append(ctx context.Context, name string, rows messages.Rows, options ...WriteOption) (Receipt, error) {
	return tx.db.Append(ctx, name, rows, options...)
}

// Write makes some writes in order, and stops at the first that is refused. Acknowledgements are checked at the commit.
func (tx *Tx) Write(ctx context.Context, writes ...Write) error {
	for _, w := range writes {
		rows, isAppend := w.(*messages.Append)
		if !isAppend || rows == nil {
			tx.later = append(tx.later, w)
			continue
		}
		if _, err := blocking.Append(ctx, tx.to, rows); err != nil {
			return err
		}
	}
	return nil
}

// Exec runs SQL statements in order, and stops at the first that fails. They may read and write, but not define.
func (tx *Tx) Exec(ctx context.Context, sql string, params ...any) (Receipt, error) {
	return execScript(ctx, tx, sql, params)
}

// Commit ends the transaction, and returns once its writes are on disk, with the receipt that [DB.Commit] would. If
// anything that it read has changed, nothing is stored, and the error is [ErrConflict] with Rerun set.
func (tx *Tx) Commit(ctx context.Context) (Receipt, error) {
	defer tx.Rollback()
	return blocking.Transact(ctx, tx.to, &messages.Transact{Writes: tx.later})
}

// Rollback ends the transaction and stores nothing, unless it has ended.
func (tx *Tx) Rollback() { tx.to.Close() }

// In returns the stream as a transaction reads and writes it.
func (s *Stream[T]) In(tx *Tx) *Stream[T] { return &Stream[T]{s.in(tx)} }

// In returns the table as a transaction reads and writes it.
func (t *Table[T]) In(tx *Tx) *Table[T] { return &Table[T]{t.in(tx)} }

func (s handle[T]) in(tx *Tx) handle[T] {
	s.db = tx.db
	return s
}
