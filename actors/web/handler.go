package web

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"golang.org/x/sync/semaphore"

	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/actors/serving"
	"github.com/leatdb/leat/actors/web/internal/console"
	"github.com/leatdb/leat/messages"
)

// Store is the store that a [Handler] serves: a *leat.DB from leat.Open.
type Store interface {
	PID() *actor.PID
	ActorSystem() *actor.ActorSystem
}

// Handler serves one store. To mount it below a path, wrap it in [http.StripPrefix].
type Handler struct {
	store        serving.Store
	links        serving.Links
	console      http.Handler
	lines        *sharedLines
	transactions sync.Map // of each heldTransaction, by its ID

	admitting    atomic.Pointer[admission]
	commandToken string

	limits   Limits
	queries  *semaphore.Weighted
	buffered *semaphore.Weighted

	// closing ends when a shutdown begins, and abandoned when it stops waiting.
	closing, abandoned context.Context
	close, abandon     context.CancelFunc

	stopServingDirectory func()

	mu          sync.Mutex
	connections int
	drained     chan struct{} // closed once it is closing and has no connections
}

// NewHandler returns a handler for a store from leat.Open. Call [Handler.Shutdown]
// before closing the store.
func NewHandler(db Store, options ...Option) (*Handler, error) {
	var s settings
	for _, option := range options {
		option(&s)
	}
	if db == nil || db.PID() == nil {
		return nil, messages.ErrInvalid.Errorf("the store to serve is nil")
	}
	store := serving.At(db.ActorSystem(), db.PID())
	if store == nil {
		return nil, messages.ErrUnsupported.Errorf(
			"only a store from leat.Open can be served, and not a connection to one")
	}
	h := &Handler{store: store, console: console.Handler(), drained: make(chan struct{})}
	h.commandToken = s.commandToken
	err := h.Readmit(options...)
	if err != nil {
		return nil, err
	}
	if h.limits, err = s.limits.checked(); err != nil {
		return nil, err
	}
	h.queries = semaphore.NewWeighted(int64(h.limits.Queries))
	h.buffered = semaphore.NewWeighted(h.limits.Buffered)
	h.closing, h.close = context.WithCancel(context.Background())
	h.abandoned, h.abandon = context.WithCancel(context.Background())
	h.links = store.Links(link.ServerOptions{Connections: h.limits.Connections, Queries: s.limits.Queries})
	h.lines = &sharedLines{budget: sharedBytes}
	h.stopServingDirectory = func() {}
	if s.commandToken != "" {
		stop, err := h.serveDirectory(s.commandToken)
		if err != nil {
			_ = h.Shutdown(context.Background()) // it has no requests to wait for
			return nil, err
		}
		h.stopServingDirectory = stop
	}
	return h, nil
}

// ServeHTTP answers one request.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := newExchange(h, w, r)
	defer x.end()
	if err := x.route(); err != nil {
		x.refuse(err)
	}
}

// Shutdown refuses new requests, answers the writes that were accepted, and ends every
// follower, query and WebSocket with the error closed. It waits for that while ctx lasts,
// and then cancels what is left. It does not close the store, and may be called again.
//
// Call it before or beside [http.Server.Shutdown], which would wait for followers for ever.
func (h *Handler) Shutdown(ctx context.Context) error {
	defer h.stopServingDirectory()
	defer h.abandon()
	h.mu.Lock()
	if h.closing.Err() == nil && h.connections == 0 {
		close(h.drained)
	}
	h.close()
	h.mu.Unlock()
	if err := h.links.Shutdown(ctx); err != nil {
		return err
	}
	select {
	case <-h.drained:
		return nil
	case <-ctx.Done():
		if h.connected() == 0 {
			return nil
		}
		return ctx.Err()
	}
}

var errClosing = messages.ErrClosed.Errorf("the server is shutting down: try again when it is back")

// enter counts a request among those in progress, unless there is no room for it. The caller must call leave.
func (h *Handler) enter() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.closing.Err() != nil:
		return errClosing
	case h.connections >= h.limits.Connections:
		return messages.ErrOverloaded.Errorf("the server has its limit of %d connections: try again later",
			h.limits.Connections)
	}
	h.connections++
	return nil
}

func (h *Handler) leave() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.connections--
	if h.connections == 0 && h.closing.Err() != nil {
		close(h.drained)
	}
}

func (h *Handler) connected() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.connections
}
