package leat

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/tracing"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/readers"
	"github.com/leatdb/leat/readers/quickcheck"
	"github.com/leatdb/leat/readers/statement"
)

// Option changes how a store is opened or reached. One that does not apply is ignored.
type Option func(*settings)

type settings struct {
	mustExist bool
	logger    *slog.Logger
	limits    Limits
	system    *actor.ActorSystem
	tracer    *tracing.Tracer
	archive   *Archive
	openNode  func(ctx context.Context, dir string, s settings) (*DB, error) // set by WithCluster

	token    string
	tls      *tls.Config
	http     *http.Client
	patience time.Duration
	stale    bool
}

func settingsOf(options []Option) (s settings, err error) {
	for _, option := range options {
		option(&s)
	}
	if l := s.limits; min(l.Row, l.Commit, l.Queue, l.SQLMemory, int64(l.TransactionTime), int64(s.patience)) < 0 {
		return s, ErrInvalid.Errorf("a limit is negative: %+v, with a patience of %v", l, s.patience)
	}
	s.logger = cmp.Or(s.logger, slog.New(slog.DiscardHandler))
	return s, nil
}

func (s settings) actorSystem() *actor.ActorSystem {
	if s.system != nil {
		return s.system
	}
	silent := func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }
	return actor.NewActorSystem(actor.WithLoggerFactory(silent))
}

// MustExist makes [Open] report [ErrNotFound] where it would create a store.
func MustExist() Option { return func(s *settings) { s.mustExist = true } }

// WithLogger sets where the store reports trouble that no caller is waiting to hear
// of. Without it, nothing is logged.
func WithLogger(logger *slog.Logger) Option { return func(s *settings) { s.logger = logger } }

// WithLimits replaces the default of each limit that is not zero. A client takes only Queue: the rest are
// its server's.
func WithLimits(limits Limits) Option { return func(s *settings) { s.limits = limits } }

// WithActorSystem runs the store in the caller's system, whose actors can then send
// to [DB.PID]. Close the store before the system is shut down.
func WithActorSystem(system *actor.ActorSystem) Option {
	return func(s *settings) { s.system = system }
}

// spillFolder is where in a store's directory SQL keeps what does not fit in memory.
const spillFolder = "leat.spill"

// overdueWait is the longest that Open waits for overdue timers.
const overdueWait = time.Second

// Open opens the store in a directory, and creates both if they are not there. One
// process owns a store at a time: a second gets [ErrLocked]. ctx bounds the opening only.
//
// The directory of a cluster's node takes no writes unless it is opened [WithCluster].
func Open(ctx context.Context, dir string, options ...Option) (*DB, error) {
	s, err := settingsOf(options)
	if err != nil {
		return nil, err
	}
	if err := checkDirectory(ctx, dir); err != nil {
		return nil, err
	}
	if s.openNode != nil {
		return s.openNode(ctx, dir, s)
	}
	j, err := openJournal(ctx, dir, !s.mustExist)
	if err != nil {
		return nil, withNodeAdvice(dir, err)
	}
	dir = s.prepare(dir)
	if j.IsAlone() {
		return s.openAlone(j, dir)
	}
	reportStrays(s.logger, dir, j.Strays())
	system := s.actorSystem()
	store := actors.Start(j, s.configIn(system, dir))
	select { // so that a program which has the store open only briefly still fires what fell due meanwhile
	case <-store.TimersCaughtUp():
	case <-ctx.Done():
	case <-time.After(overdueWait):
	}
	db := newDB(store, system, store.PID(), store.Close)
	if s.archive == nil {
		return db, nil
	}
	if err := db.openArchive(ctx, *s.archive); err != nil {
		_ = db.Close() // the first error is the one that matters
		return nil, err
	}
	return db, nil
}

// prepare readies a directory whose store has been opened, and returns a path that outlives any change of the working
// directory.
func (s settings) prepare(dir string) string {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	if err := os.RemoveAll(filepath.Join(dir, spillFolder)); err != nil { // they may have rows that are to be erased
		s.logger.Warn("leat: cannot remove the spill files that a crash has left", "error", err)
	}
	return dir
}

// configIn returns what the store that owns a directory runs with.
func (s settings) configIn(system *actor.ActorSystem, dir string) actors.Config {
	config := s.storeConfig(system, dir)
	config.Dir, config.Backup, config.Archive = dir, backUpOutside(dir), archiveConfig(dir)
	return config
}

func (s settings) runtime(system *actor.ActorSystem) actors.Runtime {
	return actors.Runtime{System: system, Clock: actors.MachineClock, Logger: s.logger, Timed: true}
}

// storeConfig returns what every store on a real machine runs with, given the directory for its files.
func (s settings) storeConfig(system *actor.ActorSystem, dir string) actors.Config {
	return actors.Config{
		Runtime:      s.runtime(system),
		Epoch:        rand.Uint64(),
		Secret:       newSecret(),
		QuickChecker: quickcheck.New,
		Tuning:       actors.DefaultTuning(),
		Limits:       s.limits,
		Reads:        statement.Reads,
		Writes:       statement.Writes,
		Tracer:       s.tracer,
		SQL: readers.NewSQL(readers.Options{
			Memory:     s.limits.SQLMemory,
			SpillDir:   filepath.Join(dir, spillFolder),
			SegmentDir: filepath.Join(dir, disk.FolderName),
			Logger:     s.logger,
		}),
	}
}

func reportStrays(logger *slog.Logger, dir string, strays extent.Strays) {
	const cause = "A crash can leave them, but if leat.db was put back from an earlier time they have newer rows"
	if n := len(strays.SetAside); n > 0 {
		logger.Warn(fmt.Sprintf("leat: set aside %d files that the store does not list. %s", n, cause),
			"folder", filepath.Join(dir, disk.SetAsideName))
	}
	if n := len(strays.Left); n > 0 {
		logger.Warn(fmt.Sprintf("leat: the store lacks files that it lists, and has %d that it does not. %s", n, cause),
			"folder", filepath.Join(dir, disk.FolderName))
	}
}

// backUpOutside returns the function that writes a backup. It refuses a place inside the store, where the backup
// would be lost with the store, or be taken for a stray file.
func backUpOutside(store string) func(context.Context, string, *journal.State) error {
	return func(ctx context.Context, dir string, state *journal.State) error {
		if within(dir, store) {
			return ErrInvalid.Errorf("%q is inside the store: back up to a place outside %q", dir, store)
		}
		return state.Backup(ctx, dir)
	}
}

// within reports whether a path, which need not exist, leads to a directory or below it.
func within(path, dir string) bool {
	outer, err := os.Stat(dir)
	if err != nil {
		return false
	}
	if path, err = filepath.Abs(path); err != nil {
		return false
	}
	for {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		if info, err := os.Stat(path); err == nil && os.SameFile(info, outer) {
			return true
		}
		parent := filepath.Dir(path)
		if parent == path {
			return false
		}
		path = parent
	}
}

func firstEntry() op.Entry { return journal.FirstEntry(timeline.MomentOf(time.Now()), rand.Uint64()) }

func openDisk(ctx context.Context, dir string, create bool) (disk.Disk, error) {
	var format func(disk.Tx) error
	if create {
		format = journal.Format(firstEntry())
	}
	return disk.Open(ctx, dir, format)
}

func openJournal(ctx context.Context, dir string, create bool) (*journal.Journal, error) {
	d, err := openDisk(ctx, dir, create)
	if err != nil {
		return nil, err
	}
	j, err := journal.Open(d, rand.Uint64())
	if err != nil {
		return nil, ErrUnavailable.Wrap(errors.Join(err, d.Close()))
	}
	return j, nil
}

func newSecret() (secret [32]byte) {
	_, _ = cryptorand.Read(secret[:]) // it never fails
	return secret
}
