package trial

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

// derived is a view or a transform, whose output must be what its query gives.
type derived struct {
	*query
	name     string
	output   string // the view itself, or the transform's target
	function bool   // it is a Go function, which fails on some rows while it is poisoned
	poisoned bool
	created  bool
}

func (d *derived) isView() bool { return d.output == d.name }

const maxDerived = 5

// derive declares a view, a view of a view, or a transform. That may be one that it has declared before, since a
// crash may have undone that or left it without its function.
func (t *trial) derive() {
	k := t.keyedRelation()
	if k == nil {
		return
	}
	t.derived = slices.DeleteFunc(t.derived, func(d *derived) bool { return d.relation.dropped })
	if len(t.derived) < maxDerived {
		d := t.newDerived(k)
		t.derived = append(t.derived, d)
		t.texts[d.name] = d.query
	}
	t.declare(pick(t, t.derived...))
}

func (t *trial) newDerived(k *keyed) *derived {
	name := fmt.Sprint("d", len(t.texts))
	d := &derived{name: name, output: name, query: &query{relation: k, number: 1}}
	d.itemSelection = t.itemSelection()
	d.planKind = pick(t, routedPlan, incrementalPlan, recomputedPlan)
	source := pick(t, append(t.derived, nil, nil)...)
	switch {
	case source != nil && source.created && !source.function: // a view that copies another's output
		d.itemSelection, d.planKind, d.relation = source.itemSelection, source.planKind, source.relation
		d.copyOf = source.output
	case k.Kind == messages.Stream && !t.oneIn(3): // a transform
		d.planKind = routedPlan
		d.output = name + "_out"
		d.function = t.oneIn(2)
		d.poisoned = d.function && t.oneIn(2)
	}
	return d
}

var errPoisoned = errors.New("poisoned")

func (t *trial) declare(d *derived) {
	c := t.writer()
	if d.function {
		c = t.localWriter() // a function cannot cross the network
	}
	c.ask(func(id uint64) (messages.Request, *exchange) {
		what := fmt.Sprintf("declare %s as %s", d.name, d)
		created := func(messages.Reply) { d.created = true }
		return d.request(id), t.keyedExchange(what, d.relation, created, maybeGone)
	})
}

func (d *derived) request(id uint64) messages.Request {
	switch {
	case d.isView():
		return &messages.CreateView{ID: id, Name: d.name, SQL: d.name, IfAbsent: true}
	case !d.function:
		return &messages.CreateTransform{ID: id, Name: d.name, Into: d.output, IfAbsent: true, SQL: d.name}
	}
	return &messages.CreateTransform{
		ID: id, Name: d.name, Into: d.output, IfAbsent: true,
		Source: d.relation.target(), Columns: itemColumns,
		Definition: &messages.Definition{Columns: keyedDefinitions[0].Columns}, Func: d.transform,
	}
}

// replaceDerived gives a view or a transform a query with the same result, and for a view perhaps another plan.
// So every check of its output holds across the swap.
func (t *trial) replaceDerived() {
	d := pick(t, append(t.derived, nil)...)
	if d == nil || !d.created || d.function {
		return
	}
	next, text := *d.query, d.name+" replaced"
	if d.isView() && t.oneIn(2) {
		next.copiesWhole, text = true, d.name+" recomputed"
		if next.planKind == routedPlan {
			next.planKind = recomputedPlan
		}
	}
	t.texts[text] = &next
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		var request messages.Request = &messages.CreateView{ID: id, Name: d.name, SQL: text, OrReplace: true}
		if !d.isView() {
			request = &messages.CreateTransform{ID: id, Name: d.name, Into: d.output, SQL: text, OrReplace: true}
		}
		return request, t.keyedExchange("replace "+d.name+" by "+text, d.relation, ignoreReply, maybeGone)
	})
}

func (d *derived) transform(step messages.Commit) (messages.Rows, error) {
	rows, err := messages.Decode[item](step.Rows)
	var kept []storedItem
	for _, row := range rows {
		if d.poisoned && row.ID == 0 {
			return nil, errPoisoned
		}
		if d.matches(row) {
			kept = append(kept, row.stored())
		}
	}
	return messages.Structs(kept), err
}

// poison makes a function fail on some rows, or puts it right and resumes it.
func (t *trial) poison() {
	for _, d := range t.derived {
		if d.function && d.created {
			d.poisoned = !d.poisoned && t.oneIn(2)
			if !d.poisoned {
				t.resumeDerived(d)
			}
		}
	}
}

func (t *trial) resumeDerived(d *derived) {
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		what := "resume " + d.name
		request := &messages.Alter{ID: id, Relation: messages.Target{Name: d.name}, Change: messages.Resume{}}
		return request, t.keyedExchange(what, d.relation, ignoreReply, maybeGone)
	})
}

func (t *trial) readDerived() {
	if len(t.derived) > 0 {
		t.readOutput(pick(t, t.derived...), false)
	}
}

// cutOvertaken is counted when a read takes a later moment, because a query that it waited for was replaced.
const cutOvertaken = "path: cut overtaken by a replacement"

// readOutput requires an output to be what its query gives at exactly the moment that the read began, which its
// client finds out in the same step. That checks Fresh and Coherent, and that a transform writes each row once.
func (t *trial) readOutput(d *derived, mustWork bool) {
	if !d.created {
		return
	}
	k := d.relation
	c := t.writer()
	var last uint64
	lastIsKnown := false
	describe := func(id uint64) (messages.Request, *exchange) {
		request := &messages.Describe{ID: id, Relation: k.target()}
		return request, t.keyedExchange("describe "+k.String(), k, func(reply messages.Reply) {
			last = reply.(*messages.Described).Relation.Last
			lastIsKnown = true
		})
	}
	scan := func(id uint64) (messages.Request, *exchange) {
		what := fmt.Sprintf("#%d (scan %s, which is %s)", id, d.output, d)
		floor, overtaken := k.head, t.Trace.Counts[cutOvertaken]
		done := func(got bag) {
			switch {
			case k.dropSent && (!d.isView() || d.copyOf != ""):
				// A target outlasts its transform, and is then just a stream.
			case c.node != nil, t.Trace.Counts[cutOvertaken] != overtaken:
				t.expectSince(coherent, what, k, floor, got, d.result)
			case lastIsKnown:
				t.expect(coherent, what, k, last, got, d.result)
			}
		}
		failed := func(err *messages.Error) { t.checkUnreadable(what, d, err, mustWork) }
		return &messages.Scan{ID: id, Relation: messages.Target{Name: d.output}}, t.itemScan(what, done, failed)
	}
	c.askAll(describe, scan)
}

// followDerived subscribes to an output from its start. At caught_up, its changes must add up to what the query
// gives at some moment since the request. That need not hold during a stall, so it leaves out Go functions.
func (t *trial) followDerived() {
	d := pick(t, append(t.derived, nil)...)
	if d == nil || !d.created || d.function {
		return
	}
	k := d.relation
	c := t.newClient()
	c.ask(func(id uint64) (messages.Request, *exchange) {
		what := fmt.Sprintf("#%d (subscribe to %s, which is %s)", id, d.output, d)
		floor := k.head
		got := bag{}
		take := func(step *messages.Commit) {
			switch step.Marker {
			case "":
				t.foldChanges(what, got, step)
			case messages.CaughtUp:
				c.cancel(id)
				if !k.dropSent && !t.everDamaged() {
					t.expectSince(fresh, what, k, floor, maps.Clone(got), d.result)
				}
			}
		}
		ended := func(err *messages.Error) {
			if err != nil {
				t.checkUnreadable(what, d, err, false)
			}
		}
		request := &messages.Subscribe{ID: id, Relation: messages.Target{Name: d.output}, From: messages.Start{Seq: 1}}
		return request, &exchange{what: what, reply: eachStep(take, ended)}
	})
}

// everDamaged reports whether any process has had a damaged file, which may have stalled a maintainer.
func (t *trial) everDamaged() bool { return t.Trace.Counts["fault: "+string(machine.DamagedFile)] > 0 }

// checkUnreadable checks the error of a read of an output. mustWork is set once faults and poison have ended.
func (t *trial) checkUnreadable(what string, d *derived, err *messages.Error, mustWork bool) {
	switch {
	case err.Code != messages.ErrStalled:
		// A maintainer may still be waiting to retry after a fault that came before the read.
		if err.Code != messages.ErrUnavailable || mustWork || !t.faultHasStruck() {
			t.checkFailureIn(what, err, d.relation, maybeGone)
		}
	case d.function && !mustWork:
	case t.everDamaged():
	default:
		t.violate(liveness, "%s is stalled for no reason: %v", what, err)
	}
}

// checkDerived runs once faults have stopped. It resumes each view and transform, which must then be right.
func (t *trial) checkDerived() {
	for _, d := range t.derived {
		d.poisoned = false
		if d.created {
			t.declare(d)
		}
	}
	t.settle()
	for _, d := range t.derived {
		if d.created {
			t.resumeDerived(d)
		}
	}
	t.settle()
	for _, d := range t.derived {
		t.readOutput(d, true)
	}
	t.settle()
	t.expireViews()
}

// index makes or drops an index on a column that scans filter by. No answer may depend on it.
func (t *trial) index() {
	k := t.keyedRelation()
	if k == nil {
		return
	}
	column := pick(t, "b", "id")
	name := fmt.Sprintf("%s_%d", column, k.Generation)
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		var request messages.Request = &messages.CreateIndex{
			ID: id, Name: name, Relation: k.target(), Columns: []string{column}, IfAbsent: true,
		}
		if t.oneIn(4) {
			request = &messages.Drop{ID: id, Relation: messages.Target{Name: name}, IfExists: true}
		}
		return request, t.keyedExchange(fmt.Sprintf("%T %s", request, name), k, ignoreReply)
	})
}
