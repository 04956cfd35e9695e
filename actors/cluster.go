package actors

import (
	"sync/atomic"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/messages"
)

// Cluster is what a store's node knows and does for the whole cluster. Its methods do not block, and nor may done.
type Cluster interface {
	// Report adds the cluster's part, problems and metrics to a status. It clears Ready if the node cannot serve.
	Report(*messages.Status)
	// RemoveNamed carries out a [messages.RemoveNode], and StepDownNamed a [messages.StepDown].
	RemoveNamed(node string, done func(error))
	StepDownNamed(node string, done func(error))
}

var clusterProblems = []messages.ProblemKind{
	messages.ProblemNoMajority, messages.ProblemNodeUnreachable, messages.ProblemNodeJoining,
	messages.ProblemNodeHalted, messages.ProblemNodeDiffers,
}

// StatusWithoutStore returns that of a node which runs no store at the moment.
func StatusWithoutStore(cluster Cluster) *messages.Status {
	status := &messages.Status{Problems: []messages.Problem{}, Consumers: []messages.Consumer{}}
	cluster.Report(status)
	(*metrics)(&status.Metrics).addProblems(status)
	return status
}

func (s *Store) askCluster(c *run.Call, ask func(Cluster, string, func(error)), node string) error {
	if s.Member == nil {
		return messages.ErrUnsupported.Errorf("this store is not running as a node of a cluster")
	}
	ask(s.Member.Cluster, node, func(err error) {
		if err != nil {
			c.Fail(err)
		} else {
			c.Finish(&messages.Done{ID: c.ID})
		}
	})
	return nil
}

// Totals has what a node's earlier stores counted, so that its counters do not fall when its role changes.
type Totals struct{ past atomic.Pointer[metrics] }

func (t *Totals) keep(counters metrics) { t.past.Store(&counters) }

// addTo takes the same series as keep, in the same order.
func (t *Totals) addTo(counters metrics) {
	past := t.past.Load()
	if past == nil {
		return
	}
	for i, earlier := range *past {
		counters[i].Value += earlier.Value
		counters[i].Count += earlier.Count
		for j, bucket := range earlier.Buckets {
			counters[i].Buckets[j].Count += bucket.Count
		}
	}
}
