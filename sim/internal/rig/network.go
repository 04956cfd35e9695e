package rig

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/coder/websocket"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/link"
)

// Way is how a test reaches its store.
type Way string

// The ways are named for the function of package leat that gives the test its store.
const (
	Opened    Way = "open"
	Dialed    Way = "dial"
	Connected Way = "connect"
	Clustered Way = "cluster" // by Open, as a follower among three nodes
)

// Server is a store's server, on a network in memory so that it fits in a bubble. Packages web
// and remote test the real listeners.
type Server struct {
	node     *actor.ActorSystem
	listener pipeListener

	mu      sync.Mutex
	links   *link.Server
	gateway *actor.PID
	pipes   []net.Conn
	loss    Loss
}

const serverAddress = "site:1"

func newServer(r *Rig, store *leat.DB) *Server {
	s := &Server{
		node:     QuietSystem(),
		listener: pipeListener{accepted: make(chan net.Conn), closed: make(chan struct{})},
	}
	s.node.ProcessRegistry.Address = serverAddress
	s.serve(r, store)
	web := &http.Server{Handler: http.HandlerFunc(s.serveSocket)}
	go func() { _ = web.Serve(s.listener) }()
	r.Cleanup(func() {
		_ = web.Close()
		s.Cut()
		s.stop(r)
		time.Sleep(time.Minute) // Proto.Actor has a goroutine for a while after a dead letter
	})
	return s
}

func (s *Server) serveSocket(w http.ResponseWriter, request *http.Request) {
	socket, err := websocket.Accept(w, request, &websocket.AcceptOptions{Subprotocols: []string{link.Subprotocol}})
	if err != nil {
		return
	}
	s.mu.Lock()
	links := s.links
	s.mu.Unlock()
	link.ServeSocket(context.Background(), links, socket, call.Owner, "test")
}

// QuietSystem returns an actor system that logs nothing.
func QuietSystem() *actor.ActorSystem {
	discard := func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }
	return actor.NewActorSystem(actor.WithLoggerFactory(discard))
}

func (s *Server) serve(r *Rig, store *leat.DB) {
	server := link.NewServer(actors.At(store.ActorSystem(), store.PID()), link.ServerOptions{})
	gateway := Need(link.SpawnGateway(s.node, server, call.Owner))(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.links, s.gateway = server, gateway
}

func (s *Server) stop(r *Rig) { r.OK(s.node.Root.StopFuture(s.gateway).Wait()) }

// Cut closes every socket.
func (s *Server) Cut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pipe := range s.pipes {
		_ = pipe.Close()
	}
	s.pipes = nil
}

// Loss is the traffic that the network loses.
type Loss int

// The losses, from least to most.
const (
	Nothing Loss = iota
	Replies      // all that goes to a client
	Everything
)

// Lose makes the network lose some traffic from now on.
func (s *Server) Lose(loss Loss) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loss = loss
}

func (s *Server) loses(toClient bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.loss == Everything || s.loss == Replies && toClient
}

// pipeListener accepts the far ends of the pipes that clients dial.
type pipeListener struct {
	accepted chan net.Conn
	closed   chan struct{}
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Close() error {
	close(l.closed)
	return nil
}

func (pipeListener) Addr() net.Addr { return new(net.TCPAddr) }

// lossyPipe swallows what is written while the network loses it.
type lossyPipe struct {
	net.Conn
	server   *Server
	toClient bool
}

func (p lossyPipe) Write(data []byte) (int, error) {
	if p.server.loses(p.toClient) {
		return len(data), nil
	}
	return p.Conn.Write(data)
}

func (s *Server) dial(context.Context, string, string) (net.Conn, error) {
	if s.loses(true) {
		return nil, net.ErrClosed
	}
	near, far := net.Pipe()
	s.mu.Lock()
	s.pipes = append(s.pipes, near)
	s.mu.Unlock()
	select {
	case s.listener.accepted <- lossyPipe{far, s, true}:
		return lossyPipe{near, s, false}, nil
	case <-s.listener.closed:
		return nil, net.ErrClosed
	}
}

// relay stands for Proto.Actor remote: it takes messages to another node, through their encoding.
type relay struct {
	server *Server
	to     *actor.ActorSystem
}

func (r relay) SendUserMessage(pid *actor.PID, envelope any) {
	_, message, sender := actor.UnwrapEnvelope(envelope)
	sent := message.(proto.Message)
	arrived := sent.ProtoReflect().New().Interface()
	data, err := proto.Marshal(sent)
	if err != nil || proto.Unmarshal(data, arrived) != nil || len(data) > link.MaxFrameBytes {
		panic("a frame cannot be sent")
	}
	if sender != nil && !r.server.loses(r.to != r.server.node) {
		target, from := actor.NewPID(pid.Address, pid.Id), actor.NewPID(sender.Address, sender.Id)
		r.to.Root.RequestWithCustomSender(target, arrived, from)
	}
}

func (relay) SendSystemMessage(*actor.PID, any) {}
func (relay) Stop(*actor.PID)                   {}

// Reach returns another client of the rig's server.
func (r *Rig) Reach(options ...leat.Option) *leat.DB {
	r.Helper()
	options = append(options, r.Options...)
	var db *leat.DB
	if r.Way == Dialed {
		client := &http.Client{Transport: &http.Transport{DialContext: r.Server.dial}}
		db = Need(leat.Dial(r.Ctx, "http://"+serverAddress, append(options, leat.WithHTTPClient(client))...))(r)
	} else {
		db = Need(leat.Connect(r.Ctx, r.Server.newClientNode(), serverAddress, options...))(r)
	}
	r.Cleanup(func() { r.OK(db.Close()) })
	return db
}

// newClientNode returns an actor system that exchanges messages with the server's.
func (s *Server) newClientNode() *actor.ActorSystem {
	node := QuietSystem()
	node.ProcessRegistry.Address = node.ID + ":1"
	node.ProcessRegistry.RegisterAddressResolver(func(*actor.PID) (actor.Process, bool) {
		return relay{s, s.node}, true
	})
	s.node.ProcessRegistry.RegisterAddressResolver(func(pid *actor.PID) (actor.Process, bool) {
		return relay{s, node}, pid.Address == node.Address()
	})
	return node
}

// Restart replaces the server and reopens the store, under a client that stays.
func (r *Rig) Restart() {
	r.Helper()
	r.Server.Lose(Everything)
	r.Server.Cut()
	r.Server.stop(r)
	r.OK(r.Local.Close())
	local := Need(leat.Open(r.Ctx, r.Dir, r.Options...))(r)
	r.Cleanup(func() { r.OK(local.Close()) })
	r.Local = local
	r.Server.serve(r, local)
	r.Server.Lose(Nothing)
}
