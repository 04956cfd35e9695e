package trial

import (
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// checkHeld runs when all is quiet. The store may keep only what somebody still wants.
func (t *trial) checkHeld() {
	if t.Failure() != nil {
		return
	}
	if open := t.Store.Snapshots(); open != len(t.snapshots) {
		t.violate(liveness, "the store keeps %d snapshots, and its clients have %d", open, len(t.snapshots))
	}
	if open := t.Store.Transactions(); open > 0 {
		t.violate(liveness, "the store keeps %d transactions past their limit of time", open)
	}
	if err := t.Store.Stopped(); err != nil && t.Journal.Stopped() == nil {
		t.violate(liveness, "the store still refuses writes: %v", err)
	}
	t.CheckReplica()
	t.checkLog()
	t.checkSealerIsDone()
	t.checkActorsHeld()
	for _, n := range t.nodes {
		t.checkHeldFor(n)
	}
}

// checkActorsHeld fails if the store keeps the actor of a live query, an ingest or a read that has ended.
func (t *trial) checkActorsHeld() {
	kept := map[string]int{}
	for _, role := range t.StoreActors() {
		kept[role]++
	}
	for _, f := range t.followers {
		if f.client != nil {
			kept["live query"]--
		}
	}
	for _, w := range t.stallWatchers {
		if w.live && t.running(w) {
			kept["live query"]--
		}
	}
	if kept["live query"] > 0 || kept["loader"] > 0 || kept["reader"] > 0 {
		t.violate(liveness, "the store keeps actors for requests that have ended: %v", kept)
	}
}

// checkHeldFor fails if the store keeps more subscribers or tickets for a node than the node can need.
func (t *trial) checkHeldFor(n *node) {
	kept, wanted := 0, 0
	subscribers := t.Store.Subscribers()
	for i, s := range subscribers {
		if again := i > 0 && s.ID == subscribers[i-1].ID; s.Peer == n.Name && !again {
			kept++
		}
	}
	for _, c := range t.clients {
		if c.node == n && !c.dead {
			wanted += len(c.pending)
		}
	}
	if kept > wanted {
		t.violate(liveness, "the store keeps %d subscribers for %s, which has %d requests", kept, n.Name, wanted)
	}
	if n.leaving && !isClosed(n.Client.Closed()) {
		t.violate(liveness, "the client of %s does not close", n.Name)
	}
	if tickets := t.tickets(n); tickets > n.mostWaiting {
		t.violate(liveness, "the store keeps %d tickets for %s, which never had more than %d writes in flight",
			tickets, n.Name, n.mostWaiting)
	}
}

// checkLog runs when all is quiet. Sweeps must have left no more bytes of dead runs than there are of live ones.
func (t *trial) checkLog() {
	log, tails := t.LogBytes(), t.Journal.State().TailWeight()
	if t.Journal.Stopped() == nil && log > 2*tails {
		t.violate(liveness, "the log keeps %d bytes, for tails of %d", log, tails)
	}
}

func (t *trial) tickets(n *node) int {
	redeemed, _ := t.Journal.State().Tickets(n.ID)
	return len(redeemed)
}

// finishNetwork sees that the nodes have come through the last restart, and that they leave nothing behind.
func (t *trial) finishNetwork() {
	if t.Network == nil || t.Failure() != nil {
		return
	}
	t.resumeAll()
	t.settle()
	t.checkAnswered(liveness, false)
	t.checkCaughtUp(liveness)
	t.checkFollowers()
	_, expired := t.Journal.State().Tickets(0)
	if expired != 0 && expired.Time().Add(journal.TicketLife).After(t.Clock.Highest.Add(time.Second)) {
		t.violate(durable, "tickets of %v have expired by %v", expired.Time(), t.Clock.Highest)
	}
	for len(t.active) > 0 {
		t.retireNode(t.active[0], t.oneIn(2))
	}
	t.settle()
	t.checkAnswered(liveness, true)
	t.checkHeld()
	t.checkTicketsGo()
}

// checkTicketsGo has a new node write a day later, which must expire the tickets of all the others.
// Its own must go when it closes its client.
func (t *trial) checkTicketsGo() {
	now := t.Clock.Now()
	t.Clock.Shift(t.Clock.Highest.Sub(now) + journal.TicketLife + time.Hour)
	last := t.addNode()
	created := false
	last.writers[0].ask(func(id uint64) (messages.Request, *exchange) {
		request := &messages.Create{ID: id, Definition: definition("last")}
		return request, t.keyedExchange("create a day later", nil, func(messages.Reply) { created = true })
	})
	t.settle()
	for _, n := range t.nodes {
		if tickets := t.tickets(n); created && (tickets > 0) != (n == last) {
			t.violate(liveness, "a day later, when %s has written, the store keeps %d tickets for %s",
				last.Name, tickets, n.Name)
		}
	}
	cuts := last.Cuts()
	t.retireNode(last, true)
	t.settle()
	if cuts == 0 && t.tickets(last) > 0 {
		t.violate(liveness, "the store keeps the tickets of a client that has closed")
	}
}
