//go:build browser

package console_test

import (
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/cluster/peers"
)

func TestTheOverviewShowsTheNodesEvenWithNoMajority(t *testing.T) {
	certs := t.TempDir()
	_, err := peers.MakeCerts(certs)
	check(t, err)
	node := func(join ...string) *leat.DB {
		return open(t, leat.WithCluster(leat.Cluster{Listen: "127.0.0.1:0", Certs: certs, Join: join}))
	}
	s := serveStore(t, node())
	s.exec("CREATE STREAM words (word TEXT)")
	status, err := s.db.Status(t.Context())
	check(t, err)
	second := node(status.Cluster.Nodes[0].Address)
	p := visit(t, s.url)
	p.shows("#nodes td:nth-child(2)", "leader", "follower")
	p.shows("#nodes .state", "Up to date", "Up to date")

	check(t, second.Close())
	p.shows("#troubles h3", "This node has no majority", "A node is unreachable")
	p.shows("#nodes .state", "Up to date", "Unreachable")
	p.says("#cluster-note", "no leader")
}
