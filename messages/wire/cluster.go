package wire

import (
	"time"

	"github.com/leatdb/leat/messages"
)

func encodeClusterStatus(s *messages.ClusterStatus) *ClusterStatus {
	if s == nil {
		return nil
	}
	x := &ClusterStatus{Node: s.Node, Leader: s.Leader, Term: s.Term, Elections: s.Elections, Version: s.Version}
	for _, n := range s.Nodes {
		x.Nodes = append(x.Nodes, &Node{
			Id: n.ID, Address: text(n.Address), Role: string(n.Role), Reachable: n.Reachable,
			LagEntries: n.LagEntries, Lag: int64(n.Lag), Version: n.Version, Erasing: n.Erasing, Differs: n.Differs,
		})
	}
	return x
}

func decodeClusterStatus(x *ClusterStatus) *messages.ClusterStatus {
	if x == nil {
		return nil
	}
	s := &messages.ClusterStatus{
		Node: x.Node, Leader: x.Leader, Term: x.Term, Elections: x.Elections, Version: x.Version,
		Nodes: []messages.Node{},
	}
	for _, n := range x.Nodes {
		s.Nodes = append(s.Nodes, messages.Node{
			ID: n.GetId(), Address: n.GetAddress(), Role: messages.Role(n.GetRole()), Reachable: n.GetReachable(),
			LagEntries: n.GetLagEntries(), Lag: time.Duration(n.GetLag()), Version: n.GetVersion(),
			Erasing: n.GetErasing(), Differs: n.GetDiffers(),
		})
	}
	return s
}
