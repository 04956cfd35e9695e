package run

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/actors/tracing"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// Clock is all that a store knows of time.
type Clock interface {
	// Now may jump, and may go back.
	Now() time.Time
	// AfterFunc calls f after d. f does not block.
	AfterFunc(d time.Duration, f func())
}

// WallClock is the machine's clock.
type WallClock struct{}

// Now returns the time.
func (WallClock) Now() time.Time { return time.Now() }

// AfterFunc calls f after d, in its own goroutine.
func (WallClock) AfterFunc(d time.Duration, f func()) { time.AfterFunc(d, f) }

// Runtime is the machine that a store runs on. The simulator supplies its own.
type Runtime struct {
	System *actor.ActorSystem
	Clock  Clock
	Logger *slog.Logger
	// Mailbox, if set, makes the mailbox of each actor, given its role.
	Mailbox func(role string) actor.Mailbox
	// Timed has the clock read for each commit and query, for the metrics. The simulator leaves that out.
	Timed bool
	// Reached, if set, is told each time that a rare path is taken.
	Reached func(path string)
}

// Journal is what every actor may know of the store: its published states.
type Journal interface {
	State() *journal.State
	// Pin is State that also keeps the state's files, so that its rows may be read.
	Pin() *journal.State
	// Stopped returns why the store has stopped writing, or nil.
	Stopped() error
	// These tell of the room on the disk, as those of [journal.Journal] do.
	Space() disk.Space
	CheckSpace() error
	CheckDerivedSpace() error
}

// Env is what all of one store's actors share. It leads to no other actor: each is given those that it needs.
type Env struct {
	Runtime
	Journal Journal
	Tuning  *Tuning
	Limits  messages.Limits
	// These evaluate CHECK constraints. Either may be nil.
	QuickChecker plan.QuickChecker
	Checker      plan.Checker
	// Secret is random. The UUIDs of defaults are derived from it.
	Secret [32]byte
	Traces *tracing.Commits
	lifetime
	troubles troubles
	queued   atomic.Int64 // the bytes of the writes that are admitted and not yet answered
	workers  *workers
	erasedAt atomic.Uint64 // as [Env.EndOvertaken] last saw it
}

// NewEnv returns the environment of a store that is open. idle is called once, when the store
// is closing and nothing holds it open any more.
func NewEnv(runtime Runtime, j Journal, tuning *Tuning, limits messages.Limits, idle func()) *Env {
	e := &Env{Runtime: runtime, Tuning: tuning, Limits: limits, workers: &workers{work: make(chan func())}}
	e.idle, e.tracked, e.Traces = idle, map[uint64]*Call{}, new(tracing.Commits)
	e.Journal, e.troubles.open = spaceWatcher{j, e}, map[Trouble]Reported{}
	return e
}

// QueuedBytes returns how much memory the writes take that have been accepted and not yet answered.
func (e *Env) QueuedBytes() int64 { return e.queued.Load() }

// Reach notes that a rare path is taken.
func (e *Env) Reach(path string) {
	if e.Reached != nil {
		e.Reached(path)
	}
}

// Close ends the goroutines that are kept for mailboxes. Mailboxes still run after it.
func (e *Env) Close() { e.workers.stop() }

// BulkAbove returns the bytes of rows beyond which a write with no limit goes to files.
func (e *Env) BulkAbove() int64 { return min(e.Tuning.BulkBytes, e.Limits.Commit) }
