package link

import (
	"math"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// served is a request that a session has in progress. The methods that a packet leads to
// take nil, since a packet may cross the final reply.
type served struct {
	session *session
	id      uint64
	holds   bool // it has a ticket
	counted bool // among the server's queries
	intake  *intake
	gone    atomic.Int64 // the weight of the replies that have been sent and not credited

	// Under session.mu:
	flow      actors.Flow
	begin     func() // set until an ingest is passed to the store
	cancelled bool
	snapshot  uint64 // the store's number for it
}

func (n *session) request(id uint64, x *wire.Request) error {
	rows, err := n.conn.decoder.Rows(x.GetRows())
	if err != nil {
		return err
	}
	if x.GetSlot() > op.TicketSlots || id == 0 {
		return malformed("its id or its slot is impossible")
	}
	request, err := n.decode(x)
	if err != nil {
		n.refuse(id, err)
		return nil
	}
	call := &served{session: n, id: id, holds: x.Slot != 0, counted: x.Kind == wire.Request_QUERY || x.Kind == wire.Request_INGEST}
	origin := call.origin(x)
	switch r := request.(type) {
	case *messages.Append:
		if rows != nil {
			r.Rows = encoded{rows}
		}
	case *messages.Ingest:
		call.intake = newIntake(call)
		r.Source, call.begin = call.intake.parts, func() { call.start(origin, request) }
	}
	if call.admit() && call.intake == nil {
		call.start(origin, request)
	}
	return nil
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
			return nil, messages.ErrClosed.Errorf("the snapshot is closed, or was lost with a connection")
		}
	}
	return x.Decode(snapshot)
}

func (c *served) origin(x *wire.Request) actors.Origin {
	n := c.session
	origin := actors.Origin{Access: n.access, Peer: n.peer}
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
		origin.Resumed = &actors.Resumed{
			Anchor: actors.Anchor{
				Generations: r.Anchor.GetGenerations(), Version: int(r.Anchor.GetVersion()),
				Head: messages.Cursor(r.Anchor.GetHead()), Bound: timeline.Moment(r.Anchor.GetBound()),
			},
			After: messages.Cursor(r.After), Seen: r.Seen, Greeted: r.Greeted, CaughtUp: r.CaughtUp, Paused: r.Paused,
			Stalled: r.Stalled,
		}
		for pair := range slices.Chunk(r.Unacknowledged, 2) {
			origin.Resumed.Unacknowledged = append(origin.Resumed.Unacknowledged, actors.Span{After: pair[0], Last: pair[len(pair)-1]})
		}
		if r.Paused {
			c.gone.Store(int64(n.server.store.Tuning.WindowBytes))
		}
	}
	return origin
}

func (c *served) anchored(a actors.Anchor) {
	anchor := &wire.Anchor{
		Generations: a.Generations, Version: uint32(a.Version), Head: string(a.Head), Bound: int64(a.Bound),
	}
	c.session.conn.post(&wire.Packet{Id: c.id, Body: &wire.Packet_Anchor{Anchor: anchor}})
}

// admit records the call, or answers it.
func (c *served) admit() bool {
	n := c.session
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.leaving || n.over {
		n.postpone(c.id)
		return false
	}
	if limit := n.server.options.Queries; c.counted && n.server.queries.Add(1) > int64(limit) {
		n.server.queries.Add(-1)
		n.refuse(c.id, messages.ErrOverloaded.Errorf("the server has its limit of %d queries and ingests in progress: nothing was done, so send it again later", limit))
		return false
	}
	n.calls[c.id] = c
	if c.holds {
		n.holds++
	}
	return true
}

func (c *served) start(origin actors.Origin, request messages.Request) {
	n := c.session
	flow := n.server.store.Serve(origin, request, c)
	n.mu.Lock()
	c.flow = flow
	cancelled := c.cancelled
	n.mu.Unlock()
	if cancelled {
		flow.Cancel()
	}
}

func (c *served) cancel() {
	if c == nil {
		return
	}
	c.session.mu.Lock()
	flow, unbegun := c.flow, c.begin != nil
	c.cancelled, c.begin = true, nil
	c.session.mu.Unlock()
	if unbegun {
		c.Deliver(&messages.Done{Cancelled: true}, true)
	} else if flow != nil {
		flow.Cancel()
	}
}

// credit believes no more than has been sent, so that a client cannot have replies pile up here.
func (c *served) credit(weight uint64) {
	if c == nil {
		return
	}
	c.session.mu.Lock()
	flow := c.flow
	c.session.mu.Unlock()
	if handled := min(int64(min(weight, math.MaxInt32)), c.gone.Load()); flow != nil {
		c.gone.Add(-handled)
		flow.Handled(int(handled))
	}
}

// Deliver makes it an [actors.Sink].
func (c *served) Deliver(reply messages.Reply, last bool) {
	n := c.session
	if !last {
		if opened, ok := reply.(*messages.SnapshotOpened); ok {
			n.mu.Lock()
			c.snapshot = opened.Snapshot
			n.mu.Unlock()
		}
		n.conn.send(outgoing{packet: &wire.Packet{Id: c.id}, reply: reply, weight: actors.Weight(reply), gone: &c.gone})
		return
	}
	n.mu.Lock()
	delete(n.calls, c.id)
	leaving := n.leaving
	n.mu.Unlock()
	if c.intake != nil {
		c.intake.stop()
	}
	if c.counted {
		n.server.queries.Add(-1)
	}
	// That this server stops is not the client's answer: the next will give that.
	if failed, ok := reply.(*messages.Failed); ok && failed.Err.Code == messages.ErrClosed && n.server.store.Closing() {
		n.postpone(c.id)
		n.leave()
	} else if done, ok := reply.(*messages.Done); ok && done.Cancelled && leaving {
		n.postpone(c.id)
	} else {
		n.conn.send(outgoing{packet: &wire.Packet{Id: c.id}, reply: reply, last: true})
	}
	if c.holds {
		n.release()
	}
}
