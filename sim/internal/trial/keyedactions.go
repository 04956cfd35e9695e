package trial

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

const itemIDs = 10

// keyedRelation returns one that is not known to be dropped. If there is none it asks for one, and returns nil.
func (t *trial) keyedRelation() *keyed {
	d := keyedDefinitions[machine.Pick(t.r, 0, 0, 1, 2)]
	if i := slices.IndexFunc(t.keyed, func(k *keyed) bool { return k.Name == d.Name && !k.dropped }); i >= 0 {
		return t.keyed[i]
	}
	t.writer().ask(func(id uint64) (messages.Request, *call) {
		return &messages.Create{ID: id, Definition: d, IfAbsent: true}, t.keyedCall("create "+d.Name, nil, func(reply messages.Reply) {
			r := reply.(*messages.Described).Relation
			if !slices.ContainsFunc(t.keyed, func(k *keyed) bool { return k.Generation == r.Generation }) {
				t.keyed = append(t.keyed, &keyed{subject: subject{r}, trims: []uint64{0}})
			}
		})
	})
	return nil
}

// keyedCall is a call with one reply, which is given to answered unless it is a failure with one of the codes that are allowed.
func (t *trial) keyedCall(what string, k *keyed, answered func(messages.Reply), allowed ...messages.Code) *call {
	return oneReply(what, answered, func(err *messages.Error) { t.excusedIn(what, err, k, allowed...) })
}

// itemScan is a call that gathers the rows of a scan, and gives them to done at its end.
func (t *trial) itemScan(what string, done func(bag), failed func(*messages.Error)) *call {
	got := bag{}
	return &call{what: what, reply: func(reply messages.Reply) bool {
		switch reply := reply.(type) {
		case *messages.Page:
			for _, row := range decode[item](t, reply.Rows) {
				got.add(row, 1)
			}
			return false
		case *messages.Done:
			done(got)
		case *messages.Failed:
			failed(reply.Err)
		}
		return true
	}}
}

// maybeGone stands for not_found, if the relation that something followed may have been dropped.
const maybeGone messages.Code = "gone"

func (t *trial) excusedIn(what string, err *messages.Error, k *keyed, allowed ...messages.Code) {
	switch dropping := k != nil && k.dropSent; {
	case dropping && err.Code == messages.ErrDropped:
		k.dropped = true
	case dropping && err.Code == messages.ErrNotFound && slices.Contains(allowed, maybeGone):
	case !slices.Contains(allowed, err.Code):
		t.excused(what, err, nil)
	}
}

func (t *trial) edit() {
	k := t.keyedRelation()
	if k == nil {
		return
	}
	rows := make([]item, machine.Pick(t.r, 1, 1, 2, 4, 40))
	for i := range rows {
		rows[i] = item{machine.Pick(t.r, keys[:3]...), t.r.Int64N(itemIDs), t.r.Int64N(100), t.r.Int64N(3)}
	}
	var asked messages.Terms
	if k.Kind == messages.Table {
		asked.Action = machine.Pick(t.r, messages.InsertRows, messages.UpsertRows, messages.UpsertRows, messages.UpdateRows, messages.DeleteRows)
		asked.SkipExisting = asked.Action == messages.InsertRows && t.r.IntN(2) == 0
		if t.r.IntN(5) == 0 {
			asked.IfKeys = []messages.KeySeq{{Key: messages.Key{rows[0].Key}, Seq: k.lastOf(rows[0].Key, k.known())}}
		}
	}
	t.writer().ask(func(id uint64) (messages.Request, *call) {
		var request messages.Request = &messages.Append{ID: id, Relation: k.target(), Rows: encodeItems(rows, asked.Action), Terms: asked}
		if len(rows) > 4 {
			request = &messages.Ingest{ID: id, Relation: k.target(), Terms: asked, Source: func(yield func(messages.Rows, error) bool) {
				for part := range slices.Chunk(rows, 15) {
					if !yield(encodeItems(part, asked.Action), nil) {
						return
					}
				}
			}}
		}
		what := fmt.Sprintf("write %v to %s, with action %d", rows[:min(len(rows), 4)], k, asked.Action)
		return request, t.keyedCall(what, k, func(reply messages.Reply) {
			if receipt := reply.(*messages.Appended).Receipt; receipt.Last > 0 {
				k.when(receipt.Last, func() { t.checkEdit(what, k, rows, asked, receipt) })
			}
		}, messages.ErrConflict, messages.ErrNotFound, messages.ErrOverloaded)
	})
}

func encodeItems(rows []item, action messages.Action) messages.Rows {
	stored, ids := make([]storedItem, len(rows)), make([]struct{ ID int64 }, len(rows))
	for i, row := range rows {
		stored[i], ids[i].ID = row.stored(), row.ID
	}
	if action == messages.DeleteRows {
		return messages.Structs(ids)
	}
	return messages.Structs(stored)
}

// lastOf counts an update for the key that it takes a row from too.
func (k *keyed) lastOf(key string, through uint64) uint64 {
	for ; through > 0; through-- {
		if c := k.history[through-1]; c.row.Key == key || c.op == messages.Update && c.old.Key == key {
			break
		}
	}
	return through
}

// checkEdit is the specification of a write: it makes the changes that it should have, from the rows before it.
func (t *trial) checkEdit(what string, k *keyed, rows []item, asked messages.Terms, receipt messages.Receipt) {
	var want []change
	current, allowed := k.rowsAt(receipt.First-1, 0), true
	for _, condition := range asked.IfKeys {
		allowed = k.lastOf(condition.Key[0].(string), receipt.First-1) == condition.Seq
	}
	for _, row := range rows {
		key := item{ID: row.ID}
		was, exists := current[key]
		exists = exists && k.Kind == messages.Table
		switch {
		case asked.Action == messages.DeleteRows && exists:
			want = append(want, change{op: messages.Delete, row: was, commit: receipt.Last})
			delete(current, key)
		case asked.Action == messages.DeleteRows, asked.SkipExisting && exists:
		case exists:
			want, allowed = append(want, change{messages.Update, row, was, receipt.Last}), allowed && asked.Action != messages.InsertRows
			current[key] = row
		default:
			want, allowed = append(want, change{row: row, commit: receipt.Last}), allowed && asked.Action != messages.UpdateRows
			current[key] = row
		}
	}
	if got := k.history[receipt.First-1 : receipt.Last]; !allowed || !slices.Equal(got, want) || int(receipt.Skipped) != len(rows)-len(want) {
		t.violate(terms, "%s, allowed %t, made the changes %v, and not %v", what, allowed, got, want)
	}
}

func (t *trial) catchUpOnKeyed() {
	if k := t.keyedRelation(); k != nil {
		t.catchUpOn(k)
	}
}

// catchUpOn learns a relation's history up to now. It starts a little early, to see that the past holds.
func (t *trial) catchUpOn(k *keyed) {
	c := t.newClient()
	c.ask(func(id uint64) (messages.Request, *call) {
		from := max(k.known()+1-t.r.Uint64N(min(k.known(), 20)+1), slices.Max(k.trims)+1)
		what := fmt.Sprintf("follow %s from %d", k, from)
		var order stepOrder
		return &messages.Subscribe{ID: id, Relation: k.target(), From: messages.Start{Seq: from}}, &call{what: what, reply: func(reply messages.Reply) bool {
			delivery, ok := reply.(*messages.Delivery)
			if failed, refused := reply.(*messages.Failed); refused && (failed.Err.Code != messages.ErrTrimmed || slices.Max(k.trims) < from) {
				t.excusedIn(what, failed.Err, k)
			}
			for i := 0; ok && i < len(delivery.Commits); i++ {
				step := &delivery.Commits[i]
				t.checkOrder(what, &order, step)
				if step.Marker == "" {
					t.learnHistory(k, step)
				} else if step.Marker == messages.CaughtUp {
					c.cancel(id)
				}
			}
			return !ok
		}}
	})
}

// readKeyed scans now or at an earlier commit. Its client first asks where the relation
// ends, in the same step, so the rows must be exactly those at that number.
func (t *trial) readKeyed() {
	k := t.keyedRelation()
	if k == nil {
		return
	}
	var at uint64
	s, c := t.itemSelection(), t.writer()
	c.askAll(func(id uint64) (messages.Request, *call) {
		floor := k.head
		return &messages.Describe{ID: id, Relation: k.target()}, t.keyedCall("describe "+k.String(), k, func(reply messages.Reply) {
			at = reply.(*messages.Described).Relation.Last
			if at < floor {
				t.violate(durable, "%s ends at %d, though number %d was seen", k, at, floor)
			}
		})
	}, func(id uint64) (messages.Request, *call) {
		request := &messages.Scan{ID: id, Relation: k.target(), Selection: s.Selection}
		if k.known() > 0 && t.r.IntN(2) == 0 {
			if earlier := k.history[t.r.Uint64N(k.known())].commit; earlier <= k.known() {
				request.Through = earlier
			}
		}
		what, floor := fmt.Sprintf("#%d (scan %s %v through %d)", id, k, s.Selection, request.Through), k.head
		return request, t.itemScan(what, func(got bag) {
			if c.node != nil && request.Through == 0 {
				t.expectSince(fresh, what, k, floor, got, s.apply)
			} else {
				t.expect(fresh, what, k, cmp.Or(request.Through, at), got, s.apply)
			}
		}, func(err *messages.Error) {
			if err.Code != messages.ErrTrimmed || request.Through == 0 || request.Through > slices.Max(k.trims) {
				t.excusedIn(what, err, k)
			}
		})
	})
}

// alterKeyed trims, or adds a column that the trial never names.
func (t *trial) alterKeyed() {
	k := t.keyedRelation()
	if k == nil || k.known() == 0 {
		return
	}
	t.writer().ask(func(id uint64) (messages.Request, *call) {
		var change messages.Alteration = messages.AddColumn{Column: messages.Column{Name: fmt.Sprint("c", id%3), Type: extraColumn.Type}, IfAbsent: true}
		if last := k.history[t.r.Uint64N(k.known())].commit; last <= k.known() && t.r.IntN(4) > 0 {
			change, k.trims = messages.Trim{Before: last + 1}, append(k.trims, last)
		}
		return &messages.Alter{ID: id, Relation: k.target(), Change: change}, t.keyedCall(fmt.Sprintf("alter %s: %+v", k, change), k, func(messages.Reply) {})
	})
}

func (t *trial) dropKeyed() {
	if k := t.keyedRelation(); k != nil {
		t.writer().ask(func(id uint64) (messages.Request, *call) {
			k.dropSent = true
			return &messages.Drop{ID: id, Relation: k.target(), Cascade: true}, t.keyedCall("drop "+k.String(), k, func(messages.Reply) { k.dropped = true })
		})
	}
}
