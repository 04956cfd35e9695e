package main

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/cluster/peers"
	"github.com/leatdb/leat/actors/web"
	"github.com/leatdb/leat/messages"
)

// leatCluster is three nodes with the default options.
type leatCluster struct {
	*leatLog
	nodes
}

func serveLeatNode(b *bench, setup nodeSetup) {
	node := leat.Cluster{Listen: setup.Peers[setup.Index], Certs: setup.Certs, Join: setup.Peers[:1]}
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	db := must(leat.Open(b.ctx, setup.Dir, leat.WithCluster(node), leat.WithLogger(logger)))
	handler := must(web.NewHandler(db, web.WithToken(setup.Token, web.ReadWrite)))
	socket := must(net.Listen("tcp", setup.Clients[setup.Index]))
	go func() { _ = http.Serve(socket, handler) }() // until the process ends
}

func (b *bench) leatCluster() *leatCluster {
	certs := filepath.Join(b.tempDir(), "certs")
	must(peers.MakeCerts(certs))
	c := &leatCluster{&leatLog{b: b}, b.startNodes(nodeSetup{System: "leat", Certs: certs, Token: token})}
	b.eventually(func(context.Context) { c.connect(0) })
	b.eventually(func(ctx context.Context) {
		learns := func(n messages.Node) bool { return n.Role == messages.RoleLearner }
		expect("voters", len(slices.DeleteFunc(must(c.db.Status(ctx)).Cluster.Nodes, learns)), clusterSize)
	})
	leader := c.leader()
	check(c.db.Close())
	c.connect(leader)
	status := must(c.db.Status(b.ctx)).Cluster
	expect("the client's node", slices.Index(c.peers, status.Find(status.Node).Address), leader)
	c.leatLog = b.leat(c.db, 1)
	return c
}

func (c *leatCluster) connect(first int) {
	c.db = c.b.dialAt(strings.Join(c.urls("http", first), ","))
}

func (c *leatCluster) leader() (index int) {
	c.b.eventually(func(ctx context.Context) {
		status := must(c.db.Status(ctx)).Cluster
		leader := status.Find(status.Leader)
		if leader == nil {
			check(leat.ErrUnavailable.Errorf("there is no leader"))
		}
		index = slices.Index(c.peers, leader.Address)
	})
	return index
}

// appendOnce needs nothing more than append, since the client itself stores a write in flight exactly once.
func (c *leatCluster) appendOnce(_ int, rows []row) { c.append(0, rows) }

func (c *leatCluster) stored(take func(*row)) {
	for r, err := range c.streams[0].Scan(c.b.ctx) {
		check(err)
		take(&r)
	}
}
