package web

import (
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

// receive reads a body or a frame whole. It is charged to [Limits.Buffered] as it arrives, and
// not as it is announced. Unless there is an error, the caller must release it.
func (h *Handler) receive(read func([]byte) (int, error), what string, limit int64) ([]byte, error) {
	data := make([]byte, 0, 512)
	for {
		data = slices.Grow(data, 1)
		n, err := read(data[len(data):cap(data)])
		switch {
		case int64(len(data)+n) > limit:
			err = errTooLong(what, limit)
		case !h.buffered.TryAcquire(int64(n)):
			err = messages.ErrOverloaded.Errorf(
				"the server is reading its limit of %d bytes: nothing was written, so send it again later",
				h.limits.Buffered)
		default:
			data = data[:len(data)+n]
		}
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means that the connection was cut
			return data, nil
		}
		if err != nil {
			h.release(data)
			return nil, err
		}
	}
}

func (h *Handler) release(received []byte) { h.buffered.Release(int64(len(received))) }

func errTooLong(what string, limit int64) error {
	return messages.ErrTooLarge.Errorf("the %s is over the limit of %d bytes: send less at a time", what, limit)
}

// body receives the request's body.
func (x *exchange) body() ([]byte, error) {
	encoding := x.request.Header.Get("Content-Encoding")
	if encoding != "" && !strings.EqualFold(encoding, "identity") {
		refusal := messages.ErrUnsupported.Errorf("the body is in %.100q: send it uncompressed", encoding)
		return nil, withStatus(http.StatusUnsupportedMediaType, refusal)
	}
	if x.request.ContentLength > x.limits.Body {
		return nil, errTooLong("body", x.limits.Body)
	}
	data, err := x.receive(x.readBody, "body", x.limits.Body)
	if err != nil {
		x.reading.leaveDeadline()
	}
	return data, err
}

func (x *exchange) readBody(p []byte) (n int, err error) {
	x.reading.wait(func() bool {
		n, err = x.request.Body.Read(p)
		return err == nil || errors.Is(err, io.EOF)
	})
	switch {
	case errors.Is(err, io.EOF):
	case x.closing.Err() != nil:
		err = errClosing
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = withStatus(http.StatusRequestTimeout,
			messages.ErrUnavailable.Errorf("the body stopped arriving for %s: nothing was written", x.limits.Stall))
	case err != nil:
		err = withStatus(http.StatusBadRequest,
			messages.ErrUnavailable.Errorf("the body did not arrive whole, so nothing was written: %w", err))
	}
	return n, err
}
