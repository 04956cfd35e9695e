package web

import (
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leatdb/leat/messages"
)

// collected is a [prometheus.Collector] of metrics that have been read already.
type collected []messages.Metric

// Describe names no series in advance, which a registry allows.
func (collected) Describe(chan<- *prometheus.Desc) {}

// Collect cannot panic, since the labels are names, and a name is valid UTF-8.
func (all collected) Collect(to chan<- prometheus.Metric) {
	for _, m := range all {
		labels := slices.Sorted(maps.Keys(m.Labels))
		var values []string
		for _, label := range labels {
			values = append(values, m.Labels[label])
		}
		series := prometheus.NewDesc(m.Name, help[m.Name], labels, nil)
		switch {
		case m.Buckets != nil:
			buckets := map[float64]uint64{}
			for _, b := range m.Buckets {
				buckets[b.UpTo] = b.Count
			}
			to <- prometheus.MustNewConstHistogram(series, m.Count, m.Value, buckets, values...)
		case strings.HasSuffix(m.Name, "_total"):
			to <- prometheus.MustNewConstMetric(series, prometheus.CounterValue, m.Value, values...)
		default:
			to <- prometheus.MustNewConstMetric(series, prometheus.GaugeValue, m.Value, values...)
		}
	}
}

var help = map[string]string{
	"leat_ready":                        "0 once the store has stopped writing, or while a node has no leader.",
	"leat_problems":                     "Problems of a kind that leat status lists.",
	"leat_stalled":                      "1 if a view, a transform or a named subscription cannot go on.",
	"leat_lag_changes":                  "Changes that a view, a transform or a named subscription has yet to handle.",
	"leat_lag_seconds":                  "Age of the oldest change that it has yet to handle.",
	"leat_work_pending":                 "Changes of a shared subscription that are not done.",
	"leat_work_in_flight":               "Changes that workers hold.",
	"leat_work_workers":                 "Changes that the workers can take at once.",
	"leat_work_parked":                  "Changes that are parked, and have not been retried.",
	"leat_timers_pending":               "Timers that have yet to fire.",
	"leat_timers_late":                  "Pending timers that fell due more than 5 seconds ago.",
	"leat_timers_failed":                "Timers whose write was refused, and that have not been deleted.",
	"leat_timers_overdue_seconds":       "Time since the earliest pending timer fell due.",
	"leat_timer_lateness_seconds":       "Time from when a timer was due until its write was durable.",
	"leat_archive_lag_seconds":          "Time for which the oldest entry that the archive lacks has waited.",
	"leat_archive_lag_entries":          "Entries of the log that the archive lacks.",
	"leat_archive_backlog_bytes":        "Size of those entries on the local disk, without their files.",
	"leat_archive_local_bytes":          "Size of the store's files that are on the local disk.",
	"leat_archive_remote_bytes":         "Size of the store's files that only an archive has.",
	"leat_cluster_role":                 "1 for the role that this node has.",
	"leat_cluster_term":                 "The latest term that this node knows of. Each election raises it.",
	"leat_cluster_elections_total":      "Leaders that this node has known since it started.",
	"leat_cluster_log_bytes":            "Size of the log that this node keeps for members that are behind.",
	"leat_cluster_node_reachable":       "1 if this node has heard a member lately.",
	"leat_cluster_node_lag_entries":     "Entries of the log that a member has yet to apply.",
	"leat_cluster_node_lag_seconds":     "Time by which a member is behind.",
	"leat_erased_rows_total":            "Changes that have been erased from a relation.",
	"leat_retention_overdue_changes":    "Changes that retention would have trimmed, but for a holder.",
	"leat_subscribers":                  "Subscribers of a relation.",
	"leat_subscriber_lag":               "Changes by which a relation's slowest subscriber is behind.",
	"leat_disk_used_bytes":              "Size of the store's files.",
	"leat_disk_free_bytes":              "Free space on the store's file system, with the reserve.",
	"leat_disk_room_bytes":              "Free space beyond the reserve. Below 0, new rows are refused.",
	"leat_memory_bytes":                 "About how much memory an owner holds.",
	"leat_tail_bytes":                   "Memory held by rows that are not yet sealed.",
	"leat_transactions_open":            "Transactions that have begun and not ended.",
	"leat_transactions_committed_total": "Transactions that stored something.",
	"leat_transaction_conflicts_total":  "Transactions whose commit was a conflict.",
	"leat_queries_running":              "SQL statements in progress.",
	"leat_queries_total":                "SQL statements that have begun.",
	"leat_queries_failed_total":         "SQL statements that ended with an error.",
	"leat_query_duration_seconds":       "Time from a SQL statement's arrival until its last reply.",
	"leat_live_queries":                 "Live queries in progress.",
	"leat_commit_latency_seconds":       "Time from accepting a commit until it is durable.",
	"leat_commit_group_size":            "Commits that shared one sync.",
	"leat_tokens":                       "Scoped tokens that are stored, with expired ones that are yet to be removed.",
	"leat_tokens_rejected_total":        "Times that a scoped token was unknown, expired or revoked.",
	"leat_token_requests":               "Requests of scoped tokens in progress.",
	"leat_token_requests_denied_total":  "Requests of scoped tokens that the store ended as unauthorized.",
	"leat_http_connections":             "Requests in progress, with followers and WebSockets.",
	"leat_http_encoded_changes_total":   "Changes encoded as JSON, for any number of followers each.",
}
