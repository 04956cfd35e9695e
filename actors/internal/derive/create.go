package derive

import (
	"context"
	"errors"
	"slices"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/commit"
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

var (
	errOvertaken = messages.ErrUnavailable.Errorf("%w: send this one again", journal.ErrOutdated)
	errBothWays  = messages.ErrInvalid.Errorf("OR REPLACE and IF NOT EXISTS cannot go together")
)

// planned is a query's shape, with the relations that it was planned on.
type planned struct {
	plan.Shape
	sql            string
	goesOn         bool // see [goesOn]
	sources, views []*journal.Relation
}

// planQuery plans a query that is to be maintained. It may block.
func (all *Maintainers) planQuery(ctx context.Context, state *journal.State, sql string) (planned, error) {
	driver, err := plan.Start(ctx, all.config.Planner, plan.Statement{Text: sql, State: state})
	if err != nil {
		return planned{}, err
	}
	defer driver.Close()
	return planned{
		Shape: driver.Shape, sql: sql, goesOn: goesOn(driver),
		sources: sourcesOf(state, driver.Sources), views: sourcesOf(state, driver.Views),
	}, nil
}

// derive returns the operation that makes a relation of the query.
func (p planned) derive(definition messages.Definition) *op.Derive {
	read := slices.Concat(p.sources, p.views)
	return &op.Derive{
		Definition: definition,
		Checked:    versionsOf(read...),
		Derivation: catalog.Derivation{
			Sources: p.Sources, Views: p.Views, SQL: p.sql, Bound: journal.BindingOf(read...),
		},
	}
}

// withPlan has a reader plan a query, and next go on with that.
func (all *Maintainers) withPlan(
	c *run.Call, sql string,
	how func(context.Context, *journal.State, string) (planned, error), next func(planned) error,
) error {
	if all.config.Planner == nil {
		return plan.ErrNoSQL
	}
	var query planned
	read := func(inner *run.Call) error {
		state := inner.PinNow()
		return inner.Read(func(ctx context.Context) (_ run.Output, err error) {
			query, err = how(ctx, state, sql)
			return run.Output{}, err
		})
	}
	c.Then(read, func(messages.Reply) error { return next(query) })
	return nil
}

// CreateView makes or replaces a view, and answers with [messages.Described].
func (all *Maintainers) CreateView(c *run.Call, request *messages.CreateView) {
	r := *request
	r.Columns = slices.Clone(r.Columns)
	c.Retry(journal.ErrOutdated, func(attempt *run.Call) error { return all.createView(attempt, &r) })
}

func (all *Maintainers) createView(c *run.Call, r *messages.CreateView) error {
	kind := messages.View
	if r.Plain {
		kind = messages.PlainView
	}
	state := all.env.Journal.State()
	existing, _ := state.Lookup(messages.Target{Name: r.Name})
	switch {
	case r.IfAbsent && r.OrReplace:
		return errBothWays
	case r.Plain && r.KeepTrimmed:
		return messages.ErrInvalid.Errorf("keep_trimmed is for a materialized view: a plain one stores nothing")
	case !r.Plain && len(r.Columns) > 0:
		return messages.ErrInvalid.Errorf("a materialized view's columns are named in its query, with AS")
	case existing != nil && (existing.Kind != kind || !r.IfAbsent && !r.OrReplace):
		return commit.ErrExists(existing)
	case existing != nil && r.IfAbsent: // its query is not planned, as a migration may since have outdated that
		c.Finish(&messages.Described{ID: c.ID, Relation: state.Describe(existing)})
		return nil
	case existing != nil && state.ErrOutlived(existing) != nil:
		if !r.KeepTrimmed || r.SQL != existing.Derived.SQL {
			return state.ErrOutlived(existing)
		}
		c.Finish(&messages.Described{ID: c.ID, Relation: state.Describe(existing)}) // so a script can be run again
		return nil
	case all.config.Planner == nil:
		return plan.ErrNoSQL
	case r.Plain:
		define := func(p planned) error { return all.definePlain(c, r, existing, p) }
		return all.withPlan(c, r.SQL, all.bindQuery, define)
	case existing != nil:
		return all.replaceView(c, existing, r)
	}
	return all.withPlan(c, r.SQL, all.planQuery, func(p planned) error {
		derive, err := p.view(r.Name, r.KeepTrimmed)
		if err != nil {
			return err
		}
		all.create(c, derive, r.IfAbsent, r.OrReplace)
		return nil
	})
}

// view returns the operation that makes a materialized view of the query.
func (p planned) view(name string, keepTrimmed bool) (*op.Derive, error) {
	if p.Feed != nil && p.Feed.History {
		return nil, messages.ErrInvalid.Errorf("a view holds a query's current result, and not a history")
	}
	if p.Unstorable != nil {
		return nil, p.Unstorable
	}
	key := p.Key
	if p.Feed != nil && p.Feed.Resumes { // a filter keeps its source's key, if it selects that
		sourceKey := p.sources[0].Definition().RoutingKey()
		unselected := func(name string) bool { return p.Schema.Index(name) < 0 }
		if len(sourceKey) > 0 && !slices.ContainsFunc(sourceKey, unselected) {
			key = sourceKey
		}
	}
	definition, err := catalog.ViewDefinition(name, p.Schema, key)
	derive := p.derive(definition)
	if err == nil && keepTrimmed {
		derive.Derivation.Kept, err = p.keptColumns()
	}
	return derive, err
}

// create makes a derived relation whose name was free. If it is to replace one that takes the name first, it is
// prepared again.
func (all *Maintainers) create(c *run.Call, derive *op.Derive, ifAbsent, orReplace bool) {
	inner := all.env.NewInternalCall(call.OnLast(func(reply messages.Reply) {
		if failed, ok := reply.(*messages.Failed); ok && orReplace && errors.Is(failed.Err, messages.ErrExists) {
			c.Fail(errOvertaken)
		} else {
			c.Finish(reply)
		}
	}))
	inner.ID, inner.Origin = c.ID, c.Origin
	inner.Open(func() error { return all.config.Streams.Derive(inner, derive, ifAbsent) })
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
