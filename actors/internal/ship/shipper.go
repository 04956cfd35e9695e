// Package ship keeps a store's archive up to date.
//
//	committer ─► spool, on the disk ─► the log's loop ─► links and files in the bucket
//	                                        └─► the upkeep's loop ─► bases, Iceberg tables, garbage
//
// The committer only appends to the spool, so no writer waits for the bucket. Each loop is a goroutine that waits
// through package task, and tries a round again until it succeeds. Nothing is reported as shipped, and nothing is
// deleted, until the bucket has shown that the archive is still this store's.
//
// Start with [Shipper.Storing], then log.go and upkeep.go. Package archive has the format. For a cluster, see node.go.
package ship

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/archive/cache"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
)

// Config is what a store needs to have an archive. If it is zero, the store ships nothing.
type Config struct {
	// Open returns the bucket at a URL, and makes no request.
	Open  func(url string) (bucket.Bucket, error)
	Local archive.Folder
	// Go starts a goroutine, with a context under which it can wait.
	Go func(func(context.Context))
	// Await, if set, is how an actor waits for a fetch. It returns once either channel is closed.
	Await func(done, stop <-chan struct{})
	// OnShipped, if set, is told of each state that the archive has all of. Its State is nil once the store has let the
	// archive go, or is fenced off. It must not block, or call the shipper.
	OnShipped func(Shipped)
}

// Shipped is a state that the archive has, with all its files.
type Shipped struct {
	State   *journal.State // it is not pinned
	Link    archive.Link
	Chain   archive.Chain
	Setting catalog.Archive
}

// Committer takes the shipper's operations.
type Committer interface {
	Submit(o op.Op, done func(journal.Result, error), edits ...table.Edit) bool
}

// Shipper is the [journal.Recorder] of a store, whether or not that has an archive. Its other methods are safe for any
// goroutine, and do not block.
type Shipper struct {
	Config
	env     *run.Env
	lead    atomic.Pointer[Lead] // nil while it is a follower's
	node    *Node                // nil unless it is a node's
	epoch   uint64
	serial  atomic.Uint64
	current atomic.Pointer[writer] // nil while there is no archive
	early   atomic.Pointer[earlyUpload]
	setting chan struct{} // full while the setting is being changed
	running atomic.Int64  // the goroutines, and one more until the store closes
	closed  func()
	aside   bool // see [Shipper.StandAside]
	cache   *cache.Files
	placer  placer
}

// New returns a shipper that does nothing until it is started. epoch is random.
func New(env *run.Env, config Config, committer Committer, epoch uint64) *Shipper {
	s := newShipper(env, config, epoch)
	s.lead.Store(&Lead{Committer: committer})
	return s
}

func newShipper(env *run.Env, config Config, epoch uint64) *Shipper {
	s := &Shipper{Config: config, env: env, epoch: epoch, setting: make(chan struct{}, 1)}
	s.running.Store(1)
	s.startCache()
	return s
}

// Start goes on with the store's archive, if it has one. Nothing may have been written since the store was opened.
func (s *Shipper) Start() {
	state := s.env.Journal.State()
	if state.Archive().URL == "" && s.Local != nil { // a crash may have left the backlog of an archive that is off
		if left := archive.OpenSpool(s.Local, state.Entries(), 0); left.Bytes() > 0 {
			_ = cmp.Or(left.Trim(state.Entries()), left.Sync()) // the next opening tries again
		}
	}
	s.configure(state.Archive())
	s.follow(state, false)
}

// StandAside takes the place of Start for a node's directory that is opened alone. It reads what only an archive has,
// and leaves the backlog, and which files are on the disk, to the node.
func (s *Shipper) StandAside() {
	s.aside = true
	s.stopPlacing()
	s.configure(s.env.Journal.State().Archive())
}

// newID returns a number that no copy of the store has had.
func (s *Shipper) newID() uint64 { return s.epoch + s.serial.Add(1) }

func (s *Shipper) now() timeline.Moment { return timeline.MomentOf(s.env.Clock.Now()) }

func (s *Shipper) chainAt(url string) (archive.Chain, error) {
	b, err := s.Open(url)
	return archive.Chain{Bucket: b, All: task.All}, err
}

// follow ends the writer, if there is one, and starts that of a state's setting.
func (s *Shipper) follow(state *journal.State, claimed bool) {
	if old := s.current.Swap(nil); old != nil {
		old.retire(state)
	}
	if lead := s.lead.Load(); lead != nil && state.Archive().URL != "" && s.Open != nil {
		s.current.Store(s.startWriter(state, lead, claimed))
	}
}

// Storing implements [journal.Recorder]. The entry is spooled first, so that a process which is killed leaves no gap.
func (s *Shipper) Storing(before *journal.State, entry op.Entry, step *journal.Step) {
	if w := s.current.Load(); w != nil && !w.fenced.Load() {
		s.addTo(w.spool, before, entry, step)
	}
}

func (s *Shipper) addTo(spool *archive.Spool, before *journal.State, entry op.Entry, step *journal.Step) {
	encoded, err := op.Encode(entry)
	if err == nil {
		err = spool.Add(archive.Spooled{
			Previous: before.Position(), Position: step.Next.Position(), Clock: entry.Now,
			Files: step.AddedFiles(before), Entry: encoded,
		})
	}
	if err != nil { // the log's loop will find the gap
		s.env.Reach("entry not spooled")
	}
}

// Refused implements [journal.Recorder].
func (s *Shipper) Refused(next *journal.State) {
	if w := s.current.Load(); w != nil {
		w.spool.TakeBack(next.Entries())
	}
}

// Stored implements [journal.Recorder].
func (s *Shipper) Stored(next *journal.State) {
	s.configure(next.Archive())
	w := s.current.Load()
	if w != nil && w.id == next.Archive().Writer {
		w.stored(next)
	} else if w != nil || next.Archive().URL != "" {
		s.follow(next, true)
	}
}

// Close ships what is left if that is quick, and then calls done. Nothing may be appended any more.
func (s *Shipper) Close(done func()) {
	s.closed = done
	s.stopPlacing()
	w, isPartial := s.current.Load(), s.Open != nil && !s.aside && s.env.Journal.State().Archive().Partial()
	if w == nil && !isPartial {
		s.cache.Close()
		s.release()
		return
	}
	s.Go(func(ctx context.Context) {
		if w != nil {
			w.finish(ctx, "the next opening or leader goes on, and `leat archive --sync` waits for that")
			w.stop()
		}
		if isPartial {
			s.finishCopying(ctx)
		}
		s.cache.Close()
		s.release()
	})
}

func (s *Shipper) release() {
	if s.running.Add(-1) > 0 {
		return
	}
	if w := s.current.Load(); w != nil {
		w.spool.Close()
	}
	if s.node != nil && s.node.spool != nil {
		s.node.spool.Close()
	}
	s.closed()
}
