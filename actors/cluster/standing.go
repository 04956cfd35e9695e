package cluster

import (
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/journal/op"
)

// This file has what nodes tell each other beside Raft's messages.

// peer is what is known of another node.
type peer struct {
	address  string
	heard    int              // when it last sent anything, or else 0
	standing *peerpb.Standing // nil until it has sent one
	// offeredAt is when it was last known to have got the snapshot that it was offered.
	offeredAt int
	// furthest is the standing that had applied most when its own arrived.
	furthest *peerpb.Standing
	// levelAt is when it was last known to have applied as much as any member.
	levelAt int
}

func (c *consensus) peer(id uint64) *peer {
	p := c.peers[id]
	if p == nil {
		p = new(peer)
		c.peers[id] = p
	}
	return p
}

func (c *consensus) addressOf(id uint64) string {
	if m := c.member(id); m != nil {
		return m.Address
	}
	return c.peer(id).address // a node that is behind may not know its leader as a member
}

// hears reports whether a node has sent anything lately.
func (c *consensus) hears(id uint64) bool {
	p := c.peer(id)
	return id == c.record.Id || p.address != "" && c.now-p.heard <= c.tuning.Election
}

func (c *consensus) hearsMajority(voters []uint64) bool {
	silent := slices.DeleteFunc(slices.Clone(voters), c.hears)
	return 2*len(silent) < len(voters)
}

func (c *consensus) standing() *peerpb.Standing {
	s := &peerpb.Standing{
		Boot: c.boot, Term: c.term, Leads: c.leads(), Applied: c.record.Applied, Version: op.Version,
		Fetching: c.fetching(), Needless: c.needless, Voters: c.voters(), Archive: c.archiveNews,
	}
	s.Wiped, s.Digest, s.Scrub = c.record.Wiped, c.digests.own, c.scrubs.asked
	if !c.record.Joining {
		s.Moment = int64(c.State().Moment())
	}
	s.LastTerm, s.LastIndex = c.lastEntry()
	s.AppliedTerm, s.Stored = c.appliedTerm, c.appliedStored
	return s
}

// progress returns what a leader knows of its members' logs.
func (c *consensus) progress() map[uint64]tracker.Progress {
	all := map[uint64]tracker.Progress{}
	if c.leads() {
		c.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) { all[id] = p })
	}
	return all
}

func (c *consensus) gossip() {
	if !c.record.Joining {
		for _, m := range c.others() {
			c.sendStanding(m.Id)
		}
		for _, id := range c.possibleVoters() { // those that it has yet to learn of may need its vote
			if id != c.record.Id && c.member(id) == nil && c.hears(id) {
				c.sendStanding(id)
			}
		}
		c.fenceFormerMembers()
	} else if c.leader != raft.None {
		c.sendStanding(c.leader)
	}
}

func (c *consensus) sendStanding(to uint64) {
	s := c.standing()
	s.HeardBoot, s.Match = c.peer(to).standing.GetBoot(), c.progress()[to].Match
	s.MatchTerm, _ = c.entries.Term(s.Match) // 0 if that is compacted
	s.Stalls = c.stalls()
	c.sendTo(to, &peerpb.Envelope{Body: &peerpb.Envelope_Standing{Standing: s}})
}

func (c *consensus) receiveStanding(from uint64, s *peerpb.Standing) {
	p := c.peer(from)
	last := p.standing
	p.standing = s
	p.furthest = c.furthest()
	if s.HeardBoot == c.boot && last.GetHeardBoot() != c.boot {
		c.noteTerm(s.Term)
	}
	if last == nil { // if it has the longest log, it needs time to be elected
		c.waited = 0
		c.publish()
	}
	if s.Boot != last.GetBoot() || s.HeardBoot != c.boot {
		c.sendStanding(from)
	}
	c.learnCommit(from, s)
	c.answerRemovals()
	c.shipper.Hear(s.Archive, s.Leads && s.Term >= c.term && !c.record.Joining)
	if !s.Leads || s.Term < c.term {
		return
	}
	c.needless = s.Needless
	c.receiveStalls(s.Stalls)
	_, end := c.lastEntry()
	term, _ := c.entries.Term(s.Match) // 0 if that is compacted
	if s.Match > end || term != s.MatchTerm && min(term, s.MatchTerm) != 0 {
		c.rejoin()
	}
}

// neededByNone returns the entries up to which every member, and every one that is heard, has a leader's log.
func (c *consensus) neededByNone() (ofAll, ofHeard uint64) {
	ofAll, ofHeard = c.record.Applied, c.record.Applied
	for id, p := range c.progress() {
		has := max(p.Match, p.PendingSnapshot)
		if ofAll = min(ofAll, has); c.hears(id) {
			ofHeard = min(ofHeard, has)
		}
	}
	return ofAll, ofHeard
}
