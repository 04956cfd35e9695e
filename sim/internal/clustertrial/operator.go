package clustertrial

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

// operator starts nodes again when they stop, changes the members, and keeps faults within what a cluster survives.
//
// Any number of nodes may crash or be cut off. Only a minority may be unsound at once: joining, leaving, with a
// damaged file, or with a disk that has lost something and that no leader has caught up since.
type operator struct {
	size  int
	nodes []*node

	panics       bool // actors may
	damagesFiles bool
	rollsBack    bool // disks may be put back in this trial
	begun        bool // faults have
	healed       bool // they have stopped for good
	calm         bool // they have stopped until the nodes that were rolled back are caught up

	hasJoiner bool // the first node has stored that it is not alone
	leaders   map[term]uint64
	losses    int    // how often a disk has lost something
	highest   uint64 // the last index of any log, as far as envelopes show
}

type term struct{ cluster, number uint64 }

// node is a machine, and what the operator knows of it.
type node struct {
	*machine.Member
	wanted  bool // it is to be a member, and to run
	leaving bool

	behind     bool   // it is joining, or its disk has lost something
	behindAt   uint64 // it has caught up once it votes, and has applied a later entry than this
	rolledBack bool   // that is how it came to be behind

	startAt time.Duration // if it is down
	closing bool
	saved   func() // puts its disk back to an earlier time
}

func (n *node) unsound() bool { return n.wanted && (n.behind || n.leaving || n.HasDamagedFile()) }

func (n *node) leads() bool { return !n.Down() && n.Node.Status().Leader == n.Node.Status().ID }

// self returns how a node that is up sees itself, which is nothing while it is joining.
func (n *node) self() (self cluster.MemberStatus, known bool) {
	s := n.Node.Status()
	at := slices.IndexFunc(s.Members, func(m cluster.MemberStatus) bool { return m.ID == s.ID })
	if at < 0 || s.Joining {
		return self, false
	}
	return s.Members[at], true
}

func (t *trial) nodesThat(holds func(*node) bool) (nodes []*node) {
	for _, n := range t.nodes {
		if holds(n) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (t *trial) wanted() []*node { return t.nodesThat(func(n *node) bool { return n.wanted }) }

// leader returns the node that believes that it leads in the latest term, or nil.
func (t *trial) leader() (leader *node) {
	for _, n := range t.nodesThat((*node).leads) {
		if n.wanted && (leader == nil || n.Node.Status().Term > leader.Node.Status().Term) {
			leader = n
		}
	}
	return leader
}

// mayHarm reports whether a node may be made unsound.
func (t *trial) mayHarm(n *node) bool {
	others := t.nodesThat(func(other *node) bool { return other != n && other.unsound() })
	vacant := max(t.size-len(t.wanted()), 0)
	return len(others)+vacant < t.size/2
}

// found starts the first node alone, and then has the others join.
func (t *trial) found() {
	t.leaders = map[term]uint64{}
	first := t.nodes[0]
	first.wanted = true
	if err := first.Start(nil); err != nil {
		t.Fail(err)
		return
	}
	t.await("the first node leads", first.leads)
	for _, n := range t.nodes[1:t.size] {
		t.enlist(n)
	}
	t.tend()
	if !t.oneIn(4) { // otherwise faults strike while they join
		t.await("all have joined", t.settled)
	}
}

// enlist has a machine join with a blank disk.
func (t *trial) enlist(n *node) {
	n.WipeDisk()
	n.wanted, n.behind, n.behindAt, n.startAt = true, true, 0, t.now()
}

// settled reports whether the nodes that are wanted are up and sound, and each knows them as the only members.
func (t *trial) settled() bool {
	wanted := t.wanted()
	for _, n := range wanted {
		if n.Down() || n.closing || n.unsound() {
			return false
		}
		s := n.Node.Status()
		isLearner := func(m cluster.MemberStatus) bool { return m.Learner }
		if !s.Serving || s.Leader == 0 || len(s.Members) != len(wanted) || slices.ContainsFunc(s.Members, isLearner) {
			return false
		}
	}
	return len(wanted) == t.size
}

// tend looks at each node, once a tick.
func (t *trial) tend() {
	for _, n := range t.wanted() {
		switch {
		case n.Down():
			if t.now() >= n.startAt || t.quiet() {
				t.start(n)
			}
		case n.closing:
			t.checkClosed(n)
		case n.Node.Status().Halted != nil:
			t.restartHalted(n, n.Node.Status().Halted)
		case n.behind:
			if self, known := n.self(); known && !self.Learner && self.Applied > n.behindAt {
				n.behind, n.rolledBack = false, false
				t.mayStrikeSoon()
			}
		}
	}
	if t.calm && !slices.ContainsFunc(t.wanted(), func(n *node) bool { return n.rolledBack }) {
		t.calm = false
		t.resumeFaults()
	}
	t.tendMembers()
	t.after(tick, t.tend)
}

func (t *trial) start(n *node) {
	var join []string
	for _, other := range t.wanted() {
		if other != n {
			join = append(join, other.Address)
		}
	}
	n.closing = false
	err := n.Start(join)
	if errors.Is(err, messages.ErrExists) && n == t.nodes[0] { // no other had joined it, so it has its first flags
		err = n.Start(nil)
	}
	switch {
	case err == nil:
	case errors.Is(err, messages.ErrCorrupt) && n.behind:
		t.Trace.Count("path: damage refused at open")
		if !n.ReplaceRecords() {
			n.WipeDisk()
		}
	default:
		t.restartHalted(n, err)
	}
}

// restartHalted does what the error of a node that has stopped tells an operator to, if a fault explains it.
func (t *trial) restartHalted(n *node, cause error) {
	t.Trace.Logf("%s has stopped: %v", n.Address, cause)
	ended := strings.Contains(cause.Error(), "empty directory")
	switch {
	case ended && n.leaving:
	case strings.Contains(cause.Error(), "differed"):
		t.violate(replicas, "%s stops: %v", n.Address, cause)
	case ended && n.behind: // its disk was put back to that of a former member
		t.Trace.Count("path: former member told that it was removed")
		n.WipeDisk()
	case !ended && (n.ProcessFaults > 0 || n.Damaged):
		t.Trace.Count("path: node halted by a fault")
		t.crash(n, t.upTo(election))
	default:
		t.violate(liveness, "%s stops for no reason: %v", n.Address, cause)
	}
}

func (t *trial) checkClosed(n *node) {
	select {
	case <-n.Node.Closed():
		if len(n.Actors()) == 0 { // if one outlives the close, the node is never started again, and the trial fails
			t.crash(n, t.upTo(tick, 3*election))
		}
	default:
	}
}

// crash ends a node's process, if that has not ended, and leaves it down for some time.
func (t *trial) crash(n *node, down time.Duration) {
	t.Trace.Logf("%s is down for %v", n.Address, down)
	n.Crash()
	n.startAt = t.now() + down
	if t.oneIn(2) {
		for _, other := range t.nodesThat(func(other *node) bool { return !other.Down() }) {
			other.Node.Unreachable(n.Address)
		}
	}
}

// tendMembers takes the next step towards the right number of members.
func (t *trial) tendMembers() {
	wanted := t.wanted()
	leaving := t.nodesThat(func(n *node) bool { return n.leaving })
	switch leader := t.leader(); {
	case len(leaving) > 0 && leader != nil:
		t.remove(leaving[0], leader)
	case len(leaving) > 0:
	case len(wanted) < t.size:
		t.enlist(pick(t, t.nodesThat(func(n *node) bool { return !n.wanted })...))
	case len(wanted) > t.size && !slices.ContainsFunc(wanted, (*node).unsound):
		pick(t, wanted...).leaving = true
	}
}

// remove asks a leader to remove a node. That goes on running, until its machine is needed.
func (t *trial) remove(n, leader *node) {
	if n.Node == nil {
		return
	}
	id := n.Node.Status().ID
	leader.Node.Remove(id, func(err error) {
		t.Trace.Logf("the removal of %s gives %v", n.Address, err)
		if err == nil && n.leaving && n.Node.Status().ID == id {
			t.Trace.Count("path: member removed")
			n.wanted, n.leaving = false, false
			t.mayStrikeSoon()
		}
	})
}

// observe is shown each envelope.
func (t *trial) observe(from, to *machine.Member, e *peerpb.Envelope, cut bool) {
	t.highest = max(t.highest, e.GetStanding().GetLastIndex())
	m := e.GetRaft()
	t.hasJoiner = t.hasJoiner || m.GetType() == raftpb.MsgSnap
	if kind := m.GetType(); kind != raftpb.MsgApp && kind != raftpb.MsgHeartbeat && kind != raftpb.MsgSnap {
		return
	}
	t.highest = max(t.highest, m.GetIndex()+uint64(len(m.GetEntries())))
	switch key := (term{e.Cluster, m.GetTerm()}); t.leaders[key] {
	case e.From:
	case 0:
		t.leaders[key] = e.From
		t.Trace.Count("path: leader elected")
		t.mayStrikeSoon()
	default:
		t.violate(oneLeader, "%s leads in term %d, as another node has", from.Address, key.number)
	}
	if cut && t.bug.onCut != nil {
		t.bug.onCut(from, to, e)
	}
}

func (t *trial) describeNodes() string {
	var text strings.Builder
	for _, n := range t.wanted() {
		fmt.Fprintf(&text, "%s: down %t, closing %t, behind %t at %d, leaving %t, damaged %t",
			n.Address, n.Down(), n.closing, n.behind, n.behindAt, n.leaving, n.HasDamagedFile())
		if !n.Down() {
			fmt.Fprintf(&text, ", %+v, with %v", *n.Node.Status(), n.Actors())
		}
		text.WriteString("\n")
	}
	return text.String()
}
