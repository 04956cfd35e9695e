package remote

import (
	"net/netip"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/messages/wire"
)

// Nothing here opens a socket.

func TestTheWayBackLeadsOnlyToThePeersOwnHost(t *testing.T) {
	for _, c := range []struct{ from, announced, to, name string }{
		{"192.0.2.1", "192.0.2.1:80", "192.0.2.1:80", "192.0.2.1"},
		{"::ffff:192.0.2.1", "[::]:80", "192.0.2.1:80", "192.0.2.1"},
		{"192.0.2.1", "node.example:80", "192.0.2.1:80", "node.example"},
		{"fe80::1%a", "[fe80::1%b]:80", "[fe80::1%a]:80", "fe80::1%b"},
		{"127.0.0.1", "127.0.0.2:80", "127.0.0.2:80", "127.0.0.2"},
		{from: "192.0.2.1", announced: "192.0.2.2:80"},
		{from: "192.0.2.1", announced: "127.0.0.1:80"},
		{from: "127.0.0.1", announced: "192.0.2.1:80"},
		{from: "192.0.2.1", announced: "192.0.2.1:0"},
		{from: "192.0.2.1", announced: "unix:///socket"},
	} {
		to, name, err := dialBackAddress(netip.MustParseAddr(c.from), c.announced)
		if (err != nil) != (c.to == "") || (err == nil && (to.String() != c.to || name != c.name)) {
			t.Errorf("%+v: got %s, %q and %v", c, to, name, err)
		}
	}
}

func TestRepliesAreBatchedAndBoundedByBytes(t *testing.T) {
	o, frame, queued := newOutbox(), &wire.Frame{Data: make([]byte, 256<<10)}, uint64(0)
	var err error
	for ; queued < 1000; queued++ {
		frame.Number = queued
		if err = o.put("ab"[queued%2:][:1], frame, false); err != nil {
			break
		}
	}
	if status.Code(err) != codes.ResourceExhausted {
		t.Fatalf("after %d frames that nobody read: %v", queued, err)
	}
	gateway, next := actor.NewPID("store", "gateway"), uint64(0)
	for message := o.take("node", gateway); message != nil; message = o.take("node", gateway) {
		if size := proto.Size(message); size > 4<<20 {
			t.Fatalf("a batch has %d bytes, which an ordinary node refuses", size)
		}
		for _, e := range message.GetMessageBatch().Envelopes {
			target := message.GetMessageBatch().Targets[e.Target].Id
			err := proto.Unmarshal(e.MessageData, frame)
			if err != nil || frame.Number != next || target != "ab"[next%2:][:1] {
				t.Fatalf("frame %d is number %d, for %q: %v", next, frame.Number, target, err)
			}
			next++
		}
	}
	if err := o.put("a", frame, false); next != queued || err != nil {
		t.Errorf("%d of %d frames came out, and then there was no room: %v", next, queued, err)
	}
}
