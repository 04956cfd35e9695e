package cluster

import (
	"fmt"
	"time"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Status is what one node knows of its cluster.
type Status struct {
	Cluster, ID uint64
	Term        uint64
	Leader      uint64 // 0 if it knows of none
	Elections   uint64 // the leaders that it has known since it started
	LogBytes    int64
	Version     uint32 // the latest encoding of entries that every member is known to read
	Joining     bool   // it has no copy of the store yet
	Serving     bool   // it has a tenure
	// JoinTrouble is why a joining node has heard from no leader.
	JoinTrouble string
	// Halted is why it has stopped, until it is started again. Nothing else here then changes.
	Halted  error
	Members []MemberStatus // oldest first
}

// MemberStatus is how a member stood when it was last heard.
type MemberStatus struct {
	ID      uint64
	Address string
	Learner bool
	Heard   bool          // it has been heard since this node started
	Silent  time.Duration // since then, or since the start
	Applied uint64        // the index of an entry of Raft's log
	Moment  timeline.Moment
	Version uint32
	Erasing bool // its files may have rows that are erased in this node's state
	Differs bool // its last digest is outvoted or, with no majority, is not its leader's

	LagEntries uint64
	Lag        time.Duration
}

// Name returns how people see the id of a node or a cluster.
func Name(id uint64) string { return fmt.Sprintf("%016x", id) }

// NotServing returns why a node that has no tenure refuses a client.
func (s *Status) NotServing() error {
	switch {
	case s.Halted != nil: // with any other code a client would not try the next node
		return messages.ErrUnavailable.Errorf("%s", messages.ErrUnavailable.Wrap(s.Halted).Message)
	case s.JoinTrouble != "":
		return messages.ErrUnavailable.Errorf("this node is asking to join its cluster: %s", s.JoinTrouble)
	case s.Joining:
		return messages.ErrUnavailable.Errorf("this node is joining its cluster, and has no copy of the store yet")
	}
	return errElection
}

// publish shows the other goroutines how things stand.
func (c *consensus) publish() {
	r := c.record
	s := &Status{
		Cluster: r.Cluster, ID: r.Id, Term: c.term, Leader: c.leader, Elections: c.elections, LogBytes: c.logBytes,
		Joining: r.Joining, Serving: c.serving.Load() != nil, Halted: c.halted, Version: c.lowestVersion(),
		JoinTrouble: c.joinTrouble(),
	}
	for _, m := range r.Roster.GetMembers() {
		p, standing := c.peer(m.Id), c.standing()
		member := MemberStatus{ID: m.Id, Address: m.Address, Learner: m.Learner, Heard: true}
		if m.Id != r.Id {
			standing = p.standing
			member.Heard, member.Silent = standing != nil, time.Duration(c.now-p.heard)*c.tuning.Tick
		}
		member.Applied, member.Moment = standing.GetApplied(), timeline.Moment(standing.GetMoment())
		member.Version = standing.GetVersion()
		member.Erasing, member.Differs = !c.hasWiped(m.Id, c.State().Erased()), c.differs(m.Id)
		c.measureLag(&member)
		s.Members = append(s.Members, member)
	}
	if last := c.status.Swap(s); s.Halted != nil && (last == nil || last.Halted == nil) {
		close(c.stopped)
	}
}

// furthest returns the standing that has applied most, of those that the node knows.
func (c *consensus) furthest() *peerpb.Standing {
	furthest := c.standing()
	for _, m := range c.record.Roster.GetMembers() {
		if s := c.peer(m.Id).standing; s.GetApplied() > furthest.Applied {
			furthest = s
		}
	}
	return furthest
}

// measureLag compares a member that is heard with how the others stood when it last spoke, or its news would always be
// behind. Moments alone would make it seem hours behind if it lacked only the first commit after hours of quiet.
func (c *consensus) measureLag(m *MemberStatus) {
	p, furthest := c.peer(m.ID), c.furthest()
	if p.furthest != nil && c.hears(m.ID) {
		furthest = p.furthest
	}
	if m.Applied >= furthest.Applied {
		p.levelAt = c.now
		return
	}
	m.LagEntries = furthest.Applied - m.Applied
	m.Lag = time.Duration(c.now-p.levelAt) * c.tuning.Tick
	if m.Moment != 0 {
		m.Lag = min(m.Lag, max(timeline.Moment(furthest.Moment).Time().Sub(m.Moment.Time()), 0))
	}
}
