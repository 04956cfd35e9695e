package trial

import (
	"cmp"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// boundPlan is a live query's plan that tells its follower which columns it is bound to. It
// gives them as its result's order, which the store only passes on.
type boundPlan struct {
	plan.Plan
	columns []messages.Order
}

func showBinding(inner plan.Plan, source *journal.Relation, statement plan.Statement) plan.Plan {
	shown := boundPlan{Plan: inner}
	for _, c := range source.ColumnsAt(cmp.Or(statement.Bound, statement.State.Moment())) {
		shown.columns = append(shown.columns, messages.Order{Column: c.Name})
	}
	return shown
}

func (p boundPlan) Shape() plan.Shape {
	shape := p.Plan.Shape()
	shape.Order = p.columns
	return shape
}

// checkBinding requires a live query to keep its columns through resets, reconnections and resumptions.
func (t *trial) checkBinding(f *follower, what string, schemaStep *messages.Commit) {
	if f.columns != nil && !slices.Equal(f.columns, schemaStep.Order) {
		t.violate(seamless, "%s was bound to %v, and is now to %v", what, f.columns, schemaStep.Order)
	}
	f.columns = schemaStep.Order
}
