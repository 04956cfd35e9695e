package cluster

import (
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// Nodes are upgraded one at a time, so a leader may write only what every member reads: no entry or snapshot may use an
// encoding that is later than lowestVersion.

// firstVersion is what every node reads.
const firstVersion = 1

// lowestVersion returns the latest encoding that all members are known to read.
func (c *consensus) lowestVersion() uint32 {
	lowest := uint32(op.Version)
	for _, m := range c.others() {
		lowest = min(lowest, max(c.peer(m.Id).standing.GetVersion(), firstVersion))
	}
	return lowest
}

// refusesAsTooOld reports whether a node could not read what the cluster may have written, and then tells it so.
func (c *consensus) refusesAsTooOld(joiner *peerpb.Member) bool {
	lowest := c.lowestVersion()
	if joiner.Version < lowest {
		c.notify(joiner.Address, joiner.Id, &peerpb.Notice{Version: lowest})
	}
	return joiner.Version < lowest
}

func (c *consensus) haltAsTooOld(needed uint32) {
	c.fail(messages.ErrUnsupported.Errorf(
		"its cluster has version %d of the log, and this version of Leat reads up to %d", needed, op.Version))
}

func errTooOld(cause error) error {
	return messages.ErrUnsupported.Errorf("the node has stopped, and has lost nothing (%v): "+
		"start it again with a later version of Leat", cause)
}
