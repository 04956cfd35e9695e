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

// reportHealth leaves causes out, because its route needs no token. A node that only lacks a majority is healthy, since
// restarting it would mend nothing.
func (x *exchange) reportHealth() error {
	problems, _ := x.store.Condition()
	isHalt := func(p messages.Problem) bool { return p.Kind == messages.ProblemNodeHalted }
	switch local := x.store.Local(); {
	case x.closing.Err() != nil:
		return errClosing
	case x.store.Closing():
		return errStoreClosed
	case slices.ContainsFunc(problems, isHalt):
		return messages.ErrUnavailable.Errorf("the node takes no more part in its cluster")
	case local == nil:
	case local.Space().Full():
		return messages.ErrUnavailable.Errorf("the store takes no new rows while its disk is full")
	case local.Stopped() != nil:
		return messages.ErrUnavailable.Errorf("the store stopped writing after a failure of its storage")
	}
	answer(x, http.StatusOK, map[string]string{"status": "ok"})
	return nil
}

var errStoreClosed = messages.ErrClosed.Errorf("the store is closed")

// readiness names no relation and no cause, because its route needs no token.
type readiness struct {
	Status   string                 `json:"status"`
	Problems []messages.ProblemKind `json:"problems"`
}

// reportReadiness fails only if the server needs a restart, is stopping, or is a node with no leader. With any other
// problem it still serves most requests, those that mend the problem among them, so a load balancer should keep it.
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
		return errStoreClosed
	}
	code, r := http.StatusOK, readiness{Status: "ok", Problems: []messages.ProblemKind{}}
	problems, ready := x.store.Condition()
	for _, p := range problems {
		r.Status = "degraded"
		if !slices.Contains(r.Problems, p.Kind) {
			r.Problems = append(r.Problems, p.Kind)
		}
	}
	if !ready {
		r.Status = "unavailable"
	}
	if r.Status == "unavailable" || strict && r.Status != "ok" {
		code = http.StatusServiceUnavailable
	}
	answer(x, code, r)
	return nil
}
