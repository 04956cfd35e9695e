package remote

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"strconv"

	protoremote "github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// listenerID starts the system ID by which a listener introduces itself.
	listenerID      = "leat-listener-"
	maxAddressBytes = 260 // a host's name and a port
)

// dialBackAddress returns where to dial a node that came from an IP address and announced an address, and
// the name that its certificate must have. The place is always on the node's own host, so a peer cannot aim
// the store at a third party. For the same reason a name is never looked up.
func dialBackAddress(from netip.Addr, announced string) (to netip.AddrPort, name string, err error) {
	host, portText, badAddress := net.SplitHostPort(announced)
	port, badPort := strconv.ParseUint(portText, 10, 16)
	if cmp.Or(badAddress, badPort) != nil || port == 0 || len(announced) > maxAddressBytes {
		return to, "", status.Errorf(codes.InvalidArgument,
			"the node's address %.64q is not of the form host:port", announced)
	}
	from = from.Unmap()
	ip, _ := netip.ParseAddr(host)
	ip = ip.Unmap()
	switch {
	case host == "" || ip.IsUnspecified():
		host = from.WithZone("").String()
	case !ip.IsValid(), ip.WithZone("") == from.WithZone(""): // The node gave a name, or the address it came from.
	case ip.IsLoopback() && from.IsLoopback():
		from = ip
	default:
		return to, "", status.Errorf(codes.PermissionDenied,
			"the node came from %s, and must announce an address there, not %q", from, announced)
	}
	return netip.AddrPortFrom(from, uint16(port)), host, nil
}

// dialBack opens the stream to the node, and leaves it running until the peer fails.
func (p *peer) dialBack() error {
	to, name, err := dialBackAddress(p.from.Addr(), p.address)
	if err != nil {
		return err
	}
	outbound, err := p.introduce(to, name)
	if err != nil {
		return status.Errorf(codes.FailedPrecondition,
			"the store cannot dial back to the node at %s: %s", to, status.Convert(err).Message())
	}
	go p.write(outbound)
	go func() {
		// A node sends nothing more on this stream, except to say that it is leaving.
		_, _ = outbound.Recv()
		p.fail(status.Error(codes.Unavailable, "the stream back to the node has ended"))
	}()
	return nil
}

// introduce dials the node, and exchanges Proto.Actor's connect request and response with it.
func (p *peer) introduce(to netip.AddrPort, name string) (protoremote.Remoting_ReceiveClient, error) {
	conn, err := grpc.NewClient("passthrough:///node",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", to.String())
		}),
		grpc.WithAuthority(net.JoinHostPort(name, strconv.Itoa(int(to.Port())))),
		grpc.WithTransportCredentials(p.listener.settings.credentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(4<<10)))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(p.ctx, func() { _ = conn.Close() })
	outbound, err := protoremote.NewRemotingClient(conn).Receive(p.ctx)
	if err != nil {
		return nil, err
	}
	system := p.listener.system
	hello := &protoremote.ServerConnection{SystemId: listenerID + system.ID, Address: system.Address()}
	request := &protoremote.ConnectRequest{
		ConnectionType: &protoremote.ConnectRequest_ServerConnection{ServerConnection: hello},
	}
	// If this fails, Recv says why.
	_ = outbound.Send(&protoremote.RemoteMessage{
		MessageType: &protoremote.RemoteMessage_ConnectRequest{ConnectRequest: request},
	})
	answer, err := outbound.Recv()
	if err != nil {
		return nil, err
	}
	if response := answer.GetConnectResponse(); response == nil || response.GetBlocked() {
		return nil, status.Error(codes.PermissionDenied, "it refused the connection")
	}
	return outbound, nil
}

// write sends what the gateway queues. At shutdown it sends the rest and closes its side: the node then
// ends the stream, having read it all.
func (p *peer) write(outbound protoremote.Remoting_ReceiveClient) {
	for leaving := false; !leaving; {
		select {
		case <-p.outbox.filled:
		case <-p.listener.leaving:
			leaving = true
		case <-p.ctx.Done():
			return
		}
		for message := p.take(); message != nil; message = p.take() {
			if outbound.Send(message) != nil {
				return // Recv fails too, which ends the peer.
			}
		}
	}
	_ = outbound.CloseSend()
}

func (p *peer) take() *protoremote.RemoteMessage {
	return p.outbox.take(p.address, p.listener.gateway.pid)
}
