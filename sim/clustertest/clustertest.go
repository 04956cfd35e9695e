// Package clustertest opens real nodes on loopback, for tests of what is built on a cluster.
//
// It is part of the engine, and is not offered to users.
package clustertest

import (
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/actors/cluster/peers"
)

// Cluster is some nodes, which are closed when the test ends.
type Cluster struct {
	Nodes []*Node
	Certs string

	t       testing.TB
	root    string
	options []leat.Option
}

// Node is one of them. Its DB is nil while it is stopped.
type Node struct {
	*leat.DB
	Dir    string
	Config leat.Cluster // its Listen is the node's address

	cluster *Cluster
}

// Open returns a cluster of so many voters, which the first leads. That takes about a second and a half, mostly idle,
// so a test should be parallel. Every node gets the options, and logs to the test unless they say otherwise.
func Open(t testing.TB, nodes int, options ...leat.Option) *Cluster {
	t.Helper()
	c := &Cluster{t: t, root: t.TempDir(), options: options}
	c.Certs = filepath.Join(c.root, "certs")
	if _, err := peers.MakeCerts(c.Certs); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, n := range c.Nodes {
			n.Stop()
		}
	})
	for range nodes {
		c.Add().Start()
	}
	c.AwaitVoters(nodes)
	return c
}

// Add returns a node that is not yet started, and is to join those that have been.
func (c *Cluster) Add() *Node {
	n := &Node{
		Dir: filepath.Join(c.root, strconv.Itoa(len(c.Nodes))), cluster: c,
		Config: leat.Cluster{Listen: "127.0.0.1:0", Certs: c.Certs},
	}
	for _, other := range c.Running() {
		n.Config.Join = append(n.Config.Join, other.Config.Listen)
	}
	c.Nodes = append(c.Nodes, n)
	return n
}

// Running returns the nodes that are not stopped.
func (c *Cluster) Running() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.DB == nil })
}

// Await fails the test unless something comes to hold within a minute.
func (c *Cluster) Await(what string, holds func() bool) {
	c.t.Helper()
	for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			for _, n := range c.Running() {
				c.t.Logf("%s: %+v", n.Config.Listen, n.Host().Node.Status())
			}
			c.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// AwaitVoters waits until all that run know a leader, and agree that they are among so many members, which all vote.
func (c *Cluster) AwaitVoters(voters int) {
	c.t.Helper()
	isLearner := func(m cluster.MemberStatus) bool { return m.Learner }
	lags := func(n *Node) bool {
		s := n.Host().Node.Status()
		return !s.Serving || s.Leader == 0 || len(s.Members) != voters || slices.ContainsFunc(s.Members, isLearner)
	}
	c.Await(strconv.Itoa(voters)+" voters", func() bool { return !slices.ContainsFunc(c.Running(), lags) })
}

// Leader waits for a node to lead, and returns it.
func (c *Cluster) Leader() *Node {
	c.t.Helper()
	at := -1
	c.Await("a leader", func() bool {
		at = slices.IndexFunc(c.Running(), func(n *Node) bool {
			s := n.Host().Node.Status()
			return s.Serving && s.Leader == s.ID
		})
		return at >= 0
	})
	return c.Running()[at]
}

// Start opens the node, with the cluster's options and then these.
func (n *Node) Start(options ...leat.Option) {
	n.cluster.t.Helper()
	if err := n.TryStart(options...); err != nil {
		n.cluster.t.Fatal(err)
	}
}

// TryStart is Start for a node that may be refused.
func (n *Node) TryStart(options ...leat.Option) (err error) {
	t := n.cluster.t
	logger := slog.New(slog.NewTextHandler(t.Output(), nil)).With("at", filepath.Base(n.Dir))
	own := []leat.Option{leat.WithLogger(logger), leat.WithCluster(n.Config)}
	if n.DB, err = leat.Open(t.Context(), n.Dir, slices.Concat(own, n.cluster.options, options)...); err == nil {
		n.Config.Listen = n.Host().Node.Address()
	}
	return err
}

// Stop closes the node, if it runs.
func (n *Node) Stop() {
	if n.DB == nil {
		return
	}
	if err := n.Close(); err != nil {
		n.cluster.t.Error(err)
	}
	n.DB = nil
}

// Host returns what stands behind the node's DB.
func (n *Node) Host() *cluster.Host { return cluster.HostAt(n.ActorSystem(), n.PID()) }
