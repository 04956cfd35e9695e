package call

import (
	"context"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// Access is what a request from outside the process may do. Each allows all that the one before does.
type Access uint8

// The levels of access. The zero value allows nothing.
const (
	ReadOnly  Access = iota + 1
	ReadWrite        // also create, alter, drop, seal, and hold named subscriptions
	Owner            // also back up and set the archive, which has the server write where it is told
)

// Origin says where a request comes from.
type Origin struct {
	Access Access
	// Scope, if set, is that of a scoped token. It takes the place of Access.
	Scope *journal.Scope
	// AtFollower is set by a store that only follows another. Whatever the rest says, it then has ReadOnly access.
	AtFollower bool
	// Stale is set if a cluster's node is to answer a read without asking its leader.
	Stale bool
	// KeepsFunction is set if the request creates a transform in Go, whose function stays with its sender's node.
	KeepsFunction bool

	Writer string // if set, the writes with the same one stay in order
	Peer   string // shown among the store's subscribers
	// Ticket, if set, is stored with whatever the request changes.
	Ticket op.Ticket
	// TraceParent, if set, is the W3C traceparent of the span that the request is part of.
	TraceParent string
	// Alone is set, with AtFollower, by the store of a node that was opened without its cluster.
	Alone bool

	// Anchored, if set, is told what a subscription or a live query is bound to, before its first delivery.
	Anchored func(Anchor)
	// Resumed, if set, is how far it had got on an earlier connection.
	Resumed *Resumed
}

// Local is the origin of requests from the store's own process.
var Local = &Origin{Access: Owner}

// ErrScoped refuses a scoped token what no scope allows.
var ErrScoped = messages.ErrUnauthorized.Errorf(
	"a scoped token only reads and writes rows: use a read-write token for that")

// ErrFollower refuses all that would store something in a follower.
var ErrFollower = messages.ErrUnsupported.Errorf(
	"this is a read-only copy of the store, which stores nothing: send that to the store itself")

// AllowsRows returns nil if the origin may write rows, or has a scope against which each write is checked.
func (o *Origin) AllowsRows() error {
	if o.Scope != nil && !o.AtFollower {
		return nil
	}
	return o.Allows(ReadWrite)
}

// Allows returns nil if the origin has some access.
func (o *Origin) Allows(needed Access) error {
	switch {
	case o.Alone && needed > ReadOnly:
		return journal.ErrNodeAlone
	case o.AtFollower && needed > ReadOnly:
		return ErrFollower
	case o.Scope != nil:
		return ErrScoped
	case o.Access >= needed:
		return nil
	case needed == Owner:
		return messages.ErrUnauthorized.Errorf(
			"a backup or an archive has the server write where it is told: ask on its machine, " +
				"on the store's directory")
	}
	return messages.ErrUnauthorized.Errorf("these credentials do not allow that: use a read-write token")
}

type originKey struct{}

// OriginOf returns that of the requests which are sent under a context.
func OriginOf(ctx context.Context) *Origin {
	if origin, ok := ctx.Value(originKey{}).(*Origin); ok {
		return origin
	}
	return Local
}

// WithAccess limits what a store does for the requests that are sent under a context.
func WithAccess(ctx context.Context, access Access) context.Context {
	origin := *OriginOf(ctx)
	origin.Access = access
	return context.WithValue(ctx, originKey{}, &origin)
}

// WithScope holds the requests that are sent under a context to a scoped token's scope, unless that is nil.
func WithScope(ctx context.Context, scope *journal.Scope) context.Context {
	origin := *OriginOf(ctx)
	origin.Scope = scope
	return context.WithValue(ctx, originKey{}, &origin)
}

// WithPeer names whom the requests that are sent under a context are for.
func WithPeer(ctx context.Context, peer string) context.Context {
	origin := *OriginOf(ctx)
	origin.Peer = peer
	return context.WithValue(ctx, originKey{}, &origin)
}

// WithResumed has the subscription that is sent under a context carry on from where another was cut off.
func WithResumed(ctx context.Context, resumed *Resumed) context.Context {
	origin := *OriginOf(ctx)
	origin.Resumed = resumed
	return context.WithValue(ctx, originKey{}, &origin)
}

// TraceHeader is the header, of an HTTP request or of an actor's message, that has a traceparent.
const TraceHeader = "traceparent"

// WithTraceParent makes the requests that are sent under a context a part of a trace, unless traceParent is empty.
func WithTraceParent(ctx context.Context, traceParent string) context.Context {
	if traceParent == "" {
		return ctx
	}
	origin := *OriginOf(ctx)
	origin.TraceParent = traceParent
	return context.WithValue(ctx, originKey{}, &origin)
}
