// Package serving is what a server needs of a store that is in its process: a lone one, or a cluster's node. So
// packages web and remote serve both, and import no part of a cluster.
//
// It is part of the engine, and is not offered to users.
package serving

import (
	"context"
	"log/slog"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// Store is a store as its server sees it. Each method that takes a context gives a Fresh answer, and may wait for that.
type Store interface {
	call.Sender
	// These are as those of [actors.Store].
	Serve(origin call.Origin, request messages.Request, sink call.Sink) call.Flow
	Authenticate(ctx context.Context, token string) (*journal.Scope, error)
	CheckStart(ctx context.Context, r *messages.Subscribe) error
	HeadCursor(ctx context.Context, targets []messages.Target) (messages.Cursor, error)

	// Stale returns the same store, but with answers from whatever this process has.
	Stale() Store
	// Links returns a new way in for clients' connections. A node has limits of its own, and ignores the options.
	Links(options link.ServerOptions) Links

	// Local returns the store that runs here now. A node has none at times.
	Local() *actors.Store
	// Condition returns the problems and the readiness of a [messages.Status]. It reads no file.
	Condition() (problems []messages.Problem, ready bool)
	// Closing reports whether a shutdown has begun.
	Closing() bool
	// Home returns the store's directory and its logger.
	Home() (dir string, logger *slog.Logger)
}

// Links takes clients' connections until it is shut down, as a [link.Server] does.
type Links interface {
	link.Acceptor
	Shutdown(ctx context.Context) error
}

// At returns the store that has a PID, or nil if that is neither a lone store nor a node of this process.
func At(system *actor.ActorSystem, pid *actor.PID) Store {
	if node, ok := call.HostAt(system, pid).(interface{ Served() Store }); ok {
		return node.Served()
	}
	if store := actors.At(system, pid); store != nil {
		return lone{store}
	}
	return nil
}

// lone is a store that has all its commits at once.
type lone struct{ *actors.Store }

func (s lone) Authenticate(_ context.Context, token string) (*journal.Scope, error) {
	return s.Store.Authenticate(token)
}

func (s lone) CheckStart(ctx context.Context, r *messages.Subscribe) error {
	return s.Store.CheckStart(call.OriginOf(ctx), r)
}

func (s lone) HeadCursor(_ context.Context, targets []messages.Target) (messages.Cursor, error) {
	return s.Store.HeadCursor(targets)
}

func (s lone) Stale() Store                           { return s }
func (s lone) Links(options link.ServerOptions) Links { return link.NewServer(s.Store, options) }
func (s lone) Local() *actors.Store                   { return s.Store }
func (s lone) Condition() ([]messages.Problem, bool)  { return s.Problems(), s.Ready() }
func (s lone) Home() (string, *slog.Logger)           { return s.Dir, s.Logger }
