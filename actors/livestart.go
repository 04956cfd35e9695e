package actors

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// liveCursor is what a live query's cursor says beside its first source's own.
type liveCursor struct {
	query       uint64
	generations uint32 // a checksum of its sources'
	// shape changes with anything but a commit that changes the result: a stream's trim, or another binding.
	shape   uint32
	binding timeline.Moment
}

// A cursor begins with its form. The older form has no binding, so its query is bound when it resumes.
const unboundCursor, boundCursor = "2", "3"

func (c liveCursor) wrap(inner messages.Cursor) messages.Cursor {
	form, raw := unboundCursor, binary.BigEndian.AppendUint64(nil, c.query)
	raw = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(raw, c.generations), c.shape)
	if c.binding != 0 {
		form, raw = boundCursor, binary.BigEndian.AppendUint64(raw, uint64(c.binding))
	}
	raw = binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw))
	return messages.Cursor(form+base64.RawURLEncoding.EncodeToString(raw)) + inner
}

func unwrap(cursor messages.Cursor) (c liveCursor, inner messages.Cursor, err error) {
	length := len(liveCursor{}.wrap(""))
	if strings.HasPrefix(string(cursor), boundCursor) {
		length = len(liveCursor{binding: 1}.wrap(""))
	}
	if len(cursor) > length {
		if raw, err := base64.RawURLEncoding.DecodeString(string(cursor[1:length])); err == nil && len(raw) >= 20 {
			c.query, inner = binary.BigEndian.Uint64(raw), cursor[length:]
			c.generations, c.shape = binary.BigEndian.Uint32(raw[8:]), binary.BigEndian.Uint32(raw[12:])
			if len(raw) >= 28 {
				c.binding = timeline.Moment(binary.BigEndian.Uint64(raw[16:]))
			}
		}
	}
	if inner == "" || c.wrap(inner) != cursor {
		err = messages.ErrInvalid.Errorf("%.100q is not a live query's cursor: pass one exactly as the query gave it", cursor)
	}
	return c, inner, err
}

func placeOf(shape Shape, sources []*journal.Relation, binding timeline.Moment) liveCursor {
	var generations, others []byte
	for _, r := range sources {
		generations = binary.AppendUvarint(generations, r.Generation())
		if !r.HasRows() {
			others = binary.AppendUvarint(others, r.First())
		}
		if shape.Feed == nil || !shape.Feed.History {
			others = binary.AppendUvarint(others, uint64(r.VersionAt(binding).Number))
		}
	}
	return liveCursor{shape.Fingerprint, crc32.ChecksumIEEE(generations), crc32.ChecksumIEEE(others), binding}
}

// begin plans the query at this moment, the first time or after a reset.
func (a *live) begin(state *journal.State) error {
	a.attempt = &attempt{state: state}
	for _, source := range a.bound {
		if a.state.Relation(source.Generation()) == nil {
			return catalog.ErrDropped(source.Name)
		}
	}
	resumed := a.resumed
	a.resumed = nil
	if resumed != nil {
		if err := resumed.holds(state, messages.Target{}); err != nil {
			return err
		}
	}
	// A query that goes on is told of a stall by a marker. A new one is refused, as any read is.
	if a.shown != nil || resumed != nil || a.request.After != "" {
		state = state.WithoutStalls()
	}
	if a.binding == 0 {
		a.binding = a.earlierBinding(resumed)
	}
	var err error
	if a.plan, err = a.newPlan(state); err != nil {
		_, ran := errors.AsType[runFailure](err)
		if a.shown != nil && !ran && errors.Is(err, messages.ErrInvalid) {
			return messages.ErrSchemaChanged.Errorf("after a migration the query no longer holds: %s", messages.ErrInvalid.Wrap(err).Message)
		}
		return err
	}
	a.shape = a.plan.Shape()
	for _, generation := range a.shape.Sources {
		a.sources = append(a.sources, a.state.Relation(generation))
	}
	a.binding = cmp.Or(a.binding, journal.BindingOf(a.sources...))
	a.place = placeOf(a.shape, a.sources, a.binding)
	for i := 0; a.shown != nil && i < a.shown.Len(); i++ {
		if name := a.shown.Column(i).Name; a.shape.Schema.Index(name) < 0 {
			return messages.ErrSchemaChanged.Errorf("the column %q was dropped", name)
		}
	}

	from, err := a.resume()
	if err != nil {
		return err
	}
	if anchored := a.call.from().Anchored; anchored != nil && a.shown == nil {
		anchored(Anchor{Generations: a.shape.Sources, Bound: a.binding})
	}
	greeting := messages.Commit{Marker: messages.SchemaMarker, Schema: a.shape.Schema, Key: a.shape.Key, Order: a.shape.Order}
	switch reset := (messages.Commit{Marker: messages.Reset}); {
	case resumed != nil && resumed.Greeted && from != messages.Start{}:
		a.caughtUp, a.seen, a.open = resumed.CaughtUp, resumed.Seen, resumed.Seen != 0
	case a.shown != nil, resumed != nil && resumed.Greeted:
		a.send(reset, greeting)
	case a.request.After != "" && from.After == "":
		a.send(greeting, reset, greeting) // the schema always comes first, and always follows a reset
	default:
		a.send(greeting)
	}
	a.shown, a.request.After = a.shape.Schema, ""
	a.bound = slices.Clone(a.sources)
	if from != (messages.Start{}) {
		a.follow(from)
		a.unpin()
	}
	return nil
}

// earlierBinding returns the binding of the query that this one carries on, or 0 if it is new.
func (a *live) earlierBinding(resumed *Resumed) timeline.Moment {
	if resumed != nil {
		return resumed.Bound
	}
	was, _, err := unwrap(a.request.After)
	if err != nil { // resume refuses a cursor that is not one
		return 0
	}
	return was.binding
}

// resume returns where the feed starts, or nothing if the result is to be given first.
func (a *live) resume() (messages.Start, error) {
	feed := a.shape.Feed
	if a.request.After == "" {
		return messages.Start{Beginning: feed != nil && feed.History}, nil
	}
	was, inner, err := unwrap(a.request.After)
	if err == nil && was.query != a.place.query {
		err = messages.ErrInvalid.Errorf("the cursor belongs to another query, or to other parameters")
	}
	if err != nil || len(a.sources) == 0 {
		return messages.Start{}, err
	}
	source, at, err := a.state.WithoutStalls().Resume(messages.Target{Name: a.sources[0].Name}, inner)
	switch {
	case err != nil:
		return messages.Start{}, err
	case was.generations != a.place.generations:
		return messages.Start{}, messages.ErrDropped.Errorf("the cursor is from before one of the query's relations was dropped")
	case feed != nil && feed.History && at.Last < source.Trimmed.Last:
		return messages.Start{}, source.ErrTrimmed()
	case feed == nil || !feed.History && (!feed.Resumes || was.shape != a.place.shape || at.Last < source.Trimmed.Last):
		return messages.Start{}, nil
	}
	return messages.Start{After: inner}, nil
}
