package commit

import (
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// timings is the histograms of commits.
type timings struct {
	latency, groupSize, lateness *run.Histogram
	seconds                      []float64 // the committer's buffer
}

func newTimings() timings {
	return timings{
		latency:   run.NewHistogram("leat_commit_latency_seconds", 0.000125, 17),
		groupSize: run.NewHistogram("leat_commit_group_size", 1, 13),
		lateness:  run.NewHistogram("leat_timer_lateness_seconds", 0.001, 17),
	}
}

// Metrics returns the histograms of commits.
func (c *Committer) Metrics() []messages.Metric {
	return []messages.Metric{c.timings.latency.Metric(), c.timings.groupSize.Metric(), c.timings.lateness.Metric()}
}

// observe counts a group that has its outcomes.
func (t *timings) observe(group []*Submission, runtime *run.Runtime) {
	if !runtime.Timed {
		return
	}
	now := runtime.Clock.Now()
	t.seconds = t.seconds[:0]
	for _, s := range group {
		if s.accepted.IsZero() || s.Err != nil || s.Op == nil {
			continue
		}
		t.seconds = append(t.seconds, now.Sub(s.accepted).Seconds())
		if timer, ok := s.Op.(*op.Transaction); ok && timer.NotBefore != 0 {
			t.lateness.Observe(now.Sub(timer.NotBefore.Time()).Seconds())
		}
	}
	if len(t.seconds) > 0 {
		t.latency.Observe(t.seconds...)
		t.groupSize.Observe(float64(len(t.seconds)))
	}
}
