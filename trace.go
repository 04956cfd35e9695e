package leat

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/tracing"
	"github.com/leatdb/leat/messages"
)

// WithTracerProvider records OpenTelemetry spans for writes and statements, and for the subscribers, workers and
// entities that they reach. No span has a value, a key or SQL. Without it nothing is recorded: the global provider
// is not used.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return func(s *settings) { s.tracer = tracing.New(provider) }
}

// ContinueTrace returns a context whose spans and writes belong to the trace of a commit, given its TraceParent.
// If that is empty it returns ctx. A worker's handler is given such a context already.
func ContinueTrace(ctx context.Context, traceParent string) context.Context {
	return tracing.Continue(ctx, traceParent)
}

// yieldStep gives a subscriber a step. One that is part of a trace has a span for as long as the subscriber takes.
func (db *DB) yieldStep(
	ctx context.Context, request messages.Request, step messages.Commit, yield func(messages.Commit, error) bool,
) bool {
	subscribe, follows := request.(*messages.Subscribe)
	if db.tracer == nil || step.TraceParent == "" || !follows {
		return yield(step, nil)
	}
	span := db.tracer.Receive(ctx, cmp.Or(step.Relation, subscribe.Relation.Name), step.Last, step.TraceParent)
	defer span.End(nil)
	step.TraceParent = span.TraceParent
	return yield(step, nil)
}

var errPanicked = errors.New("the handler panicked")

// traceJobs gives each job a span, which is in its handler's context.
func (db *DB) traceJobs(subscription string, handle blocking.Handler) blocking.Handler {
	if db.tracer == nil {
		return handle
	}
	return func(ctx context.Context, job messages.Job, ackWait time.Duration) (transacted bool, err error) {
		ctx, span := db.tracer.Work(ctx, subscription, job)
		err = errPanicked // unless it returns
		defer func() { span.End(err) }()
		return handle(ctx, job, ackWait)
	}
}
