//go:build cgo

package planner

import (
	"context"
	"slices"
	"sync"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
	"github.com/leatdb/leat/readers/statement"
)

// description is a rewritten query, and what its [duck.Rows] say of it.
type description struct {
	text      string
	params    []any
	schema    *messages.Schema
	recast    bool
	textTypes []string
	arguments []duck.Typed
}

// rewritten returns the SQL that DuckDB runs for a query.
func (p *planner) rewritten(ctx context.Context, query rewrite.Text, resolve rewrite.Resolver) (string, error) {
	whole := statement.Range{End: len(query.SQL)}
	q, err := query.Views.New(ctx, p.session, resolve, query.SQL, whole, query.Params)
	if err != nil {
		return "", err
	}
	return q.SQL(ctx)
}

// describe starts a rewritten query, only to learn its columns.
func (p *planner) describe(ctx context.Context, text string, params []any) (description, error) {
	rows, err := p.session.Query(ctx, text, params)
	if err != nil {
		return description{}, err
	}
	defer rows.Close()
	// A connection can be used again only if its query reached the end. An error here will recur when the plan runs.
	_, _ = rows.Next()
	return description{text, params, rows.Schema(), rows.Recast(), rows.TextTypes(), rows.Arguments()}, nil
}

// boundWithoutRows returns the resolver for describing the query: it gives each relation's bound columns.
func (p *planner) boundWithoutRows() rewrite.Resolver {
	resolve := boundSources(p.state, p.boundAt, p.withoutRows)
	return func(ctx context.Context, reference rewrite.Reference) (rewrite.Source, error) {
		if !slices.Contains(p.names, reference.Name) {
			p.names = append(p.names, reference.Name)
		}
		return resolve(ctx, reference)
	}
}

// withoutRows is a resolver that gives a relation's columns with no rows, and notes that the query reads it.
func (p *planner) withoutRows(ctx context.Context, reference rewrite.Reference) (rewrite.Source, error) {
	if reference.At != nil {
		return rewrite.Source{}, messages.ErrInvalid.Errorf(
			"a live query follows the present, so it cannot have AT (…): run it as a plain SELECT")
	}
	relation, err := p.state.Find(messages.Target{Name: reference.Name})
	if err != nil {
		return rewrite.Source{}, err
	}
	if !slices.Contains(p.relations, relation) {
		p.relations = append(p.relations, relation)
	}
	if p.outline.Pivots() { // the columns of a PIVOT may depend on the rows
		return p.session.Resolve(ctx, reference)
	}
	return sqlcolumns.WithoutRows(p.state, relation, reference)
}

// knownFunctions are the same for every store, since they are those of the DuckDB that is linked in.
var knownFunctions struct {
	sync.Mutex
	list rewrite.Functions
}

// listFunctions returns DuckDB's functions. It asks only once, since that takes tens of milliseconds.
func listFunctions(ctx context.Context, db rewrite.DuckDB) (_ rewrite.Functions, err error) {
	knownFunctions.Lock()
	defer knownFunctions.Unlock()
	if knownFunctions.list == nil {
		knownFunctions.list, err = rewrite.ListFunctions(ctx, db)
	}
	return knownFunctions.list, err
}
