//go:build cgo

package readers

import (
	"context"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/statement"
)

func (e *engine) query(ctx context.Context, s actors.Statement, query statement.Query) (actors.Source, error) {
	session, err := e.open(ctx, s, query)
	if err != nil {
		return nil, err
	}
	return session.result(ctx, s.Params)
}

// result starts the query. Its rows close the session, and so does a failure.
func (s *session) result(ctx context.Context, params []any) (actors.Source, error) {
	rows, err := s.rows(ctx, params)
	if err != nil {
		defer s.close()
		return nil, s.blame(ctx, err)
	}
	return &result{ctx: ctx, rows: rows, session: s}, nil
}

// result is a query's rows. It holds its session until it is closed.
type result struct {
	ctx     context.Context
	rows    *duck.Rows
	session *session
}

func (r *result) Schema() *messages.Schema { return r.rows.Schema() }

func (r *result) Next() (*messages.Batch, error) {
	page, err := r.rows.Next()
	if r.session != nil {
		err = r.session.blame(r.ctx, err)
	}
	return page, rewrite.Restate(err)
}

func (r *result) Close() {
	if r.session != nil {
		r.rows.Close()
		r.session.close()
		r.session = nil
	}
}
