package cluster

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/actors/serving"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/bearer"
)

const (
	// servedPatience outlasts an election. It is short, since a server's clients can go to another node.
	servedPatience = 4 * time.Second
	servedPause    = 20 * time.Millisecond
)

// served is a node as its servers see it. It has a link client of its own, which gives up sooner than the program's.
type served struct {
	host   *Host
	stale  bool
	client func() *link.Client
}

func newServed(h *Host, options link.ClientOptions, stale bool) *served {
	options.Stale, options.Patience, options.Impatient = stale, servedPatience, true
	options.Tracer = nil // a request's client is in another process
	return &served{h, stale, sync.OnceValue(func() *link.Client { return link.NewClient(options) })}
}

// Served returns the node as a [serving.Store].
func (h *Host) Served() serving.Store { return h.served }

func (s *served) Send(ctx context.Context, request messages.Request, sink call.Sink) call.Flow {
	if _, isStatus := request.(*messages.ReadStatus); isStatus {
		return s.host.sendStatus(ctx, s.host.servedStale.client(), request, sink)
	}
	return s.client().Send(ctx, request, sink)
}

func (s *served) Serve(origin call.Origin, request messages.Request, sink call.Sink) call.Flow {
	return s.client().Serve(origin, request, sink)
}

// Authenticate takes a token that the node knows even with no majority, or its bearer could make no stale read. A
// request that is not stale is checked against the revocations once more, when it is Fresh.
func (s *served) Authenticate(ctx context.Context, token string) (scope *journal.Scope, err error) {
	if _, isScoped := bearer.Name(token); !isScoped {
		return nil, nil
	}
	check := func(store *actors.Store) (err error) {
		scope, err = store.Authenticate(token)
		return err
	}
	if store := s.Local(); store != nil && s.host.Node.Status().Leader == 0 && check(store) == nil && scope != nil {
		return scope, nil
	}
	err = s.withStore(ctx, check)
	return scope, err
}

func (s *served) CheckStart(ctx context.Context, r *messages.Subscribe) error {
	return s.withStore(ctx, func(store *actors.Store) error {
		has := store.Moment()
		err := store.CheckStart(call.OriginOf(ctx), r)
		position, _ := timeline.ParseCursor(r.From.After) // a bad one is not diverged
		if s.stale && errors.Is(err, messages.ErrDiverged) && position.Time > has {
			return messages.ErrAhead.Errorf("the cursor is later than all that this node has")
		}
		return err
	})
}

func (s *served) HeadCursor(ctx context.Context, targets []messages.Target) (cursor messages.Cursor, err error) {
	err = s.withStore(ctx, func(store *actors.Store) (err error) {
		cursor, err = store.HeadCursor(targets)
		return err
	})
	return cursor, err
}

// withStore calls use once the node has all that was committed before, and again if the store closes under it.
func (s *served) withStore(ctx context.Context, use func(*actors.Store) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, servedPatience, errBehind)
	defer cancel()
	for {
		store, err := s.catchUp(ctx)
		if err == nil {
			if err = use(store); !errors.Is(err, messages.ErrClosed) {
				return err
			}
		}
		select {
		case <-time.After(servedPause):
		case <-ctx.Done():
			return err
		case <-s.host.Node.Stopped():
			return s.host.Node.Status().Halted
		}
	}
}

func (s *served) catchUp(ctx context.Context) (*actors.Store, error) {
	t := s.host.Node.serving.Load()
	switch {
	case t == nil:
		return nil, s.host.Node.Status().NotServing()
	case s.stale:
		return t.store, nil
	}
	confirmed := make(chan error, 1)
	t.confirm(func(err error) { confirmed <- err })
	select {
	case err := <-confirmed:
		return t.store, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s *served) Stale() serving.Store                   { return s.host.servedStale }
func (s *served) Links(link.ServerOptions) serving.Links { return link.NewEntrance(s.host.Node) }
func (s *served) Local() *actors.Store                   { return s.host.Node.Store() }
func (s *served) Closing() bool                          { return s.host.closing.Load() }
func (s *served) Home() (string, *slog.Logger)           { return s.host.Dir, s.host.Node.config.Logger }

func (s *served) Condition() ([]messages.Problem, bool) {
	var status messages.Status
	if store := s.Local(); store != nil {
		status.Problems, status.Ready = store.Problems(), store.Ready()
	}
	s.host.Node.Report(&status)
	return status.Problems, status.Ready
}
