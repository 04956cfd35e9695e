package wire

import (
	"time"

	"github.com/leatdb/leat/messages"
)

func encodeStatus(s *messages.Status) *Status {
	x := &Status{Ready: s.Ready, Archive: encodeArchiveStatus(s.Archive), Cluster: encodeClusterStatus(s.Cluster)}
	for _, p := range s.Problems {
		problem := &Problem{Kind: string(p.Kind), Name: p.Name, Cause: text(p.Cause), Cure: text(p.Cure)}
		x.Problems = append(x.Problems, problem)
	}
	for _, c := range s.Consumers {
		x.Consumers = append(x.Consumers, &Consumer{
			Name: c.Name, Kind: string(c.Kind), Sources: c.Sources, Into: c.Into,
			LagChanges: c.LagChanges, Lag: int64(c.Lag), Stalled: text(c.Stalled), Parked: c.Parked,
		})
	}
	for _, m := range s.Metrics {
		metric := &Metric{Name: m.Name, Labels: m.Labels, Value: m.Value, Count: m.Count}
		for _, b := range m.Buckets {
			metric.Buckets = append(metric.Buckets, &Bucket{UpTo: b.UpTo, Count: b.Count})
		}
		x.Metrics = append(x.Metrics, metric)
	}
	return x
}

func decodeStatus(x *Status) *messages.Status {
	s := &messages.Status{
		Ready: x.GetReady(), Archive: decodeArchiveStatus(x.GetArchive()), Cluster: decodeClusterStatus(x.GetCluster()),
		Problems: []messages.Problem{}, Consumers: []messages.Consumer{}, Metrics: []messages.Metric{},
	}
	for _, p := range x.GetProblems() {
		s.Problems = append(s.Problems, messages.Problem{
			Kind: messages.ProblemKind(p.GetKind()), Name: p.GetName(), Cause: p.GetCause(), Cure: p.GetCure(),
		})
	}
	for _, c := range x.GetConsumers() {
		s.Consumers = append(s.Consumers, messages.Consumer{
			Name: c.GetName(), Kind: messages.RelationKind(c.GetKind()), Sources: c.GetSources(), Into: c.GetInto(),
			LagChanges: c.GetLagChanges(), Lag: time.Duration(c.GetLag()),
			Stalled: c.GetStalled(), Parked: c.GetParked(),
		})
	}
	for _, m := range x.GetMetrics() {
		metric := messages.Metric{Name: m.GetName(), Labels: m.GetLabels(), Value: m.GetValue(), Count: m.GetCount()}
		for _, b := range m.GetBuckets() {
			metric.Buckets = append(metric.Buckets, messages.Bucket{UpTo: b.GetUpTo(), Count: b.GetCount()})
		}
		s.Metrics = append(s.Metrics, metric)
	}
	return s
}
