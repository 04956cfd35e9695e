package trial

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/live"
	"github.com/leatdb/leat/sim/internal/machine"
)

var itemColumns = []string{"key", "id", "a", "b"}

// itemSelection is a condition, for the store and for the model.
type itemSelection struct {
	messages.Selection
	matches func(item) bool
}

func (t *trial) itemSelection() itemSelection {
	key, n := machine.Pick(t.r, keys[:3]...), t.r.Int64N(100)
	where := func(column string, operator messages.Operator, value any, matches func(item) bool) itemSelection {
		return itemSelection{messages.Selection{Filters: []messages.Filter{{Column: column, Operator: operator, Values: []any{value}}}}, matches}
	}
	switch t.r.IntN(5) {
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

// query stands for a STREAM SELECT, as there is no SQL here. The plans are the real ones.
type query struct {
	itemSelection
	plan        string
	relation    *keyed
	number      int
	followed    bool   // it is a live query's
	copyOf      string // if set, it only copies the view or the target that has its result
	copiesWhole bool   // and does so with a recomputed plan
}

func (q *query) String() string {
	return fmt.Sprintf("the %s query %d on %s %v", q.plan, q.number, q.relation, q.Filters)
}

// result is the specification of the query. A group is its key, its count, and the sum and the least of a.
func (q *query) result(rows map[item]item) bag {
	if q.plan != "incremental" {
		return q.apply(rows)
	}
	groups, result := map[string]item{}, bag{}
	for row, n := range q.apply(rows) {
		g := groups[row.Key]
		groups[row.Key] = item{row.Key, g.ID + int64(n), g.A + int64(n)*row.A, min(cmp.Or(g.B, row.A), cmp.Or(row.A, g.B))}
	}
	for _, g := range groups {
		result.add(g, 1)
	}
	return result
}

// Plan makes a trial an [actors.Planner]. A statement's text is the name of its query.
func (t *trial) Plan(_ context.Context, statement actors.Statement) (actors.Plan, error) {
	q := t.texts[statement.Text]
	plan, err := q.newPlan(statement)
	if err != nil || !q.followed {
		return plan, err
	}
	return showBinding(plan, statement.View.Relation(plan.Shape().Sources[0]), statement), nil
}

func (q *query) newPlan(statement actors.Statement) (actors.Plan, error) {
	if q.copyOf != "" {
		relation, err := statement.View.Find(messages.Target{Name: q.copyOf})
		if err != nil {
			return nil, err
		}
		if q.copiesWhole {
			return recomputed(statement.View, relation, messages.Selection{}, live.Result{})
		}
		return live.NewRouted(live.Source{Relation: relation}, live.Projection{Columns: itemColumns}, live.Result{})
	}
	relation, err := statement.View.Find(q.relation.target())
	if err != nil {
		return nil, err
	}
	var where live.Predicate
	for _, f := range q.Filters {
		where = live.Compare(f.Column, f.Operator, f.Values...)
	}
	source, result := live.Source{Relation: relation}, live.Result{Fingerprint: uint64(q.number)}
	switch q.plan {
	case "routed":
		return live.NewRouted(source, live.Projection{Where: where, Columns: itemColumns}, result)
	case "incremental":
		return live.NewIncremental(source, live.Grouping{Input: live.Projection{Where: where}, Keys: []string{"key"}, Aggregates: []live.Aggregate{
			{Name: "id", Function: live.Count}, {Name: "a", Function: live.Sum, Column: "a"}, {Name: "b", Function: live.Min, Column: "a"},
		}}, result)
	}
	return recomputed(statement.View, relation, q.Selection, result)
}

func recomputed(
	first *journal.State, relation *journal.Relation, selection messages.Selection, result live.Result,
) (actors.Plan, error) {
	projection, err := read.Project(relation.Entry, itemColumns)
	if err != nil {
		return nil, err
	}
	result.Schema = projection.Schema()
	compute := func(_ context.Context, state *journal.State) (actors.Source, error) {
		return read.NewScan(state.Relation(relation.Generation()), read.ScanSpec{Columns: itemColumns, Selection: selection})
	}
	return live.NewRecomputed(first, []uint64{relation.Generation()}, compute, result)
}

// follower folds a live query's changes. It outlasts crashes, as an application's stored copy would.
type follower struct {
	*query
	text   string
	client *client // while it is running
	id     uint64

	columns []messages.Order // that it is bound to
	rows    bag              // as of cursor
	cursor  messages.Cursor
	at      uint64
	greeted bool // it has been told the schema, and not reset since
	ready   bool // it has been told caught_up, and not reset since
}

const maxFollowers = 6

// followLive starts a new live query, resumes one, or stops one.
func (t *trial) followLive() {
	k := t.keyedRelation()
	if k == nil {
		return
	}
	t.followers = slices.DeleteFunc(t.followers, func(f *follower) bool { return f.client == nil && f.relation.dropped })
	if len(t.followers) < maxFollowers {
		f := &follower{text: fmt.Sprint("live", len(t.texts)), rows: bag{}, query: &query{
			itemSelection: t.itemSelection(), plan: machine.Pick(t.r, "routed", "routed", "incremental", "recomputed"), relation: k, number: t.sent,
			followed: true,
		}}
		t.followers, t.texts[f.text] = append(t.followers, f), f.query
	}
	switch f := machine.Pick(t.r, t.followers...); {
	case f.client == nil:
		t.run(f)
	case t.r.IntN(2) == 0:
		f.client.cancel(f.id)
	case f.client.stalled:
		t.resume(f.client)
	default:
		f.client.stall()
	}
}

func (t *trial) run(f *follower) {
	if f.cursor == "" { // it starts anew
		f.columns = nil
	}
	c := t.newClient()
	f.client, f.id, f.greeted, f.ready = c, 0, false, false
	c.ask(func(id uint64) (messages.Request, *call) {
		what, rows, floor := fmt.Sprintf("#%d (%s, from %d)", id, f, f.at), maps.Clone(f.rows), f.relation.head
		f.id = id
		return &messages.Live{ID: id, SQL: f.text, After: f.cursor}, &call{what: what, lasting: true, reply: func(reply messages.Reply) bool {
			delivery, ok := reply.(*messages.Delivery)
			for i := 0; ok && i < len(delivery.Commits); i++ {
				t.fold(f, what, rows, &delivery.Commits[i], floor)
			}
			if failed, refused := reply.(*messages.Failed); refused {
				t.excusedIn(what, failed.Err, f.relation)
			}
			if !ok {
				f.client = nil
			}
			return !ok
		}}
	})
}

func (t *trial) fold(f *follower, what string, rows bag, step *messages.Commit, floor uint64) {
	if f.greeted == (step.Marker == messages.SchemaMarker) {
		t.violate(ordered, "%s is told its schema twice, or not first", what)
	}
	f.greeted = true
	switch step.Marker {
	case messages.SchemaMarker:
		t.checkBinding(f, what, step)
	case messages.Reset:
		clear(rows)
		f.greeted, f.ready = false, false
	case messages.CaughtUp:
		if f.ready || step.Last < floor {
			t.violate(fresh, "%s is told caught_up twice, or at %d after number %d was seen", what, step.Last, floor)
		}
		f.ready = true
	case "":
		t.foldChanges(what, rows, step)
	}
	if step.Cursor == "" {
		return
	}
	if step.Last < f.at {
		t.violate(ordered, "%s goes from %d to %d", what, f.at, step.Last)
	}
	t.expect(seamless, what, f.relation, step.Last, rows, f.result)
	f.cursor, f.at, f.rows = step.Cursor, step.Last, maps.Clone(rows)
}

// foldChanges applies a step's changes to some rows.
func (t *trial) foldChanges(what string, rows bag, step *messages.Commit) {
	for _, c := range changesOf(t, step) {
		gone := map[messages.Op]item{messages.Update: c.old, messages.Delete: c.row}[c.op]
		if c.op != messages.Insert {
			rows.add(gone, -1)
			if rows[gone] < 0 {
				t.violate(seamless, "%s loses the row %v, which it does not have", what, gone)
			}
		}
		if c.op != messages.Delete {
			rows.add(c.row, 1)
		}
	}
}

// checkFollowers runs when all is quiet and every history is known. Each result must be of what is held now.
func (t *trial) checkFollowers() {
	t.checkStalls()
	for _, f := range t.followers {
		k := f.relation
		switch now := t.Journal.State().Relation(k.Generation); {
		case f.client == nil || f.client.stalled || t.Failure() != nil:
		case now == nil:
			t.violate(terminal, "%s outlives its relation", f)
		case !f.ready || f.at != k.head || !maps.Equal(f.rows, f.result(k.rowsAt(k.head, now.First()-1))):
			t.violate(liveness, "%s stays at %d of %d, with %v", f, f.at, k.head, f.rows)
		}
	}
}
