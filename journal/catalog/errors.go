package catalog

import (
	"time"

	"github.com/leatdb/leat/messages"
)

// ErrDropped returns the error for using a generation that is gone.
func ErrDropped(name string) *messages.Error {
	return messages.ErrDropped.Errorf("%q was dropped; one created since under that name is another relation", name)
}

// IsSystem reports whether the relation is leat_catalog or leat_timers.
func (e *Entry) IsSystem() bool {
	return e.generation == StreamGeneration || e.generation == TimersGeneration
}

// Alterable returns nil if users may alter the relation in some way.
func (e *Entry) Alterable() error {
	if e.generation == TimersGeneration { // its history can be trimmed
		return nil
	}
	return e.Droppable()
}

// Droppable returns nil if users may drop the relation.
func (e *Entry) Droppable() error {
	switch e.generation {
	case StreamGeneration:
		return messages.ErrInvalid.Errorf("%s is read-only: the store keeps it", e.Name)
	case TimersGeneration:
		return messages.ErrInvalid.Errorf(
			"the store keeps %s: schedule a write to add a timer, and delete its row to cancel it", e.Name)
	}
	return nil
}

// Takes returns nil if users may make a write with an action.
func (e *Entry) Takes(action messages.Action) error {
	if e.generation == TimersGeneration && action == messages.DeleteRows {
		return nil
	}
	if err := e.Writable(); err != nil || action == messages.InsertRows || !e.Version().Keyless {
		return err
	}
	return e.ErrKeyless("take upserts, updates or deletes by key: insert rows, and change them with UPDATE and DELETE")
}

// ErrKeyless returns the error for asking of a table what takes a primary key.
func (e *Entry) ErrKeyless(to string) error {
	return messages.ErrInvalid.Errorf("table %q has no primary key, so it cannot %s", e.Name, to)
}

// Writable returns nil if users may write to the relation too.
func (e *Entry) Writable() error {
	if e.Derived != nil {
		return messages.ErrInvalid.Errorf("the %s %q is read-only: the store keeps it", e.Kind, e.Name)
	}
	return e.Droppable()
}

// Renameable returns nil if the relation and its columns may be renamed.
func (e *Entry) Renameable() error {
	switch e.Owner {
	case messages.Entities, messages.EntitiesWithState, messages.PersistentActors:
		return messages.ErrInvalid.Errorf(
			"the owner of %q, %q, finds it and its columns by name: to rename either, first SET OWNER NONE",
			e.Name, e.Owner)
	}
	return nil
}

// ErrRetired returns the error for writing to the relation, or nil if it is not retired.
func (e *Entry) ErrRetired() error {
	if e.Retired {
		return messages.ErrRetired.Errorf("%q is retired, and takes no writes until it is revived", e.Name)
	}
	return nil
}

// ErrOwned returns the error for rows from a writer that is not the relation's owner, or nil if it may write them.
func (e *Entry) ErrOwned(writer messages.Owner) error {
	if e.Owner == "" || e.Owner == writer {
		return nil
	}
	kind := "TABLE"
	if e.Kind == messages.Stream {
		kind = "STREAM"
	}
	return messages.ErrInvalid.Errorf("%q is written only by its owner, %q: "+
		"to write to it on purpose, first run ALTER %s %s SET OWNER NONE",
		e.Name, e.Owner, kind, messages.QuoteName(e.Name))
}

// ErrNoIdentity returns the refusal of something that needs an identity.
func (e *Entry) ErrNoIdentity(to string) error {
	return messages.ErrInvalid.Errorf("%s %q declares no identity, so it cannot %s", e.Kind, e.Name, to)
}

// ErrTrimmed returns the error for needing history that is gone.
func (e *Entry) ErrTrimmed() error {
	return messages.ErrTrimmed.Errorf(
		"the history of %q was trimmed up to sequence number %d, committed at %s: start after that",
		e.Name, e.Trimmed.Last, e.Trimmed.Time.Time().Format(time.RFC3339Nano))
}
