//go:build linux

package crash_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/cluster/peers"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// The cluster's kill test starts here. Its nodes are in cluster_node_test.go, and the links between them in
// cluster_proxy_test.go. What is done to them is in cluster_faults_test.go. The clients are in cluster_load_test.go,
// and what they may be told is in cluster_history_test.go.

var (
	clusterFaults = flag.Int("cluster-faults", 0, "how many faults the cluster's kill test makes; 0 skips it")
	staleReader   = flag.Bool("cluster-stale", false, "have that test's readers ask for stale data, which must fail it")
)

const (
	smallCluster, largeCluster = 3, 5
	// hangLimit ends a wait that would otherwise hang the whole run.
	hangLimit = 2 * time.Minute
)

// processes is a cluster of child processes.
type processes struct {
	t     *testing.T
	ctx   context.Context
	abort context.CancelCauseFunc // any goroutine may end the run
	dir   string
	nodes []*nodeProcess // those beyond smallCluster are not always members
	admin *leat.DB
}

func TestFaultsLeaveAClustersHistoryLinearizable(t *testing.T) {
	if encoded := os.Getenv(setupVariable); encoded != "" {
		runNode(t, encoded)
		return
	}
	if *clusterFaults == 0 {
		t.Skip("make kill-cluster runs this")
	}
	seed := cmp.Or(*killSeed, rand.Uint64())
	t.Logf("-kill-seed %d", seed)
	l := startClusterLoad(startProcesses(t))
	f := &faults{clusterLoad: l, random: rand.New(rand.NewPCG(seed, 0))}
	f.run(*clusterFaults)
	l.awaitWhole()
	final := l.finish()

	began := time.Now()
	if err := checkHistory(l.calls, final); err != nil {
		t.Fatal(err)
	}
	t.Logf("%d calls are linearizable, which took %s to check; %d rows", len(l.calls), time.Since(began), len(final))
	l.checkReach()
	l.checkReplicas(final)
}

func startProcesses(t *testing.T) *processes {
	p := &processes{t: t, dir: rig.Need(os.MkdirTemp("", "leat-cluster"))(t)}
	p.ctx, p.abort = context.WithCancelCause(t.Context())
	t.Cleanup(p.tidy)
	certs := filepath.Join(p.dir, "certs")
	rig.Need(peers.MakeCerts(certs))(t)
	for i := range largeCluster {
		p.nodes = append(p.nodes, p.newNode(fmt.Sprint("node", i+1), certs))
	}
	joinOthers := func(n *nodeProcess) {
		for _, other := range p.nodes {
			if other != n {
				n.setup.Cluster.Join = append(n.setup.Cluster.Join, other.forPeers.address())
			}
		}
	}
	for _, n := range p.nodes[1:] {
		joinOthers(n)
	}
	for _, n := range p.nodes[:smallCluster] {
		n.member = true
		n.start()
	}
	p.awaitWhole()
	joinOthers(p.nodes[0]) // as the manual advises: once it was removed and wiped, it would begin another cluster
	p.admin = rig.Need(dialNodes(p.ctx, p.nodes))(t)
	t.Cleanup(func() { _ = p.admin.Close() })
	return p
}

// tidy keeps the directories and logs of a run that has failed.
func (p *processes) tidy() {
	if !p.t.Failed() {
		_ = os.RemoveAll(p.dir)
		return
	}
	const shown = 15
	for _, n := range p.nodes {
		log, _ := os.ReadFile(n.setup.Dir + ".log") // it may never have started
		events, _, _ := strings.Cut(string(log), "SIGQUIT")
		lines := slices.Collect(strings.Lines(events))
		p.t.Logf("%s, at %s:\n%s", n.name, n.forPeers.address(), strings.Join(lines[max(len(lines)-shown, 0):], ""))
	}
	p.t.Logf("the nodes' directories and logs are in %s", p.dir)
}

func (p *processes) members() []*nodeProcess {
	return slices.DeleteFunc(slices.Clone(p.nodes), func(n *nodeProcess) bool { return !n.member })
}

// makerOf returns the node that has made a connection, or nil if that has just ended.
func (p *processes) makerOf(conn net.Conn) *nodeProcess {
	socket, err := farSocket(conn)
	if err != nil {
		p.abort(fmt.Errorf("cannot ask the kernel who has made a connection: %w", err))
	}
	for _, n := range p.nodes {
		if pid := n.pid.Load(); pid != 0 && socket != "" && holds(pid, socket) {
			n.dials.Add(1)
			return n
		}
	}
	return nil
}

func (p *processes) checkAborted() {
	p.t.Helper()
	if p.ctx.Err() != nil {
		p.t.Fatal(context.Cause(p.ctx))
	}
}

// await asks until there is no error. Other processes give no event to wait on.
func (p *processes) await(ask func(context.Context) error) {
	p.t.Helper()
	for began := time.Now(); ; time.Sleep(30 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(p.ctx, 20*time.Second)
		err := ask(ctx)
		cancel()
		p.checkAborted()
		if err == nil {
			return
		}
		if time.Since(began) > hangLimit {
			p.logHang()
			p.t.Fatalf("after %s: %v", hangLimit, err)
		}
	}
}

func (p *processes) logHang() {
	for _, n := range p.members() {
		ctx, cancel := context.WithTimeout(p.ctx, 10*time.Second)
		var status messages.Status
		db, err := dialNodes(ctx, []*nodeProcess{n}, leat.WithStaleReads())
		if err == nil {
			status, err = db.Status(ctx)
			_ = db.Close() // it has written nothing
		}
		cancel()
		p.t.Logf("%s says %+v, %+v, %v", n.name, status.Cluster, status.Problems, err)
	}
	for _, n := range p.members() {
		_ = n.end(func() { n.signal(syscall.SIGQUIT) }) // so that its log has its goroutines
	}
}

// view returns what a node knows of its cluster, once it has all that was committed before now.
func (n *nodeProcess) view(ctx context.Context) (*messages.ClusterStatus, error) {
	db, err := dialNodes(ctx, []*nodeProcess{n})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", n.name, err)
	}
	defer db.Close()
	if _, err := db.Relations(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", n.name, err)
	}
	status, err := db.Status(ctx)
	return status.Cluster, err
}

// awaitWhole waits until each member has caught up and has a vote, and nobody else has one.
func (p *processes) awaitWhole() {
	p.t.Helper()
	learns := func(n messages.Node) bool { return n.Role == messages.RoleLearner }
	for _, n := range p.members() {
		p.await(func(ctx context.Context) error {
			v, err := n.view(ctx)
			if err == nil && (v.Find(v.Node) == nil || len(v.Nodes) != len(p.members()) ||
				slices.ContainsFunc(v.Nodes, learns)) {
				return fmt.Errorf("%s sees %+v", n.name, v)
			}
			return err
		})
	}
}

// leader returns the node that leads, with the status that says so.
func (p *processes) leader() (leader *nodeProcess, v *messages.ClusterStatus) {
	p.t.Helper()
	p.await(func(ctx context.Context) error {
		status, err := p.admin.Status(ctx)
		if err != nil {
			return err
		}
		v = status.Cluster
		for _, leader = range p.members() {
			if m := v.Find(leader.forPeers.address()); m != nil && m.ID == v.Leader {
				return nil
			}
		}
		return errors.New("there is no leader")
	})
	return leader, v
}

// checkReach makes sure that the history has every kind of answer, and reads from every node.
func (l *clusterLoad) checkReach() {
	outcomes := map[string]int{}
	for _, c := range l.calls {
		outcome := string(c.kind)
		if c.duplicate {
			outcome += ": duplicate"
		} else if c.refusal != "" {
			outcome += ": " + string(c.refusal)
		}
		outcomes[outcome]++
	}
	l.t.Logf("answers: %v", outcomes)
	for _, want := range []string{
		"append", "append if", "append if: conflict", "produce", "produce: duplicate", "produce: out_of_order",
		"transact", "last seq", "mark", "balance", "scan",
	} {
		if outcomes[want] == 0 {
			l.t.Errorf("no call ended as %q", want)
		}
	}
	for _, n := range l.nodes[:smallCluster] {
		if n.reads.Load() == 0 {
			l.t.Errorf("%s answered no read", n.name)
		}
		if n.dials.Load() == 0 {
			l.t.Errorf("no proxy knew a connection to be %s's, so no partition did anything", n.name)
		}
	}
}

// checkReplicas reads each node's own copy, then closes them all and verifies their directories.
func (p *processes) checkReplicas(final []posting) {
	t, totals := p.t, map[string]int64{}
	first := rig.Need(leat.UseTable[balance](p.ctx, p.admin, "balances"))(t)
	for _, b := range rig.Need(rig.Gather(first.Scan(p.ctx)))(t) {
		totals[b.Key] = b.Total
	}
	for _, n := range p.members() {
		var rows []posting
		var balances []balance
		p.await(func(ctx context.Context) error {
			c, err := newClusterClient(ctx, n.name, []*nodeProcess{n})
			if err != nil {
				return err
			}
			defer c.db.Close()
			if rows, err = rig.Gather(c.postings.Scan(ctx)); err == nil {
				balances, err = rig.Gather(c.balances.Scan(ctx))
			}
			return err
		})
		differs := func(b balance) bool { return totals[b.Key] != b.Total }
		if !slices.Equal(rows, final) || len(balances) != len(totals) || slices.ContainsFunc(balances, differs) {
			t.Errorf("%s has other rows than the rest", n.name)
		}
	}
	for _, n := range p.members() {
		n.close()
		if report, err := leat.Verify(p.ctx, n.setup.Dir); err != nil {
			t.Errorf("%s: %v: %v", n.name, err, report.Damage)
		}
	}
}
