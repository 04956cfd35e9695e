//go:build cgo

package planner

import (
	"context"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/live"
)

// routed returns the plan of a filter and a projection. A row must also meet any further conditions.
func (p *planner) routed(
	ctx context.Context, source live.Source, step *rewrite.Step, conditions ...live.Predicate,
) (plan.Plan, error) {
	projection, _, err := p.projection(ctx, step, live.PermanentColumn(source.Relation))
	if err != nil {
		return nil, err
	}
	projection.Where = live.And(append(conditions, projection.Where)...)
	routed, err := live.NewRouted(source, projection, p.result)
	if err != nil {
		return nil, err
	}
	var first rewrite.Text
	switch {
	case p.duckSorts:
		first, err = step.OrderedText(ctx, messages.SeqColumn)
	case projection.Then != nil && !source.History: // DuckDB reads the rows far faster than a stage can hand them over
		first, err = step.Text(ctx, messages.SeqColumn)
	default:
		return routed, nil
	}
	if err != nil {
		return nil, err
	}
	routed.StartFrom(p.opener(first))
	return routed, nil
}

// projection divides a step between Go and DuckDB, and also returns the columns that the step gives.
// A row needs at least one column, so fallback is read if the step uses none that has values.
func (p *planner) projection(
	ctx context.Context, step *rewrite.Step, fallback string,
) (live.Projection, *messages.Schema, error) {
	where, rest := step.Split(func(column messages.Type, term rewrite.Term) []any {
		return p.session.TermValues(ctx, column, term)
	})
	names, onlyPicks := rest.Picks()
	if !onlyPicks {
		names = rest.Uses()
		if !slices.ContainsFunc(names, p.hasValues) {
			names = append(names, fallback)
		}
	}

	projection := live.Projection{Where: where}
	columns := make([]messages.Column, len(names))
	for i, name := range names {
		columns[i] = step.Input.Column(step.Input.Index(name))
		if onlyPicks || p.hasValues(name) {
			projection.Columns = append(projection.Columns, name)
		}
	}
	if onlyPicks {
		schema, err := messages.NewSchema(columns...)
		return projection, schema, err
	}
	s, err := p.newStage(ctx, rest, columns)
	if err != nil {
		return projection, nil, err
	}
	projection.Then = s
	return projection, s.schema, nil
}

// hasValues reports whether a step's column can be read. A column that has been dropped keeps only
// its name and its position.
func (p *planner) hasValues(name string) bool {
	c, isBound := boundColumn(p.columns, name)
	return !isBound || !c.Dropped()
}
