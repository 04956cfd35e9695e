//go:build cgo

package readers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/live"
)

// errUnfit is why a query that looks incremental is recomputed.
var errUnfit = messages.ErrUnsupported.Errorf("the query's parts do not have the types of the whole")

// sameCells reports whether DuckDB holds two schemas' columns alike.
func sameCells(a, b *messages.Schema) bool {
	return slices.EqualFunc(a.Columns(), b.Columns(), func(x, y messages.Column) bool { return duck.TypeSQL(x.Type) == duck.TypeSQL(y.Type) })
}

// run returns a way to start a query at any view, with its ties broken. Its columns must be those of
// schema, if that is set.
func (p *planner) run(query rewrite.Text, schema *messages.Schema) live.Compute {
	e, bound := p.engine, p.bound
	return func(ctx context.Context, state *journal.State) (actors.Source, error) {
		s, err := e.connect(actors.Statement{View: state})
		if err != nil {
			return nil, err
		}
		if s.query, err = s.ordered(ctx, query, boundSources(state, bound, s.source)); err != nil {
			s.close()
			return nil, rewrite.Restate(err)
		}
		rows, err := s.result(ctx, query.Params)
		if err == nil && schema != nil && !rows.Schema().Equal(schema) {
			rows.Close()
			return nil, messages.ErrSchemaChanged.Errorf("the columns of the query's result have changed: start it again")
		}
		return rows, rewrite.Restate(err)
	}
}

// ordered rewrites a query so that it breaks its ties.
func (s *session) ordered(ctx context.Context, query rewrite.Text, resolve rewrite.Resolver) (*rewrite.Query, error) {
	functions, err := s.functions(ctx)
	if err != nil {
		return nil, err
	}
	return rewrite.NewOrdered(ctx, s, resolve, functions, query)
}

// opener returns a way to start a query at the planner's view.
func (p *planner) opener(query rewrite.Text) live.Opener {
	compute, state := p.run(query, nil), p.state
	return func(ctx context.Context) (actors.Source, error) { return compute(ctx, state) }
}

func (p *planner) routed(ctx context.Context, source live.Source, step *rewrite.Step, also ...live.Predicate) (actors.Plan, error) {
	projection, _, err := p.projection(ctx, step, live.Anchor(source.Relation))
	if err != nil {
		return nil, err
	}
	projection.Where = live.And(append(also, projection.Where)...)
	plan, err := live.NewRouted(source, projection, p.result)
	if err != nil {
		return nil, err
	}
	if projection.Then != nil && !source.History { // DuckDB reads its own rows far faster than it is handed them
		first, err := step.Text(ctx, messages.SeqColumn)
		if err != nil {
			return nil, err
		}
		plan.StartFrom(p.opener(first))
	}
	return plan, nil
}

// grouped returns an incremental plan if the query's parts mean, apart, what they do together.
func (p *planner) grouped(ctx context.Context, source live.Source) (actors.Plan, error) {
	if parts := p.outline.Grouping(live.Anchor(source.Relation)); parts != nil {
		plan, err := p.incremental(ctx, source, parts)
		if !errors.Is(err, messages.ErrInvalid) && !errors.Is(err, messages.ErrUnsupported) {
			return plan, err
		}
	}
	return p.recomputed(ctx)
}

func (p *planner) incremental(ctx context.Context, source live.Source, parts *rewrite.Grouping) (actors.Plan, error) {
	grouping := live.Grouping{Keys: parts.Keys, Aggregates: parts.Aggregates}
	input, schema, err := p.projection(ctx, parts.Input, live.Anchor(source.Relation))
	if err != nil {
		return nil, err
	}
	// An INTERVAL, say, reaches us as text, which neither groups nor sums as it does.
	if s, ok := input.Then.(*stage); ok && s.recast {
		return nil, errUnfit
	}
	if input.Then == nil {
		input.Names = parts.Names
	}
	if schema, err = renamed(schema, parts.Names); err != nil {
		return nil, err
	}
	groups, err := grouping.Schema(schema)
	if err != nil {
		return nil, err
	}
	grouping.Input = input
	if grouping.Output, schema, err = p.projection(ctx, parts.Output(groups), groups.Column(0).Name); err != nil {
		return nil, err
	}
	if !sameCells(schema, p.result.Schema) {
		return nil, errUnfit
	}
	plan, err := live.NewIncremental(source, grouping, p.result)
	if err != nil {
		return nil, err
	}
	first, err := parts.Input.Text(ctx)
	if err != nil {
		return nil, err
	}
	if partials := plan.Partials(); partials != nil {
		first.SQL = partialsSQL(first.SQL, parts.Keys, partials)
	} else if slices.ContainsFunc(parts.Aggregates, func(a live.Aggregate) bool { return a.Function == live.Min || a.Function == live.Max }) {
		first.SQL = "SELECT * FROM (" + first.SQL + ") ORDER BY ALL" // a group's sorted values then stay in the processor's cache
	}
	plan.StartFrom(p.opener(first))
	return plan, nil
}

func renamed(schema *messages.Schema, names []string) (*messages.Schema, error) {
	columns := schema.Columns()
	if len(columns) != len(names) {
		return nil, errUnfit
	}
	for i := range columns {
		columns[i].Name = names[i]
	}
	return messages.NewSchema(columns...)
}

// partialsSQL aggregates a query's rows. The names are ours, and need no quotes.
func partialsSQL(input string, keys []string, partials []live.Aggregate) string {
	items := slices.Clone(keys)
	for _, a := range partials {
		items = append(items, fmt.Sprintf("%s(%s)", a.Function, a.Column))
	}
	return fmt.Sprintf("SELECT %s FROM (%s) GROUP BY ALL", strings.Join(items, ", "), input)
}

func (p *planner) recomputed(ctx context.Context) (actors.Plan, error) {
	ordered, err := p.ordered(ctx, p.written, boundSources(p.state, p.bound, p.blank))
	if err != nil {
		return nil, err
	}
	text, err := ordered.SQL(ctx)
	if err != nil {
		return nil, err
	}
	bound, err := p.describe(ctx, text, p.written.Params)
	if err != nil {
		return nil, err
	}
	if !sameCells(bound.schema, p.result.Schema) {
		return nil, messages.ErrUnsupported.Errorf("the query's ties cannot be broken without changing its columns")
	}
	sources := make([]uint64, len(p.relations))
	for i, relation := range p.relations {
		sources[i] = relation.Generation()
	}
	return live.NewRecomputed(p.state, sources, p.run(p.written, bound.schema), p.result)
}
