//go:build cgo

package readers

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"sync"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// NewSQL returns SQL on DuckDB. It does nothing until its first statement.
func NewSQL(options Options) plan.SQL {
	options.Memory = messages.Limits{SQLMemory: options.Memory}.OrDefaults().SQLMemory
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	return &engine{options: options}
}

// engine implements [plan.SQL] and [plan.Planner].
type engine struct {
	options Options
	queues  tableQueues

	mu     sync.Mutex
	db     *database // nil until a statement needs it
	closed bool
}

func (e *engine) Run(ctx context.Context, s plan.Statement) (plan.Result, error) {
	parsed, err := statement.Parse(s.Text)
	if err != nil {
		return plan.Result{}, err
	}
	var result plan.Result
	switch parsed := parsed.(type) {
	case statement.Query:
		result.Rows, err = e.query(ctx, s, parsed)
	case statement.Explain:
		result.Rows, err = e.explain(ctx, s, parsed)
	case statement.Live:
		err = errLiveQuery
	case statement.ExplainLive:
		result.Rows, err = e.explainLive(ctx, s, parsed.Live)
	case statement.ShowTables:
		result.Rows, err = showTables(s)
	case statement.ShowCreate:
		result.Rows, err = e.showCreate(ctx, s, parsed)
	case statement.Describe:
		result.Rows, err = e.describe(ctx, s, parsed.Name)
	case statement.DescribeQuery:
		result.Rows, err = e.describeQuery(ctx, s, parsed.Query)
	case statement.Control:
		err = messages.ErrInvalid.Errorf(
			"%s works only in a script or a session, and not as a statement by itself", parsed)
	case statement.Insert:
		result, err = e.write(ctx, s, parsed, parsed.Tail)
	case statement.Revise:
		result, err = e.write(ctx, s, parsed, parsed.Tail)
	case statement.Erase:
		result.Receipt, err = e.erase(ctx, s, parsed)
	case statement.CreateAs:
		result.Receipt, err = e.createAs(ctx, s, parsed)
	case statement.Define:
		err = e.define(ctx, s, parsed.Request)
	case statement.Alter:
		err = e.alter(ctx, s, parsed)
	}
	return result, restate(s, err)
}

var errSnapshotWrite = messages.ErrInvalid.Errorf("a snapshot only reads: run the statement on the store")

func (e *engine) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	if e.db != nil {
		e.db.stop(e.options.Simulated)
		e.db = nil
	}
	if err := os.RemoveAll(e.options.SpillDir); err != nil {
		return messages.ErrUnavailable.Errorf("cannot remove the folder that SQL spills to: %w", err)
	}
	return nil
}
