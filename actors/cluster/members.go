package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// membership is the changes of members, which a leader makes one at a time.
type membership struct {
	joinAt []string // where a joining node asks, beside the members that it knew
	hinted hinted

	changing   bool          // one has been proposed, and is not applied
	removals   []func(error) // wait until no change is under way, and the roster is safe
	lastCommit uint64        // as of at most an election time-out ago
	ledSince   int
}

// keptRemovals is how many former members are told that they were removed, if they come back.
const keptRemovals = 64

func (c *consensus) member(id uint64) *peerpb.Member {
	for _, m := range c.record.Roster.GetMembers() {
		if m.Id == id {
			return m
		}
	}
	return nil
}

func (c *consensus) others() []*peerpb.Member {
	isSelf := func(m *peerpb.Member) bool { return m.Address == c.record.Address }
	return slices.DeleteFunc(slices.Clone(c.record.Roster.GetMembers()), isSelf)
}

func (c *consensus) voters() []uint64 { return c.confState().GetVoters() }

func (c *consensus) confState() *raftpb.ConfState {
	state := &raftpb.ConfState{AutoLeave: new(false)}
	if c.record.Joining {
		return state
	}
	for _, m := range c.record.Roster.GetMembers() {
		if m.Learner {
			state.Learners = append(state.Learners, m.Id)
		} else {
			state.Voters = append(state.Voters, m.Id)
		}
	}
	return state
}

func (c *consensus) askToJoin() {
	if !c.record.Joining {
		return
	}
	for _, address := range c.joinAddresses() {
		self := &peerpb.Member{Id: c.record.Id, Address: c.record.Address, Version: op.Version}
		c.send(address, &peerpb.Envelope{Body: &peerpb.Envelope_Join{Join: self}})
	}
}

// receiveJoin takes one step towards making a node a learner. It asks again until it is one.
func (c *consensus) receiveJoin(e *peerpb.Envelope) {
	joiner, members := e.GetJoin(), c.record.Roster.GetMembers()
	if !c.leads() {
		if e.From == joiner.Id && c.leader != raft.None {
			c.sendTo(c.leader, &peerpb.Envelope{Body: e.Body})
		}
		return
	}
	if !c.mayChange() || c.member(joiner.Id) != nil || slices.Contains(c.record.Roster.Removed, joiner.Id) {
		return
	}
	before := slices.IndexFunc(members, func(m *peerpb.Member) bool { return m.Address == joiner.Address })
	switch {
	case c.refusesAsTooOld(joiner):
	case before < 0 && len(members) < MaxMembers:
		c.change(raftpb.ConfChangeAddLearnerNode, joiner)
	case before < 0:
		c.config.Logger.Warn("leat: a node cannot join, since the cluster is full", "node", joiner.Address)
	case c.hears(members[before].Id) || c.now <= c.ledSince+c.tuning.Election: // it may still be there
	case c.checkRemoval(members[before]) == nil:
		c.env.Reach("member replaced at its address")
		c.change(raftpb.ConfChangeRemoveNode, members[before])
	}
}

// manageMembers gives a learner its vote once it keeps up.
func (c *consensus) manageMembers() {
	for _, m := range c.record.Roster.GetMembers() {
		if !m.Learner || !c.mayChange() || !c.hears(m.Id) {
			continue
		}
		if p := c.progress()[m.Id]; p.State == tracker.StateReplicate && p.Match >= c.lastCommit {
			c.change(raftpb.ConfChangeAddNode, m)
		}
	}
	if c.now%c.tuning.Election == 0 { // under load, a learner with a slow disk or link is always some ticks behind
		c.lastCommit = c.commit
	}
}

func (c *consensus) mayChange() bool {
	return c.leads() && !c.changing && c.appliedTerm == c.term && !c.handingOver()
}

func (c *consensus) change(kind raftpb.ConfChangeType, m *peerpb.Member) {
	change := &raftpb.ConfChange{Type: kind.Enum(), NodeId: new(m.Id), Context: []byte(m.Address)}
	c.changing = c.raft.ProposeConfChange(change) == nil
	if !c.changing {
		c.endRemovals(errElection)
	}
}

func (c *consensus) dropChanges() {
	c.ledSince, c.lastCommit, c.changing = c.now, c.commit, false
	c.endRemovals(errElection)
}

func (c *consensus) applyChange(e *raftpb.Entry) error {
	var change raftpb.ConfChange
	if err := proto.Unmarshal(e.GetData(), &change); err != nil {
		return err
	}
	id, address, roster := change.GetNodeId(), string(change.GetContext()), proto.CloneOf(c.record.Roster)
	at := slices.IndexFunc(roster.Members, func(m *peerpb.Member) bool { return m.Id == id })
	var what string
	switch kind := change.GetType(); {
	case kind == raftpb.ConfChangeAddLearnerNode && at < 0:
		roster.Members, what = append(roster.Members, &peerpb.Member{Id: id, Address: address, Learner: true}), "joined"
		roster.FormerAddresses = slices.DeleteFunc(roster.FormerAddresses, func(a string) bool { return a == address })
	case kind == raftpb.ConfChangeAddNode && at >= 0:
		roster.Members[at].Learner, what = false, "caught up, and votes"
	case kind == raftpb.ConfChangeRemoveNode && at >= 0:
		roster.Members, what = slices.Delete(roster.Members, at, at+1), "been removed"
		roster.Removed = append(roster.Removed[max(len(roster.Removed)+1-keptRemovals, 0):], id)
		delete(c.peers, id)
	default:
		return fmt.Errorf("entry %d of the cluster's log is a change that does not fit its members", e.GetIndex())
	}
	c.config.Logger.Info("leat: a node has "+what, "node", address, "id", Name(id))
	c.record.Roster, c.rosterApplied, c.urgent = roster, e.GetIndex(), true
	c.raft.ApplyConfChange(&change)
	c.publish()
	c.changing = false
	if change.GetType() == raftpb.ConfChangeAddNode {
		c.gossip() // so that nobody shows the new voter as unreachable
	}
	return nil
}

const removed = "the node was removed from its cluster"

// rosterIsSafe reports whether most voters have stored the members as they are. Until then, those that outlive a
// failure might still count a removed node among their voters, and need its vote. So it is not yet told to stop.
func (c *consensus) rosterIsSafe() bool {
	voters, safe := c.voters(), 0
	for _, id := range voters {
		if id == c.record.Id && !c.rosterUnstored() || c.peer(id).standing.GetStored() >= c.rosterApplied {
			safe++
		}
	}
	return 2*safe > len(voters)
}

func (c *consensus) awaitSafeRoster(done func(error)) {
	c.removals = append(c.removals, done)
	c.answerRemovals()
}

func (c *consensus) answerRemovals() {
	if len(c.removals) > 0 && !c.changing && c.rosterIsSafe() {
		c.endRemovals(nil)
	}
}

func (c *consensus) endRemovals(err error) {
	waiting := c.removals
	c.removals = nil
	for _, done := range waiting {
		done(err)
	}
}

// leave ends a node that has been removed. A follower serves a moment longer, since the request to remove it may have
// come through it, and the answer is on its way.
func (c *consensus) leave() {
	switch {
	case c.leads() || !c.relaying:
		c.end(removed)
	case c.record.Ended == "":
		c.record.Ended, c.urgent = removed, true
		c.config.Clock.AfterFunc(time.Duration(c.tuning.Gossip)*c.tuning.Tick, func() {
			c.tell(func(c *consensus) { c.halt(errEnded(removed)) })
		})
	}
}

// checkRemoval refuses one that would leave the cluster unable to commit.
func (c *consensus) checkRemoval(m *peerpb.Member) error {
	rest := slices.DeleteFunc(c.voters(), func(id uint64) bool { return id == m.Id })
	switch {
	case len(rest) == 0:
		return messages.ErrInvalid.Errorf("%s is the cluster's only voter", m.Address)
	case !c.hearsMajority(rest):
		return messages.ErrUnavailable.Errorf("without %s, no majority of the voters would be up: "+
			"first bring back or remove those that are down", m.Address)
	}
	return nil
}

// Remove takes a member out of the cluster, for good. Only a leader does so, and it first hands over if it is that
// member. Either way the request may be made again. done must not block.
func (n *Node) Remove(id uint64, done func(error)) {
	n.tell(func(c *consensus) {
		m := c.member(id)
		switch {
		case !c.leads():
			done(errElection)
		case slices.Contains(c.record.Roster.Removed, id):
			c.awaitSafeRoster(done)
		case m == nil:
			done(messages.ErrNotFound.Errorf("the cluster has no node %s", Name(id)))
		case c.checkRemoval(m) != nil:
			done(c.checkRemoval(m))
		case id == c.record.Id: // if it removed itself, the other of a pair might never learn that this was committed
			c.handOver(func(err error) { done(cmp.Or(err, error(errElection))) })
		case !c.mayChange():
			done(messages.ErrUnavailable.Errorf("another change of members is under way: try again"))
		default:
			c.removals = append(c.removals, done)
			c.change(raftpb.ConfChangeRemoveNode, m)
		}
	})
}

// StepDown has a leader begin to hand over, if it is the node with that id. So a request that reaches the next leader
// does nothing more. done must not block.
func (n *Node) StepDown(id uint64, done func(error)) {
	n.tell(func(c *consensus) {
		switch {
		case !c.leads():
			done(errElection)
		case id != c.record.Id:
			done(nil)
		default:
			c.handOver(done)
		}
	})
}

// handOver has the voter with the longest log take the lead. The tenure ends before done is called.
func (c *consensus) handOver(done func(error)) {
	best, progress := raft.None, c.progress()
	for _, id := range c.voters() {
		if id != c.record.Id && c.hears(id) && (best == raft.None || progress[id].Match > progress[best].Match) {
			best = id
		}
	}
	if best == raft.None {
		done(messages.ErrInvalid.Errorf("no other voter is up to take the lead"))
		return
	}
	c.raft.TransferLeader(best)
	c.endTenure(errElection)
	done(nil)
}
