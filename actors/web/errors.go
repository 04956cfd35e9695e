package web

import (
	"cmp"
	"errors"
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
	} `json:"error"`
}

func failureOf(err error) failure {
	coded := messages.ErrUnavailable.Wrap(err)
	f := failure{Op: "error"}
	f.Error.Code, f.Error.Message = coded.Code, coded.Message
	f.Error.Row, f.Error.Column = coded.Row, coded.Column
	if coded.Code == messages.ErrConflict || coded.Code == messages.ErrOutOfOrder {
		f.Error.Actual = &coded.Actual
	}
	return f
}
