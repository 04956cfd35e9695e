package trial

import (
	"fmt"

	"github.com/leatdb/leat/messages"
)

// consumer is what is known of a relation's named subscription, which clients hold one after another.
type consumer struct {
	holder    *client
	id        uint64         // of the holder's request
	holders   int            // the requests to hold it that have not ended
	requests  int            // all the requests so far to hold it or to let it go
	lastEnded uint64         // the first request ID after the last end of a request to hold it
	asked     map[uint64]int // by commit, the trial's count of requests when its acknowledgement was first sent
	floor     uint64         // all up to here is known to be acknowledged, on disk

	atFloor messages.Cursor // of the commit that ends at floor
	behind  messages.Cursor // of an earlier commit, if one is known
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
	n := k.consumer
	if n.holder != nil && !t.oneIn(4) {
		n.requests++
		n.holder.cancel(n.id)
		return
	}
	c := t.newClient()
	name := fmt.Sprint("named_", k.Generation)
	if n.floor > 0 && t.oneIn(4) {
		t.misuseName(c, k, name)
	} else {
		t.hold(c, k, name)
	}
}

// hold has a client ask for the named subscription, and acknowledge most of what it gets.
func (t *trial) hold(c *client, k *keyed, name string) {
	n := k.consumer
	c.ask(func(id uint64) (messages.Request, *exchange) {
		what := fmt.Sprintf("#%d (hold %s)", id, name)
		floor := n.floor
		hasRival := n.holders > 0
		n.holders++
		n.requests++
		requests := n.requests
		// Only a holder that may have lost the subscription may have an acknowledgement refused.
		stillHolds := func() bool { return !hasRival && n.requests == requests && n.holder == c }

		var order stepOrder
		var reached uint64
		take := func(step *messages.Commit) {
			n.holder, n.id = c, id
			t.checkOrder(what, &order, step)
			if step.Marker == messages.SchemaMarker || step.More || t.Failure() != nil {
				return
			}
			t.checkNothingSkipped(what, k, reached, *step)
			reached = step.Last
			if step.Marker != "" {
				return
			}
			if step.Last <= floor {
				t.violate(durable, "%s gets the commit that ends at %d, after all up to %d were acknowledged",
					what, step.Last, floor)
			}
			if !t.oneIn(30) {
				t.acknowledge(c, k, name, *step, stillHolds)
			}
		}
		ended := func(err *messages.Error) {
			if err != nil {
				t.checkHoldFailure(what, err, k, hasRival || n.holders > 1 || n.lastEnded > id)
			}
			if n.holder == c {
				n.holder = nil
			}
		}
		finished := func() {
			n.holders--
			n.lastEnded = uint64(t.sent) + 1
		}
		request := &messages.Subscribe{ID: id, Relation: k.target(), Name: name, From: messages.Start{Seq: 1}}
		return request, &exchange{what: what, lasting: true, finished: finished, reply: eachStep(take, ended)}
	})
}

// checkHoldFailure checks the error that ends a holder. contested says that another may have held it meanwhile.
func (t *trial) checkHoldFailure(what string, err *messages.Error, k *keyed, contested bool) {
	allowed := []messages.Code{maybeGone}
	if contested {
		allowed = append(allowed, messages.ErrConflict)
	}
	if len(k.trims) > 1 {
		allowed = append(allowed, messages.ErrTrimmed)
	}
	t.checkFailureIn(what, err, k, allowed...)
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
		had.seq = step.Last
		had.caughtUp = had.caughtUp || step.Marker == messages.CaughtUp
	}
}

// checkNothingSkipped fails if a holder is taken past a commit that nobody has acknowledged.
func (t *trial) checkNothingSkipped(what string, k *keyed, reached uint64, step messages.Commit) {
	sent := t.sent
	k.when(step.Last, func() {
		for _, c := range k.history[reached:step.Last] {
			skipped := c.commit < step.Last || step.Marker != ""
			askedAt := k.consumer.asked[c.commit]
			if skipped && (askedAt == 0 || askedAt > sent) {
				t.violate(seamless, "%s goes from %d to %d, past the commit at %d, which was not acknowledged",
					what, reached, step.Last, c.commit)
			}
		}
	})
}

func (t *trial) acknowledge(c *client, k *keyed, name string, step messages.Commit, stillHolds func() bool) {
	n := k.consumer
	c.ask(func(id uint64) (messages.Request, *exchange) {
		if n.asked[step.Last] == 0 {
			n.asked[step.Last] = t.sent
		}
		what := fmt.Sprintf("acknowledge %d in %s", step.Last, name)
		followsFloor := n.floor < k.known() && k.history[n.floor].commit == step.Last
		answered := func(messages.Reply) {
			if followsFloor && step.Last > n.floor {
				n.floor = step.Last
				n.behind, n.atFloor = n.atFloor, step.Cursor
			}
		}
		failed := func(err *messages.Error) {
			if err.Code != messages.ErrConflict || stillHolds() {
				t.checkFailureIn(what, err, k, maybeGone)
			}
		}
		return &messages.Ack{ID: id, Subscription: name, Cursor: step.Cursor}, oneReply(what, answered, failed)
	})
}

// misuseName tries to move a subscription back, or to hold it with another selection. Each must be refused.
func (t *trial) misuseName(c *client, k *keyed, name string) {
	c.ask(func(id uint64) (messages.Request, *exchange) {
		mustFail := func(what string, refusal messages.Code) *exchange {
			accepted := func(messages.Reply) { t.violate(honest, "a request to %s is not refused", what) }
			return t.keyedExchange(what, k, accepted, maybeGone, refusal)
		}
		if k.consumer.behind == "" || t.oneIn(2) {
			request := &messages.Subscribe{ID: id, Relation: k.target(), Name: name}
			request.Filters = []messages.Filter{{Column: messages.SeqColumn, Operator: messages.IsNull}}
			return request, mustFail("hold "+name+" with a filter", messages.ErrExists)
		}
		request := &messages.Ack{ID: id, Subscription: name, Cursor: k.consumer.behind, Through: true}
		return request, mustFail("move "+name+" back", messages.ErrConflict)
	})
}
