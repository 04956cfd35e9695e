package trial

import (
	"fmt"
	"maps"
	"slices"

	"github.com/leatdb/leat/messages"
)

// changingReader is a scan or a subscription in a trial about migrations.
type changingReader struct {
	of      *changing
	what    string
	client  *client
	filters []messages.Filter
	matches func(value int64) bool
	seen    map[int64]bool
	ended   bool
}

// newChangingReader returns one that takes every row or, if it is to filter, perhaps only some values.
func (t *trial) newChangingReader(c *changing, what string, filter bool) *changingReader {
	r := &changingReader{of: c, what: what, seen: map[int64]bool{}, matches: func(int64) bool { return true }}
	if !filter || t.oneIn(4) {
		return r
	}
	operand, operator := valueOf(t.Rand.Int64N(4)), pick(t, messages.Equal, messages.Equal, messages.Greater)
	r.filters = []messages.Filter{{Column: c.columnNames()[1], Operator: operator, Values: []any{operand}}}
	r.what += fmt.Sprint(r.filters)
	r.matches = func(value int64) bool {
		return operator == messages.Equal && value == operand || operator == messages.Greater && value > operand
	}
	return r
}

// checkChangingRows requires each row to have its id's value, and the default of the added column if it has that.
func (t *trial) checkChangingRows(r *changingReader, rows *messages.Batch) {
	for i := range rows.Len() {
		got := []string{"NULL", "NULL", "NULL"}
		for column := range rows.Schema().Len() {
			if cell := rows.Cell(i, column); cell != nil {
				got[column] = rows.Schema().Column(column).Type.Format(cell)
			}
		}
		id, _ := rows.Schema().Column(0).Type.Value(rows.Cell(i, 0)).(int64)
		switch {
		case got[1] != fmt.Sprint(valueOf(id)), rows.Schema().Len() > 2 && got[2] != "x":
			t.violate(durable, "%s reads the row %v, whose value was %d", r.what, got, valueOf(id))
		case !r.matches(valueOf(id)):
			t.violate(routed, "%s reads the row %v", r.what, got)
		case r.of.refused[id]:
			t.violate(honest, "%s reads the row %v, which was refused", r.what, got)
		}
		r.seen[id] = true
	}
}

// checkChangingSeen requires a reader to have had those of some rows that it selects.
func (t *trial) checkChangingSeen(r *changingReader, ids map[int64]bool) {
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		if r.matches(valueOf(id)) && !r.seen[id] {
			t.violate(seamless, "%s lacks the row %d", r.what, id)
		}
	}
}

func (t *trial) scanChanging(c *changing) {
	t.scanChangingIn(t.newChangingReader(c, "scan "+c.known.Name, true), c.target())
}

func (t *trial) scanCopy(c *changing) {
	t.scanChangingIn(t.newChangingReader(c, "scan "+c.view, false), messages.Target{Name: c.view})
}

func (t *trial) scanChangingIn(r *changingReader, target messages.Target) {
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		stored := maps.Clone(r.of.stored)
		request := &messages.Scan{ID: id, Relation: target, Selection: messages.Selection{Filters: r.filters}}
		return request, &exchange{what: r.what, reply: func(reply messages.Reply) bool {
			switch reply := reply.(type) {
			case *messages.Page:
				t.checkChangingRows(r, reply.Rows)
				return false
			case *messages.Failed:
				t.checkChangingFailure(r, reply.Err)
			default:
				t.checkChangingSeen(r, stored)
			}
			return true
		}}
	})
}

// checkChangingFailure lets a read be refused for its names only before it has had a row.
func (t *trial) checkChangingFailure(r *changingReader, err *messages.Error) {
	switch {
	case err.Code == messages.ErrStalled && (t.Damaged || t.lastDamaged > 0):
	case len(r.seen) > 0:
		t.checkFailure(r.what, err, nil)
	default:
		t.orOutdated(r.of, r.what, messages.ErrInvalid)(err)
	}
}

func (t *trial) listening(r *changingReader) bool {
	return !r.ended && !r.client.dead && slices.Contains(t.clients, r.client)
}

// followChanging subscribes from the beginning, with the relation's columns or with those that it has now.
func (t *trial) followChanging(c *changing) {
	const most = 4
	c.readers = slices.DeleteFunc(c.readers, func(r *changingReader) bool { return !t.listening(r) })
	if len(c.readers) >= most {
		return
	}
	r := t.newChangingReader(c, "subscribe to "+c.known.Name, true)
	r.client, c.readers = t.newClient(), append(c.readers, r)
	r.client.ask(func(id uint64) (messages.Request, *exchange) {
		request := &messages.Subscribe{
			ID: id, Relation: c.target(), From: messages.Start{Beginning: true},
			Selection: messages.Selection{Filters: r.filters}, Columns: pick(t, nil, c.columnNames()),
		}
		take := func(step *messages.Commit) {
			t.checkChangingRows(r, step.Rows)
			t.checkChangingRows(r, step.Old)
		}
		ended := func(err *messages.Error) {
			if r.ended = true; err != nil {
				t.checkChangingFailure(r, err)
			}
		}
		return request, &exchange{what: r.what, lasting: true, reply: eachStep(take, ended)}
	})
}

// checkChanging runs when all is quiet. Every subscriber must have had all its rows, and so must the views.
func (t *trial) checkChanging() {
	for _, c := range t.changing {
		for _, r := range c.readers {
			if t.listening(r) && !t.Down() {
				t.checkChangingSeen(r, c.stored)
			}
		}
		t.scanChangingIn(t.newChangingReader(c, "audit "+c.known.Name, false), c.target())
		t.scanCopy(c)
	}
	if t.changing == nil || t.Down() {
		return
	}
	state := t.Journal.State()
	for _, c := range t.changing {
		own := state.Relation(c.known.Generation)
		if named, _ := state.Lookup(messages.Target{Name: own.Name}); named != own {
			t.violate(durable, "the name %q does not lead to the relation that has it", own.Name)
		}
	}
	t.settle()
}
