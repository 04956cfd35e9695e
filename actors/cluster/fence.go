package cluster

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// This file keeps clusters and their former members apart, and makes a survivor a new cluster.

// admit deals with an envelope that is not from one member to another, and reports whether it is.
func (c *consensus) admit(e *peerpb.Envelope) bool {
	r, notice := c.record, e.GetNotice()
	ours := e.Cluster == r.Cluster && e.Cluster != 0
	switch {
	case notice != nil:
		switch {
		case notice.Fenced == r.Cluster && r.Cluster != 0:
			c.end("the node's cluster was given up for lost, and " + e.Address + " began another from its own copy")
		case notice.Removed && ours && e.To == r.Id:
			c.leave()
		case notice.Version > 0 && r.Joining && e.To == r.Id:
			c.haltAsTooOld(notice.Version)
		}
	case slices.Contains(r.Roster.GetFormerClusters(), e.Cluster):
		c.notify(e.Address, e.From, &peerpb.Notice{Fenced: e.Cluster})
	case ours && slices.Contains(r.Roster.GetRemoved(), e.From):
		if c.rosterIsSafe() {
			c.notify(e.Address, e.From, &peerpb.Notice{Removed: true})
		}
	case e.GetJoin() != nil:
		if c.raft != nil && (ours || e.Cluster == 0) {
			c.receiveJoin(e)
		}
	case c.raft == nil:
		c.meetCluster(e.Address)
	case r.Cluster == 0 && e.To == r.Id:
		r.Cluster, c.urgent = e.Cluster, true
		c.showSelf()
		return true
	case r.Cluster == 0 && !slices.Contains(c.joinAt, e.Address) && len(c.joinAt) < 2*MaxMembers:
		// The sender has this address as a member's, and may be all that is up.
		c.joinAt = append(slices.Clip(c.joinAt), e.Address)
	case !ours && !r.Joining && len(r.Roster.Members) == 1 && len(r.Roster.FormerClusters) == 0:
		c.halt(errOtherCluster(e.Address))
	default:
		return ours && e.To == r.Id
	}
	return false
}

func (c *consensus) notify(address string, id uint64, notice *peerpb.Notice) {
	c.send(address, &peerpb.Envelope{To: id, Body: &peerpb.Envelope_Notice{Notice: notice}})
}

// fenceFormerMembers tells the nodes of a lost cluster to stop, in case enough of them come back to elect a leader.
func (c *consensus) fenceFormerMembers() {
	if roster := c.record.Roster; c.leads() {
		for _, address := range roster.FormerAddresses {
			for _, former := range roster.FormerClusters {
				c.notify(address, 0, &peerpb.Notice{Fenced: former})
			}
		}
	}
}

// Recovered says what [Recover] has done.
type Recovered struct {
	Address string
	Fenced  []string // the addresses of the other members
	State   *journal.State
}

// Recover makes a node that is not running the only member of a new cluster. It applies all of its log, since any entry
// there may have been acknowledged. The caller closes the disk.
func Recover(d disk.Disk, random func() uint64) (Recovered, error) {
	replica, stored, err := journal.OpenReplica(d, random())
	if err != nil {
		return Recovered{}, err
	}
	r, err := decodeRecord(stored.Node)
	if err != nil {
		return Recovered{}, err
	}
	if stored.Node == nil || r.Joining {
		return Recovered{}, messages.ErrInvalid.Errorf("the directory has no copy of a cluster's store")
	}
	rest, err := ReadLog(stored)
	for i := 0; err == nil && i < len(rest.Entries); i++ {
		_, err = replica.Apply(rest.Entries[i], nil)
	}
	if err != nil {
		return Recovered{}, err
	}
	done := Recovered{Address: r.Address, State: replica.State()}
	for _, m := range r.Roster.Members {
		if m.Address != r.Address {
			done.Fenced = append(done.Fenced, m.Address)
		}
	}
	last, id := r.Compacted+uint64(len(stored.Entries)), newID(random)
	record, _ := proto.Marshal(&peerpb.Record{ // it has no field that can fail
		Cluster: random() | 1, Id: id, Address: r.Address,
		Term: r.Term, Commit: last, Applied: last, Compacted: last, CompactedTerm: r.Term,
		Roster: &peerpb.Roster{
			Members:        []*peerpb.Member{{Id: id, Address: r.Address}},
			FormerClusters: append(r.Roster.FormerClusters, r.Cluster), FormerAddresses: done.Fenced,
		},
	})
	w := replica.Begin()
	w.DropEntries(r.Compacted+1, last)
	return done, replica.Store(w, record)
}
