package trial

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

const itemIDs = 10

// keyedRelation returns one that is not known to be dropped. If there is none it asks for one, and returns nil.
func (t *trial) keyedRelation() *keyed {
	d := keyedDefinitions[pick(t, 0, 0, 1, 2)]
	if i := slices.IndexFunc(t.keyed, func(k *keyed) bool { return k.Name == d.Name && !k.dropped }); i >= 0 {
		return t.keyed[i]
	}
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		request := &messages.Create{ID: id, Definition: d, IfAbsent: true}
		return request, t.keyedExchange("create "+d.Name, nil, func(reply messages.Reply) {
			r := reply.(*messages.Described).Relation
			if !slices.ContainsFunc(t.keyed, func(k *keyed) bool { return k.Generation == r.Generation }) {
				t.keyed = append(t.keyed, &keyed{described: described{r}, trims: []uint64{0}})
			}
		})
	})
	return nil
}

// keyedExchange has one reply. It may fail as any request may, or with one of the allowed codes.
func (t *trial) keyedExchange(
	what string, k *keyed, answered func(messages.Reply), allowed ...messages.Code,
) *exchange {
	return oneReply(what, answered, func(err *messages.Error) { t.checkFailureIn(what, err, k, allowed...) })
}

// itemScan is an exchange that gathers the rows of a scan, and gives them to done at its end.
func (t *trial) itemScan(what string, done func(bag), failed func(*messages.Error)) *exchange {
	got := bag{}
	return &exchange{what: what, reply: func(reply messages.Reply) bool {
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

// maybeGone is no real code. Among allowed codes, it allows not_found once a drop of the relation has been sent,
// since that takes along all that is derived from it.
const maybeGone messages.Code = "gone"

// checkFailureIn is checkFailure for a request about a keyed relation, which may also fail with the allowed codes.
func (t *trial) checkFailureIn(what string, err *messages.Error, k *keyed, allowed ...messages.Code) {
	dropSent := k != nil && k.dropSent
	switch {
	case dropSent && err.Code == messages.ErrDropped:
		k.dropped = true
	case dropSent && err.Code == messages.ErrNotFound && slices.Contains(allowed, maybeGone):
	case dropSent && t.answering.remote != nil && strings.HasPrefix(err.Message, "the change was made"):
		// Its reply was lost, and the drop came before the client could ask for the result.
	case !slices.Contains(allowed, err.Code):
		t.checkFailure(what, err, nil)
	}
}

func (t *trial) catchUpOnKeyed() {
	if k := t.keyedRelation(); k != nil {
		t.catchUpOn(k)
	}
}

// catchUpOn learns a relation's history up to now. It starts a little early, to see that the past has not changed.
func (t *trial) catchUpOn(k *keyed) {
	c := t.newClient()
	c.ask(func(id uint64) (messages.Request, *exchange) {
		overlap := t.Rand.Uint64N(min(k.known(), 20) + 1)
		from := max(k.known()-overlap, slices.Max(k.trims)) + 1
		what := fmt.Sprintf("follow %s from %d", k, from)
		var order stepOrder
		take := func(step *messages.Commit) {
			t.checkOrder(what, &order, step)
			switch step.Marker {
			case "":
				t.learnHistory(k, step)
			case messages.CaughtUp:
				c.cancel(id)
			}
		}
		ended := func(err *messages.Error) {
			if err != nil && (err.Code != messages.ErrTrimmed || slices.Max(k.trims) < from) {
				t.checkFailureIn(what, err, k)
			}
		}
		request := &messages.Subscribe{ID: id, Relation: k.target(), From: messages.Start{Seq: from}}
		return request, &exchange{what: what, reply: eachStep(take, ended)}
	})
}

// readKeyed scans now or at an earlier commit. Its client first asks where the relation
// ends, in the same step, so the rows must be exactly those at that number.
func (t *trial) readKeyed() {
	k := t.keyedRelation()
	if k == nil {
		return
	}
	s := t.itemSelection()
	c := t.writer()
	var last uint64
	describe := func(id uint64) (messages.Request, *exchange) {
		floor := k.head
		request := &messages.Describe{ID: id, Relation: k.target()}
		return request, t.keyedExchange("describe "+k.String(), k, func(reply messages.Reply) {
			last = reply.(*messages.Described).Relation.Last
			if last < floor {
				t.violate(durable, "%s ends at %d, though number %d was seen", k, last, floor)
			}
		})
	}
	scan := func(id uint64) (messages.Request, *exchange) {
		request := &messages.Scan{ID: id, Relation: k.target(), Selection: s.Selection}
		if k.known() > 0 && t.oneIn(2) {
			if earlier := k.history[t.Rand.Uint64N(k.known())].commit; earlier <= k.known() {
				request.Through = earlier
			}
		}
		what := fmt.Sprintf("#%d (scan %s %v through %d)", id, k, s.Selection, request.Through)
		floor := k.head
		done := func(got bag) {
			if c.node != nil && request.Through == 0 {
				t.expectSince(fresh, what, k, floor, got, s.apply)
			} else {
				t.expect(fresh, what, k, cmp.Or(request.Through, last), got, s.apply)
			}
		}
		failed := func(err *messages.Error) {
			if err.Code != messages.ErrTrimmed || request.Through == 0 || request.Through > slices.Max(k.trims) {
				t.checkFailureIn(what, err, k)
			}
		}
		return request, t.itemScan(what, done, failed)
	}
	c.askAll(describe, scan)
}

// alterKeyed trims, or adds a column that the trial never names.
func (t *trial) alterKeyed() {
	k := t.keyedRelation()
	if k == nil || k.known() == 0 {
		return
	}
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		request := &messages.Alter{ID: id, Relation: k.target()}
		last := k.history[t.Rand.Uint64N(k.known())].commit
		if last <= k.known() && !t.oneIn(4) {
			request.Change = messages.Trim{Before: last + 1}
			k.trims = append(k.trims, last)
		} else {
			column := messages.Column{Name: fmt.Sprint("c", id%3), Type: extraColumn.Type}
			request.Change = messages.AddColumn{Column: column, IfAbsent: true}
		}
		what := fmt.Sprintf("alter %s: %+v", k, request.Change)
		answered := func(reply messages.Reply) { t.checkHolder(k, reply.(*messages.Described).Relation) }
		return request, t.keyedExchange(what, k, answered, messages.ErrConflict) // something may hold a trim back
	})
}

func (t *trial) dropKeyed() {
	if k := t.keyedRelation(); k != nil {
		t.writer().ask(func(id uint64) (messages.Request, *exchange) {
			k.dropSent = true
			request := &messages.Drop{ID: id, Relation: k.target(), Cascade: true}
			return request, t.keyedExchange("drop "+k.String(), k, func(messages.Reply) { k.dropped = true })
		})
	}
}
