package plan

import (
	"context"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// SQL runs statements for a store's reader actors.
type SQL interface {
	// Run may block, and is called from many readers at once. It stops when ctx ends,
	// which it does only after the result's rows are closed or on cancellation.
	Run(ctx context.Context, statement Statement) (Result, error)
	// Close is called once, after every result is closed.
	Close() error
}

// Measured is an [SQL] that knows how much memory it holds.
type Measured interface {
	// MemoryBytes may block. It is 0 if that cannot be found out.
	MemoryBytes(context.Context) int64
}

// ErrNoSQL is what a store that has no [SQL] says to a statement.
var ErrNoSQL = messages.ErrUnsupported.Errorf("this store runs without SQL")

// Statement is one SQL statement and what it runs against.
type Statement struct {
	Text   string
	Params []any
	// State is the moment to read. It stays pinned until the result's rows are closed.
	State *journal.State
	// Within is set if the statement is a part of an open transaction.
	Within Transaction
	// Bound is for a [Planner]: the moment whose columns the statement's names and stars mean, or 0 for State's.
	Bound timeline.Moment
	// Recompute asks a [Planner] for the plan that runs the whole query each time, whatever its shape.
	Recompute bool
	// Ordered asks a [Planner] for a first result in the order of the whole ORDER BY. A view has no use for that.
	Ordered bool
	// Write carries out a request and waits for its reply, with [messages.Failed] as an
	// error. It is nil in a snapshot, where statements that write are refused.
	Write func(context.Context, messages.Request) (messages.Reply, error)
	// Defaults gives their defaults to the absent columns of rows that go in a revision, which the store takes as
	// they are. It is nil where Write is.
	Defaults func(*messages.Batch) (*messages.Batch, error)
	// Revise commits an UPDATE or a DELETE of a table in State, and is nil where Write is. If
	// one of the rows has changed since, it returns [table.ErrStale] and a newer state,
	// pinned like State, on which to try again.
	Revise func(context.Context, *journal.Relation, table.Revision) (messages.Receipt, *journal.State, error)
	// Create makes a relation and its first commit at one moment, unless the name is taken. It is nil where Write is.
	Create func(context.Context, *messages.Ingest) (messages.Reply, error)
	// Erase carries out an erasure, and is nil where Write is. From then on State is not pinned.
	Erase func(context.Context, Erasure) (messages.Receipt, error)
	// Written returns a state that has what the statement has written. It is pinned in place of State. In a
	// transaction it is State itself, and the rows are the transaction's own. It is nil where Write is.
	Written func() *journal.State
}

// Transaction is one that is open, as its reads see it.
type Transaction interface {
	// Read notes that the rows which a selector matches are being read. It returns what the transaction has
	// written to their relation, which the reader must lay over that. A nil selector matches no row.
	Read(*journal.Relation, *read.Selector) (*read.Own, error)
	// ReadRow is Read for the row that a key has in a table, given the table's stored rows. It returns that row.
	ReadRow(r *journal.Relation, stored *table.Rows, key string) (_ table.Row, exists bool, err error)
}

// Result is what a statement gives.
type Result struct {
	Rows    Source // nil for a statement that gives no rows
	Receipt messages.Receipt
}

// Source is rows that a reader actor pages through. Its methods are called from one
// goroutine at a time, though not always the same one.
type Source interface {
	Schema() *messages.Schema
	// Next returns some more rows, possibly none, or nil after the last.
	Next() (*messages.Batch, error)
	Close()
}
