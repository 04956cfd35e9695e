package leat

import "github.com/leatdb/leat/messages"

// The names from package [messages] that most programs need.
type (
	// Row is a row by column name. nil is NULL.
	Row = messages.Row
	// Receipt is the answer to a write, whose commit is on disk.
	Receipt = messages.Receipt
	// Cursor names a position in a relation's history. It is opaque, and can be stored.
	Cursor = messages.Cursor
	// Definition is what a relation is created from.
	Definition = messages.Definition
	// Constraint is a rule that a relation's rows obey.
	Constraint = messages.Constraint
	// Relation describes a relation at one moment.
	Relation = messages.Relation
	// Decimal is an exact number of up to 38 digits.
	Decimal = messages.Decimal
	// TimeOfDay is the value of a TIME: the time since midnight.
	TimeOfDay = messages.TimeOfDay
	// Interval is the value of an INTERVAL: months, days and microseconds.
	Interval = messages.Interval
	// Limits are the limits that a store is opened with.
	Limits = messages.Limits
	// Error is a failure with a code.
	Error = messages.Error
)

// The markers of a subscription. Ignore one that you do not know.
const (
	CaughtUp = messages.CaughtUp // comes once, when the subscription first reaches the head
	Progress = messages.Progress // moves the cursor past commits in which nothing matched
	Reset    = messages.Reset    // a live query's result, or the current rows, come afresh
	Stalled  = messages.Stalled  // a view or a transform that the rows depend on has stopped
	Resumed  = messages.Resumed  // it has caught up again
	Erased   = messages.Erased   // the changes with some sequence numbers have been erased
)

// What a change does.
const (
	Insert = messages.Insert
	Update = messages.Update
	Delete = messages.Delete
)

// The error codes, to match with errors.Is. Package [messages] says what each means.
const (
	ErrInvalid        = messages.ErrInvalid
	ErrNotFound       = messages.ErrNotFound
	ErrExists         = messages.ErrExists
	ErrConflict       = messages.ErrConflict
	ErrOutOfOrder     = messages.ErrOutOfOrder
	ErrTooLarge       = messages.ErrTooLarge
	ErrOverloaded     = messages.ErrOverloaded
	ErrRetired        = messages.ErrRetired
	ErrDropped        = messages.ErrDropped
	ErrSchemaChanged  = messages.ErrSchemaChanged
	ErrTrimmed        = messages.ErrTrimmed
	ErrAhead          = messages.ErrAhead
	ErrDiverged       = messages.ErrDiverged
	ErrStalled        = messages.ErrStalled
	ErrCorrupt        = messages.ErrCorrupt
	ErrLocked         = messages.ErrLocked
	ErrOutcomeUnknown = messages.ErrOutcomeUnknown
	ErrUnavailable    = messages.ErrUnavailable
	ErrUnauthorized   = messages.ErrUnauthorized
	ErrUnsupported    = messages.ErrUnsupported
	ErrClosed         = messages.ErrClosed
)
