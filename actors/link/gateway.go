package link

import (
	"cmp"
	"maps"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// GatewayName is the name of the actor to which clients on other nodes send their frames.
const GatewayName = "leat"

// SpawnGateway starts the actor that carries a server's connections. Stop it after the server has shut down.
func SpawnGateway(system *actor.ActorSystem, server Acceptor, access call.Access) (*actor.PID, error) {
	accept := func(from farEnd) *Conn { return server.Accept(access, from.pid.Address) }
	pid, err := system.Root.SpawnNamed(carrierProps(accept, nil), GatewayName)
	if err != nil {
		return nil, messages.ErrExists.Errorf(
			"the actor system has an actor named %q already: it serves one store at most", GatewayName)
	}
	return pid, nil
}

// ActorDialer connects to a gateway, on any node that its system can send to.
type ActorDialer struct {
	system  *actor.ActorSystem
	gateway *actor.PID
	pid     *actor.PID
}

// NewActorDialer starts the actor that carries one client's connections.
func NewActorDialer(system *actor.ActorSystem, gateway *actor.PID) *ActorDialer {
	return &ActorDialer{system, gateway, system.Root.SpawnPrefix(carrierProps(nil, nil), "leat_link")}
}

// Dial starts to carry a connection. It is a value for the Dial of [ClientOptions].
func (d *ActorDialer) Dial(conn *Conn) {
	d.system.Root.Send(d.pid, &actorConn{conn: conn, peer: farEnd{pid: d.gateway}})
}

// Stop ends the dialer's actor. Call it once the client is closed.
func (d *ActorDialer) Stop() { d.system.Root.Poison(d.pid) }

// carrierActor carries connections as messages, at either end. They are Proto.Actor's, unless it is an [Exchange].
type carrierActor struct {
	accept func(from farEnd) *Conn              // nil at a client
	send   func(peer string, frame *wire.Frame) // of an exchange
	conns  map[connKey]*actorConn
}

// farEnd is whom a connection's frames go to.
type farEnd struct {
	name string     // empty at a client, which has only one
	pid  *actor.PID // nil in an exchange
}

type connKey struct {
	peer string
	link uint64
}

// actorConn is a connection that the actor carries. Sent as a message, it is a client's new connection.
type actorConn struct {
	key  connKey
	conn *Conn
	peer farEnd
}

// arrival is a frame for an exchange.
type arrival struct {
	from  string
	frame *wire.Frame
}

// framesDue tells the actor that a connection has frames to send.
type framesDue struct{ conn *actorConn }

func carrierProps(accept func(farEnd) *Conn, send func(string, *wire.Frame)) *actor.Props {
	return actor.PropsFromProducer(func() actor.Actor {
		return &carrierActor{accept: accept, send: send, conns: map[connKey]*actorConn{}}
	})
}

func (e *carrierActor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *wire.Frame:
		from := farEnd{pid: ctx.Sender()}
		if m == nil || from.pid == nil || e.send != nil {
			return
		}
		if e.accept != nil {
			from.name = from.pid.Address + "/" + from.pid.Id
		}
		e.route(ctx, from, m)
	case arrival:
		e.route(ctx, farEnd{name: m.from}, m.frame)
	case *actorConn:
		m.key = connKey{m.peer.name, m.conn.link}
		e.open(ctx, m)
		if m.peer.pid != nil {
			ctx.Watch(m.peer.pid) // Proto.Actor then says at once when it cannot reach the node
		}
	case *actor.Terminated:
		e.hangUp(ctx, messages.ErrUnavailable.Errorf("there is no server at %s", m.Who.Address))
	case framesDue:
		e.drain(ctx, m.conn)
	case *actor.Stopping, *actor.Restarting:
		e.hangUp(ctx, errShuttingDown())
	}
}

func (e *carrierActor) hangUp(ctx actor.Context, cause error) {
	byKey := func(a, b *actorConn) int {
		return cmp.Or(cmp.Compare(a.key.peer, b.key.peer), cmp.Compare(a.key.link, b.key.link))
	}
	for _, c := range slices.SortedFunc(maps.Values(e.conns), byKey) {
		c.conn.Break(cause)
		e.drain(ctx, c)
	}
}

func (e *carrierActor) route(ctx actor.Context, peer farEnd, frame *wire.Frame) {
	key := connKey{peer.name, frame.Link}
	switch c := e.conns[key]; {
	case c != nil:
		c.conn.Receive(frame)
	case frame.Close != nil || e.accept == nil: // The frame is of a connection that is over.
	case frame.Number == 1 && frame.Nonce == 0: // With a nonce it is a server's, which an exchange gets too.
		c = &actorConn{key: key, conn: e.accept(peer), peer: peer}
		c.conn.setLink(frame.Link)
		e.open(ctx, c)
		c.conn.Receive(frame)
	default: // The server may have restarted. It says so at once, or the client would wait for a time-out.
		unknown := messages.ErrUnavailable.Errorf("the server does not know the connection")
		e.transmit(ctx, peer, &wire.Frame{Link: frame.Link, Close: wire.EncodeError(unknown)})
	}
}

func (e *carrierActor) open(ctx actor.Context, c *actorConn) {
	e.conns[c.key] = c
	// Straight to the mailbox, so that nothing is logged as a dead letter once the actor has stopped.
	self := ctx.Self()
	process, _ := ctx.ActorSystem().ProcessRegistry.Get(self)
	c.conn.Carry(func() { process.SendUserMessage(self, framesDue{c}) })
}

func (e *carrierActor) drain(ctx actor.Context, c *actorConn) {
	for e.conns[c.key] == c {
		frame, open := c.conn.Next()
		if !open {
			delete(e.conns, c.key)
		}
		if frame == nil {
			return
		}
		e.transmit(ctx, c.peer, frame)
	}
}

func (e *carrierActor) transmit(ctx actor.Context, to farEnd, frame *wire.Frame) {
	if to.pid == nil {
		e.send(to.name, frame)
		return
	}
	ctx.Request(to.pid, frame)
}
