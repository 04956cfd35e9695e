package call

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/messages"
)

// Host is what stands behind a [Process]: a store, or the client of one.
type Host interface {
	Sender
	// Prepare readies a request of the actor named writer, and sends no reply yet.
	Prepare(writer string, request messages.Request, sink Sink) Prepared
}

// Prepared is an actor's request.
type Prepared interface {
	Flow
	// Start carries it out, without blocking. traceParent is from its message's header, and may be empty.
	Start(traceParent string)
	// End is Cancel with an error for the final reply.
	End(cause error)
}

// Process is what a store's PID names. It has no mailbox: a request is checked and encoded on the goroutine of
// the actor that sends it, and goes straight to whoever serves it. So no one actor is in every write's way.
type Process struct {
	system *actor.ActorSystem
	host   Host
	limits messages.Limits
	window int // the credit of each request
	pid    *actor.PID

	mu         sync.Mutex
	bySender   map[string]map[uint64]*actorSink // the lasting requests of each watched actor, by request ID
	byNumber   map[uint32]*actorSink            // the same
	lastNumber uint32
}

// NewProcess gives a host a PID in a system.
func NewProcess(system *actor.ActorSystem, host Host, limits messages.Limits, window int) *Process {
	p := &Process{
		system: system, host: host, limits: limits, window: window,
		bySender: map[string]map[uint64]*actorSink{}, byNumber: map[uint32]*actorSink{},
	}
	p.pid, _ = system.ProcessRegistry.Add(p, "leat"+system.ProcessRegistry.NextId())
	return p
}

// HostAt returns the host that has a PID, or nil if that is not a [Process] of this system.
func HostAt(system *actor.ActorSystem, pid *actor.PID) Host {
	process, _ := system.ProcessRegistry.GetLocal(pid.Id)
	if p, ok := process.(*Process); ok {
		return p.host
	}
	return nil
}

// PID returns the address to which actors send a [messages.Request].
func (p *Process) PID() *actor.PID { return p.pid }

func senderName(pid *actor.PID) string { return pid.Address + "/" + pid.Id }

// SendUserMessage takes a request, or an actor's answer to a Touch.
func (p *Process) SendUserMessage(to *actor.PID, envelope any) {
	header, message, sender := actor.UnwrapEnvelope(envelope)
	if v := reflect.ValueOf(message); v.Kind() == reflect.Pointer && v.IsNil() {
		p.refuse(sender, messages.ErrInvalid.Errorf("the %T is nil", message))
		return
	}
	switch m := message.(type) {
	case *actor.Touched:
		p.touched(to.RequestId)
	case *messages.Cancel:
		if sender != nil {
			p.cancel(sender, m.ID)
		}
	case messages.Request:
		p.request(m, sender, TraceParentOf(header))
	case *actor.DeadLetterResponse:
	default:
		p.refuse(sender, messages.ErrUnsupported.Errorf(
			"a store takes pointers to the requests of package messages, and not a %T", message))
	}
}

// TraceParentOf returns that of a message's header, which may be nil.
func TraceParentOf(header actor.ReadonlyMessageHeader) string {
	if header == nil {
		return ""
	}
	return header.Get(TraceHeader)
}

// refuse answers a message that is no request, and so has no ID.
func (p *Process) refuse(sender *actor.PID, err *messages.Error) {
	sink := &actorSink{process: p, to: sender}
	sink.Deliver(&messages.Failed{Err: err}, true)
}

// SendSystemMessage hears that a watched actor has stopped, and ends its requests.
func (p *Process) SendSystemMessage(_ *actor.PID, message any) {
	stopped, ok := message.(*actor.Terminated)
	if !ok {
		return
	}
	p.mu.Lock()
	sinks := p.bySender[senderName(stopped.Who)]
	delete(p.bySender, senderName(stopped.Who))
	p.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(sinks)) {
		sinks[id].request.Cancel()
	}
}

// Stop does nothing: only its owner closes a store.
func (p *Process) Stop(*actor.PID) {}

func (p *Process) request(request messages.Request, sender *actor.PID, traceParent string) {
	sink := &actorSink{process: p, to: sender, id: request.RequestID(), sender: "-"}
	if sender != nil {
		sink.sender = senderName(sender)
	}
	sink.request = p.host.Prepare(sink.sender, request, sink)
	if sender != nil && TraitsOf(request).Lasts {
		if earlier := p.add(sink); earlier != nil {
			earlier.request.End(messages.ErrInvalid.Errorf(
				"the ID %d was used again before its request had finished", sink.id))
			return
		}
	}
	sink.request.Start(traceParent)
}

// add records a lasting request and watches its sender. If an earlier one has its ID, it returns that instead.
func (p *Process) add(sink *actorSink) (earlier *actorSink) {
	earlier, watched := p.record(sink)
	if earlier != nil || watched {
		return earlier
	}
	process, alive := p.system.ProcessRegistry.Get(sink.to)
	_, isActor := process.(*actor.ActorProcess)
	sink.isFuture = alive && !isActor && sink.to.Address == p.pid.Address
	if !sink.isFuture { // which would take the Watch for its answer
		process.SendSystemMessage(sink.to, &actor.Watch{Watcher: p.pid})
	}
	return nil
}

func (p *Process) record(sink *actorSink) (earlier *actorSink, watched bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	sinks, watched := p.bySender[sink.sender]
	if earlier := sinks[sink.id]; earlier != nil {
		return earlier, watched
	}
	if !watched {
		sinks = map[uint64]*actorSink{}
		p.bySender[sink.sender] = sinks
	}
	for sink.number == 0 || p.byNumber[sink.number] != nil {
		p.lastNumber++
		sink.number = p.lastNumber
	}
	sinks[sink.id], p.byNumber[sink.number] = sink, sink
	return nil, watched
}

func (p *Process) remove(sink *actorSink) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.byNumber, sink.number)
	if sink.isFuture {
		delete(p.bySender, sink.sender)
	} else if sinks := p.bySender[sink.sender]; sinks[sink.id] == sink {
		delete(sinks, sink.id)
	}
}

func (p *Process) cancel(sender *actor.PID, id uint64) {
	p.mu.Lock()
	sink := p.bySender[senderName(sender)][id]
	p.mu.Unlock()
	if sink != nil {
		sink.request.Cancel()
	}
}

// touched returns the credit of the replies that an actor had been sent before a Touch.
func (p *Process) touched(number uint32) {
	p.mu.Lock()
	sink, weight := p.byNumber[number], 0
	if sink != nil && len(sink.touches) > 0 {
		weight, sink.touches = sink.touches[0], sink.touches[1:]
	}
	p.mu.Unlock()
	if weight > 0 {
		sink.request.Handled(weight)
	}
}
