package cluster

import (
	"cmp"
	"errors"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/messages"
)

// consensus is the actor that owns Raft's state. Each of its parts has a file.
type consensus struct {
	*Node
	tuning Tuning
	record *peerpb.Record // as it is to be stored next; its roster is replaced, and never changed
	raft   *raft.RawNode  // nil until it has founded a cluster or is joining one
	boot   uint64         // random
	now    int            // in ticks since the start

	term, leader uint64
	commit       uint64
	appliedTerm  uint64
	elections    uint64
	outbox       []*raftpb.Message

	halted  error // why it takes no more part
	closing bool

	peers map[uint64]*peer
	commitNews
	log
	election
	membership
	reads
	cuts
	tenures
	supply
	snapshots
	housekeeping
	archiving
}

func (c *consensus) Receive(message any) {
	switch m := message.(type) {
	case *peerpb.Envelope:
		if c.halted == nil {
			c.receive(m)
		}
	case func(*consensus):
		m(c)
	}
	c.advance()
}

func (c *consensus) running() bool { return c.raft != nil && c.halted == nil }

func (c *consensus) leads() bool { return c.running() && c.leader == c.record.Id }

func (c *consensus) tick() {
	if c.halted != nil {
		c.retryWrite()
		return
	}
	c.now++
	c.tickLater()
	if c.raft == nil {
		c.foundIfAlone()
		return
	}
	if c.leads() {
		c.raft.Tick()
		c.manageMembers()
	} else {
		c.watchLeader()
	}
	c.tickArchive()
	if c.now%c.tuning.Gossip == 0 {
		c.gossip()
		c.askToJoin()
		c.publish()
	}
	c.tickReads()
	c.tickCuts()
	c.tickDials()
	c.tickSupply()
	c.tickSnapshots()
	c.tickLog()
	c.tickHousekeeping()
}

func (c *consensus) tickLater() {
	c.config.Clock.AfterFunc(c.tuning.Tick, func() { c.tell((*consensus).tick) })
}

func (c *consensus) receive(e *peerpb.Envelope) {
	if !c.admit(e) {
		return
	}
	c.peer(e.From).address = e.Address
	c.peer(e.From).heard = c.now
	switch body := e.Body.(type) {
	case *peerpb.Envelope_Raft:
		c.receiveRaft(body.Raft)
	case *peerpb.Envelope_Standing:
		c.receiveStanding(e.From, body.Standing)
	case *peerpb.Envelope_Want:
		c.receiveWant(e.From, body.Want)
	case *peerpb.Envelope_Have:
		c.receiveHave(e.From, body.Have)
	case *peerpb.Envelope_WantCut:
		c.receiveWantCut(e.From, body.WantCut)
	case *peerpb.Envelope_Cut:
		c.receiveCut(body.Cut)
	}
}

func (c *consensus) receiveRaft(m *raftpb.Message) {
	if isFromLeader(m) && !c.mayFollow() {
		return
	}
	current := m.GetTerm() >= c.term
	switch m.GetType() {
	case raftpb.MsgTimeoutNow: // the leader goes by acknowledgements, which the disk may have lost
		if !c.mayBack(c.lastEntry()) {
			return
		}
	case raftpb.MsgVote, raftpb.MsgPreVote:
		if !c.mayVoteFor(m) {
			return
		}
	case raftpb.MsgHeartbeat:
		if current && !c.checkHeartbeat(m) {
			return
		}
	case raftpb.MsgApp:
		if len(c.appends) >= maxAppends || current && c.holdForFiles(m) {
			return
		}
	case raftpb.MsgReadIndex:
		if c.commitMayLag() { // it is repeated
			return
		}
	case raftpb.MsgSnap:
		if current && c.holdSnapshot(m) {
			return
		}
	}
	c.step(m)
}

func isFromLeader(m *raftpb.Message) bool {
	return m.GetType() == raftpb.MsgHeartbeat || m.GetType() == raftpb.MsgApp || m.GetType() == raftpb.MsgSnap
}

// step gives Raft a message.
func (c *consensus) step(m *raftpb.Message) {
	if isFromLeader(m) && m.GetTerm() >= c.term {
		c.heardLeader()
	}
	_ = c.raft.Step(m) // it only refuses a message that it has no use for, such as one from a former member
}

// advance does all that Raft has made due. It follows each message.
func (c *consensus) advance() {
	for {
		for c.running() && c.raft.HasReady() {
			c.handle(c.raft.Ready())
		}
		c.allowEvictions()
		c.reconcile()
		c.store()
		if !c.running() {
			c.finishClosing()
			return
		}
		c.answerReads()
		if !c.raft.HasReady() {
			c.sendOutbox()
			return
		}
	}
}

func (c *consensus) handle(ready raft.Ready) {
	term, leader := c.term, c.leader
	if !raft.IsEmptyHardState(ready.HardState) {
		c.term, c.commit = ready.GetTerm(), ready.GetCommit()
	}
	if ready.SoftState != nil {
		c.leader = ready.Lead
	}
	if c.term != term || c.leader != leader {
		c.leaderChanged()
	}
	c.noteReads(ready.ReadStates)
	for _, m := range ready.Messages {
		switch {
		case c.halted != nil:
		case m.GetTo() == raft.LocalAppendThread:
			c.append(m)
		case m.GetTo() == raft.LocalApplyThread:
			c.apply(m)
		default:
			c.outbox = append(c.outbox, m)
		}
	}
}

// leaderChanged gives up all that rested on the last leader, or term.
func (c *consensus) leaderChanged() {
	if c.leader != raft.None {
		c.elections++
		c.config.Logger.Info("leat: the cluster has a leader", "leader", c.addressOf(c.leader), "term", c.term)
	}
	c.outbox = nil
	c.heardLeader()
	c.dropRole()
	c.publish()
}

func (c *consensus) dropRole() {
	c.dropLeader()
	c.failReads(errElection)
	c.dropSupply()
	c.dropSnapshot()
	c.dropChanges()
}

// respond delivers the messages that waited for the disk.
func (c *consensus) respond(responses []*raftpb.Message) {
	for _, m := range responses {
		switch {
		case !c.running() || m.GetFrom() != c.record.Id && !raft.IsLocalMsgTarget(m.GetFrom()):
		case m.GetTo() == c.record.Id:
			_ = c.raft.Step(m) // as in step
		default:
			c.outbox = append(c.outbox, m)
		}
	}
}

// sendOutbox sends what may go. No follower learns of a commit before its leader has published it, or a read there
// could show what a later read at the leader lacks.
func (c *consensus) sendOutbox() {
	early := c.leads() && c.commit > c.record.Applied
	held := c.outbox[:0]
	for _, m := range c.outbox {
		if early && m.GetType() != raftpb.MsgHeartbeat {
			held = append(held, m)
			continue
		}
		if early {
			m = proto.CloneOf(m)
			m.Commit = new(uint64)
		}
		if !c.diskIsStuck() { // so that the others elect a leader that can store
			c.post(m)
		}
	}
	clear(c.outbox[len(held):])
	c.outbox = held
}

func (c *consensus) sendTo(id uint64, e *peerpb.Envelope) {
	if address := c.addressOf(id); address != "" {
		e.To = id
		c.send(address, e)
	}
}

// fail halts the node after a failure that starting it again may mend.
func (c *consensus) fail(cause error) {
	if errors.Is(cause, messages.ErrUnsupported) {
		c.halt(errTooOld(cause))
		return
	}
	c.halt(messages.ErrUnavailable.Errorf(
		"the node has stopped after a failure (%v): remove the cause, then start it again", cause))
}

// end halts the node for good.
func (c *consensus) end(reason string) {
	c.record.Ended, c.urgent = reason, true
	c.halt(errEnded(reason))
}

func errEnded(reason string) error {
	return messages.ErrUnavailable.Errorf("%s: to bring it back as a new member, start it on an empty directory "+
		"with --join", reason)
}

func (c *consensus) halt(cause error) {
	if c.halted == nil && !c.closing {
		c.config.Logger.Error("leat: the node has stopped serving", "cause", cause)
	}
	c.halted = cmp.Or(c.halted, cause)
	c.endTenure(c.halted)
	c.dropRole()
	c.withdrawOffers()
	c.publish()
}

func (c *consensus) close() {
	c.closing = true
	c.halt(errStopping)
}
