package cluster

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/leatdb/leat/actors/cluster/peerpb"
)

// commitNews is appends with no entries, which only tell a follower of a commit. The next entry would tell it too, so
// each waits a moment for one. That halves the messages of a busy leader.
type commitNews struct {
	news      []*raftpb.Message // at most one for each follower
	newsTimed bool
}

const newsWait = time.Millisecond

// post sends one of Raft's messages, soon.
func (c *consensus) post(m *raftpb.Message) {
	isAppend := m.GetType() == raftpb.MsgApp
	c.news = slices.DeleteFunc(c.news, func(waiting *raftpb.Message) bool {
		if waiting.GetTo() == m.GetTo() && !isAppend { // a read may be waiting for it
			c.sendRaft(waiting)
		}
		return waiting.GetTo() == m.GetTo()
	})
	if !isAppend || len(m.GetEntries()) > 0 {
		c.sendRaft(m)
		return
	}
	c.news = append(c.news, m)
	if !c.newsTimed {
		c.newsTimed = true
		c.config.Clock.AfterFunc(newsWait, func() { c.tell((*consensus).sendNews) })
	}
}

func (c *consensus) sendNews() {
	for _, m := range c.news {
		if c.leads() {
			c.sendRaft(m)
		}
	}
	c.news, c.newsTimed = nil, false
}

func (c *consensus) sendRaft(m *raftpb.Message) {
	c.sendTo(m.GetTo(), &peerpb.Envelope{Body: &peerpb.Envelope_Raft{Raft: m}})
}
