//go:build cgo

package planner

import (
	"context"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
)

// outlineQuery parses the query with its plain views expanded. The plan keeps those as they are defined now.
func (p *planner) outlineQuery(ctx context.Context, request Request) error {
	functions, err := listFunctions(ctx, p.session)
	if err != nil {
		return err
	}
	current := sqlcolumns.Views(p.state, p.boundAt, func(r *journal.Relation, _ bool) error {
		if r.Kind == messages.PlainView && !slices.Contains(p.views, r.Generation()) {
			p.views = append(p.views, r.Generation())
		}
		return nil
	})
	kept := map[string]*rewrite.PlainView{}
	keep := rewrite.Views(func(name string) (view *rewrite.PlainView, err error) {
		kept[name], err = current(name)
		return kept[name], err
	})
	p.written.Views = func(name string) (*rewrite.PlainView, error) { return kept[name], nil }
	s := request.Statement
	p.outline, err = keep.NewOutline(ctx, p.session, functions, s.Text, request.Query.Query.Range, s.Params)
	return err
}

// mergeViews has a query of a view select from the relation under that, if it can do so and give the same columns.
func (p *planner) mergeViews(ctx context.Context) {
	merged := p.outline.Merged(ctx, func(name string) (own, system []string) {
		relation := p.referenced(name)
		for _, c := range relation.columns() {
			own = append(own, c.Name)
		}
		return own, sqlcolumns.System(relation.Definition())
	})
	if merged != nil && p.givesResult(ctx, merged) {
		p.outline = merged
	}
}

// givesResult reports whether a query binds, and has the types of the result.
func (p *planner) givesResult(ctx context.Context, outline *rewrite.Outline) bool {
	query, err := outline.Text(ctx)
	if err != nil {
		return false
	}
	text, err := p.rewritten(ctx, query, p.boundWithoutRows())
	if err != nil {
		return false
	}
	described, err := p.describe(ctx, text, query.Params)
	return err == nil && sameCells(described.schema, p.result.Schema)
}

// WithinViews returns a resolver for a query that is run once. It shows the relations within plain views as those were
// bound to them. A column that has been dropped since fails the query, if that reads a value of it.
func WithinViews(state *journal.State, current rewrite.Resolver) rewrite.Resolver {
	failing := func(r *journal.Relation, c catalog.BoundColumn) string {
		lost := messages.ErrSchemaChanged.Wrap(r.ErrLost(c.Name))
		return "error('" + strings.ReplaceAll(rewrite.LostMark+lost.Message, "'", "''") + "')"
	}
	bound := boundSourcesWith(state, state.Moment(), current, failing)
	return func(ctx context.Context, reference rewrite.Reference) (rewrite.Source, error) {
		if rewrite.IsBound(reference.Name) {
			return bound(ctx, reference)
		}
		return current(ctx, reference)
	}
}
