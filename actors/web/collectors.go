package web

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/messages"
)

// This file has the metrics that are read from the store when they are asked for.

// gauge cannot panic, since the labels are names, and a name is valid UTF-8.
func gauge[N int | uint64 | float64](of *prometheus.Desc, value N, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(of, prometheus.GaugeValue, float64(value), labels...)
}

func series(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// storeMetrics is a [prometheus.Collector].
type storeMetrics struct{ store *actors.Store }

// Describe names no series in advance, which a registry allows.
func (storeMetrics) Describe(chan<- *prometheus.Desc) {}

func (m storeMetrics) Collect(to chan<- prometheus.Metric) {
	m.subscribers(to)
	m.transactions(to)
	m.timers(to)
	m.work(to)
	m.holds(to)
	m.erasures(to)
}

var (
	subscriberCount = series("leat_subscribers", "Subscribers of a relation.", "relation")
	subscriberLag   = series("leat_subscriber_lag",
		"Changes by which a relation's slowest subscriber is behind.", "relation")
)

// subscribers has series for each relation. With one for each subscriber, their number would grow for ever.
func (m storeMetrics) subscribers(to chan<- prometheus.Metric) {
	counts, lags := map[string]int{}, map[string]uint64{}
	for _, s := range m.store.Subscribers() {
		counts[s.Relation]++
		lags[s.Relation] = max(lags[s.Relation], s.Lag)
	}
	for relation, n := range counts {
		to <- gauge(subscriberCount, n, relation)
		to <- gauge(subscriberLag, lags[relation], relation)
	}
}

var (
	transactionsOpen      = series("leat_transactions_open", "Transactions that have begun and not ended.")
	transactionsCommitted = series("leat_transactions_committed_total", "Transactions that stored something.")
	transactionConflicts  = series("leat_transaction_conflicts_total", "Transactions whose commit was a conflict.")
)

func (m storeMetrics) transactions(to chan<- prometheus.Metric) {
	committed, conflicts := m.store.TransactionOutcomes()
	to <- gauge(transactionsOpen, m.store.Transactions())
	to <- prometheus.MustNewConstMetric(transactionsCommitted, prometheus.CounterValue, float64(committed))
	to <- prometheus.MustNewConstMetric(transactionConflicts, prometheus.CounterValue, float64(conflicts))
}

var (
	timersPending = series("leat_timers_pending", "Timers that have yet to fire.")
	timersFailed  = series("leat_timers_failed", "Timers whose write was refused, and that have not been deleted.")
	timersOverdue = series("leat_timers_overdue_seconds", "Time since the earliest pending timer fell due.")
)

func (m storeMetrics) timers(to chan<- prometheus.Metric) {
	counts, err := m.store.CountTimers()
	if err != nil { // The other metrics are most needed when storage fails, so only these are left out.
		return
	}
	to <- gauge(timersPending, counts.Pending)
	to <- gauge(timersFailed, counts.Failed)
	to <- gauge(timersOverdue, counts.Overdue.Seconds())
}

var retentionOverdue = series("leat_retention_overdue_changes",
	"Changes that retention would have trimmed, but for a holder.", "relation", "kind", "holder")

func (m storeMetrics) holds(to chan<- prometheus.Metric) {
	for relation, holds := range m.store.Holds() {
		for _, h := range holds {
			if h.Kind == messages.EntityHolder || h.Kind == messages.ActorHolder {
				h.Name = "" // a key is a user's data, and there is no end to their number
			}
			to <- gauge(retentionOverdue, h.Overdue, relation, string(h.Kind), h.Name)
		}
	}
}

var (
	workPending  = series("leat_work_pending", "Changes of a shared subscription that are not done.", "subscription")
	workInFlight = series("leat_work_in_flight", "Changes that workers hold.", "subscription")
	workWorkers  = series("leat_work_workers", "Changes that the workers can take at once.", "subscription")
	workParked   = series("leat_work_parked", "Changes that are parked, and have not been retried.", "subscription")
)

func (m storeMetrics) work(to chan<- prometheus.Metric) {
	for name, status := range m.store.WorkStatuses() {
		to <- gauge(workPending, status.Pending, name)
		to <- gauge(workInFlight, status.InFlight, name)
		to <- gauge(workWorkers, status.Workers, name)
		to <- gauge(workParked, status.Parked, name)
	}
}

var erasedRows = series("leat_erased_rows_total", "Changes that have been erased from a relation.", "relation")

func (m storeMetrics) erasures(to chan<- prometheus.Metric) {
	for name, count := range m.store.ErasedRows() {
		to <- prometheus.MustNewConstMetric(erasedRows, prometheus.CounterValue, float64(count), name)
	}
}
