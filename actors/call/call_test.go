package call_test

import (
	"context"
	"errors"
	"testing"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
)

// sender answers each request with a reply at once or, if it has none, never.
type sender struct {
	reply messages.Reply
	sent  func()
}

func (s sender) Send(_ context.Context, _ messages.Request, sink call.Sink) call.Flow {
	if s.reply != nil {
		sink.Deliver(s.reply, true)
	}
	if s.sent != nil {
		s.sent()
	}
	return s
}

func (sender) Handled(int) {}
func (sender) Cancel()     {}

func TestAskSaysWhenItDoesNotKnowTheOutcome(t *testing.T) {
	refusal := &messages.Failed{Err: messages.ErrConflict.Errorf("no")}
	for name, c := range map[string]struct {
		reply messages.Reply
		want  error
	}{
		"unanswered": {nil, messages.ErrOutcomeUnknown},
		"refused":    {refusal, messages.ErrConflict},
		"cancelled":  {&messages.Done{Cancelled: true}, context.Canceled},
		"done":       {new(messages.Done), nil},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		if _, err := call.Ask(ctx, sender{c.reply, cancel}, new(messages.Append)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		cancel()
	}
}

func TestEachLevelOfAccessAllowsItsRequestsAndNoMore(t *testing.T) {
	needs := map[call.Access][]messages.Request{
		call.ReadOnly: {new(messages.Query), new(messages.Scan), new(messages.Live), new(messages.Subscribe)},
		call.ReadWrite: {
			new(messages.Append), new(messages.Drop), new(messages.Ack), &messages.Subscribe{Name: "kept"},
		},
		call.Owner: {new(messages.Backup), new(messages.SetArchive)},
	}
	for needed, requests := range needs {
		for _, request := range requests {
			for access := range call.Owner + 1 {
				err := call.OriginOf(call.WithAccess(t.Context(), access)).Allows(call.TraitsOf(request).Access)
				if refused := errors.Is(err, messages.ErrUnauthorized); refused != (access < needed) {
					t.Errorf("a %T with access %d: %v", request, access, err)
				}
			}
		}
	}
}

// host passes on which of its requests are cancelled or ended.
type host struct {
	sender
	ended chan error
}

func (h host) Prepare(string, messages.Request, call.Sink) call.Prepared { return h }

func (host) Start(string)      {}
func (host) Handled(int)       {}
func (h host) Cancel()         { h.ended <- context.Canceled }
func (h host) End(cause error) { h.ended <- cause }

func TestAProcessEndsALastingRequestWhenItsIDIsReusedOrItsSenderStops(t *testing.T) {
	system, ended := actor.NewActorSystem(), make(chan error, 10)
	process := call.NewProcess(system, host{ended: ended}, messages.Limits{}, 1)
	if found, _ := call.HostAt(system, process.PID()).(host); found.ended != ended {
		t.Error("the PID does not lead to its host")
	}
	from := system.Root.Spawn(actor.PropsFromFunc(func(actor.Context) {}))
	for range 2 {
		system.Root.RequestWithCustomSender(process.PID(), &messages.Subscribe{ID: 1}, from)
	}
	if err := <-ended; !errors.Is(err, messages.ErrInvalid) {
		t.Errorf("a second use of the ID gave %v", err)
	}
	system.Root.Stop(from)
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("the sender's stop gave %v", err)
	}
}
