//go:build cgo

package readers

import (
	"context"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/planner"
	"github.com/leatdb/leat/readers/statement"
)

var _ plan.Planner = (*engine)(nil)

var errLiveQuery = messages.ErrInvalid.Errorf(
	"a STREAM statement has no last row: follow it with Live, or leave STREAM out for its result now")

// Plan implements [plan.Planner]. It takes a plain query as if STREAM came before it.
func (e *engine) Plan(ctx context.Context, s plan.Statement) (plan.Plan, error) {
	parsed, err := statement.Parse(s.Text)
	if err != nil {
		return nil, err
	}
	switch parsed := parsed.(type) {
	case statement.Query:
		return e.planLive(ctx, s, statement.Live{Query: parsed})
	case statement.Live:
		return e.planLive(ctx, s, parsed)
	}
	return nil, messages.ErrInvalid.Errorf("only a query can be followed: write STREAM SELECT …")
}

func (e *engine) planLive(ctx context.Context, s plan.Statement, query statement.Live) (plan.Plan, error) {
	session, err := e.newSession(s)
	if err != nil {
		return nil, restate(s, err)
	}
	defer session.Close()
	planned, err := planner.Plan(ctx, e, session, planner.Request{Statement: s, Query: query, Memory: e.options.Memory})
	return planned, restate(s, err)
}

// Connect implements [planner.Engine].
func (e *engine) Connect() (*duck.Conn, error) {
	db, err := e.start()
	if err != nil {
		return nil, err
	}
	return db.Connect()
}

// SessionAt implements [planner.Engine].
func (e *engine) SessionAt(state *journal.State) (planner.Session, error) {
	session, err := e.newSession(plan.Statement{State: state})
	if err != nil {
		return nil, err
	}
	return session, nil
}
