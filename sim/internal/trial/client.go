package trial

import (
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/messages"
)

// client is an actor of the application. It dies with its process or its node, and the model does not.
type client struct {
	trial        *trial
	pid          *actor.PID
	node         *node                // nil in the store's process
	window       int                  // the largest WindowBytes of any process during its life
	pending      map[uint64]*exchange // by ID, the requests that have not had their final reply
	lastSent     uint64               // the ID of its last request, if it is on a node
	stalled      bool
	stallsAtPage bool // it stalls at its first page
	dead         bool
}

// exchange is a request in progress, with the checks of its replies.
type exchange struct {
	what         string
	lasting      bool // it goes on until it is cancelled
	faultsAtSend int  // the machine's ProcessFaults when it was sent
	// reply checks a reply, and reports whether it is the last.
	reply func(messages.Reply) bool
	// finished, if set, is called once the request can have no further effect, whether or not it was answered.
	finished func()

	remote *remoteExchange // set if its client is on a node
}

// oneReply is an exchange that ends with its first reply, which goes to answered or to failed.
func oneReply(what string, answered func(messages.Reply), failed func(*messages.Error)) *exchange {
	return &exchange{what: what, reply: func(reply messages.Reply) bool {
		if refusal, ok := reply.(*messages.Failed); ok {
			failed(refusal.Err)
		} else {
			answered(reply)
		}
		return true
	}}
}

func ignoreReply(messages.Reply) {}

// eachStep checks the replies to a subscription or a live query. It gives each step to take, and at the end calls
// ended with the error, which is nil after a cancellation.
func eachStep(take func(*messages.Commit), ended func(*messages.Error)) func(messages.Reply) bool {
	return func(reply messages.Reply) bool {
		switch reply := reply.(type) {
		case *messages.Delivery:
			for i := range reply.Commits {
				take(&reply.Commits[i])
			}
			return false
		case *messages.Failed:
			ended(reply.Err)
		default:
			ended(nil)
		}
		return true
	}
}

// streamExchange has one reply, and may fail only as any request may. g is the stream that it is for, if any.
func (t *trial) streamExchange(what string, g *generation, answered func(messages.Reply)) *exchange {
	return oneReply(what, answered, func(err *messages.Error) { t.checkFailure(what, err, g) })
}

// clientStep is something for a client to do in a step of its own, so that what it knows
// when it sends a request is what the model knows at that step.
type clientStep func(actor.Context)

func (t *trial) newClient() *client { return t.newClientOn(t.somewhere()) }

// newClientOn starts a client on a node or, with nil, in the store's process.
func (t *trial) newClientOn(n *node) *client {
	c := &client{trial: t, node: n, window: t.Tuning.WindowBytes, pending: map[uint64]*exchange{}}
	spawn := t.Spawn
	if n != nil {
		spawn = n.Spawn
	}
	c.pid = spawn(actor.PropsFromProducer(func() actor.Actor { return c }))
	t.clients = append(t.clients, c)
	return c
}

func (c *client) store() *actor.PID {
	if c.node != nil {
		return c.node.Store()
	}
	return c.trial.Store.PID()
}

// forgetClients forgets the clients of a node that is gone, or with nil those of the store's process.
func (t *trial) forgetClients(n *node) {
	here := func(c *client) bool { return c != nil && c.node == n }
	for _, c := range t.clients {
		if !here(c) {
			continue
		}
		for _, id := range slices.Sorted(maps.Keys(c.pending)) {
			t.ended(c.pending[id], n == nil)
		}
	}
	t.clients = slices.DeleteFunc(t.clients, here)
	t.subscriptions = slices.DeleteFunc(t.subscriptions, func(s *subscription) bool { return here(s.client) })
	t.snapshots = slices.DeleteFunc(t.snapshots, func(s *snapshot) bool { return here(s.owner) })
	for _, f := range t.followers {
		if here(f.client) {
			f.client = nil
		}
	}
	for _, k := range t.keyed {
		if k.consumer != nil && here(k.consumer.holder) {
			k.consumer.holder = nil
		}
	}
}

// ended is told of an exchange that nobody waits for any more. Unless it is certain that the store is done
// with the request, the store may still be working on it, or may yet receive it.
func (t *trial) ended(e *exchange, certain bool) {
	switch {
	case e.finished == nil:
	case certain:
		e.finished()
	default:
		t.abandoned = append(t.abandoned, e.finished)
	}
}

// ask has the client send the request that prepare gives for an ID.
func (c *client) ask(prepare func(id uint64) (messages.Request, *exchange)) { c.askAll(prepare) }

// askAll sends several in one step, so that nothing happens between them.
func (c *client) askAll(prepare ...func(id uint64) (messages.Request, *exchange)) {
	t := c.trial
	t.System.Root.Send(c.pid, clientStep(func(ctx actor.Context) {
		for _, prepare := range prepare {
			t.sent++
			id := uint64(t.sent)
			request, e := prepare(id)
			e.faultsAtSend = t.ProcessFaults
			c.pending[id] = e
			t.Trace.Logf("#%d %s", id, strings.TrimPrefix(e.what, fmt.Sprintf("#%d ", id)))
			if _, ok := request.(*messages.Drop); ok {
				t.dropsSent++
			}
			if c.node != nil {
				e.remote = t.newRemoteExchange(c, request)
			}
			ctx.Request(c.store(), request)
		}
	}))
}

// do calls f in a step of the client's.
func (c *client) do(f func()) {
	c.trial.System.Root.Send(c.pid, clientStep(func(actor.Context) { f() }))
}

func (c *client) stall() {
	c.stalled = true
	c.trial.Stall(c.pid, true)
}

func (c *client) cancel(id uint64) {
	c.trial.System.Root.Send(c.pid, clientStep(func(ctx actor.Context) {
		ctx.Request(c.store(), &messages.Cancel{ID: id})
	}))
}

func (c *client) Receive(ctx actor.Context) {
	t := c.trial
	defer func() {
		if cause := recover(); cause != nil {
			t.Fail(fmt.Errorf("a client panicked: %v\n%s", cause, debug.Stack()))
		}
	}()
	switch m := ctx.Message().(type) {
	case clientStep:
		m(ctx)
	case messages.Reply:
		id := m.RequestID()
		t.record(m)
		t.answering = c.pending[id]
		if t.answering == nil {
			t.violate(honest, "#%d has a %T after its final reply", id, m)
		} else {
			c.hear(t.answering, m)
		}
	}
}

func (c *client) hear(e *exchange, reply messages.Reply) {
	last := e.reply(reply)
	certain := true
	if e.remote != nil {
		certain = e.remote.hear(reply, last)
	}
	if last {
		delete(c.pending, reply.RequestID())
		c.trial.ended(e, certain)
	}
}

// record puts a reply in the trace. Rows reach the digest through the model.
func (t *trial) record(reply messages.Reply) {
	t.Trace.Mix(reply.RequestID())
	switch r := reply.(type) {
	case *messages.Failed:
		t.Trace.MixText(string(r.Err.Code))
		t.Trace.Logf("#%d failed: %v", r.ID, r.Err)
	case *messages.Appended:
		t.Trace.MixText(string(r.Receipt.Cursor))
		t.Trace.Logf("#%d stored as %d to %d, skipped %d, duplicate %t",
			r.ID, r.Receipt.First, r.Receipt.Last, r.Receipt.Skipped, r.Receipt.Duplicate)
	case *messages.Delivery:
		for _, step := range r.Commits {
			t.Trace.MixText(string(step.Cursor))
			if t.Trace.Verbose {
				t.Trace.Logf("#%d gets %d rows from %d, through %d %s",
					r.ID, step.Rows.Len(), step.First, step.Last, step.Marker)
			}
		}
	}
}

// checkFailure accepts an error only if a fault, a close or a drop explains it. g is the request's stream, if known.
func (t *trial) checkFailure(what string, err *messages.Error, g *generation) {
	remote := t.answering.remote
	if remote != nil {
		if reason := t.remoteFailureReason(remote, err.Code); reason != "" {
			t.Trace.Count("path: remote request fails, as " + reason)
			return
		}
	}
	switch err.Code {
	case messages.ErrUnavailable, messages.ErrOutcomeUnknown:
		if err.Code == messages.ErrUnavailable && t.EntryRefused {
			return
		}
		if err.Code == messages.ErrUnavailable && t.closing && t.Archive != nil && t.Archive.Evicts {
			return // a close ends the fetches
		}
		if err.Code == messages.ErrOutcomeUnknown && !t.WritesMayFail && t.ProcessFaults == t.FullFaults {
			break
		}
		if remote == nil && (t.WritesMayFail || t.ProcessFaults > t.answering.faultsAtSend) {
			return
		}
	case messages.ErrCorrupt:
		if t.Damaged {
			t.Trace.Count("path: damage met in a file")
			return
		}
	case messages.ErrClosed:
		if remote == nil && t.closing {
			return
		}
	case messages.ErrDropped:
		if g != nil && g.dropSent {
			g.dropped = true
			return
		}
	}
	t.violate(honest, "%s fails for no reason: %v", what, err)
}

// checkAnswered fails if a client that is able to listen still waits for something.
func (t *trial) checkAnswered(g guarantee, lastingToo bool) {
	for _, c := range t.clients {
		if c.stalled || c.dead || t.Down() || t.closing && c.node != nil {
			continue
		}
		for _, id := range slices.Sorted(maps.Keys(c.pending)) {
			if e := c.pending[id]; lastingToo || !e.lasting {
				t.violate(g, "#%d (%s) is never answered", id, e.what)
			}
		}
	}
}
