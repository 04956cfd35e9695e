package link

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
)

// ServerOptions bound a server. A zero field takes its default.
type ServerOptions struct {
	Connections int // 4,096
	Queries     int // SQL statements and ingests in progress: 256
	Tuning      Tuning
}

// Server serves one store to clients. All of one client's connections must come to the same Server.
type Server struct {
	store   *actors.Store
	options ServerOptions
	queries atomic.Int64

	mu       sync.Mutex
	serial   uint64
	sessions map[uint64]*session // whose connections are open, by serial
	clients  map[uint64]*session // the newest of each client, until its writes are settled
	closing  bool
	idle     chan struct{} // closed once it is closing and has no session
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
	return s.accept(call.Origin{Access: access, Peer: peer})
}

func (s *Server) accept(origin call.Origin) *Conn {
	n := &session{server: s, origin: origin, calls: map[uint64]*serverCall{}}
	n.conn = newConn(&s.options.Tuning, n, maxRequestBytes(s.store.Limits))
	n.conn.nonce = s.options.Tuning.randomID()
	n.conn.moment = func() int64 { return int64(s.store.Moment()) }

	var refusal *messages.Error
	s.mu.Lock()
	switch {
	case s.closing:
		refusal = errShuttingDown()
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
	if known && s.closing && len(s.sessions) == 0 {
		close(s.idle)
	}
}

func (s *Server) all() []*session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return inOrder(s.sessions)
}

// Leave begins a shutdown, and does not wait: each connection ends once its accepted writes are answered.
func (s *Server) Leave() {
	s.mu.Lock()
	if !s.closing && len(s.sessions) == 0 {
		close(s.idle)
	}
	s.closing = true
	s.mu.Unlock()
	for _, n := range s.all() {
		n.leave()
	}
}

// Closed is closed once the last connection has ended, after Leave.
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
