package web

import (
	"errors"
	"io"
	"net/http"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/selector"
)

// place is where a follower starts. A sequence number does not say which history it belongs to, and a
// restored store may use it for another change. So a place may have a proof, which is a cursor of the
// same history: the start is refused unless the store still knows that cursor.
type place struct {
	start messages.Start
	proof messages.Cursor
}

// An empty cursor would start from now, and so leave a gap.
var errEmptyCursor = messages.ErrInvalid.Errorf(
	"the cursor is empty: take one from a receipt, or from a line of changes")

// greeting is a WebSocket's first frame. It has no cursor, which a client might take for its own place.
type greeting struct {
	Op string `json:"op"`
	messages.Definition
	Generation uint64 `json:"generation"`
	First      uint64 `json:"first"`
	Head       uint64 `json:"head"`
}

func greetingOf(r messages.Relation) greeting {
	return greeting{Op: "hello", Definition: r.Definition, Generation: r.Generation, First: r.First, Head: r.Last}
}

func (x *exchange) followChanges() error {
	follow := x.query.flag("follow", true)
	if err := x.checkFlush(follow && !x.wantsSocket()); err != nil {
		return err
	}
	from, err := x.readPlace()
	if err != nil {
		return err
	}
	relation, err := x.relation()
	if err != nil {
		return err
	}
	eventID := x.request.Header.Get("Last-Event-ID")
	if from == (place{}) {
		// With no start given, the subscription begins at the head that the greeting shows.
		from.start.After = relation.Cursor
		eventID = string(relation.Cursor)
	}
	request, err := x.subscription(relation, from)
	if err != nil {
		return err
	}
	if x.request.Method == http.MethodHead {
		return x.describeChanges(request)
	}
	f, err := x.open(request)
	if err != nil {
		return err
	}
	defer f.close()

	var out outlet
	ctx := x.ctx
	switch {
	case x.wantsSocket():
		s, err := x.upgrade()
		if err != nil {
			return err
		}
		defer s.release()
		s.listen(func(io.Reader) {
			s.end(messages.ErrInvalid.Errorf("this WebSocket takes no frames: publish to the relation's /rows"))
		})
		_ = s.send(nil, lineOf(x, greetingOf(relation))) // If this fails, so does the next send.
		out, ctx = s, s.ctx
	case x.wantsEvents():
		out = &eventOutlet{lineOutlet: x.beginLines(eventsType), target: targetOf(relation), id: []byte(eventID)}
	default:
		out = x.beginLines(linesType)
	}
	x.lines.join()
	defer x.lines.leave()
	err = f.relay(ctx, out, x.limits.heartbeat(), follow, func(piece *messages.Commit) error {
		lines, err := x.lines.of(relation.Generation, piece, &x.speller)
		if err != nil {
			return err
		}
		return out.send(piece, lines)
	})
	f.close() // The subscription ends first, because finish may wait for the client.
	out.finish(err)
	return nil
}

// describeChanges answers HEAD, for which no subscription starts.
func (x *exchange) describeChanges(request *messages.Subscribe) error {
	if err := x.store.CheckStart(request.Relation, request.From); err != nil {
		return err
	}
	if x.wantsEvents() {
		x.beginLines(eventsType)
	} else {
		x.beginLines(linesType)
	}
	return nil
}

// readPlace returns the zero place for now.
func (x *exchange) readPlace() (place, error) {
	q := &x.query
	text, hasCursor := q.text("cursor")
	cursor := messages.Cursor(text)
	seq, hasSeq := q.number("from")
	since, hasSince := q.text("since")
	id := x.request.Header.Get("Last-Event-ID")
	switch {
	case q.err != nil:
		return place{}, q.err
	case hasCursor && cursor == "":
		return place{}, errEmptyCursor
	case hasSince && (hasSeq || hasCursor):
		return place{}, messages.ErrInvalid.Errorf("since cannot go with from or cursor")
	case id != "": // a browser that reconnects repeats the URL with which it began
		return parseEventID(id)
	case hasSeq:
		return place{start: messages.Start{Seq: max(seq, 1)}, proof: cursor}, nil
	case hasSince:
		at, err := selector.Time(since)
		return place{start: selector.Since(at)}, err
	}
	return place{start: messages.Start{After: cursor}}, nil
}

func (x *exchange) subscription(relation messages.Relation, from place) (*messages.Subscribe, error) {
	request := &messages.Subscribe{Relation: targetOf(relation), From: from.start}
	for _, text := range x.query.values["key"] {
		key, err := keyOf(relation.Definition, text)
		if err != nil {
			return nil, err
		}
		request.Keys = append(request.Keys, key)
	}
	for _, text := range x.query.values["where"] {
		filter, err := selector.Filter(relation.Definition, text)
		if err != nil {
			return nil, err
		}
		request.Filters = append(request.Filters, filter)
	}
	if from.proof != "" {
		// The store checks for a trim last, so that error also shows that the cursor is of this history.
		err := x.store.CheckStart(request.Relation, messages.Start{After: from.proof})
		if err != nil && !errors.Is(err, messages.ErrTrimmed) {
			return nil, err
		}
	}
	return request, nil
}
