package actors

import (
	"context"
	"log/slog"
	"path/filepath"

	"go.opentelemetry.io/otel/trace"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/tracing"
	"github.com/leatdb/leat/journal/timeline"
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

// openTraces gives the store those of earlier commits. A node loads them once, and saves them when it closes.
func (s *Store) openTraces() {
	if s.Member == nil {
		s.saveTraces = loadTraces(s.env.Traces, s.Dir, s.Moment(), s.Logger)
		if s.journal.IsAlone() {
			s.saveTraces = func() {}
		}
		return
	}
	kept := s.Member.Kept
	s.env.Traces, s.saveTraces = &kept.Traces, func() {}
	if kept.saveTraces == nil {
		kept.saveTraces = loadTraces(&kept.Traces, s.Dir, s.Moment(), s.Logger)
	}
}

// loadTraces reads those that were saved, and returns what saves them again.
func loadTraces(traces *tracing.Commits, dir string, through timeline.Moment, logger *slog.Logger) (save func()) {
	if dir == "" {
		return func() {}
	}
	path := filepath.Join(dir, tracesFile)
	if err := traces.Load(path, through); err != nil {
		logger.Warn("leat: the traces of earlier commits cannot be read, so their consumers start new ones",
			"error", err)
	}
	return func() {
		if err := traces.Save(path); err != nil {
			logger.Warn("leat: the traces of the latest commits cannot be saved, so their consumers start new ones",
				"error", err)
		}
	}
}
