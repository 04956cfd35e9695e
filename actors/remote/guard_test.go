package remote_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	protoremote "github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/actors/remote"
	"github.com/leatdb/leat/messages/wire"
)

// rawClient speaks Proto.Actor's protocol by hand.
func rawClient(t *testing.T, address string, security credentials.TransportCredentials) protoremote.RemotingClient {
	target := "passthrough:///" + address
	conn := need(grpc.NewClient(target, grpc.WithTransportCredentials(security), grpc.WithNoProxy()))(t)
	t.Cleanup(func() { conn.Close() })
	return protoremote.NewRemotingClient(conn)
}

// announce opens a stream as the node at an address.
func announce(
	t *testing.T, client protoremote.RemotingClient, address string,
) (protoremote.Remoting_ReceiveClient, error) {
	stream, err := client.Receive(bounded(t))
	if err != nil {
		return nil, err
	}
	request := &protoremote.ConnectRequest{ConnectionType: &protoremote.ConnectRequest_ServerConnection{
		ServerConnection: &protoremote.ServerConnection{Address: address},
	}}
	_ = stream.Send(&protoremote.RemoteMessage{
		MessageType: &protoremote.RemoteMessage_ConnectRequest{ConnectRequest: request},
	})
	_, err = stream.Recv()
	return stream, err
}

// sendSpoilt sends a batch with one frame for the gateway after spoiling it, and returns how the stream ended.
func sendSpoilt(t *testing.T, to, as string, spoil func(*protoremote.MessageBatch)) error {
	stream := need(announce(t, rawClient(t, to, insecure.NewCredentials()), as))(t)
	batch := &protoremote.MessageBatch{
		TypeNames: []string{string(proto.MessageName(&wire.Frame{}))},
		Targets:   []*actor.PID{actor.NewPID(to, link.GatewayName)},
		Senders:   []*actor.PID{actor.NewPID(as, "someone")},
		Envelopes: []*protoremote.MessageEnvelope{{Sender: 1}},
	}
	spoil(batch)
	_ = stream.Send(&protoremote.RemoteMessage{
		MessageType: &protoremote.RemoteMessage_MessageBatch{MessageBatch: batch},
	})
	_ = stream.CloseSend()
	_, err := stream.Recv()
	return err
}

func wantStatus(t *testing.T, what string, err error, code codes.Code) {
	t.Helper()
	if status.Code(err) != code {
		t.Errorf("%s gave %v, want %s", what, err, code)
	}
}

type batch = protoremote.MessageBatch

// crashes are the batches that end a process which runs Proto.Actor's remote unchanged.
var crashes = map[string]func(*batch){
	"an unknown type name":    func(b *batch) { b.TypeNames[0] = "no.Such" },
	"an unknown serializer":   func(b *batch) { b.Envelopes[0].SerializerId = 9 },
	"a type past the end":     func(b *batch) { b.Envelopes[0].TypeId = 1 },
	"a negative type":         func(b *batch) { b.Envelopes[0].TypeId = -1 },
	"a target past the end":   func(b *batch) { b.Envelopes[0].Target = 1 },
	"a sender past the end":   func(b *batch) { b.Envelopes[0].Sender = 2 },
	"a sender below the rest": func(b *batch) { b.Envelopes[0].Sender = -1 << 31 },
}

func callStubs(t *testing.T, address string, code codes.Code) {
	client := rawClient(t, address, insecure.NewCredentials())
	_, err := client.ListProcesses(bounded(t), &protoremote.ListProcessesRequest{})
	wantStatus(t, "ListProcesses", err, code)
	_, err = client.GetProcessDiagnostics(bounded(t), &protoremote.GetProcessDiagnosticsRequest{})
	wantStatus(t, "GetProcessDiagnostics", err, code)
}

func TestABadMessageGetsAnErrorAndTheListenerServesOn(t *testing.T) {
	node, home := startedNode(t), quietSystem()
	db := openLedger(t, leat.WithActorSystem(home))
	address := listen(t, db, anyPort).Addr().String()
	bystander := connect(t, node, address)

	callStubs(t, address, codes.Unimplemented)
	for what, spoil := range crashes {
		wantStatus(t, what, sendSpoilt(t, address, node.Address(), spoil), codes.InvalidArgument)
	}
	for _, c := range []struct {
		what  string
		code  codes.Code
		spoil func(*batch)
	}{
		{"a watch, which is let pass", codes.Canceled, func(b *batch) { b.TypeNames[0] = "actor.Watch" }},
		{"an empty frame, which is the gateway's to judge", codes.Canceled, func(*batch) {}},
		{"a malformed frame", codes.InvalidArgument, func(b *batch) { b.Envelopes[0].MessageData = []byte{0xff} }},
		{"an oversized frame", codes.ResourceExhausted, func(b *batch) {
			b.Envelopes[0].MessageData = make([]byte, 5<<20)
		}},
		{"an oversized batch", codes.ResourceExhausted, func(b *batch) {
			b.TypeNames = append(b.TypeNames, strings.Repeat("x", 64<<20))
		}},
		{"a stop for the gateway", codes.InvalidArgument, func(b *batch) { b.TypeNames[0] = "actor.Stop" }},
		{"a poison pill for the gateway", codes.InvalidArgument, func(b *batch) {
			b.TypeNames[0] = "actor.PoisonPill"
		}},
		{"a stop for the store", codes.PermissionDenied, func(b *batch) {
			b.TypeNames[0], b.Targets[0] = "actor.Stop", db.PID()
		}},
		{"a frame for another actor", codes.PermissionDenied, func(b *batch) { b.Targets[0].Id = "eventstream" }},
		{"a frame with no sender", codes.PermissionDenied, func(b *batch) { b.Envelopes[0].Sender = 0 }},
		{"a sender in the store's process", codes.PermissionDenied, func(b *batch) { b.Senders[0] = db.PID() }},
		{"a sender on another node", codes.PermissionDenied, func(b *batch) { b.Senders[0].Address = address }},
	} {
		wantStatus(t, c.what, sendSpoilt(t, address, node.Address(), c.spoil), c.code)
	}
	client := rawClient(t, address, insecure.NewCredentials())
	_, err := announce(t, client, "nonhost")
	wantStatus(t, "a node with no address", err, codes.InvalidArgument)
	_, err = announce(t, client, address)
	wantStatus(t, "a node at the listener's own address", err, codes.FailedPrecondition)

	appendOne(t, bystander)
	if receipt := appendOne(t, connect(t, node, address)); receipt.Last != 2 {
		t.Errorf("the second row is number %d", receipt.Last)
	}
}

func TestAStartedNodeSurvivesWhatCrashesAnOrdinaryOne(t *testing.T) {
	node := startedNode(t)
	db := connect(t, node, listen(t, openLedger(t), anyPort).Addr().String())
	callStubs(t, node.Address(), codes.InvalidArgument)
	for what, spoil := range crashes {
		wantStatus(t, what, sendSpoilt(t, node.Address(), node.Address(), spoil), codes.InvalidArgument)
	}
	appendOne(t, db)
}

func TestPeersAreBounded(t *testing.T) {
	node := startedNode(t)
	listener := listen(t, openLedger(t), anyPort, remote.WithMaxPeers(1))
	client := rawClient(t, listener.Addr().String(), insecure.NewCredentials())
	first := need(announce(t, client, node.Address()))(t)
	_, err := announce(t, client, node.Address())
	wantStatus(t, "a second peer", err, codes.ResourceExhausted)

	_ = first.CloseSend()
	_, err = first.Recv()
	wantStatus(t, "leaving", err, codes.Canceled)
	need(announce(t, client, node.Address()))(t)
}

func TestMutualTLSAdmitsOnlyNodesThatProveThemselves(t *testing.T) {
	certificate, pool := selfSigned(t, "127.0.0.1")
	stranger, _ := selfSigned(t, "127.0.0.1")
	misnamed, _ := selfSigned(t, "127.0.0.2")
	pool.AddCert(misnamed.Leaf)
	good := startedNode(t, remote.WithMutualTLS(certificate, pool))
	plain := startedNode(t)
	impostor := startedNode(t, remote.WithMutualTLS(misnamed, pool))
	address := listen(t, openLedger(t), anyPort, remote.WithMutualTLS(certificate, pool)).Addr().String()
	showing := func(shown ...tls.Certificate) credentials.TransportCredentials {
		return credentials.NewTLS(&tls.Config{Certificates: shown, RootCAs: pool})
	}
	for _, c := range []struct {
		what     string
		security credentials.TransportCredentials
		node     *actor.ActorSystem
		code     codes.Code
	}{
		{"no TLS", insecure.NewCredentials(), good, codes.Unavailable},
		{"no certificate", showing(), good, codes.Unavailable},
		{"a stranger's certificate", showing(stranger), good, codes.Unavailable},
		{"a way back without TLS", showing(certificate), plain, codes.FailedPrecondition},
		{"a way back to another name", showing(certificate), impostor, codes.FailedPrecondition},
		{"a node in good order", showing(certificate), good, codes.OK},
	} {
		_, err := announce(t, rawClient(t, address, c.security), c.node.Address())
		wantStatus(t, c.what, err, c.code)
	}
}

func TestNobodyIsAdmittedUntilTheCallerSaysWho(t *testing.T) {
	needFurtherNodes(t)
	db := openLedger(t, leat.WithActorSystem(ordinaryNode(t)))
	_, listening := remote.Listen(db, anyPort)
	_, starting := remote.Start(quietSystem(), anyPort)
	_, attaching := remote.Attach(db)
	for what, err := range map[string]error{"Listen": listening, "Start": starting, "Attach": attaching} {
		if !errors.Is(err, leat.ErrInvalid) || !strings.Contains(err.Error(), "remote.Insecure") {
			t.Errorf("%s gave %v", what, err)
		}
	}
	if err := need(remote.Attach(db, remote.Insecure()))(t).Shutdown(bounded(t)); err != nil {
		t.Error(err)
	}
}

func TestIdleConnectionsAndStreamsKeepNoNodeOut(t *testing.T) {
	node := startedNode(t)
	address := listen(t, openLedger(t), anyPort, remote.WithMaxPeers(2)).Addr().String()
	early := need(announce(t, rawClient(t, address, insecure.NewCredentials()), node.Address()))(t)
	for range 40 {
		silent := need(net.Dial("tcp", address))(t)
		t.Cleanup(func() { silent.Close() })
	}
	// The listener closes a silent connection after ten seconds, which must not be what lets a node in.
	soon, cancel := context.WithTimeout(t.Context(), 9*time.Second)
	defer cancel()
	client := rawClient(t, address, insecure.NewCredentials())
	for range 3 {
		need(client.Receive(bounded(t)))(t)
	}
	// This is answered after those streams have begun.
	_, err := client.ListProcesses(soon, &protoremote.ListProcessesRequest{})
	wantStatus(t, "a call", err, codes.Unimplemented)
	need(announce(t, client, node.Address()))(t)

	// The node that was there first kept its connection, so it is the listener that ends its stream.
	_ = early.CloseSend()
	_, err = early.Recv()
	wantStatus(t, "leaving", err, codes.Canceled)
}
