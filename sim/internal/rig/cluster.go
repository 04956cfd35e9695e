package rig

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/actors/cluster/peers"
)

// Cluster is three nodes, on a network in memory so that it fits in a bubble. Package clustertest has real sockets.
type Cluster struct {
	Nodes []*Node

	rig   *Rig
	certs string

	mu   sync.Mutex
	lose func(from, to *Node, e *peerpb.Envelope) bool
}

// Node is one of them.
type Node struct {
	*leat.DB
	Dir string

	address  string
	receiver peers.Receiver // nil while it is closed; the cluster's lock guards it
}

// InCluster runs a test in a bubble, on a new cluster.
func InCluster(t *testing.T, test func(*Rig), options ...leat.Option) {
	t.Helper()
	InBubble(t, func(t *testing.T) { test(NewBy(t, Clustered, t.TempDir(), options...)) })
}

// Alone skips a test, under `make test-cluster`, that is only about a lone store.
func (r *Rig) Alone(reason string) {
	if r.Way == Clustered {
		r.Skip(reason)
	}
}

// openCluster starts the nodes. If r.Dir is none of theirs, its store founds a new cluster. r.Dir is then a follower's.
func (r *Rig) openCluster() {
	r.Helper()
	if r.Cluster == nil || !slices.ContainsFunc(r.Cluster.Nodes, func(n *Node) bool { return n.Dir == r.Dir }) {
		r.Cluster = newCluster(r)
	}
	c := r.Cluster
	for _, n := range c.Nodes {
		c.Start(n)
	}
	follower := c.Follower()
	r.Local, r.DB, r.Dir = c.Leader().DB, follower.DB, follower.Dir
}

func newCluster(r *Rig) *Cluster {
	c := &Cluster{rig: r, certs: r.TempDir()}
	Need(peers.MakeCerts(c.certs))(r)
	for i, dir := range []string{r.Dir, r.TempDir(), r.TempDir()} {
		c.Nodes = append(c.Nodes, &Node{Dir: dir, address: fmt.Sprintf("node%d:1", i)})
	}
	r.Cleanup(func() {
		r.OK(c.close())
		time.Sleep(time.Minute) // Proto.Actor has a goroutine for a while after a dead letter
	})
	return c
}

// Start opens a node that is closed.
func (c *Cluster) Start(n *Node, options ...leat.Option) {
	r := c.rig
	r.Helper()
	member := leat.WithCluster(leat.Cluster{
		Listen: n.address, Address: n.address, Certs: c.certs, Join: []string{c.Nodes[0].address},
	})
	ctx := peers.WithCarrier(r.Ctx, carrier{c, n})
	n.DB = Need(leat.Open(ctx, n.Dir, slices.Concat(r.Options, options, []leat.Option{member})...))(r)
}

func (c *Cluster) close() (err error) {
	for _, n := range c.Nodes {
		if n.DB != nil {
			err = errors.Join(err, n.Close())
		}
	}
	return err
}

// Host returns what stands behind the node's DB.
func (n *Node) Host() *cluster.Host { return cluster.HostAt(n.ActorSystem(), n.PID()) }

// leaderOf waits until some nodes all serve, and agree that three vote and that one of themselves leads.
func (c *Cluster) leaderOf(nodes []*Node) *Node {
	c.rig.Helper()
	for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(20 * time.Millisecond) {
		leader := nodes[0].Host().Node.Status().Leader
		differs := func(n *Node) bool {
			s := n.Host().Node.Status()
			learns := slices.ContainsFunc(s.Members, func(m cluster.MemberStatus) bool { return m.Learner })
			return !s.Serving || s.Leader != leader || len(s.Members) != len(c.Nodes) || learns
		}
		at := slices.IndexFunc(nodes, func(n *Node) bool { return n.Host().Node.Status().ID == leader })
		if at >= 0 && !slices.ContainsFunc(nodes, differs) {
			return nodes[at]
		}
	}
	c.rig.Fatal("the nodes do not agree on a leader")
	return nil
}

// Leader waits until all agree on one, and returns it.
func (c *Cluster) Leader() *Node {
	c.rig.Helper()
	return c.leaderOf(c.Nodes)
}

// Follower is Leader for the first of the others.
func (c *Cluster) Follower() *Node {
	c.rig.Helper()
	return c.others(c.Leader())[0]
}

func (c *Cluster) others(n *Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(other *Node) bool { return other == n })
}

// Lose has the network lose the envelopes that a function picks or, with nil, none.
func (c *Cluster) Lose(picks func(from, to *Node, e *peerpb.Envelope) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lose = picks
}

// Elect cuts off one leader after another, until a node leads.
func (c *Cluster) Elect(successor *Node) {
	c.rig.Helper()
	for {
		old := c.Leader()
		if old == successor {
			return
		}
		c.Lose(func(from, to *Node, _ *peerpb.Envelope) bool { return from == old || to == old })
		c.leaderOf(c.others(old))
		c.Lose(nil)
	}
}

// carrier is a node's place on the network.
type carrier struct {
	*Cluster
	node *Node
}

func (carrier) Addr() net.Addr       { return new(net.TCPAddr) }
func (carrier) Trouble(string) error { return nil }
func (c carrier) Close()             { c.Serve(nil) }

func (c carrier) Serve(to peers.Receiver) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.node.receiver = to
}

func (c carrier) Send(address string, e *peerpb.Envelope) {
	to := c.Nodes[slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.address == address })]
	c.mu.Lock()
	receiver, lose := to.receiver, c.lose
	c.mu.Unlock()
	if receiver != nil && (lose == nil || !lose(c.node, to, e)) {
		receiver.Receive(proto.CloneOf(e))
	}
}
