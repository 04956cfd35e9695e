package link

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/messages/wire"
)

// Exchange carries one node's connections to the other nodes of a cluster, and theirs to it, as messages that may be
// lost. Its methods are for any goroutine, and do not block.
type Exchange struct {
	system *actor.ActorSystem
	pid    *actor.PID

	mu      sync.Mutex
	stopped bool
}

// NewExchange starts the actor that calls send with each frame for a peer, and accept for the server's end of each
// connection that a peer begins. Neither may block.
func NewExchange(
	system *actor.ActorSystem, send func(peer string, frame *wire.Frame), accept func(peer string) *Conn,
) *Exchange {
	props := carrierProps(func(from farEnd) *Conn { return accept(from.name) }, send)
	return &Exchange{system: system, pid: system.Root.SpawnPrefix(props, "leat_exchange")}
}

// Dial starts to carry a connection to a peer.
func (e *Exchange) Dial(peer string, conn *Conn) {
	if !e.post(&actorConn{conn: conn, peer: farEnd{name: peer}}) {
		conn.Break(errShuttingDown())
	}
}

// Receive takes a frame that a peer's exchange has sent.
func (e *Exchange) Receive(peer string, frame *wire.Frame) {
	if frame != nil {
		e.post(arrival{peer, frame})
	}
}

// post gives the actor a message, and reports false if it has been stopped.
func (e *Exchange) post(message any) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.stopped {
		e.system.Root.Send(e.pid, message)
	}
	return !e.stopped
}

// Stop has every connection broken, and those that are dialled later too.
func (e *Exchange) Stop() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.stopped {
		e.stopped = true
		e.system.Root.Poison(e.pid)
	}
}
