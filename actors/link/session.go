package link

import (
	"sync"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// session is a server's end of one connection.
type session struct {
	server *Server
	conn   *Conn
	access actors.Access
	peer   string
	serial uint64

	client, epoch uint64   // from its hello
	successor     *session // under server.mu

	mu       sync.Mutex
	calls    map[uint64]*served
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
	welcomed, open, call := n.welcomed, len(n.calls), n.calls[p.Id]
	n.mu.Unlock()
	switch {
	case !welcomed:
		return malformed("it comes before the welcome")
	case open+int(n.conn.unpaced.Load()) > 2*maxRequests:
		return messages.ErrTooLarge.Errorf("the client has more than %d requests in progress", maxRequests)
	}
	switch body := p.Body.(type) {
	case *wire.Packet_Request:
		if call != nil {
			return malformed("its id is in use")
		}
		return n.request(p.Id, body.Request)
	case *wire.Packet_Input:
		n.input(p.Id, body.Input)
	case *wire.Packet_Credit:
		call.credit(body.Credit)
	case *wire.Packet_Cancel:
		call.cancel()
	case *wire.Packet_Part:
		rows, err := n.conn.decoder.Rows(body.Part) // even for a call that has ended: later rows may use its schema
		if err != nil {
			return err
		}
		return call.upload(rows)
	case *wire.Packet_End:
		return call.upload(nil)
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

func (n *session) refuse(id uint64, err error) {
	n.conn.send(outgoing{packet: &wire.Packet{Id: id}, reply: &messages.Failed{Err: messages.ErrInvalid.Wrap(err)}, last: true})
}

func (n *session) postpone(id uint64) {
	n.conn.post(&wire.Packet{Id: id, Body: &wire.Packet_Deferred{Deferred: new(wire.Empty)}})
}

func (n *session) greet(hello *wire.Hello) error {
	n.mu.Lock()
	again := n.client != 0 || n.over
	if !again && hello.Client != 0 && hello.Version != 0 {
		n.client, n.epoch, n.holds = hello.Client, hello.Epoch, 1
	}
	n.mu.Unlock()
	if again || n.client == 0 {
		return malformed("a hello comes once, with a version and a client")
	}
	switch prior, err := n.server.claim(n); {
	case err != nil:
		return err
	case prior == nil:
		n.welcome()
	default:
		prior.conn.Break(messages.ErrUnavailable.Errorf("the client has made a later connection"))
	}
	return nil
}

// welcome runs once no earlier session of the client can still store anything.
func (n *session) welcome() {
	store := n.server.store
	store.Tickets(n.client, func(tickets actors.Tickets, err error) {
		defer n.release()
		if err != nil {
			n.conn.Break(errShuttingDown())
			return
		}
		welcome := &wire.Welcome{
			Version: wire.Version, RowLimit: uint64(store.Limits.Row), CommitLimit: uint64(store.Limits.Commit),
			Window: uint64(store.Tuning.WindowBytes), UploadWindow: uint64(n.server.options.Tuning.UploadBytes),
			Expired: int64(tickets.Expired), Doubt: tickets.Doubt,
		}
		for _, r := range tickets.Redeemed {
			welcome.Redeemed = append(welcome.Redeemed, &wire.Redeemed{Id: r.Number, Generation: r.Generation, Receipt: wire.EncodeReceipt(r.Receipt)})
		}
		n.mu.Lock()
		n.welcomed = true
		n.mu.Unlock()
		n.conn.post(&wire.Packet{Body: &wire.Packet_Welcome{Welcome: welcome}})
	})
}

func (n *session) input(id uint64, question *wire.Input) {
	schema, err := n.server.store.Input(question.Decode())
	switch {
	case err == nil:
		n.conn.post(&wire.Packet{Id: id, Body: &wire.Packet_Columns{Columns: wire.EncodeColumns(schema)}})
	case n.server.store.Closing():
		n.postpone(id)
		n.leave()
	default:
		n.refuse(id, err)
	}
}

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
	if n.goodbye && n.access >= actors.ReadWrite {
		n.server.store.ForgetTickets(n.client)
	}
	if successor := n.server.settled(n); successor != nil {
		successor.welcome()
	}
}

// wind sets a flag that stops new requests, and returns those in progress. The caller must release.
func (n *session) wind(flag *bool) (calls []*served, first bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if *flag || n.over {
		return nil, false
	}
	*flag, n.holds = true, n.holds+1
	return inOrder(n.calls), true
}

// leave ends the connection once its writes are answered. One that may take long is stopped, to be sent again.
func (n *session) leave() {
	calls, first := n.wind(&n.leaving)
	for _, call := range calls {
		if call.holds {
			call.cancel()
		}
	}
	if first {
		n.release()
	}
}

func (n *session) lost(*Conn, *messages.Error) {
	calls, _ := n.wind(&n.over)
	for _, call := range calls {
		call.cancel()
	}
	n.release()
	n.server.remove(n)
}
