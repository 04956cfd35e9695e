package main

import (
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/cluster"
)

// roster tells Proto.Actor's members of each other. It serves only because they are all in one process. On several
// machines, use one of Proto.Actor's providers, such as that for Kubernetes or Consul.
type roster struct {
	mu      sync.Mutex
	members []*cluster.Cluster
}

func (r *roster) StartMember(member *cluster.Cluster) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members = append(r.members, member)
	announce(r.members...)
	return nil
}

func (r *roster) StartClient(*cluster.Cluster) error { return nil }
func (r *roster) Shutdown(bool) error                { return nil }

// remove does what a provider does when a member fails its health check.
func (r *roster) remove(member *cluster.Cluster) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members = slices.DeleteFunc(r.members, func(m *cluster.Cluster) bool { return m == member })
	announce(r.members...)
}

// announce tells some members that they are the whole cluster.
func announce(members ...*cluster.Cluster) {
	var all cluster.Members
	for _, m := range members {
		host, port, _ := m.ActorSystem.GetHostPort() // A started member has both.
		member := &cluster.Member{Id: m.ActorSystem.ID, Host: host, Port: int32(port), Kinds: m.GetClusterKinds()}
		all = append(all, member)
	}
	for _, m := range members {
		m.MemberList.UpdateClusterTopology(all)
	}
}
