// Package follow reads an archive, with no store of one's own. It only lists and gets.
//
//	bucket ─► the reader's loop ─► a follower, in memory ─► link.Server ─► clients
//
// The loop loads a state into a follower, which is an [actors.Store] with a Leader, and gives it the entries of each
// later link. Where the chain jumps, it replaces the follower, with its files and its SQL. To clients that is a server
// which has restarted, so they go on from their cursors. And nothing that was erased is left in any cache.
//
// Start with reader.go, then demand.go for when it asks the bucket, and advance.go for what it asks.
package follow

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// Config is what a reader runs with.
type Config struct {
	Chain archive.Chain
	// Prepare makes what one follower needs.
	Prepare func() (Workspace, error)
	// Go starts a goroutine, with a context under which it can wait.
	Go     func(func(context.Context))
	Clock  actors.Clock
	Server link.ServerOptions
	// Patience is the longest that a request waits for the reader to catch up. If it is 0, that is a minute.
	Patience time.Duration
}

// Workspace is what one follower runs with.
type Workspace struct {
	Files disk.Files    // which fetch what they lack from the archive
	Store actors.Config // with no Leader and no Archive
	// Interrupt ends every fetch, for good. Remove comes later, once nothing uses the workspace.
	Interrupt func()
	Remove    func()
}

// Reader serves an archive to clients. Its methods are safe for any goroutine.
type Reader struct {
	config Config
	wake   chan struct{}
	ended  chan struct{} // closed once the loop has closed the last follower

	mu      sync.Mutex
	cancel  context.CancelFunc // of the loop, once that has begun
	closing bool
	current *follower // only the loop sets it, and its link
	demand
}

// follower is a store that has all of the archive up to a link.
type follower struct {
	Workspace
	store  *actors.Store
	server *link.Server
	link   archive.Link
}

// Open loads all that an archive has. ctx bounds only that.
func Open(ctx context.Context, config Config) (*Reader, error) {
	config.Patience = cmp.Or(config.Patience, time.Minute)
	r := &Reader{config: config, wake: make(chan struct{}, 1), ended: make(chan struct{})}
	r.polled = r.now()
	r.confirmed = r.polled
	if err := r.persist(ctx, r.reload); err != nil {
		return nil, err
	}
	config.Go(r.run)
	return r, nil
}

// now is by the wall clock, since the other stands still while a machine is suspended.
func (r *Reader) now() time.Time { return r.config.Clock.Now().Round(0) }

// Accept returns the server's end of a new connection.
func (r *Reader) Accept() *link.Conn {
	r.mu.Lock()
	server := r.current.server
	r.mu.Unlock()
	return server.Accept(call.ReadOnly, "")
}

// Status implements [actors.Leader].
func (r *Reader) Status() *messages.ArchiveStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	head := r.current.link
	status := &messages.ArchiveStatus{
		URL: r.config.Chain.URL(), Window: head.Window, State: messages.ArchiveFollowing,
		Earliest: head.Earliest().Time(), Shipped: head.Position.Moment.Time(), Lag: max(r.now().Sub(r.confirmed), 0),
	}
	if r.failure != nil {
		status.State, status.Error = messages.ArchiveFailing, r.failure.Error()
	}
	return status
}

// Close breaks every connection, and waits until the files are gone.
func (r *Reader) Close(ctx context.Context) {
	r.mu.Lock()
	r.closing = true
	if r.cancel != nil {
		r.cancel()
	}
	r.mu.Unlock()
	task.Wait(ctx, r.ended)
}

// run is the loop.
func (r *Reader) run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.mu.Lock()
	r.cancel = cancel
	closing := r.closing
	r.mu.Unlock()
	for !closing && r.awaitDemand(ctx) {
		r.poll(ctx)
	}
	r.current.close(ctx)
	close(r.ended)
}

// reload replaces the follower with one that has the archive's latest state.
func (r *Reader) reload(ctx context.Context) error {
	workspace, err := r.config.Prepare()
	if err != nil {
		return messages.ErrUnavailable.Errorf("there is no place for the archive's files: %w", err)
	}
	state, head, err := journal.Replay(ctx, r.config.Chain, workspace.Files, journal.Latest)
	if err != nil {
		workspace.Interrupt()
		if sql := workspace.Store.SQL; sql != nil {
			_ = sql.Close() // it has run nothing
		}
		workspace.Remove()
		return err
	}
	workspace.Store.Leader = r
	next := &follower{Workspace: workspace, link: head}
	next.store = actors.Start(journal.Following(state, head.Reached, r.config.Chain.URL()), workspace.Store)
	next.server = link.NewServer(next.store, r.config.Server)

	r.mu.Lock()
	last := r.current
	r.current = next
	r.mu.Unlock()
	if last != nil {
		last.close(ctx)
	}
	return nil
}

func (f *follower) close(ctx context.Context) {
	atOnce, cancel := context.WithCancel(ctx)
	cancel()
	_ = f.server.Shutdown(atOnce) // it only says that it has broken connections
	f.store.Shutdown()
	f.Interrupt()
	task.Wait(ctx, f.store.Closed())
	f.Remove()
}
