package cluster

import (
	"time"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/actors/link"
)

// Network carries envelopes between nodes, and gives those that arrive to [Node.Receive]. It may lose, repeat, delay
// and reorder them, but only members of the cluster may be able to send any.
type Network interface {
	// Send does not block. Nobody changes the envelope afterwards.
	Send(address string, e *peerpb.Envelope)
}

// Config is what a node runs with.
type Config struct {
	actors.Runtime
	Network Network
	// Address is where the others reach it. It stays the same for as long as the node is a member.
	Address string
	// Join has the addresses of members, for a store that is not yet a node. With none, that founds a cluster.
	Join []string
	// Store returns what the next tenure's store runs with.
	Store  func() actors.Config
	Server link.ServerOptions
	Random func() uint64
	Tuning Tuning
	// KeepHint, if set, is given each new hint, by one goroutine at a time. It may block on the disk.
	KeepHint func(Hint)
	// Archive takes the place of each store's own, since it outlasts them. ArchiveTuning may be nil.
	Archive       actors.ArchiveConfig
	ArchiveTuning *actors.Tuning
}

// Tuning is a node's periods and sizes. The simulator shrinks them to reach rare paths.
type Tuning struct {
	// Tick is the time between a leader's heartbeats, and the unit of the counts below.
	Tick time.Duration
	// A follower that has heard no leader for between Election and twice as many ticks stands for election.
	Election int
	// Gossip is the time between a node's standings.
	Gossip int
	// Grace is how long a restarted node waits for the logs of all its peers, before it votes as Raft alone would.
	Grace int
	// Digest is the least time between a leader's checks that all nodes have the same state.
	Digest int
	// Recheck is how long a node rests after it has read through all its files.
	Recheck int

	MessageBytes int   // of entries in one message, beyond its first
	LogBytes     int64 // of entries that are kept for a member that is away, and a quarter of those for one that is up
	ChunkBytes   int64 // of a file in one message
}

// DefaultTuning returns what real nodes use.
func DefaultTuning() Tuning {
	return Tuning{
		Tick: 100 * time.Millisecond, Election: 10, Gossip: 3, Grace: 50, Digest: 100, Recheck: 36_000,
		MessageBytes: 1 << 20, LogBytes: 64 << 20, ChunkBytes: 256 << 10,
	}
}

// MaxMembers is the most nodes that a cluster has.
const MaxMembers = 9
