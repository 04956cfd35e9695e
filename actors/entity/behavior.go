package entity

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
)

// Behavior defines a kind of entity with the state S, the commands C and the events E.
// C and E are usually interfaces. The state and each event are kept as JSON, so their
// fields must be exported.
type Behavior[S, C, E any] struct {
	// Stream names the stream of events, whose rows are [Record]. It is created if absent,
	// as is the table of snapshots, whose name is this with _snapshots added.
	Stream string

	// Events has a value of each type of event, under the name that it is stored with.
	Events map[string]E
	// Upgrades reads the events that were stored under names no longer in Events.
	Upgrades map[string]Upgrader[E]

	// Initial returns the state before any event. If it is nil, that is S's zero value.
	Initial func(key string) S
	// Decide returns the events that a command causes, which are stored as one commit, or
	// an error that refuses it. It may be called again for one command, so it has no effects.
	Decide func(state S, command C) ([]E, error)
	// Apply returns the state after an event. It may change the state that it is given,
	// and depends on nothing but its arguments.
	Apply func(state S, event E) S

	// StateVersion must change whenever the meaning of Initial, Apply or an upgrade does.
	// A snapshot of another version is ignored, as is one of another shape of S.
	StateVersion int
	// SnapshotEvery is how many events pass between snapshots: 100 if zero, and none is
	// taken if it is negative.
	SnapshotEvery int
	// IdleAfter is how long an unused entity stays in memory at least, and half as long as
	// it does at most. It is a minute if zero.
	IdleAfter time.Duration
	// MaxHeld is how many unanswered requests an entity may have: 1,024 if zero. One
	// more is refused as overloaded.
	MaxHeld int
}

// Upgrader makes an event of today from the payload of an old one.
type Upgrader[E any] func(payload json.RawMessage) (E, error)

// Upgrade returns the Upgrader that reads a payload as an Old, and converts that. A stored
// field that Old lacks is an error.
func Upgrade[Old, E any](convert func(Old) E) Upgrader[E] {
	return func(payload json.RawMessage) (event E, err error) {
		var old Old
		if err := decodeStored(payload, &old); err != nil {
			return event, err
		}
		return convert(old), nil
	}
}

// Record is an event as a row of its stream.
type Record struct {
	Entity   string            `leat:"entity,key"`
	Number   int64             `leat:"number"` // among the entity's events, from 1
	Type     string            `leat:"type"`
	Payload  json.RawMessage   `leat:"payload,notnull"`
	Metadata map[string]string `leat:"metadata,type=JSON"` // of the command that caused it
	Once     *string           `leat:"once"`               // of that command, if it had one
}

// eventRow is a [Record] with the column that only entities need.
type eventRow struct {
	Record
	OnceDigest *string // of the command, if it had a Once
}

// Event returns the event in a record, upgraded if it is old. A record that the behavior
// cannot read, or that has a field which its type lacks, is [messages.ErrUnsupported].
func (b Behavior[S, C, E]) Event(record Record) (event E, err error) {
	if example, ok := b.Events[record.Type]; ok && any(example) != nil {
		value := reflect.New(reflect.TypeOf(example))
		err = decodeStored(record.Payload, value.Interface())
		event, _ = value.Elem().Interface().(E)
	} else if upgrade := b.Upgrades[record.Type]; upgrade != nil {
		event, err = upgrade(record.Payload)
	} else {
		return event, messages.ErrUnsupported.Errorf(
			"event %d of %q has the type %q, which is in neither Events nor Upgrades",
			record.Number, record.Entity, record.Type)
	}
	if err != nil {
		return event, messages.ErrUnsupported.Errorf("event %d of %q cannot be read as %q, and needs an entry in "+
			"Upgrades that can read it: %w", record.Number, record.Entity, record.Type, err)
	}
	return event, nil
}

// kind is a behavior that has been checked, and has its defaults.
type kind[S, C, E any] struct {
	Behavior[S, C, E]
	names       map[reflect.Type]string // of the events
	definitions []messages.Definition   // the stream's, then the snapshots'
	shape       string                  // of the state
}

func (b Behavior[S, C, E]) checked() (*kind[S, C, E], error) {
	switch {
	case b.Decide == nil || b.Apply == nil || len(b.Events) == 0:
		return nil, messages.ErrInvalid.Errorf("a Behavior needs Events, Decide and Apply")
	case b.IdleAfter < 0 || b.MaxHeld < 0:
		return nil, messages.ErrInvalid.Errorf("IdleAfter and MaxHeld cannot be negative")
	}
	b.SnapshotEvery = cmp.Or(b.SnapshotEvery, 100)
	b.IdleAfter = cmp.Or(b.IdleAfter, time.Minute)
	b.MaxHeld = cmp.Or(b.MaxHeld, 1024)
	b.Events, b.Upgrades = maps.Clone(b.Events), maps.Clone(b.Upgrades)
	k := &kind[S, C, E]{Behavior: b, names: map[reflect.Type]string{}, shape: shapeOf(reflect.TypeFor[S]())}
	for _, name := range slices.Sorted(maps.Keys(b.Events)) {
		eventType := reflect.TypeOf(b.Events[name])
		other, taken := k.names[eventType]
		switch {
		case eventType == nil:
			return nil, messages.ErrInvalid.Errorf("the event %q is nil: give a value of its type", name)
		case taken:
			return nil, messages.ErrInvalid.Errorf(
				"%s is stored as both %q and %q: move the older name to Upgrades", eventType, other, name)
		case b.Upgrades[name] != nil:
			return nil, messages.ErrInvalid.Errorf(
				"%q is in both Events and Upgrades: give the new version a new name", name)
		}
		if err := survivesJSON(part{Type: eventType}, map[part]bool{}); err != nil {
			return nil, err
		}
		k.names[eventType] = name
	}
	if err := survivesJSON(part{Type: reflect.TypeFor[S]()}, map[part]bool{}); err != nil {
		return nil, err
	}
	events, err := messages.DefinitionOf[eventRow](b.Stream)
	if err != nil {
		return nil, err
	}
	snapshots, err := messages.DefinitionOf[snapshot](b.Stream + "_snapshots")
	k.definitions = []messages.Definition{events, snapshots}
	return k, err
}

// record returns an event's row, with only its type and payload.
func (k *kind[S, C, E]) record(event E) (Record, error) {
	name, ok := k.names[reflect.TypeOf(event)]
	if !ok {
		return Record{}, messages.ErrInvalid.Errorf("Decide returned a %T, which is not among the Events", event)
	}
	payload, err := encode(event)
	return Record{Type: name, Payload: payload}, err
}
