package link

import (
	"cmp"
	"maps"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// GatewayName is the name of the actor to which clients on other nodes send their frames.
const GatewayName = "leat"

// SpawnGateway starts the actor that carries a server's connections. Stop it after the server has shut down.
func SpawnGateway(system *actor.ActorSystem, server *Server, access actors.Access) (*actor.PID, error) {
	pid, err := system.Root.SpawnNamed(newExchange(func(peer *actor.PID) *Conn { return server.Accept(access, peer.Address) }), GatewayName)
	if err != nil {
		return nil, messages.ErrExists.Errorf("the actor system has an actor named %q already: it serves one store at most", GatewayName)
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
	return &ActorDialer{system, gateway, system.Root.SpawnPrefix(newExchange(nil), "leat_link")}
}

// Dial is for [ClientOptions].
func (d *ActorDialer) Dial(conn *Conn) { d.system.Root.Send(d.pid, &line{conn: conn, peer: d.gateway}) }

// Stop is for when the client is closed.
func (d *ActorDialer) Stop() { d.system.Root.Poison(d.pid) }

// exchange is the actor that carries connections as messages, at either end.
type exchange struct {
	accept func(peer *actor.PID) *Conn // nil at a client
	lines  map[lineKey]*line
}

type lineKey struct {
	peer string // empty at a client, which has only one
	link uint64
}

// line is a connection. As a message, it is a client's new one.
type line struct {
	key  lineKey
	conn *Conn
	peer *actor.PID
}

type due struct{ line *line }

func newExchange(accept func(*actor.PID) *Conn) *actor.Props {
	return actor.PropsFromProducer(func() actor.Actor { return &exchange{accept: accept, lines: map[lineKey]*line{}} })
}

func (e *exchange) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *wire.Frame:
		if m != nil && ctx.Sender() != nil {
			e.route(ctx, m)
		}
	case *line:
		m.key.link = m.conn.link
		e.open(ctx, m)
		ctx.Watch(m.peer) // Proto.Actor then says at once when it cannot reach the node
	case *actor.Terminated:
		e.hangUp(ctx, messages.ErrUnavailable.Errorf("there is no server at %s", m.Who.Address))
	case due:
		e.drain(ctx, m.line)
	case *actor.Stopping, *actor.Restarting:
		e.hangUp(ctx, errShuttingDown())
	}
}

func (e *exchange) hangUp(ctx actor.Context, cause error) {
	byKey := func(a, b *line) int {
		return cmp.Or(cmp.Compare(a.key.peer, b.key.peer), cmp.Compare(a.key.link, b.key.link))
	}
	for _, l := range slices.SortedFunc(maps.Values(e.lines), byKey) {
		l.conn.Break(cause)
		e.drain(ctx, l)
	}
}

func (e *exchange) route(ctx actor.Context, frame *wire.Frame) {
	key, peer := lineKey{link: frame.Link}, ctx.Sender()
	if e.accept != nil {
		key.peer = peer.Address + "/" + peer.Id
	}
	switch l := e.lines[key]; {
	case l != nil:
		l.conn.Receive(frame)
	case frame.Close != nil || e.accept == nil:
	case frame.Number == 1:
		l = &line{key: key, conn: e.accept(peer), peer: peer}
		l.conn.name(frame.Link)
		e.open(ctx, l)
		l.conn.Receive(frame)
	default: // as after a restart, which the client need not wait to find out
		ctx.Request(peer, &wire.Frame{Link: frame.Link, Close: wire.EncodeError(messages.ErrUnavailable.Errorf("the server does not know the connection"))})
	}
}

func (e *exchange) open(ctx actor.Context, l *line) {
	e.lines[l.key] = l
	// Straight to the mailbox, so that nothing is logged as a dead letter once the actor has stopped.
	self := ctx.Self()
	process, _ := ctx.ActorSystem().ProcessRegistry.Get(self)
	l.conn.Carry(func() { process.SendUserMessage(self, due{l}) })
}

func (e *exchange) drain(ctx actor.Context, l *line) {
	for e.lines[l.key] == l {
		frame, open := l.conn.Next()
		if !open {
			delete(e.lines, l.key)
		}
		if frame == nil {
			return
		}
		ctx.Request(l.peer, frame)
	}
}
