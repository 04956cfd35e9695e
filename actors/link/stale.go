package link

import (
	"time"

	"github.com/leatdb/leat/actors/internal/live"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// A stale connection reads whatever its node has, which may be less than its client has seen at another.

// behindPause is how often a stale subscription that waits for its node looks again.
const behindPause = 100 * time.Millisecond

var (
	errStale = messages.ErrUnsupported.Errorf(
		"a client that asks for stale reads can do nothing else: for this, do not ask for them")
	errNotArrived = messages.ErrAhead.Errorf(
		"the cursor is later than all that has reached this node: try again soon, or ask another")
)

// checkStale returns why a stale session refuses a request, or nil.
func (n *session) checkStale(x *wire.Request) error {
	if !n.onlyReads(x) {
		return errStale
	}
	cursor := messages.Cursor(x.Details.GetFrom().GetAfter())
	if x.Kind == wire.Request_LIVE {
		cursor = live.SourceCursor(messages.Cursor(x.Details.GetCursor()))
	}
	// The store would take a cursor of an epoch that has yet to reach it for one of another history.
	position, _ := timeline.ParseCursor(cursor) // The store refuses a bad one.
	if n.server.options.Confirm != nil && position.Time > n.server.store.Moment() {
		return errNotArrived
	}
	return nil
}

// isAheadOfNode reports whether a subscription or a live query must wait for its node to have all that the one before
// had. The frames of the connection say when that is.
func (c *Client) isAheadOfNode(k *clientCall) bool {
	return c.options.Stale && c.store != 0 && k.following != nil && k.following.heard > c.conn.peerMoment.Load()
}
