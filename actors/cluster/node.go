package cluster

import (
	"errors"
	"sync/atomic"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/internal/ship"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// Node is one member of a cluster. Its methods are safe for any goroutine, and do not block.
type Node struct {
	config   Config
	env      *run.Env
	replica  *journal.Replica
	exchange *link.Exchange
	kept     actors.Kept
	shipper  *ship.Node

	consensus, storer, fetcher, lender, checker, cleaner *run.Ref

	serving atomic.Pointer[tenure] // nil between tenures
	status  atomic.Pointer[Status]
	self    atomic.Pointer[peerpb.Envelope] // has only what says whom an envelope is from
	totals  actors.Totals

	stopped  chan struct{}
	closed   chan struct{}
	closeErr error
}

// Start runs a node on a disk that has a store. If it succeeds, the node owns the disk.
func Start(d disk.Disk, config Config) (*Node, error) {
	replica, stored, err := journal.OpenReplica(d, config.Random())
	if err != nil {
		return nil, err
	}
	n := &Node{config: config, replica: replica, stopped: make(chan struct{}), closed: make(chan struct{})}
	n.env = run.NewEnv(config.Runtime, replica, nil, messages.Limits{}, nil)
	c, err := newConsensus(n, stored)
	if err != nil {
		return nil, err
	}
	c.startShipper()
	c.publish()
	n.exchange = link.NewExchange(config.System, n.sendFrame, n.acceptRelayed)
	n.storer = n.spawn("storer", &storer{Node: n})
	n.fetcher = n.spawn("fetcher", &fetcher{Node: n})
	n.lender = n.spawn("lender", &lender{Node: n, offers: map[string]*offer{}})
	n.checker = n.spawn("checker", &checker{Node: n})
	n.cleaner = n.spawn("cleaner", &cleaner{Node: n})
	n.consensus = n.spawn("consensus", c)
	n.tell((*consensus).begin)
	return n, nil
}

// part is one of a node's actors.
type part interface{ Receive(message any) }

// spawn starts an actor. Nobody can tell what one that has panicked has left undone, so the node then halts.
func (n *Node) spawn(role string, p part) *run.Ref {
	return n.env.Spawn("cluster-"+role, func(*run.Ref, bool) run.Behavior { return life{p, n, role} })
}

type life struct {
	part
	node *Node
	role string
}

func (life) Start() {}

// Abandon stops the journal first. The state may be ahead of the node's record, and to store both would have an entry
// applied twice.
func (l life) Abandon(message any) {
	cause := errors.New("its " + l.role + " panicked")
	l.node.replica.Stop(cause)
	switch p := l.part.(type) { // so that it handles nothing more as if it were sound
	case *consensus:
		p.fail(cause)
	case *fetcher:
		p.panicked = true
	}
	l.node.tell(func(c *consensus) {
		if message == any(c.writing) { // or a close would wait for it
			c.writing = nil
		}
		c.fail(cause)
	})
}

// tell has the consensus do something, on its own goroutine.
func (n *Node) tell(do func(*consensus)) { n.consensus.Send(do) }

// Receive takes an envelope from the network. The node then owns it.
func (n *Node) Receive(e *peerpb.Envelope) {
	self := n.self.Load()
	ours := e.Cluster == self.Cluster && e.Cluster != 0
	switch body := e.Body.(type) {
	case *peerpb.Envelope_Frame:
		if ours {
			n.exchange.Receive(e.Address, body.Frame)
		}
	case *peerpb.Envelope_Fetch:
		if ours {
			n.lender.Send(e)
		}
	case *peerpb.Envelope_Chunk:
		if ours {
			n.fetcher.Send(e)
		}
	default:
		n.consensus.Send(e)
	}
}

// Unreachable says that a connection from a peer has ended. If that was the leader, its followers need not wait for
// their time-outs. It is only a hint.
func (n *Node) Unreachable(address string) { n.tell(func(c *consensus) { c.suspect(address) }) }

// send says whom an envelope is from, and sends it.
func (n *Node) send(address string, e *peerpb.Envelope) {
	self := n.self.Load()
	e.Cluster, e.From, e.Address = self.Cluster, self.From, self.Address
	n.config.Network.Send(address, e)
}

func (n *Node) sendFrame(address string, frame *wire.Frame) {
	n.send(address, &peerpb.Envelope{Body: &peerpb.Envelope_Frame{Frame: frame}})
}

// Accept returns the server's end of a client's new connection.
func (n *Node) Accept(access call.Access, peer string) *link.Conn {
	if t := n.serving.Load(); t != nil {
		return t.server.Accept(access, peer)
	}
	return link.Refusal(n.config.Server.Tuning, n.Status().NotServing())
}

func (n *Node) acceptRelayed(address string) *link.Conn {
	if t := n.serving.Load(); t != nil && t.leads {
		return t.server.AcceptRelayed(address)
	}
	return link.Refusal(n.config.Server.Tuning, errElection)
}

var (
	errElection = messages.ErrUnavailable.Errorf("the cluster is changing its leader")
	errNoLeader = messages.ErrUnavailable.Errorf(
		"this node cannot reach a majority of its cluster, and answers only stale reads")
	errStopping = messages.ErrUnavailable.Errorf("the node is shutting down")
)

// Store returns that of the current tenure, or nil. It knows nothing of what is Fresh, and may close at any time.
func (n *Node) Store() *actors.Store {
	if t := n.serving.Load(); t != nil {
		return t.store
	}
	return nil
}

// Strays returns the unlisted files that the start found and kept.
func (n *Node) Strays() extent.Strays { return n.replica.Strays() }

// State returns all that the node has applied.
func (n *Node) State() *journal.State { return n.replica.State() }

// Status returns how the node and its peers stood a moment ago. The caller must not change it.
func (n *Node) Status() *Status { return n.status.Load() }

// Stopped is closed once the node has halted, or a shutdown has begun. Its status then says why.
func (n *Node) Stopped() <-chan struct{} { return n.stopped }

// Shutdown begins to close the node. Its clients carry on with the others.
func (n *Node) Shutdown() { n.tell((*consensus).close) }

// Closed is closed once a shutdown is complete.
func (n *Node) Closed() <-chan struct{} { return n.closed }

// Close shuts the node down, and waits for that.
func (n *Node) Close() error {
	n.Shutdown()
	<-n.closed
	return n.closeErr
}
