package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/asynkron/protoactor-go/actor"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// recording is a provider that keeps its spans. Each test's trace is told from the others' by its ID.
type recording struct {
	*sdk.TracerProvider
	spans *tracetest.SpanRecorder
}

func newRecording() recording {
	spans := tracetest.NewSpanRecorder()
	return recording{sdk.NewTracerProvider(sdk.WithSpanProcessor(spans)), spans}
}

// begin returns the context of a new trace.
func (p recording) begin(ctx context.Context) context.Context {
	ctx, span := p.Tracer("test").Start(ctx, "request")
	span.End()
	return ctx
}

func (p recording) of(ctx context.Context) []sdk.ReadOnlySpan {
	synctest.Wait()
	return slices.DeleteFunc(p.spans.Ended(), func(s sdk.ReadOnlySpan) bool {
		return s.SpanContext().TraceID() != trace.SpanContextFromContext(ctx).TraceID()
	})
}

// paths returns the names on the way to each span of a trace that has no children. A client's span and its server's
// count as one, so that every way to reach a store gives the same.
func (p recording) paths(ctx context.Context) (paths []string) {
	spans := p.of(ctx)
	var walk func(parent trace.SpanID, path string)
	walk = func(parent trace.SpanID, path string) {
		leaf := true
		for _, s := range spans {
			if s.Parent().SpanID() != parent {
				continue
			}
			leaf = false
			if s.SpanKind() == trace.SpanKindClient {
				walk(s.SpanContext().SpanID(), path)
			} else {
				walk(s.SpanContext().SpanID(), path+" "+strings.TrimPrefix(s.Name(), "leat."))
			}
		}
		if leaf {
			paths = append(paths, strings.TrimSpace(path))
		}
	}
	walk(trace.SpanID{}, "")
	slices.Sort(paths)
	return paths
}

func (p recording) expect(ctx context.Context, r *rig.Rig, want ...string) {
	r.Helper()
	if got := p.paths(ctx); !slices.Equal(got, want) {
		r.Fatalf("the trace has\n%q, want\n%q", got, want)
	}
}

// handleJobs runs a worker of the subscription "jobs" until it has nothing to do.
func handleJobs(r *rig.Rig, handle func(context.Context, *leat.Job[rig.Event]) error) {
	ctx, stop := context.WithCancel(r.Ctx)
	stopped := make(chan error)
	go func() { stopped <- leat.Work(ctx, r.DB, "jobs", 1, handle) }()
	synctest.Wait()
	stop()
	if err := <-stopped; !errors.Is(err, context.Canceled) {
		r.Fatal(err)
	}
}

func shareEvents(r *rig.Rig) {
	r.OK(r.DB.DeclareSubscription(r.Ctx, "jobs", "events", leat.SubscriptionOptions{Shared: true}))
}

type tracedTally struct{ N int64 }

var tracedTallies = entity.Behavior[tracedTally, int64, tracedTally]{
	Stream: "tallies",
	Events: map[string]tracedTally{"added": {}},
	Decide: func(_ tracedTally, n int64) ([]tracedTally, error) { return []tracedTally{{n}}, nil },
	Apply:  func(t, added tracedTally) tracedTally { return tracedTally{t.N + added.N} },
}

func TestATraceFollowsAWriteToAllThatItReaches(t *testing.T) {
	p := newRecording()
	rig.EachWay(t, func(r *rig.Rig) {
		shareEvents(r)
		results, err := leat.Declare[rig.Event](r.Ctx, r.DB, "results")
		r.OK(err)
		tallies, err := entity.Start(r.Ctx, r.DB, tracedTallies)
		r.OK(err)
		defer tallies.Stop()

		ctx := p.begin(r.Ctx)
		_, err = r.Events.Append(ctx, rig.EventsOf("secret", 1, 1))
		r.OK(err)
		handleJobs(r, func(ctx context.Context, job *leat.Job[rig.Event]) error {
			_, err := r.DB.Commit(ctx, r.Events.Appending(nil), job.Acking(), results.Appending([]rig.Event{job.Row}))
			return err
		})
		for commit, err := range results.Subscribe(r.Ctx, leat.FromStart()) {
			r.OK(err)
			_, err = tallies.Do(leat.ContinueTrace(r.Ctx, commit.TraceParent), "secret", 1)
			r.OK(err)
			break
		}
		for step, err := range r.DB.Subscribe(r.Ctx, "tallies", leat.FromStart(), leat.Also("events")) {
			r.OK(err)
			if step.Marker == leat.CaughtUp {
				break
			}
		}
		p.expect(ctx, r, "request append receive", "request append work commit receive entity append receive")
		for _, s := range p.of(ctx) {
			if text := fmt.Sprint(tracetest.SpanStubFromReadOnlySpan(s)); strings.Contains(text, "secret") {
				r.Errorf("a span has a key: %s", text)
			}
		}
	}, leat.WithTracerProvider(p))
}

func TestEachCommitKeepsItsOwnTrace(t *testing.T) {
	p := newRecording()
	rig.EachWay(t, func(r *rig.Rig) {
		appended, ingested, sent := p.begin(r.Ctx), p.begin(r.Ctx), p.begin(r.Ctx)
		_, err := r.Events.Append(appended, rig.EventsOf("a", 1, 1))
		r.OK(err)
		_, err = r.Events.Ingest(ingested, func(yield func(rig.Event, error) bool) { yield(rig.Event{N: 2}, nil) })
		r.OK(err)

		system, span := r.DB.ActorSystem(), trace.SpanContextFromContext(sent)
		envelope := &actor.MessageEnvelope{
			Message: &messages.Append{Relation: r.Events.Target(), Rows: messages.Structs(rig.EventsOf("a", 3, 1))},
		}
		envelope.SetHeader("traceparent", fmt.Sprintf("00-%s-%s-01", span.TraceID(), span.SpanID()))
		system.Root.Send(r.DB.PID(), envelope)
		synctest.Wait()

		for commit, err := range r.Events.Subscribe(r.Ctx, leat.FromStart()) {
			r.OK(err)
			if commit.Marker == leat.CaughtUp {
				break
			}
		}
		p.expect(appended, r, "request append receive")
		p.expect(ingested, r, "request ingest receive")
		p.expect(sent, r, "request append receive")
	}, leat.WithTracerProvider(p))
}

func TestAFailedSpanHasOnlyTheCodeOfItsError(t *testing.T) {
	p := newRecording()
	rig.EachWay(t, func(r *rig.Rig) {
		shareEvents(r)
		ctx := p.begin(r.Ctx)
		_, err := r.Events.Append(ctx, rig.EventsOf("secret", 1, 1))
		r.OK(err)
		handleJobs(r, func(ctx context.Context, _ *leat.Job[rig.Event]) error {
			_, err := r.Events.Append(ctx, rig.EventsOf("secret", 2, 1), leat.IfKeySeq("secret", 7))
			panic(fmt.Sprint("secret: ", err))
		})
		failed := map[string]string{}
		for _, s := range p.of(ctx) {
			if text := fmt.Sprint(tracetest.SpanStubFromReadOnlySpan(s)); strings.Contains(text, "secret") {
				r.Errorf("a span has a key: %s", text)
			}
			if s.Status().Code == codes.Error {
				failed[s.Name()] = s.Attributes()[len(s.Attributes())-1].Value.AsString()
			}
		}
		if got, want := fmt.Sprint(failed), "map[leat.append:conflict leat.work:_OTHER]"; got != want {
			r.Errorf("the failed spans are %s, want %s", got, want)
		}
	}, leat.WithTracerProvider(p))
}

func TestAWorkerAfterARestartIsStillInTheTrace(t *testing.T) {
	p := newRecording()
	rig.Local(t, func(r *rig.Rig) {
		shareEvents(r)
		ctx := p.begin(r.Ctx)
		_, err := r.Events.Append(ctx, rig.EventsOf("a", 1, 1))
		r.OK(err)
		r.Reopen()
		handleJobs(r, func(context.Context, *leat.Job[rig.Event]) error { return nil })
		p.expect(ctx, r, "request append work")
	}, leat.WithTracerProvider(p))
}
