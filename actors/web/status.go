package web

import (
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/messages"
)

// status returns the store's, with the handler's own metrics.
func (x *exchange) status() (messages.Status, error) {
	status, err := blocking.Ask[messages.Status](x.lasting, x.store, &messages.ReadStatus{})
	if x.scope != nil { // the handler's count the doings of every client
		return status, err
	}
	status.Metrics = append(status.Metrics,
		messages.Metric{Name: "leat_http_connections", Value: float64(x.connected())},
		messages.Metric{Name: "leat_http_encoded_changes_total", Value: float64(x.lines.encoded.Load())})
	return status, err
}

func (x *exchange) serveStatus() error {
	status, err := x.status()
	if err != nil {
		return err
	}
	answer(x, http.StatusOK, status)
	return nil
}

// serveMetrics has a registry of its own, so that it never collides with the application's.
func (x *exchange) serveMetrics() error {
	status, err := x.status()
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collected(status.Metrics))
	x.delegate(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return nil
}

// readiness names no relation and no cause, because its route needs no token.
type readiness struct {
	Status   string                 `json:"status"`
	Problems []messages.ProblemKind `json:"problems"`
}

// reportReadiness fails only if the server needs a restart, or is stopping. With any other problem it still serves
// most requests, those that mend the problem among them, so a load balancer should keep it.
func (x *exchange) reportReadiness() (err error) {
	if x.query, err = parseQuery(x.request.URL.RawQuery); err != nil {
		return err
	}
	x.query.allow(parametersOf(http.MethodGet, "/readyz"))
	strict := x.query.choice("strict", "false", "true") == "true"
	switch {
	case x.query.err != nil:
		return x.query.err
	case x.closing.Err() != nil:
		return errClosing
	case x.store.Closing():
		return messages.ErrClosed.Errorf("the store is closed")
	}
	code, r := http.StatusOK, readiness{Status: "ok", Problems: []messages.ProblemKind{}}
	for _, p := range x.store.Problems() {
		r.Status = "degraded"
		if !slices.Contains(r.Problems, p.Kind) {
			r.Problems = append(r.Problems, p.Kind)
		}
	}
	if !x.store.Ready() {
		r.Status = "unavailable"
	}
	if r.Status == "unavailable" || strict && r.Status != "ok" {
		code = http.StatusServiceUnavailable
	}
	answer(x, code, r)
	return nil
}
