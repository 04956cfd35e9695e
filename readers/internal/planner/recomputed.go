//go:build cgo

package planner

import (
	"context"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/live"
)

// recomputed returns the plan that runs the whole query again after each change.
func (p *planner) recomputed(ctx context.Context) (plan.Plan, error) {
	ordered, err := breakTies(ctx, p.session, p.written, p.boundWithoutRows())
	if err != nil {
		return nil, err
	}
	text, err := ordered.SQL(ctx)
	if err != nil {
		return nil, err
	}
	described, err := p.describe(ctx, text, p.written.Params)
	if err != nil {
		return nil, err
	}
	if !sameCells(described.schema, p.result.Schema) {
		return nil, messages.ErrUnsupported.Errorf("the query's ties cannot be broken without changing its columns")
	}
	sources := make([]uint64, len(p.relations))
	for i, relation := range p.relations {
		sources[i] = relation.Generation()
	}
	return live.NewRecomputed(p.state, sources, p.compute(p.written, described.schema), p.result)
}

// compute returns a function that starts a query at any state, with its ties broken.
// If schema is not nil, that function fails when the result has other columns.
func (p *planner) compute(query rewrite.Text, schema *messages.Schema) live.Compute {
	engine, boundAt := p.engine, p.boundAt // so that the function does not keep the planner
	return func(ctx context.Context, state *journal.State) (plan.Source, error) {
		session, err := engine.SessionAt(state)
		if err != nil {
			return nil, err
		}
		ordered, err := breakTies(ctx, session, query, boundSources(state, boundAt, session.Resolve))
		if err != nil {
			session.Close()
			return nil, rewrite.Restate(err)
		}
		rows, err := session.Start(ctx, ordered, query.Params)
		if err != nil {
			return nil, rewrite.Restate(err)
		}
		if schema != nil && !rows.Schema().Equal(schema) {
			rows.Close()
			return nil, messages.ErrSchemaChanged.Errorf(
				"the columns of the query's result have changed: start it again")
		}
		return rows, nil
	}
}

// opener returns a function that starts a query at the state of the plan's first result.
func (p *planner) opener(query rewrite.Text) live.Opener {
	compute, state := p.compute(query, nil), p.state
	return func(ctx context.Context) (plan.Source, error) { return compute(ctx, state) }
}

// breakTies rewrites a query so that its result does not depend on how its relations are stored.
func breakTies(
	ctx context.Context, db rewrite.DuckDB, query rewrite.Text, resolve rewrite.Resolver,
) (*rewrite.Query, error) {
	functions, err := listFunctions(ctx, db)
	if err != nil {
		return nil, err
	}
	return rewrite.NewOrdered(ctx, db, resolve, functions, query)
}

// sameCells reports whether the columns of two schemas have the same types in DuckDB.
func sameCells(a, b *messages.Schema) bool {
	return slices.EqualFunc(a.Columns(), b.Columns(), func(x, y messages.Column) bool {
		return duck.TypeSQL(x.Type) == duck.TypeSQL(y.Type)
	})
}
