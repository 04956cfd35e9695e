package cluster

import (
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// snapshots brings a node up to date that the log no longer can. Raft's message has only the members. The node fetches
// a manifest of the leader's state, then the files that it lacks, and only then lets Raft have the message.
type snapshots struct {
	offered  []uint64  // the indexes of those that the lender has
	incoming *incoming // may be nil
	copying  bool      // from when it begins to fetch one until it next applies an entry

	toInstall  *journal.State // for the next write
	installing bool           // from when Raft takes the message until the state is published
}

// incoming is a snapshot that is being fetched.
type incoming struct {
	message  *raftpb.Message
	state    *journal.State // nil until the manifest has come
	files    []*peerpb.File // those that the node must have, if chosen
	chosen   bool
	complete bool
	// While an archive is asked which files it has, stopAsking is set. If that has failed, askAt is when to try again.
	stopAsking func()
	askAt      int
}

func (in *incoming) index() uint64 {
	if in == nil {
		return 0
	}
	return in.message.GetSnapshot().GetMetadata().GetIndex()
}

// fetching returns the index of the snapshot that the node is fetching or storing, or 0. The leader keeps the entries
// after it.
func (c *consensus) fetching() uint64 {
	if c.installing {
		return c.record.Applied
	}
	return c.incoming.index()
}

func manifestName(index uint64) string { return fmt.Sprint("manifest-", index) }

// offerSnapshot is called by Raft, at a leader.
func (c *consensus) offerSnapshot() (*raftpb.Snapshot, error) {
	index := c.record.Applied
	if !slices.Contains(c.offered, index) {
		c.offered = append(c.offered, index)
		c.lender.Send(&offer{name: manifestName(index), state: c.replica.Pin()})
	}
	roster, err := proto.Marshal(c.record.Roster)
	metadata := &raftpb.SnapshotMetadata{Index: new(index), Term: new(c.appliedTerm), ConfState: c.confState()}
	return &raftpb.Snapshot{Data: roster, Metadata: metadata}, err
}

// tickSnapshots withdraws the offers that nobody is fetching, since each keeps files.
func (c *consensus) tickSnapshots() {
	var wanted []uint64
	progress := c.progress()
	for _, m := range c.others() {
		p, pr := c.peer(m.Id), progress[m.Id]
		fetching := c.hears(m.Id) && p.standing.GetFetching() == pr.PendingSnapshot
		if pr.State != tracker.StateSnapshot || fetching {
			p.offeredAt = c.now
		}
		if c.now-p.offeredAt > c.tuning.Election {
			c.raft.ReportSnapshot(m.Id, raft.SnapshotFailure)
		} else if pr.State == tracker.StateSnapshot {
			wanted = append(wanted, pr.PendingSnapshot)
		}
	}
	c.withdrawOffers(wanted...)
}

func (c *consensus) withdrawOffers(except ...uint64) {
	c.offered = slices.DeleteFunc(c.offered, func(index uint64) bool {
		if slices.Contains(except, index) {
			return false
		}
		c.lender.Send(withdrawal{manifestName(index)})
		return true
	})
}

// holdSnapshot reports whether Raft must not have a snapshot's message yet, and then fetches what it stands for.
func (c *consensus) holdSnapshot(m *raftpb.Message) bool {
	in := &incoming{message: m}
	switch {
	case in.index() <= c.commit: // Raft only says how far it is
		return false
	case c.installing || in.index() <= c.incoming.index():
		return true
	}
	c.dropSnapshot()
	c.incoming, c.held, c.copying = in, nil, true
	c.sendStanding(m.GetFrom())
	c.fetcher.Send(&transfer{
		File: &peerpb.File{Name: manifestName(in.index())}, sources: []string{c.addressOf(m.GetFrom())},
		isManifest: true, loaded: func(c *consensus, state *journal.State, err error) { c.gotManifest(in, state, err) },
	})
	return true
}

func (c *consensus) gotManifest(in *incoming, state *journal.State, err error) {
	switch {
	case c.incoming != in:
	case errors.Is(err, messages.ErrUnsupported):
		c.fail(err)
	case err != nil:
		c.config.Logger.Warn("leat: cannot fetch the leader's state yet", "error", err)
		c.dropSnapshot()
	default:
		in.state = state
		c.chooseFiles(in)
	}
}

func (c *consensus) fetchSnapshotFiles() {
	if c.incoming.index() <= c.commit { // the log has overtaken it, and its files may have erased rows
		c.dropSnapshot()
	}
	if in := c.incoming; in != nil && in.chosen {
		in.complete, _ = c.obtain(in.files, in.message.GetFrom()) // it tries again
	}
}

// awaitsQuiet reports whether the state is about to be replaced, which no store may be reading.
func (c *consensus) awaitsQuiet() bool {
	return c.installing || c.incoming != nil && c.incoming.complete
}

// stepSnapshot gives Raft a snapshot that is all here, once the last tenure has closed and the disk is idle.
func (c *consensus) stepSnapshot() {
	in := c.incoming
	idle := c.tenure == nil && c.writing == nil && len(c.appends) == 0
	if !c.running() || in == nil || !in.complete || !idle || c.installing {
		return
	}
	in.cancel()
	c.incoming, c.toInstall = nil, in.state
	_ = c.raft.Step(in.message) // as in step
	for c.running() && c.raft.HasReady() {
		c.handle(c.raft.Ready())
	}
	if !c.installing { // Raft had no use for it
		c.toInstall = nil
		c.tell(func(*consensus) {}) // so that a tenure begins
	}
}

// acceptSnapshot is told that Raft has taken one in place of its log.
func (c *consensus) acceptSnapshot(snapshot *raftpb.Snapshot) {
	r, roster := c.record, new(peerpb.Roster)
	if err := proto.Unmarshal(snapshot.GetData(), roster); err != nil {
		c.toInstall = nil
		c.replica.Stop(err)
		c.fail(err)
		return
	}
	index, term := snapshot.GetMetadata().GetIndex(), snapshot.GetMetadata().GetTerm()
	r.Roster, r.Joining = roster, false
	r.Applied, r.Compacted, r.CompactedTerm, c.appliedTerm = index, index, term, term
	c.installing, c.urgent = true, true
	c.clearLog()
	names := c.toInstall.FileNames()
	c.replica.Files().Keep(names)
	c.releaseOnceStored(names)
}

func (c *consensus) install(state *journal.State) {
	c.env.Reach("snapshot installed")
	c.config.Logger.Info("leat: the node has a copy of the leader's state", "entry", c.record.Applied)
	c.replica.Install(state)
	c.shipper.Installed()
	c.installing = false
	c.noteInstalled()
}

func (c *consensus) dropSnapshot() {
	if c.incoming != nil {
		c.incoming.cancel()
		c.fetcher.Send(cancelFetch{manifestName(c.incoming.index())})
		c.incoming = nil
	}
}
