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
	name, output string
	function     bool // it is a Go function, which fails while poisoned
	poisoned     bool
	created      bool
}

const maxDerived = 5

// derive makes a view, a view of a view, or a transform. It asks again for any that a crash may have undone or left without its function.
func (t *trial) derive() {
	k := t.keyedRelation()
	if k == nil {
		return
	}
	t.derived = slices.DeleteFunc(t.derived, func(d *derived) bool { return d.relation.dropped })
	if len(t.derived) < maxDerived {
		d := &derived{name: fmt.Sprint("d", len(t.texts)), query: &query{
			itemSelection: t.itemSelection(), plan: machine.Pick(t.r, "routed", "incremental", "recomputed"), relation: k, number: 1,
		}}
		d.output = d.name
		if over := machine.Pick(t.r, append(t.derived, nil, nil)...); over != nil && over.created && !over.function {
			d.query = &query{itemSelection: over.itemSelection, plan: over.plan, relation: over.relation, number: 1, copyOf: over.output}
		} else if k.Kind == messages.Stream && t.r.IntN(3) > 0 {
			d.plan, d.output, d.function = "routed", d.name+"_out", t.r.IntN(2) == 0
		}
		t.derived, t.texts[d.name] = append(t.derived, d), d.query
	}
	t.declare(machine.Pick(t.r, t.derived...))
}

var errPoisoned = errors.New("poisoned")

func (t *trial) declare(d *derived) {
	c := t.writer()
	if d.function {
		c = t.localWriter()
	}
	c.ask(func(id uint64) (messages.Request, *call) {
		var request messages.Request = &messages.CreateView{ID: id, Name: d.name, SQL: d.name, IfAbsent: true}
		if d.output != d.name {
			transform := &messages.CreateTransform{ID: id, Name: d.name, Into: d.output, IfAbsent: true, SQL: d.name}
			request = transform
			if d.function {
				transform.SQL, transform.Source, transform.Columns = "", d.relation.target(), itemColumns
				transform.Definition, transform.Func = &messages.Definition{Columns: keyedDefinitions[0].Columns}, d.transform
			}
		}
		return request, t.keyedCall(fmt.Sprintf("declare %s as %s", d.name, d), d.relation, func(messages.Reply) { d.created = true }, maybeGone)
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
			d.poisoned = !d.poisoned && t.r.IntN(3) == 0
			if !d.poisoned {
				t.resumeDerived(d)
			}
		}
	}
}

func (t *trial) resumeDerived(d *derived) {
	t.writer().ask(func(id uint64) (messages.Request, *call) {
		request := &messages.Alter{ID: id, Relation: messages.Target{Name: d.name}, Change: messages.Resume{}}
		return request, oneReply("resume "+d.name, func(messages.Reply) {}, func(err *messages.Error) {
			if err.Code != messages.ErrTrimmed || d.output == d.name || len(d.relation.trims) < 2 {
				t.excusedIn("resume "+d.name, err, d.relation, maybeGone)
			}
		})
	})
}

func (t *trial) readDerived() {
	if len(t.derived) > 0 {
		t.readOutput(machine.Pick(t.r, t.derived...), false)
	}
}

// readOutput holds an output to its query at exactly the moment that the read began, which its
// client finds out in the same step. That is Fresh and Coherent, and for a transform exactly once.
func (t *trial) readOutput(d *derived, mustWork bool) {
	if !d.created {
		return
	}
	var at uint64
	k, described, c := d.relation, false, t.writer()
	c.askAll(func(id uint64) (messages.Request, *call) {
		return &messages.Describe{ID: id, Relation: k.target()}, t.keyedCall("describe "+k.String(), k, func(reply messages.Reply) {
			at, described = reply.(*messages.Described).Relation.Last, true
		})
	}, func(id uint64) (messages.Request, *call) {
		what, floor := fmt.Sprintf("#%d (scan %s, which is %s)", id, d.output, d), k.head
		return &messages.Scan{ID: id, Relation: messages.Target{Name: d.output}}, t.itemScan(what, func(got bag) {
			// A target outlasts its transform, and is then just a stream.
			switch {
			case k.dropSent && (d.output != d.name || d.copyOf != ""):
			case c.node != nil:
				t.expectSince(coherent, what, k, floor, got, d.result)
			case described:
				t.expect(coherent, what, k, at, got, d.result)
			}
		}, func(err *messages.Error) { t.checkUnreadable(what, d, err, mustWork) })
	})
}

// followDerived subscribes to an output from its start. At caught_up, its changes must add up to what the
// query gives at some moment since the request. Only a stall excuses that, and a Go function often has one.
func (t *trial) followDerived() {
	d := machine.Pick(t.r, append(t.derived, nil)...)
	if d == nil || !d.created || d.function {
		return
	}
	k, c := d.relation, t.newClient()
	c.ask(func(id uint64) (messages.Request, *call) {
		what, floor, got := fmt.Sprintf("#%d (subscribe to %s, which is %s)", id, d.output, d), k.head, bag{}
		request := &messages.Subscribe{ID: id, Relation: messages.Target{Name: d.output}, From: messages.Start{Seq: 1}}
		return request, &call{what: what, reply: func(reply messages.Reply) bool {
			if failed, refused := reply.(*messages.Failed); refused {
				t.checkUnreadable(what, d, failed.Err, false)
			}
			delivery, ok := reply.(*messages.Delivery)
			for i := 0; ok && i < len(delivery.Commits); i++ {
				switch step := &delivery.Commits[i]; step.Marker {
				case "":
					t.foldChanges(what, got, step)
				case messages.CaughtUp:
					c.cancel(id)
					if !k.dropSent && t.Trace.Counts["fault: "+string(machine.DamagedFile)] == 0 {
						t.expectSince(fresh, what, k, floor, maps.Clone(got), d.result)
					}
				}
			}
			return !ok
		}}
	})
}

func (t *trial) checkUnreadable(what string, d *derived, err *messages.Error, mustWork bool) {
	switch {
	case err.Code != messages.ErrStalled:
		// A maintainer may be resting from a fault that came before the read.
		if err.Code != messages.ErrUnavailable || mustWork || !t.troubled() {
			t.excusedIn(what, err, d.relation, maybeGone)
		}
	case d.function && (!mustWork || len(d.relation.trims) > 1): // one that is stalled holds no trim back
	case t.Trace.Counts["fault: "+string(machine.DamagedFile)] > 0:
	default:
		t.violate(liveness, "%s is stalled for no reason: %v", what, err)
	}
}

// checkDerived runs once faults have stopped.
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

// index makes or drops one on the columns that scans filter by. No answer may depend on it.
func (t *trial) index() {
	k := t.keyedRelation()
	if k == nil {
		return
	}
	column := machine.Pick(t.r, "b", "id")
	name := fmt.Sprintf("%s_%d", column, k.Generation)
	t.writer().ask(func(id uint64) (messages.Request, *call) {
		var request messages.Request = &messages.CreateIndex{ID: id, Name: name, Relation: k.target(), Columns: []string{column}, IfAbsent: true}
		if t.r.IntN(4) == 0 {
			request = &messages.Drop{ID: id, Relation: messages.Target{Name: name}, IfExists: true}
		}
		return request, t.keyedCall(fmt.Sprintf("%T %s", request, name), k, func(messages.Reply) {})
	})
}
