package link

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

const (
	firstRest   = 5 * time.Millisecond
	longestRest = time.Second
)

// connection is how a client stands with its server. It connects only while it has calls.
type connection struct {
	conn    *Conn         // nil between connections
	welcome *wire.Welcome // nil until conn is ready
	epoch   uint64
	rest    time.Duration // before the next attempt
	resting bool
	trouble *messages.Error // why the last connection ended
	outage  uint64          // the number of the patience timer that counts, or 0
	outages uint64
	hungUp  bool
}

func (c *Client) dial() {
	if c.conn == nil && !c.resting && !c.closing {
		c.epoch++
		conn := newConn(&c.options.Tuning, c, maxReplyBytes)
		conn.link, c.conn = c.options.Tuning.name(), conn
		conn.post(&wire.Packet{Body: &wire.Packet_Hello{Hello: &wire.Hello{Version: wire.Version, Client: c.id, Epoch: c.epoch}}})
		c.later(func() { c.options.Dial(conn) })
	}
	c.watch()
}

// watch sees that no call waits for the server for longer than the client's patience.
func (c *Client) watch() {
	if c.welcome != nil || c.outage != 0 || len(c.calls) == 0 {
		return
	}
	c.outages++
	outage := c.outages
	c.outage = outage
	c.after(c.options.Patience, func() {
		if c.outage != outage {
			return
		}
		c.outage = 0
		cause := messages.ErrUnavailable.Errorf("the server could not be reached for %v: %s", c.options.Patience, cmp.Or(c.trouble, errSilent).Message)
		for _, k := range c.all() {
			if k.following == nil || k.following.anchor == nil {
				c.abandon(k, cause)
			}
		}
	})
}

var errSilent = messages.ErrUnavailable.Errorf("it does not answer")

func (c *Client) report(err error) {
	if c.epoch == 1 && len(c.first) == 0 && c.trouble == nil {
		c.first <- err
	}
}

func (c *Client) lost(conn *Conn, cause *messages.Error) {
	c.mu.Lock()
	defer c.unlock()
	if conn != c.conn {
		return
	}
	if c.welcome == nil {
		c.report(cause)
	} else if len(c.calls) > 0 && !c.closing {
		c.options.Logger.Warn("leat: lost the connection to the server, and reconnecting", "cause", cause.Message)
	}
	c.conn, c.welcome, c.queued, c.trouble = nil, nil, nil, cause
	// Trying again cannot mend wrong credentials, or a message that one end refuses.
	passing := cause.Code == messages.ErrUnavailable || cause.Code == messages.ErrOverloaded
	for _, k := range c.all() {
		switch {
		case c.closing:
			c.abandon(k, errClosed())
		case !passing:
			c.abandon(k, cause)
		case k.cause != nil:
			c.abandon(k, k.cause)
		case k.uncertain() && !k.applied:
			k.state = doubtful
		case k.state != resting:
			c.setBack(k, queued, cause)
		}
	}
	if c.hungUp {
		close(c.closed)
	}
	if len(c.calls) == 0 {
		return
	}
	c.rest, c.resting = min(max(2*c.rest, firstRest), longestRest), true
	c.after(c.rest/2+time.Duration(c.options.Tuning.Random()%uint64(c.rest/2)), func() {
		c.resting = false
		if len(c.calls) > 0 {
			c.dial()
		}
	})
	c.watch()
}

func (c *Client) welcomed(w *wire.Welcome) error {
	if w.Version == 0 || w.Window == 0 || w.UploadWindow == 0 || max(w.RowLimit, w.CommitLimit, w.Window, w.UploadWindow) > math.MaxInt64 {
		return malformed("the welcome lacks a version or a limit")
	}
	c.report(nil)
	c.welcome, c.rest, c.outage = w, 0, 0
	c.limits = messages.Limits{Row: int64(w.RowLimit), Commit: int64(w.CommitLimit)}.OrDefaults()
	c.settle(w)
	c.queued = slices.DeleteFunc(c.all(), func(k *call) bool { return k.state != queued })
	return nil
}

// lane is the changes that one actor makes to one name, which stay in order.
type lane struct {
	writer uint64
	name   string
}

func (k *call) lane() lane {
	d := k.request.Details
	return lane{k.writer, messages.FoldName(cmp.Or(d.GetName(), k.request.Relation.GetName(), d.GetDefinition().GetName()))}
}

// settle decides what came of the calls that were on their way when the last connection broke.
func (c *Client) settle(w *wire.Welcome) {
	redeemed, lastStored := map[uint64]*wire.Redeemed{}, map[lane]uint64{}
	for _, r := range w.Redeemed {
		if k := c.calls[r.Id]; k != nil && k.state == doubtful {
			redeemed[r.Id], lastStored[k.lane()] = r, max(lastStored[k.lane()], r.Id)
		}
	}
	for _, k := range c.all() {
		switch kind, lane := k.request.Kind, k.lane(); {
		case k.state != doubtful:
		case redeemed[k.id] != nil:
			c.redeem(k, redeemed[k.id])
		case kind == wire.Request_BACKUP, k.ticketed && w.Doubt, k.ticketed && w.Expired != 0 && k.since <= w.Expired:
			c.abandon(k, c.trouble)
		case k.ticketed && lane.writer != 0 && lane.name != "" && kind != wire.Request_INGEST && k.request.Terms.GetProducer() == "" && k.id < lastStored[lane]:
			// Its turn has passed: to send it again would reorder the actor's writes.
			c.fail(k, messages.ErrUnavailable.Errorf("the request changed nothing, and the answer that said why was lost with a connection"))
		default:
			c.setBack(k, queued, c.trouble)
		}
	}
}

// redeem answers a call whose change was stored.
func (c *Client) redeem(k *call, r *wire.Redeemed) {
	clear(c.inputs)
	switch k.request.Kind {
	case wire.Request_APPEND, wire.Request_INGEST:
		c.finish(k, &messages.Appended{ID: k.replyID, Receipt: r.Receipt.Decode()})
	case wire.Request_QUERY, wire.Request_DROP:
		c.finish(k, &messages.Done{ID: k.replyID, Receipt: r.Receipt.Decode()})
	default:
		k.request = &wire.Request{Kind: wire.Request_DESCRIBE, Relation: &wire.Target{Name: k.lane().name, Generation: r.Generation}}
		k.applied, k.state = true, queued
	}
}

// hangUp ends the last connection of a client that is closing, and has no calls.
func (c *Client) hangUp() {
	conn := c.conn
	switch {
	case c.hungUp:
	case conn == nil:
		close(c.closed)
	case c.welcome == nil:
		c.later(func() { conn.Break(errClosed()) })
	default:
		if c.slots > 0 {
			conn.post(&wire.Packet{Body: &wire.Packet_Goodbye{Goodbye: new(wire.Empty)}})
		}
		conn.finish(errClosed())
	}
	c.hungUp = true
}
