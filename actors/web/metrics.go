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
	lateness := prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "leat_timer_lateness_seconds", Help: "Time from when a timer was due until its write was durable.",
		Buckets: prometheus.ExponentialBuckets(0.001, 2, 17),
	})
	registry := prometheus.NewRegistry()
	registry.MustRegister(latency, groups, lateness, storeMetrics{h.store},
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "leat_tail_bytes", Help: "Memory held by rows that are not yet sealed.",
		}, func() float64 { return float64(h.store.TailBytes()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "leat_disk_room_bytes", Help: "Free space beyond the reserve. Below 0, new rows are refused.",
		}, func() float64 {
			space := h.store.Space()
			return float64(space.Free - space.Reserve)
		}),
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
		for _, d := range g.Lateness {
			lateness.Observe(d.Seconds())
		}
	})
	return &metrics{page: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), stop: sync.OnceFunc(stop)}
}

func (x *exchange) serveMetrics() error {
	x.delegate(x.metrics.page)
	return nil
}
