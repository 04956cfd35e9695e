package link

import (
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// session is a server's end of one connection.
type session struct {
	server   *Server
	conn     *Conn
	origin   call.Origin // that each of its requests starts from
	serial   uint64
	fromNode bool // a follower relays it, and says the origin in the hello

	// These are set by its hello, under mu:
	client, epoch uint64
	stale         bool
	gate          *gate  // at a leader
	relay         *relay // at a follower

	successor     *session     // under server.mu
	leadersMoment atomic.Int64 // at a follower, the last that the relay has heard

	mu       sync.Mutex
	calls    map[uint64]*serverCall
	holds    int // its writes in progress, and its hello until that is answered
	welcomed bool
	leaving  bool // it starts nothing more
	over     bool
	goodbye  bool
}

func malformed(what string) error { return messages.ErrInvalid.Errorf("malformed message: %s", what) }

func (n *session) take(_ *Conn, p *wire.Packet) error {
	if hello := p.GetHello(); hello != nil {
		return n.greet(hello)
	}
	n.mu.Lock()
	welcomed, open, c := n.welcomed, len(n.calls), n.calls[p.Id]
	n.mu.Unlock()
	switch {
	case !welcomed:
		return malformed("it comes before the welcome")
	case open+n.relay.open()+int(n.conn.unpaced.Load()) > 2*maxRequests:
		return messages.ErrTooLarge.Errorf("the client has more than %d requests in progress", maxRequests)
	case n.relay != nil && n.isForLeader(p, c):
		return n.relay.forward(p)
	}
	switch body := p.Body.(type) {
	case *wire.Packet_Request:
		if c != nil {
			return malformed("its id is in use")
		}
		return n.request(p.Id, body.Request)
	case *wire.Packet_Input:
		n.input(p.Id, body.Input)
	case *wire.Packet_Credit:
		c.credit(body.Credit)
	case *wire.Packet_Cancel:
		c.cancel()
	case *wire.Packet_Part:
		// A part is decoded even if its call has ended, since later rows may use a schema that it carries.
		rows, err := n.conn.decoder.Rows(body.Part)
		if err != nil {
			return err
		}
		return c.upload(rows)
	case *wire.Packet_End:
		return c.upload(nil)
	case *wire.Packet_Goodbye:
		n.mu.Lock()
		n.goodbye = true
		n.mu.Unlock()
		n.conn.Break(messages.ErrClosed.Errorf("the client said goodbye"))
	default:
		n.refuse(p.Id, messages.ErrUnsupported.Errorf("this server does not know that type of message"))
	}
	return nil
}

// send sends the only answer to a packet.
func (n *session) send(o outgoing) {
	if n.gate == nil {
		n.conn.send(o)
		return
	}
	n.gate.send(o, new(false))
}

func (n *session) refuse(id uint64, err error) {
	failed := &messages.Failed{Err: messages.ErrInvalid.Wrap(err)}
	n.send(outgoing{packet: &wire.Packet{Id: id}, reply: failed, last: true})
}

// postpone tells the client that a request changed nothing, and is to be sent again on its next connection.
func (n *session) postpone(id uint64) {
	n.send(outgoing{packet: &wire.Packet{Id: id, Body: &wire.Packet_Deferred{Deferred: new(wire.Empty)}}})
}

func (n *session) input(id uint64, question *wire.Input) {
	origin, err := narrow(n.origin, question.GetOrigin())
	if n.stale {
		err = errStale
	}
	if err != nil {
		n.refuse(id, err)
		return
	}
	target, action, create := question.Decode()
	schema, err := n.server.store.Input(origin.Scope, target, action, create)
	switch {
	case err == nil:
		n.send(outgoing{packet: &wire.Packet{Id: id, Body: &wire.Packet_Columns{Columns: wire.EncodeColumns(schema)}}})
	case n.server.store.Closing():
		n.postpone(id)
		n.leave()
	default:
		n.refuse(id, err)
	}
}

// release gives up one of the session's holds. After the last, a session that is ending can do so.
func (n *session) release() {
	n.mu.Lock()
	n.holds--
	idle, leaving, over := n.holds == 0, n.leaving, n.over
	n.mu.Unlock()
	if idle && over {
		n.settle()
	} else if idle && leaving {
		n.conn.finish(errShuttingDown())
	}
}

// settle runs once, when the connection is over and its last write is answered.
func (n *session) settle() {
	if n.goodbye && n.relay == nil && n.origin.AllowsRows() == nil {
		n.server.store.ForgetTickets(n.client)
	}
	if successor := n.server.settled(n); successor != nil {
		successor.welcome()
	}
}

// stopAdmitting sets leaving or over, either of which stops new requests, and returns the calls in progress.
// If first is true it has taken a hold, which the caller must release.
func (n *session) stopAdmitting(flag *bool) (calls []*serverCall, first bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if *flag || n.over {
		return nil, false
	}
	*flag = true
	n.holds++
	return inOrder(n.calls), true
}

// leave ends the connection once its writes are answered. A write that may take long is cancelled, and the
// client sends it again.
func (n *session) leave() {
	calls, first := n.stopAdmitting(&n.leaving)
	for _, c := range calls {
		if c.holds {
			c.cancel()
		}
	}
	if first {
		n.release()
	}
}

func (n *session) lost(_ *Conn, cause *messages.Error) {
	calls, _ := n.stopAdmitting(&n.over)
	if n.relay != nil {
		n.relay.hangUp(cause)
	}
	for _, c := range calls {
		c.cancel()
	}
	n.release()
	n.server.remove(n)
}
