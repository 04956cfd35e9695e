package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// bank is all the nodes. They are in one process only so that the example is easy to run.
type bank []*node

// startBank starts a node for each behavior. Only a test would give them different ones.
func startBank(ctx context.Context, dir string, behaviors ...behavior) (bank, error) {
	config := leat.Cluster{Listen: "127.0.0.1:0", Certs: filepath.Join(dir, "certs")}
	if _, err := leat.MakeClusterCerts(config.Certs); err != nil {
		return nil, err
	}
	var b bank
	var starting sync.WaitGroup // Proto.Actor takes a second to start a member.
	fail := func(err error) (bank, error) {
		starting.Wait()
		b.stop()
		return nil, err
	}
	members := new(roster)
	for i, accounts := range behaviors {
		n, err := openNode(ctx, filepath.Join(dir, strconv.Itoa(i)), config, members, accounts)
		if err != nil {
			return fail(err)
		}
		b = append(b, n)
		starting.Go(n.member.StartMember)
		status, err := n.awaitVoters(ctx, len(b))
		if err != nil {
			return fail(err)
		}
		config.Join = append(config.Join, status.Find(status.Node).Address)
	}
	starting.Wait()
	return b, nil
}

// awaitVoters waits until the node knows of a leader, and of so many members that all have a vote.
func (n *node) awaitVoters(ctx context.Context, voters int) (*messages.ClusterStatus, error) {
	isLearner := func(n messages.Node) bool { return n.Role == messages.RoleLearner }
	for {
		status, err := n.db.Status(ctx)
		if err != nil {
			return nil, fmt.Errorf("waiting for %d voters: %w", voters, err)
		}
		if c := status.Cluster; c.Leader != "" && len(c.Nodes) == voters && !slices.ContainsFunc(c.Nodes, isLearner) {
			return c, nil
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// leader returns the node that leads the store.
func (b bank) leader(ctx context.Context) (*node, error) {
	for i := 0; ; i = (i + 1) % len(b) {
		status, err := b[i].awaitVoters(ctx, len(b))
		if err != nil || status.Leader == status.Node {
			return b[i], err
		}
	}
}

func (b bank) stop() {
	for _, n := range b {
		n.stop()
	}
}
