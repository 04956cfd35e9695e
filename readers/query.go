//go:build cgo

package readers

import (
	"context"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/statement"
)

func (e *engine) query(ctx context.Context, s plan.Statement, query statement.Query) (plan.Source, error) {
	session, err := e.prepare(ctx, s, query)
	if err != nil {
		return nil, err
	}
	return session.Start(ctx, session.query, s.Params)
}

// Start runs a query, and takes over the session: closing the rows closes it, and so does an error.
func (s *session) Start(ctx context.Context, query *rewrite.Query, params []any) (plan.Source, error) {
	s.query = query
	rows, err := s.rows(ctx, params)
	if err != nil {
		defer s.Close()
		return nil, s.orDamage(ctx, err)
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
		err = r.session.orDamage(r.ctx, err)
	}
	return page, rewrite.Restate(err)
}

func (r *result) Close() {
	if r.session != nil {
		r.rows.Close()
		r.session.Close()
		r.session = nil
	}
}

// resultOf returns some structs as the result of an EXPLAIN, a SHOW or a DESCRIBE.
func resultOf[Line any](lines []Line) (plan.Source, error) {
	definition, err := messages.DefinitionOf[Line]("explanation")
	if err != nil {
		return nil, err
	}
	schema, err := messages.NewSchema(definition.Columns...)
	if err != nil {
		return nil, err
	}
	page, err := messages.Encode(schema, messages.Limits{}, messages.Structs(lines))
	if err != nil {
		return nil, err
	}
	return &onePage{schema: schema, page: page}, nil
}

// onePage is a result that is already in memory.
type onePage struct {
	schema *messages.Schema
	page   *messages.Batch
}

func (p *onePage) Schema() *messages.Schema { return p.schema }

func (p *onePage) Next() (*messages.Batch, error) {
	page := p.page
	p.page = nil
	return page, nil
}

func (p *onePage) Close() {}
