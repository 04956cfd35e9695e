package main

import (
	"context"
	"log/slog"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/cluster"
)

func checkPeerFlags(c leat.Cluster) error {
	switch {
	case c.Listen == "" && (c.Address != "" || c.Certs != "" || c.Join != nil):
		return usagef("a node needs --peer-listen, the address on which it listens for the other nodes")
	case c.Listen != "" && c.Certs == "":
		return usagef("a node needs --peer-certs, a folder that 'leat cluster certs' has made")
	}
	return nil
}

// serveNode serves the directory as a node of a cluster, until ctx ends or the node halts. Unlike a lone server it
// never removes a store that it has made, since its peers may count on it by then.
func (a *app) serveNode(
	ctx context.Context, c leat.Cluster, own *ownToken, serve func(context.Context, *leat.DB) error,
) (err error) {
	// Joins, removals and elections are logged as information.
	db, err := leat.Open(ctx, a.dir, leat.WithCluster(c), leat.WithLogger(slog.New(slog.NewTextHandler(a.stderr, nil))))
	if err != nil {
		return err
	}
	defer closeStore(db, &err)
	if own != nil && !own.shared {
		a.tell("this node has a token of its own: " + sameTokenAdvice)
	}
	node := cluster.HostAt(db.ActorSystem(), db.PID()).Node
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		<-node.Stopped()
		stop()
	}()
	if err := serve(ctx, db); err != nil {
		return err
	}
	return node.Status().Halted
}

const sameTokenAdvice = "for a client to go from one node to another, start them all with the same --token-file"
