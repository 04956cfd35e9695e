package catalog

import (
	"errors"
	"slices"

	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Entry is a relation's record, ready to use. It is immutable.
type Entry struct {
	Record
	generation uint64
	nameSum    timeline.NameSum
	versions   []*Version
}

// NewEntry checks a record, and prepares each of its versions.
func NewEntry(generation uint64, record Record) (*Entry, error) {
	if len(record.History) == 0 {
		return nil, errors.New("it has no columns")
	}
	e := &Entry{Record: record, generation: generation, nameSum: timeline.SumName(record.NameAt(0))}
	for number, stored := range record.History {
		v, err := e.withKeysOf(stored.Columns).newVersion(number, stored)
		if err != nil {
			return nil, err
		}
		e.versions = append(e.versions, v)
	}
	return e, nil
}

// Constant returns the entry of a stream whose columns are the engine's own, and so are known to be valid.
func Constant(key []string, columns ...messages.Column) *Entry {
	e, err := NewEntry(0, NewRecord(messages.Definition{Kind: messages.Stream, Key: key, Columns: columns}, 0))
	if err != nil {
		panic(err)
	}
	return e
}

// Changed returns a copy with its record edited. The copy shares the versions, which are compared by pointer.
func (e *Entry) Changed(edit func(*Record)) *Entry {
	changed := *e
	edit(&changed.Record)
	return &changed
}

// Migrated returns a copy with one more version.
func (e *Entry) Migrated(next VersionRecord) (*Entry, error) {
	migrated := e.withKeysOf(next.Columns)
	v, err := migrated.newVersion(len(e.versions), next)
	if err != nil {
		return nil, err
	}
	migrated.History = append(slices.Clip(e.History), next)
	migrated.versions = append(slices.Clip(e.versions), v)
	return migrated, nil
}

// AsOf returns the entry with the columns that it had at some version, so that names mean what they did then.
func (e *Entry) AsOf(version int) *Entry {
	end := min(max(version, 0)+1, len(e.versions))
	earlier := e.withKeysOf(e.History[end-1].Columns)
	earlier.History, earlier.versions = e.History[:end], e.versions[:end]
	return earlier
}

// Generation returns the number of this creation of the relation's name.
func (e *Entry) Generation() uint64 { return e.generation }

// NameSum returns the checksum of its first name, as cursors carry it.
func (e *Entry) NameSum() timeline.NameSum { return e.nameSum }

// Created returns the moment of the relation's creation.
func (e *Entry) Created() timeline.Moment { return e.versions[0].Since.Time }

// Versions returns all the versions, by number. The slice is shared.
func (e *Entry) Versions() []*Version { return e.versions }

// Version returns the current version.
func (e *Entry) Version() *Version { return e.versions[len(e.versions)-1] }

// VersionOf returns the version in which a sequence number was, or would next be, written.
func (e *Entry) VersionOf(seq uint64) *Version {
	for _, v := range slices.Backward(e.versions) {
		if v.Since.Last < seq {
			return v
		}
	}
	return e.versions[0]
}

// VersionAfter returns the version that replaced v, or nil if v is current.
func (e *Entry) VersionAfter(v *Version) *Version {
	if v.Number+1 < len(e.versions) {
		return e.versions[v.Number+1]
	}
	return nil
}

// Schema returns the current columns.
func (e *Entry) Schema() *messages.Schema { return e.Version().Schema }

// Definition returns what the relation would be created from now.
func (e *Entry) Definition() messages.Definition {
	return messages.Definition{
		Name: e.Name, Kind: e.Kind, Columns: e.Schema().Columns(),
		Key: slices.Clone(e.Key), Identity: slices.Clone(e.Identity),
		PrimaryKey: slices.Clone(e.PrimaryKey), Axis: e.Axis, Constraints: e.Constraints(),
	}
}

func (e *Entry) keys() messages.Definition {
	return messages.Definition{Key: e.Key, Identity: e.Identity, PrimaryKey: e.PrimaryKey, Axis: e.Axis}
}

// RoutingKey returns the names of the columns that subscribers are routed by.
func (e *Entry) RoutingKey() []string { return e.keys().RoutingKey() }

// RowKey returns the names of the columns that tell current rows apart.
func (e *Entry) RowKey() []string { return e.keys().RowKey() }

// Column finds a current or a system column by name.
func (e *Entry) Column(name string) (Column, error) {
	v := e.Version()
	if i := v.Schema.Index(name); i >= 0 {
		return v.Column(i), nil
	}
	for _, c := range systemColumns {
		if c.Name != messages.FoldName(name) {
			continue
		}
		if c.ID == IDColumn && v.Identity == nil {
			return Column{}, e.ErrNoIdentity("have " + messages.IDColumn)
		}
		return c, nil
	}
	return Column{}, messages.ErrInvalid.Errorf("%s %q has no column %.300q", e.Kind, e.Name, name)
}

// EncodeKey returns the encoding of a value of the routing key.
func (e *Entry) EncodeKey(key messages.Key) (string, error) {
	if e.Version().Key == nil {
		return "", messages.ErrInvalid.Errorf("%s %q has no key: it declares neither KEY nor IDENTITY", e.Kind, e.Name)
	}
	encoded, err := e.Version().Key.Encode(key...)
	if err == nil && e.generation == StreamGeneration {
		const lengthBytes = 4 // they come before the text
		return string(encoded[:lengthBytes]) + messages.FoldName(string(encoded[lengthBytes:])), nil
	}
	return string(encoded), err
}

// First returns the oldest sequence number that is held, or the next one if none is.
func (e *Entry) First() uint64 { return e.Trimmed.Last + 1 }

// HasRows reports whether the relation has current rows, apart from its changes.
func (e *Entry) HasRows() bool { return e.Kind != messages.Stream && !e.NameOnly() }

// NameOnly reports whether the relation holds nothing: it is a plain view, a transform, an index or a named
// subscription.
func (e *Entry) NameOnly() bool { return e.Derived != nil && e.Kind != messages.View }

// HasColumns reports whether the relation has columns that users see.
func (e *Entry) HasColumns() bool { return !e.NameOnly() || e.Kind == messages.PlainView }

// Maintained reports whether the relation is a view or a transform.
func (e *Entry) Maintained() bool { return e.Kind == messages.View || e.Kind == messages.Transform }

// Output returns the generation that a view or a transform writes.
func (e *Entry) Output() uint64 {
	if e.Kind == messages.View {
		return e.generation
	}
	return e.Derived.Target
}
