package actors

import (
	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/derive"
	"github.com/leatdb/leat/actors/internal/ship"
	"github.com/leatdb/leat/actors/tracing"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
)

// SharedLog is the log of a cluster's leader.
type SharedLog = commit.SharedLog

// Kept is what a node has in memory from each of its stores to the next. The zero value is empty.
type Kept struct {
	Functions derive.Functions
	Traces    tracing.Commits

	saveTraces func() // nil until its first store has started
}

// Close is for when the node's last store has closed.
func (k *Kept) Close() {
	if k.saveTraces != nil {
		k.saveTraces()
	}
}

// Member is what a store is given by the cluster's node that runs it.
type Member struct {
	// Log takes every entry of the store. A follower's refuses them.
	Log SharedLog
	// Spread calls done, from any goroutine, when it is time to submit an operation: once a majority has its files.
	Spread func(o op.Op, done func())
	// Cluster answers what is asked of the cluster as a whole.
	Cluster Cluster
	// Totals is the same for each of the node's stores.
	Totals *Totals
	// Damaged is told of each file that proves damaged or missing. It must not block.
	Damaged func(file string)
	// AwaitWipes calls done, from any goroutine, once the nodes that are up have taken the rows that are erased by now
	// out of their files, or have had their time. It gives the addresses of those that are not known to have.
	AwaitWipes func(done func(pending []string))
	// Views leads to the maintainers of the leader. Only a follower uses it.
	Views derive.Leader
	Kept  *Kept
	// Shipper is the node's. A leader's store gives it Lead, with its committer.
	Shipper *ship.Node
	Lead    ship.Lead
	// Closed is called once the store has closed. It must not block.
	Closed func()
}

func (s *Store) storage() commit.Storage {
	storage := commit.Storage{Log: s.Log, Sweeper: s.journal, Epoch: s.Epoch}
	if s.Member != nil {
		storage.Shared, storage.Spread = s.Member.Log, s.Member.Spread
	}
	return storage
}

// Followed tells a follower of an entry that its node has applied to the journal.
func (s *Store) Followed(applied journal.Applied) {
	if s.env.Hold() {
		defer s.env.Release()
		s.tellOf(applied)
		s.maintainers.Followed()
	}
}

// Maintainers returns the store's, for its node to pass cuts and stalls between a leader and its followers.
func (s *Store) Maintainers() *derive.Maintainers { return s.maintainers }

func (s *Store) newShipper() *ship.Shipper {
	if s.Member == nil {
		return ship.New(s.env, s.Archive, s.committer, s.Epoch)
	}
	s.Member.Shipper.ResumeFetching()
	return s.Member.Shipper.Shipper
}

func (s *Store) startShipping() {
	if s.Member == nil {
		s.journal.Record(s.shipper)
		s.shipper.Start()
		return
	}
	lead := s.Member.Lead
	lead.Committer = s.committer
	s.Member.Shipper.Lead(lead)
}

// closeShipper leaves a node's alone, so that no change of leader waits for the bucket.
func (s *Store) closeShipper(done func()) {
	if s.Member == nil {
		s.shipper.Close(done)
	} else {
		done()
	}
}
