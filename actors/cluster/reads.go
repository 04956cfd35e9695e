package cluster

import (
	"bytes"
	"encoding/binary"

	"go.etcd.io/raft/v3"

	"github.com/leatdb/leat/messages"
)

// reads makes reads Fresh, with no clock. The leader gives its commit index once a majority has confirmed that it still
// leads, and a read waits until that entry is applied here. All who come during one such round share the next.
type reads struct {
	nextRound []func(error)
	rounds    []*round // only the last may lack its index
	serial    uint64
}

type round struct {
	context []byte // which no other round of any node has had
	began   int
	index   uint64 // 0 until the leader has given it
	waiting []func(error)
}

var errBehind = messages.ErrUnavailable.Errorf("this node is too far behind its cluster to answer: ask another")

// confirm is the Confirm of the tenure's server.
func (t *tenure) confirm(done func(error)) {
	t.node.tell(func(c *consensus) {
		switch {
		case t.over:
			done(errElection)
		case c.digests.disputed:
			done(errDisputed)
		case c.leader == raft.None:
			done(errNoLeader)
		default:
			c.nextRound = append(c.nextRound, done)
		}
	})
}

func (c *consensus) openRound() *round {
	if n := len(c.rounds); n > 0 && c.rounds[n-1].index == 0 {
		return c.rounds[n-1]
	}
	return nil
}

func (c *consensus) noteReads(states []raft.ReadState) {
	for _, state := range states {
		if r := c.openRound(); r != nil && bytes.Equal(r.context, state.RequestCtx) {
			r.index = state.Index
		}
	}
}

// answerReads answers those that need wait no longer, and begins the next round.
func (c *consensus) answerReads() {
	for len(c.rounds) > 0 && c.rounds[0].index != 0 && c.rounds[0].index <= c.record.Applied && !c.awaitsQuiet() {
		c.endRound(nil)
	}
	if len(c.nextRound) == 0 || c.openRound() != nil || c.commitMayLag() {
		return
	}
	c.serial++
	context := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, c.boot), c.serial)
	c.rounds = append(c.rounds, &round{context: context, began: c.now, waiting: c.nextRound})
	c.nextRound = nil
	c.raft.ReadIndex(context)
}

// commitMayLag reports whether Raft would give a read too early an index. An only voter answers as soon as it leads,
// with the commit index that it had stored before a crash.
func (c *consensus) commitMayLag() bool {
	return c.leads() && c.appliedTerm != c.term && len(c.voters()) == 1
}

func (c *consensus) endRound(err error) {
	waiting := c.rounds[0].waiting
	c.rounds[0], c.rounds = nil, c.rounds[1:]
	for _, done := range waiting {
		done(err)
	}
}

func (c *consensus) tickReads() {
	const elections = 5
	if len(c.rounds) > 0 && c.now-c.rounds[0].began > elections*c.tuning.Election {
		c.failReads(errBehind)
	}
	if r := c.openRound(); r != nil && !c.leads() && c.now > r.began+1 { // a message may have been lost
		c.raft.ReadIndex(r.context)
	}
}

func (c *consensus) failReads(cause error) {
	c.rounds, c.nextRound = append(c.rounds, &round{waiting: c.nextRound}), nil
	for len(c.rounds) > 0 {
		c.endRound(cause)
	}
}
