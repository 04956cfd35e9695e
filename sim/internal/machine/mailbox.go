package machine

import (
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/messages"
)

// mailbox is an [actor.Mailbox] that runs only when the scheduler says.
type mailbox struct {
	machine *Machine
	process *process
	pid     *actor.PID
	role    string
	ofStore bool
	serial  uint64
	invoker actor.MessageInvoker

	system, user []any
	weight       int
	listed       bool // it is in the scheduler's ready list
	busy         bool
	suspended    bool // by Proto.Actor, until its supervisor has decided
	stalled      bool
	lag          time.Duration // if set, a message that finds it idle waits for up to so long
	panicAllowed bool          // a panic may be injected: it is not in the middle of recovering from one
}

func (m *Machine) newMailbox(role string, ofStore bool) *mailbox {
	m.serial++
	return &mailbox{machine: m, process: m.current(), role: role, ofStore: ofStore, serial: m.serial}
}

func (b *mailbox) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	b.invoker = invoker
	b.pid = invoker.(actor.Context).Self()
	if !b.process.dead {
		b.machine.mailboxes = append(b.machine.mailboxes, b)
	}
}

func (*mailbox) Start() {}

func (b *mailbox) UserMessageCount() int { return len(b.user) }

func (b *mailbox) PostSystemMessage(message any) { b.post(&b.system, message) }

func (b *mailbox) PostUserMessage(message any) {
	if batch, ok := actor.UnwrapEnvelopeMessage(message).(actor.MessageBatch); ok {
		for _, part := range batch.GetMessages() {
			b.PostUserMessage(part)
		}
	}
	b.post(&b.user, message)
	// A connection holds its lock while it wakes the gateway, and counts on that send to return.
	if b.pid.Id != link.GatewayName {
		b.machine.mayPanic()
	}
}

func (b *mailbox) post(queue *[]any, message any) {
	if b.process.dead {
		return
	}
	*queue = append(*queue, message)
	if m := b.machine; b.lag > 0 && !b.listed && !b.stalled {
		b.stalled = true
		m.Clock.set(time.Duration(m.Rand.Int64N(int64(b.lag))), timer{fire: func() { b.stalled = false }})
	}
	if !b.listed {
		b.listed = true
		b.machine.ready = append(b.machine.ready, b)
	}
}

func (b *mailbox) runnable() bool {
	return !b.busy && !b.process.paused && (len(b.system) > 0 || !b.suspended && !b.stalled)
}

func (b *mailbox) step() {
	m := b.machine
	queue, invoke := &b.user, b.invoker.InvokeUserMessage
	if len(b.system) > 0 {
		queue, invoke = &b.system, b.invoker.InvokeSystemMessage
	}
	message := (*queue)[0]
	(*queue)[0] = nil
	*queue = (*queue)[1:]
	if m.Trace.Verbose {
		m.Trace.Logf("%*s%s <- %s", 2*m.depth, "", b, describe(actor.UnwrapEnvelopeMessage(message)))
	}
	defer func() {
		b.panicAllowed = false
		if cause := recover(); cause != nil {
			b.escalate(cause, message)
		}
		if _, alive := m.System.ProcessRegistry.GetLocal(b.pid.Id); !alive {
			m.mailboxes = slices.DeleteFunc(m.mailboxes, func(other *mailbox) bool { return other == b })
			b.stalled = false
		}
	}()
	switch message.(type) {
	case *actor.SuspendMailbox:
		b.suspended = true
	case *actor.ResumeMailbox:
		b.suspended = false
	default:
		_, restarting := message.(*actor.Restart)
		b.panicAllowed = !restarting
		invoke(message)
	}
}

func (b *mailbox) String() string {
	if b.ofStore {
		return b.pid.Id
	}
	return fmt.Sprintf("%T%s", b.invoker.(actor.Context).Actor(), b.pid.Id)
}

func describe(message any) string {
	if reply, ok := message.(messages.Reply); ok {
		return fmt.Sprintf("%T #%d", reply, reply.RequestID())
	}
	return fmt.Sprintf("%T", message)
}

func (b *mailbox) escalate(cause, message any) {
	_, expected := cause.(injected)
	switch {
	case expected:
	case b.ofStore || !b.machine.MayPanic:
		b.machine.Fail(fmt.Errorf("%s panicked: %v\n%s", b, cause, debug.Stack()))
	default:
		b.machine.Trace.Logf("%s panicked: %v", b, cause)
	}
	b.invoker.EscalateFailure(cause, message)
}
