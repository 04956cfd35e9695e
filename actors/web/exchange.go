package web

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/serving"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/jsonlines"
)

// exchange is one request, and its answer.
type exchange struct {
	*Handler
	*admission
	store    serving.Store // the handler's, or its stale form
	request  *http.Request
	response http.ResponseWriter
	control  *http.ResponseController
	reading  deadlines
	writing  deadlines

	access   Access
	scope    *journal.Scope  // of a scoped token, or nil
	accepted context.Context // ends if the handler's own token is withdrawn

	query   query
	name    string // of the relation in the path
	speller jsonlines.Speller
	within  *blocking.Transaction // that its reads and writes are part of, or nil

	// Both carry the access. ctx is for reads, and ends with errClosing as soon as a shutdown
	// begins. lasting is for writes, which a shutdown waits for.
	ctx, lasting context.Context
	upgraded     bool
}

func newExchange(h *Handler, w http.ResponseWriter, r *http.Request) *exchange {
	x := &exchange{Handler: h, store: h.store, request: r, response: w, control: http.NewResponseController(w)}
	x.admission, x.accepted = h.admitting.Load(), context.Background()
	x.reading.init(h, x.control.SetReadDeadline)
	x.writing.init(h, x.control.SetWriteDeadline)
	// Before it sends a refusal, net/http reads some of the body that was left unread.
	if r.ContentLength != 0 {
		_ = x.control.SetReadDeadline(time.Now().Add(h.limits.Stall))
	}
	return x
}

// begin ties the exchange to the handler's shutdown, until the result is called.
func (x *exchange) begin() (finish func()) {
	// The server's own WriteTimeout would end a follower, or lose the answer to a slow statement.
	_ = x.control.SetWriteDeadline(time.Time{})
	asClient := call.WithPeer(call.WithAccess(x.request.Context(), x.access.inStore()), x.request.RemoteAddr)
	asClient = call.WithTraceParent(asClient, x.request.Header.Get(call.TraceHeader))
	lasting, abandon := context.WithCancelCause(call.WithScope(asClient, x.scope))
	ctx, stop := context.WithCancelCause(lasting)
	x.ctx, x.lasting = ctx, lasting
	unwatchAbandoned := context.AfterFunc(x.abandoned, func() { abandon(errClosing) })
	unwatchAccepted := context.AfterFunc(x.accepted, func() { abandon(errWithdrawn) })
	unwatchClosing := context.AfterFunc(x.closing, func() {
		stop(errClosing)
		x.reading.shorten()
		x.writing.shorten()
	})
	return func() {
		unwatchAbandoned()
		unwatchAccepted()
		unwatchClosing()
		abandon(nil)
	}
}

// end bounds what net/http still has to write once the handler returns.
func (x *exchange) end() {
	if !x.upgraded {
		x.writing.leaveDeadline()
	}
}

// Write sends part of the answer now.
func (x *exchange) Write(p []byte) (int, error) {
	return x.writing.write(p, func(piece []byte) (int, error) {
		n, err := x.response.Write(piece)
		if err == nil {
			err = x.flush()
		}
		return n, err
	})
}

// flush ignores a ResponseWriter that some middleware has left unable to flush. Only followers need it to.
func (x *exchange) flush() error {
	if err := x.control.Flush(); !errors.Is(err, http.ErrNotSupported) {
		return err
	}
	return nil
}

// offers reports whether a ResponseWriter, or one that it wraps, is a T.
func offers[T any](w http.ResponseWriter) bool {
	if _, ok := w.(T); ok {
		return true
	}
	wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter })
	return ok && offers[T](wrapper.Unwrap())
}

// checkFlush refuses to follow where lines would wait in a buffer for ever.
func (x *exchange) checkFlush(follow bool) error {
	if follow && !offers[http.Flusher](x.response) && !offers[interface{ FlushError() error }](x.response) {
		return errHidden("Flush")
	}
	return nil
}

func errHidden(method string) error {
	return messages.ErrUnsupported.Errorf(
		"the server's middleware hides %s from this handler: give its ResponseWriter an Unwrap method", method)
}

// answer sends a whole body. There is nobody to tell if that fails.
func answer[T any](x *exchange, status int, value T) {
	body := lineOf(x, value)
	x.response.Header().Set("Content-Type", "application/json")
	x.response.Header().Set("Content-Length", strconv.Itoa(len(body)))
	x.response.WriteHeader(status)
	_, _ = x.Write(body)
}

// refuse answers with an error. Nothing else may have been sent.
func (x *exchange) refuse(err error) {
	status, body := statusOf(err), failureOf(err)
	if x.wantsEvents() && (status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests) {
		x.askToRetry(err)
		return
	}
	switch status {
	case http.StatusUnauthorized:
		x.response.Header().Set("WWW-Authenticate", `Bearer realm="leat"`)
	case http.StatusTooManyRequests:
		x.response.Header().Set("Retry-After", "1")
	}
	body.Op = ""
	answer(x, status, body)
}
