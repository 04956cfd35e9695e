package cluster

import (
	"cmp"
	"maps"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/leatdb/leat/actors/cluster/peerpb"
)

// election says when a node stands, and when it votes.
//
// Raft draws its time-outs from the process's randomness, which no seed repeats. So only a leader is ticked, and a
// follower is told when to forget its leader and when to stand.
//
// A node that starts cannot tell whether its disk was put back to an earlier time. It might then help to elect a leader
// that lacks entries which it had acknowledged, or follow one that it had helped to replace. So until a leader has
// caught it up it is unproven. It first hears from every member, and takes the latest of their terms. It then backs
// only a log that is as long as every voter's. Since a member may be gone for good, it waits only a grace for one that
// is silent, and twice that for one that has a longer log and is not elected.
type election struct {
	quiet      int // ticks since it heard a leader
	timeout    int // at which it stands
	leaderless int // ticks since it knew one

	proven, proving bool
	follows         bool   // it knows of every term in which it may have voted, so a leader in its own is the latest
	waited          int    // ticks for which it has been unproven, with no leader, and has heard a majority
	votedUpTo       uint64 // it may have voted in the terms up to this, and have lost the record
}

func (c *consensus) electionTimeout() int { return c.tuning.Election + c.someTicks(c.tuning.Election) }

func (c *consensus) someTicks(below int) int { return int(c.config.Random() % uint64(below)) }

func (c *consensus) heardLeader() {
	if c.quiet > 0 {
		c.quiet, c.timeout = 0, c.electionTimeout()
	}
	if c.leader != raft.None {
		c.leaderless = 0
		c.proven = c.proven || c.leads()
	}
}

// suspect is told that a peer's connection has ended.
func (c *consensus) suspect(address string) {
	if c.running() && !c.leads() && c.leader != raft.None && c.addressOf(c.leader) == address {
		_ = c.raft.ForgetLeader() // it has no error to give
		c.advance()
		c.quiet, c.timeout = 1, 2+c.someTicks(c.tuning.Gossip)
	}
}

// watchLeader is the tick of a node that does not lead.
func (c *consensus) watchLeader() {
	c.quiet++
	if c.leader != raft.None {
		c.prove()
		if c.quiet >= c.tuning.Election {
			timeout := c.timeout - c.quiet
			_ = c.raft.ForgetLeader() // as above
			c.advance()
			c.quiet, c.timeout = 1, 2+timeout
		}
		return
	}
	c.leaderless++
	c.warnIfNotJoined()
	if c.hearsAnyMajority() {
		c.waited++
	}
	if c.quiet < c.timeout || c.record.Joining {
		return
	}
	c.quiet, c.timeout = 1, 1+c.tuning.Gossip+c.someTicks(c.tuning.Election)
	if !c.standsAside() && c.mayBack(c.lastEntry()) {
		_ = c.raft.Campaign() // as above
	}
}

// hearsAnyMajority goes by its peers' rosters too, since its own may have members that were removed.
func (c *consensus) hearsAnyMajority() bool {
	ofPeer := func(p *peer) bool { return c.hearsMajority(p.standing.GetVoters()) }
	return c.hearsMajority(c.voters()) || slices.ContainsFunc(slices.Collect(maps.Values(c.peers)), ofPeer)
}

// prove finds out when the node has all that was committed before it started.
func (c *consensus) prove() {
	if c.proven || c.proving || c.record.Joining {
		return
	}
	c.proving = true
	c.nextRound = append(c.nextRound, func(err error) { c.proving, c.proven = false, err == nil })
}

func (c *consensus) trusted() bool { return c.proven || c.waited > 2*c.tuning.Grace }

func (c *consensus) mayVoteFor(m *raftpb.Message) bool {
	if c.record.Joining {
		return false
	}
	return c.trusted() || m.GetTerm() > c.votedUpTo && c.mayBack(m.GetLogTerm(), m.GetIndex())
}

// mayBack reports whether a log that ends with some entry may be the leader's, for all that the node can be sure of.
func (c *consensus) mayBack(term, index uint64) bool {
	if c.trusted() {
		return true
	}
	longer := func(id uint64) bool {
		s := c.peer(id).standing
		return c.awaits(id) && cmp.Or(cmp.Compare(term, s.GetLastTerm()), cmp.Compare(index, s.GetLastIndex())) < 0
	}
	if !c.heardAll() || slices.ContainsFunc(c.possibleVoters(), longer) {
		c.env.Reach("unproven node withholds its vote")
		return false
	}
	return true
}

// mayFollow reports whether the node may take a leader's messages.
func (c *consensus) mayFollow() bool {
	c.follows = c.follows || c.record.Joining || c.trusted() || c.heardAll()
	return c.follows
}

// awaits reports whether an unproven node still heeds a peer.
func (c *consensus) awaits(id uint64) bool {
	return id != c.record.Id && (c.waited <= c.tuning.Grace || c.hears(id))
}

// heardAll reports whether each peer that it awaits has said how it stands, since this node started.
func (c *consensus) heardAll() bool {
	unheard := func(id uint64) bool { return c.awaits(id) && c.peer(id).standing.GetHeardBoot() != c.boot }
	return !slices.ContainsFunc(append(c.possibleVoters(), c.confState().GetLearners()...), unheard)
}

// possibleVoters returns those that the node or any peer knows of, since its own roster may have been put back too.
func (c *consensus) possibleVoters() []uint64 {
	voters := c.voters()
	for _, p := range c.peers {
		voters = append(voters, p.standing.GetVoters()...)
	}
	slices.Sort(voters)
	isRemoved := func(id uint64) bool { return slices.Contains(c.record.Roster.GetRemoved(), id) }
	return slices.DeleteFunc(slices.Compact(voters), isRemoved)
}

// noteTerm is given each peer's first term since the node started.
func (c *consensus) noteTerm(term uint64) {
	c.votedUpTo = max(c.votedUpTo, term)
	if !c.proven && term > c.term {
		c.enterTerm(term)
	}
}

// enterTerm makes the node a follower in a later term, with no leader.
func (c *consensus) enterTerm(term uint64) {
	c.step(&raftpb.Message{Type: raftpb.MsgForgetLeader.Enum(), To: new(c.record.Id), Term: new(term)})
}

// checkHeartbeat reports whether Raft may have one. Raft commits whatever it says, on the strength of this node's own
// acknowledgements, which a disk that was put back has forgotten.
func (c *consensus) checkHeartbeat(m *raftpb.Message) bool {
	if m.GetCommit() <= c.commit {
		return true
	}
	if _, last := c.lastEntry(); m.GetCommit() > last {
		c.rejoin()
		return false
	}
	if term, _ := c.entries.Term(m.GetCommit()); term != m.GetTerm() { // the next append says it, and is checked
		m.Commit = new(uint64)
	}
	return true
}

// learnCommit has a node with no leader apply as much of its log as a peer has. That may change the members, without
// which it might have the longest log, and wait for the votes of nodes that are gone.
func (c *consensus) learnCommit(from uint64, s *peerpb.Standing) {
	storing := len(c.appends) > 0 || c.writing != nil
	if c.leader != raft.None || s.Applied <= c.commit || storing || c.raft.HasReady() {
		return
	}
	if term, err := c.entries.Term(s.Applied); err != nil || term != s.AppliedTerm {
		return
	}
	c.env.Reach("commit learnt with no leader")
	// Raft takes a commit only from a leader, which it is then told to forget.
	_ = c.raft.Step(&raftpb.Message{ // as in step
		Type: raftpb.MsgHeartbeat.Enum(), From: new(from), To: new(c.record.Id), Term: new(c.term),
		Commit: new(s.Applied),
	})
	_ = c.raft.ForgetLeader() // it has no error to give
}
