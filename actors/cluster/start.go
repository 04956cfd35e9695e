package cluster

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"go.etcd.io/raft/v3"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// This file starts a node: as the member that it was, as one that joins, or as the first of a new cluster.

func newConsensus(n *Node, stored journal.NodeRecords) (*consensus, error) {
	c := &consensus{Node: n, tuning: n.config.Tuning, peers: map[uint64]*peer{}}
	c.boot = newID(c.config.Random)
	c.needs, c.logFiles = map[string]*need{}, map[uint64][]string{}
	c.joinAt = n.config.Join
	c.record = &peerpb.Record{Id: newID(c.config.Random), Address: n.config.Address, Joining: true}
	if stored.Node == nil && len(c.joinAt) > 0 && !c.State().IsBlank() {
		return nil, messages.ErrExists.Errorf("the directory has a store, which joining would replace: " +
			"join with an empty directory, or leave out --join to make this store the first node")
	}
	if stored.Node != nil {
		var err error
		if c.record, err = decodeRecord(stored.Node); err != nil {
			return nil, err
		}
	}
	if c.record.Ended != "" {
		return nil, errEnded(c.record.Ended)
	}
	if c.record.Address != n.config.Address {
		return nil, messages.ErrInvalid.Errorf("the directory is that of the node at %s, and not at %s: to move a "+
			"node, remove it and join with an empty directory", c.record.Address, n.config.Address)
	}
	if len(c.joinAt) > 0 && c.wasAlwaysAlone() {
		return nil, messages.ErrExists.Errorf("the directory was first started without --join, and so is a " +
			"cluster of its own: join with an empty directory, or leave out --join to keep it as it is")
	}
	c.showSelf()
	c.stored = stored.Node != nil
	if err := c.loadLog(stored.Entries); err != nil {
		return nil, err
	}
	if len(c.voters()) == 1 && len(c.others()) == 0 {
		if err := c.replica.SetStraysAside(slices.Concat(slices.Collect(maps.Values(c.logFiles))...)); err != nil {
			return nil, messages.ErrUnavailable.Errorf("cannot sort out the store's files: %w", err)
		}
	}
	return c, nil
}

// wasAlwaysAlone reports whether the node founded a cluster that has never had another member.
func (c *consensus) wasAlwaysAlone() bool {
	roster := c.record.Roster
	return !c.record.Joining && len(c.others()) == 0 &&
		len(roster.GetRemoved()) == 0 && len(roster.GetFormerClusters()) == 0
}

func decodeRecord(data []byte) (*peerpb.Record, error) {
	record := new(peerpb.Record)
	if err := proto.Unmarshal(data, record); err != nil {
		return nil, messages.ErrCorrupt.Errorf("the record of the store's place in its cluster is malformed: %w", err)
	}
	return record, nil
}

// newID returns a random number that Raft takes for a node's.
func newID(random func() uint64) uint64 { return random()>>1 | 1 }

func (c *consensus) showSelf() {
	c.self.Store(&peerpb.Envelope{Cluster: c.record.Cluster, From: c.record.Id, Address: c.record.Address})
}

func (c *consensus) begin() {
	c.beginHousekeeping()
	if c.stored || len(c.joinAt) > 0 {
		c.urgent = !c.stored
		c.startRaft()
		c.gossip()
		c.askToJoin()
		c.keepHint()
	}
	c.tickLater()
}

// foundIfAlone makes the store the first node of a cluster. It has first listened for a while, since the first node of
// a cluster that exists may have been wiped, and started with the flags that it always had.
func (c *consensus) foundIfAlone() {
	if c.now <= c.tuning.Election {
		return
	}
	r := c.record
	r.Cluster, r.Joining = newID(c.config.Random), false
	r.Roster = &peerpb.Roster{Members: []*peerpb.Member{{Id: r.Id, Address: r.Address}}}
	// The log starts after an entry that stands for the store as it is, so every later node begins with a snapshot.
	r.Term, r.Commit, r.Applied, r.Compacted, r.CompactedTerm = 1, 1, 1, 1, 1
	c.urgent = true
	c.showSelf()
	c.newLog()
	c.startRaft()
	if c.running() {
		_ = c.raft.Campaign() // it has no error to give
	}
}

// meetCluster is for a node that was about to found a cluster, and finds that one expects it.
func (c *consensus) meetCluster(address string) {
	if !c.State().IsBlank() {
		c.halt(errOtherCluster(address))
		return
	}
	c.env.Reach("wiped first node joins")
	c.joinAt, c.urgent = []string{address}, true
	c.startRaft()
}

func errOtherCluster(address string) error {
	return messages.ErrUnavailable.Errorf("the cluster of %s has a member at this address, and this directory is not "+
		"of that cluster: start the node on an empty directory with --join, or give it another address", address)
}

// rejoin makes a node that has lost some of its log a new member. Under its old id it would have votes and
// acknowledgements that it knows nothing of. It keeps its files, which the snapshot will mostly list.
func (c *consensus) rejoin() {
	c.config.Logger.Warn("leat: the node's disk lacks entries that it had stored, so it joins again as a new member")
	c.env.Reach("node with a lost log joins again")
	c.endTenure(errElection)
	c.dropRole()
	old := c.record
	c.record = &peerpb.Record{
		Cluster: old.Cluster, Id: newID(c.config.Random), Address: old.Address, Roster: old.Roster, Joining: true,
	}
	c.urgent, c.outbox = true, nil
	c.showSelf()
	c.newLog()
	c.startRaft()
}

func (c *consensus) startRaft() {
	const messagesInFlight = 64
	r := c.record
	c.term, c.commit, c.leader = r.Term, r.Commit, raft.None
	c.appliedTerm, _ = c.entries.Term(r.Applied) // the log starts at or before it
	c.election = election{timeout: c.electionTimeout()}
	var err error
	c.raft, err = raft.NewRawNode(&raft.Config{
		ID: r.Id, Storage: storage{c.entries, c}, Applied: r.Applied, Logger: newRaftLogger(),
		HeartbeatTick: 1, ElectionTick: c.tuning.Election,
		MaxSizePerMsg: uint64(c.tuning.MessageBytes), MaxInflightMsgs: messagesInFlight,
		MaxInflightBytes:   uint64(heldMessages * c.tuning.MessageBytes),
		AsyncStorageWrites: true, PreVote: true, CheckQuorum: true,
		DisableProposalForwarding: true, StepDownOnRemoval: true,
	})
	if err != nil {
		c.fail(err)
		return
	}
	c.publish()
}

// raftLogger drops all but Raft's panics. The node logs what an operator needs, in its own words.
type raftLogger struct{ *raft.DefaultLogger }

func newRaftLogger() raftLogger {
	return raftLogger{&raft.DefaultLogger{Logger: slog.NewLogLogger(slog.DiscardHandler, slog.LevelInfo)}}
}

func (raftLogger) Infof(string, ...any)              {}
func (raftLogger) Warningf(string, ...any)           {}
func (raftLogger) Fatal(v ...any)                    { panic(fmt.Sprint(v...)) }
func (raftLogger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
