package web_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/web"
	"github.com/leatdb/leat/messages"
)

// toldToRetry checks that an answer is one after which an EventSource connects again, from the same place.
func (r *rig) toldToRetry(after leat.Cursor, code messages.Code) {
	r.Helper()
	id := string(after)
	answer := r.get(changes, asEvents, "Last-Event-ID: "+id).ok()
	same(r, "the type", answer.header.Get("Content-Type"), "text/event-stream")
	start, data, _ := strings.Cut(answer.text(), "data: ")
	same(r, "the event", start, "retry: 1000\nid: "+id+"\n")
	same(r, "its end", strings.HasSuffix(data, "}\n\n"), true)
	same(r, "its code", r.parse(data).Error.Code, code)
}

func TestAnEventSourceIsToldToRetryWhileTheServerIsFull(t *testing.T) {
	r := newRig(t, web.WithLimits(web.Limits{Connections: 1}))
	cursor := r.write(event{}).Cursor
	r.get(changes).ok()
	r.toldToRetry(cursor, leat.ErrOverloaded)
	r.get(changes).refused(http.StatusTooManyRequests, leat.ErrOverloaded)
}

func TestAnEventSourceIsToldToRetryDuringAShutdown(t *testing.T) {
	r := newRig(t)
	cursor := r.write(event{}).Cursor
	r.check(r.db.Close())
	r.toldToRetry(cursor, leat.ErrClosed)
	r.check(r.handler.Shutdown(r.ctx))
	r.toldToRetry(cursor, leat.ErrClosed)
	r.get("/healthz", asEvents).refused(http.StatusServiceUnavailable, leat.ErrClosed)
}

func TestAnEventSourceIsNotToldToRetryAMistake(t *testing.T) {
	r := newRig(t)
	r.get("/v1/relations/none/changes", asEvents).refused(http.StatusNotFound, leat.ErrNotFound)
	r.get(changes+"?cursor=wrong", asEvents).refused(http.StatusBadRequest, leat.ErrInvalid)
}
