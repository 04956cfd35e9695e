// Package plan is what a store needs of SQL: running a statement, and the plans of the queries that it follows.
// Package readers implements it, and so does the simulator.
//
// A [Driver] runs a plan, for a live query, a view or a transform alike.
//
// It is part of the engine, and is not offered to users.
package plan

import (
	"context"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Planner makes the plans of live queries. A store's [SQL] may be one.
type Planner interface {
	// Plan binds a STREAM SELECT or a STREAM HISTORICAL SELECT to the statement's state. It
	// may block. The state is pinned only until the plan's first result has been read.
	Plan(ctx context.Context, statement Statement) (Plan, error)
}

// Binder checks the queries of plain views. A [Planner] may be one.
type Binder interface {
	// Bind returns a query's Schema, and as Sources the relations that it names. It may block.
	Bind(ctx context.Context, statement Statement) (Shape, error)
}

// Plan keeps one query's result. One goroutine at a time calls it, and it may block.
//
// It gives changes as a [messages.Commit] with only Rows, Ops, Old, First and Seqs set,
// or with no rows if there are none. The store adds times, cursors and markers.
type Plan interface {
	Shape() Shape
	// Next gives more of the result in the state that it was planned on, as inserts, and
	// reports whether any may be left. A query that resumes, or is historical, skips it.
	Next(ctx context.Context) (inserts messages.Commit, more bool, err error)
	// Apply gives the effect of the next commit of its feed, or of one part of that. It
	// must not change the commit, which is shared.
	Apply(ctx context.Context, source *messages.Commit) (messages.Commit, error)
	// Refresh is for a plan with no feed. It gives the changes that lead to the result in
	// a later state, which is pinned for the call, and has the same generations and columns.
	Refresh(ctx context.Context, state *journal.State) (messages.Commit, error)
	Close()
}

// GroupKey tells apart the groups of a [Stateful] plan.
type GroupKey string

// Stateful is a plan that keeps a state for each group, which a materialized view stores so as
// to go on from it after a restart.
type Stateful interface {
	Plan
	// Restore takes the place of Next, with the state of every group.
	Restore(states ...[]byte) error
	// Touched returns the groups that the last Apply, or else the first result, may have changed.
	Touched() []GroupKey
	// State returns nil for a group that is gone.
	State(GroupKey) []byte
}

// Shape is what a store needs to know of a plan.
type Shape struct {
	Schema *messages.Schema
	Key    []string
	Order  []messages.Order

	PartialOrder bool // see [messages.Commit]

	Sources []uint64 // the generations that it reads, in a fixed order
	Views   []uint64 // the plain views through which it reads them
	Feed    *Feed    // if it follows its one source a commit at a time
	// Fingerprint is the same for the same query and parameters, in any process.
	Fingerprint uint64
	// Unstorable, if set, says why columns of Schema would not mean what the query's own do.
	Unstorable error
	// Written, if set, returns some of the result's columns as a transform writes them to its target.
	Written func(*messages.Batch) messages.Rows
}

// Feed is the changes that a plan needs of its source's rows: those of a plain SELECT,
// so that an attribute table's observations come as inserts and updates of its current rows.
type Feed struct {
	// Columns are those of the rows, and of the old rows. There is at least one. System
	// columns are for a stream or a history only.
	Columns []string
	// Selection lets the router leave out changes that cannot matter: an update that takes
	// a row into or out of it comes as an insert or a delete. For an attribute table's
	// current rows it may name only the entity and the axis.
	Selection messages.Selection

	// Bound, if set, is the moment whose names those two use, in place of the statement's.
	Bound timeline.Moment

	// History asks for the source's writes as they were made, from the oldest held, in place of a first result.
	History bool
	// Resumes is set if the plan keeps nothing, and so can go on from any cursor.
	Resumes bool
}
