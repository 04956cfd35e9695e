package link

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// connection is the state of a client's connection. A client reconnects only while it has calls.
type connection struct {
	conn      *Conn           // nil between connections
	welcome   *wire.Welcome   // nil until conn is ready
	epoch     uint64          // how many connections were begun
	pause     time.Duration   // before the next attempt
	pausing   bool            // a timer will make the next attempt
	lastCause *messages.Error // why the last connection ended
	outage    uint64          // the number of the patience timer that is running, or 0
	outages   uint64          // how many such timers were started
	hungUp    bool
	reported  bool // Connected has been given its value
	// A node has refused the first connection, and the time that it is given to elect a leader has not passed.
	awaitsElection, awaitedElection bool

	route    int               // of conn, or of the next attempt
	failures []*messages.Error // why each route last failed, since the last welcome
	store    uint64            // the identity of the cluster's store, once a node has told it
}

func (c *Client) dial() {
	if c.conn == nil && !c.pausing && !c.closing {
		c.epoch++
		conn := newConn(&c.options.Tuning, c, maxReplyBytes)
		conn.link = c.options.Tuning.randomID()
		conn.hasty = len(c.options.Routes) > 1
		c.conn = conn
		hello := &wire.Hello{Version: wire.Version, Client: c.id, Epoch: c.epoch, Stale: c.options.Stale}
		conn.post(&wire.Packet{Body: &wire.Packet_Hello{Hello: hello}})
		route := c.options.Routes[c.route]
		c.later(func() { route.Dial(conn) })
	}
	c.startPatience()
}

// startPatience sets the timer that keeps calls from waiting for the server for longer than the client's patience.
func (c *Client) startPatience() {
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
		if expected := c.options.Expected; expected != nil && expected() {
			c.startPatience()
			return
		}
		cause := messages.ErrUnavailable.Errorf("the server could not be reached for %v: %s",
			c.options.Patience, cmp.Or(c.trouble(), "it does not answer"))
		for _, k := range c.all() {
			if begun := k.following != nil && k.following.anchor != nil || k.isWorker(); !begun || c.options.Impatient {
				c.abandon(k, cause)
			}
		}
	})
}

// reportFirst tells [Client.Connected] how the first connection went.
func (c *Client) reportFirst(err error) {
	if !c.reported {
		c.reported = true
		c.first <- err
	}
}

func (c *Client) lost(conn *Conn, cause *messages.Error) {
	c.mu.Lock()
	defer c.unlock()
	if conn != c.conn {
		return
	}
	wasWelcomed := c.welcome != nil
	if wasWelcomed && len(c.calls) > 0 && !c.closing {
		c.options.Logger.Warn("leat: lost the connection to the server, and reconnecting", "cause", cause.Message)
	}
	c.conn, c.welcome, c.queued = nil, nil, nil
	c.lastCause = cause
	allFailed := c.leaveRoute(cause)
	c.awaitElection(conn, cause)
	if (allFailed && !c.awaitsElection || c.closing) && !c.reported {
		c.reportFirst(c.firstFailure())
	}
	// One node's refusal of a hello is not the last word while others are yet to be asked.
	passing := isPassing(cause) || !wasWelcomed && !allFailed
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
		case k.state != pausing:
			c.retry(k, queued, cause)
		}
	}
	if c.hungUp {
		close(c.closed)
	}
	if len(c.calls) > 0 || !c.reported {
		c.dialAgain()
	}
}

// isPassing reports whether trying again may mend a failure. It cannot mend wrong credentials, or a message that
// one end refuses.
func isPassing(cause *messages.Error) bool {
	return cause.Code == messages.ErrUnavailable || cause.Code == messages.ErrOverloaded
}

func (c *Client) welcomed(w *wire.Welcome) error {
	largest := max(w.RowLimit, w.CommitLimit, w.Window, w.UploadWindow)
	if w.Version == 0 || w.Window == 0 || w.UploadWindow == 0 || largest > math.MaxInt64 {
		return malformed("the welcome lacks a version or a limit")
	}
	if c.store != 0 && w.Store != c.store {
		return messages.ErrUnavailable.Errorf("the server has another store than the cluster that this client " +
			"was connected to: if its directory was emptied, empty it again and have it join the cluster")
	}
	c.store = w.Store
	clear(c.failures)
	c.reportFirst(nil)
	c.welcome = w
	c.pause, c.outage = 0, 0
	c.limits = messages.Limits{Row: int64(w.RowLimit), Commit: int64(w.CommitLimit)}.OrDefaults()
	c.settle(w)
	c.queued = slices.DeleteFunc(c.all(), func(k *clientCall) bool { return k.state != queued })
	return nil
}

// orderKey groups the changes that one actor makes to one name, which must stay in order.
type orderKey struct {
	writer uint64
	name   string
}

func (k *clientCall) orderKey() orderKey {
	d := k.request.Details
	name := cmp.Or(d.GetName(), k.request.Relation.GetName(), d.GetDefinition().GetName())
	return orderKey{k.writer, messages.FoldName(name)}
}

// settle decides what came of the calls that were on their way when the last connection broke.
func (c *Client) settle(w *wire.Welcome) {
	redeemed := map[uint64]*wire.Redeemed{}
	lastStored := map[orderKey]uint64{}
	for _, r := range w.Redeemed {
		if k := c.calls[r.Id]; k != nil && k.state == doubtful {
			redeemed[r.Id] = r
			lastStored[k.orderKey()] = max(lastStored[k.orderKey()], r.Id)
		}
	}
	for _, k := range c.all() {
		if k.state != doubtful {
			continue
		}
		ticketMayBeLost := k.ticketed && (w.Doubt || w.Expired != 0 && k.since <= w.Expired)
		switch {
		case redeemed[k.id] != nil:
			c.redeem(k, redeemed[k.id])
		case k.request.Kind == wire.Request_BACKUP, ticketMayBeLost:
			c.abandon(k, c.lastCause)
		case k.keepsOrder() && k.id < lastStored[k.orderKey()]:
			// A later write of the same actor is stored, so to send this one again would reorder them.
			c.fail(k, messages.ErrUnavailable.Errorf(
				"the request changed nothing, and the answer that said why was lost with a connection"))
		default:
			c.retry(k, queued, c.lastCause)
		}
	}
}

// keepsOrder reports whether the call must not be stored after a later one with its [orderKey].
func (k *clientCall) keepsOrder() bool {
	key := k.orderKey()
	return k.ticketed && key.writer != 0 && key.name != "" &&
		k.request.Kind != wire.Request_INGEST && k.request.Terms.GetProducer() == ""
}

// errReturnedRowsLost ends a write whose RETURNING rows did not all come. A ticket does not hold them.
var errReturnedRowsLost = messages.ErrOutcomeUnknown.Errorf(
	"the statement has written its rows, but its result was lost with a connection: do not run it again")

// redeem answers a call whose change was stored.
func (c *Client) redeem(k *clientCall, r *wire.Redeemed) {
	clear(c.inputs)
	switch k.request.Kind {
	case wire.Request_APPEND, wire.Request_INGEST, wire.Request_TRANSACT:
		c.acknowledgedWithin(k.request)
		c.finish(k, &messages.Appended{ID: k.replyID, Receipt: r.Receipt.Decode()})
	case wire.Request_CREATE_TOKEN, wire.Request_REVOKE_TOKEN:
		c.finish(k, &messages.Done{ID: k.replyID})
	case wire.Request_QUERY, wire.Request_DROP:
		if returns := c.options.Returns; returns != nil && returns(k.request.Details.GetSql()) {
			c.fail(k, errReturnedRowsLost)
			return
		}
		c.finish(k, &messages.Done{ID: k.replyID, Receipt: r.Receipt.Decode()})
	default:
		// The answer to a change of definition is the relation's description, which a ticket does not hold.
		target := &wire.Target{Name: k.orderKey().name, Generation: r.Generation}
		k.request = &wire.Request{Kind: wire.Request_DESCRIBE, Relation: target}
		k.applied = true
		k.state = queued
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
