package actors

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"golang.org/x/sync/semaphore"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// Config is what a store runs with.
type Config struct {
	Runtime
	// Epoch is random, and names what this opening of the store writes.
	Epoch uint64
	// Log is where entries go. If it is nil, that is the journal itself.
	Log     journal.Log
	Tuning  Tuning
	Limits  messages.Limits
	SQL     SQL     // if nil, SQL is unsupported
	Planner Planner // if nil, live queries are
	// Reads tells which relations some SQL may read, so that it can wait for the views among them.
	Reads func(sql string) func(name string) bool
	// Build makes another store, for a backup. If it is nil, those are unsupported.
	Build func(ctx context.Context, dir string, fill disk.Filler) error
}

// Store takes requests to one journal. Its methods are safe for any goroutine, and
// do what checking and encoding they can on it, before any mailbox.
type Store struct {
	Config
	journal   *journal.Journal
	queue     *semaphore.Weighted // bytes of writes that are accepted and not yet answered
	committer *ref
	catalog   *ref
	sealer    *ref
	nudges    nudges
	relations registry
	crew      crew
	ledgers   ledgers
	// ctx ends when the store begins to close, and with it any query of a maintainer.
	ctx    context.Context
	cancel context.CancelFunc
	door   *Door

	observers atomic.Pointer[[]*observer]

	mu        sync.Mutex
	open      int              // calls and other holds that keep the journal open
	flows     map[uint64]*call // the open calls that last until they are cancelled, by serial
	serial    uint64
	snapshots map[uint64]*journal.State // by the serial of their call
	closing   bool

	closed   chan struct{}
	closeErr error
}

// Start runs a store on a journal, which it then owns.
func Start(j *journal.Journal, config Config) *Store {
	config.Limits = config.Limits.OrDefaults()
	if config.Log == nil {
		config.Log = j
	}
	if planner, ok := config.SQL.(Planner); ok {
		config.Planner = planner
	}
	s := &Store{
		Config: config, journal: j, queue: semaphore.NewWeighted(config.Limits.Queue),
		flows: map[uint64]*call{}, snapshots: map[uint64]*journal.State{}, closed: make(chan struct{}),
	}
	s.workers = &workers{work: make(chan func())}
	s.relations = registry{store: s, handles: map[uint64]*handle{}}
	s.crew, s.ledgers = crew{store: s, posts: map[uint64]*post{}}, ledgers{all: map[uint64]*ledger{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.committer = s.spawn("committer", func(self *ref, _ bool) behavior { return &committer{store: s, self: self} })
	s.catalog = s.spawn("catalog", func(self *ref, restarted bool) behavior { return newCatalog(s, self, restarted) })
	s.sealer = s.spawn("sealer", func(self *ref, restarted bool) behavior { return newSealer(s, self, restarted) })
	s.door = NewDoor(s.System, storeHost{s}, s.Limits, s.Tuning.WindowBytes)
	j.Files().OnGarbage(func() { s.nudge() })
	s.sealer.send(survey{})
	s.committer.send(wake{}) // a crash may have left records to sweep
	s.crew.muster()
	return s
}

// PID returns the address to which actors send a [messages.Request].
func (s *Store) PID() *actor.PID { return s.door.pid }

// Send starts a request, whose replies go to sink, perhaps before Send returns. If the
// write queue is full it waits, for as long as ctx lasts.
func (s *Store) Send(ctx context.Context, request messages.Request, sink Sink) Flow {
	c := &call{store: s, id: request.RequestID(), sink: sink, origin: originOf(ctx)}
	s.serve(ctx, c, request)
	return c
}

func (s *Store) serve(ctx context.Context, c *call, request messages.Request) {
	s.run(c, func() error { return s.dispatch(ctx, c, request) })
}

// run opens a call, and has begin start its work.
func (s *Store) run(c *call, begin func() error) {
	if !s.hold() {
		c.finished.Store(true)
		c.sink.Deliver(&messages.Failed{ID: c.id, Err: errClosed()}, true)
		return
	}
	returned := false
	defer func() {
		if !returned && c.internal {
			c.fail(errInterrupted)
		} else if !returned { // the user's rows or values panicked, on the user's goroutine
			c.fail(messages.ErrInvalid.Errorf("the request panicked while it was being read"))
		}
	}()
	if err := begin(); err != nil {
		c.fail(err)
	}
	returned = true
}

func (s *Store) dispatch(ctx context.Context, c *call, request messages.Request) error {
	if err := c.from().allows(needed(request)); err != nil {
		return err
	}
	if c.state == nil && readsNow(request) {
		state := s.journal.Pin()
		if len(state.Maintained()) > 0 {
			defer state.Unpin()
			wanted, kept := s.awaited(request)
			return s.afterCover(c, wanted, func() error { return s.dispatch(ctx, c, kept) })
		}
		c.state = state // and no later one, which might have a view that is not built yet
	}
	switch r := request.(type) {
	case *messages.Append:
		return s.append(ctx, c, r)
	case *messages.Ingest:
		return s.ingest(c, r)
	case *messages.Create:
		return s.create(c, r)
	case *messages.Drop:
		s.drop(c, r)
		return nil
	case *messages.Alter:
		return s.alter(c, r)
	case *messages.Seal:
		return s.seal(c, r)
	case *messages.Backup:
		return s.backup(c, r)
	case *messages.Subscribe:
		if resumed := c.from().Resumed; resumed != nil {
			if err := resumed.holds(s.journal.State(), r.Relation); err != nil {
				return err
			}
		}
		if r.Name != "" {
			return s.subscribeNamed(c, r)
		}
		return s.subscribeFor(c, r, nil, nil)
	case *messages.Ack:
		return s.ack(c, r)
	case *messages.CreateView:
		return s.createView(c, r)
	case *messages.CreateTransform:
		return s.createTransform(c, r)
	case *messages.CreateIndex:
		return s.createIndex(c, r)
	case *messages.Live:
		return s.live(c, r)
	case *messages.Scan:
		return s.scan(c, r)
	case *messages.Get:
		return s.get(c, r)
	case *messages.Query:
		return s.query(c, r)
	case *messages.OpenSnapshot:
		return s.openSnapshot(c)
	case *messages.Describe:
		return s.describe(c, r)
	case *messages.List:
		return s.list(c, r)
	case *messages.ReadMark:
		return s.readMark(c, r)
	case *messages.ReadLastSeq:
		return s.readLastSeq(c, r)
	}
	return messages.ErrUnsupported.Errorf("a store does not take a %T", request)
}

func errClosed() *messages.Error { return messages.ErrClosed.Errorf("the store is closed") }

// hold keeps the journal open until release, unless the store is closing.
func (s *Store) hold() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closing {
		s.open++
	}
	return !s.closing
}

// holdEvenIfClosing is hold for work on behalf of a write that was accepted.
func (s *Store) holdEvenIfClosing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	open := !s.closing || s.open > 0
	if open {
		s.open++
	}
	return open
}

// Closing reports whether a shutdown has begun.
func (s *Store) Closing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closing
}

func (s *Store) release() {
	s.mu.Lock()
	s.open--
	last := s.closing && s.open == 0
	s.mu.Unlock()
	if last {
		s.committer.send(quit{})
	}
}

// track makes a call one that Close ends, through its interrupt. It returns closed if that is too late.
func (s *Store) track(c *call) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing {
		return errClosed()
	}
	s.serial++
	c.serial = s.serial
	s.flows[c.serial] = c
	return nil
}

func (s *Store) untrack(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.flows, c.serial)
}

// Shutdown begins to close the store, and does not wait. New requests are refused,
// every write that was accepted is answered, and all else ends with closed.
func (s *Store) Shutdown() {
	if !s.hold() {
		return
	}
	defer s.release()
	s.mu.Lock()
	s.closing = true
	var flows []*call
	for _, serial := range slices.Sorted(maps.Keys(s.flows)) {
		flows = append(flows, s.flows[serial])
	}
	s.mu.Unlock()
	for _, c := range flows {
		c.end(errClosed())
	}
	s.cancel()
	s.committer.send(wake{}) // it may be holding writes back for the sealer
}

// Closed is closed once a shutdown is complete.
func (s *Store) Closed() <-chan struct{} { return s.closed }

// Close shuts the store down and waits for that.
func (s *Store) Close() error {
	s.Shutdown()
	<-s.closed
	return s.closeErr
}
