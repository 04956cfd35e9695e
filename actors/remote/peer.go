package remote

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	protoremote "github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc/codes"
	grpcpeer "google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/leatdb/leat/actors/connlimit"
	"github.com/leatdb/leat/messages/wire"
)

// aliasMark separates a peer's tag from the ID of one of its actors.
const aliasMark = ":"

var errLeaving = status.Error(codes.Unavailable, "the store is shutting down")

// peer is one node's stream to the listener, with the stream back to it. When either ends, both do.
// To the gateway it is the [actor.Process] behind each of that node's actors.
type peer struct {
	listener *Listener
	inbound  protoremote.Remoting_ReceiveServer
	from     netip.AddrPort
	local    net.Addr
	tag      string
	address  string // as the node announced it; set before its first frame is delivered
	outbox   *outbox

	ctx  context.Context
	fail context.CancelCauseFunc
	gone chan struct{}
}

func newPeer(l *Listener, inbound protoremote.Remoting_ReceiveServer) *peer {
	p := &peer{listener: l, inbound: inbound, outbox: newOutbox(), gone: make(chan struct{})}
	p.ctx, p.fail = context.WithCancelCause(inbound.Context())
	if origin, ok := grpcpeer.FromContext(p.ctx); ok {
		p.local = origin.LocalAddr
		if tcp, ok := origin.Addr.(*net.TCPAddr); ok {
			p.from = tcp.AddrPort()
		}
	}
	return p
}

// run serves the node, and returns why its streams ended. A stream that has not said which node it is from
// takes no place among the peers, and does not keep its connection from being replaced.
func (p *peer) run() error {
	if err := p.handshake(p.hearHello); err != nil {
		return err
	}
	if err := p.listener.admit(p); err != nil {
		return err
	}
	defer p.listener.release(p)
	release := connlimit.Hold(p.local)
	defer release()
	if err := p.handshake(p.greet); err != nil {
		return err
	}
	go func() { p.fail(p.read()) }()
	<-p.ctx.Done()
	return p.cause()
}

// handshake runs one step before the node's first frame, unless that takes too long or the listener shuts down.
// A step that is still waiting then ends with the stream.
func (p *peer) handshake(step func() error) error {
	done := make(chan error, 1)
	go func() { done <- step() }()
	select {
	case err := <-done:
		if err == nil {
			return nil
		}
		p.fail(err)
	case <-time.After(handshakeTimeout):
		p.fail(status.Error(codes.DeadlineExceeded, "the node did not announce its address, or does not answer there"))
	case <-p.listener.leaving:
		p.fail(errLeaving)
	case <-p.ctx.Done():
	}
	return p.cause()
}

func (p *peer) cause() error {
	err := context.Cause(p.ctx)
	if errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) {
		return status.Error(codes.Canceled, "the node left")
	}
	return err
}

func (p *peer) read() error {
	for {
		message, err := p.inbound.Recv()
		if err != nil {
			return err
		}
		frames, err := unpack(message, p.address)
		if err != nil {
			return err
		}
		for _, f := range frames {
			if p.ctx.Err() == nil {
				p.listener.system.Root.RequestWithCustomSender(p.listener.gateway.pid, f.frame, p.alias(f.sender))
			}
		}
	}
}

// hearHello reads the node's first message, which has its address.
func (p *peer) hearHello() error {
	first, err := p.inbound.Recv()
	if err != nil {
		return err
	}
	hello := first.GetConnectRequest().GetServerConnection()
	if hello == nil {
		return status.Error(codes.InvalidArgument, "a stream must open with a server's connect request")
	}
	if strings.HasPrefix(hello.GetSystemId(), listenerID) { // two would dial each other back without end
		return status.Error(codes.InvalidArgument, "the address is that of a store's listener, and not of a node")
	}
	p.address = hello.GetAddress()
	return nil
}

// greet answers the node's first message. It dials back first, so that the node is told if that fails.
func (p *peer) greet() error {
	if err := p.dialBack(); err != nil {
		return err
	}
	return p.inbound.Send(&protoremote.RemoteMessage{MessageType: &protoremote.RemoteMessage_ConnectResponse{
		ConnectResponse: &protoremote.ConnectResponse{MemberId: listenerID + p.listener.system.ID},
	}})
}

// alias names one of the node's actors to the gateway. The tag ties it to this stream, so no peer can
// speak as another. The address is never the listener's own, so it cannot name a local actor.
func (p *peer) alias(id string) *actor.PID {
	address := p.address
	if address == p.listener.system.Address() {
		address = p.from.String()
	}
	return actor.NewPID(address, p.tag+aliasMark+id)
}

// SendUserMessage queues a frame, and never waits.
func (p *peer) SendUserMessage(to *actor.PID, message any) {
	_, body, sender := actor.UnwrapEnvelope(message)
	frame, ok := body.(*wire.Frame)
	if !ok || p.ctx.Err() != nil {
		return
	}
	_, id, _ := strings.Cut(to.Id, aliasMark)
	if err := p.outbox.put(id, frame, sender != nil); err != nil {
		p.fail(err)
	}
}

// SendSystemMessage does nothing: the gateway watches nobody, and finds a lost client by its silence.
func (*peer) SendSystemMessage(*actor.PID, any) {}

// Stop does nothing: the store stops no actor of another node.
func (*peer) Stop(*actor.PID) {}
