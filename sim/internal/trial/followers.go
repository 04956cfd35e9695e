package trial

import (
	"fmt"
	"maps"
	"slices"

	"github.com/leatdb/leat/messages"
)

// follower folds a live query's changes. It outlasts crashes, as an application's stored copy would.
type follower struct {
	*query
	text   string
	client *client // while it is running
	id     uint64

	columns   []messages.Order // that it is bound to
	rows      bag              // as of cursor
	cursor    messages.Cursor
	at        uint64
	hasSchema bool // it has been told the schema, and not reset since
	ready     bool // it has been told caught_up, and not reset since
}

const maxFollowers = 6

// followLive starts a new live query, resumes one, or stops one.
func (t *trial) followLive() {
	k := t.keyedRelation()
	if k == nil {
		return
	}
	t.followers = slices.DeleteFunc(t.followers, func(f *follower) bool {
		return f.client == nil && f.relation.dropped
	})
	if len(t.followers) < maxFollowers {
		q := &query{itemSelection: t.itemSelection(), relation: k, number: t.sent, followed: true}
		q.planKind = pick(t, routedPlan, routedPlan, incrementalPlan, recomputedPlan)
		text := fmt.Sprint("live", len(t.texts))
		t.texts[text] = q
		t.followers = append(t.followers, &follower{query: q, text: text, rows: bag{}})
	}
	f := pick(t, t.followers...)
	switch {
	case f.client == nil:
		t.run(f)
	case t.oneIn(2):
		f.client.cancel(f.id)
	case f.client.stalled:
		t.resume(f.client)
	default:
		f.client.stall()
	}
}

// run starts a follower's query, after its cursor if it has one.
func (t *trial) run(f *follower) {
	if f.cursor == "" { // it starts anew
		f.columns = nil
	}
	f.client = t.newClient()
	f.id = 0
	f.hasSchema, f.ready = false, false
	f.client.ask(func(id uint64) (messages.Request, *exchange) {
		f.id = id
		what := fmt.Sprintf("#%d (%s, from %d)", id, f, f.at)
		rows := maps.Clone(f.rows)
		floor := f.relation.head
		take := func(step *messages.Commit) { t.fold(f, what, rows, step, floor) }
		ended := func(err *messages.Error) {
			if err != nil {
				t.checkFailureIn(what, err, f.relation)
			}
			f.client = nil
		}
		request := &messages.Live{ID: id, SQL: f.text, After: f.cursor}
		return request, &exchange{what: what, lasting: true, reply: eachStep(take, ended)}
	})
}

// fold checks one step of a live query, and applies it to rows. The follower keeps them once the step has a cursor.
func (t *trial) fold(f *follower, what string, rows bag, step *messages.Commit, floor uint64) {
	if f.hasSchema == (step.Marker == messages.SchemaMarker) {
		t.violate(ordered, "%s is told its schema twice, or not first", what)
	}
	f.hasSchema = true
	switch step.Marker {
	case messages.SchemaMarker:
		t.checkBinding(f, what, step)
	case messages.Reset:
		clear(rows)
		f.hasSchema, f.ready = false, false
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
		if c.op != messages.Insert {
			gone := c.row
			if c.op == messages.Update {
				gone = c.old
			}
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
	t.checkMergedCaughtUp()
	for _, f := range t.followers {
		k := f.relation
		now := t.Journal.State().Relation(k.Generation)
		switch {
		case f.client == nil || f.client.stalled || t.Failure() != nil:
		case now == nil:
			t.violate(terminal, "%s outlives its relation", f)
		case !f.ready || f.at != k.head || !maps.Equal(f.rows, f.result(k.rowsAt(k.head, now.First()-1))):
			t.violate(liveness, "%s stays at %d of %d, with %v", f, f.at, k.head, f.rows)
		}
	}
}
