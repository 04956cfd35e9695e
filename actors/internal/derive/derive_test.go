package derive_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/leatdb/leat/actors/internal/commit/committest"
	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/actors/internal/derive"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/internal/run/runtest"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/messages"
)

type rig struct {
	*committest.Writer
	all *derive.Maintainers
}

func newRig(t *testing.T) *rig {
	r := &rig{Writer: committest.New(t)}
	routers := deliver.NewRouters(r.Env, func(generation uint64) string { return r.all.StallOf(generation) })
	r.all = derive.NewMaintainers(r.Env, derive.Config{
		Committer: r.Committer, Streams: r.Streams, Room: r.Room(), Routers: routers,
	})
	r.OnEntry = func(applied journal.Applied) { // routers are told of no commit, so only a cut moves a maintainer on
		if applied.DerivedChanged {
			r.all.CatalogChanged()
		}
	}
	t.Cleanup(routers.Stop)
	return r
}

// copyTo declares a transform that copies one stream to a new one, unless check fails.
func (r *rig) copyTo(from, into string, check func() error) {
	request := &messages.CreateTransform{
		Name: "to_" + into, Source: messages.Target{Name: from}, Into: into,
		Definition: new(r.Relation("logs").Definition()),
		Func:       func(c messages.Commit) (messages.Rows, error) { return c.Rows, check() },
	}
	runtest.Expect[*messages.Described](r.Open(func(c *run.Call) error {
		r.all.CreateTransform(c, request)
		return nil
	}))
}

// headAtCut appends a row, and returns the head that a read of a relation then sees.
func (r *rig) headAtCut(t *testing.T, number int32, name string) (uint64, error) {
	runtest.Expect[*messages.Appended](r.Send(messages.Terms{}, runtest.Lines("a", number)...))
	state := journaltest.Must(r.all.Await(t.Context(), derive.Writing(name)))
	defer state.Unpin()
	relation, err := state.Find(messages.Target{Name: name})
	if err != nil {
		return 0, err
	}
	return relation.Head(), nil
}

func TestACutWaitsForAWholeChainOfTransforms(t *testing.T) {
	r := newRig(t)
	r.copyTo("logs", "first", func() error { return nil })
	r.copyTo("first", "second", func() error { return nil })
	for number := range int32(3) {
		if head, err := r.headAtCut(t, number, "second"); err != nil || head != uint64(number)+1 {
			t.Fatalf("after %d rows the read saw %d, %v", number+1, head, err)
		}
	}
}

func TestAFailureStallsAllThatFollowsUntilItIsResumed(t *testing.T) {
	r := newRig(t)
	var mended atomic.Bool
	r.copyTo("logs", "first", func() error {
		if !mended.Load() {
			panic("not yet")
		}
		return nil
	})
	r.copyTo("first", "second", func() error { return nil })
	if _, err := r.headAtCut(t, 1, "second"); !errors.Is(err, messages.ErrStalled) {
		t.Fatalf("got %v, want stalled", err)
	}
	if reason := r.all.StallOf(r.Relation("second").Generation()); !strings.Contains(reason, "not yet") {
		t.Errorf("the reason is %q", reason)
	}
	mended.Store(true)
	transform := journaltest.Must(r.State().Lookup(messages.Target{Name: "to_first"}))
	runtest.Expect[*messages.Described](r.Open(func(c *run.Call) error { return r.all.Resume(c, transform) }))
	if head, err := r.headAtCut(t, 2, "second"); err != nil || head != 2 {
		t.Errorf("after resuming the read saw %d, %v; want both rows", head, err)
	}
}
