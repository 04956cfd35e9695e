package deliver_test

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/leatdb/leat/actors/internal/commit/committest"
	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/internal/run/runtest"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// writers stands in for views and transforms, of which all are stalled for one reason or none is.
type writers struct{ stall atomic.Value }

func (w *writers) StallOf(uint64) string {
	reason, _ := w.stall.Load().(string)
	return reason
}

func (*writers) ShowsErased(*journal.Relation) bool { return false }

func (*writers) CutFor(*run.Call, []uint64, func()) deliver.Cut { panic("the stream has no writers") }

type rig struct {
	*committest.Writer
	writers       writers
	routers       *deliver.Routers
	subscriptions *deliver.Subscriptions
}

func newRig(t *testing.T) *rig {
	r := &rig{Writer: committest.New(t)}
	r.routers = deliver.NewRouters(r.Env, r.writers.StallOf)
	r.subscriptions = deliver.NewSubscriptions(r.Env, r.routers, &r.writers, r.Committer, r.Streams)
	r.OnEntry = func(applied journal.Applied) { r.routers.Published(applied.Touched) }
	t.Cleanup(r.routers.Stop)
	return r
}

func (r *rig) subscribe(request messages.Subscribe) *runtest.Request {
	request.Relation.Name, request.From.Beginning = "logs", true
	return r.Open(func(c *run.Call) error { return r.subscriptions.Subscribe(c, &request) })
}

func (r *rig) append(session string, number int32) messages.Receipt {
	return runtest.Expect[*messages.Appended](r.Send(messages.Terms{}, runtest.Lines(session, number)...)).Receipt
}

// commitsThrough returns where each of a subscription's next commits ends, up to one.
func commitsThrough(r *runtest.Request, last uint64) (ends []uint64) {
	for _, step := range r.Steps(func(step messages.Commit) bool { return step.Last >= last }) {
		if step.Marker == "" {
			ends = append(ends, step.Last)
		}
	}
	return ends
}

func TestASubscriberGetsItsKeyFromStorageAndThenFromTheRouter(t *testing.T) {
	r := newRig(t)
	r.append("a", 1)
	r.append("b", 1)
	sub := r.subscribe(messages.Subscribe{Selection: messages.Selection{Keys: []messages.Key{{"a"}}}})
	if got := commitsThrough(sub, 2); !slices.Equal(got, []uint64{1}) {
		t.Errorf("it caught up with %v, want [1]", got)
	}
	for number, session := range []string{"b", "a", "a", "b"} {
		r.append(session, int32(2+number))
	}
	if got := commitsThrough(sub, 6); !slices.Equal(got, []uint64{4, 5}) {
		t.Errorf("it followed with %v, want [4 5] and progress", got)
	}
}

func TestASubscriberThatRunsOutOfCreditMissesNothing(t *testing.T) {
	r := newRig(t)
	r.Env.Tuning.WindowBytes = 2
	sub := r.subscribe(messages.Subscribe{})
	sub.Steps(runtest.Is(messages.CaughtUp))
	for number := range int32(5) {
		r.append("a", number)
	}
	if len(sub.Replies) > 1 {
		t.Errorf("it was sent %d deliveries on the credit for one", len(sub.Replies))
	}
	if got := commitsThrough(sub, 5); !slices.Equal(got, []uint64{1, 2, 3, 4, 5}) {
		t.Errorf("got %v", got)
	}
}

func TestASubscriberIsToldOfAStallAndOfItsEnd(t *testing.T) {
	r := newRig(t)
	sub := r.subscribe(messages.Subscribe{})
	sub.Steps(runtest.Is(messages.CaughtUp))
	for _, want := range []messages.Commit{{Marker: messages.Stalled, Reason: "why"}, {Marker: messages.Resumed}} {
		r.writers.stall.Store(want.Reason)
		r.routers.StallChanged(r.Relation("logs").Generation())
		if got := sub.Steps(runtest.Is(want.Marker)); len(got) != 1 || got[0].Reason != want.Reason {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestANamedSubscriptionGoesOnFromItsFirstUnacknowledgedCommit(t *testing.T) {
	r := newRig(t)
	receipts := []messages.Receipt{r.append("a", 1), r.append("a", 2), r.append("a", 3)}
	named := messages.Subscribe{Name: "mailer"}
	holder := r.subscribe(named)
	holder.Steps(runtest.Is(messages.CaughtUp))
	r.subscribe(named).ExpectFailure(messages.ErrConflict)
	for _, i := range []int{2, 0} {
		ack := &messages.Ack{Subscription: "mailer", Cursor: receipts[i].Cursor}
		runtest.Expect[*messages.Done](r.Open(func(c *run.Call) error { return r.subscriptions.Ack(c, ack) }))
	}
	holder.Cancel()
	if got := commitsThrough(r.subscribe(named), 3); !slices.Equal(got, []uint64{2, 3}) {
		t.Errorf("the next holder got %v, want [2 3]", got)
	}
}
