package tracing

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
)

const (
	relationKey     = attribute.Key("leat.relation")
	subscriptionKey = attribute.Key("leat.subscription")
	firstKey        = attribute.Key("leat.first_seq")
	lastKey         = attribute.Key("leat.last_seq")
	attemptKey      = attribute.Key("leat.attempt")
	commandKey      = attribute.Key("leat.command")
)

// Request starts the span of a write or a statement, and returns its traceparent and a sink that ends it. Its parent
// is the span of ctx, or else the one that is named. Other requests have no span, and get back what they gave.
func (t *Tracer) Request(
	ctx context.Context, parent string, kind trace.SpanKind, request messages.Request, sink call.Sink,
) (string, call.Sink) {
	var name string
	var attributes []attribute.KeyValue
	switch r := request.(type) {
	case *messages.Append:
		name, attributes = "leat.append", append(attributes, relationKey.String(r.Relation.Name))
	case *messages.Ingest:
		name, attributes = "leat.ingest", append(attributes, relationKey.String(r.Relation.Name))
	case *messages.Transact:
		name = "leat.commit"
	case *messages.Query:
		name = "leat.sql"
	default:
		return parent, sink
	}
	if !trace.SpanContextFromContext(ctx).IsValid() {
		ctx = Continue(ctx, parent)
	}
	_, span := t.start(ctx, name, kind, attributes...)
	return span.TraceParent, ending{span, sink}
}

// ending ends a request's span just before its final reply.
type ending struct {
	*Span
	sink call.Sink
}

func (e ending) Deliver(reply messages.Reply, last bool) {
	if last {
		var receipt messages.Receipt
		switch r := reply.(type) {
		case *messages.Appended:
			receipt = r.Receipt
		case *messages.Done:
			receipt = r.Receipt
		}
		if receipt.Last != 0 {
			e.span.SetAttributes(firstKey.Int64(int64(receipt.First)), lastKey.Int64(int64(receipt.Last)))
		}
		var err error
		if failed, ok := reply.(*messages.Failed); ok {
			err = failed.Err
		}
		e.End(err)
	}
	e.sink.Deliver(reply, last)
}

// Receive starts the span in which a subscriber handles a step that is part of a trace.
func (t *Tracer) Receive(ctx context.Context, relation string, last uint64, parent string) *Span {
	_, span := t.start(Continue(ctx, parent), "leat.receive", trace.SpanKindConsumer,
		relationKey.String(relation), lastKey.Int64(int64(last)))
	return span
}

// Work starts the span of a job, and returns the context for its handler.
func (t *Tracer) Work(ctx context.Context, subscription string, job messages.Job) (context.Context, *Span) {
	return t.start(Continue(ctx, job.Change.TraceParent), "leat.work", trace.SpanKindConsumer,
		subscriptionKey.String(subscription), lastKey.Int64(int64(job.Change.Last)), attemptKey.Int(job.Attempt))
}

// Command starts the span in which an entity carries out a command, of which only the type is recorded.
func (t *Tracer) Command(parent, stream string, command any) *Span {
	_, span := t.start(Continue(context.Background(), parent), "leat.entity", trace.SpanKindInternal,
		relationKey.String(stream), commandKey.String(fmt.Sprintf("%T", command)))
	return span
}
