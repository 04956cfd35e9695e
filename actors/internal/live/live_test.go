package live_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/leatdb/leat/actors/internal/commit/committest"
	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/actors/internal/derive"
	"github.com/leatdb/leat/actors/internal/live"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/internal/run/runtest"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// echo plans every query as "the changes of logs, after an empty first result".
type echo struct{ shape plan.Shape }

func (e echo) Plan(_ context.Context, s plan.Statement) (plan.Plan, error) {
	logs, err := s.State.Find(messages.Target{Name: "logs"})
	if err != nil {
		return nil, err
	}
	e.shape = plan.Shape{
		Schema: logs.Schema(), Sources: []uint64{logs.Generation()}, Fingerprint: uint64(len(s.Text)),
		Feed: &plan.Feed{Resumes: true},
	}
	return e, nil
}

func (e echo) Shape() plan.Shape { return e.shape }
func (echo) Next(context.Context) (messages.Commit, bool, error) {
	return messages.Commit{}, false, nil
}
func (echo) Close() {}

func (echo) Apply(_ context.Context, source *messages.Commit) (messages.Commit, error) {
	return messages.Commit{Rows: source.Rows, First: source.First}, nil
}

func (echo) Refresh(context.Context, *journal.State) (messages.Commit, error) {
	return messages.Commit{}, errors.ErrUnsupported
}

type rig struct {
	*committest.Writer
	queries *live.Queries
}

func newRig(t *testing.T) *rig {
	w := committest.New(t)
	views := derive.NewMaintainers(w.Env, derive.Config{})
	routers := deliver.NewRouters(w.Env, views.StallOf)
	w.OnEntry = func(applied journal.Applied) { routers.Published(applied.Touched) }
	t.Cleanup(routers.Stop)
	feeds := deliver.NewSubscriptions(w.Env, routers, views, w.Committer, w.Streams)
	return &rig{w, &live.Queries{Env: w.Env, Planner: echo{}, Views: views, Feeds: feeds, Routers: routers}}
}

func (r *rig) start(sql string, after messages.Cursor) *runtest.Request {
	return r.Open(func(c *run.Call) error { return r.queries.Start(c, &messages.Live{SQL: sql, After: after}) })
}

func (r *rig) append(number int32) {
	runtest.Expect[*messages.Appended](r.Send(messages.Terms{}, runtest.Lines("a", number)...))
}

func last(steps []messages.Commit) messages.Commit { return steps[len(steps)-1] }

func TestAQueryGoesOnFromItsOwnCursorAndFromNoOther(t *testing.T) {
	r := newRig(t)
	first := r.start("q", "")
	first.Steps(runtest.Is(messages.CaughtUp))
	r.append(1)
	cursor := last(first.Steps(runtest.Is(""))).Cursor
	r.append(2)

	steps := r.start("q", cursor).Steps(runtest.Is(messages.CaughtUp))
	if len(steps) != 3 || steps[0].Marker != messages.SchemaMarker || steps[1].First != 2 {
		t.Errorf("got %+v, want the schema, row 2 and caught_up", steps)
	}
	r.start("another", cursor).ExpectFailure(messages.ErrInvalid)
	r.start("q", cursor[1:]).ExpectFailure(messages.ErrInvalid)
}

func TestATrimResetsAQueryOfAStream(t *testing.T) {
	r := newRig(t)
	r.append(1)
	query := r.start("q", "")
	query.Steps(runtest.Is(messages.CaughtUp))
	runtest.Expect[*messages.Described](r.Open(func(c *run.Call) error {
		return r.Streams.Alter(c, r.Relation("logs"), messages.Trim{Before: 2}, r.State().LastGeneration())
	}))
	var markers []messages.Marker
	for _, step := range query.Steps(runtest.Is(messages.CaughtUp)) {
		markers = append(markers, step.Marker)
	}
	want := []messages.Marker{messages.Reset, messages.SchemaMarker, messages.CaughtUp}
	if !slices.Equal(markers, want) {
		t.Errorf("got %v, want %v", markers, want)
	}
}
