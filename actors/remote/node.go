package remote

import (
	"context"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/extensions"
	protoremote "github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/messages"
)

// dialPatience is how long a node keeps dialling before the library drops what is queued, and sleeps for 2 s.
const dialPatience = 5 * time.Second

// Node is Proto.Actor's own remote, running on a system.
type Node struct {
	remote  *protoremote.Remote
	address string
	hangUp  context.CancelFunc
}

// Start starts remote on a system, listening at "host:port", so that it can use leat.Connect. Call it
// before spawning actors: one spawned earlier has no address to be answered at. And call it before any
// other use of gRPC, whose logger Proto.Actor replaces without a lock.
//
// What would panic in Proto.Actor is an error here, be it a port in use or a peer's bad message. Still,
// whoever reaches the node can message or stop any of its actors. So it needs [WithMutualTLS] or
// [Insecure], on loopback too.
func Start(system *actor.ActorSystem, address string, options ...Option) (_ *Node, err error) {
	s, err := settingsOf(options)
	if err != nil {
		return nil, err
	}
	if err := s.checkListening(address); err != nil {
		return nil, err
	}
	host, portText, _ := net.SplitHostPort(address)
	port, err := strconv.ParseUint(portText, 10, 16)
	switch {
	case err != nil:
		return nil, messages.ErrInvalid.Errorf("the port of %q is not a number from 0 to 65535", address)
	case system == nil:
		return nil, messages.ErrInvalid.Errorf("the actor system is nil")
	case started(system):
		return nil, messages.ErrExists.Errorf("the actor system has a remote already, at %s", system.Address())
	case strings.Contains(host, ":"):
		host = "[" + host + "]" // the library joins it to the port with a bare colon
	}

	life, hangUp := context.WithCancel(context.Background())
	serverOptions := append(s.serverOptions(),
		grpc.UnaryInterceptor(recoverCall), grpc.StreamInterceptor(recoverStream))
	pauses := backoff.Config{
		BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 500 * time.Millisecond,
	}
	config := protoremote.Configure(host, int(port),
		protoremote.WithAdvertisedHost(s.advertised),
		protoremote.WithServerOptions(serverOptions...),
		protoremote.WithDialOptions(
			grpc.WithTransportCredentials(s.credentials()),
			grpc.WithStreamInterceptor(dialPatiently(life)),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: pauses, MinConnectTimeout: dialPatience})),
		protoremote.WithEndpointWriterBatchSize(maxMessageBytes/link.MaxFrameBytes-1),
		protoremote.WithEndpointWriterQueueSize(1024)) // This is only the queue's first size.
	config.MaxRetryCount = 1 // Each further try would leak a connection.
	defer func() {
		if failure := recover(); failure != nil {
			hangUp()
			err = messages.ErrUnavailable.Errorf("cannot start remote: %v", failure)
		}
	}()
	r := protoremote.NewRemote(system, config)
	r.Start()
	system.Extensions.Register(startMark{})
	return &Node{remote: r, address: system.Address(), hangUp: hangUp}, nil
}

// startMark marks a system whose remote is from [Start], and so admits only those whom the caller chose.
type startMark struct{}

var startMarkID = extensions.NextExtensionID()

func (startMark) ExtensionID() extensions.ExtensionID { return startMarkID }

func started(system *actor.ActorSystem) bool { return len(system.ProcessRegistry.RemoteHandlers) > 0 }

// Address returns the "host:port" by which other nodes know it.
func (n *Node) Address() string { return n.address }

// Close cuts the node's connections and stops listening, for good. Close its stores first.
func (n *Node) Close() {
	n.hangUp()
	n.remote.Shutdown(false) // the graceful way races with any actor that is still sending, and can panic
}

// dialPatiently opens streams that wait for a node that is restarting, and that end with life.
func dialPatiently(life context.Context) grpc.StreamClientInterceptor {
	return func(
		_ context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer,
		options ...grpc.CallOption,
	) (grpc.ClientStream, error) {
		ctx, cancel := context.WithCancel(life)
		giveUp := time.AfterFunc(dialPatience, cancel)
		defer giveUp.Stop()
		options = append(options, grpc.WaitForReady(true), grpc.OnFinish(func(error) { cancel() }))
		return open(ctx, desc, conn, method, options...)
	}
}

func recoverCall(
	ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (_ any, err error) {
	defer recoverAsError(&err)
	return handle(ctx, request)
}

func recoverStream(
	server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler,
) (err error) {
	defer recoverAsError(&err)
	return handle(server, stream)
}

// recoverAsError keeps a peer's bad message, on which Proto.Actor panics, from ending the process.
func recoverAsError(err *error) {
	if failure := recover(); failure != nil {
		*err = status.Errorf(codes.InvalidArgument, "the node cannot handle that: %v", failure)
	}
}
