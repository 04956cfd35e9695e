package leat_test

import (
	"context"
	"fmt"
	"os"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/leatdb/leat"
)

func ExampleWithTracerProvider() {
	ctx, dir := context.Background(), or(os.MkdirTemp("", "leat"))
	defer os.RemoveAll(dir)
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))

	db := or(leat.Open(ctx, dir, leat.WithTracerProvider(provider)))
	defer db.Close()
	sales, parcels := or(leat.Declare[Sale](ctx, db, "sales")), or(leat.Declare[Sale](ctx, db, "parcels"))
	or(sales.Append(ctx, []Sale{{"lamp"}}))

	for commit, err := range sales.Subscribe(ctx, leat.FromStart()) {
		if err != nil || commit.Marker == leat.CaughtUp {
			break
		}
		ctx := leat.ContinueTrace(ctx, commit.TraceParent)
		or(parcels.Append(ctx, []Sale{commit.Changes[0].Row}))
	}

	spans := recorder.Started()
	for _, span := range spans {
		fmt.Println(span.Name(), span.SpanContext().TraceID() == spans[0].SpanContext().TraceID())
	}
	// Output:
	// leat.append true
	// leat.receive true
	// leat.append true
}
