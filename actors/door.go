package actors

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/messages"
)

// Host is what a [Door] leads to: a store, or the client of one.
type Host interface {
	// Prepare readies a request of the actor named writer, and sends no reply yet.
	Prepare(writer string, request messages.Request, sink Sink) Prepared
}

// Prepared is an actor's request.
type Prepared interface {
	Flow
	// Start carries it out, without blocking.
	Start()
	// End is Cancel with an error for the final reply.
	End(cause error)
}

type storeHost struct{ store *Store }

type preparedCall struct {
	call
	request messages.Request
}

func (h storeHost) Prepare(writer string, request messages.Request, sink Sink) Prepared {
	return &preparedCall{call{store: h.store, id: request.RequestID(), sink: sink, writer: writer, hurried: true}, request}
}

func (p *preparedCall) Start() {
	request := p.request
	p.request = nil
	p.store.serve(context.Background(), &p.call, request)
}

func (p *preparedCall) End(cause error) { p.end(cause) }

// Door is a store's PID. It is a process with no mailbox: a request is checked and
// encoded on the goroutine of the actor that sends it, and goes straight to whoever
// serves it.
type Door struct {
	system *actor.ActorSystem
	host   Host
	limits messages.Limits
	window int // the credit of each request
	pid    *actor.PID

	mu      sync.Mutex
	callers map[string]map[uint64]*guest // the flows of each watched actor, by request ID
	guests  map[uint32]*guest            // the same, by number
	number  uint32
}

// NewDoor gives a host a PID in a system.
func NewDoor(system *actor.ActorSystem, host Host, limits messages.Limits, window int) *Door {
	d := &Door{system: system, host: host, limits: limits, window: window, callers: map[string]map[uint64]*guest{}, guests: map[uint32]*guest{}}
	d.pid, _ = system.ProcessRegistry.Add(d, "leat"+system.ProcessRegistry.NextId())
	return d
}

// PID returns the address to which actors send a [messages.Request].
func (d *Door) PID() *actor.PID { return d.pid }

func callerName(pid *actor.PID) string { return pid.Address + "/" + pid.Id }

// SendUserMessage takes a request, or the answer to a guest's probe.
func (d *Door) SendUserMessage(to *actor.PID, envelope any) {
	_, message, sender := actor.UnwrapEnvelope(envelope)
	if v := reflect.ValueOf(message); v.Kind() == reflect.Pointer && v.IsNil() {
		d.refuse(sender, messages.ErrInvalid.Errorf("the %T is nil", message))
		return
	}
	switch m := message.(type) {
	case *actor.Touched:
		d.touched(to.RequestId)
	case *messages.Cancel:
		if sender != nil {
			d.cancel(sender, m.ID)
		}
	case *messages.Subscribe, *messages.Scan, *messages.Get, *messages.Query, *messages.Ingest, *messages.OpenSnapshot,
		*messages.Live, *messages.Seal, *messages.Backup:
		d.request(m.(messages.Request), sender, true)
	case messages.Request:
		d.request(m, sender, false)
	case *actor.DeadLetterResponse:
	default:
		d.refuse(sender, messages.ErrUnsupported.Errorf("a store takes pointers to the requests of package messages, and not a %T", message))
	}
}

// refuse answers a message that is no request, and so has no ID.
func (d *Door) refuse(sender *actor.PID, err *messages.Error) {
	(&guest{door: d, to: sender}).Deliver(&messages.Failed{Err: err}, true)
}

// SendSystemMessage hears that a watched actor has stopped, and ends its flows.
func (d *Door) SendSystemMessage(_ *actor.PID, message any) {
	stopped, ok := message.(*actor.Terminated)
	if !ok {
		return
	}
	d.mu.Lock()
	flows := d.callers[callerName(stopped.Who)]
	delete(d.callers, callerName(stopped.Who))
	d.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(flows)) {
		flows[id].call.Cancel()
	}
}

// Stop does nothing: only its owner closes a store.
func (d *Door) Stop(*actor.PID) {}

func (d *Door) request(request messages.Request, sender *actor.PID, lasting bool) {
	g := &guest{door: d, to: sender, id: request.RequestID(), writer: "-"}
	if sender != nil {
		g.writer = callerName(sender)
	}
	g.call = d.host.Prepare(g.writer, request, g)
	if lasting && sender != nil {
		if rival := d.admit(g); rival != nil {
			rival.call.End(messages.ErrInvalid.Errorf("the ID %d was used again before its request had finished", g.id))
			return
		}
	}
	g.call.Start()
}

// admit records a guest and watches its actor, or returns the guest that has its ID.
func (d *Door) admit(g *guest) (rival *guest) {
	d.mu.Lock()
	flows, watched := d.callers[g.writer]
	rival = flows[g.id]
	if rival != nil {
		d.mu.Unlock()
		return rival
	}
	if !watched {
		flows = map[uint64]*guest{}
		d.callers[g.writer] = flows
	}
	for g.number == 0 || d.guests[g.number] != nil {
		d.number++
		g.number = d.number
	}
	flows[g.id], d.guests[g.number] = g, g
	d.mu.Unlock()

	// A future is not watched: it would take the Watch for its answer.
	process, alive := d.system.ProcessRegistry.Get(g.to)
	if _, isActor := process.(*actor.ActorProcess); !watched && (isActor || !alive || g.to.Address != d.pid.Address) {
		process.SendSystemMessage(g.to, &actor.Watch{Watcher: d.pid})
	} else if !watched {
		g.unwatched = true
	}
	return nil
}

func (d *Door) dismiss(g *guest) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.guests, g.number)
	if g.unwatched {
		delete(d.callers, g.writer)
	} else if flows := d.callers[g.writer]; flows[g.id] == g {
		delete(flows, g.id)
	}
}

func (d *Door) cancel(sender *actor.PID, id uint64) {
	d.mu.Lock()
	g := d.callers[callerName(sender)][id]
	d.mu.Unlock()
	if g != nil {
		g.call.Cancel()
	}
}

func (d *Door) touched(number uint32) {
	d.mu.Lock()
	g := d.guests[number]
	weight := 0
	if g != nil && len(g.probes) > 0 {
		weight, g.probes = g.probes[0], g.probes[1:]
	}
	d.mu.Unlock()
	if weight > 0 {
		g.call.Handled(weight)
	}
}
