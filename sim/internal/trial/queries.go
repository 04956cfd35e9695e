package trial

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/live"
)

var itemColumns = []string{"key", "id", "a", "b"}

// itemSelection is a condition, for the store and for the model.
type itemSelection struct {
	messages.Selection
	matches func(item) bool
}

func (t *trial) itemSelection() itemSelection {
	key := pick(t, keys[:3]...)
	n := t.Rand.Int64N(100)
	where := func(column string, operator messages.Operator, value any, matches func(item) bool) itemSelection {
		filter := messages.Filter{Column: column, Operator: operator, Values: []any{value}}
		return itemSelection{messages.Selection{Filters: []messages.Filter{filter}}, matches}
	}
	switch t.Rand.IntN(5) {
	case 0:
		return where("key", "=", key, func(i item) bool { return i.Key == key })
	case 1:
		return where("a", ">", n, func(i item) bool { return i.A > n })
	case 2:
		return where("b", "=", 1, func(i item) bool { return i.B == 1 })
	case 3:
		return where("id", "=", n%itemIDs, func(i item) bool { return i.ID == n%itemIDs })
	}
	return itemSelection{matches: func(item) bool { return true }}
}

func (s itemSelection) apply(rows map[item]item) bag {
	result := bag{}
	for _, row := range rows {
		if s.matches(row) {
			result.add(row, 1)
		}
	}
	return result
}

// planKind is one of the ways in which package live runs a query.
type planKind string

const (
	routedPlan      planKind = "routed"
	incrementalPlan planKind = "incremental"
	recomputedPlan  planKind = "recomputed"
)

// query stands for a STREAM SELECT, as there is no SQL here. The plans that run it are the real ones.
type query struct {
	itemSelection
	planKind    planKind
	relation    *keyed
	number      int    // the fingerprint of its result
	followed    bool   // it is a live query, and not a view or a transform
	copyOf      string // if set, it only copies the view or the target that has its result
	copiesWhole bool   // it copies that with a recomputed plan
}

func (q *query) String() string {
	return fmt.Sprintf("the %s query %d on %s %v", q.planKind, q.number, q.relation, q.Filters)
}

// result is the specification of the query. A group is its key, its count, and the sum and the least of a.
func (q *query) result(rows map[item]item) bag {
	if q.planKind != incrementalPlan {
		return q.apply(rows)
	}
	groups := map[string]item{}
	for row, n := range q.apply(rows) {
		g := groups[row.Key]
		least := min(cmp.Or(g.B, row.A), cmp.Or(row.A, g.B)) // 0 is NULL, which min ignores
		groups[row.Key] = item{Key: row.Key, ID: g.ID + int64(n), A: g.A + int64(n)*row.A, B: least}
	}
	result := bag{}
	for _, g := range groups {
		result.add(g, 1)
	}
	return result
}

// Plan makes a trial an [plan.Planner]. A statement's text is the name of its query.
func (t *trial) Plan(_ context.Context, statement plan.Statement) (plan.Plan, error) {
	if strings.HasPrefix(statement.Text, copyPrefix) {
		return planCopy(statement)
	}
	q := t.texts[statement.Text]
	planned, err := q.newPlan(statement)
	if err != nil || !q.followed {
		return planned, err
	}
	return showBinding(planned, statement.State.Relation(planned.Shape().Sources[0]), statement), nil
}

func (q *query) newPlan(statement plan.Statement) (plan.Plan, error) {
	if q.copyOf != "" {
		relation, err := statement.State.Find(messages.Target{Name: q.copyOf})
		if err != nil {
			return nil, err
		}
		if q.copiesWhole {
			return recomputed(statement.State, relation, messages.Selection{}, live.Result{})
		}
		return live.NewRouted(live.Source{Relation: relation}, live.Projection{Columns: itemColumns}, live.Result{})
	}
	relation, err := statement.State.Find(q.relation.target())
	if err != nil {
		return nil, err
	}
	var where live.Predicate
	for _, f := range q.Filters {
		where = live.Compare(f.Column, f.Operator, f.Values...)
	}
	source, result := live.Source{Relation: relation}, live.Result{Fingerprint: uint64(q.number)}
	switch q.planKind {
	case routedPlan:
		return live.NewRouted(source, live.Projection{Where: where, Columns: itemColumns}, result)
	case incrementalPlan:
		aggregates := []live.Aggregate{
			{Name: "id", Function: live.Count},
			{Name: "a", Function: live.Sum, Column: "a"},
			{Name: "b", Function: live.Min, Column: "a"},
		}
		grouping := live.Grouping{Input: live.Projection{Where: where}, Keys: []string{"key"}, Aggregates: aggregates}
		return live.NewIncremental(source, grouping, result)
	}
	return recomputed(statement.State, relation, q.Selection, result)
}

func recomputed(
	first *journal.State, relation *journal.Relation, selection messages.Selection, result live.Result,
) (plan.Plan, error) {
	projection, err := read.Project(relation.Entry, itemColumns)
	if err != nil {
		return nil, err
	}
	result.Schema = projection.Schema()
	compute := func(_ context.Context, state *journal.State) (plan.Source, error) {
		spec := read.ScanSpec{Columns: itemColumns, Selection: selection}
		return read.NewScan(state.Relation(relation.Generation()), spec)
	}
	return live.NewRecomputed(first, []uint64{relation.Generation()}, compute, result)
}
