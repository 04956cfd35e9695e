package trial

import (
	"fmt"

	"github.com/leatdb/leat/messages"
)

// consumer is the holders, one after another, of a relation's named subscription.
type consumer struct {
	holder    *client
	id        uint64
	holders   int             // requests to hold it that have not ended
	requests  int             // to hold it or to let it go, in all
	lastEnded uint64          // when the last of those did
	asked     map[uint64]int  // for each commit, when its acknowledgement was first sent
	floor     uint64          // all up to here is known to be acknowledged, on disk
	behind    messages.Cursor // that of a commit before the one at floor, if one is known
	atFloor   messages.Cursor
}

// consume starts a holder, which acknowledges most of what it gets, or stops the one there is.
func (t *trial) consume() {
	k := t.keyedRelation()
	if k == nil {
		return
	}
	if k.consumer == nil {
		k.consumer = &consumer{asked: map[uint64]int{}}
	}
	if n := k.consumer; n.holder != nil && t.r.IntN(4) > 0 {
		n.requests++
		n.holder.cancel(n.id)
		return
	}
	n, c, name := k.consumer, t.newClient(), fmt.Sprint("named_", k.Generation)
	if n.floor > 0 && t.r.IntN(4) == 0 {
		t.misuseName(c, k, name)
		return
	}
	c.ask(func(id uint64) (messages.Request, *call) {
		what, floor, reached := fmt.Sprintf("#%d (hold %s)", id, name), n.floor, uint64(0)
		rival := n.holders > 0
		n.holders, n.requests = n.holders+1, n.requests+1
		requests := n.requests
		// Only a holder that may have lost the subscription may have an acknowledgement refused.
		secure := func() bool { return !rival && n.requests == requests && n.holder == c }
		request := &messages.Subscribe{ID: id, Relation: k.target(), Name: name, From: messages.Start{Seq: 1}}
		over := func() { n.holders, n.lastEnded = n.holders-1, uint64(t.sent)+1 }
		var order stepOrder
		return request, &call{what: what, lasting: true, over: over, reply: func(reply messages.Reply) bool {
			delivery, ok := reply.(*messages.Delivery)
			if !ok {
				if failed, refused := reply.(*messages.Failed); refused {
					allowed := []messages.Code{maybeGone}
					if rival || n.holders > 1 || n.lastEnded > id {
						allowed = append(allowed, messages.ErrConflict)
					}
					if len(k.trims) > 1 {
						allowed = append(allowed, messages.ErrTrimmed)
					}
					t.excusedIn(what, failed.Err, k, allowed...)
				}
				if n.holder == c {
					n.holder = nil
				}
				return true
			}
			n.holder, n.id = c, id
			for _, step := range delivery.Commits {
				t.checkOrder(what, &order, &step)
				if step.Marker == messages.SchemaMarker || step.More || t.Failure() != nil {
					continue
				}
				t.checkNothingSkipped(what, k, reached, step)
				reached = step.Last
				if step.Marker == "" && step.Last <= floor {
					t.violate(durable, "%s gets the commit that ends at %d, after all up to %d were acknowledged", what, step.Last, floor)
				}
				if step.Marker == "" && t.r.IntN(30) > 0 {
					t.acknowledge(c, k, name, step, secure)
				}
			}
			return false
		}}
	})
}

// stepOrder is what a subscription to all of a keyed relation has been given.
type stepOrder struct {
	schema   *messages.Schema
	seq      uint64
	caughtUp bool
}

// checkOrder fails if a step repeats a row or a marker.
func (t *trial) checkOrder(what string, had *stepOrder, step *messages.Commit) {
	switch {
	case step.Marker == messages.SchemaMarker:
		if had.schema != nil && had.schema.Equal(step.Schema) {
			t.violate(ordered, "%s is told the same schema twice", what)
		}
		had.schema = step.Schema
	case step.Marker == messages.CaughtUp && had.caughtUp:
		t.violate(fresh, "%s is told caught_up twice", what)
	case step.Last < had.seq || step.Rows.Len() > 0 && step.Seq(0) <= had.seq:
		t.violate(seamless, "%s goes back from number %d, in the commit that ends at %d", what, had.seq, step.Last)
	case step.More:
		had.seq = step.Seq(step.Rows.Len() - 1)
	default:
		had.seq, had.caughtUp = step.Last, had.caughtUp || step.Marker == messages.CaughtUp
	}
}

// checkNothingSkipped fails if a holder is taken past a commit that nobody has acknowledged.
func (t *trial) checkNothingSkipped(what string, k *keyed, reached uint64, step messages.Commit) {
	n, sent := k.consumer, t.sent
	k.when(step.Last, func() {
		for _, c := range k.history[reached:step.Last] {
			if at := n.asked[c.commit]; (c.commit < step.Last || step.Marker != "") && (at == 0 || at > sent) {
				t.violate(seamless, "%s goes from %d to %d, past the commit at %d, which was not acknowledged", what, reached, step.Last, c.commit)
			}
		}
	})
}

func (t *trial) acknowledge(c *client, k *keyed, name string, step messages.Commit, secure func() bool) {
	n := k.consumer
	c.ask(func(id uint64) (messages.Request, *call) {
		if n.asked[step.Last] == 0 {
			n.asked[step.Last] = t.sent
		}
		inTurn := n.floor < k.known() && k.history[n.floor].commit == step.Last
		request := &messages.Ack{ID: id, Subscription: name, Cursor: step.Cursor}
		what := fmt.Sprintf("acknowledge %d in %s", step.Last, name)
		return request, &call{what: what, reply: func(reply messages.Reply) bool {
			switch failed, refused := reply.(*messages.Failed); {
			case !refused && inTurn && step.Last > n.floor:
				n.floor, n.behind, n.atFloor = step.Last, n.atFloor, step.Cursor
			case refused && (failed.Err.Code != messages.ErrConflict || secure()):
				t.excusedIn(what, failed.Err, k, maybeGone)
			}
			return true
		}}
	})
}

// misuseName tries to move a subscription back, or to hold it with another selection. Each must be refused.
func (t *trial) misuseName(c *client, k *keyed, name string) {
	c.ask(func(id uint64) (messages.Request, *call) {
		var request messages.Request = &messages.Ack{ID: id, Subscription: name, Cursor: k.consumer.behind, Through: true}
		what, refusal := "move "+name+" back", messages.ErrConflict
		if k.consumer.behind == "" || t.r.IntN(2) == 0 {
			filters := []messages.Filter{{Column: messages.SeqColumn, Operator: messages.IsNull}}
			request = &messages.Subscribe{ID: id, Relation: k.target(), Name: name, Selection: messages.Selection{Filters: filters}}
			what, refusal = "hold "+name+" with a filter", messages.ErrExists
		}
		return request, &call{what: what, reply: func(reply messages.Reply) bool {
			if failed, refused := reply.(*messages.Failed); refused {
				t.excusedIn(what, failed.Err, k, maybeGone, refusal)
			} else {
				t.violate(honest, "a request to %s is not refused", what)
			}
			return true
		}}
	})
}
