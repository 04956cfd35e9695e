package conformance_test

import (
	"sync"
	"testing"
	"testing/synctest"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// withActors runs a test in a bubble, on a new store in the test's own actor system.
func withActors(t *testing.T, test func(*rig.Rig), options ...leat.Option) {
	t.Helper()
	rig.InBubble(t, func(t *testing.T) {
		system := rig.QuietSystem()
		t.Cleanup(system.Shutdown)
		r := rig.New(t, t.TempDir(), append(options, leat.WithActorSystem(system))...)
		if r.DB.ActorSystem() != system {
			t.Fatal("the store runs in another system than it was given")
		}
		test(r)
	})
}

// client is a user's actor. It handles a reply only when the test takes that.
type client struct {
	r       *rig.Rig
	pid     *actor.PID
	replies chan messages.Reply

	mu   sync.Mutex
	sent []messages.Reply // all that was put in its mailbox, handled or not
}

func newClient(r *rig.Rig) *client {
	c := &client{r: r, replies: make(chan messages.Reply)}
	c.pid = r.DB.ActorSystem().Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if reply, ok := ctx.Message().(messages.Reply); ok {
			select {
			case c.replies <- reply:
			case <-r.Ctx.Done():
			}
		}
	}, actor.WithMailbox(actor.Unbounded(c))))
	return c
}

// MessagePosted and the three methods after it make a client its mailbox's middleware.
func (c *client) MessagePosted(message any) {
	if reply, ok := actor.UnwrapEnvelopeMessage(message).(messages.Reply); ok {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.sent = append(c.sent, reply)
	}
}
func (*client) MailboxStarted()     {}
func (*client) MessageReceived(any) {}
func (*client) MailboxEmpty()       {}

// posted returns what the client has been sent, once the store has nothing left to do.
func (c *client) posted() []messages.Reply {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sent
}

func (c *client) send(request any) {
	c.r.DB.ActorSystem().Root.RequestWithCustomSender(c.r.DB.PID(), request, c.pid)
}

// take lets the client handle its next reply, which must be a *R with this ID.
func take[R any](c *client, id uint64) *R {
	c.r.Helper()
	select {
	case reply := <-c.replies:
		typed, ok := any(reply).(*R)
		if !ok || reply.RequestID() != id {
			c.r.Fatalf("got the %T %+v, want a %T for request %d", reply, reply, typed, id)
		}
		return typed
	case <-c.r.Ctx.Done():
		c.r.Fatalf("no reply to request %d", id)
		return nil
	}
}

// catchUp takes the deliveries of a subscription up to caught_up.
func (c *client) catchUp(id uint64) {
	c.r.Helper()
	c.rowsUntil(id, func(step leat.Commit[rig.Event]) bool { return step.Marker == leat.CaughtUp })
}

func (c *client) rowsUntil(id uint64, done func(leat.Commit[rig.Event]) bool) []rig.Event {
	c.r.Helper()
	var steps []leat.Commit[rig.Event]
	for len(steps) == 0 || !done(steps[len(steps)-1]) {
		for _, step := range take[messages.Delivery](c, id).Commits {
			steps = append(steps, rig.Need(leat.DecodeCommit[rig.Event](step))(c.r))
		}
	}
	return rig.RowsIn(steps)
}

func appendRequest(r *rig.Rig, id uint64, events []rig.Event) *messages.Append {
	return &messages.Append{ID: id, Relation: r.Events.Target(), Rows: messages.Structs(events)}
}

// gate is a sender that blocks whoever answers it.
type gate chan struct{}

func (g gate) SendUserMessage(*actor.PID, any) { <-g }
func (gate) SendSystemMessage(*actor.PID, any) {}
func (gate) Stop(*actor.PID)                   {}

// stall holds up the actor of "events" as a slow disk would: until resume, writes are
// accepted and none is decided.
func stall(r *rig.Rig) (resume func()) { return stallAt(r, appendRequest(r, 0, nil)) }

// stallAt holds up whichever actor answers a request.
func stallAt(r *rig.Rig, request messages.Request) (resume func()) {
	g, system := make(gate), r.DB.ActorSystem()
	pid, _ := system.ProcessRegistry.Add(g, system.ProcessRegistry.NextId())
	system.Root.RequestWithCustomSender(r.DB.PID(), request, pid)
	synctest.Wait()
	resume = sync.OnceFunc(func() { close(g) })
	r.Cleanup(resume)
	return resume
}

// meanwhile starts a function, and returns once that has finished or has to wait.
func meanwhile(do func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- do() }()
	synctest.Wait()
	return result
}
