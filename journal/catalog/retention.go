package catalog

import "github.com/leatdb/leat/messages"

// Recovery is what a trim must know of how a stream's entities or persistent actors recover.
type Recovery struct {
	// The entities that started last use only snapshots of this version and shape. The shape is empty until some start.
	StateVersion int    `json:"state_version,omitempty"`
	StateShape   string `json:"state_shape,omitempty"`
	// Disowned is set while the stream has no owner on purpose, unlike one of format 1, which never had any.
	Disowned bool `json:"disowned,omitempty"`
	// Incomplete is set from a salvage that may have lost some of the events until the stream is disowned.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Retains returns the limits of the relation's retention, which are zero if it has none.
func (e *Entry) Retains() messages.Retain {
	return messages.Retain{For: e.Retention, Bytes: e.RetentionBytes}
}

// KeepsTrimmed reports whether the relation is a view whose result a trim of its source leaves as it is.
func (e *Entry) KeepsTrimmed() bool { return e.Derived != nil && len(e.Derived.Kept) > 0 }

// HoldsHistory reports whether trims of a derived relation's source must spare what it has yet to handle.
func (e *Entry) HoldsHistory() bool {
	if declared := e.Derived.Declared; declared != nil {
		return !declared.HoldsNoHistory
	}
	return e.Kind == messages.Transform || e.KeepsTrimmed()
}

// EventsOf returns whose events a stream has by its owner or, if it has none, by its key and columns. That is
// [messages.EntityHolder], [messages.ActorHolder] or nothing.
func (e *Entry) EventsOf() messages.RelationKind {
	looksLike := func(key string, columns ...string) bool {
		for _, name := range columns {
			if e.Schema().Index(name) < 0 {
				return false
			}
		}
		return e.Owner == "" && len(e.Key) == 1 && messages.FoldName(e.Key[0]) == key
	}
	switch {
	case e.Kind != messages.Stream:
		return ""
	case e.Owner == messages.Entities, e.Owner == messages.EntitiesWithState,
		looksLike("entity", "number", "type", "payload", "metadata", "once"):
		return messages.EntityHolder
	case e.Owner == messages.PersistentActors, looksLike("actor", "event_index", "type", "protobuf"):
		return messages.ActorHolder
	}
	return ""
}

// ErrBehindTrim returns the error of a named subscription that needs changes which are gone.
func ErrBehindTrim(subscription string) *messages.Error {
	return messages.ErrTrimmed.Errorf("changes that the subscription %q had not acknowledged were trimmed: "+
		"to go on from the oldest that is held, run ALTER SUBSCRIPTION %s RESET TO 0",
		subscription, messages.QuoteName(subscription))
}
