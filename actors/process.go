package actors

import (
	"context"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/messages"
)

// PID returns the address to which actors send a [messages.Request].
func (s *Store) PID() *actor.PID { return s.process.PID() }

// At returns the store that has a PID, or nil if that is not one of this process.
func At(system *actor.ActorSystem, pid *actor.PID) *Store {
	behind, _ := call.HostAt(system, pid).(host)
	return behind.Store
}

// host is a store as its PID's process sees it.
type host struct{ *Store }

func (h host) Prepare(writer string, request messages.Request, sink call.Sink) call.Prepared {
	c := h.env.NewCall(request.RequestID(), call.Local, sink)
	c.Writer, c.NeverWaits = writer, true
	return &prepared{Call: c, store: h.Store, request: request}
}

type prepared struct {
	*run.Call
	store   *Store
	request messages.Request // until it is started
}

func (p *prepared) Start(traceParent string) {
	ctx := call.WithTraceParent(context.Background(), traceParent)
	p.Origin = call.OriginOf(ctx)
	request := p.request
	p.request = nil
	p.store.serve(ctx, p.Call, request)
}
