package messages

import (
	"encoding/json"
	"strings"
	"time"
)

// RemoveNode takes a node out of a cluster, for good, and is answered by [Done]. It is safe to repeat. It is refused if
// no majority of the remaining voters would be up.
type RemoveNode struct {
	ID   uint64
	Node string // a [Node.ID], and not an address, which a later member may have too
}

// StepDown has a cluster's leader hand over to another node, and is answered by [Done] once some other node leads. It
// names the leader, so it is safe to repeat: it does nothing if that node does not lead.
type StepDown struct {
	ID   uint64
	Node string // a [Node.ID]
}

// ClusterStatus is what one node knows of its cluster.
type ClusterStatus struct {
	Node      string `json:"node"`             // the id of the node that answers
	Leader    string `json:"leader,omitempty"` // an id; empty if the node knows of none
	Term      uint64 `json:"term"`             // rises with each election
	Elections uint64 `json:"elections"`        // how many leaders the node has known since it started
	Version   uint32 `json:"version"`          // the latest version of the log that every node is known to apply
	Nodes     []Node `json:"nodes"`            // oldest first
}

// Role is a node's part in its cluster.
type Role string

// The roles.
const (
	RoleLeader   Role = "leader"
	RoleFollower Role = "follower"
	RoleLearner  Role = "learner" // it is catching up, and has no vote yet
)

// Node is how a member of a cluster stood when it was last heard.
type Node struct {
	ID        string `json:"id"`
	Address   string `json:"address"` // at which its peers reach it
	Role      Role   `json:"role"`
	Reachable bool   `json:"reachable"`
	// LagEntries is how many entries of the log it has yet to apply. Lag is how much older its last commit is than the
	// cluster's.
	LagEntries uint64        `json:"lag_entries"`
	Lag        time.Duration `json:"lag_ns"`
	Version    uint32        `json:"version"`           // of the log that its program can apply; 0 if that is not known
	Erasing    bool          `json:"erasing,omitempty"` // its files may still have rows that the cluster has erased
	Differs    bool          `json:"differs,omitempty"` // its state is not that of the majority
}

// Find returns the node that has an id or an address, or nil.
func (s *ClusterStatus) Find(node string) *Node {
	for i, n := range s.Nodes {
		if n.ID == node || n.Address == node {
			return &s.Nodes[i]
		}
	}
	return nil
}

// Addresses is those of some nodes, with commas between them, and in JSON a list. It is no slice, so that receipts can
// be compared.
type Addresses string

// List returns each address.
func (a Addresses) List() []string {
	return strings.FieldsFunc(string(a), func(r rune) bool { return r == ',' })
}

// MarshalJSON gives a list.
func (a Addresses) MarshalJSON() ([]byte, error) { return json.Marshal(a.List()) }

// UnmarshalJSON takes a list.
func (a *Addresses) UnmarshalJSON(data []byte) error {
	var list []string
	err := json.Unmarshal(data, &list)
	*a = Addresses(strings.Join(list, ","))
	return err
}

// RequestID returns ID.
func (r *RemoveNode) RequestID() uint64 { return r.ID }
func (*RemoveNode) request()            {}

// RequestID returns ID.
func (r *StepDown) RequestID() uint64 { return r.ID }
func (*StepDown) request()            {}
