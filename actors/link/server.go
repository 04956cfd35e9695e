package link

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// ServerOptions bound a server. A zero field takes its default.
type ServerOptions struct {
	Connections int // 4,096
	Queries     int // SQL statements and ingests in progress: 256
	Tuning      Tuning

	// Confirm is set only at a cluster's node. At the leader it finds out whether the node still leads, and at a
	// follower it waits for all that was committed before the call. It must not block. It calls done once, from any
	// goroutine, in the order of the calls; done does not block.
	Confirm func(done func(error))
	// DialLeader is set only at a follower. It starts to carry a connection to [Server.AcceptRelayed] of the leader,
	// or breaks it. It must not block.
	DialLeader func(*Conn)
}

// Acceptor takes clients' connections. It is a [Server], or a cluster's node, which has one server after another.
type Acceptor interface {
	// Accept returns the server's end of a new connection, for a carrier to carry.
	Accept(access call.Access, peer string) *Conn
}

// Server serves one store to clients. All of one client's connections must come to the same Server, or be
// relayed to it.
type Server struct {
	store   *actors.Store
	options ServerOptions
	queries atomic.Int64

	mu       sync.Mutex
	serial   uint64
	sessions map[uint64]*session // whose connections are open, by serial
	clients  map[uint64]*session // the newest of each client, until its writes are settled
	closing  *messages.Error     // why it takes no more connections
	idle     chan struct{}       // closed once it is closing and has no session
}

// NewServer returns a server, which does nothing until it is given connections.
func NewServer(store *actors.Store, options ServerOptions) *Server {
	options.Connections = cmp.Or(options.Connections, 4096)
	options.Queries = cmp.Or(options.Queries, 256)
	options.Tuning = options.Tuning.orDefaults()
	return &Server{
		store: store, options: options,
		sessions: map[uint64]*session{}, clients: map[uint64]*session{}, idle: make(chan struct{}),
	}
}

func errShuttingDown() *messages.Error {
	return messages.ErrUnavailable.Errorf("the server is shutting down")
}

// packetSlack is room in a packet for what a request has beside its rows or its SQL.
const packetSlack = 1 << 20

func maxRequestBytes(limits messages.Limits) int {
	return int(max(limits.Commit, limits.Row)) + messages.MaxSQLBytes + packetSlack
}

// Accept returns the server's end of a new connection, for a carrier to carry. If the server
// cannot take it, the connection's one frame says so.
func (s *Server) Accept(access call.Access, peer string) *Conn {
	return s.accept(call.Origin{Access: access, Peer: peer}, false)
}

// AcceptRelayed is Accept for a connection from another node of the cluster, whose hello is trusted to say
// whom it is for.
func (s *Server) AcceptRelayed(node string) *Conn {
	if s.options.DialLeader != nil { // To relay it again could make a circle.
		return Refusal(s.options.Tuning, errors.New("the node that was taken for the leader does not lead"))
	}
	return s.accept(call.Origin{Peer: node}, true)
}

// Refusal returns a server's end of a connection, whose one frame says why it is refused. A client tries again
// only if the cause is unavailable, is overloaded or has no code.
func Refusal(tuning Tuning, cause error) *Conn {
	conn := newConn(new(tuning.orDefaults()), refused{}, 0)
	conn.Break(cause)
	return conn
}

// refused is the end of a connection that is over before it begins.
type refused struct{}

func (refused) take(*Conn, *wire.Packet) error { return nil }
func (refused) lost(*Conn, *messages.Error)    {}

func (s *Server) accept(origin call.Origin, fromNode bool) *Conn {
	n := &session{server: s, origin: origin, fromNode: fromNode, calls: map[uint64]*serverCall{}}
	n.conn = newConn(&s.options.Tuning, n, maxRequestBytes(s.store.Limits))
	n.conn.nonce = s.options.Tuning.randomID()
	n.conn.moment = func() int64 { return max(int64(s.store.Moment()), n.leadersMoment.Load()) }

	var refusal *messages.Error
	s.mu.Lock()
	switch {
	case s.closing != nil:
		refusal = s.closing
	case len(s.sessions) >= s.options.Connections:
		refusal = messages.ErrOverloaded.Errorf("the server has its limit of %d connections", s.options.Connections)
	default:
		s.serial++
		n.serial = s.serial
		s.sessions[n.serial] = n
	}
	s.mu.Unlock()
	if refusal != nil {
		n.conn.Break(refusal)
	}
	return n.conn
}

// claim makes a session its client's newest, and returns the one before it, if that is not settled.
func (s *Server) claim(n *session) (prior *session, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	prior = s.clients[n.client]
	if prior != nil && prior.epoch >= n.epoch {
		return nil, messages.ErrUnavailable.Errorf("the client has made a later connection")
	}
	s.clients[n.client] = n
	if prior != nil {
		prior.successor = n
	}
	return prior, nil
}

// settled is told that a session's connection is over and its writes are answered. It returns the session
// that waits for that, or nil.
func (s *Server) settled(n *session) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients[n.client] == n {
		delete(s.clients, n.client)
	}
	return n.successor
}

func (s *Server) remove(n *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, known := s.sessions[n.serial]
	delete(s.sessions, n.serial)
	if known && s.closing != nil && len(s.sessions) == 0 {
		close(s.idle)
	}
}

func (s *Server) all() []*session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return inOrder(s.sessions)
}

// stopAccepting refuses all later connections, and returns the sessions that there are.
func (s *Server) stopAccepting(cause *messages.Error) []*session {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing == nil && len(s.sessions) == 0 {
		close(s.idle)
	}
	s.closing = cause
	return inOrder(s.sessions)
}

// Leave begins a shutdown, and does not wait: each connection ends once its accepted writes are answered.
func (s *Server) Leave() {
	for _, n := range s.stopAccepting(errShuttingDown()) {
		n.leave()
	}
}

// Abort refuses new connections and breaks all others, and does not wait. No reply that the store gives after it
// has returned is ever sent, so call it before the store is made to fail what it has in progress.
func (s *Server) Abort(cause error) {
	told := asUnavailable(cause)
	for _, n := range s.stopAccepting(told) {
		n.conn.Break(told)
	}
}

// BreakRelays breaks every connection that depends on a leader, which is all but the stale ones. New ones are taken.
func (s *Server) BreakRelays(cause error) {
	for _, n := range s.all() {
		n.mu.Lock()
		depends := n.client != 0 && !n.stale
		n.mu.Unlock()
		if depends {
			n.conn.Break(asUnavailable(cause))
		}
	}
}

// asUnavailable makes one node's trouble a reason for its clients to try again, whatever its code.
func asUnavailable(cause error) *messages.Error {
	return messages.ErrUnavailable.Errorf("%s", messages.ErrUnavailable.Wrap(cause).Message)
}

// Closed is closed once the last connection has ended, after Leave or Abort.
func (s *Server) Closed() <-chan struct{} { return s.idle }

// Shutdown is Leave, and waits for its end. If ctx ends first, it breaks the connections that
// remain. Either way no write is lost or repeated: clients carry on with the next server.
func (s *Server) Shutdown(ctx context.Context) error {
	s.Leave()
	select {
	case <-s.idle:
		return nil
	case <-ctx.Done():
	}
	remaining := s.all()
	if len(remaining) == 0 {
		return nil
	}
	for _, n := range remaining {
		n.conn.Break(errShuttingDown())
	}
	return ctx.Err()
}
