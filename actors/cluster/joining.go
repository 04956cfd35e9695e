package cluster

import (
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/raft/v3"
)

// Troubled is a [Network] that can tell why it does not reach a peer.
type Troubled interface {
	// Trouble returns nil if the last attempt to connect succeeded.
	Trouble(address string) error
}

// joinAddresses returns where a joining node asks.
func (c *consensus) joinAddresses() []string {
	addresses := slices.Clone(c.joinAt)
	for _, m := range c.others() {
		addresses = append(addresses, m.Address)
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// joinTrouble says why a joining node has no answer, as far as it can tell. It is empty for any other node.
func (c *consensus) joinTrouble() string {
	if !c.record.Joining || c.leader != raft.None {
		return ""
	}
	var causes []string
	for _, address := range c.joinAddresses() {
		if network, ok := c.config.Network.(Troubled); ok {
			if err := network.Trouble(address); err != nil {
				causes = append(causes, fmt.Sprintf("cannot connect to %s: %v", address, err))
			}
		}
	}
	if len(causes) < len(c.joinAddresses()) {
		causes = append(causes, fmt.Sprintf("no leader answers: the cluster may lack a majority, have %d nodes "+
			"already, or be unable to connect to %s", MaxMembers, c.record.Address))
	}
	return strings.Join(causes, "; ")
}

// warnIfNotJoined logs once a joiner has waited for longer than it should take, and then about once a minute.
func (c *consensus) warnIfNotJoined() {
	const firstAfter, thenEvery = 3, 60 // election time-outs
	if c.record.Joining && c.leaderless%(thenEvery*c.tuning.Election) == firstAfter*c.tuning.Election {
		c.config.Logger.Warn("leat: the node cannot join its cluster yet, and keeps asking", "cause", c.joinTrouble())
	}
}

// IsCopying reports whether the node is joining, and a leader has taken it on. It then serves once it has the store.
func (n *Node) IsCopying() bool {
	s := n.Status()
	return s.Joining && s.Leader != raft.None && s.Halted == nil
}
