package cluster

import (
	"fmt"
	"strconv"
	"time"

	"github.com/leatdb/leat/messages"
)

// This file makes a node an [actors.Cluster], which speaks as users do.

// Report implements [actors.Cluster].
func (n *Node) Report(status *messages.Status) {
	s := n.Status()
	status.Ready = status.Ready && s.Serving && s.Leader != 0
	status.Cluster = n.describe(s)
	status.Problems = append(problemsOf(s, status.Cluster), status.Problems...)
	status.Metrics = append(status.Metrics, metricsOf(s, status.Cluster)...)
}

func (n *Node) describe(s *Status) *messages.ClusterStatus {
	described := &messages.ClusterStatus{Node: Name(s.ID), Term: s.Term, Elections: s.Elections, Version: s.Version}
	if s.Leader != 0 && s.Halted == nil {
		described.Leader = Name(s.Leader)
	}
	patience := time.Duration(n.config.Tuning.Election) * n.config.Tuning.Tick
	for _, m := range s.Members {
		node := messages.Node{
			ID: Name(m.ID), Address: m.Address, Role: messages.RoleFollower, Reachable: m.Heard && m.Silent <= patience,
			LagEntries: m.LagEntries, Lag: m.Lag, Version: m.Version, Erasing: m.Erasing, Differs: m.Differs,
		}
		switch {
		case m.Learner:
			node.Role = messages.RoleLearner
		case node.ID == described.Leader:
			node.Role = messages.RoleLeader
		}
		described.Nodes = append(described.Nodes, node)
	}
	if described.Find(described.Node) == nil { // it has yet to hear that it is a member
		described.Nodes = append(described.Nodes, messages.Node{
			ID: described.Node, Address: n.config.Address, Role: messages.RoleLearner, Reachable: true,
		})
	}
	return described
}

func problemsOf(s *Status, cluster *messages.ClusterStatus) []messages.Problem {
	one := func(kind messages.ProblemKind, cause, cure string) []messages.Problem {
		return []messages.Problem{{Kind: kind, Cause: cause, Cure: cure}}
	}
	problems := []messages.Problem{}
	switch {
	case s.Halted != nil:
		return one(messages.ProblemNodeHalted, messages.ErrUnavailable.Wrap(s.Halted).Message,
			"stop its program, and do as the cause says")
	case s.Joining && s.Leader == 0:
		return one(messages.ProblemNodeJoining, "the node is asking to join: "+s.JoinTrouble,
			"if this lasts, check that the nodes reach each other's peer addresses, and have the same authority")
	case s.Joining:
		return one(messages.ProblemNodeJoining, "the node is copying the store from its peers", "wait")
	case s.Leader == 0:
		problems = one(messages.ProblemNoMajority, "the node knows of no leader, and answers only stale reads",
			"bring back a majority of the nodes; if they are lost for good, see leat cluster recover")
	}
	for _, node := range cluster.Nodes {
		if node.Differs {
			problems = append(problems, one(messages.ProblemNodeDiffers,
				fmt.Sprintf("the copy of the store at %s differs from another node's", node.Address),
				"bring back the nodes that are down, so that a majority shows which is wrong; "+
					"then join that one again with an empty directory")...)
		}
		if !node.Reachable {
			problems = append(problems, one(messages.ProblemNodeUnreachable,
				fmt.Sprintf("nothing comes from the node at %s", node.Address),
				"start it, or mend the network; if it is gone for good, run leat cluster remove "+node.Address)...)
		}
	}
	return problems
}

func metricsOf(s *Status, cluster *messages.ClusterStatus) []messages.Metric {
	oneIf := map[bool]float64{true: 1}
	metrics := []messages.Metric{
		{Name: "leat_cluster_term", Value: float64(s.Term)},
		{Name: "leat_cluster_elections_total", Value: float64(s.Elections)},
		{Name: "leat_cluster_log_bytes", Value: float64(s.LogBytes)},
	}
	add := func(name string, value float64, label, of string) {
		metrics = append(metrics, messages.Metric{Name: name, Value: value, Labels: map[string]string{label: of}})
	}
	for _, role := range []messages.Role{messages.RoleLeader, messages.RoleFollower, messages.RoleLearner} {
		add("leat_cluster_role", oneIf[cluster.Find(cluster.Node).Role == role], "role", string(role))
	}
	for _, node := range cluster.Nodes {
		if cluster.Find(node.Address).ID == node.ID { // a joiner may still list the member that it replaces
			add("leat_cluster_node_reachable", oneIf[node.Reachable], "node", node.Address)
			add("leat_cluster_node_lag_entries", float64(node.LagEntries), "node", node.Address)
			add("leat_cluster_node_lag_seconds", node.Lag.Seconds(), "node", node.Address)
		}
	}
	return metrics
}

// RemoveNamed is [Node.Remove] for an id as [Name] spells it.
func (n *Node) RemoveNamed(node string, done func(error)) { withID(node, done, n.Remove) }

// StepDownNamed is [Node.StepDown] for an id as [Name] spells it.
func (n *Node) StepDownNamed(node string, done func(error)) { withID(node, done, n.StepDown) }

func withID(name string, done func(error), do func(id uint64, done func(error))) {
	id, err := strconv.ParseUint(name, 16, 64)
	if err != nil || Name(id) != name {
		done(messages.ErrInvalid.Errorf("%.100q is not the id of a node: take one from the cluster's status", name))
		return
	}
	do(id, done)
}
