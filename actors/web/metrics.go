package web

import (
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/leatdb/leat/actors"
)

// metrics has a registry of its own, so that it never collides with the application's, or another handler's.
type metrics struct {
	page http.Handler
	stop func()
}

func newMetrics(h *Handler) *metrics {
	latency := prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "leat_commit_latency_seconds", Help: "Time from accepting a commit until it is durable.",
		Buckets: prometheus.ExponentialBuckets(0.000125, 2, 17),
	})
	groups := prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "leat_commit_group_size", Help: "Commits that shared one sync.",
		Buckets: prometheus.ExponentialBuckets(1, 2, 13),
	})
	registry := prometheus.NewRegistry()
	registry.MustRegister(latency, groups, subscriberMetrics{h.store},
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "leat_tail_bytes", Help: "Memory held by rows that are not yet sealed.",
		}, func() float64 { return float64(h.store.TailBytes()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "leat_http_connections", Help: "Requests in progress, with followers and WebSockets.",
		}, func() float64 { return float64(h.connected()) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "leat_http_encoded_changes_total", Help: "Changes encoded as JSON, for any number of followers each.",
		}, func() float64 { return float64(h.lines.encoded.Load()) }),
	)
	stop := h.store.Observe(func(g actors.Group) {
		if len(g.Latencies) > 0 {
			groups.Observe(float64(len(g.Latencies)))
		}
		for _, d := range g.Latencies {
			latency.Observe(d.Seconds())
		}
	})
	return &metrics{page: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), stop: sync.OnceFunc(stop)}
}

func (x *exchange) serveMetrics() error {
	x.delegate(x.metrics.page)
	return nil
}

var (
	subscriberCount = prometheus.NewDesc("leat_subscribers", "Subscribers of a relation.", []string{"relation"}, nil)
	subscriberLag   = prometheus.NewDesc("leat_subscriber_lag",
		"Changes by which a relation's slowest subscriber is behind.", []string{"relation"}, nil)
)

// subscriberMetrics has series for each relation. With one for each subscriber, their number would grow for ever.
type subscriberMetrics struct{ store *actors.Store }

func (subscriberMetrics) Describe(to chan<- *prometheus.Desc) {
	to <- subscriberCount
	to <- subscriberLag
}

func (m subscriberMetrics) Collect(to chan<- prometheus.Metric) {
	counts, lags := map[string]int{}, map[string]uint64{}
	for _, s := range m.store.Subscribers() {
		counts[s.Relation]++
		lags[s.Relation] = max(lags[s.Relation], s.Lag)
	}
	// These cannot panic: a relation's name is valid UTF-8.
	for relation, n := range counts {
		to <- prometheus.MustNewConstMetric(subscriberCount, prometheus.GaugeValue, float64(n), relation)
		to <- prometheus.MustNewConstMetric(subscriberLag, prometheus.GaugeValue, float64(lags[relation]), relation)
	}
}
