package remote

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	protoremote "github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/messages/wire"
)

const (
	// batchBytes keeps a batch, with the frame that ends it, under the 4 MiB that an ordinary node accepts.
	batchBytes = 1 << 20
	// maxQueuedBytes is reached only by a node that has stopped reading, since replies flow by credit.
	maxQueuedBytes = 64 << 20
	// envelopeBytes is about what a frame costs beyond itself and its target's ID.
	envelopeBytes = 320
)

// outbox holds the frames on their way to one node.
type outbox struct {
	filled chan struct{} // has a value whenever the queue may have frames

	mu    sync.Mutex
	queue []departure
	bytes int
}

type departure struct {
	target string
	frame  []byte
	signed bool // it names the gateway as its sender
}

func (d departure) size() int { return len(d.frame) + len(d.target) + envelopeBytes }

func newOutbox() *outbox { return &outbox{filled: make(chan struct{}, 1)} }

func (o *outbox) put(target string, frame *wire.Frame, signed bool) error {
	encoded, err := proto.Marshal(frame)
	if err != nil {
		return status.Errorf(codes.Internal, "cannot encode a frame: %v", err)
	}
	d := departure{target, encoded, signed}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.bytes+d.size() > maxQueuedBytes {
		return status.Errorf(codes.ResourceExhausted, "the node has left %d bytes of replies unread", o.bytes)
	}
	o.queue = append(o.queue, d)
	o.bytes += d.size()
	select {
	case o.filled <- struct{}{}:
	default:
	}
	return nil
}

// take returns the oldest frames as one message to the node at an address, or nil if there are none.
func (o *outbox) take(address string, gateway *actor.PID) *protoremote.RemoteMessage {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queue) == 0 {
		return nil
	}
	batch := &protoremote.MessageBatch{
		TypeNames: []string{frameType},
		Senders:   []*actor.PID{actor.NewPID(gateway.Address, gateway.Id)},
	}
	for size := 0; len(o.queue) > 0 && size < batchBytes; {
		d := o.queue[0]
		o.queue[0] = departure{}
		o.queue = o.queue[1:]
		if n := len(batch.Targets); n == 0 || batch.Targets[n-1].Id != d.target {
			batch.Targets = append(batch.Targets, actor.NewPID(address, d.target))
		}
		envelope := &protoremote.MessageEnvelope{MessageData: d.frame, Target: int32(len(batch.Targets) - 1)}
		if d.signed {
			envelope.Sender = 1
		}
		batch.Envelopes = append(batch.Envelopes, envelope)
		size += d.size()
		o.bytes -= d.size()
	}
	return &protoremote.RemoteMessage{MessageType: &protoremote.RemoteMessage_MessageBatch{MessageBatch: batch}}
}
