package web

import (
	"errors"
	"io"
	"net/http"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/selector"
)

// place is where a follower starts. A sequence number does not say which history it belongs to, and a
// restored store may use it for another change. So a place may have a proof, which is a cursor of the
// same history: the start is refused unless the store still knows that cursor.
type place struct {
	start messages.Start
	proof messages.Cursor

	// Among several relations, a place inside a transaction is the last row seen, and which of them that is of.
	seen   uint64
	within int
	again  bool // the current rows were cut short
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

// traceLine comes before the changes of a commit that is part of a trace.
type traceLine struct {
	Op          string `json:"op"`
	TraceParent string `json:"traceparent"`
}

func greetingOf(r messages.Relation) greeting {
	return greeting{Op: "hello", Definition: r.Definition, Generation: r.Generation, First: r.First, Head: r.Last}
}

func (x *exchange) followChanges() error {
	follow, traced := x.query.flag("follow", true), x.query.flag("trace", false)
	if err := x.checkFlush(follow && !x.wantsSocket()); err != nil {
		return err
	}
	name, err := x.readSubscription()
	if err != nil {
		return err
	}
	from, err := x.readPlace()
	if err != nil {
		return err
	}
	relations, err := x.followed()
	if err != nil {
		return err
	}
	var targets []messages.Target
	for _, relation := range relations {
		targets = append(targets, targetOf(relation))
	}
	eventID := x.request.Header.Get("Last-Event-ID")
	if from == (place{}) {
		// With no start given, the subscription begins at the head. Of one relation, that is what the greeting shows.
		from.start.After = relations[0].Cursor
		if len(relations) > 1 {
			if from.start.After, err = x.store.HeadCursor(x.ctx, targets); err != nil {
				return err
			}
		}
		eventID = string(from.start.After)
	}
	request, err := x.subscription(relations[0].Definition, targets, from)
	if err != nil {
		return err
	}
	request.Name = name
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
		for _, relation := range relations {
			_ = s.send(nil, lineOf(x, greetingOf(relation))) // If this fails, so does the next send.
		}
		out, ctx = s, s.ctx
	case x.wantsEvents():
		out = &eventOutlet{lineOutlet: x.beginLines(eventsType), targets: targets, id: []byte(eventID)}
	default:
		out = x.beginLines(linesType)
	}
	if from.again {
		_ = out.send(nil, []byte(`{"op":"reset"}`+"\n")) // If this fails, so does the next send.
	}
	x.lines.join()
	defer x.lines.leave()
	err = f.relay(ctx, out, x.limits.heartbeat(), follow, func(piece *messages.Commit) error {
		lines, err := x.lines.of(relations[0].Generation, piece, &x.speller)
		if err != nil {
			return err
		}
		if traced && piece.TraceParent != "" {
			_ = out.send(nil, lineOf(x, traceLine{"trace", piece.TraceParent})) // If this fails, so does the next send.
		}
		return out.send(piece, lines)
	})
	f.close() // The subscription ends first, because finish may wait for the client.
	out.finish(err)
	return nil
}

// followed describes the relation in the path, and then those that the parameter also names.
func (x *exchange) followed() ([]messages.Relation, error) {
	first, err := x.relation()
	if err != nil {
		return nil, err
	}
	relations := []messages.Relation{first}
	// The store refuses too many, and one past its limit is enough for that.
	for _, name := range x.query.values["also"][:min(len(x.query.values["also"]), messages.MaxFollowed)] {
		request := &messages.Describe{Relation: messages.Target{Name: name}}
		described, err := blocking.Ask[messages.Described](x.lasting, x.store, request)
		if err != nil {
			return nil, err
		}
		relations = append(relations, described.Relation)
	}
	return relations, nil
}

// describeChanges answers HEAD, for which no subscription starts.
func (x *exchange) describeChanges(request *messages.Subscribe) error {
	if err := x.store.CheckStart(x.ctx, request); err != nil {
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
	current := q.flag("current", false)
	id := x.request.Header.Get("Last-Event-ID")
	switch {
	case q.err != nil:
		return place{}, q.err
	case hasCursor && cursor == "":
		return place{}, errEmptyCursor
	case hasSince && (hasSeq || hasCursor):
		return place{}, messages.ErrInvalid.Errorf("since cannot go with from or cursor")
	case current && (hasSeq || hasSince || hasCursor):
		return place{}, messages.ErrInvalid.Errorf("current starts now, so it cannot go with from, since or cursor")
	case id != "": // a browser that reconnects repeats the URL with which it began
		return parseEventID(id)
	case current:
		return place{start: messages.Start{Current: true}}, nil
	case hasSeq:
		return place{start: messages.Start{Seq: max(seq, 1)}, proof: cursor}, nil
	case hasSince:
		at, err := selector.Time(since)
		return place{start: selector.Since(at)}, err
	}
	return place{start: messages.Start{After: cursor}}, nil
}

// subscription returns the request. Keys and filters are read as values of the first relation's columns.
func (x *exchange) subscription(
	first messages.Definition, targets []messages.Target, from place,
) (*messages.Subscribe, error) {
	request := &messages.Subscribe{Relation: targets[0], Also: targets[1:], From: from.start}
	for _, text := range x.query.values["key"] {
		key, err := keyOf(first, text)
		if err != nil {
			return nil, err
		}
		request.Keys = append(request.Keys, key)
	}
	for _, text := range x.query.values["where"] {
		filter, err := selector.Filter(first, text)
		if err != nil {
			return nil, err
		}
		request.Filters = append(request.Filters, filter)
	}
	if from.proof != "" {
		// The store checks for a trim last, so that error also shows that the cursor is of this history.
		proved := *request
		proved.From = messages.Start{After: from.proof}
		err := x.store.CheckStart(x.ctx, &proved)
		if err != nil && !errors.Is(err, messages.ErrTrimmed) {
			return nil, err
		}
	}
	if from.seen != 0 {
		if len(targets) == 1 || from.within >= len(targets) {
			return nil, errForeignEventID(x.request.Header.Get("Last-Event-ID"))
		}
		x.ctx = call.WithResumed(x.ctx, &call.Resumed{Seen: from.seen, Within: targets[from.within].Name})
	}
	return request, nil
}
