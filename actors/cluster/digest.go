package cluster

import (
	"fmt"

	"go.etcd.io/raft/v3"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/messages"
)

// digests finds a node whose state is not what the log makes it. Now and then the leader proposes a check. Each node
// hashes its state after that entry, and has the digest in its standing.
type digests struct {
	own     *peerpb.Digest // the latest, or nil
	hashing bool
	next    *hashState // waits for the checker
	// disputed is set while it differs from its leader, and no majority says which is right.
	disputed bool

	// Of the last check that this node proposed:
	term, entries uint64
	proposedAt    int
}

var errDisputed = messages.ErrUnavailable.Errorf(
	"this node's copy of the store differs from its leader's, so it answers only stale reads: ask another")

func (c *consensus) tickDigests() {
	c.judge()
	d, t := &c.digests, c.serving.Load()
	if t == nil || !t.leads {
		return
	}
	rested := c.now >= d.proposedAt+c.tuning.Digest
	if d.term == c.term && (!rested || d.entries == c.seen.Entries() && !c.someLackDigest()) {
		return
	}
	header, _ := proto.Marshal(&peerpb.Header{Check: true}) // it has no field that can fail
	if c.raft.Propose(protowire.AppendBytes(nil, header)) == nil {
		d.term, d.entries, d.proposedAt = c.term, c.seen.Entries(), c.now
	}
}

// someLackDigest reports whether a member that is up has missed the last check, or forgotten it in a restart.
func (c *consensus) someLackDigest() bool {
	for _, m := range c.others() {
		if c.hears(m.Id) && c.digestOf(m.Id).GetIndex() < c.digests.own.GetIndex() {
			return true
		}
	}
	return false
}

// applyCheck has the state hashed as it is now. One that is catching up skips checks.
func (c *consensus) applyCheck(index uint64) {
	c.digests.next = &hashState{index, c.State()}
	c.hashNext()
}

func (c *consensus) hashNext() {
	if d := &c.digests; d.next != nil && !d.hashing {
		c.checker.Send(*d.next)
		d.next, d.hashing = nil, true
	}
}

func (c *consensus) hashed(digest *peerpb.Digest) {
	c.digests.hashing = false
	if !c.record.Joining { // else it is of the state that it has given up
		c.digests.own = digest
	}
	c.hashNext()
}

func (c *consensus) digestOf(id uint64) *peerpb.Digest {
	if id == c.record.Id {
		return c.digests.own
	}
	return c.peer(id).standing.GetDigest()
}

// areComparable reports whether two digests would be the same if nothing was wrong.
func areComparable(a, b *peerpb.Digest) bool {
	return a != nil && b != nil && a.Index == b.Index && a.Version == b.Version
}

// hasMajority reports whether most voters have a digest.
func (c *consensus) hasMajority(digest *peerpb.Digest) bool {
	voters, agree := c.voters(), 0
	for _, id := range voters {
		if other := c.digestOf(id); areComparable(digest, other) && other.Sum == digest.Sum {
			agree++
		}
	}
	return 2*agree > len(voters)
}

// outvoted reports whether most voters agree on a digest that a member does not have.
func (c *consensus) outvoted(id uint64) bool {
	own := c.digestOf(id)
	for _, voter := range c.voters() {
		if other := c.digestOf(voter); areComparable(own, other) && other.Sum != own.Sum && c.hasMajority(other) {
			return true
		}
	}
	return false
}

// differs reports whether a member is outvoted, or is a follower that differs from its leader with no majority.
func (c *consensus) differs(id uint64) bool {
	if id == c.record.Id && c.digests.disputed {
		return true
	}
	own, leaders := c.digestOf(id), c.digestOf(c.leader)
	return c.outvoted(id) || areComparable(own, leaders) && own.Sum != leaders.Sum && !c.hasMajority(own)
}

func (c *consensus) judge() {
	d := &c.digests
	leaders, was := c.digestOf(c.leader), d.disputed
	switch {
	case c.outvoted(c.record.Id):
		c.env.Reach("node that differs stops")
		c.end(fmt.Sprintf("the node's copy of the store differed from the majority's at entry %d", d.own.Index))
	case c.hasMajority(d.own) || c.leads():
		d.disputed = false
	case c.leader != raft.None && areComparable(d.own, leaders):
		d.disputed = d.own.Sum != leaders.Sum
	}
	if d.disputed && !was {
		c.config.Logger.Error("leat: the node's copy of the store differs from its leader's, so it refuses reads",
			"entry", d.own.Index)
		c.publish()
	}
}
