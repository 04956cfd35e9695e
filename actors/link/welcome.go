package link

import (
	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

func (n *session) greet(hello *wire.Hello) error {
	n.mu.Lock()
	again := n.client != 0 || n.over
	if !again && hello.Client != 0 && hello.Version != 0 {
		n.begin(hello)
	}
	n.mu.Unlock()
	if again || n.client == 0 {
		return malformed("a hello comes once, with a version and a client")
	}
	prior, err := n.server.claim(n)
	switch {
	case err != nil:
		return err
	case prior == nil:
		n.welcome()
	default: // This session is welcomed once the prior one is settled.
		prior.conn.Break(messages.ErrUnavailable.Errorf("the client has made a later connection"))
	}
	return nil
}

// begin takes in the hello. The caller has the lock.
func (n *session) begin(hello *wire.Hello) {
	n.client, n.epoch, n.stale = hello.Client, hello.Epoch, hello.Stale
	n.holds = 1
	if n.fromNode {
		n.origin = decodeOrigin(hello.Origin, n.origin.Peer)
	}
	switch options := &n.server.options; {
	case n.stale:
		n.origin.AtFollower = true // so that the store too refuses whatever would write
	case options.DialLeader != nil:
		n.relay = newRelay(n, hello)
	case options.Confirm != nil:
		n.gate = &gate{conn: n.conn, confirm: options.Confirm}
	}
}

// welcome runs once no earlier session of the client at this server can still store anything.
func (n *session) welcome() {
	switch {
	case n.stale:
		n.sendWelcome(n.server.welcomeWith(actors.Tickets{}))
		n.release()
	case n.relay != nil:
		n.server.options.DialLeader(n.relay.conn)
		n.release()
	default:
		n.server.store.Tickets(n.client, func(tickets actors.Tickets, err error) {
			defer n.release()
			if err != nil {
				n.conn.Break(errShuttingDown())
				return
			}
			n.sendWelcome(n.server.welcomeWith(tickets))
		})
	}
}

func (n *session) sendWelcome(welcome *wire.Welcome) {
	n.mu.Lock()
	n.welcomed = true
	n.mu.Unlock()
	n.send(outgoing{packet: &wire.Packet{Body: &wire.Packet_Welcome{Welcome: welcome}}})
}

func (s *Server) welcomeWith(tickets actors.Tickets) *wire.Welcome {
	welcome := &wire.Welcome{
		Version: wire.Version, RowLimit: uint64(s.store.Limits.Row), CommitLimit: uint64(s.store.Limits.Commit),
		Window: uint64(s.store.Tuning.WindowBytes), UploadWindow: uint64(s.options.Tuning.UploadBytes),
		Expired: int64(tickets.Expired), Doubt: tickets.Doubt,
	}
	if s.options.Confirm != nil {
		welcome.Store = s.store.Identity()
	}
	for _, r := range tickets.Redeemed {
		welcome.Redeemed = append(welcome.Redeemed, &wire.Redeemed{
			Id: r.Number, Generation: r.Generation, Receipt: wire.EncodeReceipt(r.Receipt),
		})
	}
	return welcome
}
