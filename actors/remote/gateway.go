package remote

import (
	"context"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/actors/serving"
	"github.com/leatdb/leat/messages"
)

// Gateway is the actor through which other nodes use a store.
type Gateway struct {
	server serving.Links
	system *actor.ActorSystem
	pid    *actor.PID
	stop   sync.Once // the name may be another gateway's by the time of a second Shutdown
}

// Attach serves a store through the remote that the application runs on the store's actor system.
// It takes only [WithAccess] and [Insecure], which it needs unless [Start] started that remote: it cannot
// tell whom another admits. A system has one gateway at a time.
//
// Every node that can reach that remote must be trusted with the whole process: Proto.Actor lets a peer
// message or stop any PID, the store's own included, and choose where replies are sent. Unless [Start]
// started it, a peer can also crash it. Where that is too much, use [Listen].
func Attach(db Store, options ...Option) (*Gateway, error) {
	s, err := settingsOf(options)
	if err != nil {
		return nil, err
	}
	if s.certificate != nil {
		return nil, messages.ErrInvalid.Errorf(
			"Attach has no listener to secure: give the TLS to the system's own remote")
	}
	store, err := localStore(db)
	if err != nil {
		return nil, err
	}
	system := db.ActorSystem()
	if !started(system) {
		return nil, messages.ErrInvalid.Errorf(
			"the store's actor system has no remote: start one, and open the store with leat.WithActorSystem")
	}
	if system.Extensions.Get(startMarkID) == nil && !s.insecure {
		return nil, messages.ErrInvalid.Errorf("the system's remote may admit anyone: start it with remote.Start, " +
			"or else give remote.Insecure to serve whoever it admits")
	}
	return spawnGateway(store, system, s.access)
}

func spawnGateway(store serving.Store, system *actor.ActorSystem, access Access) (*Gateway, error) {
	server := store.Links(link.ServerOptions{})
	pid, err := link.SpawnGateway(system, server, accesses[access])
	if err != nil {
		_ = server.Shutdown(context.Background()) // It has no clients to wait for.
		return nil, err
	}
	return &Gateway{server: server, system: system, pid: pid}, nil
}

// Shutdown answers the writes that were accepted, tells clients to reconnect, and stops the gateway.
// If ctx ends first, it stops at once and returns ctx's error. The store stays open.
func (g *Gateway) Shutdown(ctx context.Context) error {
	err := g.server.Shutdown(ctx)
	g.stop.Do(func() {
		stopped := make(chan struct{})
		g.system.Root.Spawn(actor.PropsFromFunc(func(c actor.Context) {
			switch c.Message().(type) {
			case *actor.Started:
				c.Watch(g.pid)
				c.Poison(g.pid)
			case *actor.Terminated:
				close(stopped)
				c.Stop(c.Self())
			}
		}))
		<-stopped
	})
	return err
}
