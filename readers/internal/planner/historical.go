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

func refuseHistorical(format string, args ...any) error {
	return messages.ErrInvalid.Errorf("STREAM HISTORICAL SELECT "+format, args...)
}

// checkHistoricalClauses refuses a query that does more than filter and project.
func checkHistoricalClauses(outline *rewrite.Outline) error {
	clause := outline.Obstacle()
	switch {
	case clause != "":
	case outline.Grouped():
		clause = "an aggregate or GROUP BY"
	case outline.Ordered():
		clause = "ORDER BY"
	default:
		return nil
	}
	return refuseHistorical(
		"gives each write in commit order, so it cannot have %s: use STREAM SELECT for that", clause)
}

// historical returns the plan that follows the writes of one attribute.
func (p *planner) historical(ctx context.Context, source live.Source, step *rewrite.Step) (plan.Plan, error) {
	definition := source.Relation.Definition()
	if definition.Kind != messages.AttributeTable {
		return nil, refuseHistorical(
			"needs an attribute table, and %q is a %s: use STREAM SELECT, or subscribe to its changes",
			definition.Name, definition.Kind)
	}
	used := attributesUsed(step, definition)
	if len(used) > 1 {
		return nil, refuseHistorical("follows one attribute, and cannot use a second attribute: "+
			"it has %q and %q, so follow each with its own query", used[0], used[1])
	}
	picked, _ := step.Picks()
	for _, name := range definition.Key {
		if !slices.Contains(picked, name) {
			return nil, refuseHistorical("must select the entity column %q", name)
		}
	}
	if !slices.Contains(picked, definition.Axis) {
		return nil, refuseHistorical("must select the axis %q", definition.Axis)
	}
	selected := attributesUsed(step.Projection(), definition)
	if len(selected) == 0 {
		return nil, refuseHistorical("must select exactly one attribute, and has none")
	}
	return p.routed(ctx, source, step, live.Compare(selected[0], messages.IsNotNull))
}

// attributesUsed returns the columns that a step uses, other than the entity, the axis and system columns.
func attributesUsed(step *rewrite.Step, definition messages.Definition) []string {
	return slices.DeleteFunc(step.Uses(), func(name string) bool {
		return step.IsSystem(name) || slices.Contains(definition.RowKey(), name)
	})
}
