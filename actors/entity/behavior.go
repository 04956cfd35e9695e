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
	// Commands has a value of each type of command that a timer may send, or that goes to another program, under the
	// name that it is encoded with. Those that are due wait in a table whose name is the stream's with _due added.
	Commands map[string]C

	// Initial returns the state before any event. If it is nil, that is S's zero value.
	Initial func(key string) S
	// Decide returns the events that a command causes, which are stored as one commit, or
	// an error that refuses it. It may be called again for one command, so it has no effects.
	Decide func(state S, command C) ([]E, error)
	// DecideWith takes the place of Decide where a command also writes to other relations or has timers.
	DecideWith func(decision *Decision[C], state S, command C) ([]E, error)
	// Apply returns the state after an event. It may change the state that it is given,
	// and depends on nothing but its arguments.
	Apply func(state S, event E) S

	// KeepState keeps each entity's current state, for SQL, in a table whose name is the stream's with _state
	// added. Its row is written in the commit of its events.
	KeepState bool
	// StateVersion must change whenever the meaning of Initial, Apply or an upgrade does.
	// A snapshot of another version is ignored, as is one of another shape of S.
	StateVersion int
	// UpgradeState makes today's state from the JSON of an entity's latest snapshot, which is of another version or
	// shape. It is called only if events that the entity would have replayed were trimmed. If an entity needs it and it
	// is nil, the entities do not start.
	UpgradeState func(version int, state json.RawMessage) (S, error)
	// SnapshotEvery is how many events pass between snapshots: 100 if zero. An entity also takes one when it holds
	// its stream's retention back. If it is negative, only [Entities.Snapshot] takes any.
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
		event, err = decodeLike(example, record.Payload)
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

// kind is a behavior that has been checked, and has its defaults. Its DecideWith is set.
type kind[S, C, E any] struct {
	Behavior[S, C, E]
	eventTypes storedTypes[E]
	commands   storedTypes[C]
	shape      string // of the state

	definitions struct{ events, snapshots, due, states messages.Definition }
}

func (b Behavior[S, C, E]) checked() (*kind[S, C, E], error) {
	switch {
	case b.Decide == nil && b.DecideWith == nil || b.Apply == nil || len(b.Events) == 0:
		return nil, messages.ErrInvalid.Errorf("a Behavior needs Events, Apply, and Decide or DecideWith")
	case b.Decide != nil && b.DecideWith != nil:
		return nil, messages.ErrInvalid.Errorf("a Behavior has either Decide or DecideWith, and not both")
	case b.IdleAfter < 0 || b.MaxHeld < 0:
		return nil, messages.ErrInvalid.Errorf("IdleAfter and MaxHeld cannot be negative")
	}
	for _, name := range slices.Sorted(maps.Keys(b.Events)) {
		if b.Upgrades[name] != nil {
			return nil, messages.ErrInvalid.Errorf(
				"%q is in both Events and Upgrades: give the new version a new name", name)
		}
	}
	if b.Decide != nil {
		b.DecideWith = func(_ *Decision[C], state S, command C) ([]E, error) { return b.Decide(state, command) }
	}
	b.SnapshotEvery = cmp.Or(b.SnapshotEvery, 100)
	b.IdleAfter = cmp.Or(b.IdleAfter, time.Minute)
	b.MaxHeld = cmp.Or(b.MaxHeld, 1024)
	b.Events, b.Upgrades, b.Commands = maps.Clone(b.Events), maps.Clone(b.Upgrades), maps.Clone(b.Commands)
	k := &kind[S, C, E]{Behavior: b, shape: shapeOf(reflect.TypeFor[S]())}
	var err error
	if k.eventTypes, err = newStoredTypes("Events", b.Events); err != nil {
		return nil, err
	}
	if k.commands, err = newStoredTypes("Commands", b.Commands); err != nil {
		return nil, err
	}
	return k, cmp.Or(
		survivesJSON(part{Type: reflect.TypeFor[S]()}, map[part]bool{}),
		define[eventRow](&k.definitions.events, b.Stream),
		define[snapshot](&k.definitions.snapshots, b.Stream+"_snapshots"),
		define[dueCommand](&k.definitions.due, b.Stream+"_due"),
		define[stateRow](&k.definitions.states, b.Stream+"_state"),
	)
}

func define[T any](definition *messages.Definition, name string) (err error) {
	*definition, err = messages.DefinitionOf[T](name)
	return err
}

// record returns an event's row, with only its type and payload.
func (k *kind[S, C, E]) record(event E) (Record, error) {
	name, payload, err := k.eventTypes.encode(event)
	return Record{Type: name, Payload: payload}, err
}
