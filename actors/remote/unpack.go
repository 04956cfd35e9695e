package remote

import (
	"slices"

	"github.com/asynkron/protoactor-go/actor"
	protoremote "github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/messages/wire"
)

const maxIDBytes = 1 << 10

var (
	frameType = typeName(&wire.Frame{})
	// An ordinary node sends these types of its own accord. They are dropped, because a refusal would end
	// the stream that all of the node's clients share.
	ignoredTypes = []string{
		typeName(&actor.Watch{}), typeName(&actor.Unwatch{}),
		typeName(&actor.Terminated{}), typeName(&actor.DeadLetterResponse{}),
	}
)

func typeName(m proto.Message) string { return string(proto.MessageName(m)) }

// arrival is a frame for the gateway, from one of a node's actors.
type arrival struct {
	sender string
	frame  *wire.Frame
}

// unpack returns the frames in a message from the node at an address, or refuses the whole of it.
func unpack(message *protoremote.RemoteMessage, address string) ([]arrival, error) {
	batch := message.GetMessageBatch()
	if batch == nil {
		return nil, status.Error(codes.InvalidArgument, "only batches of messages may follow the connect request")
	}
	var arrivals []arrival
	for _, e := range batch.GetEnvelopes() {
		kind, hasKind := at(batch.GetTypeNames(), e.GetTypeId())
		target, hasTarget := at(batch.GetTargets(), e.GetTarget())
		sender, hasSender := at(batch.GetSenders(), e.GetSender()-1) // 0 is no sender
		switch {
		case !hasKind || !hasTarget || (!hasSender && e.GetSender() != 0):
			return nil, status.Error(codes.InvalidArgument, "a message's type, target or sender is not in its batch")
		case target.GetId() != link.GatewayName:
			return nil, status.Errorf(codes.PermissionDenied,
				"only the actor %q can be reached here, and not %.64q", link.GatewayName, target.GetId())
		case slices.Contains(ignoredTypes, kind):
			continue
		case kind != frameType || e.GetSerializerId() != 0:
			return nil, status.Errorf(codes.InvalidArgument,
				"the gateway takes only %s as protobuf, and not %.64q: use leat.Connect", frameType, kind)
		case !hasSender || sender.GetAddress() != address || len(sender.GetId()) > maxIDBytes:
			return nil, status.Errorf(codes.PermissionDenied, "a frame's sender must be an actor at %q", address)
		case len(e.GetMessageData()) > link.MaxFrameBytes:
			return nil, status.Errorf(codes.ResourceExhausted,
				"a frame has %d bytes, and the limit is %d", len(e.GetMessageData()), link.MaxFrameBytes)
		}
		frame := new(wire.Frame)
		if err := proto.Unmarshal(e.GetMessageData(), frame); err != nil {
			return nil, status.Errorf(codes.InvalidArgument, "a frame is malformed: %v", err)
		}
		arrivals = append(arrivals, arrival{sender.GetId(), frame})
	}
	return arrivals, nil
}

func at[T any](list []T, index int32) (item T, ok bool) {
	if index < 0 || int(index) >= len(list) {
		return item, false
	}
	return list[index], true
}
