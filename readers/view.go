//go:build cgo

package readers

import (
	"context"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/planner"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
	"github.com/leatdb/leat/readers/statement"
)

var _ plan.Binder = (*engine)(nil)

// Bind implements [plan.Binder].
func (e *engine) Bind(ctx context.Context, s plan.Statement) (shape plan.Shape, err error) {
	parsed, err := statement.Parse(s.Text)
	if err != nil {
		return shape, err
	}
	if _, isQuery := parsed.(statement.Query); !isQuery {
		return shape, messages.ErrInvalid.Errorf("a view is made of a query")
	}
	session, err := e.newSession(s)
	if err != nil {
		return shape, err
	}
	defer session.Close()
	views := sqlcolumns.Views(s.State, s.State.Moment(), func(r *journal.Relation, direct bool) error {
		if direct && !slices.Contains(shape.Sources, r.Generation()) {
			shape.Sources = append(shape.Sources, r.Generation())
		}
		return nil
	})
	columns, err := session.columnsOfView(ctx, views, s.Text)
	if err != nil {
		return shape, restate(s, err)
	}
	shape.Schema, err = messages.NewSchema(columns...)
	return shape, err
}

// columnsOfView binds the query of a view, and reads no relation.
func (s *session) columnsOfView(ctx context.Context, views rewrite.Views, sql string) (_ []messages.Column, err error) {
	withoutRows := func(_ context.Context, reference rewrite.Reference) (rewrite.Source, error) {
		relation, err := s.state.Find(messages.Target{Name: reference.Name})
		if err != nil {
			return rewrite.Source{}, err
		}
		return sqlcolumns.WithoutRows(s.state, relation, reference)
	}
	s.query, err = views.NewDefinition(ctx, s, planner.WithinViews(s.state, withoutRows), sql)
	if err != nil {
		return nil, err
	}
	return s.columns(ctx, nil)
}

// views returns the plain views that a statement may name. A transaction that reads one depends on its definition.
func views(s plan.Statement) rewrite.Views {
	return sqlcolumns.Views(s.State, s.State.Moment(), func(r *journal.Relation, _ bool) error {
		if r.Kind != messages.PlainView {
			return nil
		}
		return noteCatalogRead(s)
	})
}

// describeView gives the types that a plain view's columns have now, which follow those of its sources.
func (e *engine) describeView(ctx context.Context, s plan.Statement, name string) (plan.Source, error) {
	s.Text = "FROM " + messages.QuoteName(name)
	return e.describeQuery(ctx, s, statement.Query{Range: statement.Range{End: len(s.Text)}})
}
