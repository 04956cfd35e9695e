package actors

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/actors/internal/derive"
	"github.com/leatdb/leat/actors/internal/erase"
	"github.com/leatdb/leat/actors/internal/live"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/internal/seal"
	"github.com/leatdb/leat/actors/internal/ship"
	"github.com/leatdb/leat/actors/internal/timers"
	"github.com/leatdb/leat/actors/internal/tokens"
	"github.com/leatdb/leat/actors/internal/work"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/actors/tracing"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

type (
	// Runtime is the machine that a store runs on.
	Runtime = run.Runtime
	// Clock is all that a store knows of time.
	Clock = run.Clock
	// WallClock is the machine's clock.
	WallClock = run.WallClock
	// Tuning is the sizes and periods that affect speed and memory.
	Tuning = run.Tuning
	// ArchiveConfig is what a store needs to have an archive.
	ArchiveConfig = ship.Config
	// Shipped is a state that a store's archive has.
	Shipped = ship.Shipped
	// Subscriber is a subscription in progress.
	Subscriber = deliver.Subscriber
)

// DefaultTuning returns what real stores use.
func DefaultTuning() Tuning { return run.DefaultTuning() }

// Config is what a store runs with.
type Config struct {
	Runtime
	// Epoch is random, and names what this opening of the store writes.
	Epoch uint64
	// Secret is random, and is never shown. It makes the UUIDs of defaults impossible to guess.
	Secret [32]byte
	// Log is where entries go. If it is nil, that is the journal itself.
	Log     journal.Log
	Tuning  Tuning
	Limits  messages.Limits
	SQL     plan.SQL     // if nil, SQL is unsupported
	Planner plan.Planner // if nil, and SQL is no planner either, live queries are unsupported
	// QuickChecker evaluates the CHECK constraints that need no SQL. It may be nil.
	QuickChecker plan.QuickChecker
	Checker      plan.Checker // if nil, and SQL is no checker either, other checks are unsupported
	// Reads tells which relations some SQL may read, so that it can wait for the views among them.
	Reads  func(sql string) func(name string) bool
	Tracer *tracing.Tracer // if nil, it makes no spans
	// Dir is the store's directory, if it has one.
	Dir string
	// Backup makes another store of a pinned state. If it is nil, backups are unsupported.
	Backup func(ctx context.Context, dir string, state *journal.State) error
	// If Archive is zero, the store can have none.
	Archive ArchiveConfig
	// Leader, if set, makes the store a follower. Its journal is from [journal.Following], and only [Store.Apply]
	// changes that.
	Leader Leader
	// Writes, if set, tells which SQL may write. A follower then refuses that before it has read anything.
	Writes func(sql string) bool
	// Member is set if the journal is that of a cluster's node, which outlasts the store.
	Member *Member

	scratch *scratchConfig // set if the store is a follower's scratch copy
}

// Store takes requests to one journal. Its methods are safe for any goroutine, and
// do what checking and encoding they can on it, before any mailbox.
type Store struct {
	Config
	journal *journal.Journal
	env     *run.Env
	process *call.Process

	committer     *commit.Committer
	streams       *commit.Streams
	sealer        *seal.Sealer
	shipper       *ship.Shipper
	routers       *deliver.Routers
	subscriptions *deliver.Subscriptions
	dispatchers   *work.Dispatchers
	maintainers   *derive.Maintainers
	queries       *live.Queries
	reads         *reads
	transactions  *transactions
	timers        *timers.Timers
	eraser        *erase.Eraser
	counts        *queryCounts
	tokens        *tokens.Tokens

	saveTraces func()
	closed     chan struct{}
	ending     atomic.Bool
	closeErr   error
}

// Start runs a store on a journal, which it then owns.
func Start(j *journal.Journal, config Config) *Store {
	config.Limits = config.Limits.OrDefaults()
	if config.Leader != nil {
		config.Log = followersLog{j}
	}
	if config.Log == nil {
		config.Log = j
	}
	if planner, ok := config.SQL.(plan.Planner); ok {
		config.Planner = planner
	}
	if checker, ok := config.SQL.(plan.Checker); ok {
		config.Checker = checker
	}
	s := &Store{Config: config, journal: j, counts: newQueryCounts(), closed: make(chan struct{})}
	env := run.NewEnv(config.Runtime, j, &s.Tuning, config.Limits, func() { s.committer.Drain() })
	env.QuickChecker, env.Checker, env.Secret = config.QuickChecker, config.Checker, config.Secret
	s.env = env
	s.openTraces()
	s.committer = commit.NewCommitter(env, s.storage())
	s.sealer = seal.Start(env, s.committer, retention{s}, j.Files())
	s.shipper = s.newShipper()
	s.sealer.Before = s.shipper.Before
	s.streams = commit.NewStreams(env, s.committer, s.room())
	s.routers = deliver.NewRouters(env, func(generation uint64) string { return s.maintainers.StallOf(generation) })
	maintaining := derive.Config{
		Committer: s.committer, Streams: s.streams, Room: s.room(), Routers: s.routers,
		Planner: config.Planner, Reads: config.Reads, Scratch: s.scratchMaker(),
	}
	if s.Member != nil {
		maintaining.Leader, maintaining.Functions = s.Member.Views, &s.Member.Kept.Functions
	}
	s.maintainers = derive.NewMaintainers(env, maintaining)
	s.subscriptions = deliver.NewSubscriptions(env, s.routers, s.maintainers, s.committer, s.streams)
	s.dispatchers = work.NewDispatchers(env, work.Config{
		Committer: s.committer, Streams: s.streams, Routers: s.routers, Views: s.maintainers, Epoch: config.Epoch,
	})
	s.queries = &live.Queries{
		Env: env, Planner: config.Planner, Views: s.maintainers, Feeds: s.subscriptions, Routers: s.routers,
	}
	s.reads = &reads{env: env, describe: s.describe, snapshots: map[uint64]*journal.State{}}
	s.transactions = &transactions{env: env, open: map[uint64]*transaction{}}
	s.timers = timers.Start(env, s.streams)
	s.tokens = tokens.New(env, s.streams)
	s.eraser = &erase.Eraser{Env: env, Streams: s.streams, Views: s.maintainers, Sealer: s.sealer, Shipper: s.shipper}
	s.eraser.Copier, _ = config.SQL.(plan.Copier)
	if s.Member != nil {
		s.eraser.AwaitWipes = s.Member.AwaitWipes
	}
	s.process = call.NewProcess(s.System, host{s}, s.Limits, s.Tuning.WindowBytes)

	j.Files().OnDamage(s.NoteDamage)
	if j.IsAlone() {
		s.shipper.StandAside()
	}
	if s.Leader != nil || s.scratch != nil || j.IsAlone() {
		s.committer.Start(s.room(), passiveListener{listener{s}})
		return s
	}
	s.logInheritedStalls()
	s.committer.Start(s.sealer, listener{s})
	j.Files().OnGarbage(func() {
		s.sealer.Nudge()
		s.shipper.Unpinned()
	})
	s.startShipping() // before the sealer removes any file that the backlog needs
	s.sealer.Survey()
	s.committer.Wake() // a crash may have left records to sweep
	if j.State().HasDropped() {
		s.committer.ScrubSoon() // or have come before a scrub
	}
	s.maintainers.CatalogChanged()
	s.timers.Changed(j.State())
	return s
}

// listener passes the committer's news on.
type listener struct{ *Store }

func (s listener) Published(touched []uint64) {
	s.env.EndOvertaken()
	if slices.Contains(touched, catalog.TokensGeneration) {
		s.tokens.Changed()
	}
	s.routers.Published(touched)
}

func (s listener) Dropped(gone *journal.Relation) {
	s.routers.Dropped(gone)
	s.streams.Dropped(gone.Generation())
	s.subscriptions.Dropped(gone)
	s.dispatchers.Dropped(gone)
}

func (s listener) Committed(before *journal.State, applied journal.Applied) {
	if applied.DerivedChanged {
		s.maintainers.CatalogChanged()
	}
	s.sealer.Committed(before, applied)
	s.logOvertaken(before, applied.Reshaped)
	if slices.Contains(applied.Touched, catalog.TimersGeneration) {
		s.timers.Changed(s.journal.State())
	}
	for _, generation := range applied.Reshaped {
		state := s.journal.State()
		was, is := before.Relation(generation), state.Relation(generation)
		if was != nil && is != nil && was.Name != is.Name {
			s.timers.Renamed(state)
		}
	}
}

func (s listener) Stopped() {
	s.routers.Refresh()
	s.sealer.Nudge()
	s.maintainers.CatalogChanged()
}

func (s listener) Drained() {
	s.timers.Stop()
	s.dispatchers.Stop()
	s.streams.Stop()
	s.routers.Stop()
	s.sealer.Stop()
	s.maintainers.Stop()
	s.saveTraces()
	if s.SQL != nil {
		s.closeErr = s.SQL.Close()
	}
	s.closeShipper(func() {
		if s.ending.Swap(true) { // the committer has restarted part way through
			return
		}
		if s.Member == nil {
			s.closeErr = errors.Join(s.closeErr, s.journal.Close())
		}
		s.env.Close()
		close(s.closed)
		if s.Member != nil {
			s.Member.Totals.keep(s.counters())
			s.Member.Closed()
		}
		if s.scratch != nil {
			s.scratch.closed()
		}
	})
}

// Shutdown begins to close the store, and does not wait. New requests are refused,
// every write that was accepted is answered, and all else ends with closed.
func (s *Store) Shutdown() {
	s.env.Shutdown(func() {
		s.maintainers.Interrupt()
		s.shipper.Interrupt()
		s.shipper.StopFetching()
		s.committer.Wake() // it may be holding writes back for the sealer
	})
}

// Closing reports whether a shutdown has begun.
func (s *Store) Closing() bool { return s.env.Closing() }

// Closed is closed once a shutdown is complete.
func (s *Store) Closed() <-chan struct{} { return s.closed }

// Close shuts the store down and waits for that.
func (s *Store) Close() error {
	s.Shutdown()
	<-s.closed
	return s.closeErr
}

// Stopped returns why the store refuses writes, or nil.
func (s *Store) Stopped() error {
	return cmp.Or(s.journal.Stopped(), s.sealer.Blocked(), s.journal.CheckSpace())
}

// Space measures the room on the store's disk.
func (s *Store) Space() disk.Space { return s.journal.Space() }

// Moment returns the time of the last commit.
func (s *Store) Moment() timeline.Moment { return s.journal.State().Moment() }

// Snapshots returns how many are open.
func (s *Store) Snapshots() int { return s.reads.openSnapshots() }

// Transactions returns how many are open.
func (s *Store) Transactions() int { return s.transactions.count() }

// TimersCaughtUp is closed once the timers that were overdue at the start have fired.
func (s *Store) TimersCaughtUp() <-chan struct{} { return s.timers.CaughtUp() }

// Subscribers returns them, oldest first.
func (s *Store) Subscribers() []Subscriber { return s.subscriptions.Subscribers() }
