package link

import (
	"sync"

	"github.com/leatdb/leat/messages"
)

// gate holds back what a session at a cluster's leader has to say, until the node is known to have led since the
// request arrived. A node that has been deposed without knowing it could otherwise give an old read, refuse a write
// on old grounds, or list too few tickets. Packets leave in the order in which they came.
type gate struct {
	conn    *Conn
	confirm func(done func(error))

	mu   sync.Mutex
	held []heldPacket // the first, if any, waits for a confirmation
}

type heldPacket struct {
	outgoing
	waits bool // for a confirmation of its own, and not only for those before it
}

// send passes on one of a request's packets. covered, which the gate's lock guards, says whether an earlier one has
// been given a confirmation to wait for, or the request needs none.
func (g *gate) send(o outgoing, covered *bool) {
	g.mu.Lock()
	waits := !*covered
	*covered = true
	if waits || len(g.held) > 0 {
		g.conn.unpaced.Add(1)
		g.held = append(g.held, heldPacket{o, waits})
	} else {
		g.conn.send(o)
	}
	g.mu.Unlock()
	// Two goroutines may get here out of order. That is harmless: by the nth call, n packets are waiting.
	if waits {
		g.confirm(g.confirmed)
	}
}

// confirmed lets out the first packet that waits, and those that only wait behind it.
func (g *gate) confirmed(err error) {
	if err != nil {
		g.conn.Break(asUnavailable(err))
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held[0].waits = false
	for len(g.held) > 0 && !g.held[0].waits {
		g.conn.send(g.held[0].outgoing)
		g.conn.unpaced.Add(-1)
		g.held[0] = heldPacket{}
		g.held = g.held[1:]
	}
}

// isNewCommit reports whether the final reply to a write shows that the write itself went through the log.
func isNewCommit(reply messages.Reply) bool {
	var receipt messages.Receipt
	switch r := reply.(type) {
	case *messages.Appended:
		receipt = r.Receipt
	case *messages.Done:
		receipt = r.Receipt
	}
	return receipt.Last != 0 && !receipt.Duplicate
}
