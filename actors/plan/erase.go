package plan

import (
	"context"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// Erasure is a request to erase rows. Its fields are those of [messages.Erase].
type Erasure struct {
	Relation      messages.Target
	Condition     Condition
	Cascade, Only bool
}

// Condition says which rows to erase, in any relation that has its columns. None of its errors quotes a value.
type Condition interface {
	// Names reports whether it may depend on a column.
	Names(column string) bool
	// Bind returns its test for a relation of a state, or why it does not fit that. It may block.
	Bind(ctx context.Context, state *journal.State, r *journal.Relation) (Test, error)
}

// Test is a [Condition] for one relation.
type Test struct {
	// Selector passes every row that meets the condition.
	Selector *read.Selector
	// Confirm is nil if the selector passes no others. It is given some rows with all of the relation's own and
	// system columns, and returns the sequence numbers of those that meet the condition.
	Confirm func(context.Context, *messages.Batch) ([]uint64, error)
}

// Copier is an [SQL] that keeps copies of rows.
type Copier interface {
	// DropErased frees those that may have rows which are erased in a state. gone reports whether the files that
	// they may have spilled to have since been removed. Both may block.
	DropErased(*journal.State) (gone func() bool)
}
