package web_test

import (
	"strings"
	"testing"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/leatdb/leat"
)

const (
	traceID     = "4bf92f3577b34da6a3ce929d0e0e4736"
	traceParent = "00-" + traceID + "-00f067aa0ba902b7-01"
)

func TestAServerWithNoProviderPassesTracesOn(t *testing.T) {
	r := newRig(t)
	r.share()
	const header = "Traceparent: " + traceParent
	r.post(rows, `{"key":"a","n":1,"body":""}`, header).ok()
	r.post(rows, `{"key":"b","n":1,"body":""}`, header+"-and-more").ok()
	r.post("/v1/sql", `{"sql":"INSERT INTO events VALUES ('c', 1, '')"}`, header).ok().text()
	r.post("/v1/commit", `{"writes":[{"relation":"events","rows":{"key":"d","n":1,"body":""}}]}`, header).ok()

	_, jobs := r.worker("?concurrency=4")
	for _, traced := range []bool{true, false, true, true} {
		job := jobs.next().text
		same(r, "traced: "+job, strings.HasSuffix(job, `"traceparent":"`+traceParent+`"}`), traced)
	}

	const all = changes + "?from=1&follow=false"
	const traceLine = `{"op":"trace","traceparent":"` + traceParent + `"}` + "\n"
	traced := r.get(all + "&trace").ok().text()
	same(r, "the lines of traces", strings.Count(traced, traceLine+`{"op":"insert"`), 3)
	same(r, "the other lines", strings.ReplaceAll(traced, traceLine, ""), r.get(all).ok().text())
}

func TestAStatementOverHTTPIsTracedToAGoSubscriber(t *testing.T) {
	r := newRig(t)
	spans := tracetest.NewSpanRecorder()
	provider := leat.WithTracerProvider(sdk.NewTracerProvider(sdk.WithSpanProcessor(spans)))
	client := need(leat.Dial(r.ctx, r.server.URL+prefix, provider))(r)
	defer func() { r.check(client.Close()) }()
	need(r.db.Exec(r.ctx, "INSERT INTO orders VALUES (1, 'a')"))(r)
	r.post("/v1/sql", `{"sql":"UPDATE orders SET customer = 'b'"}`, "Traceparent: "+traceParent).ok().text()
	for step, err := range client.Subscribe(r.ctx, "orders", leat.FromStart()) {
		r.check(err)
		if step.Marker == leat.CaughtUp {
			break
		}
	}
	same(r, "the spans", len(spans.Ended()), 1)
	same(r, "the trace", spans.Ended()[0].Parent().TraceID().String(), traceID)
}
