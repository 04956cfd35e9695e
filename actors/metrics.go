package actors

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/internal/timers"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// metrics is those of one [messages.Status]. Package web has the text that explains each.
type metrics []messages.Metric

// add adds a series. Each label's name is followed by its value.
func add[N int | int64 | uint64 | float64](to *metrics, name string, value N, labels ...string) {
	m := messages.Metric{Name: name, Value: float64(value)}
	if len(labels) > 0 {
		m.Labels = map[string]string{}
	}
	for pair := range slices.Chunk(labels, 2) {
		m.Labels[pair[0]] = pair[1]
	}
	*to = append(*to, m)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (m *metrics) addConsumer(c messages.Consumer, work *messages.WorkStatus) {
	add(m, "leat_stalled", oneIf(c.Stalled != ""), "name", c.Name)
	add(m, "leat_lag_changes", c.LagChanges, "name", c.Name)
	add(m, "leat_lag_seconds", c.Lag.Seconds(), "name", c.Name)
	if work != nil {
		add(m, "leat_work_pending", work.Pending, "subscription", c.Name)
		add(m, "leat_work_in_flight", work.InFlight, "subscription", c.Name)
		add(m, "leat_work_workers", work.Workers, "subscription", c.Name)
		add(m, "leat_work_parked", work.Parked, "subscription", c.Name)
	}
}

// addProblems has a series for each kind, so that an alert sees it rise from 0.
func (m *metrics) addProblems(status *messages.Status) {
	add(m, "leat_ready", oneIf(status.Ready))
	counts := map[messages.ProblemKind]int{}
	for _, p := range status.Problems {
		counts[p.Kind]++
	}
	kinds := run.ProblemKinds()
	if status.Cluster != nil {
		kinds = slices.Compact(slices.Sorted(slices.Values(append(kinds, clusterProblems...))))
	}
	for _, kind := range kinds {
		add(m, "leat_problems", counts[kind], "kind", string(kind))
	}
}

func (m *metrics) addArchive(archive *messages.ArchiveStatus) {
	if archive != nil {
		add(m, "leat_archive_lag_seconds", archive.Lag.Seconds())
		add(m, "leat_archive_lag_entries", archive.LagEntries)
		add(m, "leat_archive_backlog_bytes", archive.BacklogBytes)
		add(m, "leat_archive_local_bytes", archive.LocalBytes)
		add(m, "leat_archive_remote_bytes", archive.RemoteBytes)
	}
}

func (m *metrics) addTimers(counts timers.Counts) {
	add(m, "leat_timers_pending", counts.Pending)
	add(m, "leat_timers_late", counts.Late)
	add(m, "leat_timers_failed", counts.Failed)
	add(m, "leat_timers_overdue_seconds", counts.Overdue.Seconds())
}

// measure adds the metrics that the rest of a status does not show.
func (s *Store) measure(ctx context.Context, state *journal.State, m *metrics) {
	s.measureRelations(state, m)
	s.measureSubscribers(m)
	if s.Leader == nil || s.Member != nil {
		s.measureDisk(state, m)
	}
	s.measureMemory(ctx, state, m)
	s.measureTokens(state, m)
	add(m, "leat_transactions_open", s.transactions.count())
	add(m, "leat_queries_running", s.counts.running.Load())
	add(m, "leat_live_queries", s.counts.live.Load())
	*m = append(*m, s.counters()...)
}

// counters returns the metrics that count what has happened since the store, or its node, was started.
func (s *Store) counters() metrics {
	var m metrics
	rejected, denied := s.tokens.Refusals()
	add(&m, "leat_tokens_rejected_total", rejected)
	add(&m, "leat_token_requests_denied_total", denied)
	add(&m, "leat_transactions_committed_total", s.transactions.committed.Load())
	add(&m, "leat_transaction_conflicts_total", s.transactions.conflicts.Load())
	add(&m, "leat_queries_total", s.counts.begun.Load())
	add(&m, "leat_queries_failed_total", s.counts.failed.Load())
	m = append(m, s.counts.duration.Metric())
	m = append(m, s.committer.Metrics()...)
	if s.Member != nil {
		s.Member.Totals.addTo(m)
	}
	return m
}

func (s *Store) measureRelations(state *journal.State, m *metrics) {
	for r := range state.Listed() {
		if r.ErasedRows > 0 {
			add(m, "leat_erased_rows_total", r.ErasedRows, "relation", r.Name)
		}
	}
	for _, generation := range state.Generations() {
		described := s.describe(state, state.Relation(generation))
		for _, h := range described.Holds {
			if h.Kind == messages.EntityHolder || h.Kind == messages.ActorHolder {
				h.Name = "" // a key is a user's data, and there is no end to their number
			}
			add(m, "leat_retention_overdue_changes", h.Overdue,
				"relation", described.Name, "kind", string(h.Kind), "holder", h.Name)
		}
	}
}

// measureSubscribers has series for each relation. With one for each subscriber, their number would grow for ever.
func (s *Store) measureSubscribers(m *metrics) {
	counts, lags := map[string]int{}, map[string]uint64{}
	for _, subscriber := range s.Subscribers() {
		counts[subscriber.Relation]++
		lags[subscriber.Relation] = max(lags[subscriber.Relation], subscriber.Lag)
	}
	for _, relation := range slices.Sorted(maps.Keys(counts)) {
		add(m, "leat_subscribers", counts[relation], "relation", relation)
		add(m, "leat_subscriber_lag", lags[relation], "relation", relation)
	}
}

func (s *Store) measureTokens(state *journal.State, m *metrics) {
	counts, err := s.tokens.Count(state)
	if err != nil { // the other metrics are most needed when storage fails
		return
	}
	add(m, "leat_tokens", counts.Stored)
	add(m, "leat_token_requests", counts.Requests)
}

func (s *Store) measureDisk(state *journal.State, m *metrics) {
	var used int64
	for _, generation := range state.Generations() {
		used += state.Relation(generation).Extents().FileBytes
	}
	if s.Dir != "" {
		for _, name := range []string{disk.RecordsFile, disk.ReserveFile} {
			if info, err := os.Stat(filepath.Join(s.Dir, name)); err == nil {
				used += info.Size()
			}
		}
	}
	space := s.Space()
	add(m, "leat_disk_used_bytes", used)
	add(m, "leat_disk_free_bytes", space.Free)
	add(m, "leat_disk_room_bytes", space.Free-space.Reserve)
}

func (s *Store) measureMemory(ctx context.Context, state *journal.State, m *metrics) {
	var tables, sql int64
	for _, generation := range state.Generations() {
		if r := state.Relation(generation); r.HasRows() {
			tables += r.Table().MemoryBytes()
		}
	}
	if measured, ok := s.SQL.(plan.Measured); ok {
		sql = measured.MemoryBytes(ctx)
	}
	const name = "leat_memory_bytes"
	add(m, name, state.TailWeight(), "owner", "recent_rows")
	add(m, name, tables, "owner", "current_rows")
	add(m, name, s.env.QueuedBytes(), "owner", "writes")
	add(m, name, s.streams.StagedBytes(), "owner", "transactions")
	add(m, name, s.journal.Files().CacheBytes()+s.shipper.MemoryBytes(), "owner", "file_cache")
	add(m, name, sql, "owner", "sql")
	add(m, "leat_tail_bytes", state.TailWeight())
}

// queryCounts counts SQL statements and live queries.
type queryCounts struct {
	begun, failed, running, live atomic.Int64
	duration                     *run.Histogram
}

func newQueryCounts() *queryCounts {
	return &queryCounts{duration: run.NewHistogram("leat_query_duration_seconds", 0.00025, 20)}
}

// count takes in a request that has just arrived, if it is a query.
func (q *queryCounts) count(c *run.Call, request messages.Request, runtime *Runtime) {
	switch request.(type) {
	case *messages.Query:
		q.countStatement(c, runtime)
	case *messages.Live:
		q.live.Add(1)
		c.OnFinish = func(messages.Reply) { q.live.Add(-1) }
	}
}

func (q *queryCounts) countStatement(c *run.Call, runtime *Runtime) {
	var began time.Time
	if runtime.Timed {
		began = runtime.Clock.Now()
	}
	q.begun.Add(1)
	q.running.Add(1)
	c.OnFinish = func(last messages.Reply) {
		q.running.Add(-1)
		if _, failed := last.(*messages.Failed); failed {
			q.failed.Add(1)
		}
		if runtime.Timed {
			q.duration.Observe(runtime.Clock.Now().Sub(began).Seconds())
		}
	}
}
