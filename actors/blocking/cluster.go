package blocking

import (
	"context"
	"regexp"
	"strings"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
)

var nodeID = regexp.MustCompile(`^[0-9a-f]{16}$`)

// RemoveNode removes a cluster's node that is given by its id or its address.
func RemoveNode(ctx context.Context, to call.Sender, node string) error {
	cluster, err := ledCluster(ctx, to)
	if err != nil {
		return err
	}
	if found := cluster.Find(node); found != nil {
		node = found.ID
	} else if cluster.Nodes != nil && !nodeID.MatchString(node) { // an id may be that of one already removed
		var addresses []string
		for _, n := range cluster.Nodes {
			addresses = append(addresses, n.Address)
		}
		return messages.ErrNotFound.Errorf("the cluster has no node %.200q: its nodes' peer addresses are %s",
			node, strings.Join(addresses, ", "))
	}
	_, err = Ask[messages.Done](ctx, to, &messages.RemoveNode{Node: node})
	return err
}

// StepDown has a cluster's leader hand over, and returns the next.
func StepDown(ctx context.Context, to call.Sender) (messages.Node, error) {
	cluster, err := ledCluster(ctx, to)
	if err != nil {
		return messages.Node{}, err
	}
	if _, err := Ask[messages.Done](ctx, to, &messages.StepDown{Node: cluster.Leader}); err != nil {
		return messages.Node{}, err
	}
	if cluster, err = ledCluster(ctx, to); err != nil {
		return messages.Node{}, err
	}
	if leader := cluster.Find(cluster.Leader); leader != nil {
		return *leader, nil
	}
	return messages.Node{ID: cluster.Leader, Role: messages.RoleLeader}, nil
}

// ledCluster returns a cluster's status once it has a leader. That is empty if the store is no node, or shows no
// cluster to the caller: the store then refuses the caller's next request, with the reason.
func ledCluster(ctx context.Context, to call.Sender) (*messages.ClusterStatus, error) {
	for {
		// Unlike a status, a read waits for a leader, and for the node to learn of each change of members.
		if _, err := Ask[messages.Listed](ctx, to, new(messages.List)); err != nil {
			return nil, err
		}
		status, err := Ask[messages.Status](ctx, to, new(messages.ReadStatus))
		switch {
		case err != nil:
			return nil, err
		case status.Cluster == nil:
			return new(messages.ClusterStatus), nil
		case status.Cluster.Leader != "":
			return status.Cluster, nil
		}
	}
}
