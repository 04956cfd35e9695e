package link

import (
	"math"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// relay is the connection to the leader that a session at a follower has to itself. It speaks with the client's own
// name, epoch and ids, so to the leader it is that client. If either connection breaks, so does the other.
//
// All the rows that the client sends go to the leader, so they pass as they are, with the schemas that they refer to.
// The leader's rows are encoded afresh, because the follower's own replies share the client's table of schemas.
type relay struct {
	session *session
	conn    *Conn

	queued int64        // the weight of the packets given to conn; only the session's take touches it
	gone   atomic.Int64 // how much of that has been encoded

	mu sync.Mutex
	// calls has, for each request at the leader, the weight of the replies that were passed on and not credited.
	calls map[uint64]*atomic.Int64
}

// packetOverhead is what a packet that waits for the leader counts for, beside its bytes.
const packetOverhead = 256

func newRelay(n *session, hello *wire.Hello) *relay {
	tuning := &n.server.options.Tuning
	r := &relay{session: n, calls: map[uint64]*atomic.Int64{}}
	r.conn = newConn(tuning, r, maxReplyBytes)
	r.conn.link = tuning.randomID()
	hello.Origin = encodeOrigin(&n.origin)
	r.conn.post(&wire.Packet{Body: &wire.Packet_Hello{Hello: hello}})
	return r
}

// isForLeader reports whether a follower relays a packet. local is the call that it serves with that id, if any.
func (n *session) isForLeader(p *wire.Packet, local *serverCall) bool {
	x := p.GetRequest()
	switch {
	case p.GetGoodbye() != nil:
		return false
	case p.GetPart() != nil:
		return true
	case local != nil:
		return false
	case x == nil, x.Rows != nil, x.Writes != nil, !n.onlyReads(x), asksOfActors(x):
		return true
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return x.Snapshot != 0 && n.calls[x.Snapshot] == nil // It is within a transaction.
}

// asksOfActors reports whether a request is for a description of the present. Only the leader's actors know of
// workers, leases and some stalls. One that lists files stays, since their paths are the node's own.
func asksOfActors(x *wire.Request) bool {
	describes := x.Kind == wire.Request_DESCRIBE || x.Kind == wire.Request_LIST
	return describes && x.Snapshot == 0 && !x.Details.GetFiles()
}

// onlyReads reports whether any copy of the store can serve a request.
func (n *session) onlyReads(x *wire.Request) bool {
	switch x.GetKind() {
	case wire.Request_SCAN, wire.Request_GET, wire.Request_OPEN_SNAPSHOT, wire.Request_DESCRIBE, wire.Request_LIST,
		wire.Request_READ_MARK, wire.Request_READ_LAST_SEQ, wire.Request_READ_STATUS, wire.Request_LIVE,
		wire.Request_BACKUP:
		return true
	case wire.Request_SUBSCRIBE:
		return x.Details.GetName() == ""
	case wire.Request_QUERY:
		if writes := n.server.store.Writes; writes != nil {
			return !writes(x.Details.GetSql())
		}
		return x.Slot == 0
	}
	return false
}

// open returns how many requests are at the leader. It accepts a nil receiver.
func (r *relay) open() int {
	if r == nil {
		return 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.calls)
}

// forward passes on a packet of the client's.
func (r *relay) forward(p *wire.Packet) error {
	store := r.session.server.store
	if limit := store.Limits.Queue + int64(r.session.conn.maxPacket); r.queued-r.gone.Load() > limit {
		return messages.ErrOverloaded.Errorf("more than %d bytes of requests are waiting to go to the leader", limit)
	}
	r.mu.Lock()
	switch body := p.Body.(type) {
	case *wire.Packet_Request:
		passed := new(atomic.Int64)
		if body.Request.GetDetails().GetResumption().GetPaused() {
			passed.Store(int64(store.Tuning.WindowBytes))
		}
		r.calls[p.Id] = passed
	case *wire.Packet_Credit: // Credit for replies that have not left would let them pile up here.
		if passed := r.calls[p.Id]; passed != nil {
			body.Credit = uint64(takeCredit(passed, body.Credit))
		}
	}
	r.mu.Unlock()
	weight := packetOverhead + proto.Size(p)
	r.queued += int64(weight)
	r.conn.send(outgoing{packet: p, weight: weight, gone: &r.gone})
	return nil
}

// take passes on a packet of the leader's.
func (r *relay) take(conn *Conn, p *wire.Packet) (err error) {
	n := r.session
	n.leadersMoment.Store(conn.peerMoment.Load())
	if welcome := p.GetWelcome(); welcome != nil {
		store := n.server.store // whose own limits bind the client too
		welcome.Window = min(welcome.Window, uint64(store.Tuning.WindowBytes))
		welcome.RowLimit = min(welcome.RowLimit, uint64(store.Limits.Row))
		welcome.CommitLimit = min(welcome.CommitLimit, uint64(store.Limits.Commit))
		n.sendWelcome(welcome)
		return nil
	}
	reply := p.GetReply()
	o := outgoing{packet: p, last: reply.GetLast(), weight: int(min(reply.GetWeight(), math.MaxInt32))}
	if reply.GetDelivery() != nil || reply.GetLeased() != nil || reply.GetPage() != nil {
		if o.reply, err = conn.decoder.Reply(p); err != nil {
			return err
		}
		o.packet = &wire.Packet{Id: p.Id}
	}
	r.mu.Lock()
	if o.last || p.GetDeferred() != nil {
		delete(r.calls, p.Id)
	} else if reply != nil {
		o.gone = r.calls[p.Id]
	}
	r.mu.Unlock()
	n.conn.send(o)
	return nil
}

func (r *relay) lost(_ *Conn, cause *messages.Error) {
	// Only a message that the leader refuses is a reason for the client to give up.
	if cause.Code != messages.ErrInvalid && cause.Code != messages.ErrTooLarge {
		cause = asUnavailable(cause)
	}
	r.session.conn.Break(cause)
}

// hangUp ends the relay of a session that is over.
func (r *relay) hangUp(cause *messages.Error) {
	n := r.session
	n.mu.Lock()
	goodbye := n.goodbye
	n.mu.Unlock()
	if !goodbye {
		r.conn.Break(cause)
		return
	}
	r.conn.post(&wire.Packet{Body: &wire.Packet_Goodbye{Goodbye: new(wire.Empty)}})
	r.conn.finish(cause)
}
