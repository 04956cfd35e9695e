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
	trial    *trial
	pid      *actor.PID
	node     *node            // nil in the store's process
	window   int              // the largest that the store has had in its time
	calls    map[uint64]*call // that have not had their final reply
	lastSent uint64
	stalled  bool
	dawdles  bool // it stalls at its first page
	dead     bool
}

// call is a request in progress.
type call struct {
	what     string
	lasting  bool // it goes on until it is cancelled
	troubles int  // the machine's count when it was sent
	// reply checks a reply, and reports whether it is the last.
	reply func(messages.Reply) bool
	// over, if set, is called once the request can have no further effect, whether or not it was answered.
	over func()

	remote *remoteCall // if its client is on a node
}

func oneReply(what string, answered func(messages.Reply), failed func(*messages.Error)) *call {
	return &call{what: what, reply: func(reply messages.Reply) bool {
		if refusal, ok := reply.(*messages.Failed); ok {
			failed(refusal.Err)
		} else {
			answered(reply)
		}
		return true
	}}
}

// streamCall is a call with one reply, which may fail only as any request may. g is the stream that it is for, if any.
func (t *trial) streamCall(what string, g *generation, answered func(messages.Reply)) *call {
	return oneReply(what, answered, func(err *messages.Error) { t.excused(what, err, g) })
}

// errand is something for a client to do in a step of its own, so that what it knows
// when it sends a request is what the model knows at that step.
type errand func(actor.Context)

func (t *trial) newClient() *client { return t.newClientOn(t.somewhere()) }

func (t *trial) newClientOn(n *node) *client {
	c, spawn := &client{trial: t, node: n, window: t.Tuning.WindowBytes, calls: map[uint64]*call{}}, t.Spawn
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

// bury forgets the clients of a node that is gone, or with nil those of the store's process.
func (t *trial) bury(n *node) {
	here := func(c *client) bool { return c != nil && c.node == n }
	for _, c := range t.clients {
		if !here(c) {
			continue
		}
		for _, id := range slices.Sorted(maps.Keys(c.calls)) {
			t.ended(c.calls[id], n == nil)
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

// ended is told of a call that nobody waits for any more. Unless that is certain, the store may still have it, or be about to.
func (t *trial) ended(c *call, certain bool) {
	switch {
	case c.over == nil:
	case certain:
		c.over()
	default:
		t.lingering = append(t.lingering, c.over)
	}
}

// ask has the client send the request that prepare gives for an ID.
func (c *client) ask(prepare func(id uint64) (messages.Request, *call)) { c.askAll(prepare) }

// askAll sends several in one step, so that nothing happens between them.
func (c *client) askAll(prepare ...func(id uint64) (messages.Request, *call)) {
	t := c.trial
	t.System.Root.Send(c.pid, errand(func(ctx actor.Context) {
		for _, prepare := range prepare {
			t.sent++
			id := uint64(t.sent)
			request, call := prepare(id)
			c.calls[id], call.troubles = call, t.Troubles
			t.Trace.Logf("#%d %s", id, strings.TrimPrefix(call.what, fmt.Sprintf("#%d ", id)))
			if _, ok := request.(*messages.Drop); ok {
				t.dropsSent++
			}
			if c.node != nil {
				call.remote = t.sendOff(c, request)
			}
			ctx.Request(c.store(), request)
		}
	}))
}

func (c *client) do(f func()) { c.trial.System.Root.Send(c.pid, errand(func(actor.Context) { f() })) }

func (c *client) stall() {
	c.stalled = true
	c.trial.Stall(c.pid, true)
}

func (c *client) cancel(id uint64) {
	c.trial.System.Root.Send(c.pid, errand(func(ctx actor.Context) { ctx.Request(c.store(), &messages.Cancel{ID: id}) }))
}

func (c *client) Receive(ctx actor.Context) {
	t := c.trial
	defer func() {
		if cause := recover(); cause != nil {
			t.Fail(fmt.Errorf("a client panicked: %v\n%s", cause, debug.Stack()))
		}
	}()
	switch m := ctx.Message().(type) {
	case errand:
		m(ctx)
	case messages.Reply:
		id := m.RequestID()
		t.record(m)
		t.answering = c.calls[id]
		if t.answering == nil {
			t.violate(honest, "#%d has a %T after its final reply", id, m)
		} else {
			c.hear(t.answering, m)
		}
	}
}

func (c *client) hear(call *call, reply messages.Reply) {
	last := call.reply(reply)
	certain := call.remote == nil || call.remote.hear(reply, last)
	if last {
		delete(c.calls, reply.RequestID())
		c.trial.ended(call, certain)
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
		t.Trace.Logf("#%d stored as %d to %d, skipped %d, duplicate %t", r.ID, r.Receipt.First, r.Receipt.Last, r.Receipt.Skipped, r.Receipt.Duplicate)
	case *messages.Delivery:
		for _, step := range r.Commits {
			t.Trace.MixText(string(step.Cursor))
			if t.Trace.Verbose {
				t.Trace.Logf("#%d gets %d rows from %d, through %d %s", r.ID, step.Rows.Len(), step.First, step.Last, step.Marker)
			}
		}
	}
}

// excused checks a failure that any request may meet. g is the stream that it was for, if known.
func (t *trial) excused(what string, err *messages.Error, g *generation) {
	remote := t.answering.remote
	if remote != nil {
		if excuse := t.remoteExcuse(remote, err.Code); excuse != "" {
			t.Trace.Count("path: remote request fails, as " + excuse)
			return
		}
	}
	switch err.Code {
	case messages.ErrUnavailable, messages.ErrOutcomeUnknown:
		if remote == nil && (t.Crippled || t.Troubles > t.answering.troubles) {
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
		for _, id := range slices.Sorted(maps.Keys(c.calls)) {
			if call := c.calls[id]; lastingToo || !call.lasting {
				t.violate(g, "#%d (%s) is never answered", id, call.what)
			}
		}
	}
}
