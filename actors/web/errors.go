package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/leatdb/leat/messages"
)

var statuses = map[messages.Code]int{
	messages.ErrInvalid:        http.StatusBadRequest,
	messages.ErrUnauthorized:   http.StatusForbidden,
	messages.ErrNotFound:       http.StatusNotFound,
	messages.ErrExists:         http.StatusConflict,
	messages.ErrConflict:       http.StatusConflict,
	messages.ErrOutOfOrder:     http.StatusConflict,
	messages.ErrRetired:        http.StatusConflict,
	messages.ErrSchemaChanged:  http.StatusConflict,
	messages.ErrAhead:          http.StatusConflict,
	messages.ErrDiverged:       http.StatusConflict,
	messages.ErrDropped:        http.StatusGone,
	messages.ErrTrimmed:        http.StatusGone,
	messages.ErrTooLarge:       http.StatusRequestEntityTooLarge,
	messages.ErrOverloaded:     http.StatusTooManyRequests,
	messages.ErrCorrupt:        http.StatusInternalServerError,
	messages.ErrOutcomeUnknown: http.StatusInternalServerError,
	messages.ErrUnsupported:    http.StatusNotImplemented,
}

// statusError is an error for which HTTP has a more exact status than its code's.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

func withStatus(status int, err *messages.Error) error { return statusError{err, status} }

func statusOf(err error) int {
	if exact, ok := errors.AsType[statusError](err); ok {
		return exact.status
	}
	return cmp.Or(statuses[messages.ErrUnavailable.Wrap(err).Code], http.StatusServiceUnavailable)
}

// failure is an error as a body, as a last line, or as the answer to one frame.
type failure struct {
	Op    string `json:"op,omitempty"`
	Frame uint64 `json:"frame,omitempty"`
	Error struct {
		Code    messages.Code `json:"code"`
		Message string        `json:"message"`
		Row     int           `json:"row,omitempty"`
		Column  string        `json:"column,omitempty"`
		Actual  *uint64       `json:"actual,omitempty"`
		Rerun   bool          `json:"rerun,omitempty"`
	} `json:"error"`
}

func failureOf(err error) failure {
	coded := messages.ErrUnavailable.Wrap(err)
	f := failure{Op: "error"}
	f.Error.Code, f.Error.Message = coded.Code, coded.Message
	f.Error.Row, f.Error.Column = coded.Row, coded.Column
	f.Error.Rerun = coded.Rerun
	if coded.Code == messages.ErrConflict && !coded.Rerun || coded.Code == messages.ErrOutOfOrder {
		f.Error.Actual = &coded.Actual
	}
	return f
}

// inPart says which of a request's several parts an error is about.
func inPart(err error, part string, i, count int) error {
	if err == nil || count == 1 {
		return err
	}
	placed := *messages.ErrUnavailable.Wrap(err)
	placed.Message += fmt.Sprintf(" (in %s %d of %d)", part, i+1, count)
	return &placed
}
