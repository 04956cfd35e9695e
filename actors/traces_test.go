package actors

import (
	"context"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace/noop"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/tracing"
	"github.com/leatdb/leat/messages"
)

func TestTracingAllocatesNothingWithNoProvider(t *testing.T) {
	s := &Store{env: &run.Env{Traces: new(tracing.Commits)}}
	c := s.env.NewCall(1, call.Local, call.OnLast(func(messages.Reply) {}))
	request := new(messages.Append)
	delivery := &messages.Delivery{Commits: []messages.Commit{{Last: 1, Time: time.Now()}}}
	jobs := &messages.Leased{Jobs: []messages.Job{{Change: delivery.Commits[0]}}}
	writeAndDeliver := func() {
		ctx := call.WithTraceParent(context.Background(), tracing.Checked(call.TraceParentOf(nil)))
		s.trace(ctx, c, request)
		c.Reply(delivery)
		c.Reply(jobs)
	}
	if n := testing.AllocsPerRun(100, writeAndDeliver); n != 0 {
		t.Errorf("with no provider there are %v allocations", n)
	}
	s.Tracer = tracing.New(noop.NewTracerProvider())
	if testing.AllocsPerRun(1, writeAndDeliver) == 0 {
		t.Error("with a provider there are no allocations either, so this measures nothing")
	}
}
