package actors

import (
	"context"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Access is what a request from outside the process may do. Each allows all that the one before does.
type Access uint8

// The levels of access. The zero value allows nothing.
const (
	ReadOnly  Access = iota + 1
	ReadWrite        // also create, alter, drop, seal, and hold named subscriptions
	Owner            // also back up, which writes to the server's file system
)

// Origin says where a request comes from.
type Origin struct {
	Access Access
	Writer string // if set, the writes with the same one stay in order
	Peer   string // shown among [Store.Subscribers]
	// Ticket, if set, is stored with whatever the request changes.
	Ticket op.Ticket

	// Anchored, if set, is told what a subscription or a live query is bound to, before its first delivery.
	Anchored func(Anchor)
	// Resumed, if set, is how far it had got on an earlier connection.
	Resumed *Resumed
}

// local is the origin of requests from the store's own process.
var local = &Origin{Access: Owner}

type originKey struct{}

func originOf(ctx context.Context) *Origin {
	if origin, ok := ctx.Value(originKey{}).(*Origin); ok {
		return origin
	}
	return local
}

// WithAccess limits what [Store.Send] does under a context.
func WithAccess(ctx context.Context, access Access) context.Context {
	origin := *originOf(ctx)
	origin.Access = access
	return context.WithValue(ctx, originKey{}, &origin)
}

// WithPeer names whom [Store.Send] acts for under a context.
func WithPeer(ctx context.Context, peer string) context.Context {
	origin := *originOf(ctx)
	origin.Peer = peer
	return context.WithValue(ctx, originKey{}, &origin)
}

// At returns the store that has a PID, or nil if that is not one of this process.
func At(system *actor.ActorSystem, pid *actor.PID) *Store {
	process, _ := system.ProcessRegistry.GetLocal(pid.Id)
	if d, ok := process.(*Door); ok {
		if behind, ok := d.host.(storeHost); ok {
			return behind.store
		}
	}
	return nil
}

// Serve is [Store.Send] for a request from outside. It never waits: if the write queue is
// full, the answer is overloaded.
func (s *Store) Serve(origin Origin, request messages.Request, sink Sink) Flow {
	c := &call{store: s, id: request.RequestID(), sink: sink, origin: &origin, writer: origin.Writer, hurried: true}
	if origin.Resumed != nil && origin.Resumed.Paused {
		c.unhandled.Store(int64(s.Tuning.WindowBytes))
	}
	s.serve(context.Background(), c, request)
	return c
}

// from returns the call's origin.
func (c *call) from() *Origin {
	if c.origin == nil {
		return local
	}
	return c.origin
}

// needed returns the least access that a request takes. A SQL statement is checked again when it writes.
func needed(request messages.Request) Access {
	switch r := request.(type) {
	case *messages.Describe, *messages.List, *messages.ReadMark, *messages.ReadLastSeq, *messages.Scan, *messages.Get,
		*messages.Query, *messages.Live, *messages.OpenSnapshot:
		return ReadOnly
	case *messages.Subscribe:
		if r.Name == "" {
			return ReadOnly
		}
	case *messages.Backup:
		return Owner
	}
	return ReadWrite
}

func (o *Origin) allows(needed Access) error {
	switch {
	case o.Access >= needed:
		return nil
	case needed == Owner:
		return messages.ErrUnauthorized.Errorf("a backup writes to the server's disk: run it there, on the store's directory")
	}
	return messages.ErrUnauthorized.Errorf("these credentials do not allow that: use a read-write token")
}

// Tickets is what a store knows of one client's writes.
type Tickets struct {
	Redeemed []journal.Redeemed
	Expired  timeline.Moment // a ticket that was stored by then may be missing
	Doubt    bool            // storage has failed, so any may be on disk and yet missing
}

// Tickets calls done, from any goroutine, once each write that has been answered is also
// settled: one that was answered with outcome_unknown may still have been on its way to the disk.
func (s *Store) Tickets(client uint64, done func(Tickets, error)) {
	if s.Closing() || !s.submit(nil, func(journal.Result, error) {
		t := Tickets{Doubt: s.journal.Stopped() != nil}
		t.Redeemed, t.Expired = s.journal.State().Tickets(client)
		done(t, nil)
	}) {
		done(Tickets{}, errClosed())
	}
}

// ForgetTickets removes, in the background, those of a client that will not come back.
func (s *Store) ForgetTickets(client uint64) {
	s.submit(&op.ForgetTickets{Client: client}, func(journal.Result, error) {})
}

// Moment returns the time of the last commit.
func (s *Store) Moment() timeline.Moment { return s.journal.State().Moment() }

// CheckStart returns why a subscription could not start at a place, without starting one.
func (s *Store) CheckStart(target messages.Target, start messages.Start) error {
	_, _, err := s.journal.State().Start(target, start, s.Clock.Now())
	return err
}

// Input returns the columns that rows for a write are encoded with, or why it would be refused.
func (s *Store) Input(target messages.Target, action messages.Action, create *messages.Definition) (*messages.Schema, error) {
	relation, err := new(loader).resolve(s, &messages.Ingest{Relation: target, Create: create})
	if err != nil {
		return nil, err
	}
	if relation.Kind != messages.Table || action > messages.DeleteRows {
		action = messages.InsertRows // the write itself is refused
	}
	return relation.Version().Input(action).Schema, nil
}
