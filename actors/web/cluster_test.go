package web_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/cluster/peers"
	"github.com/leatdb/leat/messages"
)

// newCluster returns the rigs of some nodes, which all vote.
func newCluster(t *testing.T, size int) (nodes []*rig) {
	t.Parallel()
	c := leat.Cluster{Listen: "127.0.0.1:0", Certs: t.TempDir()}
	if _, err := peers.MakeCerts(c.Certs); err != nil {
		t.Fatal(err)
	}
	for range size {
		nodes = append(nodes, newRigOf(t, leat.WithCluster(c), (*httptest.Server).Start))
		c.Join = []string{nodes[0].cluster().Nodes[0].Address}
	}
	for _, r := range nodes {
		await(func() bool {
			all := r.cluster().Nodes
			isLearner := func(n messages.Node) bool { return n.Role == messages.RoleLearner }
			return len(all) == size && !slices.ContainsFunc(all, isLearner)
		})
	}
	return nodes
}

func (r *rig) cluster() *messages.ClusterStatus {
	var status messages.Status
	r.check(json.Unmarshal([]byte(r.get("/v1/status").ok().text()), &status))
	return status.Cluster
}

func isInsert(l line) bool { return l.Op == "insert" }

func TestEachNodeKnowsAtOnceWhatWasDoneAtAnother(t *testing.T) {
	nodes := newCluster(t, 3)
	for i := range 9 {
		here, there := nodes[i%3], nodes[(i+1)%3]
		token := need(here.db.CreateToken(here.ctx, "ann", leat.Scope{Read: []string{"events"}}, 0))(here)
		bearer := "Authorization: Bearer " + token
		there.get("/v1/relations/events", bearer).ok()
		there.post("/v1/cluster/step_down", "", bearer).refused(http.StatusForbidden, messages.ErrUnauthorized)
		here.check(here.db.RevokeToken(here.ctx, "ann"))
		there.get("/v1/subscribers", bearer).refused(http.StatusUnauthorized, messages.ErrUnauthorized)

		receipt := here.parse(here.post(rows, fmt.Sprintf(`{"key":"a","n":%d,"body":""}`, i)).ok().text())
		there.send(http.MethodHead, changes+"?cursor="+receipt.Cursor, nil).ok()
	}
}

func TestFollowersAndWorkersOutlastAChangeOfLeader(t *testing.T) {
	r := newCluster(t, 2)[0]
	r.share()
	followers, worker := r.followers(changes+"?from=1"), r.post("/v1/relations/mail/work", "").ok()
	first, leader := worker.next(), r.cluster().Leader
	r.write(event{"a", 1, ""})
	r.post("/v1/relations/mail/ack", fmt.Sprintf(`{"lease":%q}`, worker.next().Lease)).ok()

	var handed struct{ Leader messages.Node }
	r.check(json.Unmarshal([]byte(r.post("/v1/cluster/step_down", "").ok().text()), &handed))
	if handed.Leader.ID == leader || handed.Leader.Role != messages.RoleLeader {
		t.Fatalf("%s led, and has handed over to %+v", leader, handed.Leader)
	}
	r.write(event{"a", 2, ""})
	for transport, follower := range followers {
		seqs := []uint64{lastOf(until(follower, isInsert)).Seq, lastOf(until(follower, isInsert)).Seq}
		same(r, transport, seqs, []uint64{1, 2})
	}
	lines := until(worker, isInsert)
	same(r, "the next job", lastOf(lines).Seq, 2)
	if lines[0].Op != "working" || lines[0].Worker == first.Worker {
		t.Fatalf("the worker was %s, and is then told %s", first.Worker, lines[0].text)
	}
}

func TestANodeWithNoMajorityAnswersOnlyStaleReadsAndTheStatus(t *testing.T) {
	nodes := newCluster(t, 2)
	r := nodes[0]
	r.write(event{"a", 1, ""})
	token := need(r.db.CreateToken(r.ctx, "ann", leat.Scope{Read: []string{"events"}}, 0))(r)
	bearer := "Authorization: Bearer " + token
	follower := r.get(changes).ok()
	until(follower, caughtUp)
	r.check(nodes[1].db.Close())
	await(func() bool { return r.cluster().Leader == "" })

	r.get("/v1/relations").refused(http.StatusServiceUnavailable, messages.ErrUnavailable)
	same(r, "the follower's end", lastOf(until(follower, isInsert)).Error.Code, messages.ErrUnavailable)
	stale := r.get(changes+"?from=1&follow=false&stale=true", bearer).ok()
	same(r, "the stale change", lastOf(until(stale, isInsert)).Seq, 1)
	r.get("/healthz").ok()
	if ready := r.get("/readyz"); ready.status != 503 || !strings.Contains(ready.text(), "no_majority") {
		t.Errorf("/readyz answers %d", ready.status)
	}
	same(r, "leat_ready", r.metric("leat_ready"), 0)
	same(r, "the problem's series", r.metric(`leat_problems{kind="no_majority"}`), 1)
}

func TestARemovedNodeStillGivesItsStatus(t *testing.T) {
	nodes := newCluster(t, 2)
	r := nodes[1]
	r.post("/v1/cluster/remove", `{"node":"nobody"}`).refused(http.StatusNotFound, messages.ErrNotFound)
	nodes[0].post("/v1/cluster/remove", fmt.Sprintf(`{"node":%q}`, r.cluster().Node)).ok()
	await(func() bool { return r.get("/healthz").status == http.StatusServiceUnavailable })
	same(r, "the problem's series", r.metric(`leat_problems{kind="node_halted"}`), 1)
	same(r, "the problem", need(r.db.Status(r.ctx))(r).Problems[0].Kind, messages.ProblemNodeHalted)
}

func TestALoneStoreIgnoresStaleAndHasNoCluster(t *testing.T) {
	r := newRig(t)
	r.get("/v1/relations?stale=true").ok()
	same(r, "the cluster", r.cluster(), nil)
	r.post("/v1/cluster/step_down", "").refused(http.StatusNotImplemented, messages.ErrUnsupported)
}
