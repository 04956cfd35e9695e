//go:build cgo

package planner

import (
	"context"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/rewrite"
)

// Engine is how a plan reaches DuckDB for as long as it runs.
type Engine interface {
	// Connect returns a connection for queries that read no relation. The caller releases it.
	Connect() (*duck.Conn, error)
	// SessionAt returns a session that reads the relations as they are in a state.
	SessionAt(*journal.State) (Session, error)
}

// Session is a connection to DuckDB that can read the relations of one state.
type Session interface {
	rewrite.DuckDB
	// Query and Explain are those of [duck.Conn].
	Query(ctx context.Context, text string, params []any) (*duck.Rows, error)
	Explain(ctx context.Context, text string, params []any) (string, error)

	// Resolve is the [rewrite.Resolver] that gives a relation's rows.
	Resolve(context.Context, rewrite.Reference) (rewrite.Source, error)
	// TermValues returns a term's operands as values of a column's type. It returns nil
	// unless comparing those in Go is sure to agree with DuckDB.
	TermValues(ctx context.Context, column messages.Type, term rewrite.Term) []any

	// Start runs a query, and takes over the session: closing the rows closes it, and so does an error.
	Start(ctx context.Context, query *rewrite.Query, params []any) (plan.Source, error)
	Close()
}
