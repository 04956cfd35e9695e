package remote

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	protoremote "github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/leatdb/leat/actors/connlimit"
	"github.com/leatdb/leat/messages"
)

// Listener serves one store to Proto.Actor nodes.
//
// It speaks their protocol with a reader and a writer of its own, in an actor system of its own.
// The library's would let a peer stop any actor, or crash the process.
type Listener struct {
	settings settings
	address  net.Addr
	system   *actor.ActorSystem
	gateway  *Gateway
	grpc     *grpc.Server
	leaving  chan struct{} // closed once the gateway has sent its last frame
	leave    sync.Once
	stopped  chan struct{} // closed once the socket is closed

	mu       sync.RWMutex
	peers    map[string]*peer // by tag
	lastPeer uint64
}

// Listen serves a store at "host:port", where leat.Connect reaches it. A peer can send frames to
// the store's gateway, and nothing else to anything. Anything more ends its stream with an error.
//
// It needs [WithMutualTLS] or [Insecure], on loopback too.
func Listen(db Store, address string, options ...Option) (*Listener, error) {
	s, err := settingsOf(options)
	if err != nil {
		return nil, err
	}
	if err := s.checkListening(address); err != nil {
		return nil, err
	}
	store, err := localStore(db)
	if err != nil {
		return nil, err
	}
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, messages.ErrUnavailable.Errorf("cannot listen for actors: %w", err)
	}
	l := &Listener{
		settings: s,
		address:  socket.Addr(),
		leaving:  make(chan struct{}),
		stopped:  make(chan struct{}),
		peers:    map[string]*peer{},
	}
	// The system logs nothing, because Proto.Actor logs a dead letter with its payload, which here is users' rows.
	silent := func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }
	l.system = actor.NewActorSystem(actor.WithLoggerFactory(silent))
	l.system.ProcessRegistry.Address = l.address.String()
	l.system.ProcessRegistry.RegisterAddressResolver(l.resolve)
	if l.gateway, err = spawnGateway(store, l.system, s.access); err != nil {
		_ = socket.Close()
		return nil, err
	}
	l.grpc = grpc.NewServer(append(s.serverOptions(), grpc.MaxConcurrentStreams(4))...)
	protoremote.RegisterRemotingServer(l.grpc, remoting{listener: l})
	go func() {
		defer close(l.stopped)
		// The spare connections are for handshakes, and let a peer that is one too many be told so.
		limit := connlimit.New(2*s.peers + 16)
		if err := l.grpc.Serve(limit.Listener(socket)); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			s.logger.Error("stopped listening for actors", "error", err)
		}
	}()
	return l, nil
}

// Addr returns the address that it listens on, with the port that was chosen for port 0.
func (l *Listener) Addr() net.Addr { return l.address }

// Shutdown answers the writes that were accepted, tells clients to reconnect, and stops listening.
// If ctx ends first, it cuts them off and returns ctx's error. The store stays open.
func (l *Listener) Shutdown(ctx context.Context) error {
	err := l.gateway.Shutdown(ctx)
	l.leave.Do(func() { close(l.leaving) })
	l.mu.RLock()
	var served []<-chan struct{}
	for _, p := range l.peers {
		served = append(served, p.gone)
	}
	l.mu.RUnlock()
	for _, gone := range served {
		select {
		case <-gone:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	l.grpc.Stop()
	<-l.stopped // Stop does not close a socket that Serve has yet to take
	return err
}

// admit gives a stream its place among the peers, which release gives up.
func (l *Listener) admit(p *peer) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-l.leaving:
		return errLeaving
	default:
	}
	if len(l.peers) >= l.settings.peers {
		return status.Errorf(codes.ResourceExhausted, "the store serves %d nodes, which is its limit", len(l.peers))
	}
	l.lastPeer++
	p.tag = strconv.FormatUint(l.lastPeer, 10)
	l.peers[p.tag] = p
	return nil
}

func (l *Listener) release(p *peer) {
	l.mu.Lock()
	delete(l.peers, p.tag)
	l.mu.Unlock()
	close(p.gone)
}

// resolve finds the peer of a PID that [peer.alias] made. No other PID leads out of the process.
func (l *Listener) resolve(pid *actor.PID) (actor.Process, bool) {
	tag, _, _ := strings.Cut(pid.Id, aliasMark)
	l.mu.RLock()
	defer l.mu.RUnlock()
	p, ok := l.peers[tag]
	return p, ok
}

// remoting is the gRPC service. Its other methods answer that they are not implemented.
type remoting struct {
	protoremote.UnimplementedRemotingServer
	listener *Listener
}

// Receive never returns nil: an ordinary node takes only an error as the sign to dial again.
func (r remoting) Receive(stream protoremote.Remoting_ReceiveServer) error {
	p := newPeer(r.listener, stream)
	err := p.run()
	if code := status.Code(err); code != codes.Canceled && code != codes.Unavailable {
		logger := r.listener.settings.logger
		logger.Warn("refused a node", "peer", p.from.String(), "error", status.Convert(err).Message())
	}
	return err
}
