package actors

import (
	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
)

// SharedLog is the log of a cluster's leader.
type SharedLog = commit.SharedLog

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
	// Closed is called once the store has closed. It must not block.
	Closed func()
}

func (s *Store) storage() commit.Storage {
	storage := commit.Storage{Log: s.Log, Sweeper: s.journal, Epoch: s.Epoch}
	if s.Member != nil {
		storage.Shared = s.Member.Log
	}
	return storage
}

// beforeListing has large files go where they will be needed before their operation does, or it would hold up the log.
func (s *Store) beforeListing(o op.Op, submit func()) {
	if s.Member == nil {
		s.shipper.Before(o, submit)
		return
	}
	s.shipper.Before(o, func() { s.Member.Spread(o, submit) })
}

// Followed tells a follower of an entry that its node has applied to the journal.
func (s *Store) Followed(applied journal.Applied) {
	if s.env.Hold() {
		defer s.env.Release()
		s.tellOf(applied)
		s.maintainers.Followed()
	}
}
