package cluster

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/messages"
)

// Host is how a program reaches the node that it embeds: as a client, whose tickets and cursors carry it from one
// tenure to the next. It is a [call.Host].
type Host struct {
	*link.Client
	Node *Node
	// Dir is the store's directory, for a server to leave its address in.
	Dir string

	stale               func() *link.Client
	served, servedStale *served
	closing             atomic.Bool
}

// NewHost returns the host of a node, which it then owns. It sets the options' Dial and KeepFunction.
func NewHost(node *Node, options link.ClientOptions) *Host {
	h := &Host{Node: node}
	options.Dial, options.KeepFunction = h.dial, node.KeepFunction
	h.Client = link.NewClient(options)
	options.Expected = nil // only the program has no other node to go to
	h.served, h.servedStale = newServed(h, options, false), newServed(h, options, true)
	options.Stale = true
	h.stale = sync.OnceValue(func() *link.Client { return link.NewClient(options) })
	return h
}

// HostAt returns the host that has a PID, or nil if that is not a node's, in this process.
func HostAt(system *actor.ActorSystem, pid *actor.PID) *Host {
	h, _ := call.HostAt(system, pid).(*Host)
	return h
}

func (h *Host) dial(conn *link.Conn) {
	link.Pipe(conn, h.Node.Accept(call.Owner, ""), func(pump func(context.Context)) { go pump(context.Background()) })
}

// Stale returns a client that reads whatever the node has, even with no majority.
func (h *Host) Stale() *link.Client { return h.stale() }

// Send implements [call.Sender]. A node gives its status with no majority, which is when that is most wanted.
func (h *Host) Send(ctx context.Context, request messages.Request, sink call.Sink) call.Flow {
	if _, isStatus := request.(*messages.ReadStatus); isStatus {
		return h.sendStatus(ctx, h.Stale(), request, sink)
	}
	return h.Client.Send(ctx, request, sink)
}

// Prepare implements [call.Host].
func (h *Host) Prepare(writer string, request messages.Request, sink call.Sink) call.Prepared {
	_, isStatus := request.(*messages.ReadStatus)
	switch {
	case !isStatus:
		return h.Client.Prepare(writer, request, sink)
	case h.hasNoStore():
		return bareStatus{h.Node, request.RequestID(), sink}
	}
	return h.Stale().Prepare(writer, request, sink)
}

func (h *Host) sendStatus(ctx context.Context, stale *link.Client, request messages.Request, sink call.Sink) call.Flow {
	if !h.hasNoStore() || call.OriginOf(ctx).Scope != nil { // only a store can tell what a scope may see
		return stale.Send(ctx, request, sink)
	}
	answer := bareStatus{h.Node, request.RequestID(), sink}
	answer.Start("")
	return answer
}

func (h *Host) hasNoStore() bool { return h.Node.Store() == nil && !h.closing.Load() }

// bareStatus answers a [messages.ReadStatus] for a node that runs no store. That is over as soon as it is started.
type bareStatus struct {
	node *Node
	id   uint64
	sink call.Sink
}

func (b bareStatus) Start(string) {
	status := actors.StatusWithoutStore(b.node)
	status.ID = b.id
	b.sink.Deliver(status, true)
}

func (bareStatus) Handled(int) {}
func (bareStatus) Cancel()     {}
func (bareStatus) End(error)   {}

// Close closes the clients, whose writes are first answered, and then the node. It may be called again.
func (h *Host) Close() error {
	h.closing.Store(true)
	for _, client := range []*link.Client{h.Client, h.Stale(), h.served.client(), h.servedStale.client()} {
		client.Shutdown()
		<-client.Closed()
	}
	return h.Node.Close()
}

// Address returns where the others reach the node.
func (n *Node) Address() string { return n.config.Address }

// OnStarted calls done once the node has stored what it is, or with why it has halted. That needs no other node, but
// one that founds a cluster first listens for a second. done must not block.
func (n *Node) OnStarted(done func(error)) {
	n.tell(func(c *consensus) {
		if c.halted != nil || c.stored {
			done(c.halted)
		} else {
			c.config.Clock.AfterFunc(c.tuning.Tick/10, func() { n.OnStarted(done) })
		}
	})
}

// IsAppend reports whether an envelope is one of those that extend a follower's log. They may be large, and Raft
// repeats them unless they stay in order.
func IsAppend(e *peerpb.Envelope) bool {
	m := e.GetRaft()
	return m != nil && (m.GetType() == raftpb.MsgApp || m.GetType() == raftpb.MsgSnap)
}
