package actors

import (
	"context"
	"path/filepath"

	"go.opentelemetry.io/otel/trace"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/tracing"
	"github.com/leatdb/leat/messages"
)

// tracesFile keeps the traces of the latest commits while the store is closed. Nothing else depends on it.
const tracesFile = "leat.traces"

// Tracing returns what makes the store's spans, or nil.
func (s *Store) Tracing() *tracing.Tracer { return s.Tracer }

// trace gives a call the traceparent that its commit will have: that of its own span, or else of its sender's.
func (s *Store) trace(ctx context.Context, c *run.Call, request messages.Request) {
	if s.Tracer == nil && c.Origin.TraceParent == "" {
		return
	}
	origin := *c.Origin
	origin.TraceParent = tracing.Checked(origin.TraceParent)
	if s.Tracer != nil {
		sink := c.SwapSink(nil)
		origin.TraceParent, sink = s.Tracer.Request(ctx, origin.TraceParent, trace.SpanKindProducer, request, sink)
		c.SwapSink(sink)
	}
	c.Origin = &origin
}

func (s *Store) loadTraces() {
	if s.Dir == "" {
		return
	}
	if err := s.env.Traces.Load(filepath.Join(s.Dir, tracesFile), s.Moment()); err != nil {
		s.Logger.Warn("leat: the traces of earlier commits cannot be read, so their consumers start new ones",
			"error", err)
	}
}

func (s *Store) saveTraces() {
	if s.Dir == "" || s.journal.IsAlone() {
		return
	}
	if err := s.env.Traces.Save(filepath.Join(s.Dir, tracesFile)); err != nil {
		s.Logger.Warn("leat: the traces of the latest commits cannot be saved, so their consumers will start new ones",
			"error", err)
	}
}
