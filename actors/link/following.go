package link

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// following is how far a subscription or a live query has got, which is where it resumes.
type following struct {
	live, named, fromNow, fromBeginning bool

	anchor  *wire.Anchor // nil until it has begun
	placing bool         // it is counted in the client's unanchored
	heard   int64        // a moment of the store that is no earlier than anything that it was told

	// A trim moves the beginning, and only a step after the schema shows where the beginning was. So a
	// subscription from the beginning withholds the schema until that step: a consumer that has been given
	// the schema must get every row from there on.
	withheld []messages.Commit

	// shown has the last schema that the consumer was given: of each relation, or under "" if steps name none.
	shown map[string]*messages.Schema

	greeted  bool // the consumer has been given a schema
	resumed  bool // it was sent again on a new connection, and no step has come since
	caughtUp bool
	after    messages.Cursor // the last cursor that the consumer was given
	told     uint64          // the sequence number at that cursor
	seen     uint64          // the last change given of a commit or a transaction that is coming in parts, or 0
	within   string          // of several relations, the one that seen is a change of
	stalled  string          // the reason of the stall that the consumer knows of

	unacknowledged []deliveredCommit
}

// deliveredCommit is a commit that a named subscription has delivered.
type deliveredCommit struct {
	after, last uint64
	cursor      messages.Cursor
}

// follow has a request that is about to be sent go on from what its consumer has had.
func (c *Client) follow(k *clientCall, request *wire.Request) {
	f := k.following
	f.withheld = nil
	if f.anchor == nil {
		c.place(k, f.fromNow)
		return
	}
	r := &wire.Resumption{
		Anchor: f.anchor, After: string(f.after), Seen: f.seen, Greeted: f.greeted, CaughtUp: f.caughtUp,
		Stalled: f.stalled, Within: f.within,
	}
	r.Paused = k.unhandled >= c.options.Window
	if r.Paused {
		k.owed = c.welcome.Window
	}
	for _, g := range f.unacknowledged {
		r.Unacknowledged = append(r.Unacknowledged, g.after, g.last)
	}
	f.resumed = true
	request.Details = proto.CloneOf(request.Details)
	request.Details.Resumption = r
}

// place notes whether a subscription from "now" is waiting for the server to say where that is. While it waits, later
// writes of this client are held back: if one were stored and the connection then broke, "now" would come after it.
func (c *Client) place(k *clientCall, placing bool) {
	if f := k.following; f.placing && !placing {
		c.unanchored--
	} else if !f.placing && placing {
		c.unanchored++
	}
	k.following.placing = placing
}

func (c *Client) anchor(k *clientCall, anchor *wire.Anchor) {
	f := k.following
	if f == nil || f.anchor != nil {
		return
	}
	f.anchor = anchor
	if f.named {
		c.holders[messages.FoldName(k.request.Details.Name)] = k
	}
	c.place(k, false)
}

func (c *Client) unfollow(k *clientCall) {
	c.place(k, false)
	if name := messages.FoldName(k.request.GetDetails().GetName()); c.holders[name] == k {
		delete(c.holders, name)
	}
}

// note takes the server's next steps, and returns those that are for the consumer.
func (f *following) note(steps []messages.Commit) ([]messages.Commit, error) {
	if f.fromBeginning && !f.greeted && len(steps) > 0 {
		steps = append(f.withheld, steps...)
		f.withheld = nil
		if steps[len(steps)-1].Marker == messages.SchemaMarker {
			f.withheld = steps
			return nil, nil
		}
	}
	if f.resumed && f.greeted && len(steps) > 0 {
		var err error
		if steps, err = f.checkResumed(steps); err != nil {
			return nil, err
		}
	}
	f.resumed = false
	for i := range steps {
		f.advance(&steps[i])
	}
	return steps, nil
}

// checkResumed takes the first steps on a new connection. It leaves out the schemas that the consumer has already,
// and refuses to go on with a live query that has lost a column.
func (f *following) checkResumed(steps []messages.Commit) ([]messages.Commit, error) {
	at := slices.IndexFunc(steps, func(step messages.Commit) bool { return step.Marker == messages.SchemaMarker })
	switch {
	case at >= 0 && f.live:
		for _, column := range f.shown[""].Columns() {
			if steps[at].Schema.Index(column.Name) < 0 {
				return nil, messages.ErrSchemaChanged.Errorf("the column %q was dropped", column.Name)
			}
		}
	case at == 0:
		steps = slices.DeleteFunc(steps, func(step messages.Commit) bool {
			shown := f.shown[step.Relation]
			return step.Marker == messages.SchemaMarker && shown != nil && step.Schema.Equal(shown)
		})
	}
	return steps, nil
}

// advance moves the place to resume at past one step.
func (f *following) advance(step *messages.Commit) {
	switch {
	case step.Marker == messages.SchemaMarker:
		if !f.greeted {
			f.shown, f.greeted = map[string]*messages.Schema{}, true
		}
		f.shown[step.Relation] = step.Schema
	case step.Marker == messages.Reset:
		f.after, f.seen = "", 0
		f.caughtUp = false
	case step.Cursor != "":
		if step.Marker == messages.Stalled || step.Marker == messages.Resumed {
			f.stalled = step.Reason
		}
		if f.named && step.Marker == "" {
			f.unacknowledged = append(f.unacknowledged, deliveredCommit{f.told, step.Last, step.Cursor})
		}
		f.after, f.told, f.seen = step.Cursor, step.Last, 0
		f.caughtUp = f.caughtUp || step.Marker == messages.CaughtUp
	case step.Last != 0 && step.Rows.Len() > 0:
		f.seen, f.within = step.Seq(step.Rows.Len()-1), step.Relation
	}
}

// explain returns the error for a live query that a server refuses.
func (f *following) explain(refusal *messages.Error) *messages.Error {
	if !f.resumed {
		return refusal
	}
	return messages.ErrSchemaChanged.Errorf("after a migration the query no longer holds: %s", refusal.Message)
}

// acknowledged is told of an acknowledgement that the server has taken.
func (c *Client) acknowledged(ack *wire.Details) {
	k := c.holders[messages.FoldName(ack.Name)]
	if k == nil {
		return
	}
	f := k.following
	i := slices.IndexFunc(f.unacknowledged, func(g deliveredCommit) bool { return string(g.cursor) == ack.Cursor })
	switch {
	case i < 0 && ack.Cumulative && ack.Cursor == string(f.after):
		f.unacknowledged = nil
	case i == 0, i > 0 && ack.Cumulative:
		f.unacknowledged = f.unacknowledged[i+1:]
	case i > 0:
		f.unacknowledged = slices.Delete(f.unacknowledged, i, i+1)
	}
}

// acknowledgedWithin is told of a request that the server has stored, which may be a transaction.
func (c *Client) acknowledgedWithin(x *wire.Request) {
	for _, w := range x.Writes {
		if w.Kind == wire.Request_ACK {
			c.acknowledged(w.Details)
		}
	}
}
