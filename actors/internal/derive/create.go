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

// A definition is prepared against one state and applied to a later one. The journal applies them one at a time,
// so that is where two which race are settled. It refuses the second, either for good or with
// [journal.ErrOutdated], on which it is prepared again.

// withShape plans a query in a reader, and has next go on with its shape and its sources.
func (all *Maintainers) withShape(c *run.Call, sql string, next func(plan.Shape, []*journal.Relation) error) error {
	if all.config.Planner == nil {
		return plan.ErrNoSQL
	}
	var shape plan.Shape
	var sources []*journal.Relation
	findShape := func(inner *run.Call) error {
		state := inner.PinNow()
		return inner.Read(func(ctx context.Context) (run.Output, error) {
			driver, err := plan.Start(ctx, all.config.Planner, plan.Statement{Text: sql, State: state})
			if err != nil {
				return run.Output{}, err
			}
			defer driver.Close()
			shape, sources = driver.Shape, sourcesOf(state, driver.Sources)
			return run.Output{}, nil
		})
	}
	c.Then(findShape, func(messages.Reply) error { return next(shape, sources) })
	return nil
}

// CreateView makes a materialized view, and answers with [messages.Described].
func (all *Maintainers) CreateView(c *run.Call, request *messages.CreateView) {
	r := *request
	c.Retry(journal.ErrOutdated, func(attempt *run.Call) error {
		return all.withShape(attempt, r.SQL, func(shape plan.Shape, sources []*journal.Relation) error {
			return all.defineView(attempt, &r, shape, sources)
		})
	})
}

func (all *Maintainers) defineView(
	c *run.Call, r *messages.CreateView, shape plan.Shape, sources []*journal.Relation,
) error {
	if shape.Feed != nil && shape.Feed.History {
		return messages.ErrInvalid.Errorf("a view holds a query's current result, and not a history")
	}
	if shape.Unstorable != nil {
		return all.refuseUnlessKept(c, r, shape.Unstorable)
	}
	key := shape.Key
	if shape.Feed != nil && shape.Feed.Resumes { // a filter keeps its source's key, if it selects that
		sourceKey := sources[0].Definition().RoutingKey()
		unselected := func(name string) bool { return shape.Schema.Index(name) < 0 }
		if len(sourceKey) > 0 && !slices.ContainsFunc(sourceKey, unselected) {
			key = sourceKey
		}
	}
	definition, err := catalog.ViewDefinition(r.Name, shape.Schema, key)
	if err != nil {
		return err
	}
	return all.config.Streams.Derive(c, &op.Derive{
		Definition: definition,
		Checked:    versionsOf(sources...),
		Derivation: catalog.Derivation{Sources: shape.Sources, SQL: r.SQL, Bound: journal.BindingOf(sources...)},
	}, r.IfAbsent)
}

// refuseUnlessKept refuses to make a view, but lets IF NOT EXISTS find one that is there already.
func (all *Maintainers) refuseUnlessKept(c *run.Call, r *messages.CreateView, refusal error) error {
	state := all.env.Journal.State()
	existing, _ := state.Lookup(messages.Target{Name: r.Name})
	if !r.IfAbsent || existing == nil || existing.Kind != messages.View {
		return refusal
	}
	c.Finish(&messages.Described{ID: c.ID, Relation: state.Describe(existing)})
	return nil
}

// CreateIndex makes an index, which the sealer then builds, and answers with [messages.Described].
func (all *Maintainers) CreateIndex(c *run.Call, r *messages.CreateIndex) error {
	source, err := all.config.Streams.Writable(r.Relation)
	if err != nil {
		return err
	}
	return all.config.Streams.Derive(c, &op.Derive{
		Definition: messages.Definition{Name: r.Name, Kind: messages.Index},
		Derivation: catalog.Derivation{
			Sources: []uint64{source.Generation()}, Columns: slices.Clone(r.Columns), Unique: r.Unique,
		},
	}, r.IfAbsent)
}

func versionsOf(relations ...*journal.Relation) []op.VersionOf {
	var versions []op.VersionOf
	for _, r := range relations {
		versions = append(versions, op.VersionOf{Generation: r.Generation(), Version: r.Version().Number})
	}
	return versions
}
