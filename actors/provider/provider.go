// Package provider stores the actors of Proto.Actor's persistence package in Leat.
//
// That package's interface blocks and returns no errors. So each call here waits for the
// disk, and one that fails panics with a *leat.Error, which fails the actor: its supervisor
// restarts it from what is stored. For new code, package entity blocks no actor.
//
// Start at [New]. state.go has what is stored and read, and mixin.go fits that to Proto.Actor's mixin.
package provider

import (
	"context"
	"encoding/json"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/persistence"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
)

// Store is where a provider keeps events and snapshots: a *leat.DB from leat.Open, leat.Dial or leat.Connect.
type Store interface {
	PID() *actor.PID
	ActorSystem() *actor.ActorSystem
}

// New returns a provider that keeps events in a stream, and the latest snapshot of each
// actor in a table whose name is the stream's with _snapshots added. It creates them if they
// are absent. An actor is asked for a snapshot every snapshotInterval events, between two of
// its messages, and also when it holds the stream's retention back. Both relations then refuse
// other writers: see [messages.Own].
//
// An actor is known by its PID's id, and a cluster's grain by its kind and identity. Any other
// actor whose id Proto.Actor generated fails as it starts, since it could not be found again.
func New(ctx context.Context, db Store, stream string, snapshotInterval int) (persistence.Provider, error) {
	if snapshotInterval < 1 {
		return nil, messages.ErrInvalid.Errorf("the snapshot interval is %d, and must be at least 1", snapshotInterval)
	}
	if db == nil || db.PID() == nil {
		return nil, messages.ErrInvalid.Errorf("the provider's store is nil")
	}
	to := call.HostAt(db.ActorSystem(), db.PID())
	if to == nil {
		return nil, messages.ErrUnsupported.Errorf(
			"a provider needs a *leat.DB, and the PID of this %T is not a store's", db)
	}
	events, err := declare[event](ctx, to, stream)
	if err != nil {
		return nil, err
	}
	snapshots, err := declare[snapshot](ctx, to, stream+"_snapshots")
	if err != nil {
		return nil, err
	}
	for _, r := range []relation{snapshots, events} {
		own := &messages.Alter{Relation: r.target, Change: messages.Own{Owner: messages.PersistentActors}}
		if _, err := blocking.Ask[messages.Described](ctx, to, own); err != nil {
			return nil, err
		}
	}
	return &provider{events: events, snapshots: snapshots, interval: snapshotInterval}, nil
}

type provider struct {
	events    relation
	snapshots relation
	interval  int
	running   running
}

// GetState is called for each life of an actor.
func (p *provider) GetState() persistence.ProviderState {
	return &mixinState{state: &state{provider: p, ends: map[string]end{}}, lives: map[string]*life{}}
}

// packed is a stored message. Its bytes are read back, and not its JSON, because they outlast the renaming of a field.
type packed struct {
	Type     string
	Protobuf []byte `leat:",notnull"`
}

type event struct {
	Actor      string `leat:",key"`
	EventIndex int
	packed
	Payload json.RawMessage // for SQL; NULL if the message has no JSON form
}

type snapshot struct {
	Actor      string `leat:",primary"`
	EventIndex int    // of the first event to replay after it
	packed
	Generation uint64 // of the stream, which may have been dropped and created again
	// The actor's events ended here when it was taken.
	Seq    uint64
	Events int
}

// ambiguous reports whether the snapshot was taken while the actor handled the event at
// EventIndex, as in the first storage format. It may or may not include that event.
func (s snapshot) ambiguous() bool { return s.EventIndex < s.Events }

func pack(message proto.Message) packed {
	if message == nil {
		panic(messages.ErrInvalid.Errorf("a nil message cannot be stored"))
	}
	name := message.ProtoReflect().Descriptor().FullName()
	if _, err := protoregistry.GlobalTypes.FindMessageByName(name); err != nil {
		panic(messages.ErrInvalid.Errorf("a %s could not be read back, since its type is not registered: %w",
			name, err))
	}
	data, err := proto.Marshal(message)
	if err != nil {
		panic(messages.ErrInvalid.Errorf("a %s cannot be stored: %w", name, err))
	}
	return packed{Type: string(name), Protobuf: data}
}

func jsonOf(message proto.Message) json.RawMessage {
	text, err := protojson.Marshal(message)
	if err != nil {
		return nil
	}
	return text
}

func (p packed) unpack() proto.Message {
	messageType, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName(p.Type))
	if err != nil {
		panic(messages.ErrUnsupported.Errorf("this program has no message type %q: %w", p.Type, err))
	}
	message := messageType.New().Interface()
	if err := proto.Unmarshal(p.Protobuf, message); err != nil {
		panic(messages.ErrUnsupported.Errorf("a stored %q cannot be read: %w", p.Type, err))
	}
	return message
}
