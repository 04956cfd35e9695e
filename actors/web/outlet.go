package web

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages"
)

// outlet carries lines to a client: as JSON Lines, as events, or as a WebSocket's frames.
type outlet interface {
	// send may keep the lines back until flush. step is what they spell, or nil if they are not a step's.
	send(step *messages.Commit, lines []byte) error
	flush() error
	// beat sends something that means nothing, which fails sooner or later if the client is gone.
	beat() error
	// finish ends the answer, with err as its last line unless that is nil.
	finish(err error)
}

// lineOutlet is an answer in JSON Lines.
type lineOutlet struct {
	x *exchange
	lazyWriter
}

func (x *exchange) beginLines(contentType string) *lineOutlet {
	x.headLines(contentType)
	return &lineOutlet{x: x, lazyWriter: lazyWriter{to: x}}
}

func (x *exchange) headLines(contentType string) {
	x.response.Header().Set("Content-Type", contentType)
	x.response.Header().Set("X-Accel-Buffering", "no") // or nginx would hold a follower's lines back
	x.response.WriteHeader(http.StatusOK)
}

const (
	linesType  = "application/x-ndjson"
	eventsType = "text/event-stream"
)

func (o *lineOutlet) send(_ *messages.Commit, lines []byte) error {
	_, err := o.Write(lines)
	return err
}

func (o *lineOutlet) beat() error { return o.send(nil, []byte(`{"op":"heartbeat"}`+"\n")) }

func (o *lineOutlet) finish(err error) { o.x.finishLines(o, err) }

func (x *exchange) finishLines(out outlet, err error) {
	if err != nil {
		_ = out.send(nil, lineOf(x, failureOf(err)))
	}
	_ = out.flush()
}

// eventOutlet is an answer in server-sent events, one for each line. A browser resumes after the
// last event that it got, even inside a commit, so each has an ID: see [parseEventID].
type eventOutlet struct {
	*lineOutlet
	targets []messages.Target
	id      []byte          // of the last event
	pinned  messages.Cursor // for the commit or the transaction that is coming in parts
	event   []byte
}

// wantsEvents reports whether the request is to follow changes as server-sent events.
func (x *exchange) wantsEvents() bool {
	path, _ := splitPath(x.request.URL)
	return path == changesPath && !x.wantsSocket() && strings.Contains(x.request.Header.Get("Accept"), eventsType)
}

// askToRetry sends a passing failure as a stream of one event. An EventSource connects again
// when a stream ends, but gives up for good on any status other than 200.
func (x *exchange) askToRetry(err error) {
	out := &eventOutlet{lineOutlet: x.beginLines(eventsType), id: []byte(x.request.Header.Get("Last-Event-ID"))}
	_, _ = out.Write([]byte("retry: 1000\n")) // That is in milliseconds. A later write reports any error.
	out.finish(err)
}

// amongCurrentRows is the ID of their events. They can only be given again from the first.
const amongCurrentRows = "current"

// parseEventID reads a cursor alone, which is the place after a commit, or CURSOR.SEQ, which is the
// place after that change. The cursor is then from the end of its commit or later, and is the place's proof.
// Among several relations that is CURSOR.SEQ.N, for a change of the relation that is Nth from 0.
func parseEventID(id string) (place, error) {
	if id == amongCurrentRows {
		return place{start: messages.Start{Current: true}, again: true}, nil
	}
	text, digits, inside := strings.Cut(id, ".")
	cursor := messages.Cursor(text)
	if !inside {
		return place{start: messages.Start{After: cursor}}, nil
	}
	digits, nth, several := strings.Cut(digits, ".")
	seq, err := strconv.ParseUint(digits, 10, 63)
	if err != nil || cursor == "" {
		return place{}, errForeignEventID(id)
	}
	if !several {
		return place{start: messages.Start{Seq: seq + 1}, proof: cursor}, nil
	}
	within, err := strconv.ParseUint(nth, 10, 8)
	if err != nil || seq == 0 {
		return place{}, errForeignEventID(id)
	}
	return place{proof: cursor, seen: seq, within: int(within)}, nil
}

func errForeignEventID(id string) error {
	return messages.ErrInvalid.Errorf("the Last-Event-ID %.100q is not one that this server gave", id)
}

func (o *eventOutlet) send(step *messages.Commit, lines []byte) error {
	proof, err := o.proofFor(step)
	if err != nil {
		return err
	}
	i := 0
	for line := range bytes.Lines(lines) {
		i++
		switch {
		case step == nil:
		case i >= step.Rows.Len() && step.Cursor != "":
			o.id = append(o.id[:0], step.Cursor...)
		case step.Marker == "" && step.Last == 0:
			o.id = append(o.id[:0], amongCurrentRows...)
		case step.Marker == "":
			o.id = strconv.AppendUint(append(append(o.id[:0], proof...), '.'), step.Seq(i-1), 10)
			if step.Relation != "" {
				nth := slices.IndexFunc(o.targets, func(t messages.Target) bool { return t.Name == step.Relation })
				o.id = strconv.AppendInt(append(o.id, '.'), int64(nth), 10)
			}
		}
		o.event = o.event[:0]
		if len(o.id) > 0 {
			o.event = append(append(append(o.event, "id: "...), o.id...), '\n')
		}
		o.event = append(o.event, "data: "...)
		_, _ = o.Write(o.event) // A later write reports any error.
		_, _ = o.Write(line)
		_, err = o.Write([]byte{'\n'})
	}
	return err
}

// proofFor returns a cursor at or after the end of a step's commit. Only a commit's last part carries a cursor,
// so the earlier parts use that of the head.
func (o *eventOutlet) proofFor(step *messages.Commit) (_ messages.Cursor, err error) {
	switch {
	case step == nil:
		return "", nil
	case !step.More:
		o.pinned = ""
		return step.Cursor, nil
	case o.pinned == "" && step.Last != 0:
		o.pinned, err = o.x.store.HeadCursor(o.x.ctx, o.targets)
	}
	return o.pinned, err
}

func (o *eventOutlet) beat() error {
	_, err := o.Write([]byte(":\n\n"))
	return err
}

func (o *eventOutlet) finish(err error) { o.x.finishLines(o, err) }
