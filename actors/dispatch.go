package actors

import (
	"context"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/derive"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/messages"
)

// Send starts a request, whose replies go to sink, perhaps before Send returns. If the
// write queue is full it waits, for as long as ctx lasts.
func (s *Store) Send(ctx context.Context, request messages.Request, sink call.Sink) call.Flow {
	c := s.env.NewCall(request.RequestID(), call.OriginOf(ctx), sink)
	s.serve(ctx, c, request)
	return c
}

// Serve is Send for a request from outside. It never waits: if the write queue is full, the answer is overloaded.
func (s *Store) Serve(origin call.Origin, request messages.Request, sink call.Sink) call.Flow {
	c := s.env.NewCall(request.RequestID(), &origin, sink)
	c.Writer, c.NeverWaits, c.NoUserCode = origin.Writer, true, true
	if origin.Resumed != nil && origin.Resumed.Paused {
		c.SpendAllCredit()
	}
	s.serve(context.Background(), c, request)
	return c
}

// serve opens a call. One that reads the present first waits for the views and transforms that it needs.
func (s *Store) serve(ctx context.Context, c *run.Call, request messages.Request) {
	s.trace(ctx, c, request)
	c.Open(func() error {
		request, err := s.admit(c, request)
		if err != nil {
			return err
		}
		s.counts.count(c, request, &s.Runtime)
		if s.Leader != nil {
			return s.serveOnceRecent(ctx, c, request)
		}
		return s.serveNow(ctx, c, request)
	})
}

// serveNow gives an open call the moment that it reads, if it needs one, and dispatches it.
func (s *Store) serveNow(ctx context.Context, c *run.Call, request messages.Request) error {
	traits := call.TraitsOf(request)
	if traits.Snapshot != 0 {
		if t := s.transactions.find(traits.Snapshot); t != nil {
			return s.serveWithin(ctx, c, t, request, traits)
		}
	}
	if !traits.ReadsNow {
		return s.dispatch(ctx, c, request)
	}
	state := s.journal.Pin()
	if len(state.Maintained()) == 0 {
		c.State = state // and no later one, which might have a view that is not built yet
		return s.dispatch(ctx, c, request)
	}
	defer state.Unpin()
	kept := copyOfRead(request)
	return s.maintainers.AfterCut(c, s.wantedBy(traits), func() error {
		c.State = s.maintainers.SeenBy(call.TraitsOf(kept), c.State)
		return s.dispatch(ctx, c, kept)
	})
}

// admit returns the request to serve, if the call's origin may make it.
func (s *Store) admit(c *run.Call, request messages.Request) (messages.Request, error) {
	needed := call.TraitsOf(request).Access
	_, isBackup := request.(*messages.Backup)
	if isBackup && (s.Member != nil || s.journal.IsAlone()) { // any node has all of the files
		origin := *c.Origin
		origin.AtFollower = false
		return request, origin.Allows(needed)
	}
	if s.Leader != nil {
		origin := *c.Origin
		origin.AtFollower, origin.Alone = true, s.journal.IsAlone()
		c.Origin = &origin
		if query, ok := request.(*messages.Query); ok && s.Writes != nil && s.Writes(query.SQL) {
			needed = call.ReadWrite
		}
	}
	if c.Origin.Scope != nil && (s.Leader == nil || needed == call.ReadOnly) {
		return s.tokens.Confine(c, request)
	}
	return request, c.Origin.Allows(needed)
}

// wantedBy picks the views and transforms that a read waits for.
func (s *Store) wantedBy(read call.Traits) derive.Wanted {
	switch {
	case read.Relation != nil:
		return derive.Writing(read.Relation.Name)
	case read.SQL != nil:
		return s.maintainers.ReadBy(*read.SQL)
	}
	return derive.Every
}

// dispatch gives an open call to whoever serves it. If it returns an error, nobody has it.
func (s *Store) dispatch(ctx context.Context, c *run.Call, request messages.Request) error {
	switch r := request.(type) {
	case *messages.Append:
		if r.Transaction != 0 {
			return s.appendWithin(c, r)
		}
		return s.streams.Append(ctx, c, r)
	case *messages.Transact:
		return s.transact(ctx, c, r)
	case *messages.Begin:
		return s.transactions.begin(c, s.streams)
	case *messages.Ingest:
		return s.streams.Ingest(c, r)
	case *messages.Create:
		return s.streams.Create(c, r)
	case *messages.Drop:
		c.BeforeAnswer(s.maintainers.AfterDroppedWrites)
		s.streams.Drop(c, r)
		return nil
	case *messages.Alter:
		return s.alter(c, r)
	case *messages.Erase:
		return s.eraser.EraseSelected(c, r)
	case *messages.Seal:
		return s.sealer.Seal(c, r)
	case *messages.Backup:
		return s.backup(c, r)
	case *messages.SetArchive:
		return s.shipper.Set(c, r)
	case *messages.SyncArchive:
		return s.shipper.Sync(c)
	case *messages.RemoveNode:
		return s.askCluster(c, Cluster.RemoveNamed, r.Node)
	case *messages.StepDown:
		return s.askCluster(c, Cluster.StepDownNamed, r.Node)

	case *messages.CreateToken:
		return s.tokens.Create(c, r)
	case *messages.RevokeToken:
		s.tokens.Revoke(c, r)
		return nil
	case *messages.ListTokens:
		return s.tokens.List(c)
	case *messages.Subscribe:
		return s.subscriptions.Subscribe(c, r)
	case *messages.Ack:
		return s.ack(c, r)
	case *messages.CreateSubscription:
		return s.subscriptions.Create(c, r)
	case *messages.Work:
		return s.dispatchers.Work(c, r)
	case *messages.Refuse:
		return s.dispatchers.Refuse(c, r)
	case *messages.Extend:
		return s.dispatchers.Extend(c, r)
	case *messages.Resign:
		return s.dispatchers.Resign(c, r)
	case *messages.Live:
		return s.queries.Start(c, r)

	case *messages.CreateView:
		s.maintainers.CreateView(c, r)
		return nil
	case *messages.CreateTransform:
		s.maintainers.CreateTransform(c, r)
		return nil
	case *messages.CreateIndex:
		return s.maintainers.CreateIndex(c, r)

	case *messages.Query:
		return s.query(c, r)
	case *messages.Scan:
		return s.reads.scan(c, r)
	case *messages.Get:
		return s.reads.get(c, r)
	case *messages.OpenSnapshot:
		return s.reads.openSnapshot(c)
	case *messages.Describe:
		return s.reads.describeOne(c, r)
	case *messages.List:
		return s.reads.list(c, r)
	case *messages.ReadStatus:
		return s.status(c)
	case *messages.ReadMark:
		return s.reads.mark(c, r)
	case *messages.ReadLastSeq:
		return s.reads.lastSeq(c, r)
	}
	return messages.ErrUnsupported.Errorf("a store does not take a %T", request)
}

func (s *Store) backup(c *run.Call, r *messages.Backup) error {
	switch {
	case s.Backup == nil:
		return messages.ErrUnsupported.Errorf("this store makes no backups")
	case r.Dir == "":
		return messages.ErrInvalid.Errorf("the backup's directory is empty")
	}
	state, dir := c.PinNow(), r.Dir
	return c.Read(func(ctx context.Context) (run.Output, error) {
		done := &messages.BackedUp{ID: c.ID, Moment: state.Moment().Time()}
		return run.Output{Last: done}, s.Backup(ctx, dir, state)
	})
}
