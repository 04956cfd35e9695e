package messages

import "github.com/leatdb/leat/messages/fault"

// Code says what kind of failure an [Error] is. Codes are stable, and each is
// itself an error to match with [errors.Is].
type Code = fault.Code

// The error codes.
const (
	ErrInvalid        = fault.ErrInvalid        // the request is wrong, and repeating it will not help
	ErrNotFound       = fault.ErrNotFound       // there is no such store, relation or file
	ErrExists         = fault.ErrExists         // the name is taken
	ErrConflict       = fault.ErrConflict       // a condition of the write does not hold
	ErrOutOfOrder     = fault.ErrOutOfOrder     // a producer skipped a counter
	ErrTooLarge       = fault.ErrTooLarge       // a limit was passed
	ErrOverloaded     = fault.ErrOverloaded     // the write queue is full: nothing was written, try again
	ErrRetired        = fault.ErrRetired        // the stream takes no writes until it is revived
	ErrDropped        = fault.ErrDropped        // that generation of the relation was dropped
	ErrSchemaChanged  = fault.ErrSchemaChanged  // a column in use was dropped
	ErrTrimmed        = fault.ErrTrimmed        // the history asked for was trimmed
	ErrAhead          = fault.ErrAhead          // the position asked for is in the future
	ErrDiverged       = fault.ErrDiverged       // the cursor is from another store, or from lost history
	ErrStalled        = fault.ErrStalled        // a maintainer that the read waits for has stopped
	ErrCorrupt        = fault.ErrCorrupt        // stored data is damaged
	ErrLocked         = fault.ErrLocked         // another process has the store open
	ErrOutcomeUnknown = fault.ErrOutcomeUnknown // the write may or may not have been stored
	ErrUnavailable    = fault.ErrUnavailable    // the request was not carried out, and may work later
	ErrUnauthorized   = fault.ErrUnauthorized   // credentials are missing or do not allow it
	ErrUnsupported    = fault.ErrUnsupported    // this build or version cannot do it
	ErrClosed         = fault.ErrClosed         // the store or snapshot is closed
)

// Error is a failure with a code.
// Its fields are:
//
//	Code    Code
//	Message string // what happened and what to do
//	Row     int    // of a refused value, counted from 1 within the write, or 0
//	Column  string // of a refused value, or ""
//	Actual  uint64 // what the store holds: a sequence number for ErrConflict, a counter for ErrOutOfOrder
type Error = fault.Error
