package plan

import (
	"cmp"
	"context"
	"errors"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Driver runs a plan. It turns the stored changes of the plan's source into the feed that the plan asked for.
//
// Its owner decides when, and where the changes come from: a live query has them pushed by the router, and
// the maintainer of a view or a transform pulls them from storage.
type Driver struct {
	Shape
	plan  Plan
	bound timeline.Moment // whose names the plan's feed uses

	// These are set by Follow.
	Selector   *read.Selector // picks the changes to pass to Apply
	Projection *read.Projection
	merger     *table.Merger
}

// Start plans a statement.
func Start(ctx context.Context, planner Planner, statement Statement) (*Driver, error) {
	p, err := planner.Plan(ctx, statement)
	if err != nil {
		return nil, err
	}
	return Drive(p, cmp.Or(statement.Bound, statement.State.Moment())), nil
}

// Drive returns a driver that owns a plan, whose names mean the columns of a moment.
func Drive(p Plan, bound timeline.Moment) *Driver {
	return &Driver{Shape: p.Shape(), plan: p, bound: bound}
}

// Close frees the plan.
func (d *Driver) Close() { d.plan.Close() }

// Stateful returns the plan if it keeps groups, and otherwise nil.
func (d *Driver) Stateful() Stateful {
	stateful, _ := d.plan.(Stateful)
	return stateful
}

// Next is [Plan.Next].
func (d *Driver) Next(ctx context.Context) (messages.Commit, bool, error) { return d.plan.Next(ctx) }

// Refresh is [Plan.Refresh].
func (d *Driver) Refresh(ctx context.Context, state *journal.State) (messages.Commit, error) {
	return d.plan.Refresh(ctx, state)
}

// Follow readies a plan with a feed for the changes after a sequence number. source is from a pinned state.
func (d *Driver) Follow(source *journal.Relation, after uint64) (err error) {
	source = source.NamedAt(cmp.Or(d.Feed.Bound, d.bound))
	if d.Selector, err = read.Select(source.Entry, d.Feed.Selection); err != nil {
		return err
	}
	if d.Projection, err = read.Project(source.Entry, d.Feed.Columns); err != nil {
		return err
	}
	if source.Kind == messages.AttributeTable && !d.Feed.History {
		d.merger, err = source.Table().Merger(after)
	}
	return err
}

// Change is one step of a source that the driver's Selector took, with the version that its rows were stored in.
type Change struct {
	Step    messages.Commit
	Version *catalog.Version
}

// Apply gives the plan one or more changes as one, and returns their effect on its result. A group then
// changes once, however often it was touched, and a row that a later change replaces cannot fail.
func (d *Driver) Apply(ctx context.Context, changes ...Change) (messages.Commit, error) {
	steps := make([]messages.Commit, len(changes))
	for i, change := range changes {
		steps[i] = change.Step
		if d.merger != nil && steps[i].Rows.Len() > 0 {
			d.merger.Merge(change.Version, &steps[i])
		}
		if err := d.Projection.Step(change.Version, &steps[i]); err != nil {
			return messages.Commit{}, err
		}
	}
	steps[0] = read.Join(steps)
	return d.plan.Apply(ctx, &steps[0])
}

// MayNotRecur reports whether the plain query might succeed where the plan has failed. A plan with a feed
// evaluates its expressions on more rows than that does: on those that a later commit replaces, and on those of
// groups that HAVING leaves out. So such a failure is final only once the plain query has failed too.
func (d *Driver) MayNotRecur(err error) bool {
	return d.Feed != nil && !d.Feed.History && errors.Is(err, messages.ErrInvalid)
}
