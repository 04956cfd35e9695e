//go:build cgo

package planner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/live"
)

// errNotIncremental makes a query that looks incremental fall back to a recomputed plan.
var errNotIncremental = messages.ErrUnsupported.Errorf("the query's parts do not have the types of the whole")

// grouped returns the plan of a query with aggregates. That is incremental if the query can be divided
// into an input, a grouping and an output without changing what it means, and is otherwise recomputed.
func (p *planner) grouped(ctx context.Context, source live.Source) (plan.Plan, error) {
	parts := p.outline.Grouping(live.PermanentColumn(source.Relation))
	if parts == nil || p.duckSorts {
		return p.recomputed(ctx)
	}
	incremental, err := p.incremental(ctx, source, parts)
	if errors.Is(err, messages.ErrInvalid) || errors.Is(err, messages.ErrUnsupported) {
		return p.recomputed(ctx)
	}
	return incremental, err
}

func (p *planner) incremental(ctx context.Context, source live.Source, parts *rewrite.Grouping) (plan.Plan, error) {
	grouping, err := p.grouping(ctx, source, parts)
	if err != nil {
		return nil, err
	}
	incremental, err := live.NewIncremental(source, grouping, p.result)
	if err != nil {
		return nil, err
	}

	// DuckDB does as much as it can towards the first result.
	first, err := parts.Input.Text(ctx)
	if err != nil {
		return nil, err
	}
	partials := incremental.Partials()
	switch {
	case partials != nil:
		first.SQL = partialsSQL(first.SQL, parts.Keys, partials)
	case slices.ContainsFunc(parts.Aggregates, isMinOrMax):
		// If the rows come in order, a group's sorted values stay in the processor's cache while they are added.
		first.SQL = "SELECT * FROM (" + first.SQL + ") ORDER BY ALL"
	}
	incremental.StartFrom(p.opener(first))
	return incremental, nil
}

func isMinOrMax(a live.Aggregate) bool { return a.Function == live.Min || a.Function == live.Max }

// grouping makes the projections that come before and after the GROUP BY.
func (p *planner) grouping(ctx context.Context, source live.Source, parts *rewrite.Grouping) (live.Grouping, error) {
	grouping := live.Grouping{Keys: parts.Keys, Aggregates: parts.Aggregates}
	input, inputSchema, err := p.projection(ctx, parts.Input, live.PermanentColumn(source.Relation))
	if err != nil {
		return grouping, err
	}
	// A type such as UHUGEINT leaves DuckDB as text, and the text neither groups nor sums as the value does.
	if s, ok := input.Then.(*stage); ok && s.recast {
		return grouping, errNotIncremental
	}
	if input.Then == nil {
		input.Names = parts.Names
	}
	inputSchema, err = renamed(inputSchema, parts.Names)
	if err != nil {
		return grouping, err
	}

	groups, err := grouping.Schema(inputSchema)
	if err != nil {
		return grouping, err
	}
	output, outputSchema, err := p.projection(ctx, parts.Output(groups), groups.Column(0).Name)
	if err != nil {
		return grouping, err
	}
	if !sameCells(outputSchema, p.result.Schema) {
		return grouping, errNotIncremental
	}
	grouping.Input, grouping.Output = input, output
	return grouping, nil
}

func renamed(schema *messages.Schema, names []string) (*messages.Schema, error) {
	columns := schema.Columns()
	if len(columns) != len(names) {
		return nil, errNotIncremental
	}
	for i := range columns {
		columns[i].Name = names[i]
	}
	return messages.NewSchema(columns...)
}

// partialsSQL aggregates a query's rows. The names are made by package rewrite, and need no quotes.
func partialsSQL(input string, keys []string, partials []live.Aggregate) string {
	items := slices.Clone(keys)
	for _, a := range partials {
		items = append(items, fmt.Sprintf("%s(%s)", a.Function, a.Column))
	}
	return fmt.Sprintf("SELECT %s FROM (%s) GROUP BY ALL", strings.Join(items, ", "), input)
}
