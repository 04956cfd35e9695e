package derive

import (
	"context"
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// This file makes plain views. Those have no maintainer: the catalog only keeps their queries.

// bindQuery finds a query's columns and the relations that it names. It may block.
func (all *Maintainers) bindQuery(ctx context.Context, state *journal.State, sql string) (planned, error) {
	binder, ok := all.config.Planner.(plan.Binder)
	if !ok {
		return planned{}, plan.ErrNoSQL
	}
	shape, err := binder.Bind(ctx, plan.Statement{Text: sql, State: state})
	return planned{Shape: shape, sql: sql, sources: sourcesOf(state, shape.Sources)}, err
}

// definePlain makes a plain view, in place of an existing one unless that is nil.
func (all *Maintainers) definePlain(c *run.Call, r *messages.CreateView, existing *journal.Relation, p planned) error {
	derive, err := p.plainView(r.Name, r.Columns)
	switch {
	case err != nil:
		return err
	case existing == nil:
		all.create(c, derive, r.IfAbsent, r.OrReplace)
		return nil
	}
	describe := func(r journal.Result) messages.Reply {
		return &messages.Described{ID: c.ID, Relation: all.env.Journal.State().Describe(r.Relation)}
	}
	if isDefinedAs(existing, derive) { // so a script can be run again, whatever follows the view
		c.Finish(describe(journal.Result{Relation: existing}))
		return nil
	}
	all.config.Committer.SubmitFor(c, redefinition(existing, derive), describe)
	return nil
}

// plainView returns the operation that makes a plain view of the query, whose first columns take some names.
func (p planned) plainView(name string, renamed []string) (*op.Derive, error) {
	columns := p.Schema.Columns()
	if len(renamed) > len(columns) {
		return nil, messages.ErrInvalid.Errorf(
			"the view %q names %d columns, but its query gives %d", name, len(renamed), len(columns))
	}
	given := namesOf(columns)
	for i := range renamed {
		columns[i].Name = renamed[i]
	}
	schema, err := messages.NewSchema(columns...)
	if err != nil {
		return nil, messages.ErrInvalid.Wrap(err)
	}
	definition, err := catalog.ViewDefinition(name, schema, nil)
	definition.Kind = messages.PlainView
	derive := p.derive(definition)
	derive.Derivation.Columns = given
	return derive, err
}

func isDefinedAs(view *journal.Relation, as *op.Derive) bool {
	was, next := view.Derived, as.Derivation
	return was.SQL == next.SQL && slices.Equal(was.Sources, next.Sources) && was.Bound == next.Bound &&
		slices.Equal(namesOf(view.Schema().Columns()), namesOf(as.Definition.Columns))
}
