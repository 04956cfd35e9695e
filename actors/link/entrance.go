package link

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/leatdb/leat/actors/call"
)

// Entrance is one listener's way in to a cluster's node. It can be shut down as a [Server] can, while the node serves
// on through its others.
type Entrance struct {
	node Acceptor

	mu      sync.Mutex
	conns   map[*Conn]struct{}
	closing bool
}

// NewEntrance returns one that is open.
func NewEntrance(node Acceptor) *Entrance { return &Entrance{node: node, conns: map[*Conn]struct{}{}} }

// Accept implements [Acceptor].
func (e *Entrance) Accept(access call.Access, peer string) *Conn {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closing {
		return Refusal(Tuning{}, errShuttingDown())
	}
	conn := e.node.Accept(access, peer)
	e.conns[conn] = struct{}{}
	go func() {
		<-conn.Done()
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.conns, conn)
	}()
	return conn
}

// Shutdown is [Server.Shutdown], for the connections that came this way.
func (e *Entrance) Shutdown(ctx context.Context) (err error) {
	e.mu.Lock()
	e.closing = true
	conns := slices.Collect(maps.Keys(e.conns))
	e.mu.Unlock()
	for _, conn := range conns {
		if n, ok := conn.end.(*session); ok {
			n.leave()
		}
	}
	for _, conn := range conns {
		select {
		case <-conn.Done():
		case <-ctx.Done():
			conn.Break(errShuttingDown())
			err = ctx.Err()
		}
	}
	return err
}
