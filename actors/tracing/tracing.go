// Package tracing makes OpenTelemetry spans, and remembers which trace each commit belongs to.
//
// Between goroutines and processes a span is named by its traceparent, which is the text of the W3C header, or "" for
// none. So a store passes traces on even if it has no provider. A span never has a value, a key, SQL or the text of an
// error, which may quote any of those.
//
// It is part of the engine, and is not offered to users.
package tracing

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
)

// Continue returns a context whose spans are children of the one that a traceparent names. With a malformed or an
// empty one it returns ctx.
func Continue(ctx context.Context, traceParent string) context.Context {
	if traceParent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{call.TraceHeader: traceParent})
}

// ParentOf returns the traceparent of a context's span.
func ParentOf(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[call.TraceHeader]
}

// Checked returns a traceparent from outside as this package spells it, or "" if it is malformed.
func Checked(traceParent string) string { return ParentOf(Continue(context.Background(), traceParent)) }

// Tracer makes spans. It is nil where there is no provider, and callers then leave it alone.
type Tracer struct{ tracer trace.Tracer }

// New returns the tracer of a provider, which may be nil.
func New(provider trace.TracerProvider) *Tracer {
	if provider == nil {
		return nil
	}
	return &Tracer{provider.Tracer("github.com/leatdb/leat")}
}

// Of returns the tracer of a store or a client, if that has one.
func Of(sender call.Sender) *Tracer {
	if traced, ok := sender.(interface{ Tracing() *Tracer }); ok {
		return traced.Tracing()
	}
	return nil
}

// Span is one in progress.
type Span struct {
	span trace.Span
	// TraceParent names it to its children.
	TraceParent string
}

func (t *Tracer) start(
	ctx context.Context, name string, kind trace.SpanKind, attributes ...attribute.KeyValue,
) (context.Context, *Span) {
	ctx, span := t.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(attributes...))
	return ctx, &Span{span: span, TraceParent: ParentOf(ctx)}
}

// End ends the span, as failed unless err is nil.
func (s *Span) End(err error) {
	if err != nil {
		code := "_OTHER" // OpenTelemetry's word for an error of no known kind
		if coded, ok := errors.AsType[*messages.Error](err); ok {
			code = string(coded.Code)
		}
		s.span.SetAttributes(attribute.String("error.type", code))
		s.span.SetStatus(codes.Error, "")
	}
	s.span.End()
}
