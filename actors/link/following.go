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
	placing bool         // it counts among the client's unanchored

	// A trim moves the beginning, and only a step after the schema shows where that was. So the
	// schema waits for one: a consumer that has been greeted is owed every row from there on.
	withheld []messages.Commit

	shown    *messages.Schema
	greeted  bool
	resumed  bool // no step has come since it was
	caughtUp bool
	after    messages.Cursor
	told     uint64 // where after is
	seen     uint64
	stalled  string // the reason of the stall that the consumer knows of

	unacknowledged []given
}

// given is a commit that a named subscription has delivered.
type given struct {
	after, last uint64
	cursor      messages.Cursor
}

// follow fits a request that is about to be sent to what its consumer has had.
func (c *Client) follow(k *call, request *wire.Request) {
	f := k.following
	f.withheld = nil
	if f.anchor == nil {
		c.place(k, f.fromNow)
		return
	}
	r := &wire.Resumption{
		Anchor: f.anchor, After: string(f.after), Seen: f.seen, Greeted: f.greeted, CaughtUp: f.caughtUp,
		Stalled: f.stalled,
	}
	r.Paused = k.unhandled >= c.options.Window
	if r.Paused {
		k.owed = c.welcome.Window
	}
	for _, g := range f.unacknowledged {
		r.Unacknowledged = append(r.Unacknowledged, g.after, g.last)
	}
	request.Details, f.resumed = proto.CloneOf(request.Details), true
	request.Details.Resumption = r
}

// place notes whether "now" is still open for a subscription. While it is, a later write of
// this client is held back: if it were stored and the connection then broke, "now" would come after it.
func (c *Client) place(k *call, placing bool) {
	if f := k.following; f.placing && !placing {
		c.unanchored--
	} else if !f.placing && placing {
		c.unanchored++
	}
	k.following.placing = placing
}

func (c *Client) anchor(k *call, anchor *wire.Anchor) {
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

func (c *Client) unfollow(k *call) {
	c.place(k, false)
	if name := messages.FoldName(k.request.GetDetails().GetName()); c.holders[name] == k {
		delete(c.holders, name)
	}
}

// note takes the server's next steps, and returns those that are for the consumer.
func (f *following) note(steps []messages.Commit) ([]messages.Commit, error) {
	if f.fromBeginning && !f.greeted && len(steps) > 0 {
		steps, f.withheld = append(f.withheld, steps...), nil
		if steps[len(steps)-1].Marker == messages.SchemaMarker {
			f.withheld = steps
			return nil, nil
		}
	}
	if f.resumed && f.greeted && len(steps) > 0 {
		greeting := slices.IndexFunc(steps, func(step messages.Commit) bool { return step.Marker == messages.SchemaMarker })
		if greeting >= 0 && f.live {
			for _, column := range f.shown.Columns() {
				if steps[greeting].Schema.Index(column.Name) < 0 {
					return nil, messages.ErrSchemaChanged.Errorf("the column %q was dropped", column.Name)
				}
			}
		} else if greeting == 0 && steps[0].Schema.Equal(f.shown) {
			steps = steps[1:]
		}
	}
	f.resumed = false
	for i := range steps {
		switch step := &steps[i]; {
		case step.Marker == messages.SchemaMarker:
			f.shown, f.greeted = step.Schema, true
		case step.Marker == messages.Reset:
			f.after, f.seen, f.caughtUp = "", 0, false
		case step.Cursor != "":
			if step.Marker == messages.Stalled || step.Marker == messages.Resumed {
				f.stalled = step.Reason
			}
			if f.named && step.Marker == "" {
				f.unacknowledged = append(f.unacknowledged, given{f.told, step.Last, step.Cursor})
			}
			f.after, f.told, f.seen, f.caughtUp = step.Cursor, step.Last, 0, f.caughtUp || step.Marker == messages.CaughtUp
		case step.Last != 0 && step.Rows.Len() > 0:
			f.seen = step.Seq(step.Rows.Len() - 1)
		}
	}
	return steps, nil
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
	switch i := slices.IndexFunc(f.unacknowledged, func(g given) bool { return string(g.cursor) == ack.Cursor }); {
	case i < 0 && ack.Cumulative && ack.Cursor == string(f.after):
		f.unacknowledged = nil
	case i == 0, i > 0 && ack.Cumulative:
		f.unacknowledged = f.unacknowledged[i+1:]
	case i > 0:
		f.unacknowledged = slices.Delete(f.unacknowledged, i, i+1)
	}
}
