package messages

import "time"

// ReadStatus asks how a store is doing, and is answered by [Status]. It waits for no view, and its cost does not grow
// with the number of rows or timers.
type ReadStatus struct{ ID uint64 }

// Status is how a store is doing. None of its lists is nil.
type Status struct {
	ID uint64 `json:"-"`
	// Ready is false once the store has stopped writing, which only reopening it mends, and while a cluster's node
	// has no leader or does not serve. No other problem affects it.
	Ready     bool       `json:"ready"`
	Problems  []Problem  `json:"problems"`
	Consumers []Consumer `json:"consumers"` // oldest first
	Metrics   []Metric   `json:"metrics"`
	// Archive is nil if the store has none, and needs none that it was restored from.
	Archive *ArchiveStatus `json:"archive,omitempty"`
	// Cluster is nil if the store is not a cluster's node. Of one that does not serve, a status has no consumers, and
	// only the cluster's problems and metrics.
	Cluster *ClusterStatus `json:"cluster,omitempty"`
}

// ProblemKind says what is wrong. Later releases may add more.
type ProblemKind string

// The kinds of problem.
const (
	ProblemStopped      ProblemKind = "stopped"       // storage has failed, and the store takes no writes
	ProblemDiskFull     ProblemKind = "disk_full"     // new rows are refused
	ProblemSealFailed   ProblemKind = "seal_failed"   // sealing, merging, retention or an erasure keeps failing
	ProblemDamaged      ProblemKind = "damaged"       // a read has found a file damaged or missing
	ProblemStalled      ProblemKind = "stalled"       // a view, a transform or a subscription cannot go on
	ProblemParked       ProblemKind = "parked"        // a shared subscription has changes that await a retry
	ProblemTimersFailed ProblemKind = "timers_failed" // some timers' writes were refused
	ProblemTimersLate   ProblemKind = "timers_late"   // some timers should have fired seconds ago

	ProblemArchiveFailing ProblemKind = "archive_failing" // shipping to the archive, or its upkeep, keeps failing
	ProblemArchiveFenced  ProblemKind = "archive_fenced"  // the archive is another store's, so nothing is shipped

	ProblemNoMajority      ProblemKind = "no_majority"      // the node knows of no leader, and answers only stale reads
	ProblemNodeUnreachable ProblemKind = "node_unreachable" // another member has not been heard lately
	ProblemNodeJoining     ProblemKind = "node_joining"     // the node has no copy of the store yet
	ProblemNodeHalted      ProblemKind = "node_halted"      // the node takes no more part in its cluster
	ProblemNodeDiffers     ProblemKind = "node_differs"     // a member's state is not that of the majority
)

// Problem is something that is wrong with an open store.
type Problem struct {
	Kind ProblemKind `json:"kind"`
	Name string      `json:"name,omitempty"` // of the relation concerned, unless it is the whole store's
	// Cause may quote a row's value, if it is that of a stall.
	Cause string `json:"cause"`
	Cure  string `json:"cure"`
}

// Consumer is how far a materialized view, a transform or a named subscription has got.
type Consumer struct {
	Name    string       `json:"name"`
	Kind    RelationKind `json:"kind"`
	Sources []string     `json:"sources"`
	Into    string       `json:"into,omitempty"` // as in [Derived]
	// LagChanges is [Derived.Lag] or, for a shared subscription, [WorkStatus.Pending]. Lag is the time since the oldest
	// change that it has yet to handle was committed.
	LagChanges uint64        `json:"lag_changes"`
	Lag        time.Duration `json:"lag_ns"`
	Stalled    string        `json:"stalled,omitempty"` // why it cannot go on
	Parked     uint64        `json:"parked"`            // as in [WorkStatus]
}

// Metric is one series, named as Prometheus would have it. It is a histogram if it has buckets, a counter if its name
// ends in _total, and otherwise a gauge.
type Metric struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	Value  float64           `json:"value"` // of a histogram, the sum of what it has counted

	Count   uint64   `json:"count,omitempty"`
	Buckets []Bucket `json:"buckets,omitempty"`
}

// Bucket is how many of a histogram's values were at most UpTo.
type Bucket struct {
	UpTo  float64 `json:"le"`
	Count uint64  `json:"count"`
}

// Relations returns those of its labels that are the names of relations.
func (m Metric) Relations() []string {
	var names []string
	for _, label := range []string{"name", "relation", "subscription", "holder"} {
		if name := m.Labels[label]; name != "" {
			names = append(names, name)
		}
	}
	return names
}

// RequestID returns ID.
func (r *ReadStatus) RequestID() uint64 { return r.ID }
func (*ReadStatus) request()            {}

// RequestID returns ID.
func (r *Status) RequestID() uint64 { return r.ID }
func (*Status) reply()              {}
