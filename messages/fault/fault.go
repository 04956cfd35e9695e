// Package fault owns Leat's coded errors. It lies below the other packages so that all of them can
// return one. Users see its types and codes through package messages. Start with [Code].
package fault

import (
	"errors"
	"fmt"
)

// Code says what kind of failure an [Error] is. Codes are stable, and each is
// itself an error to match with [errors.Is].
type Code string

// The error codes. Package messages says what each means.
const (
	ErrInvalid        Code = "invalid"
	ErrNotFound       Code = "not_found"
	ErrExists         Code = "exists"
	ErrConflict       Code = "conflict"
	ErrOutOfOrder     Code = "out_of_order"
	ErrTooLarge       Code = "too_large"
	ErrOverloaded     Code = "overloaded"
	ErrRetired        Code = "retired"
	ErrDropped        Code = "dropped"
	ErrSchemaChanged  Code = "schema_changed"
	ErrTrimmed        Code = "trimmed"
	ErrAhead          Code = "ahead"
	ErrDiverged       Code = "diverged"
	ErrStalled        Code = "stalled"
	ErrCorrupt        Code = "corrupt"
	ErrLocked         Code = "locked"
	ErrOutcomeUnknown Code = "outcome_unknown"
	ErrUnavailable    Code = "unavailable"
	ErrUnauthorized   Code = "unauthorized"
	ErrUnsupported    Code = "unsupported"
	ErrClosed         Code = "closed"
)

func (c Code) Error() string { return string(c) }

// Errorf returns an error with this code. A %w verb keeps its operand as the cause.
func (c Code) Errorf(format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: c, Message: err.Error(), cause: errors.Unwrap(err)}
}

// Error is a failure with a code.
type Error struct {
	Code    Code
	Message string // what happened and what to do

	// Row (counted from 1 within the write) and Column locate a refused value.
	// They are zero when the failure is not about one.
	Row    int
	Column string

	// Actual is the number that the store holds, for [ErrConflict] (a sequence
	// number) and [ErrOutOfOrder] (the producer's last counter).
	Actual uint64

	// Rerun is set if a transaction failed through no fault of its own, and stored nothing. Running it
	// again from its start may succeed.
	Rerun bool

	cause error
}

// Error reads "code: row 3, column "a": message".
func (e *Error) Error() string {
	text := string(e.Code) + ": "
	switch {
	case e.Row > 0 && e.Column != "":
		text += fmt.Sprintf("row %d, column %q: ", e.Row, e.Column)
	case e.Row > 0:
		text += fmt.Sprintf("row %d: ", e.Row)
	case e.Column != "":
		text += fmt.Sprintf("column %q: ", e.Column)
	}
	return text + e.Message
}

// Is matches the error's [Code].
func (e *Error) Is(target error) bool { return target == e.Code }

// Unwrap returns the underlying cause, if there is one.
func (e *Error) Unwrap() error { return e.cause }

// Wrap returns err as an [Error]: itself if it has a code, and under this code if not.
func (c Code) Wrap(err error) *Error {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded
	}
	return c.Errorf("%w", err)
}

// Locate returns a copy of err that names a row and a column. Either may be zero.
func Locate(err error, row int, column string) *Error {
	located := *ErrInvalid.Wrap(err)
	located.Row, located.Column = row, column
	return &located
}

// Inside returns a copy of err that says in which part of a nested value it arose.
func Inside(err error, format string, args ...any) error {
	placed := *ErrInvalid.Wrap(err)
	placed.Message = fmt.Sprintf(format, args...) + ": " + placed.Message
	return &placed
}
