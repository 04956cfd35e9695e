package link

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// serverCall is a request that a session has in progress. The methods that handle a packet accept a nil
// receiver, since the client may send a packet before the final reply reaches it.
type serverCall struct {
	session *session
	id      uint64
	holds   bool  // it has a ticket, so its session is not settled until it is answered
	counted bool  // it is counted among the server's queries
	gate    *gate // its session's, unless its answer needs no confirmation
	covered bool  // see [gate.send]
	source  *ingestSource
	gone    atomic.Int64 // the weight of the replies that have been sent and not credited

	// Under session.mu:
	flow      call.Flow
	begin     func() // set until an ingest, or a read at a follower, is passed to the store
	early     int    // the credit that came before flow was set
	cancelled bool
	snapshot  uint64 // the store's number for the snapshot that it opened
}

func (n *session) request(id uint64, x *wire.Request) error {
	rows, err := n.conn.decoder.Rows(x.GetRows())
	if err != nil {
		return err
	}
	var ofWrites []*messages.Batch // decoded even if the request is refused, since later rows may use their schemas
	for _, w := range x.GetWrites() {
		rows, err := n.conn.decoder.Rows(w.GetRows())
		if err != nil {
			return err
		}
		ofWrites = append(ofWrites, rows)
	}
	if x.GetSlot() > op.TicketSlots || id == 0 {
		return malformed("its id or its slot is impossible")
	}
	origin, refusal := narrow(n.origin, x.GetOrigin())
	if n.stale && refusal == nil {
		refusal = n.checkStale(x)
	}
	request, err := n.decode(x)
	if err = cmp.Or(refusal, err); err != nil {
		n.refuse(id, err)
		return nil
	}
	c := &serverCall{
		session: n, id: id, holds: x.Slot != 0,
		counted: x.Kind == wire.Request_QUERY || x.Kind == wire.Request_INGEST,
	}
	c.completeOrigin(&origin, x)
	tellsOfNode := x.Kind == wire.Request_READ_STATUS
	if !tellsOfNode {
		c.gate = n.gate
	}
	switch r := request.(type) {
	case *messages.Append:
		giveRows(r, rows)
	case *messages.Transact:
		for i, w := range r.Writes {
			giveRows(w, ofWrites[i])
		}
	case *messages.Ingest:
		c.source = newIngestSource(c)
		r.Source = c.source.parts
	}
	catchesUp := n.relay != nil && !tellsOfNode
	if c.source == nil && !catchesUp {
		if c.admit() {
			c.start(origin, request)
		}
		return nil
	}
	c.startLater(origin, request)
	if c.admit() && catchesUp {
		n.server.options.Confirm(c.caughtUp)
	}
	return nil
}

// startLater has the request wait for [serverCall.proceed].
func (c *serverCall) startLater(origin call.Origin, request messages.Request) {
	c.begin = func() { c.start(origin, request) }
}

// proceed passes a request that waits to the store, unless it has been cancelled or passed already.
func (c *serverCall) proceed() {
	c.session.mu.Lock()
	begin := c.begin
	c.begin = nil
	c.session.mu.Unlock()
	if begin != nil {
		begin()
	}
}

// caughtUp is told when a follower has all that was committed before a read arrived, or why it cannot.
func (c *serverCall) caughtUp(err error) {
	if err != nil {
		c.session.conn.Break(asUnavailable(err))
		return
	}
	c.proceed()
}

func giveRows(w messages.Write, rows *messages.Batch) {
	if r, isAppend := w.(*messages.Append); isAppend && rows != nil {
		r.Rows = encoded{rows}
	}
}

func (n *session) decode(x *wire.Request) (messages.Request, error) {
	var snapshot uint64
	if x.GetSnapshot() != 0 {
		n.mu.Lock()
		if opened := n.calls[x.Snapshot]; opened != nil {
			snapshot = opened.snapshot
		}
		n.mu.Unlock()
		if snapshot == 0 {
			return nil, messages.ErrClosed.Errorf(
				"the snapshot or the transaction is closed, was ended by an erasure, or was lost with a connection")
		}
	}
	return x.Decode(snapshot)
}

// completeOrigin adds what belongs to the one request.
func (c *serverCall) completeOrigin(origin *call.Origin, x *wire.Request) {
	n := c.session
	origin.TraceParent, origin.Stale, origin.KeepsFunction = x.TraceParent, n.stale, x.Details.GetFunction()
	if x.Slot != 0 {
		origin.Ticket = op.Ticket{Client: n.client, Number: c.id, Slot: x.Slot - 1}
	}
	if x.Writer != 0 {
		origin.Writer = strconv.FormatUint(n.client^x.Writer, 36)
	}
	if x.Kind == wire.Request_SUBSCRIBE || x.Kind == wire.Request_LIVE {
		origin.Anchored = c.anchored
	}
	if r := x.GetDetails().GetResumption(); r != nil && origin.Anchored != nil {
		origin.Resumed = &call.Resumed{
			Anchor: call.Anchor{
				Generations: r.Anchor.GetGenerations(), Version: int(r.Anchor.GetVersion()),
				Head: messages.Cursor(r.Anchor.GetHead()), Bound: timeline.Moment(r.Anchor.GetBound()),
			},
			After: messages.Cursor(r.After), Seen: r.Seen, Within: r.Within,
			Greeted: r.Greeted, CaughtUp: r.CaughtUp, Paused: r.Paused, Stalled: r.Stalled,
		}
		for pair := range slices.Chunk(r.Unacknowledged, 2) {
			commit := call.Delivered{After: pair[0], Last: pair[len(pair)-1]}
			origin.Resumed.Unacknowledged = append(origin.Resumed.Unacknowledged, commit)
		}
		if r.Paused {
			c.gone.Store(int64(n.server.store.Tuning.WindowBytes))
		}
	}
}

func (c *serverCall) anchored(a call.Anchor) {
	anchor := &wire.Anchor{
		Generations: a.Generations, Version: uint32(a.Version), Head: string(a.Head), Bound: int64(a.Bound),
	}
	c.send(outgoing{packet: &wire.Packet{Id: c.id, Body: &wire.Packet_Anchor{Anchor: anchor}}})
}

func (c *serverCall) send(o outgoing) {
	switch {
	case c.gate == nil:
		c.session.conn.send(o)
	case c.holds && isNewCommit(o.reply): // A write within a transaction has a receipt too, but no ticket.
		c.gate.send(o, new(true))
	default:
		c.gate.send(o, &c.covered)
	}
}

// admit adds the call to its session, and reports true. If it cannot, it answers the call.
func (c *serverCall) admit() bool {
	n := c.session
	limit := n.server.options.Queries
	n.mu.Lock()
	switch {
	case n.leaving || n.over:
		n.mu.Unlock()
		n.postpone(c.id)
		return false
	case c.counted && n.server.queries.Add(1) > int64(limit):
		n.server.queries.Add(-1)
		n.mu.Unlock()
		n.refuse(c.id, messages.ErrOverloaded.Errorf("the server has its limit of %d queries and ingests "+
			"in progress: nothing was done, so send it again later", limit))
		return false
	}
	n.calls[c.id] = c
	if c.holds {
		n.holds++
	}
	n.mu.Unlock()
	return true
}

func (c *serverCall) start(origin call.Origin, request messages.Request) {
	n := c.session
	flow := n.server.store.Serve(origin, request, c)
	n.mu.Lock()
	c.flow = flow
	cancelled, early := c.cancelled, c.early
	n.mu.Unlock()
	if early > 0 {
		flow.Handled(early)
	}
	if cancelled {
		flow.Cancel()
	}
}

func (c *serverCall) cancel() {
	if c == nil {
		return
	}
	c.session.mu.Lock()
	flow, unbegun := c.flow, c.begin != nil
	c.cancelled = true
	c.begin = nil
	c.session.mu.Unlock()
	if unbegun {
		c.Deliver(&messages.Done{Cancelled: true}, true)
	} else if flow != nil {
		flow.Cancel()
	}
}

func (c *serverCall) credit(weight uint64) {
	if c == nil {
		return
	}
	handled := takeCredit(&c.gone, weight)
	c.session.mu.Lock()
	flow := c.flow
	if flow == nil {
		c.early += handled
	}
	c.session.mu.Unlock()
	if flow != nil {
		flow.Handled(handled)
	}
}

// takeCredit accepts credit for no more than has been sent, so that a client cannot make replies pile up here.
func takeCredit(sent *atomic.Int64, weight uint64) int {
	handled := min(int64(min(weight, math.MaxInt32)), sent.Load())
	sent.Add(-handled)
	return int(handled)
}

// Deliver makes a serverCall an [call.Sink].
func (c *serverCall) Deliver(reply messages.Reply, last bool) {
	n := c.session
	if !last {
		if opened, ok := reply.(*messages.SnapshotOpened); ok {
			n.mu.Lock()
			c.snapshot = opened.Snapshot
			n.mu.Unlock()
		}
		weight := call.Weight(reply)
		c.send(outgoing{packet: &wire.Packet{Id: c.id}, reply: reply, weight: weight, gone: &c.gone})
		return
	}
	n.mu.Lock()
	delete(n.calls, c.id)
	leaving := n.leaving
	n.mu.Unlock()
	if c.source != nil {
		c.source.stop()
	}
	if c.counted {
		n.server.queries.Add(-1)
	}
	if c.holds {
		defer n.release() // or a panic would keep the client from ever being welcomed again
	}
	// A request that ended only because this server is stopping gets no answer: the client sends it to the next.
	failed, _ := reply.(*messages.Failed)
	done, _ := reply.(*messages.Done)
	switch {
	case failed != nil && failed.Err.Code == messages.ErrClosed && n.server.store.Closing():
		n.postpone(c.id)
		n.leave()
	case done != nil && done.Cancelled && leaving:
		n.postpone(c.id)
	default:
		c.send(outgoing{packet: &wire.Packet{Id: c.id}, reply: reply, last: true})
	}
}
